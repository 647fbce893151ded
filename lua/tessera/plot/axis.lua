-- Axes: their ranges, and round numbers to mark on them.
local check = require("tessera.check")
local core = require("tessera.core.plot")

local axis = {}

---@class tessera.plot.Axis
---@field [1] number where it starts; a logarithm on a log axis
---@field [2] number where it ends
---@field [3] boolean whether it is a log axis
---@field label string?
---@field names string[]? of the categories at 1, 2, ...
---@field marks number[]? the values that deserve ticks, if there is room for all
---@field whole boolean? whether only whole numbers deserve ticks
---@field unplaced integer how many values are infinite, or not positive on a log axis

local LARGEST = 0x1.fffffffffffffp1023 -- of the finite numbers
axis.LARGEST = LARGEST
local FINEST, SMALLEST = 1e-14, 1e-305 -- a narrower range, relative or absolute, has no room for ticks

local function is_point(from, to)
  return math.abs(to / 2 - from / 2) <= math.max(FINEST * math.abs(from), SMALLEST)
end

---A range that has some width: the given one, or one around it if it is a single value or empty.
---@param from number
---@param to number
---@param log boolean whether the ends are logarithms
---@return number from
---@return number to
function axis.widen(from, to, log)
  if from > to then return 0, 1 end
  if not is_point(from, to) then return from, to end
  local half = log and 0.5 or math.abs(from) > 1e3 * SMALLEST and math.abs(from) / 10 or 1
  return math.max(from - half, -LARGEST), math.min(to + half, LARGEST)
end

local function limit(caller, option, value, log)
  if not value then return nil end
  check.value(caller, ("each end of '%s'"):format(option), value, "number")
  if math.abs(value) == math.huge or log and value <= 0 then
    check.raise("%s: '%s' must be finite%s, but has %s", caller, option, log and " and positive" or "", value)
  end
  return log and math.log(value, 10) or value + 0.0
end

local function limits(caller, option, given, log)
  for key in pairs(given) do
    if key ~= 1 and key ~= 2 then check.raise("%s: option '%s' must be {from, to}", caller, option) end
  end
  return limit(caller, option, given[1], log), limit(caller, option, given[2], log)
end

---@class tessera.plot.AxisData
---@field [integer] tessera.Array the values to make room for
---@field label string?
---@field names string[]?
---@field margin number? the share of the range to add at each end

