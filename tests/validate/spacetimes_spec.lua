-- `make validate`: runs of a minute or so each.
local scratch = require("scratch")
local shell = require("shell")
local spacetimes = require("spacetimes")
local ts = require("tessera")

describe("a single puncture", function()
  local holes = ts.amr.punctures({ { mass = 1 } })
  local function settled(side, options)
    options.cells, options.patch, options.levels, options.regrid, options.dt = 16, 8, 4, 0, side / 64
    options.refine = holes:refinement({ levels = 4, radius = side / 8 - 0.1 })
    local lapse, K, throat = spacetimes.trumpet(spacetimes.octant(holes, side, options):run({ to = 32 }), side / 256)
    assert.near(0.3761795, lapse, 0.03)
    assert.near(0.066811, K, 0.015)
    return throat
  end

  it("becomes the trumpet on a refined mesh", function() assert.near(1.365, settled(16, {}), 0.085) end)

  it("has the trumpet's horizon with finite volumes inside it", function()
    settled(8, {
      equations = ts.amr.fo_ccz4({ kappa1 = 1, kappa3 = 1 }),
      scheme = function(x, y, z) return math.max(x, y, z) < 0.5 and "fv" or "fd4" end,
    })
  end)
end)

describe("flat space", function()
  it("keeps noise small for 100 crossings", function() assert.near(0, spacetimes.noise_after(100), 2e-9) end)

  it("carries a gauge wave for 100 crossings", function()
    local sim = spacetimes.gauge_wave("ccz4", 1, { cells = 50 })
    assert.near(0, spacetimes.gauge_wave_error(sim:run({ to = 10 }), 1), 3e-6)
    assert.near(0, spacetimes.gauge_wave_error(sim:run({ to = 100 }), 1), 5e-4)
  end)
end)

describe("two black holes", function()
  teardown(scratch.remove)

  it("merge, and ring at the period of a hole of their whole mass", function()
    local path = scratch.path("waves.csv")
    local status, _, err = shell.run(("%s examples/black_holes.lua output=%s"):format(shell.tessera, path))
    assert.equal(0, status, err)
    local waves = ts.read_csv(path)
    assert.near(0, waves.z[#waves], 0.1)
    local crossings = {}
    for row = ts.argmax(ts.abs(waves.psi4) * ts.gt(waves.time, 25)), #waves - 1 do
      local now, next = waves.psi4[row], waves.psi4[row + 1]
      local step = waves.time[row + 1] - waves.time[row]
      crossings[#crossings + 1] = now * next < 0 and waves.time[row] + step * now / (now - next) or nil
    end
    assert.near(2 * math.pi / 0.37367, crossings[3] - crossings[1], 1.5)
  end)
end)
