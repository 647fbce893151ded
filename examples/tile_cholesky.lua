-- Cholesky's factorization, written on tiles. It runs unchanged on threads, devices and ranks:
--   tessera examples/tile_cholesky.lua n=4096 tile=256
local ts = require("tessera")
local p = ts.params({ n = 1000, tile = 192 })

local function cholesky(T)
  local blas, input, inout, nt = ts.blas, ts.input, ts.inout, T.tiles[1]
  local solve, square = { side = "right", adjoint = true }, { alpha = -1, beta = 1 }
  local update = { alpha = -1, beta = 1, adjoint_b = true }
  ts.tasks(function(spawn)
    for k = 1, nt do
      spawn(blas.potrf, inout(T:tile(k, k)))
      for j = k + 1, nt do spawn(blas.trsm, input(T:tile(k, k)), inout(T:tile(j, k)), solve) end
      for j = k + 1, nt do
        spawn(blas.herk, input(T:tile(j, k)), inout(T:tile(j, j)), square)
        for i = j + 1, nt do spawn(blas.gemm, input(T:tile(i, k)), input(T:tile(j, k)), inout(T:tile(i, j)), update) end
      end
    end
  end)
end

local T = ts.tile.fromfunction({ p.n, p.n }, function(i, j) return 1 / (1 + math.abs(i - j)) end, { tile = p.tile })
local start = ts.time()
cholesky(T)
local seconds = ts.time() - start
local corner = T:tile(T.tiles[1], T.tiles[2])
local last = corner[corner.shape[1]][corner.shape[2]]
print(("seconds=%.6f gflops=%.1f last=%.15f"):format(seconds, p.n ^ 3 / 3e9 / seconds, last))
