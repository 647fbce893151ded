-- Users' functions as C functions, for texts of our own such as a mesh's scheme to inline.
--
-- Each becomes `int name(TS_SLOTS slots, i64 *fault, parameters..., double *results)`, which returns 1
-- at a fault; src/jit/inline.h is the C half. The text follows kernels/inline.h on the CPU, and
-- kernels/inline_device.h on a device. A parameter is one of:
--   { constant = value }          known now, and not passed in C
--   { name }                      a float; with `kind`, an integer
--   { name, shape = {3, 4} }      nested lists of floats, at name[0 .. 11] with the last index fastest.
--                                 `element(i, j)` may give other C for one, and `c` another declaration.
--   { name, shape, spread }       the items, as that many arguments
--   { name, keys = { "range" } }  a table of named floats, at name[0 ..]
--   { name, shape = {n}, written } a list of zeros, which is stored when the function returns;
--                                 with `read`, it starts with its values
-- `fields` adds named parameters to a list. One with `c = false` is not passed in C. A result of true is 1, or
-- the term's `truth`.
local Program = require("tessera.kernel.program")
local append = require("tessera.tables").append
local calls = require("tessera.kernel.calls")
local compile = require("tessera.kernel.compile")
local emit = require("tessera.kernel.emit")
local inputs = require("tessera.kernel.inputs")
local is_split = require("tessera.core.split").is_split
local objects = require("tessera.kernel.objects")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local inline = {}

local MOST_PRIVATE_BYTES = 4096 -- a device keeps them for each of its many work items

local function nested(P, p, at, offset)
  if #at == #p.shape then
    local code = p.element and p.element(table.unpack(at)) or ("%s[%d]"):format(p[1], offset)
    return p.written and not p.read and values.constant(0.0) or { kind = "float", code = code }
  end
  local t, depth = objects.new_table(P), #at + 1
  for i = 1, p.shape[depth] do
    at[depth] = i
    P.state:set(t, i, nested(P, p, at, offset * p.shape[depth] + i - 1))
    at[depth] = nil
  end
  return t
end

