-- The heat equation in a unit cube with cold walls, by explicit steps of a 7-point stencil. The
-- start is the slowest mode, which the exact equation shrinks by exp(-3 pi^2 t).
--   tessera examples/stencil.lua [n=257 steps=1000]
local ts = require("tessera")

local p = ts.params({ n = 65, steps = 200 })
local n, h = p.n, 1 / (p.n - 1)
local rate = 1 / 8 -- dt / h^2; stable up to 1/6
local interior = { { 2, n - 1 }, { 2, n - 1 }, { 2, n - 1 } }

local function wave(i) return math.sin(math.pi * (i - 1) * h) end

local function diffuse(i, j, k, old, new)
  local neighbours = old[i - 1][j][k] + old[i + 1][j][k]
    + old[i][j - 1][k] + old[i][j + 1][k]
    + old[i][j][k - 1] + old[i][j][k + 1]
  new[i][j][k] = old[i][j][k] + rate * (neighbours - 6 * old[i][j][k])
end

local u, spare = ts.zeros({ n, n, n }), ts.zeros({ n, n, n })
ts.parallel_for(interior, function(i, j, k) u[i][j][k] = wave(i) * wave(j) * wave(k) end)
local start = u:norm()

for _ = 1, p.steps do
  ts.parallel_for(interior, diffuse, u, spare)
  u, spare = spare, u
end

local time = p.steps * rate * h ^ 2
ts.record({ time = time, decay = u:norm() / start, exact = math.exp(-3 * math.pi ^ 2 * time) })
