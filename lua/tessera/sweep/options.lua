-- The command line of `tessera sweep`.
local check = require("tessera.check")
local core = require("tessera.core.sweep")
local params = require("tessera.params")
local refuse = require("tessera.sweep.support").refuse

local options = {}

options.HELP = [[
Usage: tessera sweep script.lua name=VALUES ... [options]
       tessera sweep --merge part.csv ... [-o results.csv]

Runs the script for every combination of the values, and collects what it passes to ts.record.
The same command again runs only what is missing. Under mpirun or srun, the ranks share the runs.

VALUES is a list, a,b,c. A number may be a range, from:to or from:to:step, which includes both ends.
In text, \, is a comma.

Options:
  -o, --output FILE   the results (default: results.csv); logs go under FILE.sweep/logs
  -j, --jobs N        runs at a time on each rank, which share its cores (default: 1)
  --rows FILE         take combinations from the rows of a CSV file
  --timeout TIME      end a run after TIME: seconds, or 30s, 10m, 2h, 1d
  --retry             run the failed runs again
  --allow-edited      keep the rows that another version of the script made
  --shard I/N         do only the I-th of N shares, counting from 1
  --skip FILE         leave out what another results file already has
  --merge             gather results files into the output
  --dry-run           list what would run, and change nothing
  --quiet             report nothing but failures

Exit codes: 0 every run is ok, 1 some failed, 2 usage, 130 interrupt.
]]

local function jobs(text)
  local count = text:find("^%d+$") and math.tointeger(tonumber(text))
  if count and count >= 1 and count <= core.slots then return count end
  return refuse("-j needs a whole number from 1 to %d, not '%s'", core.slots, text)
end

local SECONDS = { [""] = 1, s = 1, m = 60, h = 3600, d = 86400 }

local function duration(text)
  local number, unit = text:match("^(.-)([smhd]?)$")
  local seconds = (tonumber(number) or 0) * 1.0 * SECONDS[unit]
  if seconds > 0 then return seconds end
  return refuse("--timeout needs a time above zero, such as 90, 10m or 2h, not '%s'", text)
end

local function shard(text)
  local index, count = text:match("^(%d+)/(%d+)$")
  index, count = index and math.tointeger(tonumber(index)), count and math.tointeger(tonumber(count))
  if index and count and index >= 1 and index <= count then return { index = index, count = count } end
  return refuse("--shard needs I/N with I from 1 to N, not '%s'", text)
end

-- How each option's value is read; false for a switch.
local READERS = {
  ["--output"] = tostring,
  ["--jobs"] = jobs,
  ["--rows"] = tostring,
  ["--timeout"] = duration,
  ["--shard"] = shard,
  ["--skip"] = tostring,
  ["--retry"] = false,
  ["--allow-edited"] = false,
  ["--merge"] = false,
  ["--dry-run"] = false,
  ["--quiet"] = false,
  ["--help"] = false,
}
local SHORT = { ["-o"] = "--output", ["-j"] = "--jobs", ["-h"] = "--help" }
local MERGE_TAKES = { merge = true, output = true, allow_edited = true, quiet = true }

local function split_option(word)
  if SHORT[word:sub(1, 2)] then return SHORT[word:sub(1, 2)], word:match("^..=?(.+)") end
  local name, value = word:match("^([^=]*)=(.*)$")
  return name or word, value
end

local function read_option(given, word, next_word)
  local name, value = split_option(word)
  local reader, field = READERS[name], name:sub(3):gsub("-", "_")
  if name == "--threads" or name == "--device" then refuse("%s goes before the word 'sweep'", name) end
  if reader == nil then
    refuse("unknown option '%s'; %s", name, check.suggest(name, check.sorted_keys(READERS), "options"))
  end
  if given[field] then refuse("%s is given twice", name) end
  if reader then
    value = value or next_word()
    if not value or value == "" or READERS[value] ~= nil then refuse("%s needs a value", word) end
  elseif value then
    refuse("%s takes no value", name)
  end
  given[field] = not reader or reader(value)
end

local function read_grid(given, operands)
  given.script, given.axes = operands[1], {}
  if not given.script or params.split(given.script) and not core.stat(given.script) then
    refuse("give a script, then its parameters; try 'tessera sweep --help'")
  end
  for position = 2, #operands do
    local name, values = params.split(operands[position])
    if not name then refuse("'%s' sets nothing; write name=VALUES, with no spaces", operands[position]) end
    given.axes[position - 1] = { name = name, values = values }
  end
  if #given.axes == 0 and not given.rows then refuse("nothing to sweep over; give name=VALUES or --rows FILE") end
end

---@param words string[] those after "sweep"
---@return table # each option by its long name, with `script` and `axes`, or `inputs` to merge
function options.read(words)
  local given, operands, position = {}, {}, 0
  local function next_word()
    position = position + 1
    return words[position]
  end
  for word in next_word do
    if word:find("^%-.") then
      read_option(given, word, next_word)
    else
      operands[#operands + 1] = word
    end
  end
  if given.help then return given end
  if given.merge then
    for field in pairs(given) do
      if not MERGE_TAKES[field] then refuse("--merge does not take --%s", (field:gsub("_", "-"))) end
    end
    given.inputs = operands[1] and operands or refuse("--merge needs the results files to gather")
  else
    read_grid(given, operands)
  end
  given.output, given.jobs, given.timeout = given.output or "results.csv", given.jobs or 1, given.timeout or math.huge
  given.shard = given.shard or { index = 1, count = 1 }
  return given
end

return options
