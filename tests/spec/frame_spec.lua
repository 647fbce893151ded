local ts = require("tessera")
local frame = require("tessera.frame")
local refuses = require("refuses")

local function stations()
  return ts.frame({ { "name", { "Oslo", "Tromsø", "Bergen" } }, { "lat", { 59.9, 69.65, 60 } } })
end

describe("a frame", function()
  it("orders pairs as written, and then named columns by name", function()
    local d = ts.frame({ { "z", { 1 } }, { "y", ts.ones(1) }, b = { true }, a = { "x" } })
    local visited = {}
    for name, column in pairs(d) do
      visited[#visited + 1] = name .. "=" .. tostring(column[1])
    end
    assert.same({ "z", "y", "a", "b" }, ts.names(d))
    assert.same({ "z=1.0", "y=1.0", "a=x", "b=true" }, visited)
    assert.same({ 1, 0 }, { #d, #ts.frame({}) })
  end)

  it("adds, replaces and removes columns of any name", function()
    local d = stations()
    d.rows, d.names, d.lat, d.name = { 1, 2, 3 }, "x", d.lat * 0, nil
    assert.same({ 0, 0, 0 }, d.lat:totable())
    assert.same({ { "x", "x", "x" }, 3 }, { d.names, #ts.names(d) })
    assert.is_nil(d.name)
    for name in pairs(d) do
      d[name] = nil
    end
    d.fresh = { 1 }
    assert.same({ 1, { "fresh" } }, { #d, ts.names(d) })
  end)

  it("can be copied without its copy's changes reaching it", function()
    local d = stations()
    local copy = ts.frame(d)
    copy.lat, copy.name[1] = nil, "Bodø"
    assert.same({ { "name", "lat" }, "Oslo" }, { ts.names(d), d.name[1] })
  end)

  it("refuses a bad column and stays as it was", function()
    local d = stations()
    refuses("column 'lat' has 2 rows, but the frame has 3", function() d.lat = { 1, 2 } end)
    refuses("column 'm' must have one axis", function() d.m = ts.eye(3) end)
    refuses("column 'm': item [2] must be a number, not the string", function() d.m = { 1, "x", 3 } end)
    refuses("column 'm' holds text, but row 3 is 3", function() d.m = { "a", "b", 3 } end)
    refuses("a column's name must be a string", function() d[1] = d.lat end)
    refuses("two columns are named 'x'", ts.frame, { { "x", { 1 } }, x = { 2 } })
    refuses("item 1 must be a {name, values} pair", ts.frame, { { 1, 2, 3 } })
    assert.same({ { "name", "lat" }, 3 }, { ts.names(d), #d.lat })
  end)

  it("prints as a table", function()
    assert.equal(
      "frame of 3 rows, 2 columns\n     name      lat\n  1  Oslo    59.9\n  2  Tromsø  69.65\n  3  Bergen  60",
      tostring(stations())
    )
    assert.matches("a\\010b\\027", tostring(ts.frame({ s = { "a\nb\27" } })), 1, true)
  end)

  it("prints only the edges of a large table", function()
    local d = ts.frame({})
    for j = 1, 50 do
      d["c" .. j] = ts.linspace(1, 1e4, 1e4)
    end
    local text = tostring(d)
    assert.matches("^frame of 10000 rows, 50 columns\n +c1 .* %.%.%. .* c50\n.*\n  10000 .* 10000$", text)
    assert.is_true(#text < 13 * 100)
  end)
end)

describe("ts.take #device", function()
  it("takes rows by index or mask", function()
    local d = stations()
    local picked = ts.take(d, { 3, 1, 3 })
    assert.same({ { "Bergen", "Oslo", "Bergen" }, { 60, 59.9, 60 } }, { picked.name, picked.lat:totable() })
    assert.same({ "Tromsø" }, ts.take(d, ts.gt(d.lat, 65)).name)
    assert.same({ 59.9, 60 }, ts.take(d, ts.ne(d.name, "Tromsø")).lat:totable())
    assert.same({ 0, { "name", "lat" } }, { #ts.take(d, {}), ts.names(ts.take(d, {})) })
    assert.same({ { "Oslo" }, { 60 } }, { ts.take(d.name, { 1 }), ts.take(d.lat, { 3 }):totable() })
  end)

  it("refuses rows that are not there", function()
    local d = stations()
    refuses("index 4 is out of range 1..3", ts.take, d, { 4 })
    refuses("the mask has 1 rows, but the data has 3", ts.take, d, { true })
    refuses("expected a list of indices or a mask, not 2", ts.take, d, 2)
    refuses("compared with text", ts.eq, d.lat, "60")
    table.remove(d.name)
    refuses("column 'name' has 2 rows", ts.take, d, { 1 })
  end)
end)

describe("ts.split #device", function()
  local d = ts.frame({ id = ts.linspace(1, 1000, 1000) })

  it("puts each row in one part, in order", function()
    local train, test = ts.split(d, 0.1, { seed = 1 })
    assert.same({ 900, 100 }, { #train, #test })
    local seen = {}
    for _, part in ipairs({ train, test }) do
      for row = 1, #part do
        seen[part.id[row]] = true
        assert(row == 1 or part.id[row - 1] < part.id[row])
      end
    end
    assert.equal(1000, #seen)
    assert.near(500.5, test.id:mean(), 4 * 28.9) -- four standard errors
  end)

  it("repeats with a seed, and only then", function()
    local function held_out(options)
      return select(2, ts.split(d, 0.5, options)).id:totable()
    end
    assert.same(held_out({ seed = 7 }), held_out({ seed = 7 }))
    assert.not_same(held_out({ seed = 7 }), held_out({ seed = 8 }))
    assert.not_same(held_out(), held_out())
  end)

  it("refuses a bad fraction or option", function()
    refuses("from 0 to 1, not 10", ts.split, d, 10)
    refuses("must be a number, not NaN", ts.split, d, 0 / 0)
    refuses("unknown option 'sed'; did you mean 'seed'?", ts.split, d, 0.1, { sed = 1 })
  end)
end)

describe("ts.grid", function()
  it("varies the first axis fastest", function()
    local d = ts.grid({ { "lon", 140, 141, 0.5 }, { "lat", 20, 9, -10 } })
    assert.same({ "lon", "lat" }, ts.names(d))
    assert.same({ 140, 140.5, 141, 140, 140.5, 141 }, d.lon:totable())
    assert.same({ 20, 20, 20, 10, 10, 10 }, d.lat:totable())
  end)

  it("reaches its end despite rounding", function()
    assert.same({ 0, 0.1, 0.2, 0.3 }, ts.grid({ { "x", 0, 0.3, 0.1 } }).x:totable())
    assert.equal(4, #ts.grid({ { "x", 5e6 + 0.1, 5e6 + 0.4, 0.1 } }))
    assert.equal(50, #ts.grid({ { "x", 0, 1, 1 / 49 } }))
  end)

  it("refuses a bad axis", function()
    refuses("never lead from 0 to 1", ts.grid, { { "x", 0, 1, 0 } })
    refuses("never lead from 1 to 0", ts.grid, { { "x", 1, 0, 1 } })
    refuses("needs finite numbers", ts.grid, { { "x", 0, math.huge, 1 } })
    refuses("needs finite numbers, not nil", ts.grid, { { "x", 0, nil, 1 } })
    refuses("must be {name, from, to, step}", ts.grid, { { "x", 0, 1 } })
    refuses("list the axes in order", ts.grid, { x = { 0, 1, 1 } })
    refuses("a grid of 1e+18 points needs", ts.grid, { { "x", 1, 1e9, 1 }, { "y", 1, 1e9, 1 } })
  end)
end)

describe("what other modules ask of a frame", function()
  local function from_file()
    local meta = { units = { SST = "K" }, source = "sea.csv", lines = ts.array({ 2, 5, 6 }, { dtype = "i64" }) }
    return frame.new({ "SST", "t", "T" }, { ts.ones(3), ts.zeros(3), ts.ones(3) }, meta)
  end

  it("finds a column in any case, unless that is ambiguous", function()
    local d = from_file()
    assert.same({ d.SST, "SST" }, { frame.column(d, "sst") })
    assert.equal(d.T, (frame.column(d, "T")))
    local message = "fit: no column 'ssst' in sea.csv; did you mean 'SST'? (columns: SST, t, T)"
    refuses(message, frame.column, d, "ssst", "fit")
    d.Sst = 0
    refuses("could be any of SST, Sst", frame.column, d, "sst")
  end)

  it("keeps units and file lines through take and split", function()
    local d = ts.split(ts.take(from_file(), { 3, 2 }), 0)
    assert.same({ "line 5 of sea.csv", "row 2" }, { frame.describe_row(d, 2), frame.describe_row(stations(), 2) })
    assert.equal("K", frame.meta(d).units.SST)
    d.SST = d.SST - 273.15
    assert.is_nil(frame.meta(d).units.SST)
  end)
end)
