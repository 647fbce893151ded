-- The combinations of a sweep. They are numbered from 0, with the last axis fastest, and are made
-- from their number when needed. An axis has `names`, `count`, `fill(position, texts)`, which sets
-- its parameters' texts, and `find(cells)`, the position that has those values.
local core = require("tessera.core.sweep")
local params = require("tessera.params")
local range = require("tessera.sweep.range")
local support = require("tessera.sweep.support")

local refuse = support.refuse

local grid = {}
grid.__index = grid

local MOST_RUNS, LONGEST_LIST = 1000000000, 1000000

---The one spelling of a value, as it stands in the results and is compared.
---@param value number|string|boolean
---@return string
function grid.spell(value)
  if type(value) ~= "number" then return tostring(value) end
  return core.number_cell(math.tointeger(value) or value)
end

---The spelling of what a text means to a parameter with this default; the text itself if nothing.
---@param text string
---@param default number|string|boolean|nil
---@return string
function grid.respell(text, default)
  if default == nil then return text end
  local value = params.parse("", text, default)
  if value == nil then return text end
  return grid.spell(value)
end

---What tells one combination from another.
---@param names string[]
---@param cells table<string, string>
---@return string
function grid.key(names, cells)
  local parts = {}
  for position, name in ipairs(names) do
    parts[position] = cells[name] or ""
  end
  return table.concat(parts, "\0")
end

-- An axis to which combinations are added; one that it already has is passed over.
local function listed_axis(names, defaults)
  local axis, positions, columns = { names = names, count = 0 }, {}, {}
  for _, name in ipairs(names) do
    columns[name] = {}
  end
  function axis.add(texts, place)
    support.poll()
    local cells = {}
    for _, name in ipairs(names) do
      local value, reason = params.parse(name, texts[name], defaults[name])
      if value == nil then refuse("%s%s", place and place() .. ": " or "", reason) end
      cells[name] = grid.spell(value --[[@as string]])
    end
    local key = grid.key(names, cells)
    if positions[key] then return end
    axis.count = axis.count + 1
    positions[key] = axis.count
    for _, name in ipairs(names) do
      columns[name][axis.count] = texts[name]
    end
  end
  function axis.fill(position, texts)
    for _, name in ipairs(names) do
      texts[name] = columns[name][position]
    end
  end
  function axis.find(cells) return positions[grid.key(names, cells)] end
  return axis
end

local function range_axis(name, text, default)
  local count, text_at, nearest = range.read(name, text, math.type(default) == "integer")
  local axis = { names = { name }, count = count }
  function axis.fill(position, texts) texts[name] = text_at(position) end
  function axis.find(cells)
    local value = tonumber(cells[name])
    local position = value and nearest(value)
    return position and grid.respell(text_at(position), default) == cells[name] and position or nil
  end
  return axis
end

local function command_axis(name, values, defaults)
  local default = defaults[name]
  local function is_range(text) return type(default) == "number" and text:find(":", 1, true) end
  if is_range(values) and not values:find(",", 1, true) then return range_axis(name, values, default) end
  local axis = listed_axis({ name }, defaults)
  for item in (values:gsub("\\,", "\0") .. ","):gmatch("([^,]*),") do
    local text = item:gsub("\0", ",")
    local count, text_at = 1, function(_) return text end
    if is_range(text) then
      count, text_at = range.read(name, text, math.type(default) == "integer")
    end
    if axis.count + count > LONGEST_LIST then refuse("'%s' lists more than %d values", name, LONGEST_LIST) end
    for position = 1, count do
      axis.add({ [name] = text_at(position) })
    end
  end
  return axis
end

local function read_rows(path, read_options)
  local done, d = pcall(require("tessera.csv").read_csv, path, read_options)
  return done and d or refuse("--rows: %s", (tostring(d):gsub("^read_csv: ", "")))
end

