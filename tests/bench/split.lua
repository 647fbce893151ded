-- A stencil on arrays with halos: beside plain arrays on one process, and on two ranks beside two threads.
local harness = require("harness")

local tessera = assert(os.getenv("TESSERA_BIN"), "TESSERA_BIN is not set")
local MPIRUN = {
  "env",
  "OMPI_MCA_btl=self,vader",
  "OMPI_MCA_oob_tcp_if_include=lo",
  "mpirun",
  "--allow-run-as-root",
  "--oversubscribe",
  "-n",
  "2",
}

local function step_time(rank_count, kind, n, steps)
  local words = rank_count > 1 and { table.unpack(MPIRUN) } or {}
  local run = { tessera, "--threads", 2 // rank_count, "tests/bench/split_stencil.lua" }
  for _, word in ipairs(table.move({ "n=" .. n, "steps=" .. steps, "kind=" .. kind }, 1, 3, #run + 1, run)) do
    words[#words + 1] = word
  end
  return harness.fields(harness.lines(table.unpack(words))[1]).seconds
end

local function compare(work, time, peer, peer_time, target)
  local detail = ("%.3g ms; speed over %s' %.3g ms"):format(1000 * time, peer, 1000 * peer_time)
  harness.report(work, detail, peer_time / time, target and "at least", target)
end

local threads = step_time(1, "distributed", 256, 10)
compare("stencil 256^3 with halos, 2 threads", threads, "plain arrays", step_time(1, "plain", 256, 10), 0.95)
compare("stencil 256^3, 2 ranks", step_time(2, "distributed", 256, 10), "2 threads", threads, 0.9)
compare("the same, periodic", step_time(2, "periodic", 256, 10), "2 threads", step_time(1, "periodic", 256, 10), 0.9)
for rank_count = 1, 2 do
  local work = ("stencil 4^3 with halos, %d rank%s"):format(rank_count, rank_count > 1 and "s" or "")
  harness.report(work, "microseconds a launch", 1e6 * step_time(rank_count, "distributed", 4, 5000))
end
