-- The canvas of a terminal: character cells of 2 by 4 braille dots, which are about square.
local check = require("tessera.check")
local core = require("tessera.core.plot")

local terminal = {}

local BRAILLE, DOT_BITS = 0x2800, { [0] = 0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80 }
local EMPTY_BLOCK = 0x2580 -- the block of n eighths follows it by n
local SHADES = { "·", "░", "▒", "▓", "█" }
local SYMBOLS = "o+x*#@%&=ABCDEFGHIJKLMNPQRSTUVWYZabcdefghijklmnpqrstuvwyz"
local FEW_POINTS = 200 -- these get a whole cell each, since lone dots are faint
local LEAST_WIDTH, LEAST_HEIGHT, LONGEST_SIDE = 30, 10, 1000

local Canvas = { line = 4, gap = 2, margin = 0, grain = { 2, 4 }, tick = { 4, 4 }, rotates = false }
Canvas.__index = Canvas

-- Columns and rows count from 0. A cell has a text, and perhaps colours, dots or a bar's eighths.
function Canvas:get(column, row) return self.rows[row] and self.rows[row][column] or {} end

function Canvas:put(column, row, cell)
  if column < 0 or column >= self.width // 2 then return end
  self.rows[row] = self.rows[row] or {}
  self.rows[row][column] = cell
end

function Canvas.measure(_, text)
  local columns = 0
  for _, code in utf8.codes(text) do
    columns = columns + core.columns(code)
  end
  return 2 * columns
end

function Canvas:text(text, x, y, align, role)
  local column, row, last = math.floor((x - align * self:measure(text)) / 2 + 0.5), math.floor(y / 4), { text = "" }
  for _, code in utf8.codes(text) do
    local columns = core.columns(code)
    if columns == 0 then
      last.text = last.text .. utf8.char(code)
    else
      last = { text = utf8.char(code), bold = role == "title" }
      self:put(column, row, last)
      if columns == 2 then self:put(column + 1, row, { text = "", bold = last.bold }) end
    end
    column = column + columns
  end
end

-- The first column and row of a view, and how many it has of each.
local function cells_of(view) return view.left // 2, view.top // 4, view.width // 2, view.height // 4 end

local function cell_at(fraction, count) return math.max(0, math.min(count - 1, math.floor(fraction * count))) end

function Canvas.guides() end

function Canvas:frame(view, x_ticks, y_ticks, on_right)
  local left, top, columns, rows = cells_of(view)
  local side = on_right and left + columns or left - 1
  for row = top, top + rows - 1 do
    self:put(side, row, { text = "│" })
  end
  for _, tick in ipairs(y_ticks) do
    self:put(side, top + cell_at(1 - tick.at, rows), { text = on_right and "├" or "┤" })
  end
  if on_right then return end
  for column = side, side + columns do
    self:put(column, top + rows, { text = column == side and "└" or "─" })
  end
  for _, tick in ipairs(x_ticks) do
    self:put(left + cell_at(tick.at, columns), top + rows, { text = "┬" })
  end
end

-- What fills a series' cells in place of dots. Without colour, only that tells series apart.
function Canvas:symbol(style)
  if style.index and not self.colour then
    local position = (style.index - 1) % #SYMBOLS + 1
    return SYMBOLS:sub(position, position)
  end
  return not style.joined and style.crowd <= FEW_POINTS and "•" or nil
end

function Canvas:series(view, x, y, style)
  local left, top, columns, rows = cells_of(view)
  local symbol = self:symbol(style)
  local across, down = symbol and 1 or 2, symbol and 1 or 4
  local width = columns * across
  for at in core.stencil(view.x, view.y, width, rows * down, x, y, style.joined, 0, 1):gmatch("()[^\0]") do
    local i, j = (at - 1) % width, (at - 1) // width
    local column, row = left + i // across, top + j // down
    local dots = not symbol and (self:get(column, row).dots or 0) | DOT_BITS[i % 2 + j % 4 * 2] or nil
    self:put(column, row, { text = symbol or utf8.char(BRAILLE + dots), dots = dots, front = style.colour })
  end
end

