-- Likelihoods and fits, beside LAPACK's dpotrf and the baseline in peers/baseline.c.
local harness = require("harness")
local ts = require("tessera")

local binary, data = os.getenv("TESSERA_BIN"), os.getenv("TESSERA_TEST_DATA")
local SOIL = { variance = 1.05, range = 2.7, smoothness = 0.24, nugget = 0.001 }
local scratch = {}

-- Real data where there is some; otherwise as many uniform sites, with a field like the soil's.
local function file_of(name, n)
  if data then return ("%s/geo/%s.csv"):format(data, name) end
  local sites = ts.frame({ x = 20 * ts.rand(n, { seed = 1 }), y = 15 * ts.rand(n, { seed = 2 }) })
  scratch[#scratch + 1] = os.tmpname()
  ts.write_csv(scratch[#scratch], ts.geo.simulate(sites, SOIL, { seed = 1 }))
  return scratch[#scratch]
end

local function model_of(file)
  local d = ts.read_csv(file)
  local names = ts.names(d)
  return ts.geo.model({ data = d, coords = { names[1], names[2] }, value = names[3], distance = "euclidean" })
end

local function against(ours, theirs) return ("%.3f s against %.3f s"):format(ours, theirs) end

local function fastest_dpotrf(n)
  local best
  for peer in os.getenv("TESSERA_BASELINES"):gmatch("%S+") do
    local run = harness.fields(harness.lines(peer, "dpotrf", n, 2)[1])
    print(
      ("dpotrf on OpenBLAS %s, kernel %s, %d threads: %.2f s"):format(
        run.openblas,
        run.kernel,
        run.threads,
        run.seconds
      )
    )
    if not best or run.seconds < best.seconds then
      best, run.peer = run, peer
    end
  end
  return best.seconds, best.peer
end

local function time_loglik(model, params, precision, repeats)
  return (harness.best_time(repeats, function() return model:loglik(params, { precision = precision }) end))
end

local function evaluations(file, dpotrf)
  local model = model_of(file)
  local auto, f64 = time_loglik(model, SOIL, "auto", 3), time_loglik(model, SOIL, "f64", 3)
  harness.report("auto, soil 16,000: speed over dpotrf", against(auto, dpotrf), dpotrf / auto, "at least", 2)
  harness.report("f64, soil 16,000: speed over dpotrf", against(f64, dpotrf), dpotrf / f64, "at least", 1)
  local f32 = time_loglik(model, SOIL, "f32", 2)
  harness.report("f32, soil 16,000: speed over dpotrf", against(f32, dpotrf), dpotrf / f32)
end

local function smooth_field(n)
  local params = { variance = 1, range = 0.1, smoothness = 2.5 }
  local model = ts.geo.model({ data = ts.geo.simulate(ts.geo.locations(n, { seed = 1 }), params, { seed = 1 }) })
  local auto, f64 = time_loglik(model, params, "auto", 5), time_loglik(model, params, "f64", 5)
  harness.report(("auto, smooth field of %d: time over f64"):format(n), against(auto, f64), auto / f64, "at most", 1.15)
end

local function small_fit(label, file, peer)
  local baseline = harness.fields(harness.lines(peer, "fit", file)[1])
  local seconds, fit = harness.best_time(3, function() return model_of(file):fit() end)
  local speed = baseline.seconds / seconds
  harness.report(
    ("fit, %s: speed over the baseline"):format(label),
    against(seconds, baseline.seconds),
    speed,
    "at least",
    100
  )
  -- The baseline's estimates are judged by our likelihood, whose mean is the better one.
  local theirs = { variance = baseline.variance, range = baseline.range, smoothness = baseline.smoothness }
  theirs.nugget = baseline.nugget
  local ours, other =
    fit.model:loglik(fit.params, { precision = "f64" }), fit.model:loglik(theirs, { precision = "f64" })
  harness.report(
    "  its log-likelihood over the baseline's",
    ("%.4f against %.4f"):format(ours, other),
    ours - other,
    "at least",
    0
  )
end

local function large_fit(file)
  local seconds, fit = harness.best_time(1, function() return model_of(file):fit() end)
  local f64 = time_loglik(fit.model, fit.params, "f64", 2)
  harness.report("fit, wind 9,736: in f64 evaluations", against(seconds, f64), seconds / f64, "at most", 20)
end

local function peak_memory(file)
  local code = [[
    local d = ts.read_csv(ts.params({ file = "" }).file)
    local names = ts.names(d)
    local model = ts.geo.model { data = d, coords = { names[1], names[2] }, value = names[3], distance = "euclidean" }
    model:loglik { variance = 1.05, range = 2.7, smoothness = 0.24, nugget = 0.001 }
    print(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)"))]]
  local bytes = 1024 * tonumber(harness.lines(binary, "-e", code, "file=" .. file)[1])
  harness.report(
    "peak memory, soil 16,000: over 8 n^2",
    ("%.0f MB"):format(bytes / 1e6),
    bytes / (8 * 16000 ^ 2),
    "at most",
    0.4
  )
end

local function start_up()
  local loop = 'i=0; while [ $i -lt 100 ]; do "$0" -e ""; i=$((i + 1)); done'
  local seconds = harness.best_time(3, function() return harness.lines("sh", "-c", loop, binary) end)
  harness.report("tessera -e '': milliseconds", "mean of 100", seconds * 10, "at most", 10)
end

print(table.concat(harness.lines(binary, "info"), "\n"))
if not data then print("TESSERA_TEST_DATA is unset, so simulated fields stand in for the soil and the wind.") end
local soil = file_of("soil_moisture_16000", 16000)
local dpotrf, peer = fastest_dpotrf(16000)
evaluations(soil, dpotrf)
smooth_field(2000)
smooth_field(6000)
small_fit("wind 1,836", file_of("coads_wind_jan_npacific", 1836), peer)
small_fit("soil 2,000", file_of("soil_moisture_2000", 2000), peer)
large_fit(file_of("coads_wind_jan_global", 9736))
peak_memory(soil)
start_up()
for _, file in ipairs(scratch) do
  os.remove(file)
end
