-- Checks parameters that users give by name, and puts them in a covariance's slots.
local check = require("tessera.check")

local parameters = {}

---The names depend on the covariance; model.parameters lists them.
---@class tessera.geo.Parameters: { [string]: number }
---@field variance number? of the noise-free field
---@field range number? in the coordinates' unit, or in km on the sphere
---@field smoothness number? Matérn's
---@field nugget number? the variance of the measurement noise

local function check_one(caller, what, slot, value, option)
  check.value(caller, what, value, "number")
  local may_be_zero = slot.role == "noise" or option == "lower"
  if slot.role ~= "number" and (value < 0 or (value == 0 and not may_be_zero)) then
    check.raise("%s: %s must be %s, not %s", caller, what, may_be_zero and "zero or positive" or "positive", value)
  elseif value == math.huge and option ~= "upper" or value == -math.huge and option ~= "lower" then
    check.raise("%s: %s must be finite", caller, what)
  elseif slot.least and value < slot.least then
    check.raise("%s: %s must be at least %s, not %s", caller, what, slot.least, value)
  elseif slot.most and value > slot.most then
    check.raise("%s: %s must be at most %s, not %s", caller, what, slot.most, value)
  end
  return value
end

local function has_fixed_smoothness(layout)
  return layout.slots[layout.summands[1].smoothness or 0] and layout.slots[layout.summands[1].smoothness].constant
end

-- Some parameters, by slot. `option` names the option that they came in, if any.
local function check_some(caller, layout, given, option)
  local placed = {}
  for name, value in next, given or {} do
    local implied = name == "smoothness" and has_fixed_smoothness(layout)
    if not implied then
      local position = layout.position[check.value(caller, "a parameter's name", name, layout.names)]
      local what = option and ("%s.%s"):format(option, name) or name
      placed[position] = check_one(caller, what, layout.slots[position], value, option)
    elseif value ~= implied then
      check.raise('%s: the %s covariance has no smoothness; use covariance = "matern"', caller, layout.terms[1][1])
    end
  end
  return placed
end

---All the parameters, as the core takes them.
---@param caller string
---@param layout tessera.geo.Layout
---@param given tessera.geo.Parameters
---@return number[]
function parameters.complete(caller, layout, given)
  local all = check_some(caller, layout, check.value(caller, "the parameters", given, "table"))
  for position, slot in ipairs(layout.slots) do
    all[position] = all[position] or slot.constant or slot.role == "noise" and 0
    if not all[position] then
      local listed = table.concat(layout.names, ", ")
      check.raise("%s: the parameter '%s' is missing (parameters: %s)", caller, slot.name, listed)
    end
  end
  return all
end

---A fit's start and bounds by slot. A fixed parameter has equal bounds.
---@param layout tessera.geo.Layout
---@param options table
---@return table<integer, number> start
---@return table<integer, number> lower
---@return table<integer, number> upper
function parameters.constraints(layout, options)
  local function option(name) return (check_some("fit", layout, options[name], name)) end
  local fixed, start, lower, upper = option("fixed"), option("start"), option("lower"), option("upper")
  for p, slot in ipairs(layout.slots) do
    fixed[p], lower[p], upper[p] = fixed[p] or slot.constant, lower[p] or slot.least, upper[p] or slot.most
    local name, value = slot.name, fixed[p] or start[p]
    local low, high = lower[p] or slot.role == "number" and -math.huge or 0, upper[p] or math.huge
    if low > high then
      check.raise("fit: lower.%s (%s) is above upper.%s (%s)", name, low, name, high)
    elseif value and (value < low or value > high) then
      local kind = fixed[p] and "fixed" or "start"
      check.raise("fit: %s.%s (%s) is outside its bounds, %s to %s", kind, name, value, low, high)
    end
    if fixed[p] then
      start[p], lower[p], upper[p] = nil, fixed[p], fixed[p]
    end
  end
  return start, lower, upper
end

return parameters
