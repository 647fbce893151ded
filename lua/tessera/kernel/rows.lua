-- The loop along a launch's first dimension, which stencils get in a form of their own.
local append = require("tessera.tables").append

local rows = {}

local LONG_ROW = 1000

-- The first write whose address follows from the indices alone and steps along a dense row.
local function row_write(P)
  for _, access in ipairs(P.accesses) do
    local term = access.forms[1] and access.forms[1][1]
    local suits = access.mode == "write" and access.array.unit_axis == 1
    suits = suits and term and term[1].id == 1 and term[2].constant == 1
    for _, index in ipairs(access.indices) do
      suits = suits and (index.recipe or index.uniform)
    end
    if suits then return access end
  end
end

-- Stores to arrays that the kernel does not otherwise use go last, so that no load follows them.
local function stores_last(P, lines)
  local uses, is_late, early, late = {}, {}, {}, {}
  for _, access in ipairs(P.accesses) do
    uses[access.array] = (uses[access.array] or 0) + 1
  end
  for _, access in ipairs(P.accesses) do
    is_late[access.code] = access.mode == "write" and uses[access.array] == 1
  end
  for _, line in ipairs(lines) do
    table.insert(is_late[line:match("^(.-) = ") or ""] and late or early, line)
  end
  return append(early, late)
end

local function row_loop(body, pragma, from, to)
  local lines = { pragma }
  lines[#lines + 1] = ("for (i64 t1 = %s; t1 < %s; t1++) {"):format(from, to)
  return append(append(lines, body), { "}" })
end

-- A stencil's rows seldom start on a cache line, and every 64-byte store would then split across
-- two. So a long row runs in two parts, the second of which starts on a line, and a short one in
-- vectors of half a line.
local function stencil_row(P, pragma, declarations, body, write)
  local lines =
    { ("if (end1 - box[0] >= %d && %s) {"):format(LONG_ROW, P.unit.unshared.code), "const i64 t1 = box[0];" }
  append(lines, declarations)
  for _, v in ipairs(P.variables) do
    lines[#lines + 1] = v.recipe and ("%s = %s;"):format(v.code, v.recipe)
  end
  lines[#lines + 1] = ("const i64 cut = t1 + (-(u64)&%s & 63) / sizeof(double);"):format(write.code)
  append(
    lines,
    { "for (int part = 0; part < 2; part++) {", "const i64 from = part ? cut : t1, to = part ? end1 : cut;" }
  )
  append(append(lines, row_loop(stores_last(P, body), pragma, "from", "to")), { "}", "} else {" })
  return append(append(lines, row_loop(body, pragma .. " simdlen(4)", "box[0]", "end1")), { "}" })
end

-- Straight code on f64 arrays, with little arithmetic for each element.
local function is_stencil(P)
  local cost = P:total_cost()
  local suits = #P.unit.dimensions > 1 and not P.unit.totals and #P.accesses >= 5 and cost <= 5 * #P.accesses
  for _, access in ipairs(P.accesses) do
    suits = suits and access.array.dtype == "f64"
  end
  return suits and P:is_straight()
end

---The lines of the loop around `body`, which starts with the `declarations`.
function rows.loop(P, pragma, declarations, body)
  local write = pragma and is_stencil(P) and row_write(P)
  return write and stencil_row(P, pragma, declarations, body, write) or row_loop(body, pragma, "box[0]", "end1")
end

return rows
