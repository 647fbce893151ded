-- `make bench-gpu`: one GPU against its vendor's own routines, on generated data. The default sizes
-- need 60 GB; ARGS="cube=256 order=10000 sites=15000" suits 8 GB.
local ts = require("tessera")
package.path = "tests/bench/?.lua;" .. package.path
local harness = require("harness")

local options = ts.params({ only = "all", cube = 640, order = 40000, sites = 60000 })
local SOIL = { variance = 1.05, range = 2.7, smoothness = 0.24, nugget = 0.001 }
local LAUNCHES = 10

local device = ts.stream().device
if device == "cpu" then error("there is no GPU; `tessera info` says what is missing", 0) end
ts.set_device(device)

local function peer(routine, size)
  return harness.fields(harness.lines(assert(os.getenv("TESSERA_GPU_PEER")), device, routine, size)[1]).seconds
end

-- The first call compiles. Each call's result is dropped before the next.
local function best_time(repeats, work)
  local best, result = math.huge, work()
  for _ = 1, repeats do
    collectgarbage()
    ts.synchronize()
    local seconds = harness.best_time(1, function()
      result = work()
      ts.synchronize()
    end)
    best = math.min(best, seconds)
  end
  return best, result
end

local function verify(what, expected, actual, tolerance)
  if math.abs(actual - expected) <= tolerance then return end
  error(("%s is %.12g, not %.12g"):format(what, actual, expected), 0)
end

local rows = {}

function rows.bandwidth()
  local side = options.cube
  local n = side * side * side
  local copy_rate = 16 * n / peer("copy", 8 * n)
  local function report(name, bytes, launch)
    local seconds, result = best_time(3, function()
      for _ = 2, LAUNCHES do
        launch()
      end
      return launch()
    end)
    local rate = bytes * LAUNCHES / seconds
    local detail = ("%.1f GB/s, copy %.1f GB/s"):format(rate / 1e9, copy_rate / 1e9)
    harness.report(name .. ": share of copy bandwidth", detail, rate / copy_rate, "at least", 0.9)
    return result
  end

  local x, y = ts.zeros(n), ts.ones(n)
  local function axpy(i, alpha) x[i] = x[i] + alpha * y[i] end
  report("axpy", 24 * n, function() ts.parallel_for({ n, sync = false }, axpy, 0.5) end)
  local function term(i) return x[i] * y[i] end
  verify("dot", 2 * LAUNCHES * n, report("dot", 16 * n, function() return ts.parallel_reduce(n, term) end), 0)

  local u, v, inside = x:reshape({ side, side, side }), y:reshape({ side, side, side }), { 2, side - 1 }
  local function stencil(i, j, k)
    v[i][j][k] = u[i - 1][j][k]
      + u[i + 1][j][k]
      + u[i][j - 1][k]
      + u[i][j + 1][k]
      + u[i][j][k - 1]
      + u[i][j][k + 1]
      - 6 * u[i][j][k]
  end
  local range = { inside, inside, inside, sync = false }
  report("7-point stencil", 16 * (side - 2) ^ 3, function() ts.parallel_for(range, stencil) end)
  verify("the stencil's sum", n - (side - 2) ^ 3, v:sum(), 0)
end

local function report_speed(name, ours, theirs, target)
  local detail = ("%.3f s, dense potrf %.3f s"):format(ours, theirs)
  harness.report(name .. ": speed over potrf", detail, theirs / ours, "at least", target)
end

function rows.cholesky()
  local n = options.order
  local theirs, a = peer("potrf", n), ts.zeros({ n, n })
  ts.parallel_for({ n, n }, function(i, j) a[i][j] = math.exp(-4 * math.abs(i - j) / n) end)
  local ours, logdet = best_time(2, function() return ts.linalg.cholesky(a, { precision = "f64" }):logdet() end)
  verify("the log-determinant", (n - 1) * math.log(1 - math.exp(-8 / n)), logdet, 1e-7 * n)
  report_speed(("f64 Cholesky, %d"):format(n), ours, theirs, 0.95)
end

function rows.likelihood()
  local n = options.sites
  local theirs = peer("potrf", n)
  local sites = ts.frame({ x = 20 * ts.rand(n, { seed = 1 }), y = 15 * ts.rand(n, { seed = 2 }) })
  local data = ts.geo.simulate(sites, SOIL, { seed = 1 })
  local model = ts.geo.model({ data = data, coords = { "x", "y" }, value = "value" })
  local ours, loglik = best_time(2, function() return model:loglik(SOIL) end)
  report_speed(("auto likelihood, %d"):format(n), ours, theirs, 3)
  verify("the log-likelihood", model:loglik(SOIL, { precision = "f64" }), loglik, 0.01)
end

if options.only ~= "all" then
  assert(rows[options.only], "only takes bandwidth, cholesky or likelihood")()
  os.exit(harness.missed == 0)
end

-- A process for each, since one keeps the device's memory that it has freed.
local passed = true
for _, name in ipairs({ "bandwidth", "cholesky", "likelihood" }) do
  local command = "%s --quiet --device %s tests/bench/gpu.lua only=%s cube=%d order=%d sites=%d"
  local tessera = harness.quote(assert(os.getenv("TESSERA_BIN")))
  passed = os.execute(command:format(tessera, device, name, options.cube, options.order, options.sites)) and passed
end
os.exit(passed == true)
