-- The names that everyday_cases.lua uses, for a size n. peers/everyday.py makes the same values.
local ts = require("tessera")

-- Values from 0 to 1 that look random.
local function scattered(n, seed)
  local i = ts.linspace(1, n, n, { dtype = "i64" })
  return ((i * i % 2147483647 * seed + i) % 2147483647 / 2147483647):copy()
end

local function matrix(a, rows) return a:view({ 1, #a // rows * rows }):reshape({ rows, #a // rows }) end

local function indices(a, count) return (a * count):astype("i64") + 1 end

local function write_lines(path, header, count, line)
  local file <close> = assert(io.open(path, "w"))
  file:write(header, "\n")
  for row = 1, count do
    file:write(line(row), "\n")
  end
  return path
end

local function write_field(e, name, options)
  options.coords = { { "x", ts.linspace(0, 1, #e.m) }, { "y", ts.linspace(0, 1, e.m.shape[2]) } }
  ts.write_netcdf(e.path(name), { u = e.m }, options)
  return e.path(name)
end

local makers = {
  a = function(e) return scattered(e.n, 48271) end,
  b = function(e) return scattered(e.n, 69621) end,
  c = function(e) return scattered(e.n, 16807) end,
  w = function(e) return (100 * ts.log(e.a / e.b)):copy() end, -- of both signs, with long tails
  f = function(e) return e.a:astype("f32") end,
  i = function(e) return indices(e.a, 1e9):copy() end,
  k = function(e) return (e.b * 1000):astype("i32") end,
  u = function(e) return (e.a * 256):astype("u8") end,
  z = function(e) return ts.complex(e.a, e.b):copy() end,
  v = function(e) return scattered(3 * e.n, 48271):view({ 2, 3 * e.n, 3 }) end,
  mask = function(e) return ts.gt(e.c, 0.5):copy() end,
  places = function(e) return indices(e.c, e.n):copy() end,
  ordered = function(e) return ts.linspace(0, 1, e.n) end,
  out = function(e) return ts.zeros(e.n) end,
  list = function(e) return e.a:totable() end,
  m = function(e) return matrix(e.a, math.floor(math.sqrt(e.n)) + 2) end,
  t = function(e) return matrix(e.a, e.n // 3) end, -- tall
  s = function(e) return matrix(e.a, 3) end, -- short
  cube = function(e)
    local side = math.floor(e.n ^ (1 / 3))
    return e.a:view({ 1, side * side * side }):reshape({ side, side, side })
  end,
  inside = function(e) return e.cube:view({ 2, #e.cube - 1 }, { 2, #e.cube - 1 }, { 2, #e.cube - 1 }) end,
  half = function(e) return e.a:astype("f16") end,
  narrow_z = function(e) return e.z:astype("c64") end,
  narrow_m = function(e) return e.m:astype("f32") end,
  in_order = function(e) return ts.linspace(1, e.n, e.n, { dtype = "i64" }) end,
  wide = function(e)
    local columns = {}
    for j = 1, e.m.shape[2] do
      columns[j] = { "c" .. j, e.m:view({}, j) }
    end
    return ts.frame(columns)
  end,
  S = function(e)
    local root = e.a:view({ 1, #e.y * #e.y }):reshape({ #e.y, #e.y })
    return (ts.linalg.matmul(root, root:transpose()) / #e.y + ts.eye(#e.y)):copy()
  end,
  y = function(e) return e.b:view({ 1, math.floor(math.sqrt(e.n)) }) end,
  smooth = function(e) return e.a:view({ 1, e.n // 1000 * 1000 }) end, -- its length has small factors
  smooth_z = function(e) return e.z:view({ 1, #e.smooth }) end,
  d = function(e)
    local sites = {}
    for row = 1, e.n do
      sites[row] = "site " .. math.floor(e.c[row] * 40)
    end
    return ts.frame({ { "site", sites }, { "k", e.k }, { "x", e.a }, { "y", e.w } })
  end,
  exact_csv = function(e)
    ts.write_csv(e.path("exact.csv"), { a = e.a, b = e.b, w = e.w })
    return e.path("exact.csv")
  end,
  rounded_csv = function(e)
    return write_lines(e.path("rounded.csv"), "k,lon,lat,value", e.n, function(row)
      return ("%d,%.2f,%.2f,%.4f"):format(e.k[row], 360 * e.a[row], 90 * e.b[row], e.w[row])
    end)
  end,
  mixed_csv = function(e)
    return write_lines(e.path("mixed.csv"), '"site","day","k","value"', e.n, function(row)
      local value = row % 17 == 0 and "NA" or ("%.5g"):format(e.w[row])
      return ('"%s",2020-03-%02d,%d,%s'):format(e.d.site[row], row % 28 + 1, e.k[row], value)
    end)
  end,
  european_csv = function(e)
    return write_lines(e.path("european.csv"), "k;lon;value", e.n, function(row)
      return (("%d;%.2f;%.4f"):format(e.k[row], 360 * e.a[row], e.w[row]):gsub("%.", ","))
    end)
  end,
  plain_nc = function(e) return write_field(e, "plain.nc", {}) end,
  packed_nc = function(e) return write_field(e, "packed.nc", { pack = true, compress = true }) end,
  order = function(e) return e.n // 7 end,
  rows = function(e) return indices(e.b, e.order):copy() end,
  columns = function(e) return indices(e.c, e.order):copy() end,
  A = function(e) return ts.sparse(e.rows, e.columns, e.a, e.order) end,
  At = function(e) return e.A:transpose() end,
  x = function(e) return e.a:view({ 1, e.order }) end,
  X = function(e) return e.a:view({ 1, 5 * e.order }):reshape({ e.order, 5 }) end,
  thinned = function(e) return ts.where(ts.gt(e.m, 0.9), e.m, 0):copy() end,
  mtx = function(e)
    ts.write_mtx(e.path("A.mtx"), e.A)
    return e.path("A.mtx")
  end,
}

return function(n, folder)
  local e = { n = n, ts = ts }
  function e.path(name) return folder .. "/" .. name end
  function e.file(extension) return { file = e.path("plot." .. extension) } end
  function e.blend(x, y) return x * (1 - y) + y * y end

  function e.add_up(a)
    local total = 0
    for i = 1, #a do
      total = total + a[i]
    end
    return total
  end

  function e.add_up_matrix(m)
    local total = 0
    for j = 1, m.shape[2] do
      for i = 1, #m do
        total = total + m[i][j]
      end
    end
    return total
  end

  function e.add_up_columns(m)
    local total = 0
    for j = 1, m.shape[2] do
      total = total + m:view({}, j):sum()
    end
    return total
  end

  function e.count_into(a)
    for i = 1, #a do
      a[i] = i
    end
    return a
  end

  function e.read_netcdf(path, subset)
    local file <close> = ts.open_netcdf(path)
    return file:read("u", subset)
  end

  function e.netcdf_frame(path)
    local file <close> = ts.open_netcdf(path)
    return file:frame("u")
  end

  function e.write_netcdf(u, compress) ts.write_netcdf(e.path("out.nc"), { u = u }, { compress = compress }) end

  function e.write_snapshots(u)
    os.remove(e.path("snapshots.nc"))
    local file <close> = ts.create_netcdf(e.path("snapshots.nc"))
    for time = 1, 4 do
      file:append({ u = u }, { time = time })
    end
  end

  return setmetatable(e, { __index = function(_, name)
    e[name] = makers[name] and makers[name](e) or _G[name]
    return rawget(e, name)
  end })
end
