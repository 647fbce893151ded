-- Counts normal samples into bins, beside the counts to expect. Many iterations add to one bin, so
-- the addition must be atomic.
--   tessera examples/histogram.lua [n=1e8 bins=32 seed=2]
local ts = require("tessera")

local p = ts.params({ n = 1000000, bins = 16, seed = 1 })
local low, width = -4, 8 / p.bins
local samples = ts.randn(p.n, { seed = p.seed })
local counts = ts.zeros(p.bins, { dtype = "i64" })

ts.parallel_for(p.n, function(i)
  local bin = math.floor((samples[i] - low) / width) + 1
  if bin >= 1 and bin <= #counts then ts.atomic_add(counts, bin, 1) end
end)

local function share_below(x) return ts.erfc(-x / math.sqrt(2)) / 2 end

for bin, count in ipairs(counts) do
  local from, to = low + (bin - 1) * width, low + bin * width
  local expected = p.n * (share_below(to) - share_below(from))
  print(("%6.2f to %5.2f: %9d, expected %11.1f"):format(from, to, count, expected))
end
