-- Collective steps for the module's other files. On one process they cost a call.
local core = require("tessera.core.mpi")
local runtime = require("tessera.core.runtime")

local ranks = { rank = runtime.rank, count = runtime.rank_count }

---Raises on every rank unless all call it with the same name and the same values.
---@type fun(caller: string, ...: any)
ranks.meet = core.meet

---The same on every rank, so it tells apart what they have made together.
---@type fun(): integer
ranks.meeting_count = core.meeting_count

---Calls work(...), in which the script's function makes this rank's part of something. With the
---shared generators, every part would get the same numbers. The ranks have met.
---@type fun(work: function, ...: any): any
ranks.with_own_draws = core.with_own_draws

local function agree(done, ...)
  local first = core.first_with(not done)
  if not first then return ... end
  error(core.broadcast_text(first == ranks.rank and tostring((...)) or nil, first), 0)
end

---Calls work(...), which must not communicate, on every rank. If it raises on any, all raise the
---first one's error.
---@param work function
---@return any ...
function ranks.together(work, ...)
  if ranks.count == 1 then return work(...) end
  return agree(pcall(work, ...))
end

---For a writer. The ranks meet on `data`, rank 0 calls write(), and all return once it is done, or
---raise its error. With `per_rank`, this rank just calls it.
---@param caller string
---@param per_rank boolean?
---@param data any what must be the same on all ranks, such as { path, frame }
---@param write function
---@return any ... # what write returns, where it ran
function ranks.write_once(caller, per_rank, data, write)
  if per_rank or ranks.count == 1 then return write() end
  local met, reason = pcall(core.meet, caller, data)
  if not met then error(reason .. "\n  (a writer takes per_rank = true to act on its own rank alone)", 0) end
  if ranks.rank > 0 then return agree(true) end
  return agree(pcall(write))
end

return ranks
