-- Samples in the whole of a space of which a simulation holds a half, a quarter or an octant.
local arrays = require("tessera.core.math")
local check = require("tessera.check")
local simulations = require("tessera.amr.simulation")

local mirrors = {}

---Returns the simulation, if it is one of CCZ4 in three dimensions.
function mirrors.check(caller, sim)
  local s = getmetatable(sim) == simulations.Simulation and simulations.state(caller, sim)
  if s and s.dimension == 3 and s.numbers.psi4_real then return sim end
  check.raise("%s: it needs a simulation of CCZ4 in three dimensions", caller)
end

---The images in the domain of points given as three arrays, and for each axis -1 where it was mirrored, else 1.
function mirrors.fold(caller, sim, points)
  local s, images, signs = simulations.state(caller, mirrors.check(caller, sim)), {}, {}
  for axis, x in ipairs(points) do
    local side = s.sides[2 * axis - 1] == "reflect" and 1 or s.sides[2 * axis] == "reflect" and -1 or 0
    local plane = side > 0 and s.low[axis] or side < 0 and s.high[axis] or 0
    signs[axis] = arrays.where(arrays.lt(side * (x - plane), 0), -1.0, 1.0)
    images[axis] = plane + signs[axis] * (x - plane)
  end
  return images, signs
end

return mirrors
