-- Vecchia's method: Heaton's satellite data beside GPBoost, and the growth of its time with n.
local harness = require("harness")
local ts = require("tessera")

local binary, data = os.getenv("TESSERA_BIN"), os.getenv("TESSERA_TEST_DATA")

local PEER_SECONDS = 45

local function against(ours, theirs) return ("%.2f s against %.2f s"):format(ours, theirs) end

local function satellite(train_file, test_file)
  local train, test = ts.read_csv(train_file), ts.read_csv(test_file)
  local function time(covariance)
    return harness.best_time(2, function()
      local options = { data = train, value = "temp", distance = "euclidean", trend = "linear" }
      options.covariance = covariance
      local fit = ts.geo.model(options):fit({ method = "vecchia", neighbours = 30 })
      assert(fit.converged, fit.reason)
      return { fit = fit, scores = ts.geo.score(fit:predict(test), test.temp) }
    end)
  end
  local seconds, ours = time("exponential")
  local matern = time("matern")
  harness.report("vecchia, satellite: Matern over exp.", against(matern, seconds), matern / seconds, "at most", 2)
  local coverage = ("coverage %.3f"):format(ours.scores.coverage)
  harness.report("  the exponential's RMSE", coverage, ours.scores.rmse, "at most", 1.66)
  if not harness.options.peers then return end

  local python = harness.lines("scripts/pypi-prefix", "gpboost")[1] .. "/bin/python"
  local limit = harness.options.long and 0 or PEER_SECONDS
  local lines = harness.lines(python, "tests/bench/peers/gpboost_fit.py", train_file, test_file, limit)
  local peer = harness.fields(lines[#lines])
  local work = ("vecchia, satellite: speed over GPBoost %s"):format(peer.version)
  local times = against(seconds, peer.seconds) .. (peer.rmse and "" or ", unfinished")
  harness.report(work, times, peer.seconds / seconds, "at least", 10)
  if not peer.rmse then return end
  local theirs = { variance = peer.variance, range = peer.range, nugget = peer.nugget }
  local gain = ours.fit.loglik - ours.fit.model:loglik(theirs, ours.fit.accuracy)
  local detail = ("its RMSE %.3f, coverage %.3f"):format(peer.rmse, peer.coverage)
  harness.report("  log-likelihood over GPBoost's estimates'", detail, gain, "at least", -0.01)
end

-- A process of its own, whose peak memory includes the draw's.
local FIT_AND_PREDICT = [[
local n = ts.params({ n = 0 }).n
local truth = { variance = 1, range = 0.05, nugget = 0.01 }
local sites = { x = ts.rand(n + n // 10, { seed = 1 }), y = ts.rand(n + n // 10, { seed = 2 }) }
local d = ts.geo.simulate(sites, truth, { covariance = "exponential", method = "vecchia", seed = 1 })
local train, test = ts.split(d, 1 / 11, { seed = 1 })
local start = ts.time()
local fit = ts.geo.model({ data = train, covariance = "exponential" }):fit({ method = "vecchia" })
local coverage = ts.geo.score(fit:predict(test), test.value).coverage
local seconds = ts.time() - start
assert(fit.converged and math.abs(coverage - 0.95) < 0.01, "the intervals miss")
for name, value in pairs(truth) do assert(math.abs(fit.params[name] - value) < 4 * fit.stderr[name], name) end
print(("seconds=%g evaluations=%d kib=%s"):format(seconds, fit.evaluations,
  io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)")))]]

local function growth()
  local function run(n) return harness.fields(harness.lines(binary, "--quiet", "-e", FIT_AND_PREDICT, "n=" .. n)[1]) end
  local small, large, again = run(100000), run(1000000), run(100000)
  if again.seconds < small.seconds then small = again end
  local passes = (", %d and %d passes"):format(large.evaluations, small.evaluations)
  local detail = against(large.seconds, small.seconds) .. passes
  harness.report("vecchia, 1,000,000: time over 100,000", detail, large.seconds / small.seconds, "at most", 13)
  harness.report("vecchia, 1,000,000: GiB", "", large.kib / 2 ^ 20, "at most", 2)
end

growth()
if not data then return print("vecchia, satellite: skipped, since TESSERA_TEST_DATA is unset") end
satellite(data .. "/geo/heaton_satellite_train.csv", data .. "/geo/heaton_satellite_test.csv")
