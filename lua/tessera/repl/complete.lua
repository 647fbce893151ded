-- Completion of names, fields, methods, help topics and paths. It calls none of the user's functions.
local help = require("tessera.help")
local is_array = require("tessera.core.array").is_array
local scope = require("tessera.repl.scope")
local ts = require("tessera")

local complete = {}

local DEEPEST_INHERITANCE = 16
local ARRAY_FIELDS = { "shape", "dtype", "device" }

local function add_pairs(members, ...)
  for key, value in ... do
    if type(key) == "string" and key:find("^[%a_][%w_]*$") then members[key] = members[key] or { value = value } end
  end
end

local function add_array_members(members, a)
  for _, name in ipairs(ARRAY_FIELDS) do
    members[name] = { value = a[name] }
  end
  for topic in pairs(help.topics()) do
    local method = topic:match("^array%.(.*)")
    if method then members[method] = { value = a[method] } end
  end
end

local function members_of(value)
  local members = {}
  if is_array(value) then add_array_members(members, value) end
  if rawequal(value, ts) or getmetatable(value) == "frame" then
    add_pairs(members, pairs(value))
    return members
  end
  for _ = 1, DEEPEST_INHERITANCE do
    if type(value) == "table" then add_pairs(members, next, value) end
    local metatable = debug.getmetatable(value)
    value = metatable and rawget(metatable, "__index")
    if type(value) ~= "table" then break end
  end
  return members
end

local function variables()
  local members = scope.visible()
  add_pairs(members, next, package.loaded._G)
  return members
end

---The value of a variable or of a chain of fields, such as "fit.params".
---@param chain string
---@return any
function complete.value_of(chain)
  local member
  for name in chain:gmatch("[^.:]+") do
    member = (member and members_of(member.value) or variables())[name]
    if not member then return nil end
  end
  return member and member.value
end

local function name_choices(text)
  local chain = text:match("[%w_.:]*$"):gsub("^.*%.%.", "")
  local owner, separator, stem = chain:match("^(.*)([.:])([%w_]*)$")
  local members, choices = owner and members_of(complete.value_of(owner)) or variables(), {}
  if not owner then add_pairs(members, next, scope.keywords) end
  stem = stem or chain
  for name, member in pairs(members) do
    local hidden = name:find("^__") and not stem:find("^_") or separator == ":" and type(member.value) ~= "function"
    if not hidden then choices[#choices + 1] = name end
  end
  return stem, choices
end

local function topic_choices(stem)
  local choices = {}
  for topic in pairs(help.topics()) do
    choices[#choices + 1] = stem:find(":") and topic:gsub("%.", ":") or topic
  end
  return stem, choices
end

-- The quote and the contents of a string that is open at the end of the line.
local function open_string(line)
  local quote, start, escaped
  for position, character in line:gmatch("()(.)") do
    if not quote and character:find("[\"']") then
      quote, start = character, position + 1
    elseif character == quote and not escaped then
      quote = nil
    end
    escaped = character == "\\" and not escaped
  end
  return quote, quote and line:sub(start)
end

local function path_choices(quote, typed, glob)
  local choices = {}
  for _, path in ipairs(glob(typed:gsub("\\(.)", "%1"):gsub("[%[%]*?\\]", "\\%0") .. "*")) do
    local name = path:match("[^/]*/?$"):gsub("[\\" .. quote .. "]", "\\%0")
    if utf8.len(name) and not name:find("%c") and not name:find("^%.%.?/$") then choices[#choices + 1] = name end
  end
  return typed:match("[^/]*$"), choices
end

local function common_start(sorted)
  local first, last, length = sorted[1], sorted[#sorted], 0
  while length < #first and first:byte(length + 1) == last:byte(length + 1) do
    length = length + 1
  end
  return first:sub(1, length < #first and utf8.offset(first, 0, length + 1) - 1 or length)
end

local function in_columns(choices, width, most_rows)
  local widest, lines = 0, {}
  for _, choice in ipairs(choices) do
    widest = math.max(widest, utf8.len(choice) + 2)
  end
  local across = math.max(1, width // widest)
  for i = 1, math.min(#choices, across * most_rows) do
    local row = (i - 1) // across + 1
    lines[row] = (lines[row] or "") .. choices[i] .. (" "):rep(widest - utf8.len(choices[i]))
  end
  if #choices > across * most_rows then
    lines[#lines + 1] = ("... and %d more"):format(#choices - across * most_rows)
  end
  return (table.concat(lines, "\n"):gsub(" +%f[\n\0]", ""))
end

---@param text string the input before the cursor
---@param glob fun(pattern: string): string[]
---@param width integer
---@param height integer
---@return string? insertion
---@return string? listing
function complete.at_end(text, glob, width, height)
  local line = text:sub(-1000):match("[^\n]*$")
  if not line:find("%S") then return "  " end
  local quote, typed = open_string(line)
  local stem, choices
  if quote then
    stem, choices = path_choices(quote, typed, glob)
  elseif line:find("^%s*%?") then
    stem, choices = topic_choices(line:match("[%w_.:]*$"))
  else
    stem, choices = name_choices(line)
  end
  local matches = {}
  for _, choice in ipairs(choices) do
    if choice:sub(1, #stem) == stem then matches[#matches + 1] = choice end
  end
  if #matches == 0 then return nil end
  table.sort(matches)
  local insertion = common_start(matches):sub(#stem + 1)
  if insertion ~= "" or #matches == 1 then return insertion end
  return nil, in_columns(matches, width, math.max(1, height - 3))
end

return complete
