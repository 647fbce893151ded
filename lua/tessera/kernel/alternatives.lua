-- Values whose kind or identity only the running kernel knows: an "optional" and an "either". See
-- values.lua.
local memory = require("tessera.kernel.memory")
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local alternatives = {}

local constant = values.constant

---The nil or false that stands beside numbers in the list, if there is nothing else in it.
function alternatives.absent_of(list)
  local absent
  for _, v in ipairs(list) do
    if not values.is_number(v) then
      v = v.absent or v
      if not v.known or v.constant or absent and absent.kind ~= v.kind then return nil end
      absent = v
    end
  end
  return absent and constant(absent.constant)
end

---Whether the value is a number, and that number if it can be one.
function alternatives.split(v)
  if v.kind == "optional" then return v.present, v.value end
  return constant(values.is_number(v)), values.is_number(v) and v or nil
end

---The value, where only a number will do for an optional one.
function alternatives.present(P, v, message)
  if not v or v.kind ~= "optional" then return v end
  P:require(v.present, message or ("attempt to use %s where a number is needed"):format(v.absent.constant))
  return v.value
end

-- A private array that was made in a loop's body does not outlast the pass.
local function lasts(P, array)
  for _, allocated in ipairs(P.allocations) do
    if allocated == array then return true end
  end
  return array.input ~= nil
end

local function alike(a, b)
  local x, y = memory.TYPES[a.dtype].kind, memory.TYPES[b.dtype].kind
  return #a.extents == #b.extents and (x == y or values.is_number({ kind = x }) and values.is_number({ kind = y }))
end

local function place_among(options, v)
  for position, option in ipairs(options) do
    if option.array == v.array and option.read_only == v.read_only then return position end
  end
end

---The different arrays that the list's values can be, if all are whole arrays with like elements.
function alternatives.arrays_of(P, list)
  local options = {}
  for _, v in ipairs(list) do
    for _, option in ipairs(v.kind == "either" and v.options or { v }) do
      if option.kind ~= "array" or #option.indices > 0 or not lasts(P, option.array) then return nil end
      if options[1] and not alike(options[1].array, option.array) then return nil end
      if not place_among(options, option) then options[#options + 1] = option end
    end
  end
  return options
end

---Which of the options the value is.
function alternatives.position(P, options, v)
  if v.kind == "array" then return constant(place_among(options, v)) end
  local position = alternatives.position(P, options, v.options[1])
  for i = 2, #v.options do
    local chosen = P:compute("boolean", "$1 == " .. i, v.index)
    position = scalars.select(P, chosen, alternatives.position(P, options, v.options[i]), position)
  end
  return position
end

---What f(P, array, ...) gives for each array of an "either", of which only the chosen one runs.
function alternatives.on_chosen(P, either, f, ...)
  local results, index, fixed = {}, either.index, P.state.fixed
  for i, option in ipairs(either.options) do
    P:emit("if (%s == %d) {", index.code, i)
    if index.uniform then P.state:fix("chosen", P:compute("boolean", "$1 == " .. i, index)) end
    results[i] = f(P, option, ...)
    P.state.fixed = fixed
    P:emit("}")
  end
  return results
end

return alternatives
