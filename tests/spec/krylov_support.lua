-- Model problems for the solvers, and residuals that owe nothing to them.
local ts = require("tessera")

local support = { METHODS = { "cg", "fpcg", "bicgstab", "gmres" } }

local function stencil(i, j, x, y, shift, wind)
  y[i][j] = (4 + shift) * x[i][j] - (1 + wind) * x[i - 1][j] - (1 - wind) * x[i + 1][j] - x[i][j - 1] - x[i][j + 1]
end

-- The five-point Laplacian plus `shift`, on arrays with halos. `wind` makes it unsymmetric.
function support.laplacian(shift, wind)
  return function(x, y) ts.parallel_for(x.shape, stencil, x, y, shift or 0.0, wind or 0.0) end
end

function support.residual(A, x, b)
  local product
  if type(A) == "function" then
    product = ts.zeros({ like = x })
    A(x, product)
  else
    product = ts.linalg.matmul(A, x)
  end
  return ts.norm(b - product) / ts.norm(b)
end

-- The operator that multiplies by d, element by element.
function support.diagonal(d)
  return function(x, y) y:assign(d * x) end
end

function support.noise(shape, seed, is_complex)
  local a = ts.rand(shape, { seed = seed }) - 0.5
  return is_complex and ts.complex(a, ts.rand(shape, { seed = seed + 1000 }) - 0.5) or a
end

-- A dense matrix with an uneven, dominant diagonal; Hermitian and positive definite if so asked.
function support.matrix(n, is_complex, hermitian)
  local a = support.noise({ n, n }, 7, is_complex)
  if hermitian then a = (a + a:adjoint()) / 2 end
  return a + ts.eye(n) * ts.linspace(1.2, 9, n) * math.sqrt(n)
end

return support
