local ts = require("tessera")
local by_formula = require("tessera.core.map").by_formula
local support = require("kernel_support")

local function on_host(values, dtype) return ts.array(values, { dtype = dtype, device = "cpu" }) end

local REALS = { -7.5, -2, -0.0, 0, 0.25, 1, 3, 1e300, math.huge, -math.huge, 0 / 0 }
local INTEGERS = { math.mininteger, -9, -1, 0, 1, 2, 255, (1 << 53) + 1, math.maxinteger }

-- Holds the formula against plain Lua, for every pair from a column and a row.
local function agrees(f, column, row, tolerance)
  local found = assert(by_formula(f, column, row:transpose()), "the function has no formula")
  assert.same({ #column, #row }, found.shape)
  for i, x in ipairs(column) do
    for j, y in ipairs(row) do
      local expected = f(x, y)
      if found.dtype == "f32" then expected = string.unpack("f", string.pack("f", expected)) end
      local report = ("(%s, %s) gives %s, not %s"):format(x, y, found[i][j], expected)
      assert(support.close(expected, found[i][j], tolerance), report)
    end
  end
  return found
end

describe("ts.map by a formula", function()
  local reals, integers = on_host(REALS), on_host(INTEGERS, "i64")

  it("has Lua's arithmetic on floats, to the bit", function()
    agrees(function(x, y) return x * (1 - y) + y * y / 3 end, reals, reals)
    agrees(function(x, y) return -x % y + x // y end, reals, reals)
    agrees(function(x, y) return math.abs(x) ^ 0.5 - math.sqrt(y) + y ^ 2 end, reals, reals)
    agrees(function(x, y) return math.max(x, y, 1) - math.min(y, x) end, reals, reals)
    agrees(function(x, y) return x - math.floor(y) end, reals, on_host { -1.5, 0, 2.25 })
  end)

  it("has Lua's arithmetic on integers", function()
    assert.equal("i64", agrees(function(x, y) return x * y - x // 7 + y % -5 end, integers, integers).dtype)
    agrees(function(x, y) return (x & y | 5) ~ ~math.abs(-y) end, integers, integers)
    agrees(function(x, y) return x / 2 + y end, integers, reals)
  end)

  it("has the functions, up to rounding", function()
    local small = ts.linspace(0.125, 3, 37, { device = "cpu" })
    agrees(function(x, y) return math.exp(-x) * math.sin(y) + math.log(x) + math.atan(x, y) end, small, small, 1e-14)
    agrees(function(x, y) return x ^ y + x ^ -2 + y ^ 5 + ts.maximum(x, y) end, small, small, 1e-14)
  end)

  it("follows each element's own branches", function()
    agrees(function(x, y) return x > y and x or -y end, reals, reals)
    agrees(function(x, y) return x ~= x or not (y <= 1 or y > 5) and x == y end, reals, reals)
    agrees(function(x, y)
      local sign, level = 1.0, 0.0
      if x < 0 then
        if y > 1 then return 100.0 end
        sign = -1.0
      elseif x > 2 or y == 0 then
        level = y
      end
      if y < x then level = level + 1 end
      if level > 1 and sign > 0 then return x end
      return sign * level
    end, reals, reals)
  end)

  it("works in Lua's precision, whatever the arrays' types", function()
    local bytes, singles = on_host({ 0, 200, 255 }, "u8"), on_host({ 0.1, 1e-9, 3 }, "f32")
    assert.equal("i64", agrees(function(x, y) return x * y - 300 end, bytes, bytes).dtype)
    assert.equal("f32", agrees(function(x, y) return 1 + x * y - 1 end, singles, singles).dtype)
    agrees(function(x, y) return x and y or -y end, on_host { true, false }, singles)
  end)

  it("reads captured numbers at each call, and branches on them", function()
    local settings = { gain = 2.0 }
    local function f(x, y) return settings.gain > 3 and x / settings.gain or y * settings.gain end
    agrees(f, reals, reals)
    settings.gain = 8.0
    agrees(f, reals, reals)
  end)

  it("gives a new array of the whole shape, even for an argument or a constant", function()
    agrees(function(x) return x end, reals, integers)
    agrees(function() return true end, reals, integers)
    local a = on_host { 1, 2 }
    ts.map(function(x) return x end, a)[1] = 7
    assert.equal(1, a[1])
  end)

  it("is not used for a function that can fail, loops or has effects", function()
    local a, counts = on_host({ 1, 2 }, "i64"), on_host({ 0 }, "i64")
    local function triangle(n)
      local total = 0
      for i = 1, n do
        total = total + i
      end
      return total
    end
    for f, expected in pairs({
      [function(x) return 6 // x end] = { 6, 3 },
      [function(x) return a[3 - x] end] = { 2, 1 },
      [function(x) return ts.atomic_add(counts, 1, 5) * 0 + x end] = { 1, 2 },
      [triangle] = { 1, 3 },
    }) do
      assert.is_nil(by_formula(f, a) or nil)
      assert.same(expected, ts.map(f, a):totable())
    end
    assert.equal(10, counts[1])
  end)
end)
