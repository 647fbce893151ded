local FACTOR = "local qr = ts.linalg.qr(ts.array { { 3, 1 }, { 4, 2 }, { 0, 5 } })\n"

return {
  title = "Orthogonal decompositions",
  page = "decompositions.md",
  {
    usage = "ts.linalg.qr(a, options)",
    text = [[Factors an array or tile matrix of any shape as Q R, and leaves it unchanged.]],
    example = FACTOR .. "print(qr)",
  },
  {
    usage = "qr:q(options)",
    text = [[Q's first min(m, n) columns, which are orthonormal; with `full = true`, all m.]],
    example = FACTOR .. "print(qr:q())",
  },
  {
    usage = "qr:r()",
    text = [[R's first min(m, n) rows, with zeros below the diagonal.]],
    example = FACTOR .. "print(qr:r())",
  },
  {
    usage = "qr:apply_q(b, options)",
    text = [[Q b, for the whole m by m Q, without forming it. `side = "right"` gives b Q, and `transpose = true`
      takes Q's conjugate transpose.]],
    example = FACTOR .. "print(qr:apply_q({ 3, 4, 0 }, { transpose = true }))",
  },
  {
    usage = "qr:solve(b)",
    text = [[The x that minimises the norm of A x - b, for a square or tall A of full rank.]],
    example = FACTOR .. "print(qr:solve { 4, 6, 5 })",
  },
  {
    usage = "ts.linalg.lstsq(a, b, options)",
    text = [[The shortest x that minimises the norm of A x - b, for any shape and rank. Options: `rcond`, the
      fraction of the largest singular value up to which others count as zero, and `refine`.]],
    example = [[print(ts.linalg.lstsq({ { 1, 1 }, { 1, 2 }, { 1, 3 } }, { 1, 2, 2 }))]],
  },
  {
    usage = { "ts.linalg.svd(a, options)", "ts.linalg.svdvals(a, options)" },
    text = [[U, s and Vt with A = U diag(s) Vt, where s has min(m, n) falling values; or s alone, which is faster.]],
    example = [[
local u, s, vt = ts.linalg.svd { { 3, 0 }, { 4, 5 } }
print(u, s, vt, ts.linalg.svdvals(u))]],
  },
  {
    usage = { "ts.linalg.eigh(a, options)", "ts.linalg.eigvalsh(a, options)" },
    text = [[The rising eigenvalues of a symmetric or Hermitian matrix, and its eigenvectors as columns; or the values
      alone, which is faster.]],
    example = [[
local w, v = ts.linalg.eigh { { 2, 1 }, { 1, 2 } }
print(w, v, ts.linalg.eigvalsh(ts.eye(2)))]],
  },
}
