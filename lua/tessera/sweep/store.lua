-- A results file and its folder, FILE.sweep. The file alone says what is done, so deleting a row
-- makes its run happen again. The folder holds the manifest, the lock, the last rows and the logs.
local append = require("tessera.tables").append
local check = require("tessera.check")
local core = require("tessera.core.sweep")
local entries = require("tessera.sweep.entries")
local grid = require("tessera.sweep.grid")
local sheet = require("tessera.sweep.sheet")
local support = require("tessera.sweep.support")

local must, refuse = support.must, support.refuse

local store = {}
store.__index = store

local FORMAT = 1

local function size_of(path) return select(2, core.stat(path)) or 0 end

local function read_manifest(self)
  local manifest = {}
  entries.read(self.folder .. "/manifest", function(tag, values) manifest[tag] = values end)
  local format = manifest.sweep and manifest.sweep.format
  if format and format ~= FORMAT then
    refuse("%s is in format %s, and this Tessera reads format %d", self.folder, format, FORMAT)
  end
  return format and manifest.script and manifest.modules and manifest.defaults and manifest.parameters and manifest
end

local function read_layout(self)
  local kind = core.stat(self.path)
  if kind == "other" then refuse("%s is not an ordinary file", self.path) end
  self.header, self.parameters, self.is_parameter, self.kinds = {}, {}, {}, { status = "text" }
  self.script, self.modules, self.defaults = nil, {}, {}
  if size_of(self.path) == 0 then return end
  local manifest = read_manifest(self)
    or refuse(
      "%s exists, and has no %s/manifest to show that a sweep made it; it is left alone",
      self.path,
      self.folder
    )
  local header = sheet.header(self.path)
  if header[#header] ~= "seconds" or header[#header - 1] ~= "status" or not manifest.parameters[header[1]] then
    refuse("%s does not have the columns that its sweep wrote; it is left alone", self.path)
  end
  for _, name in ipairs(header) do
    if manifest.parameters[name] then
      self.parameters[#self.parameters + 1], self.is_parameter[name] = name, true
    end
  end
  self.header, self.script, self.modules, self.defaults = header, manifest.script, manifest.modules, manifest.defaults
end

---Opens results for reading, and changes nothing. Refuses a file that no sweep made.
---@param path string
---@return table
function store.inspect(path)
  local self = setmetatable({ path = path, folder = core.follow_link(path) .. ".sweep" }, store)
  read_layout(self)
  return self
end

---The same for results that must be there.
---@param path string
---@return table
function store.existing(path)
  local self = store.inspect(path)
  return self.script and self or refuse("%s has no results", path)
end

---Calls visit(row, offset) for each row.
---@param visit fun(row: table<string, string>, offset: integer)
function store:each_row(visit)
  if self.header[1] then sheet.read(self.path, visit) end
end

-- Each run's rows are noted here before they are appended, with the offset at which they will lie.
local function note_last_rows(self, text)
  support.write(self.folder .. "/last-rows", "r+b", ("%d %d\n%s"):format(self.size, #text, text))
end

local function complete_last_rows(self)
  local note = support.read(self.folder .. "/last-rows") or ""
  local offset, length, start = note:match("^(%d+) (%d+)\n()")
  if not offset or tonumber(length) > #note then return end
  local text = note:sub(start, start + length - 1)
  local written = size_of(self.path) - offset
  if written > 0 and written < #text and support.read(self.path, tonumber(offset)) == text:sub(1, written) then
    support.write(self.path, "ab", text:sub(written + 1))
  end
end

-- A line that was cut short goes, and so do the earlier rows of its run; that run then happens
-- again. One that lacks only its line end is kept.
local function repair(self)
  complete_last_rows(self)
  local last_key, run_offset
  local kinds, offset, fragment = sheet.read(self.path, function(row, at)
    local key = grid.key(self.parameters, row)
    if key ~= last_key then
      last_key, run_offset = key, at
    end
  end)
  self.kinds, kinds.status = kinds, "text"
  if not fragment then return end
  local texts = core.split(fragment .. "\n") or core.split(fragment .. '"\n') or {}
  if #texts == #self.header and tonumber(texts[#texts]) then
    support.write(self.path, "ab", "\n")
  else
    local count = #self.parameters
    local same_run = #texts > count and table.concat(texts, "\0", 1, count) == last_key
    must("repair", core.truncate(self.path, same_run and run_offset or offset))
  end
  return repair(self)
end

---Takes the results for this process alone, until they are closed, and repairs them.
---@return table self
function store:claim()
  if not core.stat(self.path) then support.write(self.path, "ab", "") end
  self.folder = core.follow_link(self.path) .. ".sweep"
  must("create", core.make_folder(self.folder))
  self.lock = must("write", io.open(self.folder .. "/lock", "ab"))
  if not must("lock " .. self.folder, core.lock(self.lock)) then
    refuse("another sweep is writing %s; wait for it, or give each sweep or shard its own -o", self.path)
  end
  read_layout(self)
  support.write(self.folder .. "/last-rows", "ab", "")
  if self.header[1] then repair(self) end
  self.size = size_of(self.path)
  note_last_rows(self, "")
  return self
end

function store:__close()
  if self.lock then self.lock:close() end
end

function store:save_manifest()
  core.replace(self.folder .. "/manifest", function(put)
    put(entries.line("sweep", { format = FORMAT }) .. entries.line("script", self.script))
    put(entries.line("modules", self.modules) .. entries.line("defaults", self.defaults))
    put(entries.line("parameters", self.is_parameter))
  end)
end

---The names that runs have recorded, as a set.
---@return table<string, boolean>
function store:recorded()
  local names = {}
  for position = 1, #self.header - 2 do
    names[self.header[position]] = not self.is_parameter[self.header[position]] or nil
  end
  return names
end

---Makes a parameter a column from the next rewrite on. Returns whether it is a new one.
---@param name string
---@return boolean
function store:add_parameter(name)
  if self.is_parameter[name] then return false end
  if self:recorded()[name] then
    refuse("%s has '%s' as a recorded value, so it cannot be a parameter there; choose another -o", self.path, name)
  end
  self.parameters[#self.parameters + 1], self.is_parameter[name] = name, true
  return true
end

local function check_untouched(self)
  if size_of(self.path) == self.size then return end
  check.raise("%s was changed by something else during the sweep; run the command again to go on", self.path)
end

---Writes the file anew, with the columns in `kinds` added.
---@param kinds table<string, string>
---@param produce? fun(put: fun(row: table<string, string>)) gives the rows; by default those there are
function store:rewrite(kinds, produce)
  check_untouched(self)
  local recorded = self:recorded()
  for name, kind in pairs(kinds) do
    sheet.note_kind(self.kinds, name, kind)
    recorded[name] = not self.is_parameter[name] and name ~= "status" and name ~= "seconds" or nil
  end
  local header = append({}, self.parameters)
  append(header, check.sorted_keys(recorded))
  append(header, { "status", "seconds" })
  note_last_rows(self, "")
  core.replace(self.path, function(put)
    put(sheet.header_line(header))
    local function put_row(row) put(sheet.line(header, self.kinds, row)) end
    if produce then return produce(put_row) end
    self:each_row(put_row)
  end)
  self.header, self.size = header, size_of(self.path)
end

local function fits(self, kinds)
  local columns = {}
  for _, name in ipairs(self.header) do
    columns[name] = true
  end
  for name, kind in pairs(kinds) do
    local present = self.kinds[name] or kind
    if not columns[name] or present ~= kind and present ~= "text" then return false end
  end
  return true
end

---Adds the rows of one run: all of them or, if the process dies, none.
---@param rows table<string, string>[]
---@param kinds table<string, string>
function store:append(rows, kinds)
  if not fits(self, kinds) then self:rewrite(kinds) end
  for name, kind in pairs(kinds) do
    sheet.note_kind(self.kinds, name, kind)
  end
  local lines = {}
  for position, row in ipairs(rows) do
    lines[position] = sheet.line(self.header, self.kinds, row)
  end
  local text = table.concat(lines)
  check_untouched(self)
  note_last_rows(self, text)
  support.write(self.path, "ab", text)
  self.size = self.size + #text
end

return store
