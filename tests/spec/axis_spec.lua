local ts = require("tessera")
local refuses = require("refuses")
local shell = require("shell")

local NAN = 0 / 0

local function of(dtype, values)
  return ts.array(values, { dtype = dtype })
end

local function flat(a)
  local count = 1
  for _, extent in ipairs(a.shape) do
    count = count * extent
  end
  return a:reshape(count):totable()
end

-- The lines of a along an axis, as lists, in column-major order of the other axes.
local function lines_of(a, dim)
  local values, inner, length, lines = flat(a), 1, a.shape[dim], {}
  for axis = 1, dim - 1 do
    inner = inner * a.shape[axis]
  end
  for position = 0, #values - 1 do
    local index = position % inner + position // (inner * length) * inner + 1
    lines[index] = lines[index] or {}
    lines[index][position // inner % length + 1] = values[position + 1]
  end
  return lines
end

local joins = { ["+"] = function(x, y) return x + y end, ["*"] = function(x, y) return x * y end,
  min = math.min, max = math.max }

local function running(op, line)
  local totals = { line[1] }
  for i = 2, #line do
    totals[i] = joins[op](totals[i - 1], line[i])
  end
  return totals
end

local function folded(op)
  return function(line) return running(op, line)[#line] end
end

local function position_of(op)
  return function(line)
    local wanted = folded(op)(line)
    for i, x in ipairs(line) do
      if x == wanted then return i end
    end
  end
end

local function deviation(line)
  local mean, squares = folded("+")(line) / #line, 0
  for _, x in ipairs(line) do
    squares = squares + (x - mean) ^ 2
  end
  return math.sqrt(squares / (#line - 1))
end

-- Short and long lines, and narrow and wide rows, on either side of a strip and of a part.
local shapes = { { 3, 5, 7 }, { 1025, 3 }, { 2, 66000 }, { 600, 131 }, { 5, 2, 4000 }, { 33, 40, 30 } }

local function whole_numbers(shape, top)
  return ts.floor(ts.rand(shape, { seed = shape[1] }) * top)
end

local function assert_lists(expected, actual, tolerance)
  assert.equal(#expected, #actual)
  for i, x in ipairs(expected) do
    if x ~= actual[i] and not (tolerance and math.abs(x - actual[i]) <= tolerance) then
      error(("item %d is %s, not %s"):format(i, actual[i], x), 2)
    end
  end
end

describe("reductions along an axis", function()
  it("match plain loops, on pending, stored and transposed arrays", function()
    local references = { sum = folded("+"), min = folded("min"), max = folded("max"), std = deviation,
      argmin = position_of("min"), argmax = position_of("max") }
    for _, shape in ipairs(shapes) do
      local a = whole_numbers(shape, 5000)
      local transposed = a:transpose():copy():transpose()
      assert.equal(folded("+")(flat(a)), transposed:sum())
      for dim = 1, #shape do
        local lines = lines_of(a, dim)
        for name, reference in pairs(references) do
          local expected = {}
          for i, line in ipairs(lines) do
            expected[i] = reference(line)
          end
          for _, form in ipairs({ a * 1, a, transposed }) do
            assert_lists(expected, flat(ts[name](form, dim)), name == "std" and 1e-8)
          end
        end
      end
    end
  end)

  it("match them across rows of every width and type", function()
    for _, dtype in ipairs({ "u8", "i32", "i64", "f32", "f16" }) do
      for _, shape in ipairs({ { 2, 3, 400 }, { 11, 203 }, { 107, 19 }, { 300, 11 } }) do
        local a = whole_numbers(shape, dtype == "f16" and 8 or 256):astype(dtype)
        local lines, inside = lines_of(a, 2), ts.zeros({ #a + 1, table.unpack(shape, 2) }, { dtype = dtype })
        for name, reference in pairs({ sum = folded("+"), min = folded("min"), argmax = position_of("max") }) do
          local expected = {}
          for i, line in ipairs(lines) do
            expected[i] = reference(line)
          end
          assert_lists(expected, flat(ts[name](a, 2)))
          assert_lists(expected, flat(ts[name](inside:view({ 2, #inside }):assign(a), 2)))
        end
      end
    end
  end)

  it("give a pending array the bits of a stored one", function()
    for _, shape in ipairs({ { 3, 40001 }, { 40001, 3 }, { 12, 700, 5 }, { 300, 200 } }) do
      for _, dtype in ipairs({ "f64", "f32" }) do
        local a = ts.randn(shape, { seed = 1, dtype = dtype })
        for dim = 1, #shape do
          assert_lists(flat((3 * a):copy():sum(dim)), flat((3 * a):sum(dim)))
          assert_lists(flat((3 * a):copy():std(dim)), flat((3 * a):std(dim)))
        end
      end
    end
  end)

  it("give equal values no deviation, beside lines that have one", function()
    local m = ts.full({ 301, 7 }, 0.1)
    m[301]:assign({ 1, 2, 3, 4, 5, 6, 7 })
    local deviations = m:std(2)
    assert.equal(0, deviations:view({ 1, 300 }):max())
    assert.near(math.sqrt(28 / 6), deviations[301], 1e-15)
    for seed = 1, 20 do
      local columns = ts.randn({ 1000, 2 }, { seed = seed }) + 1000
      local before = columns:std(1)[1]
      columns:view({}, 2):assign(5)
      assert.same({ before, 0 }, columns:std(1):totable())
    end
  end)

  it("drop the axis, or keep it for broadcasting", function()
    local m = ts.array({ { 1, 2, 3 }, { 4, 5, 9 } })
    assert.same({ { 5, 7, 12 }, { 2, 6 }, { 6, 180 } },
      { m:sum(1):totable(), m:mean(2):totable(), m:prod(2):totable() })
    assert.same({ { -1.5, -1.5, -3 }, { 1.5, 1.5, 3 } }, (m - m:mean({ dim = 1, keep = true })):totable())
    assert.same({ 6, 6, { { 24 } } }, { m[1]:sum(1), m:argmax(), m:sum({ keep = true }):totable() })
    assert.same({ 5, 9 }, m:transpose():view({ 2, 3 }):max(2):totable())
  end)

  it("keep a floating-point type, and widen integers", function()
    for case in ([[f32,sum,f32 u8,sum,i64 bool,sum,i64 u8,max,u8 bool,min,bool i32,mean,f64 c64,mean,c64
      c64,std,f32 f16,norm,f16 f32,argmin,i64 f64,any,bool]]):gmatch("%S+") do
      local dtype, name, result = case:match("(%w+),(%w+),(%w+)")
      assert.equal(result, ts[name](ts.ones({ 2, 2 }, { dtype = dtype }), 2).dtype, case)
    end
  end)

  it("test masks and numbers", function()
    local m = ts.array({ { 0, 1, NAN }, { 0, 0, 2 } })
    assert.same({ { false, true, true }, { false, false, true } }, { m:any(1):totable(), m:all(1):totable() })
    assert.same({ true, false, true }, { m:any(), ts.gt(m, 0):all(), ts.gt(m, 0):any(2)[2] })
    assert.same({ false, true }, { ts.any({}), ts.all({}) })
  end)

  it("test across rows of numbers", function()
    local m = ts.array({ { 0, 0, 0 }, { 0, NAN, -0.0 }, { -1, 2, 0.5 } })
    assert.same({ { false, true, true }, { false, false, true } }, { m:any(2):totable(), m:all(2):totable() })
  end)

  it("find a mask's one false value along either axis", function()
    local mask = ts.ones({ 1500, 3 }, { dtype = "bool" })
    assert.is_true(mask:all())
    mask[1499][2] = false
    assert.same({ false, { true, false, true } }, { mask:all(), mask:all(1):totable() })
    assert.same({ 1499, false }, { mask:all(2):sum(), mask:all(2)[1499] })
  end)

  it("keep a NaN or an overflow to its own line", function()
    local m = ts.array({ { 3e200, 4e200 }, { 3, 4 }, { 3e-200, 4e-200 }, { 1, NAN } })
    assert_lists({ 5, 5, 5 }, (m:norm(2):view({ 1, 3 }) / { 1e200, 1, 1e-200 }):totable(), 1e-14)
    assert.same({ false, false, false, true }, ts.isnan(m:min(2)):totable())
    assert.same({ 1, 1, 1, 2 }, m:argmin(2):totable())
  end)

  it("answer or refuse an empty axis #device", function()
    local empty = ts.zeros({ 0, 2 })
    assert.same({ { 0, 0 }, { 1, 1 }, {} }, { empty:sum(1):totable(), empty:prod(1):totable(), empty:max(2):totable() })
    refuses("max: the axis is empty", ts.max, empty, 1)
    refuses("sum: dim is 3, but the shape is {0, 2}", ts.sum, empty, 3)
    refuses("dim must be a whole number", ts.sum, empty, 1.5)
    refuses("unknown option 'dims'; did you mean 'dim'", ts.sum, empty, { dims = 1 })
  end)

  it("give the same bits on any number of threads", function()
    if not pcall(ts.fft, { 1 }) then return pending("needs FFTW") end
    local code = shell.quote([[local a = ts.randn({ 7, 300, 200 }, { seed = 2 })
      for dim = 1, 3 do
        print(("%a %a %a"):format(a:std(dim):sum(), ts.softmax(a, dim):norm(), ts.fft(a, dim):norm()))
      end]])
    local function on(threads)
      return { shell.run(("%s --threads %d -e %s"):format(shell.tessera, threads, code)) }
    end
    assert.matches("^0x", on(1)[2])
    assert.same(on(1), on(3))
  end)
end)

describe("reduce, accumulate and findfirst", function()
  it("reduce by name, counting init once", function()
    local m = of("i32", { { 1, 2 }, { 3, 4 } })
    assert.same({ 10, 24, 1, 110 },
      { ts.reduce("+", m), ts.reduce("*", m), ts.reduce("min", m), ts.reduce("+", m, { init = 100 }) })
    assert.same({ 3, 4 }, ts.reduce("max", m, { dim = 2, init = 3 }):totable())
    assert.same({ 7, { 7, 7 } }, { ts.reduce("min", {}, { init = 7 }),
      ts.reduce("min", ts.zeros({ 0, 2 }), { dim = 1, init = 7 }):totable() })
    refuses("op cannot be 'sum'", ts.reduce, "sum", m)
    refuses("option 'init' must be a number", ts.reduce, "+", m, { init = "0" })
  end)

  it("take the same arguments with a function as with a name", function()
    local m = { { 1, 2 }, { 3, 4 } }
    for _, op in ipairs({ "+", joins["+"] }) do
      assert.same({ { 13 }, { 17 } }, ts.reduce(op, m, { dim = 2, keep = true, init = 10 }):totable())
      assert.same({ { { 10 } }, { 4, 6 } },
        { ts.reduce(op, m, { keep = true }):totable(), ts.reduce(op, m, 1):totable() })
      assert.same({ { 11, 13 }, { 13, 17 } }, ts.accumulate(op, m, { dim = 2, init = 10 }):totable())
      refuses("unknown option 'dims'", ts.accumulate, op, m, { dims = 2 })
    end
    assert.equal(3, ts.findfirst(function(x) return x == 2 end, m))
  end)

  it("accumulate as a plain loop does, and on the CPU with its bits", function()
    for _, shape in ipairs(shapes) do
      local a = ts.rand(shape, { seed = 1 }) * 0.01 + 0.995
      for dim = 1, #shape do
        local lines = lines_of(a, dim)
        for _, op in ipairs(dim == 1 and { "+", "max" } or { "*", "min" }) do
          for i, line in ipairs(lines_of(ts.accumulate(op, a * 1, { dim = dim }), dim)) do
            if i % 97 == 1 or i == #lines then
              local expected = running(op, lines[i])
              assert_lists(expected, line, a.device ~= "cpu" and 1e-12 * math.max(1, expected[#expected]) or nil)
            end
          end
        end
      end
    end
    assert.same({ 200, 400 }, ts.accumulate("+", of("u8", { 200, 200 })):totable())
    assert.equal(5000, ts.accumulate("+", ts.ones(5000, { dtype = "f16" }))[5000])
    assert.same({}, ts.accumulate("+", {}):totable())
  end)

  it("find the first true value, or nil", function()
    local x = ts.linspace(1, 2e5, 2e5)
    for _, place in ipairs({ 1, 1024, 1025, 150001, 200000 }) do
      assert.equal(place, ts.findfirst(ts.ge(x, place)))
    end
    assert.is_nil(ts.findfirst(ts.lt(x, 0)))
    assert.equal(3, ts.findfirst(ts.array({ { false, true }, { false, true } })))
    refuses("expected a function or a mask", ts.findfirst, x)
  end)
end)

describe("sort", function()
  local function stable_order(line, descending)
    local order = {}
    for i = 1, #line do
      order[i] = i
    end
    table.sort(order, function(i, j)
      if line[i] == line[j] then return i < j end
      return (line[i] < line[j]) ~= descending
    end)
    return order
  end

  it("matches table.sort along every axis, and is stable", function()
    for _, shape in ipairs({ { 1 }, { 24, 25 }, { 3, 700, 2 }, { 9000 } }) do
      for _, a in ipairs({ ts.randn(shape, { seed = 1 }) ^ 9, whole_numbers(shape, 50):astype("i32") - 25 }) do
        for dim = 1, #shape do
          local options = { dim = dim, descending = dim == 2 or a.dtype == "i32" }
          local orders, sorted = lines_of(ts.argsort(a, options), dim), lines_of(ts.sort(a, options), dim)
          for i, line in ipairs(lines_of(a, dim)) do
            local order = stable_order(line, options.descending)
            assert_lists(order, orders[i])
            assert_lists(ts.take(line, order), sorted[i])
          end
        end
      end
    end
  end)

  it("orders long arrays of any distribution", function()
    local n = 300001
    local x = ts.randn(n, { seed = 3 })
    for _, a in ipairs({ x, ts.exp(200 * x), ts.floor(x), ts.zeros(n), ts.where(ts.gt(x, 4), 1e300, 1 + x * 1e-12) }) do
      local order, sorted = ts.argsort(a), ts.sort(a)
      local function steps(v, test) return test(v:view({ 1, n - 1 }), v:view({ 2, n })) end
      assert.is_true(ts.eq(sorted, a:take(order)):all())
      assert.is_true((steps(sorted, ts.lt) | steps(sorted, ts.eq) & steps(order, ts.lt)):all())
    end
  end)

  it("puts NaN last in either order, and keeps the type", function()
    local a = of("f32", { 2, NAN, -math.huge, -NAN, 0.0, -0.0, math.huge })
    assert.same({ 3, 5, 6, 1, 7, 2, 4 }, ts.argsort(a):totable())
    assert.same({ 7, 1, 5, 6, 3, 2, 4 }, ts.argsort(a, { descending = true }):totable())
    local sorted = ts.sort(a, { descending = true })
    assert.same({ "f32", math.huge, -math.huge, 2 }, { sorted.dtype, sorted[1], sorted[5], ts.isnan(sorted):sum() })
    local ends = { math.maxinteger, math.mininteger, -1 }
    assert.same({ math.mininteger, -1, math.maxinteger }, ts.sort(of("i64", ends)):totable())
    assert.same({ { false, true }, {} }, { ts.sort({ true, false }):totable(), ts.sort({}):totable() })
    refuses("complex numbers have no order", ts.sort, of("c64", { 1 }))
    refuses("not a single number", ts.sort, 3)
    refuses("dim is 1, but the shape is {}", ts.sort, 3, 1)
  end)
end)

describe("softmax", function()
  it("is right where exp overflows #device", function()
    local third = { 1000, 1000 + math.log(2), -math.huge }
    assert_lists({ 1 / 3, 2 / 3, 0 }, ts.softmax(third):totable(), 1e-13)
    local rows = ts.softmax(of("f32", { { -500, -500 }, { 0, math.log(3) } }), { dim = 2 })
    assert.equal("f32", rows.dtype)
    assert_lists({ 0.5, 0.25, 0.5, 0.75 }, flat(rows), 1e-7)
    assert.same({ 0, 2 }, ts.softmax(ts.zeros({ 0, 2 })).shape)
  end)

  it("leaves a large operand alone #device", function()
    local a = ts.zeros({ 400, 500 })
    assert.same({ 1 / 400, 1 / 500, 0 }, { ts.softmax(a):min(), ts.softmax(a + 1, 2):max(), a:norm() })
  end)
end)

describe("fft", function()
  local function definition(line)
    local spectrum = {}
    for k = 0, #line - 1 do
      local total = 0
      for j = 0, #line - 1 do
        local angle = -2 * math.pi * (j * k % #line) / #line
        total = total + line[j + 1] * ts.complex(math.cos(angle), math.sin(angle))
      end
      spectrum[k + 1] = total
    end
    return spectrum
  end

  it("matches the definition at any length, along every axis, and is undone by ifft", function()
    if not pcall(ts.fft, { 1 }) then return pending("needs FFTW") end
    for dtype, result in pairs({ f64 = "c128", c128 = "c128", f32 = "c64", c64 = "c64" }) do
      local tolerance = result == "c64" and 1e-4 or 1e-12
      for _, shape in ipairs({ { 1 }, { 2 }, { 37 }, { 5, 12, 3 } }) do
        local a = ts.randn(shape, { seed = 1, dtype = dtype })
        for dim = 1, #shape do
          local spectrum = ts.fft(a, { dim = dim })
          assert.equal(result, spectrum.dtype)
          local lines = lines_of(spectrum, dim)
          for i, line in ipairs(lines_of(a, dim)) do
            assert.near(0, ts.norm(ts.array(lines[i]) - definition(line)), tolerance)
          end
          assert.near(0, ts.norm(ts.ifft(spectrum, { dim = dim }) - a), tolerance)
        end
      end
    end
  end)

  it("on the CPU gives each line of a view the bits that it has alone, and leaves the view as it was", function()
    if not pcall(ts.fft, { 1 }) then return pending("needs FFTW") end
    for _, dtype in ipairs({ "f64", "f32", "c128", "c64" }) do
      local m = ts.randn({ 301, 135 }, { seed = 5, dtype = dtype, device = "cpu" })
      local before = m:copy()
      for _, view in ipairs({ m, m:view({ 2, 301 }, { 134, 1, -1 }), m:transpose(), m:view({ 2, 301 }, { 1, 1 }) }) do
        local down, across = ts.fft(view), ts.fft(view, 2)
        for j = 1, view.shape[2] do
          assert.is_true(ts.eq(down:view({}, j), ts.fft(view:view({}, j):copy())):all())
        end
        for i = 1, #view do
          assert.is_true(ts.eq(across:view(i), ts.fft(view:view(i):copy())):all())
        end
      end
      assert.is_true(ts.eq(before, m):all())
    end
  end)

  it("finds a tone in a long pending signal", function()
    if not pcall(ts.fft, { 1 }) then return pending("needs FFTW") end
    local n = 100003
    local power = ts.abs(ts.fft(ts.cos(2 * math.pi * 50 / n * ts.linspace(0, n - 1, n))))
    assert_lists({ n / 2, n / 2, n }, { power[51], power[n - 49], power:sum() }, 1e-5)
    assert.same({ 0 }, ts.fft({}).shape)
  end)

  it("names the package when the library is missing", function()
    local status, _, err = shell.run(("TESSERA_FFTW_LIBRARY=/no/such.so %s -e 'ts.fft { 1 }'"):format(shell.tessera))
    assert.equal(1, status)
    assert.matches("install libfftw3-double3", err, 1, true)
  end)
end)
