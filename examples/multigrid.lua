-- Poisson's equation in an evenly heated unit cube with cold walls. There is no matrix: the operator
-- is a stencil, and the preconditioner a multigrid V-cycle in f32. Both run where the vectors live.
--   tessera examples/multigrid.lua [n=256 tol=1e-10]
local ts = require("tessera")

local p = ts.params({ n = 64, tol = 1e-8, precision = "f32" })

local function neighbours(u, i, j, k)
  return (u[i - 1][j][k] + u[i + 1][j][k]) + (u[i][j - 1][k] + u[i][j + 1][k]) + (u[i][j][k - 1] + u[i][j][k + 1])
end

local function laplacian(i, j, k, x, y) y[i][j][k] = 6 * x[i][j][k] - neighbours(x, i, j, k) end

-- new = keep old + step (r - A old), on any level. `centre` holds each axis's share of A's diagonal.
local function relax(i, j, k, centre, r, old, new, keep, step)
  local product = (centre[i] + (centre[j] + centre[k])) * old[i][j][k] - neighbours(old, i, j, k)
  new[i][j][k] = keep * old[i][j][k] + step * (r[i][j][k] - product)
end

-- Together, these two steps damp the eigenvalues from 2 to 12, which no coarser grid can see.
local SHORT, LONG = 1 / (7 + 5 * math.sqrt(0.5)), 1 / (7 - 5 * math.sqrt(0.5))

-- A coarse point stands for eight fine ones: two in each of four rows.
local function restrict(i, j, k, fine, coarse)
  local a, b, c = 2 * i, 2 * j, 2 * k
  local function row(y, z) return fine[a - 1][y][z] + fine[a][y][z] end
  coarse[i][j][k] = (row(b - 1, c - 1) + row(b, c - 1) + row(b - 1, c) + row(b, c)) / 2
end

local function prolong(i, j, k, fine, coarse)
  local change = coarse[i][(j + 1) // 2][(k + 1) // 2]
  fine[2 * i - 1][j][k], fine[2 * i][j][k] = fine[2 * i - 1][j][k] + change, fine[2 * i][j][k] + change
end

local function grid(n) return ts.zeros({ n, n, n }, { halo = 1, distributed = true, dtype = "f32" }) end

-- `gap` is the distance from the outermost points to the wall, in this level's spacings.
local function new_level(n, gap)
  local level = { spare = grid(n), centre = ts.full(n, 2) }
  level.centre[1] = 1 + 1 / gap
  level.centre[n] = level.centre[n] + 1 / gap - 1
  if n % 2 == 0 and n > 2 then
    level.r, level.z, level.below = grid(n // 2), grid(n // 2), new_level(n // 2, gap / 2 + 0.25)
  end
  return level
end

local function cycle(level, r, z)
  local n, spare = #r, level.spare
  local function sweep(...) ts.parallel_for({ n, n, n }, relax, level.centre, r, ...) end
  sweep(r, z, SHORT + LONG - SHORT * LONG, SHORT * LONG) -- both steps at once, from z = 0
  if level.below then
    sweep(z, spare, 0.0, 1.0) -- the residual
    ts.parallel_for(level.r.shape, restrict, spare, level.r)
    cycle(level.below, level.r, level.z)
    ts.parallel_for({ n // 2, n, n }, prolong, z, level.z)
  end
  for _ = 1, level.below and 1 or n do
    sweep(z, spare, 1.0, SHORT)
    sweep(spare, z, 1.0, LONG)
  end
end

local n = p.n
local b = ts.full({ n, n, n }, 1 / (n + 1) ^ 2, { halo = 1, distributed = true })

local start = ts.time()
local top = new_level(n, 1)
local u, info = ts.krylov.cg(function(x, y) ts.parallel_for(x.shape, laplacian, x, y) end, b, {
  precond = function(r, z) cycle(top, r, z) end,
  precision = p.precision,
  tol = p.tol,
})
local seconds = ts.time() - start

-- The exact equation gives 0.05621 at the centre.
ts.record({ hottest = u:max(), iterations = info.iterations, residual = info.residual, seconds = seconds })
