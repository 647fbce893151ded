local ts = require("tessera")
local refuses = require("refuses")
local support = require("kernel_support")
local blames, iota, list, typed, zeros = support.blames, support.iota, support.list, support.typed, support.zeros

support.on_each_device("an atomic", function()
  it("loses no update, in any of its types", function()
    for _, dtype in ipairs({ "f64", "f32", "i64", "i32" }) do
      local counts, low, high = zeros(dtype, { 2, 5 }), zeros(dtype, 1), zeros(dtype, 1)
      ts.parallel_for(50000, function(i)
        ts.atomic_add(counts, i % 2 + 1, i % 5 + 1, 2)
        ts.atomic_min(low, 1, 100 - i)
        ts.atomic_max(high, 1, i % 4001)
      end)
      assert.same({ 10000, 10000, -49900, 4000 }, { counts:min(), counts:max(), low[1], high[1] }, dtype)
    end
  end)

  it("returns the old value, so that each ticket is drawn once #device", function()
    local n = 30000
    local counter, drawn = zeros("i64", 1), zeros("i32", n)
    ts.parallel_for(n, function() ts.atomic_add(drawn, ts.atomic_add(counter, 1, 1) + 1, 1) end)
    assert.same({ n, 1, 1 }, { counter[1], drawn:min(), drawn:max() })
    local x = ts.array { 5, 5, 5, 5 }
    assert.same({ 5, 5, 5, 5 }, { ts.parallel_reduce(1, function()
      return ts.atomic_min(x, 1, 2.5), ts.atomic_max(x, 2, 2.5), ts.atomic_cas(x, 3, 5, 8), ts.atomic_cas(x, 4, 6, 8)
    end) })
    assert.same({ 2.5, 5, 8, 5 }, x:totable())
  end)

  it("lets one iteration win a compare-and-swap", function()
    local owner = zeros("i32", 1)
    local winners, winner = ts.parallel_reduce(30000, function(i)
      if ts.atomic_cas(owner, 1, 0, i) == 0 then return 1, i end
      return 0, 0
    end)
    assert.same({ 1, owner[1] }, { winners, winner })
  end)

  it("wraps integers", function()
    local narrow, wide = typed("i32", { (1 << 31) - 1 }), typed("i64", { math.maxinteger })
    ts.parallel_for(2, function()
      ts.atomic_add(narrow, 1, 1)
      ts.atomic_add(wide, 1, 1)
    end)
    assert.same({ 1 - (1 << 31), math.mininteger + 1 }, { narrow[1], wide[1] })
  end)

  it("refuses other types, a fraction for an integer, and too few indices", function()
    local cases = { u8 = { zeros("u8", 2), 1 }, ["0.5|integer"] = { zeros("i64", 2), 0.5 },
      ["indices|index"] = { ts.zeros { 2, 2 }, 1 } }
    for words, case in pairs(cases) do
      blames(words, function()
        ts.parallel_for(2, function(i, a, value)
          ts.atomic_add(a, i, value) -- blamed
        end, case[1], case[2])
      end)
    end
  end)
end)

