local scratch = require("scratch")
local support = require("sweep_support")

local column, ran, read, results = support.column, support.ran, support.read, support.results
local script, sh, sweep = support.script, support.sh, support.sweep

local function says(text, message) assert.matches(text, message, 1, true) end

-- Run 3 waits in a program of its own, until the file `go` exists.
local STALLS = [[
  ts.record { y = p.n }
  if p.n == 3 and not io.open("go") then os.execute("echo $$ $PPID > new; mv new pids; exec sleep 600") end]]
local START = [["$T" sweep s.lua n=1:4 & sweep=$!; await '[ -e pids ]'; ]]
local ALL_GONE = [[for pid in $(cat pids); do await '! alive $pid'; done; ]]

describe("a sweep that is run again", function()
  after_each(scratch.remove)

  it("runs only what is new, matching rows by value", function()
    script("n = 1, nu = 0.5, fast = true", "ts.record { y = p.n * p.nu }")
    sweep(0, "n=1,2")
    ran()
    sweep(0, "nu=0.50,1.0 n=2.0,1e0 fast=yes")
    assert.same({ "nu=1.0 n=1e0 fast=yes", "nu=1.0 n=2.0 fast=yes" }, ran())
    sweep(0, "n=1:3")
    assert.same({ "n=3" }, ran())
    assert.equal(
      "n,nu,fast,y,status\n1,0.5,true,0.5,ok\n2,0.5,true,1,ok\n2,1,true,2,ok\n1,1,true,1,ok\n" .. "3,0.5,true,1.5,ok\n",
      results()
    )
  end)

  it("keeps failed rows until it is told to retry them", function()
    script("n = 1", "ts.record { y = 1 } assert(p.n == 2 or io.open('go'))")
    sweep(1, "n=1:3")
    ran()
    says("--retry", sweep(1, "n=1:3"))
    assert.same({}, ran())
    scratch.write("go", "")
    sweep(0, "n=1:2 --retry")
    assert.same({ "n=1" }, ran())
    assert.matches('^n,y,status\n2,1,ok\n3,1,"error[^\n]*\n1,1,ok\n$', results())
  end)

  for signal, code in pairs({ KILL = 137, INT = 130, TERM = 143 }) do
    it("loses no row and leaves no process after SIG" .. signal, function()
      script("n = 1", STALLS)
      assert.equal(
        code,
        (sh(START .. "kill -" .. signal .. " $sweep; wait $sweep; code=$?; " .. ALL_GONE .. "exit $code"))
      )
      assert.equal("n,y,status\n1,1,ok\n2,2,ok\n", results())
      ran()
      scratch.write("go", "")
      sweep(0, "n=1:4")
      assert.same({ "n=3", "n=4" }, ran())
      assert.same({ 1, 2, 3, 4 }, column("y"))
    end)
  end

  it("does not share its output with another", function()
    script("n = 1", STALLS)
    local code, _, err = sh(START .. '"$T" sweep s.lua n=7; code=$?; kill $sweep; wait; exit $code')
    assert.equal(2, code)
    says("another sweep is writing results.csv", err)
    assert.same({ 1, 2 }, column("n"))
  end)

  it("completes a write that was cut at any byte", function()
    script("n = 1", "ts.record { s = 'a\\nb' } ts.record { s = 'c' }")
    sweep(0, "n=1:2")
    ran()
    local whole, note = read("results.csv"), read("results.csv.sweep/last-rows")
    for length = whole:find("\n2,") + 1, #whole - 1 do
      scratch.write("results.csv", whole:sub(1, length))
      scratch.write("results.csv.sweep/last-rows", note)
      sweep(0, "n=1:2")
      assert.equal(whole, read("results.csv"))
    end
    assert.same({}, ran())
  end)

  it("repeats a run whose line is torn or deleted", function()
    script("n = 1", "ts.record { y = 10 } ts.record { y = 20 }")
    sweep(0, "n=1:3")
    local expected = results()
    for _, cut in ipairs({ "3,20,o.*", "3,10,ok.*" }) do
      ran()
      scratch.write("results.csv", (read("results.csv"):gsub(cut, cut:find("20") and "3,2" or "")))
      os.remove(scratch.path("results.csv.sweep/last-rows"))
      sweep(0, "n=1:3")
      assert.same({ "n=3" }, ran())
      assert.equal(expected, results())
    end
  end)

  it("never touches a file that is not its own, or is damaged", function()
    script("n = 1")
    local function leaves(text, message)
      scratch.write("results.csv", text)
      says(message, sweep(2, "n=1:2"))
      assert.equal(text, read("results.csv"))
    end
    leaves("n,status,seconds\n1,ok,1", "it is left alone")
    os.remove(scratch.path("results.csv"))
    sweep(0, "n=1")
    leaves("lon,lat\n1,2", "it is left alone")
    leaves('n,status,seconds\n1,"ok,1\n2,ok,1\n', "line 2")
    scratch.write("results.csv.sweep/manifest", (read("results.csv.sweep/manifest"):gsub("format=i:1", "format=i:2")))
    leaves("n,status,seconds\n", "format 2")
  end)

  it("refuses an edited script unless told, and then records a default that changed", function()
    script("n = 1, k = 5", "ts.record { y = p.k }")
    sweep(0, "n=1")
    script("n = 1, k = 6", "ts.record { y = p.k }")
    says("s.lua has changed", sweep(2, "n=1:2"))
    sweep(0, "n=1:2 --allow-edited")
    sweep(0, "n=1:2 k=5,6")
    assert.equal("n,k,y,status\n1,5,5,ok\n1,6,6,ok\n2,6,6,ok\n2,5,5,ok\n", results())
  end)

  it("notices an edit to a module, and runs the script as it first was", function()
    scratch.write("helper.lua", "return 1")
    script("n = 1", "ts.record { y = require 'helper' } io.open('s.lua', 'w'):write('error()'):close()")
    local text = read("s.lua")
    sweep(0, "n=1:2")
    assert.same({ 1, 1 }, column("y"))
    scratch.write("s.lua", text)
    scratch.write("helper.lua", "return 2")
    says("helper.lua has changed", sweep(2, "n=1:3"))
  end)
end)

