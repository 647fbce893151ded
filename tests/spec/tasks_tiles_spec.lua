local ratios = require("ratios")
local refuses = require("refuses")
local shell = require("shell")
local ts = require("tessera")

local blas, input, inout = ts.blas, ts.input, ts.inout

local function cholesky(T)
  ts.tasks(function(spawn)
    for k = 1, T.tiles[1] do
      spawn(blas.potrf, inout(T:tile(k, k)))
      for i = k + 1, T.tiles[1] do
        spawn(blas.trsm, input(T:tile(k, k)), inout(T:tile(i, k)), { side = "right", adjoint = true })
        spawn(blas.herk, input(T:tile(i, k)), inout(T:tile(i, i)), { alpha = -1, beta = 1 })
        for j = k + 1, i - 1 do
          spawn(blas.gemm, T:tile(i, k), T:tile(j, k), T:tile(i, j), { alpha = -1, beta = 1, adjoint_b = true })
        end
      end
    end
  end)
end

local function autoregression(i, j) return 0.6 ^ math.abs(i - j) end

-- Its factor has a closed form, and the upper triangle stays.
local function factor(i, j) return autoregression(i, j) * (i >= j and j > 1 and 0.8 or 1) end

local function distance(T, entry)
  return ratios.norm(ratios.wide(T) - ts.fromfunction(T.shape, entry, { device = "cpu" }))
end

