-- Kernels as plain sequential Lua: the device "interpreter", and the meaning of the functions that
-- a kernel may call. The compiler knows those functions by identity.
local check = require("tessera.check")
local constructors = require("tessera.core.constructors")
local parse = require("tessera.kernel.range").parse

local interpreter = {}

local PRIVATE_BYTES, LOCAL_BYTES = 64 << 10, 1 << 20
local ELEMENT_BYTES = { f64 = 8, f32 = 4, f16 = 2, bf16 = 2, i64 = 8, i32 = 4, u8 = 1, bool = 1, c128 = 16, c64 = 8 }
local DTYPES = check.sorted_keys(ELEMENT_BYTES)

-- The iteration that each coroutine is running.
local running = setmetatable({}, { __mode = "k" })

-- Makes `iteration` the running one until the result is closed.
local function enter(iteration)
  local thread = coroutine.running()
  local outer = running[thread]
  running[thread] = iteration
  return setmetatable({}, { __close = function() running[thread] = outer end })
end

local function current(caller)
  return running[coroutine.running()] or check.raise("%s: this works only inside a kernel", caller)
end

local function current_in_group(caller)
  local iteration = current(caller)
  if not iteration.group then check.raise("%s: this needs a launch with the option 'group'", caller) end
  return iteration
end

