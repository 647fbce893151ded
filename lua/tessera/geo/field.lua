-- The options that a model and a simulation share: what a field is, and where it lies.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local frame = require("tessera.frame")
local rows = require("tessera.geo.rows")
local terms = require("tessera.geo.terms")

local field = {}

---@class tessera.geo.FieldOptions
---@field coords string|string[]? 1 to 3 columns; by default lon and lat, or x, y and z
---@field value string|string[]? one column or two; "value" by default
---@field covariance tessera.geo.Covariance?
---@field anisotropy "geometric"|"axes"?
---@field parameters table? those of a covariance function
---@field distance "euclidean"|"sphere"?
---@field time string? the column of times
---@field replicate string? the column that labels independent copies of the field
---@field noise string|string[]? the column of each value's known noise variance
---@field transform "tukey"?

field.TRANSFORMS = { "tukey" }

---Adds their kinds to a list of known options.
---@param known table
---@return table
function field.with_options(known)
  known.coords, known.value, known.noise = "table|string", "table|string", "table|string"
  known.covariance, known.anisotropy, known.parameters = "string|table|function", terms.ANISOTROPIES, "table"
  known.distance, known.time, known.replicate = { "euclidean", "sphere" }, "string", "string"
  known.transform = field.TRANSFORMS
  return known
end

local function spelt(caller, d, name) return name and select(2, frame.column(d, name, caller)) end

local function refuse_shared_columns(caller, state)
  local roles = {}
  for _, role in ipairs({ "values", "noise", "time", "replicate" }) do
    for _, name in ipairs(type(state[role]) == "table" and state[role] or { state[role] }) do
      if roles[name] and roles[name] .. role ~= "noisenoise" then
        check.raise("%s: column '%s' is named twice, for the %s and the %s", caller, name, roles[name], role)
      end
      roles[name] = role
    end
  end
  return roles
end

---The start of a model's state.
---@param caller string
---@param d tessera.Frame
---@param options tessera.geo.FieldOptions
---@param has_values boolean whether the frame has them already
---@return table
function field.read(caller, d, options, has_values)
  local state = { terms = terms.read(caller, options), transform = options.transform, covariates = {} }
  state.values = rows.names(caller, "value", options.value or "value")
  state.noise = options.noise and rows.names(caller, "noise", options.noise) or {}
  if options.noise and #state.noise ~= #state.values then
    check.raise("%s: option 'noise' must name as many columns as 'value'", caller)
  elseif options.transform and (options.noise or state.values[2]) then
    check.raise("%s: a transform is for one column of values, without known noise", caller)
  end
  for which, name in ipairs(state.values) do
    state.values[which] = has_values and spelt(caller, d, name) or name
    state.noise[which] = spelt(caller, d, state.noise[which])
  end
  state.time, state.replicate = spelt(caller, d, options.time), spelt(caller, d, options.replicate)
  state.labels = state.replicate and rows.labels(caller, d, state.replicate)
  state.space = columns.space(caller, d, options, refuse_shared_columns(caller, state))
  for _, name in ipairs(state.space.names) do
    if name == state.time then check.raise("%s: column '%s' is the time; leave it out of coords", caller, name) end
  end
  return state
end

return field
