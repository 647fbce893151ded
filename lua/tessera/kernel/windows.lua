-- The indices that a split array takes: its halos, and the window of planes that a piece holds.
-- src/parallel/split_inputs.c fills the slots.
local forms = require("tessera.kernel.forms")

local windows = {}

---The bounds of a split array, in slots that `slot` makes.
function windows.declare(P, a, name, slot)
  if select(3, require("tessera.core.split").facts(a)) then
    P:fail("'%s' is one plane of a split array; pass the array itself, or a copy from :gather()", name)
  end
  local bounds = { halo = a.halo, read = {}, written = {} }
  for axis in ipairs(a.shape) do
    bounds.read[axis], bounds.written[axis] = slot(), slot()
  end
  bounds.window = { read = { slot(), slot() } }
  bounds.window.written = { slot(), slot() }
  bounds.repeats = slot()
  return bounds
end

local function limits(P, extent, reach)
  return P:compute("integer", "1 - $1", reach), P:compute("integer", "$1 + $2", extent, reach)
end

-- The test that the index is in the range, unless the fast version can assume so.
local function test(P, index, low, high)
  if P.fast and forms.of(index) then return P:assume(forms.of(index), low, high) end
  return P:compute("boolean", "($1 >= $2) & ($1 <= $3)", index, low, high)
end

---Checks an index against the array and its halos. `where` names the axis.
function windows.check_index(P, array, axis, index, where)
  local extent, width = array.extents[axis], array.split.halo[axis]
  local inside = test(P, index, limits(P, extent, array.split.read[axis]))
  local halo = width > 0 and (", with a halo of width %d"):format(width) or ""
  if inside then
    P:require(inside, "index %s is out of range: " .. where .. " goes from 1 to %s" .. halo, index, extent)
  end
end

local BEYOND_HALO = "index %%s on the last axis of %s is in another piece, beyond the halo of width %d; make the "
  .. "halo wider or periodic, or read from a:gather()"
local OTHER_PIECE = "index %%s on the last axis of %s is in another piece than the one that runs this iteration; "
  .. "let each iteration write near the planes that it reads, or use a:gather()"
local MIRROR = "index %%s on axis %d of %s is in a periodic halo, which only mirrors the far side; write there instead"

---Checks an element against the piece's window. Returns nil, or else the condition under which the
---access happens: an iteration that runs on several pieces skips what is not this one's.
function windows.check_element(P, array, indices, mode, name)
  local bounds, last = array.split, #indices
  for axis = 1, mode ~= "read" and last or 0 do
    local inside = test(P, indices[axis], limits(P, array.extents[axis], bounds.written[axis]))
    if inside then P:require(inside, MIRROR:format(axis, name), indices[axis]) end
  end
  local inside = test(P, indices[last], table.unpack(bounds.window[mode == "read" and "read" or "written"]))
  if not inside then return nil end
  local message = (mode == "read" and BEYOND_HALO or OTHER_PIECE):format(name, bounds.halo[last])
  P:require(P:compute("boolean", "$1 | ($2 != 0)", inside, bounds.repeats), message, indices[last])
  return inside
end

local function note_uses(statements, uses)
  for _, statement in ipairs(statements) do
    local is_list = type(statement) == "table"
    if is_list then note_uses(statement, uses) end
    for name in (is_list and "" or statement):gmatch("%f[%w_]v%d+") do
      uses[name] = uses[name] or {}
      table.insert(uses[name], statement)
    end
  end
  return uses
end

-- The one store that the variables' values reach, if they reach nothing else.
local function only_store(names, uses, stores)
  local seen, found = {}, nil
  while #names > 0 do
    for _, line in ipairs(uses[table.remove(names)] or {}) do
      local assigned = not line:lower():find("atomic") and line:match("^(v%d+) = [^;]*;$")
      if not assigned and (not stores[line] or found and found ~= stores[line]) then return nil end
      found = stores[line] or found
      if assigned and not seen[assigned] then
        seen[assigned], names[#names + 1] = true, assigned
      end
    end
  end
  return found
end

---Gives each read of a split array that only `feeds` one store to a split array that store. So
---`u[i][0] = u[i][1]` needs plane 1 only on the piece that has plane 0.
function windows.find_feeds(P)
  local stores, uses = {}, nil
  for _, access in ipairs(P.accesses) do
    if access.array.split and access.line then stores[access.line] = access end
  end
  for _, access in ipairs(next(stores) and P.accesses or {}) do
    if access.array.split and access.loaded then
      uses = uses or note_uses(P.statements, {})
      access.feeds = only_store(access.loaded, uses, stores)
    end
  end
end

return windows
