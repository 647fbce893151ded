-- A transpose by tiles. Each work group copies a tile into local memory and writes it out turned,
-- so that both matrices are walked down their columns.
--   tessera examples/transpose.lua [rows=4000 columns=3000 tile=16]
local ts = require("tessera")

local p = ts.params({ rows = 1000, columns = 700, tile = 32 })
local rows, columns, size = p.rows, p.columns, p.tile
local a, b = ts.zeros({ rows, columns }), ts.zeros({ columns, rows })
ts.parallel_for({ rows, columns }, function(i, j) a[i][j] = i + rows * (j - 1) end)

-- Iterations read one element and write another, so the groups at the edges must be whole too.
local function whole_tiles(count) return (count + size - 1) // size * size end

ts.parallel_for({ whole_tiles(rows), whole_tiles(columns), group = { size, size } }, function(i, j)
  local tile = ts.local_memory({ size, size })
  local down, across = ts.local_id(1), ts.local_id(2)
  if i <= rows and j <= columns then tile[down][across] = a[i][j] end
  ts.barrier()
  local row, column = j - across + down, i - down + across
  if row <= columns and column <= rows then b[row][column] = tile[across][down] end
end)

-- The elements of a count down its columns, so those of b count along its rows.
ts.record({ top_right = b[1][rows], bottom_left = b[columns][1], mismatches = ts.ne(b, a:transpose()):sum() })
