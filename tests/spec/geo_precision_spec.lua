local fields = require("fields")
local shell = require("shell")
local tables = require("tessera.tables")
local ts = require("tessera")

local function pick(list) return list[math.random(#list)] end

-- A random field, and parameters at or far from its own.
local function random_case(seed)
  math.randomseed(seed)
  local n = pick({ 400, 777, 1160, 1160, 2400 })
  local sites = pick({ true, false }) and ts.geo.locations(n, { seed = seed })
    or fields.uniform(n, seed, pick({ 1, 2, 2, 3 }))
  local covariance = pick({ "matern", "matern", "matern", "matern", "gaussian" })
  local truth = {
    variance = pick({ 1e-6, 1.5, 1e8 }),
    range = pick({ 0.005, 0.03, 0.1, 0.5 }),
    smoothness = covariance == "matern" and pick({ 0.2, 0.5, 1, 1.5, 2.5 }) or nil,
  }
  truth.nugget = truth.variance * pick({ 0, 0, 1e-5, 0.01, 1 })
  local data = ts.geo.simulate(sites, truth, { seed = seed, covariance = covariance })
  local far = {
    variance = truth.variance * pick({ 1e-3, 1, 100 }),
    range = truth.range * pick({ 0.1, 1, 5 }),
    smoothness = truth.smoothness and pick({ 0.3, 1, 2 }),
    nugget = truth.nugget * pick({ 0.01, 1, 10 }),
  }
  return ts.geo.model({ data = data, covariance = covariance, trend = pick({ "constant", "linear" }) }),
    pick({ truth, far })
end

local function holds_its_promise(first, last)
  local mixed, checked = 0, 0
  for seed = first, last do
    local model, params = random_case(seed)
    local tolerance = pick({ 0.01, 0.01, 0.01, 1e-4, 1 })
    local regular, exact = pcall(model.loglik, model, params, { precision = "f64" })
    if regular then
      local own_error, label = model.last.error, "seed " .. seed
      local value = model:loglik(params, { tolerance = tolerance })
      assert.near(exact, value, model.last.error + own_error, label)
      if own_error <= tolerance then
        assert.is_true(model.last.error <= tolerance, label)
        assert.near(exact, value, tolerance, label)
        checked, mixed = checked + 1, mixed + (model.last.updates.f64 < 0.5 and 1 or 0)
      end
    end
  end
  assert.is_true(checked > 0.6 * (last - first) and mixed > 0.6 * checked)
end

describe('precision "auto"', function()
  it("stays within its tolerance and its reported error on random fields", function() holds_its_promise(1, 150) end)

  it("does so where only f64's order of the sites meets the tolerance", function() holds_its_promise(201, 204) end)

  it("does so on a few more #device", function() holds_its_promise(2001, 2008) end)

  it("does so on many more #slow", function() holds_its_promise(151, fields.on_cpu() and 2000 or 300) end)

  it("raises the precision when the check fails", function()
    local params = { variance = 1, range = 0.1, smoothness = 0.5 }
    local model = ts.geo.model({ data = fields.draw(1200, params, 1) })
    local absurd = fields.with(params, { variance = 1e-9 })
    local value = model:loglik(absurd)
    assert.is_true(model.last.factorizations > 1)
    assert.near(model:loglik(absurd, { precision = "f64" }), value, 0.01)
  end)

  it("stores rough, weakly correlated fields narrowly and smooth ones in f64", function()
    local model = ts.geo.model({ data = fields.draw(2000, { variance = 1, range = 0.1, smoothness = 2.5 }, 1) })
    model:loglik({ variance = 1, range = 0.01, smoothness = 0.5 })
    assert.is_true(model.last.share.f16 + model.last.share.bf16 > 0.25 and model.last.share.f64 < 0.25)
    model:loglik({ variance = 1, range = 0.1, smoothness = 2.5 })
    assert.same({ 1, 1 }, { model.last.share.f64, model.last.factorizations })
  end)

  it("reports an error above the tolerance where f64 cannot meet it", function()
    local model = ts.geo.model({ data = fields.draw(500, { variance = 1, range = 0.1, smoothness = 0.5 }, 1) })
    model:loglik({ variance = 1, range = 1, smoothness = 2.5 })
    assert.is_true(model.last.error >= model.last.least_error and model.last.least_error > 0.01)
  end)

  it("reports the rounding of its own check, on a step that a smooth field cannot follow", function()
    local d = fields.uniform(1500, 1)
    d.value = ts.round(d.x)
    local model = ts.geo.model({ data = d })
    for range = 1, 8 do
      local params = { variance = 1, range = range / 4, smoothness = 4.5, nugget = 1e-6 }
      local exact = model:loglik(params, { precision = "f64" })
      local own_error = model.last.error
      local value = model:loglik(params, { tile = 48 })
      assert.near(exact, value, model.last.error + own_error)
    end
  end)

  it("predicts means to 1e-6 and variances to 1e-5 of the field's", function()
    -- The last two were the worst of 500 under a looser factor.
    for _, seed in ipairs(tables.append(tables.list_of(25, function(i) return i end), { 260, 415 })) do
      local model, params = random_case(seed)
      local targets = fields.uniform(300, seed + 50, #model.coords)
      local regular, exact = pcall(model.predict, model, params, targets, { precision = "f64" })
      if regular and model.last.error < 1e-3 then
        local p = model:predict(params, targets)
        assert.near(0, ts.abs(p.mean - exact.mean):max(), 1e-6 * math.sqrt(params.variance), "seed " .. seed)
        assert.near(0, ts.abs(p.variance - exact.variance):max(), 1e-5 * params.variance, "seed " .. seed)
      end
    end
  end)
end)

describe("precision by bands", function()
  local params = { variance = 1, range = 0.03, smoothness = 0.5, nugget = 0.1 }
  local model = ts.geo.model({ data = fields.draw(960, params, 1) })

  it("gives each band its share of ten tile diagonals", function()
    model:loglik(params, { precision = "10D:30S:40H:20B", tile = 96 })
    assert.same({ f64 = 10 / 55, f32 = 24 / 55, f16 = 18 / 55, bf16 = 3 / 55 }, model.last.share)
  end)

  it("loses accuracy as the types narrow, and says by how much", function()
    local exact, previous = model:loglik(params, { precision = "f64" }), 0
    for _, precision in ipairs({ "10D:90S", "10D:90H", "10D:90B" }) do
      local value = model:loglik(params, { precision = precision })
      assert.near(exact, value, model.last.error)
      assert.is_true(value ~= exact and model.last.error > 2 * previous)
      previous = model.last.error
    end
  end)

  it("really stores the tiles at their size #memory", function()
    local function peak(precision)
      local _, out = shell.eval(([[
        ts.set_device("cpu")
        local d = ts.geo.locations(6000, { seed = 1 })
        d.value = ts.randn(6000, { seed = 1 })
        local model = ts.geo.model { data = d }
        model:loglik({ variance = 1, range = 0.003, smoothness = 0.5 }, { precision = %q, tile = 96 })
        print(io.open("/proc/self/status"):read("a"):match("VmHWM:%%s*(%%d+)"))]]):format(precision))
      return 1024 * tonumber(out) / (6000 ^ 2 / 2)
    end
    local single = peak("f32")
    assert.near(4, peak("f64") - single, 0.7)
    assert.near(2, single - peak("f16"), 0.7)
  end)
end)

describe("results", function()
  local code = [[
    local p = { variance = 1, range = 0.1, smoothness = 0.8, nugget = 0.01 }
    local model = ts.geo.model { data = ts.geo.simulate(ts.geo.locations(1160, { seed = 1 }), p, { seed = 1 }) }
    local fit = model:fit()
    print(("%.17g %.17g %.17g"):format(model:loglik(p), fit.loglik, fit:predict { x = { 0.5 }, y = { 0.5 } }.mean[1]))]]
  local function run(environment, options)
    local status, out = shell.run(("%s %s %s -e %s"):format(environment, shell.tessera, options, shell.quote(code)))
    assert.equal(0, status)
    return out
  end

  it(
    "are the same on any number of threads",
    function() assert.equal(run("", "--threads 1"), run("", "--threads 3")) end
  )

  it("agree between the kernel sets", function()
    local expected = run("", "")
    for _, set in ipairs({ "baseline", "avx2", "avx512" }) do
      local next_expected = expected:gmatch("%S+")
      for value in run("TESSERA_KERNELS=" .. set, ""):gmatch("%S+") do
        assert.near(tonumber(next_expected()), tonumber(value), 0.01)
      end
    end
  end)

  it("do not depend on the order of the rows", function()
    local params = { variance = 1, range = 0.1, smoothness = 0.8, nugget = 0.01 }
    local d = fields.draw(1200, params, 2)
    d.x = ts.round(20 * d.x) / 20 -- ties
    local forward, backward = ts.geo.model({ data = d }), ts.geo.model({ data = fields.reversed(d) })
    assert.equal(forward:loglik(params), backward:loglik(params))
    assert.same(forward:fit().params, backward:fit().params)
  end)
end)
