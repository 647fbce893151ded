local refuses = require("refuses")
local shell = require("shell")
local ts = require("tessera")

local input, output, inout = ts.input, ts.output, ts.inout

local function here(lines_on) return "tasks_spec.lua:" .. debug.getinfo(2, "l").currentline + lines_on .. "%f[%D]" end

local function scale(x, by)
  for i = 1, #x do
    x[i] = x[i] * by
  end
end

local function total(x)
  local sum = 0.0
  for i = 1, #x do
    sum = sum + x[i]
  end
  return sum
end

-- No two of these commute, and the numbers stay whole.
local function mix(from, to, salt)
  local sum = salt
  for j = 1, from.shape[2] do
    for i = 1, from.shape[1] do
      sum = (sum * 3 + from[i][j]) % 1009
    end
  end
  for j = 1, to.shape[2] do
    for i = 1, to.shape[1] do
      to[i][j] = (to[i][j] * 5 + sum + i) % 1009
    end
  end
end

local function call(f, ...) return f(...) end

-- Runs a seeded program as tasks and in the interpreter.
local function check_program(seed, n, steps, pick)
  local function run(spawn)
    local a, counter = ts.zeros({ n, n }, { dtype = "i64" }), 0
    local function draw(most)
      counter = counter + 1
      return math.ceil(ts.random(seed, counter) * most)
    end
    for step = 1, steps do
      spawn(mix, pick(a, draw), pick(a, draw), step)
    end
    return a
  end
  assert.same(run(call):totable(), ts.tasks(run):totable())
end

