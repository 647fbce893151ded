-- Which of a grid's runs are still to do, given the results so far. It keeps a bit for each run.
local check = require("tessera.check")
local core = require("tessera.core.sweep")
local grid = require("tessera.sweep.grid")
local sheet = require("tessera.sweep.sheet")
local store = require("tessera.sweep.store")
local support = require("tessera.sweep.support")

local plan = {}
plan.__index = plan

local function is_marked(bits, index) return (bits[index >> 6] or 0) >> (index & 63) & 1 == 1 end

-- The defaults that held for the rows of `results`, with the present one for a new parameter.
local function defaults_in(self, results)
  return setmetatable({}, {
    __index = function(_, name)
      if results.defaults[name] == nil then return self.script.defaults[name] end
      return results.defaults[name]
    end,
  })
end

-- The parameters that have no column and whose default has been edited: they need one now.
local function changed_defaults(self, results)
  local names, recorded = {}, results:recorded()
  for _, name in ipairs(self.script:edited_since(results) and check.sorted_keys(results.defaults) or {}) do
    local now = self.script.defaults[name]
    local has_column = results.is_parameter[name] or recorded[name] or name == "status" or name == "seconds"
    if now ~= nil and not has_column and grid.spell(now) ~= grid.spell(results.defaults[name]) then
      names[#names + 1] = name
    end
  end
  return names
end

-- A function from a row of `results` to the number of its run, if that run is in this shard.
local function locator(self, results)
  local shard, defaults = self.options.shard, defaults_in(self, results)
  local parameters = results.parameters
  for _, name in ipairs(changed_defaults(self, results)) do
    if not self.grid.varies[name] then
      return function() end
    end
  end
  return function(row)
    local index = self.grid:find(row, parameters, defaults)
    return index and index % shard.count == shard.index - 1 and index or nil
  end
end

local function mark_done(self, results)
  local locate, has_rows = locator(self, results), false
  results:each_row(function(row)
    has_rows = true
    local index, failed = locate(row), row.status ~= "ok"
    if not index or is_marked(self.done, index) then return end
    if failed and self.options.retry then
      self.retries = true
      return
    end
    self.done[index >> 6] = (self.done[index >> 6] or 0) | 1 << (index & 63)
    self.pending, self.failed = self.pending - 1, self.failed + (failed and 1 or 0)
  end)
  local edited = has_rows and not self.options.allow_edited and self.script:edited_since(results)
  if edited then
    support.refuse(
      "%s has changed since it made the rows of %s; choose another -o, or keep those rows with --allow-edited",
      edited,
      results.path
    )
  end
  return has_rows
end

---@param options table
---@param script table
---@param combinations table the grid
---@param results table
---@return table # with the counts `total`, `pending` and `failed`, all within the shard
function plan.new(options, script, combinations, results)
  local self = setmetatable({ options = options, script = script, grid = combinations, results = results }, plan)
  self.total = (combinations.count - options.shard.index) // options.shard.count + 1
  self.done, self.pending, self.failed = {}, self.total, 0
  self.has_rows = mark_done(self, results)
  if options.skip then mark_done(self, store.existing(options.skip)) end
  return self
end

---An iterator over the runs to do, which gives each one's texts and its name=value words.
---@return fun(): table<string, string>?, string[]?
function plan:runs()
  local step = math.min(self.options.shard.count, self.grid.count)
  local index = math.min(self.options.shard.index - 1, self.grid.count) - step
  return function()
    repeat
      index = index + step
    until not is_marked(self.done, index)
    if index >= self.grid.count then return nil end
    local texts, words = self.grid:texts(index), {}
    for position, name in ipairs(self.grid.names) do
      words[position] = name .. "=" .. texts[name]
    end
    return texts, words
  end
end

---Gives the claimed results this sweep's columns, and drops the rows that are to be retried.
function plan:prepare_results()
  local results, script = self.results, self.script
  if not self.has_rows then
    results.header, results.parameters, results.is_parameter, results.defaults = {}, {}, {}, {}
    results.script, results.modules = { hash = script.hash }, {}
    support.must("write", core.truncate(results.path, 0))
    results.size = 0
  end
  local defaults, kinds, fill = defaults_in(self, results), {}, {}
  for _, names in ipairs({ self.grid.names, changed_defaults(self, results) }) do
    for _, name in ipairs(names) do
      if results:add_parameter(name) then
        fill[name], kinds[name] = grid.spell(defaults[name]), sheet.kind_of(defaults[name])
      end
    end
  end
  if next(fill) or self.retries then
    local locate = locator(self, results)
    results:save_manifest()
    results:rewrite(kinds, function(put)
      results:each_row(function(row)
        for name, cell in pairs(fill) do
          row[name] = cell
        end
        local index = locate(row)
        if not index or is_marked(self.done, index) then put(row) end
      end)
    end)
  end
  results.modules = select(2, script:edited_since(results))
  results.script, results.defaults = { hash = script.hash, path = script.path }, script.defaults
  results:save_manifest()
end

return plan