support.on_each_device("a kernel's own memory", function()
  it("is private, zeroed for each iteration, and of any size and type", function()
    local out = ts.zeros(3000)
    local function f(i, n)
      local sums, grid = ts.private(n), ts.private({ 2, 3 }, "i32")
      for k = 2, #sums do
        sums[k] = sums[k] + sums[k - 1] + i
      end
      grid[i % 2 + 1][i % 3 + 1] = grid[i % 2 + 1][i % 3 + 1] + 7
      out[i] = sums[n] + (grid[1][1] >> 1) + grid.shape[2]
    end
    for _, n in ipairs({ 5, 100 }) do
      ts.parallel_for(#out, f, n)
      assert.same(list(#out, function(i) return (n - 1) * i + (i % 6 == 0 and 6 or 3) end), out:totable())
    end
  end)

  it("is zeroed at each call in a loop", function()
    assert.equal(4 * 6, ts.parallel_reduce(4, function(i)
      local total = 0.0
      for k = 1, 3 do
        local own = ts.private(4)
        own[i] = own[i] + k
        total = total + own[i]
      end
      return total
    end))
  end)

  it("is limited to 64 KiB in all", function()
    assert.equal(0, ts.parallel_reduce(2, function(i) return ts.private(8192)[i] end))
    blames("64 KiB", function()
      ts.parallel_reduce(2, function(i)
        local first = ts.private(8192)
        return first[i] + ts.private(2)[i] -- blamed
      end)
    end)
  end)

  it("is read-only through ts.shared", function()
    local weights = ts.array { { 1, 2 }, { 3, 4 } }
    assert.equal(2 * 1 + 2 * 3 + 10, ts.parallel_reduce(2, function(i)
      local w = ts.shared(weights)
      local sum = #w * w[i][1]
      for _, value in ipairs(w[i]) do
        sum = sum + value
      end
      return sum
    end))
    blames("read-only", function()
      ts.parallel_for(2, function(i)
        ts.shared(weights)[i][1] = 0 -- blamed
      end)
    end)
  end)
end)

support.on_each_device("a work group", function()
  it("knows its place, at ragged edges and in stepped ranges too", function()
    local out = zeros("i64", { 9, 5 })
    ts.parallel_for({ { 9, 1, -2 }, { 2, 5 }, group = { 2, 3 } }, function(i, j)
      out[i][j] = ts.group_id() * 100000 + ts.local_id() * 10000 + ts.group_size() * 1000
        + ts.group_id(2) * 100 + ts.local_id(2) * 10 + ts.group_size(2)
    end)
    local down, across = { [9] = 112, [7] = 122, [5] = 212, [3] = 222, [1] = 312 }, { nil, 113, 123, 133, 213 }
    local expected = ts.fromfunction({ 9, 5 }, function(i, j)
      return down[i] and across[j] and down[i] * 1000 + across[j] or 0
    end)
    assert.same(expected:totable(), out:totable())
  end)

  it("sums by halving, with a barrier in a loop", function()
    local function f(i, x, sums)
      local partial, me = ts.local_memory(1024), ts.local_id()
      partial[me] = partial[me] + x[i]
      local stride = ts.group_size() // 2
      while stride > 0 do
        ts.barrier()
        if me <= stride then partial[me] = partial[me] + partial[me + stride] end
        stride = stride // 2
      end
      if me == 1 then sums[ts.group_id()] = partial[1] end
    end
    for _, size in ipairs({ 1, 8, 1024 }) do
      local n = 2 * size + (size + 1) // 2 + 1
      local sums = ts.zeros((n + size - 1) // size)
      ts.parallel_for({ n, group = size }, f, iota(n), sums)
      assert.same(list(#sums, function(g)
        local first, last = (g - 1) * size + 1, math.min(g * size, n)
        return (first + last) * (last - first + 1) / 2
      end), sums:totable())
    end
  end)

  it("keeps each iteration's variables, tables and private arrays across barriers #device", function()
    local function pass_on(ring, me, value)
      ring[me] = value
      ts.barrier()
      local received = ring[me % 4 + 1]
      ts.barrier()
      return received
    end
    local out = zeros("i64", 400)
    ts.parallel_for({ 400, group = 4 }, function(i)
      local ring, own, pair, value = ts.local_memory(4, "i64"), ts.private(3, "i64"), { i, 0 }, i
      for round = 1, 3 do
        value = pass_on(ring, ts.local_id(), value)
        own[round], pair[2] = value, pair[2] + round
      end
      out[i] = own[1] * 1000000 + own[3] * 1000 + pair[1] + pair[2]
    end)
    local function ahead(i, by) return (i - 1) // 4 * 4 + (i - 1 + by) % 4 + 1 end
    assert.same(list(400, function(i) return ahead(i, 1) * 1000000 + ahead(i, 3) * 1000 + i + 6 end), out:totable())
  end)

  it("shares a tile in two dimensions #device", function()
    local a, sums = iota(70):reshape { 10, 7 }, ts.zeros { 10, 7 }
    ts.parallel_for({ 10, 7, group = { 4, 3 } }, function(i, j)
      local tile, count = ts.local_memory({ 4, 3 }), ts.local_memory(1, "i32")
      tile[ts.local_id(1)][ts.local_id(2)] = a[i][j]
      ts.atomic_add(count, 1, 1)
      ts.barrier()
      sums[i][j] = tile[1][ts.local_id(2)] + tile[4][3] + 1000 * count[1]
    end)
    assert.same(ts.fromfunction({ 10, 7 }, function(i, j)
      local top, left = (i - 1) // 4 * 4, (j - 1) // 3 * 3
      local count = math.min(4, 10 - top) * math.min(3, 7 - left)
      return a[top + 1][j] + (count == 12 and a[top + 4][left + 3] or 0) + 1000 * count
    end):totable(), sums:totable())
  end)

  it("does not wait for iterations that have returned, and orders global memory", function()
    local x, out = ts.zeros(8), ts.zeros(8)
    ts.parallel_for({ 8, group = 4 }, function(i)
      x[i] = i
      if ts.local_id() == 4 then return end
      ts.barrier()
      out[i] = x[i + 1]
    end)
    assert.same({ 2, 3, 4, 0, 6, 7, 8, 0 }, out:totable())
  end)

  it("refuses different barriers, and reports an error after one #device", function()
    refuses("barrier", ts.parallel_for, { 4, group = 4 }, function(i)
      if i > 2 then
        ts.barrier()
      else
        ts.barrier()
      end
    end)
    blames("index 5", function()
      ts.parallel_for({ 4, group = 4 }, function(i)
        local tile = ts.local_memory(4)
        ts.barrier()
        tile[i + 1] = 1 -- blamed
        ts.barrier()
      end)
    end)
  end)

  it("refuses too much memory, a dimension that it lacks, and a launch with no groups", function()
    blames("1 MiB|1024 KiB", function()
      ts.parallel_for({ 4, group = 2 }, function(i)
        ts.local_memory(131073)[i] = 1 -- blamed
      end)
    end)
    local out = ts.zeros(4)
    blames("dim", function()
      ts.parallel_for({ 4, group = 2 }, function(i)
        out[i] = ts.local_id(2) -- blamed
      end)
    end)
    blames("group", function()
      ts.parallel_for(4, function()
        ts.barrier() -- blamed
      end)
    end)
  end)
end)

describe("a kernel's functions", function()
  it("say so when called outside one, even after a launch that failed", function()
    assert.has_error(function() support.on_device("interpreter", ts.parallel_for, 1, error) end)
    for name in ("private shared group_id local_id group_size local_memory barrier"):gmatch("%S+") do
      refuses(name .. ": this works only inside a kernel", ts[name], 1)
    end
  end)
end)

describe("ts.random", function()
  -- Philox 4x32 with 10 rounds, as Salmon, Moraes, Dror and Shaw (2011) define it.
  local function philox(seed, counter)
    local low = 0xffffffff
    local a, b, c, d, key0, key1 = counter & low, counter >> 32, 0, 0, seed & low, seed >> 32
    for _ = 1, 10 do
      local p, q = 0xD2511F53 * a, 0xCD9E8D57 * c
      a, b, c, d = (q >> 32) ~ b ~ key0, q & low, (p >> 32) ~ d ~ key1, p & low
      key0, key1 = (key0 + 0x9E3779B9) & low, (key1 + 0xBB67AE85) & low
    end
    return a << 32 | b
  end
  local WORDS = { 0, 1, 2, -1, 1 << 32, 0x123456789abcdef, math.maxinteger, math.mininteger }

  it("is Philox, inside kernels and out #device", function()
    assert.equal(0x6627e8d5e169c58d, philox(0, 0)) -- Random123's known answer
    for _, seed in ipairs(WORDS) do
      for _, counter in ipairs(WORDS) do
        assert.equal(((philox(seed, counter) >> 12) + 0.5) * 2 ^ -52, ts.random(seed, counter))
      end
    end
    support.agrees(function(seed, counter) return ts.random(seed, counter), ts.random(7, counter) end, WORDS, WORDS)
  end)

  it("takes whole numbers only", function()
    assert.equal(ts.random(3, 4), ts.random(3.0, 4.0))
    refuses("the seed must be a whole number", ts.random, 0.5, 1)
    refuses("the counter must be a whole number", ts.random, 1)
  end)
end)
