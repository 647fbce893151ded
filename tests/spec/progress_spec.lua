local json = require("dkjson")
local scratch = require("scratch")
local shell = require("shell")

local MODEL = [[
  local d = ts.geo.locations(%d, { seed = 1 })
  d.value = ts.randn(#d, { seed = 1 }) + ts.sin(9 * d.x)
  local model = ts.geo.model({ data = d })
]]

describe("progress", function()
  teardown(scratch.remove)

  -- A fit that lasts over a second on any machine: it is stopped for that long once its checkpoint
  -- holds a few evaluations. The header alone comes before the clock starts.
  local function slow_fit(options)
    local code = MODEL:format(1200)
      .. ("model:fit({ checkpoint = %q }) print('done')"):format(scratch.write("mark", ""))
    return scratch.write(
      "slow.sh",
      ([[%s --threads 1 %s -e %s & job=$!
      while [ $(wc -c <%s) -lt 1000 ] && kill -0 $job; do :; done
      kill -STOP $job; sleep 1.1; kill -CONT $job; wait $job]]):format(
        shell.tessera,
        options,
        shell.quote(code),
        scratch.path("mark")
      )
    )
  end

  it("is a few plain lines in a log, about the outermost work", function()
    local code, out, err = shell.run_with_progress("sh " .. slow_fit(""))
    assert.same({ 0, "done\n" }, { code, out })
    assert.matches("fit: %d+%% in %d+ s, about [%w ]+ left\n", err)
    assert.not_matches("fit: [01]%% in %d s, about", err)
    assert.matches("\nfit: ended after %d+ s\n$", err)
    assert.equal("", (err:gsub("fit: [%w%%, ]+\n", "")))
  end)

  it("is a bar on a terminal, which fits its width and is erased", function()
    if shell.run("command -v script") ~= 0 then return pending("needs util-linux's script") end
    local command = shell.quote("stty cols 50; sh " .. slow_fit(""))
    local code, screen = shell.run(("TERM=xterm script -qec %s %s"):format(command, scratch.path("typescript")))
    assert.equal(0, code)
    assert.matches("^\rfit %[[#-]+%] %d+%% in %d+ s", screen)
    assert.matches("\r\27%[Kdone\r\n$", screen)
    for line in screen:gmatch("\r([^\r\27]*)") do
      assert.is_true(#line < 50)
    end
  end)

  it("makes way on a terminal for what a script prints meanwhile", function()
    if shell.run("command -v script") ~= 0 then return pending("needs util-linux's script") end
    local code = [[
      local sim = ts.amr.simulation({
        equations = { unknowns = { "u" }, flux = function(f, q) f[1] = q[1] end, max_speed = function() return 1 end },
        domain = { 0, 1 }, cells = 16, initial = function() end })
      local function each() if sim.steps == 1 then os.execute("sleep 1.1") end io.write("step ", sim.steps, "\n") end
      sim:run({ steps = 3, each = each })]]
    local command = shell.quote(("%s -e %s"):format(shell.tessera, shell.quote(code)))
    local status, screen = shell.run(("TERM=xterm script -qec %s %s"):format(command, scratch.path("typescript")))
    assert.equal(0, status)
    assert.matches("\rsimulation %[", screen)
    assert.equal("step 0\r\nstep 1\r\nstep 2\r\nstep 3\r\n", (screen:gsub("[^\n]*\r\27%[K", "")))
  end)

  it(
    "is silent under --quiet",
    function() assert.same({ 0, "done\n", "" }, { shell.run_with_progress("sh " .. slow_fit("--quiet")) }) end
  )
end)

describe("--trace", function()
  teardown(scratch.remove)

  local function traced(code, path)
    local command = "%s --quiet --device cpu --threads 2 --trace %s -e %s"
    return shell.run(command:format(shell.tessera, path, shell.quote(code)))
  end

  local function events_by_name(text)
    local trace, rest = json.decode(text)
    assert.matches("^%s*$", text:sub(rest))
    local events = {}
    for _, event in ipairs(trace.traceEvents) do
      events[event.name] = events[event.name] or {}
      table.insert(events[event.name], event)
    end
    return events
  end

  local CHOLESKY = "ts.linalg.cholesky(ts.tile.from(ts.eye(160), { tile = 8 })) "

  it("has every task of a factorization, inside it, and one at a time on each thread", function()
    local path = scratch.path("trace.json")
    assert.equal(0, (traced(CHOLESKY, path)))
    local events, by_thread = events_by_name(scratch.read(path)), { {}, {} }
    local whole = events.factorization[1]
    for kind, count in pairs({ copy = 20 * 21 / 2, factor = 20, solve = 20 * 19 / 2, update = 19 * 20 * 21 / 6 }) do
      assert.equal(count, #events[kind])
      for _, event in ipairs(events[kind]) do
        assert.is_true(event.ph == "X" and event.ts >= whole.ts and event.ts + event.dur <= whole.ts + whole.dur)
        table.insert(by_thread[event.tid], event)
      end
    end
    for _, list in ipairs(by_thread) do
      table.sort(list, function(a, b) return a.ts < b.ts end)
      for i = 2, #list do
        assert.is_true(list[i].ts >= list[i - 1].ts + list[i - 1].dur - 1e-6)
      end
    end
  end)

  it("has large kernel launches", function()
    local path = scratch.path("trace.json")
    assert.equal(0, (traced("ts.parallel_for(1e6, function(i, x) x[i] = math.sin(i) end, ts.zeros(1e6))", path)))
    assert.equal(1, #events_by_name(scratch.read(path)).kernel)
  end)

  for ending, code in pairs({
    ["error('no')"] = 1,
    ["os.exit(3)"] = 3,
    ["io.popen('kill -INT $PPID') while true do end"] = 130,
  }) do
    it("is complete after " .. ending, function()
      local path = scratch.path("trace.json")
      assert.equal(code, (traced(CHOLESKY .. ending, path)))
      assert.equal(20, #events_by_name(scratch.read(path)).factor)
    end)
  end

  it("is valid after kill -9, with no tasks, and in a pipe", function()
    local path = scratch.path("trace.json")
    assert.not_equal(0, (traced(CHOLESKY .. "os.execute('kill -9 $PPID')", path)))
    assert.is_true(#events_by_name(scratch.read(path)).update > 0)
    traced("", path)
    assert.is_nil(events_by_name(scratch.read(path)).update)
    assert.equal(20, #events_by_name((select(2, traced(CHOLESKY, "/dev/stdout")))).factor)
  end)

  it("stays valid, and says so, when the disk has no more room", function()
    local path = scratch.path("trace.json")
    local command = "trap '' XFSZ; ulimit -f 200; %s --device cpu --trace %s -e %s"
    local code, _, err = shell.run(command:format(shell.tessera, path, shell.quote(CHOLESKY:rep(4))))
    assert.equal(0, code)
    assert.matches("ends early: File too large", err)
    assert.is_true(#events_by_name(scratch.read(path)).update > 0)
  end)

  it("refuses a file that it cannot write, or a script taken for one", function()
    local script = scratch.write("job.lua", "print(1)")
    local code, _, err = shell.run(("%s --trace %s"):format(shell.tessera, script))
    assert.same({ 2, "print(1)" }, { code, scratch.read(script) })
    assert.matches("would overwrite", err)
    code, _, err = traced("print(1)", scratch.path("absent/trace.json"))
    assert.equal(2, code)
    assert.matches("cannot write the trace.*No such file", err)
  end)
end)