describe("tasks on tiles", function()
  it("factor a matrix with ragged edges #device #cuda #ranks", function()
    local T = ts.tile.fromfunction({ 131, 131 }, autoregression, { tile = 28 })
    local before = ts.device_work().tasks
    cholesky(T)
    assert.near(0, distance(T, factor), 1e-13)
    assert.is_true(ts.zeros(0).device == "cpu" or ts.mpi.size > 1 or ts.device_work().tasks > before)
  end)

  it("give the sequential result of any program #device #ranks", function()
    local function fold(from, to, salt)
      for j = 1, to.shape[2] do
        for i = 1, to.shape[1] do
          to[i][j] = (to[i][j] * 3 + from[j][i] + salt) % 101
        end
      end
    end
    local function program(spawn, tile, spare)
      for step = 1, 300 do
        local function draw(k, most) return math.ceil(ts.random(step, k) * most) end
        local function any(k)
          return draw(k, 5) == 1 and spare[draw(k + 1, 2)] or tile(draw(k + 1, 3), draw(k + 2, 3))
        end
        local a, b, c = any(1), any(4), any(7)
        if not rawequal(a, c) and not rawequal(b, c) then spawn(blas.gemm, a, b, c, { beta = 1 }) end
        spawn(fold, b, c, step)
      end
    end
    local spare = { ts.ones({ 4, 4 }), ts.eye(4) }
    local T = ts.tile.fromfunction({ 12, 12 }, function(i, j) return i - j end, { tile = 4 })
    local whole, views = T:toarray():to("cpu"), {}
    local expected = { spare[1]:copy():to("cpu"), spare[2]:copy():to("cpu") }
    ts.tasks(function(spawn)
      program(spawn, function(i, j) return T:tile(i, j) end, spare)
    end)
    local function in_order(f, a, b, c)
      if f == fold then return fold(a, b, c) end
      c:assign((ratios.multiply(a, b) + c):copy())
    end
    program(in_order, function(i, j)
      views[i + 3 * j] = views[i + 3 * j] or whole:view({ 4 * i - 3, 4 * i }, { 4 * j - 3, 4 * j })
      return views[i + 3 * j]
    end, expected)
    assert.same(whole:totable(), T:toarray():totable())
    assert.same({ expected[1]:totable(), expected[2]:totable() }, { spare[1]:totable(), spare[2]:totable() })
  end)

  it("name the line and row of a bad pivot, and then work again #device #ranks", function()
    local function spoilt(i, j) return i == 31 and j == 31 and -1 or autoregression(i, j) end
    local T = ts.tile.fromfunction({ 40, 40 }, spoilt, { tile = 28 })
    refuses("tasks_tiles_spec.lua:11: potrf: the matrix is not positive definite: the pivot in row 3", cholesky, T)
    T = ts.tile.fromfunction({ 40, 40 }, autoregression, { tile = 28 })
    cholesky(T)
    assert.near(0, distance(T, factor), 1e-13)
  end)

  it("mix functions with routines, and give every rank what they write and return #device #ranks", function()
    local T, sums = ts.tile.fromfunction({ 10, 10 }, function(i, j) return i + 10 * j end, { tile = 4 }), ts.zeros(3)
    local function add_up(tile, into, k)
      for j = 1, tile.shape[2] do
        for i = 1, tile.shape[1] do
          into[k] = into[k] + tile[i][j]
        end
      end
      return tile[1][1]
    end
    local function swap_corners(a, b) a[1][1], b[1][1] = b[1][1], a[1][1] end
    local early = T:tile(3, 3)
    local corner = ts.tasks(function(spawn)
      local last
      spawn(swap_corners, inout(T:tile(1, 1)), inout(T:tile(2, 2)))
      for i = 1, 3 do
        for j = 1, 3 do
          local tile = T:tile(i, j)
          spawn(blas.trmm, input(ts.eye(tile.shape[1])), inout(tile), { alpha = 2 })
          last = spawn(add_up, input(i + j == 6 and early or tile), inout(sums), i)
        end
      end
      return last:fetch()
    end)
    assert.equal(2 * 99, corner)
    assert.same({ 2 * (2300 + 44), 2 * (2460 - 44), 2 * 1290 }, sums:totable())
    assert.same({ 110, 22 }, { T:toarray()[1][1], T:toarray()[5][5] })
  end)

  it("send an array to all ranks before an overlapping view changes #ranks", function()
    local T, n = ts.tile.from(ts.ones({ 4, 4 }), { tile = 2 }), 100000
    local function fill(tile, x)
      for i = 1, #x do
        x[i] = tile[1][1]
      end
    end
    local function increase(x)
      for i = 1, #x do
        x[i] = x[i] + 1
      end
    end
    for k = 0, 7 do
      local a = ts.zeros(4 * n)
      ts.tasks(function(spawn)
        spawn(fill, T:tile(1 + k % 2, 1 + k // 2 % 2), a:view({ 1, 3 * n }))
        spawn(increase, a:view({ n + 1, 4 * n }))
      end)
      assert.equal(6 * n, a:sum())
    end
  end)

  it("make a tile QR #ranks", function()
    local a, adjoint = ratios.random({ 23, 16 }, "c128"), { adjoint = true }
    local A, T = ts.tile.from(a, { tile = 8 }), ts.tile.from(ts.zeros({ 24, 16 }, { dtype = "c128" }), { tile = 8 })
    ts.tasks(function(spawn)
      for k = 1, 2 do
        spawn(blas.geqrt, A:tile(k, k), T:tile(k, k))
        if k == 1 then spawn(blas.unmqr, A:tile(1, 1), T:tile(1, 1), A:tile(1, 2), adjoint) end
        for i = k + 1, 3 do
          spawn(blas.tsqrt, A:tile(k, k), A:tile(i, k), T:tile(i, k))
          if k == 1 then spawn(blas.tsmqr, A:tile(i, 1), T:tile(i, 1), A:tile(1, 2), A:tile(i, 2), adjoint) end
        end
      end
    end)
    local r = A:toarray() * ts.fromfunction(a.shape, function(i, j) return i <= j and 1 or 0 end)
    local found, expected = ratios.multiply(r:adjoint(), r), ratios.multiply(a:adjoint(), a)
    ratios.check(ratios.of(found, expected, "c128", ratios.norm(expected), 23), 30)
  end)

  it("are only for tasks inside a block, under ranks #ranks", function()
    local T = ts.tile.from(ts.eye(4), { tile = 2 })
    ts.tasks(function()
      local function corner() return T:tile(2, 2)[1][1] end
      if ts.mpi.size == 1 then return assert.equal(1, corner()) end
      refuses("only for passing to tasks", corner)
    end)
  end)

  it("are what the example is made of", function()
    local status, out, err = shell.run(shell.tessera .. " examples/tile_cholesky.lua n=150 tile=32")
    assert.equal(0, status, err)
    local a = ts.fromfunction({ 150, 150 }, function(i, j) return 1 / (1 + math.abs(i - j)) end)
    assert.near(ts.linalg.cholesky(a):lower()[150][150], tonumber(out:match("last=(%S+)")), 1e-13)
  end)
end)
