-- Indexing, length and equality, for every kind of value.
local State = require("tessera.kernel.state")
local alternatives = require("tessera.kernel.alternatives")
local complex = require("tessera.kernel.complex")
local inputs = require("tessera.kernel.inputs")
local memory = require("tessera.kernel.memory")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local objects = {}

local constant = values.constant
local MOST_FIELDS = 1024

---A value that is about to be used.
function objects.usable(P, v, name)
  if v.kind ~= "conflict" then return v end
  local advice = "give it a value of one kind before the branch or loop, or do the work inside each branch"
  P:fail("%s %s; %s", name and ("'%s'"):format(name) or "this value", v.reason, advice)
end

function objects.new_table(P)
  local t = { kind = "table", serial = P:new_name("t") }
  P.state:open(t)
  return t
end

local pick

local function of_each_option(P, choice, f, key)
  local items = {}
  for i, option in ipairs(choice.options) do
    items[i] = f(P, option, key)
  end
  return pick(P, items, choice.index)
end

-- A loop that appends to a table can do so if it is unrolled.
local function refuse_uneven_length(P)
  local loop = P.loop
  while loop do
    if loop.active and loop.unrollable then error(loop) end
    loop = loop.parent
  end
  P:fail("this table's length differs between paths; use ts.private(n), and count the items in a number")
end

