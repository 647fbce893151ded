-- Reductions: the accumulators, and the code that starts, feeds and combines them.
--
-- `unit.totals` has a value for each result, made of the C variables a0, a1 .., which a run loads
-- from its slots and stores back. The slot after them says whether they hold anything yet.
local alternatives = require("tessera.kernel.alternatives")
local append = require("tessera.tables").append
local calls = require("tessera.kernel.calls")
local complex = require("tessera.kernel.complex")
local inputs = require("tessera.kernel.inputs")
local objects = require("tessera.kernel.objects")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local reduction = {}

local constant = values.constant
local MOST_SCALARS = 63

-- `clause` is OpenMP's name for the operator. Extremes take their `init` after the run, in Lua's
-- own types, so that integers stay integers beside an infinite one.
local OPS = {
  ["+"] = { arithmetic = "add", identity = 0, clause = "+" },
  ["*"] = { arithmetic = "mul", identity = 1, clause = "*" },
  min = { template = "ts_min($1, $2)", integer = "$2 < $1 ? $2 : $1", identity = math.huge, extreme = 1 },
  max = { template = "ts_max($1, $2)", integer = "$2 > $1 ? $2 : $1", identity = -math.huge, extreme = 2 },
  ["and"] = { template = "$1 & $2", identity = true, clause = "&", logical = true },
  ["or"] = { template = "$1 | $2", identity = false, clause = "|", logical = true },
}

local function item(P, option, k) return option.kind == "record" and objects.index(P, option, constant(k)) or option end

