local ratios = require("ratios")
local refuses = require("refuses")
local shell = require("shell")
local ts = require("tessera")

local linalg, random, wide = ts.linalg, ratios.random, ratios.wide

local function check_lu(a, options, ...)
  local F = linalg.lu(a, options)
  local l, u = F:lower(), F:upper()
  ratios.check(ratios.factors(wide(a):take(F:permutation():to("cpu")), l, u), 30, "lu", a.dtype, a.shape[1], ...)
  assert.is_true(l.shape[1] * l.shape[2] == 0 or ts.abs(wide(l)):max() <= 1.42)
  return F
end

local function check_cholesky(a, options, ...)
  local F = linalg.cholesky(a, options)
  ratios.check(ratios.factors(a, F:lower(), F:upper()), 30, "cholesky", a.dtype, a.shape[1], ...)
  return F
end

local function check_solution(a, x, b, ...)
  ratios.check(ratios.solution(a, x, b), 30, "solve", a.dtype, a.shape[1], ...)
end

local function check_all(dtype, n, condition, scale, options)
  local a = ratios.as(ratios.conditioned(n, dtype, condition) * scale, dtype)
  local spd = ratios.as(ratios.conditioned(n, dtype, condition, true) * scale, dtype)
  local b = ratios.as(ratios.multiply(a, random({ n, 3 }, dtype)), dtype)
  check_solution(a, check_lu(a, options, condition, scale):solve(b), b, condition, scale)
  check_solution(a, linalg.solve(a, b, options), b, condition, scale)
  b = ratios.as(ratios.multiply(spd, random({ n, 1 }, dtype)), dtype)
  check_solution(spd, check_cholesky(spd, options, condition, scale):solve(b), b, condition, scale)
end

