-- What the compiler knows of a Lua value. Values never change, and each has a `kind`:
--
--   integer, float, boolean  `code` is a C name or literal. `known` marks a constant, whose value is
--                            `constant`. `uniform` marks one that is the same in every iteration.
--                            For formula.lua, it has the `template` and `operands` that made it, the
--                            `edges` that it merges, or the `argument` whose element it is.
--   complex                  `re` and `im` are floats.
--   nil, string              constants.
--   array, shape             `array`, and the `indices` that have been applied.
--   record                   a table from outside the kernel: its `input`.
--   table                    a local table, whose fields are in the state.
--   choice                   the one of several tables that an `index` picks.
--   either                   the same, of arrays or their rows.
--   optional                 the number `value` if `present`, else `absent`, which is nil or false.
--   function, builtin, iterator
--   conflict                 differs in kind between paths; using it is an error.
local values = {}

values.NIL = { kind = "nil", known = true }
values.DTYPES = { integer = "i64", float = "f64", boolean = "bool", complex = "c128" }
values.C_TYPES = { integer = "i64", float = "double", boolean = "int" }

local function literal(value)
  if type(value) == "boolean" then return value and "1" or "0" end
  if math.type(value) == "integer" then return value < 0 and ("(i64)0x%xu"):format(value) or value .. "L" end
  if value ~= value then return "TS_NAN" end
  if math.abs(value) == math.huge then return value > 0 and "TS_INFINITY" or "(-TS_INFINITY)" end
  return ("(%a)"):format(value)
end

---@param value number|boolean|string|nil
---@return table
function values.constant(value)
  if value == nil then return values.NIL end
  local kind = math.type(value) or type(value)
  local code = kind ~= "string" and literal(value) or nil
  return { kind = kind, known = true, constant = value, sample = value, uniform = true, code = code }
end

values.ZERO, values.ONE = values.constant(0), values.constant(1)

function values.is_number(v) return v.kind == "integer" or v.kind == "float" end

function values.is_numeric(v) return v.kind == "complex" or values.is_number(v) end

function values.same(a, b)
  if a == b then return true end
  if a.kind ~= b.kind then return false end
  if a.code then return a.code == b.code and a.mixed == b.mixed end
  if a.kind == "complex" then return values.same(a.re, b.re) and values.same(a.im, b.im) end
  return a.kind == "string" and a.constant == b.constant
end

local WORDS = {
  integer = "a number",
  float = "a number",
  complex = "a complex number",
  array = "an array",
  shape = "an array's shape",
  record = "a table",
  choice = "a table",
  either = "one of several arrays",
  optional = "a number that may be missing",
  builtin = "a function",
  iterator = "an iterator",
  ["nil"] = "nil",
}

---A few words for a value, for messages.
---@return string
function values.describe(v)
  if v.kind == "array" and #v.indices > 0 then return "a row of an array" end
  local words = WORDS[v.kind] or ("a " .. v.kind)
  return v.name and ("%s ('%s')"):format(words, v.name) or words
end

return values
