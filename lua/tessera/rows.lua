-- Choosing and making a frame's rows.
local check = require("tessera.check")
local frame = require("tessera.frame")
local arrays = require("tessera.core.array")
local lists = require("tessera.core.lists")
local new = require("tessera.core.constructors")
local runtime = require("tessera.core.runtime")

local rows = {}

---The rows that are listed, in that order, or those that a mask marks. The result is a copy.
---@param d any a frame, an array or a list
---@param chosen tessera.Array|integer[]|boolean[]
---@return any # of the same kind as d
function rows.take(d, chosen)
  check.value("take", "the first argument", d, "frame|array|table")
  if arrays.is_array(d) then return d:take(chosen) end
  local indices = arrays.row_indices(chosen, #d)
  if not frame.is_frame(d) then return (lists.take(d, indices)) end
  local names, columns, meta = frame.names(d), {}, frame.meta(d)
  local function take_array(column) return column:take(indices:to(column.device)) end
  for position, name in ipairs(names) do
    local column = frame.column(d, name, "take")
    columns[position] = arrays.is_array(column) and take_array(column) or lists.take(column, indices)
  end
  local lines = meta.lines and take_array(meta.lines)
  return (frame.new(names, columns, { units = meta.units, source = meta.source, lines = lines }))
end

---Divides the rows at random. Both parts keep the frame's order.
---@param d tessera.Frame
---@param fraction number the share of the rows that goes to `test`, rounded to the nearest row
---@param options? { seed: integer? }
---@return tessera.Frame train
---@return tessera.Frame test
function rows.split(d, fraction, options)
  check.value("split", "the data", d, "frame")
  check.value("split", "the fraction", fraction, "number")
  if fraction < 0 or fraction > 1 then check.raise("split: the fraction must be from 0 to 1, not %s", fraction) end
  options = check.options("split", options, { seed = "integer" })
  ---@type tessera.Array
  local in_test = new.random_mask(#d, math.floor(fraction * #d + 0.5), options)
  return rows.take(d, ~in_test), rows.take(d, in_test)
end

---ts.eq and ts.ne, where an operand is a string or a list of strings.
---@param a any
---@param b any
---@param name "eq"|"ne"
---@return tessera.Array
function rows.compare_text(a, b, name)
  if type(a) == "string" then
    a, b = b, a
  end
  check.value(name, "what is compared with text", a, "table")
  check.value(name, "what is compared with text", b, "string|table")
  if type(b) == "table" and #a ~= #b then check.raise("%s: the lists have %d and %d items", name, #a, #b) end
  local mask, row = lists.compare(a, b, name == "eq")
  if row then
    local other = type(b) == "string" and b or b[row]
    check.raise("%s: cannot compare %s with %s", name, check.describe(a[row]), check.describe(other))
  end
  return mask
end

---Numbers that sort and group as the texts do.
---@param texts string[]
---@return tessera.Array ranks each text's position in `distinct`, as i64
---@return string[] distinct in order
function rows.rank_texts(texts)
  local codes, code_of = lists.encode(texts)
  local distinct, ranks = check.sorted_keys(code_of), {}
  for rank, text in ipairs(distinct) do
    ranks[code_of[text]] = rank
  end
  return new.array(ranks, { dtype = "i64" }):take(codes), distinct
end

local EPSILON = 2 ^ -52

local function read_axis(position, axis)
  if type(axis) ~= "table" or type(axis[1]) ~= "string" or #axis ~= 4 then
    check.raise("grid: axis %d must be {name, from, to, step}, not %s", position, check.describe(axis))
  end
  local name, from, to, step = table.unpack(axis)
  for i = 2, 4 do
    local value = axis[i]
    if type(value) ~= "number" or value - value ~= 0 then
      check.raise("grid: axis '%s' needs finite numbers, not %s", name, check.describe(value))
    end
  end
  local steps = (to + 0.0 - from) / step
  if step == 0 or steps < 0 then
    check.raise("grid: on axis '%s', steps of %s never lead from %s to %s", name, step, from, to)
  end
  -- An end that the steps miss only by rounding is included.
  local slack = 4 * EPSILON * math.max(math.abs(from), math.abs(to)) / math.abs(step)
  return { name = name, from = from, step = step, count = (steps + math.min(slack, 0.5)) // 1 + 1 }
end

-- Decimal steps are counted in whole numbers, so that the fourth of 0, 0.1, ... is exactly 0.3.
local function axis_values(axis)
  local counter = new.linspace(0, axis.count - 1, axis.count)
  for digits = 0, 15 do
    local scale = 10.0 ^ digits
    local from, step = (axis.from * scale + 0.5) // 1, (axis.step * scale + 0.5) // 1
    if from / scale == axis.from and step / scale == axis.step then return (from + step * counter) / scale end
  end
  return axis.from + axis.step * counter
end

---A frame with a row for each point of a regular grid. The first axis varies fastest.
---@param axes { [1]: string, [2]: number, [3]: number, [4]: number }[] name, from, to (included), step
---@return tessera.Frame
function rows.grid(axes)
  check.value("grid", "the argument", axes, "table")
  local read, total = {}, 1.0
  for position, axis in ipairs(axes) do
    read[position] = read_axis(position, axis)
    total = total * read[position].count
  end
  for key in pairs(axes) do
    if not read[key] then check.raise("grid: list the axes in order, each as {name, from, to, step}") end
  end
  if #read == 0 then check.raise("grid: give at least one axis, as {name, from, to, step}") end
  runtime.require_memory("grid", 8 * total * #read, ("a grid of %.4g points"):format(total))
  local names, columns, inner = {}, {}, 1
  for position, axis in ipairs(read) do
    local values = axis_values(axis):reshape({ 1, axis.count })
    names[position] = axis.name
    columns[position] = new.zeros({ inner, axis.count, total / (inner * axis.count) }):assign(values):reshape(total)
    inner = inner * axis.count
  end
  return (frame.new(names, columns))
end

return rows
