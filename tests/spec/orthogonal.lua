-- Matrices with known singular values, and LAPACK's tests of QR, the SVD and the eigenproblem.
local assert = require("luassert")
local ratios = require("ratios")
local ts = require("tessera")
local norm1, ROUNDOFF = ratios.norm, ratios.EPSILON

local orthogonal = { TYPES = ratios.TYPES, ROUNDOFF = ROUNDOFF }

local function matmul(a, b) return ts.linalg.matmul(a, b):to("cpu") end
orthogonal.matmul = matmul

-- In double precision; a vector stays one.
local function wide(a) return ratios.wide(a):reshape(a.shape) end
orthogonal.wide = wide

local function ratio(difference, size, count, dtype)
  local zero = 0 * difference
  return ratios.of(difference, zero, dtype, size, count)
end

function orthogonal.below(limit, value, what) ratios.check(value, limit, what) end
local below = orthogonal.below

function orthogonal.random(m, n, dtype, seed) return ratios.random({ m, n }, dtype, seed or 1000 * m + n) end

-- A product of three reflections.
function orthogonal.unitary(n, dtype, seed)
  local q = ts.eye(n, { device = "cpu" })
  for i = 1, 3 do
    local v = wide(orthogonal.random(n, 1, dtype, seed + 2 * i))
    q = q - matmul(matmul(q, v), v:adjoint()) * (2 / ts.norm(v) ^ 2)
  end
  return q
end

-- U diag(values) V^H in double precision, and the columns of U and V that it uses. Without `n`, V is U.
function orthogonal.with_values(values, m, n, dtype)
  local u = orthogonal.unitary(m, dtype, 10):view({}, { 1, #values })
  local v = n and orthogonal.unitary(n, dtype, 20):view({}, { 1, #values }) or u
  return matmul(u * ts.array({ values }, { device = "cpu" }), v:adjoint()), u, v
end

function orthogonal.hermitian(n, dtype)
  local a = orthogonal.random(n, n, dtype)
  return (a + a:adjoint()):astype(dtype)
end

local function describe_case(a, options)
  return ("%s %d x %d, tile %s: "):format(a.dtype, a.shape[1], a.shape[2], options and options.tile)
end

local function check_columns(q, dtype, limit, what)
  below(limit, ratio(matmul(q:adjoint(), q) - ts.eye(q.shape[2], { device = "cpu" }), 1, #q, dtype), what)
end

local function check_sorted(values, sign)
  for i = 2, #values do
    assert.is_true(sign * values[i - 1] <= sign * values[i], "the values are out of order")
  end
end

-- The checks divide by `scale`, a power of two, so as not to overflow themselves.
function orthogonal.check_qr(a, options, scale)
  local f, case, m, n = ts.linalg.qr(a, options), describe_case(a, options), a.shape[1], a.shape[2]
  local q, r, k, entries = f:q(), f:r(), math.min(m, n), wide(a) / (scale or 1)
  assert.same({ { m, k }, { k, n }, a.dtype, a.dtype }, { q.shape, r.shape, q.dtype, r.dtype })
  q, r = wide(q), wide(r) / (scale or 1)
  below(30, ratio(entries - matmul(q, r), norm1(entries), m, a.dtype), case .. "A - Q R")
  check_columns(q, a.dtype, 30, case .. "I - Q^H Q")
  if k > 1 then
    local rows, columns = ts.linspace(1, k, k):reshape({ k, 1 }), ts.linspace(1, n, n):reshape({ 1, n })
    assert.equal(0, ts.abs(r * ts.gt(rows, columns):to("cpu")):max())
  end
  return f
end

local function check_values(expected, values, limit, count, dtype, what)
  if #values == 0 then return end
  local size = ts.abs(expected):max()
  below(limit, ratio((values:to("cpu") - expected:to("cpu")):reshape({ 1, #values }), size, count, dtype), what)
end

function orthogonal.check_svd(a, options, scale, expected)
  local case, m, n = describe_case(a, options), a.shape[1], a.shape[2]
  local k, entries, u, s, vt = math.min(m, n), wide(a) / (scale or 1), ts.linalg.svd(a, options)
  assert.same({ { m, k }, { k }, { k, n }, a.dtype, a.dtype }, { u.shape, s.shape, vt.shape, u.dtype, vt.dtype })
  assert.equal(ts.abs(ts.zeros(1, { dtype = a.dtype })).dtype, s.dtype)
  u, s, vt = wide(u), wide(s) / (scale or 1), wide(vt)
  local difference = entries - matmul(u * s:reshape({ 1, k }), vt)
  below(50, ratio(difference, norm1(entries), math.max(m, n), a.dtype), case .. "A - U S Vt")
  check_columns(u, a.dtype, 50, case .. "I - U^H U")
  check_columns(vt:adjoint(), a.dtype, 50, case .. "I - Vt Vt^H")
  check_sorted(s, -1)
  assert.is_true(k == 0 or s[k] >= 0)
  local alone = wide(ts.linalg.svdvals(a, options)) / (scale or 1)
  check_values(expected or s, alone, 50, math.sqrt(math.max(m, n)), a.dtype, case .. "the values' error")
end

function orthogonal.check_eigh(a, options, scale, expected)
  local case, n = describe_case(a, options), a.shape[1]
  local entries, w, v = wide(a) / (scale or 1), ts.linalg.eigh(a, options)
  assert.same({ { n }, { n, n }, a.dtype }, { w.shape, v.shape, v.dtype })
  w, v = wide(w) / (scale or 1), wide(v)
  local difference = entries - matmul(v * w:reshape({ 1, n }), v:adjoint())
  below(60, ratio(difference, norm1(entries), n, a.dtype), case .. "A - V W V^H")
  check_columns(v, a.dtype, 60, case .. "I - V^H V")
  check_sorted(w, 1)
  local alone = wide(ts.linalg.eigvalsh(a, options)) / (scale or 1)
  check_values(expected or w, alone, 60, math.sqrt(n), a.dtype, case .. "the values' error")
end

-- Lists of n falling values: graded down to rounding, half of them zero, in two clusters, and all but one tiny.
function orthogonal.spectra(n, dtype)
  local eps, lists = ROUNDOFF[dtype], { {}, {}, {}, {} }
  for i = 1, n do
    lists[1][i], lists[2][i] = eps ^ ((i - 1) / (n - 1)), i <= n // 2 and 1 / i or 0
    lists[3][i], lists[4][i] = i <= n // 2 and 1 or 0.5, i == 1 and 1 or eps
  end
  return lists
end

-- Powers of two near underflow and overflow, and where their squares are.
function orthogonal.scales(dtype)
  local exponents = ROUNDOFF[dtype] == 2 ^ -53 and { -1015, -960, -540, 540, 960, 1015 }
    or { -120, -95, -70, 70, 95, 120 }
  for i, exponent in ipairs(exponents) do
    exponents[i] = 2.0 ^ exponent
  end
  return exponents
end

-- The check's own products make fewer tasks than this.
function orthogonal.on_the_device(check, ...)
  local before = ts.device_work().tasks
  check(...)
  assert.is_true(ts.zeros(0).device == "cpu" or ts.device_work().tasks > before + 20)
end

function orthogonal.scaled(a, scale) return (wide(a) * scale):astype(a.dtype) end

function orthogonal.assert_close(expected, actual, tolerance)
  expected, actual = wide(expected), wide(actual)
  assert.same(expected.shape, actual.shape)
  below(tolerance, ts.norm(actual - expected) / math.max(ts.norm(expected), 2 ^ -1022), "the relative error")
end

return orthogonal
