-- The result of a maximum-likelihood fit, and its summary.
local check = require("tessera.check")
local tables = require("tessera.tables")

local fits = {}

---@class tessera.geo.Fit
---@field params tessera.geo.Parameters
---@field stderr tessera.geo.Parameters nil for a fixed parameter; NaN where there is none to give
---@field at_bound table<string, "lower"|"upper"|"precision"> the estimates that ended at a limit
---@field beta number[] the trend's coefficients, in the order of model.terms
---@field beta_stderr number[]
---@field loglik number
---@field aic number Akaike's criterion, which counts the estimated parameters and the trend's terms
---@field lower tessera.geo.Parameters the bounds that it was given
---@field upper tessera.geo.Parameters
---@field converged boolean
---@field reason string? why it did not converge
---@field evaluations integer of the exact likelihood
---@field approximate_evaluations integer of the cheap one that found the start
---@field replayed integer the exact evaluations that were read from a checkpoint, not computed
---@field report tessera.geo.Report on the evaluation at the estimates
---@field model tessera.geo.Model
---@field accuracy tessera.geo.Accuracy the options that it was made with, and predicts with
---@field reml boolean whether the likelihood is the restricted one
---@field package units table<string, string> of the parameters that have one
local Fit = { __name = "fit" }
Fit.__index = Fit

local REASONS = {
  blocked = "the likelihood rises toward covariance matrices that are too ill-conditioned for this precision",
  stalled = "the search stopped gaining before the likelihood's slope vanished",
}

local FUNCTION_ADVICE = "; if the function is a covariance only for some parameters, give it bounds that say so"

local LIMITS = {
  lower = "at its lower bound",
  upper = "at its upper bound",
  precision = "at its lower bound, the least that f64 can resolve",
}

