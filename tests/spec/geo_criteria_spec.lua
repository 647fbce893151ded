-- The variogram, AIC, profile intervals, MLOE and MMOM.
local cases = require("covariance_cases")
local dense = require("dense")
local fields = require("fields")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local PARAMS = { variance = 2, range = 0.1, smoothness = 0.5, nugget = 0.3 }

-- The sites of one variable, with what least squares on x leaves of it.
local function residuals(d, name)
  local x, z = d.x - d.x:mean(), d[name] - d[name]:mean()
  local left, sites = z - x * (ts.dot(x, z) / ts.dot(x, x)), {}
  for row = 1, #d do
    sites[row] = fields.with(cases.site_of(d, row, name), { left = left[row] })
  end
  return sites
end

local function every_pair(case, sites, options, is_wanted)
  local bins, coords = {}, case.options.coords
  for i, a in ipairs(sites) do
    a.at = { a[coords[1]], a[coords[2]], a[coords[3]] }
    a.total = case.formula(a, a, case.params) + cases.noise_of(case, a)
    for j = 1, i - 1 do
      local b = sites[j]
      local distance = coords[1]:find("^l") and dense.chord({ a.lon, a.lat }, { b.lon, b.lat })
        or dense.euclidean(a.at, b.at)
      local number = math.ceil(distance / options.cutoff * options.bins)
      if number <= options.bins and (not case.options.replicate or a.day == b.day) and is_wanted(a, b) then
        local bin = bins[number] or { pairs = 0, distance = 0, semivariance = 0, fitted = 0 }
        bin.pairs, bin.distance, bins[number] = bin.pairs + 1, bin.distance + distance, bin
        bin.semivariance = bin.semivariance + (a.left - b.left) ^ 2 / 2
        bin.fitted = bin.fitted + (a.total + b.total) / 2 - case.formula(a, b, case.params)
      end
    end
  end
  return bins
end

