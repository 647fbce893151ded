local open = require("terminal")
local scratch = require("scratch")
local shell = require("shell")

local UP, CTRL_C, CTRL_D, CTRL_R = "\27[A", "\3", "\4", "\18"

local function bracketed(text) return "\27[200~" .. text .. "\27[201~" end

local function output_of(command) return (select(2, shell.run(command))) end

describe("at a terminal, the REPL", function()
  teardown(scratch.remove)

  it("edits a line, takes several, and ends at Ctrl-D", function()
    local t <close> = open { env = "LC_ALL=C" }
    assert.equal("13", t:run("1 + 2\27[D1"))
    assert.equal("2", t:run("#'é'"))
    t:send("local function twice(x)\r"):expect("%.%.> $")
    t:run("return 2 * x end")
    assert.equal("26", t:run("twice(13)"))
    assert.equal(0, t:send(CTRL_D):exit_code())
  end)

  it("leaves a line for io.read", function()
    local t <close> = open()
    t:send("print('name' .. '?') print(io.read():upper())\r"):expect("name%?")
    assert.equal("ADA", t:run("ada"))
  end)

  describe("takes a paste", function()
    local lines = { "local total = 0" }
    for i = 1, 300 do
      lines[i + 1] = ("if total then\r\ttotal = total\r\t\t+ %d -- é\rend\r"):format(i)
    end
    local script = table.concat(lines, "\r") .. "\r'sum ' .. total"

    it("in brackets, and runs it at Enter", function()
      local t <close> = open()
      assert.matches("\27[?2004h", t:raw(), 1, true)
      t:send(bracketed("ran = true\r\n")):expect("ran = true")
      t:send(CTRL_C):until_prompt()
      assert.equal("nil", t:run("ran"))
      assert.matches("sum 45150$", t:run(bracketed(script)))
    end)

    it("without brackets", function()
      local t <close> = open()
      assert.not_matches("ts%[%d+%]:", t:send(script .. "\r"):expect("sum 45150\n"))
    end)

    it("and stops at its first error", function()
      local t <close> = open()
      assert.matches(":2: stop\n  2 | error", t:run(bracketed("local a = 1\rerror('stop')\ra = 2")))
      assert.equal("1", t:run("a"))
    end)
  end)

  it("completes names, fields, methods, topics and paths", function()
    scratch.write("wind [1].csv", "speed\n4\n")
    local t <close> = open()
    local function completes(typed, expected)
      t:send(typed .. "\t"):expect(expected)
      t:send(CTRL_C):until_prompt()
    end
    t:run("local frame_one, vector = ts.frame { speed = { 1 }, spin = { 2 } }, ts.ones(2)")
    completes("1 + fra", "1 %+ frame_one")
    completes("ts.geo.sim", "simulate")
    completes("frame_one.sp", "\nspeed +spin\nts%[2%]> frame_one.sp")
    completes("frame_one.speed:resh", "reshape")
    completes("vector.dt", "dtype")
    completes("?fit.pre", "predict")
    completes("ts.read_csv('wind [", "wind %[1%].csv")
  end)

  describe("keeps a history", function()
    it("that is private, searchable and recalls whole inputs", function()
      do
        local t <close> = open { state = "kept" }
        t:run("'needle ' .. 'é'")
        t:run(bracketed("40 +\r2"))
        t:run(" 'secret'")
        assert.equal("700\n600\n", output_of(("cd %s/tessera && stat -c %%a . history"):format(t.state)))
        assert.not_matches("secret", scratch.read(t.state .. "/tessera/history"))
      end
      local t <close> = open { state = "kept" }
      assert.matches("42$", t:run(UP))
      t:send(CTRL_R .. "need"):expect("bck:.*d")
      assert.matches("needle é$", t:run(""))
    end)

    it("that is bounded, and loses nothing to another REPL", function()
      shell.run(("mkdir -p %s"):format(scratch.path("two/tessera")))
      scratch.write("two/tessera/history", "_HiStOrY_V2_\n" .. ("a\nb\n"):rep(2000))
      local one <close> = open { state = "two" }
      local two <close> = open { state = "two" }
      for i = 1, 15 do
        one:send(("%d\r"):format(100 + i))
        two:run(200 + i)
        one:until_prompt()
      end
      local saved = scratch.read(one.state .. "/tessera/history")
      assert.equal(1001, select(2, saved:gsub("\n", "")))
      assert.equal(30, select(2, saved:gsub("%d%d%d\n", "")))
    end)

    it("or says once that it cannot", function()
      scratch.write("blocked", "")
      local t <close> = open { state = "blocked" }
      assert.matches("history is not being saved.*\n1$", t:run("1"))
      assert.equal("2", t:run("2"))
    end)
  end)

  describe("on Ctrl-C", function()
    local function interrupt(t, code)
      t:send("print('under' .. 'way') " .. code .. "\r"):expect("underway")
      os.execute("sleep 0.1") -- to be inside the routine; an earlier Ctrl-C must give the same
      local message = t:send(CTRL_C):until_prompt()
      assert.matches("interrupted.*\nFinished steps .* Only arrays that were being written may be partly", message)
    end

    it("drops the input at the prompt, however often", function()
      local t <close> = open()
      t:send("for i = 1, 3 do\r"):expect("%.%.> $")
      t:send("print(i"):expect("print%(i")
      t:send(CTRL_C):until_prompt()
      t:send(CTRL_C):until_prompt()
      assert.equal("1", t:run("1"))
    end)

    it("stops interpreted code, coroutines and reads", function()
      local t <close> = open()
      t:run("local resume = coroutine.wrap(function() coroutine.yield() return 'fine' end); resume();")
      interrupt(t, "while true do pcall(function() while true do end end) end")
      interrupt(t, "coroutine.wrap(function() while true do end end)()")
      interrupt(t, "io.read() while true do end")
      assert.equal("fine", t:run("resume()"))
    end)

    it("stops a kernel, a factorization and a fit, and leaves their inputs alone", function()
      local t <close> = open()
      t:run("local x, y, a = ts.ones(64), ts.zeros(64), ts.eye(1500) + 1")
      t:run("local function spin(i, n) local s = x[i] for k = 1, n do s = math.sin(s + k) end y[i] = s end")
      t:run("ts.parallel_for(64, spin, 1)")
      interrupt(t, "ts.parallel_for(64, spin, 1 << 50)")
      interrupt(t, "while true do ts.linalg.cholesky(a) end")
      t:run("local d = ts.geo.locations(3000); d.value = ts.randn(3000)")
      interrupt(t, "while true do ts.geo.model { data = d }:fit() end")
      assert.equal("64.0  2251500.0", t:run("x:sum(), a:sum()"))
      assert.near(math.log(1501), tonumber(t:run("ts.linalg.cholesky(a):logdet()")), 1e-9)
    end)

    it("ends at a second one, if the first cannot be obeyed", function()
      local t <close> = open()
      t:send("local s = ('a'):rep(1e5) io.stderr:write('under', 'way') s:find('.-.-.-b')\r"):expect("underway")
      os.execute("sleep 0.3")
      t:wait("exit", function()
        shell.run("kill -INT " .. t.pid)
        return not t:is_running()
      end)
      assert.equal(130, t:exit_code())
    end)
  end)

  it("ends at SIGTERM, at the prompt or at work", function()
    for _, code in ipairs({ "", "while true do end" }) do
      local t <close> = open()
      t:send("print('under' .. 'way') " .. code .. "\r"):expect(code == "" and "underway.*> $" or "underway")
      shell.run("kill -TERM " .. t.pid)
      assert.equal(143, t:exit_code())
      assert.equal("l", t:raw():match(".*\27%[%?2004(%a)"))
    end
  end)

  it("sleeps when idle, with all its threads", function()
    local t <close> = open { arguments = "--device cpu --threads 2" }
    t:run("ts.rand(1e6):sum()")
    local status = ("grep -h -e ^State -e ctxt_switches /proc/%s/task/*/status"):format(t.pid)
    local asleep = t:wait("sleep", function()
      local now = output_of(status)
      return select(2, now:gsub("sleeping", "")) == 2 and now == output_of(status) and now
    end)
    os.execute("sleep 0.3")
    assert.equal(asleep, output_of(status))
  end)

  it("cuts what it prints to the terminal's size, as that changes", function()
    local t <close> = open { arguments = "--device cpu" }
    t:run("local d = ts.geo.locations(60, { seed = 1 }); d.value = ts.sin(9 * d.x) + ts.rand(60, { seed = 1 })")
    t:run("local fit, seed = ts.geo.model { data = d }:fit(), { seed = 1 }")
    t:run("for i = 1, 20 do d['c' .. i] = d.x end")
    for _, size in ipairs({ { 44, 18 }, { 150, 40 } }) do
      shell.run(("stty -F %s cols %d rows %d"):format(t.device, size[1], size[2]))
      t:send("print(6 * 7)\r"):expect("\n42\nts%[%d+%]> $") -- past the prompts that resizing redraws
      for _, code in ipairs({ "ts.rand({ 99, 99 }, seed)", "ts.rand({ 50, 50, 9 }, seed)", "d", "fit", "_G" }) do
        local rows, widest = 0, 0
        for line in t:run(code):gmatch("[^\n]+") do
          rows, widest = rows + 1, math.max(widest, #line)
        end
        assert.is_true(rows > 5 and rows < size[2] and widest <= size[1], code)
        assert.is_true(widest > size[1] * 0.7 or not code:find("rand"), code)
      end
    end
  end)

  it("uses colour unless NO_COLOR is set", function()
    for env, coloured in pairs({ ["NO_COLOR="] = true, ["NO_COLOR=1"] = false }) do
      local t <close> = open { env = env }
      t:run("error('x')")
      assert.equal(coloured, t:raw():find("\27%[3%dm") ~= nil)
    end
  end)
end)
