-- The options of ts.krylov.eigs.
local check = require("tessera.check")
local core = require("tessera.core.eigs")
local is_array = require("tessera.core.array").is_array
local is_split = require("tessera.core.split").is_split
local list_of = require("tessera.tables").list_of
local operands = require("tessera.krylov.operands")
local ranks = require("tessera.ranks")
local ts = require("tessera")

---@class tessera.EigsOptions
---@field k? integer how many pairs; 1 by default
---@field which? "smallest"|"largest"
---@field like? tessera.Array the layout of a vector; needed if A is a function
---@field method? "lanczos"|"lobpcg" by default Lanczos, unless there is a preconditioner
---@field tol? number on |A x - value x| / |value|; 1e-8 by default
---@field max_iterations? integer
---@field basis? integer Lanczos's vectors, or LOBPCG's block
---@field precond? string|tessera.LinearMap
---@field diagonal? number|tessera.Array for "jacobi"
---@field block? integer for "block_jacobi"
---@field x0? tessera.Array|tessera.Array[] first guesses
---@field list? boolean true returns the vectors as a list, each in the layout of `like`
---@field seed? integer
---@field check? boolean false returns pairs that have not converged

---@class tessera.EigsInfo
---@field converged boolean
---@field reason string
---@field method string
---@field iterations integer
---@field products integer
---@field residuals number[] the true |A x - value x| of each pair

local OPTIONS = {
  k = "integer", which = { "smallest", "largest" }, like = "array", method = { "lanczos", "lobpcg" }, tol = "number",
  max_iterations = "integer", basis = "integer", precond = "any", diagonal = "number|array", block = "integer",
  x0 = "array|table", list = "boolean", seed = "integer", check = "boolean",
}
local NAMES = { "none", "jacobi", "block_jacobi", "ic0", "ilu0" }
local SPARE_VECTORS = { lanczos = 4, lobpcg = 0 }

local function check_range(name, value, least, most)
  if value >= least and value <= most then return value end
  return check.raise("eigs: option '%s' must be from %g to %g, not %g", name, least, most, value)
end

local function vector_for(A)
  local shape = type(A) ~= "function" and A.shape
  if not shape then return check.raise("eigs: option 'like' is needed unless A is a matrix: an array such as A's x") end
  local sparse = require("tessera.core.sparse").is_sparse(A)
  local device = (sparse or is_array(A)) and A.device or nil
  return ts.zeros(shape[1] or 0, { device = device, distributed = sparse and A.distributed or nil })
end

local function jacobi(given, like)
  local shape, wanted = is_array(given) and table.concat(given.shape, ", ") or "", table.concat(like.shape, ", ")
  if shape ~= "" and shape ~= wanted then
    check.raise("eigs: the diagonal must have the shape {%s}, not {%s}", wanted, shape)
  end
  local diagonal = ts.where(ts.eq(given, 0), 1, given)
  return function(x, y) y:assign(x / diagonal) end
end

local function preconditioner(A, like, options)
  local name = options.precond
  for option, owner in next, { block = "block_jacobi", diagonal = "jacobi" } do
    if options[option] and name ~= owner then check.raise("eigs: option '%s' goes with precond '%s'", option, owner) end
  end
  if type(name) ~= "string" then return operands.map(name) or nil end
  if check.value("eigs", "option 'precond'", name, NAMES) == "none" then return nil end
  if options.which == "largest" then
    check.raise("eigs: precond '%s' stands for the inverse of A, which helps to find only the smallest values", name)
  end
  if name == "jacobi" and options.diagonal then return jacobi(options.diagonal, like) end
  if name == "jacobi" and type(A) == "function" then
    check.raise("eigs: for a function, jacobi needs option 'diagonal'")
  end
  if name == "jacobi" then name, options = "block_jacobi", { block = 1 } end
  return require("tessera.sparse").preconditioner(name, A, options, "eigs")
