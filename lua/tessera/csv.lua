local check = require("tessera.check")
local core = require("tessera.core.csv")
local frame = require("tessera.frame")
local is_split = require("tessera.core.split").is_split
local ranks = require("tessera.ranks")

local csv = {}

---@class tessera.ReadCsvOptions
---@field separator? string one character; " " stands for runs of spaces and tabs
---@field decimal? "."|","
---@field header? boolean whether the first row holds names
---@field units? boolean whether the row below the header holds units
---@field skip? integer lines above the table
---@field rows? integer the most rows to read
---@field names? string[] a name for every column, in place of the header's
---@field columns? string[] the columns to keep, in this order
---@field types? table<string, "number"|"text">
---@field missing? string|number|(string|number)[] further spellings of a missing number

local READ_OPTIONS = {
  separator = "string",
  decimal = { ".", "," },
  header = "boolean",
  units = "boolean",
  skip = "integer",
  rows = "integer",
  names = "table",
  columns = "table",
  types = "table",
  missing = "table|string|number",
}

local function text_list(option, list, kind)
  local texts = {}
  for position, item in next, list do
    if math.type(position) ~= "integer" or position < 1 or position > #list then
      check.raise("read_csv: option '%s' must be a list, but has the key %s", option, tostring(position))
    end
    check.value("read_csv", ("each item of option '%s'"):format(option), item, kind)
    texts[position] = type(item) == "string" and item or (("%.17g"):format(item):gsub(",", "."))
  end
  return texts
end

local function name_list(option, list)
  if list and next(list) == nil then check.raise("read_csv: option '%s' lists no names", option) end
  return list and text_list(option, list, "string")
end

local function at_least(option, value, least)
  if value and value < least then check.raise("read_csv: option '%s' must be at least %d", option, least) end
  return value
end

local function core_options(options)
  if options.separator and not options.separator:find("^[\t !$-/:-@\\^_|~]$") then
    check.raise("read_csv: option 'separator' must be one punctuation mark, a space or \"\\t\", not %s",
      check.describe(options.separator))
  end
  local missing = type(options.missing) == "table" and options.missing or { options.missing }
  local settings = {
    separator = options.separator,
    decimal = options.decimal,
    header = options.header,
    units = options.units,
    skip = at_least("skip", options.skip, 0),
    rows = at_least("rows", options.rows, 1),
    names = name_list("names", options.names),
    columns = name_list("columns", options.columns),
    missing = text_list("missing", missing, "string|number"),
    number = {},
    text = {},
  }
  for name, kind in next, options.types or {} do
    check.value("read_csv", "each key of option 'types'", name, "string")
    check.value("read_csv", ("the type of column '%s'"):format(name), kind, { "number", "text" })
    table.insert(settings[kind], name)
  end
  return settings
end

---Reads a table of delimited text. Numbers become f64 arrays, with NaN where one is missing, and
---text becomes lists of strings. The separator, decimal mark and header are found from the file.
---@param path string
---@param options? tessera.ReadCsvOptions
---@return tessera.Frame
function csv.read_csv(path, options)
  local settings = core_options(check.options("read_csv", options, READ_OPTIONS))
  local names, columns, unit_list, lines = core.read(path, settings)
  if #names == 0 then check.raise("read_csv: %s has no column with a name or a value", path) end
  local units = {}
  for position, unit in ipairs(unit_list) do
    if unit ~= "" then units[names[position]] = unit end
  end
  return (frame.new(names, columns, { source = path, lines = lines, units = units }))
end

---@class tessera.WriteCsvOptions
---@field separator? ","|";"|"\t"|"|" a comma, or a tab if the path ends in .tsv
---@field per_rank? boolean this rank writes its own data, to a path of its own

---Writes a frame, or a table that ts.frame accepts, so that read_csv gives it back unchanged.
---@param path string
---@param data tessera.Frame|table
---@param options? tessera.WriteCsvOptions
function csv.write_csv(path, data, options)
  check.value("write_csv", "the path", path, "string")
  check.value("write_csv", "the data", data, "frame|table")
  options = check.options("write_csv", options, { separator = { ",", ";", "\t", "|" }, per_rank = "boolean" })
  local d = frame.is_frame(data) and data or frame.frame(data)
  local names, columns = frame.names(d), {}
  for position, name in ipairs(names) do
    local column = d[name]
    columns[position] = is_split(column) and (column --[[@as tessera.Array]]):gather() or column
  end
  local separator = options.separator or (path:lower():find("%.tsv$") and "\t" or ",")
  ranks.write_once("write_csv", options.per_rank, { path, names, columns, separator }, function()
    core.write(path, names, columns, #d, separator)
  end)
end

return csv
