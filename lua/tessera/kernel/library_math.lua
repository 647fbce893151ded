-- Lua's `math`, and the functions of `ts` on single numbers. See library.lua.
local complex = require("tessera.kernel.complex")
local forms = require("tessera.kernel.forms")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local constant, NIL = values.constant, values.NIL
local maths, ts = {}, {}

local function number(P, v) return scalars.need_number(P, v or NIL, "call a mathematical function on") end

local function float(P, v) return scalars.float(P, number(P, v)) end

local function through_c(name, cost)
  return function(P, ...)
    local operands, names = { ... }, {}
    for i = 1, (name == "atan2" or name == "hypot") and 2 or 1 do
      operands[i], names[i] = float(P, operands[i]), "$" .. i
    end
    local result =
      P:compute("float", ("%s(%s)"):format(name, table.concat(names, ", ")), table.unpack(operands, 1, #names))
    P:spend(result.uniform and 0 or cost or 25)
    return result
  end
end

for name in ("exp log sin cos tan asin acos atan sinh cosh tanh sqrt"):gmatch("%S+") do
  local real = through_c(name, name == "sqrt" and 8 or nil)
  maths[name] = real
  ts[name] = function(P, v) return v and v.kind == "complex" and complex.call(P, name, v) or real(P, v) end
end
for name in ("log2 log10 log1p expm1 erf erfc atan2 hypot"):gmatch("%S+") do
  ts[name] = through_c(name)
end
maths.log10 = ts.log10

function maths.pow(P, a, b) return scalars.binary(P, "pow", number(P, a), number(P, b)) end

function maths.log(P, x, radix)
  if not radix or radix.kind == "nil" then return ts.log(P, number(P, x)) end
  if radix.known and ts["log" .. (math.tointeger(radix.constant) or "?")] then
    return ts["log" .. math.tointeger(radix.constant)](P, x)
  end
  P:spend(50)
  return P:compute(
    "float",
    "$2 == 2 ? log2($1) : $2 == 10 ? log10($1) : log($1) / log($2)",
    float(P, x),
    float(P, radix)
  )
end

function maths.atan(P, y, x) return x and x.kind ~= "nil" and ts.atan2(P, y, x) or ts.atan(P, number(P, y)) end

function maths.deg(P, v) return scalars.binary(P, "mul", float(P, v), constant(180 / math.pi)) end

function maths.rad(P, v) return scalars.binary(P, "mul", float(P, v), constant(math.pi / 180)) end

function maths.abs(P, v)
  if number(P, v).known then return constant(math.abs(v.constant)) end
  if v.kind == "integer" then return P:compute("integer", "$1 < 0 ? ts_subtract(0, $1) : $1", scalars.integer(P, v)) end
  local result = P:compute("float", "fabs($1)", v)
  result.mixed = v.mixed
  return result
end

for _, name in ipairs({ "floor", "ceil", "round", "trunc" }) do
  ts[name] = function(P, v) return number(P, v).kind == "integer" and v or through_c(name, 1)(P, v) end
end

for _, name in ipairs({ "floor", "ceil" }) do
  maths[name] = function(P, v)
    if number(P, v).known then return constant(math[name](v.constant)) end
    if v.kind == "integer" then return v end
    local whole = scalars.rounded(P, ts[name](P, v))
    whole.sample = v.sample and math.tointeger(math[name](v.sample))
    whole.form = v.ratio and forms.rounded_ratio(P, name, table.unpack(v.ratio))
    return whole
  end
end

for name, full_name in pairs({ min = "minimum", max = "maximum" }) do
  maths[name] = function(P, best, ...)
    best = number(P, best)
    for _, v in ipairs({ ... }) do
      best = scalars.extreme(P, name, best, number(P, v))
    end
    return best
  end
  ts[full_name] = function(P, a, b)
    if number(P, a).kind == "integer" and number(P, b).kind == "integer" then return maths[name](P, a, b) end
    return P:compute("float", ("ts_%s($1, $2)"):format(name), float(P, a), float(P, b))
  end
end

function maths.fmod(P, a, b)
  if number(P, a).kind == "float" or number(P, b).kind == "float" then
    return P:compute("float", "fmod($1, $2)", float(P, a), float(P, b))
  end
  a, b = scalars.integer(P, a), scalars.integer(P, b)
  P:require(P:compute("boolean", "$1 != 0", b), "bad argument #2 to 'fmod' (zero)")
  return P:compute("integer", "$2 == 0 || $2 == -1 ? 0 : $1 % $2", a, b)
end

function maths.modf(P, v)
  if number(P, v).kind == "integer" then return v, constant(0.0) end
  local whole = ts.trunc(P, v)
  return scalars.rounded(P, whole), P:compute("float", "$1 == $2 ? 0.0 : $1 - $2", v, whole)
end

function maths.tointeger(P, v)
  if v and v.known then return constant(math.tointeger(v.constant)) end
  return scalars.integer(
    P,
    number(P, v),
    "math.tointeger(%s) is nil, which a kernel cannot hold; test x %% 1 == 0 first"
  )
end

function maths.type(P, v)
  if v and v.mixed then
    P:fail("this number is an integer on some paths and a float on others; make it one or the other")
  end
  return v and values.is_number(v) and constant(v.kind) or NIL
end

function maths.ult(P, a, b)
  return P:compute("boolean", "(u64)$1 < (u64)$2", scalars.integer(P, number(P, a)), scalars.integer(P, number(P, b)))
end

local function parts(P, v) return complex.from(P, v and v.kind == "complex" and v or number(P, v)) end

function ts.complex(P, re, im) return complex.new(P, re or NIL, im or values.ZERO) end

function ts.abs(P, v) return v and v.kind == "complex" and ts.hypot(P, v.re, v.im) or maths.abs(P, v) end

function ts.real(P, v) return v and v.kind == "complex" and v.re or number(P, v) end

function ts.imag(P, v) return parts(P, v).im end

function ts.conj(P, v) return v and v.kind == "complex" and complex.conjugate(P, v) or number(P, v) end

function ts.angle(P, v) return ts.atan2(P, parts(P, v).im, parts(P, v).re) end

function ts.isnan(P, v) return P:compute("boolean", "($1 != $1) | ($2 != $2)", parts(P, v).re, parts(P, v).im) end

function ts.isfinite(P, v)
  return P:compute("boolean", "(fabs($1) < TS_INFINITY) & (fabs($2) < TS_INFINITY)", parts(P, v).re, parts(P, v).im)
end

function ts.random(P, seed, counter)
  P:spend(60)
  return P:compute(
    "float",
    "ts_uniform($1, $2)",
    scalars.integer(P, number(P, seed)),
    scalars.integer(P, number(P, counter))
  )
end

return { maths = maths, ts = ts }
