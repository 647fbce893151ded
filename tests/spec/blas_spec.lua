local ratios = require("ratios")
local refuses = require("refuses")
local ts = require("tessera")

local blas, random, multiply, norm, wide = ts.blas, ratios.random, ratios.multiply, ratios.norm, ratios.wide

local function part(a, keeps)
  return ts.where(ts.fromfunction(a.shape, keeps, { dtype = "bool", device = "cpu" }), wide(a), 0)
end

local function lower(i, j) return i >= j end
local function upper(i, j) return i <= j end
local function below(i, j) return i > j end
local function above(i, j) return i < j end

local function eye(n) return ts.eye(n, { device = "cpu" }) end

local function op(a, name) return name and wide(a)[name](wide(a)) or wide(a) end

local function agree(found, expected, dtype, ...)
  ratios.check(ratios.of(found, expected, dtype, math.max(norm(expected), 1), 10), 30, dtype, ...)
end

local function positive(n, dtype)
  local a = random({ n, n }, dtype)
  return ratios.as(multiply(a, op(a, "adjoint")) + eye(n) * n, dtype)
end

local function check_gemm(dtype, m, n, k, op_a, op_b)
  local a, b = random(op_a and { k, m } or { m, k }, dtype, 1), random(op_b and { n, k } or { k, n }, dtype, 2)
  local c, options = random({ m, n }, dtype, 3), { alpha = -2, beta = 0.5 }
  local expected = (multiply(op(a, op_a), op(b, op_b)) * -2 + wide(c) * 0.5):copy()
  if op_a then options[op_a .. "_a"] = true end
  if op_b then options[op_b .. "_b"] = true end
  blas.gemm(a, b, c, options)
  agree(c, expected, dtype, "gemm", m, n, k, op_a, op_b)
end

local function check_update(dtype, name, triangle, flipped)
  local mirror = name == "syrk" and "transpose" or "adjoint"
  local a, c = random(flipped and { 7, 26 } or { 26, 7 }, dtype), positive(26, dtype)
  local left, before = op(a, flipped and mirror), wide(c):copy()
  blas[name](a, c, { alpha = -1, beta = 2, triangle = triangle, [mirror] = flipped })
  local changed, kept = triangle == "lower" and lower or upper, triangle == "lower" and above or below
  local expected = part(before * 2 - multiply(left, op(left, mirror)), changed) + part(before, kept)
  agree(c, expected, dtype, name, triangle, flipped)
end

local function check_triangle(dtype, side, triangle, flip, unit)
  local a, b = positive(9, dtype), random(side == "left" and { 9, 5 } or { 5, 9 }, dtype, 2)
  a = ratios.as(wide(a) / 30, dtype)
  local strict = part(a, triangle == "lower" and below or above)
  local t = op(strict + (unit and eye(9) or wide(a) * eye(9)), flip)
  local options = { side = side, triangle = triangle, unit = unit, alpha = 2 }
  if flip then options[flip] = true end
  local function times(x) return side == "left" and multiply(t, x) or multiply(x, t) end
  local product, x = b:copy(), b:copy()
  blas.trmm(a, product, options)
  blas.trsm(a, x, options)
  agree(product, times(b) * 2, dtype, "trmm", side, triangle, flip, unit)
  agree(times(x), wide(b) * 2, dtype, "trsm", side, triangle, flip, unit)
end

local function check_potrf(dtype, n, triangle)
  local a = positive(n, dtype)
  local f = a:copy()
  blas.potrf(f, { triangle = triangle })
  local l = triangle == "lower" and part(f, lower) or op(part(f, upper), "adjoint")
  agree(multiply(l, op(l, "adjoint")), a, dtype, "potrf", n, triangle)
  local kept = triangle == "lower" and above or below
  assert.equal(0, norm(part(f, kept) - part(a, kept)))
end

