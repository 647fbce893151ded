-- from:to:step in decimal arithmetic, so that 0.1:0.3:0.1 is exactly 0.1, 0.2, 0.3.
local refuse = require("tessera.sweep.support").refuse

local range = {}

local FLOAT_DIGITS, INTEGER_DIGITS = 15, 18 -- within which all values differ
local MOST_ZEROS, LARGEST_EXPONENT = 18, 290

-- Text as sign, digits and exponent, with no zero at either end of the digits.
local function decimal(text)
  local sign, whole, fraction, rest = text:match("^%s*([+-]?)(%d*)%.?(%d*)(%S*)%s*$")
  local exponent = rest == "" and 0 or rest and tonumber(rest:match("^[eE]([+-]?%d%d?%d?)$") or "")
  if not exponent or whole .. fraction == "" then return nil end
  local digits = (whole .. fraction):gsub("^0+", "")
  local kept = digits:match("^.*[1-9]") or ""
  return { sign = sign, digits = kept, exponent = kept == "" and 0 or exponent - #fraction + #digits - #kept }
end

local function decimal_text(units, exponent)
  if units == 0 then return "0" end
  if math.abs(exponent) > MOST_ZEROS then return ("%de%d"):format(units, exponent) end
  if exponent >= 0 then return units .. ("0"):rep(exponent) end
  local digits = tostring(math.abs(units))
  digits = ("0"):rep(1 - exponent - #digits) .. digits
  local text = digits:sub(1, exponent - 1) .. "." .. digits:sub(exponent)
  return (units < 0 and "-" or "") .. text:gsub("%.?0*$", "")
end

-- From, to and step as whole multiples of one power of ten, and that power.
local function in_common_units(name, text, keeps_integers)
  local parts, exponent = {}, math.maxinteger
  for word in (text .. ":"):gmatch("([^:]*):") do
    parts[#parts + 1] = #parts < 3 and decimal(word)
      or refuse("parameter '%s' must be a number, from:to or from:to:step, not '%s'", name, text)
  end
  parts[3] = parts[3] or decimal("1")
  if parts[3].digits == "" then refuse("%s=%s has a step of zero", name, text) end
  for _, part in ipairs(parts) do
    if part.digits ~= "" then exponent = math.min(exponent, part.exponent) end
  end
  local most = keeps_integers and exponent == 0 and INTEGER_DIGITS or FLOAT_DIGITS
  for position, part in ipairs(parts) do
    local digits = part.digits == "" and "0" or part.digits .. ("0"):rep(part.exponent - exponent)
    if #digits > most or math.abs(exponent) > LARGEST_EXPONENT then
      refuse("%s=%s needs more than %d digits, or too large an exponent", name, text, most)
    end
    parts[position] = tonumber(part.sign .. digits)
  end
  return parts[1], parts[2], parts[3], exponent
end

---A range is never held as a list.
---@param name string the parameter
---@param text string
---@param keeps_integers boolean whether the script gets whole values as integers
---@return integer count
---@return fun(position: integer): string text_at
---@return fun(value: number): integer? nearest the position whose value is closest
function range.read(name, text, keeps_integers)
  local from, to, step, exponent = in_common_units(name, text, keeps_integers)
  local count = (to - from) // step + 1
  if count < 1 then refuse("%s=%s has no values; a range is from:to:step, and a step may be negative", name, text) end
  local function text_at(position) return decimal_text(from + (position - 1) * step, exponent) end
  local function nearest(value)
    local units = exponent == 0 and value or math.floor(value / 10.0 ^ exponent + 0.5)
    local position = math.tointeger((units - from + step // 2) // step + 1)
    return position and position >= 1 and position <= count and position or nil
  end
  return count, text_at, nearest
end

return range
