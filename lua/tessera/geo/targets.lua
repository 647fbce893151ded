-- The places to predict at, and the frame of their predictions.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local new = require("tessera.core.constructors")
local rows = require("tessera.geo.rows")

local targets = {}

local RESULTS = { "mean", "variance", "noise" }

local function place_names(state)
  local names = { table.unpack(state.space.names) }
  names[#names + 1] = state.time
  names[#names + 1] = state.replicate
  return names
end

---The end of each variable's results' names, or false if it is not wanted.
---@param caller string
---@param state table
---@param wanted string? the option `value`
---@return (string|false)[]
function targets.suffixes(caller, state, wanted)
  local list = {}
  if wanted then check.value(caller, "option 'value'", wanted, state.values) end
  for which, name in ipairs(state.values) do
    list[which] = wanted == name and "" or not wanted and (state.values[2] and "_" .. name or "")
  end
  return list
end

local function suffixes(state, wanted)
  local list = targets.suffixes("predict", state, wanted)
  for _, name in ipairs(place_names(state)) do
    for _, suffix in ipairs(list) do
      for _, result in ipairs(suffix and RESULTS or {}) do
        if name == result .. suffix then
          check.raise("predict: the result has a column '%s'; rename that coordinate", name)
        end
      end
    end
  end
  return list
end

local function copy_places(state, d)
  local out = frame.new({}, {})
  for _, wanted in ipairs(place_names(state)) do
    local values, name = frame.column(d, wanted)
    out[name] = type(values) == "table" and values or (values --[[@as tessera.Array]]):copy()
    frame.meta(out).units[name] = frame.meta(d).units[name]
  end
  return out
end

---Targets need not have the column of known noise.
---@param caller string
---@param state table
---@param d tessera.Frame
---@param which integer the variable
---@return tessera.Array|false|nil
function targets.known_noise(caller, state, d, which)
  local name = state.noise[which]
  return name and pcall(frame.column, d, name) and rows.noise(caller, d, { name })[1][2]
end

---Gives one variable's results their units, as UDUNITS spells them.
---@param out tessera.Frame
---@param unit string? the variable's
---@param suffix string
function targets.set_units(out, unit, suffix)
  local units, squared = frame.meta(out).units, unit and unit ~= "" and ("(%s)^2"):format(unit) or nil
  for name, own in pairs({ observed = unit, mean = unit, variance = squared, noise = squared }) do
    if out[name .. suffix] then units[name .. suffix] = own end
  end
end

---@param state table
---@param given tessera.Frame|table
---@param options tessera.geo.PredictOptions
---@param krige fun(places: table): tessera.Array, tessera.Array, tessera.Array? the means, noises and variances
---@return tessera.Frame
function targets.predict(state, given, options, krige)
  local ends, d = suffixes(state, options.value), columns.as_frame("predict", given)
  local places, complete = rows.places("predict", d, state)
  local count = maths.sum(complete)
  local means, noises, variances = krige(rows.for_core(state, count == #d and places or rows.take(places, complete)))
  local out = copy_places(state, d)
  for which, suffix in ipairs(ends) do
    local function own(values)
      return count == 0 and new.full(#d, 0 / 0) or rows.spread(rows.of_variable(state, values, which), complete)
    end
    if suffix then
      local known = targets.known_noise("predict", state, d, which)
      out["mean" .. suffix] = own(means)
      if options.variance ~= false then out["variance" .. suffix] = own(variances) end
      out["noise" .. suffix] = known and own(noises) + known or own(noises)
      targets.set_units(out, state.units[which], suffix)
    end
  end
  return out
end

return targets
