local cases = require("covariance_cases")
local fields = require("fields")
local refuses = require("refuses")
local ts = require("tessera")

local PARAMS = { variance = 2, range = 0.1, smoothness = 0.5, nugget = 0.1 }
local ACCURACIES = {
  { precision = "f64", tile = 16, within = 1e-9 },
  { tile = 16, within = 1e-4 },
  { method = "tlr", tile = 16, within = 1e-4 },
  { method = "vecchia", neighbours = 70, within = 1e-6 },
}

local function is_nan(x) return x ~= x end

-- Each row's values by the textbook, from the rows of the other folds.
local function textbook(case, d, fold_of, folds)
  local expected = {}
  for _, fold in ipairs(folds) do
    local rest = {}
    for row = 1, #d do
      rest[row] = fold_of(row) ~= fold
    end
    local _, krige = cases.reference(case, ts.take(d, rest))
    for _, name in ipairs(case.values) do
      for row = 1, #d do
        if not rest[row] and not is_nan(d[name][row]) then
          local site = cases.site_of(d, row, name)
          expected[#expected + 1] = { row = row, site = site, krige(site, cases.terms_of(case, site)) }
        end
      end
    end
  end
  return expected
end

local function agrees(case)
  local d, labels = case.draw(60 // #case.values, 1), {}
  d[case.values[1]][3], d[case.values[#case.values]][5] = 0 / 0, 0 / 0
  for row = 1, #d do
    labels[row] = d.x[row] < 0.35 and "west" or row % 2 == 0 and "even" or "odd"
  end
  local model = case.model(d, { trend = { "x" } })
  for _, plan in ipairs({
    { expected = textbook(case, d, function(row) return row end, { 1, 5, 17, #d }) },
    { expected = textbook(case, d, function(row) return labels[row] end, { "west", "even", "odd" }), folds = labels },
  }) do
    for _, accuracy in ipairs(ACCURACIES) do
      local options = fields.with(accuracy, { folds = plan.folds })
      options.within = nil
      local p = model:cross_validate(case.params, options)
      assert.equal(#d, #p)
      assert.is_true(is_nan(p[case.values[2] and "mean_u" or "mean"][3]))
      for _, one in ipairs(plan.expected) do
        local suffix, prior = case.values[2] and "_" .. one.site.of or "", case.formula(one.site, one.site, case.params)
        assert.equal(one.site[one.site.of], p["observed" .. suffix][one.row])
        assert.near(one[1], p["mean" .. suffix][one.row], accuracy.within * math.sqrt(prior))
        assert.near(one[2], p["variance" .. suffix][one.row], accuracy.within * prior)
        assert.near(cases.noise_of(case, one.site), p["noise" .. suffix][one.row], 1e-12)
      end
    end
  end
end

-- The largest difference from predictions by a model of the other rows, in standard deviations and in variances.
local function distance_from_refit(d, params, p, fold, model_options, options)
  local inside = ts.eq(p.fold, fold)
  local rest = ts.geo.model(fields.with(model_options, { data = ts.take(d, ~inside) }))
  local wanted, found = rest:predict(params, ts.take(d, inside), options), ts.take(p, inside)
  local spread = wanted.variance + wanted.noise
  local means = ts.abs(found.mean - wanted.mean) / ts.sqrt(spread)
  return math.max(means:max(), ts.abs((found.variance + found.noise) / spread - 1):max())
end

describe("cross-validation agrees with kriging from the other rows, by each method, for", function()
  local TAGS = { ["the bivariate Matérn"] = " #device #ranks", replicates = " #ranks" }
  for _, case in ipairs(cases.all) do
    it(case.name .. (TAGS[case.name] or ""), function() agrees(case) end)
  end

  it("a Tukey field", function()
    local params, tukey = fields.with(PARAMS, { location = 3, g = 0.4, h = 0.1 }), { transform = "tukey" }
    local d = ts.geo.simulate(ts.geo.locations(80, { seed = 1 }), params, fields.with(tukey, { seed = 1 }))
    local p = ts.geo.model(fields.with(tukey, { data = d })):cross_validate(params, { folds = 4, seed = 1 })
    assert.near(0, distance_from_refit(d, params, p, 2, tukey), 1e-6)
  end)

  it("more rows than a batch holds #device #ranks", function()
    local d = fields.draw(700, PARAMS, 1)
    local model = ts.geo.model({ data = d })
    for _, folds in ipairs({ 2, 30, 700 }) do
      for _, method in ipairs({ "exact", "tlr" }) do
        local p = model:cross_validate(PARAMS, { folds = folds, seed = 1, tile = 48, method = method })
        assert.near(0, distance_from_refit(d, PARAMS, p, folds, {}), 1e-3)
      end
    end
  end)

  it("folds across more replicates than a batch holds", function()
    local sites, by_copy = fields.uniform(400, 1), { replicate = "copy" }
    sites.copy = ts.floor(ts.linspace(0, 6.5, #sites))
    local d = ts.geo.simulate(sites, PARAMS, fields.with(by_copy, { seed = 1 }))
    local model = ts.geo.model(fields.with(by_copy, { data = d }))
    local p = model:cross_validate(PARAMS, { folds = 2, seed = 1, tile = 16 })
    assert.near(0, distance_from_refit(d, PARAMS, p, 2, by_copy), 1e-4)
  end)

  it("folds too large for a dense matrix each, beside small ones #ranks", function()
    local vecchia = { method = "vecchia", neighbours = 10 }
    local d = ts.geo.simulate(fields.uniform(2600, 1), PARAMS, { method = "vecchia", seed = 1 })
    local folds = ts.where(ts.lt(ts.linspace(1, #d, #d), 2100), 1, ts.where(ts.lt(d.x, 0.5), 2, 3))
    local p = ts.geo.model({ data = d }):cross_validate(PARAMS, fields.with(vecchia, { folds = folds }))
    assert.near(0, distance_from_refit(d, PARAMS, p, 1, {}, vecchia), 1e-9)
    assert.near(0, distance_from_refit(d, PARAMS, p, 3, {}, vecchia), 0.4)
    p = ts.geo.model({ data = d }):cross_validate(PARAMS, { method = "tlr", folds = folds })
    assert.near(0, distance_from_refit(d, PARAMS, p, 1, {}), 1e-3)
    assert.near(0, distance_from_refit(d, PARAMS, p, 2, {}), 1e-3)
  end)
end)

describe("cross-validation", function()
  it("has 95% intervals that cover 95%", function()
    local d = ts.geo.simulate(fields.uniform(4000, 2), PARAMS, { method = "vecchia", seed = 2 })
    local fit = ts.geo.model({ data = d, covariance = "exponential" }):fit({ method = "vecchia", neighbours = 20 })
    for _, options in ipairs({ {}, { folds = 10, seed = 1 } }) do
      assert.near(0.95, ts.geo.score(fit:cross_validate(options), d.value).coverage, 3 * math.sqrt(0.95 * 0.05 / #d))
    end
  end)

  it("deals rows evenly into random folds, by the seed", function()
    local model = ts.geo.model({ data = fields.draw(50, PARAMS, 1) })
    local function folds(seed) return model:cross_validate(PARAMS, { folds = 4, seed = seed }).fold end
    for fold, size in ipairs({ 13, 13, 12, 12 }) do
      assert.equal(size, ts.eq(folds(1), fold):sum())
    end
    assert.same(folds(1):totable(), folds(1):totable())
    assert.are_not.same(folds(1):totable(), folds(2):totable())
  end)

  it("never leaves out a row without a label", function()
    local d = fields.draw(50, PARAMS, 1)
    local folds = ts.where(ts.lt(d.x, 0.3), 7, 0 / 0)
    local p = ts.geo.model({ data = d }):cross_validate(PARAMS, { folds = folds })
    assert.same(ts.isnan(folds):totable(), ts.isnan(p.mean):totable())
    assert.near(0, distance_from_refit(d, PARAMS, p, 7, {}), 1e-6)
  end)

  it("refuses folds that make no sense", function()
    local d = fields.draw(20, PARAMS, 1)
    d.first = ts.eq(d.x, d.x[1]):astype("f64")
    local model = ts.geo.model({ data = d, trend = { "first" } })
    local function try(options)
      return function() model:cross_validate(PARAMS, options) end
    end
    refuses("the trend cannot be estimated without the fold of row 1 ", try())
    refuses("from 2 to the model's 20 rows, not 21", try({ folds = 21 }))
    refuses("has 20 rows, but option 'folds' has 2 labels", try({ folds = { 1, 2 } }))
    refuses("at least two different labels", try({ folds = ts.ones(20) }))
    refuses("option 'seed' is for random folds", try({ seed = 1 }))
    refuses("did you mean 'folds'", try({ fold = 3 }))
  end)
end)
