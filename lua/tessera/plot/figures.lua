-- The kinds of plot. Each turns its data into a figure for tessera.plot.layout.
local arrays = require("tessera.core.math")
local axis = require("tessera.plot.axis")
local check = require("tessera.check")
local colours = require("tessera.plot.colours")
local core = require("tessera.core.plot")
local data = require("tessera.plot.data")
local field = require("tessera.plot.field")
local frame = require("tessera.frame")
local new = require("tessera.core.constructors")

local figures = {}

local MARGIN, BREAK = 0.04, 0 / 0
local MOST_BINS, MOST_DEFAULT_BINS = 2000, 60
local FEW_POINTS = 25 -- a line of no more marks them

local function name_series(caller, series, names)
  if names and #names ~= #series then
    check.raise("%s: option 'labels' has %d names, but there are %d series", caller, #names, #series)
  end
  for i, one in ipairs(series) do
    one.name = names and tostring(check.value(caller, "a label", names[i], "string|number")) or one.name or tostring(i)
  end
end

-- Gives each series its style, and returns the legend if there is to be one.
local function style_series(caller, series, options, joined)
  name_series(caller, series, options.labels)
  local legend, crowd = {}, 0
  for _, one in ipairs(series) do
    crowd = crowd + #one.values
  end
  for i, one in ipairs(series) do
    one.style = { colour = colours.series(i, #series), index = #series > 1 and i or nil, crowd = crowd }
    one.style.joined = joined and i > (options.unjoined or 0)
    legend[i] = { label = one.name, style = one.style }
  end
  local wanted = options.legend
  if wanted == nil then wanted = #series > 1 or options.labels or options.by end
  return wanted and legend or nil
end

local function axis_data(series, key, label, margin)
  local all = { label = label, margin = margin }
  for i, one in ipairs(series) do
    all[i] = one[key]
  end
  return all
end

local function frame_curves(caller, d, options)
  local x = options.x and data.column(caller, d, "x", options.x, true) or { values = data.positions(#d), label = "row" }
  local series, label = data.grouped(caller, d, options, "y")
  for _, one in ipairs(series) do
    one.x = one.rows and x.values:take(one.rows) or x.values
  end
  return series, x, label
end

local function plain_curves(caller, given_x, given_y, options)
  data.refuse_columns(caller, options, "x", "y", "by")
  local series = data.several(caller, "y", given_y)
  local is_text = type(given_x) == "table" and type(given_x[1]) == "string"
  local xs = is_text and { data.vector(caller, "x", given_x, true) } or given_x and data.several(caller, "x", given_x)
  if xs and #xs ~= 1 and #xs ~= #series then check.raise("%s: x has %d series, but y has %d", caller, #xs, #series) end
  for i, one in ipairs(series) do
    one.x = xs and (xs[i] or xs[1]).values or data.positions(#one.values)
    if #one.x ~= #one.values then check.raise("%s: x has %d values, but y has %d", caller, #one.x, #one.values) end
  end
  return series, xs and xs[1] or {}
end

---A line or a scatter plot. `x` is nil if `y` is a frame, or stands against its positions. The first
---`options.unjoined` series of a line plot are points alone.
---@return tessera.plot.Figure
function figures.curves(caller, x, y, options, joined)
  local sorted = options.sort
  local series, across, label
  if frame.is_frame(y) then
    if x ~= nil then check.raise("%s: a frame comes first, and option 'x' names its column", caller) end
    series, across, label = frame_curves(caller, y, options)
    sorted = joined and sorted ~= false
  else
    series, across = plain_curves(caller, x, y, options)
  end
  for _, one in ipairs(sorted and series or {}) do
    local order = arrays.argsort(one.x)
    one.x, one.values = one.x:take(order), one.values:take(order)
  end
  local xs = axis_data(series, "x", across.label, MARGIN / 2)
  xs.names = across.names
  local figure = { legend = style_series(caller, series, options, joined) }
  figure.x = axis.new(caller, "x", options, xs)
  figure.x.whole = not (x or options.x)
  figure.y = axis.new(caller, "y", options, axis_data(series, "values", label, MARGIN))
  function figure.draw(canvas, view)
    for _, one in ipairs(series) do
      canvas:series(view, one.x, one.values, one.style)
      if joined and (options.points or options.points == nil and #one.x <= FEW_POINTS) then
        canvas:series(view, one.x, one.values, { colour = one.style.colour, index = one.style.index, crowd = #one.x })
      end
    end
  end
  return figure
end

local function samples(caller, given, options, bare)
  if frame.is_frame(given) then return data.grouped(caller, given, options, "value", bare) end
  data.refuse_columns(caller, options, "value", "by")
  return data.several(caller, "the data", given), nil, nil
end

local function given_edges(caller, given, log)
  local edges = data.vector(caller, "option 'bins'", given).values
  local n = #edges
  if n < 2 or n > MOST_BINS + 1 or #data.distinct(edges) ~= n or arrays.ne(arrays.sort(edges), edges):any() then
    check.raise("%s: option 'bins' must list 2 to %d finite edges, ascending", caller, MOST_BINS + 1)
  end
  if log and edges[1] <= 0 then check.raise("%s: option 'bins' must be positive on a log axis", caller) end
  return edges
end

local function are_whole(series)
  for _, one in ipairs(series) do
    if arrays.lt(arrays.floor(one.values), one.values):any() then return false end
  end
  return true
end

-- By default, at most 3 n^(1/3) bins of a round width, each with as many whole numbers.
local function bin_edges(caller, series, range, options)
  local bins, low, high, log = options.bins, math.min(range[1], range[2]), math.max(range[1], range[2]), range[3]
  if bins and type(bins) ~= "number" then return given_edges(caller, bins, log) end
  if bins and (bins < 1 or bins > MOST_BINS) then
    check.raise("%s: option 'bins' must be from 1 to %d, not %s", caller, MOST_BINS, bins)
  end
  local size = series[1] and series[1].style.crowd / #series or 0
  local count = math.floor(bins or math.max(5, math.min(MOST_DEFAULT_BINS, 3 * size ^ (1 / 3))))
  if log then
    local edges = 10 ^ new.linspace(low, high, count + 1)
    edges[1], edges[count + 1] = edges[1] * (1 - 1e-12), edges[count + 1] * (1 + 1e-12) -- 10^log(x) may miss x
    return arrays.minimum(edges, axis.LARGEST)
  end
  if bins then return new.linspace(low, high, count + 1) end
  local whole = math.max(-low, high) < 2 ^ 50 and are_whole(series)
  local digit, exponent = axis.step(low, high, count)
  if not whole then return new.array(axis.multiples(low, high, digit, exponent)) end
  if exponent < 0 or high - low <= MOST_DEFAULT_BINS / 2 then
    digit, exponent = 1, 0
  end
  return new.array(axis.multiples(math.floor(low), math.floor(high) + 1, digit, exponent)) - 0.5
end

local function clamped(a, value) return math.max(0, math.min(1, axis.fraction(a, value))) end

-- The part of a rectangle of data that the view shows, as the canvas takes it; nil if none.
local function visible_bar(view, left, right, bottom, top)
  left, right = clamped(view.x, left), clamped(view.x, right)
  bottom, top = clamped(view.y, bottom), clamped(view.y, top)
  if left == right or bottom == top then return nil end
  return { math.min(left, right), math.max(left, right), bottom, top }
end

local function draw_histogram(canvas, view, edges, one)
  local bars, x, y, floor = {}, {}, {}, view.y[3] and 1e-300 or 0
  for i, count in ipairs(one.counts) do
    bars[#bars + 1] = visible_bar(view, edges[i], edges[i + 1], floor, math.max(count, floor))
    x[2 * i], x[2 * i + 1], y[2 * i], y[2 * i + 1] =
      edges[i], edges[i + 1], math.max(count, floor), math.max(count, floor)
  end
  x[1], y[1], x[2 * #edges], y[2 * #edges] = edges[1], floor, edges[#edges], floor
  canvas:bars(view, bars, { colour = one.style.colour, outlined = one.style.index })
  if one.style.index then canvas:series(view, new.array(x), new.array(y), one.style) end
end

---@return tessera.plot.Figure
function figures.histogram(caller, given, options)
  local series, label = samples(caller, given, options)
  local figure = { legend = style_series(caller, series, options, true) }
  local range = axis.new(caller, "x", options, axis_data(series, "values"))
  local edges = bin_edges(caller, series, range, options)
  for _, one in ipairs(series) do
    one.counts = core.count(one.values, edges)
  end
  local heights = axis_data(series, "counts", "count", MARGIN)
  heights[#heights + 1] = new.array({ options.logy and 0.7 or 0, 1 })
  figure.x = axis.new(caller, "x", options, { edges, label = label, margin = MARGIN / 2 })
  figure.y = axis.new(caller, "y", options, heights)
  figure.x.unplaced, figure.y.unplaced, figure.y.whole = range.unplaced, 0, true
  if not options.logy and not (options.ylim and options.ylim[1]) and figure.y[2] > 0 then figure.y[1] = 0 end
  if figure.y[1] > figure.y[2] then check.raise("%s: 'ylim' must ascend", caller) end
  function figure.draw(canvas, view)
    for _, one in ipairs(series) do
      draw_histogram(canvas, view, edges, one)
    end
  end
  return figure
end

-- Tukey's box: the quartiles, whiskers to the last values within 1.5 boxes, and points beyond.
local function draw_box(canvas, view, position, values)
  local placed = arrays.isfinite(values)
  values = values:take(view.y[3] and placed & arrays.gt(values, 0) or placed)
  if #values == 0 then return end
  local lower, median, upper = table.unpack(values:quantile({ 0.25, 0.5, 0.75 }):totable())
  local reach = 1.5 * (upper - lower)
  local near = arrays.ge(values, lower - reach) & arrays.le(values, upper + reach)
  local inside, outside = values:take(near), values:take(~near)
  local low, high = math.min(lower, inside:min()), math.max(upper, inside:max())
  local w, cap, colour = 0.3, 0.12, colours.series(1, 1)
  local x = new.array({ -w, w, w, -w, -w, BREAK, -w, w, BREAK, 0, 0, -cap, cap, BREAK, 0, 0, -cap, cap })
  local y = new.array({
    lower,
    lower,
    upper,
    upper,
    lower,
    BREAK,
    median,
    median,
    BREAK,
    lower,
    low,
    low,
    low,
    BREAK,
    upper,
    high,
    high,
    high,
  })
  canvas:bars(
    view,
    { visible_bar(view, position - w, position + w, lower, upper) },
    { colour = colour, outlined = true }
  )
  canvas:series(view, x + position, y, { colour = colour, joined = true })
  canvas:series(view, new.full(#outside, position), outside, { colour = colour, crowd = #outside })
end

---@return tessera.plot.Figure
function figures.box(caller, given, options)
  local series, label, group_label = samples(caller, given, options, true)
  name_series(caller, series, options.labels)
  local names = {}
  for i, one in ipairs(series) do
    names[i] = one.name
  end
  return {
    x = axis.new(caller, "x", options, { names = names, label = group_label }),
    y = axis.new(caller, "y", options, axis_data(series, "values", label, MARGIN)),
    draw = function(canvas, view)
      for position, one in ipairs(series) do
        draw_box(canvas, view, position, one.values)
      end
    end,
  }
end

local function unplaced(variable, log) return variable.values and select(3, core.extent(variable.values, log)) or 0 end

---@return tessera.plot.Figure
function figures.heatmap(caller, given, options)
  local x, y, value = {}, {}, {}
  local cells
  if frame.is_frame(given) then
    x, y = data.column(caller, given, "x", options.x, true), data.column(caller, given, "y", options.y, true)
    value = data.column(caller, given, "value", options.value)
    cells = field.from_points(x, y, value.values, options)
  else
    data.refuse_columns(caller, options, "value")
    cells = field.from_matrix(caller, given, options)
  end
  local figure = { map = colours.map(options.colours or "sequential") }
  figure.x = axis.new(caller, "x", options, { cells.x, label = x.label, names = x.names })
  figure.y = axis.new(caller, "y", options, { cells.y, label = y.label, names = y.names })
  figure.c = axis.new(caller, "c", options, { cells.values, label = value.label })
  figure.x.whole, figure.y.whole = not options.x, not options.y
  figure.x.marks, figure.y.marks = not options.xlim and cells.x_marks or nil, not options.ylim and cells.y_marks or nil
  figure.x.unplaced, figure.y.unplaced = unplaced(x, options.logx), unplaced(y, options.logy)
  if value.values then figure.c.unplaced = unplaced(value, options.logc) end
  if options.colours == "diverging" and not options.clim then
    local reach = math.max(-figure.c[1], figure.c[2])
    figure.c[1], figure.c[2] = -reach, reach
  end
  function figure.draw(canvas, view) canvas:field(view, cells, figure.c, figure.map) end
  return figure
end

return figures
