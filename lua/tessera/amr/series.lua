-- What a file that grows with a simulation's time keeps when more is added to it.
local mpi = require("tessera.mpi")
local ranks = require("tessera.ranks")

local series = {}

---Whether there is something at the path. A file that cannot be opened counts, so that it is not replaced.
function series.exists(path)
  local NO_SUCH_FILE = 2
  local file <close>, _, code = io.open(path, "r+b")
  return file and file:seek("end") ~= 0 or not file and code ~= NO_SUCH_FILE
end

---What find() returns on rank 0, on every rank.
function series.from_first_rank(caller, path, find)
  local found = ranks.write_once(caller, false, path, find)
  if ranks.count == 1 then return found end
  return mpi.broadcast({ found })[1]
end

---The latest time in the file that belongs to this simulation's past; nil if none does. A new one starts its files
---anew, and a loaded one drops what was written after its checkpoint.
function series.own_until(s, path) return s.written[path] or s.loaded_at end

---How many of a file's rising times stay when `now` is added.
function series.kept(times, own_until, now)
  local count = 0
  while count < #times and times[count + 1] <= own_until and times[count + 1] < now do
    count = count + 1
  end
  return count
end

return series
