-- Sparse matrices whose products and spectra are known.
local assert = require("luassert")
local ts = require("tessera")

local support = {}

-- Collects triplets: add(i, j, value), and then finish(shape, options).
function support.assembly()
  local is, js, values = {}, {}, {}
  local function add(i, j, value) is[#is + 1], js[#js + 1], values[#values + 1] = i, j, value end
  return add, function(shape, options) return ts.sparse(is, js, values, shape, options) end
end

-- The five-point Laplacian on an m by n grid. `wind` makes it unsymmetric.
function support.laplacian(m, n, options, wind)
  local add, finish = support.assembly()
  for k = 1, m * n do
    add(k, k, 4)
    if k % m ~= 0 then add(k, k + 1, (wind or 0) - 1); add(k + 1, k, -(wind or 0) - 1) end
    if k > m then add(k, k - m, -1); add(k - m, k, -1) end
  end
  return finish(m * n, options)
end

-- Its eigenvalues, rising.
function support.spectrum(m, n)
  local values = {}
  for k = 0, m * n - 1 do
    values[k + 1] = 4 - 2 * math.cos((k % m + 1) * math.pi / (m + 1)) - 2 * math.cos((k // m + 1) * math.pi / (n + 1))
  end
  table.sort(values)
  return values
end

-- Small whole numbers, whose sums are exact in any order.
function support.integers(shape, seed, dtype)
  local function part(offset) return ts.floor(9 * ts.rand(shape, { seed = seed + offset })) - 4 end
  return ((dtype or ""):find("^c") and ts.complex(part(0), part(1000)) or part(0)):astype(dtype or "f64")
end

-- A dense matrix with diagonals, scattered entries, and rows that are empty or full.
function support.patchwork(m, n, seed, dtype)
  local pattern = ts.fromfunction({ m, n }, function(i, j)
    if i % 23 == 5 then return 0.0 end
    if i % 29 == 7 or math.abs(i - j) <= 1 or j - i == 11 then return 1.0 end
    return ts.random(seed, i * n + j) < 0.06 and 1.0 or 0.0
  end)
  return (pattern * support.integers({ m, n }, seed, dtype)):astype(dtype or "f64")
end

function support.assert_same(expected, actual, tolerance)
  assert.same(expected.shape, actual.shape)
  assert.near(0, ts.norm(expected:gather() - actual:gather()), tolerance or 0)
end

return support
