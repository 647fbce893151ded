-- What the kernel specs share. Expected values come from plain Lua, which never meets the compiler.
local assert = require("luassert")
local busted = require("busted")
local ts = require("tessera")

local support = {}

-- The back end under test.
support.compiled = os.getenv("TESSERA_DEVICE") or "cpu"

function support.on_device(device, f, ...)
  local previous = ts.set_device(device)
  local _ <close> = setmetatable({}, { __close = function() ts.set_device(previous) end })
  return f(...)
end

-- Describes the same behaviour on the back end under test and, beside the CPU, in the interpreter.
function support.on_each_device(name, body)
  for _, device in ipairs({ support.compiled, support.compiled == "cpu" and "interpreter" or nil }) do
    busted.describe(("%s on %s"):format(name, device), function()
      local previous
      busted.before_each(function() previous = ts.set_device(device) end)
      busted.after_each(function() ts.set_device(previous) end)
      body()
    end)
  end
end

function support.typed(dtype, values)
  return ts.array(values, { dtype = dtype })
end

function support.zeros(dtype, shape)
  return ts.zeros(shape, { dtype = dtype })
end

support.list = require("tessera.tables").list_of

-- The vector 1, 2, .., n.
function support.iota(n, dtype)
  return support.typed(dtype or "f64", support.list(n, function(i) return i end))
end

-- Equal to a relative tolerance; NaN matches NaN.
function support.close(expected, actual, tolerance)
  if expected == actual or (expected ~= expected and actual ~= actual) then return true end
  if not tolerance or math.type(expected) ~= "float" or math.abs(expected) == math.huge then return false end
  return math.abs(expected - actual) <= tolerance * math.max(1, math.abs(expected))
end

local DTYPE_OF = { integer = "i64", float = "f64", boolean = "bool" }

local function dtype_of(value)
  return DTYPE_OF[math.type(value) or type(value)]
end

local function store(i, out, k, value, ...)
  out[k][i] = value
  if select("#", ...) > 0 then store(i, out, k + 1, ...) end
end

-- Asserts that a kernel gets what Lua gets from f(x, y), for every pair from the two lists. The
-- values come from arrays, so that nothing is folded. Each result must keep to one kind.
function support.agrees(f, xs, ys, tolerance)
  ys = ys or { 0 }
  local n = #xs * #ys
  local x = support.typed(dtype_of(xs[1]), support.list(n, function(i) return xs[(i - 1) % #xs + 1] end))
  local y = support.typed(dtype_of(ys[1]), support.list(n, function(i) return ys[(i - 1) // #xs + 1] end))
  local first = { f(x[1], y[1]) }
  local out = support.list(#first, function(k) return support.zeros(dtype_of(first[k]), n) end)
  support.on_device(support.compiled, ts.parallel_for, n, function(i) store(i, out, 1, f(x[i], y[i])) end)
  for i = 1, n do
    for k, expected in ipairs({ f(x[i], y[i]) }) do
      local report = ("result %d for (%s, %s) is %s, not %s"):format(k, x[i], y[i], out[k][i], expected)
      assert(support.close(expected, out[k][i], tolerance), report)
    end
  end
end

-- "file:line:" for the line inside f that ends with the comment "blamed".
local function blamed_position(f)
  local where, number = debug.getinfo(f, "S"), 0
  for line in io.lines(where.source:sub(2)) do
    number = number + 1
    if number >= where.linedefined and number <= where.lastlinedefined and line:find("%-%- blamed$") then
      return ("%s:%d:"):format(where.source:match("[^/]*$"), number)
    end
  end
  error("no line is marked as blamed")
end

-- Asserts that f raises an error that names its blamed line and, apart from positions, holds one
-- of the words, which "|" separates.
function support.blames(words, f, ...)
  local ok, message = pcall(f, ...)
  local position = blamed_position(f)
  assert(not ok, "no error; expected one at " .. position)
  assert.matches(position, message, 1, true)
  local text = message:gsub("%S*%.lua:%d+", "")
  for word in words:gmatch("[^|]+") do
    if text:find(word, 1, true) then return message end
  end
  error(("expected '%s' in: %s"):format(words, message), 2)
end

-- The same for a launch that is sound as plain Lua, and that the compiler must refuse.
function support.refuses_to_compile(words, f)
  support.on_device("interpreter", f)
  return support.on_device(support.compiled, support.blames, words, f)
end

return support
