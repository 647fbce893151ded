-- The rarer paths of least squares, which src/bind/decompositions.c calls.
local check = require("tessera.check")
local core = require("tessera.core.decompositions")
local ts = require("tessera")

local least_squares = {}

---The matrix as an array, and a function that gives an array the same kind.
local function as_array(value)
  if type(value) ~= "table" then
    return value, function(x) return x end
  end
  if not getmetatable(value) then return as_array(ts.array(value)) end
  return value:toarray(), function(x) return ts.tile.from(x, { tile = value.order, grid = value.grid }) end
end

---Runs a method of a real factorization on the two parts of a complex b.
function least_squares.on_parts(factors, b, options, method)
  local entries, restore = as_array(b)
  local parts = ts.complex(method(factors, ts.real(entries), options), method(factors, ts.imag(entries), options))
  return (restore(parts:astype(entries.dtype)))
end

-- Takes from x its part along the null space. That is known for columns divided by `sizes`, so its rounding errors
-- would be magnified: a variable with no more than `noise` in it takes no part in any dependence.
local function shorten(x, null, sizes, noise)
  local involved = ts.gt(ts.abs(null):max({ dim = 2, keep = true }), noise)
  if involved:sum() < null.shape[2] then return x end
  null = (null * involved / (sizes / sizes:max())):astype(x.dtype)
  return x - ts.linalg.matmul(null, core.lstsq(null, x * involved, { rcond = 0 }))
end

local function solve(a, b, options, tolerance)
  local m, n = a.shape[1], a.shape[2]
  local sizes = m * n * b.shape[2] > 0 and ts.abs(a):max({ dim = 1, keep = true }):transpose()
  if not sizes or sizes:max() == 0 then return ts.zeros({ n, b.shape[2] }) end
  local balanced = m >= n and not options.rcond
  sizes = ts.where(ts.gt(sizes, balanced and 0 or math.huge), sizes, sizes:max())
  local u, s, vt = core.svd(a / sizes:transpose(), { tile = options.tile })
  local rank = math.max(ts.gt(s, s[1] * (options.rcond or tolerance)):sum(), 1)
  local y = ts.linalg.matmul(u:view({}, { 1, rank }):adjoint(), b) / s:view({ 1, rank }):reshape({ rank, 1 })
  local x = ts.linalg.matmul(vt:view({ 1, rank }, {}):adjoint(), y) / sizes
  if not balanced or rank == n then return x end
  return shorten(x, vt:view({ rank + 1, n }, {}):adjoint(), sizes, tolerance)
end

---The shortest of the best solutions, for a matrix of any rank.
---@param dtype string of the result
---@param tolerance number the default of the option `rcond`
function least_squares.by_singular_values(a, b, options, dtype, tolerance)
  local working = (dtype == "f16" or dtype == "bf16") and "f32" or dtype
  local sides, restore = as_array(b)
  local columns = sides:astype(working):reshape({ #sides, sides.shape[2] or 1 })
  local x = solve(as_array(a):astype(working), columns, options or {}, tolerance):astype(dtype)
  if not ts.isfinite(x):all() then check.raise("lstsq: the solution would overflow %s", dtype) end
  return (restore(x:reshape({ #x, sides.shape[2] })))
end

return least_squares
