-- Problems for the mesh's specs, with their exact solutions.
local merged = require("tessera.tables").merged
local ts = require("tessera")

local flows = { GAMMA = 1.4 }
local G = flows.GAMMA

function flows.set_gas(q, density, u, v, pressure)
  q[1], q[2], q[#q] = density, density * u, pressure / (G - 1) + density * (u * u + v * v) / 2
  if #q > 3 then q[3] = density * v end
end

-- The density at x / t = `speed` in a Riemann problem whose middle pressure and velocity are known.
function flows.riemann_density(problem, speed)
  local sign, side = 1, problem.left
  if speed > problem.u then
    sign, side = -1, problem.right
  end
  local density, u, ratio = side[1], sign * side[2], problem.p / side[3]
  local c, m = math.sqrt(G * side[3] / density), (G - 1) / (G + 1)
  speed = sign * speed
  if ratio > 1 then
    local shock = u - c * math.sqrt(((G + 1) * ratio + G - 1) / (2 * G))
    return speed < shock and density or density * (ratio + m) / (m * ratio + 1)
  end
  local fan = (1 - m + m * (u - speed) / c) ^ (2 / (G - 1))
  return speed < u - c and density
    or density * math.max(fan == fan and speed < sign * problem.u and fan or 0, ratio ^ (1 / G))
end

-- The mean distance of a quantity from exact(x, y), over the finest level's cells.
function flows.mean_error(sim, name, domain, exact)
  local values = sim:toarray(name)
  local shape, list, sum = values.shape, values:reshape({ values.shape[1] * (values.shape[2] or 1) }):totable(), 0
  local function centre(axis, index)
    return domain[axis] and domain[axis][1] + (index + 0.5) * (domain[axis][2] - domain[axis][1]) / shape[axis]
  end
  for at, value in ipairs(list) do
    sum = sum + math.abs(value - exact(centre(1, (at - 1) % shape[1]), centre(2, (at - 1) // shape[1])))
  end
  return sum / #list
end

function flows.vortex_state(x, y)
  local e = 5 / (2 * math.pi) * math.exp((1 - x * x - y * y) / 2)
  local temperature = 1 - (G - 1) * e * e / (2 * G)
  return temperature ^ 2.5, 1 - y * e, 1 + x * e, temperature ^ 3.5
end

-- A hot disc in a periodic box, off its centre and in a wind, so that no symmetry hides a fault.
function flows.blast(options)
  local usual = {
    equations = ts.amr.euler(),
    domain = { { 0, 1 }, { 0, 1 } },
    cells = 32,
    patch = 8,
    levels = 3,
    boundary = "periodic",
    refine = { gradient = "pressure", above = 0.05 },
    initial = function(q, x, y) flows.set_gas(q, 1, 0.5, 0.25, (x - 0.8) ^ 2 + (y - 0.3) ^ 2 < 0.01 and 10 or 0.1) end,
  }
  return merged(usual, options)
end

return flows
