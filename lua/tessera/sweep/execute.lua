-- Keeps the workers busy, and turns each run that ends into rows.
local core = require("tessera.core.sweep")
local entries = require("tessera.sweep.entries")
local sheet = require("tessera.sweep.sheet")
local workers = require("tessera.sweep.workers")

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

local function new_job(plan, texts, words)
  local results, cells = plan.results, {}
  for _, name in ipairs(results.parameters) do
    cells[name] = plan.grid:cell(name, texts)
  end
  local log = ("%s/logs/%s"):format(results.folder, log_name(results.parameters, cells))
  return { cells = cells, words = words, out = log .. ".out", err = log .. ".err" }
end

local function note_module(results, module)
  local hash, known = core.hash(module.text), results.modules[module.path]
  if known == hash then return end
  if known then error(module.path .. " was edited during the sweep, which stops here", 0) end
  results.modules[module.path] = hash
  results:save_manifest()
end

local function read_report(results, report)
  local rows, kinds, count = {}, {}, 0
  entries.parse(report, function(tag, values)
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

local function store_run(plan, job, status, seconds, report)
  local rows, kinds, objection = read_report(plan.results, report)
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

---Does the plan's runs until none is left or a signal comes, and calls on_end(job) after each.
---@param plan table
---@param slots integer runs at a time, on all ranks together
---@param at_a_time integer the most on one rank
---@param on_end fun(job: { status: string, words: string[] })
return function(plan, slots, at_a_time, on_end)
  local jobs, running, ended = {}, 0, 0
  local next_run, columns = plan:runs(), table.concat(plan.results.parameters, "=")
  local show_progress = plan.options.quiet and function(...) return ... end or core.progress
  local function start(slot)
    local texts, words = next_run()
    if not texts or core.stopped() then return end
    local job, command = new_job(plan, texts, words), plan.script:command(columns, words)
    jobs[slot], running = job, running + 1
    workers.start(slot, at_a_time, plan.script.timeout, plan.results.folder, job.out, job.err, command)
  end
  for slot = 1, slots do
    start(slot)
  end
  while running > 0 do
    show_progress(ended, plan.pending)
    local slot, status, seconds, report = workers.wait()
    if slot == nil then break end
    if slot then
      store_run(plan, jobs[slot], status, seconds, report)
      on_end(jobs[slot])
      jobs[slot], running, ended = nil, running - 1, ended + 1
      start(slot)
    end
  end
  show_progress(ended, plan.pending)
  show_progress()
  workers.close()
end
