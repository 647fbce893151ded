-- Draws fields with known parameters and estimates them under each precision. Each row gives the
-- medians over the fits that converged.
--   tessera examples/monte_carlo.lua [n=1600 replicates=50]
local ts = require("tessera")

local p = ts.params({ n = 900, replicates = 10, variance = 1.5, precisions = "f64,auto,f32,10D:90S,50D:30S:20H" })

-- The correlation falls to 5% at about 0.1, 0.3 and 0.8: weak, medium and strong.
local FIELDS = {
  { smoothness = 0.6, ranges = { 0.03, 0.09, 0.25 } },
  { smoothness = 1.5, ranges = { 0.02, 0.06, 0.17 } },
}

local function median(estimates, name)
  local values = {}
  for position, estimate in ipairs(estimates) do
    values[position] = estimate[name]
  end
  return #values > 0 and ("%.4f"):format(ts.quantile(ts.array(values), 0.5)) or "-"
end

local ROW = "%-12s %10s %10s %10s %10s"

local function study(truth)
  local models = {}
  for seed = 1, p.replicates do
    local sites = ts.geo.locations(p.n, { seed = seed })
    models[seed] = ts.geo.model({ data = ts.geo.simulate(sites, truth, { seed = seed }), trend = "none" })
  end
  print(ROW:format("truth", truth.variance, truth.range, truth.smoothness, ""))
  for precision in p.precisions:gmatch("[^,]+") do
    local estimates = {}
    for _, model in ipairs(models) do
      local fit = model:fit({ precision = precision, fixed = { nugget = 0 } })
      if fit.converged then table.insert(estimates, fit.params) end
    end
    local variance, range = median(estimates, "variance"), median(estimates, "range")
    print(ROW:format(precision, variance, range, median(estimates, "smoothness"), #estimates .. "/" .. #models))
  end
  print()
end

print(ROW:format("precision", "variance", "range", "smoothness", "converged"))
for _, field in ipairs(FIELDS) do
  for _, range in ipairs(field.ranges) do
    study({ variance = p.variance, range = range, smoothness = field.smoothness })
  end
end
