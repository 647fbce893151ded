local dense = require("dense")
local fields = require("fields")
local ts = require("tessera")

local P = { variance = 2, range = 0.3, smoothness = 1.5, nugget = 0.05 }

-- Small tiles make even these few sites a tile algorithm.
local function agrees(d, targets, options, params, coords, terms, distance)
  local model = ts.geo.model(fields.with({ data = d }, options))
  local loglik, krige = dense.field(dense.rows(d, coords), dense.rows(d, terms), d.value:totable(), params, distance)
  local sites, target_terms = dense.rows(targets, coords), dense.rows(targets, terms)
  for precision, tolerance in pairs({ f64 = 1e-9, auto = 2e-5 }) do
    local accuracy = { precision = precision, tile = 16 }
    local value = model:loglik(params, accuracy)
    assert.near(loglik, value, precision == "f64" and 1e-8 or model.last.error)
    local p = model:predict(params, targets, accuracy)
    for i = 1, #targets do
      local mean, variance = krige(sites[i], target_terms[i])
      assert.near(mean, p.mean[i], math.min(tolerance, 1e-6))
      assert.near(variance, p.variance[i], tolerance)
      assert.equal(params.nugget or 0, p.noise[i])
    end
  end
  return model
end

describe("likelihoods and kriging agree with the textbook formulas", function()
  local d, targets = ts.geo.simulate(fields.uniform(101, 1), P, { seed = 1 }), fields.uniform(37, 2)

  it("for each covariance", function()
    for _, smoothness in ipairs({ 0.5, 1.5, 2.5 }) do
      agrees(d, targets, {}, fields.with(P, { smoothness = smoothness }), { "x", "y" }, { 1 })
    end
    agrees(
      d,
      targets,
      { covariance = "exponential" },
      { variance = 2, range = 0.3, smoothness = 0.5 },
      { "x", "y" },
      { 1 }
    )
    agrees(d, targets, { covariance = "gaussian" }, { variance = 2, range = 0.2, nugget = 0.1 }, { "x", "y" }, { 1 })
  end)

  it("in one and three dimensions #device", function()
    for dimension, coords in pairs({ [1] = { "x" }, [3] = { "x", "y", "z" } }) do
      local data = ts.geo.simulate(fields.uniform(90, 3, dimension), P, { seed = 2 })
      agrees(data, fields.uniform(20, 4, dimension), {}, P, coords, { 1 })
    end
  end)

  it("for each kind of trend #ranks", function()
    local data, new = ts.frame(d), ts.frame(targets)
    data.height, new.height = ts.sin(5 * d.x), ts.sin(5 * targets.x)
    data.value = d.value + 3 * data.height + 10
    agrees(data, new, { trend = "none" }, P, { "x", "y" }, {})
    agrees(data, new, { trend = "linear" }, P, { "x", "y" }, { 1, "x", "y" })
    agrees(data, new, { trend = { "height", "y" } }, P, { "x", "y" }, { 1, "height", "y" })
  end)

  it("at the observed sites, beside them and far away #device #evict", function()
    local near = ts.frame({ x = { d.x[1], d.x[2] + 1e-13, 1e6, 1e300 }, y = { d.y[1], d.y[2], 0, 0 } })
    agrees(d, near, {}, { variance = 2, range = 0.3, smoothness = 0.5 }, { "x", "y" }, { 1 })
  end)

  it("with repeated sites #device", function()
    local data = ts.take(d, { 1, 1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17 })
    data.value = data.value + 0.2 * ts.randn(#data, { seed = 1 })
    agrees(data, targets, {}, P, { "x", "y" }, { 1 })
  end)

  it("on the sphere, whatever the columns' order and case #device", function()
    local data = ts.frame({ Lon = 400 * d.x - 200, LATITUDE = 180 * d.y - 90, value = d.value })
    local new = ts.frame({ Lon = { 0, 360, -170, 77 }, LATITUDE = { 10, 10, 90, -90 } })
    local params = fields.with(P, { range = 3000 })
    for _, coords in ipairs({ { "lon", "latitude" }, { "LATITUDE", "Lon" } }) do
      local model = agrees(data, new, { coords = coords }, params, { "Lon", "LATITUDE" }, { 1 }, dense.chord)
      assert.equal("sphere", model.distance)
    end
    agrees(data, new, { distance = "euclidean" }, fields.with(P, { range = 50 }), { "Lon", "LATITUDE" }, { 1 })
  end)

  it("after rows with missing values are dropped", function()
    local data = ts.take(d, ts.ge(d.x, 0))
    data.value[1], data.y[101] = 0 / 0, 0 / 0
    local kept = ts.take(d, ts.linspace(2, 100, 99):astype("i64"))
    local model = ts.geo.model({ data = data })
    assert.same({ 99, 2 }, { model.n, model.dropped })
    local expected = dense.field(dense.rows(kept, { "x", "y" }), dense.rows(kept, { 1 }), kept.value:totable(), P)
    assert.near(expected, model:loglik(P), 1e-8)
  end)
end)

describe("predict", function()
  local model = ts.geo.model({ data = fields.draw(60, P, 1) })

  it("keeps the order of more targets than it takes at once #ranks", function()
    local targets = fields.uniform(100001, 5)
    local all, rows = model:predict(P, targets), { 1, 777, 98304, 98305, 100001 }
    local few = model:predict(P, ts.take(targets, rows))
    for i, row in ipairs(rows) do
      assert.equal(targets.x[row], all.x[row])
      assert.near(few.mean[i], all.mean[row], 1e-12)
      assert.near(few.variance[i], all.variance[row], 1e-12)
    end
  end)

  it("gives NaN for a missing coordinate, and nothing for no targets #ranks", function()
    local p = model:predict(P, { x = { 0.5, 0 / 0 }, y = { 0.5, 0.5 } })
    assert.same({ false, true }, ts.isnan(p.mean + p.variance):totable())
    assert.equal(0, #model:predict(P, { x = {}, y = {} }))
  end)

  it("can leave out the variances", function()
    local p = model:predict(P, { x = { 0.5 }, y = { 0.25 } }, { variance = false })
    assert.same({ "x", "y", "mean", "noise" }, ts.names(p))
    assert.near(model:predict(P, p).mean[1], p.mean[1], 1e-12)
  end)

  it("takes either spelling of a longitude under a linear trend", function()
    local d = fields.draw(60, P, 1)
    local data = ts.frame({ lon = 200 + 40 * d.x, lat = 30 * d.y, value = d.value + 9 * d.x })
    local p = ts.geo.model({ data = data, trend = "linear" }):predict(fields.with(P, { range = 200 }), {
      lon = { 250, -110 },
      lat = { 5, 5 },
    })
    assert.near(p.mean[1], p.mean[2], 1e-9)
  end)

  it("runs a linear trend across the date line", function()
    local d, params = fields.draw(60, P, 1), fields.with(P, { range = 200 })
    local function results(longitudes)
      local data = { lat = 30 * d.y, lon = longitudes, value = d.value + 9 * d.x }
      local own = ts.geo.model({ data = data, trend = "linear" })
      return own:loglik(params), own:predict(params, { lon = { 175, -175, -150 }, lat = { 5, 5, 5 } }).mean
    end
    local wanted, means = results(160 + 40 * d.x)
    local loglik, across = results((340 + 40 * d.x) % 360 - 180)
    assert.near(wanted, loglik, 1e-8)
    assert.near(0, ts.abs(across - means):max(), 1e-8)
  end)
end)

describe("simulate", function()
  it("draws with the covariance that was asked for", function()
    local sites, draws = ts.frame({ x = { 0.6, 0, 0.3, 0 } }), 3000
    local sums = { 0, 0, 0, 0 }
    for seed = 1, draws do
      local value = ts.geo.simulate(sites, fields.with(P, { nugget = 0.5 }), { seed = seed }).value
      for i = 1, 4 do
        sums[i] = sums[i] + value[i] * value[2] / draws
      end
    end
    for i, expected in ipairs({ 2 * 3 * math.exp(-2), 2.5, 2 * 2 * math.exp(-1), 2 }) do
      assert.near(expected, sums[i], 0.2) -- three standard errors
    end
  end)

  it("has standard innovations across many tiles", function()
    local sites = ts.frame({ x = ts.linspace(0, 99.9, 1000) })
    local z = ts.geo.simulate(sites, { variance = 4, range = 1 }, { seed = 1, covariance = "exponential" }).value
    local rho = math.exp(-0.1)
    local innovations = (z:view({ 2, 1000 }) - rho * z:view({ 1, 999 })) / (2 * math.sqrt(1 - rho ^ 2))
    assert.near(1, innovations:std(), 0.07)
    assert.is_true(ts.abs(innovations):max() < 4.5)
  end)

  it("follows the seed and the sites, not the rows' order, and leaves its input alone", function()
    local sites = ts.geo.locations(200, { seed = 1 })
    local first = ts.geo.simulate(sites, P, { seed = 1 }).value:totable()
    assert.same(first, fields.reversed(ts.geo.simulate(fields.reversed(sites), P, { seed = 1 })).value:totable())
    assert.are_not.same(first, ts.geo.simulate(sites, P, { seed = 2 }).value:totable())
    assert.same({ "x", "y" }, ts.names(sites))
  end)

  it("draws fields that are singular in f64 #ranks", function()
    local sites = ts.frame({ x = ts.linspace(0, 1, 200) })
    local z = ts.geo.simulate(sites, { variance = 1, range = 1 }, { seed = 1, covariance = "gaussian" }).value
    assert.is_true(ts.abs(z:view({ 2, 200 }) - z:view({ 1, 199 })):max() < 0.03)
  end)
end)

describe("locations", function()
  it("puts each site in a cell of its own", function()
    local d, cells = ts.geo.locations(90, { seed = 3 }), {}
    assert.equal(90, #d)
    for i = 1, #d do
      local cell = math.floor(10 * d.x[i]) + 10 * math.floor(10 * d.y[i])
      assert.is_true(cell >= 0 and cell < 100 and not cells[cell])
      cells[cell] = true
    end
  end)
end)

describe("score", function()
  it("gives the scores of a Gaussian whose variance includes the noise", function()
    local p = { mean = { 0, 1, 5 }, variance = { 0.75, 3, 1 }, noise = { 0.25, 1, 0 } }
    local s = ts.geo.score(p, { 0, 7, 0 / 0 })
    assert.same({ 3, 0.5 }, { s.mae, s.coverage })
    assert.near(math.sqrt(18), s.rmse, 1e-14)
    assert.near((0.2336949772551091 + 2 * 2.4365747250863397) / 2, s.crps, 1e-9) -- by quadrature
    assert.near((2 * 1.959964 + 4 * 1.959964 + 40 * (6 - 2 * 1.959964)) / 2, s.interval, 1e-5)
  end)
end)
