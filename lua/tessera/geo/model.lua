-- A Gaussian random field and its observations: likelihood, fit and prediction.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local core = require("tessera.core.geo")
local fits = require("tessera.geo.fit")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local new = require("tessera.core.constructors")
local parameters = require("tessera.geo.parameters")

local models = {}

---@class tessera.geo.Accuracy
---@field precision string? "auto" (the default), "f64", "f32", or bands such as "10D:30S:60H"
---@field tolerance number? in log-likelihood; 0.01 by default
---@field method "exact"|"tlr"?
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
---@field n integer the rows that are used
---@field dropped integer the rows that had a missing value
---@field covariance tessera.geo.Covariance
---@field distance "euclidean"|"sphere"
---@field coords string[]
---@field value string
---@field terms string[] of the trend
---@field last tessera.geo.Report? on the latest call
local Model = { __name = "model" }
Model.__index = Model

local states = setmetatable({}, { __mode = "k" })

local function state_of(caller, model)
  return states[model] or check.raise("%s: call it with a colon, as model:%s(...)", caller, caller)
end

models.state_of = state_of

local function with_accuracy(known)
  known.precision, known.tolerance, known.method, known.tile = "string", "number", { "exact", "tlr" }, "integer"
  known.grid, known.lookahead, known.placement = "table", "integer", "function"
  return known
end

local LOGLIK_OPTIONS = with_accuracy({})
local PREDICT_OPTIONS = with_accuracy({ variance = "boolean" })
local FIT_OPTIONS =
  with_accuracy({ fixed = "table", start = "table", lower = "table", upper = "table", checkpoint = "string" })

-- The place of one of the rows that the model kept, and its coordinates.
local function describe_site(state, kept_row)
  local row, seen, values = 0, 0, {}
  repeat
    row = row + 1
    seen = seen + (state.complete[row] and 1 or 0)
  until seen == kept_row
  for position, column in ipairs(state.coordinates) do
    values[position] = ("%s = %.10g"):format(column[1], column[2][kept_row])
  end
  return ("%s (%s)"):format(frame.describe_row(state.origin, row), table.concat(values, ", "))
end

local function describe_repeat(state)
  local first, second = describe_site(state, state.repeated[1]), describe_site(state, state.repeated[2])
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

-- "auto" has an order of the sites of its own, so the core may hold the data twice.
local function handle_for(state, options)
  if is_auto(options) or options.method == "tlr" then return state.auto_handle end
  state.plain_handle = state.plain_handle or state.new_handle(false)
  return state.plain_handle
end

-- At the limit of f64, the plain order of the sites rounds less, and may succeed where that of "auto" did not.
local function may_do_better(caller, report)
  if not report then return true end
  return caller == "loglik" and report.error > report.tolerance and report.least_error <= report.tolerance
end

local function in_f64(options)
  local changed = {}
  for name, value in next, options do
    changed[name] = value
  end
  changed.precision = "f64"
  return changed
end

-- Calls the core at given parameters, and keeps its report.
local function evaluate(caller, model, given, options, ...)
  local state = states[model]
  local all = parameters.complete(caller, state.covariance, given)
  refuse_repeats(caller, state, all.nugget)
  model.last = nil
  local report, first, second = core[caller](handle_for(state, options), all, options, ...)
  if is_auto(options) and options.method ~= "tlr" and may_do_better(caller, report) then
    local spent = report and report.factorizations or 1
    options = in_f64(options)
    report, first, second = core[caller](handle_for(state, options), all, options, ...)
    if report then report.factorizations = report.factorizations + spent end
  end
  if not report then
    local place = second > 0 and " at " .. describe_site(state, second) or ""
    check.raise("%s: the covariance matrix is not positive definite%s: %s", caller, place, first)
  end
  model.last = report
  return first, second
end

---The log-likelihood, with the trend at its best for these parameters.
---@param params tessera.geo.Parameters
---@param options? tessera.geo.Accuracy
---@return number
function Model:loglik(params, options)
  state_of("loglik", self)
  return (evaluate("loglik", self, params, check.options("loglik", options, LOGLIK_OPTIONS)))
end

-- Repeats that agree exactly show no noise, so the likelihood grows without limit as the nugget vanishes.
local function blame_copies(state, fit)
  if not state.repeated.agree or fit.params.nugget > 1e-4 * fit.params.variance then return end
  if fit.converged and fit.at_bound.nugget ~= "precision" then return end
  fit.converged = false
  fit.reason = ("%s have the same site and value, %s"):format(
    describe_repeat(state),
    "so the likelihood rises without limit as the nugget falls; remove the copies, or fix the nugget"
  )
end

---@class tessera.geo.FitOptions: tessera.geo.Accuracy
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
  options = check.options("fit", options, FIT_OPTIONS)
  local start, lower, upper = parameters.constraints(state.covariance, options)
  refuse_repeats("fit", state, upper.nugget)
  self.last = nil
  local report, result = core.fit(handle_for(state, options), start, lower, upper, options)
  self.last = report
  local fit = fits.new(self, state.space.unit, result, options)
  if (lower.nugget or 0) == 0 then blame_copies(state, fit) end
  return fit
end

-- A linear trend needs one spelling of each longitude: the one nearest to the data's.
local function beside(longitudes, known)
  local west, east = maths.min(known), maths.max(known)
  local turns = maths.round((longitudes - (west + east) / 2) / 360)
  return (maths.where(maths.lt(longitudes, west) | maths.gt(longitudes, east), longitudes - 360 * turns, longitudes))
end