end

local function settle(options, preconditioned)
  local k = check_range("k", options.k or 1, 1, core.most_pairs)
  local method = options.method or preconditioned and "lobpcg" or "lanczos"
  if preconditioned and method ~= "lobpcg" then check.raise("eigs: only method 'lobpcg' takes a preconditioner") end
  return {
    k = k,
    method = method,
    which = options.which or "smallest",
    tol = check_range("tol", options.tol or 1e-8, 0, 1),
    max_iterations = check_range("max_iterations", options.max_iterations or 10000, 1, math.maxinteger),
    basis = options.basis and check_range("basis", options.basis, k + SPARE_VECTORS[method], core.largest_basis),
    seed = options.seed or 0,
  }
end

local function explain(values, info)
  local worst = 0
  for j, residual in ipairs(info.residuals) do
    worst = math.max(worst, residual / math.abs(values[j]))
  end
  check.raise("eigs: not converged (%s) after %d iterations: the relative residual is %.3g. Try a larger basis or tol, "
    .. "a preconditioner, or check = false for the pairs as they are", info.reason, info.iterations, worst)
end

-- The j-th of the vectors that lie along the last axis.
local function slice(all, j)
  local where = list_of(#all.shape, function(axis) return axis == #all.shape and j or {} end)
  return all:view(table.unpack(where))
end

-- The layout of a vector, and the guesses as a list.
local function starting_point(A, like, x0, k)
  if type(x0) == "table" and type(x0[1]) == "number" then x0 = ts.array(x0) end
  if not is_array(x0) then return like or x0 and is_array(x0[1]) and x0[1] or vector_for(A), x0 or {} end
  local has_columns = #x0.shape == 2 and type(A) ~= "function" and #x0 == (A.shape or {})[1]
  if not like and type(A) == "function" and #x0.shape > 1 and x0.shape[#x0.shape] <= k then
    check.raise("eigs: x0, %s, could be one vector or several; give option 'like'", check.describe(x0))
  end
  like = like or has_columns and vector_for(A) or x0
  if #x0.shape ~= #like.shape + 1 then return like, { x0 } end
  return like, list_of(x0.shape[#x0.shape], function(j) return slice(x0, j) end)
end

local function room_for(like, k)
  local shape = { table.unpack(like.shape) }
  shape[#shape + 1] = k
  return ts.zeros(shape, { device = not is_split(like) and like.device or nil })
end

local function stacked(all, vectors)
  if all.dtype ~= vectors[1].dtype then all = all:astype(vectors[1].dtype) end
  for j, x in ipairs(vectors) do
    slice(all, j):assign(is_split(x) and x:gather() or x)
  end
  return all
end

return function(A, options)
  options = check.options("eigs", options, OPTIONS)
  if type(A) ~= "function" and type(A) ~= "table" and type(A) ~= "userdata" then
    check.raise("eigs: A must be a matrix or a function(x, y), not %s", check.describe(A))
  end
  A = operands.map(A)
  local like, guesses = starting_point(A, options.like, options.x0, options.k or 1)
  local precond = preconditioner(A, like, options)
  local settings = settle(options, precond ~= nil)
  if #guesses > settings.k then check.raise("eigs: x0 has %d vectors, but k is %d", #guesses, settings.k) end
  if like.distributed or operands.is_shared(A) or operands.is_shared(options.precond) then
    ranks.meet("eigs", settings, like.shape, like.distributed and #guesses or guesses, precond ~= nil, not options.list)
  end
  -- Before the search, so that none is lost to vectors that are too large for one rank.
  local all = not options.list and room_for(like, settings.k)
  local values, vectors, info = core.solve(A, like, precond, settings, guesses)
  info.method = settings.method
  if not info.converged and options.check ~= false then explain(values, info) end
  return ts.array(values, { device = "cpu" }), all and stacked(all, vectors) or vectors, info
end
