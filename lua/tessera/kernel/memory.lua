-- Reading and writing arrays' elements.
local complex = require("tessera.kernel.complex")
local forms = require("tessera.kernel.forms")
local inputs = require("tessera.kernel.inputs")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")
local windows = require("tessera.kernel.windows")

local memory = {}

-- `load` and `store` convert; `low` and `high` bound a narrow integer.
memory.TYPES = {
  f64 = { c = "double", bytes = 8, kind = "float", atomic = true },
  f32 = { c = "float", bytes = 4, kind = "float", atomic = true },
  f16 = {
    c = "u16",
    bytes = 2,
    kind = "float",
    load = "ts_f16_to_float(%s)",
    store = "ts_float_to_f16(ts_round_to_odd(%s))",
  },
  bf16 = {
    c = "u16",
    bytes = 2,
    kind = "float",
    load = "ts_bf16_to_float(%s)",
    store = "ts_float_to_bf16(ts_round_to_odd(%s))",
  },
  i64 = { c = "i64", bytes = 8, kind = "integer", atomic = true },
  i32 = { c = "int", bytes = 4, kind = "integer", low = -0x80000000, high = 0x7fffffff, atomic = true },
  u8 = { c = "u8", bytes = 1, kind = "integer", low = 0, high = 255 },
  bool = { c = "u8", bytes = 1, kind = "boolean", load = "%s != 0", low = 0, high = 1 },
  c128 = { c = "ts_c128", bytes = 16, kind = "complex" },
  c64 = { c = "ts_c64", bytes = 8, kind = "complex" },
}

local function name_of(array) return array.name and ("'%s'"):format(array.name) or "the array" end

local function escaped(text) return (text:gsub("%%", "%%%%")) end

