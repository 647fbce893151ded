local axis = require("tessera.plot.axis")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local NAN, INF = 0 / 0, math.huge

-- What a call writes to the terminal.
local function drawn(kind, ...)
  local stdout, parts = io.stdout, {}
  rawset(io, "stdout", { write = function(_, text) parts[#parts + 1] = text end, flush = function() end })
  local arguments = table.pack(...)
  local options = arguments[arguments.n]
  options.width, options.height, options.colour = options.width or 60, options.height or 20, options.colour or false
  local ok, message = pcall(ts.plot[kind], ...)
  rawset(io, "stdout", stdout)
  assert(ok, message)
  return table.concat(parts)
end

-- The column and row of the first match.
local function place(text, pattern)
  local before = text:sub(1, assert(text:find(pattern), pattern) - 1)
  return utf8.len(before:match("[^\n]*$")), select(2, before:gsub("\n", ""))
end

local function widest(text)
  local most = 0
  for line in text:gsub("\27%[[%d;]*m", ""):gmatch("[^\n]+") do
    most = math.max(most, utf8.len(line))
  end
  return most
end

local function labels(from, to, count, log)
  local list = {}
  for i, tick in ipairs(axis.ticks({ from, to, log }, count)) do
    list[i] = tick.label
  end
  return table.concat(list, " ")
end

describe("a plot's ticks", function()
  it("are round, and show the digits that tell them apart", function()
    assert.equal("0.0 0.1 0.2 0.3", labels(0, 0.3, 3))
    assert.equal("-20 0 20 40", labels(-33, 47, 5))
    assert.equal("0 5e6 1e7 1.5e7", labels(0, 1.7e7, 4))
    assert.equal("1e-9 2e-9 3e-9", labels(1e-9, 3e-9, 2))
    assert.equal("1000000000.0 1000000000.5 1000000001.0", labels(1e9, 1e9 + 1, 2))
    assert.equal("-1e308 0 1e308", labels(-1.7e308, 1.7e308, 4))
  end)

  it("fall on powers of ten on a log axis, or between them on a short one", function()
    assert.equal("1 10 100 1000", labels(0, 3, 4, true))
    assert.equal("0.1 0.2 0.5 1", labels(-1, 0, 4, true))
    assert.equal("1e-200 1e0 1e200", labels(-300, 300, 3, true))
    assert.equal("20 30 40", labels(1.25, 1.65, 3, true))
  end)
end)

describe("a plot in the terminal", function()
  teardown(scratch.remove)

  it("puts a point on the row and column of its ticks", function()
    local text = drawn("scatter", { 6 }, { 40 }, { xlim = { 0, 10 }, ylim = { 0, 100 } })
    local column, row = place(text, "•")
    assert.equal(select(2, place(text, "40 ┤")), row)
    assert.equal(place(text, "6 +%d[^\n]*\n$"), column)
  end)

  it("draws a line in braille, with a gap at a missing value", function()
    local text = drawn("line", { 0, 1, 2, 3, 4 }, { 1, 1, NAN, 1, 1 }, { points = false, ylim = { 0, 2 } })
    local braille = "\226[\160-\163]."
    assert.matches(braille .. (" "):rep(24) .. " *" .. braille, text)
  end)

  it("names axes and series after columns, units and groups", function()
    local path = scratch.write("runs.csv", "n,time,nu,kind\n-,s,-,-\n1,2,0.5,a\n2,3,0.5,a\n1,4,1.5,b\n2,5,,b\n")
    local d = ts.read_csv(path, { units = true })
    local text = drawn("line", d, { x = "n", y = "time", by = { "kind", "nu" }, width = 80 })
    assert.matches("^time %(s%)\n.*ooo a, nu = 0.5\n.*%+%+%+ b, nu = 1.5\n.*xxx b, nu = missing\n", text)
    assert.matches(" a +b\n +kind[^\n]*\n$", drawn("box", d, { value = "time", by = "kind" }))
    assert.matches(" a +b\n", drawn("scatter", d, { x = "kind", y = "time" }))
  end)

  it("shades a heatmap without colour, and colours half cells with it", function()
    local text = drawn("heatmap", { { 0, NAN }, { 5, 10 } }, {})
    assert.matches("2 ┤ +█.*1 ┤·[^\n]*▒", text)
    assert.is_nil(text:find("\27"))
    for line in drawn("heatmap", { { 0, 1 } }, { colour = true }):gmatch("[^\n]*▀[^\n]*") do
      assert.matches("\27%[0;38;[%d;]+;48;[%d;]+m▀.*\27%[0m[^\27]*$", line)
    end
  end)

  it("marks the few coordinates of a sweep's grid, and every name that fits", function()
    local d = ts.frame({ n = { 1000, 8000, 1000, 8000 }, nu = { 0.5, 0.5, 1.75, 1.75 }, s = { 1, 2, 3, 4 } })
    assert.matches("1.75 ┤.* 0.5 ┤.*\n +1000 +8000\n", drawn("heatmap", d, { x = "n", y = "nu", value = "s" }))
    assert.matches(" 1 +2 +3 +4 +5 +6 +7 +8 +9 +10 +11 +12 +13 +14\n", drawn("box", ts.ones({ 1, 14 }), {}))
  end)

  it("gives each whole number a bar of its own", function()
    local text = drawn("histogram", { 1, 2, 2, 2, 2, 3, 3 }, { ylim = { 0, 4 } })
    local _, top = place(text, "█")
    assert.equal(select(2, place(text, "4 ┤")), top)
    assert.near(place(text, "2%.?0? [^\n]*\n$"), place(text, "█") + 9, 2)
  end)

  it("counts the values that it cannot show", function()
    assert.matches("Not shown: 2 infinite values", drawn("line", { 1, INF, -INF, NAN }, {}))
    assert.matches("2 infinite or non%-positive", drawn("histogram", { 1, 0, -1 }, { logx = true }))
    assert.is_nil(drawn("line", { 1, NAN }, {}):find("Not shown"))
  end)

  it("spells out control characters and stray bytes, and cuts long text", function()
    local text = drawn("line", { 1 }, { title = "a\27[2J\r\255\u{9B}\u{202E}é%s\nb", xlabel = ("日本"):rep(99) })
    assert.matches([[a\x1B[2J\x0D\xFF\u{9B}\u{202E}é%s b]], text, 1, true)
    assert.equal(("日本"):rep(14) .. "日…", text:match("([^ \n]+)\n$"))
  end)

  it("fits any data into any size", function()
    local samples = {
      {},
      { NAN },
      { INF, -INF },
      { 0 },
      { 7, 7 },
      { -1.79e308, 1.79e308 },
      { 1.797e308 },
      { 5e-324, 1e-323 },
      { 1e-300, 1e300 },
      { 1, 1 + 2 ^ -52 },
      { 1e15, 1e15 + 1000 },
      { -3, -2 },
      { true, false },
    }
    for i, values in ipairs(samples) do
      local d = ts.frame({ v = values })
      for kind, columns in pairs({
        line = { x = "v", y = "v" },
        histogram = { value = "v" },
        box = { value = "v" },
        heatmap = { x = "v", y = "v", value = "v" },
      }) do
        for _, log in ipairs({ false, true }) do
          local options = { width = 29 + i, height = 10, title = "t", logy = log, logx = kind ~= "box" and log or nil }
          for key, name in pairs(columns) do
            options[key] = name
          end
          local text = drawn(kind, d, options)
          assert.matches("└", text)
          assert.is_true(widest(text) <= 29 + i and select(2, text:gsub("\n", "")) <= 10)
          assert.is_nil(text:find("nan") or text:find("inf%f[%A]"))
        end
      end
    end
  end)

  it("takes a terminal's size and colour, unless NO_COLOR is set or it is piped", function()
    if shell.run("command -v script") ~= 0 then return pending("needs util-linux's script") end
    local command = scratch.command("ts.plot.heatmap({ { 1, 2 } })")
    local function in_terminal(variables)
      local line = ("stty cols 50 rows 15; env NO_COLOR= COLORTERM= TERM=xterm %s %s"):format(variables, command)
      return (select(2, shell.run(("script -qec %s /dev/null </dev/null"):format(shell.quote(line)))):gsub("\r", ""))
    end
    local text = in_terminal("")
    assert.same({ 50, 13 }, { widest(text), select(2, text:gsub("\n", "")) })
    assert.matches(";38;5;", text)
    assert.matches(";38;2;", in_terminal("COLORTERM=truecolor"))
    assert.matches("^[^\27]*█[^\27]*$", in_terminal("NO_COLOR=1"))
    local piped = select(2, shell.run(command))
    assert.equal(80, widest(piped))
    assert.is_nil(piped:find("\27"))
  end)

  it("refuses bad input, and names the cause", function()
    refuses("a frame comes first", ts.plot.line, { 5, 6 }, ts.frame({ y = { 1, 2 } }), { y = "y" })
    refuses("the ends of 'xlim' must differ", ts.plot.line, { 1, 2 }, { xlim = { axis.LARGEST, false } })
    local d = ts.frame({ x = ts.linspace(1, 500, 500) })
    d.name = "a"
    refuses("x has 2 values, but y has 1", ts.plot.line, { 1, 2 }, { 1 })
    refuses("did you mean 'title'", ts.plot.line, { 1 }, { titel = "a" })
    refuses("y must be an array or a table, not nil", ts.plot.line)
    refuses("must be a number", ts.plot.line, { 1, "b" })
    refuses("is complex", ts.plot.scatter, ts.zeros(2, { dtype = "c128" }))
    refuses("option 'y' must name one of the frame's columns (x, name)", ts.plot.line, d)
    refuses("no column 'z'", ts.plot.line, d, { y = "z" })
    refuses("column 'name' must hold numbers", ts.plot.histogram, d, { value = "name" })
    refuses("too many values for 'by'", ts.plot.box, d, { value = "x", by = "x" })
    refuses("the limit is 100", ts.plot.line, ts.zeros({ 2, 101 }))
    refuses("the data must be a frame", ts.plot.box, { 1 }, { by = "x" })
    refuses("2 names, but there are 1 series", ts.plot.line, { 1 }, { labels = { "a", "b" } })
    refuses("'ylim' must be finite and positive", ts.plot.line, { 1 }, { logy = true, ylim = { 0, 1 } })
    refuses("ends of 'xlim' must differ", ts.plot.line, { 1 }, { xlim = { 1, 1 } })
    refuses("finite edges, ascending", ts.plot.histogram, { 1 }, { bins = { 2, 1 } })
    refuses("must be from 1 to 2000", ts.plot.histogram, { 1 }, { bins = 1e12 })
    refuses("have two axes", ts.plot.heatmap, ts.zeros(3))
    refuses("rise or fall throughout", ts.plot.heatmap, ts.zeros({ 3, 1 }), { x = { 1, 3, 2 } })
    refuses("must be from 30 to 1000", ts.plot.line, { 1 }, { width = 5000 })
  end)
end)
