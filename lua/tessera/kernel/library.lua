-- The library functions that a kernel may call, known by identity. Each gets the program and the
-- arguments' values, and returns the results' values.
local calls = require("tessera.kernel.calls")
local inputs = require("tessera.kernel.inputs")
local objects = require("tessera.kernel.objects")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local constant, NIL = values.constant, values.NIL
local numerical = require("tessera.kernel.library_math")
local base = {}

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

local TYPE_NAMES = {
  integer = "number",
  float = "number",
  record = "table",
  choice = "table",
  shape = "table",
  builtin = "function",
  array = "userdata",
  either = "userdata",
  complex = "userdata",
}

function base.type(_, v)
  local kind = (v or NIL).kind
  return constant(TYPE_NAMES[kind] or kind)
end

function base.select(P, n, ...)
  if n and n.constant == "#" then return constant(select("#", ...)) end
  local position = inputs.known_integer(P, n, "select's position")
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
  first = first and inputs.known_integer(P, first, "table.unpack's start") or 1
  last = inputs.known_integer(P, last or objects.length(P, t or NIL), "table.unpack's end")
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
register(numerical.maths, math)

local ts_registered = false

-- Tessera's own are looked up only when something else is met, since that loads their modules.
return function(f)
  local source = debug.getinfo(f, "S").source
  if not (builtins[f] or ts_registered) and (source == "=[C]" or source:match("^=%[tessera%]")) then
    ts_registered = true
    register(numerical.ts, require("tessera"))
    register(require("tessera.kernel.library_launch"), require("tessera"))
  end
  return builtins[f]
end
