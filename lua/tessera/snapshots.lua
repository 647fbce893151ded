-- A NetCDF file that grows by a snapshot at a time. The first snapshot settles the variables, so the file is
-- laid out then, under a temporary name; until that has succeeded, a file at the path stays as it is.
local check = require("tessera.check")
local core = require("tessera.core.netcdf_write")
local is_array = require("tessera.core.array").is_array
local maths = require("tessera.core.math")
local merged = require("tessera.tables").merged
local netcdf_write = require("tessera.netcdf_write")
local new = require("tessera.core.constructors")
local on_behalf = require("tessera.on_behalf")
local ranks = require("tessera.ranks")

local snapshots = {}

local VERSION = 1
local OPTIONS =
  { coords = "table", dimensions = "table", attributes = "table", append = "boolean", per_rank = "boolean" }
local STORED = { f64 = "f64", f32 = "f32", f16 = "f32", bf16 = "f32", i64 = "i64", i32 = "i32", u8 = "u8", bool = "u8" }
local READ_AS_MISSING = { i32 = -2147483647, i64 = -9223372036854775806 }

-- Snapshots are stored as they are given, so these would misdescribe them.
local ENCODING = "scale_factor add_offset _FillValue _Unsigned missing_value valid_range valid_min valid_max"

---@class tessera.Snapshots
---@field path string
---@field count integer the snapshots in the file
---@field time number? of the last one
local Snapshots = {}

local metatable = { __name = "snapshots", __index = Snapshots }
local states, state_of = check.private_states("out:%s(...)")

local function show_counts(out)
  local state = states[out]
  out.count, out.time = state.count, state.time
end

-- Under several ranks, rank 0 alone has the file, and calls this for all that touches it.
local function on_writer(caller, state, snapshot, work)
  local values = {}
  for position, name in ipairs(check.sorted_keys(snapshot)) do
    values[position] = snapshot[name]
  end
  netcdf_write.write_once(caller, state.options.per_rank, { state.path, snapshot }, values, work)
end

-- Returns whether there is a file with something in it.
local function claim(caller, state)
  if state.handle then core.release(state.handle, caller) end
  local handle, present = core.claim(state.path, caller)
  if not handle then
    collectgarbage() -- this script may have dropped a writer without closing it
    handle, present = core.claim(state.path, caller)
  end
  state.handle = handle
    or check.raise("%s: '%s' is still being written, by this process or another; close it first", caller, state.path)
  return present
end

