-- Heaton's satellite data: two criteria choose a model on the training set; all are scored on the test set.
local harness = require("harness")
local ts = require("tessera")

local data = os.getenv("TESSERA_TEST_DATA")
if not data then return print("satellite: skipped, since TESSERA_TEST_DATA is unset") end
local train = ts.read_csv(data .. "/geo/heaton_satellite_train.csv")
local test = ts.read_csv(data .. "/geo/heaton_satellite_test.csv")

local CANDIDATES = {
  { "exponential", "exponential" },
  { "Matern", "matern" },
  { "exponential, anisotropic", "exponential", "geometric" },
  { "Matern, anisotropic", "matern", "geometric" },
  { "Matern + exponential", { "matern", "exponential" } },
  { "Matern + exponential, anisotropic", { "matern", "exponential" }, "geometric" },
  { "anisotropic Matern + exponential", { { "matern", anisotropy = "geometric" }, "exponential" } },
  { "Matern + 2 exponentials, anisotropic", { "matern", "exponential", "exponential" }, "geometric" },
}

-- Gaps like the clouds': squares of half a degree, left out in four interleaved folds.
local GAPS = { folds = ts.floor(2 * train.lon) % 2 + 2 * (ts.floor(2 * train.lat) % 2) }

local function try(name, covariance, anisotropy)
  local fit = ts.geo
    .model({
      data = train,
      value = "temp",
      distance = "euclidean",
      trend = "linear",
      covariance = covariance,
      anisotropy = anisotropy,
    })
    :fit({ method = "vecchia", neighbours = 30 })
  assert(fit.converged, fit.reason)
  local tried = ts.geo.score(fit:predict(test), test.temp)
  tried.name, tried.AIC, tried.gaps = name, fit.aic, ts.geo.score(fit:cross_validate(GAPS), train.temp).crps
  local row = "%-36s AIC %.0f  gaps %.3f | MAE %.3f  RMSE %.3f  CRPS %.3f  coverage %.3f"
  print(row:format(name, tried.AIC, tried.gaps, tried.mae, tried.rmse, tried.crps, tried.coverage))
  return tried
end

local results = {}
for position, candidate in ipairs(CANDIDATES) do
  results[position] = try(table.unpack(candidate))
end
for _, criterion in ipairs({ "AIC", "gaps" }) do
  table.sort(results, function(a, b) return a[criterion] < b[criterion] end)
  local best, work = results[1], ("satellite, chosen by %s: "):format(criterion)
  harness.report(work .. "RMSE", best.name, best.rmse, "at most", 1.64)
  harness.report(work .. "CRPS", best.name, best.crps, "at most", 0.85)
  harness.report(work .. "coverage's error", best.name, math.abs(best.coverage - 0.95), "at most", 0.02)
end
