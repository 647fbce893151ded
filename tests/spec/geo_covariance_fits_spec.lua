local cases = require("covariance_cases")
local fields = require("fields")
local refuses = require("refuses")
local scratch = require("scratch")
local ts = require("tessera")

local TUKEY = {
  name = "a Tukey field",
  options = { covariance = "exponential", transform = "tukey", coords = { "x", "y" } },
  params = { variance = 3, range = 0.2, nugget = 0.3, location = 5, g = 0.4, h = 0.1 },
}
local ALL = { cases.complete(TUKEY) }
for _, case in ipairs(cases.all) do
  ALL[#ALL + 1] = not case.is_costly and case or nil
end

-- No step of a fifth of a standard error gains, so with the likelihood checked elsewhere this is its maximum.
local function assert_maximum(fit, options)
  assert.is_true(fit.converged)
  options = fields.with(options or {}, { precision = "f64" })
  assert.near(fit.model:loglik(fit.params, options), fit.loglik, 0.01)
  for name, stderr in pairs(fit.stderr) do
    for _, sign in ipairs(stderr == stderr and { -1, 1 } or {}) do
      local moved = fields.with(fit.params, { [name] = fit.params[name] + sign * stderr / 5 })
      local inside, value = pcall(fit.model.loglik, fit.model, moved, options)
      assert.is_true(not inside or value < fit.loglik + 0.01, name)
    end
  end
end

local function outcome(fit, targets)
  local predictions = scratch.columns(fit:predict(targets))
  return { tostring(fit), fit.params, fit.beta, fit.accuracy, fit.model.covariance, predictions }
end

local function fits_resumes_and_loads(case, n, options)
  local model, path = case.model(case.draw(n, 1)), scratch.write("checkpoint", "")
  local targets = cases.sites(5, 9)
  local fit = model:fit(fields.with(options, { checkpoint = path }))
  local likelihood = { reml = options.reml, method = options.method, neighbours = options.neighbours }
  if options.method == "vecchia" then -- its neighbours follow the ranges, so its likelihood has small steps
    assert.is_true(fit.converged)
    assert.near(model:loglik(fit.params, likelihood), fit.loglik, 1e-6)
    -- The truth is expected to lie this far below the exact maximum.
    assert.near(model:fit().loglik, model:loglik(fit.params), #model.parameters / 2)
  else
    assert_maximum(fit, likelihood)
    assert.is_true(fit.loglik > model:loglik(case.params, likelihood))
  end
  local bytes = scratch.read(path)
  for _, size in ipairs({ #bytes - 2000, #bytes }) do
    local resumed = model:fit(fields.with(options, { checkpoint = scratch.write("checkpoint", bytes:sub(1, size)) }))
    assert.same(outcome(fit, targets), outcome(resumed, targets))
    assert.is_true(resumed.replayed > 0)
  end
  fit:save(scratch.path("fit.nc"))
  local loaded = ts.geo.load(scratch.path("fit.nc"), { covariance = case.options.covariance })
  assert.same(outcome(fit, targets), outcome(loaded, targets))
  assert.same(fit.report, loaded.report)
  return fit
end

describe("a fit finds the maximum, resumes, and is saved whole, for", function()
  teardown(scratch.remove)
  for _, case in ipairs(ALL) do
    local tag = (case.options.time and case.options.coords[1] == "lon" or case.values[2]) and " #slow" or ""
    it(case.name .. tag, function() fits_resumes_and_loads(case, case.values[2] and 110 or 220, {}) end)
    it(case.name .. ", by Vecchia's method #slow", function()
      fits_resumes_and_loads(case, 700, { method = "vecchia" })
    end)
    it(case.name .. ", near the truth, with low-rank tiles and REML #slow", function()
      local fit = fits_resumes_and_loads(case, 700, { method = "tlr", reml = true })
      for name, value in pairs(case.params) do
        local far = math.abs(fit.params[name] - value) > 4 * fit.stderr[name] -- false without a standard error
        assert.is_false(far and math.abs(math.log(fit.params[name] / value)) > 1, name)
      end
    end)
  end

  it("two variables", function() fits_resumes_and_loads(cases.named["the bivariate Matérn"], 45, {}) end)

  it("REML with low-rank tiles, which its summary names #ranks", function()
    local fit = fits_resumes_and_loads(cases.named.replicates, 90, { method = "tlr", reml = true, tile = 16 })
    assert.matches("90 rows in 3 replicates.*Restricted log%-likelihood .*low%-rank tiles", tostring(fit))
  end)

  it("Vecchia's method, which its summary calls approximate", function()
    local case = cases.named["a range for each axis"]
    local fit = fits_resumes_and_loads(case, 150, { method = "vecchia", neighbours = 12 })
    assert.matches("approximate %(Vecchia's method, 12 neighbours%)", tostring(fit))
    local targets = cases.sites(3, 1)
    assert.equal(fit.model:predict(fit.params, targets).mean[1], fit:predict(targets, { method = "exact" }).mean[1])
  end)
end)

describe("a fit", function()
  teardown(scratch.remove)

  it("by REML estimates independent values' variance without bias", function()
    local d = fields.uniform(12, 1)
    d.value = ts.randn(12, { seed = 1 })
    local model, fixed = ts.geo.model({ data = d }), { range = 1e-6, smoothness = 0.5, nugget = 0 }
    local squares = ts.norm(d.value - d.value:mean()) ^ 2
    assert.near(squares / 11, model:fit({ fixed = fixed, reml = true }).params.variance, 1e-9)
    assert.near(squares / 12, model:fit({ fixed = fixed }).params.variance, 1e-9)
  end)

  it("by REML gives that variance the standard error of its chi-squared distribution", function()
    local d = fields.uniform(12, 1)
    d.value = ts.randn(12, { seed = 1 })
    local options = { fixed = { range = 1e-6, smoothness = 0.5, nugget = 0 }, reml = true }
    local fit = ts.geo.model({ data = d, trend = "linear" }):fit(options)
    assert.near(math.sqrt(2 / (12 - 3)), fit.stderr.variance / fit.params.variance, 1e-9)
  end)

  it("of a sum passes the truth's likelihood, whichever term is listed first", function()
    local truth = { variance = 1, range = 0.01, smoothness = 2, variance2 = 2, range2 = 0.3, nugget = 0.01 }
    local terms = { "matern", "exponential" }
    local sites = { x = ts.rand(400, { seed = 9 }), y = ts.rand(400, { seed = 109 }) }
    local d, options = ts.geo.simulate(sites, truth, { covariance = terms, seed = 9 }), { method = "vecchia" }
    local model = ts.geo.model({ data = d, covariance = terms })
    local found = model:fit(options).loglik
    assert.is_true(found > model:loglik(truth, options))
    assert.near(ts.geo.model({ data = d, covariance = { terms[2], terms[1] } }):fit(options).loglik, found, 0.05)
  end)

  it("gives an ellipse with its longer range first", function()
    local case = cases.named["geometric anisotropy"]
    local d = case.draw(220, 2)
    local fit = case.model(d):fit()
    local turned = case.model(d, { coords = { "y", "x" } }):fit()
    assert.is_true(fit.params.range > fit.params.range_across)
    assert.near(fit.params.range / fit.params.range_across, turned.params.range / turned.params.range_across, 0.1)
    assert.near(90 - fit.params.angle, turned.params.angle, 1)
  end)

  it("keeps to fixed values and bounds of any parameter, and gives each variable its own trend", function()
    local case = cases.named["the bivariate Matérn"]
    local d = case.draw(80, 2)
    local fixed = { smoothness_u = 0.5, smoothness_v = 2.5, nugget_v = 20 }
    local options = { fixed = fixed, lower = { correlation = -0.1 }, upper = { variance_v = 50 } }
    local fit = case.model(d):fit(options)
    assert.same({ "lower", "upper" }, { fit.at_bound.correlation, fit.at_bound.variance_v })
    assert.same({ -0.1, 50, 20 }, { fit.params.correlation, fit.params.variance_v, fit.params.nugget_v })
    d.v = d.v + 1000
    local shifted = case.model(d):fit({ fixed = fit.params })
    assert.same({ "constant_u", "constant_v" }, shifted.model.terms)
    assert.near(fit.beta[1], shifted.beta[1], 1e-6)
    assert.near(fit.beta[2] + 1000, shifted.beta[2], 1e-6)
    local both, one = fit:predict(d), fit:predict(d, { value = "v" })
    assert.same({ "x", "y", "mean", "variance", "noise" }, ts.names(one))
    assert.same(both.mean_v:totable(), one.mean:totable())
  end)

  it("does not depend on the units of two variables, or of the axes", function()
    local d = fields.draw(70, { variance = 1, range = 0.2, smoothness = 0.5, nugget = 0.05 }, 1)
    local second = ts.rand(#d, { seed = 1 }) - d.value + fields.draw(70, cases.named.replicates.params, 2).value
    local function pair(unit)
      local data = { x = d.x, y = d.y, u = d.value / unit, v = second * unit }
      return ts.geo.model({ data = data, value = { "u", "v" }, covariance = "exponential" }):fit()
    end
    local function axes(unit)
      local data = { x = d.x / unit, y = d.y * unit, value = d.value }
      return ts.geo.model({ data = data, anisotropy = "axes", covariance = "exponential" }):fit()
    end
    for _, fit_in in ipairs({ pair, axes }) do
      local wanted = fit_in(1).loglik
      for _, unit in ipairs({ 1e-5, 1e5 }) do
        local fit = fit_in(unit)
        assert.is_true(fit.converged)
        assert.near(wanted, fit.loglik, 0.01)
      end
    end
  end)

  it("of a function is that of the family with its formula, in any unit", function()
    local function exponential(d, p) return p.variance * math.exp(-d / p.range) end
    for _, unit in ipairs({ 1e-4, 1e5 }) do
      local d = fields.draw(220, { variance = unit ^ 2, range = 0.1, smoothness = 0.5, nugget = 0.2 * unit ^ 2 }, 1)
      d.x, d.y = d.x * unit, d.y * unit
      local wanted = ts.geo.model({ data = d, covariance = "exponential" }):fit()
      local fit = ts.geo.model({ data = d, covariance = exponential, parameters = { "variance", "range" } }):fit()
      assert.near(wanted.loglik, fit.loglik, 0.01)
      for name, stderr in pairs(wanted.stderr) do
        assert.near(wanted.params[name], fit.params[name], stderr / 10)
        assert.near(stderr, fit.stderr[name], stderr / 10)
      end
    end
  end)

  it("with a parameter that does nothing gives the others the errors that they have without it", function()
    local options = { covariance = "exponential", coords = { "x", "y" }, seed = 1 }
    local d = ts.geo.simulate(cases.sites(150, 1), { variance = 2, range = 0.1, nugget = 0.1 }, options)
    local function model_of(terms) return ts.geo.model({ data = d, coords = { "x", "y" }, covariance = terms }) end
    local alone = model_of("exponential"):fit({ fixed = { nugget = 0.1 } })
    local fit = model_of({ "exponential", "gaussian" }):fit({ fixed = { nugget = 0.1, variance2 = 1e-12 } })
    assert.near(1, fit.stderr.variance / alone.stderr.variance, 0.05)
    assert.near(1, fit.stderr.range / alone.stderr.range, 0.05)
    assert.matches("range2[^\n]*the likelihood is flat", tostring(fit))
  end)

  it("of format version 2 still opens, from a file or a checkpoint", function()
    local old = dofile("tests/spec/fixtures/version_2.lua")
    local model = ts.geo.model(old.model)
    local path = scratch.write("old", scratch.read("tests/spec/fixtures/fit_2.checkpoint"))
    local fit = ts.geo.load("tests/spec/fixtures/fit_2.nc")
    local resumed = model:fit(fields.with(old.options, { checkpoint = path }))
    assert.equal(resumed.evaluations, resumed.replayed)
    assert.equal(tostring(resumed), tostring(fit))
    assert.near(model:loglik(fit.params, { reml = true }), fit.loglik, 0.01)
    assert.near(fit.model:loglik(fit.params, { reml = true }), fit.loglik, 0.01)
  end)
end)

describe("a covariance function", function()
  teardown(scratch.remove)
  local d, P = fields.draw(60, { variance = 1, range = 0.2, smoothness = 0.5, nugget = 0.1 }, 1), { nugget = 0.1 }
  local function model_of(f) return ts.geo.model({ data = d, covariance = f, parameters = {} }) end

  it("reads its captured values anew, and a checkpoint or a saved fit notices another", function()
    local range, variance = 0.2, ts.array({ 1 })
    local function f(distance) return variance[1] * math.exp(-distance / range) end
    local model, path = model_of(f), scratch.path("captured")
    model:fit({ checkpoint = path }):save(scratch.path("captured.nc"))
    variance[1] = 2
    refuses("the covariance differs", model.fit, model, { checkpoint = path })
    range = 0.3
    local wanted = ts.geo.model({ data = d }):loglik({ variance = 2, range = 0.3, smoothness = 0.5, nugget = 0.1 })
    assert.near(wanted, model:loglik(P), 1e-9)
    refuses("another covariance function", ts.geo.load, scratch.path("captured.nc"), { covariance = f })
    refuses("needs its covariance function", ts.geo.load, scratch.path("captured.nc"))
  end)

  it("is not called for a target that has a gap", function()
    local function f(distance, _, a, b) return math.exp(-distance) / math.sqrt(a.x * b.x) end
    local p = model_of(f):predict(P, { x = { 0 / 0, 0.5 }, y = { 0.5, 0.5 } })
    assert.same({ true, false }, ts.isnan(p.mean):totable())
    assert.equal(model_of(f):predict(P, { x = { 0.5 }, y = { 0.5 } }).mean[1], p.mean[2])
    assert.is_true(ts.isnan(model_of(f):predict(P, { x = { 0 / 0 }, y = { 0.5 } }).variance)[1])
  end)

  it("that fails is an error with the cause, in every method #ranks", function()
    local list, how = ts.array({ 1, 0.1 }), 0
    local model = model_of(function(distance)
      if how == 0 then return list[math.floor(distance * 3) + 1] end
      return how == 1 and math.sqrt(0.5 - distance) or 1 + distance
    end)
    for _, options in ipairs({ { tile = 16 }, { tile = 16, method = "tlr" }, { method = "vecchia" } }) do
      how = 0
      refuses("is out of range: 'list'", model.loglik, model, P, options)
      refuses("is out of range: 'list'", model.fit, model, options)
      how = 1
      refuses("not finite at the distance", model.predict, model, P, d, options)
      how = 2
      refuses(options.tile and "is not a covariance" or "not positive", model.loglik, model, P, options)
    end
  end)
end)

describe("ts.geo refuses", function()
  local d = cases.named["known noise"].draw(30, 1)
  local function refuses_model(text, options)
    refuses(text, ts.geo.model, fields.with({ data = d, coords = { "x", "y" } }, options))
  end
  local function constant() return 1 end

  it("a covariance that is misspelt or does not suit the data", function()
    refuses_model("did you mean 'gneiting'?", { covariance = { "matern", "gneitign" } })
    refuses_model("did you mean 'anisotropy'?", { covariance = { "matern", anisotropic = "axes" } })
    refuses_model("a sum of 1 to 4 terms, not 0", { covariance = {} })
    refuses_model("needs a column of times", { covariance = "gneiting" })
    refuses_model("the sphere has no fixed directions", { anisotropy = "axes", coords = { "lon", "lat" } })
    refuses_model("two or three coordinates", { anisotropy = "geometric", coords = "x" })
    refuses_model("needs the names of its parameters", { covariance = constant })
    refuses_model("the nugget is added to every", { covariance = constant, parameters = { "nugget" } })
    refuses_model("is for a covariance function", { parameters = { "range" } })
    local large = { covariance = { "gneiting", "gneiting", "gneiting" }, time = "t", anisotropy = "geometric" }
    refuses_model("at most 24 parameters, not 25", large)
  end)

  it("columns that cannot serve", function()
    refuses_model("the noise 'value' is a variance, but is negative in row", { value = "t", noise = "value" })
    refuses_model("is named twice", { value = { "value", "value" } })
    refuses_model("1 or 2 columns, not 3", { value = { "value", "t", "error" } })
    refuses_model("is the time; leave it out", { time = "x" })
    refuses_model("as many columns as 'value'", { value = { "value", "t" }, noise = "error" })
    refuses_model("no trend but its parameter 'location'", { transform = "tukey", trend = "linear" })
    local model = ts.geo.model({ data = d, coords = "x", replicate = "day" })
    refuses("must hold text", model.predict, model, cases.named.replicates.params, { x = { 1 }, day = { 1 } })
  end)

  it("parameters that make no covariance, and no extreme ones crash", function()
    local case = cases.named["Gneiting's"]
    local model = case.model(d)
    refuses("interaction must be at most 1", model.loglik, model, fields.with(case.params, { interaction = 1.5 }))
    refuses("upper.time_smoothness must be at most 1", model.fit, model, { upper = { time_smoothness = 2 } })
    refuses("'time_range' is missing (parameters: ", model.loglik, model, cases.named.replicates.params)
    refuses("'neighbours' is for method", model.loglik, model, case.params, { neighbours = 3 })
    for _, other in ipairs(ALL) do
      model = other.model(other.draw(12, 1))
      for name in pairs(other.params) do
        for _, value in ipairs({ 5e-324, 1e-20, 1e20, 1.7e308 }) do
          local ok, result = pcall(model.loglik, model, fields.with(other.params, { [name] = value }))
          assert.is_true(ok and result == result or not ok and result:match("^[^:]*%.lua:%d+: ") ~= nil, name .. value)
        end
      end
    end
  end)
end)
