local flows = require("flows")
local png = require("png")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")
local vtu = require("vtu")

local AWKWARD = '<a b="c">&\1\255'

-- Linear, so that every level holds its value at a cell's centre. The corner at the origin has three levels.
local function ramp(x, y, z) return 1 + x + 10 * (y or 0) + 100 * (z or 0) end

local function sloping(dimension)
  return ts.amr.simulation({
    equations = {
      unknowns = { "u" },
      max_speed = function() return 1 end,
      derived = { [dimension == 1 and AWKWARD or "twice"] = function(q) return 2 * q[1] end },
      diagnostics = { slope = function(_, dq) return dq[1][1] end },
    },
    scheme = dimension == 1 and "fd4" or "fv",
    domain = { table.unpack({ { 0, 2 }, { 0, 1 }, { 0, 3 } }, 1, dimension) },
    cells = dimension == 1 and 64 or { table.unpack({ 16, 8, 8 }, 1, dimension) },
    patch = dimension == 1 and 8 or 4,
    levels = 3,
    regrid = 0,
    refine = function(_, _, x, y, z) return x < 0.2 and (y or 0) < 0.2 and (z or 0) < 0.3 and 3 or 1 end,
    initial = function(q, x, y, z) q[1] = ramp(x, y, z) end,
  })
end

local function same_values(a, b) assert.equal(0, ts.abs(a - b):max()) end

teardown(scratch.remove)

