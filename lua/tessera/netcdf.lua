local cells = require("tessera.netcdf_cells")
local check = require("tessera.check")
local core = require("tessera.core.netcdf")
local frame_of = require("tessera.netcdf_frame")
local printable = require("tessera.show").printable
local subset = require("tessera.netcdf_subset")
local tables = require("tessera.tables")

local netcdf = {}

---@class tessera.NetcdfVariable
---@field name string
---@field type string as stored: "f32", "i16", "text" and so on
---@field dimensions string[] fastest first
---@field shape integer[]
---@field attributes table<string, string|number|(string|number)[]>

---By dimension: an index, `{first, last, step}`, or a range of coordinates.
---@alias tessera.NetcdfSubset table<string, integer|integer[]|{ from: number?, to: number? }>

---@class tessera.NetcdfFile
---@field path string
---@field variables table<string, tessera.NetcdfVariable>
---@field dimensions table<string, integer>
---@field attributes table<string, string|number|(string|number)[]>
local File = {}

local metatable = { __name = "netcdf", __index = File }
local states = setmetatable({}, { __mode = "k" }) -- apart from f's fields, which a script may change

local function attributes_of(handle, number)
  local attributes = {}
  for position = 1, math.huge do
    local name, values = core.attribute(handle, number, position)
    if not name then break end
    attributes[name] = #values == 1 and values[1] or values
  end
  return attributes
end

local function describe(handle, number)
  local name, stored, dimensions, shape = core.describe(handle, number)
  local attributes = attributes_of(handle, number)
  return { name = name, type = stored, dimensions = dimensions, shape = shape, attributes = attributes }
end

local function state_of(caller, f)
  return states[f] or check.raise("%s: call it on a NetCDF file, as f:%s(...)", caller, caller)
end

local function new_request(caller, f)
  local file = state_of(caller, f)
  if file.closed then check.raise("%s: %s is closed", caller, file.path) end
  return { caller = caller, file = file, runs = {}, fixed = {}, filters = {} }
end

local PLACEMENT = { distributed = "boolean", halo = "integer|table", periodic = "boolean|table", device = "string" }

-- The options may also stand among the choices, unless the variable has a dimension of that name.
local function take_options(variable, choices, given)
  local options, rest = tables.merged(check.options("read", given, PLACEMENT)), {}
  if type(choices) ~= "table" then return options, choices end
  for name, choice in next, choices do
    local list = PLACEMENT[name] and not cells.axis_of(variable, name) and options or rest
    list[name] = choice
  end
  return check.options("read", options, PLACEMENT), rest
end

-- The part of a list of runs that gives `count` indices from the `first`.
local function part_of_runs(runs, first, count)
  local part = {}
  for _, run in ipairs(runs) do
    local taken = math.min(count, run.count - first + 1)
    if taken > 0 then
      part[#part + 1] =
        { first = run.first + (first - 1) * run.step, count = taken, step = run.step, shift = run.shift }
      count = count - taken
    end
    first = math.max(1, first - run.count)
  end
  return part
end

-- Each rank reads its own planes.
local function read_placed(request, variable, shape, options)
  local axis = #variable.dimensions
  while request.fixed[variable.dimensions[axis]] do
    axis = axis - 1
  end
  local dimension = variable.dimensions[axis]
  if cells.axis_of(variable, dimension) ~= axis then
    check.raise("read: '%s' has the dimension '%s' twice, so it can only be read whole", variable.name, dimension)
  end
  local runs = request.runs[dimension] or subset.whole(variable.shape[axis])
  return require("tessera.split.files").read("read", shape, options, function(first, count)
    request.runs[dimension] = count > 0 and part_of_runs(runs, first, count) or runs
    return cells.read(request, variable, {})
  end)
end

---Reads a variable, decoded by the CF conventions, with its fastest axis first and NaN where a value
---is missing. An axis chosen by one index is dropped. Text comes as a flat list.
---@param name string
---@param choices? tessera.NetcdfSubset
---@param options? { distributed: boolean?, halo: integer|integer[]?, periodic: boolean|boolean[]?, device: string? }
---@return tessera.Array|number|string[]|string
function File:read(name, choices, options)
  local request = new_request("read", self)
  local variable = cells.named_variable(request, name)
  options, choices = take_options(variable, choices, options)
  cells.choose(request, variable, choices)
  local filter = next(request.filters)
  if filter then
    check.raise(
      "read: '%s' is not an axis with ordered coordinates, so a range of it makes no array; "
        .. "use f:frame, or indices",
      filter.name
    )
  end
  local shape = cells.chosen_shape(request, variable, true)
  if next(options) and #shape > 0 and variable.type ~= "text" then
    return read_placed(request, variable, shape, options)
  end
  local values = cells.read(request, variable, {})
  if #shape == 0 then return (variable.type == "text" and values or values:reshape(1))[1] end
  return variable.type == "text" and values or values:reshape(shape)
end

---A frame with a row for each cell that has a value: its coordinates, then the variable. Given a
---list of variables, it keeps the cells where any of them has one.
---@param names string|string[]
---@param choices? tessera.NetcdfSubset may also hold ranges of auxiliary coordinates
---@return tessera.Frame
function File:frame(names, choices) return frame_of(new_request("frame", self), names, choices) end

---Closes the file. So do the garbage collector and the end of a `<close>` variable's scope.
function File:close()
  local file = state_of("close", self)
  core.close(file.handle)
  file.closed = true
end

metatable.__close = File.close

function metatable.__tostring(f)
  local file = state_of("tostring", f)
  local lines = { ("NetCDF file %s%s"):format(file.path, file.closed and " (closed)" or "") }
  for _, name in ipairs(file.names) do
    local variable, axes = file.variables[name], {}
    for axis, dimension in ipairs(variable.dimensions) do
      axes[axis] = ("%s = %d"):format(dimension, variable.shape[axis])
    end
    local units = type(variable.attributes.units) == "string" and "  " .. variable.attributes.units or ""
    lines[#lines + 1] = printable(("  %-4s %s(%s)%s"):format(variable.type, name, table.concat(axes, ", "), units))
  end
  return table.concat(lines, "\n")
end

---Opens a local NetCDF file, of any format, for reading.
---@param path string
---@return tessera.NetcdfFile
function netcdf.open_netcdf(path)
  local handle, count = core.open(path)
  local f = { path = path, variables = {}, dimensions = {}, attributes = attributes_of(handle, 0) }
  local file = { path = path, handle = handle, variables = {}, dimensions = {}, names = {} }
  for number = 1, count do
    local variable = describe(handle, number)
    f.variables[variable.name] = describe(handle, number)
    variable.number, file.names[number], file.variables[variable.name] = number, variable.name, variable
    for axis, dimension in ipairs(variable.dimensions) do
      file.dimensions[dimension] = file.dimensions[dimension] or variable.shape[axis]
      f.dimensions[dimension] = file.dimensions[dimension]
    end
  end
  states[f] = file
  return setmetatable(f, metatable)
end

return netcdf
