-- A launch's first argument: its indices and its options.
local check = require("tessera.check")

local range = {}

local MOST_DIMENSIONS = 6
local MOST_ITERATIONS = 1 << 62
local LARGEST_GROUP = 1024
local OPS = { "+", "*", "min", "max", "and", "or" }
local OPTIONS = {
  future = "boolean",
  group = "integer|table",
  independent = "boolean",
  init = "any",
  op = "string|function|table",
  stream = "any",
  sync = "boolean",
  tune = "boolean",
}

---@class tessera.Dimension
---@field first integer
---@field step integer
---@field count integer

---@class tessera.ParsedRange
---@field dimensions tessera.Dimension[]
---@field group integer[]? a size for each dimension
---@field independent boolean
---@field op string|string[]|function|nil
---@field init any nil, one value, or a list
---@field stream any not yet checked
---@field async boolean
---@field waits boolean
---@field future boolean?
---@field tune boolean?

local function integer(caller, what, value) return math.tointeger(check.value(caller, what, value, "integer")) end

local function refuse_size(caller)
  check.raise("%s: the range is too large; a launch has at most 2^62 iterations", caller)
end

-- The length of a table that holds items 1 to n and nothing else.
local function list_length(caller, what, list)
  local length = 0
  for _ in next, list do
    length = length + 1
  end
  for k = 1, math.max(length, 1) do
    if rawget(list, k) == nil then check.raise("%s: %s must be a list, but has no item %d", caller, what, k) end
  end
  return length
end

-- The distance and the step are taken as unsigned, since either may pass math.maxinteger.
local function count_steps(caller, first, last, step)
  if step < 0 then
    first, last, step = last, first, -step
  end
  if first > last then return 0 end
  local distance = last - first
  if math.ult(distance, step) then return 1 end
  if step < 0 then return 2 end
  local steps = ((distance >> 1) // step) << 1
  if not math.ult(distance - steps * step, step) then steps = steps + 1 end
  if not math.ult(steps, MOST_ITERATIONS) then refuse_size(caller) end
  return steps + 1
end

local function parse_dimension(caller, what, value)
  if type(check.value(caller, what, value, "integer|table")) == "number" then
    if value < 0 then check.raise("%s: %s is a negative count, %d", caller, what, value) end
    return { first = 1, step = 1, count = math.tointeger(value) }
  end
  local length = list_length(caller, what, value)
  if length < 2 or length > 3 then
    check.raise("%s: %s must be {first, last} or {first, last, step}, not %s", caller, what, check.describe(value))
  end
  local first = integer(caller, "the first index of " .. what, value[1])
  local last = integer(caller, "the last index of " .. what, value[2])
  local step = length == 3 and integer(caller, "the step of " .. what, value[3]) or 1
  if step == 0 then check.raise("%s: the step of %s is zero", caller, what) end
  return { first = first, step = step, count = count_steps(caller, first, last, step) }
end

local function check_total(caller, dimensions)
  local room, empty = MOST_ITERATIONS, false
  for _, dimension in ipairs(dimensions) do
    if dimension.count > MOST_ITERATIONS then refuse_size(caller) end
    if dimension.count == 0 then empty = true end
    room = room // math.max(dimension.count, 1)
  end
  if room == 0 and not empty then refuse_size(caller) end
end

local function parse_dimensions(caller, list)
  local rank = list_length(caller, "the range", list)
  if rank > MOST_DIMENSIONS then
    check.raise("%s: a range has 1 to %d dimensions, not %d", caller, MOST_DIMENSIONS, rank)
  end
  local dimensions = {}
  for k, value in ipairs(list) do
    dimensions[k] = parse_dimension(caller, rank == 1 and "the range" or "dimension " .. k, value)
  end
  check_total(caller, dimensions)
  return dimensions
end

-- A count makes groups that run along the first dimension.
local function parse_group(caller, group, rank)
  local listed = type(group) == "table"
  if listed and list_length(caller, "option 'group'", group) ~= rank then
    check.raise("%s: option 'group' needs a size for each of the %d dimensions, but has %d", caller, rank, #group)
  end
  local sizes, room = {}, LARGEST_GROUP
  for k = 1, rank do
    local size = listed and group[k]
    if not listed then size = k == 1 and group or 1 end
    sizes[k] = integer(caller, "a group's size", size)
    if sizes[k] < 1 then check.raise("%s: a group's size must be at least 1, not %d", caller, sizes[k]) end
    room = room // sizes[k]
  end
  if room == 0 then
    check.raise("%s: a group has at most %d iterations, not %s", caller, LARGEST_GROUP, table.concat(sizes, " x "))
  end
  return sizes
end

local function check_op(caller, op)
  if type(op) == "string" then check.value(caller, "option 'op'", op, OPS) end
  for k = 1, type(op) == "table" and list_length(caller, "option 'op'", op) or 0 do
    check.value(caller, ("item %d of option 'op'"):format(k), op[k], OPS)
  end
end

local function check_init(caller, init)
  local values = type(init) == "table" and init or { init }
  for k = 1, list_length(caller, "option 'init'", values) do
    local kind, shown = type(values[k]), check.describe(values[k])
    if kind ~= "number" and kind ~= "boolean" and shown ~= "a complex number" then
      check.raise("%s: option 'init' must hold numbers, booleans or complex numbers, not %s", caller, shown)
    end
  end
end

local function check_reduction(caller, op, init, group)
  if op == nil and init == nil and caller ~= "parallel_reduce" then return end
  if caller == "parallel_for" then
    check.raise("%s: option '%s' belongs to a reduction; use ts.parallel_reduce", caller, op and "op" or "init")
  end
  if group then check.raise("%s: a reduction cannot have option 'group'", caller) end
  check_op(caller, op)
  if init ~= nil then
    check_init(caller, init)
  elseif type(op) == "function" then
    check.raise("%s: a function as 'op' needs option 'init', the value to start from", caller)
  end
  if type(op) == "table" and type(init) == "table" and #op ~= #init then
    check.raise("%s: option 'op' lists %d names, but 'init' lists %d values", caller, #op, #init)
  end
end

---Checks a launch's first argument.
---@param caller "parallel_for"|"parallel_reduce"|"explain"
---@param value any
---@return tessera.ParsedRange
function range.parse(caller, value)
  if type(check.value(caller, "the range", value, "integer|table")) == "number" then value = { value } end
  local list, options = {}, {}
  for key, item in next, value do
    (type(key) == "string" and options or list)[key] = item
  end
  check.options(caller, options, OPTIONS)
  local dimensions = parse_dimensions(caller, list)
  check_reduction(caller, options.op, options.init, options.group)
  if options.future and caller == "parallel_for" then
    check.raise("%s: option 'future' belongs to a reduction; use sync = false", caller)
  end
  return {
    dimensions = dimensions,
    group = options.group and parse_group(caller, options.group, #dimensions),
    independent = options.independent or false,
    op = options.op,
    init = options.init,
    stream = options.stream,
    async = options.sync == false,
    waits = options.sync == true,
    future = options.future,
    tune = options.tune,
  }
end

return range
