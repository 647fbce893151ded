-- ts.tile: matrices cut into square tiles.
local check = require("tessera.check")
local core = require("tessera.core.linalg")
local new = require("tessera.core.constructors")

local tile = {}

---@class tessera.TileMatrix
---@field shape integer[]
---@field dtype string
---@field order integer the rows and columns of a whole tile
---@field tiles integer[] how many there are down and across
---@field package entries tessera.Array
local TileMatrix = { __name = "tile matrix" }
TileMatrix.__index = TileMatrix

local function adopt(caller, a, options)
  if #a.shape ~= 2 then check.raise("%s: a matrix is needed, not %s", caller, check.describe(a)) end
  local shape = a.shape
  local order = core.tile_order(caller, math.max(shape[1], shape[2]), options)
  local tiles = { (shape[1] + order - 1) // order, (shape[2] + order - 1) // order }
  return setmetatable({ entries = a, shape = shape, dtype = a.dtype, order = order, tiles = tiles }, TileMatrix)
end

local function check_self(caller, self)
  if getmetatable(self) ~= TileMatrix then check.raise("%s: call it with a colon, as T:%s()", caller, caller) end
end

---A view of tile (i, j). Writing to it changes the matrix.
---@param i integer
---@param j integer
---@return tessera.Array
function TileMatrix:tile(i, j)
  check_self("tile", self)
  local ranges = {}
  for axis = 1, 2 do
    local index = check.value("tile", "a tile's index", (select(axis, i, j)), "integer")
    if index < 1 or index > self.tiles[axis] then
      check.raise("tile: there is no tile (%s, %s) among %d by %d", i, j, self.tiles[1], self.tiles[2])
    end
    ranges[axis] = { (index - 1) * self.order + 1, math.min(index * self.order, self.shape[axis]) }
  end
  return (self.entries:view(ranges[1], ranges[2]))
end

---A copy of the whole matrix.
---@return tessera.Array
function TileMatrix:toarray()
  check_self("toarray", self)
  return (self.entries:copy())
end

function TileMatrix:__tostring()
  local shape, tiles = table.concat(self.shape, " x "), table.concat(self.tiles, " x ")
  return ("%s %s tile matrix, in %s tiles of order %d"):format(shape, self.dtype, tiles, self.order)
end

---A tile matrix with a copy of the array's values.
---@param a tessera.Array
---@param options? { tile: integer? }
---@return tessera.TileMatrix
function tile.from(a, options)
  check.value("tile.from", "the matrix", a, "array")
  return (adopt("tile.from", a:copy(), check.options("tile.from", options, { tile = "integer" })))
end

---A tile matrix whose entry (i, j) is f(i, j).
---@param shape integer[]
---@param f fun(i: integer, j: integer): number
---@param options? { tile: integer?, dtype: string? }
---@return tessera.TileMatrix
function tile.fromfunction(shape, f, options)
  options = check.options("tile.fromfunction", options, { tile = "integer", dtype = "string" })
  return (adopt("tile.fromfunction", new.fromfunction(shape, f, { dtype = options.dtype }), options))
end

---For routines that take either kind of matrix: its entries, its tile order if it has one, and a
---function that puts a result in the same kind.
---@param caller string
---@param what string
---@param value tessera.Array|tessera.TileMatrix|table
---@return tessera.Array entries
---@return integer? order
---@return fun(result: tessera.Array): tessera.Array|tessera.TileMatrix
local function unwrap(caller, what, value)
  if getmetatable(value) == TileMatrix then
    local order = value.order
    return value.entries, order, function(result) return (adopt(caller, result, { tile = order })) end
  end
  check.value(caller, what, value, "array|table")
  local entries = type(value) == "table" and new.array(value) or value
  return entries --[[@as tessera.Array]], nil, function(result) return result end
end

return setmetatable(tile, { __index = { unwrap = unwrap } })
