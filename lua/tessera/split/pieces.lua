-- Array operations on split arrays: the plain operation, on each of this rank's pieces.
local check = require("tessera.check")
local core = require("tessera.core.split")
local is_array = require("tessera.core.array").is_array
local new = require("tessera.core.constructors")
local ranks = require("tessera.ranks")

local pieces = {}

local is_split = core.is_split
local FLOATS = { f64 = "real", f32 = "real", f16 = "real", bf16 = "real", c128 = "complex", c64 = "complex" }

---Calls work(...), which must not communicate. An error on a rank that shares `a` is raised on all.
function pieces.agreed(a, work, ...)
  if not a.distributed then return work(...) end
  return ranks.together(work, ...)
end

local agreed = pieces.agreed

---The same, once those ranks have met.
function pieces.together(a, caller, work, ...)
  if a.distributed then core.meet(a, caller) end
  return agreed(a, work, ...)
end

local together = pieces.together

---Whether the value is a split array that has its last axis.
function pieces.is_cut(value) return is_split(value) and not select(3, core.facts(value)) end

local is_cut = pieces.is_cut

---The view of some planes of an array.
function pieces.planes(a, first, count)
  local ranges = a.shape
  for axis = 1, #ranges do
    ranges[axis] = axis < #ranges and {} or { first, first + count - 1 }
  end
  return a:view(table.unpack(ranges))
end

