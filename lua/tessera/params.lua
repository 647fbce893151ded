-- A script's parameters: its defaults, overridden by key=value on the command line.
local check = require("tessera.check")
local runtime = require("tessera.core.runtime")

local params = {}

local words = {} -- the script's arguments
local unused = {} -- by position: each key=value that the script has not yet seen

local function refuse(format, ...) runtime.raise(format:format(...), true) end

---The two halves of name=value; nothing for another word.
---@param word string
---@return string? name
---@return string text
function params.split(word) return word:match("^([%a_\128-\255][%w_.%-\128-\255]*)=(.*)$") end
local split = params.split

---Takes the command line, and returns the table `arg`. A key=value is held back from that table
---until it is read, which tells whether the script ever looked at it.
---@param arguments table<integer, string>
---@return table<integer, string>
function params.start(arguments)
  words = table.move(arguments, 1, #arguments, 1, {})
  local held = {}
  for position, word in ipairs(words) do
    if split(word) then
      held[position], unused[position], arguments[position] = word, word, nil
    end
  end
  if next(held) == nil then return arguments end
  local function reveal()
    unused = {}
    for position, word in pairs(held) do
      rawset(arguments, position, word)
    end
    return setmetatable(arguments, nil)
  end
  return setmetatable(arguments, {
    __index = function(_, key) return held[key] and reveal()[key] end,
    __newindex = function(_, key, value) reveal()[key] = value end,
    __len = function() return #reveal() end,
    __pairs = function() return pairs(reveal()) end,
  })
end

---Called when the script has succeeded.
function params.finish()
  for position = 1, #words do
    if unused[position] then refuse("'%s' had no effect: the script never calls ts.params", words[position]) end
  end
end

local BOOLEANS = { ["true"] = true, yes = true, on = true, ["1"] = true }
for _, word in ipairs({ "false", "no", "off", "0" }) do
  BOOLEANS[word] = false
end
local INFINITIES = { inf = math.huge, ["+inf"] = math.huge, ["-inf"] = -math.huge }

---The value that a text gives to a parameter with this default; nil and the reason if it gives none.
---@param name string
---@param text string
---@param default number|string|boolean
---@return number|string|boolean|nil
---@return string? reason
function params.parse(name, text, default)
  if type(default) == "string" then return text end
  if type(default) == "boolean" then
    local value = BOOLEANS[text:lower()]
    if value == nil then return nil, ("parameter '%s' must be true or false, not '%s'"):format(name, text) end
    return value
  end
  local value = tonumber(text) or INFINITIES[text:lower()]
  if not value then return nil, ("parameter '%s' must be a number, not '%s'"):format(name, text) end
  -- `range = 30` does not promise that a range is whole, so a fraction passes as it is.
  if math.type(default) == "integer" then return math.tointeger(value) or value end
  return value + 0.0
end

---Refuses a name that the defaults lack.
---@param name string
---@param defaults table<string, number|string|boolean>
function params.check_known(name, defaults)
  if defaults[name] ~= nil then return end
  refuse("unknown parameter '%s'; %s", name, check.suggest(name, check.sorted_keys(defaults), "parameters"))
end

---A sweep sets this to learn a script's defaults.
---@type fun(defaults: table<string, number|string|boolean>)?
params.on_defaults = nil

local COMMAND_OPTIONS = { ["--threads"] = true, ["--device"] = true, ["--quiet"] = true }

-- Other words are the script's own business, unless they are plainly meant for us.
local function refuse_near_miss(word, defaults)
  local name = word:match("^%-*([^=%s]*)")
  if defaults[name] ~= nil then refuse("'%s' sets nothing; write %s=VALUE", word, name) end
  if COMMAND_OPTIONS[word:match("^[^=]*")] then refuse("'%s' goes before the script's name", word) end
end

---Returns the defaults, overridden by the command line's key=value arguments. A value keeps its
---default's kind: number, text or boolean.
---@generic T: table<string, number|string|boolean>
---@param defaults T
---@return T
function params.params(defaults)
  local values, given = {}, {}
  for name, default in pairs(check.value("params", "the defaults", defaults, "table")) do
    check.value("params", "a parameter's name", name, "string")
    if type(default) ~= "number" then
      check.value("params", ("the default of '%s'"):format(name), default, "number|string|boolean")
    end
    values[name] = default
  end
  if params.on_defaults then params.on_defaults(values) end
  for _, word in ipairs(words) do
    local name, text = split(word)
    if name then
      params.check_known(name, defaults)
      if given[name] then refuse("parameter '%s' is given twice", name) end
      local value, reason = params.parse(name, text, defaults[name])
      if reason then refuse("%s", reason) end
      values[name], given[name] = value, true
    else
      refuse_near_miss(word, defaults)
    end
  end
  unused = {}
  return values
end

return params
