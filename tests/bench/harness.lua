-- Timing, child processes and the table of results, for the benchmarks.
local ts = require("tessera")

local harness = { missed = 0 }

function harness.quote(word) return "'" .. tostring(word):gsub("'", "'\\''") .. "'" end

-- The least of several times, and what the last call returned.
function harness.best_time(repeats, work)
  local best, result = math.huge, nil
  for _ = 1, repeats do
    local start = ts.time()
    result = work()
    best = math.min(best, ts.time() - start)
  end
  return best, result
end

-- Runs a program and returns its lines of output, and the time until the first.
function harness.lines(...)
  local words = {}
  for position, word in ipairs({ ... }) do
    words[position] = harness.quote(word)
  end
  local command = table.concat(words, " ")
  local start, first = ts.time(), nil
  local pipe, lines = assert(io.popen(command)), {}
  for line in pipe:lines() do
    lines[#lines + 1], first = line, first or ts.time() - start
  end
  assert(pipe:close(), "failed: " .. command)
  return lines, first
end

-- The same under Open MPI, kept on this machine, with one thread for each rank.
function harness.mpirun(count, ...)
  return harness.lines(
    "env",
    "OMP_NUM_THREADS=1",
    "OPENBLAS_NUM_THREADS=1",
    os.getenv("MPIRUN") or "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--mca",
    "btl",
    "self,vader",
    "--mca",
    "oob_tcp_if_include",
    "lo",
    "-n",
    count,
    ...
  )
end

-- The key=value pairs in a line.
function harness.fields(line)
  local fields = {}
  for key, value in line:gmatch("([%w_]+)=(%S+)") do
    fields[key] = tonumber(value) or value
  end
  return fields
end

-- A row of the table. The target is "at least" or "at most" a bound on the figure.
function harness.report(work, detail, figure, relation, bound)
  local met = relation == "at least" and figure >= bound or relation == "at most" and figure <= bound
  harness.missed = harness.missed + (relation and not met and 1 or 0)
  local target = relation and ("%s %g: %s"):format(relation, bound, met and "met" or "MISSED") or ""
  print(("%-44s %-44s %8.3g  %s"):format(work, detail, figure, target))
  io.stdout:flush()
end

return harness
