-- The typed intermediate form of one version of a kernel: C statements on single-assignment
-- variables, and what the launcher needs to know of them.
--
-- A kernel has two versions, which share a `unit`. The checked one tests everything as it runs. The
-- fast one lists `assumptions` instead, and runs only where the launcher finds that they hold.
local check = require("tessera.check")
local values = require("tessera.kernel.values")

local Program = {}
Program.__index = Program

local MOST_STEPS = 200000

---@param unit table
---@param fast boolean
function Program.new(unit, fast)
  return setmetatable({
    unit = unit,
    fast = fast,
    statements = {},
    variables = {},
    accesses = {},
    assumptions = {},
    loops = {},
    allocations = {},
    barriers = {},
    traits = {}, -- "exits", "atomics", "late_faults", "irregular", "vector_loops"
    costs = {},
    steps = 0,
  }, Program)
end

-- The innermost place in the user's own code, as Lua would write it.
function Program:place()
  local frame = self.frame
  while frame and frame.proto.source and frame.proto.source:match("^=%[tessera%]") do
    frame = frame.caller
  end
  if not frame then return nil end
  local source = frame.proto.source or "=?"
  local first_line = source:match("[^\n]*"):sub(1, 45)
  local name = source:match("^[@=](.*)") or ('[string "%s%s"]'):format(first_line, first_line ~= source and "..." or "")
  return ("%s:%s"):format(name, frame.proto.code[frame.pc].line or "?")
end

---Raises a message at a place that `place` gave.
function Program.raise(place, message)
  if place then error(("%s: %s"):format(place, message), 0) end
  check.raise("%s", message)
end

---Refuses to compile.
function Program:fail(format, ...) Program.raise(self:place(), format:format(...)) end

function Program:count_step()
  self.steps = self.steps + 1
  if self.steps > MOST_STEPS then
    self:fail("the kernel is too large: over %d steps to inline and unroll; split it", MOST_STEPS)
  end
end

function Program:add(list, item)
  table.insert(self[list], item)
  return item
end

function Program:emit(format, ...) self:add("statements", format:format(...)) end

---Adds to the estimate of an iteration's time, in vector operations.
function Program:spend(cost) self:add("costs", { self.loop, cost }) end

---That estimate, with one pass of each loop.
function Program:total_cost()
  local cost = 0
  for _, entry in ipairs(self.costs) do
    cost = cost + entry[2]
  end
  return cost
end

function Program:new_name(prefix)
  self.unit.names = self.unit.names + 1
  return prefix .. self.unit.names
end

function Program:variable(kind) return self:add("variables", { kind = kind, code = self:new_name("v") }) end

local function sources_of(operands)
  local sources = {}
  for _, operand in ipairs(operands) do
    for source in pairs(operand.sources or {}) do
      sources[source] = true
    end
  end
  return sources
end

---The value of a C expression that has no effects, where $1, $2 .. are the operands. One of uniform
---operands is computed once, before the loops.
function Program:compute(kind, template, ...)
  local operands, uniform, repeatable = { ... }, true, true
  for _, operand in ipairs(operands) do
    uniform, repeatable = uniform and operand.uniform, repeatable and (operand.uniform or operand.recipe)
  end
  local expression = template:gsub("%$(%d+)", function(i) return operands[tonumber(i)].code end)
  if not uniform then
    local variable = self:evaluate(kind, expression, repeatable and true)
    variable.template, variable.operands = template, operands
    return variable
  end
  if kind == "float" and template:find("*", 1, true) then expression = ("ts_unfused(%s)"):format(expression) end
  local uniforms, key = self.unit.uniforms, kind .. expression
  if not uniforms[key] then
    uniforms[key] = self:new_name("k")
    uniforms[#uniforms + 1] = ("const %s %s = %s;"):format(values.C_TYPES[kind], uniforms[key], expression)
  end
  local value = { kind = kind, code = uniforms[key], uniform = true, sources = sources_of(operands) }
  value.template, value.operands = template, operands
  return value
end

---The value of a C expression, at this point of this iteration. One that follows from the indices
---alone is `repeatable`: it keeps its `recipe`, and need not be saved at a barrier.
function Program:evaluate(kind, expression, repeatable)
  local variable = self:variable(kind)
  variable.recipe = repeatable and expression or nil
  self:emit("%s = %s;", variable.code, expression)
  self:spend(1)
  return variable
end

---Numbers a place where the kernel can fail. Each `%s` in the message stands for a detail.
function Program:site(message, detail_kind)
  table.insert(self.unit.sites, { place = self:place(), message = message, detail_kind = detail_kind })
  return #self.unit.sites
end

---The fast version runs only where low <= form <= high. Either limit may be nil.
function Program:assume(form, low, high, guessed)
  self:add("assumptions", { form = form, low = low, high = high, guessed = guessed })
end

---Stops the launch with the message unless the condition holds.
function Program:require(condition, message, detail, second_detail)
  if condition.constant == true then return end
  if self.fast and condition.uniform then return self:assume({ constant = condition }, values.ONE) end
  local site = self:site(message, detail and detail.kind)
  local first = detail and (detail.kind == "float" and "ts_f64_bits(%s)" or "%s"):format(detail.code) or "0"
  self:emit("if (!%s) TS_STOP(%d, %s, %s);", condition.code, site, first, second_detail and second_detail.code or "0")
  self:add("traits", "exits")
end

function Program:has(trait)
  for _, other in ipairs(self.traits) do
    if other == trait then return true end
  end
  return false
end

---Whether it has no branches or loops so far.
function Program:is_straight()
  for _, statement in ipairs(self.statements) do
    if type(statement) ~= "string" then return false end
  end
  return true
end

---An empty list of statements at this point, to be filled in later.
function Program:hole() return self:add("statements", {}) end

---Calls f with the statements that it emits going into the hole.
function Program:into(hole, f, ...)
  local statements = self.statements
  self.statements = hole
  local result = f(...)
  self.statements = statements
  return result
end

local UNDONE =
  { "statements", "variables", "accesses", "assumptions", "loops", "allocations", "barriers", "traits", "costs" }

---Returns a function that takes back all that has been added since.
function Program:checkpoint()
  local lists, frame, loop, statements =
    { [self.unit.symbols] = #self.unit.symbols }, self.frame, self.loop, self.statements
  for _, name in ipairs(UNDONE) do
    lists[self[name]] = #self[name]
  end
  return function()
    self.frame, self.loop, self.statements = frame, loop, statements
    for list, length in pairs(lists) do
      for i = #list, length + 1, -1 do
        list[i] = nil
      end
    end
  end
end

return Program