---@param model tessera.geo.Model
---@param layout tessera.geo.Layout
---@param result table the core's
---@param options tessera.geo.FitOptions
---@return tessera.geo.Fit
function fits.new(model, layout, result, options)
  local fit = {
    params = {},
    stderr = {},
    at_bound = {},
    beta = result.beta,
    beta_stderr = result.beta_stderr,
    loglik = result.loglik,
    converged = result.outcome == "converged",
    reason = REASONS[result.outcome],
    evaluations = result.evaluations,
    approximate_evaluations = result.approximate_evaluations,
    replayed = result.replayed,
    report = model.last,
    model = model,
    accuracy = {
      precision = options.precision,
      tolerance = options.tolerance,
      tile = options.tile,
      method = options.method,
      neighbours = options.neighbours,
    },
    reml = options.reml or false,
    units = {},
    lower = {},
    upper = {},
    aic = 2 * (#model.terms - result.loglik),
  }
  for _, name in ipairs(layout.names) do
    local estimate = result[layout.position[name]]
    fit.params[name], fit.units[name] = estimate.value, layout.slots[layout.position[name]].unit
    fit.stderr[name] = estimate.standing ~= "fixed" and estimate.stderr or nil
    fit.at_bound[name] = LIMITS[estimate.standing] and estimate.standing
    fit.lower[name], fit.upper[name] = (options.lower or {})[name], (options.upper or {})[name]
    fit.aic = fit.aic + (fit.stderr[name] and 2 or 0)
  end
  for _, term in ipairs(fit.reason and layout.terms or {}) do
    if term.parameters then fit.reason = REASONS[result.outcome] .. FUNCTION_ADVICE end
  end
  return setmetatable(fit, Fit)
end

---Whether its search ended for want of gain, with nothing in its way.
---@param fit tessera.geo.Fit
---@return boolean
function fits.has_stalled(fit) return fit.reason == REASONS.stalled end

local check_fit = check.instances(Fit, "fit:%s(...)")

local function with_defaults(caller, options, defaults)
  return tables.merged(defaults, options ~= nil and check.value(caller, "the options", options, "table") or {})
end

-- The fit's accuracy, unless the options say otherwise.
local function options_for(caller, fit, options)
  check_fit(caller, fit)
  local merged = with_defaults(caller, options, fit.accuracy)
  if merged.method ~= "vecchia" then merged.neighbours = options and options.neighbours end
  if (merged.method or "exact") ~= "exact" and (fit.accuracy.precision or ""):lower() ~= "f64" then
    merged.precision = options and options.precision -- only "exact" takes the lower ones
  end
  return merged
end

---Kriging at the estimates, in the fit's precision unless the options say otherwise.
---@param targets tessera.Frame|table
---@param options? tessera.geo.PredictOptions
---@return tessera.Frame
function Fit:predict(targets, options)
  options = options_for("predict", self, options)
  return (self.model:predict(self.params, targets, options))
end

---model:simulate, at the estimates and by the fit's method.
---@param targets tessera.Frame|table
---@param options? tessera.geo.DrawOptions
---@return tessera.Array draws
---@return tessera.Array? second
function Fit:simulate(targets, options)
  options = options_for("simulate", self, options)
  return select(1, self.model:simulate(self.params, targets, options))
end

---model:cross_validate, at the estimates and by the fit's method.
---@param options? tessera.geo.ValidationOptions
---@return tessera.Frame
function Fit:cross_validate(options)
  options = options_for("cross_validate", self, options)
  return (self.model:cross_validate(self.params, options))
end

---model:variogram, with the column `fitted` at the estimates.
---@param options? tessera.geo.VariogramOptions
---@return tessera.Frame
function Fit:variogram(options)
  check_fit("variogram", self)
  return (self.model:variogram(with_defaults("variogram", options, { params = self.params })))
end

---model:efficiency, of the estimates and the fit's method.
---@param truth tessera.geo.Parameters
---@param targets tessera.Frame|table
---@param options? tessera.geo.EfficiencyOptions
---@return tessera.geo.Efficiency
function Fit:efficiency(truth, targets, options)
  options = options_for("efficiency", self, options)
  return (self.model:efficiency(self.params, truth, targets, options))
end

---The profile-likelihood interval of one parameter.
---@param name string
---@param options? { level: number? } 0.95 by default
---@return number lower
---@return number upper
function Fit:interval(name, options)
  check_fit("interval", self)
  local lower, upper = require("tessera.geo.profile")(self, name, options)
  return lower, upper
end

---Writes the fit, with its model and data, as a NetCDF file for ts.geo.load.
---@param path string
---@param options? { per_rank: boolean? }
function Fit:save(path, options)
  check_fit("save", self)
  require("tessera.geo.saved").save(self, path, check.options("save", options, { per_rank = "boolean" }).per_rank)
end

local function parameter_remarks(fit, name)
  local remarks, stderr = { fit.units[name] }, fit.stderr[name]
  remarks[#remarks + 1] = not stderr and "fixed" or LIMITS[fit.at_bound[name]]
  if stderr ~= stderr and fit.converged and not fit.at_bound[name] then
    remarks[#remarks + 1] = "no standard error: the likelihood is flat"
  end
  return table.concat(remarks, "; ")
end

local function add_estimates(lines, fit)
  local list, width = {}, 12
  local function add(name, value, stderr, remark)
    local spread = stderr and stderr == stderr and ("%.3g"):format(stderr) or ""
    list[#list + 1], width = { name, (" %12.6g %11s  %s"):format(value, spread, remark) }, math.max(width, #name)
  end
  list[1] = { "", (" %12s %11s"):format("estimate", "std. error") }
  for _, name in ipairs(fit.model.parameters) do
    add(name, fit.params[name], fit.stderr[name], parameter_remarks(fit, name))
  end
  for position, name in ipairs(fit.model.terms) do
    add(name, fit.beta[position], fit.beta_stderr[position], "trend")
  end
  for _, row in ipairs(list) do
    lines[#lines + 1] = ("  " .. row[1] .. (" "):rep(width - #row[1]) .. row[2]):gsub("%s+$", "")
  end
end

local function describe_accuracy(fit)
  local accuracy = fit.accuracy
  if accuracy.method == "vecchia" then
    return ("approximate (Vecchia's method, %d neighbours)"):format(accuracy.neighbours)
  end
  local method = accuracy.method == "tlr" and ", low-rank tiles" or ""
  return ("within %.1g (precision %s%s)"):format(fit.report.error, accuracy.precision or "auto", method)
end

function Fit:__tostring()
  local lines = { tostring(self.model) }
  add_estimates(lines, self)
  local likelihood = self.reml and "Restricted log-likelihood" or "Log-likelihood"
  lines[#lines + 1] = ("%s %.4f, %s; AIC %.2f"):format(likelihood, self.loglik, describe_accuracy(self), self.aic)
  local kind = self.accuracy.method == "vecchia" and "" or "exact "
  local effort = ("%d %sevaluation%s"):format(self.evaluations, kind, self.evaluations == 1 and "" or "s")
  lines[#lines + 1] = self.converged and "Converged in " .. effort
    or ("Did not converge in %s: %s"):format(effort, self.reason)
  return table.concat(lines, "\n")
end

return fits