---The axis for some data, under the options <letter>lim, <letter>label and log<letter>.
---@param caller string
---@param letter "x"|"y"|"c"
---@param options table
---@param data tessera.plot.AxisData
---@return tessera.plot.Axis
function axis.new(caller, letter, options, data)
  local log, low, high, unplaced = options["log" .. letter] or false, math.huge, -math.huge, 0
  if log and data.names then check.raise("%s: 'log%s' needs numbers, but that axis has names", caller, letter) end
  for _, values in ipairs(data) do
    local least, most, count = core.extent(values, log)
    low, high, unplaced = math.min(low, least), math.max(high, most), unplaced + count
  end
  if log and low <= high then
    low, high = math.log(low, 10), math.log(high, 10)
  end
  low, high = axis.widen(low, high, log)
  local margin = (high / 2 - low / 2) * (2 * (data.margin or 0))
  low, high = math.max(low - margin, -LARGEST), math.min(high + margin, LARGEST)
  if data.names then
    low, high = 0.5, math.max(#data.names, 1) + 0.5
  end
  local from, to = limits(caller, letter .. "lim", options[letter .. "lim"] or {}, log)
  if from and not to and (from > high or is_point(from, high)) then high = select(2, axis.widen(from, from, log)) end
  if to and not from and (to < low or is_point(low, to)) then low = axis.widen(to, to, log) end
  from, to = from or low, to or high
  if is_point(from, to) then check.raise("%s: the ends of '%slim' must differ", caller, letter) end
  local label = options[letter .. "label"] or data.label
  return { from, to, log, label = label ~= "" and label or nil, names = data.names, unplaced = unplaced }
end

---How far along the axis a value lies: 0 at its start and 1 at its end.
---@param a tessera.plot.Axis
---@param value number
---@return number
function axis.fraction(a, value)
  return ((a[3] and math.log(value, 10) or value) / 2 - a[1] / 2) / (a[2] / 2 - a[1] / 2)
end

local function decimal(digits, exponent)
  return tonumber(("%de%d"):format(digits, exponent)) or 0
end

---The least step of 1, 2 or 5 times a power of ten that cuts a range into at most `count` parts.
---@param low number
---@param high number
---@param count integer
---@return integer digit
---@return integer exponent
function axis.step(low, high, count)
  local least = math.min((high / 2 - low / 2) / count * 2, 1e308) * (1 - 1e-9)
  local exponent = math.floor(math.log(least, 10))
  for _, digit in ipairs({ 1, 2, 5 }) do
    if decimal(digit, exponent) >= least then return digit, exponent end
  end
  return 1, exponent + 1
end

---The multiples of a step from the last at or below `low` to the first at or above `high`, each the
---number nearest to its decimal value.
---@param low number
---@param high number
---@param digit integer
---@param exponent integer
---@return number[]
function axis.multiples(low, high, digit, exponent)
  local step, values = decimal(digit, exponent), {}
  for k = math.floor(low / step) - 1, math.ceil(high / step) + 1 do
    local value = math.max(-LARGEST, math.min(decimal(k * digit, exponent), LARGEST))
    if value <= low then values = {} end
    values[#values + 1] = value
    if value >= high then break end
  end
  return values
end

local function scientific(value, decimals)
  if value == 0 then return "0" end
  return (("%." .. decimals .. "e"):format(value):gsub("%.?0*e%+?(%-?)0*(%d)", "e%1%2"))
end

local function linear_ticks(low, high, count, whole)
  local digit, exponent = axis.step(low, high, count)
  if whole and exponent < 0 then
    digit, exponent = 1, 0
  end
  local magnitude = math.floor(math.log(math.max(-low, high), 10))
  local plain = magnitude >= -4 and (magnitude < 6 or magnitude < 15 and exponent < 3)
  local ticks = {}
  for _, value in ipairs(axis.multiples(low, high, digit, exponent)) do
    if value >= low and value <= high and math.abs(value) < LARGEST then
      local label = plain and ("%." .. math.max(0, -exponent) .. "f"):format(value)
      ticks[#ticks + 1] = { value = value, label = label or scientific(value, math.max(0, magnitude - exponent)) }
    end
  end
  return ticks
end

-- The ticks at these digits times every stride-th power of ten, between two logarithms.
local function powers(low, high, digits, stride)
  local ticks, plain = {}, low > -4 and high < 6
  for exponent = math.floor(low / stride) * stride, math.ceil(high), stride do
    for _, digit in ipairs(digits) do
      local value = decimal(digit, exponent)
      local place = math.log(value, 10)
      if place >= low - 1e-12 and place <= high + 1e-12 then
        ticks[#ticks + 1] = { value = value, label = plain and ("%g"):format(value) or digit .. "e" .. exponent }
      end
    end
  end
  return ticks
end

local function log_ticks(low, high, count)
  if high - low < 1 then
    local from, to = axis.widen(10 ^ low, math.min(10 ^ high, LARGEST), false)
    return linear_ticks(from, to, count)
  end
  for _, digits in ipairs(high - low < 4 and { { 1, 2, 5 }, { 1, 3 } } or {}) do
    local ticks = powers(low, high, digits, 1)
    if #ticks <= count + 1 then return ticks end
  end
  local digit, exponent = axis.step(low, high, count)
  return powers(low, high, { 1 }, math.max(1, math.floor(decimal(digit, exponent))))
end

local function named_ticks(names, count)
  local ticks = {}
  for position = 1, #names, math.max(1, math.ceil(#names / count)) do
    ticks[#ticks + 1] = { value = position, label = names[position] }
  end
  return ticks
end

local function marked_ticks(marks)
  local ticks = {}
  for i, value in ipairs(marks) do
    ticks[i] = { value = value, label = ("%.7g"):format(value) }
    if i > 1 and ticks[i].label == ticks[i - 1].label then return nil end
  end
  return ticks
end

---Ticks that cut the axis into about `count` parts, or fewer.
---@param a tessera.plot.Axis
---@param count integer
---@return { value: number, label: string, at: number }[] # `at` is the fraction of the axis
function axis.ticks(a, count)
  local low, high = math.min(a[1], a[2]), math.max(a[1], a[2])
  local all = a.names and named_ticks(a.names, count)
    or a.marks and #a.marks <= count and marked_ticks(a.marks)
    or a[3] and log_ticks(low, high, count)
    or linear_ticks(low, high, count, a.whole)
  local ticks = {}
  for _, tick in ipairs(all) do
    tick.at = axis.fraction(a, tick.value)
    if tick.at > -1e-9 and tick.at < 1 + 1e-9 then ticks[#ticks + 1] = tick end
  end
  return ticks
end

return axis
