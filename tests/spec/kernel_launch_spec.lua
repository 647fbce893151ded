local ts = require("tessera")
local refuses = require("refuses")
local shell = require("shell")
local support = require("kernel_support")
local blames, iota, list, typed, zeros = support.blames, support.iota, support.list, support.typed, support.zeros

local MAX, MIN = math.maxinteger, math.mininteger

support.on_each_device("a range", function()
  it("visits what Lua's for visits, once", function()
    local function visit(i, seen) seen[i + 21] = seen[i + 21] + 1 end
    local ranges = { { 1, 20 }, { 3, 7 }, { -20, 0 }, { 1, 20, 3 }, { 2, 20, 3 }, { 20, -20, -1 }, { 9, -4, -5 },
      { 4, 4 }, { 4, 4, -9 }, { 5, 4 }, { 4, 5, -1 }, { 1, 20, MAX }, { 1.0, 5.0, 2.0 } }
    for _, range in ipairs(ranges) do
      local seen, expected = zeros("i32", 41), list(41, function() return 0 end)
      for i = range[1], range[2], range[3] or 1 do
        visit(i, expected)
      end
      ts.parallel_for({ range }, visit, seen)
      assert.same(expected, seen:totable(), table.concat(range, " "))
    end
  end)

  it("reaches the ends of the integers #device", function()
    local function summary(range)
      return { ts.parallel_reduce({ range, op = { "+", "min", "max" } }, function(i) return 1, i, i end) }
    end
    assert.same({ 3, MAX - 2, MAX }, summary { MAX - 2, MAX })
    assert.same({ 3, MIN, MIN + 2 }, summary { MIN + 2, MIN, -1 })
    assert.same({ 3, MIN, MAX - 1 }, summary { MIN, MAX, MAX })
  end)

  it("covers a long vector and thin matrices", function()
    local x = ts.zeros(100003)
    ts.parallel_for(1e5 + 3, function(i) x[i] = x[i] + i end)
    assert.same(iota(#x):totable(), x:totable())
    for _, shape in ipairs({ { 1, 20011 }, { 20011, 1 }, { 3, 7001 }, { 151, 149 } }) do
      local m, rows = ts.zeros(shape), shape[1]
      ts.parallel_for({ shape[1], shape[2], sync = true }, function(i, j) m[i][j] = m[i][j] + i + (j - 1) * rows end)
      assert.same(iota(rows * shape[2]):totable(), m:reshape(rows * shape[2]):totable())
    end
  end)

  it("runs a stencil on long and short rows, wherever they start", function()
    for _, rows in ipairs({ 37, 1013 }) do
      local u, v = ts.fromfunction({ rows, 11 }, function(i, j) return i * i + 3 * j * j end), ts.zeros({ rows, 11 })
      ts.parallel_for({ { 2, rows - 1 }, { 2, 10 } }, function(i, j)
        v[i][j] = v[i][j] + u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4 * u[i][j]
      end)
      assert.same({ 8, 8 * 9 * (rows - 2) }, { v:max(), v:sum() })
    end
  end)

  it("sees its own write through another name for the array", function()
    local a, b = ts.zeros({ 1013, 3 }), ts.zeros({ 1013, 3 })
    ts.parallel_for({ 1013, 3 }, function(i, j, written, read)
      written[i][j] = 2.0
      b[i][j] = read[i][j] + read[i][j] * read[i][j]
    end, a, a)
    assert.same({ 6, 6 }, { b:min(), b:max() })
  end)

  it("has up to 6 dimensions, each with its own start and step", function()
    local cube, expected = ts.zeros { 4, 5, 6 }, ts.zeros { 4, 5, 6 }
    local function mark(i, j, k, a) a[i][j][k] = 100 * i + 10 * j + k end
    ts.parallel_for({ { 2, 3 }, { 5, 1, -2 }, 6 }, mark, cube)
    for k = 1, 6 do
      for j = 5, 1, -2 do
        mark(2, j, k, expected)
        mark(3, j, k, expected)
      end
    end
    assert.same(expected:totable(), cube:totable())
    local function digits(...)
      local number = 0
      for _, digit in ipairs({ ... }) do
        number = 10 * number + digit
      end
      return number
    end
    for rank = 4, 6 do
      local shape = { table.unpack({ 2, 3, 1, 2, 3, 2 }, 1, rank) }
      assert.equal(ts.fromfunction(shape, digits):sum(), ts.parallel_reduce(shape, digits))
    end
  end)

  it("runs nothing when any dimension is empty", function()
    local x = ts.zeros(1)
    ts.parallel_for(0, function(i) x[i + 5] = 1 end)
    ts.parallel_for({ 1 << 40, 0, 1 << 40 }, function(i) x[i] = 1 end)
    assert.equal(0, x[1])
  end)

  it("is refused when malformed", function()
    local cases = {
      { "a whole number or a table, not 2.5", 2.5 }, { "not NaN", 0 / 0 }, { 'not the string "3"', "3" },
      { "not an array", ts.zeros(3) }, { "negative count, -1", -1 }, { "dimension 2 is a negative count", { 2, -1 } },
      { "has no item 1", {} }, { "has no item 2", { 2, nil, 2 } }, { "not 7", { 1, 1, 1, 1, 1, 1, 1 } },
      { "{first, last} or", { { 1 } } }, { "{first, last} or", { { 1, 2, 3, 4 } } }, { "is zero", { { 1, 2, 0 } } },
      { "the last index", { { 1, 2.5 } } }, { "2^62", { 1 << 31, (1 << 31) + 1 } }, { "2^62", { { MIN, MAX } } },
      { "2^62", MAX }, { "did you mean 'group'", { 4, gruop = 2 } }, { "true or false", { 4, independent = 1 } },
      { "ts.parallel_reduce", { 4, op = "+" } }, { "ts.parallel_reduce", { 4, init = false } },
      { "at least 1", { 4, group = 0 } }, { "at most 1024", { 4, 4, group = { 32, 33 } } },
      { "each of the 2 dimensions", { 4, 4, group = { 2 } } },
    }
    for _, case in ipairs(cases) do
      refuses(case[1], ts.parallel_for, case[2], function() end)
    end
    refuses("function", ts.parallel_for, 3, "f")
  end)
end)

support.on_each_device("a reduction", function()
  local function element(i, a) return a[i] end

  it("has each named op", function()
    local x, n, mask = ts.array { 3, -1.5, 4, 2 }, typed("i64", { MAX, 2, -7 }), ts.array { true, false, true }
    local cases = { { x, "+", 7.5 }, { x, "*", -36.0 }, { x, "min", -1.5 }, { x, "max", 4.0 }, { n, "+", MAX - 5 },
      { n, "*", 14 }, { n, "min", -7 }, { n, "max", MAX }, { mask, "and", false }, { mask, "or", true },
      { mask:view({ 1, 1 }), "and", true }, { mask:view({ 2, 2 }), "or", false } }
    for _, case in ipairs(cases) do
      local result = ts.parallel_reduce({ #case[1], op = case[2] }, element, case[1])
      assert.same({ case[3], math.type(case[3]) }, { result, math.type(result) }, case[2])
    end
    assert.equal(ts.complex(10, -4), ts.parallel_reduce(4, function(i) return ts.complex(i, -1) end))
  end)

  it("spreads NaN through min and max", function()
    for _, place in ipairs({ 1, 777, 5000 }) do
      local x = iota(5000)
      x[place] = 0 / 0
      local low, high = ts.parallel_reduce({ #x, op = { "min", "max" } }, function(i) return x[i], x[i] end)
      assert.is_true(low ~= low and high ~= high)
    end
  end)

  it("keeps infinities and the sign of a zero through min and max", function()
    for _, value in ipairs({ 0.0, -0.0, math.huge, -math.huge }) do
      local x = ts.full(5003, value)
      local low, high = ts.parallel_reduce({ #x, op = { "min", "max" } }, function(i) return x[i], x[i] end)
      assert.same({ value, value, 1 / value, 1 / value }, { low, high, 1 / low, 1 / high })
    end
  end)

  it("counts init once", function()
    local n = 200000
    local function index(i) return i end
    assert.equal(n * (n + 1) // 2 + 1000, ts.parallel_reduce({ n, init = 1000 }, index))
    assert.equal(n * (n + 1) // 2 + 0.5, ts.parallel_reduce({ n, init = 0.5 }, index))
    assert.equal(n * (n + 1) // 2 + 7, ts.parallel_reduce({ n, init = 7, op = function(a, b) return a + b end }, index))
    assert.equal(3, ts.parallel_reduce({ n, init = 3, op = "*" }, function() return 1.0 end))
    assert.equal(-2, ts.parallel_reduce({ n, init = -2, op = "min" }, index))
    assert.is_false(ts.parallel_reduce({ n, init = false, op = "and" }, function(i) return i > 0 end))
  end)

  it("returns init, or the identity, for an empty range", function()
    local x = ts.zeros(0)
    for op, identity in pairs({ ["+"] = 0, ["*"] = 1, min = math.huge, max = -math.huge }) do
      assert.equal(identity, ts.parallel_reduce({ 0, op = op }, element, x))
    end
    assert.is_true(ts.parallel_reduce({ 0, op = "and" }, element, zeros("bool", 0)))
    assert.is_false(ts.parallel_reduce({ 0, op = "or" }, element, zeros("bool", 0)))
    assert.equal(42, ts.parallel_reduce({ { 5, 4 }, init = 42, op = math.max }, element, x))
    assert.same({ 1, 2.5 }, { ts.parallel_reduce({ 3, 0, init = { 1, 2.5 } }, function(i, j) return i, j / 2 end) })
  end)

  it("combines several values", function()
    local function three(i, j) return i * j, i - j, i / 2 end
    assert.same({ 60, -6, 12 }, { ts.parallel_reduce({ 3, 4 }, three) })
    assert.same({ 70, 4, 22 }, { ts.parallel_reduce({ 3, 4, init = 10 }, three) })
    local range = { 3, 4, op = { "+", "min", "max" }, init = { 1, 0, 0 } }
    assert.same({ 61, -3, 1.5 }, { ts.parallel_reduce(range, three) })
  end)

  it("finds the first of equal minima with a function", function()
    local x = ts.ones(60000)
    x[20001], x[20002], x[59000] = -1, -1, -1
    local function lower(a, i, b, j)
      if b < a then return b, j end
      return a, i
    end
    local range = { #x, op = lower, init = { math.huge, 0 } }
    assert.same({ -1, 20001 }, { ts.parallel_reduce(range, function(i) return x[i], i end) })
  end)

  it("keeps the order for a function that does not commute #device", function()
    local function compose(a, b, c, d) return a * c, b * c + d end -- x -> a x + b, and then x -> c x + d
    local function map(i, j) return 2 * (i + j) + 1, i * j end
    local a, b = 3, 5
    for j = 200, 1, -1 do
      for i = 1, 301 do
        a, b = compose(a, b, map(i, j))
      end
    end
    assert.same({ a, b }, { ts.parallel_reduce({ 301, { 200, 1, -1 }, op = compose, init = { 3, 5 } }, map) })
  end)

  it("applies a function that is not associative in sequence", function()
    local ops = {
      function(a, b) return a - b end,
      function(a, b) return a + b * b end,
      function(a, b) return (a + b) / 2 end,
      function(a, b) return b > 100 and a + 1 or a end,
    }
    for k, op in ipairs(ops) do
      local expected = 1.0
      for i = 1, 50000 do
        expected = op(expected, i % 128 + 0.0)
      end
      local result = ts.parallel_reduce({ 50000, op = op, init = 1.0 }, function(i) return i % 128 + 0.0 end)
      assert.equal(expected, result, "op " .. k)
    end
  end)

  it("sees its op's captured values change, and may write as it goes", function()
    local modulus
    local out = ts.zeros(1000)
    local function add(a, b) return (a + b) % modulus end
    for _, value in ipairs({ 1009, 9973 }) do
      modulus = value
      assert.equal(500500 % value, ts.parallel_reduce({ 1000, op = add, init = 0 }, function(i)
        out[i] = out[i] + 1
        return i
      end))
    end
    assert.same({ 2, 2 }, { out:min(), out:max() })
  end)

  it("is refused when malformed", function()
    local function one(i) return i end
    refuses("choices: +, *, min", ts.parallel_reduce, { 3, op = "sum" }, one)
    refuses("item 2 of option 'op'", ts.parallel_reduce, { 3, op = { "+", print } }, one)
    refuses("needs option 'init'", ts.parallel_reduce, { 3, op = math.max }, one)
    refuses('not the string "0"', ts.parallel_reduce, { 3, init = "0" }, one)
    refuses("lists 2 names", ts.parallel_reduce, { 3, op = { "+", "+" }, init = { 0 } }, one)
    refuses("'group'", ts.parallel_reduce, { 4, group = 2 }, one)
    refuses("return", ts.parallel_reduce, 3, function() end)
    refuses("return", ts.parallel_reduce, 3, function(i) if i > 1 then return i end end)
    refuses("2", ts.parallel_reduce, { 3, op = { "+", "max" } }, one)
    refuses("+", ts.parallel_reduce, 3, function(i) return i > 1 end)
    refuses("op", ts.parallel_reduce, { 3, op = function(a, b) return a, b end, init = 0 }, one)
  end)
end)

describe("a floating-point sum", function()
  it("has the same bits on any number of threads, and is accurate", function()
    local script = [[
      local x = ts.randn(300007, { seed = 1 })
      local m = ts.randn({ 501, 403 }, { seed = 2 })
      print(("%a %a %a %a"):format(
        ts.parallel_reduce(1000000, function(i) return 1 / i end),
        ts.parallel_reduce(#x, function(i) return math.exp(x[i]) * x[i] end),
        ts.parallel_reduce({ 501, 403 }, function(i, j) return m[i][j] end),
        ts.parallel_reduce({ #x, op = function(a, b) return a + b end, init = 0.1 }, function(i) return x[i] end)))]]
    local outputs = {}
    for _, threads in ipairs({ 1, 2, 5 }) do
      local code, out, err = shell.run(("%s --threads %d -e %s"):format(shell.tessera, threads, shell.quote(script)))
      assert.equal(0, code, err)
      outputs[#outputs + 1] = out
    end
    assert.same({ outputs[1], outputs[1], outputs[1] }, outputs)
    local harmonic = math.log(1e6) + 0.5772156649015329 + 1 / 2e6 - 1 / 12e12
    assert.near(harmonic, tonumber(outputs[1]:match("%S+")), 1e-11)
  end)
end)

support.on_each_device("an index out of range", function()
  local x, out, m = iota(40), ts.zeros(40), ts.zeros { 30, 20 }

  it("is an error with the line and the index, in a read or a write", function()
    for shift, index in pairs({ [1] = "41", [-1] = "index 0" }) do
      blames(index, function()
        ts.parallel_for(40, function(i)
          out[i] = x[i + shift] -- blamed
        end)
      end)
    end
    local parent = ts.zeros(50)
    local view = parent:view({ 1, 40 })
    blames("41", function()
      ts.parallel_for(41, function(i)
        view[i] = 1 -- blamed
      end)
    end)
    assert.equal(0, parent[41])
  end)

  it("is caught on each axis, even where the address is inside the array", function()
    for index, range in pairs({ ["31"] = { 31, 1 }, ["21"] = { 1, 21 } }) do
      blames(index, function()
        ts.parallel_reduce(range, function(i, j)
          return m[i][j] -- blamed
        end)
      end)
    end
  end)

  it("is caught in a gather, a helper, an inner loop and an atomic", function()
    for _, bad in ipairs({ 977, -3, MIN, (1 << 61) + 1 }) do
      local where = typed("i64", { 1, bad, 2 })
      blames(tostring(bad), function()
        local function fetch(k)
          return x[k] -- blamed
        end
        ts.parallel_for(3, function(i) out[i] = fetch(where[i]) end)
      end)
    end
    blames("41", function()
      ts.parallel_for(38, function(i)
        for k = 0, 3 do
          out[i] = out[i] + x[i + k] -- blamed
        end
      end)
    end)
    blames("41", function()
      ts.parallel_for(40, function(i)
        ts.atomic_add(out, i + 1, 1) -- blamed
      end)
    end)
    blames("index 5", function()
      ts.parallel_for(5, function(i)
        local own = ts.private(4)
        own[i] = 1 -- blamed
      end)
    end)
  end)

  it("is caught where its formula wraps around", function()
    local stride = 1 << 62
    blames("index", function()
      ts.parallel_reduce(5, function(i)
        return x[(i - 1) * stride + 1] -- blamed
      end)
    end)
  end)

  it("includes a fraction, though a whole float is an index", function()
    local function halves(range)
      return ts.parallel_reduce(range, function(i) return x[i / 2] end)
    end
    assert.equal(6, halves { { 2, 6, 2 } })
    assert.error_matches(function() halves { { 2, 3 } } end, "1.5", 1, true)
  end)

  it("is no error where it is never reached", function()
    ts.parallel_for(40, function(i, none)
      out[i] = (i > 1 and x[i - 1] or 0) + (i < #x and x[i + 1] or 0)
      for k = 1, none do
        out[i] = x[k + 1000]
      end
      if x[i] < 0 then out[i] = x[1000] end
    end, 0)
    assert.same(list(40, function(i) return i < 40 and 2 * i or 39 end), out:totable())
  end)
end)

describe("the device", function()
  local PRINTS = "ts.parallel_for({ 2, 2 }, function(i, j) io.write(i, j, ' ') end)"

  it("is chosen by option, environment or call", function()
    local script = " -e " .. shell.quote(PRINTS)
    local expected = { 0, "11 21 12 22 ", "" }
    assert.same(expected, { shell.run("TESSERA_DEVICE=cpu " .. shell.tessera .. " --device interpreter" .. script) })
    assert.same(expected, { shell.run("TESSERA_DEVICE=interpreter " .. shell.tessera .. script) })
    assert.same(expected, { shell.eval("ts.set_device('interpreter') " .. PRINTS) })
  end)

  it("is never the interpreter by default", function()
    assert.equal(1, (shell.run("TESSERA_DEVICE= " .. shell.tessera .. " -e " .. shell.quote(PRINTS))))
  end)

  it("stays as it was after a wrong name", function()
    assert.same({ "cpu", "interpreter" }, { table.unpack(ts.devices(), 1, 2) })
    local previous = ts.set_device("interpreter")
    refuses("did you mean 'cpu'", ts.set_device, "gpu")
    refuses("not nil", ts.set_device)
    assert.equal("interpreter", ts.set_device(previous))
  end)
end)