local function extended(list, item)
  local longer = table.move(list, 1, #list, 1, {})
  longer[#longer + 1] = item
  return longer
end

local function make_record_variable(variable)
  local dtype = #variable.shape > 0 and STORED[variable.values.dtype] or "f64"
  variable.dimensions = extended(variable.dimensions, "time")
  variable.values = new.zeros(0, { dtype = dtype })
  for name in ENCODING:gmatch("%S+") do
    variable.attributes[name] = nil
  end
  variable.marks_nan = variable.name ~= "time" and dtype:match("^f") ~= nil
  return { shape = variable.shape, dtype = dtype }
end

-- The options that do not wait for a snapshot's variables.
local function without_variables(options)
  local known, attributes = { time = true }, {}
  for key, pair in next, options.coords or {} do
    local name = type(key) == "string" and key or type(pair) == "table" and pair[1]
    if type(name) == "string" then known[name] = true end
  end
  for name, value in next, options.attributes or {} do
    if known[name] or type(value) ~= "table" or value[1] ~= nil then attributes[name] = value end
  end
  return { coords = options.coords, attributes = attributes }
end

-- The layout of a file for snapshots like this one, and its variables' shapes and types.
local function lay_out(caller, snapshot, options)
  local layout, variables = netcdf_write.lay_out(snapshot, options), {}
  if layout.lengths.time then check.raise("%s: 'time' is the snapshots' own dimension", caller) end
  table.insert(layout.dimensions, "time")
  layout.lengths.time, layout.attributes.tessera_snapshots_version = 0, VERSION
  for _, variable in ipairs(layout.variables) do
    if not variable.is_coordinate then
      variables[variable.name] = make_record_variable(variable)
    elseif not is_array(variable.values) or #variable.values == 0 then
      check.raise("%s: coordinate '%s' must hold at least one number", caller, variable.name)
    end
  end
  return layout, variables
end

local function record_of(snapshot)
  local names, arrays = check.sorted_keys(snapshot), {}
  for position, name in ipairs(names) do
    arrays[position] = is_array(snapshot[name]) and snapshot[name] or new.full(1, snapshot[name] + 0.0)
  end
  return names, arrays
end

-- Writes the whole file. A trial shows that it could be written, and leaves nothing.
local function write(caller, state, layout, snapshot, is_trial)
  do
    local writer <close> = core.create(state.path, true)
    netcdf_write.put_layout(writer, layout)
    if snapshot then core.first_record(writer, record_of(snapshot)) end
    if is_trial then return end
    core.finish(writer)
  end
  state.written = true
  claim(caller, state)
end

local function check_coordinates(f, layout)
  local function refuse(name, problem)
    check.raise("create_netcdf: cannot continue '%s': coordinate '%s' %s", f.path, name, problem)
  end
  for name, variable in pairs(f.variables) do
    if variable.dimensions[#variable.dimensions] ~= "time" and not layout.named[name] then
      refuse(name, "is in the file, but not in 'coords'")
    end
  end
  for _, variable in ipairs(layout.variables) do
    local name, stored = variable.name, f.variables[variable.name]
    if variable.is_coordinate then
      if not stored or stored.dimensions[1] ~= name then refuse(name, "is not in the file") end
      if stored.shape[1] ~= #variable.values or not maths.all(maths.eq(f:read(name), variable.values)) then
        refuse(name, "has other values in the file")
      end
    end
  end
end

local function continue(state, layout)
  local f <close> = require("tessera.netcdf").open_netcdf(state.path)
  local version, count = f.attributes.tessera_snapshots_version, f.dimensions.time
  if type(version) ~= "number" or not count or not f.variables.time then
    check.raise("create_netcdf: cannot continue '%s': create_netcdf did not make it", state.path)
  elseif version > VERSION then
    check.raise("create_netcdf: cannot continue '%s': its format version, %s, is from a newer Tessera", f.path, version)
  end
  check_coordinates(f, layout)
  state.written = true
  if count == 0 then return end
  state.count, state.variables = count, {}
  state.first_time, state.time = f:read("time", { time = 1 }), f:read("time", { time = count })
  for name, variable in pairs(f.variables) do
    local rank = #variable.shape - 1
    if variable.dimensions[rank + 1] == "time" then
      state.variables[name] = { shape = table.move(variable.shape, 1, rank, 1, {}), dtype = variable.type }
    end
  end
end

local function checked_values(name, values)
  check.value("append", "each key of the variables", name, "string")
  if name == "time" then check.raise("append: the time goes last, as in out:append(variables, { time = t })") end
  if type(values) == "number" then return values end
  check.value("append", ("variable '%s'"):format(name), values, "array|number|table")
  if not is_array(values) then values = new.from_list("append: " .. name, values) end
  values = netcdf_write.writable(values)
  local missing = READ_AS_MISSING[values.dtype]
  if not STORED[values.dtype] then
    check.raise("append: '%s' is complex; write its real and imaginary parts apart", name)
  elseif missing and maths.any(maths.eq(values, missing)) then
    check.raise("append: '%s' holds %d, which NetCDF reads as missing; store it as f64", name, missing)
  end
  for _, extent in ipairs(values.shape) do
    if extent == 0 then check.raise("append: '%s' is empty", name) end
  end
  return values
end

local function check_like_first(variables, snapshot)
  for name, values in pairs(snapshot) do
    local stored = variables[name]
      or check.raise("append: '%s' was not in the first snapshot; %s", name,
        check.suggest(name, check.sorted_keys(variables), "variables"))
    local shape, dtype = "", "f64"
    if is_array(values) then
      shape, dtype = table.concat(values.shape, ", "), values.dtype
    end
    if shape ~= table.concat(stored.shape, ", ") then
      check.raise("append: '%s' has shape {%s}, but {%s} in the file", name, shape, table.concat(stored.shape, ", "))
    elseif STORED[dtype] ~= stored.dtype and (stored.dtype ~= "f64" or dtype == "i64") then
      check.raise("append: '%s' is %s, but %s in the file; convert it with astype", name, dtype, stored.dtype)
    end
  end
  for name in pairs(variables) do
    if not snapshot[name] then check.raise("append: '%s' is missing; every snapshot has the same variables", name) end
  end
end

-- CF asks that a coordinate rise or fall throughout. That also stops a restarted run from repeating itself.
local function check_time(state, time)
  if math.abs(time) == math.huge then check.raise("append: the time must be finite") end
  if state.count == 0 then return end
  local falls = state.time < state.first_time or (state.count == 1 and time < state.time)
  if time == state.time or (time < state.time) ~= falls then
    check.raise("append: time %.17g does not follow the last snapshot's, %.17g", time, state.time)
  end
end

local function append_first(state, snapshot)
  local layout, variables = lay_out("append", snapshot, state.options)
  on_writer("append", state, snapshot, function()
    claim("append", state)
    write("append", state, layout, snapshot)
  end)
  state.written, state.variables, state.first_time = true, variables, snapshot.time
end

---Adds a snapshot, which outlives the process once this has returned. A refused one changes nothing.
---@param variables table<string, tessera.Array|number> the same names and shapes each time
---@param options? { time: number? } by default, the snapshot's number
function Snapshots:append(variables, options)
  local state = state_of("append", self)
  if state.closed then check.raise("append: %s is closed", state.path) end
  local snapshot = {}
  for name, values in next, check.value("append", "the variables", variables, "table") do
    snapshot[name] = checked_values(name, values)
  end
  if not next(snapshot) then check.raise("append: there are no variables to write") end
  snapshot.time = (check.options("append", options, { time = "number" }).time or state.count + 1) + 0.0
  check_time(state, snapshot.time)
  if state.variables then
    check_like_first(state.variables, snapshot)
    on_writer("append", state, snapshot, function() core.append(state.handle, record_of(snapshot)) end)
  else
    on_behalf("append", append_first, state, snapshot)
  end
  state.count, state.time = state.count + 1, snapshot.time
  show_counts(self)
end

---Keeps the first `count` snapshots of a file that was just continued, if snapshots of these variables can follow them.
---@param time number? of the last that stays
function snapshots.rewind(out, variables, count, time)
  local state, snapshot = states[out], merged({ time = 0 }, variables)
  if count > 0 then
    check_like_first(state.variables, snapshot)
    on_writer("append", state, {}, function() core.rewind(state.handle, count) end)
  else
    state.variables = nil -- so the next snapshot makes a new file
  end
  state.count, state.time = count, time
  show_counts(out)
end

local function close(out, failed)
  local state = state_of("close", out)
  if state.closed then return end
  local function release()
    state.closed = true
    if state.handle then core.release(state.handle, "close") end
  end
  -- A failure may be this rank's alone, so then the others are not waited for.
  if failed then return release() end
  local layout = not state.written and state.empty_layout()
  if layout then on_behalf("close", on_writer, "close", state, {}, function() write("close", state, layout) end) end
  state.closed = true
  on_writer("close", state, {}, release)
end

---Closes the file. So do the garbage collector and the end of a `<close>` variable's scope.
function Snapshots:close()
  close(self, false)
end

function metatable.__close(out, failure)
  close(out, failure ~= nil)
end

function metatable.__tostring(out)
  local state = state_of("tostring", out)
  local count = ("%d snapshot%s"):format(state.count, state.count == 1 and "" or "s")
  return ("NetCDF file %s: %s%s"):format(state.path, count, state.closed and " (closed)" or "")
end

-- The file is laid out later, from the options as they are now.
local function copied(value, depth)
  if is_array(value) then return value:copy() end
  if type(value) ~= "table" or depth == 0 then return value end
  local copy = {}
  for key, item in next, value do
    copy[key] = copied(item, depth - 1)
  end
  return copy
end

local function take_file(state, layout)
  local present = claim("create_netcdf", state)
  local ok, failure
  if present and state.options.append then
    ok, failure = pcall(continue, state, layout)
  else
    ok, failure = pcall(write, "create_netcdf", state, layout, nil, present)
  end
  if ok then return end
  core.release(state.handle, "create_netcdf")
  error(failure, 0)
end

local function start(state)
  function state.empty_layout()
    return (lay_out("create_netcdf", { time = 0 }, without_variables(state.options)))
  end
  local layout = state.empty_layout()
  on_writer("create_netcdf", state, {}, function() take_file(state, layout) end)
  if ranks.count == 1 or state.options.per_rank then return end
  local found = { written = state.written, count = state.count, variables = state.variables }
  found.first_time, found.time = state.first_time, state.time
  for name, value in pairs(require("tessera.mpi").broadcast(found)) do
    state[name] = value
  end
end

---@class tessera.CreateNetcdfOptions
---@field coords? table `{ {name, values}, ... }`, fastest axis first
---@field dimensions? table<string, string[]> a variable's dimensions, where its shape leaves a doubt
---@field attributes? table the file's; under a variable's name, a table of that variable's
---@field append? boolean continues the file, if there is one, instead of replacing it
---@field per_rank? boolean every rank that calls it has a file; by default all call it, and rank 0 writes

---Starts a NetCDF file of snapshots.
---@param path string
---@param options? tessera.CreateNetcdfOptions
---@return tessera.Snapshots
function snapshots.create_netcdf(path, options)
  check.value("create_netcdf", "the path", path, "string")
  local state = { path = path, options = copied(check.options("create_netcdf", options, OPTIONS), 4), count = 0 }
  on_behalf("create_netcdf", start, state)
  local out = setmetatable({ path = path }, metatable)
  states[out] = state
  show_counts(out)
  return out
end

return snapshots