describe("shards", function()
  after_each(scratch.remove)

  local function merge(expected, arguments)
    local code, _, err = sh('"$T" sweep --merge ' .. arguments)
    assert.equal(expected, code, err)
    return err
  end

  it("share the runs, and merge into results that resume", function()
    script("n = 1", "ts.record { ['y' .. p.n % 2] = p.n } ts.record {}")
    for shard, runs in ipairs({ { "n=1", "n=3" }, { "n=2" } }) do
      sweep(0, ("n=1:3 --shard %d/2 -o part-%d.csv"):format(shard, shard))
      assert.same(runs, ran())
    end
    sweep(0, "n=1:3 --shard 9/9 -o part-9.csv")
    for _ = 1, 2 do
      merge(0, "*.csv")
      assert.equal("n,y0,y1,status\n1,,1,ok\n1,,,ok\n3,,3,ok\n3,,,ok\n2,2,,ok\n2,,,ok\n", results())
    end
    sweep(0, "n=0:3 --shard 1/2 -o part-1.csv --skip results.csv")
    assert.same({ "n=0" }, ran())
    sweep(0, "n=1:4")
    assert.same({ "n=4" }, ran())
  end)

  it("merge an ok run in place of a failed one, but not another script's rows", function()
    script("n = 1, k = 2", "assert(io.open('go'))")
    sweep(1, "n=1 -o a.csv")
    scratch.write("go", "")
    sweep(0, "k=2,3 -o b.csv")
    merge(0, "a.csv b.csv")
    assert.equal("n,k,status\n1,2,ok\n1,3,ok\n", results())
    script("n = 1, k = 2")
    sweep(0, "n=5 -o c.csv")
    says("another version of the script", merge(2, "c.csv"))
    says("missing.csv has no results", merge(2, "missing.csv"))
    merge(0, "c.csv --allow-edited")
    assert.same({ 1, 1, 5 }, column("n"))
  end)
end)
