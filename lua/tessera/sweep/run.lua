-- Inside a run's process: loads the script, and reports to the sweep what it asks for and records.
local check = require("tessera.check")
local entries = require("tessera.sweep.entries")

local run = {}

local function reporter(path)
  local file = assert(io.open(path, "ab"))
  return function(tag, values)
    local done, reason = file:write(entries.line(tag, values))
    if done then
      done, reason = file:flush()
    end
    if not done then check.raise("cannot write '%s': %s", path, reason) end
  end
end

-- An edit to a module that the script requires counts as an edit to the script.
local function report_modules(report)
  local search = package.searchers[2]
  package.searchers[2] = function(name)
    local loader, path = search(name)
    local file <close> = path and io.open(path, "rb")
    if file then report("module", { path = path, text = file:read("a") }) end
    return loader, path
  end
end

local function report_rows(report, columns)
  local taken = { status = true, seconds = true }
  for name in columns:gmatch("[^=]+") do
    taken[name] = true
  end
  require("tessera.record").on_row = function(row)
    for name, value in pairs(row) do
      if taken[name] then check.raise("record: the sweep has its own column '%s'; record it by another name", name) end
      if name == "" then check.raise("record: a result's name is empty") end
      if name:find("\0", 1, true) or type(value) == "string" and value:find("\0", 1, true) then
        check.raise("record: '%s' has a zero byte, which CSV text cannot hold", (name:gsub("\0", "\\0")))
      end
    end
    report("row", row)
  end
end

local function stop_at_params(report)
  local exit = os.exit
  require("tessera.record").on_row = function() end
  require("tessera.params").on_defaults = function(defaults)
    report("defaults", defaults)
    exit(0)
  end
end

-- Lua seeds from the clock's second and an address, and runs forked from one process share both.
local function seed_generator()
  local source <close> = assert(io.open("/dev/urandom", "rb"))
  source:setvbuf("no")
  local high, low = string.unpack("jj", source:read(16))
  math.randomseed(high, low)
end

---Returns the script as a function. Before the script's name in `arg` the sweep has put the file
---to report to, its parameter columns joined by "=" (none when it only asks for the defaults), and
---the script's text as it was when the sweep began.
---@return function
function run.load()
  local arg = package.loaded._G.arg -- this module sees a copy of the globals, from before it was set
  local path, columns, text = arg[-3], arg[-2], arg[-1]
  for position, word in pairs({ [-4] = false, [-3] = false, [-2] = false, [-1] = arg[-4] }) do
    rawset(arg, position, word or nil)
  end
  local report = reporter(path)
  report_modules(report)
  if columns == "" then
    stop_at_params(report)
  else
    report_rows(report, columns)
  end
  seed_generator()
  local script, reason = load(text:gsub("^\239\187\191", ""):gsub("^#[^\n]*", ""), "@" .. arg[0], "t")
  return script or error(reason, 0)
end

return run
