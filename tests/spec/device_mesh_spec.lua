-- A mesh's enclaves on a device, against the same run on the CPU.
local fields = require("fields")
local flows = require("flows")
local scratch = require("scratch")
local spacetimes = require("spacetimes")
local ts = require("tessera")
local vtu = require("vtu")

local CCZ4_FIELDS = 25 -- its diagnostics follow, and each would be compiled

local device = ts.stream().device
local function on_device(name, test)
  if device ~= "cpu" then it(name, test) end
end

local function assert_alike(wanted, sim, tolerance)
  assert.equal(0, wanted.device_updates)
  assert.is_true(sim.device_updates > 0)
  assert.same(wanted.patches, sim.patches)
  assert.near(wanted.time, sim.time, 1e-12)
  for k = 1, math.min(#sim.quantities, CCZ4_FIELDS) do
    local ours, theirs = sim:toarray(k):to("cpu"), wanted:toarray(k):to("cpu")
    assert.near(0, ts.abs(ours - theirs):max(), tolerance or 1e-11)
  end
end

local function pair(options)
  return ts.amr.simulation(fields.with(options, { device = "cpu" })), ts.amr.simulation(options)
end

local function compare(options, steps)
  local wanted, sim = pair(options)
  assert_alike(wanted:run({ steps = steps }), sim:run({ steps = steps }))
  return sim
end

teardown(scratch.remove)

describe("a user's equations on a device", function()
  local speed, spoilt_from, last_time = 1.0, math.huge, math.huge
  local decay = ts.linspace(0, 1, 16):to("cpu")
  local backwards = decay:view({ 16, 1, -2 })
  local options = {
    equations = {
      unknowns = { "u", "v" },
      positive = { "u" },
      max_speed = function() return speed end,
      flux = function(f, q) f[1] = speed * q[1] end,
      nonconservative = function(out, _, dq) out[2] = -speed * dq[2] end,
      source = function(s, q, t, x)
        if t > last_time and x > 0.5 and x < 0.6 then error("too late") end
        s[1] = t > spoilt_from and x > 0.8 and x < 0.85 and -1e9 or 0
        s[2] = -backwards[math.floor(8 * (x % 1)) + 1] * q[2]
      end,
    },
    domain = { 0, 1 },
    cells = 256,
    patch = 8,
    scheme = function(x) return x < 0.5 and "fv" or "fd4" end,
    boundary = "periodic",
    initial = function(q, x) q[1], q[2] = 2 + math.sin(2 * math.pi * x), math.cos(2 * math.pi * x) end,
  }
  before_each(function()
    speed, spoilt_from, last_time = 1.0, math.huge, math.huge
  end)

  on_device("take both schemes' steps in few batches, with captured values read anew #device #cuda #ranks", function()
    local wanted, sim = pair(options)
    assert_alike(wanted:run({ steps = 5 }), sim:run({ steps = 5 }))
    speed, decay[2] = -0.5, 30
    assert_alike(wanted:run({ steps = 5 }), sim:run({ steps = 5 }))
  end)

  on_device("keep to a named device, a patch at a time if they are not fused #device #cuda", function()
    local function batches_of(changes)
      local sim, before = ts.amr.simulation(fields.with(options, changes)), ts.device_work(device).batches
      return sim:run({ steps = 1 }).device_updates, ts.device_work(device).batches - before
    end
    -- Each scheme has 16 patches, of which the two at its ends are skeleton.
    assert.same({ 14 + 4 * 14, 1 + 4 }, { batches_of({ device = device }) })
    assert.same({ 14 + 4 * 14, 14 + 4 * 14 }, { batches_of({ device = device, fuse = false }) })
  end)

  on_device("stop with the CPU's message, and keep the last whole step #device #cuda #ranks", function()
    local wanted, sim = pair(fields.with(options, { dt = 0.003125 }))
    local function assert_fail_alike(text)
      local message = select(2, pcall(sim.run, sim, { to = 1 }))
      assert.matches(text, message)
      assert_alike(wanted:run({ steps = sim.steps - wanted.steps }), sim)
    end
    spoilt_from = 0.01
    assert_fail_alike("at time 0.0125, x = 0.[78]%d*: u is .*negative")
    spoilt_from, last_time = math.huge, 0.02
    assert_fail_alike("too late.*at time 0.02%d*, x = 0.[56]")
  end)

  on_device("write their files, and restart there with the same bits or on the CPU #device #cuda #ranks", function()
    local sim, path = ts.amr.simulation(options), scratch.path("run")
    local probes = sim:probes({ at = { 0.25 }, file = path .. ".csv" })
    sim:run({ steps = 3, checkpoint = path }):run({ steps = 3 })
    assert_alike(ts.amr.load(path, fields.with(options, { device = "cpu" })):run({ steps = 3 }), sim)
    local values = sim:toarray("v"):totable()
    assert.same(values, ts.amr.load(path, options):run({ steps = 3 }):toarray("v"):totable())
    sim:write(path .. ".vtu")
    sim:write(path .. ".nc")
    local f <close> = ts.open_netcdf(path .. ".nc")
    assert.same(values, f:read("v"):totable())
    assert.same(values, { table.unpack(vtu(path .. ".vtu").arrays.v) })
    assert.equal(sim:sample("v", 0.25), probes:frame().v[7])
  end)

  on_device("are refused where not even one patch fits #evict", function()
    if not os.getenv("TESSERA_DEVICE_MEMORY") then return end
    local function step(patch)
      return ts.amr.simulation({
        equations = ts.amr.advection({ velocity = { 1 } }),
        domain = { 0, 1 },
        cells = 1 << 18,
        patch = patch,
        initial = function(q, x) q[1] = x end,
      }):run({ steps = 1 })
    end
    assert.error_matches(function() step(1 << 17) end, "out of memory on .*smaller 'patch'")
    local sim = step(256)
    assert.equal(1024, sim.device_updates)
    assert.near(0.5 - sim.time, sim:sample("u", 0.5), 1e-12)
  end)

  on_device("stay on the CPU if they use atomics #device #slow", function()
    local count = ts.zeros(1, { dtype = "i64" })
    local counting = fields.with(options.equations, { source = function() ts.atomic_add(count, 1, 1) end })
    local sim = ts.amr.simulation(fields.with(options, { equations = counting })):run({ steps = 1 })
    assert.equal(0, sim.device_updates)
    assert.is_true(count[1] >= 256)
  end)

  on_device("leave a very long loop to the CPU, which can be interrupted #device #slow", function()
    local function source(s, _, _, x)
      local passes = 0
      while passes < (x > 0.3 and x < 0.31 and 1e5 or 3) do
        s[2], passes = math.cos(s[2]), passes + 1
      end
    end
    local slow = fields.with(options.equations, { source = source })
    assert.equal(31, compare(fields.with(options, { equations = slow, scheme = "fv" }), 1).device_updates)
  end)
end)

describe("a simulation's device", function()
  it("is refused by a wrong name", function()
    assert.error_matches(function() ts.amr.simulation(flows.blast({ device = "gpu" })) end, "simulation: .*'gpu'")
  end)
end)

describe("the libraries on a device", function()
  on_device("conserve a blast through regridding #device #ranks #slow", function()
    local wanted, sim = pair(flows.blast({ cells = 64 }))
    local mass, energy = sim:integral("density"), sim:integral("energy")
    assert_alike(wanted:run({ steps = 8 }), sim:run({ steps = 8 }), 1e-9)
    assert.near(mass, sim:integral("density"), 1e-12)
    assert.near(energy, sim:integral("energy"), 1e-12)
  end)

  on_device("take finite volumes in three dimensions #device #slow", function()
    compare({
      equations = ts.amr.euler({ riemann = "rusanov", source = function(s, q, _, _, y) s[3] = -y * q[1] end }),
      domain = { { 0, 1 }, { 0, 2 }, { 0, 3 } },
      cells = { 16, 12, 8 },
      patch = { 8, 6, 4 },
      boundary = "reflect",
      initial = function(q, x, y, z) q[1], q[5] = 1 + x * y, 3 + math.sin(x + 2 * y + 3 * z) end,
    }, 4)
  end)

  on_device("break a dam over an uneven bottom #device #slow", function()
    compare({
      equations = ts.amr.shallow_water(),
      domain = { { 0, 1 }, { 0, 1 } },
      cells = 32,
      patch = 8,
      initial = function(q, x, y) q[1], q[4] = x + y < 0.8 and 1 or 0.3, 0.1 * math.sin(5 * x) * y end,
    }, 6)
  end)

  on_device("let sound out by Sommerfeld's condition, in differences of fluxes #device #slow", function()
    compare({
      equations = ts.amr.acoustics(),
      domain = { { -1, 1 }, { -1, 2 }, { 0, 1 } },
      cells = { 16, 24, 8 },
      patch = 8,
      scheme = "fd4",
      boundary = "sommerfeld",
      initial = function(q, x, y, z) q[1] = math.exp(-x * x - y * y - z * z) end,
    }, 4)
  end)

  on_device("evolve a puncture in CCZ4 #device #slow", function()
    local holes = ts.amr.punctures({ { mass = 1 } })
    local wanted = spacetimes.octant(holes, 4, { cells = 16, patch = 8, device = "cpu" }):run({ steps = 2 })
    assert_alike(wanted, spacetimes.octant(holes, 4, { cells = 16, patch = 8 }):run({ steps = 2 }))
  end)
end)