---The view with one more index applied, which is checked.
function memory.narrow(P, view, index)
  local array, axis = view.array, #view.indices + 1
  local extent = array.extents[axis]
  if not extent then P:fail("%s has only %d axes, but gets more indices", name_of(array), axis - 1) end
  index = scalars.integer(P, scalars.need_number(P, index, "index an array with"), "index %s is not a whole number")
  local surely_inside = index.known and extent.known and index.constant >= 1 and index.constant <= extent.constant
  local where = escaped(#array.extents > 1 and ("axis %d of %s"):format(axis, name_of(array)) or name_of(array))
  if array.split then
    windows.check_index(P, array, axis, index, where)
  elseif P.fast and forms.of(index) and not surely_inside then
    P:assume(forms.of(index), values.ONE, extent)
  elseif not surely_inside then
    local inside = P:compute("boolean", "(u64)$1 - 1 < (u64)$2", index, extent)
    P:require(inside, "index %s is out of range: " .. where .. " goes from 1 to %s", index, extent)
  end
  local indices = table.move(view.indices, 1, axis - 1, 1, {})
  indices[axis] = index
  return { kind = "array", array = array, indices = indices, name = view.name, read_only = view.read_only }
end

function memory.is_element(view) return #view.indices == #view.array.extents end

-- Notes the access for the launcher, and returns it. Its `code` is the element as C writes it, and
-- it happens only if its `guard`, where it has one, holds.
local function element(P, view, mode)
  local array, terms = view.array, {}
  if mode ~= "read" and view.read_only then
    P:fail("an array from ts.shared is read-only; write to the array itself")
  end
  local access = { array = array, mode = mode, place = P:place(), forms = {}, fixed = P.state.fixed }
  access.reached = not P.fast and P.state:reached(P) or nil
  -- A GPU multiplies 32 bits much faster than 64, so the launcher chooses the width of these types.
  local narrows = P.unit.request.on_device and array.input and #view.indices > 1
  for axis, index in ipairs(view.indices) do
    access.forms[axis] = forms.of(index)
    local stride = array.strides[axis]
    local factor = stride.constant == 1 and "" or " * " .. stride.code
    terms[axis] = ("(%s%s - 1)%s"):format(narrows and "(ts_term)" or "", index.code, factor)
  end
  if array.input then P:add("accesses", access) end
  access.indices, access.code =
    view.indices, (narrows and "%s[(ts_offset)(%s)]" or "%s[%s]"):format(array.code, table.concat(terms, " + "))
  access.guard = array.split and windows.check_element(P, array, view.indices, mode, escaped(name_of(array)))
  return access
end

local function evaluate(P, access, kind, expression)
  return P:evaluate(kind, access.guard and ("%s ? %s : 0"):format(access.guard.code, expression) or expression)
end

local function emit_store(P, access, line)
  if access.guard then P:emit("if (%s) {", access.guard.code) end
  access.line = P:add("statements", line)
  if access.guard then P:emit("}") end
end

function memory.load(P, view)
  local type, access = memory.TYPES[view.array.dtype], element(P, view, "read")
  if type.kind == "complex" then
    local re, im =
      evaluate(P, access, "float", access.code .. ".re"), evaluate(P, access, "float", access.code .. ".im")
    access.loaded = { re.code, im.code }
    return { kind = "complex", re = re, im = im }
  end
  local value = evaluate(P, access, type.kind, (type.load or "%s"):format(access.code))
  access.loaded = { value.code }
  if view.array.dtype == "u8" then value.form = forms.symbol(P, { kind = "remainder", m = values.constant(256) }) end
  return value
end

-- The value as a number that the element's type holds, and the condition for that, if any.
local function storable(P, type, v)
  if v.kind == "boolean" then
    v = v.known and values.constant(v.constant and 1 or 0) or P:compute("integer", "$1", v)
  end
  if v.kind == "complex" then
    local real = P:compute("boolean", "$1 == 0", v.im)
    P:require(real, "a real array cannot hold a number whose imaginary part is %s", v.im)
    v = v.re
  end
  scalars.need_number(P, v, "store in an array's element")
  if type.kind == "float" then return scalars.float(P, v) end
  if v.kind == "integer" and not v.rounded then
    if not type.low or v.known and v.constant >= type.low and v.constant <= type.high then return v end
    return v, P:compute("boolean", ("(u64)$1 - (%d) <= %du"):format(type.low, type.high - type.low), v), v
  end
  local float = scalars.float(P, v)
  local bounds = type.low and (" & ($1 >= %d.0) & ($1 <= %d.0)"):format(type.low, type.high) or ""
  return P:compute("integer", "ts_to_integer($1)", float),
    P:compute("boolean", "ts_is_integer($1)" .. bounds, float),
    float
end

function memory.store(P, view, v)
  local array = view.array
  local type = memory.TYPES[array.dtype]
  if not memory.is_element(view) then
    P:fail("a kernel stores one element at a time; give all %d indices of %s", #array.extents, name_of(array))
  end
  P:spend(2)
  if type.kind == "complex" then
    v = complex.from(P, v)
    local access = element(P, view, "write")
    return emit_store(P, access, ("%s = %s_of(%s, %s);"):format(access.code, type.c, v.re.code, v.im.code))
  end
  local number, fits, given = storable(P, type, v)
  local access = element(P, view, "write")
  local store = ("%s = %s;"):format(access.code, (type.store or "%s"):format(number.code))
  local holder = escaped(("%s, which is %s"):format(name_of(array), array.dtype))
  if fits and P.fast and not fits.uniform then
    -- Leaving the loop would stop it vectorising, so the failure is reported at its end.
    local site = P:site("a value does not fit in " .. holder)
    emit_store(P, access, ("if (%s) %s else late_fault = %d;"):format(fits.code, store, site))
    return P:add("traits", "late_faults")
  end
  if fits then P:require(fits, "the value %s does not fit in " .. holder, given) end
  emit_store(P, access, store)
end

local DEVICE_ATOMICS = { input = "TS_ARRAY_ATOMIC", local_memory = "TS_GROUP_ATOMIC", private = "TS_OWN_ATOMIC" }

---`operands` are the value, or for "cas" the expected value and the new one.
function memory.atomic(P, operation, view, operands, result_used)
  local array = view.array
  local type = memory.TYPES[array.dtype]
  if not type.atomic then
    P:fail("atomics take f64, f32, i64 or i32 arrays, but %s is %s", name_of(array), array.dtype)
  end
  local access = element(P, view, operation == "add" and not result_used and "sum" or "atomic")
  local arguments = { "&" .. access.code }
  for position, operand in ipairs(operands) do
    local number, fits, given = storable(P, type, operand)
    if fits then P:require(fits, "the value %s does not fit in " .. array.dtype, given) end
    arguments[position + 1] = number.code
  end
  local name = ("ts_atomic_%s_%s"):format(operation, array.dtype)
  if P.unit.request.on_device then
    name = ("%s(%s_%s)"):format(DEVICE_ATOMICS[array.space or "input"], operation, array.dtype)
    if operation == "cas" and array.dtype == "f32" then arguments[2] = ("ts_exactly_f32(%s)"):format(arguments[2]) end
  else
    arguments[#arguments + 1] = array.exclusive and array.exclusive.code or "1"
  end
  P:add("traits", "atomics")
  P:spend(10)
  return evaluate(P, access, type.kind, ("%s(%s)"):format(name, table.concat(arguments, ", ")))
end

---An element of the array that is zero, as C writes it.
function memory.zero(array)
  local type = memory.TYPES[array.dtype]
  return type.kind == "complex" and type.c .. "_of(0, 0)" or "0"
end

local LIMITS = { private = 64 << 10, local_memory = 1 << 20 }

---An array of the iteration's own ("private") or of its group's ("local_memory").
function memory.allocate(P, space, extents, dtype)
  local array = { space = space, dtype = dtype, code = P:new_name("m"), extents = {}, strides = {}, count = 1 }
  local bytes = memory.TYPES[dtype].bytes + 0.0
  for axis, extent in ipairs(extents) do
    if not inputs.can_pin(scalars.need_number(P, extent, "take a size from")) then
      P:fail("the size of ts.%s must be the same in every iteration; use a constant or a captured number", space)
    end
    inputs.pin(extent)
    local count = math.tointeger(extent.constant)
    if not count or count < 1 then P:fail("a size must be a whole number above 0, not %s", extent.constant) end
    array.extents[axis], array.strides[axis] = values.constant(count), values.constant(array.count)
    array.count, bytes = array.count * count, bytes * count
  end
  array.bytes = bytes
  for _, other in ipairs(P.allocations) do
    bytes = bytes + (other.space == space and other.bytes or 0)
  end
  if bytes > LIMITS[space] then
    P:fail(
      "ts.%s needs %.0f KiB, over the limit of %d KiB; pass an array instead",
      space,
      bytes / 1024,
      LIMITS[space] >> 10
    )
  end
  P:add("allocations", array)
  if space == "private" then P:emit("TS_CLEAR(%s, %d, %s);", array.code, array.count, memory.zero(array)) end
  return { kind = "array", array = array, indices = {} }
end

return memory
