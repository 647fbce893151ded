local frame = require("tessera.frame")
local scratch = require("scratch")
local ts = require("tessera")

local list = scratch.list

local function write(data, options)
  ts.write_netcdf(scratch.path("out.nc"), data, options)
  return ts.open_netcdf(scratch.path("out.nc"))
end

local function assert_dump_has(...)
  local dump = scratch.run("ncdump '%s'", scratch.path("out.nc")):gsub("%s+", " ")
  for _, part in ipairs({ ... }) do
    assert.matches(part, dump, 1, true)
  end
end

local function refuses(data, options, message)
  assert.error_matches(function() write(data, options) end, message, 1, true)
end

describe("write_netcdf", function()
  teardown(scratch.remove)
  local u = ts.array({ { 1, 2 }, { 3, 0 / 0 }, { 5, 6 } })
  local coords = { { "lon", { 10, 20, 30 } }, { "lat", ts.array({ -5, 5 }) } }

  it("keeps a coordinate whose name has blanks", function()
    local d = ts.frame({ ["sea floor depth"] = { 10, 20 }, v = { 3, 4 } })
    assert.same({ 10, 20 }, write(d, { coords = { "sea floor depth" } }):frame("v")["sea floor depth"]:totable())
  end)

  it("takes one dimension twice, of which no frame can be made", function()
    local f = write({ c = ts.eye(2) }, { dimensions = { c = { "n", "n" } } })
    assert.same({ { 1, 0 }, { 0, 1 } }, f:read("c"):totable())
    assert.error_matches(function() f:frame("c") end, "has the dimension 'n' twice")
  end)

  it("writes a CF grid, with NaN as missing", function()
    write({ u = u, mean = { 3, 4 }, step = 7 }, {
      coords = coords,
      attributes = { title = "Run", levels = { 1, 2 }, u = { units = "m/s", weight = 0.5 } },
    })
    assert_dump_has("lon = 3 ; lat = 2 ;", "double u(lat, lon) ;", "u = 1, 3, 5, 2, _, 6 ;", "double mean(lat) ;",
      'lon:units = "degrees_east"', 'u:units = "m/s"', "u:weight = 0.5", ':title = "Run"', ":levels = 1LL, 2LL",
      ':Conventions = "CF-1.9"', "double step ;", "step = 7 ;", "lon = 10, 20, 30 ;")
  end)

  it("loses no digit of an integer", function()
    write({ seed = 9007199254740993 })
    assert_dump_has("int64 seed ;", "seed = 9007199254740993 ;")
    local id = ts.array({ 9007199254740993, 2, 3 }, { dtype = "i64" })
    refuses(ts.frame({ x = { 1, 2, 1 }, y = { 1, 1, 2 }, id = id }), { grid = true }, "would round column 'id'")
  end)

  it("refuses a fill value that would be cut to one of the integers", function()
    local counts = { n = ts.array({ 0, 1 }, { dtype = "i32" }) }
    refuses(counts, { attributes = { n = { _FillValue = 0.5 } } }, "the _FillValue of 'n', 0.5, does not fit i32")
  end)

  it("cuts a large variable into small chunks, and finds its one NaN", function()
    local large = ts.rand({ 601, 433 }, { seed = 1 })
    large[601][433] = 0 / 0
    local file <close> = write({ u = large })
    local header = scratch.run("ncdump -hs '%s'", scratch.path("out.nc"))
    assert.matches("u:_ChunkSizes = 217, 301 ;", header, 1, true)
    assert.matches("u:_FillValue = NaN", header, 1, true)
    assert.equal(601 * 433 - 1, ts.eq(file:read("u"), large):sum())
  end)

  it("puts a frame's rows on their grid, in any order and with gaps", function()
    local d = ts.frame({ lat = { 5, -5, 5, -5, -5 }, lon = { 30, 20, 10, 30, 10 }, u = { 6, 3, 2, 5, 1 } })
    frame.meta(d).units.u = "m/s"
    write(d, { grid = true, coords = { "lon", "lat" } })
    assert_dump_has("lon = 3 ; lat = 2 ;", "double u(lat, lon) ;", "u = 1, 3, 5, 2, _, 6 ;", 'u:units = "m/s"',
      'lat:units = "degrees_north"', "lon = 10, 20, 30 ;", "lat = -5, 5 ;")
    refuses(d, { grid = true, coords = { "lon" } }, "row 1 and row 4 lie in one cell")
    refuses(ts.geo.locations(400, { seed = 1 }), { grid = true }, "the rows are scattered")
    refuses(ts.frame({ x = { 1, 0 / 0 }, y = { 1, 1 } }), { grid = true }, "'x' is not finite in row 2")
    refuses(ts.frame({ x = { 1 }, y = { 1 }, name = { "a" } }), { grid = true }, "unlike column 'name'")
    refuses(ts.frame({ a = { 1 } }), { grid = true }, "list the grid's axes")
    refuses({ u = u }, { grid = true }, "is for a frame")
  end)

  it("writes a map of predictions, with their units #device #ranks", function()
    local d = ts.frame({ x = { 0, 3 }, y = { 0, 4 }, value = { 1, 5 } })
    frame.meta(d).units.value = "m/s"
    local grid = ts.grid({ { "x", 0, 3, 1.5 }, { "y", 0, 4, 4 } })
    local map = ts.geo.model({ data = d, covariance = "gaussian" }):predict({ variance = 2, range = 0.01 }, grid)
    local f <close> = write(map, { grid = true })
    assert.near(0, ts.norm(f:read("mean") - ts.array({ { 1, 3 }, { 3, 3 }, { 3, 5 } })), 1e-12)
    assert.same({ "x", "y" }, f.variables.variance.dimensions)
    assert.equal("(m/s)^2", f.variables.variance.attributes.units)
  end)

  it("writes every real type, and views", function()
    local stored = { f32 = "float", f16 = "float", bf16 = "float", i64 = "int64", i32 = "int", u8 = "ubyte" }
    for dtype, name in pairs(stored) do
      write({ v = ts.array({ { 1, 2 }, { 3, 255 } }, { dtype = dtype }):transpose() })
      assert_dump_has(name .. " v(dim2, dim1)", "v = 1, 2, 3, 255 ;")
    end
    write({ mask = ts.array({ true, false }), big = ts.array({ math.maxinteger, 1 }, { dtype = "i64" }) })
    assert_dump_has("mask = 1, 0 ;", "big = 9223372036854775807, 1 ;")
  end)

  it("keeps values that NetCDF would take for its default fill", function()
    assert.same({ -2147483647, 1 }, list(write({ v = ts.array({ -2147483647, 1 }, { dtype = "i32" }) }):read("v")))
    assert.same({ 0x1.ep122, math.huge }, list(write({ v = { 0x1.ep122, math.huge } }):read("v")))
  end)

  it("packs to 16 bits, within half a step", function()
    local v = ts.array({ 250, 0 / 0, 271.3, 310 })
    local f = write({ v = v, n = ts.zeros(4, { dtype = "i32" }) }, { pack = true, coords = { x = { 1, 2, 3, 4 } } })
    assert_dump_has("short v(x)", "v:add_offset = 280.", "v = -32767, _, -9502, 32767 ;", "int n(x)", "double x(x)")
    assert.near(271.3, f:read("v")[3], 30 / 32767 / 2)
    assert.same({ 5, 5, "NaN" }, list(write({ v = { 5, 5, 0 / 0 } }, { pack = { "v" } }):read("v")))
    assert.same({ "NaN" }, list(write({ v = { 0 / 0 } }, { pack = true }):read("v")))
    refuses({ v = { 1, math.huge } }, { pack = true }, "must be finite")
  end)

  it("follows attributes that say how values are stored", function()
    write({ v = { 10.5, 0 / 0 } }, { attributes = { v = { scale_factor = 0.25, add_offset = 10 } } })
    assert_dump_has("short v(dim1)", "v = 2, _ ;")
    write({ v = { 1e5 } }, { attributes = { v = { scale_factor = 0.5 } } })
    assert_dump_has("int v(dim1)", "v = 200000 ;")
    local single = ts.array({ 1, 0 / 0, math.huge }, { dtype = "f32" })
    local f = write({ v = single }, { attributes = { v = { _FillValue = -1e34, missing_value = -1e34 } } })
    assert_dump_has("v:_FillValue = -1.e+34f", "v:missing_value = -1.e+34f", "v = 1, _, Infinityf ;")
    assert.same({ 1, "NaN", math.huge }, list(f:read("v")))
    refuses({ v = { 1, 9 } }, { attributes = { v = { valid_range = { 0, 5 } } } }, "read as missing")
    refuses({ v = ts.zeros(1, { dtype = "u8" }) }, { attributes = { v = { _FillValue = -1 } } }, "does not fit u8")
  end)

  it("compresses on request", function()
    assert.equal(99999, #write({ v = ts.zeros(99999) }, { compress = true }):read("v"))
    assert.is_true(#scratch.read(scratch.path("out.nc")) < 30000)
  end)

  it("writes a frame that f:frame gives back", function()
    local d = frame.new({ "X", "lat", "v", "site" }, { ts.array({ 1, 2 }), ts.array({ 3, 4 }), u[2], { "a", "b, c" } },
      { units = { X = "degrees_east", v = "K" } })
    local back = write(d):frame({ "v", "site" })
    assert_dump_has("row = 2 ;", 'v:coordinates = "X lat"', 'site = "a", "b, c" ;')
    assert.same(scratch.columns(d), scratch.columns(back))
    assert.same({ X = "degrees_east", lat = "degrees_north", v = "K" }, frame.meta(back).units)
    assert.same({ "site", "v" }, ts.names(write(d, { coords = { "site" } }):frame("v")))
    assert.equal(0, #write(ts.frame({ v = ts.zeros(0) })):frame("v"))
  end)

  it("matches axes to coordinates only where there is one way", function()
    local square = { { "x", { 1, 2 } }, { "y", { 3, 4 } } }
    assert.same({ "x", "y" }, write({ v = ts.zeros({ 2, 2 }) }, { coords = square }).variables.v.dimensions)
    assert.same({ "y", "x" }, write({ u = u }, { coords = { x = { 1, 2 }, y = { 1, 2, 3 } } }).variables.u.dimensions)
    local stated = write({ v = { 1, 2 } }, { coords = square, dimensions = { v = { "y" } } })
    assert.same({ "y" }, stated.variables.v.dimensions)
    refuses({ v = { 1, 2 } }, { coords = square }, "in just one way")
    refuses({ v = ts.zeros({ 2, 2 }) }, { coords = { x = { 1, 2 }, y = { 3, 4 } } }, "in just one way")
    refuses({ u = u:transpose() }, { coords = coords }, "shape {2, 3}")
    refuses({ u = u }, { coords = coords, dimensions = { u = { "lat", "lon" } } }, "3 values along 'lat'")
  end)

  it("names what is wrong, and leaves the old file alone", function()
    write({ old = { 1 } })
    refuses({ v = ts.zeros(1, { dtype = "c64" }) }, nil, "is complex")
    refuses({ ["a/b"] = { 1 } }, nil, "illegal characters")
    refuses({ v = print }, nil, "variable 'v' must be")
    refuses({ u }, nil, "must be a string")
    refuses({}, nil, "no variables")
    refuses({ lon = { 1, 2, 3 } }, { coords = coords }, "two variables are named 'lon'")
    refuses({ u = u }, { attributes = { v = { units = "K" } } }, "'v', which is not being written")
    refuses({ u = u }, { attributes = { u = { note = { {} } } } }, "must be a string or numbers")
    refuses({ u = u }, { coord = coords }, "did you mean 'coords'")
    assert_dump_has("old = 1 ;")
    assert.equal("out.nc\n", (scratch.run("ls -A '%s'", scratch.path(""))))
  end)

  it("writes checksums, so that damaged numbers are an error", function()
    write({ v = ts.full(100, 1.5) }):close()
    local bytes = scratch.read(scratch.path("out.nc"))
    local at = assert(bytes:find(string.pack("d", 1.5):rep(100), 1, true))
    local f <close> = ts.open_netcdf(scratch.write("bad.nc", bytes:sub(1, at - 1) .. "\1" .. bytes:sub(at + 1)))
    assert.error_matches(function() f:read("v") end, "damaged")
  end)
end)
