-- Turns the choice along one axis into runs of indices. A longitude range across the file's seam
-- takes two.
local check = require("tessera.check")
local core = require("tessera.core.netcdf")

local subset = {}

---@class tessera.NetcdfRun
---@field first integer
---@field count integer
---@field step integer
---@field shift? number moves the run's longitudes into the window that was asked for

local CIRCLE = 360
local SAME_MERIDIAN = 1e-4 -- degrees; f32 longitudes near 360 are 3e-5 apart

local function run(first, last, step)
  return { first = first, count = (last - first) // step + 1, step = step }
end

---@param length integer
---@return tessera.NetcdfRun[]
function subset.whole(length)
  return { run(1, length, 1) }
end

---Runs for an index, or for {first, last, step} with each part optional.
---@param caller string
---@param dimension string
---@param length integer
---@param choice number|table
---@return tessera.NetcdfRun[]
function subset.by_index(caller, dimension, length, choice)
  local parts = type(choice) == "table" and choice or { choice, choice }
  if next(parts) == nil then return subset.whole(length) end
  local bounds = { 1, length, 1 }
  for key, value in next, parts do
    if not bounds[key] then
      check.raise("%s: '%s' takes an index, {first, last, step} or {from = , to = }, but has the key '%s'",
        caller, dimension, tostring(key))
    end
    bounds[key] = math.type(value) and math.tointeger(value) or 0
    if bounds[key] < 1 or (bounds[key] > length and key < 3) then
      check.raise("%s: the indices of '%s' run from 1 to %d, so %s is not one; for coordinates, use {from = , to = }",
        caller, dimension, length, check.describe(value))
    end
  end
  if bounds[1] > bounds[2] then check.raise("%s: the first index of '%s' is after the last", caller, dimension) end
  return { run(table.unpack(bounds)) }
end

local function is_longitude(variable)
  local units = tostring(variable.attributes.units or "degrees"):lower()
  if units:find("^degrees?[ _]?e$") or units:find("^degrees?[ _]?east") then return true end
  local name = tostring(variable.attributes.standard_name or variable.name:match("[^/]*$")):lower()
  return (name == "lon" or name == "longitude") and units:find("^degrees?$") ~= nil
end

-- How far the stored form of a coordinate may lie from the decimal that the user types.
local function slack(variable, bound)
  local precision = variable.attributes.scale_factor and 2 ^ -23 or ({ f32 = 2 ^ -24, f64 = 2 ^ -48 })[variable.type]
  return precision and math.abs(bound) < math.huge and precision * math.abs(bound) or 0
end

-- The range in rising order, and whether it wraps. Longitudes run eastward from `from`.
local function bounds_of(variable, range, falling)
  local from, to = range.from or -math.huge, range.to or math.huge
  local wraps = is_longitude(variable) and math.abs(from) + math.abs(to) < 100 * CIRCLE
  if from <= to then return from, to, wraps end
  if wraps and not falling then return from, to + CIRCLE * math.ceil((from - to) / CIRCLE), wraps end
  return to, from, wraps
end

---The arguments of core.keep_within that filter cells by a coordinate variable.
---@param variable tessera.NetcdfVariable
---@param range { from: number?, to: number? }
---@return number from, number to, number period
function subset.filter(variable, range)
  local from, to, wraps = bounds_of(variable, range)
  local period = wraps and CIRCLE or 0
  return from - slack(variable, math.abs(from) + period), to + slack(variable, math.abs(to) + period), period
end

-- The number of leading indices at which `holds` is true.
local function bisect(length, holds)
  local low, high = 0, length
  while low < high do
    local middle = (low + high + 1) // 2
    if holds(middle) then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end

-- A coordinate that was computed in f64 misses zero by the rounding of the axis's ends, not by its own.
local function slack_on(axis, bound)
  local is_real = axis.variable.type == "f64" or axis.variable.type == "f32"
  return bound == 0 and is_real and 2 ^ -48 * math.max(-axis.least, axis.most) or slack(axis.variable, bound)
end

-- The run within [from, to], with its least and greatest coordinates; nil if there is none.
local function run_within(axis, from, to)
  local x, falling = axis.values, axis.falling
  from, to = from - slack_on(axis, from), to + slack_on(axis, to)
  local first = 1 + bisect(#x, function(i) return falling and x[i] > to or not falling and x[i] < from end)
  local last = bisect(#x, function(i) return falling and x[i] >= from or not falling and x[i] <= to end)
  if first > last then return nil end
  return run(first, last, 1), math.min(x[first], x[last]), math.max(x[first], x[last])
end

-- Takes each meridian once, even from a file that repeats some at its ends. Also returns the widest
-- gap between runs.
local function runs_around(axis, from, to)
  local runs, gap, reached = {}, 0, nil
  for turn = (from - axis.most) // CIRCLE, (to - axis.least) // CIRCLE + 1 do
    local shift = CIRCLE * turn
    local found, west, east = run_within(axis, (reached and reached + SAME_MERIDIAN or from) - shift, to - shift)
    if found then
      found.shift = shift
      table.insert(runs, axis.falling and 1 or #runs + 1, found)
      gap = reached and math.max(gap, west + shift - reached) or 0
      reached, to = east + shift, math.min(to, west + shift + CIRCLE - SAME_MERIDIAN)
    end
  end
  return runs, gap
end

---Runs for a range of coordinates; nil if the coordinates neither rise nor fall throughout.
---@param caller string
---@param variable tessera.NetcdfVariable
---@param values tessera.Array
---@param range { from: number?, to: number? }
---@return tessera.NetcdfRun[]?
function subset.by_coordinate(caller, variable, values, range)
  local direction, length = core.direction(values), #values
  if length == 0 then return subset.whole(0) end
  if direction == 0 then return nil end
  local axis = { variable = variable, values = values, falling = direction < 0 }
  axis.least, axis.most = math.min(values[1], values[length]), math.max(values[1], values[length])
  local from, to, wraps = bounds_of(variable, range, axis.falling)
  local inside, covers = from >= axis.least and to <= axis.most, from <= axis.least and to >= axis.most
  local runs, gap = { (run_within(axis, from, to)) }, 0
  if wraps and not inside and not covers and axis.most - axis.least < 2 * CIRCLE then
    runs, gap = runs_around(axis, from, to)
  end
  local extent = ("'%s' runs from %.10g to %.10g"):format(variable.name, values[1], values[length])
  if #runs == 0 then check.raise("%s: %s, and has no value from %.10g to %.10g", caller, extent, from, to) end
  if gap > 0 and range.from > range.to and gap > 2.5 * (axis.most - axis.least) / (length - 1) then
    check.raise("%s: %s, so going east from %.10g to %.10g leaves the grid; give the western edge as 'from'",
      caller, extent, range.from, range.to)
  end
  return runs
end

return subset
