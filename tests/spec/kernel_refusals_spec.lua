local ts = require("tessera")
local support = require("kernel_support")
local blames, refuses_to_compile = support.blames, support.refuses_to_compile

describe("what a kernel cannot contain is refused, with its file and line:", function()
  local x, out = ts.array { 1, 2, 3 }, ts.zeros(3)

  it("functions of the standard library that have no native form", function()
    refuses_to_compile("ts.random", function()
      ts.parallel_for(3, function(i)
        out[i] = math.random() -- blamed
      end)
    end)
    refuses_to_compile("interpreter", function()
      ts.parallel_for(3, function(i)
        if x[i] < 0 then print(i) end -- blamed
      end)
    end)
    refuses_to_compile("clock", function()
      ts.parallel_for(3, function(i)
        out[i] = os.clock() -- blamed
      end)
    end)
    refuses_to_compile("pcall", function()
      ts.parallel_for(3, function(i)
        pcall(math.abs, i) -- blamed
      end)
    end)
  end)

  it("building a string, in a helper too", function()
    refuses_to_compile("string|text", function()
      local function label(i)
        return "row " .. i -- blamed
      end
      ts.parallel_for(3, function(i) out[i] = #label(i) end)
    end)
  end)

  it("making an array", function()
    refuses_to_compile("ts.private", function()
      ts.parallel_for(3, function(i)
        out[i] = ts.zeros(3)[i] -- blamed
      end)
    end)
  end)

  it("an operation on a whole array", function()
    refuses_to_compile("array", function()
      ts.parallel_for(3, function(i)
        out[i] = (x + x)[i] -- blamed
      end)
    end)
    refuses_to_compile("sum|method", function()
      ts.parallel_for(3, function(i)
        out[i] = x:sum() -- blamed
      end)
    end)
  end)

  it("a launch inside a launch", function()
    refuses_to_compile("parallel_reduce|launch", function()
      ts.parallel_for(3, function(i)
        out[i] = ts.parallel_reduce(3, math.abs) -- blamed
      end)
    end)
  end)

  it("an assignment to a captured variable, a table or a global", function()
    local total, record = 0, { 0, 0, 0 }
    refuses_to_compile("reduc", function()
      ts.parallel_for(3, function(i)
        total = total + x[i] -- blamed
      end)
    end)
    assert.equal(6, total)
    refuses_to_compile("read-only|array", function()
      ts.parallel_for(3, function(i)
        record[i] = record[i] + 1 -- blamed
      end)
    end)
    local f = load("return function(i)\n  forgotten = i\nend", "=script", "t", {})()
    assert.matches("^script:2:.*forgotten", (select(2, pcall(ts.parallel_for, 3, f))))
  end)

  it("recursion that the data end", function()
    refuses_to_compile("recurs", function()
      local function factorial(n) return n < 2 and 1 or n * factorial(n - 1) end -- blamed
      ts.parallel_for(3, function(i) out[i] = factorial(x[i]) end)
    end)
  end)

  it("a table that grows with the data", function()
    refuses_to_compile("ts.private", function()
      ts.parallel_for(3, function(i)
        local v = {}
        for k = 1, i do v[k] = k end -- blamed
        out[i] = v[i]
      end)
    end)
  end)

  it("a variable of two kinds", function()
    refuses_to_compile("boolean", function()
      ts.parallel_for(3, function(i)
        local v = 1; if x[i] > 5 then v = true end; out[i] = v + 1 -- blamed
      end)
    end)
  end)

  it("a name or a field that does not exist", function()
    local record = { rate = 1 }
    blames("rte", function()
      ts.parallel_for(3, function(i)
        out[i] = 2 * record.rte -- blamed
      end)
    end)
    blames("sine", function()
      ts.parallel_for(3, function(i)
        out[i] = ts.sine(i) -- blamed
      end)
    end)
  end)

  it("the wrong number of indices", function()
    local m = ts.zeros { 3, 3 }
    blames("index|indices", function()
      ts.parallel_for(3, function(i)
        out[i] = x[i][1] -- blamed
      end)
    end)
    blames("array|row", function()
      ts.parallel_for(3, function(i)
        out[i] = m[i] -- blamed
      end)
    end)
  end)

  it("a local table's index out of range", function()
    blames("index|nil", function()
      ts.parallel_for(3, function(i)
        local v = { 1, 2 }
        out[i] = v[i] + 1 -- blamed
      end)
    end)
  end)
end)
