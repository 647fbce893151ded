-- A simulation: its steps, and the numbers that it gives.
local check = require("tessera.check")
local core = require("tessera.core.amr")
local inline = require("tessera.kernel.inline")
local merged = require("tessera.tables").merged
local new = require("tessera.core.constructors")
local ranks = require("tessera.ranks")
local setup = require("tessera.amr.setup")
local text = require("tessera.amr.text")

local simulations = {}

---@class tessera.amr.Simulation
---@field time number
---@field dt number the last step of the coarsest level
---@field steps integer of the coarsest level
---@field cell_updates integer steps of cells that no finer level covers
---@field device_updates integer stages of patches that this rank's devices have done
---@field cell_count integer those cells, now
---@field patches integer[] on each level
---@field quantities string[] the unknowns, then what is derived from them, then the diagnostics
local Simulation = { __name = "simulation" }
simulations.Simulation = Simulation

local states, state_of = check.private_states("sim:%s(...)")

function Simulation:__index(key)
  if Simulation[key] then return Simulation[key] end
  local s = states[self]
  return key == "quantities" and { table.unpack(s.quantities) } or core.status(s.handle)[key]
end

function Simulation.__newindex(_, key) check.raise("a simulation's '%s' cannot be set", tostring(key)) end

local STEPS = 0 -- the program that takes steps; a diagnostic's has its quantity's number

local function compile(s, number)
  local source, compiled = ranks.together(text.of, s, s.quantities[number])
  s.programs[number] = { source = source, compiled = compiled }
  s.bound = inline.bind(compiled)
end

local function load_program(s, number)
  local program = s.programs[number]
  if s.loaded == program then return end
  s.loaded = nil
  core.compile(s.handle, program.source, program.compiled.has_side_effects)
  s.loaded = program
end

---The state of a simulation: its checked setup, and its `handle` in C.
simulations.state = state_of

-- The user's functions read their captured values anew at each call. Diagnostics can be large, so
-- each is compiled when it is first wanted. Returns the state and the quantity's number.
local function enter(caller, sim, quantity, ...)
  local s = simulations.state(caller, sim)
  quantity = quantity ~= false and setup.quantity(caller, s, quantity)
  local number = quantity and quantity > s.pointwise and quantity or STEPS
  s.bound = s.programs[number] and inline.bind(s.programs[number].compiled)
  ranks.meet(caller, s.bound == nil, quantity, ...)
  if not s.bound then compile(s, number) end
  load_program(s, number)
  return s, quantity
end

simulations.enter = enter

---@class tessera.amr.RunOptions
---@field to number?
---@field steps integer?
---@field every number? stops at the multiples of this time
---@field every_steps integer? stops at the multiples of this many steps
---@field each fun(sim: tessera.amr.Simulation)? is called at each stop, or else after each step
---@field checkpoint string? is saved at each stop and at the end
---@field checkpoint_seconds number? and when this long has passed without one; 600 by default
---@field notes table? for the checkpoint

local RUN_OPTIONS = {
  to = "number",
  steps = "integer",
  every = "number",
  every_steps = "integer",
  each = "function",
  checkpoint = "string",
  checkpoint_seconds = "number",
  notes = "table",
}

local function is_watched(s, options)
  for name in pairs(options) do
    if name ~= "to" and name ~= "steps" then return true end
  end
  return #s.probes > 0
end

---Steps to the time `to`, or by `steps` steps of the coarsest level, whichever ends first.
---@param options tessera.amr.RunOptions
---@return tessera.amr.Simulation self
function Simulation:run(options)
  options = check.options("run", options, RUN_OPTIONS)
  local s = enter("run", self, false, options.to, options.steps, options.every, options.every_steps)
  if not options.steps and (options.to or math.huge) == math.huge then
    check.raise("run: give the time to reach, as in { to = 0.2 }, or a number of steps")
  elseif options.to and options.to < self.time then
    check.raise("run: the time is %.9g already, which is past %.9g", self.time, options.to)
  elseif (options.steps or 0) < 0 then
    check.raise("run: 'steps' must not be negative, but is %s", options.steps)
  end
  if is_watched(s, options) then
    require("tessera.amr.watched_run")(self, s, options)
  else
    core.run(s.handle, s, options.to or math.huge, math.tointeger(options.steps) or math.maxinteger)
  end
  return self
end

local function totals(caller, sim, name)
  local s, quantity = enter(caller, sim, name or nil)
  return core.totals(s.handle, s, quantity)
end

---The integral of a quantity over the domain.
---@param name string|integer
---@return number
function Simulation:integral(name) return (totals("integral", self, name)) end

---The root of the integral of a quantity's square.
---@param name string|integer
---@return number
function Simulation:norm(name) return math.sqrt((select(2, totals("norm", self, name)))) end