function objects.length(P, v)
  if v.options then return of_each_option(P, v, objects.length) end
  if v.kind == "array" then return inputs.extent(v.array, #v.indices + 1) end
  if v.kind == "shape" then return constant(#v.array.extents - #v.indices) end
  if v.kind == "record" then return inputs.follow(P, v.input, "length", 0) end
  if v.kind == "string" then return constant(#v.constant) end
  if v.kind ~= "table" then P:fail("attempt to get the length of %s", values.describe(v)) end
  local length = 0
  while P.state:get(v, length + 1).kind ~= "nil" do
    length = length + 1
    if P.state:get(v, length).may_be_nil then refuse_uneven_length(P) end
  end
  return constant(length)
end

-- The outermost loop that a form depends on and that could be unrolled.
local function loop_to_unroll(form, may_pin)
  for _, term in ipairs(form or {}) do
    local symbol = term[1]
    local loop = symbol.loop
    if loop and loop.active and (loop.unrollable == "now" or loop.unrollable and may_pin) then return loop end
    loop = loop_to_unroll(symbol.a, may_pin) or loop_to_unroll(symbol.b, may_pin)
    if loop then return loop end
  end
end

-- Tries to make a constant of a computed key, by unrolling or pinning. Returns only if it cannot.
local function seek_constant(key, may_pin)
  if may_pin and inputs.can_pin(key) then inputs.pin(key) end
  local loop = loop_to_unroll(key.form, may_pin)
  if loop then error(loop) end
end

local function is_table(v) return v.kind == "table" or v.kind == "record" or v.kind == "choice" end

local function refuse_computed_index(P, key)
  seek_constant(key, true)
  local advice = "use an array, ts.private, or a loop of at most 64 constant steps"
  P:fail("a computed index needs a list of 1 to %d numbers or tables, all alike; %s", MOST_FIELDS, advice)
end

-- The items of a list that a computed key can choose among, and the key once it is checked.
local function choices(P, t, key)
  scalars.need_number(P, key, "index a table with")
  seek_constant(key, P.unit.request.pins_indices)
  local items, length = {}, objects.length(P, t).constant
  if not length or length == 0 or length > MOST_FIELDS or objects.index(P, t, values.ZERO).kind ~= "nil" then
    refuse_computed_index(P, key)
  end
  for i = 1, length do
    items[i] = objects.index(P, t, constant(i))
  end
  -- A loop that is known to run past the end is adding items.
  local loop = t.kind == "table" and loop_to_unroll(key.form, true)
  if loop and loop.last > length then seek_constant(key, true) end
  local index = scalars.integer(P, key, "index %s is not a whole number")
  local inside = P:compute("boolean", ("(u64)$1 - 1 < %d"):format(length), index)
  P:require(inside, "index %s is out of range: the table goes from 1 to %s", index, constant(length))
  return items, index
end

-- One of several tables is a "choice": what is done to it is done to each of its `options`.
function pick(P, items, index)
  local alike, tables, arrays, complexes = true, true, true, true
  for _, item in ipairs(items) do
    alike = alike and (values.same(item, items[1]) or item.kind == "nil" and items[1].kind == "nil")
    tables = tables and (is_table(item) or item.kind == "shape")
    arrays, complexes = arrays and item.kind == "array", complexes and item.kind == "complex"
  end
  if alike then return items[1] end
  if tables then return { kind = "choice", options = items, index = index } end
  if arrays then
    seek_constant(index, true)
    return { kind = "either", options = items, index = index }
  elseif complexes then
    local choice = { options = items, index = index }
    local function part(name) return of_each_option(P, choice, objects.index, constant(name)) end
    return { kind = "complex", re = part("re"), im = part("im") }
  end
  local kind, mixed = scalars.common_kind(items)
  if not kind then refuse_computed_index(P, index) end
  local codes = {}
  for i, item in ipairs(items) do
    codes[i] = scalars.as(P, kind, item).code
  end
  local list = ("(TS_LIST(%s, %d){%s})"):format(values.C_TYPES[kind], #codes, table.concat(codes, ", "))
  local of_two = #codes == 2 and ("%s == 1 ? %s : %s"):format(index.code, codes[1], codes[2])
  local value = P:evaluate(kind, of_two or ("%s[%s - 1]"):format(list, index.code))
  value.mixed = mixed
  return value
end

-- The new value where the index is `position`, else the old one.
local function replace_if(P, index, position, new, old)
  if not scalars.common_kind({ new, old }) then refuse_computed_index(P, index) end
  return scalars.select(P, P:compute("boolean", "$1 == " .. position, index), new, old)
end

local function field_key(P, key)
  local k = key.constant
  if type(k) == "number" and k == k then return math.tointeger(k) or k end
  if type(k) ~= "string" then
    P:fail("attempt to index a table with %s; use a number or a name", values.describe(key))
  end
  return k
end

local function index_array(P, v, key)
  if key.kind ~= "string" then
    local view = memory.narrow(P, v, key)
    return memory.is_element(view) and memory.load(P, view) or view
  end
  if key.constant == "shape" then return { kind = "shape", array = v.array, indices = v.indices } end
  if key.constant == "dtype" then return constant(v.array.dtype) end
  P:fail("a kernel cannot use an array's '%s'; loop over the elements, or call it before the launch", key.constant)
end

function objects.index(P, v, key)
  if v.kind == "array" then return index_array(P, v, key) end
  if v.kind == "either" then return pick(P, alternatives.on_chosen(P, v, index_array, key), v.index) end
  if v.kind == "choice" and key.known then return of_each_option(P, v, objects.index, key) end
  if v.kind == "complex" and (key.constant == "re" or key.constant == "im") then return v[key.constant] end
  if not is_table(v) and v.kind ~= "shape" then
    P:fail(
      "attempt to index %s%s",
      values.describe(v),
      v.kind == "string" and "; do text work outside the kernel" or ""
    )
  end
  if not key.known then return pick(P, choices(P, v, key)) end
  local k = field_key(P, key)
  if v.kind == "table" then return objects.usable(P, P.state:get(v, k), tostring(k)) end
  if v.kind == "shape" then
    return math.type(k) == "integer" and k >= 1 and inputs.extent(v.array, #v.indices + k) or values.NIL
  end
  local name = v.name == "_ENV" and k or (type(k) == "string" and "%s.%s" or "%s[%s]"):format(v.name, k)
  return inputs.follow(P, v.input, "field", k, name)
end

function objects.store(P, t, key, v)
  if t.kind == "array" then return memory.store(P, memory.narrow(P, t, key), alternatives.present(P, v)) end
  if t.kind == "either" then return alternatives.on_chosen(P, t, objects.store, key, v) end
  if t.kind == "record" then
    local what = t.name == "_ENV" and ("the global '%s'"):format(key.constant) or values.describe(t) .. " from outside"
    P:fail("a kernel cannot write to %s; use a local variable, an array or ts.parallel_reduce", what)
  end
  for i, option in ipairs(t.options or {}) do
    objects.store(P, option, key, replace_if(P, t.index, i, v, objects.index(P, option, key)))
  end
  if t.kind == "choice" then return end
  if t.kind ~= "table" then P:fail("attempt to index %s", values.describe(t)) end
  if t.frozen then
    P:fail("this table is one of several that a variable may hold, so it is read-only; write to a copy of its fields")
  end
  if key.known then return P.state:set(t, field_key(P, key), v) end
  local items, index = choices(P, t, key)
  for i, item in ipairs(items) do
    P.state:set(t, i, replace_if(P, index, i, v, item))
  end
end

---A table's keys, as constants.
function objects.keys(P, t)
  local fields = P.state.contents[t]
  if not fields and t.kind ~= "record" then P:fail("pairs cannot take %s here; use ipairs", values.describe(t)) end
  if t.kind == "record" then
    if getmetatable(t.input.value) then P:fail("pairs in a kernel takes only plain tables; name the fields") end
    inputs.follow(P, t.input, "size", 0)
    fields = t.input.value
    for key in next, fields do
      field_key(P, type(key) == "table" and t or { kind = type(key), constant = key })
    end
  end
  local keys = State.ordered_keys(fields)
  for i, key in ipairs(keys) do
    keys[i] = constant(key)
  end
  return keys
end

local function equals_optional(P, a, b)
  if values.is_number(b) then
    return P:compute("boolean", "$1 & $2", a.present, scalars.compare(P, "eq", a.value, b))
  end
  if b.kind == "optional" or b.kind == "boolean" and not b.known then
    P:fail("a kernel cannot compare a value that %s with this; test for a number first", a.reason)
  end
  return b.known and b.constant == a.absent.constant and P:compute("boolean", "!$1", a.present) or constant(false)
end

local FAMILIES = { record = "table", choice = "table", either = "array" }

function objects.equal(P, a, b)
  if a.kind == "optional" then return equals_optional(P, a, b) end
  if b.kind == "optional" then return equals_optional(P, b, a) end
  if values.is_number(a) and values.is_number(b) then return scalars.compare(P, "eq", a, b) end
  if a.kind == "complex" and b.kind == "complex" then return complex.equal(P, a, b) end
  local may_be_one = (a.options or b.options) and (FAMILIES[a.kind] or a.kind) == (FAMILIES[b.kind] or b.kind)
  if a.kind ~= b.kind and not may_be_one then return constant(false) end
  if a.kind == "table" and b.kind == "table" and not (a.frozen or b.frozen) then return constant(a == b) end
  if a.known and b.known then return constant(a.constant == b.constant) end
  if a.kind == "boolean" then return P:compute("boolean", "$1 == $2", a, b) end
  P:fail(
    "a kernel cannot compare %s with another; compare them before the launch and pass a boolean",
    values.describe(a)
  )
end

return objects
