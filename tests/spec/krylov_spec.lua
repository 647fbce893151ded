local refuses = require("refuses")
local shell = require("shell")
local support = require("krylov_support")
local ts = require("tessera")

local krylov, METHODS, residual, diagonal = ts.krylov, support.METHODS, support.residual, support.diagonal

local function is_symmetric(method) return method:find("cg$") ~= nil end

local function grid(n, seed) return ts.rand({ n, n + 3 }, { halo = 1, seed = seed or 1 }) end

for _, method in ipairs(METHODS) do
  local solve = krylov[method]

  describe(method, function()
    it("agrees with LU on real and complex matrices, under each preconditioner and precision", function()
      for _, is_complex in ipairs({ false, true }) do
        local A, b = support.matrix(61, is_complex, is_symmetric(method)), support.noise(61, 2, is_complex)
        local exact, rough = ts.linalg.solve(A, b), ts.linalg.lu(A:astype(is_complex and "c64" or "f32"))
        for _, precond in ipairs({ "none", "jacobi", "chebyshev", rough, ts.linalg.inv(A + ts.eye(61)) }) do
          for _, precision in ipairs({ "f64", "f32" }) do
            local x, info = solve(A, b, { precond = precond, precision = precision, tol = 1e-11 })
            assert.near(0, ts.norm(x - exact) / ts.norm(exact), 1e-9)
            assert.near(residual(A, x, b), info.residual, 1e-14)
            assert.same({ true, "converged", precision }, { info.converged, info.reason, info.precision })
            local history = info.history
            assert.same({ info.iterations + 1, 1, info.residual }, { #history, history[1], history[#history] })
            assert.is_true(info.iterations <= (precond == rough and 4 or 60))
          end
        end
      end
    end)

    it("needs no more iterations than there are distinct eigenvalues", function()
      local d = ts.fromfunction({ 5, 7, 3 }, function(i) return i * i end)
      local x, info = solve(diagonal(d), ts.ones({ 5, 7, 3 }), { tol = 1e-10 })
      assert.equal(5, info.iterations)
      assert.near(0, ts.abs(x * d - 1):max(), 1e-9)
      assert.equal(1, select(2, solve(diagonal(d), d, { precond = "jacobi", diagonal = d })).iterations)
    end)

    it("reaches tol from every precision, and hands the function vectors of that type", function()
      local b, A = grid(21), support.laplacian(0.5, is_symmetric(method) and 0.0 or 0.3)
      for _, precision in ipairs({ "f32", "f16", "bf16" }) do
        local calls = { f64 = 0, f32 = 0, f16 = 0, bf16 = 0 }
        local x, info = solve(function(x, y)
          calls[x.dtype] = calls[x.dtype] + 1
          assert.same({ b.shape, b.halo, x.dtype }, { y.shape, x.halo, y.dtype })
          A(x, y)
        end, b, { precision = precision, tol = 1e-12 })
        assert.is_true(residual(A, x, b) <= 1e-12)
        assert.equal(precision, info.precision)
        assert.is_true(calls[precision] > calls.f64)
      end
    end)

    it("moves up from a precision that cannot hold the matrix", function()
      local d, b = ts.linspace(1, 50, 200), ts.ones(200)
      for _, case in ipairs({ { 1e9, "f16", "f32" }, { 1e60, "bf16", "f64" }, { 1e-60, "f32", "f64" } }) do
        local scaled = d * case[1]
        local A = function(x, y) ts.parallel_for(200, function(i) y[i] = scaled[i] * x[i] end) end
        local x, info = solve(A, b, { precision = case[2] })
        assert.equal(case[3], info.precision)
        assert.is_true(residual(A, x, b) <= 1e-8)
      end
    end)

    it("moves up when the low precision's products are too rough to make headway", function()
      local d, b, seed = ts.linspace(1, 50, 200), ts.ones(200), 0
      local x, info = solve(function(x, y)
        seed = seed + 1
        y:assign(x.dtype == "f64" and d * x or d * x * (1 + 100 * ts.rand(200, { seed = seed })))
      end, b, { precision = "f32", max_iterations = 600 })
      assert.equal("f64", info.precision)
      assert.is_true(residual(diagonal(d), x, b) <= 1e-8)
    end)

    it("takes a zero b, an exact guess, an empty system and any scale of b", function()
      local A, b = support.matrix(30, false, true), support.noise(30, 3)
      local x, info = solve(A, ts.zeros(30), { x0 = b })
      assert.same({ 0, 0, 0, true }, { ts.norm(x), info.iterations, info.residual, info.converged })
      local exact = ts.linalg.solve(A, b)
      x, info = solve(A, b, { x0 = exact })
      assert.same({ exact:totable(), 0 }, { x:totable(), info.iterations })
      assert.equal(0, #solve(diagonal(1), ts.zeros(0)))
      for _, precision in ipairs({ "f64", "f32" }) do
        local usual = select(2, solve(A, b, { precision = precision })).iterations
        for _, scale in ipairs({ 1e60, 1e-60, 1e290, 1e-290 }) do
          x, info = solve(A, b * scale, { precision = precision })
          assert.near(0, ts.norm(x / scale - exact) / ts.norm(exact), 1e-6)
          assert.near(usual, info.iterations, 1)
        end
      end
    end)

    it("stops at the limit with its best x, or raises", function()
      local A, b = support.laplacian(), grid(30)
      refuses("iteration limit) after 7 iterations", solve, A, b, { max_iterations = 7 })
      for _, limit in ipairs({ 0, 1, 25 }) do
        local x, info = solve(A, b, { max_iterations = limit, check = false })
        assert.same({ false, "iteration limit", limit }, { info.converged, info.reason, info.iterations })
        assert.near(residual(A, x, b), info.residual, 1e-12)
        assert.is_true(info.residual <= 1)
      end
    end)

    it("reports stagnation promptly when tol is out of reach", function()
      local A, b = support.laplacian(), grid(12)
      for _, tol in ipairs({ 1e-17, 0 }) do
        local x, info = solve(A, b, { tol = tol, check = false })
        assert.equal("stagnation", info.reason)
        assert.is_true(info.iterations < 400 and residual(A, x, b) < 1e-13)
      end
    end)

    it("reports NaN at once, from b, x0, the operator or the preconditioner", function()
      local d, b, bad, calls = ts.linspace(1, 50, 40), ts.ones(40), ts.ones(40), 0
      bad[17] = 0 / 0
      local function spoiling(x, y)
        calls = calls + 1
        y:assign(calls == 4 and bad or d * x)
      end
      local A = diagonal(d)
      for _, case in ipairs({ { A, bad }, { A, b, x0 = bad }, { spoiling, b }, { A, b, precond = diagonal(bad) } }) do
        local x, info = solve(case[1], case[2], { x0 = case.x0, precond = case.precond, check = false })
        assert.equal("NaN", info.reason)
        assert.is_true(info.iterations <= 3 and ts.all(ts.isfinite(x)))
      end
    end)

    it("does not call a system with no solution solved, and soon gives up", function()
      local _, info = solve(diagonal(ts.linspace(0, 9, 10)), ts.ones(10), { check = false })
      assert.is_false(info.converged)
      assert.is_true(info.iterations < 300 and info.residual >= math.sqrt(0.1) - 1e-12)
    end)
  end)
end

describe("CG", function()
  it("names an indefinite matrix or preconditioner, and solves a negative definite system", function()
    local b, mixed = ts.ones(50), diagonal(ts.linspace(-1, 3, 50))
    for _, precision in ipairs({ "f64", "f32" }) do
      local _, info = krylov.cg(mixed, b, { check = false, precision = precision })
      assert.equal("indefinite matrix", info.reason)
      assert.is_true(info.iterations < 10)
    end
    refuses("indefinite preconditioner", krylov.fpcg, diagonal(ts.linspace(1, 3, 50)), b, { precond = mixed })
    local negative = diagonal(ts.linspace(-3, -1, 50))
    assert.is_true(residual(negative, krylov.cg(negative, b), b) <= 1e-8)
  end)

  it("takes hardly more iterations in f32, since its direction outlives each correction", function()
    local A, b = support.laplacian(), grid(100)
    local _, wide = krylov.cg(A, b, { tol = 1e-10 })
    local _, narrow = krylov.cg(A, b, { tol = 1e-10, precision = "f32" })
    assert.equal("f32", narrow.precision)
    assert.is_true(narrow.iterations <= 1.25 * wide.iterations)
  end)

  it("takes far fewer under Chebyshev, with bounds given or estimated", function()
    local A, b = support.laplacian(), grid(60)
    local plain = select(2, krylov.cg(A, b)).iterations
    for _, options in ipairs({ {}, { diagonal = 4, bounds = { 0.02, 2 }, degree = 8 } }) do
      options.precond = "chebyshev"
      assert.is_true(select(2, krylov.cg(A, b, options)).iterations < plain / 3.5)
    end
  end)
end)

describe("the flexible methods", function()
  it("take an inner solve for their preconditioner", function()
    local A, b = support.laplacian(), grid(40)
    local inner = krylov.plan({ like = b, tol = 0.1 })
    for _, method in ipairs({ "fpcg", "gmres" }) do
      local x, info = krylov[method](A, b, { precond = function(r, z) inner:solve(A, r, { out = z }) end })
      assert.is_true(info.iterations <= 9 and residual(A, x, b) <= 1e-8)
    end
  end)
end)

describe("BiCGStab", function()
  it("names the breakdown that a rotation causes, which GMRES solves", function()
    local A = { { 0, 1 }, { -1, 0 } }
    refuses("(breakdown)", krylov.bicgstab, A, { 1, 0 })
    assert.near(0, ts.norm(krylov.gmres(A, { 1, 0 }) - ts.array({ 0, 1 })), 1e-14)
  end)
end)

describe("GMRES", function()
  it("stagnates on a cyclic shift unless its cycle is as long", function()
    local A = ts.fromfunction({ 70, 70 }, function(i, j) return i == j % 70 + 1 and 1 or 0 end)
    local b = ts.zeros(70)
    b[1] = 1
    local _, info = krylov.gmres(A, b, { check = false })
    assert.is_true(info.reason == "stagnation" and info.iterations <= 150)
    assert.equal(70, select(2, krylov.gmres(A, b, { restart = 1000000 })).iterations)
  end)

  it("keeps its basis orthogonal on a badly conditioned matrix", function()
    local A = diagonal(10 ^ ts.linspace(0, 9, 100))
    assert.is_true(select(2, krylov.gmres(A, ts.ones(100), { restart = 100, tol = 1e-5 })).iterations <= 100)
  end)
end)

describe("a plan", function()
  it("allocates no array in a solve, and no memory that grows with the iterations", function()
    local allocated = require("tessera.core.array").bytes_allocated
    local A, b, x = support.laplacian(), grid(40), grid(40, 2)
    local d, M = grid(40, 3) + 4, support.laplacian(9.0)
    for _, method in ipairs(METHODS) do
      local solver <close> = krylov.plan({ method = method, like = b, precision = "f32", diagonal = d:copy() })
      local _ = d[1][1]
      for _, precond in ipairs({ "none", "jacobi", "chebyshev", M }) do
        local before = allocated()
        assert.equal(x, (solver:solve(A, b, { precond = precond, out = x })))
        assert.equal(before, allocated())
        assert.is_true(residual(A, x, b) <= 1e-8)
      end
    end
  end)

  it("leaves x0 and earlier solutions alone, and outlives a failed solve", function()
    local A, b = support.matrix(20, false, true), ts.ones(20)
    for _, method in ipairs(METHODS) do
      local solver = krylov.plan({ method = method, like = b })
      local first = solver:solve(A, b)
      local kept = first:totable()
      refuses("NaN", solver.solve, solver, diagonal(0 / 0), b)
      assert.near(0, ts.norm(solver:solve(A, 2 * b, { x0 = first }) - 2 * first), 1e-7)
      assert.same(kept, first:totable())
      assert.equal("c128", solver:solve(A, ts.complex(b, b)).dtype)
    end
  end)

  it("checks its preconditioner at once, and lets a solve choose another", function()
    refuses("did you mean 'jacobi'", krylov.plan, { like = ts.ones(2), precond = "jacoby" })
    local solver = krylov.plan({ like = ts.ones(2), precond = "chebyshev", degree = 3 })
    local A, b = { { 2, 0 }, { 0, 5 } }, { 1, 1 }
    assert.equal(1, select(2, solver:solve(A, b, { precond = "jacobi" })).iterations)
    refuses("'degree' does not go with", solver.solve, solver, A, b, { precond = "jacobi", degree = 2 })
  end)

  it("refuses use after closing, from inside itself, or with another shape", function()
    local b = ts.ones(5)
    local solver = krylov.plan({ like = b })
    refuses("in use", solver.solve, solver, function(x, _) solver:solve(diagonal(1), x) end, b)
    refuses("must have the shape {5}, not {6}", solver.solve, solver, diagonal(1), ts.ones(6))
    refuses("colon", solver.solve, diagonal(1), b)
    assert.equal(0.5, solver:solve(function(x, y) solver:close() y:assign(2 * x) end, b)[1])
    solver:close()
    refuses("closed", solver.solve, solver, diagonal(1), b)
  end)
end)

describe("the solvers", function()
  it("take views, lists, narrow and whole numbers, transposes and tile matrices", function()
    local A = support.matrix(40)
    local b = ts.floor(10 * ts.rand({ 3, 40 }, { seed = 1 }))[2]
    for _, given in ipairs({ b, b:totable(), b:astype("i32"), b:astype("f32"), b:astype("f16") }) do
      local x = krylov.gmres(A, given)
      assert.is_true(x.dtype == "f64" and residual(A, x, b) <= 1e-8)
    end
    assert.is_true(residual(A:transpose(), krylov.bicgstab(A:transpose(), b), b) <= 1e-8)
    local tiles = ts.tile.from(A, { tile = 16 })
    assert.is_true(residual(A, krylov.gmres(tiles, b, { precond = "jacobi", precision = "f32" }), b) <= 1e-8)
  end)

  it("take a callable table for A, a tile matrix for b, and any matrix for an incomplete factor", function()
    local rows = { { 2, 1 }, { 1, 2 } }
    local object = setmetatable({ factor = 4 }, { __call = function(self, x, y) y:assign(self.factor * x) end })
    assert.near(0.25, krylov.cg(object, ts.tile.from(ts.ones({ 2, 1 })))[2][1], 1e-15)
    for _, A in ipairs({ rows, ts.tile.from(ts.array(rows)) }) do
      assert.equal(1, select(2, krylov.cg(A, { 1, 2 }, { precond = "ic0" })).iterations)
    end
  end)

  it("take each of the factorizations for a preconditioner, and a list for a guess", function()
    local A, b = support.matrix(12, false, true), support.noise({ 4, 3 }, 1)
    for _, name in ipairs({ "cholesky", "lu", "qr" }) do
      assert.equal(1, select(2, krylov.gmres(A, b, { precond = ts.linalg[name](A) })).iterations)
    end
    assert.equal(0, select(2, krylov.cg({ { 2, 0 }, { 0, 4 } }, { 2, 2 }, { x0 = { 1, 0.5 } })).iterations)
  end)

  it("give the same bits on any number of threads, and solve with each instruction set", function()
    local code = shell.quote([[
      local b, d = ts.rand({ 131, 301 }, { halo = 1, seed = 1 }), ts.rand({ 131, 301 }, { seed = 2 }) + 1
      local function A(x, y)
        ts.parallel_for(x.shape, function(i, j) y[i][j] = 4 * x[i][j] - x[i - 1][j] - x[i + 1][j] end)
      end
      for method, precision in ("cg f16 bicgstab bf16 gmres f32"):gmatch("(%w+) (%w+)") do
        local x, info = ts.krylov[method](A, b, { precond = "jacobi", diagonal = d, precision = precision })
        print(info.precision == precision, ("%a %a"):format(info.residual, x[77][200]))
      end
      local z = ts.krylov.gmres(ts.eye(11) * ts.complex(0, 2), ts.ones(11), { precision = "f32" })
      print(ts.abs(z[11] - ts.complex(0, -0.5)) < 1e-8)]])
    local function run(settings)
      local status, out, err = shell.run(("%s -e %s"):format(settings:format(shell.tessera), code))
      assert.equal(0, status, err)
      assert.not_matches("false", out)
      return out
    end
    assert.equal(run("%s --threads 1"), run("OMP_WAIT_POLICY=passive %s --threads 3"))
    run("TESSERA_KERNELS=avx2 %s --threads 1")
    run("TESSERA_KERNELS=baseline %s --threads 1")
  end)

  it("never take what a function left in y for its product, and name the function", function()
    local b, d = ts.ones(9), ts.linspace(1, 2, 9)
    local function idle(x, _) return d * x end
    local function adding(x, y) y:assign(y + d * x) end
    for _, method in ipairs(METHODS) do
      refuses("A must set every element of y", krylov[method], idle, b)
      refuses("the preconditioner must set every element of y", krylov[method], diagonal(d), b, { precond = idle })
      local x, info = krylov[method](adding, b, { check = false, max_iterations = 200 })
      assert.near(residual(diagonal(d), x, b), info.residual, 1e-12)
    end
  end)

  it("pass on a function's own error", function()
    local token = {}
    local function failing(_, _) error(token) end
    assert.equal(token, select(2, pcall(krylov.cg, failing, ts.ones(3))))
    assert.equal(token, select(2, pcall(krylov.gmres, ts.eye(3), ts.ones(3), { precond = failing })))
  end)

  it("name what is wrong with their arguments", function()
    local A, b = ts.eye(3), ts.ones(3)
    for text, options in pairs({
      ["did you mean 'tol'"] = { tool = 1 },
      ["did you mean 'jacobi'"] = { precond = "jacoby" },
      ["tol must be finite and at least 0"] = { tol = -1 },
      ["max_iterations must be at least 0"] = { max_iterations = -1 },
      ["only for gmres"] = { restart = 5 },
      ["x0 must have the shape {3}"] = { x0 = ts.ones(4) },
      ["'out' must be f64 or c128"] = { out = ts.ones(3, { dtype = "f32" }) },
      ["the preconditioner is of order 2"] = { precond = ts.eye(2) },
      ["the preconditioner must be a matrix or a function"] = { precond = 3 },
      ["degree must be from 1"] = { precond = "chebyshev", degree = 0 },
      ["0 < lower < upper"] = { precond = "chebyshev", bounds = { 2, 1 } },
      ["'degree' does not go with"] = { degree = 3 },
    }) do
      refuses(text, krylov.cg, A, b, options)
    end
    refuses("A is of order 3, but b has 4", krylov.cg, A, ts.ones(4))
    refuses("must be square, not 3 by 2", krylov.cg, ts.ones({ 3, 2 }), b)
    refuses("must be c128", krylov.gmres, A, ts.complex(b, b), { out = b })
    refuses("b must be an array", krylov.cg, A)
    refuses("writes its result into y", krylov.cg, function(x) return x end, b)
    refuses("needs the option 'diagonal'", krylov.cg, diagonal(1), b, { precond = "jacobi" })
    refuses("restart must be at least 1", krylov.gmres, A, b, { restart = 0 })
    refuses("'like' is needed", krylov.plan, {})
  end)
end)