---@param name string|integer
---@return number
function Simulation:min(name) return (select(3, totals("min", self, name))) end

---@param name string|integer
---@return number
function Simulation:max(name) return (select(4, totals("max", self, name))) end

---A quantity at a point, or at the points in arrays of one shape.
---@param name string|integer
---@param ... number|tessera.Array a coordinate for each axis
---@return number|tessera.Array
function Simulation:sample(name, ...)
  local s, quantity = enter("sample", self, name or nil, ...)
  local points, like = { ... }, nil
  if select("#", ...) ~= s.dimension then
    check.raise(
      "sample: a point has %d coordinate%s, not %d",
      s.dimension,
      s.dimension == 1 and "" or "s",
      select("#", ...)
    )
  end
  for axis = 1, s.dimension do
    check.value("sample", "a coordinate", points[axis], "number|array")
    like = like or type(points[axis]) ~= "number" and points[axis] or nil
  end
  for axis, x in ipairs(points) do
    if type(x) == "number" then points[axis] = new.full(like and like.shape or 1, x + 0.0) end
  end
  local values = core.sample(s.handle, s, quantity, table.unpack(points))
  return like and values or values[1]
end

---A quantity on the cells of the finest level, or of `level`, or on a box, plane or line of them.
---Coarser cells are repeated.
---@param name string|integer
---@param options? tessera.amr.RegionOptions
---@return tessera.Array
function Simulation:toarray(name, options) return require("tessera.amr.region").toarray(self, name, options) end

---@class tessera.amr.WriteOptions: tessera.amr.RegionOptions
---@field quantities string|string[]|nil by default, all but the diagnostics
---@field dtype "f64"|"f32"|nil
---@field series boolean? adds the present time to a NetCDF file
---@field attributes table? of a NetCDF file, as ts.write_netcdf takes them

local WRITERS = { vtu = { "vtk", "grid" }, pvd = { "vtk", "series" }, nc = { "slices", "write" } }

---Writes all levels for ParaView (.vtu), adds them to a series in time (.pvd), or writes a level or a slice (.nc).
---@param path string
---@param options? tessera.amr.WriteOptions
function Simulation:write(path, options)
  simulations.state("write", self)
  local writer = WRITERS[check.value("write", "the path", path, "string"):lower():match("%.(%a+)$")]
    or check.raise("write: '%s' must end in .vtu or .pvd for VTK, or in .nc for NetCDF", path)
  require("tessera.amr." .. writer[1])[writer[2]](self, path, options)
end

---Draws a quantity on a plane or a line, with the mesh.
---@param name string|integer
---@param options? table the region's, `mesh`, and those of ts.plot
function Simulation:plot(name, options) require("tessera.amr.picture").draw(self, name, options) end

---Records quantities at points, now and after every later step.
---@param options { at: table, quantities: string|string[]|nil, file: string?, every_steps: integer? }
---@return tessera.amr.Probes
function Simulation:probes(options) return require("tessera.amr.probes").attach(self, options) end

---Writes a checkpoint, for ts.amr.load.
---@param path string
---@param notes? table the script's own numbers, strings, booleans and tables
function Simulation:save(path, notes)
  simulations.state("save", self)
  require("tessera.amr.checkpoint").save(self, path, notes)
end

function Simulation:__tostring()
  local s, now = states[self], core.status(states[self].handle)
  local mesh = ("%d cells in %s patches of %s"):format(
    now.cell_count,
    table.concat(now.patches, " + "),
    table.concat(s.patch, " x ")
  )
  return ("Simulation at time %.6g, after %d steps: %s"):format(now.time, now.steps, mesh)
end

---A simulation that has no patches yet, and its state.
---@param options tessera.amr.Options
---@param patch? integer[] in place of the options'
function simulations.prepare(options, patch)
  local s = ranks.together(setup.read, options)
  s.patch, s.given, s.written, s.probes = patch or s.patch, merged(options), {}, {}
  ranks.meet(
    "simulation",
    s.cells,
    s.patch,
    s.low,
    s.high,
    s.levels,
    s.quantities,
    s.boundaries,
    s.costs,
    s.cfl,
    s.dt,
    s.regrid,
    s.margin
  )
  s.patch = { core.new(s) }
  s.handle, s.programs = table.remove(s.patch, 1), {}
  compile(s, STEPS)
  load_program(s, STEPS)
  local sim = setmetatable({}, Simulation)
  states[sim] = s
  return sim, s
end

---Sets up the mesh with the initial values, refined where they need it.
---@param options tessera.amr.Options
---@return tessera.amr.Simulation
function simulations.simulation(options)
  local sim, s = simulations.prepare(options)
  core.start(s.handle, s)
  return sim
end

return simulations
