-- Atomics, private and local memory, and work groups. See library.lua.
local forms = require("tessera.kernel.forms")
local inputs = require("tessera.kernel.inputs")
local memory = require("tessera.kernel.memory")
local objects = require("tessera.kernel.objects")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local constant, NIL = values.constant, values.NIL
local ts = {}

local function array_argument(P, v, caller)
  if v and v.kind == "array" then return v end
  P:fail("ts.%s takes an array first, not %s", caller, values.describe(v or NIL))
end

for operation, operand_count in pairs({ add = 1, min = 1, max = 1, cas = 2 }) do
  ts["atomic_" .. operation] = function(P, view, ...)
    local arguments, result_used = { ... }, P.results_used
    local rank = #array_argument(P, view, "atomic_" .. operation).array.extents - #view.indices
    if #arguments ~= rank + operand_count then
      P:fail(
        "ts.atomic_%s on this array needs %d indices and %d more arguments, not %d in all",
        operation,
        rank,
        operand_count,
        #arguments
      )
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
    if space == "local_memory" and need_group(P, space) and P.loop then
      P:fail("call ts.local_memory before the loop")
    end
    dtype = dtype and dtype.kind ~= "nil" and dtype or constant("f64")
    if not memory.TYPES[dtype.constant or false] then
      P:fail("ts.%s takes a dtype's name second, such as f32 in quotes", space)
    end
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
    local d = v and v.kind ~= "nil" and inputs.known_integer(P, v, "the dimension") or 1
    if not sizes[d] then P:fail("the dimension must be from 1 to %d, not %d", #sizes, d) end
    if not kind then return constant(sizes[d]) end
    local from_zero = P:evaluate("integer", name:sub(1, 1) .. d, true) -- the loops' own counters
    local place = P.unit.dimensions[d].place
    from_zero.form = (place or kind == "remainder")
        and forms.symbol(P, { kind = kind, a = place, m = constant(sizes[d]) })
      or nil
    local first = kind == "quotient" and P.unit.dimensions[d].first_group or values.ONE
    return scalars.binary(P, "add", from_zero, first)
  end
end

function ts.barrier(P)
  need_group(P, "barrier")
  P:add("barriers", P:site("iterations of one group reached different barriers"))
  P:add("statements", { barrier = #P.barriers })
end

return ts
