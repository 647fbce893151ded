-- The operators of sparse matrices. Each rank works on the rows that it holds.
local check = require("tessera.check")
local core = require("tessera.core.sparse")
local is_array = require("tessera.core.array").is_array
local ts = require("tessera")

local arithmetic = {}

-- `change` maps the values to new ones.
local function mapped(a, change) return core.with_values(a, change(core.values(a))) end

local function scaled(a, factor, change)
  if not (type(factor) == "number" or is_array(factor) and #factor.shape == 0) then
    check.raise("a sparse matrix can be scaled by a number, not by %s; ts.linalg.matmul gives products with arrays",
      check.describe(factor))
  end
  return mapped(a, change)
end

local function shared(a) return a.distributed and a or ts.sparse(a, { distributed = true }) end

local function empty(a) return ts.zeros(0, { dtype = a.dtype, device = "cpu" }) end

local function sum(a, b, sign)
  if not (core.is_sparse(a) and core.is_sparse(b)) then
    check.raise("a sparse matrix can be added only to another, not to %s", check.describe(core.is_sparse(a) and b or a))
  elseif a.shape[1] ~= b.shape[1] or a.shape[2] ~= b.shape[2] then
    check.raise("the shapes {%s} and {%s} do not match", table.concat(a.shape, ", "), table.concat(b.shape, ", "))
  elseif a.distributed ~= b.distributed then
    a, b = shared(a), shared(b)
  end
  return core.add(a, b, sign, (empty(a) + empty(b)).dtype)
end

function arithmetic.__add(a, b) return sum(a, b, 1) end
function arithmetic.__sub(a, b) return sum(a, b, -1) end
function arithmetic.__unm(a) return mapped(a, function(values) return -values end) end
function arithmetic.__div(a, b) return scaled(a, b, function(values) return values / b end) end

function arithmetic.__mul(a, b)
  if not core.is_sparse(a) then a, b = b, a end
  return scaled(a, b, function(values) return values * b end)
end

return arithmetic
