-- Profile-likelihood intervals. At each end, the root of the deviance is the level's normal quantile. That root is
-- nearly linear in a parameter, or in the logarithm of a positive one, so secants find the ends in a few fits.
local check = require("tessera.check")
local core = require("tessera.core.geo_statistics")
local covariance = require("tessera.geo.covariance")
local fits = require("tessera.geo.fit")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")
local parameters = require("tessera.geo.parameters")
local tables = require("tessera.tables")

local ROOT_TOLERANCE, MOST_FITS = 0.005, 40
local MOST_RESTARTS, NO_GAIN = 5, 0.01
local FARTHEST = 1e4 -- times the estimate, or times a large change in a parameter of either sign
local LARGEST_GAIN = 0.25 -- in log-likelihood, that a fit's own error may explain

local function normal_quantile(level)
  local low, high = 0, 9
  for _ = 1, 50 do
    local middle = (low + high) / 2
    if maths.erf(middle / math.sqrt(2)) < level then
      low = middle
    else
      high = middle
    end
  end
  return low
end

-- The fit's bounds. A start widens the default ones, so those that the estimates keep to are named too.
local function bounds_of(fit, layout)
  local lower, upper = tables.merged(fit.lower), tables.merged(fit.upper)
  for name, estimate in pairs(fit.params) do
    local slot = layout.slots[layout.position[name]]
    if slot.role == "positive" then
      lower[name] = lower[name] or estimate >= slot.lower and slot.lower or slot.least
      upper[name] = upper[name] or estimate <= slot.upper and slot.upper or slot.most
    end
  end
  return lower, upper
end

-- Fits again from a start, with the same options and perhaps one more parameter fixed.
local function refit(fit, model, start, name, value)
  local options = tables.merged(fit.accuracy, { reml = fit.reml })
  options.lower, options.upper, options.fixed, options.start = fit.lower, fit.upper, {}, {}
  for other, estimate in pairs(fit.params) do
    if other == name or not fit.stderr[other] then
      options.fixed[other] = other == name and value or estimate
    else
      options.start[other] = start[other]
    end
  end
  return (model:fit(options))
end

-- The fit, on a model of its own. Vecchia's likelihood jumps where the neighbours change, so there they are held.
local function smooth_peak(fit, state)
  local model, lower, upper = models.vary("interval", state, {}), bounds_of(fit, state.layout)
  fit = tables.merged(fit, { model = model, lower = lower, upper = upper })
  if fit.accuracy.method ~= "vecchia" then return fit end
  local all = parameters.complete("interval", state.layout, fit.params)
  core.hold_neighbours(models.state_of("interval", model).auto_handle, all)
  return (refit(fit, model, fit.params))
end

-- A search may stall on a ridge, along which other parameters are all but free. Only the height matters here, and
-- that has been reached once a fresh search from there gains nothing.
local function profile_fit(fit, name, value, start)
  local found = refit(fit, fit.model, start, name, value)
  for _ = 1, MOST_RESTARTS do
    if not fits.has_stalled(found) then break end
    local again = refit(fit, fit.model, found.params, name, value)
    if again.loglik < found.loglik + NO_GAIN then return tables.merged(found, { converged = true }) end
    found = again
  end
  return found
end

-- Returns the root of the deviance with one parameter fixed, and the fit that found it.
local function root_at(fit, name, value, start)
  local found = profile_fit(fit, name, value, start)
  local loss = fit.loglik - found.loglik
  if -loss > LARGEST_GAIN + 2 * (fit.accuracy.tolerance or 0.01) then
    local words = "interval: the log-likelihood is %.3g above the fit's at %s = %.6g; fit again with that start"
    check.raise(words, -loss, name, value)
  end
  return math.sqrt(2 * math.max(loss, 0)), found
end

local function is_angle(layout, name)
  for _, summand in ipairs(layout.summands) do
    if summand.angle == layout.position[name] then return true end
  end
  return false
end

