-- What a kernel reads from outside: arguments, captured variables, and fields of those.
--
-- Each input is a `step` from its `parent`. Every launch walks the steps again, checks that each
-- value is still of its `class`, and copies numbers and arrays into `slots`. An input that is
-- `pinned` must keep its very value.
local bytecode = require("tessera.kernel.bytecode")
local is_array = require("tessera.core.array").is_array
local values = require("tessera.kernel.values")
local windows = require("tessera.kernel.windows")

local inputs = {}

local MOST_INPUTS = 20000

---Thrown to compile again, once something has been learnt.
inputs.RESTART = {}

local STEPS = {
  upvalue = function(f, index) return (select(2, debug.getupvalue(f, index))) end,
  field = function(t, key) return t[key] end,
  length = function(t) return #t end,
  extent = function(a, axis) return a.shape[axis] end,
  size = function(t)
    local count = 0
    for _ in next, t do
      count = count + 1
    end
    return count
  end,
}

---A uniform value that the launcher puts in the next slot.
function inputs.slot(unit, kind, sample, source)
  local code, member = "s" .. unit.slots, kind == "float" and "f" or "i"
  table.insert(unit.uniforms, ("const %s %s = slots[%d].%s;"):format(values.C_TYPES[kind], code, unit.slots, member))
  unit.slots = unit.slots + 1
  return { kind = kind, code = code, uniform = true, sample = sample, sources = { [source or false] = true } }
end

---What an input is now, given its parent's value.
function inputs.step(input, parent) return (STEPS[input.step] or STEPS.field)(parent, input.key) end

inputs.is_array = is_array

local function child(P, parent, step, key, name)
  local unit = P.unit
  parent.children = parent.children or {}
  parent.children[step] = parent.children[step] or {}
  local input = parent.children[step][key]
  if input then return input end
  if #unit.inputs == MOST_INPUTS then
    P:fail("the kernel reads over %d values from outside; put the numbers in an array", MOST_INPUTS)
  end
  input = { parent = parent, step = step, key = key, name = name, class = "constant", id = #unit.inputs + 1 }
  input.value = inputs.step(input, parent.value)
  parent.children[step][key], unit.inputs[input.id] = input, input
  return input
end

local function import_array(P, input)
  local unit, a = P.unit, input.value
  input.slot, input.class = unit.slots, #a.shape == 0 and "complex" or "array"
  if input.class == "complex" then
    input.layout = unit.layout_of(a)
    return { kind = "complex", re = inputs.slot(unit, "float"), im = inputs.slot(unit, "float") }
  end
  local array = { input = input, name = input.name, dtype = a.dtype, extents = {}, strides = {} }
  array.code, unit.slots = "s" .. unit.slots, unit.slots + 1
  array.exclusive = inputs.slot(unit, "integer")
  for axis, extent in ipairs(a.shape) do
    local pin = function() child(P, input, "extent", axis) end
    array.extents[axis] = inputs.slot(unit, "integer", extent, pin)
    array.strides[axis] = inputs.slot(unit, "integer")
  end
  input.layout, array.unit_axis = unit.layout_of(a)
  if input.layout < 0 then
    array.split = windows.declare(P, a, input.name, function() return inputs.slot(unit, "integer") end)
  end
  if array.unit_axis > 0 then array.strides[array.unit_axis] = values.ONE end
  table.insert(unit.arrays, array)
  array.id = #unit.arrays
  return { kind = "array", array = array, indices = {}, name = input.name }
end

local function import_function(P, input)
  local builtin = P.unit.builtin_of(input.value)
  if builtin then return { kind = "builtin", call = builtin, name = input.name } end
  local source = debug.getinfo(input.value, "S").source
  local is_meant_for_kernels = source:match("functional$") or source:match("%.equations%.")
  if source == "=[C]" or source:match("^=%[tessera%] ") and not is_meant_for_kernels then
    return { kind = "builtin", name = input.name }
  end
  input.class = "function"
  local protos = P.unit.protos
  protos[input.value] = protos[input.value] or bytecode.read(input.value)
  return { kind = "function", proto = protos[input.value], input = input, name = input.name }
end

local function import(P, input)
  local value = input.value
  local kind = math.type(value) or type(value)
  if kind == "integer" or kind == "float" then
    if input.step == "length" or input.step == "size" then return values.constant(value) end
    input.class, input.slot = kind, P.unit.slots
    return inputs.slot(P.unit, kind, value, function()
      input.class, input.imported = "constant", values.constant(value)
    end)
  elseif kind == "nil" then
    return { kind = "nil", known = true, name = input.name }
  elseif kind == "boolean" or kind == "string" then
    return values.constant(value)
  elseif kind == "function" then
    return import_function(P, input)
  elseif is_array(value) then
    return import_array(P, input)
  elseif kind ~= "table" then
    P:fail("a kernel cannot use %s, which is a %s; pass numbers, arrays, functions or tables", input.name, kind)
  end
  input.class = "table"
  return { kind = "record", input = input, name = input.name }
end

---The value one step from an input.
function inputs.follow(P, parent, step, key, name)
  local input = child(P, parent, step, key, name)
  input.imported = input.imported or import(P, input)
  return input.imported
end

---An extent of an array, as a constant if it has been pinned.
function inputs.extent(array, axis)
  local pins = array.input and array.input.children and array.input.children.extent
  return pins and pins[axis] and values.constant(pins[axis].value) or array.extents[axis]
end

---Whether `pin` can make a constant of the value.
function inputs.can_pin(v) return v.known or v.uniform and v.sample ~= nil and not v.sources[false] end

---Makes constants of all that the values were computed from, and compiles again if there was any.
function inputs.pin(...)
  local changed = false
  for _, v in ipairs({ ... }) do
    for pin in pairs(not v.known and v.sources or {}) do
      pin()
      changed = true
    end
  end
  if changed then error(inputs.RESTART) end
end

---The value as a Lua integer, pinned if need be.
function inputs.known_integer(P, v, what)
  if v and values.is_number(v) and inputs.can_pin(v) then inputs.pin(v) end
  return v and math.tointeger(v.constant) or P:fail("%s must be a constant whole number in a kernel", what)
end

return inputs
