-- Reads a function's Lua 5.4 bytecode into a few general instructions.
--
-- An instruction has `op`, `line`, its target register `a`, and the operands `x`, `y` and `z`. An
-- operand is a register's number, `{ constant = v }` or `{ upvalue = n }`.
local bytecode = {}

local HEADER_BYTES = 32

-- In the order of their numbers.
local OPCODES = {}
for name in
  ([[MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL GETTABUP
  GETTABLE GETI GETFIELD SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK
  BORK BXORK SHRI SHLI ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN MMBINI MMBINK UNM BNOT NOT LEN CONCAT
  CLOSE TBC JMP EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP
  TFORPREP TFORCALL TFORLOOP SETLIST CLOSURE VARARG VARARGPREP EXTRAARG]]):gmatch("%S+")
do
  OPCODES[#OPCODES + 1] = name
end

local function constant(value) return { constant = value } end

local function jump_target(words, pc) return pc + 1 + (words[pc] >> 7) - 0xffffff end

local COMPARISONS = { EQ = "eq", LT = "lt", LE = "le", GT = "lt", GE = "le" }

-- A test and the jump after it: go to `target` if the comparison's truth is `expected`.
local function decode_branch(name, f, constants)
  local branch = { op = "branch", x = f.a, expected = f.k }
  if name == "TESTSET" then
    branch.x, branch.copy = f.b, f.a
  elseif name ~= "TEST" then
    local suffix = name:sub(3)
    branch.name = COMPARISONS[name:sub(1, 2)]
    branch.y = suffix == "" and f.b or constant(constants[f.b])
    if suffix == "I" then branch.y = constant(f.b - 127) end
    if name:sub(1, 1) == "G" then
      branch.x, branch.y = branch.y, branch.x
    end
  end
  return branch
end

local function decode_arithmetic(name, f, constants)
  local base, x, y = name, f.b, f.c
  if name:sub(-1) == "K" then
    base, y = name:sub(1, -2), constant(constants[f.c])
  elseif name:sub(-1) == "I" then
    base, y = name:sub(1, -2), constant(f.c - 127)
    if name == "SHLI" then
      x, y = y, x
    end
  end
  return { op = "binary", name = base:lower(), a = f.a, x = x, y = y }
end

local function decode_access(name, f, constants)
  local reads, kind = name:sub(1, 1) == "G", name:sub(4)
  local object, key = reads and f.b or f.a, reads and f.c or f.b
  if kind == "TABUP" then object = { upvalue = object } end
  if kind ~= "TABLE" then key = constant(kind == "I" and key or constants[key]) end
  if reads then return { op = "index", a = f.a, x = object, y = key } end
  return { op = "store", x = object, y = key, z = f.k and constant(constants[f.c]) or f.c }
end

-- `count` and `results` are nil where they are "as many as there are".
local function counted(field) return field > 0 and field - 1 or nil end

local function move(f, value) return { op = "move", a = f.a, x = constant(value) } end

local function unary(name)
  return function(f) return { op = "unary", name = name, a = f.a, x = f.b } end
end

-- Each gets the fields, the constants, and the next instruction's extra argument.
local DECODERS = {
  MOVE = function(f) return { op = "move", a = f.a, x = f.b } end,
  LOADI = function(f) return move(f, f.bx - 0xffff) end,
  LOADF = function(f) return move(f, f.bx - 0xffff + 0.0) end,
  LOADK = function(f, constants) return move(f, constants[f.bx]) end,
  LOADKX = function(f, constants, extra) return move(f, constants[extra]) end,
  LOADFALSE = function(f) return move(f, false) end,
  LOADTRUE = function(f) return move(f, true) end,
  LFALSESKIP = function(f) return { op = "jump", a = f.a, x = constant(false), target = f.pc + 2 } end,
  LOADNIL = function(f) return { op = "clear", a = f.a, results = f.b + 1 } end,
  GETUPVAL = function(f) return { op = "move", a = f.a, x = { upvalue = f.b } } end,
  SETUPVAL = function(f) return { op = "set_upvalue", upvalue = f.b, x = f.a } end,
  NEWTABLE = function(f) return { op = "new_table", a = f.a } end,
  SELF = function(f, constants)
    return { op = "method", a = f.a, results = 2, x = f.b, y = f.k and constant(constants[f.c]) or f.c }
  end,
  UNM = unary("unm"),
  BNOT = unary("bnot"),
  NOT = unary("not"),
  LEN = unary("len"),
  CONCAT = function(f) return { op = "concat", a = f.a, first = f.a, count = f.b } end,
  CLOSE = function(f) return { op = "close", level = f.a } end,
  TBC = function() return { op = "to_be_closed" } end,
  CALL = function(f)
    return { op = "call", a = f.a, x = f.a, first = f.a + 1, count = counted(f.b), results = counted(f.c) }
  end,
  -- The RETURN that follows takes all the results.
  TAILCALL = function(f) return { op = "call", a = f.a, x = f.a, first = f.a + 1, count = counted(f.b) } end,
  RETURN = function(f) return { op = "return", first = f.a, count = counted(f.b) } end,
  RETURN0 = function(f) return { op = "return", first = f.a, count = 0 } end,
  RETURN1 = function(f) return { op = "return", first = f.a, count = 1 } end,
  -- `finish` is the instruction that ends each pass, and `target` the one after the loop.
  FORPREP = function(f)
    local finish = f.pc + f.bx + 1
    return { op = "numeric_for", first = f.a, count = 3, finish = finish, target = finish + 1 }
  end,
  TFORPREP = function(f)
    local finish = f.pc + f.bx + 1
    return { op = "generic_for", first = f.a, count = 3, finish = finish, target = finish + 2 }
  end,
  FORLOOP = function(f) return { op = "next_pass", target = f.pc + 1 - f.bx } end,
  TFORLOOP = function(f) return { op = "next_pass", target = f.pc + 1 - f.bx } end,
  TFORCALL = function(f) return { op = "nothing", variables = f.c } end,
  SETLIST = function(f, _, extra)
    local offset = f.c + (f.k and 256 * extra or 0)
    return { op = "set_list", x = f.a, first = f.a + 1, count = f.b > 0 and f.b or nil, offset = offset }
  end,
  CLOSURE = function(f) return { op = "closure", a = f.a, child = f.bx + 1 } end,
  VARARG = function(f) return { op = "varargs", a = f.a, results = counted(f.c) } end,
}

local function decode(words, pc, constants)
  local word = words[pc]
  local number = word & 0x7f
  local name = OPCODES[number + 1]
  local f =
    { pc = pc, a = word >> 7 & 255, k = word >> 15 & 1 == 1, b = word >> 16 & 255, c = word >> 24, bx = word >> 15 }
  if DECODERS[name] then return DECODERS[name](f, constants, (words[pc + 1] or 0) >> 7) end
  if name == "JMP" then return { op = "jump", target = jump_target(words, pc) } end
  if name:match("^[GS]ET") then return decode_access(name, f, constants) end
  if number >= 21 and number <= 45 then return decode_arithmetic(name, f, constants) end
  if number < 57 or number > 67 then return { op = "nothing" } end
  local branch = decode_branch(name, f, constants)
  branch.target = jump_target(words, pc + 1)
  return branch
end

local Reader = {}
Reader.__index = Reader

function Reader:unpack(format)
  local value
  value, self.at = string.unpack(format, self.bytes, self.at)
  return value
end

function Reader:size()
  local value = 0
  repeat
    local byte = self:unpack("B")
    value = value << 7 | byte & 0x7f
  until byte >= 0x80
  return value
end

function Reader:text()
  local size = self:size()
  return size > 0 and self:unpack("c" .. size - 1) or nil
end

function Reader:list(item, first)
  local list = {}
  for i = first or 1, self:size() - 1 + (first or 1) do
    list[i] = item(self)
  end
  return list
end

function Reader:constant()
  local tag = self:unpack("B")
  if tag == 3 or tag == 19 then return self:unpack(tag == 3 and "=j" or "=n") end
  if tag == 4 or tag == 20 then return self:text() end
  if tag ~= 0 then return tag == 17 end
end

function Reader:lines(proto)
  local steps, absolute, line = self:list(function() return self:unpack("b") end), {}, proto.line
  for _ = 1, self:size() do
    local pc = self:size() + 1
    absolute[pc] = self:size()
  end
  for pc, step in ipairs(steps) do
    line = absolute[pc] or line + step
    proto.code[pc].line = line
  end
end

function Reader:proto(source)
  local proto = { source = self:text() or source, line = self:size(), code = {} }
  self:size()
  proto.parameters = self:unpack("Bxx")
  local words = self:list(function() return self:unpack("=I4") end)
  local constants = self:list(self.constant, 0)
  for pc = 1, #words do
    proto.code[pc] = decode(words, pc, constants)
  end
  proto.upvalues = self:list(function() return { in_stack = self:unpack("B") == 1, index = self:unpack("Bx") } end, 0)
  proto.children = self:list(function() return self:proto(proto.source) end)
  self:lines(proto)
  proto.locals = self:list(function() return { name = self:text(), first = self:size() + 1, last = self:size() } end)
  for index, name in pairs(self:list(self.text, 0)) do
    proto.upvalues[index].name = name
  end
  return proto
end

---@param f function a Lua function
---@return table proto
function bytecode.read(f)
  local proto = setmetatable({ bytes = string.dump(f), at = HEADER_BYTES + 1 }, Reader):proto()
  return proto
end

---The name of the local variable that a register holds, where the function has its names.
---@return string?
function bytecode.local_name(proto, pc, register)
  for _, variable in ipairs(proto.locals) do
    if variable.first <= pc and pc <= variable.last then
      if register == 0 then return variable.name end
      register = register - 1
    end
  end
end

---For each instruction that a jump leads back to, the last instruction of that loop. Loops that
---`goto` makes overlap are widened until they nest.
---@return table<integer, integer>
function bytecode.loops(proto)
  if proto.loops then return proto.loops end
  local loops = {}
  for pc, instruction in ipairs(proto.code) do
    if instruction.op == "jump" and instruction.target <= pc then loops[instruction.target] = pc end
  end
  for head = #proto.code, 1, -1 do
    local inner = head + 1
    while loops[head] and inner <= loops[head] do
      local finish = proto.code[inner - 1].finish and proto.code[inner - 1].target - 1
      loops[head], inner = math.max(loops[head], loops[inner] or 0, finish or 0), inner + 1
    end
  end
  proto.loops = loops
  return loops
end

local function is_captured(proto, register)
  for _, child in ipairs(proto.children) do
    for _, upvalue in pairs(child.upvalues) do
      if upvalue.in_stack and upvalue.index == register then return true end
    end
  end
end

local function reads(i, register)
  if i.x == register or i.y == register or i.z == register then return true end
  return i.first and register >= i.first and register < i.first + (i.count or 256)
end

---Whether some path from an instruction reads the register before it writes it.
---@return boolean
function bytecode.is_live(proto, pc, register)
  if is_captured(proto, register) then return true end
  local seen, open = {}, { pc }
  while #open > 0 do
    local at = table.remove(open)
    local i = not seen[at] and proto.code[at]
    seen[at] = true
    if i and reads(i, register) then return true end
    if i and i.op ~= "return" and not (i.a and register >= i.a and register < i.a + (i.results or 1)) then
      if i.copy ~= register then open[#open + 1] = i.target end
      if i.op ~= "jump" then open[#open + 1] = at + (i.op == "branch" and 2 or 1) end
    end
  end
  return false
end

return bytecode