-- The variance of the variable that a nugget belongs to.
local function variance_beside(fit, layout, name)
  local all = parameters.complete("interval", layout, fit.params)
  if layout.position[name] == layout.second_nugget then return all[layout.summands[1].second_variance] end
  return all[covariance.VARIANCE]
end

-- One side of an estimate: `at` maps a distance from 0 to `reach` onto values, and `bound` is the end if the
-- likelihood stays high that far. `step` is about a standard error.
local function side_of(fit, layout, name, sign)
  local slot, estimate, stderr = layout.slots[layout.position[name]], fit.params[name], fit.stderr[name]
  local is_number, may_vanish = slot.role == "number", not layout.state.repeated[1] -- repeated sites need a nugget
  local is_positive = not is_number and (slot.role ~= "noise" or sign < 0 and not may_vanish)
  local bound = sign > 0 and (fit.upper[name] or slot.most or math.huge) or fit.lower[name] or slot.least or -math.huge
  bound = is_number and bound or math.max(bound, 0)
  local known = stderr > 0 and stderr < math.huge
  if is_positive and estimate > 0 then
    local reach = math.min(sign * math.log(bound / estimate), math.log(FARTHEST))
    local function at(distance) return estimate * math.exp(sign * distance) end
    return { at = at, reach = reach, bound = bound, step = known and math.min(stderr / estimate, 1) or 0.3 }
  end
  local unit = slot.step or variance_beside(fit, layout, name)
  local reach = math.min(sign * (bound - estimate), FARTHEST * unit + math.abs(estimate))
  if is_angle(layout, name) and reach > 90 then -- past 45 degrees, the two ranges change places
    reach, bound = 45, estimate + sign * 90
  end
  local function at(distance) return estimate + sign * distance end
  return { at = at, reach = reach, bound = bound, step = known and math.min(stderr, unit) or unit / 100 }
end

local function find_end(fit, layout, name, sign, quantile)
  local side = side_of(fit, layout, name, sign)
  if side.reach <= 0 then return side.bound end
  local function value_at(distance) return (sign > 0 and math.min or math.max)(side.at(distance), side.bound) end
  local inside, outside = { distance = 0, root = 0, fit = fit }, nil
  local distance, latest = math.min(quantile * side.step, side.reach), inside
  for _ = 1, MOST_FITS do
    local before = latest
    latest = { distance = distance }
    latest.root, latest.fit = root_at(fit, name, value_at(distance), inside.fit.params)
    if latest.root < quantile then
      if distance == side.reach then return side.bound end
      inside = latest
    else
      outside = latest
    end
    local secant = distance + (quantile - latest.root) * (distance - before.distance) / (latest.root - before.root)
    local low, high = inside.distance, outside and outside.distance or math.min(4 * distance, side.reach)
    local usable = secant >= low and secant <= high
    if math.abs(latest.root - quantile) < ROOT_TOLERANCE or outside and high - low < 1e-3 * high then
      if not latest.fit.converged then break end
      return value_at(usable and secant or distance)
    end
    distance = usable and secant or outside and (low + high) / 2 or high
  end
  local reason = latest.fit.reason or "the profile likelihood is too rough"
  return check.raise("interval: no end was found near %s = %.6g: %s", name, value_at(latest.distance), reason)
end

---@param fit tessera.geo.Fit
---@param name string
---@param options? { level: number? }
---@return number lower
---@return number upper
return function(fit, name, options)
  local state = models.state_of("interval", fit.model)
  local layout = state.layout
  check.value("interval", "the parameter's name", name, layout.names)
  local level = check.options("interval", options, { level = "number" }).level or 0.95
  if not (level > 0 and level < 1) then
    check.raise("interval: option 'level' must be between 0 and 1, not %s", level)
  end
  if not fit.stderr[name] then check.raise("interval: '%s' was fixed, not estimated", name) end
  if not fit.converged then check.raise("interval: the fit did not converge: %s", fit.reason) end
  local quantile, peak = normal_quantile(level), smooth_peak(fit, state)
  local lower, upper = find_end(peak, layout, name, -1, quantile), find_end(peak, layout, name, 1, quantile)
  return lower, upper
end
