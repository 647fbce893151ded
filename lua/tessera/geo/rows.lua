-- A frame's rows as the core takes them: lists of columns by kind, with one variable after the other.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local new = require("tessera.core.constructors")

local rows = {}

---@class tessera.geo.Rows each kind is a list of { name, values }
---@field coordinates table[]
---@field covariates table[]
---@field time table[]
---@field replicate table[] numbered from 0, in the order of the model's labels
---@field values table[]?
---@field noise table[]?

---One name or two, as a list.
---@param caller string
---@param option string
---@param given string|string[]
---@return string[]
function rows.names(caller, option, given)
  if type(given) == "string" then return { given } end
  if #given < 1 or #given > 2 then
    check.raise("%s: option '%s' must name 1 or 2 columns, not %d", caller, option, #given)
  end
  for position = 1, #given do
    check.value(caller, "a column's name", given[position], "string")
  end
  return { given[1], given[2] }
end

-- A label is text or a number; empty text and NaN are missing.
local function labels_of(caller, d, name)
  local column = frame.column(d, name, caller)
  if type(column) == "table" then return column end
  if column.dtype ~= "i64" then column = columns.numbers(caller, d, name)[2] end
  return column:totable()
end

local function is_missing(label) return label == "" or label ~= label end

local function distinct(labels, except)
  local seen = {}
  for _, label in ipairs(labels) do
    if not is_missing(label) and not except[label] then seen[label] = true end
  end
  return check.sorted_keys(seen)
end

---The replicates' labels, in order.
---@param caller string
---@param d tessera.Frame
---@param name string
---@return (string|number)[]
function rows.labels(caller, d, name) return (distinct(labels_of(caller, d, name), {})) end

---Labels as a column that holds each exactly.
---@param labels (string|number)[]
---@return tessera.Column
function rows.label_column(labels)
  if type(labels[1]) ~= "number" then return labels end
  for _, label in ipairs(labels) do
    if math.type(label) == "float" then return new.array(labels) end
  end
  return new.array(labels, { dtype = "i64" })
end

---Each row's position among the known labels and then the others, from 0. A missing label is NaN.
---@param caller string
---@param d tessera.Frame
---@param name string
---@param known (string|number)[]
---@return tessera.Array
function rows.number_labels(caller, d, name, known)
  local numbers, labels, out = {}, labels_of(caller, d, name), {}
  if labels[1] and known[1] and type(labels[1]) ~= type(known[1]) then
    local kind = type(known[1]) == "string" and "text" or "numbers"
    check.raise("%s: column '%s' must hold %s, as in the model's data", caller, name, kind)
  end
  for position, label in ipairs(known) do
    numbers[label] = position - 1.0
  end
  for position, label in ipairs(distinct(labels, numbers)) do
    numbers[label] = #known + position - 1.0
  end
  for row, label in ipairs(labels) do
    out[row] = numbers[label] or (0 / 0)
  end
  return (new.from_list(caller, out):to("auto"))
end

-- A linear trend needs one spelling of each longitude: the one nearest to the data's.
local function beside(longitudes, known)
  local west, east = maths.min(known), maths.max(known)
  local turns = maths.round((longitudes - (west + east) / 2) / 360)
  return (maths.where(maths.lt(longitudes, west) | maths.gt(longitudes, east), longitudes - 360 * turns, longitudes))
end

-- Data that lie across the seam of their longitudes, as at the date line, are cut in their own gap instead.
local function join_at_seam(longitudes)
  local LEAST_GAP, n = 60, #longitudes
  if n < 2 then return longitudes end
  local sorted = maths.sort(longitudes)
  local gaps = sorted:view({ 2, n }) - sorted:view({ 1, n - 1 })
  local widest = gaps:max()
  if widest < LEAST_GAP or widest <= 360 - (sorted[n] - sorted[1]) then return longitudes end
  local edge = sorted[columns.first_marked(maths.eq(gaps, widest))]
  return (maths.where(maths.le(longitudes, edge), longitudes + 360, longitudes))
end

local function covariates_of(caller, d, state, coordinates)
  if state.trend ~= "linear" then return columns.list(caller, d, state.covariates) end
  local east = state.space.east
  if not east then return coordinates end
  local longitude, latitude = coordinates[1], coordinates[2]
  if state.data then longitude = { longitude[1], beside(longitude[2], state.data.covariates[east][2]) } end
  return east == 1 and { longitude, latitude } or { latitude, longitude }
end

---All but the values and their noise.
---@param caller string
---@param d tessera.Frame
---@param state table
---@return tessera.geo.Rows places
---@return tessera.Array complete marks the rows that lack nothing
function rows.places(caller, d, state)
  local coordinates, replicate = columns.coordinates(caller, d, state.space), state.replicate
  local places = {
    coordinates = coordinates,
    covariates = covariates_of(caller, d, state, coordinates),
    time = columns.list(caller, d, { state.time }),
    replicate = { replicate and { replicate, rows.number_labels(caller, d, replicate, state.labels) } },
  }
  return places, columns.complete_rows(coordinates, places.covariates, places.time, places.replicate)
end

---Columns of known variances.
---@param caller string
---@param d tessera.Frame
---@param names string[]
---@return table[]
function rows.noise(caller, d, names)
  local list = columns.list(caller, d, names)
  for _, column in ipairs(list) do
    local row = columns.first_marked(maths.lt(column[2], 0))
    if row then
      local place = frame.describe_row(d, row)
      check.raise("%s: the noise '%s' is a variance, but is negative in %s", caller, column[1], place)
    end
  end
  return list
end

---The rows that have a place and at least one value. A value whose known noise is missing counts as missing.
---@param d tessera.Frame
---@param state table
---@return tessera.geo.Rows data
---@return tessera.Array kept marks them in the frame
function rows.observed(d, state)
  local data, complete = rows.places("model", d, state)
  data.values, data.noise = columns.list("model", d, state.values), rows.noise("model", d, state.noise)
  local any
  for which, column in ipairs(data.values) do
    local present = columns.complete_rows({ column, data.noise[which] })
    if data.noise[which] then column[2] = maths.where(present, column[2], 0 / 0) end
    any = any and any | present or present
  end
  local kept = complete & any
  data = rows.take(data, kept)
  local longitude = state.trend == "linear" and data.covariates[state.space.east]
  if longitude then longitude[2] = join_at_seam(longitude[2]) end
  return data, kept
end

local function join(first, second)
  local joined = new.zeros(#first + #second)
  if #first > 0 then joined:view({ 1, #first }):assign(first) end
  if #second > 0 then joined:view({ #first + 1, #joined }):assign(second) end
  return joined
end

---With two variables, the core has a row for each value, and each variable has a trend of its own.
---@param state table
---@param data tessera.geo.Rows
---@return table
function rows.for_core(state, data)
  local names = state.values
  if not names[2] then return data end
  local zeros = new.zeros(#data.coordinates[1][2])
  local function part(which, values)
    return data.values and values:take(maths.isfinite(data.values[which][2])) or values
  end
  local function both(name, first, second) return { name, join(part(1, first), part(2, second or first)) } end
  local out = { variable = { both("constant_" .. names[2], zeros, zeros + 1) } }
  for _, kind in ipairs({ "coordinates", "time", "replicate" }) do
    out[kind] = columns.map(data[kind], function(values) return both(nil, values)[2] end)
  end
  for _, kind in ipairs({ "values", "noise" }) do
    local pair = data[kind] or {}
    out[kind] = { pair[1] and both(table.concat(names, "' or '"), pair[1][2], pair[2][2]) }
  end
  out.covariates = { state.trend ~= "none" and out.variable[1] or nil }
  for _, column in ipairs(data.covariates) do
    table.insert(out.covariates, both(column[1] .. "_" .. names[1], column[2], zeros))
    table.insert(out.covariates, both(column[1] .. "_" .. names[2], zeros, column[2]))
  end
  return out
end

---One variable's part of a result that the core gave for all.
---@param state table
---@param values tessera.Array
---@param which integer
---@return tessera.Array
function rows.of_variable(state, values, which)
  local each = #values // #state.values
  return each == #values and values or values:view({ (which - 1) * each + 1, which * each }):copy()
end

---The rows that a mask marks.
---@param data tessera.geo.Rows
---@param mask tessera.Array
---@return tessera.geo.Rows
function rows.take(data, mask)
  local taken = {}
  for kind, list in pairs(data) do
    taken[kind] = columns.map(list, function(column) return (column:take(mask)) end)
  end
  return taken
end

---Undoes a take: gives the rows that the mask marks these values, and the others NaN.
---@param values tessera.Array of at least one row
---@param mask tessera.Array
---@return tessera.Array
function rows.spread(values, mask)
  if #values == #mask then return values end
  local counts = maths.accumulate("+", mask:astype("i64"))
  return (maths.where(mask, values:take(maths.maximum(counts, 1)), 0 / 0))
end

---A column of the model's kept rows, with an entry for each of the core's rows.
---@param state table
---@param column tessera.Array
---@return tessera.Array
function rows.per_value(state, column)
  local first, second = table.unpack(state.data.values)
  if not second then return column end
  return join(column:take(maths.isfinite(first[2])), column:take(maths.isfinite(second[2])))
end

---The reverse, for one variable.
---@param state table
---@param values tessera.Array
---@param which integer
---@return tessera.Array
function rows.per_row(state, values, which)
  local present = maths.isfinite(state.data.values[which][2])
  local count = maths.sum(present)
  local first = which == 1 and 1 or #values - count + 1
  return (rows.spread(count == #values and values or values:view({ first, first + count - 1 }):copy(), present))
end

local function nth_marked(mask, n)
  for row = 1, #mask do
    n = n - (mask[row] and 1 or 0)
    if n == 0 then return row end
  end
  return nil, n
end

rows.nth_marked = nth_marked

---The place of one of the core's rows in the user's data, and its coordinates.
---@param state table
---@param core_row integer
---@return string
function rows.describe(state, core_row)
  local data, values = state.data, {}
  local row, left = nth_marked(maths.isfinite(data.values[1][2]), core_row)
  row = row or nth_marked(maths.isfinite(data.values[2][2]), left)
  for _, kind in ipairs({ "coordinates", "time" }) do
    for _, column in ipairs(data[kind]) do
      values[#values + 1] = ("%s = %.10g"):format(column[1], column[2][row])
    end
  end
  local original = nth_marked(state.complete, row) --[[@as integer]]
  return ("%s (%s)"):format(frame.describe_row(state.origin, original), table.concat(values, ", "))
end

return rows
