-- ts.geo: Gaussian random fields.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local core = require("tessera.core.geo")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")

local geo = { model = models.new, simulate = require("tessera.geo.simulate") }

---The fit that fit:save wrote, which prints and predicts as it did.
---@param path string
---@param options? { covariance: tessera.geo.Covariance } as the model was given it, if it has a function
---@return tessera.geo.Fit
function geo.load(path, options) return (require("tessera.geo.saved").load(path, options)) end

---A frame x, y of n sites: a jittered grid on the unit square.
---@param n integer
---@param options? { seed: integer? }
---@return tessera.Frame
function geo.locations(n, options)
  return (frame.new({ "x", "y" }, { core.locations(n, check.options("locations", options, { seed = "integer" })) }))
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
