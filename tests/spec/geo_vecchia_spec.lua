local cases = require("covariance_cases")
local dense = require("dense")
local fields = require("fields")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local VECCHIA = { method = "vecchia" }
local USUAL = { variance = 2, range = 0.1, smoothness = 0.5, nugget = 0.1 }

local function neighbours(count, more) return fields.with({ method = "vecchia", neighbours = count }, more or {}) end

local function large_draw(n, params, seed)
  return ts.geo.simulate(fields.uniform(n, seed), params, fields.with(VECCHIA, { seed = seed }))
end

local function within_errors(fit, truth, errors)
  assert.is_true(fit.converged)
  for name, stderr in pairs(fit.stderr) do
    local estimate = fit.params[name]
    if name:find("range") and not fit.at_bound[name] then -- its errors are skewed, so compare logarithms
      assert.near(math.log(truth[name]), math.log(estimate), errors * stderr / estimate, name)
    elseif not fit.at_bound[name] then
      assert.near(truth[name], estimate, errors * stderr, name)
    end
  end
end

describe("Vecchia's likelihood", function()
  it("is the textbook's with n - 1 neighbours, and so is its kriging #ranks", function()
    local d, targets = ts.geo.simulate(fields.uniform(70, 1), USUAL, { seed = 1 }), fields.uniform(9, 2)
    local loglik, krige = dense.field(dense.rows(d, { "x", "y" }), dense.rows(d, { 1 }), d.value:totable(), USUAL)
    local model = ts.geo.model({ data = d })
    assert.near(loglik, model:loglik(USUAL, neighbours(69)), 1e-10)
    assert.near(loglik, model:loglik(USUAL, neighbours(1 << 40)), 1e-10)
    local p = model:predict(USUAL, targets, neighbours(69))
    for i, site in ipairs(dense.rows(targets, { "x", "y" })) do
      local mean, variance = krige(site, { 1 })
      assert.near(mean, p.mean[i], 1e-9)
      assert.near(variance, p.variance[i], 1e-9)
    end
  end)

  it("gives the exact fit with n - 1 neighbours", function()
    for _, n in ipairs({ 90, 510 }) do
      local model, fixed = ts.geo.model({ data = fields.draw(n, USUAL, 2) }), { smoothness = 0.5, nugget = 0.1 }
      local exact, fit = model:fit({ fixed = fixed }), model:fit(neighbours(n - 1, { fixed = fixed }))
      assert.near(exact.loglik, fit.loglik, 2e-3)
      within_errors(fit, exact.params, 0.05)
      assert.near(1, fit.stderr.range / exact.stderr.range, 0.05)
    end
  end)

  it("is exact for a Markov field, whose nearest sites screen the rest #ranks #device", function()
    local params = { variance = 2, range = 0.05, smoothness = 0.5 }
    local d = ts.geo.simulate({ x = ts.linspace(0, 1, 400) }, params, { seed = 1 })
    local rho, z = math.exp(-1 / 399 / params.range), d.value
    local loglik = -400 * math.log(4 * math.pi) / 2 - z[1] ^ 2 / 4 - 399 * math.log(1 - rho ^ 2) / 2
    for i = 2, 400 do
      loglik = loglik - (z[i] - rho * z[i - 1]) ^ 2 / (1 - rho ^ 2) / 4
    end
    assert.near(loglik, ts.geo.model({ data = d, trend = "none" }):loglik(params, neighbours(6)), 1e-8)
  end)

  it("nears the exact one as the neighbours grow, and claims no bound on its error", function()
    local model = ts.geo.model({ data = fields.draw(900, USUAL, 3) })
    local exact = model:loglik(USUAL, { precision = "f64" })
    for count, distance in pairs({ [5] = 15, [30] = 1, [120] = 0.05 }) do
      assert.near(exact, model:loglik(USUAL, neighbours(count)), distance)
      assert.equal(math.huge, model.last.error)
    end
    assert.is_true(math.abs(exact - model:loglik(USUAL, neighbours(1))) > 15)
    assert.equal(model:loglik(USUAL, neighbours(30)), model:loglik(USUAL, VECCHIA))
  end)

  it("follows a thin ellipse at any angle, however its ranges are named", function()
    local options = { covariance = "exponential", anisotropy = "geometric" }
    local thin = { variance = 1, range = 1, range_across = 0.01, angle = 24.9, nugget = 0.01 }
    local d = ts.geo.simulate(fields.uniform(1200, 1), thin, fields.with(options, { seed = 1 }))
    local model = ts.geo.model(fields.with(options, { data = d }))
    local value = model:loglik(thin, VECCHIA)
    assert.near(model:loglik(thin), value, 1)
    for _, same in ipairs({ { angle = 204.9 }, { range = 0.01, range_across = 1, angle = -65.1 } }) do
      assert.near(value, model:loglik(fields.with(thin, same), VECCHIA), 1e-8)
    end
  end)

  it("does not depend on the order of the rows", function()
    local d = large_draw(700, USUAL, 4)
    local function loglik(data) return ts.geo.model({ data = data }):loglik(USUAL, VECCHIA) end
    assert.equal(loglik(d), loglik(fields.reversed(d)))
  end)

  it("names what is wrong", function()
    local model = ts.geo.model({ data = fields.draw(400, USUAL, 1) })
    refuses("option 'neighbours' must be at least 1, not 0", model.loglik, model, USUAL, neighbours(0))
    refuses("option 'neighbours' is for method", model.loglik, model, USUAL, { neighbours = 5 })
    refuses('takes the precision "auto" or "f64"', model.fit, model, neighbours(5, { precision = "f32" }))
    local singular = { variance = 1, range = 5, smoothness = 20 }
    refuses("a site's neighbours determine the field there", model.loglik, model, singular, VECCHIA)
  end)
end)

