local dense = require("dense")
local fields = require("fields")
local refuses = require("refuses")
local ts = require("tessera")

local ROUGH = { variance = 1, range = 0.2, smoothness = 0.3, nugget = 0.001 }
local SMOOTH = { variance = 3, range = 0.05, smoothness = 2.5, nugget = 0 }

describe("method tlr", function()
  it("agrees with the textbook formulas #ranks #device", function()
    local params = { variance = 2, range = 0.3, smoothness = 1.5, nugget = 0.05 }
    local d, targets = ts.geo.simulate(fields.uniform(250, 1), params, { seed = 1 }), fields.uniform(60, 2)
    local loglik, krige = dense.field(dense.rows(d, { "x", "y" }), dense.rows(d, { 1 }), d.value:totable(), params)
    local model, options = ts.geo.model({ data = d }), { method = "tlr", tile = 48 }
    assert.near(loglik, model:loglik(params, options), 0.01)
    assert.is_true(model.last.stored < 0.9)
    assert.near(loglik, model:loglik(params, fields.with(options, { grid = { 1, ts.mpi.size } })), model.last.error)
    local p, sites = model:predict(params, targets, options), dense.rows(targets, { "x", "y" })
    for i = 1, #targets do
      local mean, variance = krige(sites[i], { 1 })
      assert.near(mean, p.mean[i], 1e-6)
      assert.near(variance, p.variance[i], 2e-5)
    end
  end)

  it("keeps each tolerance on rough and smooth fields, in less room the looser it is #ranks", function()
    for _, params in ipairs({ ROUGH, SMOOTH }) do
      local model = ts.geo.model({ data = fields.draw(2503, params, 1) })
      local wanted, stored = model:loglik(params, { precision = "f64" }), 1
      local own_error = model.last.error
      for _, tolerance in ipairs({ 1e-4, 1e-2, 0.2 }) do
        local value = model:loglik(params, { method = "tlr", tolerance = tolerance })
        assert.is_true(model.last.error <= tolerance)
        assert.near(wanted, value, model.last.error + own_error)
        assert.is_true(model.last.stored < stored)
        stored = model.last.stored
      end
      assert.is_true(stored < 0.6)
    end
  end)

  it("skips no update where a tile's few nonzero columns end a replicate", function()
    local params = { variance = 2, range = 0.3, smoothness = 0.5, nugget = 0.1 }
    local sites, options = fields.uniform(1000, 1), { replicate = "copy", trend = "none" }
    sites.copy = ts.floor(ts.linspace(0, #sites - 1, #sites) / 19)
    local d = ts.geo.simulate(sites, params, { replicate = "copy", seed = 1 })
    local p = ts.geo.model(fields.with(options, { data = d })):predict(params, d, { method = "tlr" })
    for copy = 0, d.copy:max() do
      local own = ts.eq(d.copy, copy)
      local part = ts.take(d, own)
      local wanted = ts.geo.model({ data = part, trend = "none" }):predict(params, part, { precision = "f64" })
      assert.near(0, ts.abs(p.variance:take(own) - wanted.variance):max(), 2e-5)
    end
  end)

  it("stores and updates in f64 alone when asked", function()
    local model = ts.geo.model({ data = fields.draw(1500, ROUGH, 2) })
    local mixed = model:loglik(ROUGH, { method = "tlr" })
    assert.is_true(model.last.share.f32 > 0)
    assert.near(mixed, model:loglik(ROUGH, { method = "tlr", precision = "f64" }), 0.02)
    assert.same({ 1, 0 }, { model.last.share.f64, model.last.updates.f32 })
    refuses('takes the precision "auto" or "f64"', model.loglik, model, ROUGH, { method = "tlr", precision = "f32" })
  end)

  it("works with any tile order and in any dimension", function()
    for dimension = 1, 3 do
      local model = ts.geo.model({ data = ts.geo.simulate(fields.uniform(301, 3, dimension), ROUGH, { seed = 1 }) })
      local wanted = model:loglik(ROUGH, { precision = "f64" })
      for _, tile in ipairs({ 3, 25, 100, 300, 1000 }) do
        assert.near(wanted, model:loglik(ROUGH, { method = "tlr", tile = tile }), 0.01)
      end
    end
  end)

  it("fits to the exact method's maximum, and predicts by its own method", function()
    local model = ts.geo.model({ data = fields.draw(1300, ROUGH, 3) })
    local fit = model:fit({ method = "tlr" })
    assert.near(model:fit().loglik, fit.loglik, 0.03)
    fit:predict(fields.uniform(5, 1))
    assert.is_true(model.last.stored < 1)
  end)

  it("says where a matrix is not positive definite #ranks", function()
    local model = ts.geo.model({ data = fields.draw(400, ROUGH, 4), covariance = "gaussian" })
    refuses("not positive definite at row", model.loglik, model, { variance = 1, range = 2 }, { method = "tlr" })
  end)
end)
