return {
  title = "Linear algebra",
  page = "linalg.md",
  {
    usage = "ts.linalg.cholesky(a, options)",
    text = [[Factors a symmetric positive definite array or tile matrix, and leaves it unchanged. Options:
      `precision` (a type, or bands such as "10D:30S:60H") and `tile`.]],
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
    usage = "cholesky:solve(b)",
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
      `order` and `tiles`.]],
    example = [[
local matrix = ts.tile.from(ts.eye(5), { tile = 2 })
print(matrix)]],
  },
  {
    usage = "ts.tile.fromfunction(shape, f, options)",
    text = [[A tile matrix whose entry (i, j) is f(i, j). Options: `tile` and `dtype`.]],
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
    usage = "matrix:toarray()",
    text = [[A copy of the whole tile matrix, as an array.]],
    example = [[
local matrix = ts.tile.from(ts.eye(5), { tile = 2 })
print(matrix:toarray())]],
  },
}
