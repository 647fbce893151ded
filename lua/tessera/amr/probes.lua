-- Values at fixed points, recorded as a simulation runs.
local append = require("tessera.tables").append
local check = require("tessera.check")
local core = require("tessera.core.amr")
local csv = require("tessera.csv")
local frame = require("tessera.frame")
local new = require("tessera.core.constructors")
local ranks = require("tessera.ranks")
local region = require("tessera.amr.region")
local series = require("tessera.amr.series")
local simulations = require("tessera.amr.simulation")

local probes = {}

local CALLER = "probes"
local OPTIONS = { at = "table", quantities = "string|table", file = "string", every_steps = "integer" }

-- The file is replaced whole, each time that the rows have grown by this much, which takes linear time in all.
local GROWTH, LEAST_NEW_ROWS = 1.25, 1000

---@class tessera.amr.Probes
local Probes = {}
local metatable = { __name = "probes", __index = Probes }
local states, state_of = check.private_states("probes:%s()")

-- A list's points are known by their numbers, and the others by their names, in sorted order.
local function read_labels(at)
  local labels = {}
  for key in pairs(at) do
    if #at == 0 and type(key) ~= "string" or #at > 0 and (math.type(key) ~= "integer" or key < 1 or key > #at) then
      check.raise("%s: 'at' must be a list of points, or give each point a name", CALLER)
    end
    labels[#labels + 1] = key
  end
  if #labels == 0 then check.raise("%s: 'at' must give the points, as in { at = { {0.5, 0.5} } }", CALLER) end
  table.sort(labels)
  return labels
end

local function read_points(s, at, labels)
  local places = {}
  for axis = 1, s.dimension do
    places[axis] = {}
    for i, label in ipairs(labels) do
      local point = type(at[label]) == "table" and at[label] or { at[label] }
      if #point ~= s.dimension then
        local message = "%s: point %s must have a coordinate for each of %d axes, not %d"
        check.raise(message, CALLER, label, s.dimension, #point)
      end
      places[axis][i] = check.value(CALLER, "a coordinate", point[axis], "number") + 0.0
      region.check_inside(CALLER, s, axis, point[axis])
    end
  end
  return places
end

local function record(p, sim)
  local added = { {}, p.labels, table.unpack(p.places) }
  for _, number in ipairs(p.quantities) do
    local s = simulations.enter(CALLER, sim, number)
    added[#added + 1] = core.sample(s.handle, s, number, table.unpack(p.points)):totable()
  end
  p.time = sim.time
  for i = 1, #p.labels do
    added[1][i] = p.time
  end
  for position, values in ipairs(added) do
    append(p.columns[position], values)
  end
end

local function frame_of(p)
  local listed = {}
  for position, name in ipairs(p.names) do
    listed[position] = { name, p.columns[position] }
  end
  return frame.frame(listed)
end

-- It does not communicate, so it may follow a failure of one rank.
local function store(p)
  local rows = #p.columns[1]
  if not p.file or p.stored == rows then return end
  if ranks.rank == 0 then csv.write_csv(p.file, frame_of(p), { per_rank = true }) end
  p.stored = rows
end

-- The rows from a stray time on would be taken for later ones, and dropped.
local function check_times(file, times)
  for row, time in ipairs(times) do
    if not (time < math.huge and time >= (times[row - 1] or 0)) then
      check.raise("%s: cannot continue '%s': the time in row %d is missing or out of order", CALLER, file, row)
    end
  end
end

local function earlier_rows(p, loaded_at)
  local columns = {}
  if not series.exists(p.file) then return columns end
  local types = { probe = type(p.labels[1]) == "string" and "text" or "number" }
  local done, d = pcall(csv.read_csv, p.file, { types = types })
  if not done then
    check.raise("%s: cannot continue '%s': %s", CALLER, p.file, tostring(d):match("read_csv: (.*)") or d)
  end
  local found, wanted = table.concat(frame.names(d), ", "), table.concat(p.names, ", ")
  if found ~= wanted then
    check.raise("%s: cannot continue '%s': it has the columns %s, and not %s", CALLER, p.file, found, wanted)
  end
  for position, name in ipairs(p.names) do
    local is_text = position == 2 and type(p.labels[1]) == "string"
    if type(d[name]) == "table" and not is_text then
      check.raise("%s: cannot continue '%s': its column '%s' holds text", CALLER, p.file, name)
    end
    local values = is_text and d[name] or d[name]:totable()
    if name == "time" then check_times(p.file, values) end
    columns[position] = table.move(values, 1, series.kept(d.time, loaded_at, math.huge), 1, {})
  end
  return columns
end

local function name_columns(s, p)
  p.names = { "time", "probe", table.unpack(region.AXES, 1, s.dimension) }
  for _, number in ipairs(p.quantities) do
    for position = 1, 2 + s.dimension do
      if s.quantities[number] == p.names[position] then
        check.raise("%s: '%s' is another column's name; leave that quantity out", CALLER, p.names[position])
      end
    end
    p.names[#p.names + 1] = s.quantities[number]
  end
end

local function start_columns(s, p)
  local function earlier() return earlier_rows(p, s.loaded_at) end
  p.columns = p.file and s.loaded_at and series.from_first_rank(CALLER, p.file, earlier) or {}
  for position in ipairs(p.names) do
    p.columns[position] = p.columns[position] or {}
  end
  p.time = p.columns[1][#p.columns[1]]
end

function probes.attach(sim, options)
  options = check.options(CALLER, options, OPTIONS)
  local s = simulations.enter(CALLER, sim, false, options)
  local p = { file = options.file, every_steps = options.every_steps or 1, points = {}, attached = s.probes }
  if p.every_steps < 1 then check.raise("%s: 'every_steps' must be at least 1, not %s", CALLER, p.every_steps) end
  for _, other in ipairs(s.probes) do
    if p.file and other.file == p.file then check.raise("%s: other probes write '%s' already", CALLER, p.file) end
  end
  p.labels, p.quantities = read_labels(options.at or {}), region.quantities(CALLER, s, options.quantities)
  p.places = read_points(s, options.at, p.labels)
  for axis, values in ipairs(p.places) do
    p.points[axis] = new.array(values)
  end
  name_columns(s, p)
  start_columns(s, p)
  if not p.time or p.time < sim.time and sim.steps % p.every_steps == 0 then record(p, sim) end
  ranks.together(store, p)
  local object = setmetatable({}, metatable)
  s.probes[#s.probes + 1], states[object] = p, p
  return object
end

---Called after each step.
function probes.observe(sim, s)
  for _, p in ipairs(s.probes) do
    if sim.steps % p.every_steps == 0 then record(p, sim) end
    if p.file and #p.columns[1] > GROWTH * p.stored + LEAST_NEW_ROWS then ranks.together(store, p) end
  end
end

---Brings the files up to date. It does not communicate.
function probes.store_all(s)
  for _, p in ipairs(s.probes) do
    store(p)
  end
end

---A row for each point at each time so far: `time`, `probe`, the coordinates and the quantities.
---@return tessera.Frame
function Probes:frame() return frame_of(state_of("frame", self)) end

---Ends the recording.
function Probes:stop()
  local p = state_of("stop", self)
  ranks.together(store, p)
  for position, other in ipairs(p.attached) do
    if other == p then table.remove(p.attached, position) end
  end
end

function metatable.__tostring(object)
  local p = states[object]
  return ("Probes at %d points: %d rows, up to time %.6g"):format(#p.labels, #p.columns[1], p.time)
end

return probes
