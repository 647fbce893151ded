-- -eps u'' + u = 1 on (0, 1) with u = 0 at both ends, by linear finite elements split over the ranks.
-- Flexible PCG works in f32, with a rough inner solve for its preconditioner, and reaches tol in f64.
--   mpirun -n 4 tessera examples/finite_elements.lua [elements=20000 eps=1e-5]
local ts = require("tessera")

local p = ts.params({ elements = 4000, eps = 1e-3, tol = 1e-9 })
local nodes, h = p.elements - 1, 1 / p.elements
local own, other = p.eps / h + h / 3, -p.eps / h + h / 6 -- an element's stiffness plus its mass

-- Element e joins the nodes e - 1 and e. The halo of x holds a neighbouring rank's node, which the
-- solver has exchanged, or the zero at an end.
local function add_element(e, x, y)
  local left, right = x[e - 1], x[e]
  ts.atomic_add(y, e - 1, own * left + other * right)
  ts.atomic_add(y, e, other * left + own * right)
end

local function A(x, y)
  y:assign(0)
  ts.parallel_for(p.elements, add_element, x, y)
end

local load = ts.full(nodes, h, { distributed = true, halo = 1 })
local inner <close> = ts.krylov.plan({ method = "cg", like = load, precision = "f32", tol = 0.05 })
local outer <close> = ts.krylov.plan({ method = "fpcg", like = load, precision = "f32", tol = p.tol })
local u, info = outer:solve(A, load, { precond = function(r, z) z:assign((inner:solve(A, r))) end })

local width = math.sqrt(p.eps)
local worst = ts.parallel_reduce({ nodes, op = "max" }, function(i)
  local layers = math.exp(-i * h / width) + math.exp((i * h - 1) / width)
  return math.abs(u[i] - (1 - layers / (1 + math.exp(-1 / width))))
end)
ts.record({ iterations = info.iterations, precision = info.precision, residual = info.residual, error = worst })
