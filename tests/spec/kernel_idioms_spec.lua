local ts = require("tessera")
local support = require("kernel_support")
local blames = support.blames

local N = 40
local x, y = ts.linspace(-1, 2, N), ts.linspace(3, 1, N)

-- `launch` fills a vector of N * N elements, which must come out as it does from plain Lua.
local function runs(launch)
  local expected, actual = ts.zeros(N * N), ts.zeros(N * N)
  support.on_device("interpreter", launch, expected)
  support.on_device(support.compiled, launch, actual)
  assert.is_true(ts.norm(expected) > 0)
  assert.near(0, ts.norm(expected - actual), 1e-10)
end

local function races(range, kernel)
  assert.error_matches(function() ts.parallel_for(range, kernel, ts.zeros(N * N)) end, "possible race")
end

describe("a write under a test of the index", function()
  it("needs no annotation at a boundary", function()
    runs(function(out)
      ts.parallel_for(N, function(i)
        if i == 1 then out[1] = 5 elseif N == i then out[N] = 6 else out[i] = x[i - 1] end
      end)
    end)
    runs(function(out)
      ts.parallel_for({ { N - 1, 2, -1 } }, function(i)
        out[i] = x[i]
        if i - 2 ~= 0 then return end
        out[1] = x[i]
      end)
    end)
    runs(function(out)
      ts.parallel_for({ N, 9 }, function(i, j, u)
        u[i][j] = i
        if j == 9 then u[i][10] = j end
        if i == 3 and j == 4 then u[1][11] = 7 end
      end, out:reshape { N, N })
    end)
  end)

  it("is refused where it does meet another", function()
    races(N, function(i, out) if i == 1 or i == 2 then out[1] = i end end)
    races(N, function(i, out) if i ~= 1 then out[1] = i end end)
    races(N, function(i, out) if i == 1 then out[2] = 1 else out[i] = 2 end end)
    races(N, function(i, out) if i == 1 then out[1] = 1 elseif i == 2 then out[1] = 2 end end)
    races(N, function(i, out) if i == 1 then out[1] = 1 else out[i] = out[1] end end)
    races({ N, 2 }, function(i, j, out) if i == 1 then out[1] = j end end)
  end)
end)

describe("a flattened index", function()
  it("may be a running counter", function()
    runs(function(out)
      ts.parallel_for(N, function(i)
        local k = (i - 1) * N
        for j = 1, N // 2 do
          k = k + 1
          out[k] = x[j]
          k = 1 + k
          out[k] = y[i]
        end
      end)
    end)
    runs(function(out)
      ts.parallel_for(N, function(i)
        local k = N * N + 1 - i
        for j = 1, N do out[k], k = x[j] + i, k - N end
      end)
    end)
  end)

  it("is refused if the counter runs into the next iteration's part", function()
    races(9, function(i, out)
      local k = (i - 1) * N
      for j = 0, N do k = k + 1; out[k] = j end
    end)
    races(9, function(i, out)
      local k = (i - 1) * N
      for j = 1, N do k = k + (x[j] > 0 and 2 or 1); out[k] = j end
    end)
  end)

  it("may be split with math.floor or math.ceil", function()
    runs(function(out)
      local u = out:reshape { N, N }
      ts.parallel_for(N * N, function(k) u[(k - 1) % N + 1][math.floor((k - 1) / N) + 1] = k end)
    end)
    runs(function(out)
      ts.parallel_for(N * N, function(k, u)
        local j = math.ceil(k / N)
        u[k - (j - 1) * N][j] = k
      end, out:reshape { N, N })
    end)
    races(N, function(i, out) out[math.ceil(i / 2)] = i end)
    blames("index 41", function()
      ts.parallel_reduce(2 * N + 1, function(i)
        return x[math.ceil(i / 2)] -- blamed
      end)
    end)
  end)
end)

