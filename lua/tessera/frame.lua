-- Frames: named columns of one length. A frame has no methods and no fields of its own, so that
-- any column name is free; its state lives here.
local check = require("tessera.check")
local is_array = require("tessera.core.array").is_array
local is_split = require("tessera.core.split").is_split
local lists = require("tessera.core.lists")
local new = require("tessera.core.constructors")
local runtime = require("tessera.core.runtime")

local frame = {}

---@alias tessera.Column tessera.Array|string[]
---@class tessera.Frame: { [string]: tessera.Column }

---@class tessera.FrameMeta
---@field units table<string, string> by column name
---@field source string? the file that the rows came from
---@field lines tessera.Array? each row's line in that file, as i64

local states = setmetatable({}, { __mode = "k" })

local function text_column(caller, name, list)
  local copy, row = lists.copy_texts(list)
  if row then
    check.raise("%s: column '%s' holds text, but row %d is %s", caller, name, row, check.describe(list[row]))
  end
  return copy
end

local function list_column(caller, name, list)
  if type(list[1]) == "string" then return text_column(caller, name, list) end
  return new.from_list(("%s: column '%s'"):format(caller, name), list)
end

local function as_column(caller, name, value)
  check.value(caller, ("column '%s'"):format(name), value, "array|table")
  if is_split(value) then value = value:gather() end
  local column = is_array(value) and value or list_column(caller, name, value)
  if is_array(column) and #column.shape ~= 1 then
    check.raise("%s: column '%s' must have one axis, but is %s", caller, name, check.describe(column))
  end
  return column
end

local function put(caller, state, name, column)
  if #state.names == 0 and not state.meta.lines then state.rows = #column end
  if #column ~= state.rows then
    check.raise("%s: column '%s' has %d rows, but the frame has %d", caller, name, #column, state.rows)
  end
  if not state.columns[name] then state.names[#state.names + 1] = name end
  state.columns[name] = column
end

local function remove(state, name)
  for position, other in ipairs(state.names) do
    if other == name then table.remove(state.names, position) end
  end
  state.columns[name] = nil
  if #state.names == 0 then
    state.rows, state.meta = 0, { units = {} }
  end
end

local function repeated(value, rows)
  if type(value) ~= "string" then return new.full(rows, value) end
  runtime.require_memory("frame", 32 * rows, "the column")
  local list = {}
  for row = 1, rows do
    list[row] = value
  end
  return list
end

local SCALARS = { number = true, string = true, boolean = true }
local metatable = { __name = "frame", __metatable = "frame" }

function metatable.__index(d, name)
  return states[d].columns[name]
end

function metatable.__newindex(d, name, value)
  local state = states[d]
  check.value("frame", "a column's name", name, "string")
  if value == nil then
    remove(state, name)
  else
    local column = SCALARS[type(value)] and repeated(value, state.rows) or as_column("frame", name, value)
    put("frame", state, name, column)
  end
  state.meta.units[name] = nil -- they described the old values
end

function metatable.__len(d)
  return states[d].rows
end

function metatable.__pairs(d)
  local names, position = frame.names(d), 0
  return function()
    repeat
      position = position + 1
    until names[position] == nil or d[names[position]]
    return names[position], d[names[position]]
  end
end

function metatable.__tostring(d)
  return require("tessera.show").frame(d, states[d].names)
end

---@param value any
---@return boolean
function frame.is_frame(value)
  return states[value] ~= nil
end

---A frame with its columns in the given order. It keeps the columns themselves, not copies.
---@param names string[]
---@param columns tessera.Column[]|table<string, tessera.Column> by position or by name
---@param meta? { units: table<string, string>?, source: string?, lines: tessera.Array? }
---@return tessera.Frame
function frame.new(names, columns, meta)
  meta = meta or {}
  local state = { names = {}, columns = {}, rows = meta.lines and #meta.lines or 0 }
  state.meta = { units = {}, source = meta.source, lines = meta.lines }
  for position, name in ipairs(names) do
    if state.columns[name] then check.raise("frame: two columns are named '%s'", name) end
    put("frame", state, name, columns[position] or columns[name])
    state.meta.units[name] = meta.units and meta.units[name]
  end
  local d = setmetatable({}, metatable)
  states[d] = state
  return d
end

local function listed_columns(given)
  local names, columns = {}, {}
  for position, pair in ipairs(given) do
    if type(pair) ~= "table" or type(pair[1]) ~= "string" or #pair ~= 2 then
      check.raise("frame: item %d must be a {name, values} pair, not %s", position, check.describe(pair))
    end
    names[position], columns[position] = pair[1], pair[2]
  end
  local named = {}
  for key, values in pairs(given) do
    if not names[key] then named[check.value("frame", "a column's name", key, "string")] = values end
  end
  for _, name in ipairs(check.sorted_keys(named)) do
    names[#names + 1] = name
    columns[#names] = named[name]
  end
  return names, columns
end

---Makes a frame from arrays or lists. Columns given as `{name, values}` pairs keep their order;
---those given as `name = values` follow, sorted by name. Arrays are shared and lists are copied.
---@param given table|tessera.Frame
---@return tessera.Frame
function frame.frame(given)
  check.value("frame", "the argument", given, "table|frame")
  local state = states[given]
  local names, values = state and state.names, state and state.columns
  if not state then
    names, values = listed_columns(given)
  end
  local columns = {}
  for position, name in ipairs(names) do
    columns[position] = as_column("frame", name, values[state and name or position])
  end
  return (frame.new(names, columns, state and state.meta))
end

---The names of a frame's columns, in order.
---@param d tessera.Frame
---@return string[]
function frame.names(d)
  local names = states[check.value("names", "the argument", d, "frame")].names
  return table.move(names, 1, #names, 1, {})
end

---@param d tessera.Frame
---@return tessera.FrameMeta
function frame.meta(d)
  return states[d].meta
end

local function spelling_of(state, name, caller)
  local matches = {}
  for _, other in ipairs(state.names) do
    if other:lower() == name:lower() then matches[#matches + 1] = other end
  end
  if #matches > 1 then
    check.raise("%s: column '%s' could be any of %s", caller, name, table.concat(matches, ", "))
  elseif #matches == 0 then
    local place = state.meta.source and " in " .. state.meta.source or ""
    check.raise("%s: no column '%s'%s; %s", caller, name, place, check.suggest(name, state.names, "columns"))
  end
  return matches[1]
end

---The column of this name, or else the only one that differs from it just in letter case.
---@param d tessera.Frame
---@param name string
---@param caller? string starts the message if there is no such column
---@return tessera.Column column
---@return string name as the frame spells it
function frame.column(d, name, caller)
  caller = caller or "frame"
  local state = states[check.value(caller, "the data", d, "frame")]
  check.value(caller, "a column's name", name, "string")
  name = state.columns[name] and name or spelling_of(state, name, caller)
  local column = state.columns[name]
  if #column ~= state.rows then -- a script can resize a list of strings
    check.raise("%s: column '%s' has %d rows, but the frame has %d", caller, name, #column, state.rows)
  end
  return column, name
end

---"line 17 of wind.csv" where the row's origin is known, else "row 16".
---@param d tessera.Frame
---@param row integer
---@return string
function frame.describe_row(d, row)
  local meta = states[d].meta
  if meta.lines and meta.source then return ("line %d of %s"):format(meta.lines[row], meta.source) end
  return ("row %d"):format(row)
end

return frame
