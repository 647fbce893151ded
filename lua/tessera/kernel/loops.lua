-- Numeric and generic `for`. `run(P, frame, first, last)` compiles a stretch of instructions.
local counters = require("tessera.kernel.counters")
local flow = require("tessera.kernel.flow")
local forms = require("tessera.kernel.forms")
local inputs = require("tessera.kernel.inputs")
local lockstep = require("tessera.kernel.lockstep")
local objects = require("tessera.kernel.objects")
local scalars = require("tessera.kernel.scalars")
local sums = require("tessera.kernel.sums")
local values = require("tessera.kernel.values")

local loops = {}

local constant = values.constant
local MOST_UNROLLED, MOST_ITEMS = 64, 1024

-- The loop's own registers carry nothing from one pass to the next.
local function clear_registers(P, frame, first)
  for register in pairs(P.state and P.state.contents[frame] or {}) do
    if register >= first then P.state:set(frame, register, values.NIL) end
  end
end

-- One pass, from setting the loop's variables to where the next would begin.
local function pass(loop, ...)
  local P, frame, i = loop.P, loop.frame, loop.instruction
  local first = i.first + (i.op == "numeric_for" and 3 or 4)
  for n = 1, frame.proto.code[i.finish].variables or 1 do
    P.state:set(frame, first + n - 1, select(n, ...) or values.NIL)
  end
  loop.run(P, frame, loop.pc + 1, i.finish - 1)
  flow.arrive(P, frame, i.finish)
  clear_registers(P, frame, i.first)
  frame.pc = loop.pc
end