function pieces.last_extent(a)
  local shape = a.shape
  return shape[#shape]
end

local function text_of(shape) return ("{%s}"):format(table.concat(shape, ", ")) end

local function spans(a, shape)
  local own = a.shape
  return #own == #shape and own[#own] == shape[#shape]
end

---The operand as `part_of` takes it: a split array with the lead's cuts, or else a plain value.
function pieces.aligned(x, lead)
  if not is_split(x) then return x end
  if not (is_cut(x) and is_cut(lead) and spans(x, lead.shape)) then return x:gather() end
  local same_home, same_cuts = core.compare(x, lead)
  if not same_home then return x:gather() end
  return same_cuts and x or core.recut(x, lead)
end

-- The list of what each of the lead's local pieces takes of an aligned operand.
local function parts_of(x, lead, own, firsts)
  if is_split(x) then return (core.pieces(x)) end
  local parts, has_axes = {}, is_array(x) and #x.shape > 0
  for i, piece in ipairs(own) do
    local cut = has_axes and is_cut(lead) and spans(x, lead.shape)
    parts[i] = cut and pieces.planes(x, firsts[i], pieces.last_extent(piece)) or x
    if has_axes then parts[i] = parts[i]:to(piece.device) end
  end
  return parts
end

---The list of f's results on each of the lead's local pieces, with the aligned operands.
function pieces.each(lead, f, operands)
  local own, firsts = core.pieces(lead)
  local lists, results, arguments = {}, {}, {}
  for k = 1, operands.n do
    lists[k] = parts_of(operands[k], lead, own, firsts)
  end
  for i = 1, #own do
    for k = 1, operands.n do
      arguments[k] = lists[k][i]
    end
    results[i] = f(table.unpack(arguments, 1, operands.n))
  end
  return results
end

local function broadcast_shape(caller, operands)
  local shape = {}
  for k = 1, operands.n do
    local own = is_array(operands[k]) and operands[k].shape or {}
    for axis, extent in ipairs(own) do
      if extent ~= 1 and (shape[axis] or 1) ~= 1 and shape[axis] ~= extent then
        check.raise("%s: the shapes %s and %s do not broadcast", caller, text_of(shape), text_of(own))
      end
    end
    for axis, extent in ipairs(own) do
      if (shape[axis] or 1) == 1 then shape[axis] = extent end
    end
  end
  return shape
end

---The operand whose cuts a result of the shape takes: the most widely split, then the one with the
---widest halos.
function pieces.lead_of(operands, shape)
  local lead, most
  for k = 1, operands.n do
    local a = operands[k]
    if is_cut(a) and spans(a, shape) then
      local merit = core.facts(a) << 32
      for _, width in ipairs(a.halo) do
        merit = merit + width
      end
      if not lead or merit > most then
        lead, most = a, merit
      end
    end
  end
  return lead
end

local function joined(lead, f, operands) return core.adopt(lead, pieces.each(lead, f, operands)) end

---f(...) element by element, where some operands are split.
function pieces.elementwise(caller, f, ...)
  local operands = table.pack(...)
  for k = 1, operands.n do
    if type(operands[k]) == "table" then operands[k] = new.from_list(caller, operands[k]) end
  end
  local lead = pieces.lead_of(operands, broadcast_shape(caller, operands))
  for k = 1, operands.n do
    operands[k] = pieces.aligned(operands[k], lead)
  end
  if not lead then return (f(table.unpack(operands, 1, operands.n))) end
  core.meet(lead, caller, table.unpack(operands, 1, operands.n))
  return (agreed(lead, joined, lead, f, operands))
end

local function may_refuse(target, source)
  return target ~= source and FLOATS[target] ~= "complex" and (not FLOATS[target] or FLOATS[source] == "complex")
end

-- The values are converted first, so that a refusal on one piece changes none.
local function sources_for(a, x)
  local own, firsts = core.pieces(a)
  local parts = parts_of(x, a, own, firsts)
  for i, part in ipairs(parts) do
    if is_array(part) and #part.shape > 0 and may_refuse(a.dtype, part.dtype) then
      parts[i] = new.zeros(part.shape, { dtype = a.dtype, device = part.device }):assign(part)
    end
  end
  return parts
end

local function taken(list, i)
  local value = list[i]
  list[i] = nil
  return value
end

-- Nothing else here holds a source, so an expression that reads the target is evaluated in place.
local function store(a, parts)
  for i, piece in ipairs((core.pieces(a))) do
    piece:assign(taken(parts, i))
  end
end

local function source_of(a, x)
  if type(x) == "table" then x = new.array(x, { dtype = a.dtype }) end
  if x == nil then check.value("assign", "the value", x, "array|number") end
  local shape, given = a.shape, is_array(x) and x.shape or {}
  for axis, extent in ipairs(given) do
    if extent ~= 1 and extent ~= shape[axis] then
      check.raise("assign: the shape %s does not broadcast to %s", text_of(given), text_of(shape))
    end
  end
  if #given > #shape then x = x:gather():reshape({ table.unpack(given, 1, #shape) }) end
  return pieces.aligned(x, a)
end

function pieces.assign(a, x)
  if not is_split(a) then check.raise("assign: expected an array, not %s", check.describe(a)) end
  x = source_of(a, x)
  core.meet(a, "assign", x)
  x = agreed(a, sources_for, a, x)
  core.touch(a)
  together(a, "assign", store, a, x)
  return a
end

---A copy of the array with the options of a constructor, and with the values at its edges.
function pieces.copy(caller, a, options)
  options.like = a
  local copy = require("tessera.split.construct").blank(caller, a.shape, options)
  copy:assign(a)
  if is_split(copy) and is_split(a) and not may_refuse(copy.dtype, a.dtype) then
    together(copy, caller, core.copy_edges, copy, a)
  end
  return copy
end

local function gather_first(name)
  return function() check.raise("%s: a split array has no such view; use a:gather():%s(...) for a copy", name, name) end
end

---Takes a plain array's methods, and puts those of a split array in their place.
function pieces.with_methods(methods)
  local astype, copy, to = methods.astype, methods.copy, methods.to
  methods.assign, methods.reshape, methods.transpose = pieces.assign, gather_first("reshape"), gather_first("transpose")

  function methods.copy(a) return is_cut(a) and pieces.copy("copy", a, {}) or copy(a) end

  function methods.astype(a, dtype)
    if not is_cut(a) then return astype(a, dtype) end
    local out = pieces.elementwise("astype", function(piece) return astype(piece, dtype) end, a)
    if not may_refuse(dtype, a.dtype) then together(a, "astype", core.copy_edges, out, a) end
    return out
  end

  function methods.to(a, device)
    if not is_cut(a) then return to(a, device) end
    check.value("to", "the device", device, "string")
    return device == a.device and a or pieces.copy("to", a, { device = device })
  end

  return methods
end

---a:to("all") of a plain array.
function pieces.spread(a) return pieces.copy("to", a, { device = "all" }) end

function pieces.show(a)
  local notes, count = {}, core.facts(a)
  if math.max(table.unpack(a.halo)) > 0 then notes[1] = "halo " .. text_of(a.halo) end
  if count > 1 then notes[#notes + 1] = ("in %d pieces"):format(count) end
  local text = require("tessera.show").array(a)
  return #notes == 0 and text or (text:gsub("^[^\n]*", "%0, " .. table.concat(notes, ", ")))
end

return pieces
