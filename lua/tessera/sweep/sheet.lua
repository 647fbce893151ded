-- The results file's text: its parameters, then the recorded names in order, then status and
-- seconds. It is read and written a row at a time. A row maps names to texts and has no entry for
-- an empty cell; a column's kind is "number", "boolean" or "text".
local core = require("tessera.core.sweep")
local support = require("tessera.sweep.support")

local sheet = {}

local BARE_KINDS = { ["true"] = "boolean", ["false"] = "boolean", TRUE = "boolean", FALSE = "boolean" }
for word in ("NaN NA Inf -Inf inf -inf"):gmatch("%S+") do
  BARE_KINDS[word] = "number"
end

---Notes in `kinds` that a column has a value of this kind. A column of several kinds is text.
---@param kinds table<string, string>
---@param name string
---@param kind string
function sheet.note_kind(kinds, name, kind)
  kinds[name] = (kinds[name] or kind) == kind and kind or "text"
end

---@param value number|string|boolean
---@return string
function sheet.kind_of(value)
  return type(value) == "string" and "text" or type(value)
end

-- The next record, which may span lines; whether its line end is there; and its number of lines.
local function next_record(file)
  local lines, quotes = {}, 0
  repeat
    local line, reason = file:read("L")
    if reason then support.must("read the results", nil, reason) end
    if not line then return lines[1] and table.concat(lines), false, #lines end
    lines[#lines + 1], quotes = line, quotes + select(2, line:gsub('"', '"'))
  until quotes % 2 == 0
  return table.concat(lines), lines[#lines]:sub(-1) == "\n", #lines
end

local function read_header(file)
  local record, whole, lines = next_record(file)
  return whole and core.split((record:gsub("^\239\187\191", ""))) or {}, lines
end

---@param path string
---@return string[] # empty if the file has no header
function sheet.header(path)
  local file <close> = support.must("read", io.open(path, "rb"))
  return (read_header(file))
end

local function make_row(header, texts, quoted, kinds)
  local row = {}
  for position, name in ipairs(header) do
    local text = texts[position]
    if quoted[position] or text ~= "" then
      row[name] = text
      local kind = not quoted[position] and (BARE_KINDS[text] or tonumber(text) and "number") or "text"
      sheet.note_kind(kinds, name, kind)
    end
  end
  return row
end

---Calls visit(row, offset) for each whole row. Returns the columns' kinds, the offset at which the
---whole rows end, and what follows it, which is a line that was cut short.
---@param path string
---@param visit fun(row: table<string, string>, offset: integer)
---@return table<string, string> kinds
---@return integer offset
---@return string? fragment
function sheet.read(path, visit)
  local file <close> = support.must("read", io.open(path, "rb"))
  local header, line = read_header(file)
  local kinds, offset = {}, file:seek()
  for record, whole, lines in next_record, file do
    support.poll()
    if not whole and lines == 1 then return kinds, offset, record end
    local texts, quoted = core.split(whole and record or '"\n')
    if not texts or #texts > 0 and #texts ~= #header then
      support.refuse("%s, line %d, is not a row of %d fields; mend or remove it", path, line + 1, #header)
    end
    if #texts > 0 then visit(make_row(header, texts, quoted, kinds), offset) end
    line, offset = line + lines, offset + #record
  end
  return kinds, offset
end

---@param header string[]
---@return string
function sheet.header_line(header)
  local cells = {}
  for position, name in ipairs(header) do
    local cell, is_word = core.text_cell(name)
    cells[position] = is_word and name:find("^[%a_][%w_.]*$") and name or cell
  end
  return table.concat(cells, ",") .. "\n"
end

---@param header string[]
---@param kinds table<string, string>
---@param row table<string, string>
---@return string
function sheet.line(header, kinds, row)
  local cells = {}
  for position, name in ipairs(header) do
    local text = row[name]
    local is_bare = kinds[name] ~= "text" or name == "status" and text == "ok"
    cells[position] = not text and "" or is_bare and text or core.text_cell(text)
  end
  return table.concat(cells, ",") .. "\n"
end

return sheet
