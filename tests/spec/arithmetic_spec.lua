local ts = require("tessera")
local refuses = require("refuses")
local shell = require("shell")

local function of(dtype, values)
  return ts.array(values or { 1 }, { dtype = dtype })
end

local function operator(symbol)
  return load("local x, y = ... return x " .. symbol .. " y", "@operator.lua")
end

local function same_number(x, y)
  return (x == y or x ~= x and y ~= y) and math.type(x) == math.type(y)
end

-- Every pair of the values, through broadcasting, against Lua's own answer.
local function assert_matches_lua(dtype, values, on_arrays, on_numbers, tolerance)
  local column = of(dtype, values)
  local result = on_arrays(column, column:transpose())
  for i, x in ipairs(values) do
    for j, y in ipairs(values) do
      local expected = on_numbers(x, y)
      local near = tolerance and math.abs(result[i][j] / expected - 1) <= tolerance
      assert.is_true(near or same_number(expected, result[i][j]), ("%s, %s"):format(x, y))
    end
  end
end

describe("operators #device", function()
  local floats = { -7.5, -2.0, 0.0, 0.1, 2.0, 3.0, 1e300, math.huge, -math.huge, 0 / 0 }
  local integers = { -7, -1, 1, 2, 3, math.maxinteger, math.mininteger }

  it("give what Lua gives for each element", function()
    for symbol in ("+ - * / ^ % //"):gmatch("%S+") do
      assert_matches_lua("f64", floats, operator(symbol), operator(symbol), symbol == "^" and 2 ^ -52)
    end
    for symbol in ("+ - * / ^ % // & | ~"):gmatch("%S+") do
      assert_matches_lua("i64", integers, operator(symbol), operator(symbol), symbol == "^" and 2 ^ -52)
    end
    for name, symbol in pairs({ eq = "==", ne = "~=", lt = "<", le = "<=", gt = ">", ge = ">=" }) do
      assert_matches_lua("f64", floats, ts[name], operator(symbol))
      assert_matches_lua("i64", integers, ts[name], operator(symbol))
    end
  end)

  it("take numbers and lists on either side", function()
    local a = ts.array({ 1, 2 })
    assert.same({ { 9, 8 }, { -1, -2 }, { 3, 8 } }, { (10 - a):totable(), (-a):totable(), (a * { 3, 4 }):totable() })
  end)

  it("line shapes up from the first axis", function()
    assert.same({ { 11, 12 }, { 23, 24 } }, (ts.array({ { 1, 2 }, { 3, 4 } }) + ts.array({ 10, 20 })):totable())
    assert.same({ 0, 3 }, (ts.zeros(0) + ts.zeros({ 1, 3 })).shape)
    refuses("operator +: the shapes {2, 3} and {3} do not match", operator("+"), ts.zeros({ 2, 3 }), ts.zeros(3))
  end)

  it("are right on large strided views of mixed types", function()
    local a = ts.fromfunction({ 301, 263 }, function(i, j) return i - 2 * j end, { dtype = "i32" })
    local b = ts.fromfunction({ 263, 301 }, function(j, i) return i * j end, { dtype = "f32" })
    local expected = ts.fromfunction({ 301, 263 }, function(i, j) return 302 - i - 2 * j + i * j end)
    assert.equal(0, ts.norm(a:view({ 301, 1, -1 }) + b:transpose() - expected))
  end)

  it("promote types", function()
    for case in ([[f32,f64,f64 f16,f32,f32 f16,bf16,f32 f16,f16,f16 i32,f32,f64 u8,f16,f16 u8,i32,i32 i32,i64,i64
      bool,bool,i64 bool,u8,u8 bool,f32,f32 c64,f32,c64 c64,f64,c128 c64,i32,c128]]):gmatch("%S+") do
      local x, y, result = case:match("(%w+),(%w+),(%w+)")
      assert.same({ result, result }, { (of(x) + of(y)).dtype, (of(y) + of(x)).dtype }, case)
    end
    assert.same({ "f32", "i32", "f64" }, { (of("f32") * 0.5).dtype, (of("i32") * 2).dtype, (of("i32") * 0.5).dtype })
    assert.same({ "f64", "c64" }, { (of("i32") / 2).dtype, (of("f32") * ts.complex(0, 1)).dtype })
    assert.same({ "f32", "f16" }, { ts.abs(of("c64")).dtype, ts.sqrt(of("f16")).dtype })
  end)

  it("negate narrow integers, and compare masks #device", function()
    local k = ts.linspace(-1500, 1499, 3000, { dtype = "i32" })
    assert.same({ "i32", 1500, -1499 }, { (-k).dtype, (-k)[1], (-k)[3000] })
    assert.same({ "i32", 1500 * 1500 }, { ts.abs(k).dtype, ts.abs(k):sum() })
    assert.same({ 1500, 0 }, { ts.lt(ts.lt(k, 0), ts.lt(k, 2000)):sum(), ts.ne(ts.floor(k), ts.real(k)):sum() })
    assert.same({ -750, -749, -749 }, (k:astype("f32") / 2):astype("i32"):view({ 1, 3 }):totable())
    k[2000] = -2147483648
    refuses("2147483648 does not fit in i32", ts.abs, k)
    refuses("2147483648 does not fit in i32", function() return -k end)
    refuses("does not fit in u8", k.astype, k:astype("f32"), "u8")
  end)

  it("refuse what has no right answer", function()
    refuses("divided by zero", operator("//"), of("i32"), 0)
    refuses("divided by zero", operator("%"), 1, of("i64", { 1, 0 }))
    refuses("300 does not fit in u8", operator("+"), of("u8", { 200 }), 100)
    refuses("needs masks or integers, not f64", operator("&"), of("f64"), 1)
    refuses("needs real numbers", ts.lt, of("c64"), 1)
    refuses("use ts.lt", operator("<"), of("f64"), 1)
    refuses("use ts.lt", operator(">="), 1, of("f64"))
    refuses('not the string "2"', operator("*"), of("f64"), "2")
    refuses("log: takes 1 argument, not 2", ts.log, of("f64"), 10)
  end)
end)

