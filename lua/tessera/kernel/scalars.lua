-- Lua's operators on numbers and booleans.
local forms = require("tessera.kernel.forms")
local values = require("tessera.kernel.values")

local scalars = {}

local constant = values.constant

local FOLDS = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  div = function(a, b) return a / b end,
  pow = function(a, b) return a ^ b end,
  mod = function(a, b) return a % b end,
  idiv = function(a, b) return a // b end,
  band = function(a, b) return a & b end,
  bor = function(a, b) return a | b end,
  bxor = function(a, b) return a ~ b end,
  shl = function(a, b) return a << b end,
  shr = function(a, b) return a >> b end,
  eq = function(a, b) return a == b end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
}

local ON_INTEGERS = {
  add = "ts_add($1, $2)",
  sub = "ts_subtract($1, $2)",
  mul = "ts_multiply($1, $2)",
  mod = "ts_floor_modulo($1, $2)",
  idiv = "ts_floor_divide($1, $2)",
}
local ON_FLOATS = {
  add = "$1 + $2",
  sub = "$1 - $2",
  mul = "$1 * $2",
  div = "$1 / $2",
  mod = "ts_float_modulo($1, $2)",
  idiv = "floor($1 / $2)",
}
local ON_BITS = {
  band = "$1 & $2",
  bor = "$1 | $2",
  bxor = "$1 ^ $2",
  shl = "ts_shift($1, $2)",
  shr = "ts_shift($1, ts_subtract(0, $2))",
}
local RELATIONS = { eq = "==", lt = "<", le = "<=" }

function scalars.need_number(P, v, action)
  if values.is_number(v) then return v end
  local advice = v.kind == "array" and "; a kernel works on elements, so index it down to one" or ""
  P:fail("attempt to %s %s%s", action, values.describe(v), advice)
end

---An integer that `math.floor` made keeps its float in `rounded`, and need not fit until it is
---used as an integer.
function scalars.float(P, v)
  if v.kind == "float" then return v end
  if v.known then return constant(v.constant + 0.0) end
  return v.rounded or P:compute("float", "(double)$1", v)
end

function scalars.integer(P, v, message)
  if v.kind == "integer" and not v.rounded then return v end
  if v.known and math.tointeger(v.constant) then return constant(math.tointeger(v.constant)) end
  local float = v.signed_whole or scalars.float(P, v)
  local fits = P:compute("boolean", v.rounded and "ts_mostly_fits($1)" or "ts_is_integer($1)", float)
  P:require(fits, message or "number %s has no integer representation", float)
  -- A uniform value is computed before it is tested.
  local integer = P:compute("integer", float.uniform and "ts_to_integer($1)" or "(i64)$1", float)
  integer.sample, integer.form = v.sample and math.tointeger(v.sample), v.form
  return integer
end

---An integer with the value of a float that is whole.
function scalars.rounded(P, float)
  local whole = P:compute("float", "$1 + 0.0", float)
  local integer = P:compute("integer", "ts_to_integer($1)", whole)
  integer.rounded, integer.signed_whole = whole, float -- the second may be -0
  return integer
end

---`start + count * step`, which may wrap on the way.
function scalars.stepped(P, start, count, step)
  return P:compute("integer", "ts_add($1, ts_multiply($2, $3))", start, count, step)
end

local function form_after(P, name, a, b)
  local x, y = forms.of(a), forms.of(b)
  if name == "mod" and b.uniform then return forms.symbol(P, { kind = "remainder", a = x, m = b }) end
  if name == "band" and b.known and b.constant > 0 and b.constant & (b.constant + 1) == 0 then
    return forms.symbol(P, { kind = "remainder", a = x, m = constant(b.constant + 1) })
  end
  if not (x and y) then return nil end
  if name == "add" or name == "sub" then return forms.combine(P, x, constant(name == "add" and 1 or -1), y) end
  if name == "mul" and (a.uniform or b.uniform) then
    return forms.combine(P, nil, a.uniform and a or b, a.uniform and y or x)
  end
  if name == "idiv" and b.uniform then return forms.symbol(P, { kind = "quotient", a = x, m = b }) end
  if (name == "shl" or name == "shr") and b.known and b.constant >= 0 and b.constant < 62 then
    local power = constant(1 << b.constant)
    if name == "shl" then return forms.combine(P, nil, power, x) end
    return forms.symbol(P, { kind = "shifted", a = x, m = power })
  end
end

-- A sum with a uniform term remembers what it was made from: see counters.lua.
local function shift_of(name, a, b)
  if name == "add" and a.uniform then return { from = b, by = a, sign = values.ONE } end
  if (name == "add" or name == "sub") and b.uniform then
    return { from = a, by = b, sign = constant(name == "add" and 1 or -1) }
  end
end

local function on_integers(P, name, a, b)
  a, b = scalars.integer(P, a), scalars.integer(P, b)
  if name == "mod" or name == "idiv" then
    local nonzero = b.known and constant(b.constant ~= 0) or P:compute("boolean", "$1 != 0", b)
    P:require(nonzero, name == "mod" and "attempt to perform 'n%%0'" or "attempt to perform 'n//0'")
    local multiple = name == "mod" and forms.guess_wrap(P, a, b)
    if multiple then return on_integers(P, "sub", a, multiple) end
    if not (a.uniform or b.known) then P:spend(30) end
  end
  local result = P:compute("integer", ON_INTEGERS[name] or ON_BITS[name], a, b)
  if not result.uniform then
    result.form, result.shift = form_after(P, name, a, b), shift_of(name, a, b)
  elseif a.sample and b.sample then
    local ok, sample = pcall(FOLDS[name], a.sample, b.sample)
    result.sample = ok and sample or nil
  end
  return result