local function stack(top, bottom)
  local both = ts.zeros({ #top + #bottom, top.shape[2] }, { dtype = wide(top).dtype, device = "cpu" })
  both:view({ 1, #top }):assign(wide(top))
  both:view({ #top + 1, #both }):assign(wide(bottom))
  return both
end

describe("ts.blas", function()
  it("multiplies, for every type and op", function()
    for _, dtype in ipairs(ratios.TYPES) do
      for _, op_a in ipairs({ false, "transpose", "adjoint" }) do
        for _, op_b in ipairs({ false, "transpose", "adjoint" }) do
          check_gemm(dtype, 19, 27, 5, op_a, op_b)
        end
      end
      check_gemm(dtype, 1, 1, 1)
      check_gemm(dtype, 3, 30, 0)
      check_gemm(dtype, 0, 3, 2)
    end
  end)

  it("ignores what C held if beta is 0, and takes vectors and complex factors", function()
    local y = ts.full(2, 0 / 0)
    blas.gemm(ts.array({ { 1.0, 2 }, { 3, 4 } }), ts.ones(2), y)
    assert.same({ 3, 7 }, y:totable())
    local one, z = ts.ones({ 1, 1 }, { dtype = "c128" }), ts.ones({ 1, 1 }, { dtype = "c128" })
    blas.gemm(one, one, z, { alpha = ts.complex(0, 2), beta = ts.complex(3, 1) })
    assert.equal(ts.complex(3, 3), z[1][1])
  end)

  it("updates, solves with, multiplies by and factors one triangle", function()
    for _, dtype in ipairs(ratios.TYPES) do
      for _, triangle in ipairs({ "lower", "upper" }) do
        for _, flag in ipairs({ false, true }) do
          check_update(dtype, "syrk", triangle, flag)
          check_update(dtype, "herk", triangle, flag)
          for _, flip in ipairs({ false, "transpose", "adjoint" }) do
            check_triangle(dtype, "left", triangle, flip, flag)
            check_triangle(dtype, "right", triangle, flip, flag)
          end
        end
        for _, n in ipairs({ 0, 1, 37 }) do
          check_potrf(dtype, n, triangle)
        end
      end
    end
  end)

  it("does the same on a device #device", function()
    check_gemm("f64", 19, 27, 5, "transpose", false)
    check_update("f64", "syrk", "upper", true)
    check_triangle("f64", "left", "upper", "transpose", true)
    check_potrf("f64", 20, "upper")
    refuses("the pivot in row 2 of A", blas.potrf, ts.array({ { 1.0, 2 }, { 2, 1 } }))
  end)

  it("factors with pivots, and repeats the swaps", function()
    for _, dtype in ipairs(ratios.TYPES) do
      for _, shape in ipairs({ { 21, 21 }, { 30, 7 }, { 7, 30 } }) do
        local a, k = random(shape, dtype), math.min(shape[1], shape[2])
        local f, pivots = a:copy(), ts.zeros(k, { dtype = "i64" })
        blas.getrf(f, pivots)
        blas.laswp(a, pivots)
        local l = part(f, below):view({ 1, shape[1] }, { 1, k }) + eye(shape[1]):view({ 1, shape[1] }, { 1, k })
        agree(multiply(l, part(f, upper):view({ 1, k })), a, dtype, "getrf")
        assert.is_true(ts.abs(l):max() <= math.sqrt(2))
      end
    end
  end)

  it("factors a tile into Q and R, and applies Q from either side", function()
    for _, dtype in ipairs(ratios.TYPES) do
      local a = random({ 13, 9 }, dtype)
      local v, t = a:copy(), ts.zeros({ 4, 9 }, { dtype = dtype })
      local q, right = eye(13):astype(dtype), eye(13):astype(dtype)
      blas.geqrt(v, t)
      blas.unmqr(v, t, q)
      blas.unmqr(v, t, right, { side = "right", adjoint = true })
      ratios.check(ratios.orthogonality(q), 30, dtype)
      agree(multiply(q, part(v, upper)), a, dtype, "geqrt")
      agree(right, op(q, "adjoint"), dtype, "unmqr")
    end
  end)

  it("factors a triangle on top of a tile", function()
    for _, dtype in ipairs(ratios.TYPES) do
      local r, b, t = random({ 6, 6 }, dtype), random({ 11, 6 }, dtype, 2), ts.zeros({ 4, 6 }, { dtype = dtype })
      local before = stack(part(r, upper), b)
      blas.tsqrt(r, b, t)
      local top, bottom = part(r, upper):astype(dtype):copy(), ts.zeros({ 11, 6 }, { dtype = dtype })
      local left, right = top:adjoint():copy(), bottom:adjoint():copy()
      blas.tsmqr(b, t, top, bottom)
      blas.tsmqr(b, t, left, right, { side = "right", adjoint = true })
      agree(stack(top, bottom), before, dtype, "tsqrt")
      agree(stack(left:adjoint(), right:adjoint()), before, dtype, "tsmqr")
    end
  end)

  it("names what is wrong with a call, and writes nothing", function()
    local a, b, c = ts.ones({ 2, 2 }), ts.ones({ 2, 3 }), ts.ones({ 2, 2 })
    refuses("gemm: op(A) must be m by k", blas.gemm, a, b, c)
    refuses("A and C overlap", blas.gemm, c, a, c)
    refuses("C must be an array or a tile, not nil", blas.gemm, a, a)
    refuses("one type, not f64 and f32", blas.gemm, a, a:astype("f32"), c)
    refuses("A must be f64, f32, c128 or c64, not i64", blas.potrf, a:astype("i64"))
    refuses("rows of A must be adjacent", blas.gemm, b:transpose(), a, ts.ones({ 3, 2 }))
    refuses("did you mean 'alpha'", blas.gemm, a, a, c, { alpah = 1 })
    refuses("'alpha' must be a finite number", blas.gemm, a, a, c, { alpha = math.huge })
    refuses("a complex factor needs complex matrices", blas.gemm, a, a, c, { alpha = ts.complex(0, 1) })
    refuses("not both", blas.trsm, a, c, { transpose = true, adjoint = true })
    refuses("it writes A, which is declared as ts.input", blas.potrf, ts.input(c))
    refuses("A must be square", blas.potrf, b)
    refuses("pivot 2 is 3, but A has rows 1 to 2", blas.laswp, c, ts.array({ 2, 3 }, { dtype = "i64" }))
    refuses("T must have a row, and a column for each reflector", blas.geqrt, c, ts.ones({ 2, 1 }))
    assert.same({ { 1, 1 }, { 1, 1 } }, c:totable())
    refuses("column 2 of A is zero", blas.getrf, a, ts.zeros(2, { dtype = "i64" }))
    refuses("the pivot in row 2 of A", blas.potrf, c)
    refuses("the pivot in row 1 of A", blas.potrf, ts.full({ 1, 1 }, 0 / 0))
  end)
end)
