-- Sparse matrices: making them, their methods and files, and the preconditioners made from them.
local check = require("tessera.check")
local core = require("tessera.core.sparse")
local is_array = require("tessera.core.array").is_array
local is_split = require("tessera.core.split").is_split
local new = require("tessera.core.constructors")
local ranks = require("tessera.ranks")

local sparse = {}

local LARGEST_EXTENT = (1 << 31) - 1
local MOST_SHOWN = 10
local DEFAULT_BLOCK = 8
local DTYPES = { "f64", "f32", "c128", "c64" }

---@class tessera.SparseOptions
---@field dtype ("f64"|"f32"|"c128"|"c64")?
---@field device string? where arrays go that are made from the matrix alone
---@field distributed boolean? each rank keeps only its share of the rows
---@field per_rank boolean? the same, and each rank gives entries of its own, which are summed

---@class tessera.SparseMatrix
---@field shape integer[]
---@field nnz integer the entries that are stored
---@field dtype string
---@field device string
---@field distributed boolean
local SparseMatrix = {
  ---@type fun(self: tessera.SparseMatrix): tessera.Array
  toarray = core.toarray,
  ---@type fun(self: tessera.SparseMatrix): tessera.SparseMatrix
  transpose = core.transpose,
  ---@type fun(self: tessera.SparseMatrix): tessera.SparseMatrix
  adjoint = core.adjoint,
  ---@type fun(self: tessera.SparseMatrix, device: string): tessera.SparseMatrix
  to = core.to,
}

---@return tessera.Array
function SparseMatrix:diagonal()
  local out = core.whole_diagonal(self)
  if out then return out end
  local facts = core.facts(self)
  local options = { dtype = facts.dtype, device = facts.device, distributed = true }
  out = new.zeros(math.min(facts.shape[1], facts.shape[2]), options)
  core.split_diagonal(self, out)
  return out
end

---@param options? { per_rank: boolean? }
---@return tessera.Array i, tessera.Array j, tessera.Array values
function SparseMatrix:triplets(options)
  return core.triplets(self, check.options("triplets", options, { per_rank = "boolean" }).per_rank)
end

function core.metatable.__index(self, key)
  local method = SparseMatrix[key]
  if type(key) == "number" then check.raise("a sparse matrix cannot be indexed; use A:toarray() or A:triplets()") end
  return method or core.facts(self)[key]
end

for name, operator in pairs(require("tessera.sparse.arithmetic")) do
  core.metatable[name] = operator
end

function core.metatable.__len(self) return core.facts(self).shape[1] end

-- It shows only what this rank holds, so that one rank alone may print.
function core.metatable.__tostring(self)
  local facts = core.facts(self)
  local lines = {
    ("sparse %s matrix, %d x %d, %d %s%s"):format(facts.dtype, facts.shape[1], facts.shape[2], facts.nnz,
      facts.nnz == 1 and "entry" or "entries", facts.distributed and (", on %d ranks"):format(ranks.count) or ""),
  }
  local i, j, values = core.triplets(self, true, MOST_SHOWN)
  for k = 1, #i do
    local value = values[k]
    lines[k + 1] = ("  (%d, %d)  %s"):format(i[k], j[k], is_array(value) and tostring(value) or ("%.6g"):format(value))
  end
  if #i < facts.nnz then lines[#lines + 1] = "  ..." end
  return table.concat(lines, "\n")
end

local function as_array(what, value, kinds)
  check.value("sparse", what, value, kinds)
  if type(value) ~= "table" then return value end
  local made, array = pcall(new.array, value, { device = "cpu" })
  return made and array or check.raise("sparse: in %s: %s", what, (tostring(array):gsub("^.-array: ", "")))
end

local function as_indices(what, value)
  local array = as_array(what, value, "array|table")
  if array.dtype == "bool" or array.dtype:find("^c") then
    check.raise("sparse: %s must hold whole numbers, not %s", what, array.dtype)
  end
  return array
end

local function check_shape(shape)
  check.value("sparse", "the shape", shape, "integer|table")
  if type(shape) == "number" then shape = { shape, shape } end
  if #shape ~= 2 then check.raise("sparse: the shape must be { rows, columns }, not %s", check.describe(shape)) end
  for axis = 1, 2 do
    local extent = check.value("sparse", "an extent", shape[axis], "integer")
    if extent < 0 or extent > LARGEST_EXTENT then
      check.raise("sparse: an extent must be from 0 to %d, not %d", LARGEST_EXTENT, extent)
    end
  end
  return math.tointeger(shape[1]), math.tointeger(shape[2])
end

local function dtype_for(caller, given, wanted)
  if wanted and given:find("^c") and not wanted:find("^c") then
    check.raise("%s: complex values cannot be stored as %s", caller, wanted)
  end
  return wanted or (given == "f32" or given:find("^c")) and given or "f64"
end

local function list_triplets(i, j, values, shape)
  local rows, columns = check_shape(shape or LARGEST_EXTENT)
  i, j, values = as_indices("i", i), as_indices("j", j), as_array("the values", values, "array|table|number")
  local entries, last_row, last_column = core.list(i, j, values, rows, columns)
  if not shape then rows, columns = last_row, last_column end
  return entries, rows, columns, is_array(values) and values.dtype or "f64"
end

local function list_dense(matrix)
  matrix = as_array("the matrix", matrix, "array|table")
  if #matrix.shape ~= 2 then
    check.raise("sparse: give i, j and the values, or a matrix, not %s alone", check.describe(matrix))
  end
  local rows, columns = check_shape(matrix.shape)
  return core.list_dense(matrix), rows, columns, matrix.dtype
end

