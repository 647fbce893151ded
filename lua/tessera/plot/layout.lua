-- Places a figure's title, axes, legend and colour bar on a canvas of either kind.
local axis = require("tessera.plot.axis")
local new = require("tessera.core.constructors")
local text = require("tessera.plot.text")

local layout = {}

---@alias tessera.plot.Role "title"|"note"|"upright"

---What the two back ends share. Lengths are in pixels or in braille dots, and y points down.
---@class tessera.plot.Canvas
---@field width integer
---@field height integer
---@field line integer the height of a line of text
---@field gap integer a space between things side by side
---@field margin integer around the whole, and between things one above another
---@field grain integer[] a box's sides lie on multiples of these
---@field tick integer[] the room that ticks take beside a box, and below it
---@field rotates boolean whether text can stand upright
---@field measure fun(self, text: string, role: tessera.plot.Role?): number
---@field text fun(self, text: string, x: number, y: number, align: number, role: tessera.plot.Role?)
---@field frame fun(self, view: table, x_ticks: table, y_ticks: table, on_right: boolean?)
---@field guides fun(self, view: table, x_ticks: table, y_ticks: table)
---@field series fun(self, view: table, x: tessera.Array, y: tessera.Array, style: table)
---@field bars fun(self, view: table, bars: number[][], style: table) left, right, bottom and top, as fractions
---@field field fun(self, view: table, field: table, scale: table, map: integer[])
---@field finish fun(self)

---@class tessera.plot.Figure
---@field x tessera.plot.Axis
---@field y tessera.plot.Axis
---@field c tessera.plot.Axis? that of the colours
---@field map integer[]? the colours
---@field title string?
---@field legend { label: string, style: table }[]?
---@field equal boolean? whether a unit is as long on x as on y
---@field draw fun(canvas: tessera.plot.Canvas, view: table)

local UNIT = { 0, 1, false }
local SAMPLED_NAMES = 100 -- enough to judge their width by

local function snap(length, grain) return math.floor(length / grain + 1e-9) * grain end

local function fit_labels(canvas, items, room)
  local widest = 0
  for _, item in ipairs(items) do
    item.label = text.fit(canvas, item.label, room)
    widest = math.max(widest, canvas:measure(item.label))
  end
  return items, widest
end

