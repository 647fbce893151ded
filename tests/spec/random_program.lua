-- Seeded random kernels, as Lua source. Every variable keeps one kind, every loop ends, and every
-- index is in range. Floats are short binary fractions, whose arithmetic is exact however it is
-- fused, so rounding cannot flip a branch. Inexact functions feed only the variable `loose`.
local random = math.random

local function pick(list) return list[random(#list)] end

local function weighted(choices)
  local bag = {}
  for k = 1, #choices, 2 do
    for _ = 1, choices[k] do
      bag[#bag + 1] = choices[k + 1]
    end
  end
  return bag
end

local KINDS = { "int", "float", "bool" }
local COMPARISONS = { "<", "<=", ">", ">=", "==", "~=" }
local INPUTS = { int = { "i64", "i32", "u8" }, float = { "f64", "f32", "f16", "bf16" }, bool = { "bool" } }
local OUTPUTS = { int = "out.int", float = "out.float", bool = "out.bool" }

-- A scope lists the names in sight, by role. `shared` belongs to the whole program.
local ROLES = { "int", "float", "bool", "int_variable", "float_variable", "bool_variable", "int_vector",
  "float_vector", "helper", "closure" }

local function nested(scope, changes)
  local inner = setmetatable(changes or {}, { __index = scope })
  for _, role in ipairs(ROLES) do
    inner[role] = { table.unpack(scope[role] or {}) }
  end
  return inner
end

local function fresh(scope, stem)
  scope.shared.names = scope.shared.names + 1
  return stem .. scope.shared.names
end

local function declare(scope, kind, name)
  table.insert(scope[kind], name)
  table.insert(scope[kind .. "_variable"], name)
  return name
end

-- Expressions. A float comes with its `whole` and `fraction` bits, which bound what it can need.

local int, float, bool
local VARIABLE_WHOLE, VARIABLE_FRACTION, MOST_BITS = 7, 3, 22

local function shortened(text)
  return ("(%s %% 64 * 8 // 1 / 8 - 32)"):format(text), 5, 3
end

local function short_float(scope, depth)
  local text, whole, fraction = float(scope, depth)
  return whole <= VARIABLE_WHOLE and fraction <= VARIABLE_FRACTION and text or (shortened(text))
end

local function expression(scope, kind, depth)
  return (kind == "int" and int or kind == "bool" and bool or short_float)(scope, depth or 2)
end

local function own_element(scope, array)
  return array .. (scope.rank == 1 and "[i]" or "[i][j]")
end

local NEUTRAL = { int = "0", float = "0.5", bool = "false" }

local function element(scope, kind, depth)
  local array, rest = "input." .. pick(INPUTS[kind]), scope.rank == 1 and "" or pick { "[j]", "[j % n + 1]", "[1]" }
  local form = random(depth > 0 and 7 or 6)
  if form == 1 then return own_element(scope, OUTPUTS[kind]) end
  if form == 2 then return ("(i > 1 and %s[i - 1]%s or %s)"):format(array, rest, NEUTRAL[kind]) end
  if form == 3 then return ("(i + 2 <= #%s and %s[i + 2]%s or %s)"):format(array, array, rest, NEUTRAL[kind]) end
  if form == 4 then return ("%s[%s %% m + 1]%s"):format(array, pick { "i", "(i - 2)", "(3 * i)" }, rest) end
  if form == 7 then return ("%s[%s %% m + 1]%s"):format(array, int(scope, depth - 1), rest) end
  return own_element(scope, array)
end

local function component(scope, kind, depth)
  local index = depth > 0 and random(2) == 1 and int(scope, depth - 1) .. " % 3 + 1" or random(3)
  return ("%s[%s]"):format(pick(scope[kind .. "_vector"]), index)
end

local CONSTANTS = {
  int = { "0", "1", "2", "3", "(-1)", "(-5)", "127", "129", "65537", "0x20000000000001", "math.maxinteger",
    "math.mininteger" },
  float = { "0.0", "1.0", "0.5", "(-0.125)", "2.0", "(-3.0)", "7.25", "100.0" },
  bool = { "true", "false" },
}

local function leaf(scope, kind, depth)
  local form = random(10)
  if form == 1 then return pick(CONSTANTS[kind]) end
  if form <= 4 and scope.rank then return element(scope, kind, depth) end
  if form <= 6 and kind ~= "bool" and #scope[kind .. "_vector"] > 0 then return component(scope, kind, depth) end
  return pick(#scope[kind .. "_variable"] > 0 and random(3) > 1 and scope[kind .. "_variable"] or scope[kind])
end

-- Fills each <int>, <float> and <bool> of a form with an expression, and <compare> with an operator.
local function fill(scope, form, depth)
  return (form:gsub("<(%a+)>", function(kind)
    return kind == "compare" and pick(COMPARISONS) or expression(scope, kind, depth)
  end))
end

local INT_FORMS = { "(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> // (<int> | 1))",
  "(<int> % (<int> | 1))", "(<int> // 3)", "(<int> // -2)", "(<int> % 8)", "(<int> % -7)", "(<int> - 1)",
  "(<int> & <int>)", "(<int> | <int>)", "(<int> ~ <int>)", "(~<int>)", "(-<int>)", "(<int> << <int> % 140 - 70)",
  "(<int> >> <int> % 140 - 70)", "(<int> >> 3)", "(1 << <int>)", "math.abs(<int>)", "math.min(<int>, <int>)",
  "math.max(<int>, <int>)", "math.fmod(<int>, <int> | 1)", "math.floor(<float>)", "math.ceil(<float>)",
  "(<float> // 1 | 0)", "(<bool> and <int> or <int>)", "total(<int>, <int>)", "total(rotate(<int>, <int>, <int>))" }

function int(scope, depth)
  if depth == 0 or random(5) == 1 then return leaf(scope, "int", depth) end
  return fill(scope, pick(INT_FORMS), depth - 1)
end

local BOOL_FORMS = { "(<int> <compare> <int>)", "(<float> <compare> <float>)", "(<int> <compare> <float>)",
  "(<float> <compare> <int>)", "(<int> % 5 <compare> 2)", "(1.5 <compare> <float>)", "(<int> <compare> <int> + 0.0)",
  "(<float> % 2 / (<int> % 2) <compare> <float>)", "(<bool> and <bool>)", "(<bool> or <bool>)", "(not <bool>)",
  "(<bool> == <bool>)", "math.ult(<int>, <int>)" }

function bool(scope, depth)
  if depth == 0 or random(6) == 1 then return leaf(scope, "bool", depth) end
  return fill(scope, pick(BOOL_FORMS), depth - 1)
end

-- Each form's operands are A and B. Its rule gives the bits of the result from theirs.
local function wider(aw, af, bw, bf) return math.max(aw, bw, 4) + 1, math.max(af, bf, 1) end
local function product(aw, af, bw, bf) return aw + bw, af + bf end
local function square(aw, af) return 2 * aw, 2 * af end
local function quotient(aw, af) return aw + 2, af + 2 end
local FLOAT_FORMS = { { "(A + B)", wider }, { "(A - B)", wider }, { "(A * B)", product }, { "(A * B)", product },
  { "(A ^ 2)", square }, { "(A / 4)", quotient }, { "(A * -3)", quotient }, { "(-A)", wider }, { "(1 - A)", wider },
  { "(A // (math.abs(B) + 0.5))", quotient }, { "(A // -1.5)", quotient }, { "(A % (math.abs(B) + 0.5))", wider },
  { "(A % -2.5)", wider }, { "math.fmod(A, 3)", wider }, { "math.abs(A)", wider }, { "math.min(A, B)", wider },
  { "math.max(A, B)", wider }, { "(A + <int> % 16)", wider }, { "(<int> % 31 / 2)", wider },
  { "(<bool> and A or B)", wider } }

function float(scope, depth)
  if depth == 0 or random(5) == 1 then return leaf(scope, "float", depth), VARIABLE_WHOLE, VARIABLE_FRACTION end
  local form, rule = table.unpack(pick(FLOAT_FORMS))
  local a, aw, af = float(scope, depth - 1)
  local b, bw, bf = float(scope, depth - 1)
  local text = fill(scope, form, depth - 1):gsub("[AB]", { A = a, B = b })
  local whole, fraction = rule(aw, af, bw, bf)
  if whole + fraction > MOST_BITS then return shortened(text) end
  return text, whole, fraction
end

-- Statements

local block

local function indented(text)
  return "  " .. text:gsub("\n", "\n  ")
end

local function declaration(scope)
  local kind = pick(KINDS)
  local value = expression(scope, kind, 3)
  return ("local %s = %s"):format(declare(scope, kind, fresh(scope, kind:sub(1, 1))), value)
end

local function assignment(scope)
  local kind = pick(KINDS)
  local a, b = pick(scope[kind .. "_variable"]), pick(scope[kind .. "_variable"])
  if a ~= b and random(3) == 1 then return ("%s, %s = %s, %s"):format(a, b, expression(scope, kind), a) end
  if kind == "int" and random(2) == 1 then return ("%s = %s * 3 + %s"):format(a, a, int(scope, 2)) end
  return ("%s = %s"):format(a, expression(scope, kind, 3))
end

local function vector(scope)
  local kind = pick { "int", "float" }
  local vectors = scope[kind .. "_vector"]
  if #vectors > 0 and random(3) > 1 then
    return ("%s = %s"):format(component(scope, kind, 2), expression(scope, kind))
  end
  local items = fill(scope, ("{ <K>, <K>, <K> }"):gsub("K", kind), 1)
  table.insert(vectors, fresh(scope, "v"))
  return ("local %s = %s"):format(vectors[#vectors], items)
end

local INEXACT = { "math.sin(<float>)", "math.cos(<float>)", "math.exp(-math.abs(<float>))", "<float> / 3",
  "math.log(math.abs(<float>) + 1)", "math.sqrt(math.abs(<float>))", "math.atan(<float>)", "0.1 * <float>",
  "1.01 ^ <float>" }

local function output(scope)
  if not scope.rank then return assignment(scope) end
  local kind = pick(KINDS)
  local form = random(4)
  if form == 1 then return "loose = 0.7 * loose + " .. fill(scope, pick(INEXACT), 1) end
  if form == 2 then return own_element(scope, "out.narrow") .. " = " .. fill(scope, scope.narrow_value, 2) end
  return own_element(scope, OUTPUTS[kind]) .. " = " .. expression(scope, kind, 3)
end

local function branch(scope)
  local text = ("if %s then\n%s\n"):format(bool(scope, 2), block(nested(scope)))
  if random(3) == 1 then text = ("%selseif %s then\n%s\n"):format(text, bool(scope, 2), block(nested(scope))) end
  if random(2) == 1 then text = ("%selse\n%s\n"):format(text, block(nested(scope))) end
  return text .. "end"
end

-- A loop's body, which may break or skip to its end. `counter` is its read-only variable.
local function loop_body(scope, kind, counter)
  local label = fresh(scope, "next")
  local inner = nested(scope, { exits = { "break", "goto " .. label, scope.leave, scope.outermost } })
  table.insert(inner[kind], counter)
  local first = ("trace = trace * 31 + math.floor(%s)"):format(counter)
  return indented(("do\n  %s\n%s\nend\n::%s::"):format(first, block(inner), label))
end

local INT_LOOPS = { "1, 3", "3, 1, -1", "1, <int> % 5", "<int> % 6, -2, -3", "<int> % 4, 3, <int> % 2 + 1",
  "0, <float> % 3", "<int> % 5 - 2, <int> % 5 - 2, <int> % 2 * 2 - 1", "math.maxinteger - <int> % 3, math.maxinteger" }
local FLOAT_LOOPS = { "0.5, 2", "1, 0, -0.5", "<float> % 2, 2.25, 0.75", "2, <float> % 4 - 1, -1.25" }

local function numeric_for(scope)
  local kind, counter = pick { "int", "int", "float" }, fresh(scope, "k")
  local bounds = fill(scope, pick(kind == "int" and INT_LOOPS or FLOAT_LOOPS), 1)
  return ("for %s = %s do\n%s\nend"):format(counter, bounds, loop_body(scope, kind, counter))
end

local COUNTED_LOOPS = {
  "local COUNT = 0\nwhile COUNT < 4 and (COUNT == 0 or <bool>) do\n  COUNT = COUNT + 1\nBODY\nend",
  "local COUNT = 0\nrepeat\n  COUNT = COUNT + 1\nBODY\nuntil COUNT >= 3 or <bool>",
  "local COUNT = 0\nwhile true do\n  COUNT = COUNT + 1\n  if COUNT > <int> % 4 then break end\nBODY\nend",
}

local function counted_loop(scope)
  local counter = fresh(scope, "c")
  local form = fill(scope, pick(COUNTED_LOOPS), 2)
  return (form:gsub("%u+", { COUNT = counter, BODY = loop_body(scope, "int", counter) }))
end

local function goto_loop(scope)
  local counter, label = fresh(scope, "c"), fresh(scope, "again")
  local form = "local COUNT = 0\n::LABEL::\ndo\nBODY\nend\nCOUNT = COUNT + 1\n"
    .. "if COUNT < 3 and <bool> then goto LABEL end"
  return (fill(scope, form, 2):gsub("%u+", { COUNT = counter, LABEL = label, BODY = block(nested(scope)) }))
end

-- A block that code at any depth inside can leave by goto.
local function escapable(scope)
  local label = fresh(scope, "out")
  local inner = nested(scope, { outermost = "goto " .. label, exits = { "goto " .. label } })
  return ("do\n%s\nend\n::%s::"):format(block(inner), label)
end

local function exit(scope)
  local how = pick(scope.exits)
  return fill(scope, ("if <bool> and %s then %s end"):format(how == scope.leave and "<bool>" or "true", how), 2)
end

local RESULTS = "return <int> ~ trace, <float>, <bool>"

-- A function of an integer, a float and a boolean that returns the same kinds.
local function definition(scope, role)
  local name = fresh(scope, role)
  local inner = nested(scope, { leave = RESULTS, exits = { RESULTS }, outermost = RESULTS })
  local parameters = {}
  for k, kind in ipairs(KINDS) do
    parameters[k] = declare(inner, kind, fresh(scope, "p"))
  end
  local body = (scope.rank and "" or "  local trace = 0\n") .. block(inner)
  table.insert(scope[role], name)
  local form = "local function %s(%s)\n%s\n  %s\nend"
  return form:format(name, table.concat(parameters, ", "), body, fill(inner, RESULTS, 2))
end

local function call(scope)
  local text, role = "", pick { "helper", "closure" }
  if #scope[role] == 0 or scope.shared.calls == 0 then
    if not scope.rank or scope.shared.calls == 0 then return assignment(scope) end
    text, role = definition(scope, "closure") .. "\n", "closure"
  end
  scope.shared.calls = math.max(scope.shared.calls - 1, 0)
  local targets = {}
  for k = 1, random(3) do
    targets[k] = pick(scope[KINDS[k] .. "_variable"])
  end
  local arguments = fill(scope, "<int>, <float>, <bool>", 1)
  return ("%s%s = %s(%s)"):format(text, table.concat(targets, ", "), pick(scope[role]), arguments)
end

local SIMPLE = weighted { 2, declaration, 4, assignment, 2, vector, 3, output, 1, exit }
local COMPOUND = weighted { 4, branch, 3, numeric_for, 2, counted_loop, 1, goto_loop, 1, escapable, 3, call }

-- The program's budget of statements ends the nesting.
function block(scope, count)
  local lines, shared = {}, scope.shared
  scope.depth = scope.depth + 1
  for k = 1, count or random(3) do
    shared.budget = shared.budget - 1
    local compound = shared.budget > 0 and scope.depth <= 3 and random(2) == 1
    lines[k] = pick(compound and COMPOUND or SIMPLE)(scope)
  end
  return indented(table.concat(lines, "\n"))
end

-- Programs

local PRELUDE = [[
local input, out, m, n, count, gain, record = ...
local function total(...)
  local sum = select("#", ...)
  for k, value in ipairs({ ... }) do sum = sum + k * value end
  return sum
end
local function rotate(first, ...) return select(2, ...), first, ... end
]]

local NARROW = { f32 = "<float> / 3", f16 = "<float> / 3", bf16 = "<float> / 3", i32 = "<int> % 100000 - 50000",
  u8 = "<int> & 255" }
local AXES = { "M", "M", "{ 2, M }", "{ M, 1, -1 }", "{ 1, M, 2 }", "{ M - 1, 2, -3 }" }
local OPS = { "op = { '+', '+', 'or' }", "op = { 'max', 'min', 'and' }", "op = { '*', 'max', 'or' }",
  "op = { 'min', '+', 'and' }, init = { 5, 0.5, true }",
  "op = function(a, b, c, d, e, f) return a ~ d, e, c ~= f end, init = { 1, 0.0, false }" }

local function range_text(rank, reduces)
  local items = { (pick(AXES):gsub("M", "m")) }
  if rank == 2 then items[2] = pick(AXES):gsub("M", "n") end
  if reduces then items[#items + 1] = pick(OPS) end
  return "{ " .. table.concat(items, ", ") .. " }"
end

local function kernel_text(scope)
  local lines = { ("local function kernel(%s, offset, scale)"):format(scope.rank == 1 and "i" or "i, j"),
    "  local trace, loose = 0, 0.0" }
  table.move({ "i", "offset", scope.rank == 2 and "j" or "m" }, 1, 3, #scope.int + 1, scope.int)
  table.insert(scope.float, "scale")
  for _, kind in ipairs(KINDS) do
    local value = element(scope, kind, 0)
    lines[#lines + 1] = ("  local %s = %s"):format(declare(scope, kind, fresh(scope, kind:sub(1, 1))), value)
  end
  lines[#lines + 1] = block(scope, random(3, 7))
  -- Every variable reaches the result, so that no code is dead.
  for _, kind in ipairs(KINDS) do
    local forms = { int = "%s", float = "math.floor(8 * %s)", bool = "(%s and 1 or 0)" }
    local names = { table.unpack(scope[kind .. "_variable"]) }
    for _, name in ipairs(scope[kind .. "_vector"] or {}) do
      table.move({ name .. "[1]", name .. "[2]", name .. "[3]" }, 1, 3, #names + 1, names)
    end
    for _, name in ipairs(names) do
      lines[#lines + 1] = "  trace = trace * 31 + " .. forms[kind]:format(name)
    end
  end
  lines[#lines + 1] = own_element(scope, "  out.trace") .. own_element(scope, ", out.loose") .. " = trace, loose"
  lines[#lines + 1] = "  " .. fill(scope, scope.leave, 2) .. "\nend"
  return table.concat(lines, "\n")
end

-- Returns { source, rank, reduces, narrow }. The source is a chunk that takes the prelude's values and
-- returns a range and a kernel, whose arguments are an integer and a float. `narrow` is out.narrow's dtype.
return function(seed)
  math.randomseed(seed)
  local program = { rank = random(2), reduces = random(3) == 1, narrow = pick { "f32", "f16", "bf16", "i32", "u8" } }
  local top = nested({ int = { "count", "record.size", "record.list[2]" }, float = { "gain", "record.inner.rate" },
    bool = { "record.flag" } }, { shared = { names = 0, calls = 5 }, depth = 0 })
  local parts = { PRELUDE }
  for _ = 1, random(0, 2) do
    top.shared.budget = 5
    parts[#parts + 1] = definition(top, "helper")
  end
  top.shared.budget = 20
  local leave = program.reduces and RESULTS or "return"
  parts[#parts + 1] = kernel_text(nested(top, { rank = program.rank, narrow_value = NARROW[program.narrow],
    leave = leave, exits = { leave }, outermost = leave }))
  parts[#parts + 1] = ("return %s, kernel"):format(range_text(program.rank, program.reduces))
  program.source = table.concat(parts, "\n")
  return program
end
