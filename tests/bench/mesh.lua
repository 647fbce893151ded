-- Adaptive meshes. Rates are steps of cells a second; cells that a finer level covers do not count.
local harness = require("harness")

local tessera = assert(os.getenv("TESSERA_BIN"), "TESSERA_BIN is not set")
local JOB = "tests/bench/mesh_job.lua"
local ATHENA_RATE, ATHENA_PEAK, ATHENAK_RATE = 9.9e6, 119, 1e5

-- One run on that many threads, or on "ranks".
local function run(threads, ...)
  local lines = threads == "ranks" and harness.mpirun(2, tessera, "--quiet", JOB, ...)
    or harness.lines(tessera, "--quiet", "--threads", threads, JOB, ...)
  return harness.fields(lines[1])
end

-- The best run of each case, {threads, arguments...}. They take turns, since a core's speed drifts.
local function in_turns(rounds, ...)
  local best = {}
  for _ = 1, rounds do
    for position, case in ipairs({ ... }) do
      local result = run(table.unpack(case))
      if not best[position] or result.rate > best[position].rate then best[position] = result end
    end
  end
  return table.unpack(best)
end

local function job(threads, tries, ...) return in_turns(tries, { threads, ... }) end

local function compare(work, ours, theirs, target)
  local detail = ("%.3g against %.3g million a second"):format(ours / 1e6, theirs / 1e6)
  harness.report(work, detail, ours / theirs, target and "at least", target)
end

local blast, threaded, on_ranks = in_turns(8, { 1, "to=0.02" }, { 2, "to=0.02" }, { "ranks", "to=0.02" })
local peak = harness.fields(harness.lines(os.getenv("TESSERA_BUILD") .. "/peers/peak")[1]).gflops
compare(("Euler 512^2, over Athena++ at %.0f GFlop/s"):format(peak), blast.rate, ATHENA_RATE * peak / ATHENA_PEAK, 3)
if harness.options.peers then
  local prefix = harness.lines("env", "FFLAGS=-O3 -march=native", "scripts/pypi-prefix", "clawpack")[1]
  local lines = harness.lines(prefix .. "/bin/python", "tests/bench/peers/clawpack_blast.py", 512, 0.02)
  local peer = harness.fields(lines[#lines])
  compare("  over Clawpack " .. peer.version, blast.rate, peer.rate, 5)
  local detail = ("%.3g s against %.3g s"):format(blast.seconds, peer.seconds)
  harness.report("  the same, in time to the end", detail, peer.seconds / blast.seconds)
end
compare("  2 threads over one", threaded.rate, blast.rate, 1.8)
compare("  2 ranks over one", on_ranks.rate, blast.rate, 1.8)
local own, library = in_turns(15, { 1, "case=own" }, { 1, "case=rusanov" })
compare("a user's flux over the library's", own.rate, library.rate, 0.95)

local ADAPTIVE = { "case=point", "to=0.04", "cells=128", "levels=4" }
local adaptive, uniform = job(2, 2, table.unpack(ADAPTIVE)), job(2, 1, "case=point", "to=0.04", "cells=1024")
compare("blast on 4 levels, over uniform 1024^2", adaptive.rate, uniform.rate, 0.7)
local times = ("%.3g s against %.3g s"):format(adaptive.seconds, uniform.seconds)
harness.report("  sooner by", times, uniform.seconds / adaptive.seconds, "at least", 5)
local errors = ("%.3g against %.3g"):format(adaptive.error, uniform.error)
harness.report("  error over the uniform mesh's", errors, adaptive.error / uniform.error, "at most", 1.25)

for _, where in ipairs({ 2, "ranks" }) do
  local name = where == 2 and "2 threads" or "2 ranks"
  local function rate(option) return job(where, 2, option, "patch=8", "steps=60", "case=blast", "cells=256").rate end
  compare(("fusion of 8^2 patches, on over off, %s"):format(name), rate("fuse=true"), rate("fuse=false"))
  local both = job(where, 2, table.unpack(ADAPTIVE)).rate
  compare("  of the 4 levels' 32^2 patches", both, job(where, 2, "fuse=false", table.unpack(ADAPTIVE)).rate)
  compare("  their enclave ordering", both, job(where, 2, "enclaves=false", table.unpack(ADAPTIVE)).rate)
end

local PUNCTURE = { "case=puncture", "cells=64", "steps=3" }
local puncture, shared = in_turns(3, { 1, table.unpack(PUNCTURE) }, { 2, table.unpack(PUNCTURE) })
compare("CCZ4 64^3, over AthenaK's reported rate", puncture.rate, ATHENAK_RATE, 5)
compare("  2 threads over one", shared.rate, puncture.rate, 1.8)
local refined = job(1, 1, "case=puncture", "cells=32", "levels=3", "steps=2")
compare("  on 3 levels, over uniform", refined.rate, puncture.rate)
local cache = harness.lines("mktemp", "-d")[1]
local cold = harness.lines("env", "TESSERA_CACHE=" .. cache, tessera, JOB, "case=puncture", "cells=16")
harness.lines("rm", "-r", cache)
harness.report("  its compilation", "seconds, with an empty cache", harness.fields(cold[1]).setup, "at most", 30)
