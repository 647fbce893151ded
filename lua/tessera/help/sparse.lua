local MATRIX = "local sparse = ts.sparse({ 1, 1, 2 }, { 1, 2, 2 }, { 4, 1, 3 })\n"

return {
  title = "Sparse matrices",
  page = "sparse.md",
  {
    usage = { "ts.sparse(i, j, values, shape, options)", "ts.sparse(matrix, options)" },
    text = [[A sparse matrix with values[k] at row i[k] and column j[k], or with an array's nonzero entries. Entries
      of one place are summed. Sparse matrices can be added and scaled. One has `shape`, `nnz`, `dtype`, `device` and
      `distributed`, and `ts.linalg.matmul` and `ts.krylov` take it. Options: `dtype`, `device`, `distributed`, and
      `per_rank` if each rank gives its own entries.]],
    example = MATRIX .. "print(ts.linalg.matmul(sparse, { 1, 1 }))",
  },
  {
    usage = "ts.read_mtx(path, options)",
    text = [[Reads any Matrix Market matrix as a sparse one. Options: `dtype`, `device` and `distributed`.]],
    example = 'ts.write_mtx("identity.mtx", ts.eye(3))\nprint(ts.read_mtx("identity.mtx"))',
  },
  {
    usage = "ts.write_mtx(path, matrix, options)",
    text = [[Writes a sparse matrix or an array as a Matrix Market file, with every digit. Option: `per_rank`.]],
    example = MATRIX .. 'ts.write_mtx("small.mtx", sparse)',
  },
  { usage = "sparse:toarray()", text = "The matrix as a dense array.", example = MATRIX .. "print(sparse:toarray())" },
  {
    usage = "sparse:triplets(options)",
    text = [[Arrays of the entries' rows, columns and values, row by row. With `per_rank`, only those that this rank
      holds.]],
    example = MATRIX .. "print(sparse:triplets())",
  },
  { usage = "sparse:diagonal()", text = "The diagonal, as a vector.", example = MATRIX .. "print(sparse:diagonal())" },
  {
    each = "transpose adjoint",
    usage = "sparse:NAME()",
    text = "The transpose or the conjugate transpose, as a new sparse matrix.",
    example = MATRIX .. "print(sparse:NAME())",
  },
  {
    usage = "sparse:to(device)",
    text = [[The same matrix, whose `toarray`, `triplets` and `diagonal` answer on that device. A product runs where
      its vector is.]],
    example = MATRIX .. 'print(sparse:to("cpu").device)',
  },
  {
    usage = "ts.krylov.eigs(A, options)",
    text = [[The `k` eigenvalues of a symmetric or Hermitian matrix or `function(x, y)` at the end `which`, "smallest"
      or "largest". Returns them, their vectors as columns, and `info`. Other options: `like`, `list`, `tol`,
      `method` ("lanczos" or "lobpcg"), `precond`, `x0`, `basis`, `max_iterations`, `seed` and `check`.]],
    example = "print((ts.krylov.eigs(ts.sparse { { 2, 1, 0 }, { 1, 2, 1 }, { 0, 1, 2 } }, { k = 2 })))",
  },
}
