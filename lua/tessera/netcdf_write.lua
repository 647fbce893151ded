-- Lays out a whole file as lists of dimensions and variables, then writes it.
local check = require("tessera.check")
local core = require("tessera.core.netcdf_write")
local frame = require("tessera.frame")
local is_array = require("tessera.core.array").is_array
local new = require("tessera.core.constructors")
local ranks = require("tessera.ranks")
local split = require("tessera.core.split")

local netcdf_write = {}

---@class tessera.WriteNetcdfOptions
---@field coords? table `{ {name, values}, ... }`, fastest axis first; for a frame, names of its columns
---@field grid? boolean writes a frame's columns on the grid of its coordinates, and not along its rows
---@field dimensions? table<string, string[]> a variable's dimensions, where its shape leaves a doubt
---@field attributes? table the file's; under a variable's name, a table of that variable's
---@field pack? boolean|string[] stores real variables, or those listed, as scaled 16-bit integers
---@field compress? boolean
---@field per_rank? boolean every rank that calls it writes a file; by default all call it, and rank 0 writes

local CALLER = "write_netcdf"
local OPTIONS = {
  coords = "table",
  grid = "boolean",
  dimensions = "table",
  attributes = "table",
  pack = "boolean|table",
  compress = "boolean",
  per_rank = "boolean",
}
local REAL = { f64 = true, f32 = true, f16 = true, bf16 = true }
local GEOGRAPHIC = {
  lon = { "degrees_east", 720 },
  longitude = { "degrees_east", 720 },
  lat = { "degrees_north", 90 },
  latitude = { "degrees_north", 90 },
}

local function sorted_names(what, map)
  for key in next, map do
    check.value(CALLER, "each key of " .. what, key, "string")
  end
  return check.sorted_keys(map)
end

local function add_dimension(layout, name, length, variable_name)
  if not layout.lengths[name] then
    table.insert(layout.dimensions, name)
    layout.lengths[name] = length
  elseif layout.lengths[name] ~= length then
    check.raise("%s: '%s' has %d values along '%s', whose length is %d", CALLER, variable_name, length, name,
      layout.lengths[name])
  end
end

---A split array that lies in one plane is small, and is written as a plain one.
---@param values any
---@return any
function netcdf_write.writable(values)
  return split.is_split(values) and select(3, split.facts(values)) and values:gather() or values
end

local function gathered(values) return split.is_split(values) and values:gather() or values end

