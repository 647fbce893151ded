local frame = require("tessera.frame")
local scratch = require("scratch")
local ts = require("tessera")

local COADS = "/usr/share/ferret-vis/data/coads_climatology.cdf"
local list, columns = scratch.list, scratch.columns
local made = 0

local function generate(cdl, kind)
  made = made + 1
  local path, source = scratch.path(made .. ".nc"), scratch.write("in.cdl", "netcdf x {" .. cdl .. "}")
  assert.same({ "", 0 }, { scratch.run("ncgen -k %s -o '%s' '%s'", kind or "nc4", path, source) })
  return path
end

local function open(cdl, kind)
  return ts.open_netcdf(generate(cdl, kind))
end

local function decoded(declaration, data)
  local f <close> = open(("dimensions: n = 4; variables: %s data: v = %s;"):format(declaration, data))
  return list(f:read("v"))
end

local GRID = [[
  dimensions: lon = 4; lat = 3; time = unlimited;
  variables:
    float lon(lon); lon:units = "degrees_east";
    float lat(lat); lat:units = "degrees_north";
    short t(time, lat, lon); t:units = "K"; t:_FillValue = -1s; t:flags = 1, 2; t:weight = 0.5;
    :title = "grid";
  data:
    lon = 0, 90, 180, 270; lat = 0.3, 0.2, 0.1;
    t = 1, 2, 3, 4, 5, _, 7, 8, 9, 10, 11, 12,  13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24;
]]

