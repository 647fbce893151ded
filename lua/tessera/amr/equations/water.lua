-- Shallow water over a bottom b. With the surface s = h + b, the force is the product g h grad s,
-- which vanishes in a lake at rest on any mesh, and on dry land.
local check = require("tessera.check")
local support = require("tessera.amr.equations.support")

local water = {}

local MOST_FROUDE = 50

local function shallow_water_in(dimension, options)
  if dimension > 2 then check.raise("shallow_water: the domain has 1 or 2 axes, not %d", dimension) end
  local g, dry, last = options.gravity, options.dry, dimension + 2
  local e = { unknowns = { "depth" }, nonnegative = { "depth" }, source = options.source, derived = {} }

  -- 1 / h, but falling to zero with h below `dry`, where velocities mean nothing.
  local function reciprocal(h) return math.max(h, 0.0) / math.max(h * h, dry * dry) end
  local function surface(q) return q[1] + q[last] end
  support.add_vector(e, "momentum", dimension)
  support.add_velocities(e, dimension, reciprocal)
  e.unknowns[last], e.derived.surface = "bottom", surface

  function e.primitive(w, q)
    w[1], w[last] = q[1], surface(q)
    for k = 2, last - 1 do
      w[k] = q[k] * reciprocal(q[1])
    end
  end

  function e.conserved(q, w)
    q[1], q[last] = w[1], w[last] - w[1]
    for k = 2, last - 1 do
      q[k] = w[1] * w[k]
    end
  end

  function e.flux(f, q, dir)
    local u = q[1 + dir] * reciprocal(q[1])
    for k = 1, last - 1 do
      f[k] = u * q[k]
    end
  end

  function e.nonconservative(out, q, dq, dir) out[1 + dir] = g * math.max(q[1], 0.0) * surface(dq) end
  function e.max_speed(q, dir) return math.abs(q[1 + dir] * reciprocal(q[1])) + math.sqrt(g * math.max(q[1], 0.0)) end

  -- A face passes only the water that stands above the higher of its two bottoms (Audusse et al., 2004).
  local function above_sill(q, other) return math.max(q[1] - math.max(other[last] - q[last], 0.0), 0.0) end

  function e.jump(out, left, right, dir)
    out[1 + dir] = 0.5 * g * (above_sill(right, left) ^ 2 - above_sill(left, right) ^ 2)
  end

  -- Rusanov's flux of that water.
  function e.riemann(f, left, right, dir)
    local wl, wr, n = {}, {}, 1 + dir
    e.primitive(wl, left)
    e.primitive(wr, right)
    local speed = math.max(e.max_speed(left, dir), e.max_speed(right, dir))
    local from_left = 0.5 * above_sill(left, right) * (wl[n] + speed)
    local from_right = 0.5 * above_sill(right, left) * (wr[n] - speed)
    f[1] = from_left + from_right
    for k = 2, last - 1 do
      f[k] = from_left * wl[k] + from_right * wr[k]
    end
  end

  -- Dry land keeps no momentum, and a film no speed that would shorten everyone's step.
  function e.project(q)
    local most = MOST_FROUDE * q[1] * math.sqrt(g * math.max(q[1], 0.0))
    for k = 2, last - 1 do
      q[k] = math.max(-most, math.min(q[k], most))
    end
  end
  return e
end

---The depth, the momenta and the bottom's height; `surface` and the velocities are derived.
---@param options? { gravity: number?, dry: number?, source: function? }
---@return tessera.amr.Equations
function water.shallow_water(options)
  local kinds = { gravity = "number", dry = "number", source = "function" }
  options = support.options("shallow_water", options, kinds, { gravity = 9.81, dry = 1e-8 })
  return { in_dimension = function(dimension) return shallow_water_in(dimension, options) end }
end

return water
