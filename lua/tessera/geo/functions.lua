-- Users' covariance functions, as the C text that goes before kernels/covariance_function.inc.
local check = require("tessera.check")
local inline = require("tessera.kernel.inline")
local maths = require("tessera.core.math")
local ranks = require("tessera.ranks")

local functions = {}

local TEXT = "#define SPACE_AXES %d\n#define ON_SPHERE %d\n#define HAS_TIME %d\n#define FUNCTIONS(X) %s\n%s\n"

local compilations = setmetatable({}, { __mode = "k" })

-- The fields of a site: on the sphere the longitude is first, and the time is last.
local function site_keys(state)
  local names, east = state.space.names, state.space.east
  local keys = east and { names[east], names[3 - east] } or { table.unpack(names) }
  keys[#keys + 1] = state.time
  return keys
end

local function term_of(layout, number)
  local keys, site = {}, site_keys(layout.state)
  for position = 1, #layout.slots do
    keys[position] = layout.summands[number].keys[position] or ("slot %d"):format(position)
  end
  return {
    name = "function_" .. number,
    f = layout.terms[number][1],
    what = "the covariance function",
    parameters = { { "distance" }, { "parameters", keys = keys }, { "a", keys = site }, { "b", keys = site } },
    results = 1,
  }
end

local function compile(caller, layout)
  local list, entries, space = {}, {}, layout.state.space
  for number, summand in ipairs(layout.summands) do
    if summand.keys then
      list[#list + 1], entries[#entries + 1] = term_of(layout, number), ("X(%d)"):format(number)
    end
  end
  local compiled = inline.compile(list)
  if compiled.has_side_effects then check.raise("%s: a covariance function may not change an array", caller) end
  local text = TEXT:format(
    space.east and 3 or #space.names,
    space.east and 1 or 0,
    layout.state.time and 1 or 0,
    table.concat(entries, " "),
    compiled.text
  )
  return { compiled = compiled, text = text }
end

local function refresh(layout, caller)
  local held = compilations[layout]
  local bound = held and inline.bind(held.compiled)
  if not bound then
    held = compile(caller, layout)
    compilations[layout], bound = held, inline.bind(held.compiled) --[[@as table]]
  end
  local identity = { layout.signature, table.concat(layout.names, " "), held.text }
  for slot = 1, bound.count do
    local value = bound.values[slot]
    identity[#identity + 1] = type(value) == "number" and ("%a"):format(value) or value
  end
  return held.text, bound, identity
end

---For the core, before each use: the functions read their captured values anew.
---@param layout tessera.geo.Layout
---@param caller string
---@return string text
---@return table bound for ts_check_inline
---@return (string|tessera.Array)[] identity all that the functions' results depend on
function functions.refresh(layout, caller)
  return ranks.together(refresh, layout, caller)
end

local PROBES, KM_PER_DEGREE = 12, 111

---Each function's results on a few pairs of the model's sites. They show whether two functions are the same.
---@param layout tessera.geo.Layout
---@param all number[] the parameters, by slot
---@return number[]
function functions.probe(layout, all)
  local data, keys, results = layout.state.data, site_keys(layout.state), {}
  local first = data.coordinates[1][2]
  local rows, extent = #first, (maths.max(first) - maths.min(first)) * (layout.state.space.east and KM_PER_DEGREE or 1)
  local function site(row)
    local fields = {}
    for axis, key in ipairs(keys) do
      fields[key] = (data.coordinates[axis] or data.time[1])[2][row % rows + 1]
    end
    return fields
  end
  for number, summand in ipairs(layout.summands) do
    local p = {}
    for position, key in pairs(summand.keys or {}) do
      p[key] = all[position]
    end
    for k = 0, summand.keys and PROBES - 1 or -1 do
      local distance = k == 0 and 0.0 or extent / 2 ^ k
      local ok, result = pcall(layout.terms[number][1] --[[@as function]], distance, p, site(k), site(k * k * k))
      results[#results + 1] = ok and math.type(result) and result + 0.0 or 0 / 0
    end
  end
  return results
end

return functions
