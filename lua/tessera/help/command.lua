return {
  title = "Scripts",
  page = "command.md",
  {
    usage = "ts.params(defaults)",
    text = [[The defaults, overridden by the command line's `key=value` words. Call it once, with every
      parameter.]],
    example = [[
local p = ts.params { n = 1000, data = "wind.csv" }
print(p.n)]],
  },
  {
    usage = "ts.record(row)",
    text = [[Reports a row of results: on standard output, or in a sweep's table.]],
    example = [[ts.record { rmse = 0.4, method = "exact" }]],
  },
  {
    usage = "ts.time()",
    text = [[Monotonic wall-clock seconds, for taking differences.]],
    example = [[
local start = ts.time()
ts.rand(1000):sum()
print(ts.time() - start)]],
  },
  {
    usage = "ts.devices()",
    text = [[The names of the devices that kernels can run on.]],
    example = [[print(table.concat(ts.devices(), " "))]],
  },
  {
    usage = "ts.set_device(name)",
    text = [[Chooses "cpu", "auto" or "interpreter" for later launches, and returns the previous name. In the
      interpreter, kernels can print.]],
    example = [[
local previous = ts.set_device("interpreter")
ts.parallel_for(2, print)
ts.set_device(previous)]],
  },
}
