-- The kernels to time. peers/kernels.c and peers/kernels.py have the same names, sizes and inputs.
-- A case prepares its data and returns the work, which returns a number or its output arrays.
local ts = require("tessera")

local N, SIDE, CUBE, GRID = 20000000, 4000, 256, 3000
local FEW, ROWS, BODIES, PIXELS, MATRICES = N // 4, 1000000, 4096, 1024, 2000000
local SMALL, LAUNCHES = 1000, 10000

local function mix(z)
  z = z * 0x9E3779B97F4A7C15
  z = (z ~ (z >> 32)) * 0xD6E8FEB86659FD93
  return (z ~ (z >> 32)) >> 11
end

local function generate(n, dtype, formula)
  local a = ts.zeros(n, { dtype = dtype })
  ts.parallel_for(n, function(i) a[i] = formula(i) end)
  return a
end

local function uniform(stream)
  return generate(N, "f64", function(i) return mix(i + stream * N) * 2.0 ^ -53 end)
end

local x, y, weights = uniform(0), uniform(1), uniform(2)

local function shaped(a, ...)
  local count = 1
  for _, extent in ipairs({ ... }) do
    count = count * extent
  end
  return a:view({ 1, count }):reshape({ ... })
end

local function inside(n) return { 2, n - 1 } end

local cases = {}

-- The weights make the sum depend on where each value is.
function cases.checksum(...)
  if type(...) == "number" then return ... end
  local sum, used = 0, 0
  for _, output in ipairs({ ... }) do
    local count = 1
    for _, extent in ipairs(output.shape) do
      count = count * extent
    end
    sum = sum + ts.dot(output:reshape(count):astype("f64"), weights:view({ used + 1, used + count }))
    used = used + count
  end
  return sum
end

-- `bytes` is the least traffic to memory, `over_numba` a target, `tolerance` the checksum's, and
-- `peer` the peers' name for the same job.
local function case(name, facts, prepare)
  facts.name, facts.prepare = name, prepare
  cases[#cases + 1] = facts
end

-- The work of one launch, whose kernel takes the output after its indices.
local function filling(out, range, kernel)
  return function()
    ts.parallel_for(range, kernel, out)
    return out
  end
end

case("axpy", { bytes = 24 * N }, function()
  return filling(ts.zeros(N), N, function(i, out) out[i] = out[i] + 2.5 * x[i] end)
end)

case("dot", { bytes = 16 * N }, function()
  return function()
    return ts.parallel_reduce(N, function(i) return x[i] * y[i] end)
  end
end)

case("stencil5", { bytes = 16 * SIDE ^ 2 }, function()
  local a = shaped(x, SIDE, SIDE)
  return filling(ts.zeros({ like = a }), { inside(SIDE), inside(SIDE) }, function(i, j, out)
    out[i][j] = 0.2 * (a[i][j] + a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1])
  end)
end)

case("stencil7", { bytes = 16 * CUBE ^ 3 }, function()
  local a = shaped(x, CUBE, CUBE, CUBE)
  return filling(ts.zeros({ like = a }), { inside(CUBE), inside(CUBE), inside(CUBE) }, function(i, j, k, out)
    local around = a[i - 1][j][k] + a[i + 1][j][k] + a[i][j - 1][k] + a[i][j + 1][k] + a[i][j][k - 1] + a[i][j][k + 1]
    out[i][j][k] = 0.4 * a[i][j][k] + 0.1 * around
  end)
end)

local function gray_scott(range, wrap)
  local u, v = shaped(x, GRID, GRID), shaped(y, GRID, GRID)
  local new_u, new_v = ts.zeros({ like = u }), ts.zeros({ like = v })
  local function laplacian(a, i, j)
    return a[wrap(i - 1)][j] + a[wrap(i + 1)][j] + a[i][wrap(j - 1)] + a[i][wrap(j + 1)] - 4 * a[i][j]
  end
  return function()
    ts.parallel_for({ range, range }, function(i, j)
      local reaction = u[i][j] * v[i][j] * v[i][j]
      new_u[i][j] = u[i][j] + 0.16 * laplacian(u, i, j) - reaction + 0.04 * (1 - u[i][j])
      new_v[i][j] = v[i][j] + 0.08 * laplacian(v, i, j) + reaction - 0.1 * v[i][j]
    end)
    return new_u, new_v
  end
end

case("gray_scott", { bytes = 32 * GRID ^ 2 }, function()
  return gray_scott(inside(GRID), function(i) return i end)
end)

