-- Split arrays to and from files, with no more than a piece or a slab in any rank's memory.
local core = require("tessera.core.split")
local mpi = require("tessera.core.mpi")
local new = require("tessera.core.constructors")
local pieces = require("tessera.split.pieces")
local ranks = require("tessera.ranks")
local stand_in = require("tessera.core.netcdf_write").stand_in

local files = {}

local ELEMENTS_READ_AT_ONCE = 1 << 19

-- While rank 0 writes, the other ranks hand it the slabs that it asks for. This numbers the arrays.
local on_offer

local function ask(number, first, count) mpi.broadcast_text(string.pack("jjj", number, first, count), 0) end

local makers = setmetatable({}, { __mode = "k" })

---Stands for an array that is never whole, in files.write. All ranks call make(first, count) for some of its planes.
function files.made_in_slabs(shape, dtype, make)
  local a = stand_in(new.zeros(1, { dtype = dtype }), shape)
  makers[a] = make
  return a
end

function files.is_made_in_slabs(a) return makers[a] ~= nil end

---Some planes of a split array, or of one of those, for the process that is writing it.
function files.slab(a, first, count)
  if makers[a] then
    ask(on_offer[a], first, count)
    return makers[a](first, count)
  end
  local view = pieces.planes(a, first, count)
  if not (on_offer and a.distributed) then return view:gather() end
  ask(on_offer[a], first, count)
  return core.gather_once(view)
end

-- Rank 0 gets the same failures as these ranks do, and reports them.
local function serve(arrays)
  while true do
    local number, first, count = string.unpack("jjj", mpi.broadcast_text(nil, 0))
    if number == 0 then return end
    local a = arrays[number]
    if makers[a] then
      pcall(makers[a], first, count)
    else
      pcall(core.gather_once, pieces.planes(a, first, count))
    end
  end
end

local function finish_offer()
  on_offer = nil
  ask(0, 0, 0)
end

---Calls write() on rank 0 alone, where it may take slabs of the listed split arrays. The ranks have met.
function files.write(arrays, write)
  return ranks.together(function()
    if ranks.rank > 0 then return serve(arrays) end
    on_offer = {}
    local _ <close> = setmetatable({}, { __close = finish_offer })
    for number, a in ipairs(arrays) do
      on_offer[a] = number
    end
    return write()
  end)
end

local function read_into(a, read)
  local own, firsts = core.pieces(a)
  local are_wide, plane, shape = {}, 1, a.shape
  for axis = 1, #shape - 1 do
    plane = plane * math.max(shape[axis], 1)
  end
  local most = math.max(ELEMENTS_READ_AT_ONCE // plane, 1)
  for i, piece in ipairs(own) do
    local count = pieces.last_extent(piece)
    for done = 0, count - 1, most do
      local slab = pieces.planes(piece, done + 1, math.min(most, count - done))
      local values = read(firsts[i] + done, pieces.last_extent(slab))
      slab:assign(values:reshape(slab.shape))
      are_wide[i] = are_wide[i] or values.dtype == "i64"
    end
  end
  return are_wide
end

---An array with the options of a constructor. Its planes come from read(first, count), as f64 or,
---where that would lose digits, as i64.
function files.read(caller, shape, options, read)
  local blank = require("tessera.split.construct").blank
  local a = blank(caller, shape, options)
  if not core.is_split(a) then return read(1, shape[#shape]):reshape(shape):to(a.device) end
  for _, is_wide in ipairs(core.collect(a, pieces.together(a, caller, read_into, a, read))) do
    if is_wide then
      a = blank(caller, shape, { like = a, dtype = "i64" })
      pieces.together(a, caller, read_into, a, read)
      break
    end
  end
  return a
end

return files
