-- ts.geo: Gaussian random fields.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local core = require("tessera.core.geo")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")
local parameters = require("tessera.geo.parameters")

local geo = { model = models.new }

---The fit that fit:save wrote, which prints and predicts as it did.
---@param path string
---@return tessera.geo.Fit
function geo.load(path) return (require("tessera.geo.saved").load(path)) end

---A frame x, y of n sites: a jittered grid on the unit square.
---@param n integer
---@param options? { seed: integer? }
---@return tessera.Frame
function geo.locations(n, options)
  return (frame.new({ "x", "y" }, { core.locations(n, check.options("locations", options, { seed = "integer" })) }))
end

local SIMULATE_OPTIONS = models.with_field({ seed = "integer", grid = "table", lookahead = "integer" })

---@class tessera.geo.SimulateOptions
---@field seed integer?
---@field coords string|string[]?
---@field covariance tessera.geo.Covariance?
---@field distance "euclidean"|"sphere"?
---@field value string? the new column's name; "value" by default
---@field grid integer[]? the rows and columns of ranks
---@field lookahead integer?

---A new frame: the locations' columns, and one draw of the field with zero mean and its noise.
---@param locations tessera.Frame|table
---@param params tessera.geo.Parameters
---@param options? tessera.geo.SimulateOptions
---@return tessera.Frame
function geo.simulate(locations, params, options)
  options = check.options("simulate", options, SIMULATE_OPTIONS)
  local d, name = columns.as_frame("simulate", locations), options.value or "value"
  local all = parameters.complete("simulate", options.covariance or "matern", params)
  local space = columns.space("simulate", d, options, name)
  local coordinates = columns.coordinates("simulate", d, space)
  local gap = columns.first_marked(~columns.complete_rows(coordinates))
  if gap then check.raise("simulate: a coordinate is missing in %s", frame.describe_row(d, gap)) end
  local handle = core.model("simulate", { coordinates = coordinates }, space.east ~= nil)
  local values, advice = core.simulate(handle, all, options)
  if not values then check.raise("simulate: the covariance matrix is not positive definite: %s", advice) end
  local out = frame.frame(d)
  out[name] = values
  return out
end

---@class tessera.geo.Scores
---@field mae number
---@field rmse number
---@field crps number
---@field interval number the interval score of the central 95% intervals
---@field coverage number the fraction of the truths inside them

---Scores predictions against observations. Rows where either is missing are left out.
---@param predictions tessera.Frame with the columns mean, variance and noise
---@param truth tessera.Array|number[]
---@return tessera.geo.Scores
function geo.score(predictions, truth)
  local p = columns.as_frame("score", predictions)
  local mean, variance, noise = table.unpack(columns.list("score", p, { "mean", "variance", "noise" }))
  check.value("score", "the truth", truth, "array|table")
  if #truth ~= #p then check.raise("score: there are %d predictions, but %d true values", #p, #truth) end
  local negative = columns.first_marked(maths.lt(variance[2], 0) | maths.lt(noise[2], 0))
  if negative then check.raise("score: a variance is negative in %s", frame.describe_row(p, negative)) end
  local observed = columns.numbers("score", frame.frame({ truth = truth }), "truth")
  local scores, count = core.score(mean[2], variance[2], noise[2], observed[2])
  if count == 0 then check.raise("score: no row has both a prediction and a true value") end
  return scores
end

return geo
