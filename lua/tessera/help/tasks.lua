return {
  title = "Task graphs",
  page = "tasks.md",
  {
    usage = "ts.tasks(body)",
    text = [[Calls `body(spawn)`, and returns what it does once its tasks have run. `spawn(f, ...)` makes a task of a
      routine of `ts.blas`, or of a function that a kernel could be. Tasks run together wherever that gives the result
      of running them in order. `spawn` returns a task, and `task:fetch()` waits for what its function returns.]],
    example = [[
local x = ts.linspace(1, 4, 4)
print(ts.tasks(function(spawn)
  spawn(function(v, by) v[1] = v[1] * by end, ts.inout(x:view { 1, 2 }), 10)
  return spawn(function(v) return v[1] + v[4] end, ts.input(x)):fetch()
end))]],
  },
  {
    usage = { "ts.input(a)", "ts.output(a)", "ts.inout(a)" },
    text = [[Declares that a task reads, writes, or reads and writes an array, a view or a tile. Writing an input is
      an error. An array that is not declared has the access that the task's code shows.]],
    example = [[
local x, y, z = ts.ones(1), ts.ones(1), ts.zeros(1)
ts.tasks(function(spawn)
  spawn(function(a, b, c) b[1], c[1] = b[1] + a[1], a[1] end, ts.input(x), ts.inout(y), ts.output(z))
end)
print(y[1], z[1])]],
  },
  {
    usage = "ts.blas.gemm(a, b, c, options)",
    text = [[C becomes `alpha` op(A) op(B) + `beta` C; the factors are 1 and 0 by default. Also takes `transpose_a`,
      `adjoint_a`, `transpose_b` and `adjoint_b`. Every routine of `ts.blas` works in place, on one thread, and can be
      spawned as a task.]],
    example = [[
local c = ts.ones { 2, 2 }
ts.blas.gemm(ts.eye(2), ts.eye(2), c, { alpha = 3, beta = 1 })
print(c)]],
  },
  {
    each = "syrk herk",
    usage = "ts.blas.NAME(a, c, options)",
    text = [[One `triangle` of C becomes `alpha` op(A) op(A)' + `beta` C, where ' is the transpose for `syrk` and the
      adjoint for `herk`. With `transpose` or `adjoint`, op(A) is A'.]],
    example = [[
local c = ts.zeros { 2, 2 }
ts.blas.NAME(ts.array { { 1 }, { 2 } }, c)
print(c)]],
  },
  {
    each = "trsm trmm",
    usage = "ts.blas.NAME(a, b, options)",
    text = [[B becomes the solution with a triangle of A (`trsm`), or the product with it (`trmm`). Options: `side`,
      `triangle`, `transpose`, `adjoint`, `unit` and `alpha`, as in `ts.linalg.trsm`.]],
    example = [[
local b = ts.array { 2.0, 9.0 }
ts.blas.NAME(ts.array { { 2.0, 0 }, { 1, 4 } }, b)
print(b)]],
  },
  {
    usage = "ts.blas.potrf(a, options)",
    text = [[One `triangle` of A, the lower by default, becomes its Cholesky factor.]],
    example = [[
local a = ts.array { { 4.0, 2 }, { 2, 10 } }
ts.blas.potrf(a)
print(a)]],
  },
  {
    usage = { "ts.blas.getrf(a, pivots)", "ts.blas.laswp(a, pivots)" },
    text = [[`getrf` overwrites A with L and U, having swapped each row i in turn with row `pivots[i]`, an i64.
      `laswp` makes the same swaps in another matrix.]],
    example = [[
local a, b, pivots = ts.array { { 1.0, 2 }, { 3, 4 } }, ts.eye(2), ts.zeros(2, { dtype = "i64" })
ts.blas.getrf(a, pivots)
ts.blas.laswp(b, pivots)
print(a, b)]],
  },
  {
    usage = { "ts.blas.geqrt(a, t)", "ts.blas.unmqr(v, t, c, options)" },
    text = [[`geqrt` overwrites A with R and the reflectors V, and fills T, whose rows set their block size. `unmqr`
      multiplies C by their Q; it takes `side`, and `adjoint` or `transpose`.]],
    example = [[
local a, t, q = ts.array { { 3.0, 1 }, { 4, 2 } }, ts.zeros { 2, 2 }, ts.eye(2)
ts.blas.geqrt(a, t)
ts.blas.unmqr(a, t, q)
print(q)]],
  },
  {
    usage = { "ts.blas.tsqrt(r, b, t)", "ts.blas.tsmqr(v, t, a, b, options)" },
    text = [[`tsqrt` is the QR factorization of the upper triangle of R on top of B, which becomes the reflectors V.
      `tsmqr` multiplies A on top of B by their Q, with the options of `unmqr`.]],
    example = [[
local r, v, t = ts.array { { 3.0 } }, ts.array { { 4.0 } }, ts.zeros { 1, 1 }
local top, bottom = r:copy(), v:copy()
ts.blas.tsqrt(r, v, t)
ts.blas.tsmqr(v, t, top, bottom, { adjoint = true })
print(r, top, bottom)]],
  },
}