describe("a number that may be missing", function()
  local function positive(v) if v > 0 then return v end end

  it("may be set later in a loop", function()
    runs(function(out)
      ts.parallel_for(N, function(i)
        local best, where, first = nil, nil, false
        for j = 1, N do
          local d = math.abs(x[j] - y[i] + 0.01)
          if not best or d < best then best, where = d, j end
          if first == false and x[j] > y[i] then first = j end
        end
        out[i], out[N + i], out[2 * N + i] = best, y[where], first or -1
      end)
    end)
  end)

  it("may come from a helper", function()
    runs(function(out)
      ts.parallel_for(N, function(i)
        local v = positive(x[i])
        out[i] = (v or 7) + (v ~= nil and math.sqrt(v) or 0) + (v == 2 and 1 or 0) + (v == 0 and 9 or 0)
      end)
    end)
  end)

  it("is an error where it is used and missing", function()
    blames("nil", function()
      ts.parallel_reduce(N, function(i)
        return positive(x[i]) + 1 -- blamed
      end)
    end)
    assert.error_matches(function() ts.parallel_reduce(N, function(i) return positive(x[i]) end) end, "every path")
    assert.error_matches(function()
      ts.parallel_for(N, function(i) for _ in pairs { v = positive(x[i]) } do end end)
    end, "every path")
  end)
end)

describe("a local table", function()
  it("may be appended to in a short loop", function()
    runs(function(out)
      ts.parallel_for(N, function(i)
        local t = {}
        for k = 1, 3 do
          for _ = 1, 2 do t[#t + 1] = k * x[i] end
        end
        out[i] = #t + t[5]
      end)
    end)
  end)
end)

describe("an array that a branch chooses", function()
  it("must be like the others", function()
    local matrix = ts.ones { N, N }
    support.refuses_to_compile("not the same one", function()
      ts.parallel_reduce(N, function(i)
        return #(i > 3 and x or matrix) -- blamed
      end)
    end)
  end)

  it("is read and written", function()
    for step = 1, 2 do
      runs(function(out)
        local short = ts.ones(3)
        ts.parallel_for(N, function(i, left, right)
          local from, to = step % 2 == 0 and x or y, x[i] > 0 and left or right
          local other = i <= 3 and short or x
          to[i] = from[i] + other[i] + #other + other.shape[1]
        end, out:view { 1, N }, out:view { N + 1, 2 * N })
      end)
    end
  end)

  it("may change places with another from launch to launch", function()
    runs(function(out)
      local a, b = out:view { 1, N }:assign(x), ts.ones(N)
      for step = 1, 5 do
        ts.parallel_for({ { 2, N - 1 } }, function(i)
          local from, to = a, b
          if step % 2 == 0 then from, to = to, from end
          to[i] = from[i - 1] - from[i + 1] / 2
        end)
        ts.parallel_for({ { 2, N } }, function(i)
          if step > 2.5 then a[i] = a[i] + b[i - 1] else b[i] = b[i] + a[i - 1] end
        end)
      end
    end)
  end)

  it("is refused in just those launches whose numbers make a race", function()
    local a, b = ts.ones(N), ts.ones(N)
    local function shift(i, from, to) (to > 1 and b or a)[i] = (from > 1 and b or a)[i - 1] end
    local function either(i, from, to) if from > 1 or to > 1 then a[i] = a[i - 1] end end
    for _, case in ipairs { { 1, 2 }, { 1, 1 }, { 2, 1 }, { 2, 2 }, { 1.0, 2.0 }, { 2.0, 2.0 } } do
      local from, to = table.unpack(case)
      assert.equal(from ~= to, (pcall(ts.parallel_for, { { 2, N } }, shift, from, to)))
      assert.is_false(from + to > 2 and (pcall(ts.parallel_for, { { 2, N } }, either, from, to)))
    end
  end)

  it("may be swapped in a loop", function()
    runs(function(out)
      ts.parallel_for(N, function(i)
        local old, new = ts.private(math.floor(N / 8)), ts.private(5)
        old[1] = i
        for _ = 1, i do
          for k = 1, 5 do new[k] = old[k % 5 + 1] + k end
          old, new = new, old
        end
        out[i] = old[1] - new[2] / 2
      end)
    end)
  end)

  it("has its indices and its races checked", function()
    local short = ts.ones(3)
    blames("index 4", function()
      ts.parallel_reduce(N, function(i)
        return (i <= 4 and short or x)[i] -- blamed
      end)
    end)
    races(N, function(i, out) out[i] = (x[i] > 0 and out or x)[1] end)
  end)
end)
