-- Advection and acoustics.
local check = require("tessera.check")
local support = require("tessera.amr.equations.support")

local linear = {}

---A density `u` that a velocity carries: a list, or a function of (dir, t, x, y, z).
---@param options { velocity: number|number[]|function }
---@return tessera.amr.Equations
function linear.advection(options)
  options = support.options("advection", options, { velocity = "number|table|function", source = "function" }, {})
  local given = check.value("advection", "option 'velocity'", options.velocity, "number|table|function")
  local list = type(given) == "number" and { given } or given
  local velocity = type(given) == "function" and given or function(dir) return list[dir] end
  local function in_dimension(dimension)
    if type(list) == "table" and #list ~= dimension then
      check.raise("advection: the velocity has %d components, but the domain has %d axes", #list, dimension)
    end
    return {
      unknowns = { "u" },
      odd = {},
      flux = function(f, q, ...) f[1] = velocity(...) * q[1] end,
      max_speed = function(_, ...) return math.abs(velocity(...)) end,
      source = options.source,
    }
  end
  return { in_dimension = in_dimension }
end

---Sound in a uniform medium at rest: the pressure, then the velocities.
---@param options? { density: number?, speed: number?, source: function? }
---@return tessera.amr.Equations
function linear.acoustics(options)
  local kinds = { density = "number", speed = "number", source = "function" }
  options = support.options("acoustics", options, kinds, { density = 1.0, speed = 1.0 })
  local density, speed = options.density, options.speed
  local function in_dimension(dimension)
    local equations = { unknowns = { "pressure" }, source = options.source }
    support.add_vector(equations, "velocity", dimension)
    function equations.flux(f, q, dir)
      f[1], f[1 + dir] = density * speed * speed * q[1 + dir], q[1] * (1 / density)
    end
    function equations.max_speed() return speed end
    return equations
  end
  return { in_dimension = in_dimension }
end

return linear