describe("functions", function()
  it("agree with Lua's math library", function()
    local values = { 0.1, 0.5, 0.9 }
    for name in ("sqrt exp log sin cos tan asin acos atan abs floor ceil"):gmatch("%S+") do
      for i, y in ipairs(ts[name](values):totable()) do
        assert.near(math[name](values[i]), y, 2 ^ -50 * math.abs(y), name)
        assert.equal(math[name](values[i]), ts[name](values[i]), name)
      end
    end
  end)

  it("give an operand one value wherever it lies", function()
    for _, dtype in ipairs({ "f64", "f32" }) do
      local x = ts.rand(50, { seed = 1, dtype = dtype })
      for name in ("exp log sin cos tan asin atan sinh tanh erf log1p"):gmatch("%S+") do
        local whole = ts[name](x)
        for i = 1, #x do
          assert.equal(whole[i], ts[name](x:view({ i, i }))[1], name)
        end
      end
    end
  end)

  it("are exact at whole powers, and keep a sine within 1", function()
    local exponents = ts.linspace(0, 10, 11)
    for _, dtype in ipairs({ "f64", "f32" }) do
      assert.same(exponents:totable(), ts.log10(10 ^ exponents:astype(dtype)):totable())
      assert.same({ 1, 3, 9, 27, 81 }, (3 ^ of(dtype, { 0, 1, 2, 3, 4 })):totable())
      local near_peak = math.pi / 2 + ts.randn(1e5, { seed = 1 }) * (dtype == "f32" and 1e-4 or 1e-8)
      assert.is_true(ts.sin(near_peak:astype(dtype)):max() <= 1)
    end
  end)

  it("give known values, and a number for a number", function()
    local e = math.exp(1)
    for name, case in pairs({
      log2 = { 3, 8 }, log10 = { 3, 1000 }, log1p = { 1, e - 1 }, expm1 = { e - 1, 1 },
      sinh = { (e - 1 / e) / 2, 1 }, cosh = { (e + 1 / e) / 2, 1 }, tanh = { (e * e - 1) / (e * e + 1), 1 },
      erf = { 0.8427007929497149, 1 }, erfc = { 0.1572992070502851, 1 }, round = { -3, -2.5 }, trunc = { -2, -2.5 },
      hypot = { 5, 3, 4 }, atan2 = { math.pi / 2, 1, 0 }, minimum = { 1, 1, 2.5 }, maximum = { 2, 1, 2 },
    }) do
      assert.near(case[1], ts[name](table.unpack(case, 2)), 1e-15, name)
    end
    assert.is_true(ts.isnan(ts.minimum(0 / 0, 1)) and ts.isnan(ts.maximum(1, 0 / 0)))
  end)

  it("work on complex numbers", function()
    local i, z = ts.complex(0, 1), ts.complex(3, 4)
    assert.equal(ts.complex(-1, 0), i ^ 2)
    assert.equal(ts.complex(25, 0), z * ts.conj(z))
    assert.equal(ts.complex(2, 1), ts.sqrt(z))
    assert.same({ 5, 3, 4, math.pi / 2 }, { ts.abs(z), ts.real(z), ts.imag(z), ts.angle(i) })
    assert.near(0, ts.abs(ts.exp(i * math.pi) + 1), 1e-15)
    assert.near(math.exp(-math.pi / 2), (i ^ i).re, 1e-15)
  end)
end)

