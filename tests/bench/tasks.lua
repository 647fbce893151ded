-- The example's Cholesky against the same tile calls made from C, and the engine against OpenMP's `depend`.
local harness = require("harness")
local ts = require("tessera")

local peer = assert(os.getenv("TESSERA_BUILD"), "run this through `make bench`") .. "/peers/tasks"

local function run_peer(...) return harness.fields(harness.lines(peer, ...)[1]) end

local file <close> = assert(io.open("examples/tile_cholesky.lua"))
local text = file:read("a"):match("local function cholesky.-\nend\n")
local cholesky = assert(load("local ts = ... " .. text .. "return cholesky"))(ts)

-- The two sides take turns, so that a busy moment does not fall on one.
local function compare_cholesky(n, tile, target)
  local index = ts.linspace(1, n, n)
  local a = (1 / (1 + ts.abs(index:reshape({ n, 1 }) - index:transpose()))):copy()
  local ours, theirs = math.huge, math.huge
  for _ = 1, 5 do
    local from_c = run_peer("cholesky", n, tile)
    theirs = math.min(theirs, from_c.seconds)
    for _ = 1, from_c.rounds do
      local T = ts.tile.from(a, { tile = tile })
      collectgarbage() -- the last round's matrices
      ours = math.min(ours, (harness.best_time(1, function() cholesky(T) end)))
      assert(math.abs(T:toarray()[n][n] - from_c.last) < 1e-13, "the factors differ")
    end
  end
  local detail = ("%.2f ms, from C %.2f ms"):format(ours * 1e3, theirs * 1e3)
  local work = ("Cholesky in Lua, n = %d, tiles of %d"):format(n, tile)
  harness.report(work, detail, theirs / ours, target and "at least", target)
end

compare_cholesky(4096, 256, 0.95)
compare_cholesky(2000, 192)
compare_cholesky(1000, 64)

for _, tiles in ipairs({ 10, 30, 100 }) do
  local times = run_peer("empty", tiles)
  local detail = ("%.0f ns a task, OpenMP %.0f ns"):format(times.engine * 1e9, times.openmp * 1e9)
  local work = ("empty tasks, %d tiles a side, %d threads"):format(tiles, times.threads)
  harness.report(work, detail, times.openmp / times.engine, "at least", 1)
end

local x, count = ts.zeros(64), 100000
local function add(v) v[1] = v[1] + 1 end
local seconds = harness.best_time(3, function()
  ts.tasks(function(spawn)
    for i = 1, count do
      spawn(add, ts.inout(x:view({ i % 64 + 1, i % 64 + 1 })))
    end
  end)
end)
assert(x:sum() == 3 * count, "tasks were lost")
harness.report("a Lua function as a task", "microseconds to make a view, spawn and run", seconds / count * 1e6)
