return {
  title = "Array mathematics",
  page = "arrays.md",
  {
    each = "sqrt exp log sin cos tan asin acos atan sinh cosh tanh abs",
    usage = "ts.NAME(x)",
    text = [[The function of each element, real or complex, or of a number. Angles are in radians.]],
    example = [[print(ts.NAME(ts.array { 0.25, 0.5 }))]],
  },
  {
    each = "log2 log10 log1p expm1 erf erfc",
    usage = "ts.NAME(x)",
    text = [[The function of each real element. `log1p` is log(1 + x), `expm1` is exp(x) - 1 and `erfc` is 1 -
      erf(x), each without cancellation.]],
    example = [[print(ts.NAME(ts.array { 0.25, 0.5 }))]],
  },
  {
    each = "floor ceil round trunc",
    usage = "ts.NAME(x)",
    text = [[Each element as a whole number of the same type: `floor` goes down, `ceil` up, `trunc` towards zero,
      and `round` to the nearest, with halves away from zero.]],
    example = [[print(ts.NAME(ts.array { -1.5, 0.4, 2.5 }))]],
  },
  {
    each = "minimum maximum",
    usage = "ts.NAME(x, y)",
    text = [[The lesser or greater of each pair of elements, with broadcasting. A NaN is passed on.]],
    example = [[print(ts.NAME(ts.array { 1, 2, 3 }, 2))]],
  },
  {
    usage = "ts.atan2(y, x)",
    text = [[The angle of each point (x, y), in radians from -pi to pi.]],
    example = [[print(ts.atan2(ts.array { 1, -1 }, -1))]],
  },
  {
    usage = "ts.hypot(x, y)",
    text = [[The length of each vector (x, y), without overflow on the way.]],
    example = [[print(ts.hypot(ts.array { 3, 5 }, ts.array { 4, 12 }))]],
  },
  {
    each = "eq ne lt le gt ge",
    usage = "ts.NAME(x, y)",
    text = [[A mask of where x is equal to, not equal to, less than, at most, greater than or at least y. Masks
      combine with `&`, `|` and `~`. `eq` and `ne` also take text columns.]],
    example = [[print(ts.NAME(ts.array { 1, 2, 3 }, 2))]],
  },
  {
    each = "isnan isfinite",
    usage = "ts.NAME(x)",
    text = [[A mask of the elements that are NaN, or that are neither NaN nor infinite.]],
    example = [[print(ts.NAME(ts.array { 1, 0 / 0, math.huge }))]],
  },
  {
    usage = "ts.where(mask, a, b)",
    text = [[a where the mask is true, else b, with broadcasting.]],
    example = [[
local x = ts.array { -1, 2 }
print(ts.where(ts.gt(x, 0), x, 0))]],
  },
  {
    usage = "ts.complex(re, im)",
    text = [[A complex number, with the fields `re` and `im`, from two numbers; a complex array from arrays.]],
    example = [[print(ts.complex(3, 4) ^ 2)]],
  },
  {
    each = "real imag conj angle",
    usage = "ts.NAME(z)",
    text = [[The real part, imaginary part, conjugate or argument of a complex number or array.]],
    example = [[print(ts.NAME(ts.complex(3, 4)))]],
  },
  {
    each = "sum prod min max mean",
    usage = { "ts.NAME(a, options)", "array:NAME(options)" },
    text = [[The sum, product, least, greatest or mean of the elements. A NaN gives NaN, and a mask counts as 0
      and 1. The option `dim` works along one axis, which `keep = true` leaves with extent 1.]],
    example = [[
local array = ts.array { 3, 1, 2 }
print(array:NAME())]],
  },
  {
    each = "std",
    usage = { "ts.NAME(a, options)", "array:NAME(options)" },
    text = [[The sample standard deviation, which divides by n - 1. The option `dim` works along one axis, which
      `keep = true` leaves with extent 1.]],
    example = [[
local array = ts.array { 3, 1, 2 }
print(array:NAME())]],
  },
  {
    each = "norm",
    usage = { "ts.NAME(a, options)", "array:NAME(options)" },
    text = [[The Euclidean or Frobenius norm. The option `dim` works along one axis, which `keep = true` leaves
      with extent 1.]],
    example = [[
local array = ts.array { 3, 1, 2 }
print(array:NAME())]],
  },
  {
    each = "argmin argmax",
    usage = { "ts.NAME(a, options)", "array:NAME(options)" },
    text = [[The position of the first least or greatest element. The option `dim` works along one axis, which
      `keep = true` leaves with extent 1.]],
    example = [[
local array = ts.array { 3, 1, 2 }
print(array:NAME())]],
  },
  {
    each = "any all",
    usage = { "ts.NAME(a, options)", "array:NAME(options)" },
    text = [[Whether any or all of a mask's elements are true. The option `dim` works along one axis, which `keep
      = true` leaves with extent 1.]],
    example = [[
local array = ts.gt(ts.array { 3, 1, 2 }, 2)
print(array:NAME())]],
  },
  {
    usage = { "ts.quantile(a, q)", "array:quantile(q)" },
    text = [[The quantile, by linear interpolation between the sorted values. A list of probabilities gives an
      array.]],
    example = [[
local array = ts.array { 3, 1, 2 }
print(array:quantile { 0.25, 0.5 })]],
  },
  {
    usage = { "ts.dot(a, b)", "array:dot(b)" },
    text = [[The sum of conj(a) * b, for arrays of one shape.]],
    example = [[
local array = ts.array { 3, 1, 2 }
print(array:dot(array))]],
  },
  {
    usage = "ts.reduce(op, a, options)",
    text = [[Combines the elements by "+", "*", "min", "max" or a function of two values, which is compiled.
      Options: `init`, `dim` and `keep`.]],
    example = [[print(ts.reduce("+", ts.ones { 2, 3 }, { dim = 2 }))]],
  },
  {
    usage = "ts.accumulate(op, a, options)",
    text = [[The running results of `ts.reduce` along the axis `dim`, 1 by default.]],
    example = [[print(ts.accumulate("+", ts.array { 1, 2, 3 }))]],
  },
  {
    usage = { "ts.findfirst(mask)", "ts.findfirst(f, a)" },
    text = [[The first position, in column-major order, that a mask marks or where f is true; nil if there is
      none.]],
    example = [[print(ts.findfirst(ts.gt(ts.array { 1, 5, 9 }, 2)))]],
  },
  {
    each = "sort argsort",
    usage = "ts.NAME(a, options)",
    text = [[A sorted copy, or the indices that would sort the array. Options: `dim` and `descending`.]],
    example = [[print(ts.NAME(ts.array { 30, 10, 20 }, { descending = true }))]],
  },
  {
    usage = "ts.softmax(a, options)",
    text = [[exp(a) divided by its sum, without overflow. Option: `dim`.]],
    example = [[print(ts.softmax(ts.array { 1000, 1001 }))]],
  },
  {
    each = "fft ifft",
    usage = "ts.NAME(a, options)",
    text = [[The discrete Fourier transform, or its inverse, which divides by the length. Both need FFTW. Option:
      `dim`.]],
    example = [[print(ts.NAME(ts.array { 1, 0, 0, 0 }))]],
  },
}
