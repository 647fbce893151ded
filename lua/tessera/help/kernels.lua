return {
  title = "Kernels",
  page = "kernels.md",
  {
    usage = "ts.parallel_for(range, f, ...)",
    text = [[Compiles f and calls f(i, j, .., ...) for every index, where its arrays are. A range is a count, or a
      list of counts and `{first, last, step}`, with the options `group`, `independent`, `stream`, `sync` and `tune`.
      A launch whose iterations might race is refused.]],
    example = [[
local x = ts.zeros(5)
ts.parallel_for(#x, function(i) x[i] = i * i end)
print(x)]],
  },
  {
    usage = "ts.parallel_reduce(range, f, ...)",
    text = [[Combines what f returns for every index. The range takes `op` ("+", the default, "*", "min", "max",
      "and", "or" or a function) and `init`. With `future = true` it does not wait, and returns an object whose
      `fetch` method gives the values.]],
    example = [[print(ts.parallel_reduce({ 100, op = "max" }, function(i) return i % 7 end))]],
  },
  {
    usage = "ts.explain(range, f, ...)",
    text = [[The C code that the launch would run, on the CPU or on its device. It runs nothing.]],
    example = [[
local x = ts.zeros(5)
print(ts.explain(#x, function(i) x[i] = i end))]],
  },
  {
    usage = "ts.map(f, a, ...)",
    text = [[A new array of f applied to the elements of the others, with broadcasting.]],
    example = [[print(ts.map(function(x, y) return x * y + 1 end, ts.array { 1, 2 }, 10))]],
  },
  {
    each = "atomic_add atomic_min atomic_max",
    usage = "ts.NAME(a, i, .., value)",
    text = [[In a kernel: combines one element of an f64, f32, i64 or i32 array with the value, and returns the
      old element.]],
    example = [[
local a = ts.full(1, 3)
ts.parallel_for(5, function(i) ts.NAME(a, 1, i) end)
print(a[1])]],
  },
  {
    usage = "ts.atomic_cas(a, i, .., expected, value)",
    text = [[In a kernel: stores the value if the element equals `expected`, and returns the old element.]],
    example = [[
local winner = ts.zeros(1, { dtype = "i64" })
ts.parallel_for(5, function(i) ts.atomic_cas(winner, 1, 0, i) end)
print(winner[1])]],
  },
  {
    usage = "ts.private(shape, dtype)",
    text = [[In a kernel: a zeroed array of this iteration's own, f64 by default; up to 64 KiB in all.]],
    example = [[
print(ts.parallel_reduce(8, function(i)
  local work = ts.private(4)
  work[i % 4 + 1] = i
  return work[1]
end))]],
  },
  {
    usage = "ts.shared(a)",
    text = [[In a kernel: a read-only `a`, marked as worth keeping in fast memory.]],
    example = [[
local weights = ts.array { 1, 2 }
print(ts.parallel_reduce(8, function(i) return ts.shared(weights)[i % 2 + 1] end))]],
  },
  {
    each = "group_id local_id group_size",
    usage = "ts.NAME(dim)",
    text = [[In a kernel with `group`: the group's place in the range, the iteration's place in the group, or the
      size that was asked for. `dim` is 1 by default.]],
    example = [[
local x = ts.zeros(6)
ts.parallel_for({ 6, group = 3 }, function(i) x[i] = ts.NAME() end)
print(x)]],
  },
  {
    usage = { "ts.local_memory(shape, dtype)", "ts.barrier()" },
    text = [[In a kernel with `group`: `local_memory` is a zeroed array that the group shares, up to 1 MiB in
      all, and `barrier` waits for every iteration of the group.]],
    example = [[
local x = ts.zeros(6)
ts.parallel_for({ 6, group = 3 }, function(i)
  local held = ts.local_memory(3)
  held[ts.local_id()] = i
  ts.barrier()
  x[i] = held[4 - ts.local_id()]
end)
print(x)]],
  },
  {
    usage = "ts.random(seed, counter)",
    text = [[A uniform number strictly between 0 and 1 that depends on the two integers alone, in a kernel or
      outside.]],
    example = [[print(ts.random(1, 42))]],
  },
}
