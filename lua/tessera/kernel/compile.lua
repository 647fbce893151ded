-- The kernel compiler's entry points, for src/bind/kernel.c.
--
-- A request is { roots, rank, unit_steps, group, reduces, guesses, on_device, layout_of }. Its roots
-- are the kernel, `op`, `init` and then the launch's other arguments, with their count in `n`.
-- With `task`, the function takes no indices, and its totals are just what it returns. With
-- `of_elements`, it takes none either, and an element of each argument that is an array.
local Program = require("tessera.kernel.program")
local State = require("tessera.kernel.state")
local builtin_of = require("tessera.kernel.library")
local calls = require("tessera.kernel.calls")
local emit = require("tessera.kernel.emit")
local forms = require("tessera.kernel.forms")
local inputs = require("tessera.kernel.inputs")
local memory = require("tessera.kernel.memory")
local plan = require("tessera.kernel.plan")
local reduction = require("tessera.kernel.reduction")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local compile = {}

local function new_unit(request)
  local unit = { request = request, guesses = request.guesses, layout_of = request.layout_of, builtin_of = builtin_of }
  unit.names, unit.slots, unit.root = 0, 0, { value = request.roots }
  unit.uniforms, unit.inputs, unit.arrays, unit.protos, unit.unrolled, unit.dimensions = {}, {}, {}, {}, {}, {}
  for d = 1, request.rank do
    local first, step, centre = inputs.slot(unit, "integer"), inputs.slot(unit, "integer"), inputs.slot(unit, "integer")
    step = request.unit_steps >> d - 1 & 1 == 1 and values.ONE or step
    unit.dimensions[d] = { first = first, step = step, centre = centre, first_group = inputs.slot(unit, "integer") }
  end
  unit.unshared = inputs.slot(unit, "integer") -- no written array shares storage with another
  return unit
end

local function new_program(unit, fast)
  local P = Program.new(unit, fast)
  P.state = State.new()
  return P
end

local function root(P, position)
  local request = P.unit.request
  local callee = request.task and "the task's function" or request.of_elements and "this function" or "the kernel"
  local name = position == 1 and callee
    or position == 2 and "op"
    or position == 3 and "init"
    or "argument " .. position - 3
  return inputs.follow(P, P.unit.root, "argument", position, name)
end

-- The launch's indices are the first symbols.
local function declare_indices(P)
  for _, dimension in ipairs(P.unit.dimensions) do
    dimension.form = forms.symbol(P, { kind = "index", centre = dimension.centre })
    dimension.place = dimension.step.known
        and forms.combine(P, dimension.form, values.constant(-1), forms.of(dimension.first))
      or nil
  end
end

local function element_of(P, v, argument)
  if v.kind ~= "array" then return v end
  local kind = memory.TYPES[v.array.dtype].kind
  if kind == "complex" then return { kind = kind, re = P:variable("float"), im = P:variable("float") } end
  local element = P:variable(kind)
  element.argument, element.dtype = argument, v.array.dtype
  return element
end

