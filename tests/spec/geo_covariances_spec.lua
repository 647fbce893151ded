local cases = require("covariance_cases")
local dense = require("dense")
local fields = require("fields")
local ts = require("tessera")

local site_of, terms_of, noise_of = cases.site_of, cases.terms_of, cases.noise_of

local ACCURACIES = {
  { precision = "f64", tile = 16, within = 1e-9 },
  { tile = 16, within = 1e-5 },
  { precision = "30D:70S", tile = 16, within = 1e-3 },
  { method = "tlr", tile = 16, within = 1e-5 },
  { method = "vecchia", neighbours = 90, within = 1e-8 },
  { method = "vecchia", neighbours = 43, within = 1e-3, approximates = 0.03 }, -- just too few for one factor to serve
}

local function agrees(case)
  local d, targets = case.draw(90 // #case.values, 1), cases.sites(11, 2)
  d[case.values[1]][3], d[case.values[#case.values]][5] = 0 / 0, 0 / 0
  targets.day[1] = "Sunday"
  local model = case.model(d, { trend = { "x" } })
  local loglik, krige, restricted = cases.reference(case, d)
  for _, accuracy in ipairs(ACCURACIES) do
    local options, within = fields.with(accuracy, {}), accuracy.within
    options.within, options.approximates = nil, nil
    local value = model:loglik(case.params, options)
    local bound = options.method == "vecchia" and within or math.min(model.last.error + 1e-9, 0.01)
    bound = accuracy.approximates and 1 or bound
    assert.near(loglik, value, bound)
    assert.near(restricted, model:loglik(case.params, fields.with(options, { reml = true })), bound)
    local p = model:predict(case.params, targets, options)
    for _, name in ipairs(case.values) do
      local suffix = case.values[2] and "_" .. name or ""
      for row = 1, #targets do
        local site = site_of(targets, row, name)
        local mean, variance = krige(site, terms_of(case, site))
        local prior = case.formula(site, site, case.params)
        local share = accuracy.approximates or math.min(within, 1e-6)
        assert.near(mean, p["mean" .. suffix][row], share * math.sqrt(prior))
        assert.near(variance, p["variance" .. suffix][row], within * prior)
        assert.near(noise_of(case, site), p["noise" .. suffix][row], 1e-12)
      end
    end
  end
end

describe("likelihoods, REML and kriging agree with the textbook formulas, in each precision and method, for", function()
  local TAGS = { ["the bivariate Matérn"] = " #device #ranks", ["a function"] = " #ranks" }
  TAGS.replicates = " #ranks"
  for _, case in ipairs(cases.all) do
    it(case.name .. (TAGS[case.name] or ""), function() agrees(case) end)
  end

  it("all of them, on each back end #slow #device #evict #ranks", function()
    for _, case in ipairs(cases.all) do
      agrees(case)
    end
  end)
end)

describe("a simulation has the covariance that was asked for:", function()
  local COPIES, SITES = 300, 3
  for number = 0, 2 * #cases.all - 1 do
    local case, method = cases.all[number // 2 + 1], number % 2 == 0 and "exact" or "vecchia"
    it(case.name .. ", " .. method, function()
      local base = cases.sites(SITES, 5)
      base.x, base.y, base.lon, base.lat, base.t = base.x / 6, base.y / 6, base.lon / 6, base.lat / 6, base.t / 3
      base.day = { "Monday", "Monday", "Monday" }
      local d = ts.take(base, (ts.round(ts.linspace(0, COPIES * SITES - 1, COPIES * SITES)) % SITES + 1):astype("i64"))
      d.copy = ts.floor(ts.linspace(0, #d - 1, #d) / SITES + 0.1)
      d = ts.geo.simulate(d, case.params, fields.with(case.options, { replicate = "copy", seed = 1, method = method }))
      local first, second = case.values[1], case.values[#case.values]
      for i = 1, SITES do
        for j = 1, SITES do
          local a, b = site_of(base, i, first), site_of(base, j, second)
          local function with_noise(s, t, same)
            return case.formula(s, t, case.params) + (same and noise_of(case, s) or 0)
          end
          local wanted, sum = with_noise(a, b, i == j and first == second), 0
          for copy = 0, COPIES - 1 do
            sum = sum + d[first][copy * SITES + i] * d[second][copy * SITES + j]
          end
          local spread = math.sqrt((wanted ^ 2 + with_noise(a, a, true) * with_noise(b, b, true)) / COPIES)
          assert.near(wanted, sum / COPIES, 3.5 * spread)
        end
      end
    end)
  end
end)

describe("replicates", function()
  it("of any sizes are each predicted from their own rows #ranks #device", function()
    local P, options = { variance = 1, range = 0.2, smoothness = 0.8, nugget = 0.1 }, { replicate = "copy" }
    local d, targets = fields.uniform(500, 1), fields.uniform(150, 2)
    d.copy, targets.copy = ts.floor(ts.linspace(1, 5.5, #d) ^ 2), ts.floor(ts.linspace(1, 30.5, #targets))
    d = ts.geo.simulate(d, P, fields.with(options, { seed = 1 }))
    d.value = ts.where(ts.eq(d.copy, 7), 0 / 0, d.value)
    local model = ts.geo.model(fields.with(options, { data = d, trend = "none" }))
    local p, each = model:predict(P, targets, { tile = 16 }), model:cross_validate(P, { tile = 16 })
    assert.near(0, ts.abs(p.variance:take(ts.eq(targets.copy, 7)) - 1):max(), 1e-12)
    for _, copy in ipairs({ 1, 6, 8, 19, 30 }) do
      local rows, wanted = ts.eq(d.copy, copy), ts.eq(targets.copy, copy)
      local alone = ts.geo.model({ data = ts.take(d, rows), trend = "none" })
      local own, own_each = alone:predict(P, ts.take(targets, wanted)), alone:cross_validate(P)
      for _, name in ipairs({ "mean", "variance" }) do
        assert.near(0, ts.abs(p[name]:take(wanted) - own[name]):max(), 2e-5)
        assert.near(0, ts.abs(each[name]:take(rows) - own_each[name]):max(), 1e-4)
      end
    end
  end)

  it("add their likelihoods, in memory that grows only with their number #slow", function()
    local P, SITES, COPIES = { variance = 1, range = 0.2, smoothness = 0.8, nugget = 0.1 }, 250, 800
    local d = fields.uniform(SITES * COPIES, 1)
    d.copy = ts.round(ts.linspace(0, #d - 1, #d)) % COPIES
    d = ts.geo.simulate(d, P, { replicate = "copy", seed = 1 })
    local sum = 0
    for copy = 0, COPIES - 1 do
      local one = ts.take(d, ts.eq(d.copy, copy))
      sum = sum + ts.geo.model({ data = one, trend = "none" }):loglik(P, { precision = "f64" })
    end
    local model = ts.geo.model({ data = d, replicate = "copy", trend = "none" })
    assert.near(sum, model:loglik(P), 0.01)
    assert.near(sum, model:loglik(P, { method = "tlr" }), 0.01)
  end)
end)

describe("a Tukey field", function()
  local P = { variance = 3, range = 0.2, nugget = 1, location = 5, g = 0.4, h = 0.1 }
  local OPTIONS = { covariance = "exponential", transform = "tukey" }
  local function transform(z) return 5 + 2 * (math.exp(0.4 * z) - 1) / 0.4 * math.exp(0.05 * z * z) end
  local STANDARD = { variance = 0.75, range = 0.2, smoothness = 0.5, nugget = 0.25 }
  local normal = ts.geo.simulate(fields.uniform(60, 1), STANDARD, { seed = 1 })
  local d = ts.geo.simulate(fields.uniform(60, 1), P, fields.with(OPTIONS, { seed = 1 }))
  local model = ts.geo.model(fields.with(OPTIONS, { data = d }))
  local loglik, krige = dense.field(dense.rows(d, { "x", "y" }), dense.rows(d, {}), normal.value:totable(), STANDARD)

  it("is a Gaussian one, transformed", function()
    for i = 1, #d do
      assert.near(transform(normal.value[i]), d.value[i], 1e-9)
    end
  end)

  it("has its likelihood, with the transformation's slope #ranks", function()
    local wanted = loglik
    for _, z in ipairs(normal.value:totable()) do
      wanted = wanted - math.log((transform(z + 1e-5) - transform(z - 1e-5)) / 2e-5)
    end
    assert.near(wanted, model:loglik(P), 1e-7)
    assert.near(wanted, model:loglik(P, { method = "tlr", tile = 16 }), 0.01)
    assert.near(wanted, model:loglik(P, { method = "vecchia", neighbours = 59 }), 1e-7)
  end)

  it("predicts the moments that quadrature gives", function()
    local function moments(mean, variance)
      local first, second = 0, 0
      for k = -120, 120 do
        local value = transform(mean + math.sqrt(variance) * k / 10)
        local weight = math.exp(-k * k / 200) / math.sqrt(200 * math.pi)
        first, second = first + weight * value, second + weight * value * value
      end
      return first, second - first * first
    end
    local p, mean, variance = model:predict(P, { x = { 0.4 }, y = { 0.7 } }), krige({ 0.4, 0.7 }, {})
    local observed_mean, observed_variance = moments(mean, variance + STANDARD.nugget)
    assert.near(observed_mean, p.mean[1], 1e-7)
    assert.near(select(2, moments(mean, variance)), p.variance[1], 1e-7)
    assert.near(observed_variance, p.variance[1] + p.noise[1], 1e-7)
    assert.equal(p.mean[1], model:predict(P, p, { variance = false }).mean[1])
  end)
end)
