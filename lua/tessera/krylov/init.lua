-- ts.krylov: the options and the plans of the iterative solvers.
local check = require("tessera.check")
local core = require("tessera.core.krylov")
local is_split = require("tessera.core.split").is_split
local merged = require("tessera.tables").merged
local named = require("tessera.krylov.preconditioners")
local operands = require("tessera.krylov.operands")
local ranks = require("tessera.ranks")

local krylov = {}

---@alias tessera.LinearMap any a dense, tile or sparse matrix, or a function(x, y) that writes A x into y

---@class tessera.SolveOptions
---@field tol? number on the true |b - A x| / |b|; 1e-8 by default
---@field max_iterations? integer 10,000 by default
---@field x0? tessera.Array the first guess, which is left as it is
---@field out? tessera.Array takes the solution, in place of a new array
---@field precond? string|tessera.LinearMap a name, a factorization, or what applies the inverse of A roughly
---@field diagonal? number|tessera.Array for "jacobi" and "chebyshev"
---@field block? integer for "block_jacobi"
---@field degree? integer for "chebyshev"
---@field bounds? number[] for "chebyshev"
---@field check? boolean false returns the best x where the solve does not converge
---@field precision? "f64"|"f32"|"f16"|"bf16" of the working vectors; not for a plan's solve
---@field restart? integer for GMRES; not for a plan's solve

---@class tessera.PlanOptions: tessera.SolveOptions
---@field method? "cg"|"fpcg"|"bicgstab"|"gmres"
---@field like tessera.Array

---@class tessera.SolveInfo
---@field converged boolean
---@field reason string
---@field iterations integer
---@field residual number the true |b - A x| / |b|
---@field history number[] the residual at the start and after each iteration
---@field precision string in which the solve ended

local NAMES = check.sorted_keys(named)
local OF_PRECONDITIONERS = {}
for _, name in ipairs(NAMES) do
  OF_PRECONDITIONERS = merged(OF_PRECONDITIONERS, named[name].options)
end
local SETTINGS =
  merged(OF_PRECONDITIONERS, { tol = "number", max_iterations = "integer", precond = "any", check = "boolean" })
local OF_SOLVE = merged(SETTINGS, { x0 = "array|table", out = "array" })
local OF_LAYOUT = { precision = { "f64", "f32", "f16", "bf16" }, restart = "integer" }
local OF_METHOD = merged(OF_SOLVE, OF_LAYOUT)
local OF_PLAN = merged(SETTINGS, OF_LAYOUT, { method = { "cg", "fpcg", "bicgstab", "gmres" }, like = "array" })
local PRECISION_OF = { f32 = "f32", c64 = "f32", f16 = "f16", bf16 = "bf16" }

local function new_solver(caller, method, like, options, reserve)
  if options.restart and method ~= "gmres" then check.raise("%s: option 'restart' is only for gmres", caller) end
  local precision = options.precision or PRECISION_OF[like.dtype] or "f64"
  if is_split(like) and like.distributed then
    ranks.meet(caller, method, precision, options.restart or 0, like.shape)
  end
  return core.new(caller, like, method, precision, options, reserve)
end

local function unpack_bounds(caller, options)
  local lower, upper = options.bounds[1], options.bounds[2]
  if not (math.type(lower) and math.type(upper) and 0 < lower and lower < upper and upper < math.huge) then
    check.raise("%s: option 'bounds' must be {lower, upper} with 0 < lower < upper", caller)
  end
  options.lower, options.upper = lower, upper
end

local function kind_of(caller, precond)
  return type(precond) == "string" and named[check.value(caller, "option 'precond'", precond, NAMES)] or named.none
end

local function check_belonging(caller, precond, given)
  local kind = kind_of(caller, precond)
  for option in next, OF_PRECONDITIONERS do
    if given[option] and not kind.options[option] and option ~= "diagonal" then
      check.raise("%s: option '%s' does not go with this preconditioner", caller, option)
    end
  end
end

-- `options` is a table of our own. It may hold what a plan has for another preconditioner.
local function prepare_preconditioner(caller, A, options)
  local kind = kind_of(caller, options.precond)
  for option in next, OF_PRECONDITIONERS do
    if not kind.options[option] then options[option] = nil end
  end
  if options.bounds then unpack_bounds(caller, options) end
  options.precond = kind.build and kind.build(A, options, caller) or operands.map(options.precond) or nil
end

local function check_out(caller, out, b)
  if table.concat(out.shape, ", ") ~= table.concat(b.shape, ", ") then
    check.raise("%s: option 'out' must have b's shape, but is %s", caller, check.describe(out))
  elseif out.dtype ~= "f64" and out.dtype ~= "c128" then
    check.raise("%s: option 'out' must be f64 or c128 to hold the solution, not %s", caller, out.dtype)
  end
