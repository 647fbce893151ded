-- Prints the least time of a step of a 7-point stencil, on arrays with halos or on plain ones.
local ts = require("tessera")

local p = ts.params({ n = 256, steps = 10, kind = "distributed" })
local n, skip = p.n, p.kind == "plain" and 1 or 0
local options = p.kind ~= "plain" and { halo = 1, distributed = true, periodic = p.kind == "periodic" } or {}
local u = ts.rand({ n + 2 * skip, n + 2 * skip, n + 2 * skip }, options)
local v, along = ts.zeros({ like = u }), { 1 + skip, n + skip }
local range = { along, along, along }

local function diffuse(i, j, k, old, new)
  local across = old[i - 1][j][k] + old[i + 1][j][k] + old[i][j - 1][k] + old[i][j + 1][k]
  new[i][j][k] = (across + old[i][j][k - 1] + old[i][j][k + 1] + 2 * old[i][j][k]) / 8
end

local best = math.huge
for _ = 1, 6 do
  local start = ts.time()
  for _ = 1, p.steps do
    ts.parallel_for(range, diffuse, u, v)
    u, v = v, u
  end
  best = math.min(best, (ts.time() - start) / p.steps)
end
print("seconds=" .. best)
