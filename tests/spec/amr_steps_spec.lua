local flows = require("flows")
local refuses = require("refuses")
local ts = require("tessera")

describe("a mesh's time step", function()
  it("follows a wave that enters a state at rest #ranks", function()
    local sim = ts.amr.simulation({
      equations = {
        unknowns = { "u" },
        flux = function(f, q) f[1] = q[1] ^ 2 / 2 end,
        max_speed = function(q) return q[1] end,
      },
      domain = { 0, 1 },
      cells = 100,
      boundary = { function(ghost) ghost[1] = 1 end, "outflow" },
      initial = function() end,
    })
    refuses("no wave moves", sim.run, sim, { steps = 1 })
    sim:run({ to = 0.5 })
    assert.near(0, flows.mean_error(sim, "u", { { 0, 1 } }, function(x) return x < 0.25 and 1 or 0 end), 0.01)
  end)

  it("follows a speed that starts at zero, and passes through it", function()
    local sim = ts.amr.simulation({
      equations = ts.amr.advection({ velocity = function(_, t) return math.sin(math.pi * t) end }),
      domain = { 0, 1 },
      cells = 100,
      boundary = "periodic",
      initial = function(q, x) q[1] = math.sin(2 * math.pi * x) end,
    })
    local function exact(x) return math.sin(2 * math.pi * (x - 2 / math.pi)) end
    assert.near(0, flows.mean_error(sim:run({ to = 3 }), "u", { { 0, 1 } }, exact), 0.02)
  end)

  it("is taken again if a shock outruns it on a deep mesh #ranks", function()
    local sod = { left = { 1, 0, 1 }, right = { 0.125, 0, 0.1 }, p = 0.3031302, u = 0.9274526 }
    local sim = ts.amr.simulation({
      equations = ts.amr.euler(),
      domain = { 0, 1 },
      cells = 64,
      levels = 6,
      refine = { gradient = "density", above = 0.001 },
      initial = function(q, x) flows.set_gas(q, x < 0.5 and 1 or 0.125, 0, 0, x < 0.5 and 1 or 0.1) end,
    })
    local function exact(x) return flows.riemann_density(sod, (x - 0.5) / 0.1) end
    assert.near(0, flows.mean_error(sim:run({ to = 0.1 }), "density", { { 0, 1 } }, exact), 5e-4)
  end)

  it("leaves a refined mesh as it was if it fails #ranks", function()
    local drain = 0.0
    local function start()
      return ts.amr.simulation({
        equations = ts.amr.euler({ source = function(s, _, t) s[3] = t > 0.052 and drain or 0 end }),
        domain = { 0, 1 },
        cells = 64,
        patch = 8,
        levels = 3,
        dt = 0.005,
        refine = { gradient = "density", above = 0.05 },
        initial = function(q, x) flows.set_gas(q, x < 0.5 and 1 or 0.125, 0, 0, x < 0.5 and 1 or 0.1) end,
      })
    end
    local wanted, sim = start():run({ steps = 20 }):toarray("energy"), start()
    drain = -1e6
    refuses("pressure is -", sim.run, sim, { steps = 20 })
    drain = 0.0
    assert.equal(10, sim.steps)
    assert.same(wanted:totable(), sim:run({ steps = 10 }):toarray("energy"):totable())
  end)
end)

describe("the correction between levels", function()
  it("keeps the pressure positive in a wind of Mach 800, and conserves #ranks", function()
    local sim = ts.amr.simulation({
      equations = ts.amr.euler(),
      domain = { 0, 1 },
      cells = 64,
      patch = 8,
      levels = 2,
      regrid = 0,
      dt = 1.4e-5,
      boundary = "periodic",
      refine = function(_, _, x) return math.abs(x - 0.5) < 0.1 and 2 or 1 end,
      initial = function(q, x) flows.set_gas(q, 1, 800 + 80 * math.sin(2 * math.pi * x), 0, 1 / 1.4) end,
    })
    local before = { sim:integral(1), sim:integral(2), sim:integral(3) }
    assert.is_true(sim:run({ steps = 150 }):min("pressure") > 0)
    for k = 1, 3 do
      assert.near(1, sim:integral(k) / before[k], 1e-13)
    end
  end)

  it("lets that wind meet a cloud beside a border without shortening the steps much #slow", function()
    local sim = ts.amr.simulation(flows.blast({
      regrid = 0,
      refine = function(_, _, x, y) return math.max(math.abs(x - 0.5), math.abs(y - 0.5)) < 0.1 and 3 or 1 end,
      initial = function(q, x, y)
        local wind = (x - 0.25) ^ 2 + (y - 0.4) ^ 2 < 0.01 and 0 or 800
        flows.set_gas(q, wind == 0 and 100 or 1, wind, wind / 2, 1 / 1.4)
      end,
    }))
    local energy = sim:integral("energy")
    assert.equal(1 / 800, sim:run({ to = 1 / 800, steps = 120 }).time)
    assert.near(1, sim:integral("energy") / energy, 1e-13)
  end)
end)

describe("a shore", function()
  local function water(options)
    options.equations, options.domain, options.boundary = ts.amr.shallow_water(), { 0, 1 }, "reflect"
    options.cells, options.patch, options.refine = 64, 8, { gradient = "depth", above = 0.004 }
    return ts.amr.simulation(options)
  end

  it("of a lake at rest stays still", function()
    local function island(q, x)
      q[3] = 1.5 * math.exp(-50 * (x - 0.5) ^ 2)
      q[1] = math.max(1 - q[3], 0)
    end
    assert.near(0, water({ initial = island }):run({ to = 1 }):norm("momentum_x"), 1e-12)
  end)

  it("cannot start with a negative depth #slow", function()
    refuses("depth is -1, which is negative", water, { initial = function(q) q[1] = -1 end })
  end)

  it("moves up and down a bowl as Thacker found, on a refined mesh far above the datum", function()
    local frequency = math.sqrt(8 * 9.81)
    local function depth(x, phase) return math.max(0.25 - 4 * (x - 0.5 - 0.1 * math.cos(phase)) ^ 2, 0) end
    local sim = water({ levels = 3, initial = function(q, x) q[1], q[3] = depth(x, 0), 1000 + 4 * (x - 0.5) ^ 2 end })
    sim:run({ to = 3 * math.pi / frequency, steps = 250 })
    assert.near(0, flows.mean_error(sim, "depth", { { 0, 1 } }, function(x) return depth(x, math.pi) end), 6e-4)
    assert.is_true(sim:min("depth") >= 0)
  end)
end)
