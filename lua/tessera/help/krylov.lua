local SYSTEM = "local A, b = ts.array { { 4, 1 }, { 1, 3 } }, ts.array { 1, 2 }\n"
local PLAN = SYSTEM .. 'local solver = ts.krylov.plan { method = "cg", like = b }\n'

return {
  title = "Iterative solvers",
  page = "krylov.md",
  {
    usage = "ts.krylov.cg(A, b, options)",
    text = [[Solves A x = b by conjugate gradients, for a symmetric or Hermitian positive definite A: a matrix, or a
      `function(x, y)` that writes A x into y. Returns x, and `info` with `converged`, `reason`, `iterations`,
      `residual`, `history` and `precision`. Options: `tol` (1e-8, on the true relative residual), `max_iterations`,
      `x0`, `out`, `precond`, `diagonal`, `precision`, and `check = false` to get the best x in place of an error.]],
    example = SYSTEM .. 'print((ts.krylov.cg(A, b, { precond = "jacobi" })))',
  },
  {
    usage = "ts.krylov.fpcg(A, b, options)",
    text = [[Flexible CG: like `ts.krylov.cg`, for a preconditioner that is not quite the same linear map each time.]],
    example = SYSTEM .. 'print((ts.krylov.fpcg(A, b, { precond = function(r, z) z:assign(r / 4) end })))',
  },
  {
    usage = "ts.krylov.bicgstab(A, b, options)",
    text = [[BiCGStab, for any regular A, with the options and results of `ts.krylov.cg`.]],
    example = SYSTEM .. "print((ts.krylov.bicgstab(A, b)))",
  },
  {
    usage = "ts.krylov.gmres(A, b, options)",
    text = [[Flexible GMRES, for any regular A, with the options and results of `ts.krylov.cg`. It starts again
      after `restart` iterations, 30 by default.]],
    example = SYSTEM .. "print((ts.krylov.gmres(A, b, { restart = 10 })))",
  },
  {
    usage = "ts.krylov.plan(options)",
    text = [[A solver that makes its vectors once, in the layout of the array `like`. `method` is "cg" (the
      default), "fpcg", "bicgstab" or "gmres"; the other options are those of that method, but for `x0` and `out`.]],
    example = PLAN .. "print((solver:solve(A, b)))",
  },
  {
    usage = "solver:solve(A, b, options)",
    text = [[Solves A x = b with the plan's vectors, and returns x and `info`. The options take the place of the
      plan's. x is a new array, unless `out` names one.]],
    example = PLAN .. "local x = ts.zeros(2)\nsolver:solve(A, b, { x0 = x, out = x })\nprint(x)",
  },
  {
    usage = "solver:close()",
    text = [[Frees the plan's vectors now, as the collector or a `<close>` variable would.]],
    example = PLAN .. "solver:close()",
  },
}
