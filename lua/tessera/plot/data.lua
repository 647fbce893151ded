-- From what a user passes, arrays, lists or a frame's columns, to named vectors of numbers.
local arrays = require("tessera.core.math")
local check = require("tessera.check")
local frame = require("tessera.frame")
local is_array = require("tessera.core.array").is_array
local is_split = require("tessera.core.split").is_split
local lists = require("tessera.core.lists")
local new = require("tessera.core.constructors")
local rank_texts = require("tessera.rows").rank_texts

local data = {}

local MOST_SERIES = 100

---@class tessera.plot.Variable
---@field values tessera.Array
---@field label string? for an axis
---@field name string? for a legend
---@field names string[]? the texts that the values 1, 2, ... stand for
---@field is_mask boolean?

---@class tessera.plot.Series
---@field values tessera.Array
---@field name string?
---@field rows tessera.Array? of the frame, if not all
---@field [string] any what a kind of plot works out for it

---@param count integer
---@return tessera.Array # 1, 2, ... count
function data.positions(count) return new.linspace(1, count, count) end

---The finite values, each once, ascending.
---@param values tessera.Array
---@return tessera.Array
function data.distinct(values)
  local sorted = arrays.sort(values:take(arrays.isfinite(values)))
  if #sorted < 2 then return sorted end
  local first = new.ones(#sorted, { dtype = "bool" })
  first:view({ 2, #sorted }):assign(arrays.ne(sorted:view({ 2, #sorted }), sorted:view({ 1, #sorted - 1 })))
  return sorted:take(first)
end

local function categories(caller, what, texts)
  local _, row = lists.copy_texts(texts)
  if row then check.raise("%s: %s holds text, but item %d is %s", caller, what, row, check.describe(texts[row])) end
  local ranks, names = rank_texts(texts)
  return { values = ranks:astype("f64"), names = names }
end

---An array or nested lists of real numbers, as an array of f64 on the default device.
---@param caller string
---@param what string
---@param given any
---@return tessera.Array
function data.numbers(caller, what, given)
  check.value(caller, what, given, "array|table")
  if is_split(given) then given = given:gather() end
  local values = is_array(given) and given or new.from_list(("%s: %s"):format(caller, what), given)
  if values.dtype == "c128" or values.dtype == "c64" then
    check.raise("%s: %s is complex; plot its ts.real, ts.imag or ts.abs", caller, what)
  end
  return (values.dtype == "f64" and values or values:astype("f64")):to("auto")
end

---A vector of numbers or, if `may_be_text`, a list of strings.
---@param caller string
---@param what string
---@param given any
---@param may_be_text? boolean
---@return tessera.plot.Variable
function data.vector(caller, what, given, may_be_text)
  if type(given) == "table" and type(rawget(given, 1)) == "string" then
    if not may_be_text then check.raise("%s: %s must hold numbers, not text", caller, what) end
    return categories(caller, what, given)
  end
  local values = data.numbers(caller, what, given)
  if #values.shape ~= 1 then
    check.raise("%s: %s must have one axis, but is %s", caller, what, check.describe(values))
  end
  return { values = values }
end

---The column that an option names.
---@param caller string
---@param d tessera.Frame
---@param option string
---@param wanted any
---@param may_be_text? boolean
---@return tessera.plot.Variable
function data.column(caller, d, option, wanted, may_be_text)
  if type(wanted) ~= "string" then
    check.raise(
      "%s: option '%s' must name one of the frame's columns (%s), not %s",
      caller,
      option,
      table.concat(frame.names(d), ", "),
      check.describe(wanted)
    )
  end
  local column, name = frame.column(d, wanted, caller)
  local variable, units =
    data.vector(caller, ("column '%s'"):format(name), column, may_be_text), frame.meta(d).units[name]
  variable.name, variable.label = name, units and units ~= "" and ("%s (%s)"):format(name, units) or name
  variable.is_mask = is_array(column) and column.dtype == "bool"
  return variable
end

local function limit_series(caller, count, advice)
  if count > MOST_SERIES then
    check.raise("%s: that makes %d series, and the limit is %d; %s", caller, count, MOST_SERIES, advice)
  end
end

---The series in a vector, in the columns of a matrix, or in a list of vectors.
---@param caller string
---@param what string
---@param given any
---@return tessera.plot.Series[]
function data.several(caller, what, given)
  check.value(caller, what, given, "array|table")
  local list, advice = {}, "each column of a matrix, or item of a list of lists, is one"
  if is_array(given) and #given.shape == 2 then
    limit_series(caller, given.shape[2], advice)
    for j = 1, given.shape[2] do
      list[j] = data.vector(caller, what, given:view({}, j))
    end
  elseif not is_array(given) and (type(given[1]) == "table" or is_array(given[1])) then
    limit_series(caller, #given, advice)
    for j = 1, #given do
      list[j] = data.vector(caller, ("series %d of %s"):format(j, what), given[j])
    end
  else
    list[1] = data.vector(caller, what, given)
  end
  return list
end

local function as_list(names) return type(names) == "table" and #names > 0 and names or { names or false } end

local function value_name(key, value)
  if key.names then return key.names[value] end
  if key.is_mask then return tostring(value == 1) end
  if value ~= value then return "missing" end
  local short = ("%.15g"):format(value)
  return tonumber(short) == value and short or ("%.17g"):format(value)
end

-- Parts each group by the values of one more column.
local function split(caller, groups, key, named)
  local parts = {}
  for _, group in ipairs(groups) do
    local values = key.values:take(group.rows)
    local finite = data.distinct(values)
    limit_series(caller, #parts + #finite, ("column '%s' has too many values for 'by'"):format(key.name))
    local all = { -math.huge, table.unpack(finite:totable()) }
    table.move({ math.huge, 0 / 0 }, 1, 2, #all + 1, all)
    for _, value in ipairs(all) do
      local rows = group.rows:take(value == value and arrays.eq(values, value) or arrays.isnan(values))
      if #rows > 0 then
        local name = (named and not key.names and key.name .. " = " or "") .. value_name(key, value)
        parts[#parts + 1] = { rows = rows, name = group.name and group.name .. ", " .. name or name }
      end
    end
  end
  return parts
end

---A series for each of the columns that an option names, in each group of rows that `by` makes.
---@param caller string
---@param d tessera.Frame
---@param options table
---@param option string
---@param bare? boolean whether to leave the columns of `by` out of the series' names
---@return tessera.plot.Series[] series
---@return string? label for the values' axis
---@return string label of the groups
function data.grouped(caller, d, options, option, bare)
  local groups, keys = { { rows = options.by and data.positions(#d):astype("i64") } }, {}
  for i, name in ipairs(options.by and as_list(options.by) or {}) do
    local key = data.column(caller, d, "by", name, true)
    groups, keys[i] = split(caller, groups, key, not bare), key.label
  end
  local wanted, series, label = as_list(options[option]), {}, nil
  limit_series(caller, #wanted * #groups, "name fewer columns")
  for _, name in ipairs(wanted) do
    local column = data.column(caller, d, option, name or nil)
    label = #wanted == 1 and column.label or nil
    for _, group in ipairs(groups) do
      local own = label and group.name or column.label .. (group.name and ", " .. group.name or "")
      local values = group.rows and column.values:take(group.rows) or column.values
      series[#series + 1] = { values = values, name = own, rows = group.rows }
    end
  end
  return series, label, table.concat(keys, ", ")
end

---Raises if an option that names a column comes with data that is no frame.
---@param caller string
---@param options table
---@param ... string
function data.refuse_columns(caller, options, ...)
  for _, option in ipairs({ ... }) do
    if options[option] then
      check.raise("%s: option '%s' names a column, so the data must be a frame", caller, option)
    end
  end
end

return data
