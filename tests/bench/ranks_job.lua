-- One measurement of tests/bench/ranks.lua, on however many ranks run it. Prints key=value pairs.
local ts = require("tessera")
package.path = "tests/bench/?.lua;" .. package.path
local harness = require("harness")

local p = ts.params({ work = "evaluation", n = 16000, precision = "auto", repeats = 2 })

local function timed(work)
  ts.mpi.barrier()
  local seconds, result = harness.best_time(1, work)
  return ts.mpi.allreduce(seconds, "max"), result
end

-- Each gives a function that does one round and returns its time.
local prepare = {}

function prepare.evaluation()
  local data = os.getenv("TESSERA_TEST_DATA")
  local d
  if data then
    d = ts.read_csv(data .. "/geo/soil_moisture_16000.csv", { rows = p.n, names = { "x", "y", "value" } })
  else
    d = ts.frame({ x = 20 * ts.rand(p.n, { seed = 1 }), y = 15 * ts.rand(p.n, { seed = 2 }) })
    d.value = ts.randn(p.n, { seed = 3 })
  end
  local model = ts.geo.model({ data = d, coords = { "x", "y" }, value = "value" })
  local params = { variance = 1.05, range = 2.7, smoothness = 0.24, nugget = 0.001 }
  return function() return (timed(function() return model:loglik(params, { precision = p.precision }) end)) end
end

-- The matrix of peers/scalapack.c.
function prepare.cholesky()
  local rho = 0.999
  local powers, whole = rho ^ ts.linspace(0, p.n - 1, p.n), ts.zeros({ p.n, p.n })
  ts.parallel_for({ p.n, p.n }, function(i, j) whole[i][j] = powers[math.abs(i - j) + 1] end)
  return function()
    collectgarbage()
    local a = ts.tile.from(whole)
    local seconds, factor = timed(function() return ts.linalg.cholesky(a, { overwrite = true }) end)
    assert(math.abs(factor:logdet() - (p.n - 1) * math.log(1 - rho ^ 2)) < 1e-6 * p.n, "a wrong factor")
    return seconds
  end
end

local round, seconds = prepare[p.work](), math.huge
for _ = 1, p.repeats do
  seconds = math.min(seconds, round())
end
local status <close> = assert(io.open("/proc/self/status"))
local kilobytes = tonumber(status:read("a"):match("VmHWM:%s*(%d+)"))
ts.record({ seconds = seconds, megabytes = ts.mpi.allreduce(kilobytes, "max") / 1024 })
