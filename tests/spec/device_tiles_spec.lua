-- Geostatistics and tile algorithms on the devices of the variant, against the CPU.
local fields = require("fields")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local chosen = os.getenv("TESSERA_DEVICE") or "cpu"
local capped = os.getenv("TESSERA_DEVICE_MEMORY") ~= nil
local devices = {}
for _, name in ipairs(chosen ~= "cpu" and ts.devices() or {}) do
  if name:find(chosen, 1, true) == 1 then table.insert(devices, name) end
end

local function on_cpu(f, ...)
  local previous = ts.set_device("cpu")
  local ok, result = pcall(f, ...)
  ts.set_device(previous)
  return assert(ok, result) and result
end

-- What each device did during f, and under `all` the sums.
local function work_during(f)
  local work = { all = {} }
  for i, name in ipairs(devices) do
    work[i] = ts.device_work(name)
  end
  f()
  for i, name in ipairs(devices) do
    for key, count in pairs(ts.device_work(name)) do
      work[i][key] = count - work[i][key]
      work.all[key] = (work.all[key] or 0) + work[i][key]
    end
  end
  return work
end

local function needing(count, name, body)
  it(name, function()
    if #devices < count then return pending(("needs %d or more devices"):format(count)) end
    body()
  end)
end

local function farthest(a, b) return ts.abs(a:to("cpu") - b:to("cpu")):max() end

local params = { variance = 1, range = 0.1, smoothness = 0.8, nugget = 0.01 }
local function model_of(n) return ts.geo.model({ data = on_cpu(fields.draw, n, params, 1), trend = "linear" }) end

describe("geostatistics on devices #device #evict", function()
  local model = model_of(701)
  local exact = on_cpu(model.loglik, model, params, { precision = "f64" })

  needing(1, "gives the CPU's likelihood in f64, at any tile order", function()
    for _, tile in ipairs({ 50, 96 }) do
      assert.near(exact, model:loglik(params, { precision = "f64", tile = tile }), 1e-9)
    end
  end)

  needing(1, "keeps to the tolerance with f16 operands, whole or split", function()
    local used = { f16 = 0, f16x2 = 0 }
    for _, tolerance in ipairs({ 0.1, 1e-3 }) do
      assert.near(exact, model:loglik(params, { tolerance = tolerance, tile = 96 }), model.last.error)
      assert.is_true(model.last.error <= tolerance)
      assert.same({ 1, 0 }, { model.last.factorizations, model.last.updates.i16 })
      used = { f16 = used.f16 + model.last.updates.f16, f16x2 = used.f16x2 + model.last.updates.f16x2 }
    end
    assert.is_true(used.f16 > 0.5 and used.f16x2 > 0.5)
  end)

  needing(1, "reports the error of every storage type", function()
    local value = model:loglik(params, { precision = "20D:20S:30H:30B", tile = 64 })
    assert.is_true(model.last.share.bf16 > 0 and model.last.error < 5)
    assert.near(exact, value, model.last.error)
  end)

  needing(1, "gives the CPU's kriging and simulation", function()
    local targets = on_cpu(fields.uniform, 150, 2)
    local expected = on_cpu(model.predict, model, params, targets, { precision = "f64" })
    local p = model:predict(params, targets, { tile = 96 })
    assert.near(0, farthest(expected.mean, p.mean), 1e-6)
    assert.near(0, farthest(expected.variance, p.variance), 1e-5)
    local function draw() return ts.geo.simulate(targets, params, { seed = 3 }).value end
    assert.near(0, farthest(on_cpu(draw), draw()), 1e-10)
  end)

  needing(1, "names the site where a factorization fails, and goes on", function()
    local singular = { variance = 1, range = 5, smoothness = 20 }
    assert.error_matches(function() model:loglik(singular, { tile = 48 }) end, "not positive definite.* row %d+")
    assert.near(exact, model:loglik(params), 0.01)
  end)
end)