-- The variable's dimensions are left for the caller to fill in.
local function add_variable(layout, name, values)
  if layout.named[name] then check.raise("%s: two variables are named '%s'", CALLER, name) end
  local variable = { name = name, attributes = {} }
  if type(values) == "number" or type(values) == "string" then
    local would_round = math.type(values) == "integer" and values + 0.0 ~= values
    variable.shape, values = {}, would_round and new.array({ values }, { dtype = "i64" }) or { values }
  end
  check.value(CALLER, ("variable '%s'"):format(name), values, "array|table")
  values = netcdf_write.writable(values)
  local is_text = not is_array(values) and type(values[1]) == "string"
  variable.values = (is_text or is_array(values)) and values or new.from_list(CALLER .. ": " .. name, values)
  variable.shape = variable.shape or is_text and { #values } or variable.values.shape
  layout.named[name] = variable
  table.insert(layout.variables, variable)
  return variable
end

local function add_coordinate(layout, name, values)
  local variable = add_variable(layout, name, gathered(values))
  if #variable.shape ~= 1 then check.raise("%s: coordinate '%s' must have one axis", CALLER, name) end
  variable.dimensions, variable.is_coordinate = { name }, true
  add_dimension(layout, name, variable.shape[1], name)
end

-- Returns whether the order of the coordinates is known.
local function add_coordinates(layout, coords)
  if #coords == 0 then
    for _, name in ipairs(sorted_names("coords", coords)) do
      add_coordinate(layout, name, coords[name])
    end
    return false
  end
  for key, pair in next, coords do
    local is_pair = type(pair) == "table" and type(pair[1]) == "string" and #pair == 2 and not next(pair, 2)
    if math.type(key) ~= "integer" or not is_pair then
      check.raise("%s: coords must be a list of {name, values} pairs, fastest axis first", CALLER)
    end
  end
  for _, pair in ipairs(coords) do
    add_coordinate(layout, pair[1], pair[2])
  end
  return true
end

-- Matches a shape to coordinates in their order, from the front or from the back. The match is
-- unique if the two agree. Without an order, each length must belong to one coordinate.
local function match(layout, axes, shape, ordered, step)
  local found, used, position = {}, {}, step > 0 and 0 or #axes + 1
  for axis = step > 0 and 1 or #shape, step > 0 and #shape or 1, step do
    position = ordered and position or step > 0 and 0 or #axes + 1
    repeat
      position = position + step
    until not axes[position] or layout.lengths[axes[position]] == shape[axis]
    if not axes[position] or used[position] then return nil end
    found[axis], used[position] = axes[position], true
  end
  return found
end

local function infer_dimensions(layout, axes, variable, ordered)
  local shape = variable.shape
  local front, back = match(layout, axes, shape, ordered, 1), match(layout, axes, shape, ordered, -1)
  if front and back and table.concat(front, "/") == table.concat(back, "/") then return front end
  local listed = {}
  for position, name in ipairs(axes) do
    listed[position] = ("%s = %d"):format(name, layout.lengths[name])
  end
  check.raise("%s: '%s' has shape {%s}, which does not match the coords (%s) in just one way; list them as "
    .. "{name, values} pairs, fastest axis first, or name its axes with dimensions = { %s = {...} }",
    CALLER, variable.name, table.concat(shape, ", "), table.concat(listed, ", "), variable.name)
end

local function stated_dimensions(variable, names)
  check.value(CALLER, ("the dimensions of '%s'"):format(variable.name), names, "table")
  if #names ~= #variable.shape then
    check.raise("%s: '%s' has %d axes, but %d dimensions are named", CALLER, variable.name, #variable.shape, #names)
  end
  for axis = 1, #names do
    check.value(CALLER, "a dimension's name", names[axis], "string")
  end
  return names
end

local function invented_dimensions(layout, variable)
  local names = {}
  for axis, length in ipairs(variable.shape) do
    local name = "dim" .. axis
    names[axis] = (layout.lengths[name] or length) == length and name or ("%s_%d"):format(name, length)
  end
  return names
end

local function known_variable(layout, option, name)
  check.value(CALLER, ("each name in '%s'"):format(option), name, "string")
  return layout.named[name]
    or check.raise("%s: '%s' names '%s', which is not being written; %s", CALLER, option, name,
      check.suggest(name, check.sorted_keys(layout.named), "variables"))
end

local function lay_out_arrays(layout, arrays, options)
  local ordered, stated = add_coordinates(layout, options.coords or {}), options.dimensions or {}
  local axes = table.move(layout.dimensions, 1, #layout.dimensions, 1, {})
  for _, name in ipairs(sorted_names("the variables", arrays)) do
    local variable = add_variable(layout, name, arrays[name])
    variable.dimensions = stated[name] and stated_dimensions(variable, stated[name])
      or #axes > 0 and infer_dimensions(layout, axes, variable, ordered)
      or invented_dimensions(layout, variable)
    for axis, dimension in ipairs(variable.dimensions) do
      add_dimension(layout, dimension, variable.shape[axis], name)
    end
  end
  for name in next, stated do
    known_variable(layout, "dimensions", name)
  end
end

local function default_coordinates(d)
  local names, units = {}, frame.meta(d).units
  for _, name in ipairs(frame.names(d)) do
    local unit = units[name] or ""
    local planar = (name == "x" or name == "y" or name == "z") and d.x and d.y
    if GEOGRAPHIC[name:lower()] or planar or unit:find("^degrees?_east") or unit:find("^degrees?_north") then
      names[#names + 1] = name
    end
  end
  return names
end

local function lay_out_frame(layout, d, options)
  if options.dimensions then check.raise("%s: a frame takes no option 'dimensions'", CALLER) end
  local dimension, coords = "row", options.coords or default_coordinates(d)
  while d[dimension] do
    dimension = dimension .. "_"
  end
  add_dimension(layout, dimension, #d)
  for _, name in ipairs(frame.names(d)) do
    local variable = add_variable(layout, name, (frame.column(d, name, CALLER)))
    variable.dimensions, variable.attributes.units = { dimension }, frame.meta(d).units[name]
  end
  for key, name in next, coords do
    check.value(CALLER, "for a frame, each key of 'coords'", key, "integer")
    known_variable(layout, "coords", name).is_coordinate = true
  end
  for _, variable in ipairs(layout.variables) do
    if #coords > 0 and not variable.is_coordinate then variable.attributes.coordinates = table.concat(coords, " ") end
  end
end

local function lay_out_grid(layout, d, options)
  if not frame.is_frame(d) then check.raise("%s: option 'grid' is for a frame", CALLER) end
  if options.dimensions then check.raise("%s: a frame takes no option 'dimensions'", CALLER) end
  local axes, arrays = require("tessera.gridded")(CALLER, d, options.coords or default_coordinates(d))
  lay_out_arrays(layout, arrays, { coords = axes })
  for _, variable in ipairs(layout.variables) do
    variable.attributes.units = frame.meta(d).units[variable.name]
  end
end

local function add_attributes(layout, attributes)
  for _, name in ipairs(sorted_names("attributes", attributes)) do
    local value = attributes[name]
    if type(value) == "table" and value[1] == nil and (next(value) or layout.named[name]) then
      local variable = known_variable(layout, "attributes", name)
      for _, key in ipairs(sorted_names(("the attributes of '%s'"):format(name), value)) do
        variable.attributes[key] = gathered(value[key])
      end
    else
      layout.attributes[name] = gathered(value)
    end
  end
end

-- CF knows longitude and latitude by their units alone.
local function add_geographic_units(variable)
  local known, values = GEOGRAPHIC[variable.name:lower()], variable.values
  if not (known and variable.is_coordinate and is_array(values) and #values > 0) then return end
  if variable.attributes.units == nil and math.max(-values:min(), values:max()) <= known[2] then
    variable.attributes.units = known[1]
  end
end

local function mark_packed(layout, pack)
  for _, name in next, type(pack) == "table" and pack or {} do
    known_variable(layout, "pack", name).pack = true
  end
  for _, variable in ipairs(pack == true and layout.variables or {}) do
    variable.pack = not variable.is_coordinate and #variable.shape > 0 and REAL[variable.values.dtype]
  end
end

local function number_attribute(variable, name, position)
  local value = variable.attributes[name]
  if type(value) == "table" or is_array(value) then value = value[position or 1] end
  if value ~= value then return nil end
  return value and check.value(CALLER, ("%s of '%s'"):format(name, variable.name), value, "number")
end

-- Moves the attributes that say how values are stored into a description for the core. The values
-- are always decoded ones, so attributes copied from another file describe them truly.
local function take_storage(variable)
  local attributes, storage = variable.attributes, { pack = variable.pack }
  if attributes.scale_factor or attributes.add_offset then
    storage.pack, storage.scale = true, number_attribute(variable, "scale_factor") or 1
    storage.offset = number_attribute(variable, "add_offset")
  end
  if storage.pack or attributes._Unsigned then -- these were in another type's units
    attributes.missing_value, attributes.valid_range, attributes.valid_min, attributes.valid_max = nil, nil, nil, nil
  elseif is_array(variable.values) then
    storage.fill = number_attribute(variable, "_FillValue") or number_attribute(variable, "missing_value")
    storage.least = number_attribute(variable, "valid_range") or number_attribute(variable, "valid_min")
    storage.most = number_attribute(variable, "valid_range", 2) or number_attribute(variable, "valid_max")
  end
  attributes.scale_factor, attributes.add_offset, attributes._FillValue, attributes._Unsigned = nil, nil, nil, nil
  return storage
end

local function attribute_value(name, value)
  if type(value) == "string" or is_array(value) then return value end
  if type(value) == "boolean" then return tostring(value) end
  local list = type(value) == "number" and { value } or check.value(CALLER, "attribute " .. name, value, "table|string")
  local whole = true
  for _, item in ipairs(list) do
    whole = whole and math.type(item) == "integer"
    if type(item) ~= "number" then
      check.raise("%s: attribute %s must be a string or numbers, but holds %s", CALLER, name, check.describe(item))
    end
  end
  return new.array(list, { dtype = whole and "i64" or "f64" })
end

local function put_attributes(writer, variable_name, attributes)
  for _, name in ipairs(check.sorted_keys(attributes)) do
    core.attribute(writer, variable_name, name, attribute_value(name, attributes[name]))
  end
end

---The dimensions, variables and attributes of a file.
---@param data table
---@param options tessera.WriteNetcdfOptions
---@return table
function netcdf_write.lay_out(data, options)
  local layout = { dimensions = {}, lengths = {}, variables = {}, named = {}, attributes = { Conventions = "CF-1.9" } }
  local lay_out = options.grid and lay_out_grid or frame.is_frame(data) and lay_out_frame or lay_out_arrays
  lay_out(layout, data, options)
  if #layout.variables == 0 then check.raise("%s: there are no variables to write", CALLER) end
  add_attributes(layout, options.attributes or {})
  mark_packed(layout, options.pack)
  return layout
end

---@param writer userdata
---@param layout table
---@param compress? boolean
function netcdf_write.put_layout(writer, layout, compress)
  for _, name in ipairs(layout.dimensions) do
    core.dimension(writer, name, layout.lengths[name])
  end
  for _, variable in ipairs(layout.variables) do
    add_geographic_units(variable)
    local storage = take_storage(variable)
    storage.compress = compress
    core.variable(writer, variable.name, variable.dimensions, variable.values, storage)
    if variable.marks_nan then variable.attributes._FillValue = 0 / 0 end -- its values are still to come
    put_attributes(writer, variable.name, variable.attributes)
  end
  put_attributes(writer, nil, layout.attributes)
end

---Calls write() as tessera.ranks.write_once does. The other ranks feed it the split arrays in the list.
---@param caller string
---@param per_rank boolean?
---@param data any what must be the same on all ranks
---@param values any[]
---@param write function
function netcdf_write.write_once(caller, per_rank, data, values, write)
  local distributed = {}
  for _, a in ipairs(values) do
    distributed[#distributed + 1] = split.is_split(a) and a.distributed and a or nil
  end
  if per_rank or #distributed == 0 then return ranks.write_once(caller, per_rank, data, write) end
  ranks.meet(caller, data)
  return require("tessera.split.files").write(distributed, write)
end

---Writes arrays on a grid, or the columns of a frame, as a NetCDF-4 file that follows CF.
---@param path string
---@param data table<string, tessera.Array|number|string|table>|tessera.Frame
---@param options? tessera.WriteNetcdfOptions
function netcdf_write.write_netcdf(path, data, options)
  check.value(CALLER, "the path", path, "string")
  check.value(CALLER, "the variables", data, "table|frame")
  options = check.options(CALLER, options, OPTIONS)
  local layout, values = netcdf_write.lay_out(data, options), {}
  for position, variable in ipairs(layout.variables) do
    values[position] = variable.values
  end
  netcdf_write.write_once(CALLER, options.per_rank, { path, values }, values, function()
    local writer <close> = core.create(path)
    netcdf_write.put_layout(writer, layout, options.compress)
    core.finish(writer)
  end)
end

return netcdf_write
