-- Keeps the workers busy, and turns each run that ends into rows.
local core = require("tessera.core.sweep")
local entries = require("tessera.sweep.entries")
local script = require("tessera.sweep.script")
local sheet = require("tessera.sweep.sheet")
local support = require("tessera.sweep.support")

local LONGEST_LOG_NAME = 200
local MOST_NAMES = 4096 -- in one run

-- A run's logs are named by its parameters.
local function log_name(parameters, cells)
  local parts = {}
  for _, name in ipairs(parameters) do
    if cells[name] then parts[#parts + 1] = name .. "=" .. entries.escape(cells[name], "[^%w_.+%-]") end
  end
  local name = table.concat(parts, ",")
  if #name <= LONGEST_LOG_NAME then return name end
  return ("%s~%016x"):format(name:sub(1, LONGEST_LOG_NAME), core.hash(name))
end

local function new_job(plan, slot, texts, words)
  local results, cells = plan.results, {}
  for _, name in ipairs(results.parameters) do
    cells[name] = plan.grid:cell(name, texts)
  end
  local log = ("%s/logs/%s"):format(results.folder, log_name(results.parameters, cells))
  local report = ("%s/report-%d"):format(results.folder, slot)
  os.remove(report)
  return { cells = cells, words = words, out = log .. ".out", err = log .. ".err", report = report }
end

local function note_module(results, module)
  local hash, known = core.hash(module.text), results.modules[module.path]
  if known == hash then return end
  if known then error(module.path .. " was edited during the sweep, which stops here", 0) end
  results.modules[module.path] = hash
  results:save_manifest()
end

local function read_report(results, job)
  local rows, kinds, count = {}, {}, 0
  entries.read(job.report, function(tag, values)
    if tag == "module" then return note_module(results, values) end
    for name, value in pairs(values) do
      count = count + (kinds[name] and 0 or 1)
      sheet.note_kind(kinds, name, sheet.kind_of(value))
      values[name] = type(value) == "number" and core.number_cell(value) or tostring(value)
    end
    rows[#rows + 1] = values
  end)
  if count > MOST_NAMES then return {}, {}, ("error: more than %d names were recorded"):format(MOST_NAMES) end
  return rows, kinds
end

local function store_run(plan, job, status, seconds)
  local rows, kinds, objection = read_report(plan.results, job)
  job.status, rows[1] = objection or status, rows[1] or {}
  for name in pairs(job.cells) do
    kinds[name] = sheet.kind_of(plan.script.defaults[name])
  end
  job.cells.status, job.cells.seconds = job.status, ("%.4f"):format(seconds)
  kinds.status, kinds.seconds = "text", "number"
  for _, row in ipairs(rows) do
    for name, cell in pairs(job.cells) do
      row[name] = cell
    end
  end
  plan.results:append(rows, kinds)
end

-- Empty logs would use up a cluster's quota of files.
local function tidy(job)
  os.remove(job.report)
  for _, log in ipairs({ "out", "err" }) do
    if select(2, core.stat(job[log])) == 0 then
      os.remove(job[log])
      job[log] = nil
    end
  end
end

-- A scheduler signals the runs as well as the sweep, in any order. Such a run has not failed.
local function was_stopped(how, code)
  if how == "exit" and code == 0 then return false end
  local number = how == "signal" and tonumber(code:match("%d+")) or how == "exit" and code - 128
  local SIGHUP, SIGINT, SIGTERM = 1, 2, 15
  return core.stopped(number == SIGHUP or number == SIGINT or number == SIGTERM)
end

---Does the plan's runs until none is left or a signal comes, and calls on_end(job) after each.
---@param plan table
---@param workers integer
---@param threads integer for each run
---@param on_end fun(job: { status: string, words: string[], err: string? })
return function(plan, workers, threads, on_end)
  local jobs, running, ended = {}, 0, 0
  local next_run, columns = plan:runs(), table.concat(plan.results.parameters, "=")
  local show_progress = plan.options.quiet and function(...) return ... end or core.progress
  local function start(slot)
    local texts, words = next_run()
    if not texts or core.stopped() then return end
    jobs[slot], running = new_job(plan, slot, texts, words), running + 1
    plan.script:start(slot, jobs[slot], columns, threads)
  end
  support.must("create", core.make_folder(plan.results.folder .. "/logs"))
  for slot = 1, workers do
    start(slot)
  end
  while running > 0 do
    show_progress(ended, plan.pending)
    if core.stopped() then core.dismiss() end
    local slot, how, code, seconds = script.wait()
    if slot == nil then break end
    if slot and not was_stopped(how, code) then
      local job = jobs[slot]
      store_run(plan, job, script.status(job, how, code), seconds)
      tidy(job)
      on_end(job)
      jobs[slot], running, ended = nil, running - 1, ended + 1
      start(slot)
    end
  end
  show_progress(ended, plan.pending)
  show_progress()
  for _, job in pairs(jobs) do
    tidy(job)
  end
end
