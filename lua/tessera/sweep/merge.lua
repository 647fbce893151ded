-- Gathers results files into one. Each run comes from the first file in which it is ok, or else
-- from the first that has it; the output's own rows come first.
local grid = require("tessera.sweep.grid")
local sheet = require("tessera.sweep.sheet")
local store = require("tessera.sweep.store")
local support = require("tessera.sweep.support")

local function differs(a, b)
  for path, hash in pairs(a.modules) do
    if (b.modules[path] or hash) ~= hash then return true end
  end
  return a.script.hash ~= b.script.hash
end

-- Each input is repaired under its lock.
local function open_sources(options)
  local sources = {}
  for _, path in ipairs(options.inputs) do
    local source <close> = store.existing(path):claim()
    sources[#sources + 1] = source
  end
  return sources
end

local function adopt_script(output, source, options)
  output.script = output.script or source.script
  if differs(output, source) and not options.allow_edited then
    support.refuse("%s was made by another version of the script than the rest; --allow-edited merges it anyway",
      source.path)
  end
  for path, hash in pairs(source.modules) do
    output.modules[path] = output.modules[path] or hash
  end
  for name, default in pairs(source.defaults) do
    if output.defaults[name] == nil then output.defaults[name] = default end
    local conflicts = grid.spell(default) ~= grid.spell(output.defaults[name])
    if conflicts and differs(output, source) and not source:recorded()[name] then output:add_parameter(name) end
  end
  for _, name in ipairs(source.parameters) do
    output:add_parameter(name)
  end
end

local function merged_kinds(output, sources)
  local kinds = {}
  for _, source in ipairs(sources) do
    for name in pairs(source:recorded()) do
      if output.is_parameter[name] then
        support.refuse("'%s' is recorded in %s, but is a parameter in another file", name, source.path)
      end
    end
    for name, kind in pairs(source.kinds) do
      sheet.note_kind(kinds, name, kind)
    end
  end
  return kinds
end

-- Calls visit(row, key, source's position) for every row, with the parameters that its file lacks.
local function each_row(output, sources, visit)
  for position, source in ipairs(sources) do
    source:each_row(function(row)
      local cells = {}
      for _, name in ipairs(output.parameters) do
        local default = source.defaults[name]
        if default == nil then default = output.defaults[name] end
        row[name] = row[name] or default ~= nil and grid.spell(default) or nil
        cells[name] = row[name] and grid.respell(row[name], default)
      end
      visit(row, grid.key(output.parameters, cells), position)
    end)
  end
end

---@param options table
---@return integer runs
---@return integer failed
return function(options)
  local sources = open_sources(options)
  local output <close> = store.inspect(options.output):claim()
  if output.script then table.insert(sources, 1, output) end
  for _, source in ipairs(sources) do
    adopt_script(output, source, options)
  end
  local kinds = merged_kinds(output, sources)
  local chosen, runs, failed = {}, 0, 0 -- a run's source, negated if it failed there
  each_row(output, sources, function(row, key, position)
    local ok, before = row.status == "ok", chosen[key]
    if before and (before > 0 or not ok) then return end
    chosen[key] = ok and position or -position
    runs, failed = runs + (before and 0 or 1), failed + (before and -1 or ok and 0 or 1)
  end)
  output:save_manifest()
  output:rewrite(kinds, function(put)
    each_row(output, sources, function(row, key, position)
      if chosen[key] == (row.status == "ok" and position or -position) then put(row) end
    end)
  end)
  return runs, failed
end
