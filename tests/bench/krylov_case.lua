-- Times solves of the problems that peers/petsc.py has, with b = 1. Prints a line for each case.
local ts = require("tessera")

local p = ts.params({ n = 128, cases = "stencil", repeats = 2 })

local function laplacian(i, j, k, x, y)
  y[i][j][k] = 6 * x[i][j][k] - x[i - 1][j][k] - x[i + 1][j][k] - x[i][j - 1][k] - x[i][j + 1][k]
    - x[i][j][k - 1] - x[i][j][k + 1]
end

local function stencil(x, y) ts.parallel_for(x.shape, laplacian, x, y) end

-- Upwind, for a flow along the first axis that grows along the second. With `rough`, entries differ.
local function assemble(n, wind, rough)
  local size = n * n * n
  local rows, columns = ts.zeros({ 7, size }, { dtype = "i64" }), ts.zeros({ 7, size }, { dtype = "i64" })
  local values = ts.zeros({ 7, size })
  ts.parallel_for(size, function(row)
    local function put(slot, step, inside, value)
      local scale = (1 + rough * math.sin(row - 1)) * (1 + rough * math.sin(row + step - 1))
      rows[slot][row], columns[slot][row], values[slot][row] = row, row + step, inside and scale * value or 0.0
    end
    local i, j, k = (row - 1) % n, (row - 1) // n % n, (row - 1) // (n * n)
    local flow = wind * (j + 1) / n
    put(1, -n * n, k > 0, -1.0)
    put(2, -n, j > 0, -1.0)
    put(3, -1, i > 0, -1 - flow)
    put(4, 0, true, 6 + flow)
    put(5, 1, i < n - 1, -1.0)
    put(6, n, j < n - 1, -1.0)
    put(7, n * n, k < n - 1, -1.0)
  end)
  local kept = ts.ne(values:reshape({ 7 * size }), 0)
  local function entries(a) return a:reshape({ 7 * size }):take(kept) end
  return ts.sparse(entries(rows), entries(columns), entries(values), { size, size })
end

local function second_difference(i, x, y) y[i] = 2 * x[i] - x[i - 1] - x[i + 1] end

local function line(x, y) ts.parallel_for(p.n, second_difference, x, y) end

local function line_matrix()
  local function entry(i, j) return i == j and 2 or math.abs(i - j) == 1 and -1 or 0 end
  return ts.sparse(ts.fromfunction({ p.n, p.n }, entry))
end

local function cube() return ts.ones({ p.n, p.n, p.n }, { halo = 1, distributed = true }) end

local function column() return ts.ones(p.n * p.n * p.n) end

-- Each gives the method, A, b, and options beside Jacobi.
local CASES = {
  cg = function() return "cg", assemble(p.n, 0.0, 0.0), column(), {} end,
  rough = function() return "cg", assemble(p.n, 0.0, 0.1), column(), {} end,
  gmres = function() return "gmres", assemble(p.n, 1.0, 0.1), column(), {} end,
  bicgstab = function() return "bicgstab", assemble(p.n, 1.0, 0.1), column(), {} end,
  stencil = function() return "cg", stencil, cube(), { diagonal = 6 } end,
  f32 = function() return "cg", stencil, cube(), { diagonal = 6, precision = "f32" } end,
  line = function() return "cg", line_matrix(), ts.ones(p.n), {} end,
  line_stencil = function() return "cg", line, ts.ones(p.n, { halo = 1 }), { diagonal = 2 } end,
}

local function residual(A, x, b)
  if type(A) ~= "function" then return ts.norm(b - ts.linalg.matmul(A, x)) / ts.norm(b) end
  local product = ts.zeros({ like = x })
  A(x, product)
  return ts.norm(b - product) / ts.norm(b)
end

for case in p.cases:gmatch("[^,]+") do
  local method, A, b, options = CASES[case]()
  options.precond = "jacobi"
  residual(A, b, b) -- the first product lays a matrix out, which is assembly
  local best, x, info = math.huge, nil, nil
  for _ = 1, p.repeats do
    local start = ts.time()
    x, info = ts.krylov[method](A, b, options)
    best = math.min(best, ts.time() - start)
  end
  local truth = residual(A, x, b)
  ts.record({ case = case, seconds = best, iterations = info.iterations, residual = truth, hottest = x:max() })
end
