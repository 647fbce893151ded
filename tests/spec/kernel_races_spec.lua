local ts = require("tessera")
local support = require("kernel_support")
local iota, typed = support.iota, support.typed

local REMEDY = "second array|reduction|atomic|independent"

-- `launch` gets a fresh vector of 64 elements, which a refusal must leave as it was.
local function refused(launch)
  support.on_device("interpreter", launch, iota(64))
  local x = iota(64)
  support.on_device(support.compiled, support.blames, REMEDY, launch, x)
  assert.same(iota(64):totable(), x:totable())
end

describe("a proof against races", function()
  it("does not pass to a size that has one", function()
    local a = ts.zeros(20)
    local function shift(i) a[i + 5] = a[i] end
    for _ = 1, 2 do
      ts.parallel_for(4, shift)
      ts.parallel_for(5, shift)
      assert.is_false((pcall(ts.parallel_for, 6, shift)))
    end
  end)
end)

describe("a race is refused, with its line and a remedy:", function()
  it("a stencil in place", function()
    refused(function(x)
      ts.parallel_for({ { 2, 63 } }, function(i)
        x[i] = x[i - 1] * x[i + 1] -- blamed
      end)
    end)
    refused(function(x)
      ts.parallel_for({ 8, 7 }, function(i, j, u)
        u[i][j] = u[i][j + 1] -- blamed
      end, x:reshape { 8, 8 })
    end)
  end)

  it("a histogram, and a scatter", function()
    local bin = typed("i64", { 1, 2, 2, 3 })
    refused(function(h)
      ts.parallel_for(4, function(i)
        h[bin[i]] = h[bin[i]] + 1 -- blamed
      end)
    end)
    refused(function(x)
      ts.parallel_for(4, function(i)
        x[bin[i]] = -i -- blamed
      end)
    end)
  end)

  it("a gather from the array that is written", function()
    local from = typed("i64", { 2, 3, 1 })
    refused(function(x)
      ts.parallel_for(3, function(i)
        x[i] = x[from[i]] -- blamed
      end)
    end)
  end)

  it("a sum into one element, or along a dimension of the launch", function()
    refused(function(x)
      ts.parallel_for(10, function(i)
        x[1] = x[1] + i -- blamed
      end)
    end)
    refused(function(x)
      ts.parallel_for({ 8, 8 }, function(i, j)
        x[i] = x[i] + j -- blamed
      end)
    end)
  end)

  it("writes that meet through //, %, a sum, a minimum or wrapping", function()
    local indices = {
      function(i) return (i + 1) // 2 end,
      function(i) return i % 7 + 1 end,
      function(i, j) return i + j end,
      function(i, j) return i + (j - 1) * 7 end,
      function(i) return math.min(i, 7) end,
      function(i) return i * (1 << 62) * 4 + 1 end,
    }
    for k, index in ipairs(indices) do
      refused(function(x)
        ts.parallel_for({ 8, (k == 3 or k == 4) and 2 or 1 }, function(i, j)
          x[index(i, j)] = -i -- blamed
        end)
      end)
    end
  end)

  it("blocks that overlap by one", function()
    refused(function(x)
      ts.parallel_for(7, function(block, size)
        for k = 1, size + 1 do
          x[(block - 1) * size + k] = -block -- blamed
        end
      end, 8)
    end)
  end)

  it("views that overlap, after the same kernel ran on views that do not", function()
    local views = {
      function(x) return x:view({ 2, 9 }), x:view({ 1, 8 }) end,
      function(x) return x:view({ 1, 8 }), x:view({ 8, 1, -1 }) end,
      function(x) return x:view({ 1, 16, 2 }), x:view({ 1, 8 }) end,
      function(x) return x:reshape({ 8, 8 })[2], x:reshape({ 8, 8 }):view({}, 3) end,
    }
    for _, make in ipairs(views) do
      refused(function(x)
        local function copy(i, to, from)
          to[i] = -from[i] -- blamed
        end
        ts.parallel_for(8, copy, make(iota(64)), (select(2, make(iota(64)))))
        ts.parallel_for(8, copy, make(x))
      end)
    end
  end)

  it("one array under two names", function()
    refused(function(x)
      local function smooth(i, u, v)
        v[i] = u[i - 1] + u[i + 1] -- blamed
      end
      ts.parallel_for({ { 2, 63 } }, smooth, x, ts.zeros(64))
      ts.parallel_for({ { 2, 63 } }, smooth, x, x)
    end)
    refused(function(x)
      local m = x:reshape { 8, 8 }
      ts.parallel_for({ 8, 8 }, function(i, j, record)
        m[i][j] = record.source[j][i] -- blamed
      end, { source = m })
    end)
  end)

  it("an offset or a range that changes for the worse", function()
    for _, change in ipairs({ { 32, 31 }, { 33, 30 } }) do
      refused(function(x)
        local function shift(i, a, by)
          a[i + by] = a[i] -- blamed
        end
        ts.parallel_for(change[2], shift, iota(64), change[2])
        ts.parallel_for(change[1], shift, x, change[2])
      end)
    end
  end)

  it("one inside a reduction", function()
    refused(function(x)
      ts.parallel_reduce(63, function(i)
        x[i + 1] = x[i] -- blamed
        return i
      end)
    end)
  end)

  it("a plain read of what an atomic changes", function()
    refused(function(x)
      ts.parallel_for(8, function(_)
        ts.atomic_add(x, 1, x[1]) -- blamed
      end)
    end)
  end)
end)

