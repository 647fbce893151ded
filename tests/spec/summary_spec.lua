local ts = require("tessera")
local refuses = require("refuses")

local NAN = 0 / 0

describe("summarize", function()
  local d = ts.frame({
    { "kind", { "b", "a", "b", "a", "c", "b" } },
    { "size", { 2, 1, 2, 1, NAN, 1 } },
    { "time", { 1, 10, 3, NAN, NAN, 8 } },
    { "note", { "", "", "", "", "", "" } },
  })

  it("gives a row for each group, in order, without the missing values", function()
    local s = ts.summarize(d, { by = { "kind" } })
    assert.same({ "kind", "count", "size_mean", "size_std", "time_mean", "time_std" }, ts.names(s))
    assert.same({ { "a", "b", "c" }, { 2, 3, 1 } }, { s.kind, s.count:totable() })
    assert.same({ 10, 4, math.sqrt(13) }, { s.time_mean[1], s.time_mean[2], s.time_std[2] })
    assert.same({ true, true }, { ts.isnan(s.time_mean[3]), ts.isnan(s.time_std[1]) })
  end)

  it("groups by several columns, by a missing value, or by none", function()
    local s = ts.summarize(d, { by = { "size", "KIND" }, stats = { "count", "sum" } })
    assert.same({ { "a", "b", "b", "c" }, { 1, 1, 2, 0 }, { 10, 8, 4, 0 } },
      { s.kind, s.time_count:totable(), s.time_sum:totable() })
    assert.same({ 1, 2 }, ts.summarize(ts.frame({ x = { NAN, 1, NAN } }), { by = "x" }).count:totable())
    assert.same({ 5.5 }, ts.summarize(d, { stats = "median", columns = "time" }).time_median:totable())
    assert.equal(0, #ts.summarize(ts.take(d, {}), { by = "kind" }))
  end)

  it("matches plain loops on many groups of many sizes", function()
    local n = 40000
    local keys, values = ts.floor(ts.rand(n, { seed = 1 }) ^ 3 * 300), ts.floor(ts.randn(n, { seed = 2 }) * 100)
    local s = ts.summarize(ts.frame({ count = keys, v = values }), { by = "count", stats = { "min", "max", "median" } })
    local groups = {}
    for row, key in ipairs(keys) do
      groups[key] = groups[key] or {}
      table.insert(groups[key], values[row])
    end
    assert.equal(300, #s)
    for row, key in ipairs(s.count) do
      local group = groups[key]
      table.sort(group)
      assert.same({ #group, group[1], group[#group], (group[(#group + 1) // 2] + group[#group // 2 + 1]) / 2 },
        { s.count_[row], s.v_min[row], s.v_max[row], s.v_median[row] })
    end
  end)

  it("keeps the columns of a wide frame apart, whatever their types and gaps", function()
    for _, rows in ipairs({ 6, 30000 }) do
      local place = ts.linspace(0, rows - 1, rows)
      local wide = ts.frame({ g = place % 2, a = (place % 2 + 3):astype("u8"), b = ts.gt(place, 2) })
      wide.c = 10 * (place % 2)
      wide.e = ts.where(ts.eq(place % 2, 1), 0 / 0, 5):astype("f32")
      local s = ts.summarize(wide, { by = "g", stats = { "sum", "count" } })
      local half = rows // 2
      assert.same({ { 3 * half, 4 * half }, { half - 2, half - 1 }, { 0, 10 * half }, { 5 * half, 0 }, { half, 0 } },
        { s.a_sum:totable(), s.b_sum:totable(), s.c_sum:totable(), s.e_sum:totable(), s.e_count:totable() })
      assert.equal(0, #ts.summarize(ts.take(wide, {}), { by = "g" }).e_std)
    end
  end)

  it("names what is wrong", function()
    refuses("no column 'knd'; did you mean 'kind'", ts.summarize, d, { by = "knd" })
    refuses("a statistic cannot be 'men'; did you mean", ts.summarize, d, { stats = { "men" } })
    refuses("column 'note' does not hold real numbers", ts.summarize, d, { columns = "note" })
    refuses("option 'by' must be a name or a list of names", ts.summarize, d, { by = { 1 } })
    refuses("the data must be a frame", ts.summarize, ts.ones(3))
  end)
end)
