-- Jobs of several ranks, beside ScaLAPACK and beside one process. split.lua has the stencil.
local harness = require("harness")

local binary, programs = os.getenv("TESSERA_BIN"), os.getenv("TESSERA_BUILD")
local BLOCKS = { 64, 128, 192, 256, 384, 512 }

local function scaled(n) return math.floor(n * harness.options.ranks_scale) end

local mpirun = harness.mpirun -- with more ranks than cores, only counts and memory are read

-- One rank is one process with two threads; otherwise each has one.
local function job(count, ...)
  local script = "tests/bench/ranks_job.lua"
  local lines = count == 1 and harness.lines(binary, "--quiet", "--threads", 2, script, ...)
    or mpirun(count, binary, "--quiet", script, ...)
  return harness.fields(lines[1])
end

local function against(ours, theirs) return ("%.3f s against %.3f s"):format(ours, theirs) end

local function fastest(best, peer, lines)
  for _, line in ipairs(lines) do
    local run = harness.fields(line)
    if not best or run.seconds < best.seconds then
      best, run.peer = run, peer
    end
  end
  return best
end

-- The library, the grid and the triangle are chosen at a third of the size, the block at the whole.
local function fastest_pdpotrf(n)
  local best
  for peer in os.getenv("TESSERA_SCALAPACKS"):gmatch("%S+") do
    for _, layout in ipairs({ { 1, "L" }, { 2, "L" }, { 1, "U" }, { 2, "U" } }) do
      best = fastest(best, peer, mpirun(2, peer, n // 3, layout[1], layout[2], 128, 256))
    end
  end
  best = fastest(nil, best.peer, mpirun(2, best.peer, n, best.rows, best.triangle, table.unpack(BLOCKS)))
  print(
    ("pdpotrf on OpenBLAS %s, kernel %s: grid %d x %d, triangle %s, block %d"):format(
      best.openblas,
      best.kernel,
      best.rows,
      2 // best.rows,
      best.triangle,
      best.block
    )
  )
  return best.seconds
end

local function cholesky(n)
  local theirs, ours = fastest_pdpotrf(n), job(2, "work=cholesky", "n=" .. n).seconds
  local title = ("Cholesky of %d, 2 ranks: over pdpotrf"):format(n)
  harness.report(title, against(ours, theirs), theirs / ours, "at least", 1.3)
end

local function beside_threads(work, n)
  local one, two = job(1, "work=" .. work, "n=" .. n), job(2, "work=" .. work, "n=" .. n)
  local title = ("%s of %d, 2 ranks: over 2 threads"):format(work, n)
  harness.report(title, against(two.seconds, one.seconds), one.seconds / two.seconds, "at least", 0.9)
end

local function memory(n)
  local one, four = job(1, "n=" .. n, "repeats=1").megabytes, job(4, "n=" .. n, "repeats=1").megabytes
  local title = ("peak memory of %d, 4 ranks: over one"):format(n)
  harness.report(title, ("%.0f MiB against %.0f MiB"):format(four, one), four / one, "at most", 0.4)
end

local function traffic(count)
  local run = harness.fields(mpirun(count, programs .. "/tests/c/test_graph_ranks", 40)[1])
  harness.report(
    ("bytes sent, %d ranks: over those needed"):format(count),
    "40 x 40 tiles",
    run.traffic,
    "at most",
    1.1
  )
end

-- A rank of a huge job, beside one process with about as many tasks of its own.
local function graph_walk(n, count)
  local function walk(...) return harness.fields(harness.lines(programs .. "/peers/graph_walk", ...)[1]) end
  local alone, shared = walk(n // 16, 1, 0), walk(n, count, count // 4)
  local detail = ("%.2g of %.2g tasks, %.1f s, %.0f MiB"):format(
    shared.run,
    shared.all,
    shared.seconds,
    shared.megabytes
  )
  local ratio = (shared.seconds / shared.run) / (alone.seconds / alone.run)
  harness.report(("graph of %d on %d: time a task"):format(n, count), detail, ratio)
end

cholesky(scaled(12000))
beside_threads("evaluation", scaled(16000))
memory(scaled(16000))
for _, count in ipairs({ 4, 9, 16 }) do
  traffic(count)
end
graph_walk(scaled(2000000), 4096)