describe("the engine on devices #device", function()
  local model, options = model_of(768), { precision = "f64", tile = 64 }
  local function evaluate(more) return model:loglik(params, fields.with(options, more or {})) end

  needing(1, "fuses tasks, and never brings the factor to the host", function()
    if capped then return pending("needs all of a device's memory") end
    local work = work_during(evaluate).all
    assert.is_true(work.tasks > 12 * 13 * 14 / 6 and work.batches < 0.75 * work.tasks)
    assert.equal(0, work.evictions)
    assert.is_true(work.bytes_out <= 4 * 768 * 16 * 8) -- four runs' right-hand sides
  end)

  needing(2, "deals out the work evenly, or as `placement` says", function()
    local value
    local work = work_during(function() value = evaluate() end)
    assert.near(work.all.tasks / #devices, work[1].tasks, 0.1 * work.all.tasks)
    local asked = 0
    local function second(i, j, count)
      assert.is_true(i >= j and count == #devices)
      asked = asked + 1
      return 2 + count
    end
    work = work_during(function() assert.near(value, evaluate({ placement = second }), 1e-10) end)
    assert.equal(12 * 13 / 2, asked)
    assert.is_true(work[1].tasks <= asked) -- the check's own product stores no tiles
  end)

  needing(1, "refuses a placement that names no device", function()
    for _, answer in ipairs({ 0, 1.5, "opencl", {} }) do
      local function placement() return answer end
      assert.error_matches(function() evaluate({ placement = placement }) end, "for tile %(1, 1%) it returned")
    end
    assert.error_matches(function() evaluate({ placement = 2 }) end, "option 'placement' must be a function")
  end)

  needing(1, "shows each stream in a trace", function()
    local path = scratch.path("devices.json")
    local code = "ts.geo.simulate(ts.geo.locations(1200), { variance = 1, range = 0.1, smoothness = 1 })"
    assert.equal(0, (shell.run(("%s --trace %s -e %s"):format(shell.tessera, path, shell.quote(code)))))
    local file <close> = assert(io.open(path))
    local trace = file:read("a")
    local track = assert(trace:match('"tid":(%d+),"args":{"name":"' .. devices[1] .. ' urgent"'))
    assert.matches('"name":"factor","ph":"X","pid":%d+,"tid":' .. track, trace)
  end)
end)

describe("dense linear algebra on a device's arrays #device #evict", function()
  local n, rho = 230, 0.6
  local function matrix()
    local steps = ts.linspace(1, n, n)
    return (rho ^ ts.abs(steps:reshape({ n, 1 }) - steps:reshape({ 1, n }))):copy()
  end
  local logdet = (n - 1) * math.log(1 - rho ^ 2)

  needing(1, "factors, solves and multiplies without the host", function()
    local a, moved = matrix(), require("tessera.core.array").bytes_moved
    assert.equal(1, a:max())
    local before, factor, lower, product, inverse_times_a = moved()
    local work = work_during(function()
      factor = ts.linalg.cholesky(a, { tile = 64 })
      lower = factor:lower()
      product = ts.linalg.matmul(lower, lower:transpose(), { tile = 64 })
      inverse_times_a = factor:solve(a)
    end)
    if not capped then assert.same({ 0, 0 }, { moved() - before, work.all.bytes_out }) end
    assert.near(logdet, factor:logdet(), 1e-11)
    assert.near(rho ^ 99, lower[100][1], 1e-30)
    assert.near(0, farthest(a, product), 1e-14)
    assert.near(0, farthest(ts.eye(n), inverse_times_a), 1e-13)
  end)

  needing(1, "scales into bands, and keeps a factor for the CPU to use", function()
    local factor = ts.linalg.cholesky(1e12 * matrix(), { tile = 48, precision = "30D:30S:40H" })
    assert.near(logdet + n * math.log(1e12), factor:logdet(), 1e-6)
    local x = on_cpu(function() return factor:solve(ts.full(n, 1e12)) end)
    assert.near((1 - rho) / (1 + rho), x[100], 1e-6)
  end)

  needing(1, "names the place of a fault", function()
    local function spoilt(i, j, value)
      local a = matrix()
      a[i][j] = value
      return function() ts.linalg.cholesky(a, { tile = 64 }) end
    end
    assert.error_matches(spoilt(200, 70, 0.5), "not symmetric: entry (200, 70) is 0.5", 1, true)
    assert.error_matches(spoilt(3, 150, 0 / 0), "entry (3, 150) of the matrix is NaN", 1, true)
    assert.error_matches(spoilt(131, 131, 0.3), "pivot of row 131 is not positive", 1, true)
    local b = matrix()
    b[77][190] = math.huge
    assert.error_matches(function() ts.linalg.trsm(matrix(), b, { tile = 64 }) end, "(77, 190) of B is inf", 1, true)
  end)

  needing(2, "factors where `placement` says", function()
    local a, factor = matrix(), nil
    local function second() return 2 end
    local work = work_during(function() factor = ts.linalg.cholesky(a, { tile = 64, placement = second }) end)
    assert.near(logdet, factor:logdet(), 1e-11)
    assert.is_true(work[2].tasks >= 20 and work[1].tasks <= 10) -- the rest compare A with its transpose
  end)
end)

describe("a matrix that exceeds the devices' memory #evict", function()
  local model = model_of(1300)

  needing(1, "is evicted and fetched again, and gives the same likelihood", function()
    if not capped then return pending("needs TESSERA_DEVICE_MEMORY") end
    local exact = on_cpu(model.loglik, model, params, { precision = "f64" })
    local work = work_during(function() assert.near(exact, model:loglik(params, { precision = "f64" }), 1e-9) end)
    assert.is_true(work.all.evictions > 100 and work.all.bytes_out > 1300 ^ 2 * 2)
  end)

  needing(1, "is refused where not even one task fits, and all stays usable", function()
    if not capped then return pending("needs TESSERA_DEVICE_MEMORY") end
    assert.error_matches(
      function() model:loglik(params, { precision = "f64", tile = 400 }) end,
      "out of memory on .*smaller 'tile'"
    )
    assert.equal(250000, ts.ones(250000):sum()) -- garbage that nearly fills the device
    assert.near(on_cpu(model.loglik, model, params), model:loglik(params), 0.02)
  end)
end)
