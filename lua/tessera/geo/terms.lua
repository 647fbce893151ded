-- Reads the option `covariance` into a checked list of terms, whose sum it is.
local check = require("tessera.check")
local tables = require("tessera.tables")

local terms = {}

---@alias tessera.geo.Family "matern"|"exponential"|"gaussian"|"powered_exponential"|"gneiting"
---@alias tessera.geo.Function fun(distance: number, p: table<string, number>, a: table, b: table): number

---@class tessera.geo.Term
---@field [1] tessera.geo.Family|tessera.geo.Function
---@field anisotropy "geometric"|"axes"?
---@field time boolean? false for a term that stays the same at all times
---@field parameters table? a function's: names, `name = start`, or `name = { start =, lower =, upper = }`

---@alias tessera.geo.Covariance tessera.geo.Family|tessera.geo.Function|tessera.geo.Term|table

terms.FAMILIES = { "matern", "exponential", "gaussian", "powered_exponential", "gneiting" }
terms.ANISOTROPIES = { "geometric", "axes" }
terms.MOST = 4

local TERM_OPTIONS = { anisotropy = terms.ANISOTROPIES, time = "boolean", parameters = "table" }
local LIMITS = { start = "number", lower = "number", upper = "number" }

local function read_parameter(caller, name, given)
  local what = ("parameter '%s'"):format(name)
  check.value(caller, what, given, "number|table")
  given = type(given) == "number" and { start = given } or check.options(caller .. ": " .. what, given, LIMITS)
  local start, lower, upper = given.start, given.lower or -math.huge, given.upper or math.huge
  if name == "nugget" then
    check.raise("%s: the nugget is added to every covariance; leave it out of the function's parameters", caller)
  elseif lower >= upper then
    check.raise("%s: the lower bound of %s (%s) must be below the upper (%s)", caller, what, lower, upper)
  elseif start and (start < lower or start > upper or math.abs(start) == math.huge) then
    check.raise("%s: the start of %s (%s) must be finite, and within its bounds", caller, what, start)
  end
  return { start = start, lower = given.lower, upper = given.upper }
end

local function read_parameters(caller, given)
  if not given then
    local example = 'parameters = { "variance", "range" }'
    check.raise("%s: a covariance function needs the names of its parameters, as in %s", caller, example)
  end
  local all = {}
  for key, value in next, given do
    local listed = type(key) ~= "string"
    local name = check.value(caller, "a parameter's name", listed and value or key, "string")
    if all[name] then check.raise("%s: the parameter '%s' is named twice", caller, name) end
    all[name] = read_parameter(caller, name, listed and {} or value)
  end
  return all
end

local function read_term(caller, given, defaults)
  local options = tables.merged(type(given) == "table" and given or { given })
  local family = check.value(caller, "a covariance", options[1], "string|function")
  if options[2] then check.raise("%s: a term of a covariance has one family, and a sum has no options", caller) end
  options[1] = nil
  check.options(caller .. ": covariance", options, TERM_OPTIONS)
  if type(family) == "function" then
    if options.anisotropy or options.time ~= nil then
      check.raise("%s: a covariance function takes only the option 'parameters'", caller)
    end
    return { family, parameters = read_parameters(caller, options.parameters or defaults.parameters) }
  end
  check.value(caller, "option 'covariance'", family, terms.FAMILIES)
  if options.parameters then check.raise("%s: option 'parameters' is for a covariance function", caller) end
  local term = { family, anisotropy = options.anisotropy or defaults.anisotropy }
  if options.time == false then term.time = false end
  return term
end

local function is_sum(given)
  if type(given) ~= "table" then return false end
  for key in next, given do
    if math.type(key) ~= "integer" or key < 1 or key > #given then return false end
  end
  return true
end

---@param caller string
---@param options { covariance: tessera.geo.Covariance?, anisotropy: string?, parameters: table? }
---@return tessera.geo.Term[]
function terms.read(caller, options)
  local given = options.covariance or "matern"
  local sum, list, kinds = is_sum(given) and given or { given }, {}, {}
  if #sum < 1 or #sum > terms.MOST then
    check.raise("%s: a covariance is a sum of 1 to %d terms, not %d", caller, terms.MOST, #sum)
  end
  for position = 1, #sum do
    list[position] = read_term(caller, sum[position], options)
    kinds[type(list[position][1])] = true
  end
  if options.parameters and not kinds["function"] then
    check.raise("%s: option 'parameters' is for a covariance function", caller)
  elseif options.anisotropy and not kinds.string then
    check.raise("%s: option 'anisotropy' is not for a covariance function, which can read both sites", caller)
  end
  return list
end

local TITLES = {
  matern = "Matérn",
  exponential = "exponential",
  gaussian = "Gaussian",
  powered_exponential = "powered exponential",
  gneiting = "Gneiting",
}

---@param list tessera.geo.Term[]
---@return string
function terms.title(list)
  local titles = {}
  for position, term in ipairs(list) do
    local adjectives = (term.anisotropy and "anisotropic " or "") .. (term.time == false and "steady " or "")
    titles[position] = adjectives .. (TITLES[term[1]] or "user-defined")
  end
  return table.concat(titles, " + ")
end

return terms
