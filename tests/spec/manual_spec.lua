-- Runs the manual's Lua blocks, a page to a process. help_spec.lua runs those of the reference.
local scratch = require("scratch")
local shell = require("shell")

local MODEL = [[
local params = { variance = 1, range = 0.1, smoothness = 0.5, nugget = 0.1 }
local model = ts.geo.model { data = ts.geo.simulate(ts.geo.locations(200, { seed = 1 }), params, { seed = 1 }) }
]]

-- What a page's blocks take for granted.
local GIVEN = {
  arrays = "local a, b, c, u, f, dt = ts.rand(9), ts.rand(9), ts.rand(9), ts.rand(9), ts.rand(9), 0.1",
  devices = MODEL .. "ts.set_device('opencl')",
  ["distributed-arrays"] = [[
    local n = 16
    local axes = { { "x", ts.linspace(0, 1, n) }, { "y", ts.linspace(0, 1, n) }, { "time", ts.linspace(0, 1, 2) } }
    ts.write_netcdf("ocean.nc", { temperature = ts.rand { n, n, 2 } }, { coords = axes })]],
  files = [[
    ts.write_csv("wind.csv", ts.read_csv("examples/data/coads_wind.csv"))
    local u, v, lon, lat = ts.rand { 4, 3 }, ts.rand { 4, 3 }, ts.linspace(140, 240, 4), ts.linspace(0, 9, 3)
    local axes = { { "COADSX", lon }, { "COADSY", lat }, { "TIME", ts.linspace(0, 1, 2) } }
    local values = ts.rand { 4, 3, 2 }
    ts.write_netcdf("coads_climatology.cdf", { SST = values, WSPD = values }, { coords = axes })]],
  frames = [[ts.write_csv("results.csv", ts.frame { precision = { "f32", "f32" }, rmse = { 1, 2 } })]],
  ["large-data"] = [[
    local lon, lat, day = 360 * ts.rand(400, { seed = 1 }), 60 * ts.rand(400, { seed = 2 }), ts.linspace(0, 90, 400)
    local temp100 = lat / 3 + ts.sin(lon / 30 + day / 50) + ts.rand(400, { seed = 3 })
    ts.write_csv("argo2016.csv", ts.frame { lon = lon, lat = lat, day = day, temp100 = temp100 })]],
  ["long-jobs"] = MODEL .. [[
    local grid, x, y, u, dt = ts.geo.locations(9), ts.linspace(0, 1, 4), ts.linspace(0, 1, 3), ts.rand { 4, 3 }, 0.1
    local function advance(values) values:assign(values / 2) end]],
  plots = [[
    local columns = { precision = { "f32", "f32" }, n = { 1, 2 }, rmse = { 1, 2 }, seconds = { 3, 4 } }
    ts.write_csv("results.csv", ts.frame(columns))]],
  ranks = "local deadline, step = ts.time() + 0.01, function() end",
}

-- Later blocks see the locals of earlier ones, unless those hold a file open. OpenCL stands in for CUDA.
local function script_of(path, name)
  local parts = { "ts = require 'tessera'", GIVEN[name] or "" }
  for block in scratch.read(path):gmatch("\n```lua\n(.-)```") do
    block = block:gsub('"cuda', '"opencl')
    parts[#parts + 1] = block:find("<close>") and ("do\n%s\nend"):format(block) or block
  end
  return #parts > 2 and table.concat(parts, "\n;")
end

describe("the code in", function()
  after_each(scratch.remove)

  for path in select(2, shell.run("ls README.md docs/*.md")):gmatch("%S+") do
    local name = path:match("([^/]*)%.md")
    local script = name ~= "reference" and script_of(path, name)
    if script then
      it(path .. " runs", function()
        if script:find('"opencl') and not select(2, shell.run(shell.tessera .. " info")):find("\nopencl:") then
          return pending("needs an OpenCL device")
        end
        scratch.write("page.lua", script)
        local command = 'ln -s "$PWD/examples" %s && cd %s && POCL_DEVICES="pthread pthread" %s page.lua'
        local status, _, err = shell.run(command:format(scratch.path(""), scratch.path(""), shell.tessera))
        assert.equal(0, status, err)
      end)
    end
  end
end)
