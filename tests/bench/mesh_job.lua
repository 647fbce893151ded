-- One timed run for mesh.lua, in a process of its own.
local ts = require("tessera")

local p = ts.params({
  case = "blast",
  cells = 512,
  levels = 1,
  to = 0.0,
  steps = 20,
  enclaves = true,
  fuse = true,
  patch = 0,
})
local GAMMA = 1.4

-- Euler's equations as a user would write them, for Rusanov's flux on the same limited variables.
local function pressure(q) return (GAMMA - 1) * (q[4] - 0.5 * (q[2] ^ 2 + q[3] ^ 2) * (1 / q[1])) end
local library = ts.amr.euler({ riemann = "rusanov" }).in_dimension(2)
local own = {
  unknowns = { "density", "mx", "my", "energy" },
  derived = { pressure = pressure },
  positive = { "density", "pressure" },
  primitive = library.primitive,
  conserved = library.conserved,
  flux = function(f, q, dir)
    local u = q[1 + dir] * (1 / q[1])
    f[1], f[2], f[3], f[4] = q[1 + dir], u * q[2], u * q[3], u * (q[4] + pressure(q))
    f[1 + dir] = f[1 + dir] + pressure(q)
  end,
  max_speed = function(q, dir) return math.abs(q[1 + dir] / q[1]) + math.sqrt(GAMMA * pressure(q) * (1 / q[1])) end,
}

local function disc(r) return r < 0.1 and 10 or 0.1 end
local function point(r) return 0.1 + 100 * math.exp(-(r / 0.02) ^ 2) end

local function blast(equations, pressure_at)
  return {
    equations = equations,
    domain = { { -0.5, 0.5 }, { -0.5, 0.5 } },
    boundary = "periodic",
    initial = function(q, x, y) q[1], q[4] = 1, pressure_at(math.sqrt(x * x + y * y)) / (GAMMA - 1) end,
  }
end

-- The mean distance of the density from the same blast's, solved along a radius in 16 times as many cells.
local function point_error(sim)
  local function spreading(s, q, _, r)
    local u = q[2] / q[1]
    s[1], s[2], s[3] = -q[2] / r, -q[2] * u / r, -u * (GAMMA * q[3] - (GAMMA - 1) * 0.5 * q[2] * u) / r
  end
  local radial = ts.amr.simulation({
    equations = ts.amr.euler({ source = spreading }),
    domain = { 0, 0.5 },
    cells = 8192,
    boundary = "reflect",
    initial = function(q, r) q[1], q[3] = 1, point(r) / (GAMMA - 1) end,
  })
  local density = sim:toarray("density")
  local n = density.shape[1]
  local r = ts.fromfunction({ n, n }, function(i, j) return ts.hypot(i - 0.5 - n / 2, j - 0.5 - n / 2) / n end)
  return ts.abs(density - radial:run({ to = sim.time }):sample("density", ts.minimum(r, 0.5))):mean()
end

local cases = {}
function cases.blast() return blast(ts.amr.euler(), disc) end
function cases.rusanov() return blast(library, disc) end
function cases.own() return blast(own, disc) end

function cases.point()
  local options = blast(ts.amr.euler(), point)
  options.refine = { gradient = "pressure", above = 0.02 }
  return options
end

function cases.puncture()
  local holes = ts.amr.punctures({ { mass = 1 } })
  return {
    equations = ts.amr.ccz4(),
    domain = { { 0, 8 }, { 0, 8 }, { 0, 8 } },
    boundary = { "reflect", "sommerfeld", "reflect", "sommerfeld", "reflect", "sommerfeld" },
    initial = holes.initial,
    refine = holes:refinement({ levels = p.levels, radius = 7.5 / 2 ^ (p.levels - 1) }),
    regrid = 0,
  }
end

local options = cases[p.case]()
options.cells, options.levels, options.enclaves, options.fuse = p.cells, p.levels, p.enclaves, p.fuse
options.patch = p.patch > 0 and p.patch or nil
local start = ts.time()
local sim = ts.amr.simulation(options)
local setup = ts.time() - start
sim:run({ steps = 1 })
local before = sim.cell_updates
start = ts.time()
sim:run(p.to > 0 and { to = p.to } or { steps = p.steps })
local seconds = ts.time() - start
local rate, distance = (sim.cell_updates - before) / seconds, p.case == "point" and point_error(sim) or 0
print(("seconds=%g rate=%g setup=%g error=%g"):format(seconds, rate, setup, distance))
