local fields = require("fields")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local P = { variance = 1, range = 0.2, smoothness = 0.5, nugget = 0.1 }

describe("ts.geo refuses", function()
  teardown(scratch.remove)
  local d = fields.draw(40, P, 1)
  local model = ts.geo.model({ data = d })
  local function refuses_model(text, changes, options)
    local data = ts.frame(d)
    for name, column in pairs(changes) do
      data[name] = column
    end
    refuses(text, ts.geo.model, fields.with({ data = data }, options or {}))
  end

  it("a missing column, naming the nearest", function()
    refuses_model("no column 'valeu'; did you mean 'value'?", {}, { value = "valeu" })
    refuses_model("no column 'depth'", {}, { trend = { "depth" } })
    refuses("no column 'y'", model.predict, model, P, { x = { 1 } })
  end)

  it("text and infinities, naming the line", function()
    local path = scratch.write("sites.csv", "x,y,value,soil\n1,1,2,clay\n2,1,inf,sand\n3,2,1,clay\n")
    refuses(
      "'soil' must hold numbers, but has 'clay' in line 2",
      ts.geo.model,
      { data = ts.read_csv(path), value = "soil" }
    )
    refuses("'value' is infinite in line 3", ts.geo.model, { data = ts.read_csv(path) })
  end)

  it("parameters out of range, missing or misspelt", function()
    refuses("range must be positive, not -1", model.loglik, model, fields.with(P, { range = -1 }))
    refuses("nugget must be zero or positive", model.loglik, model, fields.with(P, { nugget = -1 }))
    refuses("variance must be a number, not NaN", model.loglik, model, fields.with(P, { variance = 0 / 0 }))
    refuses("'smoothness' is missing", model.loglik, model, { variance = 1, range = 1 })
    refuses("did you mean 'smoothness'?", model.fit, model, { fixed = { smothness = 1 } })
    refuses(
      "lower.range (2) is above upper.range (1)",
      model.fit,
      model,
      { lower = { range = 2 }, upper = { range = 1 } }
    )
    refuses("start.range (3) is outside", model.fit, model, { start = { range = 3 }, upper = { range = 1 } })
    refuses("has no smoothness", ts.geo.simulate, d, P, { covariance = "gaussian" })
  end)

  it("bad options", function()
    refuses("did you mean 'tolerance'?", model.loglik, model, P, { tolerence = 1 })
    refuses("'tolerance' must be positive", model.loglik, model, P, { tolerance = 0 })
    refuses("unknown precision 'double'", model.loglik, model, P, { precision = "double" })
    refuses("add up to 90%", model.fit, model, { precision = "10D:80S" })
    refuses("with a colon", model.fit, {})
  end)

  it(
    "a trend's column outside a list",
    function() refuses_model('go in a list, as trend = { "depth" }', { depth = d.x }, { trend = "depth" }) end
  )

  it("a coordinate that a prediction's column would overwrite", function()
    local data = { noise = d.x, value = d.value }
    refuses("has a column 'noise'", model.predict, ts.geo.model({ data = data, coords = "noise" }), P, data)
  end)

  it("a constant field", function()
    refuses_model("the field is constant: column 'value' is 7", { value = 7 })
    refuses_model("the trend explains column 'value' exactly", { value = 3 * d.x - d.y }, { trend = "linear" })
  end)

  it("a collinear trend, naming the column", function()
    refuses_model("collinear: column 'b' is a linear combination", { b = 2 * d.x + 1 }, { trend = { "x", "b" } })
    refuses_model("collinear: column 'b' is constant", { b = 0.1 }, { trend = { "b" } })
  end)

  it("too few rows or sites", function()
    refuses_model("at least 2 complete rows are needed, but there are 0", { value = 0 / 0 })
    local single = ts.geo.model({ data = { x = { 1, 1, 1 }, value = { 1, 2, 4 } } })
    refuses("all the rows are at one site", single.fit, single)
  end)

  it("coordinates that cannot be on the sphere", function()
    refuses_model("beyond a pole", { lon = d.x, lat = 1000 * d.y }, { coords = { "lon", "lat" } })
    refuses_model("the sphere has two coordinates", { lon = d.x, lat = d.y }, { coords = { "lon", "lat", "x" } })
  end)

  it("repeated sites without a nugget, naming both", function()
    local path = scratch.write("twice.csv", "lon,lat,value\n0,5,1\n7,5,\n9,5,2\n360,5,3\n")
    local twice = ts.geo.model({ data = ts.read_csv(path) })
    local message = ("not positive definite: line 2 of %s (lon = 0, lat = 5) and line 5 of"):format(path)
    refuses(message, twice.loglik, twice, fields.with(P, { nugget = 0 }))
    refuses(message, twice.fit, twice, { fixed = { nugget = 0 } })
  end)

  it("a matrix that is not positive definite, naming a site", function()
    local smooth = { variance = 1, range = 50, smoothness = 8 }
    refuses("not positive definite at row", model.loglik, model, smooth)
    refuses("use a nugget", model.predict, model, smooth, d)
    refuses(
      "higher precision",
      model.loglik,
      model,
      { variance = 1, range = 1, smoothness = 2 },
      { precision = "bf16" }
    )
  end)

  it("a problem too large for the memory, with the size that it needs", function()
    local large = ts.geo.locations(1000000, { seed = 1 })
    large.value = large.x * large.y
    local huge = ts.geo.model({ data = large })
    local function tebibytes(...)
      local size, unit = select(2, pcall(...)):match("matrix of 1000000 sites needs ([%d.]+) ([GT])iB of memory")
      return size / (unit == "G" and 1024 or 1) * ts.mpi.size
    end
    assert.near(3.6, tebibytes(huge.loglik, huge, P, { precision = "f64" }), 0.2)
    assert.near(1.8, tebibytes(huge.fit, huge), 0.1)
    assert.matches('"tlr".*"vecchia"', select(2, pcall(huge.loglik, huge, P)))
  end)

  it("one too large for a limit on the process #memory", function()
    local code = "ts.geo.simulate(ts.geo.locations(40000), { variance = 1, range = 1, smoothness = 1 })"
    local status, _, err =
      shell.run(("ulimit -v 4000000; %s --threads 2 -e %s"):format(shell.tessera, shell.quote(code)))
    assert.equal(1, status)
    assert.matches("needs 6.0 GiB of memory", err, 1, true)
  end)

  it(
    "predictions and truths that do not match",
    function() refuses("40 predictions, but 2 true values", ts.geo.score, model:predict(P, d), { 1, 2 }) end
  )

  it("no extreme parameters, which give a value or an error", function()
    for _, name in ipairs({ "variance", "range", "smoothness", "nugget" }) do
      for _, value in ipairs({ 5e-324, 1e-200, 1e-20, 1e20, 1e200, 1.7e308 }) do
        local ok, result = pcall(model.loglik, model, fields.with(P, { [name] = value }))
        assert.is_true(ok and result == result or not ok and result:match("^[^:]*%.lua:%d+: ") ~= nil, name .. value)
      end
    end
  end)
end)
