-- What the specs of split arrays share. Expected values come from plain Lua or from plain arrays.
local assert = require("luassert")
local merged = require("tessera.tables").merged
local ts = require("tessera")

local support = {}

---The options that split an array over all that this run has, with more.
function support.split(more) return merged({ distributed = true, device = "all" }, more) end

support.pieces = require("tessera.core.split").facts(ts.zeros(1, support.split()))
support.exchanges = require("tessera.core.split").exchange_count

local function close(expected, actual, tolerance, path)
  if type(expected) == "table" then
    assert.equal(#expected, #actual, path)
    for i, item in ipairs(expected) do
      close(item, actual[i], tolerance, ("%s[%d]"):format(path, i))
    end
  elseif type(expected) == "userdata" then
    close({ expected.re, expected.im }, { actual.re, actual.im }, tolerance, path)
  elseif math.type(expected) == "float" and expected ~= actual then
    if expected == expected or actual == actual then assert.near(expected, actual, tolerance, path) end
  else
    assert.equal(expected, actual, path)
    assert.equal(math.type(expected), math.type(actual), path)
  end
end

---Numbers, or arrays with their types and shapes.
function support.same(expected, actual, tolerance)
  if type(expected) == "userdata" and #expected.shape > 0 then
    assert.same({ expected.dtype, expected.shape }, { actual.dtype, actual.shape })
    expected, actual = expected:totable(), actual:totable()
  end
  close(expected, actual, tolerance or 1e-12, "value")
end

return support
