local scratch = require("scratch")
local ts = require("tessera")

local function written(data, options)
  ts.write_csv(scratch.path("out.csv"), data, options)
  return scratch.read(scratch.path("out.csv"))
end

local function assert_round_trip(data, options)
  local d = ts.frame(data)
  local text = written(d, options)
  local ok, back = pcall(ts.read_csv, scratch.path("out.csv"))
  assert.same(scratch.columns(d), ok and scratch.columns(back) or back, text)
end

describe("write_csv", function()
  teardown(scratch.remove)

  it("writes numbers in their shortest form", function()
    local x = { 0.1, 1 / 3, 100, -2.5e-7, 1e22, 0 / 0, -math.huge }
    assert.equal("x\n0.1\n0.3333333333333333\n100\n-2.5e-07\n1e+22\nNaN\n-Inf\n", written({ x = x }))
  end)

  it("writes every real type, and views", function()
    local text = written({
      { "big", ts.array({ math.maxinteger, math.mininteger }, { dtype = "i64" }) },
      { "half", ts.array({ 0.5, 2 }, { dtype = "f16" }) },
      { "mask", ts.array({ true, false }) },
      { "row", ts.array({ { 1, 2 }, { 3, 4 } })[2] },
    })
    assert.equal("big,half,mask,row\n9223372036854775807,0.5,1,3\n-9223372036854775808,2,0,4\n", text)
  end)

  it("quotes text, and disarms formulas", function()
    local text = written({ { "=name", { 'a "b", c', "=1+1", "@x", "-5", "007" } }, { "n", { 1, 2, 3, 4, 5 } } })
    assert.equal('"\'=name",n\n"a ""b"", c",1\n"\'=1+1",2\n"\'@x",3\n"-5",4\n"007",5\n', text)
  end)

  it("takes the separator from the option or a .tsv name", function()
    assert.equal("a;b\n1.2340;2\n", written({ a = { 1.234 }, b = { 2 } }, { separator = ";" }))
    ts.write_csv(scratch.path("out.tsv"), { a = { 1 }, b = { 2 } })
    assert.equal("a\tb\n1\t2\n", scratch.read(scratch.path("out.tsv")))
  end)

  it("gives any frame back unchanged", function()
    local texts = { "NA", "", "007", "12", "1.5", "1,5", "1,234", "=A1", "'=A1", "''7", "'", "-", "+1 2", " pad ",
      "a\nb", "a\r\n", '"', "#", "# x", "x;y", "x\ty", "Total", "\u{feff}é", "sep=;", "inf", "2020", "x", "y z" }
    local numbers = { 0 / 0, 1.234, -1, 0, 1, 2020, 1e300, 2 ^ 53, 1 / 3, math.huge }
    math.randomseed(2)
    for _ = 1, 1500 do
      local data, used, rows = {}, { [""] = true }, math.random(4)
      for _ = 1, math.random(3) do
        local name, pool, values = "", math.random(2) == 1 and texts or numbers, {}
        while used[name] do
          name = texts[math.random(#texts)]
        end
        for i = 1, rows do
          values[i] = pool[math.random(#pool)]
        end
        used[name], data[#data + 1] = true, { name, values }
      end
      assert_round_trip(data, { separator = ({ ",", ",", ";", "\t", "|" })[math.random(5)] })
    end
  end)

  it("reads and writes alike in a locale with a decimal comma", function()
    local _, status = scratch.run("localedef -i de_DE -f ISO-8859-1 '%s'", scratch.path("comma"))
    if status ~= 0 then return pending("localedef cannot build a German locale") end
    local path = scratch.write("in.csv", "x\n0.5\n1.25e-300\n-9.5\n")
    local code = [[assert(os.setlocale("comma")) print(0.5)
      ts.write_csv("/dev/stdout", ts.read_csv("%s", { missing = -9.5 }))]]
    local output = scratch.run("LOCPATH='%s' %s", scratch.path(""), scratch.command(code:format(path)))
    assert.equal("0,5\nx\n0.5\n1.25e-300\nNaN\n", output)
  end)

  it("refuses what CSV cannot hold", function()
    assert.error_matches(function() written({ z = ts.zeros(2, { dtype = "c128" }) }) end, "'z' is complex")
    assert.error_matches(function() written({ s = { "a\0" } }) end, "zero byte")
    assert.error_matches(function() written({}) end, "no columns")
    local d = ts.frame({ s = { "a", "b" } })
    d.s[2] = 5
    assert.error_matches(function() written(d) end, "column 's': item 2 must be a string")
    d.s[2] = nil
    assert.error_matches(function() written(d) end, "column 's' does not have 2 rows")
  end)
end)
