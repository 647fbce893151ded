-- Reductions of split arrays. Every rank combines the pieces' results in their order, so all get the
-- same bits.
local core = require("tessera.core.split")
local is_array = require("tessera.core.array").is_array
local maths = require("tessera.core.math")
local new = require("tessera.core.constructors")
local pieces = require("tessera.split.pieces")
local product = require("tessera.tables").product

local reduce = {}

local OF_OPERATOR = { ["+"] = "sum", ["*"] = "prod", min = "min", max = "max" }
local WIDE = { f32 = "f64", f16 = "f64", bf16 = "f64", c64 = "c128" }

local function count_of(a) return product(a.shape) end

-- f(piece, its first plane) for each local piece that has elements.
local function of_local_pieces(a, f)
  local own, firsts = core.pieces(a)
  local results = {}
  for i, piece in ipairs(own) do
    if count_of(piece) > 0 then results[i] = f(piece, firsts[i]) end
  end
  return results
end

-- The same for the pieces of all ranks, as a list of single values.
local function of_all_pieces(caller, a, f) return core.collect(a, pieces.together(a, caller, of_local_pieces, a, f)) end

local function vector_of(list)
  return new.array(list, { dtype = math.type(list[1]) == "integer" and "i64" or nil, device = "cpu" })
end

local function partials_by(name, a)
  return vector_of(of_all_pieces(name, a, function(piece) return maths[name](piece) end))
end

local whole = {}
for name in ("sum prod min max norm any all"):gmatch("%a+") do
  whole[name] = function(a) return maths[name](partials_by(name, a)) end
end

function whole.mean(a)
  local count = count_of(a)
  return vector_of(of_all_pieces("mean", a, function(piece) return piece:mean() * (count_of(piece) / count) end)):sum()
end

-- The squares about the whole's mean are those about each piece's own, and those between the means.
function whole.std(a)
  local mean, count = whole.mean(a), count_of(a)
  local spreads = of_all_pieces("std", a, function(piece)
    local n = count_of(piece)
    local within = n > 1 and piece:std() * math.sqrt(n - 1) or 0
    return maths.norm(vector_of({ within + 0.0, maths.abs(piece:mean() - mean) * math.sqrt(n) }))
  end)
  return vector_of(spreads):norm() / math.sqrt(count - 1)
end

for name, extreme in pairs({ argmin = "min", argmax = "max" }) do
  whole[name] = function(a)
    local plane = count_of(a) // pieces.last_extent(a)
    local places = of_all_pieces(name, a, function(piece, first) return (first - 1) * plane + maths[name](piece) end)
    return places[maths[name](partials_by(extreme, a))]
  end
end

local COMBINATIONS = {
  sum = { "+", function(x, y) return x + y end },
  prod = { "*", function(x, y) return x * y end },
  min = { "min", maths.minimum },
  max = { "max", maths.maximum },
}
COMBINATIONS.all, COMBINATIONS.any = COMBINATIONS.min, COMBINATIONS.max

local function widened(a, dtype) return dtype and a * new.ones(1, { dtype = dtype, device = "cpu" }) or a end

-- Each gives a plain array on the CPU, whose last axis has one index.
local along_last = {}