describe("an ordinary kernel needs no annotation:", function()
  -- Compares a launch with the loop in order. `launch` gets two vectors of 144 elements.
  local function runs(launch)
    local function outcome(device)
      local x, y = iota(144), iota(144) * 3 % 17
      support.on_device(device, launch, x, y)
      return { x:totable(), y:totable() }
    end
    local expected = outcome("interpreter")
    assert.not_same(iota(144):totable(), expected[1])
    assert.same(expected, outcome(support.compiled))
  end

  it("an update in place, even through two names", function()
    local function axpy(i, a, b) a[i] = a[i] + 2 * b[i] end
    runs(function(x) ts.parallel_for(#x, axpy, x, x) end)
    runs(function(x) ts.parallel_for(#x, axpy, x, x:view({})) end)
  end)

  it("a single iteration, whatever it touches", function()
    runs(function(x) ts.parallel_for(1, function(i) x[1] = x[1] + x[i + 1] end) end)
  end)

  it("flattened indices, in either order and in three dimensions", function()
    runs(function(x, y)
      local m, n = 9, 16
      ts.parallel_for({ m, n }, function(i, j) x[i + (j - 1) * m] = x[i + (j - 1) * m] + y[(i - 1) * n + j] end)
      ts.parallel_for({ m, n }, function(i, j) y[(i - 1) * n + j] = i - j end)
    end)
    runs(function(x, y)
      ts.parallel_for({ { 2, 3 }, { 2, 5 }, { 2, 5 } }, function(i, j, k, nx, ny)
        local c = i + nx * ((j - 1) + ny * (k - 1))
        x[c] = y[c - 1] + y[c + nx] + y[c - nx * ny]
      end, 4, 6)
    end)
  end)

  it("an index unflattened by // and %", function()
    runs(function(x)
      ts.parallel_for(144, function(k, m, rows)
        local i, j = (k - 1) % rows + 1, (k - 1) // rows + 1
        m[i][j] = m[i][j] * i - j
      end, x:reshape { 9, 16 }, 9)
    end)
  end)

  it("blocks, whole or ragged, and interleaved components", function()
    runs(function(x)
      ts.parallel_for(12, function(block, size)
        for k = 2, size do
          x[(block - 1) * size + k] = x[(block - 1) * size + k - 1] + k
        end
      end, 12)
    end)
    runs(function(x)
      ts.parallel_for({ { 1, #x, 10 } }, function(first)
        for k = first, math.min(first + 9, #x) do
          x[k] = first
        end
      end)
    end)
    runs(function(x)
      ts.parallel_for(48, function(i) x[3 * i - 2], x[3 * i - 1], x[3 * i] = x[3 * i], x[3 * i - 2], x[3 * i - 1] end)
    end)
  end)

  it("red and black sweeps", function()
    runs(function(x, y)
      for first = 2, 3 do
        ts.parallel_for({ { first, 143, 2 } }, function(i) x[i] = x[i - 1] + x[i + 1] + y[i] end)
        ts.parallel_for({ 12, { first, 11, 2 } }, function(i, j, u)
          u[i][j] = u[i][j - 1] - u[i][j + 1]
        end, x:reshape { 12, 12 })
      end
    end)
  end)

  it("disjoint views of one array", function()
    local function mix(i, to, from) to[i] = from[i] + from[#from + 1 - i] end
    runs(function(x)
      local m = x:reshape { 12, 12 }
      ts.parallel_for(72, mix, x:view({ 1, 72 }), x:view({ 73, 144 }))
      ts.parallel_for(72, mix, x:view({ 1, 144, 2 }), x:view({ 2, 144, 2 }))
      ts.parallel_for(12, mix, m[3], m[4])
      ts.parallel_for(12, mix, m:view({}, 3), m:view({}, 4))
    end)
  end)

  it("a reversal by swaps, and boundaries copied from inside", function()
    runs(function(x) ts.parallel_for(#x // 2, function(i) x[i], x[#x + 1 - i] = x[#x + 1 - i], x[i] end) end)
    runs(function(x)
      ts.parallel_for(12, function(j, u, n) u[1][j], u[n][j] = u[n - 1][j], u[2][j] end, x:reshape { 12, 12 }, 12)
    end)
  end)

  it("the update of an LU factorisation", function()
    runs(function(x)
      local a = x:reshape { 12, 12 }
      for k = 1, 3 do
        ts.parallel_for({ { k + 1, 12 } }, function(i) a[i][k] = a[i][k] % a[k][k] end)
        ts.parallel_for({ { k + 1, 12 }, { k + 1, 12 } }, function(i, j) a[i][j] = a[i][j] - a[i][k] * a[k][j] end)
      end
    end)
  end)

  it("a histogram, a running sum or a triangle for each column", function()
    runs(function(x, y)
      local h, data = x:reshape { 12, 12 }, y:astype("i64"):reshape { 12, 12 }
      ts.parallel_for(12, function(j)
        for i = 1, 12 do
          local bin = data[i][j] % 12 + 1
          h[bin][j] = h[bin][j] + 1
        end
      end)
      ts.parallel_for(12, function(j)
        for i = 2, j do
          h[i][j] = h[i][j] + h[i - 1][j]
        end
      end)
    end)
  end)

  it("a gather from another array, and a write under a condition", function()
    runs(function(x, y)
      ts.parallel_for(#x, function(i)
        if y[i] > 5 then x[i] = y[math.floor(y[i]) + 1] + y[i % #y + 1] end
      end)
    end)
  end)

  it("but a permutation needs the promise of independence", function()
    runs(function(x, y)
      local to = (iota(144, "i64") * 5) % 144 + 1
      ts.parallel_for({ 144, independent = true }, function(i) x[to[i]] = y[i] end)
    end)
  end)
end)
