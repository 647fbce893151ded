-- Black holes that start at rest (Brill and Lindquist), and where they go.
local check = require("tessera.check")
local fields = require("tessera.amr.equations.relativity.fields")
local mirrors = require("tessera.amr.equations.relativity.mirrors")
local new = require("tessera.core.constructors")

local punctures = {}

local MOST_HOLES, SHIFT = 16, { "beta_x", "beta_y", "beta_z" }

---@class tessera.amr.Hole
---@field mass number
---@field position number[]
---@field velocity number[]?

---@class tessera.amr.Punctures
---@field [integer] tessera.amr.Hole
---@field initial fun(q: number[], x: number, y: number, z: number) for either form of CCZ4
---@field time number? to which they have been tracked
local Punctures = { __name = "punctures" }
Punctures.__index = Punctures

local check_holes = check.instances(Punctures, "holes:%s(...)")

local function read_hole(given)
  given = check.options("punctures", check.value("punctures", "a hole", given, "table"), {
    mass = "number",
    position = "table",
  })
  local mass, position = check.value("punctures", "a hole's 'mass'", given.mass, "number"), {}
  if not (mass > 0 and mass < math.huge) then check.raise("punctures: a mass must be positive, not %s", mass) end
  for axis = 1, 3 do
    local what = ("coordinate %d of a position"):format(axis)
    position[axis] = check.value("punctures", what, (given.position or { 0, 0, 0 })[axis], "number") + 0.0
  end
  return { mass = mass + 0.0, position = position, velocity = { 0.0, 0.0, 0.0 } }
end

local function offset(hole, x, y, z)
  x, y, z = x - hole.position[1], y - hole.position[2], z - hole.position[3]
  return { x, y, z }, math.sqrt(x * x + y * y + z * z)
end

---@param list tessera.amr.Hole[]
---@return tessera.amr.Punctures
function punctures.punctures(list)
  if #check.value("punctures", "the list of holes", list, "table") < 1 or #list > MOST_HOLES then
    check.raise("punctures: give a list of 1 to %d holes, such as { { mass = 1, position = { 0, 0, 0 } } }", MOST_HOLES)
  end
  local holes, start = setmetatable({}, Punctures), {}
  for n = 1, #list do
    holes[n], start[n] = read_hole(list[n]), read_hole(list[n])
  end
  function holes.initial(q, x, y, z)
    local psi, gradient = 1.0, { 0.0, 0.0, 0.0 }
    for _, hole in ipairs(start) do
      local away, r = offset(hole, x, y, z)
      psi = psi + hole.mass / (2 * r)
      for k = 1, 3 do
        gradient[k] = gradient[k] - hole.mass * away[k] / (2 * r ^ 3)
      end
    end
    fields.set_conformally_flat(q, psi, gradient)
  end
  return holes
end

---A `refine` function that asks for level `levels` within `radius` of each hole, and a level less at each doubling.
---@param options { levels: integer, radius: number }
---@return function
function Punctures:refinement(options)
  check_holes("refinement", self)
  options = check.options("refinement", options, { levels = "integer", radius = "number" })
  local levels = check.value("refinement", "option 'levels'", options.levels, "integer")
  local radius = check.value("refinement", "option 'radius'", options.radius, "number")
  local holes = table.move(self, 1, #self, 1, {})
  return function(_, _, x, y, z)
    local nearest = math.huge
    for _, hole in ipairs(holes) do
      nearest = math.min(nearest, (select(2, offset(hole, x, y, z))))
    end
    return levels - math.ceil(math.max(math.log(nearest / radius, 2), 0.0))
  end
end

-- A puncture moves against the shift. These are the velocities at where `dt` of the last ones leads.
local function velocities(holes, sim, dt)
  local points, found = {}, {}
  for axis = 1, 3 do
    points[axis] = new.zeros(#holes)
    for n, hole in ipairs(holes) do
      points[axis][n] = hole.position[axis] + dt * hole.velocity[axis]
    end
  end
  local images, signs = mirrors.fold("track", sim, points)
  for axis, name in ipairs(SHIFT) do
    found[axis] = -signs[axis] * sim:sample(name, table.unpack(images))
  end
  return found
end

---Moves the positions on to the simulation's time, by the trapezoidal rule. Call it after each step.
---@param sim tessera.amr.Simulation
---@return tessera.amr.Punctures self
function Punctures:track(sim)
  check_holes("track", self)
  local dt = mirrors.check("track", sim).time - (self.time or 0)
  local found = velocities(self, sim, dt)
  for n, hole in ipairs(self) do
    for axis = 1, 3 do
      hole.position[axis] = hole.position[axis] + dt * (hole.velocity[axis] + found[axis][n]) / 2
      hole.velocity[axis] = found[axis][n]
    end
  end
  self.time = sim.time
  return self
end

return punctures
