local ts = require("tessera")
local shell = require("shell")
local support = require("kernel_support")
local blames, typed = support.blames, support.typed

describe("a kernel's analysis", function()
  local x, out = support.iota(40), ts.zeros(40)

  it("does not take two unknown integers for the same one", function()
    local a, b = ts.full(40, 200, { dtype = "u8" }), support.zeros("u8", 40)
    blames("index 201", function()
      ts.parallel_for(40, function(i)
        out[i] = x[a[i] - b[i] + 1] -- blamed
      end)
    end)
    local c, d = typed("i64", { 99, 0 }), typed("i64", { 0, 1 })
    blames("index 100", function()
      ts.parallel_for(2, function(i)
        out[i] = x[c[i] % 100 - d[i] % 100 + 1] -- blamed
      end)
    end)
    blames("race", function()
      ts.parallel_for(2, function(i)
        out[i + c[i] % 3 - d[i] % 3] = i -- blamed
      end)
    end)
  end)

  it("does not guess at a comparison whose sides wrap", function()
    local near = math.maxinteger - 3
    local function above(i) return i + near > near and 1 or 0 end
    assert.equal(3, ts.parallel_reduce(40, above))
  end)

  it("survives a guess that leads only to an error", function()
    local least = 0
    assert.equal(820, ts.parallel_reduce(40, function(i)
      if i < least then error("too low") end
      return x[i]
    end))
  end)

  it("does not take a recurrence for a sum", function()
    local function doubled(i)
      local s, last = x[i], 0.5
      for _ = 1, 30 do
        s = s + last
        last = s
      end
      return s + last
    end
    assert.equal(doubled(1) + doubled(2), ts.parallel_reduce(2, doubled))
  end)

  it("rounds what it computes from arguments alone as Lua does", function()
    local function at(_, a, b) return x[math.ceil(a * b - 1) + 1] end
    assert.equal(at(1, 0.1, 10.0), ts.parallel_reduce(1, at, 0.1, 10.0))
  end)

  it("refuses the length of a table that grew on one path", function()
    support.refuses_to_compile("ts.private", function()
      ts.parallel_for(40, function(i)
        local found = {}
        if x[i] > 20 then found[#found + 1] = i end
        out[i] = #found -- blamed
      end)
    end)
  end)
end)

describe("a kernel's math.modf", function()
  it("gives the whole part in the type that Lua gives", function()
    local function whole(v) return math.type((math.modf(v))) == "integer", (math.modf(v)) end
    support.agrees(whole, { -7, 0, (1 << 53) + 1 })
    support.agrees(whole, { -2.5, -0.5, 3.75 })
  end)
end)

describe("Ctrl-C", function()
  for _, step in ipairs { "s = s + 1 / k", "s = math.sin(s) + k" } do
    it("stops an iteration in the middle of a long loop of " .. step, function()
      local script = ([[
        local function f(_, n, s) if s > 0 then return s end; for k = 1, n do %s end; return s end
        ts.parallel_reduce(2, f, 1 << 50, 1.0) -- compiles it
        local _ = io.popen("sleep 0.2; kill -INT $PPID")
        ts.parallel_reduce(2, f, 1 << 50, 0.0)]]):format(step)
      assert.equal(130, (shell.run(("timeout -s KILL 60 %s -e %s"):format(shell.tessera, shell.quote(script)))))
    end)
  end
end)
