local shell = require("shell")
local support = require("kernel_support")
local ts = require("tessera")

local function output(device, example, parameters)
  local command = ("%s --device %s examples/%s.lua %s"):format(shell.tessera, device, example, parameters)
  local status, out, err = shell.run(command)
  assert.equal(0, status, err)
  return out
end

local function record(...)
  local fields = {}
  for name, value in output(...):gmatch("([%w_]+)=(%S+)") do
    fields[name] = tonumber(value)
  end
  return fields
end

-- Gray-Scott on whole arrays, with the periodic neighbours taken by lists of rows.
local function gray_scott(n, steps, feed, kill)
  local before, after = { n }, { [n] = 1 }
  for i = 2, n do
    before[i], after[i - 1] = i - 1, i
  end
  local function second_difference(a) return a:take(before) + a:take(after) - 2 * a end
  local function laplacian(a) return second_difference(a) + second_difference(a:transpose()):transpose() end
  local u, v = ts.ones({ n, n }), ts.zeros({ n, n })
  u:view({ 7, 10 }, { 7, 10 }):assign(0.5)
  v:view({ 7, 10 }, { 7, 10 }):assign(0.25)
  for _ = 1, steps do
    u, v = u + 0.16 * laplacian(u) - u * v * v + feed * (1 - u), v + 0.08 * laplacian(v) + u * v * v - (feed + kill) * v
  end
  return u, v
end

for _, device in ipairs({ support.compiled, "interpreter" }) do
  describe("on the " .. device .. " device, the example", function()
    it("axpy gives the sums of squares and of integers", function()
      local n = 20001
      local expected = 0.5 * (n * (n + 1) * (2 * n + 1) // 6) + n * (n + 1) // 2
      assert.equal(expected, record(device, "axpy", "n=20001 alpha=0.5").dot)
    end)

    it("stencil shrinks the slowest mode by its eigenvalue at each step", function()
      local result = record(device, "stencil", "n=13 steps=10")
      assert.near((1 - 1.5 * math.sin(math.pi / 24) ^ 2) ^ 10, result.decay, 1e-13)
      assert.near(result.exact, result.decay, 0.005)
    end)

    it("gray_scott agrees with arithmetic on whole arrays", function()
      local result = record(device, "gray_scott", "n=16 steps=60 feed=0.03 kill=0.055")
      local u, v = gray_scott(16, 60, 0.03, 0.055)
      assert.near(u:mean(), result.mean_u, 1e-12)
      assert.near(v:mean(), result.mean_v, 1e-12)
      assert.near(v:max(), result.max_v, 1e-12)
    end)

    it("histogram counts what masks count", function()
      local samples, bin = ts.randn(50000, { seed = 3 }), 0
      for count, expected in output(device, "histogram", "n=50000 bins=8 seed=3"):gmatch("(%d+), expected +(%S+)") do
        bin = bin + 1
        assert.equal((ts.ge(samples, bin - 5) & ts.lt(samples, bin - 4)):sum(), tonumber(count))
        assert.near(tonumber(expected), tonumber(count), 5 * math.sqrt(expected))
      end
      assert.equal(8, bin)
    end)

    it("transpose turns a matrix whose sides are not whole tiles", function()
      local expected = { top_right = 37, bottom_left = 1 + 37 * 20, mismatches = 0 }
      assert.same(expected, record(device, "transpose", "rows=37 columns=21 tile=8"))
    end)
  end)
end
