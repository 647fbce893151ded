-- Holds the arrays' vector loops against plain Lua, at lengths on both sides of their blocks. array_loops_spec.lua
-- runs it for each instruction set.
local list_of = require("tessera.tables").list_of
local ts = require("tessera")

math.randomseed(11)
local random, NAN, INF = math.random, 0 / 0, math.huge
local LENGTHS = { 1, 7, 8, 9, 31, 33, 64, 65, 129, 255, 257, 1023, 1025, 3001, 9001 }

local function pick(list) return list[random(#list)] end

local function vector(dtype, n, draw) return ts.array(list_of(n, draw), { dtype = dtype }) end

local function expect(what, wanted, found, tolerance)
  if wanted == found or wanted ~= wanted and found ~= found then return end
  if tolerance and math.abs(wanted - found) <= tolerance * math.abs(wanted) then return end
  error(("%s: expected %s, found %s"):format(what, wanted, found), 2)
end

local function expect_all(what, wanted, found, tolerance)
  found = found:totable()
  expect(what, #wanted, #found)
  for i, value in ipairs(wanted) do
    expect(what, value, found[i], tolerance)
  end
end

local function real() return random(50) == 1 and pick({ 0.0, -0.0, INF, -INF, NAN }) or (random() - 0.5) * 1e3 end

local DRAWS = {
  { "f64", real },
  { "f32", real },
  { "f64", function() return random() - 0.5 end },
  { "f32", function(i) return i % 5 end },
  { "i64", function() return random(4) == 1 and pick({ math.mininteger, math.maxinteger }) or random(0) end },
  { "i32", function() return pick({ -(1 << 31), (1 << 31) - 1, random(-1000, 1000) }) end },
  { "u8", function() return random(0, 255) end },
}

local function check_order(dtype, n, draw)
  local a, descending = vector(dtype, n, draw), random(2) == 1
  local values, numbers, least, most, first_nan = a:totable(), {}, 1, 1, nil
  for i, x in ipairs(values) do
    first_nan = first_nan or x ~= x and i or nil
    least, most = x < values[least] and i or least, x > values[most] and i or most
    if x == x then numbers[#numbers + 1] = x end
  end
  expect("argmin", first_nan or least, a:argmin())
  expect("argmax", first_nan or most, a:argmax())
  expect("min", values[first_nan or least], a:min())
  expect("max", values[first_nan or most], a:max())
  expect_all("argmax of columns", { a:argmax(), a:argmax() }, ts.zeros({ n, 2 }, { like = a }):assign(a):argmax(1))
  if n < 1100 then
    local rows = ts.zeros({ 19, n }, { like = a }):assign(a:reshape({ 1, n }))
    expect_all("argmin of rows", list_of(19, function() return first_nan or least end), rows:argmin(2))
    expect_all("argmax of rows", list_of(19, function() return first_nan or most end), rows:argmax(2))
  end
  table.sort(numbers, descending and function(x, y) return x > y end or nil)
  expect_all("sort", list_of(n, function(i) return numbers[i] or NAN end), ts.sort(a, { descending = descending }))
end

-- One value stands out, at each edge of a block, strip or part in turn.
local function check_lone_extreme(dtype, n)
  for _, place in ipairs({ 1, 2, n // 2 + 1, n - n % 1024, n - n % 8192 + 1, n - 1, n }) do
    local a = ts.full({ n, 2 }, 9, { dtype = dtype })
    place = math.max(1, math.min(place, n))
    a[place][2], a[n][2] = 200, 200
    expect("a lone max", 200, a:max())
    expect("a lone argmax", n + place, a:argmax())
    expect_all("lone argmaxes", { 1, place }, a:argmax(1))
    expect("a sum", 18 * n + (place == n and 191 or 382), a:sum())
  end
end

local function check_zeros(n, descending)
  local a, signed = vector("f64", n, function() return pick({ 0.0, -0.0, -0.0, 1.0, -1.0 }) end), {}
  for i, x in ipairs(a:totable()) do
    signed[i] = x == 0 and 1e-9 / (1 / x < 0 and -1 or 1) or x
  end
  table.sort(signed, descending and function(x, y) return x > y end or nil)
  expect_all("the signs of sorted zeros", list_of(n, function(i) return signed[i] < 0 end),
    ts.lt(1 / ts.sort(a, { descending = descending }), 0))
end

local function check_division(dtype, n, draw)
  local a, b = vector(dtype, n, draw), vector(dtype, n, function()
    local y = draw()
    return y == 0 and 3 or y
  end)
  expect_all("//", list_of(n, function(i) return a[i] // b[i] end), a // b)
  expect_all("%", list_of(n, function(i) return a[i] % b[i] end), a % b)
end

local function check_functions(n)
  local a = vector("f64", n, real)
  expect_all("^ 0.5", list_of(n, function(i) return a[i] ^ 0.5 end), a ^ 0.5, 3e-16)
  expect_all("^ 3", list_of(n, function(i) return a[i] ^ 3 end), a ^ 3, 5e-16)
  local powers = list_of(n, function() return random(0, 10) end)
  for _, dtype in ipairs({ "f64", "f32" }) do
    expect_all("log10", powers, ts.log10(vector(dtype, n, function(i) return 10.0 ^ powers[i] end)))
  end
  expect_all("log10", list_of(n, function(i) return math.log(a[i], 10) end), ts.log10(a), 1e-15)
  local scales = vector("f64", n, function() return pick({ 1, 1, 1, 0, 0x1p-600, 0x1p600, INF }) end)
  expect_all("abs", (5 * scales):totable(), ts.abs(ts.complex(3 * scales, -4 * scales)))
end

local EDGES = { 0.0, -0.0, 1, -1, 0.5, 1e-310, 0x1p-1022, 19.1, 707.9, -708.5, 710, -745, -747, 1e308, INF, -INF, NAN }
local SCALES = { 1e-5, 0.4, 2, 30, 720 }

-- Within so many units in the last place of libm's, which Lua's numbers use, and with its zeros' signs.
local function expect_close(what, wanted, found, units, bits)
  local unit = 2.0 ^ (math.floor(math.log(math.abs(wanted), 2)) + 1 - bits)
  if wanted ~= found and math.abs(wanted - found) <= units * unit and unit < INF then return end
  expect(what, wanted, found)
  expect(what, 1 / wanted, 1 / found)
end

local function check_elementary(n)
  local function draw() return random(20) == 1 and pick(EDGES) or (2 * random() - 1) * pick(SCALES) end
  local x, y, f = vector("f64", n, draw), vector("f64", n, draw), vector("f32", n, draw)
  local whole, near_one = ts.round(y), 1 + x / 1000
  local exp, sinh, tanh, narrow_exp, narrow_tanh = ts.exp(x), ts.sinh(x), ts.tanh(x), ts.exp(f), ts.tanh(f)
  for i = 1, n do
    expect_close("exp", math.exp(x[i]), exp[i], 4, 53)
    expect_close("exp of f32", ts.array({ math.exp(f[i]) }, { dtype = "f32" })[1], narrow_exp[i], 4, 24)
    expect_close("sinh", ts.sinh(x[i]), sinh[i], 4, 53)
    expect_close("tanh", ts.tanh(x[i]), tanh[i], 4, 53)
    expect_close("tanh of f32", ts.tanh(f[i]), narrow_tanh[i], 3, 24)
  end
  for _, pair in ipairs({ { x, y }, { x, whole }, { near_one, y } }) do
    for i, power in ipairs(pair[1] ^ pair[2]) do
      expect_close("^", pair[1][i] ^ pair[2][i], power, 1, 53)
    end
  end
end

local function check_powers_of_edges()
  for _, y in ipairs({ 0x1p-1074, -0x1p-1074, 3, -3, 2 ^ 53 - 1, 2 ^ 53, table.unpack(EDGES) }) do
    for i, power in ipairs(ts.array(EDGES) ^ ts.full(#EDGES, y)) do
      expect_close("^ of edges", EDGES[i] ^ y, power, 1, 53)
    end
  end
end

-- A loop that doubts a quick result needs the operand again, after it has written over it.
local function check_in_place()
  local x = vector("f64", 40001, function(i) return i % 7 == 0 and 0x1p-1070 or i * i end)
  local wanted = list_of(#x, function(i) return i % 7 == 0 and 0x1p-535 or i end)
  expect_all("^ in place", wanted, x:assign(x ^ ts.full(#x, 0.5)))
end

local function check_exact_powers()
  for base = 2, 300 do
    local powers = { 1 }
    while powers[#powers] * base < 1 << 53 do
      table.insert(powers, powers[#powers] * base)
    end
    expect_all("a whole power", powers, base ^ ts.linspace(0, #powers - 1, #powers))
    expect_all("a whole root", { base }, ts.array({ base ^ 4 }) ^ 0.25)
  end
end

local function check_bytes_by_number()
  local bytes = vector("u8", 301, function(i) return i % 256 end)
  for y = 1, 256 do
    expect_all("//", list_of(#bytes, function(i) return i % 256 // y end), bytes // y)
    expect_all("%", list_of(#bytes, function(i) return i % 256 % y end), bytes % y)
  end
end

-- Philox 4x64 with 10 rounds, as Salmon, Moraes, Dror and Shaw (2011) define it.
local function philox(seed, stream, counter)
  local function high(x, y)
    local a, b, c, d = x >> 32, x & 0xffffffff, y >> 32, y & 0xffffffff
    local middle = a * d + (b * d >> 32)
    return a * c + (middle >> 32) + (b * c + (middle & 0xffffffff) >> 32)
  end
  local M, N, a, b, c, d = 0xd2e7470ee14c6c93, 0xca5a826395121157, counter, 0, 0, 0
  for _ = 1, 10 do
    a, b, c, d = high(N, c) ~ b ~ seed, N * c, high(M, a) ~ d ~ stream, M * a
    seed, stream = seed + 0x9e3779b97f4a7c15, stream + 0xbb67ae8584caa73b
  end
  return { a, b, c, d }
end

local function check_random(n)
  local seed = random(0)
  local function uniform(stream, i) return ((philox(seed, stream, i // 4)[i % 4 + 1] >> 12) + 0.5) * 2 ^ -52 end
  local function normal(i)
    local radius, angle = math.sqrt(-2 * math.log(uniform(1, i & ~1))), 2 * math.pi * uniform(1, i | 1)
    return radius * (i % 2 == 0 and math.cos or math.sin)(angle)
  end
  expect_all("rand", list_of(n, function(i) return uniform(0, i - 1) end), ts.rand(n, { seed = seed }))
  expect_all("randn", list_of(n, function(i) return normal(i - 1) end), ts.randn(n, { seed = seed }))
end

local function check_products(n)
  local function whole() return random(-99, 99) end
  local a, b, c, d = vector("f64", n, whole), vector("f64", n, whole), vector("f64", n, whole), vector("f64", n, whole)
  local re, im, plain = 0, 0, 0
  for i = 1, n do
    re, im, plain = re + a[i] * c[i] + b[i] * d[i], im + a[i] * d[i] - b[i] * c[i], plain + a[i] * c[i]
  end
  expect("dot", ts.complex(re, im), ts.dot(ts.complex(a, b), ts.complex(c, d)))
  expect("dot", plain, ts.dot(a, c))
  expect("dot", plain, ts.dot(a:astype("f32"), c:astype("f32")))
  expect("dot", plain, ts.dot(a:astype("i32"), c:astype("f32")))
  local product = ts.complex(a, b) * ts.complex(c, d)
  expect_all("*", list_of(n, function(i) return a[i] * c[i] - b[i] * d[i] end), ts.real(product))
  expect_all("*", list_of(n, function(i) return a[i] * d[i] + b[i] * c[i] end), ts.imag(product))
end

-- Each product is rounded by itself, as in Lua, and C's rules keep an infinity among NaNs.
local function check_complex_products(n)
  local function part() return random() - 0.5 end
  local a, b, c, d = vector("f64", n, part), vector("f64", n, part), vector("f64", n, part), vector("f64", n, part)
  local z, w = ts.complex(a, b):copy(), ts.complex(c, d):copy()
  expect_all("*", list_of(n, function(i) return a[i] * c[i] - b[i] * d[i] end), ts.real(z * w))
  expect_all("*", list_of(n, function(i) return a[i] * d[i] + b[i] * c[i] end), ts.imag(z * w))
  expect_all("^ 2", list_of(n, function(i) return a[i] * a[i] - b[i] * b[i] end), ts.real(z ^ 2))
  expect("z conj(z)", 0, ts.imag(z * ts.conj(z)):norm())
  local place = random(n)
  z[place], w[place] = ts.complex(INF, NAN), ts.complex(2, 3)
  expect_all("an infinite product", list_of(n, function(i) return i == place and INF or a[i] * c[i] - b[i] * d[i] end),
    ts.real(z:assign(z * w)))
end

-- Single numbers are divided by C's own operator.
local function check_complex_quotients(n)
  local function part()
    if random(30) == 1 then return pick(EDGES) end
    return (random() - 0.5) * (random(4) == 1 and 0 or pick(SCALES))
  end
  local z = ts.complex(vector("f64", n, part), vector("f64", n, part))
  local w = ts.complex(vector("f64", n, part), vector("f64", n, part))
  for i, found in ipairs(z / w) do
    local wanted = z[i] / w[i]
    expect_close("/ of complex numbers", wanted.re, found.re, 0, 53)
    expect_close("/ of complex numbers", wanted.im, found.im, 0, 53)
  end
  expect("an exact quotient", ts.complex(3, -2), (ts.full(n, ts.complex(14, 8)) / ts.complex(2, 4))[n])
end

local function check_take(n)
  for _, dtype in ipairs({ "f64", "f32", "f16", "u8", "c128" }) do
    local share, wanted, places = pick({ 0.02, 0.2, 0.5, 0.98, 1 }), {}, {}
    local marks = list_of(n, function() return random() < share end)
    for i, marked in ipairs(marks) do
      if marked then wanted[#wanted + 1], places[#places + 1] = i % 251, i end
    end
    local a, mask = vector(dtype, n, function(i) return i % 251 end), ts.array(marks)
    expect_all("take", wanted, ts.real(a:take(mask)))
    expect_all("take from a list", places, ts.array(ts.take(list_of(n, math.tointeger), mask)))
  end
end

local function check_overflow(n)
  local function refused(text, dtype, x, y, operate)
    local a, b, place = ts.ones(n, { dtype = dtype }), ts.ones(n, { dtype = dtype }), random(n)
    a[place], b[place] = x, y
    local _, message = pcall(operate, a, b)
    expect("the error", text, tostring(message):sub(-#text))
  end
  refused("2147483648 does not fit in i32", "i32", (1 << 31) - 1, 1, function(a, b) return a + b end)
  refused("4294967296 does not fit in i32", "i32", 1 << 16, 1 << 16, function(a, b) return a * b end)
  refused("2147483648 does not fit in i32", "i32", -(1 << 31), -1, function(a, b) return a // b end)
  refused("-2147483649 does not fit in i32", "i32", -(1 << 31), -1, function(a, b) return a + b end)
  refused("2147483648 does not fit in i32", "i32", 0, -(1 << 31), function(a, b) return a - b end)
  refused("-1 does not fit in u8", "u8", 4, 5, function(a, b) return a - b end)
  refused("divided by zero", "u8", 4, 0, function(a, b) return a % b end)
  local function to(dtype)
    return function(a) return a:astype(dtype) end
  end
  refused("2147483648 does not fit in i32", "f64", 2147483648.5, 0, to("i32"))
  refused("-2147483649 does not fit in i32", "f64", -2147483649, 0, to("i32"))
  refused("NaN does not fit in i32", "f64", NAN, 0, to("i32"))
  refused("256 does not fit in u8", "f64", 256, 0, to("u8"))
  refused("-1 does not fit in u8", "f64", -1, 0, to("u8"))
  for dtype, ends in pairs({ i32 = { -2147483648.9, 2147483647.9 }, u8 = { -0.9, 255.9 } }) do
    local reals = vector("f64", n, function(i) return ends[i % 5] or 200 * random() end)
    expect_all("astype", list_of(n, function(i) return (math.modf(reals[i])) end), reals:astype(dtype))
  end
  local bytes = ts.full(n, 200, { dtype = "u8" })
  expect("a number beyond the type", n, ts.lt(bytes, 300):sum())
  expect("a number beyond the type", 100 * n, (300 - bytes):sum())
end

local function check_transposed(rows, dtype)
  local columns = 3000 // rows + 5
  local m = ts.fromfunction({ rows + 1, columns }, function(i, j) return i * 4096 + j end, { dtype = dtype })
  local part = m:view({ 2, rows + 1 }, { columns, 1, -1 })
  local copy, wide = part:transpose():copy(), part:transpose():astype("c128")
  local written = ts.zeros({ rows, columns }, { dtype = dtype })
  written:transpose():assign(copy)
  for i = 1, rows do
    for j = 1, columns do
      local wanted = (i + 1) * 4096 + columns + 1 - j
      expect("a transposed copy", wanted, ts.real(copy[j][i]))
      expect("a transposed conversion", wanted, wide[j][i].re)
      expect("a transposed write", wanted, ts.real(written[i][j]))
    end
  end
end

-- Columns of every length that is moved in its own way.
local function check_broadcast(rows)
  local columns = 5000 // rows + 2
  local m = ts.fromfunction({ rows, columns }, function(i, j) return i * i - j end)
  local found = (m + m:view({}, 1)) * m:view(1):transpose()
  local running = { ts.accumulate("+", m), ts.accumulate("+", m, 2) }
  local sums, lowest = m:transpose():sum(1), m:argmin(2)
  for i = 1, rows do
    for j = 1, columns do
      expect("broadcast", (2 * i * i - j - 1) * (1 - j), found[i][j])
      expect("accumulate", i * (i + 1) * (2 * i + 1) // 6 - i * j, running[1][i][j])
      expect("accumulate", i * i * j - j * (j + 1) // 2, running[2][i][j])
    end
    expect("sum", running[2][i][columns], sums[i])
    expect("argmin", columns, lowest[i])
  end
end

for _, n in ipairs(LENGTHS) do
  for _, draw in ipairs(DRAWS) do
    check_order(draw[1], n, draw[2])
  end
  check_division("i64", n, function() return random(0) // (1 << pick({ 0, 12, 13, 14, 40, 60 })) end)
  check_division("i32", n, function() return random(1 - (1 << 31), (1 << 31) - 1) // (1 << random(0, 30)) end)
  check_division("u8", n, function() return random(0, 255) end)
  check_division("f64", n, function() return pick({ 1, 0.1, 0.1, 1e15, 1e-310, INF, real() }) * random(-40, 40) end)
  check_zeros(n, false)
  check_zeros(n, true)
  check_functions(n)
  check_elementary(n)
  check_random(n)
  check_products(n)
  check_complex_products(n)
  check_complex_quotients(n)
  check_take(n)
  check_overflow(n)
end
check_order("f32", 140001, real)
check_order("f64", 140001, real)
for _, dtype in ipairs({ "f64", "f32", "i64", "i32", "u8" }) do
  for _, n in ipairs({ 5, 37, 300, 8193, 70001 }) do
    check_lone_extreme(dtype, n)
  end
end
for _, rows in ipairs({ 2, 3, 16, 17, 130, 700, 1100, 4500 }) do
  check_broadcast(rows)
end
for _, rows in ipairs({ 1, 3, 4, 7, 33, 1001 }) do
  check_transposed(rows, "i64")
  check_transposed(rows, "f32")
  check_transposed(rows, "c128")
end
check_powers_of_edges()
check_in_place()
check_exact_powers()
check_bytes_by_number()
expect("Random123's known answer", 0x16554d9eca36314c, philox(0, 0, 0)[1])
print("agrees")