local function covariates_of(caller, d, state, coordinates)
  if state.trend ~= "linear" then return columns.list(caller, d, state.covariates) end
  local east = state.space.east
  if not east then return coordinates end
  local longitude, latitude = coordinates[1], coordinates[2]
  if state.coordinates then longitude = { longitude[1], beside(longitude[2], state.coordinates[1][2]) } end
  return east == 1 and { longitude, latitude } or { latitude, longitude }
end

local RESULTS = { mean = true, variance = true, noise = true }

---@class tessera.geo.PredictOptions: tessera.geo.Accuracy
---@field variance boolean? false leaves out the variances, which cost far more than the means

---Kriging. A target with a missing coordinate or covariate gets NaN.
---@param params tessera.geo.Parameters
---@param targets tessera.Frame|table
---@param options? tessera.geo.PredictOptions
---@return tessera.Frame predictions the coordinates, mean, variance and noise
function Model:predict(params, targets, options)
  local state = state_of("predict", self)
  options = check.options("predict", options, PREDICT_OPTIONS)
  for _, name in ipairs(state.space.names) do
    if RESULTS[name] then check.raise("predict: the result has a column '%s'; rename that coordinate", name) end
  end
  local d = columns.as_frame("predict", targets)
  local coordinates = columns.coordinates("predict", d, state.space)
  local covariates = covariates_of("predict", d, state, coordinates)
  local complete = columns.complete_rows(coordinates, covariates)
  local function or_else(values, otherwise)
    return maths.sum(complete) == #d and values or maths.where(complete, values, otherwise or 0)
  end
  local places = { coordinates = columns.map(coordinates, or_else), covariates = columns.map(covariates, or_else) }
  local mean, variance = evaluate("predict", self, params, options, places, options.variance ~= false)

  local out = frame.new({}, {})
  for _, wanted in ipairs(state.space.names) do
    local values, name = frame.column(d, wanted)
    out[name] = (values --[[@as tessera.Array]]):copy()
    frame.meta(out).units[name] = frame.meta(d).units[name]
  end
  out.mean = or_else(mean, 0 / 0)
  out.variance = variance and or_else(variance, 0 / 0)
  out.noise = new.full(#d, (params.nugget or 0) + 0.0)
  frame.meta(out).units.mean = state.units
  return out
end

function Model:__tostring()
  local dropped = self.dropped > 0 and (" (%d more dropped for missing values)"):format(self.dropped) or ""
  local distance = self.distance == "sphere" and "chords on the sphere" or "Euclidean distance"
  local family = ({ matern = "Matérn", exponential = "Exponential", gaussian = "Gaussian" })[self.covariance]
  local coords = table.concat(self.coords, ", ")
  return ("%s field of %s over %s, by %s; %d rows%s"):format(family, self.value, coords, distance, self.n, dropped)
end

---Adds the options that say what a field is and where it lies.
---@param known table
---@return table
function models.with_field(known)
  known.coords, known.value = "table|string", "string"
  known.covariance, known.distance = parameters.COVARIANCES, { "euclidean", "sphere" }
  return known
end

local MODEL_OPTIONS = models.with_field({ data = "frame|table", trend = "table|string" })

local MOST_COVARIATES = 63
local TRENDS = { constant = true, linear = true, none = true }

local function read_trend(state, d, trend)
  state.covariates = {}
  if type(trend) == "table" then
    if #trend > MOST_COVARIATES then
      check.raise("model: a trend may have at most %d columns, not %d", MOST_COVARIATES, #trend)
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

---The model of a checked state, whose `data` holds the complete rows.
---@param caller string
---@param state table
---@return tessera.geo.Model
function models.assemble(caller, state)
  local data = state.data
  state.coordinates = data.coordinates
  function state.new_handle(coarse_first)
    return core.model(caller, data, state.space.east ~= nil, state.trend ~= "none", coarse_first)
  end
  local handle, first, second, agree = state.new_handle(true)
  state.auto_handle, state.repeated = handle, { first, second, agree = agree }

  local terms = state.trend == "none" and {} or { "constant" }
  for _, column in ipairs(data.covariates) do
    terms[#terms + 1] = column[1]
  end
  local n, names = #data.values[1][2], state.space.names
  local model = setmetatable({
    n = n,
    dropped = #state.complete - n,
    covariance = state.covariance,
    distance = state.space.distance,
    coords = table.move(names, 1, #names, 1, {}),
    value = data.values[1][1],
    terms = terms,
  }, Model)
  states[model] = state
  return model
end

---@class tessera.geo.ModelOptions
---@field data tessera.Frame|table
---@field coords string|string[]? 1 to 3 columns; by default lon and lat, or x, y and z
---@field value string? "value" by default
---@field covariance tessera.geo.Covariance?
---@field trend "constant"|"none"|"linear"|string[]?
---@field distance "euclidean"|"sphere"?

---A model of one column of a frame. It keeps a copy of the rows that have no missing value.
---@param options tessera.geo.ModelOptions
---@return tessera.geo.Model
function models.new(options)
  options = check.options("model", options, MODEL_OPTIONS)
  local d = columns.as_frame("model", options.data)
  local values = { columns.numbers("model", d, options.value or "value") }
  local value, meta = values[1][1], frame.meta(d)
  local state = { covariance = options.covariance or "matern", space = columns.space("model", d, options, value) }
  read_trend(state, d, options.trend)
  local coordinates = columns.coordinates("model", d, state.space)
  local covariates = covariates_of("model", d, state, coordinates)
  state.complete = columns.complete_rows(coordinates, values, covariates)
  state.origin, state.units = frame.new({}, {}, meta), meta.units[value]

  local function keep(list)
    return (columns.map(list, function(column) return (column:take(state.complete)) end))
  end
  state.data = { coordinates = keep(coordinates), values = keep(values), covariates = keep(covariates) }
  return (models.assemble("model", state))
end

return models
