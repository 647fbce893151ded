-- What differs between a launch on the CPU and one on a device. Each spec holds on both.
local ts = require("tessera")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local support = require("kernel_support")
local blames, iota, list, zeros = support.blames, support.iota, support.list, support.zeros

local on_device = support.compiled ~= "cpu"

describe("a launch #device", function()
  it("runs where its arrays are, and moves none of them", function()
    local x, y = iota(100003), ts.ones(100003)
    local function axpy(i, a) x[i] = x[i] + a * y[i] end
    ts.parallel_for(#x, axpy, 0.5)
    local moved = require("tessera.core.array").bytes_moved()
    ts.parallel_for({ #x, sync = true }, axpy, 1.5)
    assert.equal(100003 * 50004, ts.parallel_reduce(#x, function(i) return x[i] * y[i] end))
    assert.equal(moved, require("tessera.core.array").bytes_moved())
    assert.equal(on_device, ts.explain(#x, axpy, 1.5):find("TS_KERNEL", 1, true) ~= nil)
    local here = ts.zeros(3, { device = "cpu" })
    assert.matches("TS_RUN(fast)", ts.explain(3, function(i) here[i] = i end), 1, true)
  end)

  it("wraps a stencil around boxes of any shape", function()
    local function kernel(i, j, k, u, v)
      local m, p = #u, u.shape[3]
      v[i][j][k] = u[i % m + 1][j][k] + (j > 1 and u[i][j - 1][k] or 0) + 2 * u[i][j][(k - 2) % p + 1]
    end
    for _, shape in ipairs({ { 1, 1, 1 }, { 70, 9, 23 }, { 3, 300, 2 }, { 2, 2, 1100 } }) do
      local u = ts.fromfunction(shape, function(i, j, k) return i + 100 * j + 100000 * k end)
      local v, expected = ts.zeros(shape), ts.zeros(shape)
      ts.parallel_for(shape, kernel, u, v)
      support.on_device("interpreter", ts.parallel_for, shape, kernel, u, expected)
      assert.same(expected:totable(), v:totable())
    end
  end)

  it("reports the first iteration that fails, however long the range", function()
    local function late(i, j, first)
      if i + 1000 * j >= first and i % 2 == 1 then error("odd") end
      local own = ts.private(2)
      return own[i + 1000 * j < first and 1 or -(1 << 40) - i - 1000 * j]
    end
    local range = { 1000, on_device and 1 << 40 or 1000 } -- the CPU takes a huge range in strips
    refuses("index -1099511705552 is", ts.parallel_reduce, range, late, 77776)
    refuses("odd", ts.parallel_reduce, range, late, 77777)
  end)

  it("applies a function in sequence once its stretches disagree", function()
    local function op(a, b) return a + math.min(b, 1000) end
    local total = ts.parallel_reduce({ 100000, op = op, init = 7 }, function(i) return i end)
    assert.equal(7 + 1000 * 1001 // 2 + 99000 * 1000, total)
  end)

  it("takes more values than fit in a kernel's arguments", function()
    local weights = list(300, function(k) return k / 4 end)
    assert.equal(3 * 300 * 301 / 8, ts.parallel_reduce(2, function(i)
      local sum = 0.0
      for _, weight in ipairs(weights) do
        sum = sum + weight * i
      end
      return sum
    end))
  end)

  it("gives groups and iterations more memory than a device has for them", function()
    local out = ts.zeros(200)
    ts.parallel_for({ 200, group = 64 }, function(i)
      local shared, own = ts.local_memory(20000), ts.private(2000)
      ts.atomic_add(own, 10 * i, i)
      ts.atomic_add(shared, 20000, own[10 * i] + own[1])
      ts.barrier()
      out[i] = shared[20000] + own[10 * i] / 1024
    end)
    assert.same(list(200, function(i)
      local first = (i - 1) // 64 * 64 + 1
      local last = math.min(first + 63, 200)
      return (first + last) * (last - first + 1) / 2 + i / 1024
    end), out:totable())
  end)

  it("keeps a large private array off the stack, even in a group of one", function()
    local text = ts.explain({ 4, group = 1 }, function(i, out)
      local own = ts.private(8000)
      own[i] = i
      out[i] = own[8000 // i]
    end, ts.zeros(4))
    assert.equal(on_device, text:find("[8000];", 1, true) == nil)
  end)

  it("ends a group whose others would wait for ever for one that failed", function()
    local x = iota(4)
    blames("index 5", function()
      ts.parallel_for({ 8, group = 8 }, function(i)
        local flag = ts.local_memory(1)
        if i == 5 then flag[1] = x[i] end -- blamed
        repeat ts.barrier() until flag[1] > 0
      end)
    end)
  end)

  it("has the CPU's complex functions", function()
    local names, parts = { "exp", "log", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh" },
      { -30, -2, -1e-9, 0.3, 0.9, 4 }
    local function point(i, j) return ts.complex(parts[i], parts[j] or 0) end
    local z = ts.fromfunction({ 6, 7 }, point, { dtype = "c128" })
    local functions = list(#names, function(k) return ts[names[k]] end)
    functions[13], functions[14] = function(v) return v ^ ts.complex(0.5, -0.2) end, function(v) return 3 / v end
    local out = zeros("c128", { 6, 7, #functions })
    ts.parallel_for({ 6, 7 }, function(i, j)
      for k, f in ipairs(functions) do
        out[i][j][k] = f(z[i][j])
      end
    end)
    for k, f in ipairs(functions) do
      for n = 0, 41 do
        local i, j = n % 6 + 1, n // 6 + 1
        local expected = f(z[i][j])
        assert.is_true(ts.abs(out[i][j][k] - expected) <= 1e-14 * ts.abs(expected), ("%d at %s"):format(k, z[i][j]))
      end
    end
  end)
end)

describe("a launch that is not waited for #device", function()
  local function step(i, to, from) to[i] = 2 * from[i] + 1 end

  it("keeps the script's order across streams", function()
    local streams, x, y = { ts.stream(), ts.stream() }, ts.zeros(200000), ts.zeros(200000)
    for round = 1, 20 do
      ts.parallel_for({ #x, stream = streams[round % 3], sync = false }, step, y, x)
      x, y = y, x
    end
    assert.same({ 2 ^ 20 - 1, 2 ^ 20 - 1 }, { x:min(), x:max() })
    local total = ts.parallel_reduce({ #y, stream = streams[1], sync = false }, function(i) return y[i] end)
    assert.equal(#x * (2 ^ 19 - 1), total)
  end)

  it("raises its error once, by the next wait, with the line", function()
    local x, out = iota(10), ts.zeros(10)
    for _, wait in ipairs({ ts.synchronize, function() return out[1] end, function() return out:sum() end }) do
      blames("index 10.5 is not", function()
        local shift = 0
        local function kernel(i)
          out[i] = x[i == 10 and i + shift or i] -- blamed
        end
        for round = 1, 100 do
          shift = round == 2 and 0.5 or round == 3 and 0.25 or 0.0
          ts.parallel_for({ 10, sync = false }, kernel)
        end
        shift = "no longer a number"
        wait()
      end)
      ts.synchronize()
    end
  end)

  it("is waited for by a launch over split arrays with sync = true", function()
    local x, split = ts.zeros(3), ts.zeros(8, { device = "all" })
    refuses("index 4 is out of range", function()
      ts.parallel_for({ 4, sync = false }, function(i) x[i] = 1 end)
      ts.parallel_for({ 8, sync = true }, function(i) split[i] = 1 end)
    end)
  end)

  it("fails the script that never waits", function()
    local script = "local x = ts.zeros(3)\nts.parallel_for({ 4, sync = false }, function(i) x[i] = 1 end)"
    local code, _, err = shell.eval(script)
    assert.equal(1, code)
    assert.matches(":2: index 4 is out of range", err, 1, true)
  end)

  it("gives a reduction's values through a future", function()
    local x, init = iota(5000), { 0.5, 9000 }
    local function both(i) return x[i], x[i] end
    local range = { #x, op = { "+", "max" }, init = init, future = true, stream = ts.stream() }
    local before = ts.parallel_reduce(range, both)
    x[1], init[2] = 5001, 0
    local after = ts.parallel_reduce(range, both)
    range[1] = 0
    local empty = ts.parallel_reduce(range, both)
    collectgarbage()
    assert.same({ 12507500.5, 5001 }, { after:fetch() })
    assert.same({ 12502500.5, 9000 }, { before:fetch() })
    assert.same({ 12502500.5, 9000 }, { before:fetch() })
    assert.same({ 0.5, 0 }, { empty:fetch() })
    blames("index 5001", function()
      ts.parallel_reduce({ 5001, future = true }, function(i)
        return x[i] -- blamed
      end):fetch()
    end)
    refuses("future:fetch()", before.fetch)
    refuses("'future' belongs to a reduction", ts.parallel_for, { 3, future = true }, both)
    refuses("must come from ts.stream", ts.parallel_for, { 3, stream = "cuda" }, both)
  end)
end)

describe("a tuned launch #slow #device", function()
  it("runs once each time, and is remembered", function()
    local cache = scratch.path("tuning")
    local script = [[
      local x = ts.zeros({ 70, 50 })
      for _ = 1, 15 do ts.parallel_for({ 70, 50, tune = true }, function(i, j) x[i][j] = x[i][j] + 1 end) end
      print(x:min(), x:max())]]
    local command = ("TESSERA_CACHE=%s %s -e %s"):format(shell.quote(cache), shell.tessera, shell.quote(script))
    local function remembered() return (select(2, shell.run(("ls -i %s/*.group"):format(shell.quote(cache))))) end
    assert.same({ 0, "15.0\t15.0\n", "" }, { shell.run(command) })
    local first = remembered()
    assert.equal(on_device, first ~= "")
    assert.same({ 0, "15.0\t15.0\n", "" }, { shell.run(command) })
    assert.equal(first, remembered())
  end)
end)

if on_device then
  describe("a launch across devices #device", function()
    it("is refused by name, and leaves the arrays usable", function()
      local there, here = ts.ones(3, { device = support.compiled }), ts.zeros(3, { device = "cpu" })
      local function copy(i, out) out[i] = there[i] end
      local message = select(2, pcall(ts.parallel_for, 3, copy, here))
      assert.matches("'out' is on cpu and 'there' is on " .. there.device, message, 1, true)
      here = here:to(there.device)
      refuses("the stream is of cpu", ts.parallel_for, { 3, stream = ts.stream("cpu") }, copy, here)
      ts.parallel_for(3, copy, here)
      assert.same({ 1, 1, 1 }, here:totable())
      assert.equal("cpu", ts.map(math.sqrt, ts.ones(3000, { device = "cpu" })).device)
    end)
  end)
end
