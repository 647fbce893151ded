local scratch = require("scratch")
local support = require("sweep_support")

local column, ran, read, results = support.column, support.ran, support.read, support.results
local script, sh, sweep = support.script, support.sh, support.sweep

local function says(text, message) assert.matches(text, message, 1, true) end

describe("a sweep's grid", function()
  after_each(scratch.remove)

  it("runs every combination into one table", function()
    script("n = 1, nu = 0.5, other = 7", "ts.record { y = p.n * p.nu, a = p.other }")
    sweep(0, "n=10,20 nu=0.5:1:0.5")
    assert.equal("n,nu,a,y,status\n10,0.5,7,5,ok\n10,1,7,10,ok\n20,0.5,7,10,ok\n20,1,7,20,ok\n", results())
  end)

  it("counts ranges in decimal, with both ends", function()
    script("x = 0.5, n = 1")
    for range, values in pairs({
      ["x=0.1:0.3:0.1"] = "0.1 0.2 0.3",
      ["x=1:-1:-0.75"] = "1 0.25 -0.5",
      ["x=-.1:.1:.1"] = "-0.1 0 0.1",
      ["x=1e-3:3e-3:1e-3"] = "0.001 0.002 0.003",
      ["n=100:300:100"] = "100 200 300",
      ["n=0:0"] = "0",
      ["n=1:3,2:4,9"] = "1 2 3 4 9",
      ["x=0.5,0.50,5e-1"] = "0.5",
      ["x=1e-30:2e-30:1e-30"] = "1e-30 2e-30",
      ["n=9007199254740993:9007199254740994"] = "9007199254740993 9007199254740994",
    }) do
      local _, out = sweep(0, range .. " --dry-run")
      assert.equal(values, (out:gsub("%a=", ""):gsub("\n$", ""):gsub("\n", " ")))
    end
    assert.same({ 0, "s.lua\n", "" }, { sh("ls") })
    for range in ("x=0.1:2:0.1 x=1:-1:-0.07 x=1e-30:9e-30:3e-30 n=9007199254740993:9007199254740999:2"):gmatch("%S+") do
      sweep(0, range)
      assert.equal("", (select(2, sweep(0, range .. " --dry-run"))))
    end
  end)

  it("refuses a wrong command before anything runs", function()
    script("n = 1, fast = true, status = ''")
    for arguments, message in pairs({
      ["m=1"] = "unknown parameter 'm'; did you mean",
      ["n=1,two"] = "must be a number, not 'two'",
      ["n=1,"] = "must be a number, not ''",
      ["fast=maybe"] = "true or false",
      ["n=5:1"] = "has no values",
      ["n=1:5:0"] = "step of zero",
      ["n=1:2:3:4"] = "from:to:step",
      ["n=1 n=2"] = "given twice",
      ["n=1:1e12"] = "more than 1000000000 runs",
      ["n=1:2:1e-20"] = "more than 15 digits",
      ["n=1, 2"] = "sets nothing",
      ["n=1 -j 0"] = "-j needs",
      ["n=1 --shard 0/2"] = "I from 1 to N",
      ["n=1 --timeout soon"] = "--timeout needs",
      ["n=1 --dryrun"] = "did you mean '--dry-run'",
      ["n=1 -o"] = "needs a value",
      [""] = "nothing to sweep",
      ["status=a"] = "its own column 'status'",
      ["n=1 -o ."] = "not an ordinary file",
    }) do
      says(message, sweep(2, arguments))
    end
    assert.same({ 0, "s.lua\n", "" }, { sh("ls") })
  end)

  it("refuses a script that has no parameters or does not get to them", function()
    scratch.write("s.lua", "require 'tessera' io.open('ran', 'w')")
    says("never calls ts.params", sweep(2, "n=1"))
    assert.is_nil(read("ran"))
    scratch.write("s.lua", "#!/usr/bin/env tessera\nlocal p = ts.params {")
    says("s.lua:2:", sweep(1, "n=1"))
  end)

  it("hands text to the script as it is given, and keeps it text in the results", function()
    script("s = ''", "ts.record { copy = p.s, length = #p.s }")
    sweep(
      0,
      [['s=007,0.50,1:3,a\,b,$(touch x),=1+1,"q",../up,NA,,two
lines']]
    )
    local texts = { "007", "0.50", "1:3", "a,b", "$(touch x)", "=1+1", '"q"', "../up", "NA", "", "two\nlines" }
    assert.same(texts, column("s"))
    assert.same(texts, column("copy"))
    assert.same({ 3, 4, 3, 3, 10, 4, 3, 5, 2, 0, 9 }, column("length"))
    says([["'=1+1"]], results())
    assert.is_nil(read("x"))
    assert.equal("s=0.5\n", (select(2, sweep(0, "--dry-run 's=007,0.50,0.5,=1+1,,two\nlines'"))))
  end)

  it("takes rows from a CSV file, crossed with the command line", function()
    script("id = '', nu = 1.0, seed = 1")
    scratch.write("rows.csv", "Trials\n\nID;Nu\r\n007;0,5\r\n1.50;2\r\n007;0,50\r\n")
    sweep(0, "--rows rows.csv seed=1:2")
    assert.same({ "id=007 nu=0.5 seed=1", "id=007 nu=0.5 seed=2", "id=1.50 nu=2 seed=1", "id=1.50 nu=2 seed=2" }, ran())
    sweep(0, "--rows rows.csv seed=1:2")
    scratch.write("rows.csv", "id,nu\na,1\nb,\n")
    says("line 3 of rows.csv: parameter 'nu' has no value", sweep(2, "--rows rows.csv"))
    scratch.write("rows.csv", "id,mu\na,1\n")
    says("did you mean 'nu'", sweep(2, "--rows rows.csv"))
    assert.same({}, ran())
  end)
end)

describe("a sweep's runs", function()
  after_each(scratch.remove)

  it("give one table whatever each records", function()
    script(
      "n = 1",
      [[
      if p.n == 1 then error("first, \"bad\"") end
      if p.n == 2 then ts.record { z = 0.1 + 0.2 } ts.record { z = 1 / 0, a = true } end
      if p.n == 4 then ts.record { ["my name"] = "x", z = 0 / 0 } end]]
    )
    says("1 of 4 runs failed", sweep(1, "n=1:4"))
    assert.equal(
      'n,a,"my name",z,status\n1,,,,"error: s.lua:3: first, ""bad"""\n2,,,0.30000000000000004,ok\n'
        .. '2,true,,Inf,ok\n3,,,,ok\n4,,"x",NaN,ok\n',
      results()
    )
    assert.same({ "NaN", 0.1 + 0.2, math.huge, "NaN", "NaN" }, column("z"))
  end)

  it("turn a column into text when its kinds are mixed", function()
    script("n = 1", "ts.record { x = p.n == 3 and 'none found' or p.n / 2 }")
    sweep(0, "n=1:4")
    sweep(0, "n=1:5")
    assert.same({ "0.5", "1", "none found", "2", "2.5" }, column("x"))
  end)

  it("may not record one of the sweep's columns", function()
    script("name = ''", "ts.record { [p.name] = 1 }")
    sweep(1, "name=name,status,seconds,fine")
    local status = column("status")
    for row, name in ipairs({ "name", "status", "seconds" }) do
      says("s.lua:3: record: the sweep has its own column '" .. name, status[row])
    end
    assert.equal("ok", status[4])
  end)

  it("cost only their own row when they fail, and keep their output", function()
    script(
      "n = 1",
      [[
      io.write("out ", p.n, "\n") io.stderr:write("err\n") ts.record { y = p.n }
      if p.n == 1 then os.exit(3) elseif p.n == 2 then os.execute("kill -9 $PPID") end]]
    )
    sweep(1, "n=1:3")
    assert.equal('n,y,status\n1,1,"exit 3"\n2,2,"signal 9 (Killed)"\n3,3,ok\n', results())
    assert.equal("out 2\n", read("results.csv.sweep/logs/n=2.out"))
    assert.equal("err\n", read("results.csv.sweep/logs/n=3.err"))
  end)

  it("end with all that they started when they time out", function()
    script("n = 1", "os.execute('echo $$ > pid; exec sleep 600')")
    sweep(1, "n=1 --timeout 2")
    assert.same({ "timeout" }, column("status"))
    assert.equal(0, (sh("pid=$(cat pid) && await '! alive $pid'")))
  end)

  it("go at the same time and share the cores", function()
    script(
      "n = 1",
      [[
      repeat until select(2, io.open("ran"):read("a"):gsub("\n", "")) == 3
      ts.record { threads = tonumber(os.getenv("OMP_NUM_THREADS")), sum = ts.ones(1e6):sum() }]]
    )
    assert.equal(0, (sh('OMP_PROC_BIND=true "$T" --threads 7 sweep s.lua n=1:3 -j 3 --timeout 60')))
    assert.same({ 2, 2, 2 }, column("threads"))
    assert.same({ 1e6, 1e6, 1e6 }, column("sum"))
  end)

  it("are done when the sweep has no standard streams", function()
    script("n = 1")
    sweep(0, "n=1:2 <&- >&- 2>&-")
    assert.equal("n,status\n1,ok\n2,ok\n", results())
  end)

  it("draw different random numbers, and see nothing of the sweep", function()
    script(
      "n = 1",
      [[
      assert(arg[0] == "s.lua" and not arg[-2] and not _G.ts)
      ts.record { a = math.random(), b = ts.rand(1)[1] }]]
    )
    sweep(0, "n=1:2")
    assert.not_equal(table.unpack(column("a")))
    assert.not_equal(table.unpack(column("b")))
  end)
end)
