-- How each solver converges in each precision, on one implicit step of the heat equation.
--   tessera examples/convergence.lua [n=128 step=100 methods=cg,gmres precisions=f64,f16 pictures=FOLDER]
local ts = require("tessera")

local p = ts.params({
  n = 64,
  step = 10.0, -- dt / h^2; the condition number is about 8 times this
  tol = 1e-12,
  methods = "cg,fpcg,bicgstab,gmres",
  precisions = "f64,f32,f16,bf16",
  pictures = "", -- the terminal
})

local function heat(i, j, x, y)
  y[i][j] = x[i][j] + p.step * (4 * x[i][j] - x[i - 1][j] - x[i + 1][j] - x[i][j - 1] - x[i][j + 1])
end

local function A(x, y) ts.parallel_for(x.shape, heat, x, y) end

local b = ts.rand({ p.n, p.n }, { halo = 1, seed = 1 })

for method in p.methods:gmatch("[^,]+") do
  local histories, labels = {}, {}
  for precision in p.precisions:gmatch("[^,]+") do
    local solver <close> = ts.krylov.plan({ method = method, like = b, precision = precision, tol = p.tol })
    local _, info = solver:solve(A, b, { check = false })
    table.insert(histories, info.history)
    table.insert(labels, info.precision == precision and precision or precision .. ", then " .. info.precision)
    ts.record({ solver = method, precision = precision, iterations = info.iterations, residual = info.residual })
  end
  ts.plot.line(histories, {
    labels = labels,
    logy = true,
    title = method,
    xlabel = "iteration",
    ylabel = "relative residual",
    file = p.pictures ~= "" and ("%s/%s.png"):format(p.pictures, method) or nil,
  })
end
