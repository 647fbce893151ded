-- A kernel's text for devices: the bodies that the CPU has, inside loops over a grid. It follows
-- kernels/device_launch.h, and src/parallel/launch_device.c launches its function `run`.
--
-- The host computes every uniform value and passes it in `values`, so the device repeats none of
-- that work, and its indices are those that the launcher has proved in range.
local append = require("tessera.tables").append
local device_groups = require("tessera.kernel.device_groups")
local device_loops = require("tessera.kernel.device_loops")
local emit = require("tessera.kernel.emit")
local list_of = require("tessera.tables").list_of
local memory = require("tessera.kernel.memory")
local product = require("tessera.tables").product
local reduction = require("tessera.kernel.reduction")

local device = {}

-- OpenCL promises 1 KiB of arguments, of which the layout and three buffers take this many words less.
local MOST_ARGUMENT_WORDS = 100
local USUAL_GROUP, LARGEST_PRIVATE_SET = 256, 512 << 10
local MOST_UNROLLED_COST, UNROLLED = 400, 4

---The text as it grows, and what it needs of the host.
local Text = {}
Text.__index = Text

local function c_type(array) return memory.TYPES[array.dtype].c end

local function new_text(unit)
  local text = setmetatable({ unit = unit, types = {}, arrays = {}, packed = {} }, Text)
  for _, declaration in ipairs(unit.uniforms) do
    local type, name = declaration:match("^const (%S+) (%w+)")
    text.types[name] = type
  end
  for _, array in ipairs(unit.arrays) do
    text.arrays[array.code] = array
    -- NVRTC would widen narrow offsets again if it saw that the strides had been wide.
    for _, stride in ipairs(#array.strides > 1 and array.strides or {}) do
      text.types[stride.code] = "ts_term"
    end
  end
  return text
end

---A function of the lines, which start by taking the values and arrays that they use.
function Text:define(signature, lines, opening)
  local taken, preamble = {}, opening or {}
  for name in emit.uniform_names(table.concat(lines, "\n")) do
    local array = self.arrays[name]
    if not self.packed[name] then
      self.packed[name], self.packed[#self.packed + 1] = true, name
    end
    if not taken[name] then
      taken[name] = true
      preamble[#preamble + 1] = array
          and ("TS_GLOBAL %s *const %s = TS_AT(%s, buffer%d, values->%s);"):format(
            c_type(array),
            name,
            c_type(array),
            array.id,
            name
          )
        or ("const %s %s = values->%s;"):format(self.types[name], name, name)
    end
  end
  return emit.indented(signature, append(preamble, lines))
end

---The function that the launcher starts.
function Text:kernel(lines)
  return self:define("TS_KERNEL_UP_TO(TS_GROUP) run(TS_PARAMETERS)", lines, {
    "TS_VALUES = TS_GIVEN;",
    "ts_watch watched = ts_start_watch(record, &layout, TS_WATCHED), *const watch = &watched;",
  })
end

local function aligned_bytes(array) return (math.tointeger(array.bytes) + 15) // 16 * 16 end

local function bytes_of(P, space)
  local bytes = 0
  for _, array in ipairs(P.allocations) do
    bytes = bytes + (array.space == space and aligned_bytes(array) or 0)
  end
  return bytes
end

---Declares the arrays of one space: as the qualifier says, or without one in the memory at `pool`.
function Text.allocations(_, P, space, qualifier, pool)
  local lines, offset = {}, 0
  for _, array in ipairs(P.allocations) do
    if array.space == space then
      local type = c_type(array)
      lines[#lines + 1] = qualifier and ("%s%s %s[%d];"):format(qualifier, type, array.code, array.count)
        or ("TS_GLOBAL %s *const %s = TS_AT(%s, %s, %d);"):format(type, array.code, type, pool, offset)
      offset = offset + aligned_bytes(array)
    end
  end
  return lines
end

---Private arrays that would overflow a stack lie in the launch's scratch memory.
function Text:private_arrays(P)
  local pool = ("scratch + (ts_group_number() * TS_GROUP + TS_LOCAL_ID(0)) * %d"):format(self.private_bytes)
  return self:allocations(P, "private", self.private_bytes == 0 and "" or nil, pool)
end

local function can_fault(P) return P:has("exits") or P:has("late_faults") or #P.barriers > 1 end

-- One iteration as a function, which returns 1 at a fault.
function Text:iteration(P, name)
  local indices = list_of(#self.unit.dimensions, function(d) return "i64 t" .. d end)
  local lines = append({ "int late_fault = 0;" }, emit.with_totals(self.unit, emit.body(P, self:private_arrays(P))))
  append(lines, { "if (late_fault) TS_STOP(late_fault, 0, 0);", "return 0;" })
  local signature = "TS_HELPER int %s(TS_INPUTS, %s, ts_slot *totals, ts_watch *watch)"
  return self:define(signature:format(name, table.concat(indices, ", ")), lines)
end

-- Short straight code runs several iterations at once, so that their loads overlap.
local function unrolling(P)
  local simple = #P.loops == 0 and #P.allocations == 0 and not can_fault(P) and not P:has("atomics")
  return simple and P:total_cost() <= MOST_UNROLLED_COST and #P.unit.dimensions <= 3 and UNROLLED or 1
end

local function plain_kernel(text, programs, facts)
  local unit = text.unit
  local parts = { "#define TS_LEAVE return 1", text:iteration(programs.fast, "fast"), "#if TS_GUARDED" }
  append(parts, { text:iteration(programs.checked, "checked"), "#endif" })
  if unit.totals and not unit.totals[1].op then
    facts.unrolled = 1
    return append(parts, { device_loops.in_order(text, facts) })
  elseif unit.totals then
    local function definer(_, signature, lines) return text:define(signature, lines) end
    append(parts, { emit.start(programs.start, definer), emit.combine(programs.combine, definer) })
  end
  return append(parts, { device_loops.tiled(text, facts) })
end

-- Work items that talk to each other through an array must see each other's writes.
local function is_talked_through(unit, checked, array)
  for _, access in ipairs(checked.accesses) do
    if access.array == array and access.mode ~= "read" and (unit.request.group or access.mode ~= "write") then
      return true
    end
  end
  return false
end

-- Each takes a slot's 8 bytes, of which the low ones come first.
local FIELDS =
  { i64 = "    i64 %s;", double = "    double %s;", ts_term = "    ts_term %s __attribute__((aligned(8)));" }

local function head(text, checked, facts)
  local fields, parameters, inputs, names = {}, {}, {}, {}
  for i, name in ipairs(text.packed) do
    fields[i] = (FIELDS[text.types[name]] or FIELDS.i64):format(name)
  end
  for i, array in ipairs(text.unit.arrays) do
    parameters[i] = (", TS_GLOBAL char *%sbuffer%d"):format(
      is_talked_through(text.unit, checked, array) and "" or "TS_APART ",
      i
    )
    inputs[i], names[i] = (", TS_GLOBAL char *buffer%d"):format(i), ", buffer" .. i
  end
  local far = facts.values_in_buffer
  local lines = append({ "typedef struct {" }, fields[1] and fields or { "    i64 unused;" })
  return append(lines, {
    "} ts_values;",
    ("#define TS_PARAMETERS %s, const ts_layout layout, TS_GLOBAL i64 *record, TS_GLOBAL char *scratch%s"):format(
      far and "TS_GLOBAL const ts_values *given" or "const ts_values given",
      table.concat(parameters)
    ),
    ("#define TS_VALUES %sconst ts_values *const values"):format(far and "TS_GLOBAL " or ""),
    ("#define TS_GIVEN %sgiven"):format(far and "" or "&"),
    "#define TS_INPUTS TS_VALUES, TS_GLOBAL char *scratch" .. table.concat(inputs),
    "#define TS_PASSED values, scratch" .. table.concat(names),
    ("#define TS_OWN_ATOMIC(name) ts_%satomic_##name"):format(text.private_bytes == 0 and "own_" or ""),
    ("#define TS_WATCHED %s\n"):format(facts.fast_can_fault and "1" or "TS_GUARDED"),
  })
end

-- The host's function that fills `values`. An array's slot holds its offset in its buffer.
local function packer(text)
  local lines = {}
  for i, name in ipairs(text.packed) do
    local value = text.arrays[name] and ("slots[%s].i"):format(name:sub(2)) or name
    lines[i] = ("values[%d].%s = %s;"):format(i - 1, text.types[name] == "double" and "f" or "i", value)
  end
  return emit.define(text.unit, "TS_PACK", lines)
end

---@return table facts what ts_device_code in src/parallel/launch.h holds
---@return string packer C text for the host
function device.emit(unit, programs)
  local text, fast, checked = new_text(unit), programs.fast, programs.checked
  local items = product(unit.request.group or { USUAL_GROUP })
  local private_bytes = math.max(bytes_of(fast, "private"), bytes_of(checked, "private"))
  -- A GPU reserves a stack for every thread that it can hold, however small the groups are.
  text.private_bytes = private_bytes * math.max(items, USUAL_GROUP) > LARGEST_PRIVATE_SET and private_bytes or 0
  local facts = {
    fast_can_fault = can_fault(fast),
    unrolled = unrolling(fast),
    private_bytes = text.private_bytes,
    local_bytes = math.max(bytes_of(fast, "local_memory"), bytes_of(checked, "local_memory")),
    total_slots = unit.totals and #reduction.variables(unit, "a") + 1 or 0,
    sites = emit.sites(unit),
  }
  local parts = unit.request.group and device_groups.kernel(text, programs, facts)
    or plain_kernel(text, programs, facts)
  facts.value_count = math.max(#text.packed, 1)
  facts.values_in_buffer = facts.value_count + #unit.arrays > MOST_ARGUMENT_WORDS
  facts.text = table.concat(append(head(text, checked, facts), parts), "\n")
  return facts, packer(text)
end

return device
