-- Euler's equations for an ideal gas.
local check = require("tessera.check")
local support = require("tessera.amr.equations.support")

local gas = {}

local function reciprocal(density) return 1 / density end

-- The solver of Toro, Spruce and Speares (1994), with Davis's speeds. The flux is that of the side
-- from which the contact comes.
local function hllc_for(e, last, gamma)
  return function(f, left, right, dir)
    local wl, wr, n = {}, {}, 1 + dir
    e.primitive(wl, left)
    e.primitive(wr, right)
    local cl, cr = math.sqrt(gamma * wl[last] * (1 / left[1])), math.sqrt(gamma * wr[last] * (1 / right[1]))
    local sl, sr = math.min(wl[n] - cl, wr[n] - cr), math.max(wl[n] + cl, wr[n] + cr)
    local ml, mr = left[1] * (sl - wl[n]), right[1] * (sr - wr[n])
    local contact = (wr[last] - wl[last] + ml * wl[n] - mr * wr[n]) / (ml - mr)
    local from_left = contact >= 0
    local u, p = from_left and wl[n] or wr[n], from_left and wl[last] or wr[last]
    local s = from_left and math.min(sl, 0.0) or math.max(sr, 0.0)
    local middle = p + (from_left and ml or mr) * (contact - u)
    -- With s = 0 the wave has passed, and this is the side's own flux.
    local share = s / ((from_left and sl or sr) - contact)
    local carried, pushed = u + share * (contact - u), p + share * (middle - p)
    for k = 1, last do
      f[k] = carried * (from_left and left[k] or right[k])
    end
    f[n] = f[n] + pushed
    f[last] = f[last] + p * u + share * (middle * contact - p * u)
  end
end

local function euler_in(dimension, options)
  local gamma, last = options.gamma, dimension + 2
  local e = { unknowns = { "density" }, positive = { "density", "pressure" }, source = options.source, derived = {} }
  support.add_vector(e, "momentum", dimension)
  support.add_velocities(e, dimension, reciprocal)
  e.unknowns[last] = "energy"

  local function pressure(q)
    local squares = q[2] * q[2]
    for k = 3, last - 1 do
      squares = squares + q[k] * q[k]
    end
    return (gamma - 1) * (q[last] - 0.5 * squares * (1 / q[1]))
  end
  e.derived.pressure = pressure

  function e.primitive(w, q)
    w[1], w[last] = q[1], pressure(q)
    for k = 2, last - 1 do
      w[k] = q[k] * (1 / q[1])
    end
  end

  function e.conserved(q, w)
    q[1], q[last] = w[1], w[last] * (1 / (gamma - 1))
    for k = 2, last - 1 do
      q[k] = w[1] * w[k]
      q[last] = q[last] + 0.5 * q[k] * w[k]
    end
  end

  function e.flux(f, q, dir)
    local u, p = q[1 + dir] * (1 / q[1]), pressure(q)
    for k = 2, last do
      f[k] = u * q[k]
    end
    f[1], f[1 + dir], f[last] = q[1 + dir], f[1 + dir] + p, f[last] + u * p
  end

  function e.max_speed(q, dir)
    return math.abs(q[1 + dir] * (1 / q[1])) + math.sqrt(gamma * pressure(q) * (1 / q[1]))
  end
  e.riemann = options.riemann == "hllc" and hllc_for(e, last, gamma) or nil
  return e
end

---The density, the momenta and the total energy; `pressure` and the velocities are derived.
---@param options? { gamma: number?, riemann: "hllc"|"rusanov"?, source: function? }
---@return tessera.amr.Equations
function gas.euler(options)
  local kinds = { gamma = "number", riemann = { "hllc", "rusanov" }, source = "function" }
  options = support.options("euler", options, kinds, { gamma = 1.4, riemann = "hllc" })
  if options.gamma <= 1 then check.raise("euler: option 'gamma' must be above 1, not %s", options.gamma) end
  return { in_dimension = function(dimension) return euler_in(dimension, options) end }
end

return gas