local function build(caller, options, list, ...)
  local source = options.per_rank and "sum" or options.distributed and "own" or "whole"
  local run = source == "whole" and function(work, ...) return work(...) end or ranks.together
  local entries, rows, columns, dtype = run(list, ...)
  if source == "sum" and ranks.count > 1 then
    -- A rank with no entries, or only real ones, cannot know the type.
    local function anywhere(is) return require("tessera.core.mpi").first_with(is) end
    local complex, wide = anywhere(dtype:find("^c") ~= nil), anywhere(dtype ~= "f32" and dtype ~= "c64")
    dtype = complex and (wide and "c128" or "c64") or wide and "f64" or "f32"
  end
  if source ~= "whole" then ranks.meet(caller, rows, columns, dtype, options.dtype) end
  return core.new(caller, entries, rows, columns, dtype_for(caller, dtype, options.dtype), source, options.device)
end

local function check_options(caller, options, per_rank)
  local kinds = { dtype = DTYPES, device = "string", distributed = "boolean", per_rank = per_rank }
  return check.options(caller, options, kinds)
end

local function gathered(value) return is_split(value) and value:gather() or value end

---Makes a matrix from triplets, summing those of one place; or, as sparse(matrix, options), from any matrix.
---@param i tessera.Array|table
---@param j (tessera.Array|table)?
---@param values (tessera.Array|number[]|number)?
---@param shape (integer|integer[])? by default, as far as the indices go
---@param options tessera.SparseOptions?
---@return tessera.SparseMatrix
function sparse.sparse(i, j, values, shape, options)
  local dense = values == nil and not is_array(j) and not (type(j) == "table" and rawlen(j) > 0)
  if options == nil and type(shape) == "table" and rawlen(shape) == 0 and next(shape) then
    shape, options = nil, shape
  end
  options = check_options("sparse", dense and j --[[@as table]] or options, "boolean")
  if dense and core.is_sparse(i) then
    dense, shape, i, j, values = false, i.shape, core.triplets(i, options.per_rank)
  elseif dense and type(i) == "table" and i.toarray then
    i = i:toarray()
  end
  i, j, values = gathered(i), gathered(j), gathered(values)
  if options.per_rank and not (shape or dense) then check.raise("sparse: with per_rank, give the shape") end
  if options.distributed and not options.per_rank then
    local met, reason = pcall(ranks.meet, "sparse", i, j, values)
    if not met then error(reason .. "\n  (with per_rank = true, each rank gives entries of its own)", 0) end
  end
  if dense then return build("sparse", options, list_dense, i) end
  return build("sparse", options, list_triplets, i, j, values, shape)
end

local function from_dense(matrix)
  local dense = is_array(matrix) and #matrix.shape == 2 or type(matrix) == "table" and matrix.toarray
  return dense and sparse.sparse(matrix) or matrix
end

---@param path string
---@param options? { dtype: string?, device: string?, distributed: boolean? }
---@return tessera.SparseMatrix
function sparse.read_mtx(path, options)
  options = check_options("read_mtx", options)
  if options.distributed then ranks.meet("read_mtx", path) end
  return build("read_mtx", options, core.read, path)
end

---@param path string
---@param matrix tessera.SparseMatrix|tessera.Array
---@param options? { per_rank: boolean? }
function sparse.write_mtx(path, matrix, options)
  options = check.options("write_mtx", options, { per_rank = "boolean" })
  check.value("write_mtx", "the path", path, "string")
  matrix = from_dense(matrix)
  local facts = core.facts(matrix, "write_mtx")
  if facts.distributed then return core.write(matrix, path) end
  local data = ranks.count > 1 and not options.per_rank and { path, facts.shape, core.triplets(matrix) }
  ranks.write_once("write_mtx", options.per_rank, data, function() core.write(matrix, path) end)
end

-- What has been made from a matrix lives as long as it does.
local derived = setmetatable({}, { __mode = "k" })

local function kept(matrix, key, make, ...)
  derived[matrix] = derived[matrix] or {}
  derived[matrix][key] = derived[matrix][key] or make(matrix, ...)
  return derived[matrix][key]
end

---The cases of ts.linalg.matmul other than a sparse matrix times an array.
function sparse.matmul(a, b)
  local matmul = require("tessera.core.linalg").matmul
  local function dense(value)
    if core.is_sparse(value) then
      check.raise("matmul: only one of the matrices may be sparse; use toarray on the other")
    end
    check.value("matmul", "the dense operand", value, "array|table")
    return is_array(value) and value or value.toarray and value:toarray() or new.array(value)
  end
  if core.is_sparse(a) then return matmul(a, dense(b)) end
  a = dense(a)
  if #a.shape > 2 or a.shape[#a.shape] ~= #b then
    check.raise("matmul: the shapes {%s} and {%s} do not match",
      table.concat(a.shape, ", "), table.concat(b.shape, ", "))
  end
  local transposed = kept(b, "transpose", core.transpose)
  return #a.shape == 1 and matmul(transposed, a) or matmul(transposed, a:transpose()):transpose():copy()
end

---The preconditioner "block_jacobi", "ic0" or "ilu0" of a matrix.
---@param name string
---@param matrix any
---@param options { block: integer? }
---@param caller string
function sparse.preconditioner(name, matrix, options, caller)
  matrix = from_dense(matrix)
  if not core.is_sparse(matrix) then
    check.raise("%s: precond '%s' needs the entries of a matrix, not %s", caller, name, check.describe(matrix))
  end
  if name ~= "block_jacobi" then return kept(matrix, name, core.incomplete, caller, name == "ic0") end
  local block = options.block or DEFAULT_BLOCK
  return kept(matrix, block, core.block_jacobi, caller, block)
end

return sparse
