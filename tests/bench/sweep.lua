-- What a sweep costs for each run, beside GNU parallel on the same script, and its memory as it grows.
local harness = require("harness")

local RUNS, MANY_RUNS = 500, harness.options.sweep_runs
local tessera = assert(os.getenv("TESSERA_BIN"), "TESSERA_BIN is not set")
local folder = harness.lines("mktemp", "-d")[1]

local function write(name, text)
  local file <close> = assert(io.open(folder .. "/" .. name, "w"))
  assert(file:write(text))
  return folder .. "/" .. name
end

local EMPTY = 'local ts = require "tessera" local p = ts.params { n = 1 } ts.record { twice = 2 * p.n }\n'
local script, results = write("empty.lua", EMPTY), folder .. "/results.csv"

local function sweep(path, runs, jobs)
  os.remove(results)
  harness.lines(tessera, "sweep", path, "n=1:" .. runs, "-j", jobs, "-o", results, "--quiet")
  local d = require("tessera").read_csv(results)
  assert(#d == runs and d.twice:sum() == runs * (runs + 1))
  return d
end

local numbers = write("numbers", table.concat(harness.lines("seq", RUNS), "\n") .. "\n")
local function milliseconds_a_run(work) return 1000 * harness.best_time(3, work) / RUNS end

for _, jobs in ipairs({ 1, 2 }) do
  local work = ("sweep of %d empty runs, -j %d"):format(RUNS, jobs)
  local ours = milliseconds_a_run(function() sweep(script, RUNS, jobs) end)
  harness.report(work, "ms a run, all included", ours, "at most", 10)
  if harness.options.peers then
    local theirs = milliseconds_a_run(function()
      assert(#harness.lines("parallel", "-j", jobs, "-a", numbers, "--quote", tessera, script, "n={}") == RUNS)
    end)
    harness.report(work, ("share of GNU parallel's %.2f ms"):format(theirs), ours / theirs, "at most", 0.5)
  end
end

-- The last run reads the peak memory of the sweep, which is its parent's parent.
local function peak_megabytes(runs)
  local d = sweep(write("memory.lua", ([[
    local ts = require "tessera" local p = ts.params { n = 1 }
    local function fact(pid, name)
      return io.open("/proc/" .. pid .. "/status"):read("a"):match(name .. ":%%s*(%%d+)")
    end
    ts.record { twice = 2 * p.n, peak = p.n == %d and fact(fact(fact("self", "PPid"), "PPid"), "VmHWM") / 1024 or 0 }
  ]]):format(runs)), runs, 2)
  return d.peak:max()
end

local few, many = peak_megabytes(RUNS), peak_megabytes(MANY_RUNS)
local detail = ("peak memory: %.1f MB over %.1f MB for %d"):format(many, few, RUNS)
harness.report(("sweep of %d runs"):format(MANY_RUNS), detail, many / few, "at most", 1.25)
harness.lines("rm", "-r", folder)
