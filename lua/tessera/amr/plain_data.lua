-- Numbers, strings, booleans and tables of them, as bytes. Checkpoints hold these, so the encoding is fixed: a letter,
-- then a little-endian integer or double, a counted string, or a count of pairs in the order of their keys' bytes.
local check = require("tessera.check")

local plain_data = {}

local DEEPEST, MOST_VALUES = 16, 1 << 22
local LETTERS = { integer = "i", float = "d", string = "s" }
local FORMATS = { i = "<i8", d = "<d", s = "<s8" }

local function scalar(caller, value)
  if type(value) == "boolean" then return value and "T" or "F" end
  local letter = LETTERS[math.type(value) or type(value)]
  if letter then return letter .. FORMATS[letter]:pack(value) end
  return check.raise("%s: notes hold numbers, strings, booleans and tables, not %s", caller, check.describe(value))
end

local function add(caller, parts, value, depth)
  if depth > DEEPEST or #parts > MOST_VALUES then
    check.raise("%s: notes may be %d tables deep, and hold %d keys and values", caller, DEEPEST, MOST_VALUES)
  elseif type(value) ~= "table" or getmetatable(value) == "frame" then
    parts[#parts + 1] = scalar(caller, value)
    return parts
  end
  local items = {}
  for key, item in next, value do
    items[scalar(caller, key)] = item
  end
  local keys = check.sorted_keys(items)
  parts[#parts + 1] = "t" .. FORMATS.i:pack(#keys)
  for _, key in ipairs(keys) do
    parts[#parts + 1] = key
    add(caller, parts, items[key], depth + 1)
  end
  return parts
end

function plain_data.encode(caller, value) return table.concat(add(caller, {}, value, -1)) end

---The value that starts at `at`, and where the next does.
function plain_data.decode(bytes, at)
  local letter = bytes:sub(at, at)
  if letter == "T" or letter == "F" then return letter == "T", at + 1 end
  if letter ~= "t" then return FORMATS[letter]:unpack(bytes, at + 1) end
  local value, count, after = {}, FORMATS.i:unpack(bytes, at + 1)
  for _ = 1, count do
    local key, item_at = plain_data.decode(bytes, after)
    value[key], after = plain_data.decode(bytes, item_at)
  end
  return value, after
end

return plain_data
