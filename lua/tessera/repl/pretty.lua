-- Any value as text that fits the terminal. Only what is shown is visited, apart from a table's keys.
local keywords = require("tessera.repl.scope").keywords

local pretty = {}

local DEEPEST = 6
local MOST_SORTED = 10000 -- of a larger table's keys, only this many are looked at
local DOTS = "..."

local function width_of(text) return utf8.len(text) or #text end

local function cut(text, width)
  if width_of(text) <= width then return text end
  local kept = math.max(width - #DOTS, 1)
  return text:sub(1, utf8.len(text) and utf8.offset(text, kept + 1) - 1 or kept) .. DOTS
end

local function escape(byte) return ("\\%03d"):format(byte:byte()) end

-- The start of a string, with nothing that a terminal would act on.
local function harmless(text, most)
  local start = text:sub(1, 4 * most + 4)
  if #start < #text then start = start:gsub("[\xC0-\xFF][\x80-\xBF]*$", "") end
  if not utf8.len(start) then start = start:gsub("[\x80-\xFF]", escape) end
  return (start:gsub("[\0-\8\11-\31\127]", escape))
end

local function quoted(text, width)
  local escapes = { ["\n"] = "\\n", ["\t"] = "\\t", ['"'] = '\\"', ["\\"] = "\\\\" }
  return cut('"' .. harmless(text:sub(1, 4 * width + 8):gsub('[\n\t"\\]', escapes), width) .. '"', width)
end

local function prints_itself(value)
  local metatable = debug.getmetatable(value)
  return type(value) ~= "table" or metatable and rawget(metatable, "__tostring")
end

local function before(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  if type(a) == "number" or type(a) == "string" then return a < b end
  return ("%p"):format(a) < ("%p"):format(b)
end

-- Up to `most` keys, the list's first; the length of the list; and the count of all.
local function keys_of(t, most)
  local keys, others, count, length = {}, {}, 0, 0
  while rawget(t, length + 1) ~= nil do
    length = length + 1
    if length <= most then keys[length] = length end
  end
  for key in next, t do
    count = count + 1
    if #others < MOST_SORTED and not (math.type(key) == "integer" and key >= 1 and key <= length) then
      others[#others + 1] = key
    end
  end
  table.sort(others, before)
  return table.move(others, 1, math.min(#others, most - #keys), #keys + 1, keys), length, count
end

local function brief(value, width)
  if type(value) == "string" then return quoted(value, width) end
  if not prints_itself(value) then return next(value) == nil and "{}" or "{...}" end
  local text = tostring(value):match("[^\n]*")
  return cut(debug.getmetatable(value) and "<" .. text .. ">" or text, width)
end

local function label(key, length, width)
  if math.type(key) == "integer" and key >= 1 and key <= length then return "" end
  local is_name = type(key) == "string" and #key < width and key:find("^[%a_][%w_]*$") and not keywords[key]
  return is_name and key .. " = " or "[" .. brief(key, width) .. "] = "
end

-- The value on one line, or nil if it needs more than `room`. `open` has the tables around it.
local function one_line(value, room, open, depth)
  local text = open[value] and "<cycle>" or (prints_itself(value) or depth > DEEPEST) and brief(value, room + 1)
  if text then return width_of(text) <= room and text or nil end
  if next(value) == nil then return "{}" end
  if rawlen(value) > room then return nil end
  local keys, length, count = keys_of(value, room)
  local parts, used = {}, 2
  open[value] = true
  for i, key in ipairs(keys) do
    local name = label(key, length, room)
    local item = used < room and one_line(rawget(value, key), room - used - width_of(name) - 2, open, depth + 1)
    if not item then break end
    parts[i], used = name .. item, used + width_of(name .. item) + 2
  end
  open[value] = nil
  return #parts == count and "{ " .. table.concat(parts, ", ") .. " }" or nil
end

-- Adds at most `rows` lines. Each entry gets a line; a nested table also gets a share of the spare ones.
local function add_lines(lines, lead, value, indent, rows, view)
  local room, depth = view.width - width_of(indent .. lead) - 1, #indent // 2 + 1
  local text = room > 0 and one_line(value, room, view.open, depth)
  if text or prints_itself(value) or view.open[value] or rows < 3 or room < 1 then
    lines[#lines + 1] = cut(indent .. lead .. (text or brief(value, math.max(room, 4))), view.width - 1)
    return
  end
  local last = #lines + rows
  local keys, length, count = keys_of(value, rows - 2)
  if #keys < count then keys[#keys] = nil end
  lines[#lines + 1], view.open[value] = indent .. lead .. "{", true
  for i, key in ipairs(keys) do
    local spare = last - #lines - 1 - (#keys - i + 1) - (#keys < count and 1 or 0)
    local share = 1 + (i < #keys and spare * 2 // 3 or spare)
    add_lines(lines, label(key, length, view.width // 2), rawget(value, key), indent .. "  ", share, view)
    lines[#lines] = lines[#lines] .. ","
  end
  if #keys < count then lines[#lines + 1] = ("%s  ... %d more"):format(indent, count - #keys) end
  lines[#lines + 1], view.open[value] = indent .. "}", nil
end

-- Folds long lines, at a space where there is one, and stops after `rows`.
local function folded(text, width, rows)
  local lines = {}
  for whole in (text:gsub("\n$", "") .. "\n"):gmatch("(.-)\n") do
    local line = whole
    repeat
      local part = line
      if width_of(line) > width then
        part = line:sub(1, utf8.len(line) and utf8.offset(line, width + 1) - 1 or width)
        part = part:match("^(.*%S) +%S*$") or part
      end
      if #lines == rows then
        lines[rows] = cut("... print(ans) shows it all", width)
        return table.concat(lines, "\n")
      end
      lines[#lines + 1], line = part, line:match("^ *(.*)", #part + 1)
    until line == ""
  end
  return table.concat(lines, "\n")
end

local function text_of(value, width, rows)
  if type(value) == "string" then return folded(harmless(value, width * rows), width, rows) end
  if prints_itself(value) then
    local text = tostring(value)
    return text:find("\27") and text or folded(text, width, rows) -- one that has colours lays itself out
  end
  if rawequal(value, package.loaded.tessera) then pairs(value) end -- loads the names not yet used
  local lines = {}
  add_lines(lines, "", value, "", rows, { width = width, open = {} })
  return table.concat(lines, "\n")
end

---The values of one expression, as table.pack gives them.
---@param values { n: integer }
---@param width integer
---@param height integer
---@return string
function pretty.values(values, width, height)
  local texts, rows = {}, math.max(height - 2, 5)
  for i = 1, math.min(values.n, rows) do
    texts[i] = text_of(values[i], math.max(width, 10), rows)
  end
  if values.n > rows then texts[rows] = ("... %d more values"):format(values.n - rows + 1) end
  local line = table.concat(texts, "  ")
  return (line:find("\n") or width_of(line) > width) and table.concat(texts, "\n") or line
end

return pretty