case("gray_scott_periodic", { bytes = 32 * GRID ^ 2 }, function()
  return gray_scott(GRID, function(i) return (i - 1) % GRID + 1 end)
end)

case("exp_log_sin", { over_numba = 4 }, function()
  return filling(ts.zeros(N), N, function(i, out) out[i] = math.exp(-x[i]) * math.log(1 + y[i]) + math.sin(x[i]) end)
end)

case("black_scholes", { over_numba = 4 }, function()
  local strike, rate, volatility = 100, 0.02, 0.3
  local function normal(d) return 0.5 + 0.5 * ts.erf(d * math.sqrt(0.5)) end
  return filling(ts.zeros(FEW), FEW, function(i, out)
    local price, years = 50 + 100 * x[i], 0.25 + 2 * y[i]
    local spread = volatility * math.sqrt(years)
    local d = (math.log(price / strike) + rate * years) / spread + 0.5 * spread
    out[i] = price * normal(d) - strike * math.exp(-rate * years) * normal(d - spread)
  end)
end)

case("launch", { over_numba = 4, launches = LAUNCHES }, function()
  local a, out = shaped(x, SMALL), ts.zeros(SMALL)
  return function()
    for _ = 1, LAUNCHES do
      ts.parallel_for(SMALL, function(i) out[i] = out[i] + 2.5 * a[i] end)
    end
    return out
  end
end)

case("branches", {}, function()
  return filling(ts.zeros(N), N, function(i, out)
    if x[i] < 0.3 then
      out[i] = x[i] * y[i]
    elseif x[i] < 0.7 and y[i] > 0.5 then
      out[i] = math.sqrt(y[i])
    else
      out[i] = 1 - x[i]
    end
  end)
end)

case("gather", {}, function()
  local places = generate(FEW, "i64", function(i) return math.floor(y[i] * N) + 1 end)
  return filling(ts.zeros(FEW), FEW, function(i, out) out[i] = x[places[i]] end)
end)

