-- Test matrices and LAPACK's scaled ratios, from element-wise arithmetic on the CPU in double precision.
local ts = require("tessera")

local ratios = { TYPES = { "f64", "f32", "c128", "c64" } }

ratios.EPSILON = { f64 = 2 ^ -53, c128 = 2 ^ -53, f32 = 2 ^ -24, c64 = 2 ^ -24, f16 = 2 ^ -11, bf16 = 2 ^ -8 }

local function is_complex(dtype) return dtype == "c128" or dtype == "c64" end

-- An array or tile matrix as a double-precision matrix on the CPU; a vector becomes a column.
function ratios.wide(a)
  if type(a) == "table" then a = a:toarray() end
  a = a:to("cpu"):astype(is_complex(a.dtype) and "c128" or "f64")
  return #a.shape == 1 and a:reshape({ #a, 1 }) or a
end
local wide = ratios.wide

local function seeded(shape, seed) return ts.randn(shape, { seed = seed, device = "cpu" }) end

-- The value in the type, where new arrays go.
function ratios.as(a, dtype) return a:astype(dtype):to(ts.zeros(0).device) end

-- Normal entries, the same on every rank.
function ratios.random(shape, dtype, seed)
  local a = seeded(shape, seed or 1)
  return ratios.as(is_complex(dtype) and ts.complex(a, seeded(shape, (seed or 1) + 1000)) or a, dtype)
end

function ratios.multiply(a, b)
  a, b = wide(a), wide(b)
  local m, k, n = a.shape[1], a.shape[2], b.shape[2]
  return (a:reshape({ m, k, 1 }) * b:reshape({ 1, k, n })):sum(2):reshape({ m, n })
end

-- The largest sum of a column.
function ratios.norm(a)
  a = wide(a)
  return a.shape[1] * a.shape[2] == 0 and 0 or ts.abs(a):sum(1):max()
end

-- |found - expected| over the product of the units and the type's rounding error.
function ratios.of(found, expected, dtype, ...)
  local ratio = ratios.norm(wide(found) - wide(expected))
  if ratio == 0 then return 0 end
  for _, unit in ipairs({ ... }) do
    ratio = ratio / unit
  end
  return ratio / ratios.EPSILON[dtype]
end

-- Of factors whose product should be a.
function ratios.factors(a, left, right)
  return ratios.of(ratios.multiply(left, right), a, left.dtype, ratios.norm(a), math.max(a.shape[1], a.shape[2]))
end

function ratios.solution(a, x, b)
  return ratios.of(ratios.multiply(a, x), b, x.dtype, ratios.norm(a), ratios.norm(x))
end

function ratios.orthogonality(q)
  local identity = ts.eye(q.shape[2], { device = "cpu" })
  return ratios.of(ratios.multiply(wide(q):adjoint(), q), identity, q.dtype, q.shape[1])
end

-- a times a few random reflections, from the left.
local function reflect(a, dtype, seed)
  for step = 1, 4 do
    local v = wide(ratios.random({ #a, 1 }, dtype, seed + step))
    a = a - v * ratios.multiply(v:adjoint(), a) * (2 / ts.norm(v) ^ 2)
  end
  return a
end

-- Singular values that fall geometrically from 1 to 1 / condition; they are also its eigenvalues if
-- it is `hermitian`. Returns a double-precision matrix on the CPU.
function ratios.conditioned(n, dtype, condition, hermitian)
  local function entry(i, j) return i == j and condition ^ (-(i - 1) / math.max(n - 1, 1)) or 0 end
  local a = ts.fromfunction({ n, n }, entry, { device = "cpu" })
  if n == 0 then return a end
  a = reflect(reflect(a, dtype, 10):adjoint(), dtype, hermitian and 10 or 20)
  return hermitian and (a + a:adjoint()) / 2 or a
end

-- Fails, with the words that say which case it was, unless the ratio is under the limit.
function ratios.check(ratio, limit, ...)
  if ratio < limit then return end
  local words = table.pack(...)
  for i = 1, words.n do
    words[i] = tostring(words[i])
  end
  error(("the ratio is %g, not under %g: %s"):format(ratio, limit, table.concat(words, " ")), 2)
end

return ratios
