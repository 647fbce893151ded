local flows = require("flows")
local ranks = require("ranks")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

teardown(scratch.remove)

local function saved_bytes(sim)
  sim:save(scratch.path("state"))
  return scratch.read(scratch.path("state"))
end

local function check_restart(setup, steps)
  local path = scratch.path("half")
  local whole = ts.amr.simulation(setup):run({ steps = steps })
  whole:save(path)
  local resumed = ts.amr.load(path, setup)
  assert.same({ whole.time, whole.dt, whole.patches }, { resumed.time, resumed.dt, resumed.patches })
  whole:run({ steps = steps })
  resumed:run({ steps = steps })
  assert.equal(0, ts.abs(whole:toarray(1) - resumed:toarray(1)):max())
  assert.is_true(saved_bytes(whole) == saved_bytes(resumed))
end

describe("a mesh's checkpoint", function()
  it("restarts with the same bits #ranks", function()
    check_restart(flows.blast(), 3)
    check_restart(flows.blast({ regrid = 2 }), 3)
  end)

  it("does so for one level, for differences, and for both schemes #slow #ranks", function()
    check_restart(flows.blast({ levels = 1 }), 3)
    for _, scheme in ipairs({ "fd4", function(x) return x < 0.5 and "fv" or "fd4" end }) do
      check_restart({
        equations = ts.amr.advection({ velocity = { 1 } }),
        domain = { 0, 1 },
        cells = 64,
        patch = 8,
        levels = 3,
        scheme = scheme,
        refine = { gradient = "u", above = 0.02 },
        initial = function(q, x) q[1] = math.exp(-400 * (x - 0.45) ^ 2) end,
      }, 5)
    end
  end)

  it("passes between any numbers of ranks and threads", function()
    local path = scratch.path("relay")
    local code = ([[package.path = "tests/spec/?.lua;" .. package.path
      ts.amr.load(%q, require("flows").blast({ device = "cpu" }), { or_start = true })
        :run({ steps = 2, checkpoint = %q })]]):format(path, path)
    local legs = 0
    for _, count in ipairs(ranks.open_mpi and { 3, 4 } or {}) do
      assert.same({ 0, "", "" }, { ranks.eval(count, code) })
      legs = legs + 1
    end
    assert.equal(0, (shell.run(("%s --threads 3 -e %s"):format(shell.tessera, shell.quote(code)))))
    local unbroken = ts.amr.simulation(flows.blast({ device = "cpu" })):run({ steps = 2 * legs + 2 })
    assert.is_true(scratch.read(path) == saved_bytes(unbroken))
  end)

  it("opens at format version 1 #ranks", function()
    local setup = flows.blast({ cells = 16, levels = 2, refine = { gradient = "pressure", above = 0.05 } })
    setup.patch = nil
    local sim, notes = ts.amr.load("tests/spec/fixtures/mesh_1.checkpoint", setup)
    assert.same({ label = "blast", counts = { 1, 2.5 }, hot = true }, notes)
    assert.same({ 0.002, 1, { 4, 15 } }, { sim.time, sim.steps, sim.patches })
    assert.near(1, sim:integral("density"), 1e-14)
    assert.near(0.25, sim:integral("momentum_y"), 1e-14)
    assert.equal(25.156250000000007, sim:toarray("energy")[26][10])
    assert.near(0.5, sim:run({ steps = 2 }):integral("momentum_x"), 1e-14)
  end)

  it("is refused if it is damaged #ranks", function()
    local bytes = saved_bytes(ts.amr.simulation(flows.blast()))
    local function refused(text, content) refuses(text, ts.amr.load, scratch.write("bad", content), flows.blast()) end
    local function flipped(at) return bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 1) .. bytes:sub(at + 1) end
    refused("is not the checkpoint of a mesh", "")
    refused("is not the checkpoint of a mesh", "time,x\n")
    refused("format version 2, from a newer Tessera", (bytes:gsub("mesh 1", "mesh 2", 1)))
    refused("is cut short", bytes:sub(1, 100))
    refused("is cut short: it has", bytes:sub(1, -2))
    refused("is damaged: it has", bytes .. "\n")
    refused("its heading fails its check", flipped(30))
    refused("its list of patches and settings fails its check", flipped(240))
    refused("of level 3 fails its check", flipped(#bytes - 100))
    local size = 8 * (4 * 64 + 1)
    refused("fails its check", bytes:sub(1, -2 * size - 1) .. bytes:sub(-size) .. bytes:sub(-2 * size, -size - 1))
    refuses("No such file", ts.amr.load, scratch.path("absent"), flows.blast())
    refuses("not a regular file", ts.amr.load, scratch.path(""), flows.blast(), { or_start = true })
  end)

  it("is refused by another setup, unless a change is meant and can be made", function()
    local path = scratch.path("setup")
    ts.amr.simulation(flows.blast()):save(path)
    local function refused(text, changes, how)
      refuses(text:gsub("FILE", path), ts.amr.load, path, flows.blast(changes), how)
    end
    refused("'cells' is {32, 32} in 'FILE', but {64, 64} in the setup", { cells = 64 }, { change = true })
    refused("'domain' is {{0, 1}, {0, 1}}", { domain = { { 0, 1 }, { 0, 2 } } })
    refused("'levels' is 3", { levels = 4 })
    refused("'patch' is {8, 8}", { patch = 16 })
    refused("'periodic' is {true, true}", { boundary = "outflow" }, { change = true })
    refused("'unknowns' is {density,", { equations = ts.amr.acoustics() })
    refused("'cfl' is left out in 'FILE', but 0.4 in the setup; give { change = true }", { cfl = 0.4 })
    refused("but {above = 0.1, gradient = pressure}", { refine = { gradient = "pressure", above = 0.1 } })
    refused("'pressure' was 0.1 in its middle cell, and they give 0.15", { equations = ts.amr.euler({ gamma = 1.6 }) })
    assert.equal(1e-4, ts.amr.load(path, flows.blast({ dt = 1e-4 }), { change = true }):run({ steps = 1 }).dt)
  end)

  it("refuses notes that it cannot hold", function()
    local sim, endless = ts.amr.simulation(flows.blast()), {}
    endless[1] = endless
    refuses("not a function", sim.save, sim, scratch.path("notes"), { print })
    refuses("notes may be 16 tables deep", sim.save, sim, scratch.path("notes"), endless)
  end)

  it("is intact when a run fails, and the restarted run's files are those of an unbroken one #ranks", function()
    local poisoned_from
    local setup = {
      equations = {
        unknowns = { "u" },
        flux = function(f, q, _, t) f[1] = t > poisoned_from and 0 / 0 or q[1] end,
        max_speed = function() return 1 end,
      },
      domain = { 0, 1 },
      cells = 32,
      patch = 8,
      levels = 2,
      refine = { gradient = "u", above = 0.1 },
      initial = function(q, x) q[1] = x < 0.2 and 1 or 0 end,
    }
    local function job(name, from)
      poisoned_from = from
      local path = scratch.path(name)
      local sim = ts.amr.load(path, setup, { or_start = true })
      sim:probes({ at = { 0.3, 0.4 }, file = path .. ".csv" })
      local function each()
        sim:write(path .. ".pvd")
        sim:write(path .. ".nc", { series = true })
      end
      sim:run({ to = 0.1, each = each, checkpoint = path })
      sim:run({ to = 0.3, each = each })
    end
    job("whole", math.huge)
    refuses("is NaN", job, "broken", 0.2)
    assert.equal(0.1, ts.amr.load(scratch.path("broken"), setup).time)
    assert.is_true(ts.read_csv(scratch.path("broken.csv")).time:max() > 0.15)
    job("broken", math.huge)
    for _, ending in ipairs({ "", ".csv", ".nc", "_0008.vtu" }) do
      assert(scratch.read(scratch.path("whole" .. ending)) == scratch.read(scratch.path("broken" .. ending)), ending)
    end
    local listed = scratch.read(scratch.path("broken.pvd")):gsub("broken", "whole")
    assert.equal(scratch.read(scratch.path("whole.pvd")), listed)

    local sim, other = ts.amr.load(scratch.path("broken"), setup), scratch.write("other.csv", "a,b\n1,2\n")
    refuses("its columns are a, b", sim.probes, sim, { at = { 0.3 }, file = other })
    other = scratch.write("other.csv", "time,probe\n1,2\n")
    refuses("it has the columns time, probe, and not", sim.probes, sim, { at = { 0.3 }, file = other })
    other = scratch.write("other.csv", "time,probe,x,u\n0,1,0.3,0\n,1,0.3,0\n0.05,1,0.3,0\n")
    refuses("the time in row 2 is missing", sim.probes, sim, { at = { 0.3 }, file = other })
    refuses("another program made it", sim.write, sim, scratch.write("other.pvd", "<VTKFile/>"))
    refuses("has other values in the file", sim.write, sim, scratch.path("broken.nc"), { series = true, level = 1 })
  end)

  it("is intact after a run that fails #ranks", function()
    local cooled = ts.amr.euler({ source = function(s, _, t) s[4] = t > 0.02 and -1e6 or 0 end })
    local setup, path = flows.blast({ equations = cooled, levels = 2, dt = 0.002 }), scratch.path("cold")
    local sim = ts.amr.simulation(setup)
    local _, message = pcall(sim.run, sim, { steps = 25, every_steps = 1, checkpoint = path })
    assert.matches("at time 0.0%d+, x = 0.%d+, y = 0.%d+: pressure is .*negative", message)
    local saved = ts.amr.load(path, setup)
    assert.is_true(saved.steps > 0 and saved.steps == sim.steps and saved:min("pressure") > 0)
  end)

  it("is saved by the clock during a run, and survives a full disk", function()
    local path, steps = scratch.path("clock"), {}
    local function each(sim) steps[#steps + 1] = sim.steps > 1 and ts.amr.load(path, flows.blast()).steps or nil end
    ts.amr.simulation(flows.blast()):run({ steps = 3, each = each, checkpoint = path, checkpoint_seconds = 1e-9 })
    assert.same({ 1, 2 }, steps)
    local before = scratch.read(path)
    local code = ([[package.path = "tests/spec/?.lua;" .. package.path
      ts.amr.simulation(require("flows").blast({ cells = 256 })):save(%q)]]):format(path)
    local _, _, err = shell.run(("trap '' XFSZ; ulimit -f 2000; %s -e %s"):format(shell.tessera, shell.quote(code)))
    assert.matches("save: cannot write .*File too large", err)
    assert.is_true(before == scratch.read(path))
    assert.equal("", (scratch.run("ls -A '%s' | grep tmp", scratch.path(""))))
  end)
end)
