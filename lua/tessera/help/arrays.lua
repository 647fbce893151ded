return {
  title = "Arrays",
  page = "arrays.md",
  {
    each = "zeros ones",
    usage = "ts.NAME(shape, options)",
    text = [[An array of zeros or of ones. A shape is a number or a list. Options: `dtype` (f64, the default,
      f32, f16, bf16, i64, i32, u8, bool, c128 or c64), `like` (an array whose type and device to use;
      alone, its shape too), `device` (such as "cpu", "cuda", "opencl:1" or "all"), `halo` (a width, or one
      for each axis), `periodic` and `distributed`.]],
    example = [[print(ts.NAME({ 2, 3 }, { dtype = "f32" }))]],
  },
  {
    usage = "ts.full(shape, value, options)",
    text = [[An array with one value throughout. The options are those of `ts.zeros`.]],
    example = [[print(ts.full({ 2, 2 }, 0.5))]],
  },
  {
    each = "rand randn",
    usage = "ts.NAME(shape, options)",
    text = [[Random numbers: `rand` is uniform from 0 to below 1, and `randn` is standard normal. The option
      `seed` fixes the values, on any number of threads. The others are those of `ts.zeros`.]],
    example = [[print(ts.NAME(3, { seed = 1 }))]],
  },
  {
    usage = "ts.eye(n, options)",
    text = [[The identity matrix of order n. Option: `dtype`.]],
    example = [[print(ts.eye(3))]],
  },
  {
    usage = "ts.linspace(first, last, n, options)",
    text = [[n evenly spaced values, both ends included. Option: `dtype`.]],
    example = [[print(ts.linspace(0, 1, 5))]],
  },
  {
    usage = "ts.array(values, options)",
    text = [[An array from nested lists, with rows as written. A row may be an array. Option: `dtype`.]],
    example = [[print(ts.array { { 1, 2 }, { 3, 4 } })]],
  },
  {
    usage = "ts.fromfunction(shape, f, options)",
    text = [[An array whose element (i, j, ..) is f(i, j, ..). The options are those of `ts.zeros`.]],
    example = [[print(ts.fromfunction({ 2, 3 }, function(i, j) return 10 * i + j end))]],
  },
  {
    usage = "array:view(range, ...)",
    text = [[A view that shares the elements. For each axis give `{}` (all), `{first, last}`, `{first, last,
      step}`, or an index, which drops the axis.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
print(array:view({}, { 2, 3 }))]],
  },
  {
    usage = "array:reshape(shape)",
    text = [[The same elements, in column-major order, under another shape. They are shared if the array is
      contiguous.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
print(array:reshape { 3, 2 })]],
  },
  {
    usage = "array:transpose()",
    text = [[A view with the axes reversed. A vector becomes a row.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
print(array:transpose())]],
  },
  {
    usage = "array:adjoint()",
    text = [[A copy of the conjugate transpose.]],
    example = [[
local array = ts.complex(ts.eye(2), 1)
print(array:adjoint())]],
  },
  {
    usage = "array:copy()",
    text = [[A contiguous copy.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
local row = array[1]:copy()
row[1] = 0
print(array[1][1])]],
  },
  {
    usage = "array:astype(dtype)",
    text = [[A copy of another type. Fractions are truncated towards zero for an integer type, and every nonzero
      value is true.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
print((array / 2):astype("i32"))]],
  },
  {
    usage = "array:to(device)",
    text = [[A copy of the array on a device, such as "cpu" or "cuda:1", or the array itself if it is there
      already. "auto" is the default device.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
print(array:to("cpu").device)]],
  },
  {
    usage = "array:totable()",
    text = [[The elements as nested lists.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
print(table.concat(array:totable()[2], " "))]],
  },
  {
    usage = "array:assign(values)",
    text = [[Writes a number, lists or an array into the array, with broadcasting, and returns it. The two may
      overlap.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
array:view({}, 1):assign(0)
print(array)]],
  },
  {
    usage = "array:take(rows)",
    text = [[A copy of the rows that a list names or a mask marks. A mask of the whole shape gives a vector of
      elements.]],
    example = [[
local array = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
print(array:take(ts.gt(array, 2)))]],
  },
}
