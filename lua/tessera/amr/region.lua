-- A box, plane or line of one level's cells, as the options `level`, `x`, `y` and `z` choose it.
local check = require("tessera.check")
local core = require("tessera.core.amr_output")
local new = require("tessera.core.constructors")
local setup = require("tessera.amr.setup")
local simulations = require("tessera.amr.simulation")

local region = {}

local AXES = { "x", "y", "z" }
local ROUNDING = 1e-9 -- of a cell; a coordinate that near to a face is on it
region.AXES = AXES

---@class tessera.amr.RegionOptions
---@field level integer? by default the finest
---@field x number|number[]|nil a number takes the one layer of cells that holds it, and a pair those between
---@field y number|number[]|nil
---@field z number|number[]|nil

---The kinds of those options, with the caller's own.
function region.with_options(own)
  own.level, own.x, own.y, own.z = "integer", "number|table", "number|table", "number|table"
  return own
end

function region.level(caller, s, given)
  if not given or given >= 1 and given <= s.levels then return math.tointeger(given or s.levels) end
  return check.raise("%s: option 'level' must be from 1 to %d, not %s", caller, s.levels, given)
end

---The numbers of the quantities in an option; by default, of all but the diagnostics.
function region.quantities(caller, s, given)
  given = type(given) == "string" and { given } or given or { table.unpack(s.quantities, 1, s.pointwise) }
  local numbers, listed = {}, {}
  for _, name in ipairs(given) do
    local number = setup.quantity(caller, s, name)
    if listed[number] then check.raise("%s: 'quantities' lists '%s' twice", caller, s.quantities[number]) end
    numbers[#numbers + 1], listed[number] = number, true
  end
  if #numbers == 0 then check.raise("%s: 'quantities' must list at least one name", caller) end
  return numbers
end

function region.check_inside(caller, s, axis, x)
  if x >= s.low[axis] and x <= s.high[axis] then return end
  local message = "%s: %s = %.9g is outside the domain, which goes from %.9g to %.9g"
  check.raise(message, caller, AXES[axis], x, s.low[axis], s.high[axis])
end

local function cells_between(caller, s, axis, count, given)
  local name = AXES[axis]
  local function in_cells(x) return (x - s.low[axis]) / (s.high[axis] - s.low[axis]) * count end
  local function first_from(x) return math.floor(math.max(0, math.min(in_cells(x) + ROUNDING, count - 1))) end
  if type(given) == "number" then
    region.check_inside(caller, s, axis, given)
    return first_from(given), first_from(given) + 1
  end
  local from, to = given[1], given[2]
  if not (#given == 2 and type(from) == "number" and type(to) == "number" and from < to) then
    check.raise("%s: option '%s' must be a number, or a rising pair such as {0, 1}", caller, name)
  end
  region.check_inside(caller, s, axis, to < s.low[axis] and to or math.max(from, s.low[axis]))
  return first_from(from), math.ceil(math.max(first_from(from) + 1, math.min(in_cells(to) - ROUNDING, count)))
end

---Cells count from 0, and `high` is excluded. `axes` lists those that no single number fixes.
---@param options tessera.amr.RegionOptions
function region.read(caller, s, options)
  local r = { level = region.level(caller, s, options.level), low = {}, high = {}, spacing = {}, axes = {}, shape = {} }
  r.count = 1.0
  for axis, name in ipairs(AXES) do
    local given = options[name]
    if axis <= s.dimension then
      local count = math.tointeger(s.cells[axis]) << r.level - 1
      r.low[axis], r.high[axis] = cells_between(caller, s, axis, count, given or { s.low[axis], s.high[axis] })
      r.spacing[axis] = (s.high[axis] - s.low[axis]) / count
      r.count = r.count * (r.high[axis] - r.low[axis])
      if type(given) ~= "number" then
        r.axes[#r.axes + 1], r.shape[#r.shape + 1] = axis, r.high[axis] - r.low[axis]
      end
    elseif given then
      check.raise("%s: the domain has no axis %s", caller, name)
    end
  end
  if #r.axes == 0 then check.raise("%s: a number for every axis leaves only a point; use sample or probes", caller) end
  return r
end

function region.centres(s, r, axis)
  local count = r.high[axis] - r.low[axis]
  return (new.linspace(0, count - 1, count) + (r.low[axis] + 0.5)) * r.spacing[axis] + s.low[axis]
end

---A quantity in the region, or with `false` the level of each value.
---@param first? integer with `count`, takes only those indices of the last axis
function region.values(caller, sim, r, quantity, first, count)
  local low, high, shape = { table.unpack(r.low) }, { table.unpack(r.high) }, { table.unpack(r.shape) }
  if first then
    local axis = r.axes[#r.axes]
    low[axis], high[axis], shape[#shape] = low[axis] + first - 1, low[axis] + first - 1 + count, count
  end
  local s = simulations.enter(caller, sim, quantity, r.level, low, high)
  return core.flatten(s.handle, s, quantity, r.level, low, high, caller):reshape(shape)
end

local OPTIONS = region.with_options({})

function region.toarray(sim, name, options)
  local s = simulations.state("toarray", sim)
  local r = region.read("toarray", s, check.options("toarray", options, OPTIONS))
  return region.values("toarray", sim, r, setup.quantity("toarray", s, name))
end

return region
