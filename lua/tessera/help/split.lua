return {
  title = "Halos and distributed arrays",
  page = "distributed-arrays.md",
  {
    usage = "array:gather()",
    text = [[A whole, plain copy on every rank. A constructor splits an array along its last axis with
      `distributed = true` or `device = "all"`, and gives it halos with `halo` and `periodic`.]],
    example = [[
local array = ts.linspace(1, 4, 4, { distributed = true })
print(array:gather())]],
  },
  {
    usage = "array:exchange()",
    text = [[Brings the halos up to date now, and returns the array. A launch does so by itself when it reads a
      stale one.]],
    example = [[
local array = ts.linspace(1, 4, 4, { halo = 1, periodic = true })
print(array:exchange()[0])]],
  },
  {
    usage = "array:local_range()",
    text = [[The first and the last index of the last axis that this rank holds.]],
    example = [[
local array = ts.zeros({ 3, 8 }, { distributed = true })
ts.mpi.print(array:local_range())]],
  },
}