-- Bars rise from the foot of the view. Where several share a column, the tallest shows.
function Canvas:bars(view, bars, style)
  if style.outlined then return end
  local left, top, columns, rows = cells_of(view)
  for _, bar in ipairs(bars) do
    local first = cell_at(bar[1] + 0.5 / columns, columns)
    local height = math.max(1, math.floor(bar[4] * rows * 8 + 0.5))
    for column = left + first, left + math.max(first, cell_at(bar[2] - 0.5 / columns, columns)) do
      for risen = 0, (height - 1) // 8 do
        local row = top + rows - 1 - risen
        local eighths = math.max(math.min(8, height - 8 * risen), self:get(column, row).eighths or 0)
        self:put(column, row, { text = utf8.char(EMPTY_BLOCK + eighths), eighths = eighths, front = style.colour })
      end
    end
  end
end

local function half_blocks(upper, lower)
  if upper then return { text = "▀", front = upper, back = lower } end
  return lower and { text = "▄", front = lower }
end

function Canvas:field(view, field, scale, map)
  local left, top, columns, rows = cells_of(view)
  local down = self.colour and 2 or 1
  local levels = core.shade(view.x, view.y, columns, rows * down, field.x, field.y, field.values, scale)
  for row = 0, rows - 1 do
    for column = 0, columns - 1 do
      local at = row * down * columns + column + 1
      local level = levels:byte(at)
      if self.colour then
        self:put(left + column, top + row, half_blocks(map[level], map[levels:byte(at + columns)]))
      elseif level > 0 then
        self:put(left + column, top + row, { text = SHADES[1 + (level - 1) * #SHADES // 255] })
      end
    end
  end
end

-- The nearest of the six levels in the colour cube of a 256-colour terminal: 0, 95, 135, ... 255.
local function cube_level(byte) return byte < 48 and 0 or math.max(1, (byte - 35) // 40) end

function Canvas:colour_code(layer, colour)
  if not colour then return "" end
  local r, g, b = colour >> 16, colour >> 8 & 255, colour & 255
  if self.true_colour then return (";%d;2;%d;%d;%d"):format(layer, r, g, b) end
  return (";%d;5;%d"):format(layer, 16 + 36 * cube_level(r) + 6 * cube_level(g) + cube_level(b))
end

function Canvas:row_text(row)
  local parts, current = {}, ""
  for column = 0, self.width // 2 do -- one past the last, to end the colours
    local cell = self:get(column, row)
    if self.colour then
      local codes = (cell.bold and ";1" or "") .. self:colour_code(38, cell.front) .. self:colour_code(48, cell.back)
      if codes ~= current then parts[#parts + 1] = "\27[0" .. codes .. "m" end
      current = codes
    end
    parts[#parts + 1] = cell.text or " "
  end
  return table.concat(parts):match("^.*[^ ]") or ""
end

function Canvas:finish()
  local lines = {}
  for row = 0, self.height // 4 - 1 do
    if self.rows[row] then lines[#lines + 1] = self:row_text(row) .. "\n" end
  end
  io.stdout:write(table.concat(lines))
  io.stdout:flush()
end

local function side(caller, option, given, least, available)
  if not given then return math.max(least, math.min(available, LONGEST_SIDE)) end
  if given >= least and given <= LONGEST_SIDE then return math.floor(given) end
  return check.raise(
    "%s: option '%s' must be from %d to %d in a terminal, not %s",
    caller,
    option,
    least,
    LONGEST_SIDE,
    given
  )
end

---@param caller string
---@param options table
---@return tessera.plot.Canvas
function terminal.canvas(caller, options)
  local columns, rows = core.terminal()
  local colour = options.colour
  if colour == nil then
    colour = columns ~= nil and (os.getenv("NO_COLOR") or "") == "" and os.getenv("TERM") ~= "dumb"
  end
  if not columns or columns == 0 then
    columns, rows = 80, 24
  end
  local width = side(caller, "width", options.width, LEAST_WIDTH, columns)
  local height = side(caller, "height", options.height, LEAST_HEIGHT, math.min(rows - 2, math.max(22, width // 3)))
  local depth = os.getenv("COLORTERM")
  local canvas = { width = 2 * width, height = 4 * height, rows = {}, colour = colour }
  canvas.true_colour = depth == "truecolor" or depth == "24bit"
  return setmetatable(canvas, Canvas)
end

return terminal
