-- A valid call of each public function and method, taken from its help entry's example.
local check = require("tessera.check")
local ts = require("tessera")

local topics = require("tessera.help").topics()

local calls = {}

local function lookup(name)
  local value = { ts = ts }
  for key in name:gmatch("[^.]+") do
    value = value[key]
  end
  return value
end

function calls.names()
  local names = {}
  for _, name in ipairs(check.sorted_keys(topics)) do
    if not name:find("^ts%.") or type(lookup(name)) == "function" then names[#names + 1] = name end
  end
  return names
end

-- Those of the function that has just been entered, seen from its call hook.
local function arguments_on_entry()
  local info, arguments = debug.getinfo(3, "Sur"), { n = 0 }
  local function take(first, last, step)
    for index = first, last, step do
      local name, value = debug.getlocal(4, index)
      if not name then break end
      arguments.n = arguments.n + 1
      arguments[arguments.n] = value
    end
  end
  take(1, info.what == "C" and info.ntransfer or info.nparams, 1)
  if info.what ~= "C" then take(-1, -255, -1) end
  return arguments
end

local captured = 0

-- Runs the example up to its first call of the name. A function that only kernels call is never reached.
local function capture(name)
  captured = captured + 1
  local source = topics[name].example:gsub(" <close>", ""):gsub('%.nc"', captured .. "%0") -- the last may be open
  local example = assert(load(source, "=example", "t", setmetatable({ ts = ts }, { __index = _G })))
  local wanted, method, call = name:find("^ts%.") and lookup(name), name:match("[^.]*$"), nil
  local thread = coroutine.create(example)
  debug.sethook(thread, function()
    local caller = debug.getinfo(3, "S")
    if call or not caller or caller.source ~= "=example" then return end
    local callee = debug.getinfo(2, "fn")
    if callee.func == wanted or not wanted and callee.namewhat == "method" and callee.name == method then
      call = { f = callee.func, arguments = arguments_on_entry() }
      error(call)
    end
  end, "c")
  local finished, failure = coroutine.resume(thread)
  assert(call or finished and wanted, failure)
  return call or { f = wanted, arguments = { n = 0 } }
end

-- `f`, its `arguments` with a method's object first, and the names of its `parameters`.
function calls.example(name)
  local call = capture(name)
  call.parameters = { not name:find("^ts%.") and "self" or nil }
  local usage = topics[name].usage:match(name:gsub("%.", "[.:]") .. "(%b())") or ""
  for parameter in usage:gmatch("[%w_.]+") do
    table.insert(call.parameters, parameter)
  end
  return call
end

-- The options that a call takes at a position, with their kinds, as it tells tessera.check.
function calls.options(call, position)
  local check_options, found, probe = check.options, {}, { ["?"] = true }
  function check.options(caller, options, known)
    if type(options) == "table" and rawget(options, "?") then found = known end
    return check_options(caller, options, known)
  end
  local arguments = table.move(call.arguments, 1, call.arguments.n, 1, {})
  arguments[position] = probe
  pcall(call.f, table.unpack(arguments, 1, math.max(position, call.arguments.n)))
  check.options = check_options
  return found
end

return calls
