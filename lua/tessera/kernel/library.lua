-- The library functions that a kernel may call, known by identity. Each gets the program and the
-- arguments' values, and returns the results' values.
local calls = require("tessera.kernel.calls")
local complex = require("tessera.kernel.complex")
local forms = require("tessera.kernel.forms")
local inputs = require("tessera.kernel.inputs")
local memory = require("tessera.kernel.memory")
local objects = require("tessera.kernel.objects")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local constant, NIL = values.constant, values.NIL
local base, maths, ts = {}, {}, {}

local function number(P, v) return scalars.need_number(P, v or NIL, "call a mathematical function on") end

local function float(P, v) return scalars.float(P, number(P, v)) end

local function known_integer(P, v, what)
  if v and values.is_number(v) and inputs.can_pin(v) then inputs.pin(v) end
  return v and math.tointeger(v.constant) or P:fail("%s must be a constant whole number in a kernel", what)
end

local function through_c(name, cost)
  return function(P, ...)
    local operands, names = { ... }, {}
    for i = 1, (name == "atan2" or name == "hypot") and 2 or 1 do
      operands[i], names[i] = float(P, operands[i]), "$" .. i
    end
    local result = P:compute("float", ("%s(%s)"):format(name, table.concat(names, ", ")), table.unpack(operands, 1, #names))
    P:spend(result.uniform and 0 or cost or 25)
    return result
  end
end

for name in ("exp log sin cos tan asin acos atan sinh cosh tanh sqrt"):gmatch("%S+") do
  local real = name == "sqrt" and through_c("__builtin_sqrt", 8) or through_c(name)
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
  return P:compute("float", "$2 == 2 ? log2($1) : $2 == 10 ? log10($1) : log($1) / log($2)", float(P, x), float(P, radix))
end

function maths.atan(P, y, x) return x and x.kind ~= "nil" and ts.atan2(P, y, x) or ts.atan(P, number(P, y)) end

function maths.deg(P, v) return scalars.binary(P, "mul", float(P, v), constant(180 / math.pi)) end

function maths.rad(P, v) return scalars.binary(P, "mul", float(P, v), constant(math.pi / 180)) end

function maths.abs(P, v)
  if number(P, v).known then return constant(math.abs(v.constant)) end
  if v.kind == "integer" then return P:compute("integer", "$1 < 0 ? -$1 : $1", scalars.integer(P, v)) end
  local result = P:compute("float", "__builtin_fabs($1)", v)
  result.mixed = v.mixed
  return result
end

for _, name in ipairs({ "floor", "ceil", "round", "trunc" }) do
  ts[name] = function(P, v) return number(P, v).kind == "integer" and v or through_c("__builtin_" .. name, 1)(P, v) end
end

for _, name in ipairs({ "floor", "ceil" }) do
  maths[name] = function(P, v)
    if number(P, v).known then return constant(math[name](v.constant)) end
    return v.kind == "integer" and v or scalars.rounded(P, ts[name](P, v))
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
  if number(P, v).kind == "integer" then return float(P, v), constant(0.0) end
  local whole = ts.trunc(P, v)
  return whole, P:compute("float", "$1 == $2 ? 0.0 : $1 - $2", v, whole)
end

function maths.tointeger(P, v)
  if v and v.known then return constant(math.tointeger(v.constant)) end
  return scalars.integer(P, number(P, v), "math.tointeger(%s) is nil, which a kernel cannot hold; test x %% 1 == 0 first")
end

function maths.type(P, v)
  if v and v.mixed then P:fail("this number is an integer on some paths and a float on others; make it one or the other") end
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
  return P:compute("boolean", "(__builtin_fabs($1) < TS_INFINITY) & (__builtin_fabs($2) < TS_INFINITY)", parts(P, v).re, parts(P, v).im)
end

function ts.random(P, seed, counter)
  P:spend(60)
  return P:compute("float", "ts_uniform($1, $2)", scalars.integer(P, number(P, seed)), scalars.integer(P, number(P, counter)))
end

local function array_argument(P, v, caller)
  if v and v.kind == "array" then return v end
  P:fail("ts.%s takes an array first, not %s", caller, values.describe(v or NIL))
end

for operation, operand_count in pairs({ add = 1, min = 1, max = 1, cas = 2 }) do
  ts["atomic_" .. operation] = function(P, view, ...)
    local arguments, result_used = { ... }, P.results_used
    local rank = #array_argument(P, view, "atomic_" .. operation).array.extents - #view.indices
    if #arguments ~= rank + operand_count then
      P:fail("ts.atomic_%s on this array needs %d indices and %d more arguments, not %d in all", operation, rank, operand_count, #arguments)
    end
    for axis = 1, rank do
      view = memory.narrow(P, view, arguments[axis])
    end
    return memory.atomic(P, operation, view, { table.unpack(arguments, rank + 1) }, result_used)
  end
end

function ts.shared(P, v)
  return { kind = "array", array = array_argument(P, v, "shared").array, indices = v.indices, read_only = true }
end

local function need_group(P, caller)
  return P.unit.request.group or P:fail("ts.%s needs a launch with the option 'group'", caller)
end

for _, space in ipairs({ "private", "local_memory" }) do
  ts[space] = function(P, shape, dtype)
    if space == "local_memory" and need_group(P, space) and P.loop then P:fail("call ts.local_memory before the loop") end
    dtype = dtype and dtype.kind ~= "nil" and dtype or constant("f64")
    if not memory.TYPES[dtype.constant or false] then P:fail("ts.%s takes a dtype's name, such as \"f32\", second", space) end
    local extents = { shape or NIL }
    if not values.is_number(extents[1]) then
      for axis = 1, math.max(1, math.min(objects.length(P, extents[1]).constant or 1, 8)) do
        extents[axis] = objects.index(P, shape, constant(axis))
      end
    end
    return memory.allocate(P, space, extents, dtype.constant)
  end
end

for name, kind in pairs({ group_id = "quotient", local_id = "remainder", group_size = false }) do
  ts[name] = function(P, v)
    local sizes = need_group(P, name)
    local d = v and v.kind ~= "nil" and known_integer(P, v, "the dimension") or 1
    if not sizes[d] then P:fail("the dimension must be from 1 to %d, not %d", #sizes, d) end
    if not kind then return constant(sizes[d]) end
    local from_zero = P:evaluate("integer", name:sub(1, 1) .. d, true) -- the loops' own counters
    local place = P.unit.dimensions[d].place
    from_zero.form = (place or kind == "remainder") and forms.symbol(P, { kind = kind, a = place, m = constant(sizes[d]) }) or nil
    return scalars.binary(P, "add", from_zero, values.ONE)
  end
end

function ts.barrier(P)
  need_group(P, "barrier")
  P:add("barriers", P:site("iterations of one group reached different barriers"))
  P:add("statements", { barrier = #P.barriers })
end

local function stop_unless(P, condition, message, otherwise)
  local text = message and message.kind == "string" and message.constant or otherwise
  P:require(condition, (text:gsub("%%", "%%%%")))
end

function base.error(P, message)
  -- A uniform condition would become an assumption, and rule out the fast version altogether.
  stop_unless(P, P:evaluate("boolean", "0"), message, "error")
  P.state = nil
end

function base.assert(P, v, message, ...)
  local condition = calls.truth(v or NIL)
  if condition.constant == false then return base.error(P, message or constant("assertion failed!")) end
  stop_unless(P, condition, message, "assertion failed!")
  return v, message, ...
end

local TYPE_NAMES = { integer = "number", float = "number", record = "table", choice = "table", shape = "table", builtin = "function" }

function base.type(_, v)
  local kind = (v or NIL).kind
  return constant(TYPE_NAMES[kind] or (kind == "array" or kind == "complex") and "userdata" or kind)
end

function base.select(P, n, ...)
  if n and n.constant == "#" then return constant(select("#", ...)) end
  local position = known_integer(P, n, "select's position")
  if position == 0 or position < -select("#", ...) then P:fail("select's position is out of range") end
  return select(position, ...)
end

for name, in_order in pairs({ ipairs = true, pairs = false }) do
  base[name] = function(P, t)
    objects.length(P, t or NIL)
    return { kind = "iterator", over = t, in_order = in_order }
  end
end

local function unpack(P, t, first, last)
  first = first and known_integer(P, first, "table.unpack's start") or 1
  last = known_integer(P, last or objects.length(P, t or NIL), "table.unpack's end")
  if last - first >= 250 then P:fail("a kernel unpacks at most 250 values; index the table instead") end
  local items = {}
  for i = first, last do
    items[#items + 1] = objects.index(P, t, constant(i))
  end
  return table.unpack(items)
end

local function insert(P, t, v, extra)
  if extra or not v then P:fail("a kernel's table.insert only appends; assign to an index instead") end
  objects.store(P, t, scalars.binary(P, "add", objects.length(P, t), values.ONE), v)
end

local builtins = { [table.unpack] = unpack, [table.insert] = insert }

local function register(library, home)
  for name, builtin in pairs(library) do
    if home[name] then builtins[home[name]] = builtin end
  end
end

register(base, _G)
register(maths, math)

local ts_registered = false

-- Tessera's own are looked up only when something else is met, since that loads their modules.
return function(f)
  local source = debug.getinfo(f, "S").source
  if not (builtins[f] or ts_registered) and (source == "=[C]" or source:match("^=%[tessera%]")) then
    ts_registered = true
    register(ts, require("tessera"))
  end
  return builtins[f]
end
