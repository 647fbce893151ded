-- Plain values as text for another rank. The elements of arrays travel apart. Tables are numbered
-- as they are met and written one after another, so nesting is free and cycles are kept.
local check = require("tessera.check")
local frame = require("tessera.frame")
local is_array = require("tessera.core.array").is_array
local new = require("tessera.core.constructors")

local parcel = {}

local FORMATS = { i = "j", n = "n", s = "s", ["#"] = "j" }
local CONSTANTS = { t = true, f = false }

local function put(packer, tag, value)
  packer.pieces[#packer.pieces + 1] = FORMATS[tag] and tag .. string.pack(FORMATS[tag], value) or tag
end

local put_value

local function put_array(packer, array)
  local shape = array.shape
  if array.distributed then check.raise("%s: a distributed array is on every rank already", packer.caller) end
  put(packer, "A")
  put(packer, "s", array.dtype)
  put(packer, "s", string.pack(("j"):rep(#shape), table.unpack(shape)))
  packer.arrays[#packer.arrays + 1] = array:gather()
end

-- A frame checks its columns as it is made, so their lists cannot wait their turn.
local function put_frame(packer, d)
  local names = frame.names(d)
  put(packer, "F")
  put(packer, "i", #names)
  for _, name in ipairs(names) do
    local column = frame.column(d, name, packer.caller)
    put(packer, "s", name)
    put_value(packer, frame.meta(d).units[name])
    put_value(packer, is_array(column) and column or #column)
    for row = 1, is_array(column) and 0 or #column do
      put(packer, "s", check.value(packer.caller, ("each row of column '%s'"):format(name), column[row], "string"))
    end
  end
end

local function put_object(packer, value)
  packer.count = packer.count + 1
  packer.numbers[value] = packer.count
  if is_array(value) then return put_array(packer, value) end
  if frame.is_frame(value) then return put_frame(packer, value) end
  if type(value) ~= "table" or getmetatable(value) ~= nil then
    local what = type(value) == "table" and "a table with a metatable" or check.describe(value)
    check.raise(
      "%s: cannot send %s; only numbers, text, booleans, arrays, frames and plain tables",
      packer.caller,
      what
    )
  end
  packer.tables[#packer.tables + 1] = value
  put(packer, "T")
end

function put_value(packer, value)
  if value == nil then return put(packer, "-") end
  if type(value) == "boolean" then return put(packer, value and "t" or "f") end
  if type(value) == "number" then return put(packer, math.type(value) == "integer" and "i" or "n", value) end
  if type(value) == "string" then return put(packer, "s", value) end
  if packer.numbers[value] then return put(packer, "#", packer.numbers[value]) end
  return put_object(packer, value)
end

---@param caller string
---@param value any
---@return string text
---@return tessera.Array[] arrays contiguous copies of those within the value
function parcel.pack(caller, value)
  local packer = { caller = caller, pieces = {}, arrays = {}, tables = {}, numbers = {}, count = 0 }
  put_value(packer, value)
  for _, fields in ipairs(packer.tables) do
    for key, field in next, fields do
      put_value(packer, key)
      put_value(packer, field)
    end
    put_value(packer, nil)
  end
  return table.concat(packer.pieces), packer.arrays
end

---@type fun(reader: table): any
local take

local function take_array(reader)
  local dtype, extents = take(reader), take(reader)
  local shape = { string.unpack(("j"):rep(#extents // 8), extents) }
  shape[#shape] = nil -- where unpack stopped
  local array = #shape > 0 and new.zeros(shape, { dtype = dtype }) or require("tessera").complex(0, 0)
  reader.arrays[#reader.arrays + 1] = array
  return array
end

local function take_frame(reader)
  local names, columns, units = {}, {}, {}
  for position = 1, take(reader) do
    names[position] = take(reader)
    units[names[position]] = take(reader)
    local column = take(reader)
    columns[position] = is_array(column) and column or {}
    for row = 1, is_array(column) and 0 or column do
      columns[position][row] = take(reader)
    end
  end
  return (frame.new(names, columns, { units = units }))
end

local function take_table(reader)
  reader.tables[#reader.tables + 1] = {}
  return reader.tables[#reader.tables]
end

local MAKERS = { A = take_array, F = take_frame, T = take_table }

function take(reader)
  local tag = reader.text:sub(reader.at, reader.at)
  reader.at = reader.at + 1
  if FORMATS[tag] then
    local value, after = string.unpack(FORMATS[tag], reader.text, reader.at)
    reader.at = after
    return tag == "#" and reader.objects[value] or value
  end
  if not MAKERS[tag] then return CONSTANTS[tag] end
  reader.count = reader.count + 1
  local number = reader.count
  reader.objects[number] = MAKERS[tag](reader)
  return reader.objects[number]
end

---@param text string
---@return any value
---@return tessera.Array[] arrays those within the value, whose elements are yet to be filled
function parcel.unpack(text)
  local reader = { text = text, at = 1, arrays = {}, tables = {}, objects = {}, count = 0 }
  local value = take(reader)
  for _, fields in ipairs(reader.tables) do
    for key in take, reader do
      fields[key] = take(reader)
    end
  end
  return value, reader.arrays
end

return parcel