-- The parameter that a column stands for. Letter case matters only where it tells two apart.
local function parameter_for(heading, defaults)
  local matches = {}
  for name in pairs(defaults) do
    if name:lower() == heading:lower() then matches[#matches + 1] = name end
  end
  local name = #matches == 1 and matches[1] or heading
  params.check_known(name, defaults)
  return name
end

-- The first reading finds the names, so that the second can keep text as it is written.
local function rows_axis(path, defaults)
  local frame = require("tessera.frame")
  if core.stat(path) == "other" then refuse("--rows needs an ordinary file, and %s is not one", path) end
  local headings, names, types = frame.names(read_rows(path, { header = true, rows = 1 })), {}, {}
  for position, heading in ipairs(headings) do
    names[position] = parameter_for(heading, defaults)
    types[heading] = type(defaults[names[position]]) ~= "number" and "text" or nil
  end
  local d, axis = read_rows(path, { header = true, types = types }), listed_axis(names, defaults)
  if #d == 0 then refuse("--rows: %s has no rows", path) end
  for row = 1, #d do
    local texts = {}
    for position, name in ipairs(names) do
      local value = d[headings[position]][row]
      if value ~= value then refuse("%s: parameter '%s' has no value", frame.describe_row(d, row), name) end
      texts[name] = grid.spell(value)
    end
    axis.add(texts, function() return frame.describe_row(d, row) end)
  end
  return axis
end

local function add_axis(self, axis)
  for _, name in ipairs(axis.names) do
    if self.varies[name] then refuse("parameter '%s' is given twice", name) end
    if name == "status" or name == "seconds" then
      refuse("the sweep has its own column '%s'; give the script's parameter another name", name)
    end
    self.names[#self.names + 1], self.varies[name] = name, true
  end
  if axis.count > MOST_RUNS // self.count then refuse("the sweep has more than %d runs", MOST_RUNS) end
  self.axes[#self.axes + 1], self.count = axis, self.count * axis.count
end

---Checks every name and value against the script's defaults.
---@param options table
---@param defaults table<string, number|string|boolean>
---@return table
function grid.new(options, defaults)
  local self = setmetatable({ axes = {}, names = {}, varies = {}, count = 1, defaults = defaults }, grid)
  if options.rows then add_axis(self, rows_axis(options.rows, defaults)) end
  for _, given in ipairs(options.axes) do
    params.check_known(given.name, defaults)
    add_axis(self, command_axis(given.name, given.values, defaults))
  end
  return self
end

---@param index integer
---@return table<string, string> # the texts that the script is given
function grid:texts(index)
  local texts = {}
  for position = #self.axes, 1, -1 do
    local axis = self.axes[position]
    axis.fill(index % axis.count + 1, texts)
    index = index // axis.count
  end
  return texts
end

---The spelling of a parameter in the combination that has these texts.
---@param name string
---@param texts table<string, string>
---@return string?
function grid:cell(name, texts)
  local default = self.defaults[name]
  if texts[name] then return grid.respell(texts[name], default) end
  return default ~= nil and grid.spell(default) or nil
end

---The number of the combination that made a row of results, if it is one of ours. A parameter that
---either side does not mention has its default there.
---@param row table<string, string>
---@param parameters string[] the row's parameter columns
---@param old_defaults table<string, number|string|boolean> those that held when the row was made
---@return integer?
function grid:find(row, parameters, old_defaults)
  local cells = {}
  for _, name in ipairs(parameters) do
    local default = self.defaults[name]
    cells[name] = row[name] and grid.respell(row[name], default)
    if not self.varies[name] and cells[name] ~= self:cell(name, {}) then return nil end
  end
  local index = 0
  for _, axis in ipairs(self.axes) do
    for _, name in ipairs(axis.names) do
      cells[name] = cells[name] or grid.spell(old_defaults[name])
    end
    local position = axis.find(cells)
    if not position then return nil end
    index = index * axis.count + position - 1
  end
  return index
end

return grid
