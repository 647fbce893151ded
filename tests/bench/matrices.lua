-- What the suites of dense linear algebra share.
local harness = require("harness")
local ts = require("tessera")

local matrices = { LETTERS = { f64 = "d", f32 = "s", c128 = "z", c64 = "c" } }
local ALLOWANCE = 1e-6 -- a call from Lua, with its checks and its new result

function matrices.random(shape, dtype)
  local a = ts.rand(shape) - 0.5
  return (dtype:find("c") and ts.complex(a, ts.rand(shape) - 0.5) or a):astype(dtype):copy()
end

function matrices.seconds(n, f, a, b)
  local calls = n > 100 and 1 or 1 + 100000 // (n * n)
  local least, start, rounds = math.huge, ts.time(), 0
  while rounds < (n > 5000 and 2 or 3) or ts.time() < start + 0.04 do
    local time = harness.best_time(1, function()
      for _ = 1, calls do
        f(a, b)
      end
    end)
    least, rounds = math.min(least, time / calls), rounds + 1
    if n > 1000 then collectgarbage() end
  end
  return least
end

function matrices.report(work, ours, routine, theirs, target)
  local detail = ("%.4g us; %s %.4g us"):format(ours * 1e6, routine, theirs * 1e6)
  harness.report(work, detail, theirs / math.max(ours - ALLOWANCE, math.min(ours, theirs)), "at least", target)
  collectgarbage()
end

-- Calls compare(dtype, n) for the types and sizes that were asked for.
function matrices.each_case(compare)
  for dtype in harness.options.types:gmatch("[^,]+") do
    for n in harness.options.sizes:gmatch("[^,]+") do
      compare(dtype, math.tointeger(tonumber(n)))
    end
  end
end

return matrices
