-- What the linear solvers and the eigensolvers both make of their arguments.
local check = require("tessera.check")
local product = require("tessera.tables").product
local ranks = require("tessera.ranks")
local ts = require("tessera")

local operands = {}

---An array, from one or from a list or a tile matrix.
---@param caller string
---@param what string
---@param value any
---@return tessera.Array
function operands.vector(caller, what, value)
  check.value(caller, what, value, "array|table")
  if type(value) ~= "table" then return value end
  return value.toarray and value:toarray() or ts.array(value)
end

local function inverse_by_qr(factors)
  return function(r, z) z:assign(factors:solve(r:gather():reshape({ product(r.shape) })):reshape(r.shape)) end
end

---A matrix or a preconditioner, in a form that the solvers can apply.
---@param value tessera.LinearMap
---@return tessera.LinearMap
function operands.map(value)
  local metatable = getmetatable(value)
  if metatable == "QR factorization" then return inverse_by_qr(value) end
  if type(value) ~= "table" then return value end
  if not metatable then return ts.array(value) end
  return metatable.__call and function(x, y) value(x, y) end or value
end

---Whether the ranks apply it together.
---@param map any
---@return boolean
function operands.is_shared(map)
  local name = ranks.count > 1 and (debug.getmetatable(map) or {}).__name
  return name == "tile matrix" or name == "sparse matrix" and map.distributed
end

return operands
