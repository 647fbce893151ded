-- The Gray-Scott reaction, u + 2v -> 3v, with diffusion on a periodic grid. A square of v in the
-- middle grows into a pattern.
--   tessera examples/gray_scott.lua [n=512 steps=20000 feed=0.035 kill=0.065]
local ts = require("tessera")

local p = ts.params({ n = 128, steps = 2000, feed = 0.04, kill = 0.06, diffusion_u = 0.16, diffusion_v = 0.08 })
local n = p.n

local function wrap(i) return (i - 1) % n + 1 end

local function laplacian(a, i, j)
  return a[wrap(i - 1)][j] + a[wrap(i + 1)][j] + a[i][wrap(j - 1)] + a[i][wrap(j + 1)] - 4 * a[i][j]
end

local function step(i, j, old, new)
  local u, v = old.u[i][j], old.v[i][j]
  local reaction = u * v * v
  new.u[i][j] = u + p.diffusion_u * laplacian(old.u, i, j) - reaction + p.feed * (1 - u)
  new.v[i][j] = v + p.diffusion_v * laplacian(old.v, i, j) + reaction - (p.feed + p.kill) * v
end

local function fields() return { u = ts.ones({ n, n }), v = ts.zeros({ n, n }) } end

local now, spare = fields(), fields()
local middle = { 3 * n // 8 + 1, 5 * n // 8 }
ts.parallel_for({ middle, middle }, function(i, j)
  now.u[i][j], now.v[i][j] = 0.5, 0.25
end)

for _ = 1, p.steps do
  ts.parallel_for({ n, n }, step, now, spare)
  now, spare = spare, now
end

ts.record({ mean_u = now.u:mean(), mean_v = now.v:mean(), max_v = now.v:max() })
