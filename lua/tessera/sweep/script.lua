-- The script of a sweep: its runs' processes, its defaults, and whether it has been edited.
local core = require("tessera.core.sweep")
local entries = require("tessera.sweep.entries")
local support = require("tessera.sweep.support")

local refuse = support.refuse

local script = {}
script.__index = script

local LOG_TAIL, LONGEST_STATUS = 1 << 16, 300

---What a run needs to know; see tessera.sweep.run for `columns`.
---@param columns string
---@param words string[] its parameters
---@return string
function script:command(columns, words)
  return table.concat(table.move(words, 1, #words, 4, { columns, self.text, self.path }), "\0")
end

---Starts a run on this rank.
---@param slot integer
---@param files { out: string, err: string, report: string }
---@param command string
---@param threads integer
---@param timeout number
function script.start(slot, files, command, threads, timeout)
  local words = { files.out, files.err, core.program, files.report, command }
  core.start(slot, threads, timeout, table.concat(words, "\0") .. "\0")
end

-- The first line of the error that ended a run, as valid UTF-8 of a length that suits a cell.
local function last_error(path)
  local size = select(2, core.stat(path)) or 0
  local tail = support.read(path, math.max(0, size - LOG_TAIL)) or ""
  local message = tail:match("^.*tessera: ([^\n]*)")
  if not message then return nil end
  local cut = message:sub(1, LONGEST_STATUS):gsub("%c", " ")
  local _, invalid = utf8.len(cut)
  if invalid then cut = cut:sub(1, invalid - 1) end
  return #cut < #message and cut .. "..." or cut
end

---The status of a run that core.wait says has ended in this way.
---@param job { err: string }
---@param how "exit"|"signal"|"timeout"
---@param code integer|string
---@return string
function script.status(job, how, code)
  if how == "timeout" then return "timeout" end
  if how == "exit" and code == 0 then return "ok" end
  local message = (code == 1 or code == 2) and last_error(job.err)
  return message and "error: " .. message or how .. " " .. code
end

---As core.wait, but raises if the keeper has gone unasked.
---@return integer|false|nil slot
---@return any how
---@return any code
---@return any seconds
function script.wait()
  local slot, how, code, seconds = core.wait()
  if slot == nil and not core.stopped() then error("the process that starts the runs has died", 0) end
  return slot, how, code, seconds
end

-- Runs the script as far as its call of ts.params.
local function probe(self)
  local job = { out = "/dev/null", err = os.tmpname(), report = os.tmpname() }
  local function remove_files()
    os.remove(job.err)
    os.remove(job.report)
  end
  local _ <close> = setmetatable({}, { __close = remove_files })
  script.start(1, job, self:command("", {}), core.cores, self.timeout)
  local slot, how, code
  repeat
    support.poll()
    slot, how, code = script.wait()
  until slot
  entries.read(job.report, function(tag, values)
    if tag == "defaults" then self.defaults = values end
  end)
  local status = script.status(job, how, code)
  if not self.defaults and status ~= "ok" then
    error(("%s failed before it reached ts.params: %s"):format(self.path, (status:gsub("^error: ", ""))), 0)
  end
end

-- Whether the text could reach ts.params. One that cannot would run to its end in the probe.
local function may_take_parameters(text)
  local rest = text:gsub("require[%s(]*[\"']tessera[\"']", "")
  return rest:find("params") or rest:find("require") or rest:find("dofile") or rest:find("loadfile")
end

---Reads the script once, so that an edit during the sweep reaches no run, and finds its defaults.
---@param path string
---@param timeout number
---@return table
function script.open(path, timeout)
  local text, reason = support.read(path)
  if not text then return refuse("cannot open %s", reason) end
  if text:find("\0", 1, true) then refuse("%s is not Lua source: it has zero bytes", path) end
  local self = setmetatable({ path = path, text = text, hash = core.hash(text), timeout = timeout }, script)
  if may_take_parameters(text) then probe(self) end
  if not self.defaults then refuse("%s never calls ts.params, so there is nothing to sweep over", path) end
  return self
end

---The file that differs from the one that made the rows of `results`, if any; and the modules'
---present hashes.
---@param results table
---@return string?
---@return table<string, integer>
function script:edited_since(results)
  local edited, modules = nil, {}
  for path, hash in pairs(results.modules) do
    local text = support.read(path)
    modules[path] = text and core.hash(text) or hash
    if modules[path] ~= hash then edited = path end
  end
  return results.script and results.script.hash ~= self.hash and self.path or edited, modules
end

return script