case("csr", {}, function()
  local starts = generate(ROWS + 1, "i32", function(row) return 8 * (row - 1) + (row - 1) % 5 + 1 end)
  local columns = generate(8 * ROWS, "i32", function(k) return ((k - 1) // 8 + math.floor(y[k] * 2000)) % ROWS + 1 end)
  return filling(ts.zeros(ROWS), ROWS, function(row, out)
    local sum = 0
    for k = starts[row], starts[row + 1] - 1 do
      sum = sum + x[k] * y[columns[k]]
    end
    out[row] = sum
  end)
end)

local function matvec(element)
  return filling(ts.zeros(SIDE), SIDE, function(i, out)
    local sum = 0
    for j = 1, SIDE do
      sum = sum + element(i, j) * y[j]
    end
    out[i] = sum
  end)
end

case("matvec", {}, function()
  local a = shaped(x, SIDE, SIDE)
  return matvec(function(i, j) return a[j][i] end)
end)

-- As a textbook writes it, which strides through a column-major matrix. The peers do not stride.
case("matvec_rows", { peer = "matvec" }, function()
  local a = shaped(x, SIDE, SIDE):transpose():copy()
  return matvec(function(i, j) return a[i][j] end)
end)

case("nbody", {}, function()
  local z = weights
  return filling(ts.zeros(BODIES), BODIES, function(i, out)
    local ax, ay, az = 0, 0, 0
    for j = 1, BODIES do
      local dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
      local squared = dx * dx + dy * dy + dz * dz + 0.01
      local pull = 1 / (squared * math.sqrt(squared))
      ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
    end
    out[i] = math.sqrt(ax * ax + ay * ay + az * az)
  end)
end)

case("polynomial", {}, function()
  local coefficients = shaped(y, 32)
  return filling(ts.zeros(FEW), FEW, function(i, out)
    local value = 0
    for k = 1, #coefficients do
      value = value * x[i] + coefficients[k]
    end
    out[i] = value
  end)
end)

-- Fused products move a few points on the set's edge.
case("mandelbrot", { tolerance = 1e-5 }, function()
  return filling(ts.zeros({ PIXELS, PIXELS }, { dtype = "i32" }), { PIXELS, PIXELS }, function(i, j, out)
    local cr, ci = 3 * i / PIXELS - 2, 3 * j / PIXELS - 1.5
    local re, im, steps = 0, 0, 0
    while steps < 100 and re * re + im * im <= 4 do
      re, im, steps = re * re - im * im + cr, 2 * re * im + ci, steps + 1
    end
    out[i][j] = steps
  end)
end)

case("reduce_2d", {}, function()
  local a = shaped(x, SIDE, SIDE)
  return function()
    return ts.parallel_reduce({ SIDE - 1, SIDE - 1 }, function(i, j)
      return (a[i + 1][j] - a[i][j]) ^ 2 + (a[i][j + 1] - a[i][j]) ^ 2
    end)
  end
end)

case("argmax", {}, function()
  local function larger(a, at_a, b, at_b)
    if b > a then return b, at_b end
    return a, at_a
  end
  return function()
    local _, at = ts.parallel_reduce({ N, op = larger, init = { -math.huge, 0 } }, function(i) return x[i], i end)
    return at
  end
end)

case("moments", {}, function()
  return function()
    local sum, squares, least, most = ts.parallel_reduce({ N, op = { "+", "+", "min", "max" } }, function(i)
      return x[i], x[i] * x[i], x[i], x[i]
    end)
    return (sum + squares) / N + least + most
  end
end)

case("axpy_f32", { tolerance = 1e-6 }, function()
  local a = x:astype("f32")
  return filling(ts.zeros({ like = a }), N, function(i, out) out[i] = out[i] + 2.5 * a[i] end)
end)

case("hash_i32", {}, function()
  local keys = generate(N, "i32", function(i) return math.floor(x[i] * 0x7FFFFFFF) end)
  return filling(ts.zeros({ like = keys }), N, function(i, out)
    local h = (keys[i] ~ (keys[i] >> 16)) * 0x45D9F3B & 0x7FFFFFFF
    h = (h ~ (h >> 16)) * 0x45D9F3B & 0x7FFFFFFF
    out[i] = h ~ (h >> 16)
  end)
end)

case("hash_i64", {}, function()
  return filling(ts.zeros(N, { dtype = "i64" }), N, function(i, out) out[i] = mix(mix(i)) end)
end)

case("blur_u8", {}, function()
  local a = generate(N, "u8", function(i) return math.floor(x[i] * 256) end)
  return filling(ts.zeros({ like = a }), { inside(N) }, function(i, out)
    out[i] = (a[i - 1] + 2 * a[i] + a[i + 1]) // 4
  end)
end)

case("histogram", {}, function()
  return filling(ts.zeros(256, { dtype = "i64" }), FEW, function(i, counts)
    ts.atomic_add(counts, math.floor(x[i] * 256) + 1, 1)
  end)
end)

case("transpose", {}, function()
  local a = shaped(x, SIDE, SIDE)
  return filling(ts.zeros({ like = a }), { SIDE, SIDE }, function(i, j, out) out[i][j] = a[j][i] end)
end)

case("transpose_tiled", {}, function()
  local a = shaped(x, SIDE, SIDE)
  return filling(ts.zeros({ like = a }), { SIDE, SIDE, group = { 32, 32 } }, function(i, j, out)
    local tile = ts.local_memory({ 32, 32 })
    local down, across = ts.local_id(1), ts.local_id(2)
    tile[down][across] = a[i][j]
    ts.barrier()
    out[j - across + down][i - down + across] = tile[across][down]
  end)
end)

-- det(I + A'A) for each of many small matrices.
case("matrices_3x3", {}, function()
  local a = shaped(x, 3, 3, MATRICES)
  return filling(ts.zeros(MATRICES), MATRICES, function(n, out)
    local m = { { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } }
    for i = 1, 3 do
      for j = 1, 3 do
        for k = 1, 3 do
          m[i][j] = m[i][j] + a[k][i][n] * a[k][j][n]
        end
      end
    end
    out[n] = m[1][1] * (m[2][2] * m[3][3] - m[2][3] * m[3][2])
      - m[1][2] * (m[2][1] * m[3][3] - m[2][3] * m[3][1])
      + m[1][3] * (m[2][1] * m[3][2] - m[2][2] * m[3][1])
  end)
end)

case("flattened", { bytes = 16 * SIDE ^ 2, peer = "stencil5" }, function()
  return filling(ts.zeros(SIDE * SIDE), { inside(SIDE), inside(SIDE) }, function(i, j, out)
    local k = i + (j - 1) * SIDE
    out[k] = 0.2 * (x[k] + x[k - 1] + x[k + 1] + x[k - SIDE] + x[k + SIDE])
  end)
end)

case("monte_carlo", {}, function()
  return function()
    return ts.parallel_reduce(FEW, function(i)
      local a, b = ts.random(7, 2 * i), ts.random(7, 2 * i + 1)
      return a * a + b * b < 1 and 1 or 0
    end)
  end
end)

return cases
