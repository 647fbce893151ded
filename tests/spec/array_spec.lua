local ts = require("tessera")
local refuses = require("refuses")
local shell = require("shell")

local DTYPES = { "f64", "f32", "f16", "bf16", "i64", "i32", "u8", "bool", "c128", "c64" }

local function numbered(m, n)
  return ts.fromfunction({ m, n }, function(i, j) return 10 * i + j end)
end

describe("constructors #device", function()
  it("fill every dtype", function()
    for _, dtype in ipairs(DTYPES) do
      local options = { dtype = dtype }
      local eye = ts.eye(2, options)
      assert.same({ dtype, { 2, 2 }, ts.ones(1).device, 2 }, { eye.dtype, eye.shape, eye.device, #eye })
      assert.same({ { 1, 0 }, { 0, 1 } }, eye:astype("f64"):totable())
      assert.same({ 0, 0 }, ts.zeros(2, options):astype("f64"):totable())
      assert.same({ 1, 1 }, ts.ones({ 2 }, options):astype("i32"):totable())
    end
  end)

  it("copy the layout of another array", function()
    local model = ts.ones({ 2, 3 }, { dtype = "f32" })
    local a, b = ts.zeros({ like = model }), ts.full(4, 7, { like = model })
    assert.same({ "f32", { 2, 3 }, 0 }, { a.dtype, a.shape, a:sum() })
    assert.same({ "f32", { 7, 7, 7, 7 } }, { b.dtype, b:totable() })
  end)

  it("read rows as written, into columns", function()
    local a = ts.array({ { 1, 2, 3 }, ts.array({ 4, 5, 6 }) })
    assert.same({ "f64", { 1, 4, 2, 5, 3, 6 } }, { a.dtype, a:reshape(6):totable() })
    assert.equal("bool", ts.array({ true, false }).dtype)
    assert.same({ ts.complex(1, 0), ts.complex(2, 3) }, ts.array({ 1, ts.complex(2, 3) }):totable())
    assert.equal(math.maxinteger, ts.array({ math.maxinteger }, { dtype = "i64" })[1])
    assert.same({ 2, 0 }, ts.array({ {}, {} }).shape)
  end)

  it("refuse lists that are not a block of numbers", function()
    local cycle = {}
    cycle[1] = cycle
    refuses("nested more than 8 deep", ts.array, cycle)
    refuses("item [2] has 1 items, but the first has 2", ts.array, { { 1, 2 }, { 3 } })
    refuses('item [2][1] must be a number, not the string "3"', ts.array, { { 1 }, { "3" } })
    refuses("item [2] must be a boolean", ts.array, { true, 1 })
    refuses('one of its keys is the string "dtype"', ts.array, { 1, 2, dtype = "f32" })
    refuses("one of its keys is 9", ts.array, { 1, 2, [9] = 3 })
  end)

  it("space values evenly, with exact ends", function()
    assert.same({ 0, 0.1, 0.2, 0.3 }, ts.linspace(0, 1, 11):view({ 1, 4 }):totable())
    assert.equal(0.7, ts.linspace(0.1, 0.7, 3001)[3001])
    assert.same({ -1e308, 0, 1e308 }, ts.linspace(-1e308, 1e308, 3):totable())
    assert.same({ { 5 }, {} }, { ts.linspace(5, 6, 1):totable(), ts.linspace(5, 6, 0):totable() })
  end)

  it("name the element at which a function fails", function()
    refuses("at {2, 1} the function must return a number, not nil", ts.fromfunction, { 2, 2 }, function(i)
      return i == 1 and 0 or nil
    end)
  end)

  it("refuse bad shapes and options", function()
    refuses("unknown option 'dtpye'; did you mean 'dtype'?", ts.zeros, 2, { dtpye = "f32" })
    refuses("dtype cannot be 'float32'; did you mean 'f32'?", ts.zeros, 2, { dtype = "float32" })
    refuses("option 'seed' must be a whole number, not 1.5", ts.rand, 2, { seed = 1.5 })
    refuses("device cannot be 'gpu'", ts.ones, 2, { device = "gpu" })
    refuses("give the shape as one list", ts.zeros, 2, 3)
    refuses("options go in a table of their own", ts.zeros, { 2, dtype = "f32" })
    refuses("negative extent", ts.zeros, { 2, -1 })
    refuses("must be a whole number, not NaN", ts.zeros, 0 / 0)
    refuses("needs 7.1 PiB of memory", ts.zeros, 1e15, { device = "cpu" })
    refuses("7.1 PiB", ts.zeros, 1e15)
    refuses("too large", ts.zeros, { 0, 2 ^ 40, 2 ^ 40 })
    refuses("floating-point dtype", ts.rand, 2, { dtype = "i32" })
  end)
end)

describe("random arrays #device", function()
  it("have their distribution's moments", function()
    local u, z = ts.rand(2e5, { seed = 1 }), ts.randn(2e5, { seed = 1 })
    assert.near(0.5, u:mean(), 0.003)
    assert.near(math.sqrt(1 / 12), u:std(), 0.002)
    assert.near(0, z:mean(), 0.01)
    assert.near(1.959964, z:quantile(0.975), 0.03)
    assert.near(1, ts.randn(1e5, { seed = 1, dtype = "c128" }):std(), 0.01)
  end)

  it("stay below 1 in narrow types", function()
    assert.equal(1 - 2 ^ -8, ts.rand(1e4, { seed = 1, dtype = "bf16" }):max())
  end)

  it("repeat with a seed, and only then", function()
    assert.same(ts.rand(5, { seed = 3 }):totable(), ts.rand(5000, { seed = 3 }):view({ 1, 5 }):totable())
    assert.not_equal(ts.rand(1, { seed = 3 })[1], ts.rand(1, { seed = 4 })[1])
    assert.not_equal(ts.rand(1)[1], ts.rand(1)[1])
    assert.not_same({ shell.eval("print(ts.rand(1)[1])") }, { shell.eval("print(ts.rand(1)[1])") })
  end)
end)

describe("indexing #device", function()
  it("reads and writes through rows", function()
    local a = numbered(2, 3)
    a[2][3] = -1
    a[1] = { 7, 8, 9 }
    assert.same({ { 7, 8, 9 }, { 21, 22, -1 } }, a:totable())
    local seen = {}
    for _, row in ipairs(a) do
      for j, x in pairs(row) do
        seen[j] = (seen[j] or 0) + x
      end
    end
    assert.same({ 28, 30, 8 }, seen)
  end)

  it("gives each dtype's Lua value", function()
    assert.equal("integer", math.type(ts.ones(1, { dtype = "u8" })[1]))
    assert.equal("float", math.type(ts.ones(1, { dtype = "f16" })[1]))
    assert.is_true(ts.ones(1, { dtype = "bool" })[1])
    local a = ts.full(1, ts.complex(1, -2), { dtype = "c64" })
    local z = a[1]
    a[1] = 0
    assert.same({ 1, -2 }, { z.re, z.im })
  end)

  it("refuses a bad index or value", function()
    local a = numbered(2, 3)
    refuses("index 3 is out of range 1..2", function() return a[3] end)
    refuses("index 0 is out of range 1..3", function() a[1][0] = 1 end)
    refuses("must be a whole number, not 1.5", function() return a[1.5] end)
    refuses("use a:take", function() return a[ts.gt(a, 0)] end)
    refuses('must be a number, not the string "1"', function() a[1][1] = "1" end)
    refuses('not the string "shape"', function() a.shape = { 6 } end)
  end)
end)

describe("views #device", function()
  it("share their parent's elements", function()
    local a = numbered(4, 3)
    assert.same({ { 42, 43 }, { 22, 23 } }, a:view({ 4, 1, -2 }, { 2, 3 }):totable())
    assert.same({ 12, 22, 32, 42 }, a:view({}, 2):totable())
    assert.equal(32, a:view(3, 2))
    assert.same({ 0, 3 }, a:view({ 5, 4 }).shape)
    a:transpose():view(1):assign(0)
    a:reshape({ 2, 6 })[1][3] = 5
    assert.same({ { 0, 5, 13 }, { 0, 22, 23 } }, a:view({ 1, 2 }):totable())
  end)

  it("agree with the same slices of lists", function()
    math.randomseed(11)
    local a = ts.fromfunction({ 40, 9, 7 }, function(i, j, k) return i + 100 * j + 1e4 * k end, { dtype = "i32" })
    for _ = 1, 40 do
      local r, expected = {}, {}
      for axis, extent in ipairs(a.shape) do
        local first, last = math.random(extent), math.random(extent)
        r[axis] = { first, last, math.random(2) * (first <= last and 1 or -1) }
      end
      for k = r[3][1], r[3][2], r[3][3] do
        for j = r[2][1], r[2][2], r[2][3] do
          for i = r[1][1], r[1][2], r[1][3] do
            expected[#expected + 1] = i + 100 * j + 10000 * k
          end
        end
      end
      local view = a:view(table.unpack(r))
      assert.equal(table.concat(expected, " "), table.concat(view:reshape(#expected):totable(), " "))
    end
  end)

  it("transpose a vector to a row, and conjugate in the adjoint", function()
    assert.same({ { 1, 2 } }, ts.array({ 1, 2 }):transpose():totable())
    local z = ts.complex(numbered(1, 2), 1):adjoint()
    assert.same({ { ts.complex(11, -1) }, { ts.complex(12, -1) } }, z:totable())
  end)

  it("refuse ranges outside the array", function()
    local a = numbered(4, 3)
    refuses("index 4 is out of range 1..3 on axis 2", a.view, a, {}, { 2, 4 })
    refuses("index -1 is out of range", a.view, a, { 2, -1 })
    refuses("step on axis 1 is zero", a.view, a, { 1, 2, 0 })
    refuses("axis 1 needs an index", a.view, a, { from = 1 })
    refuses("3 ranges for an array of rank 2", a.view, a, 1, 1, 1)
    refuses("holds 10 elements, but the array has 12", a.reshape, a, { 2, 5 })
    assert.same({ 1, 3 }, a:view({ 4, 1, math.mininteger }).shape)
  end)

  it("outlive their parents", function()
    local row, column = numbered(300, 300)[2], numbered(300, 300):view({}, 2)
    collectgarbage()
    collectgarbage()
    ts.zeros({ 300, 300 })
    assert.same({ 320, 3002 }, { row[300], column[300] })
  end)
end)

describe("copies #device", function()
  it("are independent", function()
    local a = ts.ones(2)
    for _, copy in ipairs({ a:copy(), a:astype("f64"), ts.array(a), a:take({ 1, 2 }) }) do
      copy[1] = 0
    end
    assert.same({ 1, 1 }, a:to("cpu"):totable())
  end)

  it("assign into a transposed view, from an array, an expression, a column or itself", function()
    local function entry(i, j) return 1000 * i + j end
    local a, target = ts.fromfunction({ 131, 67 }, entry), ts.zeros({ 67, 131 }, { dtype = "f32" })
    local function holds(expected)
      local rows = target:totable()
      for i = 1, 131 do
        for j = 1, 67 do
          assert(rows[j][i] == expected(i, j), i .. ", " .. j)
        end
      end
    end
    target:transpose():assign(a)
    holds(entry)
    target:transpose():assign(target:transpose() + a)
    holds(function(i, j) return 2 * entry(i, j) end)
    target:transpose():assign(a:view({}, 5))
    holds(function(i) return entry(i, 5) end)
  end)

  it("assign with broadcasting, and across an overlap", function()
    assert.same({ { 1, 1 }, { 2, 2 } }, ts.zeros({ 2, 2 }):assign({ 1, 2 }):totable())
    local a = numbered(2, 2)
    assert.same({ { 11, 21 }, { 12, 22 } }, a:assign(a:transpose()):totable())
    local b = ts.linspace(1, 5000, 5000)
    b:view({ 2, 5000 }):assign(b:view({ 1, 4999 }))
    assert.equal(1 + 4999 * 2500, b:sum())
    refuses("the shape {3} does not broadcast to {2, 2}", a.assign, a, ts.ones(3))
  end)

  it("take rows by index or mask, and elements by a full mask", function()
    local a = numbered(3, 2)
    assert.same({ { 31, 32 }, { 11, 12 }, { 31, 32 } }, a:take({ 3, 1, 3 }):totable())
    assert.same({ { 21, 22 } }, a:take({ false, true, false }):totable())
    assert.same({ 31, 22, 32 }, a:take(ts.gt(a, 21)):totable())
    assert.same({ { 12, 22, 32 } }, a:transpose():take({ 2 }):totable())
    assert.same({ 0, 2 }, a:take({}).shape)
    refuses("index 4 is out of range 1..3", a.take, a, { 4 })
    refuses("1.5 is not a whole number", a.take, a, { 1.5 })
    refuses("the mask has 2 rows, but the data has 3", a.take, a, { true, true })
  end)
end)

describe("conversion #device", function()
  local function converted(value, dtype)
    return ts.array({ value }):astype(dtype)[1]
  end

  it("rounds once, to the nearest", function()
    assert.equal(string.unpack("f", string.pack("f", 0.1)), converted(0.1, "f32"))
    assert.equal(1, converted(1 + 2 ^ -11, "f16"))
    assert.equal(1 + 2 ^ -10, converted(1 + 2 ^ -11 + 2 ^ -40, "f16"))
    assert.equal(1 + 2 ^ -7, converted(1 + 2 ^ -8 + 2 ^ -40, "bf16"))
    assert.equal(2 ^ -24, converted(2 ^ -24, "f16"))
    assert.same({ math.huge, -math.huge }, { converted(1e5, "f16"), converted(-1e300, "bf16") })
  end)

  it("truncates to integers in astype alone", function()
    assert.same({ -2, 255, true }, { converted(-2.9, "i32"), converted(255.9, "u8"), converted(0.5, "bool") })
    assert.equal(math.mininteger, converted(-2 ^ 63, "i64"))
    refuses("2.5 is not a whole number", function() ts.zeros(1, { dtype = "i32" })[1] = 2.5 end)
  end)

  it("refuses values that do not fit", function()
    refuses("NaN does not fit in i32", converted, 0 / 0, "i32")
    refuses("does not fit in i64", converted, 2 ^ 63, "i64")
    refuses("2147483648 does not fit in i32", converted, 2 ^ 31, "i32")
    refuses("-1 does not fit in u8", converted, -1, "u8")
    refuses("1+2i does not fit in f64", converted, ts.complex(1, 2), "f64")
  end)

  it("leaves the target whole when an assignment fails, and names the first misfit", function()
    local target, source = ts.zeros(1e5, { dtype = "u8" }), ts.ones(1e5)
    source[40000], source[90000] = 300, 400
    refuses("300 does not fit in u8", target.assign, target, source)
    assert.equal(0, target:sum())
  end)
end)

describe("printing #device", function()
  it("aligns decimal points", function()
    local a = ts.array({ { 1, -2.5 }, { 0 / 0, 100.125 } })
    assert.equal("f64 array {2, 2}\n    1   -2.5\n  nan  100.125", tostring(a))
    assert.equal("1.5-2i", tostring(ts.complex(1.5, -2)))
    assert.equal("i32 array {3, 0}", tostring(ts.zeros({ 3, 0 }, { dtype = "i32" })))
  end)

  it("shows the corners of a large array", function()
    local text = tostring(numbered(300, 200))
    assert.matches("^f64 array {300, 200}\n +11 +12 .* %.%.%. .* 210\n.* 3199 +3200$", text)
    assert.equal(11, select(2, text:gsub("\n", "")))
    for line in text:gmatch("[^\n]+") do
      assert.is_true(#line <= 100)
    end
  end)

  it("labels the slices of more axes", function()
    local a = ts.linspace(1, 6, 6):reshape({ 1, 1, 2, 3 })
    assert.equal("f64 array {1, 1, 2, 3}\nview({}, {}, 1, 1)\n  1\n...\nview({}, {}, 2, 3)\n  6", tostring(a))
  end)
end)

describe("storage #device", function()
  it("is freed as a loop drops it, under either collector #memory", function()
    for _, mode in ipairs({ "incremental", "generational" }) do
      local _, peak = shell.eval(("collectgarbage(%q)"):format(mode) .. [[
        local kept
        for _ = 1, 250 do kept = ts.frame { x = ts.ones(5e5) } end -- 1 GB in all
        io.write(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)"))]])
      assert.is_true(tonumber(peak) < 500e3, mode)
    end
  end)

  it("is freed after it has lived long, and so are the rows that loops have kept #memory", function()
    local _, peak = shell.eval([[
      local recent = {}
      for step = 1, 2000 do -- 1 GB in all
        local m = ts.full({ 8, 8000 }, step)
        for j = 1, 20 do for i = 1, 8 do assert(m[i][j] == step) end end
        recent[step % 10] = m
      end
      io.write(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)"))]])
    assert.is_true(tonumber(peak) < 500e3)
  end)

  it("keeps rows for only a few of the matrices that loops have read", function()
    local _, kilobytes = shell.eval([[
      local all = {}
      for k = 1, 400 do all[k] = ts.full({ 500, 3 }, k) end
      for _ = 1, 2 do
        for k, m in ipairs(all) do
          for j = 1, 3 do for i = 1, 500 do assert(m[i][j] == k) end end
        end
      end
      collectgarbage()
      io.write(collectgarbage("count"))]])
    assert.is_true(tonumber(kilobytes) < 400 * 500 * 3 * 8 / 1024, kilobytes) -- the matrices' own
  end)

  it("does not have a large heap collected for every few pending results", function()
    local _, collections = shell.eval([[
      local heap, a, count = ("x"):rep(64 << 20), ts.ones(40000), 0
      local function watch() setmetatable({}, { __gc = function() count = count + 1; watch() end }) end
      collectgarbage()
      watch()
      for _ = 1, 3000 do assert((a + 1):sum() == 80000) end
      io.write(count)]])
    assert.is_true(tonumber(collections) < 30, collections)
  end)

  it("is refused, not read, once it has been finalized", function()
    local a = numbered(2, 2)
    local row, view = a[1], a:view(2)
    debug.getmetatable(a).__gc(a)
    debug.getmetatable(a).__gc(a)
    refuses("has been freed", function() return a[1] end)
    refuses("has been freed", function() return row[1] end)
    refuses("expected an array", debug.getmetatable(view).__index, io.stdout, 1)
    assert.equal(21, view[1])
  end)
end)

describe("any arguments", function()
  it("give a result or a Lua error", function()
    local cycle = {}
    cycle[1] = cycle
    local values = {
      0, 1, 2, -1, 0.5, 0 / 0, math.huge, 2 ^ 62, math.mininteger, math.maxinteger, true, "f32", "bool", "", print,
      io.stdout, {}, { 2, 3 }, { 0, 2 }, { true }, { "a" }, { {} }, { 1, 2, -1 }, cycle, { dtype = "c64" },
      { like = ts.ones(2) }, { { "x", 0, 1, 0.5 } }, ts.complex(1, 2), ts.zeros(0), ts.zeros({ 2, 0 }),
      ts.ones(2, { dtype = "bool" }), ts.zeros(2, { dtype = "i64" }), ts.ones({ 2, 3 }, { dtype = "c64" }),
      ts.eye(3, { dtype = "f16" })[2], ts.frame({ x = { 1, 2 }, s = { "a", "b" } }),
    }
    local functions = { tostring, ts.frame, ts.names, ts.take, ts.split, ts.grid }
    for _, module in ipairs({ "constructors", "math" }) do
      for name in pairs(require("tessera.core." .. module)) do
        functions[#functions + 1] = ts[name]
      end
    end
    for name in ("view reshape transpose adjoint copy astype to totable assign take"):gmatch("%S+") do
      functions[#functions + 1] = ts.ones(1)[name]
    end
    for _, code in ipairs({ "return a[b]", "a[b] = c", "return a // b", "return a ^ b", "return ~a & b" }) do
      functions[#functions + 1] = load("local a, b, c = ... if type(a) == 'userdata' then " .. code .. " end")
    end
    for index, f in ipairs(functions) do
      math.randomseed(5)
      for trial = 1, 300 do
        local arguments = {}
        for i = 1, trial % 3 + 1 do
          arguments[i] = values[math.random(#values)]
        end
        local ok, message = pcall(f, table.unpack(arguments))
        -- An error that starts in our own Lua code is a check that is missing.
        if not ok and message:find("^%[tessera%]") then assert.is_nil(message, index) end
      end
    end
    assert.is_true(#functions > 70)
  end)
end)