-- The values that a loop with these bounds takes, unless there are too many.
local function steps_of(start, limit, step)
  if not (start and limit and step) or step == 0 then return nil end
  local list = {}
  for value = start, limit, step do
    if #list == MOST_UNROLLED then return nil end
    list[#list + 1] = value
  end
  return list
end

local function leave_if(loop, condition)
  if condition.constant ~= false then
    flow.jump(loop.P, loop.frame, loop.instruction.target, not condition.known and condition.code or nil)
  end
end

-- `variable()` gives the loop's variable at the top of a pass; `advance()` returns whether that was
-- the last.
local function repeat_passes(loop, variable, advance)
  local P, frame = loop.P, loop.frame
  flow.loop(P, frame, loop, loop, loop.instruction.finish, function()
    loop.trace = { first = #P.statements + 1, first_access = #P.accesses + 1, head = P.state:copy() }
    pass(loop, loop.bind(variable()))
    if not P.state then return end
    loop.trace.last = #P.statements
    if not P.fast then P:emit("TS_POLL;") end
    leave_if(loop, advance())
    local exits = frame.waiting[loop.instruction.target]
    loop.trace.exit = exits[#exits]
    flow.jump(P, frame, loop)
    loop.trace.back = frame.waiting[loop][1]
  end)
end

local function float_loop(loop, start, limit, step)
  local P, mixed = loop.P, (start.mixed or start.kind == "integer") and (step.mixed or step.kind == "integer") or nil
  start, limit, step = scalars.float(P, start), scalars.float(P, limit), scalars.float(P, step)
  leave_if(loop, P:compute("boolean", "0 < $3 ? $2 < $1 : $1 < $2", start, limit, step))
  if not P.state then return end
  local counter = P:evaluate("float", start.code)
  repeat_passes(loop, function()
    local variable = P:evaluate("float", counter.code)
    variable.mixed = mixed
    return variable
  end, function()
    P:emit("%s += %s;", counter.code, step.code)
    P:add("traits", "irregular")
    return P:compute("boolean", "!(0 < $3 ? $1 <= $2 : $2 <= $1)", counter, limit, step)
  end)
end

local function integer_loop(loop, start, limit, step)
  local P = loop.P
  start, step = scalars.integer(P, start), scalars.integer(P, step)
  if limit.kind == "float" or limit.rounded then
    local float = scalars.float(P, limit)
    leave_if(loop, P:compute("boolean", "0 < $2 ? !($1 >= -0x1p63) : !($1 < 0x1p63)", float, step))
    limit = P:compute("integer", "ts_loop_limit($1, $2)", float, step)
  end
  local empty = P:compute("boolean", "0 < $3 ? $2 < $1 : $1 < $2", start, limit, step)
  if P.fast and P.unit.guesses and empty.uniform then
    -- Without this test, the loop around it can vectorise.
    P:assume({ constant = empty }, nil, values.ZERO, true)
  else
    leave_if(loop, empty)
  end
  if not P.state then return end
  local last = P:compute("integer", "ts_last_pass($1, $2, $3)", start, limit, step)
  local counter = P:evaluate("integer", "0")
  if not empty.uniform then P:add("traits", "irregular") end
  local undo, entry, running = flow.checkpoint(P, loop.frame), P.state:copy(), nil
  local function next_variable()
    counters.describe(P, loop.frame, running or {})
    local variable = scalars.stepped(P, start, counter, step)
    if forms.of(start) and forms.of(limit) and step.uniform then
      variable.form =
        forms.symbol(P, { kind = "loop", a = forms.of(start), b = forms.of(limit), m = step, loop = loop })
      loop.symbol = variable.form and variable.form[1][1]
    end
    return variable
  end
  local function advance()
    if empty.uniform or step.constant ~= 1 then
      return P:evaluate("boolean", ("%s++ == %s"):format(counter.code, last.code))
    end
    -- A test of the variable itself spares a short loop, as over a sparse row, a second count.
    local done = P:evaluate("boolean", ("ts_add(%s, %s) == %s"):format(start.code, counter.code, limit.code))
    P:emit("%s++;", counter.code)
    return done
  end
  repeat_passes(loop, next_variable, advance)
  running = counters.find(P, loop, entry, last, empty)
  if running then
    undo()
    repeat_passes(loop, next_variable, advance)
  end
  loop.passes = start.known and limit.known and step.known and (limit.constant - start.constant) // step.constant or nil
  if P.unit.request.on_device then return end
  sums.vectorise(P, loop, counter, last)
  if P.fast and empty.uniform and loop.trace.back then lockstep.mark(P, loop, counter, last) end
end

-- A loop is unrolled once its variable has been found to index a table: see objects.lua.
local function counted_loop(loop, start, limit, step)
  local P, instruction = loop.P, loop.instruction
  local steps = steps_of(start.sample, limit.sample, step.sample)
  if steps and inputs.can_pin(start) and inputs.can_pin(limit) and inputs.can_pin(step) then
    loop.unrollable = start.known and limit.known and step.known and "now" or "if pinned"
    loop.last = math.max(start.sample, steps[#steps] or 0)
  end
  local is_short = steps and #steps <= (P.unit.request.unrolls_up_to or 1)
  if not (loop.unrollable == "now" and (P.unit.unrolled[instruction] or is_short)) then
    local undo = flow.checkpoint(P, loop.frame)
    P:require(
      step.known and constant(step.constant ~= 0) or P:compute("boolean", "$1 != 0", step),
      "'for' step is zero"
    )
    loop.active = true
    local whole = start.kind == "integer" and step.kind == "integer"
    local ok, thrown = pcall(whole and integer_loop or float_loop, loop, start, limit, step)
    loop.active = false
    if ok then return end
    if thrown ~= loop then error(thrown, 0) end
    P.unit.unrolled[instruction] = true
    inputs.pin(start, limit, step)
    undo()
  end
  for _, value in ipairs(steps or {}) do
    if P.state then pass(loop, loop.bind(constant(value))) end
  end
end

local function describe(P, frame, run)
  local pc = frame.pc
  clear_registers(P, frame, frame.proto.code[pc].first)
  return {
    P = P,
    frame = frame,
    pc = pc,
    instruction = frame.proto.code[pc],
    run = run,
    bind = function(v) return v end,
  }
end

function loops.numeric(P, frame, run, start, limit, step)
  for _, v in ipairs({ start, limit, step }) do
    scalars.need_number(P, v, "count a 'for' loop with")
  end
  counted_loop(describe(P, frame, run), start, limit, step)
end

function loops.generic(P, frame, run, iterator)
  local loop, t = describe(P, frame, run), iterator.over
  if iterator.kind ~= "iterator" then
    P:fail("a kernel's 'for .. in' takes only ipairs or pairs; use a numeric loop")
  end
  if t.kind == "array" or t.kind == "either" then
    loop.bind = function(i) return i, objects.index(P, t, i) end
    return counted_loop(loop, values.ONE, objects.length(P, t), values.ONE)
  end
  local keys = not iterator.in_order and t.kind ~= "shape" and objects.keys(P, t)
  for n = 1, keys and #keys or math.huge do
    if n > MOST_ITEMS then P:fail("a loop over a table is unrolled, up to %d items; use an array", MOST_ITEMS) end
    local key = keys and keys[n] or constant(n)
    local item = P.state and objects.index(P, t, key) or values.NIL
    if item.may_be_nil then P:fail("an item of this table %s; give it a number on every path", item.reason) end
    if item.kind ~= "nil" then pass(loop, key, item) end
    if item.kind == "nil" and not keys then break end
  end
end

return loops
