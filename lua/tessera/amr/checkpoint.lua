-- Saving a simulation, and loading it into a setup that matches. src/amr/checkpoint.h has the file's layout.
local check = require("tessera.check")
local core = require("tessera.core.amr_output")
local list_of = require("tessera.tables").list_of
local plain_data = require("tessera.amr.plain_data")
local probes = require("tessera.amr.probes")
local ranks = require("tessera.ranks")
local series = require("tessera.amr.series")
local setup = require("tessera.amr.setup")
local simulations = require("tessera.amr.simulation")

local checkpoint = {}

-- The values and the tree mean nothing under another of these.
local FIXED = { "domain", "cells", "levels", "unknowns", "periodic", "scheme", "patch" }
local CHANGEABLE = { "boundary", "refine", "limiter", "dissipation", "cfl", "dt", "regrid", "margin" }
local TOLERANCE = 1e-6 -- for a derived quantity on another processor

local function comparable(value) return type(value) == "function" and "a function" or value end

-- Options whose default may be tuned count as they were given, so that a later default does not refuse the file.
local function settings_of(s)
  local settings = {
    domain = list_of(s.dimension, function(axis) return { s.low[axis], s.high[axis] } end),
    cells = s.cells,
    levels = s.levels,
    unknowns = { table.unpack(s.quantities, 1, s.fields) },
    periodic = list_of(s.dimension, function(axis) return s.sides[2 * axis] == "periodic" end),
    scheme = s.volumes and s.differences and "a function" or s.volumes and "fv" or "fd4",
    patch = s.patch,
    boundary = list_of(#s.sides, function(side) return comparable(s.sides[side]) end),
    refine = s.gradient and { gradient = s.quantities[s.gradient], above = s.refine.above } or comparable(s.refine),
  }
  for _, name in ipairs(CHANGEABLE) do
    settings[name] = settings[name] or s.given[name]
  end
  return settings
end

-- Functions cannot be compared, but a constant such as gamma shows in what they derive from the middle cell.
local function derived_values(caller, sim, s)
  local values = {}
  local low = list_of(s.dimension, function(axis) return s.cells[axis] // 2 end)
  local high = list_of(s.dimension, function(axis) return low[axis] + 1 end)
  for number = s.fields + 1, s.pointwise do
    simulations.enter(caller, sim, number)
    local done, cell = pcall(core.flatten, s.handle, s, number, 1, low, high, caller)
    values[s.quantities[number]] = done and cell:reshape({ 1 })[1] or nil
  end
  return values
end

function checkpoint.save(sim, path, notes)
  check.value("save", "the path", path, "string")
  if notes ~= nil then check.value("save", "the notes", notes, "table") end
  local s = simulations.enter("save", sim, false, path)
  local described = { settings = settings_of(s), derived = derived_values("save", sim, s), notes = notes }
  local description = ranks.together(plain_data.encode, "save", described)
  ranks.meet("save", description)
  ranks.together(probes.store_all, s)
  core.save(s.handle, s, path, description)
end

function checkpoint.try_path(path) local _ <close> = core.create(path, 0, "run") end

local function shown(value)
  if type(value) ~= "table" then return value == nil and "left out" or tostring(value) end
  local parts = list_of(#value, function(i) return shown(value[i]) end)
  for _, key in ipairs(#value == 0 and check.sorted_keys(value) or {}) do
    parts[#parts + 1] = key .. " = " .. shown(value[key])
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for key, item in pairs(a) do
    if not same(item, b[key]) then return false end
  end
  return #a == #b
end

local HOW_TO_CHANGE = "; give { change = true } if that is meant"

local function compare(path, saved, present, names, advice)
  for _, name in ipairs(names) do
    if not same(saved[name], present[name]) then
      local message = "load: '%s' is %s in '%s', but %s in the setup%s"
      check.raise(message, name, shown(saved[name]), path, shown(present[name]), advice)
    end
  end
end

local function compare_derived(path, saved, present)
  for _, name in ipairs(check.sorted_keys(present)) do
    local old, value = saved[name], present[name]
    if old and math.abs(value - old) > TOLERANCE * math.abs(old) then
      local message =
        "load: the equations are not those of '%s': '%s' was %.9g in its middle cell, and they give %.9g%s"
      check.raise(message, path, name, old, value, HOW_TO_CHANGE)
    end
  end
end

local function decoded(path, description)
  local done, described = pcall(plain_data.decode, description, 1)
  done = done and type(described) == "table" and type(described.settings) == "table"
  if done and type(described.derived) == "table" then return described end
  return check.raise("load: '%s' is damaged: its settings cannot be read", path)
end

-- The patches keep their size, whatever the default is now.
local function prepare(path, saved, options, change)
  local s = ranks.together(setup.read, options)
  s.given = options
  if #s.patch == 0 then s.patch = saved.patch end
  compare(path, saved, settings_of(s), FIXED, "")
  if not change then compare(path, saved, settings_of(s), CHANGEABLE, HOW_TO_CHANGE) end
  return simulations.prepare(options, saved.patch)
end

function checkpoint.load(path, options, how)
  check.value("load", "the path", path, "string")
  check.value("load", "the setup", options, "table")
  how = check.options("load", how, { change = "boolean", or_start = "boolean" })
  ranks.meet("load", path, how)
  if how.or_start and not series.from_first_rank("load", path, function() return series.exists(path) end) then
    return simulations.simulation(options), {}
  end
  local file <close>, description = core.open(path)
  local described = decoded(path, description)
  local sim, s = prepare(path, described.settings, options, how.change)
  core.load(s.handle, s, file)
  s.loaded_at = sim.time
  if not how.change then compare_derived(path, described.derived, derived_values("load", sim, s)) end
  return sim, described.notes or {}
end

return checkpoint
