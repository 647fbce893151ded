-- Lays a covariance out for the core: a slot for each parameter, and summands that refer to slots by position.
local check = require("tessera.check")

local covariance = {}

---@class tessera.geo.Slot
---@field name string? nil if users do not see it
---@field constant number? its value, then
---@field role "variance"|"noise"|"length"|"duration"|"positive"|"number" this and the next four: src/geo/covariance.h
---@field typical number?
---@field step number?
---@field lower number?
---@field upper number?
---@field least number? beyond these two there is no covariance
---@field most number?
---@field unit string?

---@class tessera.geo.Layout
---@field slots tessera.geo.Slot[]
---@field names string[] of the parameters, in the order of the summary
---@field position table<string, integer> each one's slot
---@field summands table[]
---@field terms tessera.geo.Term[]
---@field state table the model's
---@field signature string tells covariances apart, in checkpoints too: it must not change
---@field second_nugget integer?
---@field location integer?
---@field g integer?
---@field h integer?

-- Every covariance has these slots.
local VARIANCE, RANGE, SMOOTHNESS, NUGGET = 1, 2, 3, 4
covariance.VARIANCE, covariance.NUGGET = VARIANCE, NUGGET

local MOST_SLOTS = 24
local FIXED_SMOOTHNESS = { exponential = 0.5, gaussian = math.huge }
local CORE_FAMILIES = { powered_exponential = "powered", gneiting = "gneiting" }

-- Each term starts at its own scale, over the first one's.
local TYPICAL_RANGES = { 1, 0.15, 5, 0.02 }

local Builder = {}
Builder.__index = Builder

