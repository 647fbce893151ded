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
    text = [[The names of the devices that kernels can run on: "cpu", "interpreter", then each GPU or OpenCL
      device, as "cuda:0".]],
    example = [[print(table.concat(ts.devices(), " "))]],
  },
  {
    usage = "ts.set_device(name)",
    text = [[Chooses where new arrays, kernels and tile work go, and returns the previous name: "cpu", "cuda", "hip"
      or "opencl" (each with an optional number, as "cuda:1"), "auto" for a GPU if there is one, or "interpreter", in
      which kernels can print.]],
    example = [[
local previous = ts.set_device("interpreter")
ts.parallel_for(2, print)
ts.set_device(previous)]],
  },
  {
    usage = "ts.stream(device)",
    text = [[A queue of work on a device, by default the chosen one, for a launch's option `stream`. Its launches
      run in order, and may overlap those of other streams.]],
    example = [[print(ts.stream().device)]],
  },
  {
    usage = "ts.synchronize(stream)",
    text = [[Waits for a stream's work or, without one, for all work on all devices.]],
    example = [[ts.synchronize()]],
  },
  {
    usage = "ts.device_work(device)",
    text = [[What tile algorithms have done so far on a device, by default the chosen one: `tasks`, the `batches`
      that they were fused into, `evictions`, `bytes_in` and `bytes_out`. All are 0 for the CPU.]],
    example = [[print(ts.device_work().tasks)]],
  },
}
