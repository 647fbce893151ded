local refuses = require("refuses")
local support = require("sparse_support")
local ts = require("tessera")

local eigs, matmul = ts.krylov.eigs, ts.linalg.matmul
local METHODS = { "lanczos", "lobpcg" }

-- `spectrum` rises. Checks the values, the residuals and that the vectors are orthonormal.
local function check(A, spectrum, options)
  options.list = true
  local values, vectors, info = eigs(A, options)
  local norm = math.max(math.abs(spectrum[1]), math.abs(spectrum[#spectrum]), 1e-300)
  assert.same({ true, options.k, options.k }, { info.converged, #values, #vectors })
  for j, x in ipairs(vectors) do
    local expected = spectrum[options.which == "largest" and #spectrum + 1 - j or j]
    local allowed = (options.tol or 1e-8) * math.abs(expected) + 2e-13 * norm
    assert.near(expected, values[j], allowed)
    local y = ts.zeros({ like = x })
    if type(A) == "function" then A(x, y) else y = matmul(A, x) end
    assert.near(0, ts.norm((y - values[j] * x) / norm), allowed / norm)
    for i = 1, j do
      assert.near(0, ts.norm((ts.conj(vectors[i]) * x):sum() - (i == j and 1 or 0)), 1e-10)
    end
  end
  return info, vectors
end

local function diagonal(values)
  local rows = ts.linspace(1, #values, #values)
  table.sort(values)
  return ts.sparse(rows, rows, values), values
end

for _, method in ipairs(METHODS) do
  describe("eigs by " .. method, function()
    it("finds either end of a square's Laplacian, with its double values", function()
      for _, which in ipairs({ "smallest", "largest" }) do
        check(support.laplacian(30, 30), support.spectrum(30, 30), { k = 6, which = which, method = method })
      end
    end)

    it("agrees with eigvalsh on indefinite matrices, up to all the pairs", function()
      for n, k in pairs({ [1] = 1, [2] = 1, [3] = 3, [9] = 7, [20] = 20, [90] = 4 }) do
        for _, dtype in ipairs({ "f64", "c128" }) do
          local a = support.integers({ n, n }, n, dtype)
          a = a + a:adjoint()
          check(a, ts.linalg.eigvalsh(a):totable(), { k = k, method = method, which = k % 2 == 0 and "largest" or nil })
        end
      end
    end)

    it("finds values that repeat, vanish, crowd or lie far out", function()
      for _, first in ipairs({ { 1, 1, 1, 1, 2 }, { 0, 0, 1 }, { 1, 1 + 1e-7, 1 + 2e-7 }, { -1e6, -1e3, 1 } }) do
        for j = #first + 1, 300 do
          first[j] = 2 + j / 10
        end
        local A, spectrum = diagonal(first)
        check(A, spectrum, { k = 5, method = method })
      end
      for _, value in ipairs({ 0, 3 }) do
        check(ts.eye(50) * value, ts.full(50, value):totable(), { k = 3, method = method })
      end
    end)

    it("works at any scale, and to full precision", function()
      for _, scale in ipairs({ 1e-200, 1e-60, 1e60, 1e200 }) do
        local A, spectrum = diagonal((ts.linspace(1, 9, 60) * scale):totable())
        check(A, spectrum, { k = 2, method = method, tol = 0 })
      end
    end)

    it("gains from a good guess, and is not misled by another eigenvector", function()
      local A, spectrum = support.laplacian(40, 31), support.spectrum(40, 31)
      local cold, vectors = check(A, spectrum, { k = 1, method = method })
      local warm = check(A, spectrum, { k = 1, method = method, x0 = vectors })
      assert.is_true(warm.products <= (method == "lobpcg" and 0.8 or 1) * cold.products)
      check(A, spectrum, { k = 1, method = method, x0 = select(2, eigs(A, { k = 2 })):view({}, 2) })
    end)

    it("stops at the limit, and says so", function()
      local A = support.laplacian(40, 31)
      refuses("not converged (iteration limit)", eigs, A, { method = method, max_iterations = 2 })
      local values, vectors, info = eigs(A, { method = method, max_iterations = 2, check = false })
      assert.same({ false, 2, method }, { info.converged, info.iterations, info.method })
      assert.near(ts.norm(matmul(A, vectors) - values[1] * vectors), info.residuals[1], 1e-12)
    end)

    it("takes a function on a split grid #ranks", function()
      local like = ts.zeros({ 13, 11 }, { halo = 1, distributed = true })
      local A = require("krylov_support").laplacian()
      local _, vectors = check(A, support.spectrum(13, 11), { k = 3, like = like, method = method })
      local x = vectors[1]
      assert.same({ like.shape, like.halo, like.distributed }, { x.shape, x.halo, x.distributed })
    end)

    it("takes a split matrix on devices #device #ranks #slow", function()
      local like = ts.zeros(63, { distributed = true, device = "all" })
      local A = support.laplacian(9, 7, { distributed = true })
      check(A, support.spectrum(9, 7), { k = 2, like = like, method = method })
      check(support.laplacian(9, 7), support.spectrum(9, 7), { k = 2, which = "largest", method = method })
    end)
  end)
end

describe("LOBPCG", function()
  it("finds a value just outside a cluster that is wider than its block", function()
    for _, width in ipairs({ 100, 2000, 4000 }) do
      local values = 2 + ts.rand(4000, { seed = width })
      values:view({ 1, width }):assign(1)
      values[1] = 1 - 1e-7
      local A, spectrum = diagonal(values:totable())
      for seed = 1, 3 do
        check(A, spectrum, { k = 1, method = "lobpcg", seed = seed })
      end
    end
  end)
end)

describe("eigs", function()
  it("returns its vectors as eigh does, and takes them back as guesses #ranks", function()
    for _, dtype in ipairs({ "f64", "c128" }) do
      local a = support.integers({ 30, 30 }, 1, dtype)
      a = a + a:adjoint()
      local A, exact = ts.sparse(a, { distributed = true }), select(2, ts.linalg.eigh(a))
      for _, k in ipairs({ 1, 3 }) do
        local _, V = eigs(A, { k = k })
        local _, again = eigs(A, { k = k, x0 = V, method = "lobpcg" })
        for _, found in ipairs({ V, again }) do
          assert.same({ { 30, k }, dtype }, { found.shape, found.dtype })
          assert.near(0, ts.norm(ts.abs(matmul(exact:view({}, { 1, k }):adjoint(), found)) - ts.eye(k)), 1e-6)
        end
      end
    end
  end)

  it("returns a grid's vectors along a new last axis #ranks", function()
    local like = ts.zeros({ 5, 4 }, { halo = 1, distributed = true })
    local _, V = eigs(require("krylov_support").laplacian(), { k = 2, like = like })
    local function sine(n) return ts.sin(ts.linspace(1, n, n) * math.pi / (n + 1)) end
    local mode = sine(5):reshape({ 5, 1 }) * sine(4):reshape({ 1, 4 })
    assert.same({ 5, 4, 2 }, V.shape)
    assert.near(0, ts.norm(ts.abs(V:view({}, {}, 1)) - mode / ts.norm(mode)), 1e-6)
  end)

  it("takes the preconditioners and guesses that the linear solvers take", function()
    local A, spectrum, gappy = support.laplacian(5, 4), support.spectrum(5, 4), ts.full(20, 4)
    gappy[3] = 0
    check(A, spectrum, { k = 1, precond = ts.linalg.qr(A:toarray()) })
    check(A, spectrum, { k = 1, precond = "jacobi", diagonal = gappy })
    check(A, spectrum, { k = 1, x0 = gappy:totable() })
  end)

  it("takes fewer steps with a preconditioner #ranks", function()
    local A, spectrum = support.laplacian(24, 21, { distributed = true }), support.spectrum(24, 21)
    local plain = check(A, spectrum, { k = 3, method = "lobpcg" }).iterations
    assert.is_true(check(A, spectrum, { k = 3, precond = "ic0" }).iterations < 0.7 * plain)
    assert.is_true(check(A, spectrum, { k = 3, precond = ts.linalg.cholesky(A:toarray()) }).iterations < 30)
    local D, values = diagonal((ts.linspace(1, 40, 200) ^ 3):totable())
    assert.is_true(check(D, values, { k = 2, precond = "jacobi" }).iterations < 30)
  end)

  it("names what is wrong", function()
    local A = support.laplacian(3, 3)
    refuses("A is not symmetric", eigs, support.laplacian(5, 5, nil, 0.01))
    refuses("k is 10, but A has only 9", eigs, A, { k = 10 })
    refuses("option 'k' must be from 1", eigs, A, { k = 0 })
    refuses("option 'basis' must be from 7", eigs, A, { k = 3, basis = 4 })
    refuses("did you mean 'smallest'", eigs, A, { which = "small" })
    refuses("option 'like' is needed", eigs, function(x, y) y:assign(x) end)
    refuses("A has the order 9, but a vector has 4", eigs, A, { like = ts.zeros(4) })
    refuses("only method 'lobpcg'", eigs, A, { method = "lanczos", precond = "ic0" })
    refuses("only the smallest", eigs, A, { which = "largest", precond = "ic0" })
    refuses("x0[1] must be finite, and not zero", eigs, A, { x0 = ts.zeros(9) })
    refuses("NaN", eigs, function(x, y) y:assign(x * (0 / 0)) end, { like = ts.zeros(4) })
    refuses("has not set every element of y", eigs, function(x, _) return 2 * x end, { like = ts.zeros(4) })
    refuses("A must be a matrix or a function", eigs, 3)
    refuses("could be one vector or several", eigs, function(x, y) y:assign(x) end, { k = 2, x0 = ts.ones({ 9, 2 }) })
    refuses("the diagonal must have the shape {9}, not {3}", eigs, A, { precond = "jacobi", diagonal = ts.ones(3) })
    refuses("its own failure", eigs, function(_, _) error("its own failure") end, { like = ts.zeros(4) })
  end)

  it("finds the ends of matrices from applications", function()
    local folder = os.getenv("TESSERA_TEST_DATA")
    if not folder then return pending("TESSERA_TEST_DATA is unset") end
    local reference = ts.read_csv(folder .. "/mtx/reference.tsv")
    for row, name in ipairs(reference.matrix) do
      if reference.method[row] == "cg" then
        local A, largest = ts.read_mtx(("%s/mtx/%s.mtx"):format(folder, name)), reference.sigma_max[row]
        for _, method in ipairs(METHODS) do
          assert.near(largest, eigs(A, { which = "largest", method = method })[1], 1e-12 * largest, name)
        end
        local least = reference.sigma_min[row]
        if least > 1e-11 * largest then assert.near(least, eigs(A, { precond = "ic0" })[1], 1e-6 * least, name) end
      end
    end
  end)
end)