local function add_argument(P, p, arguments)
  if p.constant ~= nil then
    arguments[#arguments + 1] = values.constant(p.constant)
  elseif p.spread then
    for i = 0, p.shape[1] - 1 do
      arguments[#arguments + 1] = { kind = "float", code = ("%s[%d]"):format(p[1], i) }
    end
  elseif p.keys then
    arguments[#arguments + 1] = objects.new_table(P)
    for i, key in ipairs(p.keys) do
      P.state:set(arguments[#arguments], key, { kind = "float", code = ("%s[%d]"):format(p[1], i - 1) })
    end
  else
    arguments[#arguments + 1] = p.shape and nested(P, p, {}, 0) or { kind = p.kind or "float", code = p[1] }
  end
  for key, field in pairs(p.fields or {}) do
    P.state:set(arguments[#arguments], key, nested(P, field, {}, 0))
  end
  return arguments[#arguments]
end

local function declaration(p)
  if p.c then return p.c end
  if p.shape or p.keys then return ("%sdouble *%s"):format(p.written and "" or "const ", p[1]) end
  return ("%s %s"):format(values.C_TYPES[p.kind or "float"], p[1])
end

local function store(P, target, v, what, truth)
  v = objects.usable(P, v)
  if v.kind ~= "boolean" and not values.is_number(v) then
    P:fail("%s must be a number, not %s", what, values.describe(v))
  end
  local code = v.kind == "boolean" and ("%s ? %d : 0"):format(v.code, truth or 1) or scalars.float(P, v).code
  P:emit("%s = %s;", target, code)
end

local function store_list(P, term, p, list, returned)
  local untouched = not p.read
  for _, key in ipairs(objects.keys(P, list)) do
    if math.type(key.constant) ~= "integer" or key.constant < 1 or key.constant > p.shape[1] then
      P:fail("%s writes item %s of a list that goes from 1 to %d", term.what, key.constant, p.shape[1])
    end
  end
  for i = 1, p.shape[1] do
    untouched = untouched and P.state:get(list, i).constant == 0
  end
  if untouched and returned and (returned.kind == "table" and returned ~= list or values.is_number(returned)) then
    P:fail("%s must write into its first argument; what it returns is not used", term.what)
  end
  for i = 1, p.shape[1] do
    store(P, ("%s[%d]"):format(p[1], i - 1), P.state:get(list, i), ("item %d that %s writes"):format(i, term.what))
  end
end

local function define(unit, term, position)
  local P, arguments, lists = compile.new_program(unit, false), {}, {}
  local f = inputs.follow(P, unit.root, "argument", position, term.what)
  local declared = { "TS_SLOTS slots", "i64 *fault" }
  for i, p in ipairs(term.parameters) do
    lists[i] = add_argument(P, p, arguments)
    declared[#declared + 1] = p.constant == nil and p.c ~= false and declaration(p) or nil
  end
  local results = calls.call(P, f, arguments, term.results ~= nil)
  P.frame = f.proto and { proto = f.proto, pc = #f.proto.code, depth = 0 }
  for i, p in ipairs(P.state and term.parameters or {}) do
    if p.written then store_list(P, term, p, lists[i], not term.results and P.returned) end
  end
  for i = 1, P.state and term.results or 0 do
    store(P, ("results[%d]"):format(i - 1), results[i] or values.NIL, ("what %s returns"):format(term.what), term.truth)
  end
  declared[#declared + 1] = term.results and "double *results" or nil
  local signature = ("TS_HELPER int %s(%s)"):format(term.name, table.concat(declared, ", "))
  return emit.define(unit, signature, append(emit.body(P), { "return 0;" })), P
end

local function suits_devices(P)
  local bytes = 0
  for _, array in ipairs(P.allocations) do
    bytes = bytes + array.bytes
  end
  return bytes <= MOST_PRIVATE_BYTES and not P:has("atomics")
end

local function attempt(unit, terms)
  unit.symbols, unit.sites = {}, {}
  local out, texts = { unit = unit, sites = {}, written = {}, suits_devices = true }, {}
  for position, term in ipairs(terms) do
    local P
    texts[position], P = define(unit, term, position)
    out.suits_devices = out.suits_devices and suits_devices(P)
    for _, access in ipairs(P.accesses) do
      if access.mode == "write" then
        Program.raise(
          access.place,
          term.what .. " runs on many threads, so it can change an array only by an atomic such as ts.atomic_add"
        )
      end
      out.written[access.array] = out.written[access.array] or access.mode ~= "read" or nil
    end
  end
  for i, site in ipairs(unit.sites) do
    out.sites[i] = { emit.site_format(site), site.detail_kind == "float" }
  end
  out.has_side_effects = next(out.written) ~= nil
  out.text = ("#define TS_SLOT_COUNT %d\n%s"):format(unit.slots, table.concat(texts, "\n"))
  return out
end

local function layout_of(a)
  if is_split(a) then
    Program.raise(nil, "this function cannot read an array with halos or pieces; capture a:gather()")
  end
  return 0, 0
end

---Each term is { name, f, what, parameters, results }, where `what` names it to users. The result has the
---`text`, `has_side_effects` and `suits_devices`.
---@param terms table[]
---@return table
function inline.compile(terms)
  local roots = {}
  for position, term in ipairs(terms) do
    roots[position] = term.f
  end
  local request = { roots = roots, rank = 0, layout_of = layout_of, drops_zeros = true }
  request.array_declaration = "TS_CAPTURED(%s, %s, %s);"
  request.unrolls_up_to, request.pins_indices = 8, true -- the caller's loop must vectorise
  local unit = compile.new_unit(request) -- its first slot is for the flag of an interrupt
  while true do
    local ok, outcome = pcall(attempt, unit, terms)
    if ok then return outcome end
    if outcome ~= inputs.RESTART then error(outcome, 0) end
  end
end

local function still_suits(input, value)
  local old, class = input.value, input.class
  if class == "constant" then return rawequal(old, value) and math.type(old) == math.type(value) end
  if class == "integer" or class == "float" then return math.type(value) == class end
  if class == "table" then return type(value) == "table" end
  if class == "function" then
    return type(value) == "function" and string.dump(old, true) == string.dump(value, true)
  end
  return inputs.is_array(value) and value.dtype == old.dtype and #value.shape == #old.shape and not is_split(value)
end

---Reads the captured values again. Returns what ts_check_inline takes, or nil if the functions must be
---compiled anew.
---@param compiled table
---@return table?
function inline.bind(compiled)
  local unit = compiled.unit
  local bound, found = { count = unit.slots, sites = compiled.sites, values = {}, written = {} }, {}
  for _, input in ipairs(unit.inputs) do
    local value = inputs.step(input, found[input.parent] or unit.root.value)
    if not still_suits(input, value) then return nil end
    found[input] = value
    if input.class ~= "constant" and input.slot then bound.values[input.slot] = value end
  end
  for array in pairs(compiled.written) do
    bound.written[array.input.slot] = true
  end
  return bound
end

return inline
