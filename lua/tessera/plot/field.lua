-- From a matrix, or from points with values, to the cells of a heatmap.
local arrays = require("tessera.core.math")
local axis = require("tessera.plot.axis")
local check = require("tessera.check")
local core = require("tessera.core.plot")
local data = require("tessera.plot.data")
local new = require("tessera.core.constructors")

local field = {}

---@class tessera.plot.Field
---@field x tessera.Array the cells' edges, ascending
---@field y tessera.Array
---@field values tessera.Array
---@field x_marks number[]? the points' coordinates, if they are few
---@field y_marks number[]?

local SCATTERED_CELLS = 600 -- along each axis
local SPARSEST_GRID = 16 -- cells to a point
local MOST_MARKS = 10
local LARGEST = axis.LARGEST

local function linear(values, log) return log and arrays.log10(values) or values end

local function restored(values, log)
  return arrays.maximum(arrays.minimum(log and 10 ^ values or values, LARGEST), -LARGEST)
end

-- Edges halfway between ascending centres.
local function edges_around(centres)
  local n = #centres
  if n < 2 then
    local only = n == 1 and centres[1] or 0.5
    local half = math.max(0.5, math.abs(only) * 1e-6)
    return new.array({ only - half, only + half })
  end
  local edges = new.zeros(n + 1)
  edges:view({ 2, n }):assign(centres:view({ 1, n - 1 }) / 2 + centres:view({ 2, n }) / 2)
  edges[1], edges[n + 1] = centres[1] - (edges[2] - centres[1]), centres[n] + (centres[n] - edges[n])
  return edges
end

-- Evenly spaced centres get back their missing members, so that a gap in the data stays blank.
local function completed(centres)
  local n = #centres
  if n < 3 then return centres end
  local steps = centres:view({ 2, n }) - centres:view({ 1, n - 1 })
  local multiples = steps / steps:min()
  local whole = arrays.round(multiples)
  local even = arrays.abs(multiples - whole):max() < 0.01 and arrays.eq(whole, 1):mean() > 0.7
  if not even or whole:sum() > SPARSEST_GRID * n then return centres end
  return new.linspace(centres[1], centres[n], math.floor(whole:sum()) + 1)
end

local function even_edges(centres)
  local low, high = axis.widen(centres[1], centres[#centres], false)
  local margin = (high / 2 - low / 2) / 50
  return new.linspace(math.max(low - margin, -LARGEST), math.min(high + margin, LARGEST), SCATTERED_CELLS + 1)
end

local function marks(centres, log)
  return #centres > 0 and #centres <= MOST_MARKS and restored(centres, log):totable() or nil
end

---Points that fill enough of a grid become its cells, and others colour their surroundings.
---@param x tessera.plot.Variable
---@param y tessera.plot.Variable
---@param values tessera.Array
---@param options table
---@return tessera.plot.Field
function field.from_points(x, y, values, options)
  local xs, ys = data.distinct(linear(x.values, options.logx)), data.distinct(linear(y.values, options.logy))
  local repeats = #values >= 2 * math.max(#xs, #ys) or math.min(#xs, #ys) <= 2
  local scattered = not (x.names or y.names) and (#xs * #ys > SPARSEST_GRID * #values or not repeats)
  local function edges(centres, log)
    return restored(scattered and even_edges(centres) or edges_around(completed(centres)), log)
  end
  local cells = { x = edges(xs, options.logx), y = edges(ys, options.logy) }
  cells.values = core.gather(cells.x, cells.y, values, x.values, y.values, scattered)
  if not scattered then
    cells.x_marks, cells.y_marks = marks(xs, options.logx), marks(ys, options.logy)
  end
  return cells
end

-- The edges of a matrix's cells along one axis, and the matrix with that axis ascending.
local function along(caller, letter, dim, values, options)
  local n, log, given = values.shape[dim], options["log" .. letter], options[letter]
  if type(given) == "string" then data.refuse_columns(caller, options, letter) end
  local what = ("option '%s'"):format(letter)
  local centres = linear(given and data.vector(caller, what, given).values or data.positions(n), log)
  if #centres ~= n then
    check.raise("%s: %s has %d values, but axis %d of the array has %d", caller, what, #centres, dim, n)
  end
  if n > 1 and centres[1] > centres[n] then
    local back = { n, 1, -1 }
    centres, values = centres:view(back), dim == 1 and values:view(back) or values:view({}, back)
  end
  if
    not arrays.isfinite(centres):all()
    or n > 1 and arrays.le(centres:view({ 2, n }), centres:view({ 1, n - 1 })):any()
  then
    check.raise("%s: %s must be finite%s, and rise or fall throughout", caller, what, log and " and positive" or "")
  end
  return restored(edges_around(centres), log), values
end

---@param caller string
---@param given any a matrix, whose first index runs along x
---@param options table
---@return tessera.plot.Field
function field.from_matrix(caller, given, options)
  local values = data.numbers(caller, "the data", given)
  if #values.shape ~= 2 then
    check.raise("%s: the data must be a frame or have two axes, but is %s", caller, check.describe(values))
  end
  local x, y
  x, values = along(caller, "x", 1, values, options)
  y, values = along(caller, "y", 2, values, options)
  if values.shape[1] * values.shape[2] == 0 then values = new.full({ #x - 1, #y - 1 }, 0 / 0) end
  return { x = x, y = y, values = values }
end

return field
