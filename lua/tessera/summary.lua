-- Statistics of a frame's columns, for each group of its rows.
local arrays = require("tessera.core.math")
local check = require("tessera.check")
local frame = require("tessera.frame")
local is_array = require("tessera.core.array").is_array
local list_of = require("tessera.tables").list_of
local new = require("tessera.core.constructors")
local rank_texts = require("tessera.rows").rank_texts
local take = require("tessera.rows").take

local summary = {}

local MOST_JOINED = 1 << 16

local function along_columns(name)
  return function(values) return arrays[name](values, 1) end
end

-- Each takes a matrix with a column for each group.
local statistics = {
  count = function(values) return new.full(values.shape[2], #values) end,
  median = function(values)
    local sorted = arrays.sort(values)
    return sorted[(#values + 1) // 2] / 2 + sorted[#values // 2 + 1] / 2
  end,
}
for name in ("sum mean std min max"):gmatch("%S+") do
  statistics[name] = along_columns(name)
end

local function positions(count)
  return new.linspace(1, count, count, { dtype = "i64" })
end

-- The last position of each run of rows that agree in every key. Missing values agree.
local function run_ends(keys, rows)
  local ends = new.zeros(rows, { dtype = "bool" })
  if rows == 0 then return positions(0) end
  local inner = ends:view({ 1, rows - 1 })
  for _, key in ipairs(keys) do
    local this, following = key:view({ 1, rows - 1 }), key:view({ 2, rows })
    inner:assign(inner | arrays.ne(this, following) & ~(arrays.isnan(this) & arrays.isnan(following)))
  end
  ends[rows] = true
  return positions(rows):take(ends)
end

local function run_lengths(ends)
  if #ends == 0 then return ends end
  local before = new.zeros({ like = ends })
  before:view({ 2, #ends }):assign(ends:view({ 1, #ends - 1 }))
  return ends - before
end

-- The order that brings each group's rows together, and where each group ends in it.
local function group_rows(columns, rows)
  local order, keys = positions(rows), {}
  for position = #columns, 1, -1 do
    keys[position] = is_array(columns[position]) and columns[position]:to("auto") or rank_texts(columns[position])
    local key = keys[position]
    order = position == #columns and arrays.argsort(key) or order:take(arrays.argsort(key:take(order)))
  end
  for position, key in ipairs(keys) do
    keys[position] = key:take(order)
  end
  return order, run_ends(keys, rows)
end

-- Groups of one size form a matrix, so n rows take at most sqrt(2 n) reductions.
local function group_statistics(values, ends, stats)
  local sizes, results = run_lengths(ends), {}
  local by_size = arrays.argsort(sizes)
  local empty = { count = 0, sum = 0 }
  for position, stat in ipairs(stats) do
    results[position] = new.full(#ends, empty[stat] or math.abs(0 / 0))
  end
  local first = 1
  for _, last in ipairs(run_ends({ sizes:take(by_size) }, #ends)) do
    local groups, size = by_size:view({ first, last }), sizes[by_size[first]]
    local rows = positions(size) + (ends:take(groups) - size):transpose()
    local matrix = values:take(rows:reshape(size * #groups)):reshape({ size, #groups })
    for position, stat in ipairs(size > 0 and stats or {}) do
      results[position]:view({ first, last }):assign(statistics[stat](matrix))
    end
    first = last + 1
  end
  local places = arrays.argsort(by_size)
  for position, result in ipairs(results) do
    results[position] = result:take(places)
  end
  return results
end

local function without_missing(values, ends)
  local present = ~arrays.isnan(values)
  if arrays.all(present) then return values.dtype == "f64" and values or values:astype("f64"), ends end
  return values:take(present):astype("f64"), arrays.accumulate("+", present):take(ends)
end

-- For each of the named columns, a list of its statistics. Short columns go end to end as one, so that
-- a wide frame takes few operations.
local function column_statistics(d, names, order, ends, stats)
  local columns, groups, together = {}, #ends, math.max(1, MOST_JOINED // math.max(#d, 1))
  for first = 1, #names, together do
    local count = math.min(together, #names - first + 1)
    local joined = count > 1 and new.zeros({ #d, count }) or d[names[first]]:to("auto")
    for k = 1, count > 1 and count or 0 do
      joined:view({}, k):assign(d[names[first + k - 1]])
    end
    local all_ends = (ends + #d * (positions(count) - 1):transpose()):reshape(groups * count)
    local values, present_ends = without_missing(joined:take(order):reshape(#d * count), all_ends)
    local results = group_statistics(values, present_ends, stats)
    for k = 1, count do
      columns[first + k - 1] = list_of(#stats, function(position)
        return results[position]:view({ (k - 1) * groups + 1, k * groups })
      end)
    end
  end
  return columns
end

local function name_list(option, given)
  if type(given) == "string" then return { given } end
  for key, name in pairs(given) do
    if math.type(key) ~= "integer" or key < 1 or key > #given or type(name) ~= "string" then
      check.raise("summarize: option '%s' must be a name or a list of names", option)
    end
  end
  return given
end

local function is_real(column)
  return is_array(column) and column.dtype ~= "c128" and column.dtype ~= "c64"
end

local function chosen_columns(d, given, by)
  local skipped, names = {}, {}
  for _, name in ipairs(by) do
    skipped[name] = true
  end
  for _, wanted in ipairs(given and name_list("columns", given) or frame.names(d)) do
    local column, name = frame.column(d, wanted, "summarize")
    if given and not is_real(column) then check.raise("summarize: column '%s' does not hold real numbers", name) end
    if given or is_real(column) and not skipped[name] then names[#names + 1] = name end
  end
  return names
end

---@class tessera.SummaryOptions
---@field by string|string[]? the columns whose values name a group; without it, all rows are one
---@field stats string|string[]? of count, sum, mean, std, min, max and median; mean and std by default
---@field columns string|string[]? by default, every other column of real numbers

---A frame with a row for each group, in order: its `by` columns, its `count` of rows, and a column
---`<name>_<stat>` for each statistic of each column. Missing values are left out of a statistic.
---@param d tessera.Frame
---@param options? tessera.SummaryOptions
---@return tessera.Frame
function summary.summarize(d, options)
  check.value("summarize", "the data", d, "frame")
  local listed = "string|table"
  options = check.options("summarize", options, { by = listed, stats = listed, columns = listed })
  local stats = name_list("stats", options.stats or { "mean", "std" })
  for _, stat in ipairs(stats) do
    check.value("summarize", "a statistic", stat, check.sorted_keys(statistics))
  end
  local by, keys = {}, {}
  for position, name in ipairs(name_list("by", options.by or {})) do
    keys[position], by[position] = frame.column(d, name, "summarize")
    if is_array(keys[position]) and not is_real(keys[position]) then
      check.raise("summarize: column '%s' holds complex numbers, which have no order", name)
    end
  end
  local order, ends = group_rows(keys, #d)
  local names, columns, units = {}, {}, {}
  local function add(name, column, unit)
    while columns[name] do
      name = name .. "_"
    end
    names[#names + 1], columns[name], units[name] = name, column, unit
  end
  for position, name in ipairs(by) do
    local key = is_array(keys[position]) and keys[position]:to("auto") or keys[position]
    add(name, take(key, order:take(ends)), frame.meta(d).units[name])
  end
  add("count", run_lengths(ends))
  local chosen = chosen_columns(d, options.columns, by)
  for column, results in ipairs(column_statistics(d, chosen, order, ends, stats)) do
    for position, result in ipairs(results) do
      local name, counts = chosen[column], stats[position] == "count"
      add(name .. "_" .. stats[position], counts and result:astype("i64") or result,
        not counts and frame.meta(d).units[name] or nil)
    end
  end
  return (frame.new(names, columns, { units = units }))
end

return summary