local function variogram_agrees(case, n, options, is_wanted)
  local d, name = case.draw(n, 1), case.values[#case.values]
  options = fields.with({ bins = 6, cutoff = case.options.coords[1]:find("^l") and 2000 or 0.45 }, options)
  options.params, options.value = case.params, name
  local found = case.model(d, { trend = { "x" } }):variogram(options)
  local bins, row = every_pair(case, residuals(d, name), options, is_wanted or function() return true end), 0
  for number = 1, options.bins do
    local bin = bins[number]
    row = row + (bin and 1 or 0)
    for column, sum in pairs(bin or {}) do
      assert.near(1, found[column][row] / (column == "pairs" and sum or sum / bin.pairs), 1e-9)
    end
  end
  assert.is_true(row > 2 and row == #found)
end

describe("the variogram", function()
  teardown(scratch.remove)

  for _, case in ipairs(cases.all) do
    it("agrees with a loop over all pairs, for " .. case.name, function() variogram_agrees(case, 110, {}) end)
  end

  it("takes one direction, over many blocks of sites #ranks #device", function()
    variogram_agrees(cases.named["geometric anisotropy"], 600, { angle = 30, cutoff = 0.1 }, function(a, b)
      return math.abs(math.deg(math.atan((a.y - b.y) / (a.x - b.x))) - 30) <= 22.5
    end)
  end)

  it("takes a span of lags in time", function()
    local function is_wanted(a, b) return math.abs(a.t - b.t) == 1 or math.abs(a.t - b.t) == 2 end
    variogram_agrees(cases.named["Gneiting's"], 250, { lag = { 1, 2 } }, is_wanted)
  end)

  it("is much the same from a sample of the pairs", function()
    local d = ts.geo.simulate(fields.uniform(5000, 1), PARAMS, { method = "vecchia", seed = 1 })
    local model = ts.geo.model({ data = d })
    local all, some = model:variogram(), model:variogram({ pairs = 1e6 })
    assert.is_true(some.pairs:sum() < 1e6 and all.pairs:sum() > 4e6)
    assert.near(0, ts.abs(some.semivariance / all.semivariance - 1):max(), 0.05)
  end)

  it("is drawn with its fitted curve", function()
    local bins = ts.geo.model({ data = fields.draw(100, PARAMS, 1) }):fit():variogram()
    local command = "ts.plot.variogram(ts.read_csv '%s', { title = 'Lags' })"
    ts.write_csv(scratch.path("bins.csv"), bins)
    local status, out = shell.run(shell.tessera .. " -e " .. shell.quote(command:format(scratch.path("bins.csv"))))
    assert.equal(0, status)
    for _, word in ipairs({ "Lags", "semivariance", "distance", "empirical", "fitted" }) do
      assert.matches(word, out)
    end
  end)

  it("refuses options that make no sense", function()
    local model = ts.geo.model({ data = cases.sites(20, 1), coords = { "lon", "lat" }, value = "error" })
    for text, options in pairs({
      ["'bins' must be from 1 to 1000, not 0"] = { bins = 0 },
      ["'cutoff' must be positive"] = { cutoff = -1 },
      ["'angle' needs two or three coordinates"] = { angle = 0 },
      ["'spread' needs an 'angle'"] = { spread = 5 },
      ["'lag' needs a model with a time"] = { lag = { 0, 1 } },
    }) do
      refuses(text, function() model:variogram(options) end)
    end
  end)
end)

describe("AIC", function()
  it("counts the estimated parameters and the trend's terms", function()
    local d = fields.draw(60, PARAMS, 1)
    local fit = ts.geo.model({ data = d, trend = "linear" }):fit({ fixed = { smoothness = 0.5 } })
    local sites, terms = dense.rows(d, { "x", "y" }), dense.rows(d, { 1, "x", "y" })
    assert.near(2 * 6 - 2 * dense.field(sites, terms, d.value:totable(), fit.params), fit.aic, 1e-6)
    assert.matches(("AIC %.2f"):format(fit.aic), tostring(fit), 1, true)
  end)
end)

describe("a profile interval", function()
  local CUTS = { [0.95] = 3.841459 / 2, [0.8] = 1.642374 / 2 } -- of chi-squared
  local d = fields.draw(60, PARAMS, 3)
  local model = ts.geo.model({ data = d, covariance = "exponential" })
  teardown(scratch.remove)

  it("ends where the textbook's profile has fallen by half of chi-squared #ranks", function()
    local sites, terms, values = dense.rows(d, { "x", "y" }), dense.rows(d, { 1 }), d.value:totable()
    local function profile(name, value, reml)
      local other, low, high = name == "range" and "variance" or "range", -7, 4
      local function at(x)
        local params = fields.with(PARAMS, { [name] = value, [other] = math.exp(x) })
        return (select(reml and 3 or 1, dense.field(sites, terms, values, params)))
      end
      for _ = 1, 12 do
        local middle = (low + high) / 2
        local rises = at(middle + 1e-4) > at(middle)
        low, high = rises and middle or low, rises and high or middle
      end
      return at((low + high) / 2)
    end
    for _, case in ipairs({
      { "range", 0.95, {} },
      { "variance", 0.8, { reml = true } },
      { "variance", 0.95, { method = "vecchia", neighbours = 59 } },
    }) do
      local name, level, options = table.unpack(case)
      local fit = model:fit(fields.with(options, { fixed = { nugget = PARAMS.nugget } }))
      local lower, upper = fit:interval(name, { level = level })
      assert.is_true(lower < fit.params[name] and fit.params[name] < upper)
      assert.near(CUTS[level], fit.loglik - profile(name, lower, options.reml), 0.005)
      assert.near(CUTS[level], fit.loglik - profile(name, upper, options.reml), 0.005)
    end
  end)

  it("stops at the fit's bounds, after saving too", function()
    assert.equal(0, (model:fit():interval("nugget")))
    local range = model:fit().params.range
    model:fit({ lower = { range = 0.9 * range }, upper = { range = 1.1 * range } }):save(scratch.path("fit.nc"))
    assert.same({ 0.9 * range, 1.1 * range }, { ts.geo.load(scratch.path("fit.nc")):interval("range") })
  end)

  it("stops at the bounds of a function's parameter", function()
    local function f(distance, p) return PARAMS.variance * math.exp(-distance / p.scale) end
    local own = ts.geo.model({ data = d, covariance = f, parameters = { scale = { lower = 0.09, upper = 0.11 } } })
    assert.same({ 0.09, 0.11 }, { own:fit({ fixed = { nugget = PARAMS.nugget } }):interval("scale") })
  end)

  it("keeps to the default bound of a smoothness", function()
    local truth = { variance = 1, range = 0.3, nugget = 1e-5 }
    local smooth = ts.geo.simulate(ts.geo.locations(50, { seed = 1 }), truth, { covariance = "gaussian", seed = 1 })
    local own, fixed = ts.geo.model({ data = smooth }), { nugget = truth.nugget }
    local fit = own:fit({ fixed = fixed })
    fixed.range = fit:interval("range")
    assert.near(CUTS[0.95], fit.loglik - own:fit({ fixed = fixed }).loglik, 0.02)
  end)

  it("of a nugget ends above zero where sites repeat", function()
    local sites, truth = ts.geo.locations(80, { seed = 1 }), { variance = 1, range = 0.2, smoothness = 0.5 }
    sites.x[2], sites.y[2] = sites.x[1], sites.y[1]
    local own = ts.geo.simulate(sites, fields.with(truth, { nugget = 0.05 }), { seed = 1 })
    local fit = ts.geo.model({ data = own }):fit({ fixed = truth })
    local lower = fields.with(truth, { nugget = (fit:interval("nugget")) })
    local textbook = dense.field(dense.rows(own, { "x", "y" }), dense.rows(own, { 1 }), own.value:totable(), lower)
    assert.near(CUTS[0.95], fit.loglik - textbook, 0.005)
  end)

  it("of the second variable's nugget follows that variable's unit", function()
    local options = { covariance = "exponential", value = { "u", "v" } }
    local truth = { variance_u = 1, variance_v = 1, correlation = 0.5, range = 0.2, nugget_u = 0.05 }
    local own = ts.geo.simulate(ts.geo.locations(50, { seed = 1 }), truth, fields.with(options, { seed = 2 }))
    local function upper_in(unit)
      options.data = { x = own.x, y = own.y, u = own.u, v = own.v * unit }
      local fit = ts.geo.model(options):fit({ fixed = { range = 0.2, correlation = 0.5 } })
      return select(2, fit:interval("nugget_v")) / unit ^ 2
    end
    assert.near(upper_in(1), upper_in(1e4), 0.002)
  end)

  it("is the exact one's width under Vecchia's method, where the neighbours would change", function()
    local case = cases.named["geometric anisotropy"]
    local own = case.model(case.draw(500, 1))
    local function width(options)
      options.fixed = fields.with(case.params, {})
      options.fixed.angle = nil
      local lower, upper = own:fit(options):interval("angle")
      assert.is_true(lower < 35 and upper > 35) -- the angle is rounded to tens
      return upper - lower
    end
    assert.near(1, width({ method = "vecchia", neighbours = 15 }) / width({}), 0.1)
  end)

  it("has ends where the fits of a sum stall on a ridge #slow", function()
    local case = cases.named["a sum"]
    local fit = case.model(case.draw(120, 1)):fit()
    for _, range in ipairs({ fit:interval("range") }) do
      local loss = fit.loglik - fit.model:fit({ fixed = { range = range }, start = fit.params }).loglik
      assert.near(CUTS[0.95], loss, 0.05)
    end
  end)

  it("covers the truth in 95% of fields #slow", function()
    local FIELDS, covered = fields.on_cpu() and 200 or 30, 0
    for seed = 1, FIELDS do
      local own = ts.geo.model({ data = fields.draw(150, PARAMS, seed), covariance = "exponential" })
      local lower, upper = own:fit({ reml = true, fixed = { nugget = PARAMS.nugget } }):interval("range")
      covered = covered + (lower < PARAMS.range and PARAMS.range < upper and 1 or 0)
    end
    assert.near(0.95, covered / FIELDS, 2.5 * math.sqrt(0.95 * 0.05 / FIELDS))
  end)

  it("refuses what has none", function()
    local fit = model:fit({ fixed = { nugget = 0.3 } })
    refuses("'nugget' was fixed", function() fit:interval("nugget") end)
    refuses("did you mean 'range'", function() fit:interval("rnage") end)
    refuses("between 0 and 1, not 95", function() fit:interval("range", { level = 95 }) end)
  end)
end)

-- The mean square error of a sum of the observations, under a case's covariance.
local function error_of(case, sites, site, weights)
  local sum = case.formula(site, site, case.params)
  for i, a in ipairs(sites) do
    sum = sum + weights[i] * (weights[i] * cases.noise_of(case, a) - 2 * case.formula(a, site, case.params))
    for j, b in ipairs(sites) do
      sum = sum + weights[i] * weights[j] * case.formula(a, b, case.params)
    end
  end
  return sum
end

local function efficiency_agrees(assumed, actual, more_options)
  local d, targets, name = actual.draw(40 // #actual.values, 1), cases.sites(3, 2), actual.values[#actual.values]
  local _, krige, _, more = cases.reference(assumed, d)
  local _, krige_best = cases.reference(actual, d)
  local loe, mom = {}, {}
  for row = 1, #targets do
    local site = cases.site_of(targets, row, name)
    local terms = cases.terms_of(actual, site)
    local real = error_of(actual, (cases.observations(actual, d)), site, more.weights(site, terms))
    loe[row], mom[row] = real / select(2, krige_best(site, terms)) - 1, select(2, krige(site, terms)) / real - 1
  end
  for _, method in ipairs({ { tile = 16 }, { method = "tlr", tile = 16 }, { method = "vecchia" } }) do
    local options = fields.with(fields.with(method, more_options or {}), { value = name })
    local found = assumed.model(d, { trend = { "x" } }):efficiency(assumed.params, actual.params, targets, options)
    assert.near(0, ts.norm(found.loe - loe) + ts.norm(found.mom - mom), 1e-4)
    assert.near(ts.array(loe):mean(), found.mloe, 1e-4)
    assert.near(ts.array(mom):mean(), found.mmom, 1e-4)
    assert.is_true(found.mloe > 5e-4)
  end
end

describe("MLOE and MMOM agree with the textbook's, for", function()
  for _, case in ipairs(cases.all) do
    it(case.name .. (case.name == "the bivariate Matérn" and " #ranks #device" or ""), function()
      local wrong = {}
      for name, value in pairs(case.params) do
        wrong[name] = name:find("^range") and 1.7 * value or name:find("^nugget") and value / 3 or value
      end
      efficiency_agrees(fields.with(case, { params = wrong }), case)
    end)
  end

  it("a truth of another family", function()
    local truth = { covariance = "matern", anisotropy = "geometric" }
    efficiency_agrees(cases.named["the powered exponential"], cases.named["geometric anisotropy"], truth)
  end)

  it("the weights that few neighbours give #ranks", function()
    local case, few = cases.named["known noise"], { method = "vecchia", neighbours = 2 }
    local d, targets, weights = case.draw(40, 1), cases.sites(30, 2), {}
    local found = case.model(d, { trend = { "x" } }):efficiency(case.params, case.params, targets, few)
    local sites, _, krige = cases.observations(case, d), cases.reference(case, d)
    for row = 1, #d do
      d.value = ts.eq(d.x, d.x[row]):astype("f64")
      weights[row] = case.model(d, { trend = { "x" } }):predict(case.params, targets, few).mean
    end
    weights = ts.array(weights)
    for row = 1, #targets do
      local site = cases.site_of(targets, row, "value")
      local least = select(2, krige(site, cases.terms_of(case, site)))
      assert.near(error_of(case, sites, site, weights:view({}, row)) / least - 1, found.loe[row], 1e-6)
    end
    assert.is_true(found.mloe > 0.01)
  end)

  it("a variance that is doubled, with targets on observations left out", function()
    local truth, d = { variance = 2, range = 0.1, smoothness = 0.5 }, fields.draw(300, PARAMS, 1)
    local targets = fields.uniform(140, 1)
    targets.x[2], targets.y[2], targets.x[3] = d.x[9], d.y[9], 0 / 0
    local found = ts.geo.model({ data = d }):efficiency(fields.with(truth, { variance = 4 }), truth, targets)
    assert.near(0, found.mloe, 1e-6)
    assert.near(1, found.mmom, 1e-4)
    assert.same({ false, true, true }, ts.isnan(found.loe):view({ 1, 3 }):totable())
  end)
end)
