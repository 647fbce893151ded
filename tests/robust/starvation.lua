-- The campaign in which each allocation of each valid call fails in turn.
local calls = require("calls")

local starvation = { groups = calls.names }

local IN_C, IN_ALL = 200, 60 -- cases for each function
local MOST = 1 << 20

-- The number of allocations, to within a factor of two.
local function count_allocations(call, includes_lua)
  local count = 1
  while count < MOST and faults.starve(count, includes_lua, call) do
    count = 4 * count
  end
  return count
end

function starvation.cases(name, add)
  local example = calls.example(name)
  local function call()
    local result = example.f(table.unpack(example.arguments, 1, example.arguments.n))
    local text = tostring(result)
    if name == "ts.create_netcdf" then result:close() end
    return text
  end
  local repeats = pcall(call) and pcall(call) -- a snapshot's time cannot be given twice
  for _, includes_lua in ipairs({ false, true }) do
    local count, cases = count_allocations(call, includes_lua), includes_lua and IN_ALL or IN_C
    for case = 1, math.min(count - 1, cases) do
      local n = count <= cases and case or math.floor(count ^ math.random())
      add(("allocation %d%s"):format(n, includes_lua and ", counting Lua's" or ""), function()
        faults.starve(n, includes_lua, call)
        if name == "ts.create_netcdf" then collectgarbage() end
        if repeats then call() end
      end)
    end
  end
end

return starvation
