-- Running counters, such as the `k = k + 1` of a flattened index. Once a loop has been compiled they
-- can be seen, and compiling it again with their forms lets the launcher tell its writes apart.
local State = require("tessera.kernel.state")
local forms = require("tessera.kernel.forms")
local values = require("tessera.kernel.values")

local counters = {}

local function writes_blindly(P, first_access)
  for at = first_access, #P.accesses do
    local access = P.accesses[at]
    for axis = 1, access.mode == "write" and #access.array.extents or 0 do
      if not access.forms[axis] then return true end
    end
  end
  return false
end

-- The uniform amount by which `after` exceeds `before`, if it was made from it by additions.
local function gain(P, before, after)
  local total = forms.of(values.ZERO)
  while after.shift do
    total, after = forms.combine(P, total, after.shift.sign, forms.of(after.shift.by)), after.shift.from
    if after == before then return total and total.constant end
  end
end

-- Where that might wrap, the launcher is given a reach too large to claim anything of.
local REACH = "$3 ? -$1 : $2 >= 0 && __builtin_fabs((double)$1 * $2) < 0x1p52 ? $1 * $2 : 1LL << 62"

---The symbols of the counters in a loop that has just been compiled, by register; nil if none would
---help. `entry` is the state before the loop, which makes `last` + 1 passes unless it is `empty`.
function counters.find(P, loop, entry, last, empty)
  local trace, frame, found = loop.trace, loop.frame, {}
  if P.fast or not (trace.back and last.uniform and writes_blindly(P, trace.first_access)) then return nil end
  for _, register in ipairs(State.ordered_keys(entry.contents[frame])) do
    local start = forms.of(entry:get(frame, register))
    local step = start and gain(P, trace.head:get(frame, register), trace.back.state:get(frame, register))
    if step then
      local limit = forms.combine(P, start, values.ONE, forms.of(P:compute("integer", REACH, step, last, empty)))
      found[register] = { a = start, b = limit, m = step }
    end
  end
  return next(found) and found or nil
end

---Gives the counters their forms, at the top of a pass.
function counters.describe(P, frame, found)
  for _, register in ipairs(State.ordered_keys(found)) do
    local counter, v = found[register], P.state:get(frame, register)
    local form = forms.symbol(P, { kind = "loop", a = counter.a, b = counter.b, m = counter.m })
    if v.kind == "integer" then P.state:set(frame, register, { kind = "integer", code = v.code, form = form }) end
  end
end

return counters
