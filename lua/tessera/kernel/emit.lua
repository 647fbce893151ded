-- Programs to C text. The functions' types are in src/parallel/launch.h.
local append = require("tessera.tables").append
local groups = require("tessera.kernel.groups")
local lockstep = require("tessera.kernel.lockstep")
local memory = require("tessera.kernel.memory")
local reduction = require("tessera.kernel.reduction")
local rows = require("tessera.kernel.rows")
local values = require("tessera.kernel.values")

local emit = {}

local C_TYPES = values.C_TYPES

-- Holes dissolve; the marks of loops and barriers stay as tables.
local function flatten(statements, lines)
  for _, statement in ipairs(statements) do
    if type(statement) == "string" or next(statement) and not statement[1] then
      lines[#lines + 1] = statement
    else
      flatten(statement, lines)
    end
  end
  return lines
end

local function declarations(P)
  local names, lines = { integer = {}, float = {}, boolean = {} }, {}
  for _, variable in ipairs(P.variables) do
    table.insert(names[variable.kind], variable.code)
  end
  for _, kind in ipairs({ "integer", "float", "boolean" }) do
    for first = 1, #names[kind], 12 do
      lines[#lines + 1] = ("%s %s;"):format(
        C_TYPES[kind],
        table.concat(names[kind], ", ", first, math.min(first + 11, #names[kind]))
      )
    end
  end
  return lines
end

-- `allocations` are the lines that declare the private arrays, if they are not plain ones.
local function body(P, allocations)
  local lines = append(declarations(P), allocations or {})
  for _, array in ipairs(allocations and {} or P.allocations) do
    lines[#lines + 1] = ("%s %s[%d];"):format(memory.TYPES[array.dtype].c, array.code, array.count)
  end
  for _, line in ipairs(flatten(P.statements, {})) do
    lines[#lines + 1] = type(line) == "string" and line or nil
  end
  return lines
end

local function uniform_names(text) return text:gmatch("%f[%w_][sk]%d+%f[^%w_]") end

-- The declarations of the inputs and uniform values that the lines need.
local function preamble(unit, lines)
  local used, needed = {}, {}
  local function note(text)
    for name in uniform_names(text) do
      used[name] = true
    end
  end
  note(table.concat(lines, "\n"))
  for i = #unit.uniforms, 1, -1 do
    if used[unit.uniforms[i]:match("(%w+) =")] then
      note(unit.uniforms[i])
      table.insert(needed, 1, unit.uniforms[i])
    end
  end
  for _, array in ipairs(unit.arrays) do
    local declaration = unit.request.array_declaration or "%s *const %s = slots[%s].p;"
    needed[#needed + 1] = used[array.code]
        and declaration:format(memory.TYPES[array.dtype].c, array.code, array.code:sub(2))
      or nil
  end
  return needed
end

local function indented(signature, lines)
  local text, depth = { signature, "{" }, 1
  for _, line in ipairs(lines) do
    if line:sub(1, 1) == "}" then depth = depth - 1 end
    text[#text + 1] = ("    "):rep(math.min(depth, 12)) .. line
    if line:sub(-1) == "{" then depth = depth + 1 end
  end
  return table.concat(text, "\n") .. "\n}\n"
end

local function define(unit, signature, lines) return indented(signature, append(preamble(unit, lines), lines)) end

-- Loads the totals before the lines and stores them after.
local function with_totals(unit, lines)
  if not unit.totals then return lines end
  local list, before, after = reduction.variables(unit, "a"), {}, {}
  list[#list + 1] = { kind = "boolean", code = "started" }
  for i, v in ipairs(list) do
    local slot = ("totals[%d].%s"):format(i - 1, v.kind == "float" and "f" or "i")
    before[i], after[i] = ("%s %s = %s;"):format(C_TYPES[v.kind], v.code, slot), ("%s = %s;"):format(slot, v.code)
  end
  return append(append(before, lines), after)
end

local function pragma_without_totals(P)
  return "#pragma omp simd" .. (P:has("late_faults") and " reduction(max : late_fault)" or "")
end

---The pragma that lets the innermost loop's iterations share vectors, if they may.
function emit.simd_pragma(P)
  if P.unit.request.task then return nil end
  if not P.fast or P:has("exits") or P:has("atomics") or P:has("vector_loops") then return nil end
  for _, array in ipairs(P.allocations) do
    if array.space == "private" and not P.unit.request.group then return nil end
  end
  local pragma = pragma_without_totals(P)
  for _, v in ipairs(P.unit.totals and reduction.variables(P.unit, "a") or {}) do
    if not v.total.clause then return nil end
    pragma = ("%s reduction(%s : %s)"):format(pragma, v.total.clause, v.code)
  end
  return pragma
end

---The plan by which its inner loops move outside, if they do.
function emit.lockstep_plan(P)
  return emit.simd_pragma(P) and not P.unit.request.group and lockstep.plan(P, flatten(P.statements, {}))
end

local function row_loop(P)
  local plan, pragma = emit.lockstep_plan(P), emit.simd_pragma(P)
  local plain = rows.loop(P, not plan and pragma or nil, declarations(P), body(P))
  return plan and lockstep.loop(plan, declarations(P), pragma_without_totals(P), pragma, plain) or plain
end

local function plain_loops(P)
  local lines, rank = {}, #P.unit.dimensions
  for d = rank, 2, -1 do
    lines[#lines + 1] = ("for (i64 t%d = box[%d]; t%d < end%d; t%d++) {"):format(d, 2 * d - 2, d, d, d)
  end
  append(lines, row_loop(P))
  for _ = 2, rank do
    lines[#lines + 1] = "}"
  end
  return lines
end

---A version of the kernel as the function `name`, and any declarations that go before it.
function emit.run(P, name)
  local lines, before = { "int late_fault = 0;" }, ""
  local loops
  for d = 1, #P.unit.dimensions do
    lines[#lines + 1] = ("const i64 end%d = box[%d];"):format(d, 2 * d - 1)
  end
  if P.unit.request.group then
    loops, before = groups.loops(P, name, declarations(P), flatten(P.statements, {}), emit.simd_pragma(P))
  else
    loops = with_totals(P.unit, plain_loops(P))
  end
  append(append(lines, loops), { "if (late_fault) TS_STOP(late_fault, 0, 0);", "return 0;" })
  return before .. define(P.unit, ("TS_RUN(%s)"):format(name), lines)
end

-- These two take the function that makes a definition of their lines, if it is not the host's.

function emit.start(P, definer) return (definer or define)(P.unit, "TS_START", with_totals(P.unit, body(P))) end

function emit.combine(P, definer)
  local lines = {}
  for i, v in ipairs((reduction.variables(P.unit, "b"))) do
    lines[i] = ("const %s %s = other[%d].%s;"):format(C_TYPES[v.kind], v.code, i - 1, v.kind == "float" and "f" or "i")
  end
  lines = with_totals(P.unit, append(lines, body(P)))
  return (definer or define)(P.unit, "TS_COMBINE", append(lines, { "return 0;" }))
end

---The function that computes the plan's numbers that are not constants.
function emit.describe(unit, numbers)
  local lines = {}
  for i, number in ipairs(numbers) do
    lines[#lines + 1] = not number.known and ("numbers[%d] = %s;"):format(i - 1, number.code) or nil
  end
  return define(unit, "TS_DESCRIBE", lines)
end

---The message of a failure behind its place, as a format for the details.
function emit.site_format(site) return (site.place and site.place:gsub("%%", "%%%%") .. ": " or "") .. site.message end

---A line for each site, for a failure that is found when the kernel's function is no longer at hand.
function emit.sites(unit)
  local lines = {}
  for i, site in ipairs(unit.sites) do
    lines[i] = (site.detail_kind == "float" and "f" or "i") .. emit.site_format(site):gsub("%z", " ") .. "\0"
  end
  return table.concat(lines)
end

-- The parts that a device's text shares with the host's.
emit.flatten, emit.declarations, emit.body = flatten, declarations, body
emit.uniform_names, emit.indented, emit.define, emit.with_totals = uniform_names, indented, define, with_totals

return emit
