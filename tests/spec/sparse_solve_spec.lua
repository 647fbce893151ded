-- Sparse matrices in the solvers, and the preconditioners that are made from their entries.
local refuses = require("refuses")
local support = require("sparse_support")
local ts = require("tessera")

local krylov, matmul = ts.krylov, ts.linalg.matmul

local function residual(A, x, b) return ts.norm(b - matmul(A, x)) / ts.norm(b) end

local function band(n, dtype, hermitian)
  local a = (support.integers({ n, n }, 3, dtype) + 0.25) * ts.fromfunction({ n, n }, function(i, j)
    return math.abs(i - j) <= 2 and 1.0 or 0.0
  end)
  return (hermitian and a + a:adjoint() or a) + 60 * ts.eye(n)
end

describe("a preconditioner from the entries", function()
  it("is the inverse where it drops nothing", function()
    for _, dtype in ipairs({ "f64", "c128" }) do
      local b = support.integers(37, 1, "c128")
      local blocks = ts.fromfunction({ 37, 37 }, function(i, j) return (i - 1) // 5 == (j - 1) // 5 and 1.0 or 0.0 end)
      for _, case in ipairs({
        { "cg", band(37, dtype, true), { precond = "ic0" } },
        { "gmres", band(37, dtype), { precond = "ilu0" } },
        { "gmres", band(37, dtype) * blocks, { precond = "block_jacobi", block = 5 } },
        { "bicgstab", band(37, dtype) * ts.eye(37), { precond = "jacobi" } },
      }) do
        local x, info = krylov[case[1]](ts.sparse(case[2]), b, case[3])
        assert.equal(1, info.iterations, case[3].precond)
        assert.near(0, residual(case[2], x, b), 1e-14)
      end
    end
  end)

  it("is so where threads share the triangles", function()
    -- A triangular matrix is its own factor. This one couples a grid's points to those before them.
    local plane, n = 5000, 60000
    local rows = ts.linspace(1, n, n):reshape({ n, 1 }) + ts.zeros({ 1, 4 })
    local steps = ts.array({ { 0, 1, 50, plane } })
    local inside = ts.ge((rows - 1) % ts.array({ { 1, 50, plane, n } }), steps)
    local values = ts.where(inside, ts.rand({ n, 4 }, { seed = 1 }) + 3 * ts.eq(steps, 0), 0)
    local L, b = ts.sparse(rows, ts.where(inside, rows - steps, 1), values, n), ts.rand(n, { seed = 2 })
    for _, A in ipairs({ L, L:transpose() }) do
      local x = krylov.gmres(A, b, { precond = "ilu0", max_iterations = 1 })
      assert.near(0, residual(A, x, b), 1e-14)
    end
  end)

  it("makes no fill", function()
    -- L U has 1/4 at (2, 3) and (3, 2). With b = L U u, GMRES's first step is the best multiple of u.
    local dense, u = ts.array({ { 4, 1, 1 }, { 1, 4, 0 }, { 1, 0, 4 } }), ts.array({ 1, 2, -3 })
    local b = matmul({ { 4, 1, 1 }, { 1, 4, 0.25 }, { 1, 0.25, 4 } }, u)
    for _, name in ipairs({ "ic0", "ilu0" }) do
      local x = krylov.gmres(ts.sparse(dense), b, { precond = name, max_iterations = 1, check = false })
      support.assert_same(u, x / x[1], 1e-13)
    end
  end)

  it("raises the diagonal where IC(0) meets a negative pivot", function()
    local kershaw = ts.sparse({ { 3, -2, 0, 2 }, { -2, 3, -2, 0 }, { 0, -2, 3, -2 }, { 2, 0, -2, 3 } })
    support.assert_same(ts.ones(4), krylov.cg(kershaw, { 3, -1, -1, 3 }, { precond = "ic0" }), 1e-7)
  end)

  it("says why it cannot be made", function()
    local swap, b = ts.sparse({ { 0, 1 }, { 1, 0 } }), { 1, 2 }
    refuses("ilu0 breaks down at row 1, whose diagonal entry is zero", krylov.gmres, swap, b, { precond = "ilu0" })
    refuses("positive definite matrix, but entry (1, 1) is 0", krylov.cg, swap, b, { precond = "ic0" })
    refuses("(1, 2) and (2, 1) do not match", krylov.cg, ts.sparse({ { 2, 1 }, { 0, 2 } }), b, { precond = "ic0" })
    refuses("rows 1 to 1 is singular", krylov.gmres, swap, b, { precond = "block_jacobi", block = 1 })
    refuses("'block' must be from 1 to", krylov.gmres, swap, b, { precond = "block_jacobi", block = 0 })
    refuses("needs the entries", krylov.cg, function(x, y) y:assign(x) end, b, { precond = "ic0" })
    refuses("must be square", krylov.gmres, ts.sparse({ { 1, 2, 3 }, { 4, 5, 6 } }), b)
  end)
end)

describe("a sparse solve #ranks", function()
  local function check(precisions, layouts)
    for _, layout in ipairs(layouts) do
      local A, b = support.laplacian(12, 11, { distributed = layout.shared }), ts.ones({ 12, 11 }, layout.b)
      local plain = select(2, krylov.cg(A, b)).iterations
      for _, precision in ipairs(precisions) do
        for _, name in ipairs({ "jacobi", "block_jacobi", "ic0", "ilu0" }) do
          local x, info = krylov.cg(A, b, { precond = name, precision = precision })
          assert.is_true(residual(A, x, b) <= 1e-8)
          if precision == "f64" and name == "ic0" then assert.is_true(info.iterations < plain) end
        end
      end
    end
  end

  it("works on vectors that are split #device", function()
    check({ "f64" }, { { shared = true, b = { distributed = true, device = "all" } } })
  end)

  it("refuses ranks that share a matrix but differ in a plain vector or an option", function()
    local A, rank = support.laplacian(4, 3, { distributed = true }), ts.mpi.rank
    local function check_refusal(f, ...)
      if ts.mpi.size == 1 then return assert(f(...)) end
      refuses("the ranks pass different data", f, ...)
    end
    check_refusal(matmul, A, ts.full(12, rank))
    for _, matrix in ipairs({ A, ts.tile.from(A:toarray(), { tile = 4 }) }) do
      check_refusal(krylov.cg, matrix, ts.full(12, rank))
      check_refusal(krylov.cg, matrix, ts.ones(12), { tol = 0.1 ^ rank })
      check_refusal(krylov.eigs, matrix, { like = ts.ones(12), seed = rank })
    end
  end)

  it("works in any precision, whatever is split", function()
    check({ "f64", "f32", "f16" }, { { shared = true }, { b = { distributed = true, halo = 1 } }, {} })
  end)
end)

describe("matrices from applications", function()
  local folder = os.getenv("TESSERA_TEST_DATA")

  local function each_case(work)
    local reference = ts.read_csv(folder .. "/mtx/reference.tsv")
    for row, name in ipairs(reference.matrix) do
      local case = {}
      for column, values in pairs(reference) do
        case[column] = values[row]
      end
      work(ts.read_mtx(("%s/mtx/%s.mtx"):format(folder, name)), case)
    end
  end

  it("take at most 5% more iterations than PETSc or SciPy, and never fail in silence", function()
    if not folder then return pending("TESSERA_TEST_DATA is unset") end
    each_case(function(A, case)
      assert.same({ case.rows, case.cols, case.nnz }, { A.shape[1], A.shape[2], A.nnz })
      local method = case.method:match("^%a+")
      if not method then return end
      local b = matmul(A, ts.ones(#A))
      local x, info = krylov[method](A, b, { precond = "jacobi", check = false })
      local label = ("%s, %s: %d iterations"):format(case.matrix, method, info.iterations)
      assert.equal(residual(A:toarray(), x, b) <= 1.0001e-8, info.converged, label)
      if case.status == "ok" then assert.is_true(info.converged, label) end
      if case.status == "ok" and method ~= "bicgstab" then
        assert.is_true(info.iterations <= 1.05 * tonumber(case.iterations), label)
      end
    end)
  end)

  it("take fewer with incomplete factors", function()
    if not folder then return pending("TESSERA_TEST_DATA is unset") end
    each_case(function(A, case)
      local name = case.method == "cg" and "ic0" or case.method == "gmres30" and case.hpd == "no" and "ilu0"
      if case.status ~= "ok" or not name then return end
      local b = matmul(A, ts.ones(#A))
      local x, info = krylov[case.method:match("^%a+")](A, b, { precond = name })
      assert.is_true(residual(A, x, b) <= 1.0001e-8 and info.iterations < tonumber(case.iterations), case.matrix)
    end)
  end)
end)