local function common_kind(list)
  for _, v in ipairs(list) do
    if v.kind == "complex" and values.is_numeric(list[1]) and values.is_numeric(list[#list]) then return "complex" end
  end
  return scalars.common_kind(list)
end

---The totals' scalars, with C names that start with the prefix, and the totals made of them.
function reduction.variables(unit, prefix)
  local list, totals = {}, {}
  local function variable(kind, total)
    list[#list + 1] = { kind = kind, code = prefix .. #list, total = total, mixed = total.mixed }
    return list[#list]
  end
  for k, total in ipairs(unit.totals) do
    local is_complex = total.kind == "complex"
    totals[k] = is_complex and { kind = "complex", re = variable("float", total), im = variable("float", total) }
      or variable(total.kind, total)
  end
  return list, totals
end

-- Every new value is found before any is stored.
local function assign(P, list)
  local codes = {}
  for k, total in ipairs(P.unit.totals) do
    local v = total.kind == "complex" and complex.from(P, list[k]) or scalars.as(P, total.kind, list[k])
    for _, part in ipairs(v.re and { v.re, v.im } or { v }) do
      codes[#codes + 1] = P:evaluate(part.kind, part.code).code
    end
  end
  for i, code in ipairs(codes) do
    P:emit("a%d = %s;", i - 1, code)
  end
end

local function named_total(P, name, init, v)
  local op = OPS[name]
  for _, operand in ipairs({ v, init.kind ~= "nil" and init or nil }) do
    local fits = op.logical and operand.kind == "boolean" or op.arithmetic and values.is_numeric(operand)
    if not (fits or op.extreme and values.is_number(operand)) then
      P:fail("parallel_reduce: op '%s' cannot combine %s", name, values.describe(operand))
    end
  end
  local kind = (op.extreme or init.kind == "nil") and v.kind or common_kind({ init, v })
  local clause = op.clause or (kind == "integer" and "" or "ts_") .. name
  return { kind = kind, op = op, clause = not (kind == "complex" and name == "*") and clause or nil }
end

local function describe_totals(P, op, init, results)
  local count = op.kind == "record" and op or init.kind == "record" and init
  count = count and objects.length(P, count).constant or #results
  if #results == 0 then P:fail("parallel_reduce: the kernel must return a value") end
  if #results ~= count then P:fail("parallel_reduce: the kernel must return %d values, not %d", count, #results) end
  local totals = {}
  for k, v in ipairs(results) do
    if v.kind == "conflict" then
      P:fail("parallel_reduce: what the kernel returns %s; return a value on every path", v.reason)
    end
    if op.kind == "function" or op.kind == "builtin" then
      if not (v.code or v.kind == "complex") then
        P:fail("parallel_reduce: the kernel must return numbers or booleans, not %s", values.describe(v))
      end
      local kind, mixed = common_kind({ item(P, init, k), v })
      totals[k] = { kind = kind or item(P, init, k).kind, mixed = mixed }
      totals.in_sequence = totals.in_sequence or not kind
    else
      totals[k] = named_total(P, op.kind == "nil" and "+" or item(P, op, k).constant, item(P, init, k), v)
    end
  end
  return totals
end

local function apply_named(P, total, a, b)
  if total.op.arithmetic then return calls.binary(P, total.op.arithmetic, a, b) end
  local template = total.op[total.kind] or total.op.template
  -- One at a time, the usual form is the quicker, since its branch is predicted.
  if P.fast and P:is_straight() and not (P:has("exits") or P.unit.request.on_device) then
    template = template:gsub("^ts_", "ts_running_")
  end
  return P:compute(total.kind, template, a, scalars.as(P, total.kind, b))
end

-- Widens the totals, and compiles again, if the function returns more than they hold.
local function apply_function(P, op, arguments)
  local totals = P.unit.totals
  local results = calls.call(P, op, arguments, true)
  if not P.state or #results ~= #totals then
    P:fail("parallel_reduce: 'op' must return as many values as the kernel, %d, not %d", #totals, #results)
  end
  for k, total in ipairs(totals) do
    local v = alternatives.present(P, objects.usable(P, results[k]))
    results[k] = v
    local kind, mixed = common_kind({ arguments[k], v })
    if not kind then
      P:fail("parallel_reduce: 'op' returns %s where 'init' has %s", values.describe(v), values.describe(arguments[k]))
    end
    if kind ~= total.kind then
      total.kind, total.mixed = kind, mixed
      error(inputs.RESTART)
    end
  end
  return results
end

---Emits totals <- op(totals, results).
function reduction.accumulate(P, op, init, results)
  local unit = P.unit
  for k, v in ipairs(results) do
    results[k] =
      alternatives.present(P, v, "parallel_reduce: the kernel returned no number; return a value on every path")
  end
  unit.totals = unit.totals or describe_totals(P, op, init, results)
  local list, totals = reduction.variables(unit, "a")
  if #list > MOST_SCALARS then P:fail("parallel_reduce: a kernel may return at most %d values", MOST_SCALARS) end
  if unit.totals[1].op then
    for k, total in ipairs(unit.totals) do
      totals[k] = apply_named(P, total, totals[k], results[k])
    end
    return assign(P, totals)
  end
  P:emit("if (started) {")
  assign(P, apply_function(P, op, append(totals, results)))
  P:emit("} else {")
  if not unit.totals.in_sequence then assign(P, results) end
  P:emit("started = 1;")
  P:emit("}")
end

---Emits totals <- results, for a task.
function reduction.keep(P, results)
  while #results > 0 and results[#results].kind == "nil" do
    results[#results] = nil
  end
  if #results == 0 then return end
  local totals, advice = {}, "return a value on every path or on none"
  for k, result in ipairs(results) do
    if result.kind == "conflict" then P:fail("what the task returns %s; %s", result.reason, advice) end
    local v = alternatives.present(P, result, "the task returned no number; " .. advice)
    if not (values.is_numeric(v) or v.kind == "boolean") then
      P:fail("a task returns numbers or booleans, not %s", values.describe(v))
    end
    results[k], totals[k] = v, { kind = v.kind, mixed = v.mixed }
  end
  P.unit.totals = P.unit.totals or totals
  if #reduction.variables(P.unit, "a") > MOST_SCALARS then P:fail("a task returns at most %d values", MOST_SCALARS) end
  assign(P, results)
end

---Emits the totals' first values: `init` if `from_init`, else the identities.
function reduction.start(P, init)
  local first, others = {}, {}
  for k, total in ipairs(P.unit.totals) do
    local op = total.op or { identity = total.kind ~= "boolean" and 0 }
    local identity = op.identity
    if op.extreme and total.kind == "integer" then identity = identity > 0 and math.maxinteger or math.mininteger end
    others[k] = constant(identity)
    first[k] = not op.extreme and item(P, init, k).kind ~= "nil" and item(P, init, k) or others[k]
  end
  P:emit("if ((started = from_init)) {")
  assign(P, first)
  P:emit("} else {")
  assign(P, others)
  P:emit("}")
end

return reduction
