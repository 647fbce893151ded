-- A level, or a box, plane or line of it, as NetCDF. Rank 0 writes, and holds a slab at a time.
local check = require("tessera.check")
local files = require("tessera.split.files")
local netcdf = require("tessera.netcdf")
local netcdf_write = require("tessera.netcdf_write")
local on_behalf = require("tessera.on_behalf")
local region = require("tessera.amr.region")
local series = require("tessera.amr.series")
local simulations = require("tessera.amr.simulation")
local snapshots = require("tessera.snapshots")

local slices = {}

local CALLER = "write"
local OPTIONS = region.with_options({
  quantities = "string|table",
  dtype = { "f64", "f32" },
  series = "boolean",
  attributes = "table",
})

-- A deep level, filled in everywhere, can be far larger than the mesh.
local ALWAYS_ALLOWED, MOST_GROWTH, MOST_CELLS = 2 ^ 28, 8, 2 ^ 40

local function check_size(sim, r, options)
  if r.count <= (options.level and MOST_CELLS or math.max(ALWAYS_ALLOWED, MOST_GROWTH * sim.cell_count)) then return end
  local message =
    "%s: level %d has %.3g cells there, and the mesh only %d; choose a 'level' or a smaller part, or write .vtu"
  check.raise(message, CALLER, r.level, r.count, sim.cell_count)
end

-- The variables by name, and a list of those that are made slab by slab.
local function list_variables(sim, s, r, options)
  local variables, made = {}, {}
  local function add(name, quantity, dtype)
    made[#made + 1] = files.made_in_slabs(r.shape, dtype, function(first, count)
      local values = region.values(CALLER, sim, r, quantity, first, count)
      return dtype == "f64" and values or values:astype(dtype)
    end)
    variables[name] = made[#made]
  end
  for _, number in ipairs(region.quantities(CALLER, s, options.quantities)) do
    add(s.quantities[number], number, options.dtype or "f64")
  end
  for _, name in ipairs({ "time", table.unpack(region.AXES, 1, s.dimension) }) do
    if variables[name] then check.raise("%s: '%s' is a coordinate's name; leave that quantity out", CALLER, name) end
  end
  if r.level > 1 and not variables.mesh_level then add("mesh_level", false, "u8") end
  for axis = 1, s.dimension do
    local name = region.AXES[axis]
    if type(options[name]) == "number" then variables[name] = region.centres(s, r, axis)[1] end
  end
  return variables, made
end

local function describe(s, r, variables, attributes)
  local layout, names = { coords = {}, dimensions = {}, attributes = attributes, per_rank = true }, {}
  for position, axis in ipairs(r.axes) do
    names[position] = region.AXES[axis]
    layout.coords[position] = { names[position], region.centres(s, r, axis) }
  end
  for name, values in pairs(variables) do
    layout.dimensions[name] = type(values) ~= "number" and names or nil
  end
  return layout
end

local function stored_times(path)
  local f <close> = netcdf.open_netcdf(path)
  local times = f:read("time") --[[@as tessera.Array]]
  return times:totable()
end

local function append(path, variables, layout, own_until, now)
  layout.append = own_until ~= nil
  local out <close> = snapshots.create_netcdf(path, layout)
  if out.count > 0 and (out.time > own_until or out.time >= now) then
    local times = stored_times(path)
    local count = series.kept(times, own_until, now)
    snapshots.rewind(out, variables, count, times[count])
  end
  out:append(variables, { time = now })
end

function slices.write(sim, path, options)
  options = check.options(CALLER, options, OPTIONS)
  local s = simulations.enter(CALLER, sim, false, path, options)
  local r = region.read(CALLER, s, options)
  check_size(sim, r, options)
  local variables, made = list_variables(sim, s, r, options)
  local layout = describe(s, r, variables, options.attributes)
  on_behalf(CALLER, files.write, made, function()
    if options.series then return append(path, variables, layout, series.own_until(s, path), sim.time) end
    variables.time = sim.time
    netcdf_write.write_netcdf(path, variables, layout)
  end)
  if options.series then s.written[path] = sim.time end
end

return slices
