-- What kriging loses under a wrong covariance: MLOE and MMOM.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local core = require("tessera.core.geo_statistics")
local kriging = require("tessera.core.geo")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")
local parameters = require("tessera.geo.parameters")
local rows = require("tessera.geo.rows")
local targets = require("tessera.geo.targets")
local terms = require("tessera.geo.terms")

---@class tessera.geo.EfficiencyOptions: tessera.geo.Accuracy
---@field covariance tessera.geo.Covariance? the true one, with these two; by default the model's
---@field anisotropy "geometric"|"axes"?
---@field parameters table?
---@field reference "exact"|"tlr"? the method that finds the best predictions
---@field value string? the one of two variables to judge

---@class tessera.geo.Efficiency
---@field mloe number the mean of `loe`
---@field mmom number the mean of `mom`
---@field loe tessera.Array for each target, the actual mean square error over the least possible, less 1
---@field mom tessera.Array the variance that kriging claims over its actual mean square error, less 1

local CALLER = "efficiency"
local OPTIONS = models.with_accuracy({ reference = { "exact", "tlr" }, value = "string" })
OPTIONS.covariance, OPTIONS.anisotropy, OPTIONS.parameters = "string|table|function", terms.ANISOTROPIES, "table"

-- A part of the values' variance. A target that is known better than this lies on an observation without noise.
local LEAST_ERROR = 1e-11

local function true_model(model, state, options)
  if options.covariance then return models.vary(CALLER, state, { terms = terms.read(CALLER, options) }) end
  if options.anisotropy or options.parameters then
    check.raise("%s: the options 'anisotropy' and 'parameters' need the true 'covariance'", CALLER)
  end
  return model
end

-- The least, the actual and the claimed mean square errors.
local function find_errors(model, params, actual, truth, places, options)
  local state = models.state_of(CALLER, actual)
  local handle, all = state.auto_handle, parameters.complete(CALLER, state.layout, truth)
  local best = { method = options.reference or (options.method or "exact") == "exact" and "exact" or "tlr" }
  best.tile, best.grid = options.tile, options.grid
  local least = models.evaluate(CALLER, core.actual_errors, actual, truth, best, places, handle, all)
  local errors = models.evaluate(CALLER, core.actual_errors, model, params, options, places, handle, all)
  return least, errors, select(3, models.evaluate(CALLER, kriging.predict, model, params, options, places, true))
end

---@param model tessera.geo.Model
---@param params tessera.geo.Parameters
---@param truth tessera.geo.Parameters
---@param where tessera.Frame|table
---@param options? tessera.geo.EfficiencyOptions
---@return tessera.geo.Efficiency
return function(model, params, truth, where, options)
  local state = models.state_of(CALLER, model)
  options = models.check_options(CALLER, options, OPTIONS, #state.values)
  if state.transform then check.raise("%s: a Tukey field's predictions are not linear, so they have none", CALLER) end
  if state.values[2] and not options.value then check.raise("%s: name one variable with the option 'value'", CALLER) end
  local which = targets.suffixes(CALLER, state, options.value)[1] and 1 or 2
  parameters.complete(CALLER, state.layout, params)
  local places, complete = rows.places(CALLER, columns.as_frame(CALLER, where), state)
  if maths.sum(complete) == 0 then check.raise("%s: at least one complete target is needed", CALLER) end
  places = rows.for_core(state, rows.take(places, complete))
  local errors = { find_errors(model, params, true_model(model, state, options), truth, places, options) }
  for position, all in ipairs(errors) do
    errors[position] = rows.spread(rows.of_variable(state, all, which), complete)
  end
  local least, actual, claimed = table.unpack(errors)
  local values = state.data.values[which][2]
  local counted = maths.gt(least, LEAST_ERROR * values:take(maths.isfinite(values)):std() ^ 2)
  if maths.sum(counted) == 0 then check.raise("%s: the observations leave no doubt at any target", CALLER) end
  local loe, mom = maths.where(counted, actual / least - 1, 0 / 0), maths.where(counted, claimed / actual - 1, 0 / 0)
  return { mloe = loe:take(counted):mean(), mmom = mom:take(counted):mean(), loe = loe, mom = mom }
end