describe("a task", function()
  it("takes numbers as they were when it was spawned, and returns values #ranks", function()
    local x, by = ts.ones(3), 2
    local function by_captured(v) scale(v, by) end
    local late, none = ts.tasks(function(spawn)
      spawn(by_captured, inout(x))
      by = 5
      assert.equal(6, spawn(total, input(x)):fetch())
      local silent = spawn(by_captured, inout(x))
      return spawn(function(v) return v[1], #v, v[2] > 9, ts.complex(1, v[3]) end, input(x)), silent
    end)
    assert.same({ 10, 3, true }, { table.unpack({ late:fetch() }, 1, 3) })
    assert.equal(ts.complex(1, 10), (select(4, late:fetch())))
    assert.equal(0, select("#", none:fetch()))
  end)

  it("is ordered by arrays that it captures or does not declare", function()
    local x, y = ts.ones(1), ts.zeros(200)
    local function step(k, held) x[1], held.y[k] = x[1] + 1, x[1] end
    ts.tasks(function(spawn)
      for k = 1, 200 do
        spawn(step, k, { y = y })
      end
    end)
    assert.same(ts.linspace(1, 200, 200):totable(), y:totable())
  end)

  it("sees its own writes through another argument", function()
    local x = ts.zeros(101)
    local function count(from, to)
      for i = 1, #to do
        to[i] = from[i] + 1
      end
    end
    ts.tasks(function(spawn) spawn(count, input(x:view({ 1, 100 })), output(x:view({ 2, 101 }))) end)
    assert.same(ts.linspace(0, 100, 101):totable(), x:totable())
  end)

  it("is plain Lua in the interpreter", function()
    local script = [[local ts = require("tessera")
      local function show(v) print(v[1]) return 7, true end
      local x = ts.full({ 1, 1 }, 9.0)
      print(ts.tasks(function(spawn)
        spawn(ts.blas.potrf, x)
        return spawn(show, ts.input(x[1]))
      end):fetch())]]
    local _, out, err = shell.run(shell.tessera .. " --device interpreter -e " .. shell.quote(script))
    assert.equal("3.0\n7\ttrue\n", out, err)
  end)

  it("keeps its arrays alive", function()
    ts.tasks(function(spawn)
      local task = spawn(total, input(ts.ones(100000) * 2))
      collectgarbage()
      ts.zeros(100000)
      assert.equal(200000, task:fetch())
    end)
  end)
end)

describe("overlapping views", function()
  it("give the sequential result with any ranges, steps and transposes", function()
    for seed = 1, 6 do
      check_program(seed, 12, 40 * seed, function(a, draw)
        local function range()
          local first = draw(12)
          local last, step = math.min(12, first + draw(5) - 1), draw(2)
          return draw(4) == 1 and { last, first, -step } or { first, last, step }
        end
        local view = a:view(range(), range())
        return draw(3) == 1 and view:transpose() or view
      end)
    end
  end)

  it("give it where every row meets every column", function()
    check_program(7, 150, 1500, function(a, draw)
      local line, all = draw(150), { 1, 150 }
      return draw(2) == 1 and a:view({ line, line }, all) or a:view(all, { line, line })
    end)
  end)
end)

describe("a block", function()
  it("lets the script read and write arrays between tasks #device", function()
    local x = ts.ones(50000)
    local before = x + 1
    ts.tasks(function(spawn)
      spawn(scale, inout(x), 3)
      local between, sum = x * 2, spawn(total, input(x))
      x[1] = 0
      spawn(scale, inout(x), 2)
      assert.equal(6, x[2])
      local second = spawn(total, input(x))
      x:assign(between + 1)
      spawn(scale, inout(x), 2)
      assert.same({ 150000, 49999 * 6, 14 }, { sum:fetch(), second:fetch(), x:max() })
    end)
    assert.equal(2, before:max())
  end)

  it("nests, and takes more tasks than it holds at a time", function()
    local x = ts.zeros(1)
    local function add(v) v[1] = v[1] + 1 end
    ts.tasks(function(spawn)
      for _ = 1, 40000 do
        spawn(add, x)
      end
      ts.tasks(function(inner) inner(scale, x, 2) end)
      spawn(add, x)
    end)
    assert.equal(80001, x[1])
  end)

  it("reports a failing task's own line and where it was spawned, and stays usable #ranks", function()
    local x = ts.ones(3)
    local place = here(1) .. ": .*4.*spawned at .*" .. here(5)
    local function poke(v, i) v[i] = 0 end
    local after
    local function body(spawn)
      spawn(poke, inout(x), 1)
      spawn(poke, inout(x), 4)
      after = spawn(scale, inout(x), 7)
    end
    assert.matches(place, select(2, pcall(ts.tasks, body)))
    assert.matches(place, select(2, pcall(after.fetch, after)))
    assert.same({ 0, 1, 1 }, x:totable())
    assert.equal(2, ts.tasks(function(spawn) return spawn(total, input(x)):fetch() end))
  end)

  it("fails even if the script catches a task's error", function()
    refuses("no luck", ts.tasks, function(spawn)
      local task = spawn(function() error("no luck") end)
      refuses("no luck", task.fetch, task)
    end)
  end)

  it("raises a task's error in whatever reads its array", function()
    for _, read in ipairs({ ts.sum, ts.sort, ts.sqrt, tostring }) do
      local x, reached = ts.ones(2), false
      refuses("index 3 is out of range", ts.tasks, function(spawn)
        spawn(function(v) v[3] = 0 end, x)
        reached = read(x)
      end)
      assert.is_false(reached)
    end
  end)

  it("runs what was spawned before an error in the script", function()
    local x, escaped = ts.ones(1), nil
    local ok, thrown = pcall(ts.tasks, function(spawn)
      escaped = spawn
      spawn(scale, inout(x), 2)
      error(x)
    end)
    assert.is_true(not ok and thrown == x and x[1] == 2)
    refuses("its ts.tasks block has ended", escaped, scale, x, 2)
  end)

  it("refuses what cannot be a task", function()
    local x = ts.ones(3)
    refuses("the block must be a function", ts.tasks)
    refuses("input: it takes an array or a tile", input, { 1 })
    refuses("it takes one array", inout, x, x)
    ts.tasks(function(spawn)
      refuses("the task must be a function", spawn, x)
      refuses("writes its argument 1, which is declared as ts.input", spawn, scale, input(x), 2)
      refuses("pass task:fetch()", spawn, scale, x, spawn(total, x))
      refuses("not a whole tile matrix", spawn, total, ts.tile.from(ts.eye(2)))
      refuses("print", spawn, function() print(1) end)
      refuses("a task returns numbers or booleans", spawn, function(v) return v end, x)
    end)
    refuses("a block cannot yield", coroutine.wrap(function() ts.tasks(function() coroutine.yield() end) end))
    assert.same({ 1, 1, 1 }, x:totable())
  end)
end)
