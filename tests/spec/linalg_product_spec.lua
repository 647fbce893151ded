local ratios = require("ratios")
local refuses = require("refuses")
local ts = require("tessera")

local linalg, random, norm, wide = ts.linalg, ratios.random, ratios.norm, ratios.wide

local function check_product(a, b, options)
  local c = linalg.matmul(a, b, options)
  local ratio = ratios.of(c, ratios.multiply(a, b), c.dtype, norm(a), norm(b))
  ratios.check(ratio, 30, a.dtype, b.dtype, table.concat(a.shape, "x"), table.concat(b.shape, "x"))
  return c
end

local function triangle_of(a, options)
  local function keeps(i, j)
    if i == j then return not options.unit end
    return (i < j) == (options.triangle == "upper")
  end
  local mask = ts.fromfunction(a.shape, keeps, { dtype = "bool", device = "cpu" })
  local t = ts.where(mask, wide(a), 0) + (options.unit and ts.eye(a.shape[1], { device = "cpu" }) or 0)
  return options.adjoint and t:adjoint() or options.transpose and t:transpose() or t, mask
end

-- The entries that must have no effect are NaN.
local function check_triangle(dtype, n, others, options, wrap)
  local full = wide(random({ n, n }, dtype)) / math.sqrt(n + 1) + 3 * ts.eye(n, { device = "cpu" })
  local t, used = triangle_of(full:astype(dtype), options)
  local a = ratios.as(ts.where(used, full, 0 / 0), dtype)
  local right = options.side == "right"
  local b = random(right and { others, n } or { n, others }, dtype, 2)
  local function times(x) return right and ratios.multiply(x, t) or ratios.multiply(t, x) end
  wrap = wrap or function(x) return x end
  local product, x = linalg.trmm(wrap(a), wrap(b), options), linalg.trsm(wrap(a), wrap(b), options)
  local case = ("%s %d %d %s %s"):format(dtype, n, others, options.side, options.triangle)
  ratios.check(ratios.of(product, times(b), dtype, norm(t), norm(b)), 30, "trmm", case)
  ratios.check(ratios.of(times(x), b, dtype, norm(t), norm(x)), 30, "trsm", case)
end

local function each_variant(visit)
  for variant = 0, 23 do
    visit({
      side = variant % 2 == 0 and "left" or "right",
      triangle = variant // 2 % 2 == 0 and "lower" or "upper",
      unit = variant // 4 % 2 == 1,
      transpose = variant // 8 == 1,
      adjoint = variant // 8 == 2,
    })
  end
end

describe("matmul", function()
  it("matches sums of products for every type and shape", function()
    local shapes =
      { { 0, 3, 2 }, { 3, 0, 2 }, { 1, 1, 1 }, { 7, 5, 1 }, { 1, 9, 4 }, { 37, 29, 53 }, { 150, 131, 140 } }
    for _, dtype in ipairs({ "f64", "f32", "c128", "c64", "f16", "bf16" }) do
      for _, shape in ipairs(shapes) do
        local a, b = random({ shape[1], shape[2] }, dtype), random({ shape[2], shape[3] }, dtype, 2)
        assert.equal(dtype, check_product(a, b).dtype)
        check_product(a, b, { tile = 26 })
      end
    end
  end)

  it("takes views, transposes, lists and mixed types", function()
    local a, b = random({ 60, 50 }, "f64"), random({ 60, 50 }, "c64")
    for _, options in ipairs({ {}, { tile = 25 } }) do
      check_product(a:transpose(), a, options)
      check_product(a, a:transpose(), options)
      check_product(a:view({ 3, 40 }, { 2, 31 }), a:view({ 60, 1, -2 }, {}), options)
      assert.equal("c128", check_product(b:adjoint(), a, options).dtype)
    end
    assert.same({ { 19, 22 }, { 43, 50 } }, linalg.matmul({ { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } }):totable())
    local whole = ts.array({ { 1, 2 } }, { dtype = "i32" })
    assert.equal("f64", linalg.matmul(whole, whole:transpose()).dtype)
    assert.equal("f32", linalg.matmul(whole:astype("f16"), whole:astype("bf16"):transpose()).dtype)
  end)

  it("takes a vector as a row on the left and a column on the right", function()
    local a = { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ 14, 32 }, linalg.matmul(a, { 1, 2, 3 }):totable())
    assert.same({ 9, 12, 15 }, linalg.matmul({ 1, 2 }, a):totable())
    assert.same({ 14, 32 }, linalg.matmul({ 1, 2, 3 }, ts.array(a):transpose()):totable())
    assert.equal(11, linalg.matmul({ 1, 2 }, { 3, 4 }))
    check_product(random({ 900, 700 }, "f64"), random(700, "f64"))
    check_product(random({ 401, 333 }, "c64"):transpose(), random(401, "c64"))
  end)

  it("keeps a matrix of one row a matrix #device", function()
    local b, rows = ts.array({ { 1, 2 }, { 3, 4 }, { 5, 6 } }), ts.array({ { 1, 0, 2 }, { 7, 7, 7 } })
    for _, row in ipairs({ { { 1, 0, 2 } }, ts.array({ 1, 0, 2 }):transpose(), rows:view({ 1, 1 }) }) do
      assert.same({ { 11, 14 } }, ts.linalg.matmul(row, b):totable())
      assert.same({ { 11, 14 } }, ts.linalg.matmul(row, b:transpose():copy():transpose()):totable())
    end
  end)

  it("names shapes that do not match, and options that are wrong", function()
    refuses("the shapes {2, 3} and {2, 3} do not match", linalg.matmul, ts.ones({ 2, 3 }), ts.ones({ 2, 3 }))
    refuses("a vector or matrix is needed", linalg.matmul, ts.ones({ 2, 2, 2 }), ts.ones(2))
    refuses("the second matrix must be an array", linalg.matmul, ts.ones(2))
    refuses("did you mean 'tile'", linalg.matmul, ts.ones(2), ts.ones(2), { tiel = 2 })
    refuses("option 'tile' must be a whole number", linalg.matmul, ts.ones(2), ts.ones(2), { tile = "2" })
    local T = ts.tile.from(ts.eye(4), { tile = 2 })
    T.shape = { 40, 40 }
    refuses("fields have been changed", linalg.matmul, T, T)
  end)

  it("answers on the device of its operands #device #evict", function()
    local a = random({ 210, 190 }, "f64")
    assert.equal(a.device, check_product(a, random({ 190, 200 }, "f64", 2), { tile = 64 }).device)
    check_product(a:transpose(), a, { tile = 64 })
    assert.equal("cpu", linalg.matmul(a:to("cpu"), a:to("cpu"):transpose()).device)
  end)

  it("shares tile matrices and large arrays among the ranks #ranks", function()
    local a, b = random({ 70, 55 }, "c128"), random({ 55, 61 }, "f32", 2)
    local A = ts.tile.from(a, { tile = 16 })
    local C = check_product(A, ts.tile.from(b, { tile = 10, grid = { 1, ts.mpi.size } }))
    assert.same({ { 5, 4 }, A.grid }, { C.tiles, C.grid })
    assert.same({ 70 }, check_product(A, random(55, "f64")).shape)
    check_product(a, b, { tile = 12, distributed = true })
  end)
