-- The campaign in which each writer that replaces a file runs out of memory or of disk, or is killed.
local check = require("tessera.check")
local scratch = require("scratch")
local shell = require("shell")
local small_mesh = require("small_mesh")
local ts = require("tessera")

local writes = {}

local function values(version) return ts.rand(3000, { seed = version }) end

local fits = setmetatable({}, {
  __index = function(made, version)
    local truth = { variance = 1, range = 0.1, smoothness = 0.5, nugget = 0.1 }
    local d = ts.geo.simulate(ts.geo.locations(30, { seed = 1 }), truth, { seed = version })
    made[version] = ts.geo.model({ data = d }):fit({ fixed = { smoothness = 0.5, range = 0.1 } })
    return made[version]
  end,
})

local function plot(path, version) ts.plot.line(values(version):view({ 1, 30 }), { file = path }) end

local meshes = setmetatable({}, {
  __index = function(made, version)
    made[version] = ts.amr.simulation(small_mesh):run({ steps = version })
    return made[version]
  end,
})

local function netcdf_sum(path)
  local f <close> = ts.open_netcdf(path)
  return f:read("v"):sum()
end

-- For each file, what writes a version of it, and what reads it if its bytes differ from run to run.
local WRITERS = {
  ["table.csv"] = { function(path, version) ts.write_csv(path, { v = values(version) }) end },
  ["matrix.mtx"] = { function(path, version) ts.write_mtx(path, values(version):reshape({ 50, 60 })) end },
  ["field.nc"] = { function(path, version) ts.write_netcdf(path, { v = values(version) }) end, netcdf_sum },
  ["compressed.nc"] = {
    function(path, version) ts.write_netcdf(path, { v = values(version) }, { compress = true }) end,
    netcdf_sum,
  },
  ["fit.nc"] = {
    function(path, version) fits[version]:save(path) end,
    function(path) return ts.geo.load(path).loglik end,
  },
  ["snapshots.nc"] = {
    function(path, version)
      local out <close> = ts.create_netcdf(path)
      out:append({ v = values(version) })
    end,
    netcdf_sum,
  },
  ["mesh.checkpoint"] = {
    function(path, version) meshes[version]:save(path) end,
    function(path) return ts.amr.load(path, small_mesh):norm("density") end,
  },
  ["mesh.vtu"] = { function(path, version) meshes[version]:write(path) end },
  ["plot.png"] = { plot },
  ["plot.svg"] = { plot, function(path) return (scratch.read(path):gsub("surface%d+", "")) end },
  ["plot.pdf"] = { plot, function(path) return #scratch.read(path) // 64 end },
}

function writes.groups() return check.sorted_keys(WRITERS) end

function writes.until_killed(path, bytes)
  faults.limit_files(bytes, true)
  WRITERS[path][1](path, 2)
end

local function leftovers() return (scratch.run("ls -A | grep '^[.]tessera'; rm -f .tessera*")) end

function writes.cases(path, add)
  local write, read = WRITERS[path][1], WRITERS[path][2] or scratch.read
  write(path, 2)
  local new, size = read(path), #scratch.read(path)
  write(path, 1)
  local old = scratch.read(path)

  local function add_failure(label, attempt)
    add(label, function()
      assert(assert(io.open(path, "wb")):write(old)):close()
      local finished, message = attempt()
      if finished or scratch.read(path) ~= old then
        assert(read(path) == new, "the file is neither the old one nor the new")
      end
      assert(finished or type(message) == "string", "the failure has no message")
    end)
  end
  local function write_new() write(path, 2) end

  for n = 1, 150 do
    local includes_lua = n > 30
    local nth = includes_lua and math.floor(3000 ^ math.random()) or n
    add_failure(("allocation %d%s"):format(nth, includes_lua and ", counting Lua's" or ""), function()
      return select(2, faults.starve(nth, includes_lua, write_new))
    end)
  end
  for case = 1, 40 do
    local bytes = ({ 0, 1, size - 1 })[case] or math.random(size - 1)
    add_failure(("a disk with room for %d bytes"):format(bytes), function()
      collectgarbage()
      leftovers()
      faults.limit_files(bytes)
      local finished, message = pcall(write_new)
      faults.limit_files()
      assert(finished or message:find(path, 1, true), message)
      assert(leftovers() == "", "a temporary file is left")
      return finished, message
    end)
  end
  for _ = 1, 10 do
    local bytes = math.random(size // 2)
    add_failure(("SIGKILL after %d bytes"):format(bytes), function()
      local code = ("package.path = %q require('writes').until_killed(%q, %d)"):format(package.path, path, bytes)
      local status = shell.run(("exec %s-faulty -e %s"):format(shell.tessera, shell.quote(code)))
      assert(status == -9, "the writer was not killed")
      assert(scratch.read(path) == old, "the file has changed")
      return false, "killed"
    end)
  end
end

return writes
