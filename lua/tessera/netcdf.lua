local check = require("tessera.check")
local core = require("tessera.core.netcdf")
local frame = require("tessera.frame")
local new = require("tessera.core.constructors")
local runtime = require("tessera.core.runtime")
local subset = require("tessera.netcdf_subset")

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

-- A request is the state of one call: `runs` and `fixed` by dimension, `filters` by variable.
local function new_request(caller, f)
  local file = state_of(caller, f)
  if file.closed then check.raise("%s: %s is closed", caller, file.path) end
  return { caller = caller, file = file, runs = {}, fixed = {}, filters = {} }
end

local function named_variable(request, name)
  local caller, file = request.caller, request.file
  check.value(caller, "the variable's name", name, "string")
  return file.variables[name]
    or check.raise(
      "%s: no variable '%s' in %s; %s",
      caller,
      name,
      file.path,
      check.suggest(name, file.names, "variables")
    )
end

local function axis_of(variable, dimension)
  for axis, name in ipairs(variable.dimensions) do
    if name == dimension then return axis end
  end
end

local function lies_on(variable, grid)
  for axis, dimension in ipairs(variable.dimensions) do
    if grid.shape[axis_of(grid, dimension)] ~= variable.shape[axis] then return false end
  end
  return true
end

-- The variable of this name on the grid's axes, from the grid's group or one that holds it.
local function companion(file, grid, name)
  local group = grid.name
  repeat
    group = group:gsub("[^/]*/?$", "", 1)
    local variable = file.variables[group .. name:gsub("^/", "")]
    if variable and lies_on(variable, grid) then return variable end
  until group == ""
end

local function base_name(variable) return variable.name:match("[^/]*$") end

local function is_coordinate(variable)
  return #variable.dimensions == 1 and variable.dimensions[1] == base_name(variable)
end

local function coordinate_of(file, grid, dimension)
  local variable = companion(file, grid, dimension)
  return variable and is_coordinate(variable) and variable or nil
end

local function total(runs)
  local count = 0
  for _, run in ipairs(runs) do
    count = count + run.count
  end
  return count
end

local function read_slab(request, variable, runs)
  local firsts, counts, steps = {}, {}, {}
  for axis, run in ipairs(runs) do
    firsts[axis], counts[axis], steps[axis] = run.first, run.count, run.step
  end
  local values = core.read(request.file.handle, variable.number, firsts, counts, steps, request.caller)
  local shift = is_coordinate(variable) and runs[1].shift or 0
  return shift == 0 and values or core.shift(values, shift)
end

