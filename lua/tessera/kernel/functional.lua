-- Array operations that take a Lua function, as launches. The compiler inlines this file's
-- functions as it does a user's.
local arrays = require("tessera.core.array")
local check = require("tessera.check")
local interpreter = require("tessera.kernel.interpreter")
local is_split = require("tessera.core.split").is_split
local kernel = require("tessera.core.kernel")
local mapping = require("tessera.core.map")
local new = require("tessera.core.constructors")
local product = require("tessera.tables").product

local functional = {}

local FEWEST_COMPILED = mapping.FEWEST_COMPILED

local function launcher(count) return count < FEWEST_COMPILED and interpreter or kernel end

local function flat(a) return a:reshape(product(a.shape)) end

-- The dtype for what f(1, ...) returns.
local function result_dtype(caller, f, ...)
  local result = kernel.typed(1, f, ...)
  return result.dtype
    or check.raise("%s: the function must return a number or a boolean, but its result %s", caller, result.found)
end

local function at(a, i, j, k)
  if k then return a[i][j][k] end
  if j then return a[i][j] end
  return a[i]
end

local function elements(i, j, k, first, ...)
  if first == nil then return end
  if type(first) == "table" then return first[1], elements(i, j, k, ...) end
  return at(first, i, j, k), elements(i, j, k, ...)
end

local function apply(i, j, k, f, ...) return (f(elements(i, j, k, ...))) end

-- By the number of axes.
local STORES = {
  function(i, out, ...) out[i] = apply(i, nil, nil, ...) end,
  function(i, j, out, ...) out[i][j] = apply(i, j, nil, ...) end,
  function(i, j, k, out, ...) out[i][j][k] = apply(i, j, k, ...) end,
}

local function is_array(value) return arrays.is_array(value) and #value.shape > 0 end

-- The operands, with each array replaced by what `change` makes of it.
local function with_arrays(operands, change)
  local changed = {}
  for position, a in ipairs(operands) do
    changed[position] = type(a) == "table" and a or change(a)
  end
  return changed
end

local function store_all(out, f, operands)
  local shape = out.shape
  if STORES[#shape] then return kernel.parallel_for(shape, STORES[#shape], out, f, table.unpack(operands)) end
  for i = 1, #out do
    store_all(out[i], f, with_arrays(operands, function(a) return a[i] end))
  end
end

-- The interpreter reads lists far faster than arrays.
local function store_few(out, f, operands)
  local lists = with_arrays(operands, function(a) return flat(a):totable() end)
  for _, list in ipairs(lists) do
    for i = #list + 1, #out do
      list[i] = list[1]
    end
  end
  out:assign(new.array(interpreter.map(#out, f, lists), { dtype = out.dtype, device = "cpu" }))
end

local function map_by_calls(f, ...)
  check.value("map", "the first argument", f, "function")
  local operands, model = table.pack(...), nil
  for _, a in ipairs(operands) do
    if is_split(a) then
      return require("tessera.split.pieces").elementwise("map", function(...) return functional.map(f, ...) end, ...)
    end
    model = model or is_array(a) and a or nil
  end
  for position = 1, operands.n do
    local a = operands[position]
    if type(a) ~= "number" then check.value("map", "argument " .. position + 1, a, "array|number|boolean|table") end
    if type(a) == "table" then operands[position] = new.array(a, { device = model and model.device }) end
  end
  local views = { mapping.lay_out(f, table.unpack(operands)) }
  local out, merged = table.remove(views, 1), table.remove(views, 1)
  for position, a in ipairs(operands) do
    operands[position] = is_array(a) and table.remove(views, 1) or { a }
  end
  if product(out.shape) < FEWEST_COMPILED then
    store_few(flat(out), f, operands)
  else
    store_all(merged, f, operands)
  end
  return out
end

---A new array of f applied to the elements of the others, with broadcasting.
---@param f function
---@param ... tessera.Array|number|boolean
---@return tessera.Array
function functional.map(f, ...) return mapping.by_formula(f, ...) or map_by_calls(f, ...) end

local function element(i, a) return a[i] end

local function folded(_, op, a, init)
  local total = init == nil and a[1] or init
  for i = 1, #a do
    total = op(total, a[i])
  end
  return total
end

-- The array as (before, along, after), where `along` is the axis.
local function around(caller, a, dim)
  local shape = a.shape
  if not shape[dim] then check.raise("%s: dim must be from 1 to %d, not %s", caller, #shape, dim) end
  local before, after = product({ table.unpack(shape, 1, dim - 1) }), product({ table.unpack(shape, dim + 1) })
  return a:reshape({ before, shape[dim], after })
end

-- Keeps every total if `out` has room for them, else the last.
local function scan(i, k, out, op, a, init, keeps_all)
  local total, first = init, 1
  if init == nil then
    total, first = a[i][1][k], 2
    out[i][1][k] = total
  end
  for j = first, a.shape[2] do
    total = op(total, a[i][j][k])
    if keeps_all then out[i][j][k] = total end
  end
  if not keeps_all then out[i][1][k] = total end
end

local function along(caller, op, a, dim, init, keeps_all)
  local lanes = around(caller, a, dim)
  local dtype = result_dtype(caller, folded, op, flat(a), init)
  local before, length, after = table.unpack(lanes.shape)
  if a.dtype == "f32" and dtype == "f64" then dtype = "f32" end
  local out = new.zeros({ before, keeps_all and length or 1, after }, { like = a, dtype = dtype })
  if length > 0 or not keeps_all then
    launcher(before * length * after).parallel_for({ before, after }, scan, out, op, lanes, init, keeps_all)
  end
  return out
end

---@param op function
---@param a tessera.Array
---@param options? { dim: integer?, init: any }
---@return any
function functional.reduce(op, a, options)
  local dim, init, shape = (options or {}).dim, (options or {}).init, a.shape
  if init == nil and (dim and shape[dim] or product(shape)) == 0 then
    check.raise("reduce: there are no elements, so option 'init' is needed")
  end
  if dim and #shape > 1 then
    local out = along("reduce", op, a, dim, init, false)
    table.remove(shape, dim)
    return (out:reshape(shape))
  end
  a = flat(dim and around("reduce", a, dim) or a)
  result_dtype("reduce", folded, op, a, init)
  local range = { { init == nil and 2 or 1, #a }, op = op, init = init }
  if init == nil then range.init = a[1] end
  return (launcher(#a).parallel_reduce(range, element, a))
end

---@param op function
---@param a tessera.Array
---@param options? { dim: integer?, init: any }
---@return tessera.Array
function functional.accumulate(op, a, options)
  options = options or {}
  return (along("accumulate", op, a, options.dim or 1, options.init, true):reshape(a.shape))
end

local function position_if(i, f, a) return f(a[i]) and i or math.maxinteger end

---The first position, in column-major order, of an element for which f is true.
---@param f function
---@param a tessera.Array
---@return integer?
function functional.findfirst(f, a)
  a = flat(a)
  result_dtype("findfirst", position_if, f, a)
  local first = 1
  -- Stretches that double keep the work in proportion to the answer.
  while first <= #a do
    local last = math.min(#a, first == 1 and FEWEST_COMPILED - 1 or 2 * first)
    local found = launcher(last).parallel_reduce({ { first, last }, op = "min" }, position_if, f, a)
    if found ~= math.maxinteger then return found end
    first = last + 1
  end
end

return functional
