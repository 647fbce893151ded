-- ts.tile: matrices cut into square tiles. Each rank keeps its own tiles side by side in `entries`.
local check = require("tessera.check")
local core = require("tessera.core.linalg")
local is_split = require("tessera.core.split").is_split
local new = require("tessera.core.constructors")
local ranks = require("tessera.ranks")

local tile = {}

local WEAK_KEYS = { __mode = "k" }

---@class tessera.TileOptions
---@field tile integer? the order of the tiles
---@field grid integer[]? the rows and columns of ranks
---@field lookahead integer?

---@class tessera.TileMatrix
---@field shape integer[]
---@field dtype string
---@field order integer the rows and columns of a whole tile
---@field tiles integer[] how many there are down and across
---@field grid integer[] the rows and columns of ranks that share the tiles
---@field package entries tessera.Array
---@field package lookahead integer one more than the option, or 0
---@field package birth integer the ranks' count of meetings, by which they tell matrices apart
local TileMatrix = { __name = "tile matrix" }
TileMatrix.__index = TileMatrix

local function wrap(entries, rows, columns, order, grid_rows, grid_columns, lookahead)
  return setmetatable({
    entries = entries,
    shape = { rows, columns },
    dtype = entries and entries.dtype,
    order = order,
    tiles = { (rows + order - 1) // order, (columns + order - 1) // order },
    grid = { math.max(grid_rows, 1), math.max(grid_columns, 1) },
    lookahead = lookahead,
    birth = ranks.meeting_count(),
  }, TileMatrix)
end

-- A tile matrix that has no entries yet.
local function outline(caller, shape, options)
  return wrap(nil, shape[1], shape[2], core.layout(caller, shape[1], shape[2], options))
end

local check_self = check.instances(TileMatrix, "T:%s()")

-- A rank's place on one axis of the grid, from 0.
local function place(self, rank, axis) return axis == 1 and rank // self.grid[2] or rank % self.grid[2] end

-- A tile's range on one axis: in the whole matrix, and in its owner's entries.
local function ranges(self, index, axis)
  local first, own = (index - 1) * self.order, (index - 1) // self.grid[axis] * self.order
  local count = math.min(self.order, self.shape[axis] - first)
  return { first + 1, first + count }, { own + 1, own + count }
end

local function own_shape(self, rank)
  local shape = { 0, 0 }
  for axis = 1, 2 do
    local last = self.tiles[axis] - (self.tiles[axis] - 1 - place(self, rank, axis)) % self.grid[axis]
    if last >= 1 then shape[axis] = select(2, ranges(self, last, axis))[2] end
  end
  return shape
end

-- Calls visit with the views of each tile of a rank: in the whole matrix, and in its entries.
local function pair_tiles(self, rank, whole, entries, visit)
  for j = place(self, rank, 2) + 1, self.tiles[2], self.grid[2] do
    local columns, own_columns = ranges(self, j, 2)
    for i = place(self, rank, 1) + 1, self.tiles[1], self.grid[1] do
      local rows, own_rows = ranges(self, i, 1)
      visit(whole:view(rows, columns), entries:view(own_rows, own_columns))
    end
  end
end

local function check_tile(caller, self, ...)
  check_self(caller, self)
  for axis = 1, 2 do
    local index = check.value(caller, "a tile's index", (select(axis, ...)), "integer")
    if index < 1 or index > self.tiles[axis] then
      local i, j = ...
      check.raise("%s: there is no tile (%s, %s) among %d by %d", caller, i, j, self.tiles[1], self.tiles[2])
    end
  end
end

---The rank that holds tile (i, j).
---@param i integer
---@param j integer
---@return integer
function TileMatrix:owner(i, j)
  check_tile("owner", self, i, j)
  return math.floor((i - 1) % self.grid[1] * self.grid[2] + (j - 1) % self.grid[2])
end

-- The view of a tile that this rank holds.
local function own_tile(self, i, j)
  return (self.entries:view(select(2, ranges(self, i, 1)), (select(2, ranges(self, j, 2)))))
end

-- Under ranks, what stands for a tile in a task, whichever rank holds it.
local function rank_tile(self, i, j)
  local make, owner = require("tessera.core.tasks").rank_tile, self:owner(i, j)
  if owner == ranks.rank then return make(owner, own_tile(self, i, j)) end
  local rows, columns = ranges(self, i, 1), ranges(self, j, 2)
  return make(owner, self.entries, rows[2] - rows[1] + 1, columns[2] - columns[1] + 1, i + j * self.tiles[1])
end

local function shared_tile(self, i, j)
  local owner = self:owner(i, j)
  ranks.meet("tile", i, j, self.shape, self.birth)
  local view = owner == ranks.rank and own_tile(self, i, j) or nil
  local copy = require("tessera.mpi").broadcast(view, owner)
  local known = require("tessera.core.tasks").rank_tiles
  setmetatable(known, WEAK_KEYS)[view or copy] = rank_tile(self, i, j)
  return view or copy
end

-- Inside ts.tasks, the tiles that have been asked for, as remembered[matrix][i][j].
local remembered

local function remember_in(tiles)
  local before = remembered
  remembered = tiles
  return before
end

local function remember(self, i, j)
  local rows = remembered[self] or {}
  remembered[self], rows[i] = rows, rows[i] or {}
  rows[i][j] = (ranks.count == 1 and own_tile or rank_tile)(self, i, j)
  return rows[i][j]
end

---A view of tile (i, j). Writing to it changes the matrix. Under ranks all must ask, and those that
---do not hold it get a copy; but inside ts.tasks nothing is sent, and the tile is only for tasks.
---@param i integer
---@param j integer
---@return tessera.Array
function TileMatrix:tile(i, j)
  local rows = remembered and remembered[self]
  local row = rows and rows[i]
  local known = row and row[j]
  if known then return known end
  check_tile("tile", self, i, j)
  return ((remembered and remember or ranks.count == 1 and own_tile or shared_tile)(self, i, j))
end

---A copy of the whole matrix, on every rank.
---@return tessera.Array
function TileMatrix:toarray()
  check_self("toarray", self)
  if ranks.count == 1 then return (self.entries:copy()) end
  ranks.meet("toarray", self.shape, self.birth)
  local whole = ranks.together(new.zeros, self.shape, { dtype = self.dtype, device = self.entries.device })
  for rank = 0, ranks.count - 1 do
    local entries = require("tessera.mpi").broadcast(self.entries, rank)
    pair_tiles(self, rank, whole, entries, function(to, from) to:assign(from:to(to.device)) end)
  end
  return whole
end

function TileMatrix:__tostring()
  local shape, tiles = table.concat(self.shape, " x "), table.concat(self.tiles, " x ")
  return ("%s %s tile matrix, in %s tiles of order %d"):format(shape, self.dtype, tiles, self.order)
end

local function fill(self, make, ...)
  self.entries = ranks.together(make, ...)
  self.dtype = self.entries.dtype
  return self
end

local function own_part(self, a)
  if ranks.count == 1 then return (a:copy()) end
  local entries = new.zeros(own_shape(self, ranks.rank), { dtype = a.dtype, device = a.device })
  pair_tiles(self, ranks.rank, a, entries, function(from, to) to:assign(from) end)
  return entries
end

---A tile matrix with a copy of the array's values.
---@param a tessera.Array
---@param options? tessera.TileOptions
---@return tessera.TileMatrix
function tile.from(a, options)
  check.value("tile.from", "the matrix", a, "array")
  options = check.options("tile.from", options, { tile = "integer", grid = "table", lookahead = "integer" })
  if #a.shape ~= 2 then check.raise("tile.from: a matrix is needed, not %s", check.describe(a)) end
  if is_split(a) then a = a:gather() end
  ranks.meet("tile.from", a, options)
  local self = outline("tile.from", a.shape, options)
  return (fill(self, own_part, self, a))
end

-- f, taking the indices of this rank's entries.
local function on_own_entries(self, f)
  if ranks.count == 1 then return f end
  local order = self.order
  local top, left = place(self, ranks.rank, 1) * order, place(self, ranks.rank, 2) * order
  local gap_down, gap_across = (self.grid[1] - 1) * order, (self.grid[2] - 1) * order
  return function(i, j) return f(top + i + (i - 1) // order * gap_down, left + j + (j - 1) // order * gap_across) end
end

local function check_shape(caller, shape)
  if type(shape) ~= "table" or #shape ~= 2 then
    check.raise("%s: a matrix is needed, so the shape must list two extents, not %s", caller, check.describe(shape))
  end
  local extents = {}
  for axis = 1, 2 do
    extents[axis] = math.tointeger(check.value(caller, "an extent", shape[axis], "integer"))
    if extents[axis] < 0 or extents[axis] > 1 << 31 then
      check.raise("%s: an extent must be from 0 to 2^31, not %d", caller, extents[axis])
    end
  end
  return extents
end

---A tile matrix whose entry (i, j) is f(i, j). Each rank calls f for its own entries.
---@param shape integer[]
---@param f fun(i: integer, j: integer): number
---@param options? tessera.TileOptions|{ dtype: string? }
---@return tessera.TileMatrix
function tile.fromfunction(shape, f, options)
  local caller, known =
    "tile.fromfunction", { tile = "integer", dtype = "string", grid = "table", lookahead = "integer" }
  options = check.options(caller, options, known)
  check.value(caller, "the entry", f, "function")
  shape = check_shape(caller, shape)
  ranks.meet(caller, shape, options)
  local self = outline(caller, shape, options)
  local own = ranks.count == 1 and shape or own_shape(self, ranks.rank)
  return (fill(self, ranks.with_own_draws, new.fromfunction, own, on_own_entries(self, f), { dtype = options.dtype }))
end

-- For the bindings: the entries of a list or a tile matrix, and the rest of what `wrap` takes.
local function unwrap(caller, what, value)
  if getmetatable(value) == TileMatrix then
    local shape, grid = value.shape, value.grid
    return value.entries, shape[1], shape[2], value.order, grid[1], grid[2], value.lookahead or 0, value.birth or 0
  end
  check.value(caller, what, value, "array|table")
  return (new.array(value))
end

local internal = { wrap = wrap, unwrap = unwrap, own_tile = own_tile, remember_in = remember_in }

return setmetatable(tile, { __index = internal })
