-- y <- alpha x + y, then a dot product. With x[i] = i and y = 1 at the start, the product is
-- alpha n (n + 1) (2n + 1) / 6 + n (n + 1) / 2.
--   tessera examples/axpy.lua [n=1e7 alpha=2.5]
local ts = require("tessera")

local p = ts.params({ n = 1000000, alpha = 2.5 })
local x, y = ts.zeros(p.n), ts.ones(p.n)

ts.parallel_for(p.n, function(i) x[i] = i end)
ts.parallel_for(p.n, function(i, alpha) y[i] = alpha * x[i] + y[i] end, p.alpha)
local dot = ts.parallel_reduce(p.n, function(i) return x[i] * y[i] end)

ts.record({ dot = dot })
