-- The wave equation on a periodic square, by leapfrog steps. The arrays are split over the ranks and
-- their devices, and each step exchanges the halo that it reads. The start is a standing wave, which
-- the exact equation scales by cos(2 pi sqrt(5) t).
--   mpirun -n 4 tessera examples/waves.lua [n=2048 steps=4000 output=waves.nc]
local ts = require("tessera")

local p = ts.params({ n = 256, steps = 400, output = "" })
local n, courant = p.n, 0.5
local dt = courant / n

local function advance(i, j, previous, u, weight)
  local laplacian = u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4 * u[i][j]
  previous[i][j] = 2 * u[i][j] - previous[i][j] + weight * laplacian
end

local u = ts.zeros({ n, n }, { distributed = true, device = "all", halo = 1, periodic = true })
ts.parallel_for({ n, n }, function(i, j) u[i][j] = math.sin(2 * math.pi * i / n) * math.cos(4 * math.pi * j / n) end)
local start, previous = u:copy(), u:copy()

local x = ts.linspace(1 / n, 1, n)
local out <close> = p.output ~= "" and ts.create_netcdf(p.output, { coords = { { "x", x }, { "y", x } } }) or nil

for step = 1, p.steps do
  ts.parallel_for({ n, n }, advance, previous, u, step == 1 and courant ^ 2 / 2 or courant ^ 2) -- it starts at rest
  u, previous = previous, u
  if out and step % 100 == 0 then out:append({ u = u }, { time = step * dt }) end
end

local time = p.steps * dt
local amplitude = ts.dot(u, start) / ts.dot(start, start)
ts.record({ time = time, amplitude = amplitude, exact = math.cos(2 * math.pi * math.sqrt(5) * time) })
