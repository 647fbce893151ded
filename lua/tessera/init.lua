-- The module `tessera`. A name's home is loaded when the name is first used, so that a script
-- pays only for what it needs.

-- tessera.<key> provides the listed functions; with `true`, it is itself ts.<key>.
local homes = {
  amr = true,
  ["core.constructors"] = "zeros ones full eye rand randn linspace array fromfunction",
  ["core.device"] = "device_work devices set_device stream synchronize",
  ["core.math"] = [[sum prod min max mean std quantile dot norm any all argmin argmax
    reduce accumulate findfirst sort argsort softmax fft ifft  eq ne lt le gt ge isnan isfinite where
    sqrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc hypot
    abs floor ceil round trunc minimum maximum  complex real imag conj angle]],
  ["core.random"] = "random",
  ["core.runtime"] = "time",
  csv = "read_csv write_csv",
  frame = "frame names",
  geo = true,
  ["core.kernel"] = "parallel_for parallel_reduce explain",
  ["kernel.functional"] = "map",
  ["kernel.interpreter"] = [[atomic_add atomic_min atomic_max atomic_cas private shared
    group_id local_id group_size local_memory barrier]],
  krylov = true,
  linalg = true,
  mpi = true,
  netcdf = "open_netcdf",
  netcdf_write = "write_netcdf",
  params = "params",
  plot = true,
  record = "record",
  rows = "take split grid",
  snapshots = "create_netcdf",
  sparse = "sparse read_mtx write_mtx",
  summary = "summarize",
  tasks = "tasks input output inout blas",
  tile = true,
}

local home_of = {}
for home, names in pairs(homes) do
  for name in (type(names) == "string" and names or home):gmatch("%S+") do
    home_of[name] = home
  end
end

local require = require

local function load_name(ts, name)
  local home = home_of[name]
  if not home then return nil end
  local module = require("tessera." .. home)
  ts[name] = homes[home] == true and module or module[name]
  return rawget(ts, name)
end

local function load_all(ts)
  for name in pairs(home_of) do
    local _ = ts[name]
  end
  return next, ts
end

return setmetatable({}, { __index = load_name, __pairs = load_all })
