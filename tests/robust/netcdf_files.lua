-- Usage: tessera netcdf_files.lua PYTHON FOLDER...
-- Compares every variable, in every NetCDF file below the folders, with what Python's netCDF4 reads.
local ts = require("tessera")

local function quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

local function netcdf_files(folders)
  local found, list = {}, assert(io.popen("find " .. table.concat(folders, " ") .. " -type f | sort"))
  for path in list:lines() do
    local file <close> = assert(io.open(path, "rb"))
    local start = file:read(4) or ""
    if start:find("^CDF[\1\2\5]") or start == "\x89HDF" then found[#found + 1] = quote(path) end
  end
  list:close()
  return found
end

local BLOCK = 1000

local function read_values(peer, count)
  local values = ts.zeros(count)
  for first = 1, count, BLOCK do
    local size = math.min(BLOCK, count - first + 1)
    local block = { string.unpack(("d"):rep(size), peer:read(8 * size)) }
    block[size + 1] = nil
    values:view({ first, first + size - 1 }):assign(ts.array(block))
  end
  return values
end

local function compare(file, name, expected, tolerance)
  local values = file:read(name)
  if #expected == 0 then return assert(ts.prod(ts.array(values.shape)) == 0, "is not empty") end
  values = (type(values) == "number" and ts.array({ values }) or values):astype("f64"):reshape(#expected)
  local slack = tolerance * ts.max(ts.where(ts.isfinite(expected), ts.abs(expected), 0))
  local both_missing = ts.isnan(values) & ts.isnan(expected)
  local agrees = ts.eq(values, expected) | ts.le(ts.abs(values - expected), slack) | both_missing
  local at = ts.findfirst(~agrees)
  if at then error(("value %d is %.17g, not %.17g"):format(at, values[at], expected[at]), 0) end
end

local function compare_texts(file, name, expected)
  local texts = file:read(name)
  texts = type(texts) == "string" and { texts } or texts
  assert(table.concat(texts, "\0") .. (texts[1] and "\0" or "") == expected, "the text differs")
end

local folders = {}
for position = 2, #arg do
  assert(io.open(arg[position])):close()
  folders[#folders + 1] = quote(arg[position])
end
local paths = netcdf_files(folders)
local peer = assert(io.popen(("printf '%%s\\n' %s | %s %s"):format(
  table.concat(paths, " "), quote(arg[1]), quote((arg[0]:gsub("[^/]*$", "netcdf_peer.py"))))))
local path, file, variables, failures = nil, nil, 0, 0

local function tally(name, agrees, reason)
  if not agrees then print(("%s: %s: %s"):format(path, name, reason)) end
  variables, failures = variables + 1, failures + (agrees and 0 or 1)
end

for line in peer:lines() do
  local kind, name, count, tolerance = line:match("^(%a+)\t([^\t]*)\t?(%d*)\t?(.*)$")
  if kind == "file" then
    path, file = name, ts.open_netcdf(name)
  elseif kind == "text" then
    tally(name, pcall(compare_texts, file, name, peer:read(tonumber(count))))
  else
    tally(name, pcall(compare, file, name, read_values(peer, tonumber(count)), tonumber(tolerance)))
  end
end
assert(peer:close())
print(("%d files, %d variables: %d differ"):format(#paths, variables, failures))
os.exit(failures == 0 and variables > 0)
