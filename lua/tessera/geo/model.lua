-- A Gaussian random field and its observations: likelihood, fit and prediction.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local core = require("tessera.core.geo")
local covariance = require("tessera.geo.covariance")
local field = require("tessera.geo.field")
local fits = require("tessera.geo.fit")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local parameters = require("tessera.geo.parameters")
local rows = require("tessera.geo.rows")
local tables = require("tessera.tables")
local targets = require("tessera.geo.targets")
local terms = require("tessera.geo.terms")

local models = {}

---@class tessera.geo.Accuracy
---@field precision string? "auto" (the default), "f64", "f32", or bands such as "10D:30S:60H"
---@field tolerance number? in log-likelihood; 0.01 by default
---@field method "exact"|"tlr"|"vecchia"?
---@field neighbours integer? under "vecchia"; by default 30 for each variable
---@field tile integer? the tiles' order
---@field grid integer[]? the rows and columns of ranks
---@field lookahead integer? the steps by which a panel is factored early
---@field placement tessera.Placement? the device of each tile

---@class tessera.geo.Report
---@field error number a bound on the log-likelihood's error
---@field least_error number the part of it that no precision avoids
---@field tolerance number
---@field share table<string, number> the fraction of the matrix stored in each type
---@field updates table<string, number> the fraction of the updates made in each arithmetic
---@field factorizations integer above 1 if the precision had to be raised
---@field tile integer
---@field stored number? under "tlr": the numbers that the factor holds, over a dense one's

---@class tessera.geo.Model
---@field n integer the values that are used
---@field dropped integer the rows that had a missing value
---@field covariance tessera.geo.Covariance
---@field distance "euclidean"|"sphere"
---@field coords string[]
---@field value string|string[]
---@field parameters string[] the names of the covariance's
---@field time string?
---@field replicates integer? how many there are
---@field terms string[] of the trend
---@field last tessera.geo.Report? on the latest call
local Model = { __name = "model" }
Model.__index = Model

local states, state_of = check.private_states("model:%s(...)")
models.state_of = state_of

models.METHODS = { "exact", "tlr", "vecchia" }
local USUAL_NEIGHBOURS = 30

local function with_accuracy(known)
  known.precision, known.tolerance, known.method, known.tile = "string", "number", models.METHODS, "integer"
  known.grid, known.lookahead, known.placement, known.neighbours = "table", "integer", "function", "integer"
  return known
end

models.with_accuracy = with_accuracy

local LOGLIK_OPTIONS = with_accuracy({ reml = "boolean" })
local PREDICT_OPTIONS = with_accuracy({ variance = "boolean", value = "string" })
local FIT_OPTIONS = with_accuracy({ reml = "boolean", checkpoint = "string" })
FIT_OPTIONS.fixed, FIT_OPTIONS.start, FIT_OPTIONS.lower, FIT_OPTIONS.upper = "table", "table", "table", "table"

---Fills in the defaults of the method that checked options name.
---@param caller string
---@param options table
---@param variables integer
---@return table
function models.for_method(caller, options, variables)
  if options.method == "vecchia" then
    return tables.merged({ neighbours = variables * USUAL_NEIGHBOURS }, options)
  end
  if options.neighbours then check.raise([[%s: option 'neighbours' is for method = "vecchia"]], caller) end
  return options
end

---@param caller string
---@param options table?
---@param known table
---@param variables integer
---@return table
function models.check_options(caller, options, known, variables)
  return models.for_method(caller, check.options(caller, options, known), variables)
end

local function describe_repeat(state)
  local first, second = rows.describe(state, state.repeated[1]), rows.describe(state, state.repeated[2])
  return first == second and "two copies of " .. first or first .. " and " .. second
end

local function refuse_repeats(caller, state, nugget)
  if nugget ~= 0 or not state.repeated[1] then return end
  check.raise(
    "%s: the covariance matrix is not positive definite: %s are the same site, so the nugget cannot be 0",
    caller,
    describe_repeat(state)
  )
end

