-- The empirical variogram, beside what a covariance expects of the same pairs.
local check = require("tessera.check")
local core = require("tessera.core.geo_statistics")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")
local parameters = require("tessera.geo.parameters")
local targets = require("tessera.geo.targets")

---@class tessera.geo.VariogramOptions
---@field params tessera.geo.Parameters? adds the column `fitted`
---@field bins integer? 15 by default
---@field cutoff number? the greatest distance; by default a third of the diagonal of the box around the sites
---@field angle number? takes the pairs in one direction, in degrees from the first coordinate toward the second
---@field spread number? the degrees to either side of it; 22.5 by default
---@field lag number[]? the least and the greatest difference in time
---@field value string? the one of two variables; by default the first
---@field pairs number? past about so many, a sample of them

local OPTIONS = {
  params = "table",
  bins = "integer",
  cutoff = "number",
  angle = "number",
  spread = "number",
  lag = "table",
  value = "string",
  pairs = "number",
}

local function within(options, name, usual, most)
  local value = options[name]
  if value and not (value > 0 and value <= most) then
    local limit = most < 1e300 and "at most " .. most or "finite"
    check.raise("variogram: option '%s' must be positive and %s, not %s", name, limit, value)
  end
  return value or usual
end

local function read_direction(state, options)
  if not options.angle then
    if options.spread then check.raise("variogram: option 'spread' needs an 'angle'") end
    return 0, 90
  elseif state.space.east or #state.space.names < 2 then
    check.raise([[variogram: option 'angle' needs two or three coordinates, and distance = "euclidean"]])
  elseif math.abs(options.angle) == math.huge then
    check.raise("variogram: option 'angle' must be finite")
  end
  return options.angle, within(options, "spread", 22.5, 90)
end

local function read_lags(state, lag)
  if not lag then return 0, math.huge end
  if not state.time then check.raise("variogram: option 'lag' needs a model with a time") end
  local least, most = lag[1], lag[2]
  if #lag ~= 2 or type(least) ~= "number" or type(most) ~= "number" or not (least >= 0 and least <= most) then
    check.raise("variogram: option 'lag' must be {least, most}, with 0 <= least <= most")
  end
  return least, most
end

---@param model tessera.geo.Model
---@param options? tessera.geo.VariogramOptions
---@return tessera.Frame
return function(model, options)
  local state = models.state_of("variogram", model)
  options = check.options("variogram", options, OPTIONS)
  local which = targets.suffixes("variogram", state, options.value)[1] and 1 or 2
  local request = { bins = options.bins or 15, cutoff = within(options, "cutoff", 0, 1e300), variable = which - 1 }
  request.pairs = within(options, "pairs", 2e8, math.huge)
  request.angle, request.spread = read_direction(state, options)
  request.least_lag, request.most_lag = read_lags(state, options.lag)
  local all = options.params and parameters.complete("variogram", state.layout, options.params)
  local bins, advice, row = core.variogram(state.auto_handle, all, request)
  if not bins then models.refuse_matrix("variogram", state, advice, row) end
  local filled = maths.gt(bins[1], 0)
  local out = frame.frame({
    { "distance", bins[2]:take(filled) },
    { "semivariance", bins[3]:take(filled) },
    { "pairs", bins[1]:take(filled):astype("i64") },
    all and { "fitted", bins[4]:take(filled) },
  })
  frame.meta(out).units.distance = state.space.east and state.space.unit
  return out
end
