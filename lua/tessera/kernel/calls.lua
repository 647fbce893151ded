-- Compiles a call by inlining it, one instruction at a time.
local alternatives = require("tessera.kernel.alternatives")
local bytecode = require("tessera.kernel.bytecode")
local complex = require("tessera.kernel.complex")
local flow = require("tessera.kernel.flow")
local forms = require("tessera.kernel.forms")
local inputs = require("tessera.kernel.inputs")
local loops = require("tessera.kernel.loops")
local objects = require("tessera.kernel.objects")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local calls = {}

local DEEPEST_CALL = 60

-- A variable that an inner function captured is a `box`. It lives in its frame's register until
-- that goes out of scope, and in the box from then on.
local function locate(P, box)
  if P.state.contents[box] then return box, 1 end
  return box.frame, box.register
end

local function close_boxes(P, frame, level)
  for _, box in ipairs(frame.boxes) do
    if box.register >= level and not P.state.contents[box] then
      P.state:set(box, 1, P.state:get(frame, box.register))
    end
  end
end

local function box_for(P, frame, register)
  for _, box in ipairs(frame.boxes) do
    if box.register == register and not P.state.contents[box] then return box end
  end
  table.insert(frame.boxes, { frame = frame, register = register, serial = P:new_name("b") })
  return frame.boxes[#frame.boxes]
end

-- A box, or for a variable from outside the kernel the function that holds it and its index there.
local function upvalue_of(f, index)
  return f.input and { holder = f.input, index = index + 1, name = f.proto.upvalues[index].name } or f.upvalues[index]
end

local function read(P, frame, operand)
  if type(operand) == "number" then
    local v = P.state:get(frame, operand)
    if v.kind ~= "conflict" and v.kind ~= "nil" or v.name then return v end
    local name = bytecode.local_name(frame.proto, frame.pc, operand)
    return v.kind == "nil" and name and { kind = "nil", known = true, name = name } or objects.usable(P, v, name)
  end
  if not operand.upvalue then return values.constant(operand.constant) end
  local upvalue = upvalue_of(frame.callee, operand.upvalue)
  if upvalue.holder then return inputs.follow(P, upvalue.holder, "upvalue", upvalue.index, upvalue.name or "?") end
  return objects.usable(P, P.state:get(locate(P, upvalue)), frame.proto.upvalues[operand.upvalue].name)
end

local function read_run(P, frame, i)
  local list = {}
  for n = 1, i.count or frame.top - i.first do
    -- Results that were only passed along may be in conflict, as long as nothing uses them.
    list[n] = i.count and read(P, frame, i.first + n - 1) or P.state:get(frame, i.first + n - 1)
  end
  return list
end

local function write_run(P, frame, i, list)
  for n = 1, i.results or #list do
    P.state:set(frame, i.a + n - 1, list[n] or values.NIL)
  end
  frame.top = i.a + #list
end

local function truth(v) return v.kind == "boolean" and v or v.present or values.constant(v.kind ~= "nil") end

calls.truth = truth

local UNARY = {
  unm = function(P, v) return (v.kind == "complex" and complex or scalars).negate(P, v) end,
  bnot = function(P, v) return scalars.binary(P, "bxor", v, values.constant(-1)) end,
  len = objects.length,
  ["not"] = function(P, v)
    v = truth(v)
    return v.known and values.constant(not v.constant) or P:compute("boolean", "!$1", v)
  end,
}

function calls.binary(P, name, x, y)
  return ((x.kind == "complex" or y.kind == "complex") and complex or scalars).binary(P, name, x, y)
end

local function all_present(P, list)
  for n, v in ipairs(list) do
    list[n] = alternatives.present(P, objects.usable(P, v))
  end
  return list
end

-- By an instruction's name, or else its op: those whose first two operands cannot be missing.
local NEEDS_PRESENCE = { index = true, store = true, method = true, lt = true, le = true, unm = true, bnot = true }

local run

-- Each gets the instruction and its operands' values. It returns the value for register `a`, or nil
-- and perhaps the next instruction.
local HANDLERS = {
  nothing = function() end,
  move = function(_, _, _, x) return x end,
  clear = function(P, frame, i) write_run(P, frame, i, {}) end,
  varargs = function(P, frame, i) write_run(P, frame, i, frame.varargs) end,
  new_table = objects.new_table,
  index = function(P, _, _, x, y) return objects.index(P, x, y) end,
  store = function(P, _, _, x, y, z) objects.store(P, x, y, z) end,
  method = function(P, frame, i, x, y) write_run(P, frame, i, { objects.index(P, x, y), x }) end,
  binary = function(P, _, i, x, y) return calls.binary(P, i.name, x, y) end,
  unary = function(P, _, i, x) return UNARY[i.name](P, x) end,
  close = function(P, frame, i) close_boxes(P, frame, i.level) end,
  to_be_closed = function(P) P:fail("a kernel cannot have a <close> variable; make it a plain local") end,
}

function HANDLERS.concat(P, frame, i)
  local parts = read_run(P, frame, i)
  for n, part in ipairs(parts) do
    if not part.known or part.kind == "nil" or part.kind == "boolean" then
      P:fail("a kernel cannot build strings; return or store numbers, and format them after the launch")
    end
    parts[n] = part.constant
  end
  return values.constant(table.concat(parts))
end

function HANDLERS.set_list(P, frame, i, t)
  for n, v in ipairs(read_run(P, frame, i)) do
    P.state:set(t, i.offset + n, v)
  end
end

function HANDLERS.set_upvalue(P, frame, i, x)
  local upvalue = upvalue_of(frame.callee, i.upvalue)
  if upvalue.holder then
    local advice = "return the value through ts.parallel_reduce, or store it in an array"
    P:fail("a kernel cannot assign to the captured variable '%s'; %s", upvalue.name or "?", advice)
  end
  local container, key = locate(P, upvalue)
  P.state:set(container, key, x)
end

function HANDLERS.closure(P, frame, i)
  local f = { kind = "function", proto = frame.proto.children[i.child], upvalues = {} }
  for index = 0, #f.proto.upvalues do
    local upvalue = f.proto.upvalues[index]
    f.upvalues[index] = upvalue
      and (upvalue.in_stack and box_for(P, frame, upvalue.index) or upvalue_of(frame.callee, upvalue.index))
  end
  return f
end

function HANDLERS.jump(P, frame, i, x)
  if x then P.state:set(frame, i.a, x) end
  flow.jump(P, frame, i.target)
end

-- Notes what a test has shown in the states where it holds and where it fails.
local function learn(P, frame, i, test, x, y, holds, fails)
  holds.path, fails.path = { from = holds.path, test = test, holds = true }, { from = fails.path, test = test }
  if test.uniform then
    holds:fix(test.code, test)
    fails:fix(test.code, P:compute("boolean", "!$1", test))
  end
  if x.kind == "optional" and (not y or y.known and y.constant == x.absent.constant) then
    holds:set(frame, i.x, y and x.absent or x.value)
    fails:set(frame, i.x, y and x.value or x.absent)
  elseif i.name == "eq" then
    local dimension, value = forms.solve(P, x, y)
    if dimension then holds:fix(dimension, value) end
  end
end

function HANDLERS.branch(P, frame, i, x, y)
  local test = not i.name and truth(x) or i.name == "eq" and objects.equal(P, x, y) or scalars.compare(P, i.name, x, y)
  if not test.known or test.constant == i.expected then
    local condition = not test.known and (i.expected and "" or "!") .. test.code or nil
    local leaving = flow.jump(P, frame, i.target, condition)
    if condition then
      learn(P, frame, i, test, x, y, i.expected and leaving or P.state, i.expected and P.state or leaving)
    end
    if i.copy then
      leaving:set(frame, i.copy, x.kind == "boolean" and values.constant(i.expected) or leaving:get(frame, i.x))
    end
    if condition and i.target <= frame.pc then P:add("traits", "irregular") end
  end
  return nil, frame.pc + 2
end

function HANDLERS.numeric_for(P, frame, i)
  loops.numeric(P, frame, run, table.unpack(all_present(P, read_run(P, frame, i))))
  return nil, i.target
end

function HANDLERS.generic_for(P, frame, i)
  loops.generic(P, frame, run, read(P, frame, i.first))
  return nil, i.target
end

function HANDLERS.call(P, frame, i, f)
  local results = calls.call(P, f, read_run(P, frame, i), i.results ~= 0)
  if P.state then write_run(P, frame, i, results) end
end

HANDLERS["return"] = function(P, frame, i)
  local list = read_run(P, frame, i)
  P.state:open(frame.results)
  if not frame.caller then P.returned = P.returned or list[1] end
  for n, v in ipairs(frame.results_used and list or {}) do
    P.state:set(frame.results, n, v)
  end
  frame.result_count = math.max(frame.result_count, #list)
  close_boxes(P, frame, 0)
  P.state:drop(frame)
  flow.jump(P, frame, "return")
end

local function step(P, frame, pc)
  local i = frame.proto.code[pc]
  frame.pc = pc
  P:count_step()
  local x, y, z = i.x and read(P, frame, i.x), i.y and read(P, frame, i.y), i.z and read(P, frame, i.z)
  if i.op == "binary" or NEEDS_PRESENCE[i.name or i.op] then
    x, y = alternatives.present(P, x), alternatives.present(P, y)
  end
  local value, following = HANDLERS[i.op](P, frame, i, x, y, z)
  if value then P.state:set(frame, i.a, value) end
  return following or pc + 1
end

local function jump_loop(P, frame, head, last)
  P:add("traits", "irregular")
  frame.pc = head
  flow.loop(P, frame, {}, head, head, function()
    P:require(P:evaluate("boolean", "!TS_INTERRUPTED"), "interrupted")
    run(P, frame, head, last, true)
  end)
  return last + 1
end

function run(P, frame, pc, last, at_head)
  local heads = bytecode.loops(frame.proto)
  while pc <= last do
    flow.arrive(P, frame, pc)
    local i = frame.proto.code[pc]
    if not P.state then
      pc = i.finish and i.target or pc + 1
    elseif heads[pc] and not at_head then
      pc = jump_loop(P, frame, pc, math.min(heads[pc], last))
    else
      pc = step(P, frame, pc)
    end
    at_head = false
  end
end

local function inline(P, f, arguments, results_used)
  local proto, caller = f.proto, P.frame
  local frame = { proto = proto, callee = f, caller = caller, pc = 1, depth = caller and caller.depth + 1 or 1 }
  if frame.depth > DEEPEST_CALL then
    P:fail("calls nest over %d deep; a kernel's recursion must end by constants, so write a loop", DEEPEST_CALL)
  end
  frame.serial, frame.results = P:new_name("f"), { serial = P:new_name("r") }
  frame.waiting, frame.boxes, frame.result_count, frame.results_used = {}, {}, 0, results_used
  frame.varargs = table.move(arguments, proto.parameters + 1, #arguments, 1, {})
  P.frame = frame
  P.state:open(frame)
  for n = 1, proto.parameters do
    local v, name =
      arguments[n] or values.NIL, bytecode.local_name(proto, 2, n - 1) or bytecode.local_name(proto, 1, n - 1)
    if v.kind == "array" and name and v.array.input and v.array.input.step == "argument" and not v.array.named then
      v.array.name, v.array.named = name, true
    end
    P.state:set(frame, n - 1, v)
  end
  run(P, frame, 1, #proto.code)
  flow.arrive(P, frame, "return")
  if next(frame.waiting) then P:fail("a kernel's goto cannot enter a loop in its middle; use while or repeat") end
  P.frame = caller
  local results = {}
  for n = 1, P.state and frame.result_count or 0 do
    results[n] = P.state:get(frame.results, n)
  end
  if P.state then P.state:drop(frame.results) end
  return results
end

---Returns the list of results. Leaves `P.state` nil if the call never returns.
function calls.call(P, f, arguments, results_used)
  if f.kind == "function" then return inline(P, f, arguments, results_used) end
  if f.kind ~= "builtin" then P:fail("attempt to call %s", values.describe(f)) end
  if not f.call then
    local advice = ({
      ["math.random"] = "use ts.random(seed, counter)",
      ["ts.zeros"] = "use ts.private(n) for scratch, or make the array before the launch",
      print = "store the values in an array, or run with --device interpreter",
    })[f.name] or "call it before the launch and capture the result, or write it in Lua"
    P:fail("a kernel cannot call %s; %s", f.name, advice)
  end
  P.results_used = results_used
  return { f.call(P, table.unpack(all_present(P, arguments))) }
end

return calls
