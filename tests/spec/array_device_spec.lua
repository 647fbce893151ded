-- Arrays on a device, against the same work on the CPU. Each formula and set of types is a kernel to
-- compile, so the quick tests share a few, and spend their effort on shapes.
local ts = require("tessera")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local bytes_moved = require("tessera.core.array").bytes_moved

local DEVICE = ts.zeros(1).device
local NAN, INF = 0 / 0, math.huge
local N = 40001 -- large enough to be fused, and no multiple of a group

if DEVICE == "cpu" then
  it("an array on the CPU stays where it is", function()
    local a = ts.ones(3, { device = "cpu" })
    assert.is_true(rawequal(a, a:to("cpu")) and rawequal(a, a:to("auto")))
    refuses("did you mean 'cuda'", a.to, a, "cude")
  end)
  return
end

local function on_cpu(make, shape, seed, dtype) return make(shape, { device = "cpu", seed = seed, dtype = dtype }) end

-- Whole numbers from -spread to spread, whose sums are exact in any order.
local function whole(shape, spread, seed) return ts.round((2 * on_cpu(ts.rand, shape, seed or 1) - 1) * spread) end

local function assert_matches(expected, found, tolerance)
  if type(expected) ~= "userdata" or not expected.shape[1] then
    if expected == found or expected ~= expected and found ~= found then return end
    return assert.is_true(ts.abs(expected - found) <= (tolerance or 0) * ts.abs(expected), tostring(found))
  end
  assert.same({ DEVICE, expected.dtype, expected.shape }, { found.device, found.dtype, found.shape })
  found = found:to("cpu")
  local same = ts.eq(expected, found) | ts.isnan(expected) & ts.isnan(found)
  if tolerance then same = same | ts.le(ts.abs(expected - found), tolerance * (ts.abs(expected) + 1)) end
  local at = ts.findfirst(~same)
  if not at then return end
  local count = same:sum() + (~same):sum()
  error(
    ("at %d of {%s}: expected %s, found %s"):format(
      at,
      table.concat(expected.shape, ", "),
      expected:reshape(count)[at],
      found:reshape(count)[at]
    ),
    2
  )
end

-- Calls f on the arrays and on their copies on the device, and compares all that it returns.
local function agree(tolerance, f, ...)
  local copies = {}
  for i, a in ipairs({ ... }) do
    copies[i] = a:to(DEVICE)
  end
  local found = table.pack(f(table.unpack(copies)))
  local expected = table.pack(f(...))
  for i = 1, expected.n do
    assert_matches(expected[i], found[i], tolerance)
  end
end

local function bytes_moved_by(work)
  local before = bytes_moved()
  work()
  return bytes_moved() - before
end

local function another_device()
  for _, name in ipairs(ts.devices()) do
    if name ~= DEVICE and name:match("^%a+") == DEVICE:match("^%a+") then return name end
  end
end

-- Between them, they take every arrangement of threads: one part or several, lines side by side or not.
local SHAPES = { { 1500 }, { 70001 }, { 3, 9001 }, { 9001, 3 }, { 1, 700 }, { 67, 131 }, { 33, 600, 2 }, { 2, 5, 300 } }

local function each_axis(f)
  for _, shape in ipairs(SHAPES) do
    for dim = 1, #shape do
      f(shape, dim)
    end
  end
end