describe("masks", function()
  local a = ts.array({ 1, 2, 0 / 0, math.huge })

  it("combine and select", function()
    assert.same({ false, true, false, false }, (ts.gt(a, 1) & ts.isfinite(a)):totable())
    assert.same({ true, false, true, false }, (ts.eq(a, 1) | ts.isnan(a)):totable())
    assert.same({ 1, 2, 0, math.huge }, ts.where(~ts.isnan(a), a, 0):totable())
    assert.same({ 254, -2 }, { (~of("u8"))[1], (~of("i32"))[1] })
    assert.same({ 2, false, true }, { ts.gt(a, 1):sum(), ts.gt(a, 1):min(), ts.gt(a, 1):max() })
    refuses("the condition must be a mask", ts.where, a, 1, 0)
  end)

  it("pick elements and rows of any type, across strips", function()
    for _, dtype in ipairs({ "f64", "i32", "c128" }) do
      local x = ts.linspace(70001, 1, 70001, { dtype = dtype }):view({ 70001, 1, -1 })
      local mask = ts.eq(ts.real(x) % 7, 0) & ts.gt(ts.real(x), 7000)
      local expected = ts.linspace(7007, 70000, 9000)
      assert.equal(0, ts.norm(x:take(mask) - expected))
      assert.equal(0, ts.norm((x + { { 0, 0 } }):take(mask) - expected))
    end
  end)

  it("compare a number at the array's precision", function()
    for _, dtype in ipairs({ "f32", "f16", "bf16", "c64" }) do
      assert.is_true(ts.eq(of(dtype, { 0.1 }), 0.1)[1], dtype)
    end
    assert.is_true(ts.lt(of("u8"), 300)[1])
  end)
end)

describe("reductions", function()
  it("match closed forms around the sizes where the work is divided #device", function()
    for _, n in ipairs({ 2, 9, 1023, 1024, 1025, 70001, 1024 * 1024 + 1 }) do
      local a = ts.linspace(n, 1, n)
      local squares = n * (n + 1) * (2 * n + 1) // 6
      assert.same({ n * (n + 1) / 2, 1, n, (n + 1) / 2 }, { a:sum(), a:min(), a:max(), a:mean() })
      assert.near(1, a:std() / math.sqrt(n * (n + 1) / 12), 1e-14)
      assert.near(1, ts.norm(a) / math.sqrt(squares), 1e-14)
      assert.equal(squares, ts.dot(a:astype("i32"), a:astype("i64")))
      assert.equal(1 + (n - 1) / 4, a:quantile(0.25))
    end
  end)

  it("keep their accuracy", function()
    assert.equal(5000, ts.ones(5000, { dtype = "f16" }):sum())
    assert.equal(1, ts.array({ 1e9 + 1, 1e9 + 2, 1e9 + 3 }):std())
    assert.equal(0, ts.full(1001, 0.1):std())
    assert.near(5, ts.norm({ 3e200, 4e200 }) / 1e200, 1e-14)
    assert.near(5, ts.norm({ 3e-200, 4e-200 }) / 1e-200, 1e-14)
  end)

  it("conjugate the first operand of dot", function()
    local z = ts.array({ ts.complex(0, 1), ts.complex(2, 2) })
    assert.same({ ts.complex(2, -3), ts.complex(1, 1.5), 3 }, { ts.dot(z, { 1, 1 }), z:mean(), ts.norm(z) })
  end)

  it("pass on a NaN from any place", function()
    for _, place in ipairs({ 1, 8, 1500, 2051 }) do
      local a = ts.ones(2051)
      a[place] = 0 / 0
      for _, value in ipairs({ a:sum(), a:min(), a:max(), a:mean(), a:std(), a:norm(), a:quantile(0.5) }) do
        assert.is_true(value ~= value)
      end
      assert.same({ place, place }, { a:argmin(), a:argmax() })
    end
  end)

  it("find the quantiles that sorting finds, and leave the array alone", function()
    for seed = 1, 30 do
      local a = ts.floor(ts.rand(101, { seed = seed }) * seed ^ 2)
      local before, sorted = a:totable(), a:totable()
      table.sort(sorted)
      local expected = { sorted[76], sorted[1], sorted[101], (sorted[13] + sorted[14]) / 2 }
      assert.same(expected, a:quantile({ 0.75, 0, 1, 0.125 }):totable())
      assert.same(before, a:totable())
    end
    assert.equal(math.huge, ts.quantile({ 1, math.huge }, 0.5))
  end)

  it("give the same bits on any number of threads", function()
    local code = shell.quote([[local a = ts.randn(300001, {seed = 2})
      print(("%a %a %a"):format(a:sum(), a:std(), ts.dot(a, ts.exp(a))))]])
    local function on(threads)
      return { shell.run(("%s --threads %d -e %s"):format(shell.tessera, threads, code)) }
    end
    assert.matches("^%-?0x", on(1)[2])
    assert.same(on(1), on(3))
  end)

  it("refuse what has no answer", function()
    assert.equal(0, ts.zeros(0):sum())
    refuses("mean: the array is empty", ts.mean, ts.zeros(0))
    refuses("min: the array is empty", ts.min, ts.zeros({ 2, 0 }))
    refuses("complex numbers have no order", ts.max, of("c64"))
    refuses("from 0 to 1, not 50", ts.quantile, of("f64"), 50)
    refuses("the shapes {1} and {2} differ", ts.dot, ts.ones(1), ts.ones(2))
    refuses("has no use for argument 3", ts.quantile, ts.eye(2), 0.5, 1)
  end)
end)