for name, combination in pairs(COMBINATIONS) do
  along_last[name] = function(a)
    local options = { dim = #a.shape, keep = true }
    -- A rank may have no planes. An extreme has no identity, but may take one plane twice.
    local start = pieces.planes(a, 1, (name == "min" or name == "max") and 1 or 0):gather():to("cpu")
    local total = pieces.together(a, name, function()
      local so_far = maths[name](start, options)
      for _, partial in pairs(of_local_pieces(a, function(piece) return maths[name](piece, options) end)) do
        so_far = combination[2](so_far, partial:to("cpu")):astype(partial.dtype)
      end
      return so_far
    end)
    return a.distributed and require("tessera.mpi").allreduce(total, combination[1]) or total
  end
end

function along_last.mean(a) return along_last.sum(a * 1.0) / pieces.last_extent(a) end

-- Scaled, so that the squares neither overflow nor underflow.
function along_last.norm(a)
  local sizes = maths.abs(a * 1.0)
  local largest = along_last.max(sizes)
  local scale = maths.where(maths.gt(largest, 0) & maths.isfinite(largest), largest, 1)
  return scale * maths.sqrt(along_last.sum((sizes / scale) ^ 2))
end

function along_last.std(a) return along_last.norm(a - along_last.mean(a)) / math.sqrt(pieces.last_extent(a) - 1) end

for name, extreme in pairs({ argmin = "min", argmax = "max" }) do
  along_last[name] = function(a)
    local shape, n = a.shape, pieces.last_extent(a)
    for axis = 1, #shape - 1 do
      shape[axis] = 1
    end
    local places = new.linspace(1, n, n, { dtype = "i64", device = "cpu" }):reshape(shape)
    return along_last.min(maths.where(maths.eq(a, along_last[extreme](a)) | maths.isnan(a), places, n))
  end
end

local function along(name, f, a, dim, keep)
  local options = { dim = dim, keep = keep }
  if dim < #a.shape then
    return core.adopt(a, pieces.together(a, name, pieces.each, a, function(x) return f(x, options) end, { a, n = 1 }))
  end
  local is_complex = a.dtype == "c128" or a.dtype == "c64"
  if is_complex and name == "prod" or a.shape[dim] == 1 then return f(a:gather(), options) end
  local dtype = f(new.zeros({ 1, 2 }, { dtype = a.dtype, device = "cpu" }), 2).dtype
  local result = along_last[name](widened(a, WIDE[a.dtype])):astype(dtype)
  if not keep then result = result:reshape({ table.unpack(a.shape, 1, dim - 1) }) end
  return result:to(a.device == "all" and "auto" or a.device)
end

-- A plain array of a's rank and type, on which the plain function checks the arguments.
local function sample_of(a)
  local shape = a.shape
  for axis, extent in ipairs(shape) do
    shape[axis] = math.min(extent, axis == 1 and 2 or 1)
  end
  return new.zeros(shape, { dtype = a.dtype, device = "cpu" })
end

local function are_usual(a, options, extra)
  if not pieces.is_cut(a) or extra ~= nil or count_of(a) < 2 then return false end
  local dim = options
  if type(options) == "table" then dim = options.dim end
  return dim == nil or a.shape[dim] ~= nil
end

local function gathered(value, ...)
  if value == nil and select("#", ...) == 0 then return end
  return core.is_split(value) and value:gather() or value, gathered(...)
end

---a:sum(dim) and its kin.
function reduce.reduction(name, f, a, options, extra, ...)
  if not are_usual(a, options, extra) then return f(gathered(a, options, extra, ...)) end
  if type(options) == "table" then maths.sum(sample_of(a), options) end
  local dim, keep = options, false
  if type(options) == "table" then
    dim, keep = options.dim, options.keep
  end
  if dim and #a.shape > 1 then return along(name, f, a, math.tointeger(dim), keep) end
  if not keep then return whole[name](a) end
  local kept = f(sample_of(a), options)
  return kept:assign(whole[name](a))
end

---ts.reduce(op, a, options), with an operator.
function reduce.reduce(_, f, op, a, options, ...)
  local name = OF_OPERATOR[op]
  if not (name and are_usual(a, options, ...)) then return f(gathered(op, a, options, ...)) end
  f(op, sample_of(a), options)
  local init = type(options) == "table" and options.init or nil
  if type(options) == "table" then options = { dim = options.dim, keep = options.keep } end
  local result = reduce.reduction(name, maths[name], a, options)
  if init == nil then return result end
  if name == "min" or name == "max" then return maths[name .. "imum"](init, result) end
  return name == "sum" and init + result or init * result
end

function reduce.dot(_, dot, a, b, ...)
  local operands = { a, b, n = 2 }
  local alike = is_array(a) and is_array(b) and table.concat(a.shape, " ") == table.concat(b.shape, " ")
  local lead = alike and ... == nil and pieces.lead_of(operands, a.shape)
  if not lead then return dot(gathered(a, b, ...)) end
  operands[1], operands[2] = pieces.aligned(a, lead), pieces.aligned(b, lead)
  core.meet(lead, "dot", operands[1], operands[2])
  return vector_of(core.collect(lead, pieces.agreed(lead, pieces.each, lead, dot, operands))):sum()
end

return reduce
