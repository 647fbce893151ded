return {
  title = "Plots",
  page = "plots.md",
  {
    usage = { "ts.plot.line(x, y, options)", "ts.plot.line(y, options)", "ts.plot.line(frame, options)" },
    text = [[Joins points by lines, with a gap at each missing value. y may be a matrix or a list of series. For a
      frame, `x`, `y` and `by` name columns. Every plot goes to the terminal, or with `file` to a PNG, SVG or PDF, and
      takes `title`, `xlabel`, `ylabel`, `ylim`, `logy`, `width` and `height`. Also: `xlim`, `logx`, `labels`, `legend`,
      `points`, `sort` and `equal`.]],
    example = [[
local x = ts.linspace(0, 10, 200)
ts.plot.line(x, { ts.sin(x), ts.cos(x) }, { labels = { "sin", "cos" }, xlabel = "t (s)" })]],
  },
  {
    usage = { "ts.plot.scatter(x, y, options)", "ts.plot.scatter(frame, options)" },
    text = [[Marks points. It takes its data and options as `ts.plot.line` does, but for `points` and `sort`.]],
    example = [[
local d = ts.frame { n = { 1e3, 1e4, 1e3, 1e4 }, seconds = { 0.1, 9, 0.06, 5 }, type = { "f64", "f64", "f32", "f32" } }
ts.plot.scatter(d, { x = "n", y = "seconds", by = "type", logx = true, logy = true })]],
  },
  {
    usage = "ts.plot.heatmap(data, options)",
    text = [[Colours a matrix, whose first index runs along x, or the gridded or scattered points in a frame's columns
      `x`, `y` and `value`. y points up, and missing values are blank. For a matrix, `x` and `y` give coordinates.
      `clabel`, `clim` and `logc` set the colour bar, and `colours` is "sequential" or "diverging".]],
    example = [[
local d = ts.grid { { "x", -3, 3, 0.1 }, { "y", -2, 2, 0.1 } }
d.z = ts.sin(d.x) * ts.cos(d.y)
ts.plot.heatmap(d, { x = "x", y = "y", value = "z" })]],
  },
  {
    usage = "ts.plot.histogram(data, options)",
    text = [[Counts the values of one or more series in bins. `bins` is their number, or a list of their edges. For a
      frame, `value` and `by` name columns.]],
    example = [[ts.plot.histogram(ts.randn(10000, { seed = 1 }), { title = "Normal" })]],
  },
  {
    usage = "ts.plot.box(data, options)",
    text = [[Draws each series' median, quartiles, whiskers and outliers. For a frame, `value` and `by` name columns.]],
    example = [[ts.plot.box({ ts.randn(100), ts.rand(100) }, { labels = { "normal", "uniform" } })]],
  },
}
