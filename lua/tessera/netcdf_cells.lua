-- Chooses cells of a NetCDF file's variables, and reads them. A request is the state of one call: its
-- `caller` and `file`, `runs` and `fixed` by dimension, and `filters` by variable.
local check = require("tessera.check")
local core = require("tessera.core.netcdf")
local new = require("tessera.core.constructors")
local subset = require("tessera.netcdf_subset")
local tables = require("tessera.tables")

local cells = {}

function cells.named_variable(request, name)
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

function cells.axis_of(variable, dimension)
  for axis, name in ipairs(variable.dimensions) do
    if name == dimension then return axis end
  end
end

function cells.lies_on(variable, grid)
  for axis, dimension in ipairs(variable.dimensions) do
    if grid.shape[cells.axis_of(grid, dimension)] ~= variable.shape[axis] then return false end
  end
  return true
end

-- The variable of this name on the grid's axes, from the grid's group or one that holds it.
function cells.companion(file, grid, name)
  local group = grid.name
  repeat
    group = group:gsub("[^/]*/?$", "", 1)
    local variable = file.variables[group .. name:gsub("^/", "")]
    if variable and cells.lies_on(variable, grid) then return variable end
  until group == ""
end

function cells.base_name(variable) return variable.name:match("[^/]*$") end

local function is_coordinate(variable)
  return #variable.dimensions == 1 and variable.dimensions[1] == cells.base_name(variable)
end

function cells.coordinate_of(file, grid, dimension)
  local variable = cells.companion(file, grid, dimension)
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
      tables.append(parts[1], parts[k])
    end
    return parts[1]
  end
  local shape, dtype, reached = parts[1].shape, "f64", 0
  local window = tables.list_of(#shape, function() return {} end)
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
function cells.read(request, variable, chosen)
  local axis = #chosen + 1
  if axis > #variable.shape then return read_slab(request, variable, chosen) end
  local parts = {}
  for k, run in ipairs(request.runs[variable.dimensions[axis]] or subset.whole(variable.shape[axis])) do
    chosen[axis] = run
    parts[k] = cells.read(request, variable, chosen)
  end
  chosen[axis] = nil
  return #parts == 1 and parts[1] or join(request, variable, parts, axis)
end

local function choose_range(request, grid, name, range)
  local caller = request.caller
  check.options(("%s: '%s'"):format(caller, name), range, { from = "number", to = "number" })
  local variable = cells.companion(request.file, grid, name)
  if not variable or variable.type == "text" then
    check.raise("%s: '%s' has no numeric coordinates; choose it by index, as {first, last}", caller, name)
  end
  if is_coordinate(variable) then
    request.runs[name] = subset.by_coordinate(caller, variable, cells.read(request, variable, {}), range)
  end
  if not request.runs[name] then request.filters[variable] = range end
end

function cells.choose(request, grid, choices)
  local caller = request.caller
  for name, choice in next, choices == nil and {} or check.value(caller, "the subset", choices, "table") do
    check.value(caller, "each key of the subset", name, "string")
    check.value(caller, ("the subset of '%s'"):format(name), choice, "number|table")
    local axis, is_range = cells.axis_of(grid, name), type(choice) == "table" and (choice.from or choice.to)
    if is_range and (axis or cells.companion(request.file, grid, name)) then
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

function cells.chosen_shape(request, variable, without_fixed)
  local shape = {}
  for axis, dimension in ipairs(variable.dimensions) do
    local runs = request.runs[dimension]
    if not (without_fixed and request.fixed[dimension]) then
      shape[#shape + 1] = runs and total(runs) or variable.shape[axis]
    end
  end
  return shape
end

return cells
