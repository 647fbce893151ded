-- The campaign that gives our parsers damaged input. Each must give a result, or an error in words of
-- its own. A case's label is its seed.
local check = require("tessera.check")
local mutate = require("mutate")
local random_program = require("random_program")
local scratch = require("scratch")
local shell = require("shell")
local small_mesh = require("small_mesh")
local ts = require("tessera")

local FIXTURES = arg[0] and arg[0]:gsub("robust/[^/]*$", "spec/fixtures/") or "tests/spec/fixtures/"

local function pick(list) return list[math.random(#list)] end

local function words(text)
  local list = {}
  for word in text:gmatch("[^ ]+") do
    list[#list + 1] = word
  end
  return list
end

local function write(path, bytes)
  assert(assert(io.open(path, "wb")):write(bytes)):close()
  return path
end

local function assert_clear(message) assert(not tostring(message):find("tessera%.[%w_.]*:%d+: "), message) end

local function try(f, ...)
  local finished, result = pcall(f, ...)
  if finished then return result end
  assert_clear(result)
end

local function same(a, b)
  if type(a) ~= "table" then return a == b end
  for i = 1, math.max(#a, #b) do
    if not same(a[i], b[i]) then return false end
  end
  return true
end

local function once(make)
  local made
  return function()
    made = made or make()
    return made
  end
end

-- Each has a number of cases, and a function that makes and runs one.
local targets = {}

local TABLES = {
  'x,y,name\n1.5,2,"a, b"\n-3e2,NA,"say ""hi"""\n4,,c\n',
  '\xef\xbb\xbfTitle\r\n\r\n"";"x";"y"\r\n"1";1,5;1 234,5\r\n"2";2,5;7\r\n',
  "# note\n# x y\n  1  2\n  3  4.0D+01\n",
  "sep=|\nid|t\n---|---\n007|1,234.5\n008|2\nTotal|1,236.5\n",
  "a\tb\nm\ts\n1\t'=2\n3\t\"two\nlines\"\n",
}
local CSV_WORDS = {
  ",", ";", "\t", " ", '"', '""', "\r", "\n", "\r\n", "#", "NA", "'", "\0", "\xc2\xa0", "sep=", "Total",
}
local CSV_OPTIONS = {
  {}, {}, {}, { header = false }, { header = true }, { units = true }, { skip = 1 }, { rows = 1 }, { decimal = "," },
  { separator = " " }, { columns = { "y" } }, { types = { x = "text" } }, { names = { "p", "q" } }, { missing = { 2 } },
}

targets.csv = { 20000, function()
  local d = try(ts.read_csv, write("in.csv", mutate(pick(TABLES), CSV_WORDS)), pick(CSV_OPTIONS))
  if not d or math.random(5) > 1 then return end
  ts.write_csv("out.csv", d)
  assert(same(scratch.columns(d), scratch.columns(ts.read_csv("out.csv"))), "it does not read back the same")
end }

local MATRICES = {
  "coordinate real general\n% note\n3 3 3\n1 1 1.5\n2 3 -2e1\n3 1 4\n",
  "coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 3\n",
  "coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n",
  "array integer skew-symmetric\n3 3\n1\n2\n3\n",
  "array real general\n2 2\n1\n2\n3\n4\n",
}
local MTX_WORDS = words("array coordinate real complex integer pattern symmetric hermitian skew-symmetric % \n \r \0")

local function entries(a)
  local rows, columns, values = a:triplets()
  return scratch.list({ rows, columns, ts.real(values), ts.imag(values) })
end

targets.matrix_market = { 20000, function()
  local text = mutate("%%MatrixMarket matrix " .. pick(MATRICES), MTX_WORDS, math.random(2) == 1)
  local a = try(ts.read_mtx, write("in.mtx", text))
  if not a or math.random(5) > 1 or math.max(table.unpack(a.shape)) > 1000 then return end
  ts.write_mtx("out.mtx", a)
  local again = ts.read_mtx("out.mtx")
  assert(same(entries(a), entries(again)), "it does not read back the same")
end }

local COMMANDS = {
  "n=1:10:3,20 nu=0.1:0.3:0.1 -j 2", "nu=1e3:-1e3:-2.5e2 --shard 1/3 --timeout 10m", "label=a\\,b,c on=yes,no --retry",
}
local SWEEP_WORDS = words(": , = - -- . e \\ -j --shard --timeout --help n nu inf % \xff")

local swept = once(function()
  write("s.lua", [[local ts = require("tessera")
    ts.record({ v = ts.params({ n = 1, nu = 0.5, label = "", on = true }).n / 2 })]])
  shell.run("rm -rf sweep; mkdir sweep")
  assert(shell.run(shell.tessera .. " sweep s.lua n=1:3 on=yes,no -o sweep/r.csv") == 0)
  return words((scratch.run("find sweep -type f -size +0 | sort"):gsub("\n", " ")))
end)

local BROKEN_PIPE = 141

-- A list of runs may have no end in sight.
local function sweep(arguments)
  local _, _, err = shell.run(("{ %s-faulty sweep %s; echo $? >&2; } | head -n 3"):format(shell.tessera, arguments))
  local status = tonumber(err:match("(%d+)\n$"))
  assert(status <= 2 or status == BROKEN_PIPE, "status " .. status)
  assert_clear(err)
end

targets.sweep_arguments = { 1000, function()
  local given = words((mutate(pick(COMMANDS), SWEEP_WORDS):gsub("\0", "")))
  for position, word in ipairs(given) do
    given[position] = shell.quote(word)
  end
  swept()
  sweep("--dry-run s.lua " .. table.concat(given, " "))
end }

targets.sweep_files = { 500, function()
  local path = pick(swept())
  local old = scratch.read(path)
  local _ <close> = setmetatable({}, { __close = function() write(path, old) end })
  write(path, mutate(old, CSV_WORDS, math.random(2) == 1))
  sweep(pick({ "s.lua n=1:4 on=yes,no -o sweep/r.csv --dry-run", "--merge sweep/r.csv -o merged.csv" }))
  shell.run("rm -rf merged.csv*")
end }

local FIT_WORDS = words('matern gaussian sphere linear none true false fixed vecchia tlr axes tukey _ int char double')
local fit_texts = once(function()
  return { (scratch.run("ncdump '%sfit_1.nc'", FIXTURES)), (scratch.run("ncdump '%sfit_2.nc'", FIXTURES)) }
end)

targets.saved_fit = { 500, function()
  write("fit.cdl", mutate(pick(fit_texts()), FIT_WORDS, true))
  if shell.run("ulimit -f 1000; ulimit -t 2; ulimit -v 1000000; ncgen -4 -o fit.nc fit.cdl") ~= 0 then return end
  local fit = try(ts.geo.load, "fit.nc")
  if not fit then return end
  try(tostring, fit)
  try(fit.predict, fit, { x = { 1 }, y = { 2 }, t = { 0 }, run = { 0 } })
end }

targets.fit_checkpoint = { 300, function()
  local old = dofile(FIXTURES .. "version_1.lua")
  local bytes, model = mutate(scratch.read(FIXTURES .. "fit_1.checkpoint"), { "\n", " " }), ts.geo.model(old.model)
  old.options.checkpoint = write("fit.checkpoint", bytes)
  assert(try(model.fit, model, old.options) or scratch.read("fit.checkpoint") == bytes, "a refused file has changed")
end }

local GRID = { coords = { { "x", { 1, 2, 3 } } }, attributes = { u = { units = "m" } } }
local snapshots = once(function()
  local out <close> = ts.create_netcdf("whole.nc", GRID)
  out:append({ u = ts.ones(3), e = 1 })
  out:append({ u = ts.ones(3), e = 2 })
  return scratch.read("whole.nc")
end)

targets.snapshots = { 2000, function()
  local path = write("run.nc", mutate(snapshots(), { "\0\0\0\1", "\0\0\0\0\0\0\0\2" }))
  try(function()
    local f <close> = ts.open_netcdf(path)
    return tostring(f), f:read("u"), f:frame("e")
  end)
  try(function()
    local out <close> = ts.create_netcdf(path, { coords = GRID.coords, append = true })
    out:append({ u = ts.ones(3), e = 3 })
  end)
end }

local mesh = once(function()
  local sim = ts.amr.simulation(small_mesh)
  sim:save("whole.checkpoint", { list = { 1, 2.5, "a" }, flag = true })
  return { bytes = scratch.read("whole.checkpoint"), density = sim:toarray("density") }
end)

targets.mesh_checkpoint = { 2000, function()
  local sim = try(ts.amr.load, write("mesh.checkpoint", mutate(mesh().bytes, { "\0", "t", "s" })), small_mesh)
  assert(not sim or ts.all(ts.eq(sim:toarray("density"), mesh().density)), "damage went unnoticed")
end }

local LUA_WORDS = words("nil true false {} ... 'text' math ts out input (function()end) #out not - ~ break 0 1e308")

-- The reader sees only what Lua's own compiler makes, so the damage is done to the source.
targets.bytecode = { 600, function()
  local seed = math.random(0)
  local program, chunk = random_program(math.random(1000)), nil
  math.randomseed(seed)
  while not chunk do
    chunk = load(mutate(program.source, LUA_WORDS, true), "=program")
  end
  if math.random(2) == 1 then chunk = assert(load(string.dump(chunk, true))) end
  assert(#require("tessera.kernel.bytecode").read(chunk).code > 0)
  local arrays = {}
  for name, dtype in ("int i64 float f64 bool bool trace i64 loose f64 narrow f32 f64 f64 f32 f32 f16 f16 "
    .. "bf16 bf16 i64 i64 i32 i32 u8 u8"):gmatch("(%S+) (%S+)") do
    arrays[name] = ts.ones({ 8, program.rank == 2 and 8 or nil }, { dtype = dtype })
  end
  local record = { size = 3, list = { 1, 2 }, inner = { rate = 0.5 }, flag = true }
  local made, range, kernel = pcall(chunk, arrays, arrays, 8, 8, 2, 0.5, record)
  if made then try(ts.explain, range, kernel, 1, 0.5) end
end }

local fuzz = {}

function fuzz.groups() return check.sorted_keys(targets) end

function fuzz.cases(name, add)
  for _ = 1, targets[name][1] do
    local seed = math.random(0)
    add("seed " .. seed, function()
      math.randomseed(seed)
      targets[name][2]()
    end)
  end
end

return fuzz
