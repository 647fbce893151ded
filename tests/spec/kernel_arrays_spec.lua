local ts = require("tessera")
local support = require("kernel_support")
local blames, iota, list, typed = support.blames, support.iota, support.list, support.typed

support.on_each_device("ts.map", function()
  it("calls a function on each element, with broadcasting", function()
    local column, row = ts.array { 1, 2, 3 }, ts.array { { 10, 20 } }
    local function f(a, b) return a > 1 and a * b or -b end
    assert.same({ { -10, -20 }, { 20, 40 }, { 30, 60 } }, ts.map(f, column, row):totable())
    assert.same({ -0.5, 1, 1.5 }, ts.map(f, column, 0.5):totable())
    assert.same({ 3, 2, 1 }, ts.map(math.sqrt, ts.array({ 1, 4, 9 }):view({ 3, 1, -1 })):totable())
    assert.same({ 0, 2 }, ts.map(f, ts.zeros { 0, 2 }, 1.0).shape)
  end)

  it("broadcasts along any axes as operators do, and copies no operand", function()
    local function f(x, y) return 10 * x + y end
    local bytes_allocated = require("tessera.core.array").bytes_allocated
    local pairings = { { { 70, 50 }, { 70 } }, { { 9, 1, 7, 1, 2 }, { 1, 8, 1, 5 } }, { { 20, 1, 9 }, { 1, 14 } } }
    for _, shapes in ipairs(pairings) do
      local x, y = ts.rand(shapes[1]), ts.floor(9 * ts.rand(shapes[2]))
      assert.near(0, (ts.map(f, x, y) - f(x, y)):norm(), 1e-11)
    end
    local column, row = ts.ones(300, { device = "cpu" }), ts.ones({ 1, 300 }, { device = "cpu" })
    local before = bytes_allocated()
    ts.map(f, column, row)
    assert.is_true(bytes_allocated() - before < 1.1 * 8 * 300 * 300)
    assert.error_matches(function() ts.map(f, column, ts.ones(2)) end, "map: the shapes {300} and {2} do not match")
  end)

  it("types the result anew when a captured value changes its type", function()
    local gain, x = 2, typed("i64", { 1, 2 })
    local function scale(v) return gain * v end
    assert.equal("i64", ts.map(scale, x).dtype)
    gain = 0.25
    assert.same({ 0.25, 0.5 }, ts.map(scale, x):totable())
  end)

  it("keeps fractions, large integers and booleans that the function returns", function()
    local n = typed("i32", { 1, 2 })
    assert.same({ 0.5, 1 }, ts.map(function(v) return v / 2 end, n):totable())
    assert.same({ (1 << 60) + 1, (1 << 61) + 1 }, ts.map(function(v) return (v << 60) + 1 end, n):totable())
    assert.same({ false, true }, ts.map(function(v) return v > 1 end, n):totable())
    assert.same({ 0, 0.5 }, ts.map(function(v) return v > 1 and 0.5 or 0 end, n):totable())
  end)

  it("uses captured values as they are at the call", function()
    local gain, x = 2, iota(3)
    local function scale(v) return gain * v end
    local first = ts.map(scale, x)
    gain, x[1] = 10, 7
    assert.same({ { 2, 4, 6 }, { 70, 20, 30 } }, { first:totable(), ts.map(scale, x):totable() })
  end)

  it("takes complex numbers, given or captured", function()
    local shift = ts.complex(0, 1)
    local function f(x, z) return x * z + shift end
    for _, n in ipairs({ 3, 3000 }) do
      assert.equal(ts.complex(2 * n, 1 - n), ts.map(f, iota(n), ts.complex(2, -1))[n])
    end
  end)

  it("blames the function's line", function()
    local lookup = iota(3)
    blames("index 4", function()
      ts.map(function(k)
        return lookup[k] -- blamed
      end, typed("i64", { 1, 4 }))
    end)
  end)
end)

support.on_each_device("a function over an array", function()
  it("reduces in the order of storage", function()
    local n = 50000
    assert.equal(n, ts.reduce(math.max, iota(n)))
    assert.equal(2 - n * (n + 1) / 2, ts.reduce(function(a, b) return a - b end, iota(n)))
    assert.equal(1324, ts.reduce(function(a, b) return 10 * a + b end, ts.array { { 1, 2 }, { 3, 4 } }))
    assert.equal(5, ts.reduce(function(a, b) return a * b + 1 end, ts.array { 5 }))
  end)

  it("accumulates along an axis", function()
    local function digits(a, b) return 10 * a + b end
    local m = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ { 1, 2, 3 }, { 14, 25, 36 } }, ts.accumulate(digits, m, { dim = 1 }):totable())
    assert.same({ { 1, 12, 123 }, { 4, 45, 456 } }, ts.accumulate(digits, m, { dim = 2 }):totable())
    local sums = ts.accumulate(function(a, b) return a + b end, iota(50000, "i64"))
    assert.same(list(50000, function(i) return i * (i + 1) // 2 end), sums:totable())
  end)

  it("finds the first element that passes, or nil #device", function()
    local x, limit = iota(100000) % 60000, 0
    local function above(v) return v > limit end
    assert.equal(1, ts.findfirst(above, x))
    limit = 30000
    assert.equal(30001, ts.findfirst(above, x))
    limit = 60000
    assert.is_nil(ts.findfirst(above, x))
    assert.is_nil(ts.findfirst(above, ts.zeros(0)))
  end)
end)
