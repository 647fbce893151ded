-- What the REPL makes of its input, through a pipe. repl_terminal_spec covers the terminal.
local pretty = require("tessera.repl.pretty")
local scratch = require("scratch")
local shell = require("shell")
local statements = require("tessera.repl.statements")
local ts = require("tessera")

local function session(lines, arguments)
  local code, out, err = shell.run(("%s -i %s < %s"):format(shell.tessera, arguments or "", scratch.write("in", lines)))
  assert.equal(0, code, err)
  return out, err
end

local function prints(expected, lines, arguments)
  local out, err = session(lines, arguments)
  assert.equal("", err)
  assert.equal(expected, out)
end

describe("the REPL", function()
  teardown(scratch.remove)

  it("answers help, exit and quit with a hint, unless they are variables", function()
    local hint = "Type ? for help, and Ctrl-D to leave.\n"
    prints(hint:rep(3) .. "4\n", "help\nexit()\nquit\nlocal exit = 4\nexit\n")
  end)

  it(
    "prints expressions, keeps ans, and stays quiet after a semicolon",
    function() prints("3\n6\nnil\n1  a\n7\n", "1 + 2\nans * 2\nnil\n1, 'a'\n7;\nnil;\nans\n") end
  )

  it(
    "waits for the rest of an expression, a block or a long string",
    function() prints("3\n1\n2\na\n\nb\n", "1 +\n2\nfor i = 1, 2 do\n\nprint(i)\nend\n[[a\n\nb]]\n") end
  )

  it(
    "keeps locals, without making them globals",
    function()
      prints(
        "1  nil  nil\n120\n",
        [[
local a, b = 1 -- a comment
a, b, _G.a
local function f(n) return n < 2 and 1 or n * f(n - 1) end
f(5)]]
      )
    end
  )

  it(
    "shares a local with the closures that captured it, until it is declared again",
    function()
      prints(
        "11  11\n100  12\n",
        [[
local n = 1; local function bump() n = n + 1 return n end
n = 10
bump(), n
local n = 100
n, bump()]]
      )
    end
  )

  it(
    "forgets the locals of blocks, and lets nil hide a global",
    function() prints("nil  nil\n", "do local hidden = 1 end\nlocal print = nil\nhidden, print") end
  )

  it("keeps constants constant", function()
    local out, err = session(
      "local k <const>, t <const> = 1, {}\nlocal c <const> = 5\nc = 6\nt = 1\nk + c, t\n" .. "local c = 7\nc = 8\nc"
    )
    assert.equal("6  {}\n8\n", out)
    assert.matches("const variable 'c'.*const variable 't'", err)
  end)

  it(
    "closes a <close> local when it ends, but a block's at once",
    function()
      prints(
        "inner\nstill open <close>\nsecond\nfirst\n",
        [[
local function noisy(name) return setmetatable({}, { __close = function() print(name) end }) end
local a <close> = noisy("first")
local b <close> = noisy("second") do local c <close> = noisy("inner") end
print("still open <close>")]]
      )
    end
  )

  it("holds more locals than a Lua function can", function()
    local lines = {}
    for i = 1, 300 do
      lines[i] = ("local v%d = %d"):format(i, i)
    end
    prints("301\n", table.concat(lines, "\n") .. "\nv1 + v300")
  end)

  it("survives any error, with the locals declared before it", function()
    local out, err = session([[
local kept, i = 1, "outer"
local early = 2 for i = 1, 3 do local kept = 9 error("stop") end local late = 3
error(setmetatable({}, { __tostring = error }))
x = = 1
"open
local function deep() return 1 + deep() end deep()
kept, i, early, late
if true then]])
    assert.equal("1  outer  2  nil\n", out)
    assert.matches("ts%[2%]:1: stop.*unexpected symbol.*unfinished string.*stack overflow.*'end' expected", err)
  end)

  it("keeps working when Lua's own globals are overwritten", function()
    local out, err = session([[
error, debug, load, type, next, table, pairs, math, require, io = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
local t = { load, ts.frame { x = { 1 } } }
t, ts.parallel_reduce(3, function(i) return i * debug end), ts.map(function(x) return x + type end, ts.ones(1))[1]
ts.zeros(1, { dtyp = 1 })]])
    assert.equal("{ 3, <frame of 1 row, 1 column> }  12  5.0\n", out)
    assert.matches("did you mean 'dtype'", err)
  end)

  it("compiles kernels, which see changed values and name their line", function()
    local out, err = session([[
local x, scale = ts.zeros(4), 2
local offset <const> = 1
local function fill(i)
  x[i] = scale * i + offset
end
ts.parallel_for(4, fill); print(x[4])
scale = 10
ts.parallel_for(4, fill); print(x[4])
ts.parallel_for(5, fill)]])
    assert.equal("9.0\n41.0\n", out)
    assert.matches("^ts%[3%]:2: [^\n]*index 5.*\n  2 | x%[i%] = scale %* i %+ offset\n  at ts%[7%]:1", err)
  end)

  it("runs a script first, with its parameters, and keeps its locals", function()
    local script = scratch.write(
      "s.lua",
      "#!/usr/bin/env tessera\nlocal p = require('tessera').params { n = 1 }\n"
        .. "local function get() return p end\nreturn get"
    )
    prints("5\n6\n", "p.n\np = 6\nget()", script .. " n=5")
    prints("2\n", "z", "-e 'local z = 2'")
  end)

  it("keeps what a failing script had reached", function()
    local out, err = session("reached", scratch.write("s.lua", "local reached = 4\nerror('no')"))
    assert.equal("4\n", out)
    assert.matches("s.lua:2: no", err, 1, true)
  end)

  it("gives help, also through a variable", function()
    local out = session("?ts.geo.model\nlocal F = ts.linalg.cholesky(ts.eye(2))\n? F.solve\n?")
    assert.matches("^ts.geo.model%(options%).*Example:.*cholesky:solve%(b, options%).*%?NAME explains", out)
  end)

  it(
    "ends with os.exit's code",
    function() assert.equal(3, (shell.run(("echo 'os.exit(3)' | %s -i"):format(shell.tessera)))) end
  )
end)

