-- The loops that take a device's work items over a range, and that reduce what they find. A place
-- counts from 0 along a dimension, and is t1, t2 .. in the text.
local append = require("tessera.tables").append
local list_of = require("tessera.tables").list_of

local device_loops = {}

local function joined(rank, separator, f) return table.concat(list_of(rank, f), separator) end

local function place(d) return "t" .. d end

-- Runs the iteration at the places that `at` gives, in the version that suits it.
local function iterate(rank, at)
  local arguments = ("(TS_PASSED, %s, totals, watch)"):format(joined(rank, ", ", at))
  local inside = joined(rank, " && ", function(d) return ("TS_INSIDE(%d, %s, 0)"):format(d - 1, at(d)) end)
  return ("if (TS_EITHER(%s, fast%s, checked%s)) ts_report(watch);"):format(inside, arguments, arguments)
end

---Declares the places of the dimensions from `first` on, out of one number that counts them all.
function device_loops.unflatten(number, first, rank, name, count)
  local lines, rest = {}, number
  for d = first, rank do
    lines[#lines + 1] = ("i64 %s = %s%s;"):format(name(d), rest, d < rank and " % " .. count(d) or "")
    rest = ("%s / %s"):format(rest, count(d))
  end
  return lines
end

local function count_of(d) return ("layout.count[%d]"):format(d - 1) end

local function product(first, last)
  return joined(last - first + 1, " * ", function(k) return count_of(first + k - 1) end)
end

-- A work item's iterations along the last axis: a group apart in one dimension, so that neighbours
-- read neighbours, and else side by side, so that a stencil finds its operands in registers.
local function tile(rank, last, unrolled, key)
  local function at(d)
    return d == last and (rank == 1 and "(t1 + u * TS_GROUP)" or ("(t%d + u)"):format(d)) or place(d)
  end
  if unrolled == 1 then return { iterate(rank, place) } end
  local reach = (unrolled - 1) .. (rank == 1 and " * TS_GROUP" or "")
  local inside = joined(
    rank,
    " && ",
    function(d) return ("TS_INSIDE(%d, t%d, %s)"):format(d - 1, d, d == last and reach or 0) end
  )
  return {
    ("if (t%d + %s < %s && (!TS_GUARDED || (%s))) {"):format(last, reach, count_of(last), inside),
    "TS_UNROLL",
    ("for (int u = 0; u < %d; u++) fast(TS_PASSED, %s, totals, watch);"):format(unrolled, joined(rank, ", ", at)),
    "} else {",
    "TS_ROLLED",
    ("for (int u = 0; u < %d && %s < %s; u++) {"):format(unrolled, at(last), count_of(last)),
    ("watch->key = %s;"):format(key(at)),
    iterate(rank, at),
    "}",
    "}",
  }
end

-- The group's totals meet in a tree, whose shape is always the same.
local function tree(slots)
  local each = ("for (int n = 0; n < %d; n++)"):format(slots)
  return {
    "for (int apart = TS_GROUP / 2; apart > 0; apart /= 2) {",
    ("if (item >= apart && item < 2 * apart) %s handed[n * TS_GROUP + item] = totals[n].i;"):format(each),
    "TS_BARRIER();",
    "if (item < apart) {",
    ("ts_slot other[%d];"):format(slots),
    each .. " other[n].i = handed[n * TS_GROUP + item + apart];",
    "combine(TS_PASSED, totals, other);",
    "}",
    "}",
    ("if (item == 0) %s record[TS_FAULT_WORDS + ts_group_number() * %d + n] = totals[n].i;"):format(each, slots),
  }
end

local BITS_BELOW = { "0", "(int)layout.shift[0]", "(int)(layout.shift[0] + layout.shift[1])" }

-- Where a work item starts along an axis of the grid, at `each` places a time.
local function start_and_stride(axis, rank, each)
  local below = BITS_BELOW[axis]
  local width = axis == math.min(rank, 3) and ("(TS_GROUP >> %s)"):format(below)
    or ("(1 << (int)layout.shift[%d])"):format(axis - 1)
  local lane = ("(item >> %s & (%s - 1)) * %d"):format(below, width, rank == 1 and 1 or each)
  return {
    ("const i64 from%d = TS_GROUP_ID(%d) * (%s * %d) + %s;"):format(axis, axis - 1, width, each, lane),
    ("const i64 by%d = TS_GROUPS(%d) * (%s * %d);"):format(axis, axis - 1, width, each),
    ("const i64 end%d = %s;"):format(axis, product(axis, axis == 3 and rank or axis)),
  }
end

---The kernel that covers the range with the grid's three axes; the third takes every dimension
---from the third on.
function device_loops.tiled(text, facts)
  local rank, slots = #text.unit.dimensions, facts.total_slots
  local last = math.min(rank, 3)
  local lines = { "const int item = TS_LOCAL_ID(0);" }
  if slots > 0 then
    append(lines, { ("TS_SHARED i64 handed[%d * TS_GROUP];"):format(slots), ("ts_slot totals[%d];"):format(slots) })
  end
  lines[#lines + 1] = slots > 0 and "start(TS_PASSED, totals, 0);" or "ts_slot *const totals = 0;"
  local function counter(axis) return axis == 3 and rank > 3 and "outer" or place(axis) end
  local function key(at, from)
    return joined(last - (from or 1) + 1, " + ", function(k)
      local axis = k + (from or 1) - 1
      return at(axis) .. (axis > 1 and " * " .. product(1, axis - 1) or "")
    end)
  end
  for axis = 1, last do
    append(lines, start_and_stride(axis, rank, axis == last and facts.unrolled or 1))
  end
  -- A work item with nothing to do in a row must not go through all the rows.
  local has_work = joined(last, " && ", function(axis) return ("from%d < end%d"):format(axis, axis) end)
  lines[#lines + 1] = ("if (%s) {"):format(has_work)
  for axis = last, 1, -1 do
    local loop = "for (i64 NAME = from%d; NAME < end%d && TS_WANTED(%s); NAME += by%d) {"
    lines[#lines + 1] = loop:gsub("NAME", counter(axis)):format(axis, axis, key(counter, axis), axis)
    if axis == 3 and rank > 3 then append(lines, device_loops.unflatten("outer", 3, rank, place, count_of)) end
  end
  append(lines, { ("watch->key = %s;"):format(key(counter)), "if (TS_WATCHED && TS_INTERRUPTED) break;" })
  append(lines, tile(rank, last, facts.unrolled, key))
  for _ = 1, last do
    append(lines, { "if (TS_COVERED) break;", "}" })
  end
  lines[#lines + 1] = "}"
  return text:kernel(append(lines, slots > 0 and tree(slots) or {}))
end

---The kernel in which each work item takes a stretch of the range in order, from the totals that it
---finds in the record, and leaves its own there.
function device_loops.in_order(text, facts)
  local rank, slots = #text.unit.dimensions, facts.total_slots
  local each = ("for (int n = 0; n < %d; n++)"):format(slots)
  local lines = {
    ("const i64 begin = TS_GLOBAL_ID(0) * layout.length, end = ts_least(begin + layout.length, %s);"):format(
      product(1, rank)
    ),
    "if (begin >= end) return;",
    ("TS_GLOBAL i64 *const kept = record + TS_FAULT_WORDS + TS_GLOBAL_ID(0) * %d;"):format(slots),
    ("ts_slot totals[%d];"):format(slots),
    each .. " totals[n].i = kept[n];",
  }
  append(lines, device_loops.unflatten("begin", 1, rank, place, count_of))
  append(lines, {
    "for (watch->key = begin; watch->key < end && TS_WANTED(watch->key); watch->key++) {",
    "if (TS_WATCHED && TS_INTERRUPTED) break;",
    iterate(rank, place),
  })
  for d = 1, rank - 1 do
    append(lines, { ("if (++t%d < %s) continue;"):format(d, count_of(d)), ("t%d = 0;"):format(d) })
  end
  append(lines, { ("t%d++;"):format(rank), "}", each .. " kept[n] = totals[n].i;" })
  return text:kernel(lines)
end

return device_loops