end)

describe("trsm and trmm", function()
  it("work for every side, triangle, transpose and diagonal", function()
    for _, dtype in ipairs(ratios.TYPES) do
      each_variant(function(options)
        check_triangle(dtype, 13, 5, options)
        options.tile = 25
        check_triangle(dtype, 58, 31, options)
      end)
    end
  end)

  it("share the lines of B among threads, with no tiles", function()
    each_variant(function(options) check_triangle(options.unit and "c64" or "f64", 77, 101, options) end)
    local b = ts.ones({ 77, 101 })
    b[5][99] = 0 / 0
    refuses("entry (5, 99) of B is NaN", linalg.trmm, ts.eye(77), b)
  end)

  it("take any size and narrow storage", function()
    for _, n in ipairs({ 0, 1, 2, 230 }) do
      check_triangle("f64", n, 1, {})
      check_triangle("f64", n, n, { side = "right", triangle = "upper" })
      check_triangle("bf16", n, 3, { transpose = true })
    end
  end)

  it("scale, take vectors, and overwrite only on request", function()
    local l, b = ts.array({ { 2, 0 }, { 1, 4 } }), ts.array({ 2, 9 })
    assert.same({ 3, 6 }, linalg.trsm(l, b, { alpha = 3 }):totable())
    assert.same({ 0, 0 }, linalg.trsm(l, b, { alpha = 0 }):totable())
    assert.same({ 13, 36 }, linalg.trmm(l, b, { side = "right" }):totable())
    local before = b + 0
    assert.equal(b, linalg.trsm(l, b, { overwrite = true }))
    assert.same({ { 1, 2 }, { 2, 9 } }, { b:totable(), before:totable() })
    assert.same({ { 4, 0 }, { 6, 16 } }, linalg.trmm(l, l, { overwrite = true }):totable())
  end)

  it("divide by subnormal numbers", function()
    local tiny = ts.array({ { 2 ^ -1070, 0 }, { 2 ^ -1069, 2 ^ -1071 } })
    assert.same({ { 1, 0 }, { 0, 1 } }, linalg.trsm(tiny, tiny):totable())
  end)

  it("name the place of a fault #ranks", function()
    local function with(i, j, value)
      local a = ts.eye(30)
      a[i][j] = value
      return ts.tile.from(a, { tile = 8 })
    end
    local b = ts.ones({ 30, 2 })
    refuses("singular: entry (19, 19) of the matrix is zero", linalg.trsm, with(19, 19, 0), b)
    refuses("entry (20, 3) of the matrix is NaN", linalg.trsm, with(20, 3, 0 / 0), b)
    refuses("entry (9, 9) of the matrix is infinite", linalg.trsm, with(9, 9, 1 / 0), b)
    refuses("entry (4, 25) of B is infinite", linalg.trmm, ts.eye(30), with(4, 25, 1 / 0))
    refuses("the result overflows f64", linalg.trsm, with(9, 9, 1e-300), b * 1e300)
    refuses("B must have 30 columns", linalg.trsm, ts.eye(30), b, { side = "right" })
    refuses("did you mean 'upper'", linalg.trsm, ts.eye(30), b, { triangle = "uper" })
  end)

  it("work on tile matrices #ranks", function()
    each_variant(function(options)
      check_triangle(
        "c128",
        30,
        options.unit and 27 or 3,
        options,
        function(a) return ts.tile.from(a, { tile = 8 }) end
      )
    end)
  end)

  it("work on a device with complex numbers #device #slow", function()
    check_triangle("c64", 70, 60, { tile = 32, side = "right", triangle = "upper", adjoint = true })
  end)

  it("work on a device #device", function() check_triangle("f64", 150, 140, { tile = 64 }) end)
end)