local function version(unit, fast)
  local P, arguments, of_elements = new_program(unit, fast), {}, unit.request.of_elements
  for d, dimension in ipairs((unit.request.task or of_elements) and {} or unit.dimensions) do
    arguments[d] = scalars.stepped(P, dimension.first, { code = "t" .. d, recipe = true }, dimension.step)
    arguments[d].form = dimension.form
  end
  local f = root(P, 1)
  for position = 4, unit.request.roots.n do
    arguments[#arguments + 1] = of_elements and element_of(P, root(P, position), position - 3) or root(P, position)
  end
  local results = calls.call(P, f, arguments, unit.request.reduces or unit.request.typing or unit.request.task)
  if unit.request.reduces or unit.request.task then
    -- Errors in the results belong to the kernel's last line.
    P.frame = f.proto and { proto = f.proto, pc = #f.proto.code, depth = 0 }
  end
  if unit.request.task and P.state then reduction.keep(P, results) end
  if unit.request.reduces then
    if not P.state then P:fail("parallel_reduce: the kernel never returns") end
    reduction.accumulate(P, root(P, 2), root(P, 3), results)
  end
  return P, results
end

local function attempt(unit)
  unit.symbols, unit.sites = {}, {}
  declare_indices(new_program(unit, false))
  local programs = {}
  programs.checked, programs.results = version(unit, false)
  unit.guessing = unit.guesses
  programs.fast = version(unit, true)
  unit.guessing = false
  if unit.totals and not unit.request.task then
    programs.start, programs.combine = new_program(unit, false), new_program(unit, false)
    local P = programs.combine
    reduction.start(programs.start, root(P, 3))
    if not unit.totals.in_sequence then
      reduction.accumulate(P, root(P, 2), root(P, 3), select(2, reduction.variables(unit, "b")))
    end
  end
  return programs
end

local function translate(request)
  local unit = new_unit(request)
  while true do
    local ok, outcome = pcall(attempt, unit)
    if ok then return unit, outcome end
    if outcome ~= inputs.RESTART then
      -- A wrong guess can lead only to `error`, or to what cannot be compiled.
      if not unit.guessing then error(outcome, 0) end
      unit.guesses = false
    end
    unit.guessing = false
  end
end

local function build(request)
  local unit, programs = translate(request)
  local vectorised = emit.simd_pragma(programs.fast) or programs.fast:has("vector_loops")
  return unit, programs, plan.build(unit, programs.checked, programs.fast, vectorised)
end

---The kernel's plan, with the host's C text in `source` and, for devices, what they run in `device`.
---With `typing` it has instead the `dtype` for the first result, if there is one, and the words for that
---result in `found`. With `of_elements` it may have a `formula` of so many `steps`.
function compile.kernel(request)
  local unit, programs, out, numbers = build(request)
  if request.typing then
    local returned = programs.results and programs.results[1] or { kind = "nil" }
    local result = returned.kind == "optional" and returned.may_be_nil and returned.value or returned
    out.source, out.dtype = "", values.DTYPES[result.kind]
    out.found = result.reason or ("is " .. values.describe(result))
    if request.of_elements then
      out.formula, out.steps = require("tessera.kernel.formula").of(programs.checked, returned)
    end
    return out
  end
  local parts = { emit.describe(unit, numbers) }
  if request.on_device then
    out.device, parts[2] = require("tessera.kernel.device").emit(unit, programs)
  else
    out.in_lockstep = emit.lockstep_plan(programs.fast) and true
    parts[2], parts[3] = emit.run(programs.fast, "fast"), emit.run(programs.checked, "checked")
  end
  out.sites = request.task and emit.sites(unit) or nil
  if programs.start then parts[#parts + 1] = emit.start(programs.start) .. "\n" .. emit.combine(programs.combine) end
  out.device_of_arrays = unit.arrays[1] and unit.arrays[1].input.value.device
  out.source = table.concat(parts, "\n")
  return out
end

compile.new_unit, compile.new_program = new_unit, new_program

-- Identical code can come from several files, so a message is found by compiling the function again.

function compile.raise_fault(request, number, detail, second_detail)
  local site = translate(request).sites[number]
  if site.detail_kind == "float" then detail = string.unpack("d", string.pack("j", detail)) end
  Program.raise(site.place, site.message:format(detail, second_detail))
end

function compile.raise_mixed(request, first_number, second_number)
  local arrays = translate(request).arrays
  local function place(array)
    return ("%s is on %s"):format(array.name:gsub("^%S*$", "'%0'"), array.input.value.device)
  end
  local message = "a kernel's arrays must be on one device, but %s and %s; move one with a:to(device)"
  Program.raise(nil, message:format(place(arrays[first_number]), place(arrays[second_number])))
end

function compile.raise_race(request, write_number, other_number)
  local accesses = select(5, build(request))
  local write, other = accesses[write_number], accesses[other_number]
  local target, line = ("'%s'"):format(write.array.name), other.place and other.place:match("%d+$") or "?"
  local conflict = ("an element of %s that another %s on line %s"):format(
    target,
    other.mode == "read" and "reads" or "writes",
    line
  )
  if other.array ~= write.array then
    conflict = ("%s through '%s', which shares its memory"):format(conflict, other.array.name)
  end
  local remedy = "write to a second array, or use ts.parallel_reduce or an atomic such as ts.atomic_add"
  if not write.forms[1] and #write.array.extents == 1 then
    remedy = remedy .. ", or make the index a formula of integers (with // rather than /)"
  end
  local message =
    "possible race: one iteration may write %s; %s. If no two ever meet, add independent = true to the range"
  Program.raise(write.place, message:format(conflict, remedy))
end

return compile
