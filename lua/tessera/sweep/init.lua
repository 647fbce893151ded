-- `tessera sweep`: from the command line to the exit code.
local core = require("tessera.core.sweep")
local grid = require("tessera.sweep.grid")
local options = require("tessera.sweep.options")
local plan = require("tessera.sweep.plan")
local runtime = require("tessera.core.runtime")
local script = require("tessera.sweep.script")
local store = require("tessera.sweep.store")
local support = require("tessera.sweep.support")
local workers = require("tessera.sweep.workers")

local runs = support.runs

local sweep = {}

local MOST_FAILURES_SHOWN = 10

local function say(format, ...)
  io.stderr:write("tessera sweep: ", format:format(...), "\n")
end

-- The words as a shell would take them.
local function shell_text(words)
  local shown = {}
  for position, word in ipairs(words) do
    shown[position] = word:find("[^%w_.,:=/+%-\128-\255]") and "'" .. word:gsub("'", [['\'']]) .. "'" or word
  end
  return table.concat(shown, " ")
end

-- The share of the cores follows the whole shard, so that resumed runs get what the first ones got.
local function share_cores(work)
  local slots = math.max(1, math.min(work.options.jobs * runtime.rank_count, work.total))
  return slots, (slots - 1) // runtime.rank_count + 1
end

local function announce(work, verb)
  if work.options.quiet then return end
  local slots, at_a_time = share_cores(work)
  local threads = workers.threads(at_a_time)
  local done = work.total - work.pending
  say("%s %s%s, %d at a time with %d thread%s each", verb, runs(work.pending),
    done > 0 and (" (%d already done)"):format(done) or "", slots, threads, threads == 1 and "" or "s")
end

local function list_runs(work)
  for _, words in work:runs() do
    support.poll()
    support.must("write to standard output", io.stdout:write(shell_text(words), "\n"))
  end
  io.stdout:flush()
  announce(work, "would do")
  return 0
end

local function conclude(work, left, failures)
  local output, failed = work.results.path, work.failed + #failures
  for _, failure in ipairs(failures) do
    say("%s", failure)
  end
  if core.stopped() then
    say("interrupted with %s to do; the same command goes on from here", runs(left))
  elseif failed > 0 then
    say("%d of %s failed; see the status in %s and the logs in %s/logs; --retry runs them again", failed,
      runs(work.total), output, work.results.folder)
  elseif not work.options.quiet then
    say("%s ok%s, in %s", runs(work.total), work.pending == 0 and " already" or "", output)
  end
  return failed > 0 and 1 or 0
end

local function do_runs(work)
  work:prepare_results()
  local left, failures = work.pending, {}
  if left == 0 then return conclude(work, left, failures) end
  announce(work, "doing")
  local slots, at_a_time = share_cores(work)
  require("tessera.sweep.execute")(work, slots, at_a_time, function(job)
    left = left - 1
    if job.status == "ok" then return end
    if #failures < MOST_FAILURES_SHOWN then
      failures[#failures + 1] = shell_text(job.words) .. ": " .. job.status
    else
      work.failed = work.failed + 1
    end
  end)
  return conclude(work, left, failures)
end

local function merge(given)
  local count, failed = require("tessera.sweep.merge")(given)
  if failed > 0 or not given.quiet then say("%s has %s, of which %d failed", given.output, runs(count), failed) end
  return 0
end

---@param words string[] the command line after "sweep"
---@param quiet boolean
---@return integer exit_code
function sweep.main(words, quiet)
  if runtime.rank > 0 then return workers.serve() end
  local given = options.read(words)
  given.quiet = given.quiet or quiet
  if given.help then
    io.stdout:write(options.HELP)
    return 0
  end
  if given.merge then return merge(given) end
  local results <close> = store.inspect(given.output)
  local program = script.open(given.script, given.timeout)
  local combinations = grid.new(given, program.defaults)
  if given.dry_run then return list_runs(plan.new(given, program, combinations, results)) end
  return do_runs(plan.new(given, program, combinations, results:claim()))
end

return sweep
