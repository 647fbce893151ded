-- Finds a model's columns in a frame, and what kind of space its coordinates lie in.
local check = require("tessera.check")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")

local columns = {}

local ROLES = { lon = "east", long = "east", longitude = "east", lat = "north", latitude = "north" }
local DIRECTIONS = { e = "east", east = "east", n = "north", north = "north" }

local function units_of(d, name)
  return (frame.meta(d).units[name] or ""):lower()
end

-- "east" for a longitude and "north" for a latitude, by CF's units or by name.
local function role_of(d, name)
  local units, lowered = units_of(d, name), name:lower()
  local in_radians = units:match("^rad") and ROLES[lowered:sub(-3)] -- as ICON's clon and clat
  return DIRECTIONS[units:match("^degrees?_?(%a+)$")] or ROLES[lowered] or in_radians
end

---@param caller string
---@param d tessera.Frame|table a frame, or columns by name
---@return tessera.Frame
function columns.as_frame(caller, d)
  check.value(caller, "the data", d, "frame|table")
  return frame.is_frame(d) and d or frame.frame(d)
end

local function refuse_text(caller, d, name, list)
  for row, text in ipairs(list) do
    if text ~= "" and not tonumber(text) then
      local place = frame.describe_row(d, row)
      check.raise("%s: column '%s' must hold numbers, but has '%s' in %s", caller, name, text, place)
    end
  end
  check.raise("%s: column '%s' must hold numbers, but holds text", caller, name)
end

---@param mask tessera.Array
---@return integer? row the first that is marked
function columns.first_marked(mask)
  if maths.sum(mask) == 0 then return nil end
  for row = 1, #mask do
    if mask[row] then return row end
  end
end

---A column of real numbers, in f64 on the default device, that may have missing values but no infinite ones.
---@param caller string
---@param d tessera.Frame
---@param wanted string
---@return { [1]: string, [2]: tessera.Array } column its name as the frame spells it, and its values
function columns.numbers(caller, d, wanted)
  local values, name = frame.column(d, wanted, caller)
  if type(values) == "table" then refuse_text(caller, d, name, values) end
  ---@cast values tessera.Array
  if values.dtype:match("^c") then check.raise("%s: column '%s' must be real, not complex", caller, name) end
  values = (values.dtype == "f64" and values or values:astype("f64")):to("auto")
  local row = columns.first_marked(maths.eq(maths.abs(values), math.huge))
  if row then check.raise("%s: column '%s' is infinite in %s", caller, name, frame.describe_row(d, row)) end
  return { name, values }
end

---@param caller string
---@param d tessera.Frame
---@param names string[]
---@return table[]
function columns.list(caller, d, names)
  local list = {}
  for position, name in ipairs(names) do
    list[position] = columns.numbers(caller, d, name)
  end
  return list
end

---Marks the rows that have a value in every column of the lists.
---@param ... table[]
---@return tessera.Array
function columns.complete_rows(...)
  local complete
  for _, list in ipairs({ ... }) do
    for _, column in ipairs(list) do
      local present = maths.isfinite(column[2])
      complete = complete and complete & present or present
    end
  end
  return complete
end

---The columns, with f applied to each one's values.
---@param list table[]
---@param f fun(values: tessera.Array): tessera.Array
---@return table[]
function columns.map(list, f)
  local mapped = {}
  for position, column in ipairs(list) do
    mapped[position] = { column[1], f(column[2]) }
  end
  return mapped
end

local function usual_coordinates(caller, d, taken)
  local geographic, cartesian = {}, {}
  for _, name in ipairs(frame.names(d)) do
    if not taken[name] and role_of(d, name) then table.insert(geographic, name) end
    if not taken[name] and name:match("^[xyzXYZ]$") then table.insert(cartesian, name) end
  end
  if #geographic == 2 and #cartesian == 0 then return geographic end
  if #geographic == 0 and #cartesian > 0 then return cartesian end
  local listed = table.concat(frame.names(d), ", ")
  check.raise("%s: name the coordinates with the option 'coords' (columns: %s)", caller, listed)
end

local function coordinate_names(caller, d, given, taken)
  local list = type(given) == "string" and { given } or given or usual_coordinates(caller, d, taken)
  if #list < 1 or #list > 3 then check.raise("%s: coords must name 1 to 3 columns, not %d", caller, #list) end
  local names, seen = {}, {}
  for position = 1, #list do
    local _, name = frame.column(d, list[position], caller)
    if seen[name] then check.raise("%s: coords names column '%s' twice", caller, name) end
    names[position], seen[name] = name, true
  end
  return names
end

---@class tessera.geo.Space
---@field names string[] the coordinates, in the user's order
---@field distance "euclidean"|"sphere"
---@field east integer? on the sphere, which of them is the longitude
---@field unit string of the range

---@param caller string
---@param d tessera.Frame
---@param options { coords: string|string[]?, distance: string? }
---@param taken table<string, any> the columns that have other uses
---@return tessera.geo.Space
function columns.space(caller, d, options, taken)
  local names, at = coordinate_names(caller, d, options.coords, taken), {}
  for position, name in ipairs(names) do
    at[role_of(d, name) or "other"] = position
  end
  local distance = options.distance or (at.east and at.north and "sphere" or "euclidean")
  if distance == "euclidean" then
    return { names = names, distance = distance, unit = "units of " .. table.concat(names, ", ") }
  elseif #names ~= 2 then
    local remedy = 'distance = "euclidean" takes them as they are'
    check.raise("%s: the sphere has two coordinates, longitude and latitude, not %d; %s", caller, #names, remedy)
  end
  return { names = names, distance = distance, east = at.east or at.north and 3 - at.north or 1, unit = "km" }
end

---The coordinates as the core takes them: on the sphere, longitude and then latitude, in degrees.
---@param caller string
---@param d tessera.Frame
---@param space tessera.geo.Space
---@return table[]
function columns.coordinates(caller, d, space)
  local list = columns.list(caller, d, space.names)
  if not space.east then return list end
  for _, column in ipairs(list) do
    if units_of(d, column[1]):match("^rad") then column[2] = column[2] * (180 / math.pi) end
  end
  local east, north = list[space.east], list[3 - space.east]
  local row = columns.first_marked(maths.gt(maths.abs(north[2]), 90.0001)) -- allows a pole rounded to f32
  if row then
    local remedy = 'if these are not degrees, use distance = "euclidean"'
    local place = frame.describe_row(d, row)
    check.raise("%s: latitude '%s' is %g in %s, beyond a pole; %s", caller, north[1], north[2][row], place, remedy)
  end
  return { east, north }
end

return columns
