local fields = require("fields")
local refuses = require("refuses")
local scratch = require("scratch")
local ts = require("tessera")

local TRUTH = { variance = 1, range = 0.2, smoothness = 0.8, nugget = 0.05 }

local function plane()
  local d = fields.draw(120, TRUTH, 3)
  d["height / m"] = ts.rand(120, { seed = 4 })
  return d
end

-- Latitude first, across the date line, with units and a missing value.
local function globe(unit, per_degree)
  local d, path = plane(), scratch.path("globe.nc")
  d.value[5] = 0 / 0
  local columns = { clat = d.y * 40 * per_degree, clon = (160 + 40 * d.x) * per_degree, value = d.value }
  local units = { clat = { units = unit or "degrees_north" }, clon = { units = unit or "degrees_east" } }
  ts.write_netcdf(path, ts.frame(columns), { attributes = fields.with(units, { value = { units = "m/s" } }) })
  local f <close> = ts.open_netcdf(path)
  return f:frame({ "clat", "clon", "value" })
end

local function contents(fit, targets)
  local numbers = {}
  for name, value in pairs(fit.stderr) do
    numbers[name] = value == value and value or "NaN"
  end
  local p = fit:predict(targets)
  local own = fields.with(fit, { stderr = numbers, model = fields.with(fit.model, {}) })
  return { tostring(fit), own, scratch.columns(p), require("tessera.frame").meta(p).units }
end

-- The fixture, with its text form edited.
local function edited(pattern, replacement)
  local text, count = scratch.run("ncdump tests/spec/fixtures/fit_1.nc"):gsub(pattern, replacement)
  assert.is_true(count > 0)
  assert.equal("", (scratch.run("ncgen -4 -o %s %s", scratch.path("edited.nc"), scratch.write("edited.cdl", text))))
  return scratch.path("edited.nc")
end

describe("a saved fit", function()
  teardown(scratch.remove)

  local sphere = { coords = { "clat", "clon" }, trend = "linear" }
  for name, case in pairs({
    ["by default"] = { plane },
    ["without a trend"] = { plane, { trend = "none", covariance = "gaussian" } },
    ["with a covariate of any name"] = { plane, { trend = { "height / m", "x" } } },
    ["on a line"] = { plane, { coords = "x", covariance = "exponential" } },
    ["with fixed and bounded parameters"] = { plane, {}, { fixed = { nugget = 0 }, upper = { range = 0.01 } } },
    ["in low precision"] = { plane, {}, { precision = "20D:80S", tile = 16, tolerance = 1 } },
    ["on the sphere"] = { function() return globe(nil, 1) end, sphere },
    ["in radians"] = { function() return globe("radians", math.pi / 180) end, sphere },
    ["that did not converge"] = { function() return ts.take(plane(), ts.array({ 1, 1, 2, 2, 3, 3, 4, 4 })) end },
  }) do
    it("prints and predicts as before, " .. name .. " #ranks", function()
      local d, path = case[1](), scratch.path("fit.nc")
      local fit = ts.geo.model(fields.with(case[2] or {}, { data = d })):fit(case[3])
      fit:save(path)
      local loaded = ts.geo.load(path)
      assert.same(contents(fit, d), contents(loaded, d))
      assert.equal(fit.model:loglik(fit.params), loaded.model:loglik(loaded.params))
      loaded:save(path)
      assert.same(contents(fit, d), contents(ts.geo.load(path), d))
    end)
  end

  it("of format version 1 still opens, with the likelihood and predictions of its model", function()
    local old, fit = dofile("tests/spec/fixtures/version_1.lua"), ts.geo.load("tests/spec/fixtures/fit_1.nc")
    local model, targets = ts.geo.model(old.model), { lon = { 151.5 }, lat = { 20.5 } }
    assert.equal(tostring(model), tostring(fit.model))
    assert.matches("nugget +0.0625 +fixed.*precision f64", tostring(fit))
    assert.near(model:fit(old.options).loglik, fit.loglik, 1e-3)
    assert.near(model:loglik(fit.params), fit.loglik, 1e-9)
    assert.near(model:predict(fit.params, targets).mean[1], fit:predict(targets).mean[1], 1e-9)
  end)

  it("is refused with a newer or missing version", function()
    refuses("format version 3, from a newer Tessera", ts.geo.load, edited("fit_version = 1", "fit_version = 3"))
    refuses("has no format version", ts.geo.load, edited("tessera_fit_version", "other"))
  end)

  it("is refused when a part is missing or wrong", function()
    refuses("damaged: it has no variable 'estimate'", ts.geo.load, edited("estimate%f[^%w]", "guess"))
    refuses("damaged: attribute 'covariance' cannot be", ts.geo.load, edited("exponential", "spherical"))
    refuses("damaged: variance must be positive", ts.geo.load, edited("estimate = ", "estimate = -"))
    refuses("'coordinate1' has the wrong type", ts.geo.load, edited("double coordinate1", "float coordinate1"))
  end)

  it("names a file that it cannot read or write #ranks", function()
    local fit, bytes = ts.geo.load("tests/spec/fixtures/fit_1.nc"), scratch.read("tests/spec/fixtures/fit_1.nc")
    refuses("load: cannot open", ts.geo.load, scratch.path("absent.nc"))
    refuses("is not a NetCDF file", ts.geo.load, scratch.write("text.nc", "x,y\n1,2\n3,4\n"))
    refuses("truncated", ts.geo.load, scratch.write("cut.nc", bytes:sub(1, #bytes // 2)))
    refuses("load: the path must be a string", ts.geo.load)
    refuses("save: cannot write", fit.save, fit, scratch.path("absent/fit.nc"))
    refuses("call it with a colon", fit.save, "fit.nc")
  end)
end)
