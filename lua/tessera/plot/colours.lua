-- Colours, as 0xRRGGBB. The maps are curves in Björn Ottosson's Oklab space, where equal distances
-- look about equally different, cut into steps of equal length.
local colours = {}

local LEVELS, SAMPLES = 255, 2048

-- Seven of Okabe and Ito's colours for colour-blind readers, with grey in place of black.
local DISTINCT = { 0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x777777 }

-- Each gives the lightness, the chroma and the hue in degrees, for t from 0 to 1.
local curves = {
  sequential = function(t) return 0.29 + 0.63 * t, 0.13 - 0.19 * t + 0.24 * t * t, 310 - 208 * t end,
  diverging = function(t)
    local away = math.abs(2 * t - 1)
    return 0.95 - 0.5 * away, 0.16 * away, t < 0.5 and 258 or 27
  end,
}

local function oklab(curve, t)
  local lightness, chroma, hue = curve(t)
  return { lightness, chroma * math.cos(math.rad(hue)), chroma * math.sin(math.rad(hue)) }
end

local function srgb_byte(linear)
  linear = math.max(0, math.min(1, linear))
  return math.floor(0.5 + 255 * (linear <= 0.0031308 and 12.92 * linear or 1.055 * linear ^ (1 / 2.4) - 0.055))
end

local function srgb(lab)
  local lightness, a, b = table.unpack(lab)
  local l = (lightness + 0.3963377774 * a + 0.2158037573 * b) ^ 3
  local m = (lightness - 0.1055613458 * a - 0.0638541728 * b) ^ 3
  local s = (lightness - 0.0894841775 * a - 1.2914855480 * b) ^ 3
  return srgb_byte(4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s)
    << 16 | srgb_byte(-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s)
    << 8 | srgb_byte(-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s)
end

local function equal_steps(curve)
  local points, travelled = { [0] = oklab(curve, 0) }, { [0] = 0 }
  for i = 1, SAMPLES do
    local p, q = oklab(curve, i / SAMPLES), points[i - 1]
    points[i] = p
    travelled[i] = travelled[i - 1] + math.sqrt((p[1] - q[1]) ^ 2 + (p[2] - q[2]) ^ 2 + (p[3] - q[3]) ^ 2)
  end
  local map, i = {}, 0
  for level = 1, LEVELS do
    while i < SAMPLES and travelled[i] < travelled[SAMPLES] * (level - 1) / (LEVELS - 1) do
      i = i + 1
    end
    map[level] = srgb(points[i])
  end
  return map
end

local maps = {}

---@param name "sequential"|"diverging"
---@return integer[] # a colour for each level from 1 to 255
function colours.map(name)
  maps[name] = maps[name] or equal_steps(curves[name])
  return maps[name]
end

---The colour of one series among `count`.
---@param index integer
---@param count integer
---@return integer
function colours.series(index, count)
  if count <= #DISTINCT then return DISTINCT[index] end
  return colours.map("sequential")[20 + 220 * (index - 1) // (count - 1)]
end

return colours