local function is_auto(options) return (options.precision or "auto"):lower() == "auto" end
local function is_exact(options) return (options.method or "exact") == "exact" end

-- "auto" has an order of the sites of its own, so the core may hold the data twice.
local function handle_for(state, options)
  if is_auto(options) or not is_exact(options) then return state.auto_handle end
  state.plain_handle = state.plain_handle or state.new_handle(false)
  return state.plain_handle
end

-- At the limit of f64, the plain order of the sites rounds less, and may succeed where that of "auto" did not.
local function may_do_better(caller, report)
  if not report then return true end
  return caller == "loglik" and report.error > report.tolerance and report.least_error <= report.tolerance
end

---Raises the core's refusal of a covariance matrix.
---@param caller string
---@param state table
---@param advice string
---@param row integer the core's, or 0
function models.refuse_matrix(caller, state, advice, row)
  local place = row > 0 and " at " .. rows.describe(state, row) or ""
  check.raise("%s: the covariance matrix is not positive definite%s: %s", caller, place, advice)
end

---Calls a function of the core at given parameters, and keeps its report.
---@param caller string
---@param compute function
---@param model tessera.geo.Model
---@param given tessera.geo.Parameters
---@param options table
---@return any ...
function models.evaluate(caller, compute, model, given, options, ...)
  local state = states[model]
  local all = parameters.complete(caller, state.layout, given)
  refuse_repeats(caller, state, all[covariance.NUGGET])
  model.last = nil
  local report, first, second, third = compute(handle_for(state, options), all, options, ...)
  if is_auto(options) and is_exact(options) and may_do_better(caller, report) then
    local spent = report and report.factorizations or 1
    options = tables.merged(options, { precision = "f64" })
    report, first, second, third = compute(handle_for(state, options), all, options, ...)
    if report then report.factorizations = report.factorizations + spent end
  end
  if not report then models.refuse_matrix(caller, state, first, second) end
  model.last = report
  return first, second, third
end

---@class tessera.geo.LoglikOptions: tessera.geo.Accuracy
---@field reml boolean? the restricted likelihood, of what the trend cannot explain

