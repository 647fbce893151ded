return {
  title = "Files",
  page = "files.md",
  {
    usage = "ts.read_csv(path, options)",
    text = [[A frame from a CSV file, whose separator, header and types are detected. Options: `columns`,
      `types`, `missing`, `separator`, `decimal`, `header`, `names`, `units`, `skip` and `rows`.]],
    example = [[
ts.write_csv("wind.csv", { wind = { 4, -999 } })
print(ts.read_csv("wind.csv", { missing = { -999 } }))]],
  },
  {
    usage = "ts.write_csv(path, d, options)",
    text = [[Writes a frame, with the digits needed to read it back exactly. A failed write leaves the old file
      whole. Options: `separator`, `per_rank`.]],
    example = [[ts.write_csv("wind.csv", { site = { "a", "b" }, wind = { 4, 7 } })]],
  },
  {
    usage = "ts.write_netcdf(path, variables, options)",
    text = [[Writes a frame, or a table of arrays, as NetCDF-4 with CF metadata. Options: `coords`, `dimensions`,
      `attributes`, `pack`, `compress` and `per_rank`. `grid = true` puts a frame's columns on the grid of its
      coordinates.]],
    example = [[ts.write_netcdf("u.nc", { u = ts.ones(3) }, { attributes = { u = { units = "m/s" } } })]],
  },
  {
    usage = "ts.open_netcdf(path)",
    text = [[Opens a local NetCDF file for reading. It has the fields `variables`, `dimensions` and `attributes`.]],
    example = [[
ts.write_netcdf("u.nc", { u = ts.array { 5, 6, 7 } }, { coords = { { "x", { 10, 20, 30 } } } })
local netcdf = ts.open_netcdf("u.nc")
print(netcdf)]],
  },
  {
    usage = "netcdf:read(name, subset, options)",
    text = [[A decoded variable, fastest axis first, with NaN where it is missing. The subset gives, for any
      dimension, an index, `{first, last, step}`, or coordinates as `{from = a, to = b}`. Options:
      `distributed`, `halo`, `periodic` and `device`, as for `ts.zeros`.]],
    example = [[
ts.write_netcdf("u.nc", { u = ts.array { 5, 6, 7 } }, { coords = { { "x", { 10, 20, 30 } } } })
local netcdf = ts.open_netcdf("u.nc")
print(netcdf:read("u", { x = { from = 15 } }))]],
  },
  {
    usage = "netcdf:frame(names, subset)",
    text = [[A frame of the coordinates and one or more variables, with a row for each cell that has a value.]],
    example = [[
ts.write_netcdf("u.nc", { u = ts.array { 5, 6, 7 } }, { coords = { { "x", { 10, 20, 30 } } } })
local netcdf = ts.open_netcdf("u.nc")
print(netcdf:frame("u"))]],
  },
  {
    usage = "netcdf:close()",
    text = [[Closes the file, as `<close>` and the garbage collector also do.]],
    example = [[
ts.write_netcdf("u.nc", { u = ts.array { 5, 6, 7 } }, { coords = { { "x", { 10, 20, 30 } } } })
local netcdf = ts.open_netcdf("u.nc")
netcdf:close()]],
  },
}