end

local function power(P, a, b)
  local n = b.known and math.tointeger(b.constant)
  if b.constant == 0.5 then return P:compute("float", "ts_root($1)", a) end
  if not n or n < -2 or n > 8 or n == 0 then
    P:spend(40)
    return P:compute("float", "pow($1, $2)", a, b)
  end
  local factor = n < 0 and "(1 / $1)" or "$1"
  return P:compute("float", factor:rep(math.abs(n), " * "), a)
end

local function is_zero(v) return v.known and v.constant == 0 end

-- Tensors in users' terms are mostly zeros, which a C compiler must keep for the sake of NaN.
local function without_zero(P, name, x, y)
  if name == "mul" and (is_zero(x) or is_zero(y)) then return constant(0.0) end
  if (name == "add" or name == "sub") and is_zero(y) then return x end
  if is_zero(x) then return name == "add" and y or name == "sub" and scalars.negate(P, y) end
end

function scalars.binary(P, name, a, b)
  local action = ON_BITS[name] and "perform a bit operation on" or "perform arithmetic on"
  scalars.need_number(P, a, action)
  scalars.need_number(P, b, action)
  if a.known and b.known then
    local ok, result = pcall(FOLDS[name], a.constant, b.constant)
    if ok then return constant(result) end
  end
  if ON_BITS[name] or ON_INTEGERS[name] and a.kind == "integer" and b.kind == "integer" then
    return on_integers(P, name, a, b)
  end
  local x, y = scalars.float(P, a), scalars.float(P, b)
  if name == "pow" then return power(P, x, y) end
  local result = P.unit.request.drops_zeros and without_zero(P, name, x, y)
  if result then return result end
  result = P:compute("float", ON_FLOATS[name], x, y)
  result.sample = result.uniform and a.sample and b.sample and FOLDS[name](a.sample + 0.0, b.sample + 0.0) or nil
  result.ratio = name == "div" and a.form and b.uniform and b.kind == "integer" and not b.rounded and { a.form, b }
    or nil
  result.addends = name == "add" and { x, y } or name == "sub" and { x } or nil
  -- `mixed` marks a float that stands for an integer on some paths.
  result.mixed = ON_INTEGERS[name] and (a.mixed or a.kind == "integer") and (b.mixed or b.kind == "integer") or nil
  return result
end

function scalars.negate(P, a)
  scalars.need_number(P, a, "perform arithmetic on")
  if a.known then return constant(-a.constant) end
  if a.kind == "integer" then return on_integers(P, "sub", values.ZERO, a) end
  local result = P:compute("float", "-$1", a)
  result.mixed = a.mixed
  return result
end

local function is_exact_as_float(v)
  return v.kind == "float" or v.rounded or v.known and math.abs(v.constant + 0.0) < 2 ^ 53
end

---"eq", "lt" or "le" of two numbers. An integer and a float are compared exactly.
function scalars.compare(P, name, a, b)
  scalars.need_number(P, a, "compare")
  scalars.need_number(P, b, "compare")
  if a.known and b.known then return constant(FOLDS[name](a.constant, b.constant)) end
  local template = "$1 " .. RELATIONS[name] .. " $2"
  if is_exact_as_float(a) and is_exact_as_float(b) then
    return P:compute("boolean", template, scalars.float(P, a), scalars.float(P, b))
  elseif is_exact_as_float(a) and not (a.known and a.kind == "integer") then
    return P:compute("boolean", "0 " .. RELATIONS[name] .. " ts_difference($2, $1)", scalars.float(P, a), b)
  elseif is_exact_as_float(b) and not (b.known and b.kind == "integer") then
    return P:compute("boolean", "ts_difference($1, $2) " .. RELATIONS[name] .. " 0", a, scalars.float(P, b))
  end
  local sign = forms.guess_order(P, a, b)
  return sign and constant(FOLDS[name](sign, 0)) or P:compute("boolean", template, a, b)
end

---The kind that holds each of the numbers or booleans, and whether it is `mixed`.
function scalars.common_kind(list)
  local kind, mixed = list[1].kind, nil
  for _, v in ipairs(list) do
    if v.kind ~= kind and not (values.is_number(v) and values.is_number(list[1])) or not v.code then return nil end
    if v.kind ~= kind or v.mixed then
      kind, mixed = "float", true
    end
  end
  return kind, mixed
end

function scalars.as(P, kind, v) return kind == "boolean" and v or scalars[kind](P, v) end

---`condition ? a : b`, for two of a common kind.
function scalars.select(P, condition, a, b)
  if condition.known then return condition.constant and a or b end
  local kind, mixed = scalars.common_kind({ a, b })
  local result = P:compute(kind, "$1 ? $2 : $3", condition, scalars.as(P, kind, a), scalars.as(P, kind, b))
  result.mixed = mixed
  return result
end

---Lua's `math.min` or `math.max` of two, which keeps the first unless the second beats it.
function scalars.extreme(P, name, a, b)
  local beats = name == "min" and scalars.compare(P, "lt", b, a) or scalars.compare(P, "lt", a, b)
  local result = scalars.select(P, beats, b, a)
  if beats.known or result.kind ~= "integer" then return result end
  if result.uniform then
    result.sample = a.sample and b.sample and math[name](a.sample, b.sample)
  else
    result.form = forms.symbol(P, { kind = name, a = forms.of(a), b = forms.of(b) })
  end
  return result
end

return scalars
