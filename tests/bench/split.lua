-- A stencil on arrays with halos: beside plain arrays on one process, and on two ranks beside two threads.
local harness = require("harness")

local tessera = assert(os.getenv("TESSERA_BIN"), "TESSERA_BIN is not set")

local function step_time(rank_count, kind, n, steps)
  local words = { "tests/bench/split_stencil.lua", "n=" .. n, "steps=" .. steps, "kind=" .. kind }
  local lines = rank_count == 1 and harness.lines(tessera, "--threads", 2, table.unpack(words))
    or harness.mpirun(rank_count, tessera, table.unpack(words))
  return harness.fields(lines[1]).seconds
end

-- The cases take turns, so that other work on the machine falls on all alike.
local best = {}
for _ = 1, 3 do
  for _, case in ipairs({ "plain 1", "distributed 1", "distributed 2", "periodic 1", "periodic 2" }) do
    local kind, rank_count = case:match("(%a+) (%d)")
    best[case] = math.min(best[case] or math.huge, step_time(tonumber(rank_count), kind, 256, 3))
  end
end

local function compare(work, case, peer, peer_case, target)
  local detail = ("%.3g ms; speed over %s, %.3g ms"):format(1000 * best[case], peer, 1000 * best[peer_case])
  harness.report(work, detail, best[peer_case] / best[case], "at least", target)
end

compare("stencil 256^3 with halos, 2 threads", "distributed 1", "plain", "plain 1", 0.95)
compare("stencil 256^3 with halos, 2 ranks", "distributed 2", "2 threads", "distributed 1", 0.9)
compare("stencil 256^3, periodic, 2 ranks", "periodic 2", "2 threads", "periodic 1", 0.9)
harness.report("stencil 4^3, plain", "microseconds a launch", 1e6 * step_time(1, "plain", 4, 2000))
harness.report("stencil 4^3 with halos", "microseconds a launch", 1e6 * step_time(1, "distributed", 4, 2000))
harness.report("stencil 4^3 with halos, 2 ranks", "microseconds a launch", 1e6 * step_time(2, "distributed", 4, 2000))
