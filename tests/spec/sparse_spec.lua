local refuses = require("refuses")
local support = require("sparse_support")
local ts = require("tessera")

local matmul, same = ts.linalg.matmul, support.assert_same

describe("ts.sparse", function()
  it("sums the triplets of one place, and drops zeros", function()
    local A = ts.sparse({ 2, 1, 2, 1, 1 }, { 3, 1, 3, 2, 2 }, { 1.5, 4, 1, 7, -7 }, { 3, 4 })
    assert.same({ { 4, 0, 0, 0 }, { 0, 0, 2.5, 0 }, { 0, 0, 0, 0 } }, A:toarray():totable())
    assert.same({ { 3, 4 }, 2, "f64", 3, false }, { A.shape, A.nnz, A.dtype, #A, A.distributed })
    local i, j, values = A:triplets()
    assert.same({ { 1, 2 }, { 1, 3 }, { 4, 2.5 } }, { i:totable(), j:totable(), values:totable() })
    assert.equal("sparse f64 matrix, 3 x 4, 2 entries\n  (1, 1)  4\n  (2, 3)  2.5", tostring(A))
  end)

  it("takes one value for all, arrays of any shape, and the shape from the indices", function()
    local A = ts.sparse(ts.array({ { 1, 2 }, { 2, 1 } }, { dtype = "i32" }), ts.array({ { 3, 1 }, { 1, 1 } }), 2)
    assert.equal("f32", ts.sparse({ 1 }, { 1 }, 2, { dtype = "f32" }).dtype)
    assert.same({ { 2, 0, 2 }, { 4, 0, 0 } }, A:toarray():totable())
  end)

  it("makes matrices with no entries, rows or columns", function()
    assert.same({ 0, 0 }, matmul(ts.sparse({}, {}, {}, { 2, 3 }), { 1, 2, 3 }):totable())
    assert.same({ 0, 0 }, matmul(ts.sparse({}, {}, {}, { 2, 0 }), ts.zeros(0)):totable())
    assert.same({ 0 }, matmul(ts.sparse({}, {}, {}, { 0, 2 }), { 1, 2 }).shape)
  end)

  it("has the transpose, adjoint and diagonal of its array", function()
    local dense = support.patchwork(41, 33, 1, "c128")
    local A = ts.sparse(dense)
    same(dense:transpose(), A:transpose():toarray())
    same(dense:adjoint(), A:adjoint():toarray())
    same((dense:view({ 1, 33 }, {}) * ts.eye(33)):sum(1), A:diagonal())
  end)

  it("is added, scaled and converted as its array is #ranks", function()
    local a, b = support.patchwork(19, 30, 1, "f32"), support.patchwork(19, 30, 2, "c64")
    local A, B = ts.sparse(a, { distributed = true }), ts.sparse(b)
    same(2 * a - b / 4, (2 * A - B / 4):toarray())
    same(-b + a * ts.complex(0, 1), (-B + A * ts.complex(0, 1)):toarray())
    assert.same({ 0, "f32", "c64" }, { (A - A).nnz, (A * 2).dtype, (A + B).dtype })
    assert.equal(0, (0 * A).nnz)
    same(ts.array({ { 0, 0 }, { 1e-300, 0 } }), (ts.sparse({ { 1e-300, 1e-200 }, { 1, 0 } }) * 1e-300):toarray())
    refuses("entry (2, 1) is infinite", function() return ts.sparse({ { 1, 0 }, { 1e300, 1 } }) * 1e300 end)
    assert.equal(ts.mpi.size > 1, (B + A).distributed)
    same(a, ts.sparse(A, { dtype = "c128" }):toarray())
    same(a, ts.sparse(ts.tile.from(a)):toarray())
    refuses("can be scaled by a number, not by a sparse matrix", function() return A * B end)
    refuses("added only to another, not to 1", function() return 1 + A end)
    refuses("do not match", function() return A + B:transpose() end)
  end)

  it("is added to one with its entries in the same places, of which some may cancel", function()
    local A = ts.sparse({ { 1, 0, 2 }, { 0, 3, 0 } })
    assert.same({ { 5, 0, 7 }, { 0, 9, 0 } }, (A + ts.sparse({ { 4, 0, 5 }, { 0, 6, 0 } })):toarray():totable())
    local difference = A - ts.sparse({ { 4, 0, 2 }, { 0, 6, 0 } })
    assert.same({ 2, { { -3, 0, 0 }, { 0, -3, 0 } } }, { difference.nnz, difference:toarray():totable() })
    assert.same({ { 5, 5, 2 }, { 0, 9, 0 } }, (A + ts.sparse({ { 4, 5, 0 }, { 0, 6, 0 } })):toarray():totable())
  end)

  it("leaves no sign on the zero part of a complex difference", function()
    local A = ts.sparse({ 1 }, { 1 }, ts.complex(-1, -1), 2)
    local values = select(3, (A - ts.sparse({ 1, 2 }, { 2, 2 }, { ts.complex(0, 3), ts.complex(3, 0) })):triplets())
    assert.same({ math.huge, math.huge }, { 1 / values[2].re, 1 / values[3].im })
  end)

  it("orders rows of any length, and sums each place in the order listed", function()
    for _, length in ipairs({ 2, 15, 16, 17, 49, 512, 513, 700 }) do
      local is, js, values, sums = {}, {}, {}, {}
      for k = 1, length do
        is[k], js[k], values[k] = 2, k * k % 53 + 1, 1 / k
        sums[js[k]] = (sums[js[k]] or 0) + 1 / k
      end
      local expected = { {}, {}, {} }
      for column = 1, 53 do
        for part, value in ipairs(sums[column] and { 2, column, sums[column] } or {}) do
          table.insert(expected[part], value)
        end
      end
      local A = ts.sparse(is, js, values, { 4, 53 })
      local i, j, found = A:triplets()
      assert.same(expected, { i:totable(), j:totable(), found:totable() })
      assert.same({ 0, sums[2], 0, 0 }, A:diagonal():totable())
    end
  end)

  it("leaves a matrix as it was when one scaled from it loses entries, and outlives it", function()
    local A = ts.sparse({ 1, 1, 2 }, { 1, 2, 2 }, { 1e-300, 3, 5 })
    local small, doubled = A * 1e-100, 2 * A
    assert.same({ 2, { { 0, 3 * 1e-100 }, { 0, 5 * 1e-100 } } }, { small.nnz, small:toarray():totable() })
    assert.same({ { 1e-300, 3 }, { 0, 5 } }, A:toarray():totable())
    assert.error_matches(function() return A * 1e308 end, "entry %(1, 2%) is infinite")
    A = nil -- luacheck: ignore
    collectgarbage()
    assert.same({ { 2e-300, 6 }, { 0, 10 } }, doubled:toarray():totable())
  end)

  it("names what is wrong", function()
    refuses("i[2] is 0, but a row is a whole number from 1 to 2 (indices start at 1)",
      ts.sparse, { 1, 0 }, { 1, 1 }, 1, 2)
    refuses("j[1] is 3, but a column", ts.sparse, { 1 }, { 3 }, 1, 2)
    refuses("j[1] is 1.5", ts.sparse, { 1 }, { 1.5 }, 1, 2)
    refuses("one length, not 2, 1 and 1", ts.sparse, { 1, 2 }, { 1 }, { 1 })
    refuses("entry (1, 2) is NaN", ts.sparse, { 1 }, { 2 }, { 0 / 0 })
    refuses("entry (1, 1) is infinite", ts.sparse, { 1 }, { 1 }, 1e300, 1, { dtype = "f32" })
    refuses("an extent must be from 0 to", ts.sparse, { 1 }, { 1 }, 1, { 1, 2 ^ 40 })
    refuses("complex values cannot be stored as f64", ts.sparse, ts.eye(2, { dtype = "c64" }), { dtype = "f64" })
    refuses("did you mean 'dtype'", ts.sparse, ts.eye(2), { type = "f32" })
    refuses("cannot be indexed", function() return ts.sparse(ts.eye(2))[1] end)
    refuses("do not match", matmul, ts.sparse(ts.eye(2)), ts.ones(3))
    refuses("do not match", matmul, ts.ones(3), ts.sparse(ts.eye(2)))
  end)
end)

describe("a sparse product", function()
  it("is the dense one, in every type and at ragged sizes", function()
    for seed, dtype in ipairs({ "f64", "f32", "c128", "c64" }) do
      for _, shape in ipairs({ { 1, 1 }, { 7, 7 }, { 8, 9 }, { 67, 67 }, { 130, 45 }, { 45, 130 } }) do
        local dense, x = support.patchwork(shape[1], shape[2], seed, dtype), support.integers(shape[2], 5, dtype)
        local y = matmul(ts.sparse(dense), x)
        assert.equal(dtype, y.dtype)
        same(matmul(dense, x), y)
      end
    end
  end)

  it("takes matrices on either side, views, grids and other types", function()
    local dense = support.patchwork(24, 24, 2)
    local A, X = ts.sparse(dense), support.integers({ 24, 24 }, 3)
    same(matmul(dense, X), matmul(A, X))
    same(matmul(X, dense), matmul(X, A))
    same(matmul(X[2], dense), matmul(X[2], A))
    same(matmul(dense, X[2]), matmul(A, X[2]))
    same(matmul(dense, X[2]):reshape({ 4, 6 }), matmul(A, X[2]:copy():reshape({ 4, 6 })))
    same(matmul(dense, X), matmul(A, ts.tile.from(X)))
    for _, dtype in ipairs({ "i32", "f16", "c64" }) do
      local x = support.integers(24, 4, dtype)
      same(matmul(dense, x), matmul(A, x))
    end
  end)

  it("keeps an infinity out of the rows that have no entry for it", function()
    local x = ts.ones(400)
    x[210] = math.huge
    assert.equal(395, ts.lt(ts.abs(matmul(support.laplacian(20, 20), x)), 5):sum())
  end)

  it("reaches columns that are far apart, on all threads", function()
    local n = 200003
    local rows = ts.linspace(1, n, n)
    local columns = ts.floor(ts.rand({ n, 4 }, { seed = 1 }) * n) + 1
    local values, x = support.integers({ n, 4 }, 2), support.integers(n, 3)
    local expected = (values * x:take(columns:astype("i64"):reshape({ 4 * n })):reshape({ n, 4 })):sum(2)
    same(expected, matmul(ts.sparse(rows:reshape({ n, 1 }) + 0 * columns, columns, values, n), x))
  end)
end)

describe("a sparse product wherever it lives #device #ranks", function()
  local SPLIT = { distributed = true, device = "all" }

  local function check(dense, x)
    local split = ts.zeros(#x, { distributed = true, device = "all", dtype = x.dtype })
    split:assign(x)
    local expected = matmul(dense:to("cpu"), x:to("cpu")):to(x.device)
    for _, distributed in ipairs({ false, true }) do
      local A = ts.sparse(dense, { distributed = distributed })
      same(expected, matmul(A, x))
      same(expected, matmul(A, split))
      same(dense:adjoint(), A:adjoint():toarray())
    end
  end

  it("is the dense one", function()
    for _, shape in ipairs({ { 2, 2 }, { 75, 75 }, { 31, 90 } }) do
      check(support.patchwork(shape[1], shape[2], 6), support.integers(shape[2], 7))
    end
  end)

  it("is so in the other types #slow", function()
    for _, dtype in ipairs({ "f32", "c128", "c64" }) do
      check(support.patchwork(75, 75, 6, dtype), support.integers(75, 7, dtype))
    end
  end)

  it("takes a grid with halos", function()
    local A, x = support.laplacian(7, 5, { distributed = true }), ts.ones({ 7, 5 }, { halo = 1, distributed = true })
    local y = matmul(A, x)
    assert.same({ 24, 2, 1, 0 }, { y:sum(), y:gather()[1][1], y:gather()[7][3], y:gather()[4][3] })
    same(4 * ts.ones(35, SPLIT):gather(), A:diagonal())
  end)

  it("sums the entries that each rank gives", function()
    local rank, size = ts.mpi.rank, ts.mpi.size
    local A = ts.sparse({ 1, 9, rank + 2 }, { 1, 2, 9 }, { 1, rank + 1, 5 }, 9, { per_rank = true })
    local dense = A:toarray()
    assert.same({ size, size * (size + 1) / 2, 5, size + 2 }, { dense[1][1], dense[9][2], dense[size + 1][9], A.nnz })
    assert.equal(A.nnz, ts.mpi.allreduce(#A:triplets({ per_rank = true }), "+"))
  end)

  it("fails on all ranks if one has a bad entry", function()
    local row = ts.mpi.rank == ts.mpi.size - 1 and 10 or 1
    refuses("i[1] is 10", ts.sparse, { row }, { 1 }, 1, 9, { per_rank = true })
    refuses("entry (9, 9) is NaN", ts.sparse, { 9 }, { 9 }, { 0 / 0 }, 9, { distributed = true })
  end)
end)
