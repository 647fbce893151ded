-- What the libraries of equations share. Functions in this folder may be compiled.
local check = require("tessera.check")

local support = {}

local AXES = { "x", "y", "z" }

function support.nothing() end

---A function that gives a table's field as it is at the time.
function support.reader(t, key)
  return function() return t[key] end
end

---A function that gives a list's items as they are at the time.
function support.unpacker(list)
  return function() return table.unpack(list) end
end

---The options with their defaults, of which those that are numbers must be positive.
function support.options(caller, given, kinds, defaults)
  given = check.options(caller, given, kinds)
  for name, value in next, given do
    if type(defaults[name]) == "number" and not (value > 0 and value < math.huge) then
      check.raise("%s: option '%s' must be positive and finite, not %s", caller, name, value)
    end
    defaults[name] = type(value) == "number" and value + 0.0 or value
  end
  return defaults
end

---Adds the unknowns `name`_x and so on, which a mirror turns round.
function support.add_vector(equations, name, dimension)
  equations.odd = equations.odd or {}
  for axis = 1, dimension do
    table.insert(equations.unknowns, name .. "_" .. AXES[axis])
    equations.odd[name .. "_" .. AXES[axis]] = AXES[axis]
  end
end

---Adds velocity_x and so on, for momenta that follow the first unknown.
function support.add_velocities(equations, dimension, reciprocal)
  for axis = 1, dimension do
    equations.derived["velocity_" .. AXES[axis]] = function(q) return q[1 + axis] * reciprocal(q[1]) end
  end
end

return support
