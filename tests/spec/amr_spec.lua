local fields = require("fields")
local flows = require("flows")
local ranks = require("ranks")
local refuses = require("refuses")
local shell = require("shell")
local ts = require("tessera")

describe("an adaptive mesh", function()
  it("conserves mass, momentum and energy through regridding #ranks", function()
    local sim, before = ts.amr.simulation(flows.blast()), {}
    for k = 1, 4 do
      before[k] = sim:integral(k)
    end
    local first = sim.patches
    sim:run({ to = 0.1 })
    assert.is_true(sim.patches[3] > 2 * first[3])
    for k = 1, 4 do
      assert.near(before[k], sim:integral(k), 1e-12)
    end
  end)

  it("gives the same bits on any threads and ranks, with or without enclaves and fusion", function()
    local code = [[package.path = "tests/spec/?.lua;" .. package.path
      local sim = ts.amr.simulation(require("flows").blast({ device = "cpu", %s })):run({ to = 0.05 })
      local weighted = ts.dot(sim:toarray("energy"), ts.rand({ 128, 128 }, { seed = 1 }))
      print(("%%a %%a %%a %%d"):format(weighted, sim:norm("pressure"), sim:sample(1, 0.7, 0.2), sim.cell_updates))]]
    local function on_threads(count, options)
      return select(
        2,
        shell.run(("%s --threads %d -e %s"):format(shell.tessera, count, shell.quote(code:format(options))))
      )
    end
    local wanted = on_threads(1, "")
    assert.matches("^0x", wanted)
    assert.equal(wanted, on_threads(3, "enclaves = false, fuse = false"))
    for count = 2, ranks.open_mpi and 4 or 0 do
      assert.equal(wanted, (select(2, ranks.eval(count, code:format("")))))
    end
  end)
end)

describe("a user's equations", function()
  local speed, counts, poisoned_from = 1.0, ts.zeros(1, { dtype = "i64" }), math.huge
  local options = {
    equations = {
      unknowns = { "u" },
      positive = { "u" },
      flux = function(f, q) f[1] = speed * q[1] end,
      max_speed = function() return speed end,
      source = function(s, _, t, x)
        ts.atomic_add(counts, 1, 1)
        if t >= 100 then error("too late") end
        s[1] = x > 0.9 and t > poisoned_from and -1e9 or 0
      end,
    },
    domain = { 0, 1 },
    cells = 64,
    patch = 16,
    boundary = "periodic",
    initial = function(q, x) q[1] = 2 + math.sin(2 * math.pi * x) end,
  }
  before_each(function()
    speed, poisoned_from = 1.0, math.huge
  end)

  it("read captured values anew at each run, and may count with atomics #ranks", function()
    local sim = ts.amr.simulation(options):run({ to = 0.25 })
    assert.near(3, sim:sample("u", 0.5), 0.01)
    speed = -1.0
    assert.near(3, sim:run({ to = 0.5 }):sample("u", 0.25), 0.01)
    assert.is_true(ts.mpi.allreduce(counts[1], "+") >= 64 * sim.steps)
    assert.equal(64 * sim.steps, sim.cell_updates)
  end)

  it("stop with the time, the place and the quantity that went wrong #ranks", function()
    poisoned_from = 0.1
    local sim = ts.amr.simulation(options)
    local _, message = pcall(sim.run, sim, { to = 1 })
    assert.matches("run: at time 0%.1%d*, x = 0%.%d+: u is %-[%d.e+]+, which is negative", message)
    assert.near(0.1, sim.time, 0.02)
    assert.is_true(sim:min("u") > 0.9)
  end)

  it("report an error in a term with its line", function()
    local sim = ts.amr.simulation(options)
    speed = 0.0
    local _, message = pcall(sim.run, sim, { to = 1000 })
    assert.matches("amr_spec.lua:%d+: too late %(at time %d+", message)
  end)

  it("can add to a library's, and ask for the finest level with true", function()
    local equations = ts.amr.advection({ velocity = 1 })
    function equations.source(s) s[1] = 1 end
    equations.derived = { root = function(q) return math.sqrt(q[1] - 2.5) end }
    local changes = { equations = equations, levels = 3, refine = function(_, _, x) return x < 0.1 end }
    local sim = ts.amr.simulation(fields.with(options, changes))
    local before = sim:integral("u")
    assert.near(before + 0.25, sim:run({ to = 0.25 }):integral("u"), 1e-12)
    assert.equal(3, #sim.patches)
    assert.equal("nan", tostring(sim:max("root")):match("nan"))
  end)

  it("are refused with the cause where they cannot work", function()
    local function refused(text, changes, terms)
      changes.equations = fields.with(options.equations, terms or {})
      refuses(text, ts.amr.simulation, fields.with(options, changes))
    end
    refused("did you mean 'levels'", { level = 2 })
    refused("'refine' must say where", { levels = 2 })
    refused("did you mean 'u'", { levels = 2, refine = { gradient = "v", above = 1 } })
    refused("the domain must rise along x", { domain = { 1, 0 } })
    refused("patches of 16 cells do not fit the 50 cells", { cells = 50 })
    refused("both sides along x must be periodic", { boundary = { "periodic", "outflow" } })
    refused("must say in 'odd'", { boundary = "reflect" })
    refused("GiB", { domain = { { 0, 1 }, { 0, 1 } }, cells = 1 << 19 })
    refused("'flux' writes item 2 of a list that goes from 1 to 1", {}, { flux = function(f) f[2] = 1 end })
    refused("what 'max_speed' returns must be a number, not nil", {}, { max_speed = function() end })
    refused("that have 'jump' need 'nonconservative' too", {}, { jump = function() end })
    local only_rhs = { unknowns = { "u" }, max_speed = math.abs, rhs = print, source = print }
    refuses("'source' would go unused", ts.amr.simulation, fields.with(options, { equations = only_rhs }))
    refused("'flux' must write into its first argument", {}, { flux = function(_, q) return q[1] end })
    refused("'initial' must write into its first argument", { initial = function(_, x) return { x } end })
    refused("'odd' lists unknowns", {}, { derived = { size = math.abs }, odd = { size = "x" } })
    refused("only by an atomic", {}, { source = function() counts[1] = 1 end })
    local sim = ts.amr.simulation(options)
    refuses("give the time to reach", sim.run, sim)
    refuses("x = 1.5 is outside the domain", sim.sample, sim, "u", 1.5)
    refuses("past 0.1", function() sim:run({ to = 0.2 }):run({ to = 0.1 }) end)
  end)
end)
