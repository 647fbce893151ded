return {
  title = "Frames",
  page = "frames.md",
  {
    usage = "ts.frame(columns)",
    text = [[Named columns of one length, each an array or a list of strings. `{ name = values }` sorts them by
      name, and `{ {name, values} }` keeps the order. `d.name` is a column and `#d` the number of rows.]],
    example = [[
local d = ts.frame { site = { "a", "b", "a", "b" }, wind = { 4, 7, 6, 9 } }
d.knots = 1.944 * d.wind
print(d)]],
  },
  {
    usage = "ts.names(d)",
    text = [[The columns' names, in order.]],
    example = [[
local d = ts.frame { site = { "a", "b", "a", "b" }, wind = { 4, 7, 6, 9 } }
print(table.concat(ts.names(d), " "))]],
  },
  {
    usage = "ts.take(d, rows)",
    text = [[A copy of the rows that a list of indices names or a mask marks.]],
    example = [[
local d = ts.frame { site = { "a", "b", "a", "b" }, wind = { 4, 7, 6, 9 } }
print(ts.take(d, ts.gt(d.wind, 5)))]],
  },
  {
    usage = "ts.split(d, share, options)",
    text = [[Two frames: the rest, then the given share of the rows, chosen at random. Option: `seed`.]],
    example = [[
local d = ts.frame { site = { "a", "b", "a", "b" }, wind = { 4, 7, 6, 9 } }
local train, test = ts.split(d, 0.25, { seed = 1 })
print(#train, #test)]],
  },
  {
    usage = "ts.grid(axes)",
    text = [[A frame of every combination. Each axis is `{name, from, to, step}`, and the first varies fastest.]],
    example = [[print(ts.grid { { "lon", 140, 141, 0.5 }, { "lat", 10, 11, 1 } })]],
  },
  {
    usage = "ts.summarize(d, options)",
    text = [[A frame with a row for each group: its `count`, and each statistic of each column, leaving out
      missing values. Options: `by`, `columns` and `stats` (mean and std by default), each a name or a
      list.]],
    example = [[
local d = ts.frame { site = { "a", "b", "a", "b" }, wind = { 4, 7, 6, 9 } }
print(ts.summarize(d, { by = "site", stats = { "mean", "max" } }))]],
  },
}
