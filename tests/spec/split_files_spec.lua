local refuses = require("refuses")
local scratch = require("scratch")
local support = require("split_support")
local ts = require("tessera")

local same, split = support.same, support.split

local function read(path, ...)
  local f <close> = ts.open_netcdf(path)
  return f:read(...)
end

describe("a split array in NetCDF #ranks #device", function()
  teardown(scratch.remove)

  it("is written as a plain one is, whatever its type and its values", function()
    local path = scratch.path("types.nc")
    local x = ts.fromfunction({ 3, 7 }, function(i, j) return i == 2 and j == 7 and 0 / 0 or i + j / 4 end)
    local counts = ts.array({ 1, 2, 3, 4, -2147483647 }, { dtype = "i32" })
    local a = ts.array(x, split({ halo = 1 }))
    local variables = { a = a, packed = a, counts = ts.array(counts, split()), plane = a:view({}, 7), row = a[1] }
    ts.write_netcdf(path, variables, { pack = { "packed" }, compress = true })
    same(x, read(path, "a"))
    same(x, read(path, "packed"), 1e-4)
    same(counts:astype("f64"), read(path, "counts"))
    same(x:view({}, 7), read(path, "plane"))
    same(x[1], read(path, "row"))
  end)

  it("is written in several slabs, and read by pieces", function()
    local path, shape = scratch.path("large.nc"), { 500, 300, 9 }
    local a = ts.rand(shape, split({ seed = 1 }))
    ts.write_netcdf(path, { a = a })
    assert.equal(0, ts.abs(read(path, "a") - ts.rand(shape, { seed = 1 })):max())
    local out <close> = ts.create_netcdf(scratch.path("large_snapshots.nc"))
    out:append({ a = a })
    out:append({ a = 2 * a })
    assert.equal(0, ts.abs(read(out.path, "a", { time = 2 }, split()) - 2 * a):max())
  end)

  it("is read with a subset, halos, and integers that f64 would round", function()
    local path = scratch.path("subsets.nc")
    local x = ts.fromfunction({ 3, 12 }, function(i, j) return 100 * i + j end)
    local large = ts.array({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, math.maxinteger }, { dtype = "i64" })
    local coords = { { "y", { 1, 2, 3 } }, { "lon", ts.linspace(0, 330, 12) } }
    ts.write_netcdf(path, { x = x, large = large }, { coords = coords })
    for _, subset in ipairs({ {}, { lon = { 2, 11, 3 } }, { lon = 4 }, { y = 2, lon = { from = -70, to = 100 } } }) do
      same(read(path, "x", subset), read(path, "x", subset, split()))
    end
    local a = read(path, "x", { distributed = true, halo = 1, periodic = true })
    assert.same({ 312, ts.mpi.size > 1 }, { a[0][0], a.distributed })
    same(large, read(path, "large", nil, split()))
    refuses("did you mean 'distributed'", read, path, "x", nil, { distribute = true })
  end)

  it("goes into snapshots, which can be continued", function()
    local path, a = scratch.path("snapshots.nc"), ts.linspace(1, 5, 5, split({ halo = 1 }))
    for round = 1, 2 do
      local out <close> = ts.create_netcdf(path, { coords = { { "x", a } }, append = true })
      assert.equal(2 * round - 2, out.count)
      out:append({ u = a * round, total = a:sum() })
      refuses("has shape {4}", out.append, out, { u = a:view({ 1, 4 }), total = 0 })
      out:append({ u = -a, total = 0 })
    end
    same(ts.array({ 5, -5, 10, -5 }), read(path, "u")[5])
  end)

  it("fails on every rank if the file cannot be written", function()
    local a = ts.linspace(1, 5, 5, split())
    refuses("missing/a.nc", ts.write_netcdf, scratch.path("missing/a.nc"), { a = a })
    local options = { attributes = { a = { valid_max = 4 } } }
    refuses("runs from 1 to 5", ts.write_netcdf, scratch.path("a.nc"), { a = a }, options)
    assert.equal(15, a:sum())
  end)

  it("is gathered for a plot and for CSV", function()
    local a = ts.fromfunction({ 4, 6 }, function(i, j) return i * j end, split({ halo = 1 }))
    local pictures = {}
    for name, values in pairs({ split = a, plain = a:gather() }) do
      ts.plot.heatmap(values, { file = scratch.path(name .. ".png") })
      pictures[name] = scratch.read(scratch.path(name .. ".png"))
    end
    assert.is_true(pictures.split == pictures.plain)
    ts.write_csv(scratch.path("row.csv"), { x = a[2] })
    same(ts.linspace(2, 12, 6), ts.read_csv(scratch.path("row.csv")).x)
  end)

  it("leaves each rank a file of its own with per_rank", function()
    local path = scratch.path(("rank%d.nc"):format(ts.mpi.rank))
    ts.write_netcdf(path, { rank = ts.mpi.rank }, { per_rank = true })
    assert.equal(ts.mpi.rank, read(path, "rank"))
    local out <close> = ts.create_netcdf(path, { per_rank = true })
    out:append({ rank = ts.mpi.rank })
    assert.equal(ts.mpi.rank, read(path, "rank", { time = 1 }))
  end)
end)