describe("open_netcdf", function()
  teardown(scratch.remove)

  for _, kind in ipairs({ "classic", "nc6", "nc5", "nc4" }) do
    it("describes and reads a " .. kind .. " file, fastest axis first", function()
      local f <close> = open(GRID, kind)
      assert.same({
        name = "t", type = "i16", dimensions = { "lon", "lat", "time" }, shape = { 4, 3, 2 },
        attributes = { units = "K", _FillValue = -1, flags = { 1, 2 }, weight = 0.5 },
      }, f.variables.t)
      assert.same({ { title = "grid" }, { lon = 4, lat = 3, time = 2 } }, { f.attributes, f.dimensions })
      assert.same({ { 2, 14 }, { "NaN", 18 }, { 10, 22 } }, list(f:read("t")[2]))
      assert.matches("i16  t(lon = 4, lat = 3, time = 2)  K", tostring(f), 1, true)
    end)

    it("refuses a truncated " .. kind .. " file", function()
      local bytes = scratch.read(generate(GRID, kind))
      for _, length in ipairs({ 20, #bytes // 2, #bytes - 30, #bytes - 1 }) do
        local path = scratch.write("cut.nc", bytes:sub(1, length))
        assert.error_matches(function() ts.open_netcdf(path) end, "truncated")
      end
    end)
  end

  it("measures records with and without padding", function()
    for _, other in ipairs({ "", "byte b(r);" }) do
      local path = generate("dimensions: r = unlimited; n = 3; variables: " .. other
        .. "byte v(r, n); data: v = 1, 2, 3, 4, 5, 6, 7, 8, 9;", "classic")
      assert.equal(9, ts.open_netcdf(path):read("v", { r = 3, n = 3 }))
      local cut = scratch.write("cut.nc", scratch.read(path):match("^(.*)\9"))
      assert.error_matches(function() ts.open_netcdf(cut) end, "truncated")
    end
  end)

  it("includes an end at zero that a computed coordinate misses by rounding", function()
    local path = scratch.path("zero.nc")
    for _, near_zero in ipairs({ 0.3 - 0.1 * 3, 0.1 * 3 - 0.3 }) do
      ts.write_netcdf(path, { u = { 1, 2, 3 } }, { coords = { { "x", { -0.3, near_zero, 0.3 } } } })
      local file <close> = ts.open_netcdf(path)
      assert.same({ 2, 3 }, file:read("u", { x = { from = 0 } }):totable())
      assert.same({ 1, 2 }, file:read("u", { x = { to = 0 } }):totable())
    end
  end)

  it("reads each chunk once, however many planes it spans", function()
    local function bytes_read()
      local counts <close> = io.open("/proc/self/io")
      return counts and tonumber(counts:read("a"):match("rchar: (%d+)")) or 0
    end
    local path, planes = scratch.path("deep.nc"), ts.linspace(1, 8, 8):reshape({ 1, 1, 8 })
    ts.write_netcdf(path, { u = ts.zeros({ 2048, 1025, 8 }, { dtype = "f32" }):assign(planes) })
    local file <close> = ts.open_netcdf(path)
    local before = bytes_read()
    assert.equal(36 * 2048 * 1025, file:read("u"):sum())
    assert.is_true(bytes_read() - before < 1.5 * 4 * 2048 * 1025 * 8)
    assert.same({ 2, 5, 8 }, file:read("u", { dim3 = { 2, 8, 3 } })[2048][1025]:totable())
  end)

  it("spells out control characters when it lists the variables", function()
    local path = scratch.path("controls.nc")
    ts.write_netcdf(path, { u = 1 }, { attributes = { u = { units = "\27[2Jm\n\u{9b}s" } } })
    local file <close> = ts.open_netcdf(path)
    assert.matches([[u()  \027[2Jm\010\194\155s]], tostring(file), 1, true)
  end)

  it("refuses a classic header with an absurd count", function()
    local bytes = scratch.read(generate(GRID, "classic"))
    local path = scratch.write("bad.nc", bytes:sub(1, 12) .. "\x7f" .. bytes:sub(14))
    assert.error_matches(function() ts.open_netcdf(path) end, "damaged in its header")
  end)

  it("masks fill values, missing values and values out of range", function()
    assert.same({ 1, "NaN", 3, 4 }, decoded("float v(n);", "1, _, 3, 4"))
    assert.same({ -32767, "NaN", 3, 4 }, decoded("short v(n); v:_FillValue = 2s;", "-32767, 2, 3, 4"))
    assert.same({ -127, 0, 1, 2 }, decoded("byte v(n);", "-127, 0, 1, 2"))
    assert.same({ "NaN", 2, "NaN", 4 }, decoded("float v(n); v:missing_value = 1e36, 3.;", "1e36, 2, 3, 4"))
    assert.same({ "NaN", 2, 3, 4 }, decoded('int v(n); v:missing_value = "-99";', "-99, 2, 3, 4"))
    assert.same({ "NaN", 2, 3, "NaN" }, decoded("int v(n); v:valid_range = 2, 3;", "1, 2, 3, 4"))
    assert.same({ "NaN", 2, 3, 4 }, decoded("int v(n); v:valid_min = 2;", "1, 2, 3, 4"))
    assert.same({ 1, 2, 3, "NaN" }, decoded("int v(n); v:valid_max = 3;", "1, 2, 3, 4"))
  end)

  it("unpacks after masking", function()
    local packed = "short v(n); v:scale_factor = 0.5; v:add_offset = 100.; v:_FillValue = -1s;"
    assert.same({ 100, "NaN", 101, 105 }, decoded(packed, "0, -1, 2, 10"))
    assert.same({ 100, "NaN", 101, "NaN" }, decoded(packed .. "v:valid_max = 5s;", "0, -1, 2, 10"))
    assert.same({ "NaN", "NaN", 101, 105 }, decoded(packed .. "v:valid_range = 101., 200.;", "0, -1, 2, 10"))
    assert.error_matches(function() decoded('short v(n); v:scale_factor = "x";', "1") end, "scale_factor")
  end)

  it("reads _Unsigned integers", function()
    local declaration = 'byte v(n); v:_Unsigned = "true"; v:_FillValue = -1b; v:valid_range = 1b, -2b;'
    assert.same({ 128, "NaN", 254, "NaN" }, decoded(declaration, "-128, -1, -2, 0"))
  end)

  it("keeps every digit of 64-bit integers, or says why not", function()
    assert.same({ 9007199254740993, 1, 2, 3 }, decoded("int64 v(n);", "9007199254740993, 1, 2, 3"))
    assert.same({ "NaN", 1, 2, 3 }, decoded("int64 v(n);", "_, 1, 2, 3"))
    assert.error_matches(function() decoded("int64 v(n);", "9007199254740993, _, 2, 3") end, "would round")
  end)

  it("takes subsets by index", function()
    local f <close> = open(GRID)
    assert.equal(23, f:read("t", { lon = 3, lat = 3, time = 2 }))
    assert.same({ { 2 }, { 3 } }, list(f:read("t", { lon = { 2, 3 }, lat = { 1, 1 }, time = 1 })))
    assert.same({ 14, 16 }, list(f:read("t", { lon = { 2, 4, 2 }, lat = 1, time = 2 })))
    for _, index in ipairs({ 0, 5, 1.5, math.huge, { 1, 9 }, { "a" } }) do
      assert.error_matches(function() f:read("t", { lon = index }) end, "indices of 'lon' run from 1 to 4")
    end
  end)

  it("takes subsets by coordinate, with f32 bounds and falling axes", function()
    local f <close> = open(GRID)
    assert.same({ 1, 5 }, list(f:read("t", { lat = { from = 0.2, to = 0.3 }, lon = 1, time = 1 })))
    assert.same({ 5, 9 }, list(f:read("t", { lat = { from = 0.2, to = 0.1 }, lon = 1, time = 1 })))
    assert.same({ 9 }, list(f:read("t", { lat = { to = 0.1 }, lon = 1, time = 1 })))
    assert.error_matches(function() f:read("t", { lat = { from = 5, to = 6 } }) end, "has no value from 5 to 6")
    assert.error_matches(function() f:read("t", { time = { from = 1 } }) end, "no numeric coordinates")
    assert.error_matches(function() f:read("t", { lat = { from = 0, too = 1 } }) end, "did you mean 'to'")
  end)

  local function longitudes(values, from, to)
    local count = select(2, values:gsub(",", "")) + 1
    local f <close> = open(([[dimensions: x = %d; variables: float x(x); x:units = "degrees_east"; int v(x);
      data: x = %s; v = %s;]]):format(count, values, values))
    local range = { x = { from = from, to = to } }
    assert.same(columns(f:frame("v", range)), { { "x", list(f:read("x", range)) }, { "v", list(f:read("v", range)) } })
    return { list(f:read("x", range)), list(f:read("v", range)) }
  end

  it("moves longitudes into the window that was asked for", function()
    assert.same({ { -90, 0, 90 }, { 270, 0, 90 } }, longitudes("0, 90, 180, 270", -100, 100))
    assert.same({ { 270, 360 }, { 270, 0 } }, longitudes("0, 90, 180, 270", 260, 10))
    assert.same({ { 180, 270 }, { -180, -90 } }, longitudes("-180, -90, 0, 90", 140, 280))
    assert.same({ { 90, 0, -90 }, { 90, 0, 270 } }, longitudes("270, 180, 90, 0", -100, 100))
    assert.same({ { -180, -90, 0, 90 }, { 180, 270, 360, 90 } }, longitudes("0, 90, 180, 270, 360", -180, 180))
    assert.same({ { 0, 90, 180, 270 }, { 0, 90, 180, 270 } }, longitudes("0, 90, 180, 270", 0, 360))
    assert.error_matches(function() longitudes("100, 110, 120, 130", 125, 105) end, "leaves the grid")
  end)

  it("gives a row for each cell that has a value, with units", function()
    local f <close> = open(GRID)
    local d = f:frame("t", { time = 1, lat = 2 })
    assert.same({ { "lon", { 0, 180, 270 } }, { "t", { 5, 7, 8 } } }, columns(d))
    assert.same({ lon = "degrees_east", t = "K" }, frame.meta(d).units)
    assert.same({ { "time", { 1, 2 } }, { "t", { 1, 13 } } }, columns(f:frame("t", { lon = 1, lat = 1 })))
    assert.same({ 23, { "lon", "lat", "time", "t" } }, { #f:frame("t"), ts.names(f:frame("t")) })
  end)

  it("takes coordinates from a curvilinear grid, and filters by them", function()
    local f <close> = open([[dimensions: i = 2; j = 2;
      variables: float u(j, i); u:coordinates = "x y absent"; float w(j, i); float y(i, j);
        float x(j, i); x:units = "degrees_east";
      data: u = 1, _, 3, _; w = 5, 6, _, _; x = 350, 10, 20, 30; y = 0, 1, 2, 3;]])
    assert.same({ { "x", { 350, 20 } }, { "y", { 0, 1 } }, { "u", { 1, 3 } } }, columns(f:frame("u")))
    assert.same({ { "x", { -10, 10 } }, { "y", { 0, 2 } }, { "u", { 1, "NaN" } }, { "w", { 5, 6 } } },
      columns(f:frame({ "u", "w" }, { x = { from = -15, to = 15 } })))
    assert.error_matches(function() f:read("u", { x = { from = 0, to = 15 } }) end, "use f:frame")
  end)

  it("reads stations, text, scalars, groups and empty variables", function()
    local f <close> = open([[dimensions: s = 2; c = 5; r = unlimited;
      variables: char name(s, c); string note(s); double height; float v(s); v:coordinates = "name height";
        float none(r); float s(s); string :tags = "a", "b";
      data: name = "Oslo", "Bern "; note = "x", ""; height = 2; v = _, 7; s = 10, 20;
      group: g { variables: int v(s); data: v = 8, 9; }]])
    assert.same({ { "Oslo", "Bern" }, { "x", "" }, 2 }, { f:read("name"), f:read("note"), f:read("height") })
    assert.same({ "Bern", { "a", "b" } }, { f:read("name", { s = 2 }), f.attributes.tags })
    assert.same({ { "s", { 20 } }, { "name", { "Bern" } }, { "v", { 7 } } }, columns(f:frame("v")))
    assert.same({ { "s", { 10, 20 } }, { "v", { 8, 9 } } }, columns(f:frame("g/v")))
    assert.same({ { "height", { 2 } } }, columns(f:frame("height")))
    assert.same({ 0, 0 }, { #f:read("none"), #f:frame("none") })
  end)

  it("names what is wrong", function()
    local f = open(GRID)
    assert.error_matches(function() f:read("T") end, "read: no variable 'T'.*mean 't'")
    assert.error_matches(function() f:frame("t", { TIME = 1 }) end, "did you mean 'time'")
    assert.error_matches(function() f:frame({ "lon", "t" }) end, "dimensions that 'lon' lacks")
    assert.error_matches(function() f.read("t") end, "as f:read")
    f:close()
    f:close()
    assert.error_matches(function() f:read("t") end, "is closed")
    assert.error_matches(function() ts.open_netcdf(scratch.path("absent.nc")) end, "No such file")
    assert.error_matches(function() ts.open_netcdf(scratch.path("")) end, "not a regular file")
    assert.error_matches(function() ts.open_netcdf(scratch.write("a.csv", ("x,y\n"):rep(9))) end, "not a NetCDF file")
  end)

  it("refuses a variable too big for memory", function()
    local f <close> = open("dimensions: l = 999999, m = 999999, n = 999999;"
      .. " variables: float v(l, m, n); v:_ChunkSizes = 9, 9, 9;")
    assert.error_matches(function() f:read("v") end, "needs .* of memory")
    assert.error_matches(function() f:frame("v") end, "needs .* of memory")
  end)

  it("never takes a path for a URL", function()
    local path = generate(GRID, "classic")
    assert.error_matches(function() ts.open_netcdf("file://" .. path) end, "only local files")
    scratch.run("cd '%s' && mkdir file: && cp '%s' file:/grid.nc", scratch.path(""), path)
    local command = scratch.command("print(ts.open_netcdf('file://grid.nc').attributes.title)")
    assert.equal("grid\n", (scratch.run("cd '%s' && %s", scratch.path(""), command)))
  end)

  it("reads text from a file that is open several times, after some are closed", function()
    local path = scratch.path("twice.nc")
    ts.write_netcdf(path, { name = { "a", "b" } })
    local files = {}
    for _ = 1, 3 do
      for i = #files + 1, 8 do
        files[i] = ts.open_netcdf(path)
        assert.same({ "a", "b" }, files[i]:read("name"))
      end
      for _ = 1, 7 do
        table.remove(files):close()
      end
    end
    ts.write_netcdf(path, { name = { "c" } })
    assert.same({ { "a", "b" }, { "c" } }, { files[1]:read("name"), ts.open_netcdf(path):read("name") })
  end)

  it("names the package when the library is missing", function()
    local command = scratch.command(("ts.open_netcdf('%s')"):format(generate(GRID)))
    local output = scratch.run("TESSERA_NETCDF_LIBRARY='%s' %s", scratch.path("no.so"), command)
    assert.matches("install libnetcdf%-dev", output)
  end)

  it("finds the January winds of COADS", function()
    local folder = os.getenv("TESSERA_TEST_DATA")
    if not (folder and io.open(COADS)) then return pending("needs TESSERA_TEST_DATA and ferret-datasets") end
    local f <close> = ts.open_netcdf(COADS)
    for name, choices in pairs({
      global = { TIME = 1 },
      npacific = { TIME = 1, COADSX = { from = 120, to = 260 }, COADSY = { from = 0, to = 60 } },
    }) do
      local d, expected = f:frame("WSPD", choices), ts.read_csv(("%s/geo/coads_wind_jan_%s.csv"):format(folder, name))
      assert.same({ list(expected.lon), list(expected.lat), list(expected.wspd) },
        { list(d.COADSX), list(d.COADSY), list(d.WSPD) })
    end
  end)
end)
