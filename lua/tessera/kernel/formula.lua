-- A function of single elements as operations on whole arrays, whose loops need no C compiler. It
-- works for a function that has no loops or effects and cannot fail: every branch is then taken for
-- all elements, and `where` chooses among their values.
local operations = require("tessera.core.math")
local values = require("tessera.kernel.values")

local formula = {}

local MOST_STEPS, MOST_ARGUMENTS = 150, 40 -- each is a local variable
local MOST_INSTRUCTIONS = 5000

-- By the template of `Program:compute`: the operation, and perhaps its last operand.
local OPERATIONS = {
  ["ts_add($1, $2)"] = { "+" },
  ["ts_subtract($1, $2)"] = { "-" },
  ["ts_multiply($1, $2)"] = { "*" },
  ["ts_floor_divide($1, $2)"] = { "//" },
  ["ts_floor_modulo($1, $2)"] = { "%" },
  ["ts_float_modulo($1, $2)"] = { "%" },
  ["floor($1 / $2)"] = { "//" },
  ["ts_min($1, $2)"] = { "minimum" },
  ["ts_max($1, $2)"] = { "maximum" },
  ["pow($1, $2)"] = { "^" },
  ["ts_root($1)"] = { "^", 0.5 },
  ["fabs($1)"] = { "abs" },
  ["$1 < 0 ? ts_subtract(0, $1) : $1"] = { "abs" },
  ["(double)$1"] = { "*", 1.0 },
  ["$1 + 0.0"] = { "+", 0.0 },
  ["-$1"] = { "unary -" },
  ["!$1"] = { "~", true },
  ["$1 ^ $2"] = { "~" },
  ["$1 == $2"] = { "eq" },
  ["$1 < $2"] = { "lt" },
  ["$1 <= $2"] = { "le" },
  ["$1 ? $2 : $3"] = { "where" },
}
for sign in ("+-*/&|"):gmatch(".") do
  OPERATIONS[("$1 %s $2"):format(sign)] = { sign }
end
for power = -2, 8 do
  OPERATIONS[(power < 0 and "(1 / $1)" or "$1"):rep(math.abs(power), " * ")] = { "^", power + 0.0 }
end

local function operation_for(template)
  local called = template and template:match("^(%w+)%([$12, ]+%)$")
  return OPERATIONS[template] or operations[called] and { called }
end

local Writer = {}
Writer.__index = Writer

local REFUSED = {}

function Writer:constant(value)
  table.insert(self.constants, value)
  return ("constants[%d]"):format(#self.constants)
end

function Writer:step(format, ...)
  local expression = format:format(...)
  if not self.names[expression] then
    if #self.lines == MOST_STEPS then error(REFUSED) end
    self.names[expression] = "v" .. #self.lines
    table.insert(self.lines, ("local %s = %s"):format(self.names[expression], expression))
  end
  return self.names[expression]
end

function Writer:apply(name, ...) return self:step("operations[%q](%s)", name, table.concat({ ... }, ", ")) end

-- The mask of the elements that take a path: see state.lua.
function Writer:path(path)
  local mask = self.names[path]
  if mask then return mask end
  for _, joined in ipairs(path) do
    mask = mask and self:apply("|", mask, self:path(joined)) or self:path(joined)
  end
  mask = mask or path.holds and self:value(path.test) or self:apply("~", self:value(path.test), "true")
  self.names[path] = path.from and self:apply("&", self:path(path.from), mask) or mask
  return self.names[path]
end

-- The value that came by each edge, from the first on.
function Writer:choice(edges, first)
  local own, path = self:value(edges[first].value), edges[first].path
  if first == #edges then return own end
  local others = self:choice(edges, first + 1)
  local is_negation = path.test and not path.holds and not path.from
  if is_negation then return self:apply("where", self:value(path.test), others, own) end
  return self:apply("where", self:path(path), own, others)
end

function Writer:computed(v)
  local operation, operands = operation_for(v.template) or error(REFUSED), {}
  for i, operand in ipairs(v.operands) do
    operands[i] = self:value(operand)
  end
  operands[#operands + 1] = operation[2] ~= nil and self:constant(operation[2]) or nil
  return self:apply(operation[1], table.unpack(operands))
end

function Writer:value(v)
  if v.known then return self:constant(v.constant) end
  if v.argument then
    local wide = values.DTYPES[v.kind]
    return v.dtype == wide and "a" .. v.argument or self:step("a%d:astype(%q)", v.argument, wide)
  end
  self.names[v] = self.names[v] or v.edges and self:choice(v.edges, 1) or self:computed(v)
  return self.names[v]
end

---The function of (numbers, ...) that gives `result` for the arguments, or nil. `numbers` has the
---captured numbers and those among the arguments, by slot. What it returns is of a wide type, and
---may be an argument itself or a number.
---@return function? formula
---@return integer? steps
function formula.of(P, result)
  local count = P.unit.request.roots.n - 3
  if #P.unit.sites + #P.loops + #P.accesses + #P.allocations > 0 or not result.code then return nil end
  if count > MOST_ARGUMENTS or P.steps > MOST_INSTRUCTIONS then return nil end
  local writer = setmetatable({ lines = {}, constants = {}, names = {} }, Writer)
  for _, input in ipairs(P.unit.inputs) do
    local is_number = input.class == "integer" or input.class == "float"
    if is_number then writer.names[input.imported] = ("numbers[%d]"):format(input.slot) end
  end
  local written, last = pcall(writer.value, writer, result)
  if not written and last ~= REFUSED then error(last, 0) end
  if not written then return nil end
  local parameters = { "numbers" }
  for position = 1, count do
    parameters[position + 1] = "a" .. position
  end
  local text = ("local operations, constants = ... return function(%s) %s return %s end")
    :format(table.concat(parameters, ", "), table.concat(writer.lines, "\n"), last)
  return assert(load(text, "=[tessera] formula", "t"))(operations, writer.constants), #writer.lines
end

return formula