describe("an array's device #device", function()
  teardown(scratch.remove)

  it("is the default, the one named, or that of `like`", function()
    local here = ts.zeros(N, { device = "cpu" })
    assert.same({ "cpu", "cpu", "cpu" }, { here.device, (here + 1).device, ts.ones({ like = here }).device })
    assert.equal(DEVICE, ts.ones({ like = here, device = DEVICE }).device)
    assert.same({ DEVICE, "cpu" }, { ts.array({ 1 }).device, ts.array({ 1 }, { device = "cpu" }).device })
    assert.same({ "cpu", DEVICE }, { ts.array(here).device, ts.array(here, { device = "auto" }).device })
    assert.equal(DEVICE, ts.read_csv(scratch.write("x.csv", "x\n1\n2\n")).x.device)
  end)

  it("is changed by a copy, or by none if it is right already", function()
    local a = ts.linspace(1, N, N, { device = "cpu" })
    local there = a:to(DEVICE)
    there[2] = -1
    assert.same({ 2, -1, N }, { a[2], there:to("cpu")[2], there[N] })
    assert.is_true(rawequal(there, there:to(DEVICE)))
  end)

  it("may not differ within an operation, though lists go with any", function()
    local here, there = ts.ones(N, { device = "cpu" }), ts.ones(N)
    local advice = ('one array is on cpu and another on %s; move one of them, as in a:to("%s")'):format(DEVICE, DEVICE)
    refuses(advice, function() return here + there end)
    refuses(advice, ts.dot, here, there)
    refuses(advice, here.take, here, ts.array({ 1 }))
    assert.same({ 3, 4 }, (here:view({ 1, 2 }) + { 2, 3 }):totable())
    assert.equal("cpu", here:take({ 1, 2 }).device)
  end)

  it("may differ in an assignment, with any strides and types", function()
    for _, other in ipairs({ "cpu", another_device() }) do
      local counts = ts.linspace(1, 6000, 6000, { device = "cpu" }):reshape({ 60, 100 })
      local far, near = counts:to(other), ts.zeros({ 100, 60 })
      near:assign(far:transpose())
      assert_matches(counts:transpose():copy(), near)
      local back = ts.zeros({ 120, 100 }, { device = other })
      back:view({ 120, 2, -2 }):assign(near:transpose())
      assert.same({ 1, 0, 6000 }, { back[120][1], back[119][1], back[2][100] })
      assert.equal(6000, near:to(other):to(DEVICE)[100][60])
    end
  end)

  it("follows ts.set_device for arrays that were not placed by name", function()
    local status, out, err = shell.eval(([[
      ts.set_device("cpu")
      local x, named = ts.ones(%d), ts.ones(1, { device = "cpu" })
      local before = x + x
      ts.set_device(%q)
      local y = ts.ones(#x)
      print((x + y)[#x], before[1], x.device == y.device, (pcall(ts.dot, named, ts.ones(1))))
    ]]):format(N, DEVICE))
    assert.same({ 0, "2.0\t2.0\ttrue\tfalse\n" }, { status, out }, err)
  end)

  it("makes no difference to frames, files and plots", function()
    local x = ts.linspace(1, 8, 8, { device = "cpu" })
    local d = ts.frame({ x = x, y = 2 * x:to(DEVICE), half = (x // 5):to(another_device() or "cpu") })
    assert.same({ 10, 26 }, ts.summarize(d, { by = "half", stats = "sum" }).x_sum:totable())
    local train, test = ts.split(d, 0.25, { seed = 1 })
    assert.same({ 36, 72 }, { train.x:sum() + test.x:sum(), train.y:sum() + test.y:sum() })
    local csv, nc, svg = scratch.path("d.csv"), scratch.path("d.nc"), scratch.path("d.svg")
    ts.write_csv(csv, d)
    ts.write_netcdf(nc, { y = d.y, half = d.half }, { coords = { { "x", x } } })
    assert.same({ 16, 16 }, { ts.read_csv(csv).y[8], ts.open_netcdf(nc):read("y")[8] })
    ts.plot.heatmap(d, { x = "x", y = "half", value = "y", file = svg })
    ts.plot.box(d, { by = "half", value = "x", file = svg })
    ts.plot.line(d.x, d.y, { file = svg })
    assert.matches("<svg", io.open(svg):read("a"))
  end)

  it("makes no difference to a model's columns", function()
    local mean = ts.array({ 1, 2 }, { device = "cpu" })
    local p = ts.frame({ mean = mean, variance = ts.ones({ like = mean }), noise = ts.zeros(2) })
    assert.equal(1.5, ts.geo.score(p, { 2, 4 }).mae)
  end)
end)

describe("the two sides of an array #device", function()
  it("exchange only a few blocks when a loop reads and writes elements", function()
    local a = ts.ones(1 << 21)
    local moved = bytes_moved_by(function()
      for step = 1, 5 do
        a:assign(a + 1)
        assert.equal(step + 1, a[1 << 20])
        a[1], a[#a] = -step, -step
      end
    end)
    assert.is_true(moved < 8 * #a / 20, moved)
    assert.equal(6 * (#a - 2) - 10, a:sum())
  end)

  it("exchange each value once when a loop goes through them all", function()
    local m = ts.ones({ 300, 300 })
    local moved = bytes_moved_by(function()
      for i = 1, 300 do
        for j = 1, 300 do
          m[i][j] = m[i][j] + i
        end
      end
      assert.equal(300 * (300 + 300 * 301 / 2), m:sum())
    end)
    assert.is_true(moved < 2.01 * 8 * 300 * 300, moved)
  end)

  it("exchange nothing but results while the device does the work", function()
    local moved = bytes_moved_by(function()
      local a = ts.rand(1 << 18) + 1
      a:sum()
      a = ts.sort(ts.accumulate("+", a):copy())
      a:take(ts.gt(a, 1000)):sum()
    end)
    assert.is_true(moved < 8000, moved)
  end)
end)

describe("a device's memory #device", function()
  it("is collected when it runs short, and then refused, with nothing lost", function()
    local status, out, err = shell.run(("TESSERA_DEVICE_MEMORY=4M %s -e %s"):format(
      shell.tessera,
      shell.quote([[
      local a = ts.ones(1 << 17)
      for _ = 1, 50 do a = (a + 1):copy() end
      local kept = {}
      print(select(2, pcall(function() for i = 1, 9 do kept[i] = a:copy() end end)))
      kept = nil
      print(a:copy():sum())
    ]])
    ))
    assert.equal(0, status, err)
    assert.matches(":4: copy: out of memory on " .. DEVICE, out, 1, true)
    assert.matches("\n" .. 51.0 * (1 << 17) .. "\n", out, 1, true)
  end)

  it("holds no temporaries of an expression, nor operands that a script has dropped", function()
    local status, _, err = shell.run(("TESSERA_DEVICE_MEMORY=3500K %s -e %s"):format(
      shell.tessera,
      shell.quote([[
      local n = 1 << 17
      local a = ts.ones(n)
      for _ = 1, 12 do a = a + ts.ones(n) end
      assert(a[1] == 13)
      local b, c = ts.ones(n), ts.ones(n)
      a:assign(a + b + c)
      assert(ts.dot(a, a) == 225 * n)
    ]])
    ))
    assert.equal(0, status, err)
  end)
end)

describe("on a device #device", function()
  it("a fused expression has the CPU's bits, for any numbers", function()
    local a, b = on_cpu(ts.randn, N, 1), on_cpu(ts.randn, N, 2)
    a[1], a[2], b[3] = NAN, INF, 0
    for _, c in ipairs({ 0.1, -3 }) do
      agree(
        nil,
        function(x, y)
          return ts.where(ts.lt(x, y) | ts.isnan(x), c * x + y / x, ts.sqrt(ts.abs(x)) % c - ts.maximum(x // y, c))
        end,
        a,
        b
      )
    end
  end)

  it("operands are broadcast, and read through any view", function()
    agree(nil, function(m)
      local turned = m:view({ 67, 1, -1 }, { 2, 134, 2 }):transpose()
      m:view({}, { 1, 133, 2 }):assign(turned + m:view({}, 1))
      return m, turned + m:view(3, { 1, 67 }):transpose(), m:view({ 1, 1 }, { 5, 5 }) + m
    end, whole({ 67, 134 }, 1000))
  end)

  it("narrow types round as on the CPU", function()
    local a = on_cpu(ts.randn, N, 3) * 300
    agree(
      nil,
      function(f16, bf16, f32, u8) return (f16 * f16 + bf16) / 3 + f32 * u8, (f16 * 7):astype("bf16") end,
      a:astype("f16"),
      a:astype("bf16"),
      a:astype("f32"),
      (ts.abs(a) % 256):astype("u8")
    )
  end)

  it("complex arithmetic and functions agree", function()
    local z = on_cpu(ts.randn, N, 4, "c128")
    agree(1e-13, function(x, y) return ts.exp(x) / ts.conj(y) + ts.sqrt(x) * x ^ 3 - ts.abs(x) end, z, z:astype("c64"))
  end)

  it("integers wrap, or are refused in the CPU's words", function()
    local a, b = whole(N, 1e6):astype("i64"), whole(N, 50, 2):astype("i64")
    local there = a:to(DEVICE)
    refuses("operator //: an integer is divided by zero", function() return there // b:to(DEVICE) end)
    a[1], b[1] = math.mininteger, -1
    agree(nil, function(x, y) return x // y end, a, ts.where(ts.eq(b, 0), 7, b))
    local target = ts.zeros(N, { dtype = "i32" })
    there[777], there[9999] = 1 << 40, 1 << 41
    refuses("1099511627776 does not fit in i32", target.assign, target, there)
    assert.equal(0, target[1])
  end)

  it("an expression with more operands than a kernel takes is split", function()
    agree(nil, function(m)
      local sum = m:view({ 1, 40 }, { 1, 30 }, { 1, 30 })
      for k = 2, 24 do
        sum = sum + m:view({ k, k + 39 }, { 1, 30 }, { 1, 30 })
      end
      return sum
    end, whole({ 64, 31, 30 }, 1000))
  end)

  it("constructors give the CPU's values", function()
    for _, make in ipairs({
      function(device) return ts.rand(N, { seed = 5, device = device }) end,
      function(device) return ts.rand({ 33, 101 }, { seed = -5, dtype = "c128", device = device }) end,
      function(device) return ts.randn(N, { seed = 5, device = device }) end,
      function(device) return ts.linspace(-0.3, 1e308, N, { device = device }) end,
      function(device) return ts.linspace(0, 1, N, { device = device }) end,
      function(device) return ts.eye(67, { device = device }) end,
      function(device)
        return ts.fromfunction({ 40, 41 }, function(i, j) return i - j end, { device = device })
      end,
    }) do
      assert_matches(make("cpu"), make(DEVICE))
    end
  end)

  it("reductions work along every axis of any shape", function()
    each_axis(function(shape, dim)
      local a = whole(shape, 1000)
      agree(nil, function(x) return x:sum(dim), x:max(dim), x:mean(dim), x:sum() end, a)
      agree(nil, function(x) return ts.findfirst(x), x:any(dim) end, ts.gt(a, 990))
    end)
  end)

  it("a NaN is passed on, and the first extreme is found", function()
    local a = whole(70001, 100)
    agree(nil, function(x) return x:argmax(), x:quantile({ 0, 0.3, 1 }) end, a)
    a[50000], a[60000] = NAN, NAN
    agree(nil, function(x) return x:argmax(), x:max(), x:sum(), x:quantile(0.5) end, a)
  end)

  it("sums are accurate, and norms keep within range", function()
    local tenths = ts.full(1 << 22, 0.1)
    assert.near(0.1 * #tenths, tenths:sum(), 1e-14 * 0.1 * #tenths)
    local a = on_cpu(ts.randn, N, 6)
    agree(1e-14, function(x) return ts.dot(x, x), x:norm() end, a)
    agree(1e-14, function(x) return x:norm() end, a * 1e-200)
  end)

  it("scans work along every axis of any shape", function()
    each_axis(function(shape, dim)
      agree(nil, function(x) return ts.accumulate("+", x, { dim = dim }) end, whole(shape, 1000))
    end)
  end)

  it("sorting is stable, with NaN last, for lines of any length", function()
    local shapes = { { 1, 900 }, { 3, 900 }, { 100, 33 }, { 1024, 2 }, { 1025, 3 }, { 5000, 2 }, { 70001, 1 } }
    for _, shape in ipairs(shapes) do
      local a = whole(shape, 40)
      a[1][1], a[#a][shape[2]] = NAN, -INF
      agree(nil, function(x) return ts.sort(x), ts.argsort(x), ts.argsort(x, { descending = true }) end, a)
    end
  end)

  it("rows are taken by index or by mask, and a bad index is named", function()
    local a, rows = whole({ 3001, 3 }, 1000), (whole(5000, 1500) + 1501):astype("i64")
    agree(
      nil,
      function(x, chosen)
        return x:take(chosen), x:take(ts.gt(x, 0)), x:take(ts.gt(x:view({}, 1), 900)), x:take(ts.gt(x, 1e9))
      end,
      a,
      rows
    )
    local there = a:to(DEVICE)
    refuses("index 3002 is out of range 1..3001", there.take, there, { 1, 3002, 0 })
  end)

  it("Fourier transforms agree", function()
    agree(1e-12, function(z) return ts.fft(z), ts.ifft(z, { dim = 2 }) end, on_cpu(ts.randn, { 64, 15 }, 7, "c128"))
  end)
end)

describe("on a device, in every type #device #slow", function()
  local TYPES = { "f64", "f32", "f16", "bf16", "i64", "i32", "u8", "bool", "c128", "c64" }
  local ROUNDING = { f64 = 1e-13, c128 = 1e-12, f32 = 1e-5, c64 = 1e-5 }

  -- Takes its elements from each result in turn, so that several share a kernel.
  local function interleaved(results)
    local turn, all = (ts.linspace(1, N, N, { device = results[1].device }) % #results):copy(), results[1]
    for position = 2, #results do
      all = ts.where(ts.eq(turn, position - 1), results[position], all)
    end
    return all
  end

  it("conversions agree", function()
    for position, from in ipairs(TYPES) do
      local a = on_cpu(ts.rand, 5000, 1) * 255
      a = (from:match("^c") and ts.floor(a) or a):astype(from)
      for _, step in ipairs({ 0, 2, 6 }) do
        agree(nil, function(x) return x:astype(TYPES[(position + step) % #TYPES + 1]) end, a)
      end
    end
  end)

  it("functions agree", function()
    for _, dtype in ipairs({ "f64", "f32", "c128" }) do
      local a, b = on_cpu(ts.randn, N, 1, dtype), on_cpu(ts.randn, N, 2, dtype)
      local unary = "sqrt exp log sin cos tan asin acos atan sinh cosh tanh abs real imag conj angle isnan isfinite"
      local binary = "eq ne"
      if dtype ~= "c128" then
        for position, special in ipairs({ NAN, -INF, 0, 2.5 }) do
          a:view({ 100 * position, 100 * position + 99 }):assign(special)
        end
        unary = unary .. " log2 log10 log1p expm1 erf erfc floor ceil round trunc"
        binary = binary .. " minimum maximum atan2 hypot complex lt le gt ge"
      end
      agree(ROUNDING[dtype], function(x, y)
        local results = { x ^ y, x ^ 2, x ^ 3, x ^ 0.5, -x, x * y, x / y, x - y }
        for name in unary:gmatch("%S+") do
          results[#results + 1] = ts[name](x)
        end
        for name in binary:gmatch("%S+") do
          results[#results + 1] = ts[name](x, y)
        end
        return interleaved(results)
      end, a, b)
    end
  end)

  it("integer and bitwise operations agree", function()
    local a, b = whole(N, 1e15):astype("i64"), whole(N, 1e6, 2):astype("i64") | 1
    agree(nil, function(x, y)
      return interleaved({ x * y, x % y, x & y, x ~ y, -x, ts.abs(x), ts.minimum(x, y) }), x / y
    end, a, b)
  end)

  it("narrow integers agree, and overflow in the CPU's words", function()
    for dtype, largest in pairs({ i32 = (1 << 31) - 1, u8 = 255 }) do
      local a, b = (whole(N, 10) + 30):astype(dtype), (whole(N, 3, 2) + 4):astype(dtype)
      agree(nil, function(x, y)
        return interleaved({ x + y, (x - y) * 5, x // y, x % y, x & y, ts.maximum(x, y) }), ts.lt(x, 30)
      end, a, b)
      a[777], b[777] = largest, 1
      a, b = a:to(DEVICE), b:to(DEVICE)
      refuses(largest + 1 .. " does not fit in " .. dtype, function() return a + b end)
      refuses("an integer is divided by zero", function() return a // (b - 1) end)
    end
  end)

  it("statistics agree along every axis", function()
    for _, dtype in ipairs({ "f32", "i32", "c128" }) do
      each_axis(function(shape, dim)
        local a = (dtype == "i32" and whole(shape, 1000) or on_cpu(ts.randn, shape, 8, dtype)):astype(dtype)
        agree(ROUNDING[dtype] or 1e-13, function(x) return x:std(dim), x:norm(dim), x:mean(dim), x:all(dim) end, a)
        if dtype == "c128" then return end
        agree(
          ROUNDING[dtype] or 1e-13,
          function(x)
            return x:argmin(dim), ts.softmax(x, dim), ts.sort(x, dim), ts.accumulate("min", x, { dim = dim })
          end,
          a
        )
      end)
    end
  end)

  it("products agree", function()
    agree(1e-11, function(x) return x:prod(), ts.accumulate("*", x) end, 1 + on_cpu(ts.randn, N, 9, "c128") / 1000)
  end)
end)
