-- Fits a Matérn field to January wind speeds over the North Pacific, tests it on rows that it has
-- not seen, and maps the wind and its standard error on a finer grid.
--   tessera examples/wind.lua [precision=f64] [output=wind.nc] [pictures=FOLDER]
local ts = require("tessera")

local here = arg[0]:match("^(.*/)") or ""
local p = ts.params({ data = here .. "data/coads_wind.csv", precision = "auto", output = "", pictures = "" })

local train, test = ts.split(ts.read_csv(p.data), 0.1, { seed = 1 })
local model = ts.geo.model({ data = train, coords = { "lon", "lat" }, value = "wspd" })

local start = ts.time()
local fit = model:fit({ precision = p.precision })
print(fit)
print(("The fit took %.2f s.\n"):format(ts.time() - start))

local scores = ts.geo.score(fit:predict(test), test.wspd)
local verdict = "On %d rows held out: RMSE %.3f m/s, and %.1f%% inside their 95%% intervals.\n"
print(verdict:format(#test, scores.rmse, 100 * scores.coverage))

local map = fit:predict(ts.grid({ { "lon", 150, 230, 0.5 }, { "lat", 10, 50, 0.5 } }))
if p.output ~= "" then ts.write_netcdf(p.output, map, { grid = true }) end

map.stderr = ts.sqrt(map.variance)
for _, kind in ipairs({ { "mean", "January wind speed, predicted" }, { "stderr", "Standard error" } }) do
  local options = { x = "lon", y = "lat", value = kind[1], title = kind[2], clabel = "m/s", equal = true }
  ts.plot.heatmap(map, options)
  if p.pictures ~= "" then
    options.file, options.width, options.height = ("%s/wind_%s.png"):format(p.pictures, kind[1]), 640, 340
    local written, why = pcall(ts.plot.heatmap, map, options) -- only files need cairo
    print(written and "Wrote " .. options.file or why)
  end
  print()
end
