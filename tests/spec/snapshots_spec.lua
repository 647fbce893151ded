local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local COORDS = { { "x", { 0, 0.5, 1 } }, { "y", { 10, 20 } } }

local function field(value) return ts.full({ 3, 2 }, value + 0.0) end

local function read(path, name, subset)
  local f <close> = ts.open_netcdf(path)
  return scratch.list(f:read(name, subset))
end

describe("create_netcdf", function()
  local path
  before_each(function() path = scratch.path("run.nc") end)
  after_each(scratch.remove)

  local function with_snapshots(count)
    local out = ts.create_netcdf(path, { coords = COORDS })
    for step = 1, count do
      out:append({ u = field(step) }, { time = step / 2 })
    end
    return out
  end

  it("writes what ncdump reads, while the file is still open", function()
    local attributes = { title = "run", u = { units = "m/s" }, time = { units = "s" } }
    local out <close> = ts.create_netcdf(path, { coords = COORDS, attributes = attributes })
    local u = ts.array({ { 1, 2, 3 }, { 4, 5, 0 / 0 } }):transpose()
    out:append({ u = u, energy = 7 }, { time = 0 })
    out:append({ u = u + 10, energy = 7.5 }, { time = 0.25 })
    local dump = scratch.run("ncdump %s", path):gsub("%s+", " ")
    for _, part in ipairs({
      "time = UNLIMITED ; // (2 currently)",
      "double u(time, y, x)",
      'u:units = "m/s"',
      'time:units = "s"',
      ':title = "run"',
      "u = 1, 2, 3, 4, 5, _, 11, 12, 13, 14, 15, _ ;",
      "energy = 7, 7.5 ;",
      "time = 0, 0.25 ;",
      "y = 10, 20 ;",
    }) do
      assert.matches(part, dump, 1, true)
    end
    assert.same({ 2, 0.25 }, { out.count, out.time })
  end)

  it("keeps each type, and numbers snapshots that have no time", function()
    local out <close> = ts.create_netcdf(path)
    local stored = { f32 = "f32", f16 = "f32", i64 = "i64", i32 = "i32", u8 = "u8", bool = "u8" }
    for step = 0, 1 do
      local snapshot = {}
      for dtype in pairs(stored) do
        snapshot[dtype] = ts.array({ step, 1, 0 }):astype(dtype)
      end
      out:append(snapshot)
    end
    local f <close> = ts.open_netcdf(path)
    for dtype, expected in pairs(stored) do
      assert.equal(expected, f.variables[dtype].type)
      assert.same({ { 0, 1 }, { 1, 1 }, { 0, 0 } }, read(path, dtype))
    end
    assert.same({ 1, 2 }, read(path, "time"))
  end)

  it("changes nothing when it refuses a snapshot", function()
    local out <close> = with_snapshots(2)
    local before = scratch.read(path)
    refuses("'u' has shape {2, 3}, but {3, 2} in the file", out.append, out, { u = ts.zeros({ 2, 3 }) })
    refuses("'v' was not in the first snapshot", out.append, out, { u = field(1), v = field(1) })
    refuses("'u' is i64, but f64", out.append, out, { u = field(1):astype("i64") })
    refuses("'u' is complex", out.append, out, { u = field(1):astype("c128") })
    refuses("reads as missing", out.append, out, { u = field(-2147483647):astype("i32") })
    refuses("no variables", out.append, out, {})
    refuses("variable 'u' must be", out.append, out, { u = "text" })
    refuses("does not follow the last snapshot's, 1", out.append, out, { u = field(1) }, { time = 1 })
    refuses("does not follow", out.append, out, { u = field(1) }, { time = 0.75 })
    refuses("must be finite", out.append, out, { u = field(1) }, { time = math.huge })
    refuses("did you mean 'time'", out.append, out, { u = field(1) }, { tmie = 3 })
    refuses("call it with a colon", out.append, { u = field(1) })
    assert.is_true(before == scratch.read(path))
    out:append({ u = field(3):astype("f32") }, { time = 2 })
    assert.same({ 1, 2, 3 }, read(path, "u", { x = 3, y = 2 }))
    out:close()
    refuses("is closed", out.append, out, { u = field(1) })
  end)

  it("wants every variable each time", function()
    local out <close> = ts.create_netcdf(path)
    out:append({ a = 1, b = 2 })
    refuses("'b' is missing", out.append, out, { a = 1 })
  end)

  it("keeps an old file until the first snapshot is stored", function()
    scratch.write("run.nc", "old")
    refuses("create_netcdf: unknown option 'cords'", ts.create_netcdf, path, { cords = COORDS })
    refuses("create_netcdf: cannot write 'a/b'", ts.create_netcdf, path, { coords = { { "a/b", { 1 } } } })
    refuses("must hold at least one number", ts.create_netcdf, path, { coords = { { "site", { "a" } } } })
    refuses("'time'", ts.create_netcdf, path, { coords = { { "time", { 1 } } } })
    refuses("does not match the coords", function()
      local out <close> = ts.create_netcdf(path, { coords = COORDS })
      out:append({ u = ts.zeros(7) })
    end)
    local out <close> = ts.create_netcdf(path, { coords = COORDS })
    refuses("append: cannot write 'u/v'", out.append, out, { ["u/v"] = field(1) })
    assert.equal("old", scratch.read(path))
    assert.equal("run.nc\n", (scratch.run("ls -A %s", scratch.path(""))))
    out:append({ u = field(4) })
    assert.same({ 4 }, read(path, "u", { x = 1, y = 1 }))
  end)

  it("leaves the coordinates when closed without a snapshot", function()
    scratch.write("run.nc", "old")
    with_snapshots(0):close()
    assert.same({ 10, 20 }, read(path, "y"))
    local out <close> = ts.create_netcdf(path, { coords = COORDS, append = true })
    out:append({ u = field(1) })
    assert.same({ 1 }, read(path, "time"))
  end)

  it("names a path that it cannot use, and a file that has a writer or is gone", function()
    refuses("No such file or directory", ts.create_netcdf, scratch.path("absent/run.nc"))
    refuses("not a regular file", ts.create_netcdf, scratch.path(""))
    local out <close> = with_snapshots(1)
    refuses("is still being written", ts.create_netcdf, path)
    os.remove(path)
    refuses("removed or replaced", out.append, out, { u = field(1) })
  end)

  it("continues only its own files, on the same coordinates", function()
    with_snapshots(2):close()
    local before = scratch.read(path)
    local function continued(coords) return ts.create_netcdf(path, { coords = coords, append = true }) end
    refuses("'y' has other values", continued, { COORDS[1], { "y", { 10, 21 } } })
    refuses("'y' is in the file, but not in 'coords'", continued, { COORDS[1] })
    refuses("'z' is not in the file", continued, { COORDS[1], COORDS[2], { "z", { 1 } } })
    assert.is_true(before == scratch.read(path))
    assert.equal(0, (shell.eval(("ts.create_netcdf(%q)"):format(path)))) -- the refusals left no claim on it
    local out <close> = continued(COORDS)
    assert.same({ 2, 1 }, { out.count, out.time })
    refuses("does not follow", out.append, out, { u = field(1) }, { time = 0.5 })
    out:append({ u = field(3) }, { time = 1.5 })
    assert.same({ 1, 2, 3 }, read(path, "u", { x = 1, y = 1 }))
    out:close()
    ts.write_netcdf(path, { u = field(1) }, { coords = COORDS })
    refuses("create_netcdf did not make it", continued, COORDS)
  end)

  local WRITER = [[
    local out = ts.create_netcdf(%q, { coords = { { "x", ts.linspace(0, 1, 20011) } }, append = true })
    local function append()
      local step = out.count + 1.0
      out:append({ u = ts.full(20011, step), v = ts.full(20011, -step) }, { time = step })
    end
  ]]

  local function count_whole_snapshots()
    local f <close> = ts.open_netcdf(path)
    for step = 1, f.dimensions.time do
      assert.equal(step, f:read("time", { time = step }))
      assert.is_true(ts.all(ts.eq(f:read("u", { time = step }), step) & ts.eq(f:read("v", { time = step }), -step)))
    end
    return f.dimensions.time
  end

  it("keeps every finished snapshot, and no part of another, through kill -9", function()
    local job = scratch.command(WRITER:format(path) .. "for _ = 1, 200 do append() print(out.count) io.flush() end")
    local log = scratch.path("log")
    for round = 1, 5 do
      shell.run(([[log=%s; : >$log; %s >>$log & job=$!
        while [ $(wc -l <$log) -lt %d ] && kill -0 $job; do :; done; kill -9 $job; wait]]):format(log, job, round))
      local reported = tonumber(scratch.read(log):match("(%d+)\n$"))
      local count = count_whole_snapshots()
      assert.is_true(count == reported or count == reported + 1)
    end
  end)

  it("continues after a death in the middle of a snapshot", function()
    local job = scratch.command(WRITER:format(path) .. "while out.count < 12 do append() end")
    assert.not_equal(0, (shell.run("ulimit -c 0; ulimit -f 2000; " .. job))) -- SIGXFSZ
    local count = count_whole_snapshots()
    assert.is_true(count > 1 and count < 12)
    assert.equal(0, (shell.run(job)))
    assert.equal(12, count_whole_snapshots())
  end)

  it("takes back a snapshot that finds no room", function()
    local job = scratch.command(WRITER:format(path) .. [[
      for _ = 1, 12 do print(select(2, pcall(append))) end
      out:close()]])
    local code, out = shell.run("trap '' XFSZ; ulimit -f 2000; " .. job)
    assert.equal(0, code)
    local _, refusals = out:gsub("append: cannot write '[^']*': File too large", "")
    assert.is_true(refusals > 1 and refusals < 11)
    assert.equal(12 - refusals, count_whole_snapshots())
  end)
end)
