-- Compiled kernels, beside Numba (peers/kernels.py) and C with OpenMP (peers/kernels.c).
local cases = require("kernel_cases")
local harness = require("harness")
local ts = require("tessera")

local binary, python = os.getenv("TESSERA_BIN"), os.getenv("TESSERA_PYTHON")
local with_peers = harness.options.peers

local function select_cases(list)
  local known, names, chosen = { first_result = true }, {}, {}
  for position, case in ipairs(cases) do
    known[case.name], names[position] = true, case.name
  end
  if list == "all" then return known end
  for name in list:gmatch("[^,]+") do
    assert(known[name], ("no kernel '%s'; there are first_result, %s"):format(name, table.concat(names, ", ")))
    chosen[name] = true
  end
  return chosen
end

-- A peer's lines of results, by name.
local function run_peer(names, ...)
  local results = {}
  local command = table.move(names, 1, #names, select("#", ...) + 1, { ... })
  for _, line in ipairs(harness.lines(table.unpack(command))) do
    local fields = harness.fields(line)
    results[fields.name] = fields
  end
  return results
end

-- As the peers do: the checksum after two runs, then the best time of at least three in 0.3 s.
local function measure(case)
  local work = case.prepare()
  work()
  local result = { checksum = cases.checksum(work()), seconds = math.huge }
  local runs, start = 0, ts.time()
  while runs < 3 or ts.time() - start < 0.3 do
    result.seconds, runs = math.min(result.seconds, (harness.best_time(1, work))), runs + 1
  end
  return result
end

local function duration(case, result)
  if case.launches then return ("%.2f us"):format(1e6 * result.seconds / case.launches) end
  return ("%.2f ms"):format(1e3 * result.seconds)
end

local function compare(case, ours, numba, c, bandwidth)
  for peer, theirs in pairs({ Numba = numba, C = c }) do
    local agrees = math.abs(ours.checksum / theirs.checksum - 1) <= (case.tolerance or 1e-9)
    if not agrees then
      error(("%s: the checksum is %.17g, but %.17g in %s"):format(case.name, ours.checksum, theirs.checksum, peer))
    end
  end
  local times = ("%s; Numba %s, C %s"):format(duration(case, ours), duration(case, numba), duration(case, c))
  local speed = math.min(numba.seconds, c.seconds) / ours.seconds
  local share = case.bytes and case.bytes / ours.seconds / bandwidth
  if case.over_numba then
    harness.report(case.name .. ": speed over Numba", times, numba.seconds / ours.seconds, "at least", case.over_numba)
  elseif share and share >= 0.9 and speed < 0.95 then
    harness.report(case.name .. ": share of the bandwidth", times, share, "at least", 0.9)
  else
    harness.report(case.name .. ": over the faster peer", times, speed, share and "at least", 0.95)
  end
end

local function time_kernels(chosen)
  local list, names, named = {}, {}, {}
  for _, case in ipairs(cases) do
    local peer = case.peer or case.name
    if chosen[case.name] then list[#list + 1] = case end
    if chosen[case.name] and not named[peer] then
      names[#names + 1], named[peer] = peer, true
    end
  end
  local numba, c
  if with_peers and #list > 0 then
    numba = run_peer(names, python, "tests/bench/peers/kernels.py")
    c = run_peer(names, os.getenv("TESSERA_KERNEL_PEER"))
    local heading = "Numba %s on %d threads, C on %d; memory bandwidth %.1f GB/s"
    print(heading:format(numba.setup.version, numba.setup.threads, c.setup.threads, c.setup.bandwidth / 1e9))
  end
  for _, case in ipairs(list) do
    local ours, peer = measure(case), case.peer or case.name
    collectgarbage()
    -- A shared machine's bandwidth drifts from second to second, so these take turns with C.
    for _ = 1, with_peers and case.bytes and 4 or 0 do
      local again = run_peer({ peer }, os.getenv("TESSERA_KERNEL_PEER"))[peer]
      c[peer].seconds = math.min(c[peer].seconds, again.seconds)
      ours.seconds = math.min(ours.seconds, measure(case).seconds)
      collectgarbage()
    end
    if with_peers then
      compare(case, ours, numba[peer], c[peer], c.setup.bandwidth)
    else
      print(("%-24s %10s   checksum %.12g"):format(case.name, duration(case, ours), ours.checksum))
    end
  end
end

-- The least time from a program's start to its answer. `environment` gives each run's setting.
local function time_to_answer(repeats, environment, ...)
  local best = math.huge
  for run = 1, repeats do
    local lines, seconds = harness.lines("env", environment(run), ...)
    assert(tonumber(lines[1]) == 3500, "the first result is wrong")
    best = math.min(best, seconds)
  end
  return best
end

local function first_result()
  local folder = harness.lines("mktemp", "-d")[1]
  local function numba_cache() return "NUMBA_CACHE_DIR=" .. folder end
  local function report(state, repeats, cache_of, target, ...)
    local function cache(run) return ("TESSERA_CACHE=%s/%d"):format(folder, cache_of(run)) end
    local ours = time_to_answer(repeats, cache, binary, "tests/bench/first_result.lua")
    if not with_peers then return print(("%-24s %7.2f ms"):format("first_result, " .. state, 1e3 * ours)) end
    local theirs = time_to_answer(4, numba_cache, python, "tests/bench/peers/first_result.py", ...)
    local times = ("%.1f ms; Numba %.0f ms"):format(1e3 * ours, 1e3 * theirs)
    harness.report(("first result, %s: sooner than Numba"):format(state), times, theirs / ours, "at least", target)
  end
  report("cold", 5, function(run) return run end, 4)
  report("warm", 20, function() return 1 end, 25, "cache")
  harness.lines("rm", "-r", folder)
end

local chosen = select_cases(harness.options.kernels)
time_kernels(chosen)
if chosen.first_result then first_result() end