describe("Vecchia's method, with sets of all but one site, is near the exact one for", function()
  local TAGS = { ["the bivariate Matérn"] = " #device #ranks", ["Gneiting's on the sphere"] = " #device" }
  TAGS["a sum"], TAGS["replicates"], TAGS["known noise"] = " #device", " #device", " #device #evict"
  for _, case in ipairs(cases.all) do
    it(case.name .. (TAGS[case.name] or ""), function()
      local model, targets = case.model(case.draw(60 // #case.values, 1), { trend = { "x" } }), cases.sites(12, 2)
      assert.near(model:loglik(case.params, { precision = "f64" }), model:loglik(case.params, neighbours(58)), 0.02)
      local exact, p = model:predict(case.params, targets), model:predict(case.params, targets, neighbours(29))
      for _, name in ipairs(case.values) do
        local suffix = case.values[2] and "_" .. name or ""
        local mean, variance = "mean" .. suffix, "variance" .. suffix
        assert.near(0, ((p[mean] - exact[mean]) ^ 2 / exact[variance]):max(), 0.02)
        assert.near(0, ts.abs(p[variance] / exact[variance] - 1):max(), 0.02)
      end
    end)
  end
end)

describe("a fit by Vecchia's method", function()
  teardown(scratch.remove)

  it("finds a maximum in a few passes, with the truth within its errors #ranks #device", function()
    local model = ts.geo.model({ data = large_draw(3500, USUAL, 5), trend = "linear" })
    local options = neighbours(10, { fixed = { smoothness = 0.5 } })
    local fit = model:fit(options)
    within_errors(fit, USUAL, 3)
    assert.is_true(fit.evaluations <= 8)
    assert.near(fit.loglik, model:loglik(fit.params, neighbours(10)), 1e-8)
    for name, stderr in pairs(fit.stderr) do
      for _, side in ipairs({ -0.1, 0.1 }) do
        local moved = fields.with(fit.params, { [name] = fit.params[name] + side * stderr })
        assert.is_true(model:loglik(moved, neighbours(10)) < fit.loglik)
      end
    end
    assert.matches("approximate (Vecchia's method, 10 neighbours)", tostring(fit), 1, true)
  end)

  it("has the estimates and the standard errors of the exact fit #slow", function()
    for _, reml in ipairs({ false, true }) do
      local model = ts.geo.model({ data = fields.draw(3200, USUAL, 6), trend = "linear" })
      local exact, fit = model:fit({ reml = reml }), model:fit(neighbours(60, { reml = reml }))
      within_errors(fit, exact.params, 0.3)
      for name, stderr in pairs(exact.stderr) do
        if not exact.at_bound[name] then assert.near(1, fit.stderr[name] / stderr, 0.2, name) end
      end
    end
  end)

  it("keeps to bounds and fixed values", function()
    local model = ts.geo.model({ data = large_draw(3100, USUAL, 7), covariance = "exponential" })
    local fit = model:fit(neighbours(8, { upper = { range = 0.02 }, fixed = { nugget = 0.3 } }))
    assert.is_true(fit.converged)
    assert.same({ 0.02, 0.3, "upper" }, { fit.params.range, fit.params.nugget, fit.at_bound.range })
    fit = model:fit(neighbours(8, { fixed = { variance = 2, range = 0.1, nugget = 0.1 } }))
    assert.near(model:loglik(USUAL, neighbours(8)), fit.loglik, 1e-8)
  end)

  for _, case in ipairs(cases.all) do
    it("recovers " .. case.name .. " #slow", function()
      local model = case.model(case.draw(3200 // #case.values, 1))
      local fit = model:fit(VECCHIA)
      -- Standard errors take a shape that ends at a bound for known, so there only the exact likelihood can judge.
      if not fit.at_bound.time_smoothness then within_errors(fit, case.params, 4) end
      -- The second variable is smooth and noisy, for which the manual asks for more neighbours.
      local closest = case.values[2] and model:fit(neighbours(120)) or fit
      assert.is_true(model:loglik(closest.params) > model:loglik(case.params) - #model.parameters / 2)
      assert.is_true(fit.loglik > model:loglik(case.params, VECCHIA))
      assert.near(fit.loglik, model:loglik(fit.params, VECCHIA), 1e-7)
    end)
  end

  it("resumes from any part of a checkpoint, and is saved with its neighbours", function()
    local case = cases.named["a range for each axis"]
    local drawing = neighbours(20, fields.with(case.options, { seed = 1 }))
    local model = case.model(ts.geo.simulate(cases.sites(3100, 1), case.params, drawing))
    local function fit_from(bytes) return model:fit(neighbours(6, { checkpoint = scratch.write("cut", bytes) })) end
    local whole = fit_from("")
    local bytes = scratch.read(scratch.path("cut"))
    for _, size in ipairs({ #bytes // 3, #bytes - 1000, #bytes - 1 }) do
      local resumed = fit_from(bytes:sub(1, size))
      assert.same({ whole.params, whole.stderr, whole.beta }, { resumed.params, resumed.stderr, resumed.beta })
      assert.is_true(size < #bytes - 1 or resumed.replayed > 0)
    end
    whole:save(scratch.path("fit.nc"))
    local loaded, targets = ts.geo.load(scratch.path("fit.nc")), cases.sites(5, 2)
    assert.equal(tostring(whole), tostring(loaded))
    assert.same(whole:predict(targets).mean:totable(), loaded:predict(targets).mean:totable())
  end)

  it("has the same bits on any number of threads #slow", function()
    local code = [[
      local params, options = { variance = 1, range = 0.1, smoothness = 1, nugget = 0.1 }, { method = "vecchia" }
      local d = ts.geo.simulate(ts.geo.locations(6000, { seed = 1 }), params, { method = "vecchia", seed = 1 })
      local fit = ts.geo.model({ data = d }):fit(options)
      local p = fit:predict(ts.geo.locations(5000, { seed = 2 }))
      print(("%a %a %a"):format(fit.loglik, p.mean:sum(), p.variance:sum()))]]
    local function run(threads)
      return (select(2, shell.run(("%s --threads %s -e %s"):format(shell.tessera, threads, shell.quote(code)))))
    end
    assert.matches("^%S*0x", run("1"))
    assert.equal(run("1"), run("3"))
  end)
end)

describe("predictions by Vecchia's method", function()
  local function in_gap(d) return ts.lt((d.x - 0.5) ^ 2 + (d.y - 0.6) ^ 2, 0.3 ^ 2) end

  it("have nearly the exact means and variances across a wide gap #ranks #device", function()
    for _, params in ipairs({ USUAL, { variance = 1, range = 0.05, smoothness = 2.5 } }) do
      local d = large_draw(1000, params, 1)
      local model, targets = ts.geo.model({ data = ts.take(d, ~in_gap(d)), trend = "linear" }), ts.take(d, in_gap(d))
      local exact, p = model:predict(params, targets), model:predict(params, targets, VECCHIA)
      assert.near(0, ((p.mean - exact.mean) ^ 2 / exact.variance):mean(), 0.01)
      assert.near(0, ts.abs(p.variance / exact.variance - 1):max(), 0.04)
      assert.same(p.mean:totable(), model:predict(params, targets, neighbours(30, { variance = false })).mean:totable())
    end
  end)

  -- Errors in one gap move together, so it takes many fields to count them.
  it("have 95% intervals that cover 95%, in gaps and among the sites #slow", function()
    local sites, count, inside, among = ts.geo.locations(900, { seed = 1 }), 150, 0, 0
    local scattered = ts.lt(ts.rand(900, { seed = 1 }), 0.15) & ~in_gap(sites)
    for seed = 1, count do
      local d = ts.geo.simulate(sites, USUAL, { seed = seed })
      local model = ts.geo.model({ data = ts.take(d, ~(in_gap(d) | scattered)) })
      local function coverage(mask)
        local targets = ts.take(d, mask)
        return ts.geo.score(model:predict(USUAL, targets, neighbours(15)), targets.value).coverage / count
      end
      inside, among = inside + coverage(in_gap(d)), among + coverage(scattered)
    end
    assert.near(0.95, inside, 0.012)
    assert.near(0.95, among, 0.006)
  end)

  it("interpolate without noise, and take repeated, far or no targets", function()
    local params = { variance = 2, range = 0.1, smoothness = 1.5 }
    local d = fields.draw(300, params, 1)
    local model = ts.geo.model({ data = d, trend = "none" })
    local p = model:predict(params, d, VECCHIA)
    assert.near(0, ts.abs(p.mean - d.value):max(), 1e-6)
    assert.near(0, p.variance:max(), 1e-8)
    local copies = { x = ts.full(200, 0.31), y = ts.full(200, 0.47) }
    copies.x[200] = 1e9
    local exact = model:predict(params, copies)
    p = model:predict(params, copies, VECCHIA)
    assert.near(0, ts.abs(p.mean - exact.mean):max(), 2e-3)
    assert.near(0, ts.abs(p.variance / exact.variance - 1):max(), 2e-3)
    assert.equal(0, #model:predict(params, { x = ts.zeros(0), y = ts.zeros(0) }, VECCHIA))
  end)
end)

describe("a draw by Vecchia's method", function()
  it("has the variogram that was asked for #ranks #device", function()
    local params = { variance = 2, range = 3, smoothness = 1.5, nugget = 0.2 }
    local grid = ts.grid({ { "x", 1, 40, 1 }, { "y", 1, 40, 1 }, { "z", 0, 700, 100 } })
    local z = ts.geo.simulate(grid, params, neighbours(15, { seed = 1 })).value:reshape({ 40, 320 })
    for lag, within in pairs({ [1] = 0.04, [2] = 0.06, [6] = 0.12 }) do
      local wanted = params.nugget + params.variance * (1 - (1 + lag / 3) * math.exp(-lag / 3))
      local found = ((z:view({ 1, 40 - lag }, {}) - z:view({ 1 + lag, 40 }, {})) ^ 2):mean() / 2
      assert.near(1, found / wanted, within)
    end
  end)
end)

describe("Vecchia's method on real data #slow", function()
  local folder = os.getenv("TESSERA_TEST_DATA")
  if not folder then return pending("TESSERA_TEST_DATA is unset") end
  local function read(name) return ts.read_csv(("%s/geo/%s.csv"):format(folder, name)) end

  it("scores as well as GpGp on the satellite temperatures, and covers", function()
    local options = { value = "temp", distance = "euclidean", covariance = "exponential", trend = "linear" }
    local fit = ts.geo.model(fields.with(options, { data = read("heaton_satellite_train") })):fit(VECCHIA)
    local test = read("heaton_satellite_test")
    local scores = ts.geo.score(fit:predict(test), test.temp)
    assert.is_true(scores.mae < 1.195 and scores.rmse < 1.650)
    assert.near(0.95, scores.coverage, 0.02)
  end)

  it("fits the Argo floats in space and time, and predicts better than in space alone", function()
    local d = read("argo2016")
    d.lat2 = d.lat ^ 2
    local train, test = ts.split(d, 0.1, { seed = 1 })
    local function scores(time)
      local fit = ts.geo.model({ data = train, value = "temp100", time = time, trend = { "lat", "lat2" } }):fit(VECCHIA)
      assert.same({ true, "sphere" }, { fit.converged, fit.model.distance })
      return ts.geo.score(fit:predict(test), test.temp100)
    end
    local in_time = scores("day")
    assert.is_true(in_time.rmse < 0.85 * scores(nil).rmse)
    assert.near(0.95, in_time.coverage, 0.02)
  end)
end)
