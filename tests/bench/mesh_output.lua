-- A mesh's files, each beside a plain write or read of as many bytes in the same folder. Both sides end with fsync.
local harness = require("harness")
local ts = require("tessera")

local REPEATS = 3
local folder = harness.lines("mktemp", "-d", "-p", "build")[1]
local _ <close> = setmetatable({}, { __close = function() harness.lines("rm", "-r", folder) end })

local setup = {
  equations = ts.amr.euler(),
  domain = { { 0, 1 }, { 0, 1 } },
  cells = 512,
  levels = 3,
  refine = function(_, _, x, y) return math.abs((x - 0.5) ^ 2 + (y - 0.5) ^ 2 - 0.1) < 0.03 and 3 or 1 end,
  initial = function(q, x, y) q[1], q[2], q[4] = 2 + math.sin(9 * x * y), x - y, 2.5 + x end,
}
local sim = ts.amr.simulation(setup):run({ steps = 1 })

local function size_of(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:seek("end")
end

-- dd's own clock leaves out its start.
local function dd_seconds(operands)
  local best = math.huge
  for _ = 1, REPEATS do
    local report = harness.lines("sh", "-c", 'LC_ALL=C dd bs=1M "$@" 2>&1', "dd", table.unpack(operands))
    best = math.min(best, tonumber(report[#report]:match("copied, (%S+) s")))
  end
  return best
end

local function report(work, path, seconds, plain)
  local detail = ("%.0f MB in %.3f s; plain %.3f s"):format(size_of(path) / 1e6, seconds, plain)
  harness.report(work .. ", time over plain", detail, seconds / plain)
end

local function time_writing(work, name, write)
  local path = folder .. "/" .. name
  local seconds = harness.best_time(REPEATS, function() write(path) end)
  local count = "count=" .. size_of(path)
  local plain = dd_seconds({ "if=/dev/zero", "of=" .. folder .. "/plain", count, "iflag=count_bytes", "conv=fsync" })
  report(work, path, seconds, plain)
  return path
end

time_writing("mesh as VTK", "mesh.vtu", function(path) sim:write(path) end)
local level = time_writing("level as NetCDF", "level.nc", function(path) sim:write(path, { level = 2 }) end)
time_writing("level in a NetCDF series", "series.nc", function(path) sim:write(path, { level = 2, series = true }) end)
local saved = time_writing("checkpoint", "checkpoint", function(path) sim:save(path) end)

local seconds, loaded = harness.best_time(REPEATS, function() return (ts.amr.load(saved, setup)) end)
local plain = harness.best_time(REPEATS, function()
  local file <close> = assert(io.open(saved, "rb"))
  return #file:read(size_of(saved))
end)
report("restart", saved, seconds, plain)

local f <close> = ts.open_netcdf(level)
assert(math.abs(f:read("density"):mean() - sim:integral("density")) < 1e-12, "the level's mass is wrong")
assert(loaded:norm("pressure") == sim:norm("pressure"), "the restart differs")
