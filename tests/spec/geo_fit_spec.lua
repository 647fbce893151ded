local dense = require("dense")
local fields = require("fields")
local ts = require("tessera")

local TRUTH = { variance = 1.5, range = 0.1, smoothness = 1.2, nugget = 0.15 }

-- No nearby point within the bounds, nor the truth, is more likely by 0.01.
local function assert_optimal(fit, options, truth)
  options = options or {}
  local function loglik(params) return fit.model:loglik(params, { precision = "f64" }) end
  assert.is_true(fit.converged)
  assert.near(loglik(fit.params), fit.loglik, 0.01)
  if truth then assert.is_true(loglik(truth) < fit.loglik + 0.01) end
  math.randomseed(1)
  for trial = 1, 60 do
    local params, spread = {}, 0.3 * 0.5 ^ (trial % 6)
    for _, name in ipairs({ "variance", "range", "smoothness", "nugget" }) do
      local value = fit.params[name]
      if value and fit.stderr[name] then
        value = value == 0 and fit.params.variance * 0.1 ^ (1 + trial % 7)
          or value * (1 + spread * (2 * math.random() - 1))
        value = math.max((options.lower or {})[name] or 0, math.min(value, (options.upper or {})[name] or math.huge))
      end
      params[name] = value
    end
    assert.is_true(loglik(params) < fit.loglik + 0.01)
  end
end

