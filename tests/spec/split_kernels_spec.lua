local refuses = require("refuses")
local support = require("split_support")
local ts = require("tessera")

local same, split = support.same, support.split

local function numbered(i, j) return i * i + 3 * j + i * j end

-- Every neighbour within the width, with a weight of its own.
local function window_sum(i, j, v, u, width)
  local total = 0.0
  for q = -width, width do
    for p = -width, width do
      total = total + (3 * p + 7 * q + 1) * u[i + p][j + q]
    end
  end
  v[i][j] = total
end

local function laplacian(i, j, v, u) v[i][j] = u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4 * u[i][j] end

-- The same launch on split arrays and on plain ones.
local function on_both(make, work)
  local on_split, on_plain = work(make(split({ halo = 1 }))), work(make({}))
  same(on_plain, on_split, 1e-9)
end

describe("a launch over split arrays #ranks #device", function()
  it("sees zero or the far side in halos of any width, and in their corners", function()
    for _, case in ipairs({ { 5, 7, 1 }, { 4, 2, 2 }, { 2, 1, 3 }, { 3, 4, 3 } }) do
      local m, n, width = table.unpack(case)
      for _, periodic in ipairs({ { true, true }, { false, true }, { true, false }, { false, false } }) do
        local function at(i, j)
          i, j = periodic[1] and (i - 1) % m + 1 or i, periodic[2] and (j - 1) % n + 1 or j
          return i >= 1 and i <= m and j >= 1 and j <= n and numbered(i, j) or 0
        end
        local padded = setmetatable({}, {
          __index = function(_, i)
            return setmetatable({}, { __index = function(_, j) return at(i, j) end })
          end,
        })
        local expected = ts.fromfunction({ m, n }, function(i, j)
          local out = { [i] = {} }
          window_sum(i, j, out, padded, width)
          return out[i][j]
        end)
        local u = ts.fromfunction({ m, n }, numbered, split({ halo = width, periodic = periodic }))
        local v = ts.zeros({ like = u })
        ts.parallel_for({ m, n }, window_sum, v, u, width)
        same(expected, v)
      end
    end
  end)

  it("exchanges exactly when it reads a stale halo", function()
    local u = ts.fromfunction({ 4, 6 }, numbered, split({ halo = 1, periodic = true }))
    local v, before = ts.zeros({ like = u }), support.exchanges()
    local function step() return ts.parallel_for({ 4, 6 }, laplacian, v, u), support.exchanges() - before end
    ts.parallel_for({ 4, 6 }, function(i, j) v[i][j] = u[i][j] end)
    assert.equal(before, support.exchanges())
    assert.equal(1, select(2, step()))
    assert.equal(1, select(2, step()))
    local changes = {
      function() u[1][6] = u[1][6] + 1 end,
      function() u:view({}, 6):assign(u:view({}, 6) + 1) end,
      function() u = u + ts.array({ { 0, 0, 0, 0, 0, 1 } }) end,
      function() u:assign(u + ts.array({ { 0, 0, 0, 0, 0, 1 } })):exchange() end,
    }
    for count, change in ipairs(changes) do
      local old = v[1][1]
      change()
      assert.equal(1 + count, select(2, step()))
      assert.equal(old + 1, v[1][1])
    end
  end)

  it("runs on an expression's result of which one piece's halo has been read", function()
    local u = ts.ones({ 1, 6 }, split({ halo = 1 })) + 1
    local v = ts.zeros({ like = u })
    assert.equal(0, u[1][0])
    ts.parallel_for({ 1, 6 }, laplacian, v, u)
    assert.same({ { -6, -4, -4, -4, -4, -6 } }, v:totable())
  end)

  it("steps a large stencil, whose interior overlaps the exchange", function()
    local m, n = 400, 900
    local u, x = ts.rand({ m, n }, split({ halo = 1, seed = 3 })), ts.zeros({ m + 2, n + 2 })
    x:view({ 2, m + 1 }, { 2, n + 1 }):assign(u)
    local v, y = ts.zeros({ like = u }), ts.zeros({ like = x })
    for _ = 1, 4 do
      ts.parallel_for({ m, n }, laplacian, v, u)
      ts.parallel_for({ { 2, m + 1 }, { 2, n + 1 } }, laplacian, y, x)
      u, v, x, y = v, u, y, x
    end
    assert.near(0, ts.abs(u:gather() - x:view({ 2, m + 1 }, { 2, n + 1 })):max(), 1e-11)
    local function energy(i, j, a) return a[i][j] * (a[i][j + 1] - a[i][j - 1] + a[i][j]) end
    local stale = ts.parallel_reduce({ m, n }, energy, u)
    assert.equal(stale, ts.parallel_reduce({ m, n }, energy, u))
    assert.near(1, stale / ts.norm(x) ^ 2, 1e-12)
  end)

  it("keeps the boundary values that a kernel or a script puts in a halo", function()
    local u = ts.fromfunction({ 3, 8 }, numbered, split({ halo = 1 }))
    ts.parallel_for(3, function(i)
      u[i][0] = 2 * u[i][1]
      u[i][9] = -u[i][8]
    end)
    u[0][5] = 100
    local v = ts.zeros({ like = u })
    ts.parallel_for({ 3, 8 }, laplacian, v, u:exchange())
    local function at(i, j)
      if j == 0 or j == 9 then return j == 0 and 2 * numbered(i, 1) or -numbered(i, 8) end
      return i == 0 and j == 5 and 100 or i >= 1 and i <= 3 and numbered(i, j) or 0
    end
    local function expected(i, j) return at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1) - 4 * at(i, j) end
    same(ts.fromfunction({ 3, 8 }, expected), v)
  end)

  it("restricts and prolongs between grids whose cuts do not nest", function()
    for _, n in ipairs({ 2, 5, 16 }) do
      local function grids(options)
        return ts.fromfunction(2 * n + 1, function(i) return i * i % 7 end, options), ts.zeros(n, options)
      end
      on_both(grids, function(fine, coarse)
        ts.parallel_for(n, function(k) coarse[k] = fine[2 * k - 1] + 2 * fine[2 * k] + fine[2 * k + 1] end)
        ts.parallel_for(n, function(k)
          fine[2 * k - 1] = fine[2 * k - 1] + coarse[k]
          fine[2 * k] = fine[2 * k] - coarse[k]
        end)
        ts.parallel_for({ { 2 * n, 1, -1 } }, function(i) fine[i] = fine[i] * coarse[(i + 1) // 2] end)
        return fine
      end)
    end
  end)

  it("gives the sequential loop's result for random strides, shifts and sizes, or refuses", function()
    local function mix(k, v, u, a, b, c, d, e)
      v[a * k + b] = v[a * k + b] + u[(c * k + d) // e]
      v[a * k + b + a // 2] = 2 * u[(c * k + d) // e + 1] - v[a * k + b]
    end
    local counter, accepted = 0, 0
    local function pick(low, high)
      counter = counter + 1
      return low + math.floor(ts.random(7, counter) * (high - low + 1))
    end
    for _ = 1, 60 do
      local count, a, c, e, halo = pick(1, 30), pick(1, 3), pick(1, 3), pick(1, 2), pick(1, 3)
      local b, d, step = pick(1 - a - halo, 2), pick(-c, 3), pick(1, 2)
      local m, n = a * count + b + pick(0, 2) + halo, (c * count + d) // e + pick(0, 3)
      local options, u, v = split({ halo = halo }), {}, {}
      local x = ts.fromfunction(n, function(i) return i * i % 11 end, options)
      local y = ts.fromfunction(m, function(i) return i % 5 end, options)
      for i = 1 - halo, math.max(m, n) + halo do
        u[i], v[i] = i >= 1 and i <= n and i * i % 11 or 0, i >= 1 and i <= m and i % 5 or 0
      end
      local range = pick(0, 1) == 0 and { 1, count, step } or { count, 1, -step }
      local ok, failure = pcall(ts.parallel_for, { range, independent = true }, mix, y, x, a, b, c, d, e)
      if not ok then assert.matches("in another piece", failure) end
      for k = range[1], ok and range[2] or range[1] - range[3], range[3] do
        mix(k, v, u, a, b, c, d, e)
      end
      if ok then same(ts.array(table.move(v, 1 - halo, m + halo, 1, {})), y:view({ 1 - halo, m + halo })) end
      accepted = accepted + (ok and 1 or 0)
    end
    assert.is_true(accepted > 45)
  end)

  it("assembles with atomics across pieces, and counts each iteration once", function()
    on_both(function(options) return ts.linspace(1, 3, 11, options), ts.zeros(11, options) end, function(x, y)
      local total = ts.parallel_reduce({ 10, init = 100 }, function(e)
        ts.atomic_add(y, e, x[e + 1] * x[e])
        ts.atomic_add(y, e + 1, x[e])
        return x[e]
      end)
      return y + total
    end)
  end)

  it("reads plain arrays, and adds to them", function()
    on_both(function(options)
      return ts.fromfunction(20, function(i) return i % 3 + 1 end, options)
    end, function(x)
      local weights, counts = ts.array({ 1, 10, 100 }), ts.ones(3)
      ts.parallel_for(#x, function(i) ts.atomic_add(counts, x[i], weights[x[i]]) end)
      return counts
    end)
  end)

  it("reduces with every kind of op", function()
    local function largest(a, i, b, j)
      if b > a then return b, j end
      return a, i
    end
    for _, n in ipairs({ 0, 1, 13 }) do
      on_both(function(options)
        return ts.fromfunction(n, function(i) return i * 5 % 7 + 1 end, options)
      end, function(x)
        local range = { n, op = { "+", "*", "min", "max", "or" }, init = { 3, 2, 4, 0, false } }
        local totals = { ts.parallel_reduce(range, function(i) return x[i], x[i], x[i], x[i], x[i] > 6 end) }
        local backwards = { { n, 1, -1 }, op = largest, init = { 0.0, 0 } }
        return { totals, { ts.parallel_reduce(backwards, function(i) return x[i], i end) } }
      end)
    end
  end)

  it("keeps groups whole, and their numbers global", function()
    on_both(function(options) return ts.linspace(1, 22, 22, options), ts.zeros(22, options) end, function(x, y)
      ts.parallel_for({ 22, group = 4 }, function(i)
        local tile = ts.local_memory(4)
        tile[ts.local_id()] = x[i]
        ts.barrier()
        y[i] = tile[1] + 100 * ts.group_id()
      end)
      return y
    end)
  end)

  it("takes views, and an array that is used only for its shape", function()
    on_both(function(options) return ts.fromfunction({ 3, 9 }, numbered, options) end, function(u)
      local row, counts = u:view(2, { 3, 9, 2 }), ts.zeros(3)
      ts.parallel_for(#row, function(k) row[k] = -k end)
      ts.parallel_for(3, function(i) counts[i] = i * u.shape[2] end)
      return u + counts
    end)
  end)

  it("raises a fault of one piece on every rank, with its line", function()
    local u = ts.zeros({ 2, 8 }, split({ halo = 1, periodic = { true, false } }))
    local v = ts.zeros({ like = u })
    local line = debug.getinfo(1, "l").currentline + 1
    local function shift(i, j, p, q, r) v[i + r][j] = u[i + p][j + q] end
    local function launch(range, ...)
      local arguments = { ... }
      return function() ts.parallel_for(range, shift, table.unpack(arguments)) end
    end
    refuses(line .. ": index 4 is out of range: axis 1 of 'u' goes from 1 to 2, with a halo", launch({ 2, 8 }, 2, 0, 0))
    refuses(line .. ": index 10 is out of range", launch({ 2, { 8, 8 } }, 0, 2, 0))
    refuses(line .. ": index 3 on axis 1 of 'v' is in a periodic halo", launch({ 2, 8 }, 0, 0, 1))
    if support.pieces > 1 then refuses("beyond the halo of width 1", launch({ 2, 5 }, 0, 3, 0)) end
    refuses("possible race", function()
      ts.parallel_for({ 2, 8 }, function(i, j) u[i][j] = u[i][j - 1] end)
    end)
    assert.has_no_error(launch({ 2, 8 }, 1, 1, 0))
  end)

  it("refuses what its pieces cannot do apart", function()
    if support.pieces == 1 then return assert.is_false(ts.zeros(1, split()).distributed) end
    local x, y, plain = ts.linspace(40, 1, 40, split()), ts.zeros(40, split()), ts.zeros(40)
    refuses("each piece would change its own copy", function()
      ts.parallel_for(40, function(i) plain[i] = x[i] end)
    end)
    refuses("'y' is in another piece than the one that runs this iteration", function()
      ts.parallel_for({ 40, independent = true }, function(i) y[x[i]] = 1 end)
    end)
    refuses("not associative", function()
      ts.parallel_reduce({ 40, op = function(a, b) return a + b * b end, init = 0.0 }, function(i) return x[i] end)
    end)
  end)
end)

describe("ranks that part ways #ranks", function()
  it("get an error from a launch whose range differs", function()
    local x = ts.ones(9, { distributed = true })
    local ok, outcome = pcall(ts.parallel_reduce, 9 - ts.mpi.rank, function(i) return x[i] end)
    assert.equal(ts.mpi.size == 1, ok)
    if not ok then assert.matches("the ranks pass different data", outcome) end
    assert.equal(9, x:sum())
  end)

  it("get an error from numbers or arrays that differ, and change nothing", function()
    if ts.mpi.size == 1 then return pending("needs several ranks") end
    local x, y = ts.ones(9, { distributed = true }), ts.zeros(9, { distributed = true })
    local own, either = ts.mpi.rank + 0.5, ts.mpi.rank == 0 and x or y
    local function scale(i, factor, from) y[i] = factor[i] * from[i] end
    for _, differs in ipairs({
      function() ts.parallel_for(9, function(i) y[i] = own end) end,
      function() ts.parallel_for(9, scale, ts.full(9, own), x) end,
      function() ts.parallel_for(9, scale, ts.ones(9), either) end,
      function()
        if ts.mpi.rank == 0 then return ts.parallel_for(9, function(i) y[i] = x[i] + 1 end) end
        ts.parallel_for(9, function(i) y[i] = x[i] * 7 end)
      end,
      function() return ts.dot(x, either) end,
      function() return ts.dot(x, ts.full(9, own)) end,
      function() return x * own end,
      function() return x + ts.full(9, own) end,
      function() return x + either end,
      function() return either:sum() end,
      function() y:assign(own) end,
      function() y[1] = own end,
      function() ts.rand(9, { distributed = true, seed = ts.mpi.rank }) end,
      function() ts.linspace(0, own, 9, { distributed = true }) end,
    }) do
      refuses("the ranks pass different data", differs)
    end
    assert.equal(0, y:sum())
  end)
end)
