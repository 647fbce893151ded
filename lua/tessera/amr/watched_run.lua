-- A run that stops between steps for probes, the user's function and checkpoints.
local check = require("tessera.check")
local core = require("tessera.core.amr")
local first_with = require("tessera.core.mpi").first_with
local now = require("tessera.core.runtime").time
local probes = require("tessera.amr.probes")
local ranks = require("tessera.ranks")
local simulations = require("tessera.amr.simulation")
local with_progress = require("tessera.core.amr_output").with_progress

local CALLER = "run"
local CHECKPOINT_SECONDS = 600
local ROUNDING = 1 + 1e-14 -- 3 * 0.1 is the same stop as 0.3

local function check_intervals(options)
  for _, name in ipairs({ "every", "every_steps", "checkpoint_seconds" }) do
    local value, needed = options[name], options.checkpoint or name ~= "checkpoint_seconds" and options.each
    if value and not (value > 0 and value < math.huge) then
      check.raise("%s: '%s' must be positive and finite, not %s", CALLER, name, value)
    elseif value and not needed then
      check.raise("%s: '%s' needs %s'checkpoint'", CALLER, name, name == "checkpoint_seconds" and "" or "'each' or ")
    end
  end
  if options.notes and not options.checkpoint then check.raise("%s: 'notes' needs 'checkpoint'", CALLER) end
end

-- Stops depend on the time alone, so a restarted run makes the same ones.
local function next_stop(time, every)
  if not every then return math.huge end
  local stop = (time * ROUNDING // every + 1) * every
  if stop > time and stop < math.huge then return stop end
  return check.raise("%s: at time %.9g, an interval of %g cannot advance it", CALLER, time, every)
end

-- Returns whether the step ended at a stop.
local function step(sim, options, to)
  local stop = next_stop(sim.time, options.every)
  local s = simulations.enter(CALLER, sim, false)
  core.run(s.handle, s, to <= stop * ROUNDING and to or stop, 1)
  probes.observe(sim, s)
  return next_stop(sim.time, options.every) > stop or options.every_steps and sim.steps % options.every_steps == 0
end

local function run(sim, s, options)
  local to, steps = options.to or math.huge, options.steps or math.huge
  local start, taken, saved = sim.time, 0, now()
  local each_step = not (options.every or options.every_steps)
  local function ended() return sim.time >= to or taken >= steps end
  local function save()
    sim:save(options.checkpoint, options.notes)
    saved = now()
  end
  local function is_overdue() return first_with(now() - saved >= (options.checkpoint_seconds or CHECKPOINT_SECONDS)) end
  if options.each and sim.steps == 0 and not s.start_seen then
    s.start_seen = true
    options.each(sim)
  end
  -- A path that cannot be written then fails before the work, and not after it.
  if options.checkpoint then require("tessera.amr.checkpoint").try_path(options.checkpoint) end
  if options.checkpoint and ended() then save() end
  with_progress(options.steps or to - start, function()
    if ended() then return end
    local stopped = step(sim, options, to)
    taken = taken + 1
    stopped = stopped or ended()
    if options.each and (stopped or each_step) then options.each(sim) end
    if options.checkpoint and (stopped or is_overdue()) then save() end
    return options.steps and taken or sim.time - start
  end)
end

return function(sim, s, options)
  check_intervals(options)
  local _ <close> = setmetatable({}, {
    __close = function(_, failure)
      if failure ~= nil then return pcall(probes.store_all, s) end
      ranks.together(probes.store_all, s)
    end,
  })
  run(sim, s, options)
end
