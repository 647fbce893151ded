local shell = require("shell")
local run, eval, tessera = shell.run, shell.eval, shell.tessera

local function run_script(text, rest)
  local path = os.tmpname()
  assert(assert(io.open(path, "w")):write(text)):close()
  local code, out, err = run(("%s %s %s"):format(tessera, path, rest or ""))
  os.remove(path)
  return code, out, (err:gsub(path:gsub("%p", "%%%0"), "SCRIPT"))
end

local function assert_fails(expected_code, text, code, _, err)
  assert.matches(text, err, 1, true)
  assert.equal(expected_code, code)
end

describe("the command", function()
  it("runs a file, with its arguments and no global ts", function()
    local script = "#!/usr/bin/env tessera\nprint(ts, require('tessera').ones(3):sum(), #arg, arg[1], ...)"
    assert.same({ 0, "nil\t3.0\t2\ta b\ta b\t-x\n", "" }, { run_script(script, "'a b' -x") })
  end)

  it("works on after a script assigns the names of Lua's own globals", function()
    local script = [[local ts = require "tessera"
      type, error, next, pairs, string, table, select, arg, require = "a", 0.1, 1, 2, 3, 4, 5, 6, 7
      local p, x = ts.params { n = 1 }, ts.zeros(3)
      ts.parallel_for(3, function(i) x[i] = math.abs(-i) end)
      ts.record { n = p.n, sum = ts.frame { x = x }.x:sum() }
      ts.record(7)]]
    local code, out, err = run_script(script, "n=5")
    assert.same({ 1, "n=5 sum=6\n" }, { code, out })
    assert.matches("SCRIPT:6: record", err, 1, true)
  end)

  it(
    "runs code, with a global ts",
    function() assert.same({ 0, "true\n", "" }, { eval("print(ts == require 'tessera')") }) end
  )

  it("runs standard input", function()
    local echo = [[echo 'print(require("tessera").params{n = 1}.n)' | ]]
    assert.same({ 0, "1\n", "" }, { run(echo .. tessera) })
    assert.same({ 0, "5\n", "" }, { run(echo .. tessera .. " - n=5") })
  end)

  it("describes itself", function()
    assert.same({ 0, "tessera 0.2.2\n", "" }, { run(tessera .. " --version") })
    assert.matches("^Usage: tessera", (select(2, run(tessera .. " --help"))))
    local code, out = run(tessera .. " --threads 3 --device=cpu info")
    assert.equal(0, code)
    for _, line in ipairs({ "version +0.2.2", "threads +3\n", "memory +%d", "OpenBLAS", "tile kernel +%w" }) do
      assert.matches(line, out)
    end
  end)

  it("names the compiler and the cache", function()
    local _, out = run("TESSERA_CC=/bin/sh TESSERA_CACHE=/no/such/folder " .. tessera .. " info")
    assert.matches("\ncompiler +%S*/bin/%a*sh\ncache +/no/such/folder\n", out)
    assert.matches("\ncompiler +none found\n", (select(2, run("TESSERA_CC=/no/such/cc " .. tessera .. " info"))))
  end)

  it("exits with 2 for a wrong command line", function()
    assert_fails(2, "unknown option '--thread'", run(tessera .. " --thread 2 x.lua"))
    assert_fails(2, "-e needs a value", run(tessera .. " -e"))
    assert_fails(2, "unknown device 'gpu'", run(tessera .. " --device gpu -e ''"))
    assert_fails(2, "unknown device 'gpu'", run("TESSERA_DEVICE=gpu " .. tessera .. " -e ''"))
    assert_fails(2, "cannot open no-such.lua", run(tessera .. " no-such.lua"))
    for _, count in ipairs({ "0", "-1", "2x", "''", "99999999999999999999" }) do
      assert_fails(2, "--threads needs a whole number", run(tessera .. " --threads " .. count .. " -e ''"))
    end
  end)

  it("exits with 1 for a failure, and names the lines that led to it", function()
    local script = "local ts = require 'tessera'\nlocal function f()\n  ts.split(1, 0.5)\nend\nf()"
    local message = "tessera: SCRIPT:3: split: the data must be a frame, not 1\n  at SCRIPT:5\n"
    assert.same({ 1, "", message }, { run_script(script) })
    assert_fails(1, "SCRIPT:2: unexpected symbol", run_script("\nx = = 1"))
    assert_fails(1, "stack overflow", eval("local function f() return 1 + f() end f()"))
    assert_fails(1, "mine", eval("error(setmetatable({}, { __tostring = function() return 'mine' end }))"))
    assert_fails(1, "binary chunk", run_script(string.dump(function() end)))
  end)

  it("passes on the code of os.exit", function()
    assert.same({ 7, "a", "" }, { eval("io.write('a') os.exit(7)") })
    assert.equal(1, (eval("os.exit(false, true)")))
  end)

  it("fails when its output is lost", function()
    for _, code in ipairs({ "print(1)", "io.write(1)", "io.write(1) os.exit(0)", "ts.record{a = 1}" }) do
      assert_fails(1, "cannot write to standard output", eval(code, ">/dev/full"))
    end
    assert_fails(1, "cannot write to standard output", run(tessera .. " info >/dev/full"))
  end)

  it("prints warnings unless it is quiet", function()
    assert.matches("careful", (select(3, eval("warn('careful')"))))
    assert.same({ 0, "", "" }, { run(tessera .. [[ --quiet -e "warn('careful')"]]) })
  end)

  it("has a function for every name that it lists", function()
    local ts, count = require("tessera"), 0
    for _, value in pairs(ts) do
      count = count + (type(value) == "function" and 1 or 0)
    end
    assert.is_true(count > 60)
    for name in pairs(require("tessera.core.math")) do
      local is_method = name == "astype" or name == "adjoint"
      if name:match("^%w+$") and not is_method then assert.is_function(ts[name], name) end
    end
  end)
end)

