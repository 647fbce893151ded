-- Arrays and frames as aligned text. Only what is shown is read, so any size prints at once.
local tables = require("tessera.tables")

local show = {}

local MOST_SLICES, EDGE_SLICES = 4, 1
local LONGEST_TEXT = 32
local GAP, DOTS = "  ", "..."

local page = { width = 100, columns = 24, rows = 20, edge_rows = 5 }

---Sets the size of all later text to a terminal's, less the lines of headings and prompts.
---@param columns integer
---@param lines integer
function show.fit_to(columns, lines)
  local rows = math.max(lines - 4, 3)
  page = { width = columns - 1, columns = columns, rows = rows, edge_rows = (rows - 1) // 2, is_terminal = true }
end

-- 1 .. count, with `false` in place of the middle if there are more than `most`.
local function visible(count, most, edge)
  local indices = {}
  for i = 1, count <= most and count or 2 * edge + 1 do
    indices[i] = (count <= most or i <= edge) and i or i > edge + 1 and count - (2 * edge + 1 - i)
  end
  return indices
end

local spaces = setmetatable({}, { __index = function(known, count)
  known[count] = (" "):rep(count)
  return known[count]
end })

local function width(text)
  return utf8.len(text) or #text
end

local function real_text(x, format)
  return x ~= x and "nan" or format:format(x)
end

local function spelt_out(character) return ("\\%03d"):rep(#character):format(character:byte(1, -1)) end

---The text with the control characters of ASCII and of Unicode spelt out, so that a terminal obeys none.
---@param text string
---@return string
function show.printable(text)
  return (text:gsub("%c", spelt_out):gsub("\194[\128-\159]", spelt_out))
end

local function plain_text(text)
  text = show.printable(text)
  if width(text) <= LONGEST_TEXT then return text end
  local kept = LONGEST_TEXT - #DOTS
  return text:sub(1, utf8.len(text) and utf8.offset(text, kept + 1) - 1 or kept) .. DOTS
end

local function complex_text(z, digits)
  local sign = z.im < 0 and "-" or "+"
  local format = "%." .. digits .. "g"
  return real_text(z.re, format) .. sign .. real_text(math.abs(z.im), format) .. "i"
end

local function value_text(value)
  if type(value) == "string" then return plain_text(value) end
  if type(value) == "userdata" then return complex_text(value, 6) end
  if math.type(value) ~= "float" then return tostring(value) end
  -- Years, codes and coordinates in metres keep all their whole digits.
  local size = math.abs(value)
  if size < 1e15 and (size >= 1e5 or value % 1 == 0) then return ("%.0f"):format(value) end
  return real_text(value, "%.6g")
end

-- Pads numbers so that their decimal points line up.
local function align_points(cells)
  local fractions, longest = {}, 0
  for i = 1, #cells do
    local cell = cells[i]
    local point = cell ~= DOTS and (cell:find(".", 1, true) or cell:find("e", 1, true))
    fractions[i] = point and #cell - point + 1 or 0
    if fractions[i] > longest then longest = fractions[i] end
  end
  for i = 1, #cells do
    cells[i] = cells[i] .. spaces[longest - fractions[i]]
  end
end

-- A column's cells, all of one width, below an optional heading.
local function column_cells(values, rows, heading)
  local cells, first = {}, rows[1] and values[1]
  for i = 1, #rows do
    cells[i] = rows[i] and value_text(values[rows[i]]) or DOTS
  end
  if type(first) == "number" then align_points(cells) end
  if heading then table.insert(cells, 1, plain_text(heading)) end
  local widths, widest, to_the_left = {}, 0, type(first) == "string"
  for i = 1, #cells do
    widths[i] = width(cells[i])
    if widths[i] > widest then widest = widths[i] end
  end
  for i = 1, #cells do
    local padding = spaces[widest - widths[i]]
    cells[i] = to_the_left and cells[i] .. padding or padding .. cells[i]
  end
  cells.width = widest
  return cells
end

-- Takes columns from both ends for as long as they fit; `false` stands for the rest.
local function fitting_columns(count, cells_of, room)
  local left, right = {}, {}
  for taken = 0, math.min(count, page.columns) - 1 do
    local from_left = taken % 2 == 0
    local cells = cells_of(from_left and #left + 1 or count - #right)
    room = room - #GAP - cells.width
    if taken > 0 and room < (taken + 1 < count and #GAP + #DOTS or 0) then break end
    table.insert(from_left and left or right, from_left and #left + 1 or 1, cells)
  end
  if #left + #right < count then left[#left + 1] = false end
  return tables.append(left, right)
end

local function add_lines(lines, columns)
  for row = 1, #columns[1] do
    local cells = {}
    for i, column in ipairs(columns) do
      cells[i] = column and column[row] or DOTS
    end
    lines[#lines + 1] = (GAP .. table.concat(cells, GAP)):match("^.*[^ ]") or ""
  end
end

local function add_matrix(lines, a, most_rows)
  local rows = visible(#a, most_rows, math.min(page.edge_rows, (most_rows - 1) // 2))
  local function cells_of(j)
    return column_cells(a.shape[2] and a:view({}, j) or a, rows)
  end
  add_lines(lines, fitting_columns(a.shape[2] or 1, cells_of, page.width))
end

-- The matrices a:view({}, {}, k, ...), each under the ranges that give it.
local function add_slices(lines, a, count)
  local shape = a.shape
  local slices = visible(count, MOST_SLICES, EDGE_SLICES)
  local shown = count <= MOST_SLICES and count or 2 * EDGE_SLICES
  local most_rows = page.is_terminal and math.max(page.rows // shown - 1, 3) or page.rows
  for _, slice in ipairs(slices) do
    if slice then
      local indices, rest = {}, slice - 1
      for axis = 3, #shape do
        indices[axis - 2], rest = rest % shape[axis] + 1, rest // shape[axis]
      end
      lines[#lines + 1] = ("view({}, {}, %s)"):format(table.concat(indices, ", "))
      add_matrix(lines, a:view({}, {}, table.unpack(indices)), most_rows)
    else
      lines[#lines + 1] = DOTS
    end
  end
end

---@param a tessera.Array
---@return string
function show.array(a)
  local shape = a.shape
  if #shape == 0 then return complex_text(a, 14) end
  local lines, count = { ("%s array {%s}"):format(a.dtype, table.concat(shape, ", ")) }, tables.product(shape)
  if count > 0 and #shape <= 2 then
    add_matrix(lines, a, page.rows)
  elseif count > 0 then
    add_slices(lines, a, count // (shape[1] * shape[2]))
  end
  return table.concat(lines, "\n")
end

local function counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param d tessera.Frame
---@param names string[]
---@return string
function show.frame(d, names)
  local lines = { ("frame of %s, %s"):format(counted(#d, "row"), counted(#names, "column")) }
  if #names == 0 then return lines[1] end
  local rows = visible(#d, page.rows, page.edge_rows)
  local numbers = column_cells(setmetatable({}, { __index = function(_, row) return row end }), rows, "")
  local function cells_of(j)
    return column_cells(d[names[j]], rows, names[j])
  end
  local columns = fitting_columns(#names, cells_of, page.width - #GAP - numbers.width)
  table.insert(columns, 1, numbers)
  add_lines(lines, columns)
  return table.concat(lines, "\n")
end

return show