describe("fit", function()
  local d = fields.draw(500, TRUTH, 1)
  local model = ts.geo.model({ data = d })
  local free = model:fit()

  it("reaches the optimum from no start, in a few exact evaluations", function()
    assert_optimal(free, {}, TRUTH)
    assert.is_true(free.evaluations < 40)
    assert.same({}, free.at_bound)
  end)

  it("does so for few sites, each covariance and each dimension", function()
    for seed, covariance in ipairs({ "matern", "exponential", "gaussian" }) do
      local truth = { variance = 1.5, range = 0.2, smoothness = covariance == "matern" and 1.2 or nil, nugget = 0.05 }
      local data =
        ts.geo.simulate(fields.uniform(130 * seed, seed, 4 - seed), truth, { seed = 1, covariance = covariance })
      local fit = ts.geo.model({ data = data, covariance = covariance }):fit()
      assert_optimal(fit, {}, truth)
      assert.equal(covariance == "matern", fit.params.smoothness ~= nil)
    end
  end)

  it("holds any parameter fixed", function()
    for name, value in pairs(TRUTH) do
      local fit = model:fit({ fixed = { [name] = value } })
      assert.equal(value, fit.params[name])
      assert.is_nil(fit.stderr[name])
      assert_optimal(fit, {}, TRUTH)
      assert.matches(name .. "[^\n]*fixed", tostring(fit))
    end
    assert.near(model:loglik(TRUTH), model:fit({ fixed = TRUTH }).loglik, 0.01)
  end)

  it("stops at a bound on any parameter, and says so", function()
    for name, value in pairs(free.params) do
      for side, factor in pairs({ lower = 1.5, upper = 0.6 }) do
        local options = { [side] = { [name] = factor * value } }
        local fit = model:fit(options)
        assert.same({ factor * value, side }, { fit.params[name], fit.at_bound[name] })
        assert_optimal(fit, options)
        assert.matches(name .. "[^\n]*at its " .. side .. " bound", tostring(fit))
      end
    end
  end)

  it("keeps within bounds on both the variance and the nugget", function()
    for _, factor in ipairs({ 0.5, 0.99, 1.05 }) do
      local options = { upper = { variance = 0.3 * free.params.variance, nugget = factor * free.params.nugget } }
      local fit = model:fit(options)
      assert.is_true(fit.params.variance <= options.upper.variance and fit.params.nugget <= options.upper.nugget)
      assert_optimal(fit, options)
    end
  end)

  it("recovers from a poor start", function()
    for _, range in ipairs({ 1e-5, 3, 1e5 }) do
      local fit = model:fit({ start = { variance = 100, range = range, smoothness = 2, nugget = 1 } })
      assert.near(free.loglik, fit.loglik, 0.01)
    end
  end)

  it("reaches a nugget of exactly zero", function()
    local zeros = 0
    for seed = 1, 6 do
      local truth = fields.with(TRUTH, { nugget = 0, smoothness = seed % 2 + 0.5 })
      local fit = ts.geo.model({ data = fields.draw(400, truth, seed) }):fit()
      assert_optimal(fit, {}, truth)
      assert.equal(fit.params.nugget == 0, fit.at_bound.nugget == "lower")
      zeros = zeros + (fit.params.nugget == 0 and 1 or 0)
    end
    assert.is_true(zeros > 0)
  end)

  it("takes repeated sites", function()
    local rows = ts.fromfunction(450, function(i) return i % 300 + 1 end, { dtype = "i64" })
    local data = ts.geo.simulate(ts.take(ts.geo.locations(300, { seed = 1 }), rows), TRUTH, { seed = 1 })
    assert_optimal(ts.geo.model({ data = data }):fit(), {}, TRUTH)
  end)

  it("finds the maximum beside the spike that a few copied rows make", function()
    local data = fields.draw(190, fields.with(TRUTH, { range = 0.15, nugget = 0.1 }), 4)
    local plain = ts.geo.model({ data = data }):fit()
    local rows = ts.fromfunction(192, function(i) return (i - 1) % 190 + 1 end, { dtype = "i64" })
    local fit = ts.geo.model({ data = ts.take(data, rows) }):fit()
    assert.is_true(fit.converged)
    assert.near(plain.params.nugget, fit.params.nugget, plain.stderr.nugget)
  end)

  it("names copied rows as the cause when they leave the likelihood no maximum", function()
    local rows = ts.fromfunction(130, function(i) return (i - 1) % 100 + 1 end, { dtype = "i64" })
    local data = ts.take(fields.draw(100, TRUTH, 1), rows)
    local copied = ts.geo.model({ data = data })
    local fit = copied:fit()
    assert.is_false(fit.converged)
    assert.matches("Did not converge.*row %d+ .* and row 1%d%d .* have the same site and value", tostring(fit))
    assert_optimal(copied:fit({ fixed = { nugget = 0.15 } }))
    data.value[130] = data.value[130] + 1e-9
    assert.not_matches("same site", tostring(ts.geo.model({ data = data }):fit()))
  end)

  it("does not take the noise beside a singular matrix for a maximum", function()
    for _, seed in ipairs({ 6, 17, 34, 95, 107 }) do
      local rows = ts.fromfunction(66 + seed % 3 * 5, function(i) return (i - 1) % 60 + 1 end, { dtype = "i64" })
      assert.is_false(ts.geo.model({ data = ts.take(fields.draw(60, TRUTH, seed), rows) }):fit().converged)
    end
  end)

  it("is indifferent to units and offsets", function()
    for _, unit in ipairs({ 1e-9, 1e9 }) do
      local data = ts.frame({ x = 5e5 + 4e4 * d.x, y = 6e6 + 4e4 * d.y, value = unit * (d.value + 1e5) })
      local fit = ts.geo.model({ data = data }):fit()
      assert.near(free.loglik - #d * math.log(unit), fit.loglik, 0.01)
      assert.near(1, fit.params.range / (4e4 * free.params.range), 0.03)
      assert.near(1, fit.stderr.nugget / (unit ^ 2 * free.stderr.nugget), 0.03)
      assert.near(free.beta[1], fit.beta[1] / unit - 1e5, 0.01)
    end
  end)

  it("gives the standard errors of the observed information", function()
    local fit = model:fit({ fixed = { smoothness = 0.8, range = 0.1 } })
    local function at(a, b)
      local params = { variance = fit.params.variance + 0.01 * a, nugget = fit.params.nugget + 0.001 * b }
      return model:loglik(fields.with(fit.params, params), { precision = "f64" })
    end
    local vv, nn = 2 * at(0, 0) - at(1, 0) - at(-1, 0), 2 * at(0, 0) - at(0, 1) - at(0, -1)
    local determinant = vv * nn - ((at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4) ^ 2
    assert.near(1, fit.stderr.variance / (0.01 * math.sqrt(nn / determinant)), 0.03)
    assert.near(1, fit.stderr.nugget / (0.001 * math.sqrt(vv / determinant)), 0.03)
  end)

  it("gives the trend's coefficients in the user's columns", function()
    local data, params = fields.draw(80, TRUTH, 2), fields.with(TRUTH, { smoothness = 1.5 })
    data.x, data.value = data.x + 20, data.value + 4 * data.y
    local fit = ts.geo.model({ data = data, trend = "linear" }):fit({ fixed = params })
    local terms = dense.rows(data, { 1, "x", "y" })
    local _, krige = dense.field(dense.rows(data, { "x", "y" }), terms, data.value:totable(), params)
    assert.same({ "constant", "x", "y" }, fit.model.terms)
    for j, unit in ipairs({ { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } }) do
      local beta, variance = krige({ 1e6, 1e6 }, unit) -- far away, only the trend is left
      assert.near(beta, fit.beta[j], 1e-7)
      assert.near(math.sqrt(variance - params.variance), fit.beta_stderr[j], 1e-7)
    end
  end)

  it("backs away from matrices that f64 cannot resolve, and says so", function()
    local data = ts.geo.locations(300, { seed = 1 })
    data.value = ts.sin(3 * data.x) * data.y
    local smooth = ts.geo.model({ data = data, covariance = "gaussian" })
    for _, options in ipairs({ {}, { fixed = { nugget = 0 } } }) do
      local fit = smooth:fit(options)
      assert.is_true(fit.report.error <= 0.01)
      assert.is_true(not fit.converged or fit.at_bound.nugget == "precision")
      assert.matches(fit.converged and "least that f64 can resolve" or "Did not converge", tostring(fit))
      assert.near(math.sin(1.5) / 2, fit:predict({ x = { 0.5 }, y = { 0.5 } }).mean[1], 1e-3)
    end
  end)

  it("gives intervals that cover new observations", function()
    local train, test = ts.split(fields.draw(2000, TRUTH, 3), 0.5, { seed = 1 })
    local scores = ts.geo.score(ts.geo.model({ data = train }):fit():predict(test), test.value)
    assert.near(0.95, scores.coverage, 0.025)
  end)

  it("states the distance and the range's unit", function()
    local data = ts.frame({ lon = 10 * d.x, lat = 10 * d.y, value = d.value })
    assert.matches("chords on the sphere.*range[^\n]* km", tostring(ts.geo.model({ data = data }):fit()))
    assert.matches("Euclidean.*range[^\n]* units of x, y", tostring(free))
  end)
end)
