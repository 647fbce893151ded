-- The chosen cells of NetCDF variables as the rows of a frame, with their coordinates.
local cells = require("tessera.netcdf_cells")
local check = require("tessera.check")
local core = require("tessera.core.netcdf")
local frame = require("tessera.frame")
local new = require("tessera.core.constructors")
local runtime = require("tessera.core.runtime")
local subset = require("tessera.netcdf_subset")
local tables = require("tessera.tables")

local function counting(first, count, step)
  return count < 2 and new.full(count, first) or new.linspace(first, first + (count - 1) * step, count)
end

-- A variable's chosen cells over the whole grid. For text they are positions in the second result.
local function spread(request, grid, variable, mask)
  local values, texts, axes = cells.read(request, variable, {}), nil, {}
  for axis, dimension in ipairs(variable.dimensions) do
    axes[axis] = variable.dimensions[axis] == grid.dimensions[axis] and axis or cells.axis_of(grid, dimension)
  end
  if variable.type == "text" then
    texts, values = values, counting(1, #values, 1)
    if #axes > 0 then values = values:reshape(cells.chosen_shape(request, variable)) end
  end
  if #axes == 0 then return new.zeros(mask.shape, { dtype = values.dtype }):assign(values), texts end
  return core.spread(values, axes, mask), texts
end

-- CF separates the names by blanks, so those that contain one are looked for whole.
local function listed_coordinates(file, grid)
  local listed, names = (" %s "):format(grid.attributes.coordinates or ""), {}
  for name in listed:gmatch("[^%s,]+") do
    names[#names + 1] = name
  end
  for _, name in ipairs(names[1] and check.sorted_keys(file.variables) or {}) do
    names[#names + 1] = name:find("[%s,]") and listed:find((" %s "):format(name), 1, true) and name or nil
  end
  return names
end

-- The coordinate variables that vary over the chosen cells, in order. A name stands for a dimension
-- that has none.
local function coordinates_of(request, grid)
  local auxiliary, covered, found = {}, {}, {}
  for _, name in ipairs(listed_coordinates(request.file, grid)) do
    local variable = cells.companion(request.file, grid, name)
    if variable and #cells.chosen_shape(request, variable, true) > 0 then
      auxiliary[#auxiliary + 1] = variable
      for _, dimension in ipairs(variable.dimensions) do
        covered[dimension] = true
      end
    end
  end
  for _, dimension in ipairs(grid.dimensions) do
    if not request.fixed[dimension] then
      local coordinate = cells.coordinate_of(request.file, grid, dimension)
      found[#found + 1] = coordinate or not covered[dimension] and dimension or nil
    end
  end
  return tables.append(found, auxiliary)
end

local function frame_variables(request, names)
  local variables = {}
  check.value("frame", "the variable's name", names, "string|table")
  for position, name in ipairs(type(names) == "table" and names or { names }) do
    variables[position] = cells.named_variable(request, name)
    if not cells.lies_on(variables[position], variables[1]) then
      check.raise("frame: '%s' has dimensions that '%s' lacks", name, variables[1].name)
    end
  end
  if #variables == 0 then check.raise("frame: name at least one variable") end
  local seen = {}
  for _, dimension in ipairs(variables[1].dimensions) do
    if seen[dimension] then
      check.raise("frame: '%s' has the dimension '%s' twice, so it can only be read as an array", variables[1].name,
        dimension)
    end
    seen[dimension] = true
  end
  return variables
end

local function new_mask(request, grid)
  local shape = cells.chosen_shape(request, grid)
  local bytes = tables.product({ 9.0, table.unpack(shape) }) -- a mark and a value for each cell
  runtime.require_memory("frame", bytes, grid.name)
  return new.zeros(#shape > 0 and shape or 1, { dtype = "bool" })
end

-- Marks the cells that become rows, and returns what it read for that, by variable.
local function mark_rows(request, variables, mask)
  local grid, found = variables[1], {}
  for _, variable in ipairs(variables) do
    if #variable.shape == #grid.shape then
      found[variable] = { spread(request, grid, variable, mask) }
      core.mark_present(mask, found[variable][1])
    end
  end
  for variable, range in pairs(request.filters) do
    local values = spread(request, grid, variable, mask)
    local moved = core.keep_within(mask, values, subset.filter(variable, range))
    found[variable] = { values.dtype == "i64" and values or moved }
  end
  return found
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
  local axis = cells.axis_of(grid, dimension)
  local run = (request.runs[dimension] or subset.whole(grid.shape[axis]))[1]
  return column_of(mask, core.spread(counting(run.first, run.count, run.step), { axis }, mask))
end

local function frame_of(request, names, choices)
  local variables = frame_variables(request, names)
  local grid = variables[1]
  cells.choose(request, grid, choices)
  local mask = new_mask(request, grid)
  local found, sources = mark_rows(request, variables, mask), coordinates_of(request, grid)
  local order, columns, units, taken = {}, {}, {}, {}
  for _, source in ipairs(tables.append(sources, variables)) do
    local name = type(source) == "string" and source or cells.base_name(source)
    if not taken[source] then
      name = columns[name] and source.name or name
      order[#order + 1], taken[source] = name, true
      if type(source) == "string" then
        columns[name] = index_column(request, grid, source, mask)
      else
        columns[name] = column_of(mask, table.unpack(found[source] or { spread(request, grid, source, mask) }))
        units[name] = type(source.attributes.units) == "string" and source.attributes.units:match("%S.*") or nil
      end
    end
  end
  return (frame.new(order, columns, { units = units, source = request.file.path }))
end

return frame_of
