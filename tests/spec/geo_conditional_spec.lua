local cases = require("covariance_cases")
local fields = require("fields")
local refuses = require("refuses")
local ts = require("tessera")

local PARAMS = { variance = 2, range = 0.1, smoothness = 0.5, nugget = 0.1 }
local DRAWS = 4000
local METHODS = { { tile = 16 }, { method = "tlr", tile = 16 }, { method = "vecchia" } }

-- Three lie close together, and the last far outside, where the trend's uncertainty counts.
local function some_targets()
  local targets = cases.sites(5, 2)
  for _, name in ipairs({ "x", "y", "lon", "lat", "t" }) do
    targets[name][2], targets[name][3] = 1.03 * targets[name][1], 0.95 * targets[name][1]
  end
  targets.x[5], targets.day = 3, { "Monday", "Monday", "Friday", "Monday", "Sunday" }
  return targets
end

local function agrees(case)
  local d, targets = case.draw(50 // #case.values, 1), some_targets()
  local _, krige, _, more = cases.reference(case, d)
  local model, wanted = case.model(d, { trend = { "x" } }), {}
  for which, name in ipairs(case.values) do
    for row = 1, #targets do
      local site = cases.site_of(targets, row, name)
      local one = { which = which, row = row, site = site, terms = cases.terms_of(case, site) }
      one.mean, one.variance = krige(site, one.terms)
      wanted[#wanted + 1] = one
    end
  end
  for number, method in ipairs(METHODS) do
    for _, noisy in ipairs({ false, true }) do
      local options = fields.with(method, { draws = DRAWS, seed = number, noise = noisy })
      local draws = { model:simulate(case.params, targets, options) }
      for _, a in ipairs(wanted) do
        a.errors = draws[a.which][a.row] - a.mean
        a.spread = a.variance + (noisy and cases.noise_of(case, a.site) or 0)
        assert.near(0, a.errors:mean(), 4.2 * math.sqrt(a.spread / DRAWS))
      end
      for i, a in ipairs(wanted) do
        for _, b in ipairs({ table.unpack(wanted, i) }) do
          local covariance = a == b and a.spread or more.covariance(a.site, a.terms, b.site, b.terms)
          local error = math.sqrt((covariance ^ 2 + a.spread * b.spread) / DRAWS)
          assert.near(covariance, ts.dot(a.errors, b.errors) / DRAWS, 4.2 * error)
        end
      end
    end
  end
end

describe("conditional draws have kriging's mean and covariance, by each method, for", function()
  local TAGS = { ["the bivariate Matérn"] = " #device #ranks", replicates = " #ranks" }
  for _, case in ipairs(cases.all) do
    it(case.name .. (TAGS[case.name] or ""), function() agrees(case) end)
  end

  it("a Tukey field", function()
    local params, targets = fields.with(PARAMS, { location = 3, g = 0.3, h = 0.05 }), fields.uniform(3, 2)
    local d = ts.geo.simulate(ts.geo.locations(50, { seed = 1 }), params, { transform = "tukey", seed = 1 })
    local model = ts.geo.model({ data = d, transform = "tukey" })
    local p = model:predict(params, targets)
    local draws = model:simulate(params, targets, { draws = 40000, seed = 1, noise = true })
    for row = 1, #targets do
      local variance = p.variance[row] + p.noise[row]
      assert.near(p.mean[row], draws[row]:mean(), 4 * math.sqrt(variance / 40000))
      assert.near(1, draws[row]:std() ^ 2 / variance, 0.06)
    end
  end)
end)

describe("conditional draws", function()
  local d = fields.draw(100, PARAMS, 1)
  local model, grid = ts.geo.model({ data = d }), ts.grid({ { "x", 0, 1, 0.25 }, { "y", 0, 1, 0.25 } })

  it("give intervals for a region's mean that cover 95%", function()
    local FIELDS, covered = 300, { exact = 0, vecchia = 0 }
    local sites = fields.uniform(100, 1)
    local hidden = ts.lt(sites.x, 0.4)
    for seed = 1, FIELDS do
      local all = ts.geo.simulate(sites, PARAMS, { seed = seed })
      local seen, unseen = ts.geo.model({ data = ts.take(all, ~hidden) }), ts.take(all, hidden)
      local method = seed % 2 == 0 and "exact" or "vecchia"
      local options = { draws = 199, seed = seed, noise = true, method = method }
      options.neighbours = method == "vecchia" and 8 or nil
      local below = ts.lt(seen:simulate(PARAMS, unseen, options):sum(1), unseen.value:sum()):sum()
      covered[method] = covered[method] + (below >= 5 and below <= 194 and 2 / FIELDS or 0)
    end
    for _, share in pairs(covered) do
      assert.near(0.95, share, 2.5 * math.sqrt(0.95 * 0.05 * 2 / FIELDS))
    end
  end)

  it("pass through observations without noise, and agree at repeated targets", function()
    local smooth = { variance = 2, range = 0.05, smoothness = 2.5 }
    local targets = { x = { d.x[7], 0.5, 0.5 }, y = { d.y[7], 0.5, 0.5 } }
    for _, method in ipairs(METHODS) do
      local draw = model:simulate(smooth, targets, fields.with(method, { seed = 1 }))
      assert.near(d.value[7], draw[1], 1e-3)
      assert.near(draw[2], draw[3], 1e-3)
    end
  end)

  it("follow the seed, whatever their number #ranks", function()
    for _, method in ipairs(METHODS) do
      local function draw(options) return model:simulate(PARAMS, grid, fields.with(method, options)) end
      local many = draw({ seed = 5, draws = 70 })
      assert.same({ 25, 70 }, many.shape)
      assert.near(0, ts.norm(many:view({}, 1) - draw({ seed = 5 })), 1e-12)
      assert.is_true(ts.norm(many:view({}, 1) - many:view({}, 65)) > 1)
      assert.is_true(ts.norm(draw({}) - draw({})) > 1)
    end
  end)

  it("are NaN at a target with a gap, and take the fit's method", function()
    local fit = model:fit({ method = "vecchia", neighbours = 5, fixed = { smoothness = 0.5 } })
    local targets = { x = { 0.2, 0 / 0, 0.4 }, y = { 0.5, 0.5, 0.5 } }
    local draws = fit:simulate(targets, { seed = 1, draws = 2 })
    assert.same({ { false, false }, { true, true }, { false, false } }, ts.isnan(draws):totable())
    local direct = model:simulate(fit.params, targets, { seed = 1, draws = 2, method = "vecchia", neighbours = 5 })
    assert.same(direct[3]:totable(), draws[3]:totable())
    assert.same({ 0 }, fit:simulate({ x = {}, y = {} }).shape)
  end)

  it("take Vecchia's method after a fit in a precision that it lacks", function()
    local fit, options = model:fit({ precision = "f32", fixed = PARAMS }), { method = "vecchia", seed = 1 }
    assert.same(model:simulate(fit.params, grid, options):totable(), fit:simulate(grid, options):totable())
  end)

  it("are independent fields under different new labels", function()
    local data = { x = d.x, y = d.y, value = d.value, year = ts.zeros(#d) }
    local own = ts.geo.model({ data = data, replicate = "year", trend = "none" })
    local targets = { x = { 0.5, 0.5, 0.5 }, y = { 0.5, 0.5, 0.5 }, year = { 2, 1, 2 } }
    for _, method in ipairs(METHODS) do
      local draws = own:simulate(PARAMS, targets, fields.with(method, { seed = 1, draws = DRAWS }))
      local function correlation(a, b) return ts.dot(draws[a], draws[b]) / DRAWS / PARAMS.variance end
      assert.near(0, correlation(1, 2), 0.1)
      assert.near(1, correlation(1, 3), 0.1)
    end
  end)

  it("refuse what cannot be drawn", function()
    refuses("'draws' must be at least 1", function() model:simulate(PARAMS, grid, { draws = 0 }) end)
    refuses("no column 'y'", function() model:simulate(PARAMS, { x = { 1 } }) end)
    assert.has_error(function() model:simulate(PARAMS, grid, { draws = 1 << 50 }) end)
  end)
end)
