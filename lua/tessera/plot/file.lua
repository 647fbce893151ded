-- The canvas of a PNG, SVG or PDF file.
local check = require("tessera.check")
local core = require("tessera.core.plot")
local list_of = require("tessera.tables").list_of
local new = require("tessera.core.constructors")
local picture = require("tessera.core.plot_picture")

local file = {}

local OPAQUE = 0xFF000000
local INK, FAINT, GUIDE = 0xFF222222, 0xFF666666, 0xFFE8E8E8
local FONT_SIZES = { title = 16, note = 11 }
local FONT_SIZE, TICK, LINE_WIDTH, BREAK = 13, 4, 1.6, 0 / 0
local MOST_MARKS = 8000 -- beyond this many corners or points, a series is drawn as an image
local MOST_PIXELS = 1e8

local Canvas = { line = 18, gap = 8, margin = 8, grain = { 1, 1 }, tick = { 8, 6 }, rotates = true }
Canvas.__index = Canvas

local function translucent(colour, opacity) return math.floor(255 * opacity) << 24 | colour end

function Canvas:measure(text, role)
  return picture.measure(self.picture, text, FONT_SIZES[role] or FONT_SIZE, role == "title")
end

function Canvas:text(text, x, y, align, role)
  local size, upright = FONT_SIZES[role] or FONT_SIZE, role == "upright"
  local back, down = align * self:measure(text, role), 0.36 * size -- half the height of a digit
  x, y = upright and x + down or x - back, upright and y + back or y + down
  picture.text(self.picture, text, size, role == "title", x, y, upright, role == "note" and FAINT or INK)
end

local function add_piece(path, ...) table.move({ BREAK, BREAK, ... }, 1, select("#", ...) + 2, #path + 1, path) end

-- A line at each tick, across the given span, and through the middle of its pixels to be sharp.
local function add_rules(path, view, x_ticks, top, bottom, y_ticks, left, right)
  for _, tick in ipairs(x_ticks) do
    local x = view.left + math.floor(tick.at * view.width) + (tick.at > 0 and 0.5 or -0.5)
    add_piece(path, x, top, x, bottom)
  end
  for _, tick in ipairs(y_ticks) do
    local y = view.top + math.floor((1 - tick.at) * view.height) + (tick.at < 1 and 0.5 or -0.5)
    add_piece(path, left, y, right, y)
  end
  return new.array(path)
end

function Canvas:guides(view, x_ticks, y_ticks)
  local path =
    add_rules({}, view, x_ticks, view.top, view.top + view.height, y_ticks, view.left, view.left + view.width)
  picture.path(self.picture, path, GUIDE, 1)
end

function Canvas:frame(view, x_ticks, y_ticks, on_right)
  local left, top = view.left - 0.5, view.top - 0.5
  local right, bottom = left + view.width + 1, top + view.height + 1
  local path, side =
    { left, top, right, top, right, bottom, left, bottom, left, top }, on_right and right or left - TICK
  picture.path(self.picture, add_rules(path, view, x_ticks, bottom, bottom + TICK, y_ticks, side, side + TICK), INK, 1)
end

-- The view in pixels, as the loops over data take it.
function Canvas:raster(view)
  return view.x, view.y, math.ceil(view.width * self.scale), math.ceil(view.height * self.scale)
end

function Canvas:image(view, levels, columns, palette)
  picture.image(self.picture, levels, columns, palette, view.left, view.top, view.width, view.height)
end

-- A point's radius and opacity shrink as points grow many, so that their density shows.
local function pen_of(style)
  if style.joined then return (style.width or LINE_WIDTH) / 2, 0.9 end
  local crowding = math.min(1, math.max(0, math.log(style.crowd, 10) - 1.5) / 3.5)
  return 3.2 - 2 * crowding, 1 - 0.6 * crowding
end

function Canvas:series(view, x, y, style)
  local x_axis, y_axis, columns, rows = self:raster(view)
  local radius, opacity = pen_of(style)
  if #x == 1 and not style.joined then
    radius, opacity = math.max(radius, 3), 1
  end
  local few = style.joined or #x == 1 or style.crowd <= MOST_MARKS
  local points = few and core.trace(x_axis, y_axis, columns, rows, x, y, style.joined, MOST_MARKS)
  if points then
    points = points * { view.width / columns, view.height / rows } + { view.left, view.top }
    if style.joined then return picture.path(self.picture, points, OPAQUE | style.colour, 2 * radius) end
    return picture.discs(self.picture, points, translucent(style.colour, opacity), radius)
  end
  local palette = list_of(255, function(cover) return cover << 24 | style.colour end)
  local cover = core.stencil(x_axis, y_axis, columns, rows, x, y, style.joined, radius * self.scale, opacity)
  self:image(view, cover, columns, palette)
end

function Canvas:bars(view, bars, style)
  local path = {}
  for _, bar in ipairs(bars) do
    local left, right = view.left + bar[1] * view.width, view.left + bar[2] * view.width
    if not style.outlined and right - left > 4 then
      left, right = math.floor(left) + 1, math.floor(right)
    end
    local bottom, top = view.top + (1 - bar[3]) * view.height, view.top + (1 - bar[4]) * view.height
    add_piece(path, left, bottom, left, top, right, top, right, bottom)
  end
  picture.path(self.picture, new.array(path), translucent(style.colour, style.outlined and 0.2 or 1), 0)
end

function Canvas:field(view, field, scale, map)
  local x_axis, y_axis, columns, rows = self:raster(view)
  local palette = {}
  for level, colour in ipairs(map) do
    palette[level] = OPAQUE | colour
  end
  self:image(view, core.shade(x_axis, y_axis, columns, rows, field.x, field.y, field.values, scale), columns, palette)
end

function Canvas:finish() picture.save(self.picture, self.path) end

local function within(caller, option, value, least, most)
  if value >= least and value <= most then return value end
  return check.raise("%s: option '%s' must be from %s to %s for a file, not %s", caller, option, least, most, value)
end

---@param caller string
---@param options table
---@return tessera.plot.Canvas
function file.canvas(caller, options)
  local format = (options.file:match("%.(%a+)$") or ""):lower()
  if format ~= "png" and format ~= "svg" and format ~= "pdf" then
    check.raise("%s: option 'file' must end in .png, .svg or .pdf, but is %s", caller, check.describe(options.file))
  end
  local width = math.floor(within(caller, "width", options.width or 800, 200, 8000))
  local height = math.floor(within(caller, "height", options.height or 500, 150, 8000))
  local scale = within(caller, "scale", options.scale or (format == "png" and 1 or 2), 1, 4)
  if width * height * scale ^ 2 > MOST_PIXELS then
    check.raise("%s: %d by %d at scale %g is over the limit of 100 million pixels", caller, width, height, scale)
  end
  local canvas = { path = options.file, width = width, height = height, scale = scale }
  canvas.picture = picture.open(format, width, height, scale)
  return setmetatable(canvas, Canvas)
end

return file
