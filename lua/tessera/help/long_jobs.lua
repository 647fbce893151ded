return {
  title = "Long jobs",
  page = "long-jobs.md",
  {
    usage = "fit:save(path)",
    text = [[Writes the fit, with its model and data, as NetCDF. To resume a fit that is killed before it ends,
      give `model:fit` the option `checkpoint`.]],
    example = [[
local params = { variance = 1, range = 0.1, smoothness = 0.5, nugget = 0.1 }
local d = ts.geo.simulate(ts.geo.locations(64, { seed = 1 }), params, { seed = 1 })
local fit = ts.geo.model { data = d }:fit { checkpoint = "fit.checkpoint" }
fit:save("fit.nc")]],
  },
  {
    usage = "ts.geo.load(path)",
    text = [[The fit that `fit:save` wrote. It prints and predicts as that one did.]],
    example = [[
local params = { variance = 1, range = 0.1, smoothness = 0.5, nugget = 0.1 }
local d = ts.geo.simulate(ts.geo.locations(64, { seed = 1 }), params, { seed = 1 })
ts.geo.model { data = d }:fit():save("fit.nc")
print(ts.geo.load("fit.nc"):predict { x = { 0.5 }, y = { 0.5 } })]],
  },
  {
    usage = "ts.create_netcdf(path, options)",
    text = [[Starts a NetCDF file of snapshots. Options: `coords`, `dimensions`, `attributes` and `per_rank`, as for
      `ts.write_netcdf`, and `append`, which continues a file instead of replacing it. The result has the
      fields `count` and `time`, of the last snapshot.]],
    example = [[
local snapshots <close> = ts.create_netcdf("run.nc", { coords = { { "x", ts.linspace(0, 1, 5) } } })
snapshots:append({ u = ts.zeros(5) }, { time = 0 })
print(snapshots)]],
  },
  {
    usage = "snapshots:append(variables, options)",
    text = [[Adds arrays and numbers by name, the same ones each time. Once it has returned, they survive a kill;
      if it fails, the file is as it was. Option: `time`, by default the snapshot's number.]],
    example = [[
local snapshots <close> = ts.create_netcdf("run.nc", { coords = { { "x", ts.linspace(0, 1, 5) } } })
for step = 1, 3 do snapshots:append({ u = ts.full(5, step), energy = 1 / step }, { time = step / 10 }) end]],
  },
  {
    usage = "snapshots:close()",
    text = [[Closes the file, as `<close>` and the garbage collector also do.]],
    example = [[
local snapshots = ts.create_netcdf("run.nc")
snapshots:append { energy = 1.5 }
snapshots:close()]],
  },
}
