-- Puts a frame's rows into the cells of the grid that its coordinates span.
local check = require("tessera.check")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local new = require("tessera.core.constructors")

local MOST_CELLS_PER_ROW = 100

local function real_column(caller, d, wanted)
  local column, name = frame.column(d, wanted, caller)
  if type(column) == "table" or column.dtype:find("^c") then
    check.raise("%s: a grid holds real numbers, unlike column '%s'", caller, name)
  end
  return column:to("cpu"), name
end

-- The distinct values in order, and each row's position among them.
local function axis_of(caller, d, wanted)
  local column, name = real_column(caller, d, wanted)
  local gap = maths.findfirst(~maths.isfinite(column))
  if gap then check.raise("%s: coordinate '%s' is not finite in %s", caller, name, frame.describe_row(d, gap)) end
  local order = maths.argsort(column)
  local sorted, starts = column:take(order), new.ones(#d, { dtype = "bool", device = "cpu" })
  if #d > 1 then starts:view({ 2, #d }):assign(maths.ne(sorted:view({ 2, #d }), sorted:view({ 1, #d - 1 }))) end
  return { name, sorted:take(starts) }, maths.accumulate("+", starts:astype("i64")):take(maths.argsort(order))
end

-- The row in each cell, or 0.
local function rows_of(caller, d, cells, count)
  local rows = new.zeros(count, { dtype = "i64", device = "cpu" })
  for row = 1, #d do
    local cell = cells[row]
    if rows[cell] > 0 then
      local first, second = frame.describe_row(d, rows[cell]), frame.describe_row(d, row)
      check.raise("%s: %s and %s lie in one cell; list all the grid's axes in 'coords'", caller, first, second)
    end
    rows[cell] = row
  end
  return rows
end

local function with_gaps(caller, name, values, rows)
  if values.dtype == "i64" and (values:max() > 2 ^ 53 or values:min() < -2 ^ 53) then
    check.raise("%s: the grid has empty cells, which need f64, and that would round column '%s'", caller, name)
  end
  return maths.where(maths.gt(rows, 0), values, 0 / 0)
end

---@param caller string
---@param d tessera.Frame
---@param coords string[] fastest axis first
---@return table[] axes {name, values} pairs
---@return table<string, tessera.Array> arrays the other columns, with NaN in the cells that have no row
return function(caller, d, coords)
  if #coords == 0 then check.raise("%s: list the grid's axes in 'coords', as names of columns", caller) end
  if #d == 0 then check.raise("%s: a frame without rows has no grid", caller) end
  local axes, shape, is_axis, cells, count = {}, {}, {}, 1, 1
  for position, name in ipairs(coords) do
    local axis, positions = axis_of(caller, d, name)
    axes[position], shape[position], is_axis[axis[1]] = axis, #axis[2], true
    cells, count = cells + (positions - 1) * count, count * #axis[2]
    if count > MOST_CELLS_PER_ROW * #d then
      check.raise("%s: the rows are scattered: they would fill %d of at least %d cells of a grid", caller, #d, count)
    end
  end
  local rows, arrays = rows_of(caller, d, cells, count), {}
  for _, name in ipairs(frame.names(d)) do
    if not is_axis[name] then
      local values = real_column(caller, d, name):take(maths.maximum(rows, 1))
      arrays[name] = (count == #d and values or with_gaps(caller, name, values, rows)):reshape(shape)
    end
  end
  return axes, arrays
end
