local ts = require("tessera")
local scratch = require("scratch")
local support = require("kernel_support")
local blames, iota, list, typed, zeros = support.blames, support.iota, support.list, support.typed, support.zeros

local function results(n, f, ...)
  local out = ts.zeros(n)
  ts.parallel_for(n, f, out, ...)
  return out:totable()
end

describe("a kernel's arrays", function()
  local function copy(i, to, from) to[i] = from[i] end

  it("have any real type, read as Lua numbers and stored by rounding", function()
    local values = { 0, 1, 3, 100, 255 }
    for _, dtype in ipairs({ "f64", "f32", "f16", "bf16", "i64", "i32", "u8" }) do
      local a, back, wide = typed(dtype, values), zeros(dtype, 5), ts.zeros(5)
      ts.parallel_for(5, function(i) back[i], wide[i] = 255 - a[i], a[i] * 16777217 - 1 end)
      assert.same({ 255, 254, 252, 155, 0 }, back:totable(), dtype)
      assert.same(list(5, function(i) return values[i] * 16777217 - 1 end), wide:totable(), dtype)
    end
  end)

  it("round to the nearest narrow float, once", function()
    local x = ts.array { 0.1, 1 + 2 ^ -11, 1 + 2 ^ -11 + 2 ^ -40, 1 + 2 ^ -8 + 2 ^ -40, 65520, 1e-7, -1e300, 0 / 0 }
    for _, dtype in ipairs({ "f32", "f16", "bf16" }) do
      local expected, out, back = zeros(dtype, #x), zeros(dtype, #x), ts.zeros(#x)
      for i = 1, #x do
        expected[i] = x[i]
      end
      ts.parallel_for(#x, function(i)
        out[i] = x[i]
        back[i] = out[i]
      end)
      assert.same(scratch.list(expected), scratch.list(back), dtype)
    end
  end)

  it("hold booleans and complex numbers", function()
    local mask, flipped = ts.array { true, false }, zeros("bool", 2)
    ts.parallel_for(2, function(i) flipped[i] = not mask[i] end)
    assert.same({ false, true }, flipped:totable())
    for _, dtype in ipairs({ "c128", "c64" }) do
      local z, real = typed(dtype, { ts.complex(1, 2), ts.complex(0, -3) }), zeros(dtype, 2)
      ts.parallel_for(2, function(i) z[i], real[i] = z[i] * z[i] + 1, z[i].im end)
      assert.same({ -2, 4, -8, 0, 2, 0 }, { z[1].re, z[1].im, z[2].re, z[2].im, real[1].re, real[1].im })
    end
  end)

  it("refuse a value that the type cannot hold", function()
    local whole = zeros("i32", 2)
    ts.parallel_for(2, copy, whole, ts.array { -2 ^ 31, 7 })
    assert.same({ -(1 << 31), 7 }, whole:totable())
    for _, case in ipairs({ { "i32", 2.5 }, { "i32", 2 ^ 31 }, { "i32", 0 / 0 }, { "u8", -1 }, { "i64", 2 ^ 63 } }) do
      local out, x = zeros(case[1], 1), ts.array { case[2] }
      blames(case[1] .. "|integer", function()
        ts.parallel_for(1, function(i)
          out[i] = x[i] -- blamed
        end)
      end)
    end
  end)

  it("may be views of any layout, in turn", function()
    local m = iota(12):reshape { 3, 4 }
    for _, view in ipairs({ iota(3), m:view({}, 2), m[2], iota(9):view({ 9, 1, -4 }), iota(3) }) do
      local out = ts.zeros(2 * #view):view({ 1, 2 * #view, 2 })
      ts.parallel_for(#view, copy, out, view)
      assert.same(view:totable(), out:totable())
    end
    local function copy_matrix(i, j, to, from) to[i][j] = from[i][j] end
    for _, view in ipairs({ m, m:transpose(), m:view({ 2, 3 }, { 1, 4, 3 }) }) do
      local out = ts.zeros(view.shape)
      ts.parallel_for(view.shape, copy_matrix, out, view)
      assert.same(view:totable(), out:totable())
    end
  end)

  it("give their shape, their rows, and their elements to ipairs", function()
    local m = ts.array { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ 2330 + 14, 2330 + 32 }, results(2, function(i, out)
      local row, sum = m[i], 0
      for j, value in ipairs(row) do
        sum = sum + j * value
      end
      out[i] = 1000 * #m + 100 * m.shape[2] + 10 * #row + sum
    end))
  end)

  it("may differ between branches", function()
    local odd, even = iota(4), iota(4) * 10
    assert.same({ 1, 20, 3, 40 }, results(4, function(i, out)
      if i % 2 == 1 then out[i] = odd[i] else out[i] = even[i] end
    end))
  end)

  it("leave an earlier expression's value alone", function()
    local x = ts.ones(100000)
    local doubled = 2 * x
    ts.parallel_for(#x, function(i) x[i] = 5 end)
    assert.same({ 200000, 500000 }, { ts.parallel_reduce(#x, function(i) return doubled[i], x[i] end) })
  end)
end)

describe("a kernel's function", function()
  local SOURCE = "local scale = 3\nreturn function(i, out, x)\n  out[i] = scale * math.abs(x[i])\nend"
  local x = ts.array { -1, 2 }
  teardown(scratch.remove)

  it("may come from a file, from load, or from stripped bytecode", function()
    assert.same({ 3, 6 }, results(2, dofile(scratch.write("kernel.lua", SOURCE)), x))
    assert.same({ 3, 6 }, results(2, load(SOURCE)(), x))
    assert.same({ 3, 6 }, results(2, load(string.dump(load(SOURCE), true))(), x))
  end)

  it("is blamed under its own name, whatever that holds", function()
    for _, name in ipairs({ "first", 'a "*/ %s\\' }) do
      local _, message = pcall(results, 3, load(SOURCE, "=" .. name)(), x)
      assert.matches(name .. ":3:", message, 1, true)
    end
    assert.error_matches(function() results(3, load(string.dump(load(SOURCE), true))(), x) end, "index 3")
  end)

  it("is told from another that differs in one constant", function()
    for _, constant in ipairs({ "0.1", "0.10000000000000002", "1e308", "-5e-324", "1e999" }) do
      local f = load(("return function(i, out) out[i] = %s end"):format(constant))()
      assert.same({ tonumber(constant) }, results(1, f))
    end
  end)
end)

describe("a launch", function()
  it("sees captured numbers change, in value and in type", function()
    local scale
    local function f(i, out) out[i] = i * scale // 2 end
    for _, value in ipairs({ 3, -5, 0, 1, 2.5, 1e10, 3 }) do
      scale = value
      assert.same({ value // 2, 2 * value // 2 }, results(2, f))
    end
  end)

  it("sees captured arrays, booleans and strings change", function()
    local x, negate, mode = iota(2), false, "plain"
    local function f(i, out) out[i] = (negate and -x[i] or x[i]) * (mode == "double" and 2 or 1) end
    assert.same({ 1, 2 }, results(2, f))
    x = ts.array { 5, 6, 7 }
    assert.same({ 5, 6, 7 }, results(3, f))
    x, negate = typed("i32", { 8, 9 }), true
    assert.same({ -8, -9 }, results(2, f))
    mode = "double"
    assert.same({ -16, -18 }, results(2, f))
  end)

  it("sees a helper change, and the helper's own captured values", function()
    local function adder(by) return function(v) return v + by end end
    local inner = adder(1)
    local function outer(v) return 10 * inner(v) end
    local function f(i, out) out[i] = outer(i) end
    assert.same({ 20, 30 }, results(2, f))
    inner = adder(5)
    assert.same({ 60, 70 }, results(2, f))
    inner = function(v) return -v end
    assert.same({ -10, -20 }, results(2, f))
    inner = math.sqrt
    assert.same({ 10 }, results(1, f))
    inner = math.log
    assert.same({ 0 }, results(1, f))
  end)

  it("keeps apart two closures of one function, even after they were the same", function()
    local function adder(by) return function(v) return v + by end end
    local function f(i, out, p, q) out[i] = p(i) * 100 + q(i) end
    local one = adder(1)
    assert.same({ 202 }, results(1, f, one, one))
    assert.same({ 208 }, results(1, f, one, adder(7)))
  end)

  it("sees globals change", function()
    local globals = { gain = 2, math = { sin = math.sin } }
    local f = load("return function(i, out) out[i] = gain + math.sin(i - 1) end", "=globals", "t", globals)()
    assert.same({ 2 }, results(1, f))
    globals.gain = 4
    assert.same({ 4 }, results(1, f))
    globals.math.sin = math.cos
    assert.same({ 5 }, results(1, f))
  end)

  it("reads records, lists and their changes", function()
    local model = { rate = 2, grid = { x = iota(2) }, weights = { 1, 10 }, flux = function(u) return u * u end }
    local function f(i, out, m)
      local sum = m.offset or 0
      for k = 1, #m.weights do
        sum = sum + m.weights[k]
      end
      out[i] = m.rate * m.flux(m.grid.x[i]) + sum + m.weights[i]
    end
    assert.same({ 14, 29 }, results(2, f, model))
    model.rate, model.grid.x, model.weights[2] = 3, ts.array { 0, 1 }, 20
    assert.same({ 22, 44 }, results(2, f, model))
    model.weights[3], model.offset = 100, 1000
    assert.same({ 1122, 1144 }, results(2, f, model))
  end)

  it("takes a table that holds itself, or things that the kernel does not use", function()
    local record = { value = 4, file = io.stdout, thread = coroutine.create(print) }
    record.self = record
    assert.same({ 4 }, results(1, function(i, out) out[i] = record.self.self.value end))
  end)

  it("reads and writes a frame's columns", function()
    local d = ts.frame { name = { "a", "b" }, x = { 3, 5 }, y = { 0, 0 } }
    local function f(i, frame) frame.y[i] = frame.x[i] * #frame end
    ts.parallel_for(#d, f, d)
    assert.same({ 6, 10 }, d.y:totable())
    d.x = { 1, 2 }
    ts.parallel_for(#d, f, d)
    assert.same({ 2, 4 }, d.y:totable())
  end)

  it("takes nil and varargs as arguments", function()
    local function f(i, out, missing, ...) out[i] = (missing or 7) + select("#", ...) end
    assert.same({ 9 }, results(1, f, nil, 1, nil))
    assert.same({ 1 }, results(1, f, 1))
  end)

  it("sizes a local table by a number that changes", function()
    local function f(i, out, n)
      local v = {}
      for k = 1, n do
        v[k] = k * i
      end
      out[i] = v[#v] + #v
    end
    assert.same({ 6, 9 }, results(2, f, 3))
    assert.same({ 10, 15 }, results(2, f, 5))
  end)
end)

describe("ts.explain", function()
  local shift, record = 1, { gain = 0.5 }
  local function f(i, alpha, x) x[i] = alpha * x[i] * record.gain + shift end

  it("gives the same code for new numbers and sizes, and other code for new types", function()
    local code = ts.explain(10, f, 2.5, ts.zeros(10))
    shift, record.gain = 12345, 1.0
    assert.equal(code, ts.explain(77, f, 0.0, ts.zeros(77)))
    assert.not_equal(code, ts.explain(10, f, 2.5, zeros("f32", 10)))
  end)

  it("runs nothing", function()
    local x = ts.zeros(3)
    assert.is_string(ts.explain(3, f, 2.5, x))
    assert.is_string(ts.explain({ 3, op = "max" }, function(i) return x[i] end))
    assert.same({ 0, 0, 0 }, x:totable())
  end)
end)
