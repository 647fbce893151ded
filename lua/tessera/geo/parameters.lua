-- The covariance families, and the checking of their parameters.
local check = require("tessera.check")

local parameters = {}

---@class tessera.geo.Parameters
---@field variance number? of the noise-free field
---@field range number? in the coordinates' unit, or in km on the sphere
---@field smoothness number? Matérn only
---@field nugget number? the variance of the measurement noise

---@alias tessera.geo.Covariance "matern"|"exponential"|"gaussian"

parameters.NAMES = { "variance", "range", "smoothness", "nugget" }
parameters.COVARIANCES = { "matern", "exponential", "gaussian" }

-- The other families are Matérn's at one smoothness.
local SMOOTHNESS = { exponential = 0.5, gaussian = math.huge }

---@param covariance tessera.geo.Covariance
---@return string[]
function parameters.names(covariance)
  return SMOOTHNESS[covariance] and { "variance", "range", "nugget" } or parameters.NAMES
end

local function check_one(caller, what, name, value, is_bound)
  check.value(caller, what, value, "number")
  local may_be_zero = name == "nugget" or is_bound == "lower"
  if value < 0 or (value == 0 and not may_be_zero) then
    check.raise("%s: %s must be %s, not %s", caller, what, may_be_zero and "zero or positive" or "positive", value)
  elseif value == math.huge and is_bound ~= "upper" then
    check.raise("%s: %s must be finite", caller, what)
  end
  return value
end

-- A checked copy of some parameters. `option` names the option that they came in, if any.
local function check_some(caller, covariance, given, option)
  local copy = {}
  for name, value in next, given or {} do
    if name == "smoothness" and SMOOTHNESS[covariance] then
      if value ~= SMOOTHNESS[covariance] then
        check.raise('%s: the %s covariance has no smoothness; use covariance = "matern"', caller, covariance)
      end
    else
      check.value(caller, "a parameter's name", name, parameters.names(covariance))
      copy[name] = check_one(caller, option and ("%s.%s"):format(option, name) or name, name, value, option)
    end
  end
  return copy
end

---All four parameters, as the core takes them.
---@param caller string
---@param covariance tessera.geo.Covariance
---@param given tessera.geo.Parameters
---@return tessera.geo.Parameters
function parameters.complete(caller, covariance, given)
  local all = check_some(caller, covariance, check.value(caller, "the parameters", given, "table"))
  all.nugget = all.nugget or 0
  all.smoothness = all.smoothness or SMOOTHNESS[covariance]
  for _, name in ipairs(parameters.NAMES) do
    if not all[name] then check.raise("%s: the parameter '%s' is missing", caller, name) end
  end
  return all
end

---A fit's start and bounds, in which a fixed parameter has equal bounds.
---@param covariance tessera.geo.Covariance
---@param options table
---@return tessera.geo.Parameters start
---@return tessera.geo.Parameters lower
---@return tessera.geo.Parameters upper
function parameters.constraints(covariance, options)
  local function option(name) return (check_some("fit", covariance, options[name], name)) end
  local fixed, start, lower, upper = option("fixed"), option("start"), option("lower"), option("upper")
  fixed.smoothness = fixed.smoothness or SMOOTHNESS[covariance]
  for _, name in ipairs(parameters.NAMES) do
    local low, high, value = lower[name] or 0, upper[name] or math.huge, fixed[name] or start[name]
    if low > high then
      check.raise("fit: lower.%s (%s) is above upper.%s (%s)", name, low, name, high)
    elseif value and (value < low or value > high) then
      local kind = fixed[name] and "fixed" or "start"
      check.raise("fit: %s.%s (%s) is outside its bounds, %s to %s", kind, name, value, low, high)
    end
    if fixed[name] then
      start[name], lower[name], upper[name] = nil, fixed[name], fixed[name]
    end
  end
  return start, lower, upper
end

return parameters
