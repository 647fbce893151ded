-- The places where runs happen. Rank 0 leads the sweep; slots are dealt round the ranks, and each
-- rank starts the runs of its own and reads their files, which other nodes may be slow to see.
local core = require("tessera.core.sweep")
local runtime = require("tessera.core.runtime")
local script = require("tessera.sweep.script")
local support = require("tessera.sweep.support")

local workers = {}

local RANKS = runtime.rank_count
local REQUEST = "jjnssss" -- slot, runs at a time on a rank, timeout, folder, out, err, the run's command
local OUTCOME = "jsns" -- slot, status, seconds, report

local jobs = {} -- of this rank, by their slot here

---The threads of each run, when this rank has so many at a time.
---@param at_a_time integer
---@return integer
function workers.threads(at_a_time) return math.max(1, core.cores // at_a_time) end

-- Empty logs would use up a cluster's quota of files.
local function tidy(job)
  os.remove(job.report)
  for _, log in ipairs({ job.out, job.err }) do
    if select(2, core.stat(log)) == 0 then os.remove(log) end
  end
end

local prepared

local function start_here(slot, at_a_time, timeout, folder, out, err, command)
  if not prepared then
    support.must("create", core.make_folder(folder))
    prepared = support.must("create", core.make_folder(folder .. "/logs"))
  end
  local here = (slot - 1) // RANKS + 1
  jobs[here] = { slot = slot, out = out, err = err, report = ("%s/report-%d"):format(folder, slot) }
  os.remove(jobs[here].report)
  script.start(here, jobs[here], command, workers.threads(at_a_time), timeout)
end

---Starts a run in a slot, counted from 1 over all ranks.
---@param slot integer
---@param ... any the rest of REQUEST
function workers.start(slot, ...)
  local rank = (slot - 1) % RANKS
  if rank == 0 then return start_here(slot, ...) end
  core.send(rank, REQUEST:pack(slot, ...))
end

-- A scheduler signals the runs as well as the sweep, in any order. Such a run has not failed.
local function was_stopped(how, code)
  if how == "exit" and code == 0 then return false end
  local number = how == "signal" and tonumber(code:match("%d+")) or how == "exit" and code - 128
  local SIGHUP, SIGINT, SIGTERM = 1, 2, 15
  return core.stopped(number == SIGHUP or number == SIGINT or number == SIGTERM)
end

local function wait_here()
  if core.stopped() then core.dismiss() end
  local here, how, code, seconds = script.wait()
  if not here or was_stopped(how, code) then return here and false end
  local job = jobs[here]
  local status, report = script.status(job, how, code), support.read(job.report) or ""
  tidy(job)
  jobs[here] = nil
  return job.slot, status, seconds, report
end

---Waits a moment for a run to end.
---@return integer|false|nil slot false if none did; nil if none ever will
---@return any status
---@return any seconds
---@return any report
function workers.wait()
  local outcome = core.receive()
  if outcome then return OUTCOME:unpack(outcome) end
  return wait_here()
end

---Clears up after this rank's runs that were cut off.
function workers.close()
  for _, job in pairs(jobs) do
    tidy(job)
  end
end

---The whole part of a rank other than 0.
---@return integer exit_code that of the sweep
function workers.serve()
  while true do
    for request in core.receive do
      if #request == 1 then return request:byte() end
      start_here(REQUEST:unpack(request))
    end
    local slot, status, seconds, report = wait_here()
    if slot == nil then break end
    if slot then core.send(0, OUTCOME:pack(slot, status, seconds, report)) end
  end
  workers.close()
  return 1
end

return workers