-- The first term takes the slot `usual`, if there is one.
function Builder:add(slot, usual)
  local layout = self.layout
  local position = self.number == 1 and usual or #layout.slots + 1
  layout.slots[position] = slot
  if not slot.name then return position end
  if layout.position[slot.name] then
    check.raise("%s: two parameters would be named '%s'; rename one, or its column", self.caller, slot.name)
  end
  layout.names[#layout.names + 1], layout.position[slot.name] = slot.name, position
  return position
end

-- As "range", "range2" for the second term's, or "range2_x".
function Builder:name(stem, of)
  return stem .. (self.number > 1 and self.number or "") .. (of and "_" .. of or "")
end

function Builder:variable(which)
  return self.state.values[2] and self.state.values[which]
end

function Builder:add_variances(summand)
  local state, share = self.state, self.number == 1 and 1 or 0.5
  local alone = state.values[2] == nil and not state.transform
  local typical = self.number > 1 and share or not alone and self.sample.variances[1] or nil
  local name = self:name("variance", self:variable(1))
  summand.variance = self:add({ name = name, role = "variance", typical = typical }, VARIANCE)
  if not state.values[2] then return end
  name = self:name("variance", self:variable(2))
  summand.second_variance = self:add({ name = name, role = "variance", typical = share * self.sample.ratio })
  name = self:name("correlation")
  summand.correlation = self:add({ name = name, role = "number", typical = 0, step = 0.3, least = -1, most = 1 })
end

function Builder:add_range(of, factor, usual)
  local typical = factor * TYPICAL_RANGES[self.number]
  local unit = of and of ~= "across" and "units of " .. of or self.state.space.unit
  return self:add({ name = self:name("range", of), role = "length", typical = typical, unit = unit }, usual)
end

function Builder:add_ranges(summand, anisotropy)
  local space = self.state.space
  if anisotropy and space.east then
    check.raise('%s: anisotropy needs distance = "euclidean"; the sphere has no fixed directions', self.caller)
  elseif anisotropy and #space.names == 1 then
    check.raise("%s: anisotropy needs two or three coordinates", self.caller)
  end
  local first = self:add_range(anisotropy == "axes" and space.names[1] or nil, 1, RANGE)
  summand.range1, summand.range2, summand.range3 = first, first, first
  for axis = 2, anisotropy and #space.names or 0 do
    local across = anisotropy == "geometric" and axis == 2
    summand["range" .. axis] = self:add_range(across and "across" or space.names[axis], across and 0.6 or 1)
  end
  if anisotropy ~= "geometric" then return end
  local unit = ("degrees from %s toward %s"):format(space.names[1], space.names[2])
  summand.angle = self:add({ name = self:name("angle"), role = "number", typical = 0, step = 30, unit = unit })
end

function Builder:add_smoothness(summand, family)
  local function matern(which)
    local name = self:name("smoothness", self:variable(which))
    return { name = name, role = "positive", typical = 0.5, lower = 0.02, upper = 30 }
  end
  if FIXED_SMOOTHNESS[family] then
    summand.smoothness = self:add({ role = "positive", typical = 1, constant = FIXED_SMOOTHNESS[family] }, SMOOTHNESS)
  elseif family == "powered_exponential" then
    local power = { name = self:name("power"), role = "positive", typical = 1, lower = 0.04, most = 2 }
    summand.smoothness = self:add(power, SMOOTHNESS)
  else
    summand.smoothness = self:add(matern(1), SMOOTHNESS)
    summand.second_smoothness = self.state.values[2] and self:add(matern(2))
  end
end

function Builder:add_time(summand, term)
  local time = term.time ~= false and self.state.time
  if term[1] == "gneiting" and not time then
    check.raise("%s: Gneiting's covariance needs a column of times, in the option 'time'", self.caller)
  end
  if not time then return end
  local typical, unit = TYPICAL_RANGES[self.number], "units of " .. time
  summand.time_range = self:add({ name = self:name("time_range"), role = "duration", typical = typical, unit = unit })
  if term[1] ~= "gneiting" then return end
  summand.time_smoothness =
    self:add({ name = self:name("time_smoothness"), role = "positive", typical = 0.6, lower = 0.02, most = 1 })
  summand.interaction =
    self:add({ name = self:name("interaction"), role = "number", typical = 0.5, step = 0.25, least = 0, most = 1 })
end

function Builder:add_family(term)
  local summand = { family = CORE_FAMILIES[term[1]] or "matern" }
  self:add_variances(summand)
  self:add_ranges(summand, term.anisotropy)
  self:add_smoothness(summand, term[1])
  self:add_time(summand, term)
  return summand
end

local function slot_between(start, lower, upper)
  local width = upper - lower
  start = start or width < math.huge and lower + width / 2 or math.max(lower, math.min(0, upper))
  local step = width < math.huge and width / 6 or start ~= 0 and math.abs(start) / 2 or 0.5
  return { role = "number", typical = start, step = step, least = lower, most = upper }
end

-- A parameter is positive unless its start or a bound says otherwise.
function Builder:function_slot(name, given)
  local start, lower, upper = given.start, given.lower, given.upper
  if name == "range" and next(given) == nil then
    return { role = "length", typical = TYPICAL_RANGES[self.number] }, RANGE
  elseif math.min(start or 1, lower or 1, upper or 1) <= 0 then
    return slot_between(start, lower or -math.huge, upper or math.huge)
  end
  local usual = name == "variance" and self.sample.variances[1] or 1
  start = start or math.max(lower or 0, math.min(usual, upper or math.huge))
  local slot = { role = "positive", typical = start, least = lower, most = upper }
  slot.lower, slot.upper = lower or start / 1e9, upper or start * 1e9
  return slot
end

function Builder:add_function(term)
  if self.state.values[2] or self.state.transform then
    check.raise("%s: a covariance function is for one column of values, without a transform", self.caller)
  end
  local summand = { family = "function", variance = VARIANCE, keys = {} }
  for _, name in ipairs(check.sorted_keys(term.parameters)) do
    local slot, usual = self:function_slot(name, term.parameters[name])
    slot.name = self:name(name)
    summand.keys[self:add(slot, usual)] = name
  end
  return summand
end

function Builder:add_noise_and_transform()
  local layout, sample = self.layout, self.sample
  self.number = 1
  self:add({ name = self:name("nugget", self:variable(1)), role = "noise" }, NUGGET)
  if self.state.values[2] then
    local name = self:name("nugget", self:variable(2))
    layout.second_nugget = self:add({ name = name, role = "noise", typical = sample.ratio })
  end
  if not self.state.transform then return end
  local step = math.sqrt(sample.variances[1]) / 3
  layout.location = self:add({ name = "location", role = "number", typical = sample.median, step = step })
  layout.g = self:add({ name = "g", role = "number", typical = 0, step = 0.2 })
  layout.h = self:add({ name = "h", role = "number", typical = 0.1, step = 0.08, least = 0 })
end

---@param caller string
---@param state table the model's `terms`, `space`, `values`, `time` and `transform`
---@param sample { variances: number[], median: number? } of the values, for a fit's start
---@return tessera.geo.Layout
function covariance.lay_out(caller, state, sample)
  local layout = { names = {}, position = {}, summands = {}, terms = state.terms, state = state }
  layout.slots = { -- as a function leaves them
    { role = "variance", constant = sample.variances[1] },
    { role = "length", constant = 1 },
    { role = "positive", constant = 0.5 },
    {},
  }
  local ratio = (sample.variances[2] or 1) / sample.variances[1]
  local builder = { caller = caller, layout = layout, state = state }
  builder.sample = { variances = sample.variances, median = sample.median, ratio = ratio }
  setmetatable(builder, Builder)
  local signature = {}
  for number, term in ipairs(state.terms) do
    builder.number = number
    layout.summands[number] = term.parameters and builder:add_function(term) or builder:add_family(term)
    signature[number] = ("%s %s %s"):format(term.parameters and "function" or term[1], term.anisotropy, term.time)
  end
  builder:add_noise_and_transform()
  if #layout.slots > MOST_SLOTS then
    check.raise("%s: a covariance may have at most %d parameters, not %d", caller, MOST_SLOTS, #layout.slots)
  end
  for _, slot in ipairs(layout.slots) do
    slot.lower, slot.upper = slot.lower or slot.least or -math.huge, slot.upper or slot.most or math.huge
  end
  layout.signature = ("%s; %s"):format(table.concat(signature, ", "), state.transform)
  return layout
end

---Of the ways to say one ellipse, gives a fit's estimates the one with the longer range first and an angle from
---minus 90 to 90, as far as its bounds leave that open.
---@param layout tessera.geo.Layout
---@param estimates table[] by slot
---@param is_free fun(position: integer): boolean
function covariance.settle_angles(layout, estimates, is_free)
  for _, summand in ipairs(layout.summands) do
    if summand.angle and is_free(summand.angle) then
      local along, across, angle = summand.range1, summand.range2, estimates[summand.angle]
      if is_free(along) and is_free(across) and estimates[along].value < estimates[across].value then
        estimates[along], estimates[across], angle.value = estimates[across], estimates[along], angle.value + 90
      end
      angle.value = 90 - (90 - angle.value) % 180
    end
  end
end

return covariance
