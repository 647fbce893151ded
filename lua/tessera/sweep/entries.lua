-- Lines of a tag and named values, as in `row loglik=f:-12.3 method=s:exact`. A run reports to its
-- sweep in them, and a sweep's manifest is made of them.
local check = require("tessera.check")

local entries = {}

---The text with each byte that matches `pattern` written as %XX.
---@param text string
---@param pattern string
---@return string
function entries.escape(text, pattern)
  return (text:gsub(pattern, function(byte) return ("%%%02X"):format(byte:byte()) end))
end

local function unescape(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

local RESERVED = "[%c %%=]"

local function encode(value)
  if type(value) == "string" then return "s:" .. entries.escape(value, RESERVED) end
  if type(value) == "boolean" then return "b:" .. tostring(value) end
  if math.type(value) == "integer" then return "i:" .. value end
  return "f:" .. ("%.17g"):format(value):gsub(",", ".") -- the script may have set a locale
end

local INFINITIES = { inf = math.huge, ["-inf"] = -math.huge }

local function decode(kind, text)
  if kind == "s" then return unescape(text) end
  if kind == "b" then return text == "true" end
  if kind == "i" then return tonumber(text) end
  return (tonumber(text) or INFINITIES[text] or 0 / 0) * 1.0
end

---@param tag string
---@param values table<string, number|string|boolean>
---@return string
function entries.line(tag, values)
  local words = { tag }
  for position, name in ipairs(check.sorted_keys(values)) do
    words[position + 1] = entries.escape(name, RESERVED) .. "=" .. encode(values[name])
  end
  return table.concat(words, " ") .. "\n"
end

---Calls visit(tag, values) for each whole line of the text.
---@param text string
---@param visit fun(tag: string, values: table)
function entries.parse(text, visit)
  for line, ending in text:gmatch("([^\n]*)(\n?)") do
    if ending == "" then return end
    local values = {}
    for name, kind, value in line:gmatch(" ([^ =]*)=(%l):([^ \r]*)") do
      values[unescape(name)] = decode(kind, value)
    end
    visit(line:match("^%S*"), values)
  end
end

---The same for a file, if it can be read.
---@param path string
---@param visit fun(tag: string, values: table)
function entries.read(path, visit)
  local file <close> = io.open(path, "rb")
  entries.parse(file and file:read("a") or "", visit)
end

return entries
