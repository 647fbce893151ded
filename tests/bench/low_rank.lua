-- One likelihood by low-rank tiles on 128,000 sites, beside dpotrf scaled up from 16,000.
local harness = require("harness")

local binary, data = os.getenv("TESSERA_BIN"), os.getenv("TESSERA_TEST_DATA")

local EVALUATE = [[
local d = ts.read_csv(%q)
local model = ts.geo.model({ data = ts.take(d, ts.linspace(1, %d, %d):astype("i64")), coords = { "lon", "lat" },
  value = "moisture", distance = "euclidean" })
local start = ts.time()
local value = model:loglik({ variance = 1.05, range = 2.7, smoothness = 0.24, nugget = 0.001 }, { %s })
print(("value=%%.6f seconds=%%g kib=%%s"):format(value, ts.time() - start,
  io.open("/proc/self/status"):read("a"):match("VmHWM:%%s*(%%d+)")))]]

local function evaluate(n, options)
  local code = EVALUATE:format(data .. "/geo/soil_moisture_128000.csv", n, n, options)
  return harness.fields(harness.lines(binary, "--quiet", "-e", code)[1])
end

local function agreement(work, n, run, options)
  local other = evaluate(n, options).value
  harness.report(work, ("%.4f against %.4f"):format(run.value, other), math.abs(run.value - other), "at most", 0.1)
end

if not data then return print("low rank: skipped, since TESSERA_TEST_DATA is unset") end
local dpotrf = math.huge
for peer in os.getenv("TESSERA_BASELINES"):gmatch("%S+") do
  dpotrf = math.min(dpotrf, harness.fields(harness.lines(peer, "dpotrf", 16000, 1)[1]).seconds * 8 ^ 3)
end
local loose = 'method = "tlr", tolerance = 0.1'
local run = evaluate(128000, loose)
local detail = ("%.1f s against %.0f s"):format(run.seconds, dpotrf)
harness.report("tlr, soil 128,000: speed over dpotrf", detail, dpotrf / run.seconds, "at least", 20)
harness.report("tlr, soil 128,000: GiB", "", run.kib / 2 ^ 20, "at most", 8)
if not harness.options.long then return end
agreement("tlr, 128,000: from a 100 x tighter run", 128000, run, 'method = "tlr", tolerance = 0.001')
agreement("tlr, 48,000: from f64", 48000, evaluate(48000, loose), 'precision = "f64"')