local function join(request, variable, parts, axis)
  if variable.type == "text" then
    if axis < #variable.shape then
      check.raise("%s: read the text of '%s' on each side of the seam apart", request.caller, variable.name)
    end
    for k = 2, #parts do
      table.move(parts[k], 1, #parts[k], #parts[1] + 1, parts[1])
    end
    return parts[1]
  end
  local shape, window, dtype, reached = parts[1].shape, {}, "f64", 0
  for k = 1, #shape do
    window[k] = {}
  end
  for _, part in ipairs(parts) do
    dtype = part.dtype == "i64" and "i64" or dtype
  end
  shape[axis] = total(request.runs[variable.dimensions[axis]])
  local whole = new.zeros(shape, { dtype = dtype })
  for _, part in ipairs(parts) do
    window[axis] = { reached + 1, reached + part.shape[axis] }
    whole:view(table.unpack(window)):assign(part)
    reached = window[axis][2]
  end
  return whole
end

-- The chosen cells, with every axis kept. `chosen` holds one run for each of the first axes.
local function read_cells(request, variable, chosen)
  local axis = #chosen + 1
  if axis > #variable.shape then return read_slab(request, variable, chosen) end
  local parts = {}
  for k, run in ipairs(request.runs[variable.dimensions[axis]] or subset.whole(variable.shape[axis])) do
    chosen[axis] = run
    parts[k] = read_cells(request, variable, chosen)
  end
  chosen[axis] = nil
  return #parts == 1 and parts[1] or join(request, variable, parts, axis)
end

local function choose_range(request, grid, name, range)
  local caller = request.caller
  check.options(("%s: '%s'"):format(caller, name), range, { from = "number", to = "number" })
  local variable = companion(request.file, grid, name)
  if not variable or variable.type == "text" then
    check.raise("%s: '%s' has no numeric coordinates; choose it by index, as {first, last}", caller, name)
  end
  if is_coordinate(variable) then
    request.runs[name] = subset.by_coordinate(caller, variable, read_cells(request, variable, {}), range)
  end
  if not request.runs[name] then request.filters[variable] = range end
end

local function choose(request, grid, choices)
  local caller = request.caller
  for name, choice in next, choices == nil and {} or check.value(caller, "the subset", choices, "table") do
    check.value(caller, "each key of the subset", name, "string")
    check.value(caller, ("the subset of '%s'"):format(name), choice, "number|table")
    local axis, is_range = axis_of(grid, name), type(choice) == "table" and (choice.from or choice.to)
    if is_range and (axis or companion(request.file, grid, name)) then
      choose_range(request, grid, name, choice)
    elseif axis then
      request.runs[name] = subset.by_index(caller, name, grid.shape[axis], choice)
      request.fixed[name] = type(choice) == "number"
    elseif not (is_coordinate(grid) and request.file.dimensions[name]) then -- one subset serves each axis
      check.raise(
        "%s: '%s' has no dimension '%s'; %s",
        caller,
        grid.name,
        name,
        check.suggest(name, grid.dimensions, "dimensions")
      )
    end
  end
end

local function chosen_shape(request, variable, without_fixed)
  local shape = {}
  for axis, dimension in ipairs(variable.dimensions) do
    local runs = request.runs[dimension]
    if not (without_fixed and request.fixed[dimension]) then
      shape[#shape + 1] = runs and total(runs) or variable.shape[axis]
    end
  end
  return shape
end

local PLACEMENT = { distributed = "boolean", halo = "integer|table", periodic = "boolean|table", device = "string" }

-- The options may also stand among the choices, unless the variable has a dimension of that name.
local function take_options(variable, choices, given)
  local options, rest = {}, {}
  for name, value in pairs(check.options("read", given, PLACEMENT)) do
    options[name] = value
  end
  if type(choices) ~= "table" then return options, choices end
  for name, choice in next, choices do
    local list = PLACEMENT[name] and not axis_of(variable, name) and options or rest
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
  if axis_of(variable, dimension) ~= axis then
    check.raise("read: '%s' has the dimension '%s' twice, so it can only be read whole", variable.name, dimension)
  end
  local runs = request.runs[dimension] or subset.whole(variable.shape[axis])
  return require("tessera.split.files").read("read", shape, options, function(first, count)
    request.runs[dimension] = count > 0 and part_of_runs(runs, first, count) or runs
    return read_cells(request, variable, {})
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
  local variable = named_variable(request, name)
  options, choices = take_options(variable, choices, options)
  choose(request, variable, choices)
  local filter = next(request.filters)
  if filter then
    check.raise(
      "read: '%s' is not an axis with ordered coordinates, so a range of it makes no array; "
        .. "use f:frame, or indices",
      filter.name
    )
  end
  local shape = chosen_shape(request, variable, true)
  if next(options) and #shape > 0 and variable.type ~= "text" then
    return read_placed(request, variable, shape, options)
  end
  local values = read_cells(request, variable, {})
  if #shape == 0 then return (variable.type == "text" and values or values:reshape(1))[1] end
  return variable.type == "text" and values or values:reshape(shape)
end

local function counting(first, count, step)
  return count < 2 and new.full(count, first) or new.linspace(first, first + (count - 1) * step, count)
end

-- A variable's chosen cells over the whole grid. For text they are positions in the second result.
local function spread(request, grid, variable, mask)
  local values, texts, axes = read_cells(request, variable, {}), nil, {}
  for axis, dimension in ipairs(variable.dimensions) do
    axes[axis] = variable.dimensions[axis] == grid.dimensions[axis] and axis or axis_of(grid, dimension)
  end
  if variable.type == "text" then
    texts, values = values, counting(1, #values, 1)
    if #axes > 0 then values = values:reshape(chosen_shape(request, variable)) end
  end
  if #axes == 0 then return new.zeros(mask.shape, { dtype = values.dtype }):assign(values), texts end
  return core.spread(values, axes, mask), texts
end

-- The coordinate variables that vary over the chosen cells, in order. A name stands for a dimension
-- that has none.
local function coordinates_of(request, grid)
  local auxiliary, covered, found = {}, {}, {}
  for name in tostring(grid.attributes.coordinates or ""):gmatch("[^%s,]+") do
    local variable = companion(request.file, grid, name)
    if variable and #chosen_shape(request, variable, true) > 0 then
      auxiliary[#auxiliary + 1] = variable
      for _, dimension in ipairs(variable.dimensions) do
        covered[dimension] = true
      end
    end
  end
  for _, dimension in ipairs(grid.dimensions) do
    if not request.fixed[dimension] then
      found[#found + 1] = coordinate_of(request.file, grid, dimension) or not covered[dimension] and dimension or nil
    end
  end
  return table.move(auxiliary, 1, #auxiliary, #found + 1, found)
end

local function frame_variables(request, names)
  local variables = {}
  check.value("frame", "the variable's name", names, "string|table")
  for position, name in ipairs(type(names) == "table" and names or { names }) do
    variables[position] = named_variable(request, name)
    if not lies_on(variables[position], variables[1]) then
      check.raise("frame: '%s' has dimensions that '%s' lacks", name, variables[1].name)
    end
  end
  if #variables == 0 then check.raise("frame: name at least one variable") end
  return variables
end

local function new_mask(request, grid)
  local shape, bytes = chosen_shape(request, grid), 9.0 -- a mark and a value for each cell
  for _, extent in ipairs(shape) do
    bytes = bytes * extent
  end
  runtime.require_memory("frame", bytes, grid.name)
  return new.zeros(#shape > 0 and shape or 1, { dtype = "bool" })
end

-- Marks the cells that become rows, and returns what it read for that, by variable.
local function mark_rows(request, variables, mask)
  local grid, cells = variables[1], {}
  for _, variable in ipairs(variables) do
    if #variable.shape == #grid.shape then
      cells[variable] = { spread(request, grid, variable, mask) }
      core.mark_present(mask, cells[variable][1])
    end
  end
  for variable, range in pairs(request.filters) do
    local values = spread(request, grid, variable, mask)
    local moved = core.keep_within(mask, values, subset.filter(variable, range))
    cells[variable] = { values.dtype == "i64" and values or moved }
  end
  return cells
end

local function column_of(mask, values, texts)
  local column = values:take(mask)
  if not texts then return column end
  local list = column:totable()
  for row, position in ipairs(list) do
    list[row] = texts[position]
  end
  return list
end

local function index_column(request, grid, dimension, mask)
  local axis = axis_of(grid, dimension)
  local run = (request.runs[dimension] or subset.whole(grid.shape[axis]))[1]
  return column_of(mask, core.spread(counting(run.first, run.count, run.step), { axis }, mask))
end

---A frame with a row for each cell that has a value: its coordinates, then the variable. Given a
---list of variables, it keeps the cells where any of them has one.
---@param names string|string[]
---@param choices? tessera.NetcdfSubset may also hold ranges of auxiliary coordinates
---@return tessera.Frame
function File:frame(names, choices)
  local request = new_request("frame", self)
  local variables = frame_variables(request, names)
  local grid = variables[1]
  choose(request, grid, choices)
  local mask = new_mask(request, grid)
  local cells, sources = mark_rows(request, variables, mask), coordinates_of(request, grid)
  local order, columns, units, taken = {}, {}, {}, {}
  for _, source in ipairs(table.move(variables, 1, #variables, #sources + 1, sources)) do
    local name = type(source) == "string" and source or base_name(source)
    if not taken[source] then
      name = columns[name] and source.name or name
      order[#order + 1], taken[source] = name, true
      if type(source) == "string" then
        columns[name] = index_column(request, grid, source, mask)
      else
        columns[name] = column_of(mask, table.unpack(cells[source] or { spread(request, grid, source, mask) }))
        units[name] = type(source.attributes.units) == "string" and source.attributes.units:match("%S.*") or nil
      end
    end
  end
  return (frame.new(order, columns, { units = units, source = request.file.path }))
end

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
    lines[#lines + 1] = ("  %-4s %s(%s)%s"):format(variable.type, name, table.concat(axes, ", "), units)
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
