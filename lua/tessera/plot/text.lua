-- Users' text, made fit to draw.
local text = {}

local LONGEST = 1000 -- bytes; no picture has room for more

-- Controls, marks that reorder or break a line, and the non-characters that cairo refuses.
local UNSAFE = {
  { 0, 0x1F },
  { 0x7F, 0x9F },
  { 0x61C, 0x61C },
  { 0x200E, 0x200F },
  { 0x2028, 0x202E },
  { 0x2066, 0x2069 },
  { 0xFDD0, 0xFDEF },
}

local function is_unsafe(code)
  for _, range in ipairs(UNSAFE) do
    if code >= range[1] and code <= range[2] then return true end
  end
  return code & 0xFFFE == 0xFFFE
end

---One line of valid UTF-8, with any other byte, and any control character, spelt out as Lua would.
---@param given string
---@return string
function text.clean(given)
  local parts, at = {}, 1
  while at <= math.min(#given, LONGEST) do
    local code = utf8.len(given, at, at) and utf8.codepoint(given, at)
    local part = code and utf8.char(code) or given:sub(at, at)
    at = at + #part
    if code == 9 or code == 10 then
      part = " "
    elseif not code or is_unsafe(code) then
      part = #part == 1 and ("\\x%02X"):format(part:byte()) or ("\\u{%X}"):format(code)
    end
    parts[#parts + 1] = part
  end
  return table.concat(parts)
end

---The text, cleaned, and cut short with an ellipsis if it is wider than the room.
---@param canvas tessera.plot.Canvas
---@param given string
---@param room number
---@param role? tessera.plot.Role
---@return string
function text.fit(canvas, given, room, role)
  local whole = text.clean(given)
  if canvas:measure(whole, role) <= room then return whole end
  local function cut(count) return whole:sub(1, utf8.offset(whole, count + 1) - 1) .. "…" end
  local fits, too_long = 0, utf8.len(whole) or 0
  while too_long - fits > 1 do
    local middle = (fits + too_long) // 2
    if canvas:measure(cut(middle), role) <= room then
      fits = middle
    else
      too_long = middle
    end
  end
  return cut(fits)
end

return text
