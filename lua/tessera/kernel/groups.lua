-- Work groups on a CPU. A group's iterations run as a loop from one barrier to the next, so the body
-- appears once for each place where it can resume. Variables that outlive a barrier are kept in
-- the thread's scratch memory meanwhile.
local memory = require("tessera.kernel.memory")
local values = require("tessera.kernel.values")

local groups = {}

-- For each variable, the first and the last line at which it matters. One that enters a loop
-- matters throughout the loop.
local function lifetimes(lines)
  local first, last, open = {}, {}, {}
  for at, line in ipairs(lines) do
    if type(line) == "string" then
      for name in line:gmatch("%f[%w_]v%d+") do
        first[name], last[name] = first[name] or at, at
      end
    elseif line.opens_loop then
      open[#open + 1] = at
    elseif line.closes_loop then
      local start = table.remove(open)
      for name in pairs(first) do
        if first[name] < start and last[name] > start then last[name] = at end
      end
    end
  end
  return first, last
end

-- Replaces each barrier by saving, leaving, and a label that restores. Returns the variables kept.
local function split_at_barriers(P, statements)
  local first, last = lifetimes(statements)
  local lines, kept, is_kept = {}, {}, {}
  for at, line in ipairs(statements) do
    if type(line) == "string" then
      lines[#lines + 1] = line
    elseif line.barrier then
      local saves, restores = {}, {}
      for _, v in ipairs(P.variables) do
        local exists = (first[v.code] or math.huge) < at
        if exists and v.recipe then
          restores[#restores + 1] = (" %s = %s;"):format(v.code, v.recipe)
        elseif exists and last[v.code] > at then
          saves[#saves + 1] = ("keep->%s[item] = %s; "):format(v.code, v.code)
          restores[#restores + 1] = (" %s = keep->%s[item];"):format(v.code, v.code)
          kept[#kept + 1], is_kept[v] = not is_kept[v] and v or nil, true
        end
      end
      lines[#lines + 1] = ("%sstop = %d; goto Lend;"):format(table.concat(saves), line.barrier)
      lines[#lines + 1] = ("Lresume%d:;%s"):format(line.barrier, table.concat(restores))
    end
  end
  return lines, kept
end

local function scratch_type(P, name, kept, items)
  local fields = { ("int stop[%d];"):format(items) }
  for _, v in ipairs(kept) do
    fields[#fields + 1] = ("%s %s[%d];"):format(values.C_TYPES[v.kind], v.code, items)
  end
  for _, array in ipairs(P.allocations) do
    local copies = array.space == "private" and items or 1
    fields[#fields + 1] = ("_Alignas(64) %s %s[%d];"):format(
      memory.TYPES[array.dtype].c,
      array.code,
      array.count * copies
    )
  end
  local text = "struct %s_scratch {\n    %s\n};\nconst i64 %s_scratch_bytes = sizeof(struct %s_scratch);\n\n"
  return text:format(name, table.concat(fields, "\n    "), name, name)
end

-- The loop over a group's iterations that resumes them at a barrier, or starts them at 0.
-- Unless it is `of_all`, it passes over those that have returned.
local function phase(add, P, entry, of_all, declarations, lines, pragma)
  local sizes, item, stride = P.unit.request.group, {}, 1
  for d, size in ipairs(sizes) do
    item[d], stride = ("l%d * %d"):format(d, stride), stride * size
  end
  add("if (entry == %d%s) {", entry, entry == 0 and "" or of_all and " && all" or P.fast and " && !all" or "")
  for d = #sizes, 1, -1 do
    if d == 1 and pragma and of_all then add("%s", pragma) end
    add("for (i64 l%d = 0; l%d < size%d; l%d++) {", d, d, d, d)
    add("const i64 t%d = g%d * %d + l%d;", d, d, sizes[d], d)
  end
  add("const i64 item = %s;", table.concat(item, " + "))
  add("int stop = 0;")
  for _, array in ipairs(P.allocations) do
    local offset = array.space == "private" and (" + item * %d"):format(array.count) or ""
    add("%s *const %s = keep->%s%s;", memory.TYPES[array.dtype].c, array.code, array.code, offset)
  end
  for _, line in ipairs(declarations) do
    add("%s", line)
  end
  local function labelled(line)
    return (line:gsub("%f[%w_]L(%w+)", ("L%d%s_%%1"):format(entry, of_all and "" or "some")))
  end
  if not of_all then add("if (!keep->stop[item]) continue;") end
  if entry > 0 then add("%s", labelled(("goto Lresume%d;"):format(entry))) end
  for _, line in ipairs(lines) do
    add("%s", labelled(line))
  end
  add("%s", labelled("Lend:;"))
  if #P.barriers > 0 then add("keep->stop[item] = stop;") end
  for _ = 0, #sizes do
    add("}")
  end
end

---The loops over a box's groups, and the declaration of their scratch memory. The fast version is
---given whole groups only.
function groups.loops(P, name, declarations, statements, pragma)
  local out, sizes, items = {}, P.unit.request.group, 1
  local function add(format, ...) out[#out + 1] = format:format(...) end
  local lines, kept = split_at_barriers(P, statements)
  add("struct %s_scratch *const keep = scratch;", name)
  add("static const int sites[] = {0, %s};", table.concat(P.barriers, ", "))
  for d = #sizes, 1, -1 do
    local size = sizes[d]
    items = items * size
    add("for (i64 g%d = box[%d] / %d; g%d * %d < end%d; g%d++) {", d, 2 * d - 2, size, d, size, d, d)
    add("const i64 size%d = %s;", d, P.fast and size or ("ts_least(%d, end%d - g%d * %d)"):format(size, d, d, size))
  end
  for _, array in ipairs(P.allocations) do
    if array.space ~= "private" then add("__builtin_memset(keep->%s, 0, sizeof keep->%s);", array.code, array.code) end
  end
  if not P.fast then add("__builtin_memset(keep->stop, 0, sizeof keep->stop);") end
  add("int entry = 0, all = 1;")
  add("do {")
  for entry = 0, #P.barriers do
    if entry == 0 or P.fast then phase(add, P, entry, true, declarations, lines, pragma) end
    if entry > 0 then phase(add, P, entry, false, declarations, lines, pragma) end
  end
  if #P.barriers > 0 then
    add("entry = ts_next_barrier(keep->stop, %d, &all);", items)
    add("if (entry < 0) TS_STOP(sites[-entry], 0, 0);")
  end
  add("} while (entry);")
  for _ = 1, #sizes do
    add("}")
  end
  return out, scratch_type(P, name, kept, items)
end

return groups