describe("a mesh as VTK", function()
  local CORNERS = { "000", "100", "110", "010", "001", "101", "111", "011" } -- VTK's order

  local function check_grid(dimension)
    local sim, path = sloping(dimension), scratch.path("ramp.VTU")
    sim:write(path)
    local grid, volume, levels = vtu(path), 0, {}
    local a = grid.arrays
    assert.equal(sim.cell_count, #grid.cells)
    for i, corners in ipairs(grid.cells) do
      local low, high, size = corners[1], corners[({ 2, 3, 7 })[dimension]], 1
      local right = #corners == 1 << dimension and a.types[i] == ({ 3, 9, 12 })[dimension]
      for axis = 1, dimension do
        size = size * (high[axis] - low[axis])
        for c, corner in ipairs(corners) do
          right = right and corner[axis] == (CORNERS[c]:sub(axis, axis) == "1" and high or low)[axis]
        end
      end
      local wanted = ramp((low[1] + high[1]) / 2, (low[2] + high[2]) / 2, (low[3] + high[3]) / 2)
      right = right and math.abs(a.u[i] - wanted) < 1e-12 and (a.twice or a['<a b="c">&\\x01\\xFF'])[i] == 2 * a.u[i]
      right = right and high[1] - low[1] == (dimension == 1 and 1 / 16 or 1 / 4) / 2 ^ a.mesh_level[i]
      assert(right, "cell " .. i)
      volume, levels[a.mesh_level[i]] = volume + size, true
    end
    assert.near(dimension == 3 and 6 or 2, volume, 1e-12)
    assert.same({ true, true, true }, levels)
  end

  it("has each uncovered cell once, in its place, with names as text, in 1-D", function() check_grid(1) end)
  it("has them in 2-D #slow", function() check_grid(2) end)
  it("has them in 3-D #ranks", function() check_grid(3) end)

  it("takes some quantities, diagnostics too, fewer levels and single precision #slow", function()
    sloping(1):write(scratch.path("part.vtu"), { quantities = { "slope", "u" }, level = 1, dtype = "f32" })
    local grid = vtu(scratch.path("part.vtu"))
    assert.equal(64, #grid.cells)
    assert.near(1, grid.arrays.slope[30], 1e-6)
    assert.near(ramp(29.5 / 32), grid.arrays.u[30], 1e-6)
    assert.matches('"Float32" Name="u"', grid.xml)
  end)

  it("makes a series in time, which a new simulation starts anew", function()
    local path = scratch.path("a&b.pvd")
    for _, to in ipairs({ 0.004, 0.002 }) do
      ts.amr.simulation(flows.blast()):run({ to = to, every = 0.001, each = function(sim) sim:write(path) end })
    end
    local times = {}
    for time, name in scratch.read(path):gmatch('<DataSet timestep="(.-)" part="0" file="a&amp;(.-)"/>') do
      times[#times + 1] = tonumber(time)
      assert.equal(tonumber(time), vtu(scratch.path("a&" .. name)).time)
    end
    assert.same({ 0, 0.001, 0.002 }, times)
  end)

  it("is refused with the cause, and leaves the old file #ranks", function()
    local sim, path = ts.amr.simulation(flows.blast()), scratch.write("old.vtu", "old")
    refuses("must end in .vtu or .pvd for VTK, or in .nc", sim.write, sim, "flow.vtk")
    refuses("did you mean 'density'", sim.write, sim, path, { quantities = "densty" })
    refuses("lists 'energy' twice", sim.write, sim, path, { quantities = { "energy", 4 } })
    refuses("'level' must be from 1 to 3", sim.write, sim, path, { level = 4 })
    refuses("No such file or directory", sim.write, sim, scratch.path("absent/flow.vtu"))
    refuses("XML cannot hold the file name", sim.write, sim, scratch.path("a\1.pvd"))
    assert.equal("old", scratch.read(path))
  end)
end)

describe("a slice of a mesh", function()
  it("is a level, a plane or a line, with its coordinates #ranks", function()
    local sim, path = sloping(3), scratch.path("slice.nc")
    sim:write(path, { level = 1 })
    local f = ts.open_netcdf(path)
    local x, y, z = f:read("x"), f:read("y"):reshape({ 1, 8 }), f:read("z"):reshape({ 1, 1, 8 })
    assert.same({ 1 / 16, 1 - 1 / 16, 1.5 / 8 }, { x[1], y:max(), z:min() })
    assert.near(0, ts.abs(f:read("twice") - 2 * ramp(x, y, z)):max(), 1e-12)
    f:close()
    sim:write(path, { y = 0.125, x = { -1, 0.25 }, z = { 0.1, 0.3 }, quantities = "twice", dtype = "f32" })
    f = ts.open_netcdf(path)
    assert.same({ "x", "z" }, f.variables.twice.dimensions)
    assert.same({ 8, 3 }, f.variables.twice.shape)
    assert.equal(4.5 / 32, f:read("y"))
    assert.near(0, ts.abs(f:read("twice") - 2 * ramp(f:read("x"), 4.5 / 32, f:read("z"):reshape({ 1, 3 }))):max(), 1e-5)
    f:close()
    sim:write(path, { y = 0, z = 0 })
    f = ts.open_netcdf(path)
    assert.same({ 3, 1 }, { f:read("mesh_level")[1], f:read("mesh_level")[64] })
    assert.near(ramp(2 - 1 / 16, 1 / 16, 1.5 / 8), f:read("u")[64], 1e-12)
    same_values(sim:toarray("twice"):view({}, 1, 1), f:read("twice"))
    same_values(sim:toarray("u"):view(64, {}, { 17, 32 }), sim:toarray("u", { x = 2, z = { 1.5, 3 } }))
    f:close()
  end)

  it("is written in slabs when it is large #ranks", function()
    local sim, path = ts.amr.simulation(flows.blast({ cells = 256 })), scratch.path("large.nc")
    sim:write(path, { quantities = "pressure" })
    local f <close> = ts.open_netcdf(path)
    same_values(sim:toarray("pressure"), f:read("pressure"))
  end)

  it("is refused with the cause", function()
    local sim, path = ts.amr.simulation(flows.blast()), scratch.path("no.nc")
    refuses("x = 2 is outside the domain", sim.write, sim, path, { x = 2 })
    refuses("y = -1 is outside the domain", sim.toarray, sim, 1, { y = { -2, -1 } })
    refuses("a rising pair", sim.write, sim, path, { x = { 1, 0 } })
    refuses("has no axis z", sim.write, sim, path, { z = 0 })
    refuses("leaves only a point", sim.write, sim, path, { x = 0, y = 0 })
    refuses("write: cannot write", sim.write, sim, scratch.path("absent/no.nc"))
    sim = ts.amr.simulation(flows.blast({ levels = 16, refine = { gradient = "density", above = 1 } }))
    refuses("level 16 has 1.1e+12 cells there, and the mesh only 1024", sim.write, sim, path)
  end)
end)

describe("a run's stops", function()
  local function stops(options, before)
    local sim, seen = ts.amr.simulation(flows.blast({ dt = 0.0004 })):run({ steps = before or 0 }), {}
    function options.each() seen[#seen + 1] = math.floor(sim.time * 1e4 + 0.5) end
    sim:run(options)
    return seen
  end

  it("are at the start, at multiples of the interval, and at the end", function()
    assert.same({ 0, 10, 20, 25 }, stops({ to = 0.0025, every = 0.001 }))
    assert.same({ 0, 1, 2, 3 }, stops({ to = 0.0003, every = 0.0001 }))
    assert.same({ 8, 16, 20 }, stops({ steps = 4, every_steps = 2 }, 1))
    assert.same({ 0, 4, 8 }, stops({ steps = 2 }))
  end)

  it("are refused with the cause", function()
    local sim = ts.amr.simulation(flows.blast())
    refuses("'every' needs 'each' or 'checkpoint'", sim.run, sim, { to = 1, every = 0.1 })
    refuses("'every' must be positive", sim.run, sim, { to = 1, every = 0, each = print })
    refuses("run: cannot write", sim.run, sim, { to = 1, checkpoint = scratch.path("absent/run") })
    assert.equal(0, sim.steps)
    refuses("mine", sim.run, sim, { to = 1, each = function() return sim.steps == 1 and error("mine") end })
    refuses("cannot advance", sim.run, sim, { to = 1, every = 1e-320, each = print })
  end)
end)

describe("probes", function()
  it("record points after each step, in a frame and a file #ranks", function()
    local sim, path = ts.amr.simulation(flows.blast()), scratch.path("probes.csv")
    local named = sim:probes({ at = { ["=hot"] = { 0.8, 0.3 }, still = { 0.3, 0.8 } }, file = path })
    local listed = sim:probes({ at = { { 0.9, 0.3 } }, quantities = "pressure", every_steps = 2 })
    local wanted = { sim:sample("pressure", 0.9, 0.3), sim:run({ steps = 2 }):sample("pressure", 0.9, 0.3) }
    listed:stop()
    sim:run({ steps = 2 })
    assert.same(wanted, listed:frame().pressure:totable())
    local d = ts.read_csv(path)
    assert.same(scratch.columns(named:frame()), scratch.columns(d))
    assert.same({ 10, "=hot", "still", sim.time }, { #d, d.probe[1], d.probe[10], d.time[10] })
    assert.near(10, d.pressure[1], 1e-12)
    assert.near(0.25, d.velocity_y[10], 1e-12)
    assert.not_matches('"=hot', scratch.read(path))
  end)

  it("are refused with the cause", function()
    local sim = ts.amr.simulation(flows.blast())
    refuses("'at' must give the points", sim.probes, sim, {})
    refuses("point 1 must have a coordinate for each of 2 axes, not 1", sim.probes, sim, { at = { 0.5, 0.5 } })
    refuses("y = 7 is outside", sim.probes, sim, { at = { { 0.5, 7 } } })
    refuses("a list of points, or give each point a name", sim.probes, sim, { at = { { 0, 0 }, a = { 0, 0 } } })
  end)
end)

describe("a plot of a mesh", function()
  it("outlines the finest level where it is, on a plane of a 3-D mesh too", function()
    local sim, path = sloping(3), scratch.path("mesh.png")
    local function red_pixels(options)
      options.file, options.width, options.height, options.scale = path, 300, 200, 2
      sim:plot("u", options)
      local count, rightmost, width, height, pixel = 0, 0, png(path)
      for y = 0, height - 1 do
        for x = 0, width - 1 do
          local colour = pixel(x, y)
          if colour >> 16 > 200 and colour >> 8 & 255 < 110 then
            count, rightmost = count + 1, math.max(rightmost, x)
          end
        end
      end
      return count, rightmost
    end
    local count, rightmost = red_pixels({ z = 0.1 })
    assert.is_true(count > 50 and rightmost < 220)
    assert.equal(0, (red_pixels({})))
  end)

  it("names the levels along a line, in the terminal", function()
    local code = [[package.path = "tests/spec/?.lua;" .. package.path
      local sim = ts.amr.simulation(require("flows").blast())
      sim:plot("pressure", { y = 0.3 }) sim:plot("pressure")]]
    local status, out = shell.run(("%s -e %s"):format(shell.tessera, shell.quote(code)))
    assert.equal(0, status)
    assert.matches("t = 0, y = 0.3.*pressure.*level 1.*level 3.*t = 0.*█", out)
  end)
end)
