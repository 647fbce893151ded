-- Real data, against values from SciPy (checked with R's fields and gstat) and from GSL with LAPACK.
local ts = require("tessera")

local function model_of(file, coords, value, transform)
  local folder = os.getenv("TESSERA_TEST_DATA")
  if not folder then return pending("TESSERA_TEST_DATA is unset") end
  local d = ts.read_csv(("%s/geo/%s.csv"):format(folder, file))
  if transform then d[value] = transform(d[value]) end
  return ts.geo.model({ data = d, coords = coords, value = value, distance = "euclidean" })
end

local CASES = {
  {
    model = { "meuse", { "x", "y" }, "zinc", ts.log },
    params = { variance = 0.6, range = 300.0, smoothness = 1.2, nugget = 0.05 },
    loglik = -101.8484905683,
    mean = 6.1946104034,
    mean_stderr = 0.2706206479,
    kriging = {
      { 179500, 331000, 5.9487525799, 0.0723411160 },
      { 180000, 332000, 5.4654590878, 0.0621319915 },
      { 181000, 333000, 5.5191907988, 0.0328855325 },
      { 185000, 338000, 6.1946104015, 0.6732355303 },
      { 181072, 333611, 6.8879578469, 0.0272645833 },
    },
    optimum = -97.305352,
    estimates = { variance = 1.6107, range = 594.71, smoothness = 1.1928, nugget = 0.088569 },
    log_stderr = { variance = 0.86962, range = 0.92444, smoothness = 0.55837, nugget = 0.28391 },
  },
  {
    model = { "coads_wind_jan_npacific", { "lon", "lat" }, "wspd" },
    params = { variance = 8.0, range = 30.0, smoothness = 0.8, nugget = 0.12 },
    loglik = -1525.1379078076,
    mean = 5.3131389609,
    mean_stderr = 1.4494620002,
    kriging = {
      { 180, 30, 9.7451799817, 0.0629196527 },
      { 150.5, 40.25, 10.8968217914, 0.0608749467 },
      { 220, 10, 8.2525321616, 0.0629196707 },
      { 280, 70, 4.1269584800, 7.6126135151 },
      { 121, 1, 3.6092440362, 0.0739867353 },
    },
    optimum = -1520.427046,
    estimates = { variance = 8.7148, range = 29.592, smoothness = 0.79246, nugget = 0.12763 },
    log_stderr = { variance = 0.61481, range = 0.54938, smoothness = 0.13921, nugget = 0.15177 },
  },
}

for _, case in ipairs(CASES) do
  describe(case.model[1], function()
    it("has the reference's log-likelihood, mean and kriging #ranks", function()
      local model = model_of(table.unpack(case.model))
      assert.near(case.loglik, model:loglik(case.params, { precision = "f64" }), 1e-6)
      assert.near(case.loglik, model:loglik(case.params), 0.01)
      local fit = model:fit({ fixed = case.params, precision = "f64" })
      assert.near(case.mean, fit.beta[1], 1e-6)
      assert.near(case.mean_stderr, fit.beta_stderr[1], 1e-6)
      for _, row in ipairs(case.kriging) do
        local site = { [model.coords[1]] = { row[1] }, [model.coords[2]] = { row[2] } }
        local p = fit:predict(site)
        assert.near(row[3], p.mean[1], 1e-6)
        assert.near(row[4], p.variance[1], 1e-6)
        assert.near(row[3], model:predict(case.params, site).mean[1], 1e-6)
      end
    end)

    it("has the reference's optimum and standard errors #ranks", function()
      local fit = model_of(table.unpack(case.model)):fit()
      assert.is_true(fit.converged)
      assert.near(case.optimum, fit.loglik, 0.01)
      assert.near(case.optimum, fit.model:loglik(fit.params, { precision = "f64" }), 0.01)
      for name, expected in pairs(case.log_stderr) do
        assert.near(1, fit.stderr[name] / fit.params[name] / expected, 0.05)
        assert.near(1, fit.stderr[name] / case.estimates[name] / expected, 0.05)
      end
    end)
  end)
end

describe("soil_moisture_16000", function()
  local params = { variance = 1.05, range = 2.7, smoothness = 0.24, nugget = 0.001 }
  for precision, tolerance in pairs({ auto = 0.01, f64 = 1e-6 }) do
    it("has the reference's log-likelihood in " .. precision, function()
      local model = model_of("soil_moisture_16000", { "lon", "lat" }, "moisture")
      assert.near(-10517.39361394, model:loglik(params, { precision = precision }), tolerance)
    end)
  end
end)