-- The lines of the calls that led from the kernel to here. Compiled kernels inline every call, so
-- this is what tells one barrier or allocation from another.
local function call_site()
  local lines = {}
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "Sl")
    if not frame then break end
    lines[#lines + 1] = frame.short_src .. ":" .. frame.currentline
  end
  return table.concat(lines, " ")
end

-- Visits every point of a box, first index fastest. The list that it yields is reused.
local function points(dimensions)
  local point, taken = {}, {}
  for k, dimension in ipairs(dimensions) do
    if dimension.count == 0 then return function() end end
    point[k], taken[k] = dimension.first, 1
  end
  return function(_, previous)
    if not previous then return point end
    for k, dimension in ipairs(dimensions) do
      if taken[k] < dimension.count then
        point[k], taken[k] = point[k] + dimension.step, taken[k] + 1
        return point
      end
      point[k], taken[k] = dimension.first, 1
    end
  end
end

-- Returns a function that calls f with a point's indices and then the other arguments.
local function bind_arguments(caller, f, rank, ...)
  check.value(caller, "the kernel", f, "function")
  local count = rank + select("#", ...)
  local arguments = table.move({ ... }, 1, count - rank, rank + 1, {})
  return function(point) return f(table.unpack(table.move(point, 1, rank, 1, arguments), 1, count)) end
end

local function run_in_order(dimensions, visit)
  local iteration = {}
  local _ <close> = enter(iteration)
  for point in points(dimensions) do
    iteration.private = nil
    visit(point)
  end
end

---A list of f applied to the items of some lists, each call as an iteration of a kernel.
---@param count integer
---@param f function
---@param lists table[]
---@return table
function interpreter.map(count, f, lists)
  local iteration, results, rest = {}, {}, {}
  local _ <close> = enter(iteration)
  local first, second, operands = lists[1], lists[2], #lists
  for i = 1, count do
    iteration.private = nil
    if operands == 1 then
      results[i] = f(first[i])
    elseif operands == 2 then
      results[i] = f(first[i], second[i])
    else
      for position = 1, operands do
        rest[position] = lists[position][i]
      end
      results[i] = f(table.unpack(rest))
    end
  end
  return results
end

-- A coroutine for each iteration of one group.
local function start_group(range, id, call)
  local group = { id = id, sizes = range.group, arrays = {}, bytes = {} }
  local places, threads = {}, {}
  for k, size in ipairs(range.group) do
    places[k] = { first = 1, step = 1, count = math.min(size, range.dimensions[k].count - (id[k] - 1) * size) }
  end
  for place in points(places) do
    local point = {}
    for k, dimension in ipairs(range.dimensions) do
      point[k] = dimension.first + ((id[k] - 1) * range.group[k] + place[k] - 1) * dimension.step
    end
    local thread = coroutine.create(function() call(point) end)
    running[thread] = { group = group, place = { table.unpack(place) }, calls = {} }
    threads[#threads + 1] = thread
  end
  return group, threads
end

local function run_group(range, id, call)
  local group, threads = start_group(range, id, call)
  while #threads > 0 do
    local waiting = {}
    group.barrier = nil
    for _, thread in ipairs(threads) do
      local ok, message = coroutine.resume(thread)
      if not ok then error(message, 0) end
      if coroutine.status(thread) == "suspended" then waiting[#waiting + 1] = thread end
    end
    threads = waiting
  end
end

---Calls f(i, j, .., ...) for every index of the range, in order.
---@param range tessera.LaunchRange
---@param f function
function interpreter.parallel_for(range, f, ...)
  local parsed = parse("parallel_for", range)
  local call = bind_arguments("parallel_for", f, #parsed.dimensions, ...)
  if not parsed.group then return run_in_order(parsed.dimensions, call) end
  local ids = {}
  for k, size in ipairs(parsed.group) do
    ids[k] = { first = 1, step = 1, count = (parsed.dimensions[k].count + size - 1) // size }
  end
  for id in points(ids) do
    run_group(parsed, id, call)
  end
end

local OPS = {
  ["+"] = { identity = 0, takes = "number userdata", apply = function(a, b) return a + b end },
  ["*"] = { identity = 1, takes = "number userdata", apply = function(a, b) return a * b end },
  min = { identity = math.huge, takes = "number", apply = function(a, b) return (b < a or b ~= b) and b or a end },
  max = { identity = -math.huge, takes = "number", apply = function(a, b) return (b > a or b ~= b) and b or a end },
  ["and"] = { identity = true, takes = "boolean", apply = function(a, b) return a and b end },
  ["or"] = { identity = false, takes = "boolean", apply = function(a, b) return a or b end },
}

-- Item k of an option that is a list, or one value for all.
local function item(option, k)
  if type(option) == "table" then return option[k] end
  return option
end

local function list_size(option)
  return type(option) == "table" and #option or nil
end

local function start_values(op, init, count)
  local values = { n = count }
  for k = 1, count do
    values[k] = item(init, k)
    if values[k] == nil then values[k] = OPS[item(op, k)].identity end
  end
  return values
end

local function combine_by_name(op, totals, values)
  for k = 1, totals.n do
    local name = item(op, k)
    for _, operand in ipairs({ totals, values }) do
      if not OPS[name].takes:find(type(operand[k])) then
        check.raise("parallel_reduce: op '%s' cannot combine %s", name, check.describe(operand[k]))
      end
    end
    totals[k] = OPS[name].apply(totals[k], values[k])
  end
  return totals
end

local function combine_by_function(op, totals, values)
  local count = totals.n
  local combined = table.pack(op(table.unpack(table.move(values, 1, count, count + 1, totals), 1, 2 * count)))
  if combined.n ~= count then
    check.raise("parallel_reduce: 'op' must return as many values as the kernel, %d, not %d", count, combined.n)
  end
  return combined
end

---Combines what f(i, j, .., ...) returns for every index of the range, in order.
---@param range tessera.LaunchRange
---@param f function
---@return any ...
function interpreter.parallel_reduce(range, f, ...)
  local parsed = parse("parallel_reduce", range)
  local call = bind_arguments("parallel_reduce", f, #parsed.dimensions, ...)
  local op, init = parsed.op or "+", parsed.init
  local combine = type(op) == "function" and combine_by_function or combine_by_name
  local count, totals = list_size(op) or list_size(init), nil
  run_in_order(parsed.dimensions, function(point)
    local values = table.pack(call(point))
    if values.n == 0 then check.raise("parallel_reduce: the kernel must return a value") end
    count = count or values.n
    if values.n ~= count then
      check.raise("parallel_reduce: the kernel must return %d values, not %d", count, values.n)
    end
    totals = combine(op, totals or start_values(op, init, count), values)
  end)
  totals = totals or start_values(op, init, count or 1)
  local function fetch() return table.unpack(totals, 1, totals.n) end
  if parsed.future then return { fetch = fetch } end
  return fetch()
end

local ATOMIC_DTYPES = { f64 = "number", f32 = "number", i64 = "integer", i32 = "integer" }

-- Stores update(old, operands..) in the element that the arguments name, and returns the old value.
local function atomic(caller, operand_count, update, a, ...)
  check.value(caller, "the first argument", a, "array")
  local kind, rank, arguments = ATOMIC_DTYPES[a.dtype], #a.shape, table.pack(...)
  if not kind then check.raise("%s: the array must be f64, f32, i64 or i32, not %s", caller, a.dtype) end
  if arguments.n ~= rank + operand_count then
    local operands = operand_count == 1 and "a value" or "two values"
    check.raise("%s: this array needs %d indices and %s, not %d arguments", caller, rank, operands, arguments.n)
  end
  for k = 1, arguments.n do
    if k <= rank or kind == "integer" then
      arguments[k] = math.tointeger(check.value(caller, k <= rank and "an index" or "a value", arguments[k], "integer"))
    elseif type(arguments[k]) ~= "number" then
      check.value(caller, "a value", arguments[k], "number")
    end
  end
  for k = 1, rank - 1 do
    a = a[arguments[k]]
  end
  local old = a[arguments[rank]]
  a[arguments[rank]] = update(old, arguments[rank + 1], arguments[rank + 2], a.dtype)
  return old
end

local function add(old, value, _, dtype)
  if dtype ~= "i32" then return old + value end
  return (old + value + 0x80000000) % 0x100000000 - 0x80000000
end

local function swap_if_equal(old, expected, value)
  return old == expected and value or old
end

---Adds to one element, and returns its old value. Integers wrap.
---@param a tessera.Array
---@param ... number the indices, then the value
---@return number
function interpreter.atomic_add(a, ...)
  return atomic("atomic_add", 1, add, a, ...)
end

---Lowers one element to the value, and returns its old value.
---@param a tessera.Array
---@param ... number the indices, then the value
---@return number
function interpreter.atomic_min(a, ...)
  return atomic("atomic_min", 1, OPS.min.apply, a, ...)
end

---Raises one element to the value, and returns its old value.
---@param a tessera.Array
---@param ... number the indices, then the value
---@return number
function interpreter.atomic_max(a, ...)
  return atomic("atomic_max", 1, OPS.max.apply, a, ...)
end

---Stores the value if the element equals the expected one, and returns its old value.
---@param a tessera.Array
---@param ... number the indices, the expected value, then the new one
---@return number
function interpreter.atomic_cas(a, ...)
  return atomic("atomic_cas", 2, swap_if_equal, a, ...)
end

-- A zeroed array, charged to its site in `charges`, whose total may not pass `limit` bytes.
local function allocate(caller, shape, dtype, charges, site, limit)
  dtype = dtype == nil and "f64" or check.value(caller, "the dtype", dtype, DTYPES)
  check.value(caller, "the shape", shape, "integer|table")
  local bytes, total = ELEMENT_BYTES[dtype] + 0.0, 0
  for _, extent in ipairs(type(shape) == "table" and shape or { shape }) do
    bytes = bytes * check.value(caller, "an extent", extent, "integer")
  end
  charges[site] = bytes
  for _, charge in pairs(charges) do
    total = total + charge
  end
  if total > limit then
    check.raise("%s: the kernel asks for %.0f bytes, and the limit is %d KiB", caller, total, limit >> 10)
  end
  return constructors.zeros(shape, { dtype = dtype })
end

---A zeroed array of this iteration's own.
---@param shape tessera.Shape
---@param dtype tessera.Dtype? f64 by default
---@return tessera.Array
function interpreter.private(shape, dtype)
  local iteration = current("private")
  iteration.private = iteration.private or {}
  return allocate("private", shape, dtype, iteration.private, call_site(), PRIVATE_BYTES)
end

---A zeroed array that the work group shares.
---@param shape tessera.Shape
---@param dtype tessera.Dtype? f64 by default
---@return tessera.Array
function interpreter.local_memory(shape, dtype)
  local iteration = current_in_group("local_memory")
  local group, line = iteration.group, call_site()
  iteration.calls[line] = (iteration.calls[line] or 0) + 1 -- a line may hold several calls
  local site = line .. "#" .. iteration.calls[line]
  group.arrays[site] = group.arrays[site] or allocate("local_memory", shape, dtype, group.bytes, site, LOCAL_BYTES)
  return group.arrays[site]
end

local function refuse_write()
  check.raise("shared: the array is read-only")
end

local function read_only(a)
  local function get(_, key)
    if key == #a + 1 and debug.getinfo(2, "f").func == ipairs({}) then return nil end
    local value = a[key]
    return type(key) == "number" and #a.shape > 1 and read_only(value) or value
  end
  local function length() return #a end
  return setmetatable({}, { __index = get, __newindex = refuse_write, __len = length, __pairs = ipairs })
end

---The array as read-only, and marked as worth keeping in fast memory.
---@param a tessera.Array
---@return tessera.Array
function interpreter.shared(a)
  current("shared")
  return read_only(check.value("shared", "the argument", a, "array"))
end

local function along(caller, list, dim)
  local value = list[dim == nil and 1 or check.value(caller, "the dimension", dim, "integer")]
  return value or check.raise("%s: the dimension must be from 1 to %d, not %d", caller, #list, dim)
end

---The work group's place in the range, from 1.
---@param dim integer? 1 by default
---@return integer
function interpreter.group_id(dim)
  return along("group_id", current_in_group("group_id").group.id, dim)
end

---The iteration's place in its work group, from 1.
---@param dim integer? 1 by default
---@return integer
function interpreter.local_id(dim)
  return along("local_id", current_in_group("local_id").place, dim)
end

---The work group's size as it was asked for, even at a ragged edge.
---@param dim integer? 1 by default
---@return integer
function interpreter.group_size(dim)
  return along("group_size", current_in_group("group_size").group.sizes, dim)
end

---Waits for every iteration of the work group that has not returned.
function interpreter.barrier()
  local group, site = current_in_group("barrier").group, call_site()
  group.barrier = group.barrier or site
  if group.barrier ~= site then check.raise("barrier: iterations of one group reached different barriers") end
  coroutine.yield()
end

return interpreter
