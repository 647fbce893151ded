return {
  title = "Linear algebra",
  page = "linalg.md",
  {
    usage = "ts.linalg.matmul(a, b, options)",
    text = [[The matrix product. A vector is a row on the left, and a column on the right.]],
    example = [[print(ts.linalg.matmul({ { 1, 2 }, { 3, 4 } }, { 1, 1 }))]],
  },
  {
    usage = "ts.linalg.solve(a, b, options)",
    text = [[The x with A x = b, for a square A. A large system is factored in single precision and refined to
      double, unless `refine` is false. Also takes `overwrite`.]],
    example = [[print(ts.linalg.solve({ { 1, 2 }, { 3, 4 } }, { 5, 11 }))]],
  },
  {
    usage = "ts.linalg.inv(a, options)",
    text = [[The inverse. To solve a system, `solve` is faster and more accurate.]],
    example = [[print(ts.linalg.inv { { 1, 2 }, { 3, 4 } })]],
  },
  {
    usage = "ts.linalg.det(a, options)",
    text = [[The determinant. `lu:logdet()` cannot overflow.]],
    example = [[print(ts.linalg.det { { 1, 2 }, { 3, 4 } })]],
  },
  {
    usage = "ts.linalg.trsm(a, b, options)",
    text = [[Solves A X = B for a triangular A. Options: `side` ("left" or "right"), `triangle` ("lower" or
      "upper"), `transpose`, `adjoint`, `unit`, `alpha` and `overwrite`.]],
    example = [[print(ts.linalg.trsm({ { 2, 1 }, { 0, 4 } }, { 4, 8 }, { triangle = "upper" }))]],
  },
  {
    usage = "ts.linalg.trmm(a, b, options)",
    text = [[The product of a triangle of A with B. The options are those of `trsm`.]],
    example = [[print(ts.linalg.trmm({ { 2, 0 }, { 1, 4 } }, { 1, 2 }))]],
  },
  {
    usage = "ts.linalg.lu(a, options)",
    text = [[Factors a matrix of any shape with partial pivoting. A singular one is an error.]],
    example = [[
local lu = ts.linalg.lu { { 1, 2 }, { 3, 4 } }
print(lu)]],
  },
  {
    usage = "lu:lower()",
    text = [[The factor L, with ones on its diagonal.]],
    example = [[
local lu = ts.linalg.lu { { 1, 2 }, { 3, 4 } }
print(lu:lower())]],
  },
  {
    usage = "lu:upper()",
    text = [[The factor U.]],
    example = [[
local lu = ts.linalg.lu { { 1, 2 }, { 3, 4 } }
print(lu:upper())]],
  },
  {
    usage = "lu:permutation()",
    text = [[The rows of A in the order of L U, so that `A:take(lu:permutation())` is L U.]],
    example = [[
local lu = ts.linalg.lu { { 1, 2 }, { 3, 4 } }
print(lu:permutation())]],
  },
  {
    usage = "lu:solve(b, options)",
    text = [[The x with A x = b, for a vector or a matrix of columns. Takes `overwrite`.]],
    example = [[
local lu = ts.linalg.lu { { 1, 2 }, { 3, 4 } }
print(lu:solve { 5, 11 })]],
  },
  {
    usage = "lu:logdet()",
    text = [[The logarithm of the determinant's magnitude, and the determinant's sign.]],
    example = [[
local lu = ts.linalg.lu { { 1, 2 }, { 3, 4 } }
print(lu:logdet())]],
  },
  {
    usage = "ts.linalg.cholesky(a, options)",
    text = [[Factors a symmetric or Hermitian positive definite array or tile matrix. Options: `precision`
      (a type, or bands such as "10D:30S:60H"), `tile`, `placement` and `overwrite`.]],
    example = [[
local cholesky = ts.linalg.cholesky(ts.array { { 4, 2 }, { 2, 10 } })
print(cholesky)]],
  },
  {
    usage = "cholesky:lower()",
    text = [[The factor L, with zeros above the diagonal, in the matrix's kind and type.]],
    example = [[
local cholesky = ts.linalg.cholesky(ts.array { { 4, 2 }, { 2, 10 } })
print(cholesky:lower())]],
  },
  {
    usage = "cholesky:upper()",
    text = [[The adjoint of L.]],
    example = [[
local cholesky = ts.linalg.cholesky(ts.array { { 4, 2 }, { 2, 10 } })
print(cholesky:upper())]],
  },
  {
    usage = "cholesky:solve(b, options)",
    text = [[The x with A x = b, for a vector or a matrix of columns.]],
    example = [[
local cholesky = ts.linalg.cholesky(ts.array { { 4, 2 }, { 2, 10 } })
print(cholesky:solve { 6, 12 })]],
  },
  {
    usage = "cholesky:logdet()",
    text = [[The logarithm of the matrix's determinant.]],
    example = [[
local cholesky = ts.linalg.cholesky(ts.array { { 4, 2 }, { 2, 10 } })
print(cholesky:logdet())]],
  },
  {
    usage = "ts.tile.from(a, options)",
    text = [[A copy of a matrix, cut into square tiles of order `tile`. It has the fields `shape`, `dtype`,
      `order`, `tiles` and `grid`. Under ranks it is distributed, as the options `grid` and `lookahead` say.]],
    example = [[
local matrix = ts.tile.from(ts.eye(5), { tile = 2 })
print(matrix)]],
  },
  {
    usage = "ts.tile.fromfunction(shape, f, options)",
    text = [[A tile matrix whose entry (i, j) is f(i, j). Options: `tile`, `dtype`, `grid` and `lookahead`.]],
    example = [[print(ts.tile.fromfunction({ 5, 5 }, function(i, j) return i * j end, { tile = 2 }))]],
  },
  {
    usage = "matrix:tile(i, j)",
    text = [[A view of one tile. Writing to it changes the matrix.]],
    example = [[
local matrix = ts.tile.from(ts.eye(5), { tile = 2 })
print(matrix:tile(2, 2))]],
  },
  {
    usage = "matrix:owner(i, j)",
    text = [[The rank that holds tile (i, j).]],
    example = [[
local matrix = ts.tile.from(ts.eye(5), { tile = 2 })
print(matrix:owner(2, 2))]],
  },
  {
    usage = "matrix:toarray()",
    text = [[A copy of the whole tile matrix, as an array.]],
    example = [[
local matrix = ts.tile.from(ts.eye(5), { tile = 2 })
print(matrix:toarray())]],
  },
}
