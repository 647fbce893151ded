-- Errors and the checking of arguments, for the Lua half and, through bind.h, for C.
local is_array = require("tessera.core.array").is_array
local runtime = require("tessera.core.runtime")

local check = {}

local LONGEST_SHOWN = 60
local USE_A_COLON = "%s: call it with a colon, as "
local MOST_LISTED = 40

---Raises string.format(format, ...), behind the file and line of the user's own code.
---@param format string
---@return any # never returns
function check.raise(format, ...)
  return runtime.raise(format:format(...))
end

---A table for the private states of one kind of object, and a function that gives a method its object's state.
---@param example string a call, as in "sim:%s(...)"
---@return table states, fun(caller: string, object: any): table
function check.private_states(example)
  local states = setmetatable({}, { __mode = "k" })
  return states, function(caller, object)
    return states[object] or check.raise(USE_A_COLON .. example, caller, caller)
  end
end

---For a class without private state: a function that refuses a method's `self` unless it has that metatable.
---@param class table
---@param example string
---@return fun(caller: string, object: any)
function check.instances(class, example)
  return function(caller, object)
    if getmetatable(object) ~= class then check.raise(USE_A_COLON .. example, caller, caller) end
  end
end

local function shorten(text)
  return #text > LONGEST_SHOWN and text:sub(1, LONGEST_SHOWN) .. "..." or text
end

local function is_frame(value)
  return type(value) == "table" and getmetatable(value) == "frame"
end

---A few words for a value, to follow "not" in a message.
---@param value any
---@return string
function check.describe(value)
  local kind = type(value)
  if kind == "string" then return ('the string "%s"'):format(shorten(value)) end
  if kind == "number" and value ~= value then return "NaN" end
  if kind == "nil" or kind == "number" or kind == "boolean" then return tostring(value) end
  if is_frame(value) then return "a frame" end
  if is_array(value) then
    if #value.shape == 0 then return "a complex number" end
    return ("an array of shape {%s}"):format(table.concat(value.shape, ", "))
  end
  local name = (debug.getmetatable(value) or {}).__name
  if name == "sparse matrix" or name == "tile matrix" then return "a " .. name end
  if kind ~= "table" then return "a " .. kind end
  if next(value) == nil then return "an empty table" end
  return rawlen(value) > 0 and ("a list of length %d"):format(rawlen(value)) or "a table"
end

-- The fewest insertions, deletions, substitutions and swaps of neighbours that turn a into b.
local function edit_distance(a, b)
  local row, above = {}, {}
  for j = 0, #b do
    row[j] = j
  end
  for i = 1, #a do
    local before = above
    above, row = row, { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + change)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
  end
  return row[#b]
end

---The candidate that `name` most resembles; nil only if there are none.
---@param name string
---@param candidates string[]
---@return string?
function check.nearest(name, candidates)
  name = shorten(name):lower()
  local best, least = nil, math.huge
  for _, candidate in ipairs(candidates) do
    local other = shorten(candidate):lower()
    local distance = edit_distance(name, other) / math.max(#name, #other, 1)
    local abbreviates = other:sub(1, #name) == name or name:sub(1, #other) == other
    if abbreviates then distance = distance / 2 end
    if distance < least then
      best, least = candidate, distance
    end
  end
  return best
end

---"did you mean 'b'? (<plural>: a, b, c)", to end a message about an unknown name.
---@param name string
---@param candidates string[]
---@param plural string
---@return string
function check.suggest(name, candidates, plural)
  if #candidates == 0 then return "there are no " .. plural end
  local listed = table.concat(candidates, ", ", 1, math.min(#candidates, MOST_LISTED))
  local more = #candidates > MOST_LISTED and ", ..." or ""
  return ("did you mean '%s'? (%s: %s%s)"):format(check.nearest(name, candidates), plural, listed, more)
end

---The keys of a table that has only names as keys, in order.
---@param map table<string, any>
---@return string[]
function check.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

local function is_number(value)
  return type(value) == "number" and value == value
end

local function of_type(name)
  return function(value) return type(value) == name and not is_frame(value) end
end

-- Each kind's wording and test. "number" refuses NaN; "integer" takes 1e4.
local kinds = {
  any = { "a value", function(value) return value ~= nil end },
  array = { "an array", is_array },
  boolean = { "true or false", of_type("boolean") },
  frame = { "a frame", is_frame },
  ["function"] = { "a function", of_type("function") },
  integer = { "a whole number", function(value) return is_number(value) and math.tointeger(value) end },
  number = { "a number", is_number },
  string = { "a string", of_type("string") },
  table = { "a table", of_type("table") },
}

local function check_choice(caller, what, value, choices)
  for _, choice in ipairs(choices) do
    if value == choice then return value end
  end
  if type(value) ~= "string" then
    check.raise("%s: %s must be one of %s, not %s", caller, what, table.concat(choices, ", "), check.describe(value))
  end
  check.raise("%s: %s cannot be '%s'; %s", caller, what, shorten(value), check.suggest(value, choices, "choices"))
end

---Returns the value if it is of the kind, else raises "<caller>: <what> must be ...".
---@generic T
---@param caller string
---@param what string
---@param value T
---@param kind string|string[] kinds joined by "|", as in "number|array"; or the strings allowed
---@return T
function check.value(caller, what, value, kind)
  if type(kind) == "table" then return check_choice(caller, what, value, kind) end
  local wanted = {}
  for name in kind:gmatch("[^|]+") do
    if kinds[name][2](value) then return value end
    wanted[#wanted + 1] = kinds[name][1]
  end
  return check.raise("%s: %s must be %s, not %s", caller, what, table.concat(wanted, " or "), check.describe(value))
end

---Returns the options, or an empty table for nil. An unknown or mistyped option raises.
---@param caller string
---@param options table?
---@param known table<string, string|string[]> each option's kind, as check.value takes it
---@return table
function check.options(caller, options, known)
  if options == nil then return {} end
  check.value(caller, "the options", options, "table")
  for name, value in next, options do
    if type(name) ~= "string" then
      check.raise("%s: options need names, but %s has none", caller, check.describe(value))
    elseif not known[name] then
      local hint = check.suggest(name, check.sorted_keys(known), "options")
      check.raise("%s: unknown option '%s'; %s", caller, shorten(name), hint)
    end
    check.value(caller, ("option '%s'"):format(name), value, known[name])
  end
  return options
end

return check