describe("lu, cholesky and solve", function()
  it("meet LAPACK's ratios over types, sizes and conditioning", function()
    for _, dtype in ipairs(ratios.TYPES) do
      local worst = 0.1 / ratios.EPSILON[dtype]
      for _, n in ipairs({ 0, 1, 2, 3, 5, 16, 50, 101 }) do
        for _, condition in ipairs({ 2, math.sqrt(worst), worst }) do
          check_all(dtype, n, condition, 1)
          check_all(dtype, n, condition, 1, { tile = 26 })
        end
      end
      check_all(dtype, 330, 100, 1)
    end
  end)

  it("meet them near overflow and underflow", function()
    for _, dtype in ipairs(ratios.TYPES) do
      for _, scale in ipairs(ratios.EPSILON[dtype] < 1e-10 and { 1e306, 1e-304 } or { 1e37, 1e-35 }) do
        check_all(dtype, 30, 10, scale)
        check_all(dtype, 30, 10, scale, { tile = 8 })
      end
    end
    local big = ts.array({ { 1, 1 }, { -1, 1 } }) * 1.5e308
    assert.near(0, ts.norm(linalg.solve(big, { 1.5e308, 0 }) - 0.5), 1e-15)
    assert.near(0, ts.norm(linalg.solve({ { 2e-320, 0 }, { 0, 4e-320 } }, { 2e-320, 4e-320 }) - 1), 1e-15)
    assert.near(0, ts.norm(linalg.solve({ { 1e300, 0 }, { 0, 1e-300 } }, { 1e300, 1e-300 }) - 1), 1e-15)
  end)

  it("keep narrow storage, with single-precision arithmetic", function()
    for _, dtype in ipairs({ "f16", "bf16" }) do
      check_all(dtype, 40, 4, 1)
      check_all(dtype, 40, 4, 1, { tile = 16 })
      assert.equal(dtype, linalg.solve(ts.eye(3):astype(dtype), ts.ones(3):astype(dtype)).dtype)
    end
  end)

  it("answer a right-hand side of another type or shape", function()
    local a = ratios.conditioned(40, "f64", 10, true)
    local z, many = random({ 40, 2 }, "c128"), random({ 40, 3000 }, "f64")
    for _, F in ipairs({ linalg.lu(a), linalg.cholesky(a), linalg.lu(a, { tile = 16 }) }) do
      check_solution(a, F:solve(z), z)
      check_solution(a, F:solve(many), many)
      assert.equal("f32", F:solve(random(40, "f32")).dtype)
      assert.same({ 40, 0 }, F:solve(ts.zeros({ 40, 0 })).shape)
    end
    check_solution(a, linalg.solve(a, z), z)
    assert.equal("c128", linalg.lu(random({ 4, 4 }, "c128")):solve(ts.ones(4)).dtype)
  end)

  it("leave their inputs alone, unless told to overwrite", function()
    local a, b = ratios.conditioned(60, "f64", 10, true), random({ 60, 2 }, "f64")
    for _, tile in ipairs({ 16, 60 }) do
      local copy, options = a:copy(), { overwrite = true, tile = tile }
      check_lu(copy, { tile = tile })
      check_cholesky(copy, { tile = tile })
      assert.same(a:totable(), copy:totable())
      check_solution(a, linalg.lu(a:copy(), options):solve(b:copy(), { overwrite = true }), b)
      check_solution(a, linalg.cholesky(a:copy(), options):solve(b), b)
      local x = b:copy()
      assert.equal(x, linalg.solve(copy, x, options))
      check_solution(a, x, b)
    end
  end)

  it("work on tile matrices of any grid #ranks", function()
    for _, rows in ipairs({ 1, ts.mpi.size % 2 == 0 and 2 or ts.mpi.size }) do
      local grid = { rows, ts.mpi.size // rows }
      for _, dtype in ipairs({ "f64", "c64" }) do
        local options = { tile = 12, grid = grid, lookahead = grid[1] }
        local A = ts.tile.from(random({ 53, 53 }, dtype), options)
        local S = ts.tile.from(ratios.as(ratios.conditioned(53, dtype, 100, true), dtype), options)
        local b, B = random(53, dtype), ts.tile.from(random({ 53, 30 }, dtype), { tile = 7 })
        local F = check_lu(A)
        check_solution(A, F:solve(b), b)
        check_solution(A, linalg.solve(A, B), B)
        check_solution(S, check_cholesky(S):solve(B), B)
        check_solution(A, linalg.inv(A), ts.eye(53))
        assert.same({ { 5, 5 }, grid, 7 }, { F:upper().tiles, F:upper().grid, F:solve(B).order })
        assert.near(linalg.lu(A:toarray()):logdet(), F:logdet(), 1e-3)
      end
    end
    check_all("f64", 50, 1e6, 1, { tile = 9, distributed = true })
    check_lu(ts.tile.from(random({ 20, 47 }, "f64"), { tile = 8 }))
    check_lu(ts.tile.from(random({ 47, 20 }, "f64"), { tile = 8 }))
  end)

  it("give the same bits on any number of threads, and under a limit on address space #memory", function()
    local code = shell.quote([[local a, L = ts.randn({ 400, 400 }, { seed = 1 }), ts.linalg
      local s = L.matmul(a, a:transpose())
      local top = a:view({ 1, 99 }, {})
      print(("%a %a"):format(L.trmm(top:view({}, { 1, 99 }), top):sum(), L.matmul(a, s[1]):sum()))
      print(("%a %a %a"):format(s:sum(), L.solve(a, s):sum(), L.cholesky(s):solve(a):sum()))]])
    local _, expected = shell.run(("%s --device cpu --threads 1 -e %s"):format(shell.tessera, code))
    assert.matches("^%S*0x", expected)
    local _, found = shell.run(("ulimit -v 1000000; %s --device cpu --threads 3 -e %s"):format(shell.tessera, code))
    assert.equal(expected, found)
  end)

  it("solve large systems in tiles of their own choice #slow", function()
    for _, dtype in ipairs(ratios.TYPES) do
      local n = 1571
      local a, b = random({ n, n }, dtype), random({ n, 1 }, dtype, 2)
      check_solution(a, linalg.solve(a, b), b)
      check_solution(a, linalg.lu(a):solve(random({ n, 100 }, dtype):assign(b)):view({}, { 77, 77 }), b)
      local s = linalg.matmul(a, a:adjoint())
      local twice = ratios.multiply(a, ratios.multiply(a:adjoint(), b))
      ratios.check(ratios.of(ratios.multiply(s, b), twice, dtype, ratios.norm(s), ratios.norm(b)), 30, "matmul", dtype)
      s = (s + ts.eye(n)):astype(dtype)
      check_solution(s, linalg.cholesky(s):solve(b), b)
    end
  end)

  it("work on a device #device #evict", function()
    check_all("f64", 170, 1e4, 1, { tile = 64 })
    local a = random({ 9, 9 }, "f64")
    assert.same({ a.device, a.device }, { linalg.lu(a):upper().device, linalg.solve(a, a).device })
  end)
end)

describe("lu", function()
  it("factors any shape", function()
    local shapes = { { 0, 4 }, { 4, 0 }, { 1, 7 }, { 7, 1 }, { 90, 31 }, { 31, 90 }, { 64, 48 }, { 1500, 150 } }
    for _, shape in ipairs(shapes) do
      check_lu(random(shape, "f64"))
      check_lu(random(shape, "c64"), { tile = 16 })
    end
    check_lu(random({ 70, 70 }, "f64"), { tile = 1 })
  end)

  it("gives determinants and inverses", function()
    local a = { { 1, 2 }, { 3, 4 } }
    assert.near(-2, linalg.det(a), 1e-15)
    assert.near(0, ts.norm(linalg.inv(a) - ts.array({ { -2, 1 }, { 1.5, -0.5 } })), 1e-14)
    assert.same({ 0, 1 }, { linalg.det({ { 1, 2 }, { 2, 4 } }), linalg.det(ts.zeros({ 0, 0 })) })
    assert.near(0, ts.abs(linalg.det(ts.complex(0, ts.array(a))) - 2), 1e-15)
    local size, sign = linalg.lu(ts.eye(301) * -1e300):logdet()
    assert.near(301 * math.log(1e300), size, 1e-9)
    assert.equal(-1, sign)
    assert.near(1, linalg.det({ { 1e300, 0, 0 }, { 0, 1e300, 0 }, { 0, 0, 1e-300 } }) / 1e300, 1e-15)
  end)

  it("names the place where a matrix is at fault #ranks", function()
    local function changed(change)
      local a = random({ 40, 40 }, "f64")
      change(a)
      return ts.tile.from(a, { tile = 9 })
    end
    local zero = changed(function(a) a:view({}, { 23, 23 }):assign(0) end)
    local twin = changed(function(a) a:view({}, { 31, 31 }):assign(a:view({}, { 28, 28 })) end)
    local nan = changed(function(a)
      a[33][12], a[2][30] = 0 / 0, 1 / 0
    end)
    refuses("singular: the pivot of column 23 is zero", linalg.lu, zero)
    refuses("the pivot of column 31 is", linalg.solve, twin, ts.ones(40))
    refuses("entry (33, 12) of the matrix is NaN", linalg.lu, nan)
    refuses("singular", linalg.inv, ts.array({ { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } }) / 7)
    refuses("entry 2 of the right-hand side is NaN", linalg.solve, ts.eye(2), { 1, 0 / 0 })
    refuses("must be square, not 2 by 3", linalg.solve, ts.ones({ 2, 3 }), ts.ones(2))
    refuses("a vector or matrix of 40 rows", linalg.solve, zero, ts.ones(2))
    refuses("overflows", linalg.solve, ts.eye(2) * 1e-200, { 1e200, 1 })
  end)

  it("knows a singular matrix whose pivot rounding has moved off zero", function()
    for _, dtype in ipairs({ "f64", "c64" }) do
      for seed = 1, 30 do
        local n = 2 + seed
        local a = ts.floor(ts.randn({ n, n }, { seed = seed }) * 4):copy()
        local links = ts.abs(a + a:transpose()) + 1
        local laplacian = (ts.eye(n) * links:sum(2) - links):astype(dtype)
        a:view({}, n):assign(a:view({}, 1))
        refuses("singular", linalg.inv, a:astype(dtype))
        refuses("singular", linalg.solve, laplacian, ts.ones(n):astype(dtype))
        refuses(("the pivot of row %d is"):format(n), linalg.cholesky, laplacian)
      end
    end
  end)

  it("tells that from a large condition number, on tiles #ranks #device", function()
    for seed = 1, 4 do
      local a = linalg.matmul(random({ 30, 29 }, "f64", seed), random({ 29, 30 }, "f64", 9))
      refuses("the pivot of column 30", linalg.lu, ts.tile.from(a, { tile = 8 }))
    end
    local hilbert = ts.tile.fromfunction({ 12, 12 }, function(i, j) return 1 / (i + j - 1) end, { tile = 8 })
    for _, factor in ipairs({ linalg.lu, linalg.cholesky }) do
      assert.near(math.log(2.6378e-78), factor(hilbert):logdet(), 0.2)
    end
  end)

  it("gives zero for a solution that underflows", function()
    for _, solve in ipairs({ linalg.solve, linalg.lstsq }) do
      assert.equal(0, solve({ { 1e308 } }, { 1e-320 })[1])
      assert.equal(0, solve({ { 1e300 } }, { 1e-300 })[1])
    end
  end)

  it("does not take bad scaling for singularity", function()
    local scales = ts.fromfunction(30, function(i) return 10.0 ^ (-4 * i) end)
    local a, x = random({ 30, 30 }, "f64"), random({ 30, 1 }, "f64", 2)
    local b = ratios.as(ratios.multiply(a, x), "f64")
    assert.near(0, ts.norm(linalg.solve(a * scales, b * scales) - x), 1e-9)
    assert.near(0, ts.norm(linalg.solve(a * scales:reshape({ 1, 30 }), b) * scales - x), 1e-9)
  end)

  it("survives misuse of its object", function()
    local F = linalg.lu(ts.rand({ 3, 2 }, { seed = 1 }))
    refuses("call it with a colon", F.solve, ts.ones(2))
    refuses("must be square, not 3 by 2", F.solve, F, ts.ones(3))
    getmetatable(F).__gc(F)
    refuses("has been freed", F.lower, F)
  end)
end)

describe("refinement", function()
  it("reaches double precision from single #ranks", function()
    for _, dtype in ipairs({ "f64", "c128" }) do
      for _, scale in ipairs({ 1, 1e-200, 1e200 }) do
        local a, b = ratios.conditioned(70, dtype, 1e3) * scale, random({ 70, 2 }, dtype)
        local x, steps = linalg.solve(scale == 1 and ts.tile.from(a, { tile = 16 }) or a, b, { refine = true })
        check_solution(a, x, b)
        assert.is_true(steps >= 2 and steps <= 6, steps)
      end
    end
  end)

  it("goes back to double precision when it stalls", function()
    local a, b = ratios.conditioned(70, "f64", 1e12), random(70, "f64")
    local x, steps = linalg.solve(a, b, { refine = true })
    check_solution(a, x, b)
    assert.equal(0, steps)
    refuses("singular", linalg.solve, ts.ones({ 5, 5 }), ts.ones(5), { refine = true })
  end)

  it("satisfies each equation on its own scale, as it does by default when large", function()
    local n = 900
    local a = random({ n, n }, "f64") * ts.fromfunction(n, function(i) return 10.0 ^ (i % 13 - 6) end)
    local b = ratios.multiply(a, random({ n, 1 }, "f64", 2))
    local x = linalg.solve(a, b)
    local terms = ratios.multiply(ts.abs(a), ts.abs(x))
    assert.is_true((ts.abs(ratios.multiply(a, x) - b) / terms):max() < 30 * 2 ^ -53)
  end)
end)

describe("a complex Cholesky factorization", function()
  it("needs a Hermitian matrix #ranks", function()
    local a = ts.complex(ts.eye(20), 0)
    a[17][2], a[2][17] = ts.complex(0, 0.5), ts.complex(0, 0.5)
    refuses("not Hermitian: entry (17, 2) is 0+0.5i", linalg.cholesky, ts.tile.from(a, { tile = 6 }))
    a[2][17] = ts.complex(0, -0.5)
    assert.near(math.log(0.75), linalg.cholesky(ts.tile.from(a, { tile = 6 })):logdet(), 1e-15)
    a[17][17] = 0.1
    refuses("the pivot of row 17", linalg.cholesky, ts.tile.from(a, { tile = 6 }))
    a[5][5] = ts.complex(1, 1)
    refuses("entry (5, 5) is 1+1i, which is not real", linalg.cholesky, a)
  end)
end)
