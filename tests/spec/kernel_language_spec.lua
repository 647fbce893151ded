local ts = require("tessera")
local support = require("kernel_support")
local agrees, blames, typed, zeros = support.agrees, support.blames, support.typed, support.zeros

local MAX, MIN, NAN, INF = math.maxinteger, math.mininteger, 0 / 0, math.huge
local INTEGERS = { 0, 1, -1, 2, -2, 7, -7, 63, 64, -64, 65, 1 << 31, (1 << 53) + 1, MAX - 1, MAX, MIN + 1, MIN }
local DIVISORS = { 1, -1, 2, -2, 3, -3, 1 << 32, MAX, MIN }
local FLOATS = { 0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, -2.5, 7.0, 0.1, 2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63, 1e300, 5e-324,
  INF, -INF, NAN }
local SMALL = { -7, -3, -1, 0, 1, 2, 5, 12 }
local HALVES = { -3.5, -2.0, -0.5, 0.0, 0.5, 1.0, 2.5, 6.0 }
local BOOLEANS = { false, true }
local lua_assert = load("return assert")() -- Busted replaces the name

describe("a kernel's arithmetic", function()
  it("wraps integers #device", function()
    agrees(function(a, b) return a + b, a - b, a * b, -a, a + 1 > a, a - 1, a * 2 // 2, math.abs(a) end, INTEGERS,
      INTEGERS)
  end)

  it("rounds integer // and % down, and math.fmod towards zero #device", function()
    agrees(function(a, b) return a // b, a % b, math.fmod(a, b) end, INTEGERS, DIVISORS)
    agrees(function(a) return a // 2, a % 2, a // -4, a % -4, a // 7, a % 7, a // -1, a % -1, a % 1 end, INTEGERS)
  end)

  it("does the same for floats, with zeros, infinities and NaN", function()
    agrees(function(a, b) return a + b, a - b, a * b, a / b, a // b, a % b, math.fmod(a, b), 1 / -a end, FLOATS, FLOATS)
    agrees(function(a) return a % 1, a % -2.5, a // 1, a // 0, a * 0, a - a, 1 / (a + 0) end, FLOATS)
  end)

  it("gives floats from / and ^, and from mixed operands", function()
    agrees(function(a, b) return a / b, a ^ b, 2 ^ b, a ^ 2, a ^ -1, a ^ 0.5, a ^ 3 end, SMALL, SMALL, 1e-15)
    agrees(function(a, b) return a ^ b, a ^ 0.5, a ^ 0, a ^ 2 end, FLOATS, FLOATS, 1e-14)
    agrees(function(a, b) return a + b, b - a, a * b, a // b, a % b, b % 3 end, INTEGERS, HALVES)
  end)

  it("shifts logically, by any amount", function()
    agrees(function(a, b) return a << b, a >> b, a & b, a | b, a ~ b, ~a end, INTEGERS, INTEGERS)
    agrees(function(a) return a << 1, a >> 1, a << -3, a >> 64, a << 63, 1 << a, -1 >> a, a & 0xff end, INTEGERS)
    agrees(function(a, b) return a & b, a << 2 end, { 3.0, -8.0, 2.0 ^ 53 }, SMALL)
  end)

  it("keeps the order of a constant and a variable", function()
    agrees(function(a, b)
      return a - 1, 1 - a, a - 128, a + 129, a - 1000000, 10 // (a | 1), 10 % (a | 1), 3 / b, 2.5 - b, b - 1, 2 ^ a
    end, SMALL, HALVES)
    agrees(function(a, b)
      return a < 2, 2 < a, a <= 2, 2 <= a, a == 2, a ~= 2.0, b > 1, 1 >= b, b == 1, b < 1.0, a < 1.5, a == 1000
    end, SMALL, FLOATS)
  end)

  local function comparisons(a, b)
    return a < b, a <= b, a > b, a >= b, a == b, a ~= b, not (a < b), not (a >= b) -- luacheck: ignore 581
  end

  it("compares integers with floats exactly, and NaN with nothing #device", function()
    agrees(comparisons, INTEGERS, INTEGERS)
    agrees(comparisons, INTEGERS, FLOATS)
    agrees(comparisons, FLOATS, INTEGERS)
    agrees(comparisons, FLOATS, FLOATS)
  end)

  it("takes 0 as true, and returns operands from and and or", function()
    agrees(function(a, b)
      return a and 5, a or 5, not a, b and a or -1, not b, b and a > 0, b or a > 0, b == (a > 0), a == b, nil or a
    end, SMALL, BOOLEANS)
    agrees(function(a, b) return a and b, a or b, a == b, a ~= b, not a and not b end, BOOLEANS, BOOLEANS)
    agrees(function(a, b) return b ~= 0 and a // b or 0, b == 0 or a % b == 0 end, SMALL, SMALL)
  end)

  it("does not cut a float to its variable's first type", function()
    agrees(function(n, step)
      local sum, either, reused = 0, 1, n
      for _ = 1, n do
        sum = sum + step
      end
      if n > 1 then either = 0.25 end
      reused = reused / 2
      return sum + 0.0, either + 0.0, reused
    end, SMALL, HALVES)
  end)

  it("reuses a register for another kind", function()
    agrees(function(a, b)
      local total = 0.0
      do
        local flag = a > b
        if flag then total = 1.0 end
      end
      do
        local whole = a << 2
        total = total + whole
      end
      local half = b / 2
      return total + half
    end, SMALL, HALVES)
  end)

  it("has the math library", function()
    agrees(function(a, b)
      local whole, part = math.modf(a)
      return math.floor(a) << 1, math.ceil(a) << 1, math.abs(a), whole + 0.0, part, math.min(a, b, 1.0), math.max(a, b),
        math.tointeger(a // 1), math.type(a) == "float", math.pi * a, a < math.huge
    end, HALVES, HALVES)
    agrees(function(a, b)
      return math.min(a, b), math.max(a, b, 3), math.floor(a), math.ceil(a), math.ult(a, b), a == math.maxinteger,
        math.type(a) == "integer"
    end, INTEGERS, INTEGERS)
    agrees(function(a, b) return math.min(a, b), math.max(a, b) end, FLOATS, FLOATS)
    agrees(function(a, b)
      return math.sqrt(a), math.exp(a), math.log(a), math.log(a, 2), math.log(a, 10), math.log(a, 3), math.sin(a),
        math.cos(a), math.sin(a) * math.cos(a), math.tan(a), math.asin(a), math.acos(a), math.atan(a), math.atan(a, b),
        math.deg(a), math.rad(a)
    end, { -3.5, -0.5, 0.0, 0.1, 1.0, 8.0, 700.0, INF, -INF, NAN }, HALVES, 1e-14)
  end)

  it("has Tessera's functions of one element", function()
    agrees(function(a, b)
      return ts.erf(a), ts.erfc(a), ts.tanh(a), ts.sinh(a), ts.cosh(a), ts.log1p(a), ts.expm1(a), ts.log2(a),
        ts.hypot(a, b), ts.atan2(a, b), ts.round(a), ts.trunc(a), ts.minimum(a, b), ts.maximum(a, b), ts.isnan(a),
        ts.isfinite(a)
    end, { -2.5, -0.5, 0.0, 1e-9, 1.5, INF, NAN }, { 0.5, -2.0, NAN }, 1e-14)
  end)

  it("has complex numbers", function()
    agrees(function(a, b)
      local z = ts.complex(a, b)
      local w = (z * z - 2) / (ts.conj(z) + ts.complex(0.25, 1)) + ts.exp(-z)
      return w.re, w.im, ts.abs(z), ts.real(3 * z), ts.imag(z - a), z == ts.complex(b, a)
    end, HALVES, HALVES, 1e-13)
  end)

  it("raises Lua's errors, with the line", function()
    local n, x, out = typed("i64", { 3, 0 }), ts.array { 2, 2.5 }, zeros("i64", 2)
    blames("zero|n//0", function()
      ts.parallel_for(2, function(i)
        out[i] = 7 // n[i] -- blamed
      end)
    end)
    blames("zero|n%%0|n%0", function()
      ts.parallel_for(2, function(i)
        out[i] = 7 % n[i] -- blamed
      end)
    end)
    blames("integer", function()
      ts.parallel_for(2, function(i)
        out[i] = x[i] | 1 -- blamed
      end)
    end)
    blames("step", function()
      ts.parallel_for(2, function(i)
        for k = 1, 5, n[i] do out[i] = k end -- blamed
      end)
    end)
    blames('100% "bad" \\ */ \n', function()
      ts.parallel_for(2, function(i)
        if n[i] == 0 then error('100% "bad" \\ */ \n') end -- blamed
      end)
    end)
    assert.error_matches(function()
      ts.parallel_for(2, function(i) lua_assert(n[i] > 0, "not positive") end)
    end, "not positive")
  end)
end)

describe("a kernel's control flow", function()
  it("branches", function()
    agrees(function(a, b)
      local class
      if a < 0 and b < 0 then
        class = 1
      elseif a == 0 or not (b > 0) then -- luacheck: ignore 581
        if a > b then return -1 end
        class = 2
      else
        class = 3
      end
      return class
    end, SMALL, FLOATS)
  end)

  it("reads a loop's bounds once, and counts in integers if the start and step are", function()
    agrees(function(a, b)
      local limit, steps, bits, down, last = a, 0, 0, 0, 0
      for k = 1, limit do
        limit, steps = limit + 1, steps + 1
        k = k * 2 -- a copy, which the loop does not see
        last = k
      end
      for k = -1, b + 0.4 do
        bits = bits * 3 ~ k
      end
      for k = a, b, -2 do
        down = down * 5 ~ k
      end
      return steps, bits, down, last
    end, SMALL, HALVES)
  end)

  it("loops by any step, and up to the largest integer", function()
    agrees(function(a, step)
      local trace, top, bottom = 0, 0, 0
      for k = a, -a, step do
        trace = trace * 31 + k
      end
      for _ = MAX - 3, MAX, step do
        top = top + 1
      end
      for _ = MIN + 3, MIN, step do
        bottom = bottom + 1
      end
      return trace, top, bottom
    end, SMALL, DIVISORS)
    agrees(function(a)
      for k = 1, math.huge do
        if k * k > a then return k end
      end
      return 0
    end, SMALL)
  end)

  it("loops by ones between bounds that differ in each iteration, at both ends of the integers #device", function()
    agrees(function(a, length)
      local trace, limit = 0, a + length
      for k = a, a > 0 and limit < -9 and MAX or a < 0 and limit > 99 and MIN or limit do
        trace = trace * 31 + k
      end
      return trace
    end, { MIN, MIN + 2, -3, 0, 5, MAX - 2, MAX }, SMALL)
  end)

  it("takes a rounded float as an integer, down to the least one #device", function()
    agrees(function(x) return math.floor(x) | 0, math.ceil(x) - 1 end, { -2.0 ^ 63, -2.5, -0.5, -0.0, 2.0 ^ 63 - 1024 })
    for _, x in ipairs({ 2.0 ^ 63, -2.0 ^ 63 - 2048, INF, NAN }) do
      assert.error_matches(function()
        ts.parallel_reduce(1, function(i, xs) return math.floor(xs[i]) | 0 end, ts.array({ x }))
      end, "has no integer representation")
    end
  end)

  it("loops over floats by repeated addition", function()
    agrees(function(first, step)
      local count, last = 0, 0.0
      for x = first, 1, step do
        count, last = count + 1, x
      end
      return count, last
    end, HALVES, { 0.1, 0.25, -0.3, 7.0 })
  end)

  it("has while, repeat, break and goto", function()
    agrees(function(n, limit)
      local steps, odd, pairs_seen = 0, 0, 0
      while n ~= 1 do
        n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1
        if steps > 100 then break end
      end
      local k = 0
      repeat
        k = k + 1
        local done = k >= limit
      until done
      for p = 1, 6 do
        if p % 2 == 0 then goto continue end
        odd = odd + p
        for q = 1, p do
          if p * q > limit then goto finished end
          pairs_seen = pairs_seen + 1
        end
        ::continue::
      end
      ::finished::
      k = k * 2
      if k < 50 then goto finished end
      return steps, odd, pairs_seen, k
    end, { 1, 6, 7, 27 }, SMALL)
  end)

  it("assigns several variables at once around a loop", function()
    agrees(function(n)
      local a, b, c = 0, 1, 2
      for _ = 1, n do
        a, b, c = b, c, a
      end
      return a, b, c
    end, SMALL)
  end)
end)

describe("a kernel's calls", function()
  local function divide(a, b) return a // b, a % b end
  local function count(...) return select("#", ...) end
  local function sum(first, ...)
    if select("#", ...) == 0 then return first end
    return first + sum(...)
  end
  local function scaled(x, by) return x * (by or 10) end
  local function power(x, n) return n == 0 and 1 or x * power(x, n - 1) end

  it("pass several results and varargs", function()
    agrees(function(a, b)
      local q, r, none = divide(a, b)
      return q, r, none == nil, sum(a, divide(a, b)), sum(divide(a, b), 1), count(), count(nil, nil),
        count((divide(a, b))), (select(2, divide(a, b))), (select(-1, a, b)), sum(table.unpack({ a, b, 3 }))
    end, SMALL, { 2, -3 })
  end)

  it("take missing arguments, recursion that constants end, and tests of type", function()
    agrees(function(a, b)
      return scaled(a), scaled(b), scaled(a, b), power(a, 5), type(a) == "number", type(scaled) == "function"
    end, SMALL, HALVES)
  end)

  it("define closures that assign to their locals", function()
    local function twice(f, x) return f(f(x)) end
    local function counter()
      local total = 0
      return function(by)
        total = total + by
        return total
      end
    end
    agrees(function(a, b)
      local calls, first, second = 0, counter(), counter()
      local function shift(x)
        calls = calls + 1
        if x > 3 then return x - b end
        return x + b
      end
      for k = 1, a do
        first(shift(k))
      end
      local shifted = twice(shift, a)
      return shifted, calls, first(0), second(1)
    end, SMALL, SMALL)
  end)
end)

describe("a kernel's local tables", function()
  it("are vectors, with constant and computed indices #device", function()
    agrees(function(a, b)
      local v, weighted, total = { b, 2 * b, 0.0, 1.5 }, 0.0, 0.0
      local alias = v
      alias[3] = v[1] - v[4]
      v[a % 4 + 1] = 9.0
      for k, value in ipairs(v) do
        weighted = weighted + k * value
      end
      for k = #v, 1, -1 do
        total = total * 2 + v[k]
      end
      return weighted, total, v[(a + 1) % 4 + 1], #v
    end, SMALL, HALVES)
  end)

  it("are matrices and records, which helpers build and change", function()
    local function product(p, q)
      local r = { {}, {} }
      for i = 1, 2 do
        for j = 1, 2 do
          r[i][j] = p[i][1] * q[1][j] + p[i][2] * q[2][j]
        end
      end
      return r
    end
    local function move(point, by) point.x = point.x + by end
    agrees(function(a, b)
      local m, point, total = { { a, 1 }, { b, 2 } }, { x = a, y = b }, 0
      local cube = product(m, product(m, m))
      if a > b then move(point, 4) end
      for _ = 1, b do
        move(point, 1)
      end
      for _, value in pairs(point) do
        total = total + value
      end
      return cube[1][1], cube[1][2], cube[2][1], cube[a % 2 + 1][b % 2 + 1], point.x, total
    end, SMALL, SMALL)
  end)

  it("may be replaced in a branch or a loop", function()
    agrees(function(a, b)
      local v = a > b and { a, b } or { b, a }
      for _ = 1, a do
        v = { v[2], v[1] + v[2] }
      end
      return v[1], v[2]
    end, SMALL, SMALL)
  end)
end)
