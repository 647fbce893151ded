-- Two black holes of mass 1/2 fall from rest along the z axis, merge, and ring. Mirrors reduce the
-- work to an octant. The mesh follows the holes, and the waves are read on a sphere.
--   tessera examples/black_holes.lua [levels=6 to=70 output=waves.csv]
local ts = require("tessera")

local p = ts.params({ separation = 2, levels = 5, cells = 16, side = 32, radius = 14, to = 60, output = "" })
local holes = ts.amr.punctures({
  { mass = 0.5, position = { 0, 0, p.separation / 2 } },
  { mass = 0.5, position = { 0, 0, -p.separation / 2 } },
})

local sim = ts.amr.simulation({
  equations = ts.amr.ccz4({ kappa1 = 0.5, excise = 0.1 }),
  domain = { { 0, p.side }, { 0, p.side }, { 0, p.side } },
  boundary = { "reflect", "sommerfeld", "reflect", "sommerfeld", "reflect", "sommerfeld" },
  cells = p.cells,
  patch = 8,
  levels = p.levels,
  refine = holes:refinement({ levels = p.levels, radius = 0.7 * p.side / 2 ^ (p.levels - 1) }),
  margin = 0, -- the holes are far slower than light
  dt = p.side / p.cells / 4,
  initial = holes.initial,
})

local history = { time = {}, z = {}, psi4 = {} }
while sim.time < p.to do
  holes:track(sim:run({ steps = 1, to = p.to }))
  local row = #history.time + 1
  history.time[row], history.z[row] = sim.time, holes[1].position[3]
  history.psi4[row] = p.radius * ts.amr.psi4(sim, { radius = p.radius, l = 2, m = 0 }).re
  if row % 4 == 0 or sim.time == p.to then
    local line = "t = %5.1f   z = %.4f   r Psi4 = % .2e   |H| = %.2e"
    print(line:format(sim.time, history.z[row], history.psi4[row], sim:norm("hamiltonian")))
  end
end
if p.output ~= "" then ts.write_csv(p.output, ts.frame(history)) end