describe("an interrupt", function()
  -- The script has a child signal it, and then waits or works.
  local function interrupted(code, signals)
    local child = "read ready; " .. (signals or "sleep 0.05; kill -INT $PPID")
    return run(
      ("timeout -s KILL 20 %s -e %s"):format(
        tessera,
        shell.quote(("CHILD = io.popen(%q, 'w') io.write('kept') CHILD:write('\\n'):flush() "):format(child) .. code)
      )
    )
  end

  for name, code in pairs({
    ["a loop"] = "while true do end",
    ["a loop under pcall"] = "while true do pcall(function() while true do end end) end",
    ["a loop under xpcall"] = "while true do xpcall(function() while true do end end, function() end) end",
    ["a wrapped coroutine"] = "coroutine.wrap(function() while true do end end)()",
    ["resumed coroutines"] = "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
    ["work on arrays"] = "while true do ts.randn(1e6) end",
    ["a read"] = "io.popen('sleep 0.3'):read() while true do end",
  }) do
    it("stops " .. name .. ", and keeps what was written", function()
      local exit_code, out, err = interrupted(code)
      assert.same({ 130, "kept" }, { exit_code, out })
      assert.matches("interrupted", err)
    end)
  end

  it("ends the process the second time", function()
    local backtracking = "string.find(('a'):rep(200), ('.-'):rep(10) .. 'b')"
    assert.equal(130, (interrupted(backtracking, "sleep 0.1; kill -INT $PPID; sleep 0.1; kill -INT $PPID")))
  end)

  it("leaves coroutines as they were", function()
    local squares = coroutine.wrap(function(x)
      while x do
        x = coroutine.yield(x * x, nil)
      end
      error({ "done" })
    end)
    assert.same({ 4, n = 2 }, table.pack(squares(2)))
    assert.same({ false, { "done" } }, { pcall(squares) })
    local thread = coroutine.create(coroutine.yield)
    assert.same({ true, 1, 2 }, { coroutine.resume(thread, 1, 2) })
    assert.is_true(coroutine.close(thread))
  end)
end)

describe("ts.params", function()
  local script = "local p = ts.params{n = 10, nu = 0.5, data = 'a.csv', fast = false} print(p.n, p.nu, p.data, p.fast)"

  it("keeps each default's kind", function()
    assert.same({ 0, "10\t0.5\ta.csv\tfalse\n", "" }, { eval(script) })
    assert.same({ 0, "10000\t2.0\t007\ttrue\n", "" }, { eval(script, "n=1e4 nu=2 data=007 fast=TRUE") })
    assert.same({ 0, "2.5\t-inf\ta=b $x\tfalse\n", "" }, { eval(script, "n=2.5 nu=-inf 'data=a=b $x' fast=no") })
  end)

  it("refuses a bad argument as a usage error", function()
    assert_fails(2, "unknown parameter 'dta'; did you mean 'data'?", eval(script, "dta=x"))
    assert_fails(2, "'n' must be a number, not '1,5'", eval(script, "n=1,5"))
    assert_fails(2, "'n' must be a number, not ''", eval(script, "n="))
    assert_fails(2, "'fast' must be true or false", eval(script, "fast=maybe"))
    assert_fails(2, "'n' is given twice", eval(script, "n=1 n=2"))
    assert_fails(2, "'--n=5' sets nothing; write n=VALUE", eval(script, "--n=5"))
    assert_fails(2, "'n' sets nothing", eval(script, "n = 5"))
    assert_fails(2, "'--threads' goes before the script's name", eval(script, "--threads 2"))
  end)

  it(
    "blames the script for a bad default",
    function() assert_fails(1, "the default of 'n' must be", eval("ts.params{n = {}}")) end
  )

  it("never lets key=value go unread", function()
    assert_fails(2, "'n=5' had no effect", eval("", "n=5"))
    assert_fails(2, "'n=5' had no effect", eval("print(arg[0], arg[1]) os.exit(0)", "file n=5"))
    assert.same({ 0, "a,n=5\n", "" }, { eval("print(table.concat(arg, ','))", "a n=5") })
    assert.same({ 0, "n=5\n", "" }, { eval("print(arg[1])", "n=5") })
  end)
end)

describe("ts.record", function()
  it("prints one line, in the order of the names, at full precision", function()
    local code = [[ts.record{z = 0.1 + 0.2, a = 3, b = 0.1, ok = true, m = "f32", s = "x y\n", t = "12", u = 0/0}]]
    local row = 'a=3 b=0.1 m=f32 ok=true s="x y\\n" t="12" u=nan z=0.30000000000000004\n'
    assert.same({ 0, row, "" }, { eval(code) })
  end)

  it("refuses what is not a row", function()
    assert_fails(1, "record: 'a' must be a number or a string", eval("ts.record{a = ts.ones(2)}"))
    assert_fails(1, "a result's name must be a string", eval("ts.record{1}"))
  end)
end)

describe("ts.time", function()
  it("counts the seconds that pass while the process waits", function()
    local ts = require("tessera")
    local start = ts.time()
    run("sleep 0.02")
    assert.is_true(ts.time() - start >= 0.02)
  end)
end)
