-- Cross-validation: each fold of a model's rows, kriged from the others.
local check = require("tessera.check")
local core = require("tessera.core.geo_statistics")
local frame = require("tessera.frame")
local kriging = require("tessera.core.geo")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")
local new = require("tessera.core.constructors")
local rows = require("tessera.geo.rows")
local targets = require("tessera.geo.targets")

---@class tessera.geo.ValidationOptions: tessera.geo.Accuracy
---@field folds integer|tessera.Column|number[]? how many random ones, or each row's label; by default a row each
---@field seed integer? of the random folds
---@field value string? the one of two variables to return

local CALLER = "cross_validate"
local OPTIONS = models.with_accuracy({ folds = "integer|array|table", seed = "integer", value = "string" })

-- A fold costs a dense matrix of its own size. Past this, the methods for large data krige it from a model of the rest.
local LARGEST_DENSE_FOLD = 2000

local function random_folds(n, count, seed)
  if count < 2 or count > n then
    check.raise("%s: option 'folds' must be from 2 to the model's %d rows, not %d", CALLER, n, count)
  end
  return ((maths.argsort(new.rand(n, { seed = seed })) - 1) % count):astype("f64")
end

local function labelled_folds(state, given)
  if #given ~= #state.complete then
    check.raise("%s: the model's data has %d rows, but option 'folds' has %d labels", CALLER, #state.complete, #given)
  end
  local labels = frame.frame({ folds = given })
  local kept = require("tessera.rows").take(labels, state.complete)
  local distinct = rows.labels(CALLER, kept, "folds")
  local numbers = rows.number_labels(CALLER, kept, "folds", distinct)
  if #distinct == 0 or #distinct == 1 and maths.all(maths.isfinite(numbers)) then
    check.raise("%s: option 'folds' needs at least two different labels", CALLER)
  end
  return maths.where(maths.isfinite(numbers), numbers, -1), labels.folds
end

-- Returns each kept row's fold, from 0, or -1 for none; and each given row's label.
local function read_folds(state, options)
  local n, given = #state.data.values[1][2], options.folds
  if options.seed and type(given) ~= "number" then
    check.raise("%s: option 'seed' is for random folds, as in { folds = 10, seed = 1 }", CALLER)
  end
  if given and type(given) ~= "number" then return labelled_folds(state, given) end
  local numbers = given and random_folds(n, given, options.seed) or maths.round(new.linspace(0, n - 1, n))
  return numbers, rows.spread(numbers + 1, state.complete)
end

local function large_folds(folds)
  local sorted, found = maths.sort(folds), {}
  for row = 1, #sorted - LARGEST_DENSE_FOLD do
    local fold = sorted[row]
    local is_new = fold >= 0 and fold ~= found[#found]
    if is_new and fold == sorted[row + LARGEST_DENSE_FOLD] then found[#found + 1] = fold end
  end
  return found
end

-- A function like the core's, that kriges the marked values from a model of the others.
local function krige_from_rest(state, inside)
  local data, outside = rows.for_core(state, state.data), ~inside --[[@as tessera.Array]]
  local places, rest = rows.take(data, inside), state.new_handle(true, rows.take(data, outside), CALLER)
  places.noise = nil
  return function(_, all, options)
    local report, means, noises, variances = kriging.predict(rest, all, options, places, true)
    if not report then return nil, means, noises > 0 and rows.nth_marked(outside, noises) or 0 end
    return report, means, noises, variances
  end
end

local function krige_together(model, state, params, options, folds)
  local means, noises, variances = models.evaluate(CALLER, core.cross_validate, model, params, options, folds)
  if means then return { means, noises, variances } end
  check.raise("%s: the trend cannot be estimated without the fold of %s", CALLER, rows.describe(state, noises))
end

-- The means, noises and variances of the core's rows.
local function krige_folds(model, state, params, options, folds)
  local apart = options.folds and (options.method or "exact") ~= "exact" and large_folds(folds) or {}
  local small = folds
  for _, fold in ipairs(apart) do
    small = maths.where(maths.eq(folds, fold), -1, small)
  end
  local missing = new.full(#folds, 0 / 0)
  local results = small:max() >= 0 and krige_together(model, state, params, options, small)
    or { missing, missing, missing }
  for _, fold in ipairs(apart) do
    local inside = maths.eq(folds, fold)
    for position, own in ipairs({ models.evaluate(CALLER, krige_from_rest(state, inside), model, params, options) }) do
      results[position] = maths.where(inside, rows.spread(own, inside), results[position])
    end
  end
  return table.unpack(results)
end

---@param model tessera.geo.Model
---@param params tessera.geo.Parameters
---@param options? tessera.geo.ValidationOptions
---@return tessera.Frame
return function(model, params, options)
  local state = models.state_of(CALLER, model)
  options = models.check_options(CALLER, options, OPTIONS, #state.values)
  local suffixes = targets.suffixes(CALLER, state, options.value)
  local folds, labels = read_folds(state, options)
  local means, noises, variances = krige_folds(model, state, params, options, rows.per_value(state, folds))
  local out = frame.new({ "fold" }, { labels })
  for which, suffix in ipairs(suffixes) do
    local function put(name, values) out[name .. suffix] = rows.spread(values, state.complete) end
    if suffix then
      local known, noise = state.data.noise[which], rows.per_row(state, noises, which)
      put("observed", state.data.values[which][2]:copy())
      put("mean", rows.per_row(state, means, which))
      put("variance", rows.per_row(state, variances, which))
      put("noise", known and noise + known[2] or noise)
      targets.set_units(out, state.units[which], suffix)
    end
  end
  return out
end
