local refuses = require("refuses")
local ts = require("tessera")

-- AR(1)'s correlations have a known factor, determinant and tridiagonal inverse.
local N, RHO = 101, 0.6
local LOGDET = (N - 1) * math.log(1 - RHO ^ 2)

local function correlation(i, j) return RHO ^ math.abs(i - j) end

local A = ts.fromfunction({ N, N }, correlation)
local LOWER = ts.fromfunction(
  { N, N },
  function(i, j) return j > i and 0 or correlation(i, j) * (j > 1 and math.sqrt(1 - RHO ^ 2) or 1) end
)
local INVERSE = ts.fromfunction({ N, N }, function(i, j)
  local diagonal = (i == 1 or i == N) and 1 or 1 + RHO ^ 2
  return (i == j and diagonal or math.abs(i - j) == 1 and -RHO or 0) / (1 - RHO ^ 2)
end)

local function distance(a, b) return ts.abs(a:astype("f64") - b):max() end

describe("cholesky", function()
  it("matches the closed forms at any tile order", function()
    for _, tile in ipairs({ 1, 7, 48, 100, 101, 500 }) do
      local F = ts.linalg.cholesky(A, { tile = tile })
      assert.near(LOGDET, F:logdet(), 1e-12)
      assert.near(0, distance(F:lower(), LOWER), 1e-15)
      assert.near(0, distance(F:solve(ts.eye(N)), INVERSE), 1e-14)
    end
  end)

  it("is as accurate as each precision allows, and no more #device", function()
    local errors = { f32 = 1e-7, ["10D:90S"] = 3e-8, ["10D:90H"] = 3e-4, ["10d:90b"] = 2e-3, f16 = 4e-4, bf16 = 3e-3 }
    for precision, error in pairs(errors) do
      local F = ts.linalg.cholesky(A, { tile = 12, precision = precision })
      local found = distance(F:lower(), LOWER)
      assert.is_true(found > error / 20 and found < 3 * error, precision .. ": " .. found)
      assert.near(0, distance(F:solve(ts.eye(N)), INVERSE), 50 * error)
    end
  end)

  it("fits any scaling into narrow tiles #device", function()
    local scale = ts.fromfunction(N, function(i) return 10.0 ^ (2 * i - 100) end)
    local scaled = A * scale * scale:reshape({ 1, N })
    local F = ts.linalg.cholesky(scaled, { tile = 12, precision = "10D:90H" })
    assert.near(0, distance(F:lower() / scale, LOWER), 1e-3)
    assert.near(LOGDET + 2 * ts.log(scale):sum(), F:logdet(), 0.01)
  end)

  it("answers in the kind and type that it was given, and leaves its input alone", function()
    local T = ts.tile.from(A:astype("f32"), { tile = 40 })
    local F = ts.linalg.cholesky(T)
    assert.same({ "f32", { 3, 3 }, 1 }, { F:lower().dtype, F:lower().tiles, F.share.f32 })
    assert.near(0, distance(F:lower():toarray(), LOWER), 1e-6)
    assert.equal(0, distance(T:toarray(), A:astype("f32")))
    assert.same({ N }, F:solve(ts.ones(N)).shape)
  end)

  it("solves for more columns than it takes at once, of any size", function()
    local sizes = ts.fromfunction({ 1, 300 }, function(_, j) return 10.0 ^ (j - 301) end)
    local x = ts.linalg.cholesky(A):solve(A:view({}, { 5, 5 }) * sizes)
    assert.near(0, distance(x / sizes, ts.eye(N):view({}, { 5, 5 })), 1e-14)
  end)

  it("takes an empty matrix, lists and integers", function()
    assert.equal(0, ts.linalg.cholesky(ts.zeros({ 0, 0 })):logdet())
    assert.same({ { 2, 0 }, { 1, 3 } }, ts.linalg.cholesky({ { 4, 2 }, { 2, 10 } }):lower():totable())
    assert.near(math.log(9), ts.linalg.cholesky(ts.full({ 1, 1 }, 9, { dtype = "i32" })):logdet(), 1e-15)
  end)

  it("names the place where a matrix is at fault", function()
    local function with(i, j, value)
      local a = A:copy()
      a[i][j] = value
      return a
    end
    refuses("not positive definite: the pivot of row 77", ts.linalg.cholesky, with(77, 77, 0.3), { tile = 16 })
    refuses("not symmetric: entry (90, 3)", ts.linalg.cholesky, with(3, 90, 0.1))
    refuses("entry (3, 90) of the matrix is NaN", ts.linalg.cholesky, with(3, 90, 0 / 0))
    refuses("must be square, not 2 by 3", ts.linalg.cholesky, ts.ones({ 2, 3 }))
    local F = ts.linalg.cholesky(A)
    refuses("a vector or matrix of 101 rows", F.solve, F, ts.ones(3))
  end)
end)

describe("a tile matrix #ranks", function()
  it("has ragged edge tiles that are views", function()
    local T = ts.tile.fromfunction({ 5, 3 }, function(i, j) return 10 * i + j end, { tile = 2 })
    assert.same({ { 3, 2 }, { { 51, 52 } } }, { T.tiles, T:tile(3, 1):totable() })
    T:tile(2, 2)[1][1] = 0
    assert.equal(0, T:toarray()[3][3])
    refuses("there is no tile (4, 1) among 3 by 2", T.tile, T, 4, 1)
    refuses("'tile' must be from 1", ts.tile.from, A, { tile = 0 })
  end)

  it("is symmetric to its rounding or refused, wherever the two entries lie", function()
    local function factor(i, j, below, above)
      local a = A:copy()
      a[i][j], a[j][i] = below, above
      return ts.linalg.cholesky(ts.tile.from(a, { tile = 34 }))
    end
    for _, place in ipairs({ { 35, 1 }, { 68, 34 }, { 101, 2 }, { 100, 67 } }) do
      local i, j = table.unpack(place)
      assert.near(LOGDET, factor(i, j, A[i][j], A[i][j] + 1e-14):logdet(), 1e-12)
      refuses(("not symmetric: entry (%d, %d)"):format(i, j), factor, i, j, 0.1, -0.1)
      refuses("of the matrix is NaN", factor, i, j, 0 / 0, 0 / 0)
    end
  end)
end)
