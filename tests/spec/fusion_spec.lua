local ts = require("tessera")
local refuses = require("refuses")
local run_program = require("fusion_programs")
local shell = require("shell")

local N = 100000

-- Runs code on the CPU in a process of its own, and returns what it printed.
local function output_of(code, before)
  local command = ("%s %s --device cpu --threads 2 -e %s"):format(before or "", shell.tessera, shell.quote(code))
  local status, out, err = shell.run(command)
  assert.equal(0, status, err)
  return out
end

-- How far the work raises the peak of memory, in arrays of 32 MiB, given three of them: a, b, c.
local function growth(work)
  return tonumber(output_of([[
    local function peak() return io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)") / 32768 end
    local n = 1 << 22
    local a, b, c = ts.ones(n), ts.ones(n), ts.ones(n)
    local before = peak()
    ]] .. work .. " print(peak() - before)"))
end

describe("an expression", function()
  it("gives what plain loops give, in random programs with writes and views", function()
    for seed = 1, 8 do
      assert.equal(5, run_program(seed, 40))
    end
  end)

  it("keeps the value that its operands had #device", function()
    local writes = {
      function(a) a[7] = 5 end,
      function(a) a:view({ 7, 9 }):assign(5) end,
      function(a) a:reshape({ 10, N // 10 })[7][1] = 5 end,
      function(a) a:reshape({ 10, N // 10 })[7] = 5 end,
      function(a) a:assign(a + 4) end,
      function(a) ts.parallel_for(#a, function(i) a[i] = 5 end) end,
    }
    for _, write in ipairs(writes) do
      local a = ts.ones(N)
      local doubled = 2 * a
      local later = doubled + a
      write(a)
      assert.same({ 5, 2, 3 }, { a[7], doubled[7], later[7] })
    end
  end)

  it("can be written to without changing what was made from it #device", function()
    local e = ts.ones(N) + 1
    local f = e * e
    e[1] = 9
    e:assign(e)
    assert.same({ 9, 2, 4 }, { e[1], e[2], f[1] })
  end)

  it("is assigned over its own operands as if it were worked out first", function()
    local u = ts.linspace(1, 1e6, 1e6) ^ 2
    u:view({ 2, #u - 1 }):assign(u:view({ 1, #u - 2 }) - 2 * u:view({ 2, #u - 1 }) + u:view({ 3, #u }))
    assert.same({ 2, 2 }, { u:view({ 2, #u - 1 }):min(), u:view({ 2, #u - 1 }):max() })
    local m = ts.linspace(1, 4e6, 4e6):reshape({ 2000, 2000 })
    m:assign(m - m:transpose())
    assert.same({ 1999, -1999, 0 }, { m[1][2], m[2][1], m:sum() })
    m:assign(m + m:view({}, 1))
    assert.same({ 1999 * 1999, -1999 * 1999 }, { m[1][2000], m[2000][2000] })
  end)

  it("reads strided and broadcast operands across the ends of their columns", function()
    for _, rows in ipairs({ 3, 63, 64, 150, 1100 }) do
      local columns = 40000 // rows
      local m = ts.fromfunction({ rows + 2, columns }, function(i, j) return i + 2000 * j end)
      local t = ts.fromfunction({ columns, rows }, function(j, i) return i * j end, { dtype = "i32" })
      local e = 2 * m:view({ 2, rows + 1 }) - t:transpose() + m[1]:transpose() * m:view({ 1, rows }, 1)
      local expected = ts.fromfunction({ rows, columns }, function(i, j)
        return 2 * (i + 1 + 2000 * j) - i * j + (1 + 2000 * j) * (i + 2000)
      end)
      assert.equal(0, ts.norm(e - expected))
    end
  end)

  it("reads a large transposed view in every operation, as it was where it was written", function()
    local function entry(i, j) return (7 * i + 3 * j) % 101 + (i == 200 and j == 77 and 20 or 0) end
    for _, dtype in ipairs({ "f64", "f32", "f16", "u8" }) do
      local t = ts.fromfunction({ 131, 257 }, function(j, i) return entry(i, j) end, { dtype = dtype })
      local m, view = ts.fromfunction({ 257, 131 }, entry, { dtype = dtype }), t:transpose()
      local function agree(f) assert.same(f(m):totable(), f(view):totable()) end
      agree(function(x) return x + x end)
      agree(function(x) return x:astype("i32") end)
      agree(function(x) return x:take(ts.gt(x, 50)) end)
      agree(function(x) return x:argmax(2) end)
      assert.same({ m:argmax() }, { view:argmax() })
      assert.same({ ts.dot(m, m), ts.dot(m, m), m:norm() }, { ts.dot(view, view), ts.dot(m, view), view:norm() })
      local half = view / 2
      t:assign(0)
      assert.same((m / 2):totable(), half:totable())
    end
  end)

  it("rounds each step to its type, as a small array does", function()
    for _, dtype in ipairs({ "f32", "f16", "bf16", "c64" }) do
      local function formula(x) return ts.sqrt(x * 0.1 + x / 3) * ts.exp(-x) + ts.gt(ts.abs(x), 0.5) end
      local x = ts.rand(N, { seed = 1, dtype = dtype })
      assert.same(formula(x:view({ N - 4999, N })):totable(), formula(x):view({ N - 4999, N }):totable())
    end
  end)

  it("broadcasts pending operands, and reaches other modules evaluated", function()
    local column = ts.linspace(1, N, N) * 2
    local m = column + ts.array({ { 10, 20 } })
    assert.same({ 2 * N + 10, 2 * N + 20 }, m[N]:totable())
    assert.same({ 3 * N + 30, 8 }, { (m / 2 + 5):sum(2)[N] + N + 5, ts.array({ column + 2 })[1][3] })
    assert.near(300 * math.log(4), ts.linalg.cholesky(ts.eye(300) * 4):logdet(), 1e-10)
  end)

  it("fails on the line that wrote it #device", function()
    local bytes, whole = ts.full(N, 200, { dtype = "u8" }), ts.ones(N, { dtype = "i64" })
    refuses("400 does not fit in u8", function() return bytes + bytes end)
    refuses("divided by zero", function() return whole // (whole - 1) end)
    refuses("divided by zero", function() return whole % 0 end)
    refuses("do not match", function() return (whole + 1) + ts.ones(N + 1) end)
    refuses("needs masks or integers", function() return (whole / 2) & 1 end)
    refuses("of memory", function() return ts.ones(4e6) + ts.ones({ 1, 4e6 }) end)
    refuses("0.5 is not a whole number", function() bytes:assign(whole / 2) end)
    assert.equal(200, bytes:min())
  end)

  it("may be built by a long loop, or by doubling", function()
    local u, x, kept = ts.zeros(40000), ts.ones(40000), {}
    for step = 1, 400 do
      u = u + 1
      x = (x + x) / 2
      kept[step % 300 + 1] = u * 2
    end
    assert.same({ 400, 1, 800, 202 }, { u:max(), x:min(), kept[101][#u], kept[102][1] })
  end)

  it("needs no temporaries #memory", function()
    assert.near(1, growth("local r = a + 2 * b - ts.sin(c) assert(r[1] < 3)"), 0.4)
    assert.near(0, growth("assert((a + 2 * b):sum() == 3 * n and ts.dot(a + b, b - c) == 0)"), 0.4)
    assert.near(0, growth("assert((a - b):std() == 0 and ts.gt(a * 2, b):all())"), 0.4)
    assert.near(0, growth("for _ = 1, 5 do a:assign(a + 2 * b * c) b[1] = 0 end assert(a[n] == 11)"), 0.4)
  end)

  it("does not hoard the operands that a script has dropped #memory", function()
    assert.is_true(growth("for _ = 1, 24 do a = a + ts.ones(n) end assert(a[1] == 25)") < 9)
    assert.is_true(growth("local t = {} for i = 1, 24 do t[i] = ts.ones(n):view({ 1, 4e4 }) * 2 end") < 9)
  end)

  it("refuses a write when there is no memory for its old value, and loses nothing #memory", function()
    assert.equal("1.0\t8388608.0\n", output_of([[
      local a, kept = ts.ones(1 << 23), {}
      for i = 1, 40 do kept[i] = a * (i / 40) end
      local ok, message = pcall(function() a[1] = 2 end)
      assert(not ok and message:find("memory"), message)
      print(a[1], kept[40]:sum())]], "ulimit -v 900000;"))
  end)

  it("has the same sums on every instruction set", function()
    local code = [[local a = ts.rand({ 301, 517 }, { seed = 1 })
      print(("%a %a %a %.9f"):format((a * a + a):sum(), a:std(2):sum(), a:max(1):prod(), ts.sin(a):mean()))]]
    assert.equal(output_of(code), output_of(code, "TESSERA_KERNELS=baseline"))
    assert.equal(output_of(code), output_of(code, "TESSERA_KERNELS=avx2"))
  end)
end)
