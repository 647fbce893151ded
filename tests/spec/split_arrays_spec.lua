local refuses = require("refuses")
local support = require("split_support")
local ts = require("tessera")

local same, split = support.same, support.split

local function pair(shape, more)
  local options = split(more)
  options.seed = options.seed or 1
  return ts.rand(shape, options), ts.rand(shape, { seed = options.seed, dtype = options.dtype })
end

describe("a split array #ranks #device", function()
  it("gets a plain array's values from every constructor", function()
    local function f(i, j) return 10 * i + j end
    for _, n in ipairs({ 0, 1, 2, 7 }) do
      local options = split({ halo = 1 })
      same(ts.zeros({ 3, n }), ts.zeros({ 3, n }, options))
      same(ts.ones(n), ts.ones(n, options))
      same(ts.full({ 2, n }, true), ts.full({ 2, n }, true, options))
      same(ts.eye(n), ts.eye(n, options))
      same(ts.linspace(0, 1, n), ts.linspace(0, 1, n, options))
      same(ts.fromfunction({ 2, n }, f), ts.fromfunction({ 2, n }, f, options))
      same(ts.randn({ 3, n }, { seed = 4 }), ts.randn({ 3, n }, split({ seed = 4, halo = 2 })))
    end
    same(ts.array({ { 1, 2, 3 }, { 4, 5, 6 } }), ts.array({ { 1, 2, 3 }, { 4, 5, 6 } }, split()))
  end)

  it("describes itself, and passes its layout on", function()
    local a = ts.zeros({ 4, 6 }, split({ halo = { 1, 2 }, periodic = { false, true }, dtype = "f32" }))
    for _, b in ipairs({ a, a:copy(), a + 1, ts.ones({ like = a }), ts.array(a) }) do
      assert.same({ { 4, 6 }, "f32", { 1, 2 }, { false, true } }, { b.shape, b.dtype, b.halo, b.periodic })
      assert.same({ ts.mpi.size > 1, a.device, 4 }, { b.distributed, b.device, #b })
    end
    assert.same({ 1, 2 }, ts.zeros({ 2, 3 }, { like = a }).halo)
    assert.is_nil(ts.zeros({ like = a, distributed = false, halo = 0, device = "cpu" }).halo)
    local first, last = a:local_range()
    assert.equal(6, ts.mpi.allreduce(last - first + 1))
    assert.matches("^f32 array {4, 6}, halo {1, 2}", tostring(a))
  end)

  it("is read and written by index, in its halos too", function()
    local a = ts.fromfunction(
      { 3, 5 },
      function(i, j) return 10 * i + j end,
      split({ halo = 1, periodic = { true, false } })
    )
    a[2][4], a[1][6], a[3] = -1, 7, { 5, 4, 3, 2, 1 }
    assert.same({ -1, 7, 0, 4, 12 }, { a[2][4], a[1][6], a[1][0], a[0][2], a[4][2] })
    assert.same({ 7, 0 }, { a:copy()[1][6], (a + 1)[1][6] })
    assert.equal(7, a:assign(1)[1][6])
    refuses("index 5 is out of range 0..4", function() return a[5] end)
    refuses("index 7 is out of range 0..6", function() a[1][7] = 1 end)
    refuses("periodic halo", function() a[0] = 1 end)
    local rows = 0
    for _ in ipairs(a) do
      rows = rows + 1
    end
    assert.equal(3, rows)
  end)

  it("takes part in expressions with numbers, lists, plain arrays and other layouts", function()
    local a, x = pair({ 3, 7 }, { halo = 1 })
    local b, y = pair({ 3, 7 }, { seed = 2 })
    local column, row = ts.array({ 1, 2, 3 }), ts.linspace(0, 1, 7):transpose()
    same(x + 2 * y - ts.sin(x), a + 2 * b - ts.sin(a))
    same(column * x / (row + 1) + y, column * a / (row + 1) + y)
    same(-x + { 1, 2, 3 }, -a + { 1, 2, 3 })
    same(ts.where(~ts.gt(x, y), x, 0), ts.where(~ts.gt(a, b), a, 0))
    same(x + column, a + ts.array(column, split()))
    same((10 * x):astype("i32"), (10 * a):astype("i32"))
    same(ts.complex(x, y), ts.complex(a, b))
    same(x * y + 1, ts.map(function(p, q) return p * q + 1 end, a, b))
    refuses("{3, 7} and {3, 6} do not broadcast", function() return a + ts.zeros({ 3, 6 }) end)
  end)

  it("keeps an expression's value when its operands change", function()
    local a, x = pair({ 300, 800 }, { halo = 1 })
    local b = 2 * a + 1
    a:assign(a * a)
    assert.equal(0, ts.abs(b:gather() - (2 * x + 1)):max())
    assert.equal(0, ts.abs(a:gather() - x * x):max())
  end)

  it("has views, whose cuts may differ", function()
    local a, x = pair({ 4, 9 }, { halo = 1 })
    for _, ranges in ipairs({ { { 2, 3 } }, { 2 }, { {}, 8 }, { { 4, 1, -1 }, { 2, 9, 3 } }, { {}, { 5, 4 } } }) do
      same(x:view(table.unpack(ranges)), a:view(table.unpack(ranges)))
    end
    for _, u in ipairs({ a, x }) do
      u:view({}, { 2, 9 }):assign(u:view({}, { 2, 9 }) - u:view({}, { 1, 8 }))
      u:view({}, 3):assign({ 1, 2, 3, 4 })
      u:view({}, { 1, 9, 2 }):view(1, { 2, 4 }):assign(-1)
    end
    same(x, a)
    a:view({}, 0):assign(5)
    assert.equal(5, a[4][0])
    refuses("gather", function() return a:transpose() end)
    refuses("gather", function() return a:view({}, { 9, 1, -1 }) end)
  end)

  it("reduces as a plain array does", function()
    for _, shape in ipairs({ { 9 }, { 3, 2 }, { 2, 3, 7 } }) do
      local a, x = pair(shape, { halo = 1 })
      for _, dtype in ipairs({ "f64", "f32", "i32" }) do
        local b, y = (3 * a):astype(dtype), (3 * x):astype(dtype)
        for name in ("sum prod min max mean std norm any all argmin argmax"):gmatch("%a+") do
          same(y[name](y), b[name](b), 1e-9)
          for dim = 1, #shape do
            same(ts[name](y, dim), ts[name](b, dim), 1e-6)
          end
        end
      end
      same(x:sum({ dim = #shape, keep = true }), a:sum({ dim = #shape, keep = true }))
      same(x:max({ keep = true }), a:max({ keep = true }))
      same(ts.dot(x, x), ts.dot(a, x))
      same(ts.reduce("+", x, { init = 5 }), ts.reduce("+", a, { init = 5 }))
    end
  end)

  it("reduces extreme values, masks and complex numbers along the split axis", function()
    local x = ts.array({ { 1e300, -1e300, 2, 1e300 }, { 0, 0, 0, 0 }, { 1, 0 / 0, -3, 0 / 0 }, { 1, 2, 1 / 0, 1 } })
    local a = ts.array(x, split())
    same(x:norm(2) / { 1e300, 1, 1, 1 }, a:norm(2) / { 1e300, 1, 1, 1 })
    for name in ("min max argmin argmax any all"):gmatch("%a+") do
      same(x[name](x, 2), a[name](a, 2))
      same(ts[name](ts.gt(x, 1), 2), ts[name](ts.gt(a, 1), 2))
    end
    local b, y = pair({ 2, 5 }, { dtype = "c128" })
    for name in ("sum prod mean std norm"):gmatch("%a+") do
      same(y[name](y, 2), b[name](b, 2))
      same(y[name](y), b[name](b))
    end
    refuses("no order", b.min, b, 2)
  end)

  it("gives a reduction the same bits on every rank", function()
    local total = ts.rand({ 50, 40 }, split()):sum()
    assert.equal(ts.mpi.allreduce(total, "max"), ts.mpi.allreduce(total, "min"))
  end)

  it("is gathered for the other functions", function()
    local a, x = pair({ 3, 5 }, { halo = 1 })
    same(x:quantile(0.3), a:quantile(0.3))
    same(x:take({ 3, 1 }), a:take({ 3, 1 }))
    same(x:take(ts.gt(x, 0.5)), x:take(ts.gt(a, 0.5)))
    same(ts.accumulate("+", x, { dim = 2 }), ts.accumulate("+", a, { dim = 2 }))
    same(x, ts.zeros({ 3, 5 }):assign(a))
    same(x[1], ts.frame({ v = a[1] }).v)
    same(x, x:to("all"))
    same(x, ts.tile.from(a, { tile = 2 }):toarray())
    same(x, x:exchange():gather())
    same(x * ts.mpi.size, ts.mpi.allreduce(a))
    same(ts.linalg.cholesky(ts.eye(3) * 2):logdet(), ts.linalg.cholesky(ts.eye(3, split()) * 2):logdet())
    assert.equal(tostring(x):match("\n.*"), tostring(a):match("\n.*"))
  end)

  it("raises an error of one piece on every rank, and changes nothing", function()
    local a = ts.ones(6, split({ dtype = "i32" }))
    refuses("2.5", function() a:assign(ts.array({ 2, 2, 2, 2, 2, 2.5 }, split())) end)
    refuses("zero", function() return a // ts.array({ 1, 1, 1, 1, 1, 0 }, { dtype = "i32" }) end)
    refuses("the last", function()
      ts.fromfunction(6, function(i) return i < 6 and i or error("the last") end, split())
    end)
    assert.equal(6, a:sum())
  end)

  it("refuses bad options", function()
    refuses("a halo's width must be from 0", function() ts.zeros(3, { halo = -1 }) end)
    refuses("one for each of the 2 axes", function() ts.zeros({ 3, 3 }, { halo = { 1 } }) end)
    refuses("'periodic' must be true or false", function() ts.zeros(3, { halo = 1, periodic = { 1 } }) end)
    refuses("did you mean 'distributed'", function() ts.zeros(3, { distribted = true }) end)
    refuses("the shape must be", ts.zeros, ts.zeros(3, split()))
    refuses("at {5} the function", ts.fromfunction, 5, function(i) return i < 5 and i or "x" end, split())
    refuses("too large", function() ts.zeros({ 2 ^ 40, 2 ^ 40 }, split()) end)
    refuses("memory", function() ts.zeros({ 2 ^ 20, 2 ^ 25 }, split()) end)
  end)
end)
