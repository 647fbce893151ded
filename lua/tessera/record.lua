-- A script's rows of results.
local check = require("tessera.check")
local runtime = require("tessera.core.runtime")

local record = {}

local stdout = io.stdout

-- The shortest of the usual forms that reads back as the same number.
local function float_text(value)
  if value ~= value then return "nan" end
  for digits = 15, 16 do
    local text = ("%." .. digits .. "g"):format(value)
    if tonumber(text) == value then return text end
  end
  return ("%.17g"):format(value)
end

-- Quoted where it could be taken for another field, another row or another kind of value.
local function word(text)
  local lookalike = tonumber(text) or text:match("^%-?inf$") or text == "nan" or text == "true" or text == "false"
  if text:match("^[%w_./:+%-\128-\255]+$") and not lookalike then return text end
  return (("%q"):format(text):gsub("\n", "n"))
end

local function value_text(value)
  if math.type(value) == "float" then return float_text(value) end
  return type(value) == "string" and word(value) or tostring(value)
end

---A sweep sets this to take the rows in place of standard output.
---@type fun(row: table<string, number|string|boolean>)?
record.on_row = nil

---Prints a row of results to standard output, as name=value in the order of the names. In a sweep
---the row goes to the results file instead.
---@param row table<string, number|string|boolean>
function record.record(row)
  for name, value in pairs(check.value("record", "the row", row, "table")) do
    check.value("record", "a result's name", name, "string")
    if type(value) ~= "number" then check.value("record", ("'%s'"):format(name), value, "number|string|boolean") end
  end
  if record.on_row then return record.on_row(row) end
  if runtime.rank > 0 then return end
  local fields = {}
  for position, name in ipairs(check.sorted_keys(row)) do
    fields[position] = word(name) .. "=" .. value_text(row[name])
  end
  local done, reason = stdout:write(table.concat(fields, " "), "\n")
  if done then
    done, reason = stdout:flush()
  end
  if not done then check.raise("record: cannot write to standard output: %s", reason) end
end

return record