describe("a paste", function()
  it("is cut between statements, and not inside one that goes on", function()
    local starts = {}
    local text =
      'local s = "a"\n  .. "b"\n\n-- note\ns\n-1\nlocal n = 1\n  - 2\nif n then\n  n = 1\nend\n--[[\nx\n]]\nf('
    for i, piece in ipairs(statements.split(text)) do
      starts[i] = piece.line .. " " .. piece.kind
    end
    assert.same(
      { "1 statement", "5 expression", "6 expression", "7 statement", "9 statement", "12 expression", "15 unfinished" },
      starts
    )
  end)
end)

describe("a printed value", function()
  local function text(value, width, height) return pretty.values({ value, n = 1 }, width or 80, height or 24) end

  it("reads as Lua", function()
    assert.equal(
      '{ 1, "a\\n", [5] = true, ["end"] = 1, x = { y = {} } }',
      text({ 1, "a\n", [5] = true, x = { y = {} }, ["end"] = 1 })
    )
    assert.equal(
      '{\n  first = "0123456789",\n  second = { 1, 2 },\n}',
      text({ first = "0123456789", second = { 1, 2 } }, 30)
    )
    assert.equal("{ <f64 array {2, 3}> }", text({ ts.ones({ 2, 3 }) }))
  end)

  it("marks a cycle, but not a table that appears twice", function()
    local shared = { 1 }
    local t = { shared, shared }
    t.self = t
    assert.equal("{ { 1 }, { 1 }, self = <cycle> }", text(t))
  end)

  it("sends no control character to the terminal", function()
    assert.equal("\\027[2J\\255", text("\27[2J\xFF"))
    assert.equal('{ ["\\027"] = "\\007" }', text({ ["\27"] = "\7" }))
  end)

  it("fits the terminal, however long, deep or tangled", function()
    local long, deep, tangled = {}, {}, {}
    for i = 1, 1e5 do
      long[i], deep = i, { deep }
    end
    for _ = 1, 60 do
      tangled = { tangled, tangled, [("k"):rep(500)] = tangled }
    end
    assert.matches("\n  %.%.%. 99981 more\n}$", text(long))
    for _, value in ipairs({ long, deep, tangled, _G, ("é"):rep(1e6), ("line\n"):rep(99), { ("é"):rep(99) } }) do
      for _, size in ipairs({ { 80, 24 }, { 20, 8 }, { 200, 60 } }) do
        local rows = 0
        for line in text(value, size[1], size[2]):gmatch("[^\n]+") do
          rows = rows + 1
          assert.is_true(utf8.len(line) <= size[1], line)
        end
        assert.is_true(rows >= 1 and rows < size[2])
      end
    end
  end)
end)
