-- ts.mpi: the ranks of a job. Without a launcher there is one, and everything here still works.
local check = require("tessera.check")
local core = require("tessera.core.mpi")
local is_array = require("tessera.core.array").is_array
local is_split = require("tessera.core.split").is_split
local ranks = require("tessera.ranks")

local mpi = {}

---This process's rank, from 0.
---@type integer
mpi.rank = ranks.rank

---The number of ranks.
---@type integer
mpi.size = ranks.count

local stdout = io.stdout

local OPERATIONS = { "+", "*", "min", "max" }
local OTHER_NAMES = { sum = "+", prod = "*" }

-- The types that are combined in a wider one.
local WIDER = { f16 = "f32", bf16 = "f32", u8 = "i64", bool = "i64" }

local function prepare_reduction(x, op)
  op = check.value("mpi.allreduce", "the operation", OTHER_NAMES[op] or op == nil and "+" or op, OPERATIONS)
  if type(x) == "number" then return x, op, "number" end
  check.value("mpi.allreduce", "the value", x, "number|array")
  if x.dtype:find("^c") and op ~= "+" then
    check.raise("mpi.allreduce: complex values take only '+', not '%s'", op)
  end
  local copy = WIDER[x.dtype] and x:astype(WIDER[x.dtype]) or x:copy()
  return copy, op, { x.dtype, x.shape }
end

---Combines the ranks' numbers, or their arrays by element, and gives each rank the same result.
---@generic T: number|tessera.Array
---@param x T
---@param op? "+"|"*"|"min"|"max" "+" by default
---@return T
function mpi.allreduce(x, op)
  ranks.meet("mpi.allreduce")
  if is_split(x) then x = (x --[[@as tessera.Array]]):gather() end
  local result, how, form = ranks.together(prepare_reduction, x, op)
  ranks.meet("mpi.allreduce", how, form)
  if not is_array(result) then return core.combine_numbers(result, how) end
  core.combine_array(result, how)
  ---@cast x any
  -- Sums and products of bytes and masks stay wide, as those of a:sum() do.
  local narrows = result.dtype ~= x.dtype and (result.dtype == "f32" or how == "min" or how == "max")
  return narrows and result:astype(x.dtype) or result
end

---Gives every rank the root's value: a number, text, a boolean, an array, a frame, or tables of them.
---@generic T
---@param x T ignored on the other ranks
---@param root? integer 0 by default
---@return T # on the root, x itself
function mpi.broadcast(x, root)
  local parcel = require("tessera.parcel")
  if root == nil then root = 0 end
  ranks.meet("mpi.broadcast", type(root) == "number" and root + 0.0)
  check.value("mpi.broadcast", "the root", root, "integer")
  if root < 0 or root >= ranks.count then
    check.raise("mpi.broadcast: the root must be a rank, from 0 to %d, not %d", ranks.count - 1, root)
  end
  local sends = root == ranks.rank
  local text, arrays = ranks.together(function()
    if sends then return parcel.pack("mpi.broadcast", x) end
  end)
  text = core.broadcast_text(text, root)
  x, arrays = ranks.together(function()
    if sends then return x, arrays end
    return parcel.unpack(text)
  end)
  for _, array in ipairs(arrays) do
    core.broadcast_array(array, root)
  end
  return x
end

---Returns once every rank has called it.
function mpi.barrier()
  ranks.meet("mpi.barrier")
end

---Like print, but on every rank that calls it.
---@param ... any
function mpi.print(...)
  local words = table.pack(...)
  for position = 1, words.n do
    words[position] = tostring(words[position])
  end
  stdout:write(table.concat(words, "\t") .. "\n") -- one write, so that ranks' lines do not mix
  stdout:flush()
end

return mpi