local function vertical_ticks(canvas, a, height)
  local lines = height // canvas.line
  local count, ticks = a.names and lines or math.max(5, math.min(10, lines // 2)), {}
  for _, tick in ipairs(axis.ticks(a, count)) do
    if #ticks == 0 or math.abs(tick.at - ticks[#ticks].at) * height > 0.999 * canvas.line then
      ticks[#ticks + 1] = tick
    end
  end
  return fit_labels(canvas, ticks, canvas.width * (a.names and 0.25 or 0.35))
end

local function are_apart(canvas, ticks, width)
  for i = 2, #ticks do
    local needed = (canvas:measure(ticks[i - 1].label) + canvas:measure(ticks[i].label)) / 2 + 2 * canvas.gap
    if math.abs(ticks[i].at - ticks[i - 1].at) * width < needed then return false end
  end
  return true
end

local function horizontal_ticks(canvas, a, width)
  if a.names then
    local _, widest = fit_labels(canvas, axis.ticks(a, SAMPLED_NAMES), 4 * canvas.gap)
    local count = math.max(1, math.min(#a.names, width // (widest + canvas.gap)))
    count = math.max(1, #axis.ticks(a, count))
    return (fit_labels(canvas, axis.ticks(a, count), width / count - canvas.gap))
  end
  for count = math.max(5, math.min(10, width // (2 * canvas.line))), 2, -1 do
    local ticks = axis.ticks(a, count)
    if are_apart(canvas, ticks, width) then return ticks end
  end
  return { axis.ticks(a, 2)[1] }
end

local function note_of(figure)
  local count, log = 0, false
  for _, a in ipairs({ figure.x, figure.y, figure.c }) do
    count, log = count + a.unplaced, log or a[3] and a.unplaced > 0
  end
  if count == 0 then return nil end
  return ("Not shown: %d %s value%s"):format(
    count,
    log and "infinite or non-positive" or "infinite",
    count > 1 and "s" or ""
  )
end

local function legend_entries(canvas, legend, height)
  local room, entries = math.max(1, height // canvas.line), {}
  for i, entry in ipairs(legend) do
    if i == room and #legend > room then
      entries[i] = { label = ("and %d more"):format(#legend - i + 1) }
      break
    end
    entries[i] = entry
  end
  return fit_labels(canvas, entries, canvas.width * 0.3)
end

local function label_room(canvas, a) return a.label and canvas.rotates and canvas.line + canvas.margin or 0 end

-- What stands to the right of the plot: its ticks or entries, and its width.
local function side_of(canvas, figure, height)
  if figure.c then
    local ticks, widest = vertical_ticks(canvas, figure.c, height)
    return ticks, 4 * canvas.gap + canvas.tick[1] + widest + label_room(canvas, figure.c)
  elseif figure.legend then
    local entries, widest = legend_entries(canvas, figure.legend, height)
    return entries, 6 * canvas.gap + widest
  end
  return {}, 2 * canvas.gap
end

local function make_equal(canvas, view)
  local ratio = math.abs((view.y[2] / 2 - view.y[1] / 2) / (view.x[2] / 2 - view.x[1] / 2))
  local width, height = math.min(view.width, view.height / ratio), math.min(view.height, view.width * ratio)
  view.width = math.max(snap(width, canvas.grain[1]), canvas.grain[1])
  view.height = math.max(snap(height, canvas.grain[2]), canvas.grain[2])
end

-- The plot's own box, with what the space around it was measured for.
local function arrange(canvas, figure, note)
  local line, margin, grain = canvas.line, canvas.margin, canvas.grain
  local headed = not canvas.rotates and (figure.y.label or figure.c and figure.c.label)
  local top = 2 * margin + (figure.title and line + margin or 0) + (headed and line or 0)
  local below = canvas.tick[2] + line + margin + (figure.x.label and line + margin or 0) + (note and line or 0)
  local view = { x = figure.x, y = figure.y, top = top, height = snap(canvas.height - top - below, grain[2]) }
  local _, widest = vertical_ticks(canvas, figure.y, view.height)
  local _, side = side_of(canvas, figure, view.height)
  view.left = -snap(-(margin + label_room(canvas, figure.y) + widest + canvas.tick[1]), grain[1])
  view.width = math.max(snap(canvas.width - view.left - side - margin, grain[1]), grain[1])
  if figure.equal then make_equal(canvas, view) end
  return view
end

local function draw_tick_labels(canvas, view, ticks, x, align)
  for _, tick in ipairs(ticks) do
    local y = math.max(0.01, math.min(view.height - 0.01, (1 - tick.at) * view.height))
    canvas:text(tick.label, x, view.top + y, align)
  end
end

-- The label of a vertical axis stands beside it, at x, or else lies above its end of the canvas.
local function draw_side_label(canvas, view, label, x, align, room)
  if not label then return end
  if canvas.rotates then
    canvas:text(text.fit(canvas, label, view.height + 2 * canvas.line), x, view.top + view.height / 2, 0.5, "upright")
  else
    canvas:text(text.fit(canvas, label, room), x, view.top - canvas.line / 2, align)
  end
end

local function draw_colour_bar(canvas, figure, view)
  local ticks, side = side_of(canvas, figure, view.height)
  local left = view.left + view.width + 2 * canvas.gap
  local bar = { x = UNIT, y = UNIT, left = left, top = view.top, width = 2 * canvas.gap, height = view.height }
  local ramp = { x = new.array({ 0, 1 }), y = new.linspace(0, 1, 256), values = new.linspace(0, 1, 255) }
  canvas:field(bar, ramp, UNIT, figure.map)
  canvas:frame(bar, {}, ticks, true)
  draw_tick_labels(canvas, bar, ticks, left + bar.width + canvas.tick[1], 0)
  local x = view.left + view.width + side - (canvas.rotates and canvas.line / 2 or 0)
  draw_side_label(canvas, view, figure.c.label, x, 1, x - (figure.y.label and x / 2 + canvas.gap or 0))
end

local function draw_legend(canvas, figure, view)
  local left = view.left + view.width + 2 * canvas.gap
  for i, entry in ipairs((side_of(canvas, figure, view.height))) do
    local top = view.top + (i - 1) * canvas.line
    if entry.style then
      local key = { x = UNIT, y = UNIT, left = left, top = top, width = 3 * canvas.gap, height = canvas.line }
      local x = new.array(entry.style.joined and { 0, 1 } or { 0.5 })
      canvas:series(key, x, new.full(#x, 0.5), entry.style)
    end
    canvas:text(entry.label, left + 4 * canvas.gap, top + canvas.line / 2, 0)
  end
end

-- Text centred on x, or as near to that as the canvas allows.
local function draw_centred(canvas, given, x, y, role)
  local fitted = text.fit(canvas, given, canvas.width - canvas.margin, role)
  local half = (canvas:measure(fitted, role) + canvas.margin) / 2
  canvas:text(fitted, math.max(half, math.min(x, canvas.width - half)), y, 0.5, role)
end

---@param canvas tessera.plot.Canvas
---@param figure tessera.plot.Figure
function layout.draw(canvas, figure)
  local note, line, margin = note_of(figure), canvas.line, canvas.margin
  local view = arrange(canvas, figure, note)
  local x_ticks = horizontal_ticks(canvas, figure.x, view.width)
  local y_ticks = vertical_ticks(canvas, figure.y, view.height)
  if not figure.c then canvas:guides(view, figure.x.names and {} or x_ticks, y_ticks) end
  figure.draw(canvas, view)
  canvas:frame(view, x_ticks, y_ticks)
  draw_tick_labels(canvas, view, y_ticks, view.left - canvas.tick[1], 1)
  local middle, y = view.left + view.width / 2, view.top + view.height + canvas.tick[2] + line / 2
  for _, tick in ipairs(x_ticks) do
    draw_centred(canvas, tick.label, view.left + tick.at * view.width, y)
  end
  if figure.x.label then
    y = y + line + margin / 2
    draw_centred(canvas, figure.x.label, middle, y)
  end
  if note then draw_centred(canvas, note, middle, y + line, "note") end
  if figure.title then draw_centred(canvas, figure.title, middle, 1.5 * margin + line / 2, "title") end
  local room = figure.c and figure.c.label and (view.left + view.width) / 2 or canvas.width
  draw_side_label(canvas, view, figure.y.label, canvas.rotates and margin + line / 2 or 0, 0, room)
  if figure.c then draw_colour_bar(canvas, figure, view) end
  if figure.legend then draw_legend(canvas, figure, view) end
end

return layout
