-- The campaign that spoils one or two arguments, fields or options of each valid call.
local awkward = require("awkward")
local calls = require("calls")
local check = require("tessera.check")
local is_array = require("tessera.core.array").is_array
local ts = require("tessera")

local misuse = {}

local PAIRS = 60 -- of changes, for each function

local OPERATORS = {}
for name, source in pairs({
  index = "return a[b]", store = "a[b] = c", rows = "return a[1][b]", length = "return #a, -a", call = "return a(b)",
  add = "return a + b", multiply = "return b * a", divide = "return a // b, a % b, a / b", power = "return a ^ b",
  bits = "return a & b, a << b, ~a", compare = "return a == b, a < b", iterate = "return pairs(a)(a, b)",
}) do
  OPERATORS["operator." .. name] = assert(load("local a, b, c = ... " .. source))
end

function misuse.groups()
  local names = calls.names()
  return table.move(check.sorted_keys(OPERATORS), 1, #check.sorted_keys(OPERATORS), #names + 1, names)
end

local LONG_WORK = {
  ["sim.run"] = true, ["ts.parallel_for"] = true, ["ts.parallel_reduce"] = true,
}

-- A loop of 2^40 steps is no fault, as long as it can be interrupted. Nor are tiles of one element.
function misuse.asks_for_long_work(group, label)
  if label:find("tile = %d%f[%D]") then return true end
  return LONG_WORK[group] and (label:find("<<") or label:find("max") or label:find("inf") or label:find("e308"))
end

local function is_plain(value) return type(value) == "table" and not getmetatable(value) end

local function sorted_keys(map)
  local keys = {}
  for key in next, map do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

-- A copy of the tables along a path of keys, with a new value at its end.
local function replaced(old, path, depth, source)
  if depth > #path then return awkward.make(source, old) end
  local copy = {}
  for key, value in next, is_plain(old) and old or {} do
    copy[key] = value
  end
  copy[path[depth]] = replaced(copy[path[depth]], path, depth + 1, source)
  return copy
end

local function add_changes(changes, path, sources)
  for _, source in ipairs(sources) do
    changes[#changes + 1] = { path = path, source = source, label = table.concat(path, ".") .. " = " .. source }
  end
end

local function extended(path, key)
  local longer = { table.unpack(path) }
  longer[#longer + 1] = key
  return longer
end

local function add_place(changes, path, value)
  add_changes(changes, path, awkward.values)
  if is_array(value) then add_changes(changes, path, awkward.likenesses) end
  if type(value) == "userdata" or type(value) == "table" and getmetatable(value) then
    if pcall(function() assert(value.close) end) then add_changes(changes, path, { "closed(a)" }) end
  elseif is_plain(value) and #path < 3 then
    for _, key in ipairs(sorted_keys(value)) do
      if type(key) == "string" or key <= 2 then add_place(changes, extended(path, key), value[key]) end
    end
  end
end

local WORDS = { "f32", "f16", "c64", "i32", "bool", "cpu", "interpreter", "lower", "auto", "value" }

local of_kind = {}

-- A value of another kind is refused before the function sees it.
local function option_values(kind)
  if of_kind[kind] then return of_kind[kind] end
  local sources, is_choice = {}, type(kind) == "table"
  for _, word in ipairs(is_choice and kind or (kind:find("string") or kind == "any") and WORDS or {}) do
    sources[#sources + 1] = ("%q"):format(word)
  end
  for _, source in ipairs(is_choice and {} or awkward.values) do
    if pcall(check.value, "", "", awkward.make(source), kind) then sources[#sources + 1] = source end
  end
  of_kind[kind] = sources
  return sources
end

local function changes_of(call)
  local changes = {}
  for position = 1, math.max(#call.parameters, call.arguments.n, 1) do
    local given = call.arguments[position]
    add_place(changes, { position }, given)
    if call.parameters[position] == "options" then
      local options = calls.options(call, position)
      for _, name in ipairs(sorted_keys(options)) do
        if not (is_plain(given) and given[name]) then
          add_changes(changes, { position, name }, option_values(options[name]))
        end
      end
    end
  end
  return changes
end

-- Lua's own complaints about our code name no cause.
local function is_unclear(message) return type(message) == "string" and message:find("tessera[%w_./]*:%d+: ") end

local function attempt(call, ...)
  local arguments, count = call.arguments, call.arguments.n
  for _, change in ipairs({ ... }) do
    local made, changed = pcall(replaced, arguments, change.path, 1, change.source)
    if not made then return end
    arguments, count = changed, math.max(count, change.path[1])
  end
  local finished, result = pcall(call.f, table.unpack(arguments, 1, count))
  if finished then pcall(tostring, result) end -- evaluates what is pending
  if not finished and os.getenv("UNCLEAR") and is_unclear(result) then error(result, 0) end
end

local function example(group)
  if not OPERATORS[group] then return calls.example(group) end
  local arguments = table.pack(awkward.make("ts.ones({ 2, 2 })"), 1, 1)
  return { f = OPERATORS[group], parameters = {}, arguments = arguments }
end

function misuse.cases(group, add)
  local call = example(group)
  local changes = changes_of(call)
  local function add_case(a, b)
    local label = a.label .. (b and ", " .. b.label or "")
    add(label, function()
      attempt(call, a, b)
      if label:find("closed%(a%)") or group:find("close$") then call = example(group) end
      ts.set_device("cpu")
    end)
  end
  for _, change in ipairs(changes) do
    add_case(change)
  end
  for _ = 1, OPERATORS[group] and 30 * PAIRS or PAIRS do
    add_case(changes[math.random(#changes)], changes[math.random(#changes)])
  end
end

return misuse
