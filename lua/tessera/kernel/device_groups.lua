-- Work groups on a device. Its own barrier must be reached by every work item of a group, at one
-- place; a kernel's need not be, by those that have returned, failed or lie beyond the range. So a
-- ts.barrier leaves the body for the one real barrier after it, and the next round resumes there.
local append = require("tessera.tables").append
local device_loops = require("tessera.kernel.device_loops")
local emit = require("tessera.kernel.emit")
local memory = require("tessera.kernel.memory")

local device_groups = {}

-- ts.local_memory lies in the launch's scratch memory, after the private arrays, where the group's
-- own is too small.
local function local_arrays(text, P, facts)
  local pool = "scratch + TS_GROUPS(0) * TS_GROUP * %d + TS_GROUP_ID(0) * %d"
  local lines = { "#if TS_LOCAL_FITS" }
  append(append(lines, text:allocations(P, "local_memory", "TS_SHARED ")), { "#else" })
  append(lines, text:allocations(P, "local_memory", nil, pool:format(facts.private_bytes, facts.local_bytes)))
  return append(lines, { "#endif" })
end

local function clearing(P)
  local lines = {}
  for _, array in ipairs(P.allocations) do
    local clear = "for (int z = item; z < %d; z += TS_GROUP) %s[z] = %s;"
    lines[#lines + 1] = array.space == "local_memory" and clear:format(array.count, array.code, memory.zero(array))
      or nil
  end
  return append(lines, { "TS_BARRIER();" })
end

-- The body, left at each barrier and entered again after it. Device compilers cannot take a jump into
-- the middle of a loop, so the way in passes through the head of each loop around the barrier.
local function resumable(P)
  local statements = emit.flatten(P.statements, {})
  local heads, lines = { { jumps = {} } }, {}
  lines[1] = heads[1].jumps
  for at, line in ipairs(statements) do
    if type(line) == "string" then
      lines[#lines + 1] = line
      lines[#lines + 1] = heads[#heads].at == at and heads[#heads].jumps or nil
    elseif line.opens_loop then
      heads[#heads + 1] = { at = at + 1, label = statements[at + 1]:match("%w+"), jumps = {} }
    elseif line.closes_loop then
      heads[#heads] = nil
    else
      local site, label = P.barriers[line.barrier], "Lresume" .. line.barrier
      for depth, head in ipairs(heads) do
        local inner = heads[depth + 1]
        table.insert(head.jumps, ("if (entry == %d) goto %s;"):format(site, inner and inner.label or label))
      end
      lines[#lines + 1] = ("stop = %d; goto Lend; %s: entry = 0;"):format(site, label)
    end
  end
  return emit.flatten(lines, {})
end

-- From where `stop` says that the iteration waits, to its next barrier or its end.
local function round(P)
  local lines = append({
    "int entry = stop;",
    "stop = 0;",
    "if (entry == 0) goto Lend;",
    "if (TS_WATCHED && (watch->key >= watch->limit || TS_INTERRUPTED)) TS_STOP(TS_INTERRUPTED_SITE, 0, 0);",
  }, resumable(P))
  return append(lines, {
    "if (late_fault) TS_STOP(late_fault, 0, 0);",
    "Lend:;",
    "agreed = ts_meet(votes, &turn, stop, watch->site != 0);",
    #P.barriers > 1
        and "if (stop && agreed > 0 && stop != agreed) watch->site = stop > agreed ? stop : agreed, stop = 0;"
      or nil,
  })
end

local function version(text, P, facts)
  local sizes, inside, stride = text.unit.request.group, {}, 1
  local function groups_along(d) return ("((layout.count[%d] + %d) / %d)"):format(d - 1, sizes[d] - 1, sizes[d]) end
  local lines = append({ "TS_SHARED int votes[6];" }, local_arrays(text, P, facts))
  append(lines, text:private_arrays(P))
  append(
    lines,
    { "const int item = TS_LOCAL_ID(0);", "int turn = 0, agreed = 0;", "if (item == 0) votes[0] = 0, votes[1] = 0;" }
  )
  local counts, places = {}, {}
  for d, size in ipairs(sizes) do
    counts[d], inside[d] = groups_along(d), ("t%d < layout.count[%d]"):format(d, d - 1)
    places[d] = ("const i64 l%d = item / %d %% %d, t%d = g%d * %d + l%d;"):format(d, stride, size, d, d, size, d)
    stride = stride * size
  end
  local loop = "for (i64 group = TS_GROUP_ID(0); group < %s && agreed == 0; group += TS_GROUPS(0)) {"
  lines[#lines + 1] = loop:format(table.concat(counts, " * "))
  append(lines, device_loops.unflatten("group", 1, #sizes, function(d) return "g" .. d end, groups_along))
  append(append(lines, places), emit.declarations(P))
  append(lines, { ("int late_fault = 0, stop = %s ? -1 : 0;"):format(table.concat(inside, " && ")) })
  append(append(lines, { "watch->key = group * TS_GROUP + item;" }), clearing(P))
  append(append(lines, { "do {" }), round(P))
  return text:kernel(append(lines, { "} while (agreed > 0);", "}", "ts_report(watch);" }))
end

---The parts of the kernel's text. A launch is of one version throughout.
function device_groups.kernel(text, programs, facts)
  return {
    "#define TS_LEAVE goto Lend",
    ("#define TS_LOCAL_FITS (%d <= TS_LOCAL_ROOM)"):format(facts.local_bytes),
    "#if TS_LOCAL_FITS",
    "#define TS_GROUP_ATOMIC(name) ts_local_atomic_##name",
    "#else",
    "#define TS_GROUP_ATOMIC(name) ts_atomic_##name",
    "#endif",
    "#if TS_GUARDED",
    version(text, programs.checked, facts),
    "#else",
    version(text, programs.fast, facts),
    "#endif\n",
  }
end

return device_groups
