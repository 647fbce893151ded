-- The estimates and the prediction error of real data under each precision.
--   tessera examples/precisions.lua [data=FILE.csv x=lon y=lat value=wspd]
local ts = require("tessera")

local here = arg[0]:match("^(.*/)") or ""
local p = ts.params({ data = here .. "data/coads_wind.csv", x = "lon", y = "lat", value = "wspd", seed = 1 })

local train, test = ts.split(ts.read_csv(p.data), 0.1, { seed = p.seed })
local model = ts.geo.model({ data = train, coords = { p.x, p.y }, value = p.value })
print(model)

local titles = { "variance", "range", "smoothness", "nugget", "loglik", "error", "rmse", "seconds" }
print(("%-12s" .. (" %10s"):rep(#titles)):format("precision", table.unpack(titles)))
local ROW = "%-12s %10.4f %10.5g %10.4f %10.4f %10.3f %10.1e %10.5f %10.2f%s"

for _, precision in ipairs({ "f64", "auto", "f32", "10D:90S", "40D:30S:30H", "10D:30S:60H", "10D:60S:30B" }) do
  local start = ts.time()
  local ok, fit = pcall(model.fit, model, { precision = precision })
  local seconds = ts.time() - start
  if ok then
    local e, rmse = fit.params, ts.geo.score(fit:predict(test), test[p.value]).rmse
    local remark = fit.converged and "" or "  not converged"
    local cells = { e.variance, e.range, e.smoothness, e.nugget, fit.loglik, fit.report.error, rmse, seconds, remark }
    print(ROW:format(precision, table.unpack(cells)))
  else
    print(("%-12s %s"):format(precision, fit))
  end
end
