-- Random kernels for the rewritings of loops: work groups cut at barriers, vector sums, and lockstep.
-- All values are small multiples of 1/8, so results must be exact.
local ts = require("tessera")
local support = require("kernel_support")

local random = math.random

local function pick(list) return list[random(#list)] end

-- Replaces each <name> by a draw from the grammar. Deep down, only the first three rules are drawn.
local function expand(grammar, text, depth)
  return (text:gsub("<(%a+)>", function(name)
    local rules = grammar[name]
    return expand(grammar, rules[random(depth > 0 and #rules or math.min(3, #rules))], depth - 1)
  end))
end

local GROUPS = {
  int = {
    "a", "l", "i", "b", "g", "j", "(<int> + <int>)", "(<int> * 3 % 11)", "p[<int> % 3 + 1]", "t[2]", "(last or 5)",
  },
  float = { "f", "x[i][j]", "<int>", "0.5", "(<float> - <float>)", "row[j]" },
  test = { "<int> % 2 == 0", "l == 1", "i > 2", "<float> > 1", "i < m - 1", "last" },
  own = {
    "a = <int> % 97", "f = <float> % 16", "p[<int> % 3 + 1] = <int> % 89", "a, b = b, a",
    "t[<int> % 2 + 1] = <int> % 7", "f = i + 1", "last = <int> % 5", "row = x[<int> % m + 1]", "bump()",
    "if <test> then <own> else <own> end",
    "if <int> % 7 == 0 then finish() return end", "for k = 1, <int> % 3 do b = (b + k) % 53 <own> end",
    "for k = 1, m do f = f + x[k][j] end",
  },
  shared = {
    "<own> ts.barrier()", "<own> <own>", "b = pass(<int> % 31)", "<shared> <shared>",
    "for k = 1, g % 3 + 1 do <shared> a = (a + k) % 97 end", "for k = 2, 0, -1 do <shared> <own> end",
    "do local w = 4 while w > g % 2 do <shared> w = w // 2 end end", "if g % 2 == 0 then <shared> else <shared> end",
    "do local kept = <float> <shared> f = kept end",
  },
}
local GROUP_KERNEL = [[
  local ts, x, out, m, size = ...
  return function(i, j)
    local l, g = ts.local_id(1) + (ts.local_id(2) - 1) * ts.group_size(1), ts.group_id(1) + ts.group_id(2)
    local tile, p, t = ts.local_memory(size, "i64"), ts.private(3, "i64"), { 1, i }
    local a, b, f, row, last = i, j, 0, x[1], nil
    local function bump() a = a + 1 end
    local function finish() out[i][j] = a + 100 * b + f + p[1] + 2 * p[2] + t[1] + (last or 9) end
    local function pass(v)
      tile[l] = v
      ts.barrier()
      v = tile[l % size + 1]
      ts.barrier()
      return v
    end
    <shared>
    <shared>
    <shared>
    finish()
  end]]

local SUMS = {
  term = {
    "x[k][j]", "k", "x[i][j]", "x[k][j] * x[m + 1 - k][1]", "0.25", "(<term> - <term>)", "math.abs(<term>)", "last",
  },
  step = {
    "s = s + <term>", "u = u - <term>", "t[1] = <term> + t[1] + <term>", "s = <term> - s", "u = u + s",
    "last = <term>", "last = s", "s, u = u + <term>, s + <term>", "c = c + k", "s = s + <term> s = s + <term>",
    "if k > i then s = s + <term> end", "add(<term>)",
  },
  bounds = { "1, m", "m, 1, -1", "i, m", "1, i - 1", "2, m, 3", "m, i, -2", "1, 17", "m, 0" },
  sum = { "s = s + <term>", "u = u - <term>", "t[1] = <term> + t[1]", "add(<term>) s = s + <term>" },
  loop = { "for k = <bounds> do <sum> end", "for k = <bounds> do <sum> <step> end", "for _ = 1, j do <loop> end" },
}
local SUM_KERNEL = [[
  local _, x, out, m = ...
  return function(i, j)
    local s, u, c, last, t = 0, x[i][j], 0, 0.5, { 0.0 }
    local function add(v) u = u + v end
    <loop>
    s, u, last = s % 8, u % 8, last % 8
    <loop>
    out[i][j] = s + 3 * u + 5 * c + 7 * last + 9 * t[1]
  end]]

local LOCKSTEP = {
  term = {
    "wide[i][k]", "k", "s", "u", "i", "last", "wide[i][m + 1 - k] * x[k][j]", "(<term> - <term>)", "t[1]", "c", "at",
    "flat[i + (k - 1) * m]", "turned[k][i]", "(found and 1 or <term>)", "mine[i][j][k]",
  },
  step = {
    "s = s + wide[i][k]", "u = (u - <term>) % 16", "last = <term> % 8", "s, u = u + 1, s % 32", "c = c + k",
    "at = k", "at = 2 * k + i", "last, t[1] = t[1], <term> % 4",
    "if wide[i][k] > last then last, at = wide[i][k], k end",
    "found = not found", "mine[i][j][k] = <term> % 8", "add(<term> % 4)", "<step> <step>", "<loop>", "s = 1",
    "for _ = 1, i % 3 do c = c + 1 end", "if <term> > 1 then <step> else <step> end", "bytes[i][j][k] = (c + k) % 256",
  },
  rare = { "", "", "", "", "", "", "", "", "if <term> > 3 then break end", "if i % 5 == 0 then <loop> end" },
  bounds = { "1, m", "m, 1, -1", "2, m, 3", "1, m", "m, m", "m - 3, m", "m - 4, m", "1, 17", "1, 2", "i, m", "m, 0" },
  loop = {
    "for k = <bounds> do s = (s + wide[i][k]) % 64 end", "for k = <bounds> do <step> u = wide[i][k] - u % 8 end",
    "for k = <bounds> do last = last % 8 + turned[k][i] <step> end",
    "for k = <bounds> do <step> s = s % 8 + wide[i][k] <rare> <step> end",
  },
}
local LOCKSTEP_KERNEL = [[
  local ts, x, out, m = ...
  local wide = ts.fromfunction({ m, m }, function(i, k) return (i * i + 7 * k) % 31 / 8 end)
  local flat, turned = wide:reshape(m * m), wide:transpose()
  local mine, bytes = ts.zeros { m, x.shape[2], m }, ts.zeros({ m, x.shape[2], m }, { dtype = "u8" })
  return function(i, j)
    local s, u, c, at, last, found, t = 0, x[i][j], 0, i, 0.5, i > 3, { 0.0 }
    local function add(v) u = u + v end
    <loop>
    s, last = s % 8, last + at
    <loop>
    out[i][j] = s + 3 * u + 5 * c + 7 * last + 9 * t[1] + 11 * at + (found and 13 or 0) + mine[i][j][m] + bytes[i][j][m]
  end]]

local function check(seed, grammar, template, grouped)
  math.randomseed(seed)
  local source, m, n = expand(grammar, template, grouped and 4 or 3), random(17, 40), random(1, 3)
  local group = grouped and { pick { 1, 3, 4, 8, 16 }, random(2) } or nil
  local x = ts.fromfunction({ m, n }, function() return random(-31, 31) / 8 end)
  local function run()
    local out = ts.zeros { m, n }
    local kernel = assert(load(source, "=program"))(ts, x, out, m, group and group[1] * group[2])
    ts.parallel_for({ m, n, group = group }, kernel)
    return out:reshape(m * n):totable()
  end
  local expected, ok, actual = support.on_device("interpreter", run), pcall(support.on_device, support.compiled, run)
  assert(ok, ("seed %d: %s\n%s"):format(seed, actual, source))
  for k, value in ipairs(expected) do
    assert(support.close(value, actual[k], 1e-12), ("seed %d: %s, not %s\n%s"):format(seed, actual[k], value, source))
  end
end

for name, family in pairs {
  barriers = { GROUPS, GROUP_KERNEL, true },
  ["inner sums"] = { SUMS, SUM_KERNEL },
  ["loops across rows"] = { LOCKSTEP, LOCKSTEP_KERNEL },
} do
  describe("a random kernel with " .. name, function()
    local function check_seeds(first, last)
      for seed = first, last do check(seed, table.unpack(family)) end
    end
    it("gives what the interpreter gives", function() check_seeds(1, 12) end)
    it("does so in more cases #slow", function() check_seeds(13, support.compiled == "cpu" and 150 or 40) end)
  end)
end

describe("a loop across the rows of a matrix", function()
  local function row_sum(i, a, n)
    local sum = 0.0
    for j = 1, n do
      sum = sum + a[i][j]
    end
    return sum
  end

  it("runs in lockstep on the CPU, and adds in its own order at any size", function()
    for _, shape in ipairs { { 3, 50 }, { 7, 1 }, { 259, 4 }, { 1030, 5 }, { 9001, 23 } } do
      local a, n = ts.randn(shape, { seed = 1, device = "cpu" }), shape[2]
      local out, largest = ts.zeros(#a, { like = a }), -math.huge
      local function kernel(i) out[i] = row_sum(i, a, n) end
      assert.matches("kept_", ts.explain(#a, kernel))
      ts.parallel_for(#a, kernel)
      for i = 1, #a do
        assert(out[i] == row_sum(i, a, n), i)
        largest = math.max(largest, out[i])
      end
      assert.equal(largest, ts.parallel_reduce({ #a, op = "max" }, function(i) return row_sum(i, a, n) end))
    end
  end)

  it("reports a value that does not fit", function()
    local a, out = ts.ones({ 100, 300 }), ts.zeros({ 100, 300 }, { dtype = "u8" })
    assert.error_matches(function()
      ts.parallel_for(100, function(i)
        local sum = 0
        for j = 1, a.shape[2] do
          sum = sum + a[i][j]
          out[i][j] = sum
        end
      end)
    end, "does not fit in 'out', which is u8")
  end)
end)