---The log-likelihood, with the trend at its best for these parameters.
---@param params tessera.geo.Parameters
---@param options? tessera.geo.LoglikOptions
---@return number
function Model:loglik(params, options)
  local state = state_of("loglik", self)
  options = models.check_options("loglik", options, LOGLIK_OPTIONS, #state.values)
  return (models.evaluate("loglik", core.loglik, self, params, options))
end

-- Repeats that agree exactly show no noise, so the likelihood grows without limit as the nugget vanishes.
local function blame_copies(state, fit, result)
  local nugget, variance = result[covariance.NUGGET], result[covariance.VARIANCE]
  if not state.repeated.agree or nugget.value > 1e-4 * variance.value then return end
  if fit.converged and nugget.standing ~= "precision" then return end
  fit.converged = false
  fit.reason = ("%s have the same site and value, %s"):format(
    describe_repeat(state),
    "so the likelihood rises without limit as the nugget falls; remove the copies, or fix the nugget"
  )
end

---@class tessera.geo.FitOptions: tessera.geo.LoglikOptions
---@field fixed tessera.geo.Parameters?
---@field start tessera.geo.Parameters?
---@field lower tessera.geo.Parameters?
---@field upper tessera.geo.Parameters?
---@field checkpoint string? a file that records the search, from which the same fit resumes

---Estimates the parameters by maximum likelihood.
---@param options? tessera.geo.FitOptions
---@return tessera.geo.Fit
function Model:fit(options)
  local state = state_of("fit", self)
  options = models.check_options("fit", options, FIT_OPTIONS, #state.values)
  local start, lower, upper = parameters.constraints(state.layout, options)
  refuse_repeats("fit", state, upper[covariance.NUGGET])
  self.last = nil
  local report, result = core.fit(handle_for(state, options), start, lower, upper, options)
  self.last = report
  covariance.settle_angles(state.layout, result, function(p) return not lower[p] and not upper[p] end)
  local fit = fits.new(self, state.layout, result, options)
  if (lower[covariance.NUGGET] or 0) == 0 then blame_copies(state, fit, result) end
  return fit
end

---@class tessera.geo.PredictOptions: tessera.geo.Accuracy
---@field variance boolean? false leaves out the variances, which cost far more than the means
---@field value string? the one of two variables to predict

---Kriging. A target with a missing coordinate or covariate gets NaN.
---@param params tessera.geo.Parameters
---@param where tessera.Frame|table
---@param options? tessera.geo.PredictOptions
---@return tessera.Frame predictions the coordinates, mean, variance and noise
function Model:predict(params, where, options)
  local state = state_of("predict", self)
  options = models.check_options("predict", options, PREDICT_OPTIONS, #state.values)
  local with_variances = options.variance ~= false or state.transform ~= nil
  local function krige(places)
    return models.evaluate("predict", core.predict, self, params, options, places, with_variances)
  end
  return (targets.predict(state, where, options, krige))
end

---Draws of the field at the targets, given the observations.
---@param params tessera.geo.Parameters
---@param where tessera.Frame|table
---@param options? tessera.geo.DrawOptions
---@return tessera.Array draws a row for each target, and with the option `draws` a column for each draw
---@return tessera.Array? second the same for a second variable
function Model:simulate(params, where, options)
  local first, second = require("tessera.geo.conditional")(self, params, where, options)
  if second then return first, second end
  return first
end

---Predicts each fold of the rows from the others, at these parameters.
---@param params tessera.geo.Parameters
---@param options? tessera.geo.ValidationOptions
---@return tessera.Frame predictions fold, observed, mean, variance and noise, for each row of the model's data
function Model:cross_validate(params, options) return (require("tessera.geo.validation")(self, params, options)) end

---The empirical variogram of what least squares leaves of the values.
---@param options? tessera.geo.VariogramOptions
---@return tessera.Frame bins distance, semivariance and pairs; with `params`, also fitted
function Model:variogram(options) return (require("tessera.geo.variogram")(self, options)) end

---What kriging at `params` loses if the field has the parameters `truth`.
---@param params tessera.geo.Parameters
---@param truth tessera.geo.Parameters
---@param where tessera.Frame|table
---@param options? tessera.geo.EfficiencyOptions
---@return tessera.geo.Efficiency
function Model:efficiency(params, truth, where, options)
  return (require("tessera.geo.efficiency")(self, params, truth, where, options))
end

function Model:__tostring()
  local state = states[self]
  local kind = (state.transform and "Tukey g-and-h " or "") .. terms.title(state.terms)
  local remarks = { ("%d %s"):format(self.n, state.values[2] and "values" or "rows") }
  remarks[#remarks + 1] = self.replicates and ("in %d replicates"):format(self.replicates)
  remarks[#remarks + 1] = state.noise[1] and "with the known noise " .. table.concat(state.noise, " and ")
  local dropped = state.values[2] and "(%d rows dropped for missing values)" or "(%d more dropped for missing values)"
  remarks[#remarks + 1] = self.dropped > 0 and dropped:format(self.dropped) or nil
  return ("%s field of %s over %s%s, by %s; %s"):format(
    kind:gsub("^%l", string.upper),
    table.concat(state.values, " and "),
    table.concat(state.space.names, ", "),
    state.time and " and the time " .. state.time or "",
    self.distance == "sphere" and "chords on the sphere" or "Euclidean distance",
    table.concat(remarks, " ")
  )
end

local MODEL_OPTIONS = field.with_options({ data = "frame|table", trend = "table|string" })

local MOST_COVARIATES = 63
local TRENDS = { constant = true, linear = true, none = true }

local function read_trend(state, d, trend)
  local most = MOST_COVARIATES // #state.values
  if state.transform then
    if (trend or "constant") ~= "constant" then
      check.raise("model: a Tukey field has no trend but its parameter 'location'")
    end
    state.trend = "none"
  elseif type(trend) == "table" then
    if #trend > most then
      check.raise("model: a trend may have at most %d columns, not %d", most, #trend)
    elseif #trend == 0 and next(trend) then
      check.raise("model: a trend's columns must be a list of names")
    end
    state.covariates = table.move(trend, 1, #trend, 1, {})
  elseif trend and not TRENDS[trend] and pcall(frame.column, d, trend) then
    check.raise("model: a trend's columns go in a list, as trend = { %q }", trend)
  else
    state.trend = check.value("model", "option 'trend'", trend or "constant", check.sorted_keys(TRENDS))
  end
end

-- What a fit's start and steps are scaled by.
local function sample_of(caller, state)
  local sample = { variances = {} }
  for which, column in ipairs(state.data.values) do
    local values = state.values[2] and column[2]:take(maths.isfinite(column[2])) or column[2]
    sample.variances[which] = #values > 1 and values:std() ^ 2 or 0
    if state.values[2] and (#values < 2 or values:min() == values:max()) then
      check.raise("%s: column '%s' needs at least two different values", caller, column[1])
    end
    sample.median = state.transform and #values > 0 and values:quantile(0.5) or nil
  end
  return sample
end

local function trend_terms(state, for_core)
  local names = {}
  if state.trend ~= "none" then names[1] = state.values[2] and "constant_" .. state.values[1] or "constant" end
  for _, column in ipairs(for_core.covariates) do
    names[#names + 1] = column[1]
  end
  return names
end

local function shown_covariance(list)
  local first = list[1]
  if #list == 1 and not (first.anisotropy or first.parameters or first.time == false) then return first[1] end
  return terms.read("model", { covariance = list }) -- a copy
end

---The model of a checked state, whose `data` holds the rows that are kept.
---@param caller string
---@param state table
---@return tessera.geo.Model
function models.assemble(caller, state)
  state.layout = covariance.lay_out(caller, state, sample_of(caller, state))
  local for_core = rows.for_core(state, state.data)
  function state.new_handle(coarse_first, part, its_caller)
    local sphere, constant = state.space.east ~= nil, state.trend ~= "none"
    return core.model(its_caller or caller, part or for_core, state.layout, sphere, constant, coarse_first)
  end
  local handle, first, second, agree = state.new_handle(true)
  state.auto_handle, state.repeated = handle, { first, second, agree = agree }
  local model = setmetatable({
    n = #for_core.values[1][2],
    dropped = #state.complete - #state.data.values[1][2],
    covariance = shown_covariance(state.terms),
    parameters = { table.unpack(state.layout.names) },
    distance = state.space.distance,
    coords = { table.unpack(state.space.names) },
    time = state.time,
    replicates = state.labels and #state.labels,
    value = state.values[2] and { table.unpack(state.values) } or state.values[1],
    terms = trend_terms(state, for_core),
  }, Model)
  states[model] = state
  return model
end

---A model of the same data, but for some changes to its state.
---@param caller string
---@param state table
---@param changes table
---@return tessera.geo.Model
function models.vary(caller, state, changes)
  local varied = tables.merged(state, changes)
  varied.plain_handle = nil
  return (models.assemble(caller, varied))
end

---@class tessera.geo.ModelOptions: tessera.geo.FieldOptions
---@field data tessera.Frame|table
---@field trend "constant"|"none"|"linear"|string[]?

---A model of one or two columns of a frame. It keeps a copy of the rows that have no missing value.
---@param options tessera.geo.ModelOptions
---@return tessera.geo.Model
function models.new(options)
  options = check.options("model", options, MODEL_OPTIONS)
  local d = columns.as_frame("model", options.data)
  local state, meta = field.read("model", d, options, true), frame.meta(d)
  read_trend(state, d, options.trend)
  state.data, state.complete = rows.observed(d, state)
  state.origin = frame.new({}, {}, meta)
  state.units = { meta.units[state.values[1]], meta.units[state.values[2] or false] }
  return (models.assemble("model", state))
end

return models