end

-- Ranks that share a solve must take the same steps. Plain vectors are whole on each, so they must be equal too.
local function meet(caller, A, b, options)
  local split = b.distributed
  if not (split or operands.is_shared(A) or operands.is_shared(options.precond)) then return end
  local name = type(options.precond) == "string" and options.precond or type(options.precond)
  ranks.meet(caller, options.method, options.precision, options.restart, options.tol, options.max_iterations, name,
    options.degree, options.bounds, options.block, options.x0 ~= nil, not split and { b, options.x0, options.diagonal })
end

local function solve(solver, caller, A, b, options)
  if options.out then check_out(caller, options.out, b) end
  options.x0 = options.x0 and operands.vector(caller, "x0", options.x0)
  meet(caller, A, b, options)
  A = operands.map(A)
  prepare_preconditioner(caller, A, options)
  local x, info = core.solve(solver, caller, A, b, options)
  if options.out and x.dtype == "c128" and options.out.dtype == "f64" then
    check.raise("%s: the solution is complex, so option 'out' must be c128", caller)
  end
  if options.out then options.out:assign(x) end
  return options.out or x, info
end

local function solve_once(method, A, b, options)
  options, b = merged(check.options(method, options, OF_METHOD)), operands.vector(method, "b", b)
  check_belonging(method, options.precond, options)
  local solver <close> = new_solver(method, method, b, options, false)
  return solve(solver, method, A, b, options)
end

---Conjugate gradients, for a symmetric or Hermitian positive definite A and preconditioner.
---@param A tessera.LinearMap
---@param b tessera.Array
---@param options? tessera.SolveOptions
---@return tessera.Array x, tessera.SolveInfo info
function krylov.cg(A, b, options) return solve_once("cg", A, b, options) end

---Flexible CG, whose preconditioner may change from call to call.
---@param A tessera.LinearMap
---@param b tessera.Array
---@param options? tessera.SolveOptions
---@return tessera.Array x, tessera.SolveInfo info
function krylov.fpcg(A, b, options) return solve_once("fpcg", A, b, options) end

---BiCGStab, for any regular A.
---@param A tessera.LinearMap
---@param b tessera.Array
---@param options? tessera.SolveOptions
---@return tessera.Array x, tessera.SolveInfo info
function krylov.bicgstab(A, b, options) return solve_once("bicgstab", A, b, options) end

---Restarted flexible GMRES, for any regular A.
---@param A tessera.LinearMap
---@param b tessera.Array
---@param options? tessera.SolveOptions
---@return tessera.Array x, tessera.SolveInfo info
function krylov.gmres(A, b, options) return solve_once("gmres", A, b, options) end

---A few eigenpairs at one end of the spectrum of a symmetric or Hermitian A.
---@param A tessera.LinearMap
---@param options? tessera.EigsOptions
---@return tessera.Array values, tessera.Array|tessera.Array[] vectors, tessera.EigsInfo info
function krylov.eigs(A, options) return require("tessera.krylov.eigs")(A, options) end

---@class tessera.Plan
local Plan = {}
local states, state_of = check.private_states("solver:%s()")

---Solves A x = b. These options take the place of the plan's.
---@param A tessera.LinearMap
---@param b tessera.Array
---@param options? tessera.SolveOptions
---@return tessera.Array x, tessera.SolveInfo info
function Plan:solve(A, b, options)
  local state = state_of("solve", self)
  local given = check.options("solve", options, OF_SOLVE)
  options = merged(state.settings, given)
  check_belonging("solve", options.precond, given)
  local x, info = solve(state.solver, "solve", A, operands.vector("solve", "b", b), options)
  return options.out or x:copy(), info
end

---Frees the plan's vectors now.
function Plan:close() core.free(state_of("close", self).solver) end

local plan_metatable = { __index = Plan, __close = Plan.close, __name = "solver" }

---A solver that makes its vectors once, for many solves.
---@param options tessera.PlanOptions
---@return tessera.Plan
function krylov.plan(options)
  options = check.options("plan", options, OF_PLAN)
  local like = options.like or check.raise("plan: option 'like' is needed: an array such as b")
  if options.precond then check_belonging("plan", options.precond, options) end
  local plan = setmetatable({}, plan_metatable)
  local solver = new_solver("plan", options.method or "cg", like, options, true)
  states[plan] = { solver = solver, settings = merged(options, { like = false }) }
  return plan
end

return krylov
