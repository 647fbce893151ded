-- ts.plot: pictures of data, in a file or in the terminal.
local check = require("tessera.check")
local figures = require("tessera.plot.figures")
local frame = require("tessera.frame")
local merged = require("tessera.tables").merged
local show = require("tessera.plot.show")

local plot = {}

---@alias tessera.PlotData tessera.Array|number[]|tessera.Array[]|number[][]

---@class tessera.PlotOptions
---@field file string? ends in .png, .svg or .pdf; without it, the plot goes to the terminal
---@field title string?
---@field xlabel string? by default, the column's name and units
---@field ylabel string?
---@field xlim (number|false)[]? from and to; false leaves an end to the data
---@field ylim (number|false)[]?
---@field logx boolean?
---@field logy boolean?
---@field width integer? in pixels, points or characters
---@field height integer?
---@field scale number? a file's pixels to each unit of width and height
---@field colour boolean? whether to use colour in the terminal
---@field per_rank boolean? this rank draws its own data, to a file of its own

---@class tessera.SeriesOptions: tessera.PlotOptions
---@field by string|string[]? the columns whose values part a frame's rows into series
---@field labels string[]? the series' names
---@field legend boolean?

---@class tessera.ScatterOptions: tessera.SeriesOptions
---@field x string? a frame's column
---@field y string|string[]?
---@field equal boolean? makes a unit as long on x as on y

---@class tessera.LineOptions: tessera.ScatterOptions
---@field points boolean? whether to mark the points; by default, if there are at most 25
---@field sort boolean? whether to join the points in order of x; by default, only a frame's

---@class tessera.BoxOptions: tessera.SeriesOptions
---@field value string|string[]? a frame's columns

---@class tessera.HistogramOptions: tessera.BoxOptions
---@field bins integer|number[]|tessera.Array? their number, or their edges

---@class tessera.HeatmapOptions: tessera.PlotOptions
---@field x string|tessera.Array|number[]? a frame's column, or the coordinates of an array's first axis
---@field y string|tessera.Array|number[]?
---@field value string? a frame's column
---@field clabel string? the colour bar's label
---@field clim (number|false)[]?
---@field logc boolean?
---@field colours "sequential"|"diverging"?
---@field equal boolean? makes a unit as long on x as on y

local NAMES = "string|table"
local PLANE = show.with_options({ xlim = "table", logx = "boolean" })
local BOX = show.with_options({ value = NAMES, by = NAMES, labels = "table" })
local HISTOGRAM = merged(BOX, PLANE, { legend = "boolean", bins = "integer|table|array" })
local SCATTER = merged(PLANE, {
  x = "string",
  y = NAMES,
  by = NAMES,
  labels = "table",
  legend = "boolean",
  equal = "boolean",
})
local LINE = merged(SCATTER, { points = "boolean", sort = "boolean" })
local HEATMAP =
  merged(PLANE, show.HEATMAP_OPTIONS, { x = "string|array|table", y = "string|array|table", value = "string" })

-- An empty table is y only after an empty x.
local function is_options(value, first)
  if type(value) ~= "table" or frame.is_frame(value) or value[1] ~= nil then return false end
  return next(value) ~= nil or type(first) ~= "table" and type(first) ~= "userdata" or #first > 0
end

local function curves(caller, known, x, y, options)
  if frame.is_frame(x) or options == nil and (y == nil or is_options(y, x)) then
    x, y, options = nil, x, y
  end
  options = check.options(caller, options, known)
  show.figure(caller, { x, y }, figures.curves(caller, x, y, options, known == LINE), options)
end

---Joins points by lines, with a gap at each missing value.
---@param x tessera.PlotData|string[]
---@param y tessera.PlotData
---@param options? tessera.LineOptions
---@overload fun(y: tessera.PlotData|tessera.Frame, options?: tessera.LineOptions)
function plot.line(x, y, options) curves("plot.line", LINE, x, y, options) end

---Marks points.
---@param x tessera.PlotData|string[]
---@param y tessera.PlotData
---@param options? tessera.ScatterOptions
---@overload fun(y: tessera.PlotData|tessera.Frame, options?: tessera.ScatterOptions)
function plot.scatter(x, y, options) curves("plot.scatter", SCATTER, x, y, options) end

---Marks a variogram's semivariances, and draws its fitted curve if it has one.
---@param bins tessera.Frame from model:variogram or fit:variogram
---@param options? tessera.PlotOptions
function plot.variogram(bins, options)
  local caller = "plot.variogram"
  check.value(caller, "the variogram", bins, "frame")
  options = check.options(caller, options, PLANE)
  local y = { "semivariance", bins.fitted and "fitted" or nil }
  local usual = { x = "distance", y = y, unjoined = 1, points = false, ylabel = y[2] and y[1] }
  usual.labels = y[2] and { "empirical", "fitted" }
  usual.xlim, usual.ylim = not options.logx and { 0, false } or nil, not options.logy and { 0, false } or nil
  options = merged(usual, options)
  show.figure(caller, bins, figures.curves(caller, nil, bins, options, true), options)
end

local function draw(kind, known, given, options)
  local caller = "plot." .. kind
  options = check.options(caller, options, known)
  show.figure(caller, given, figures[kind](caller, given, options), options)
end

---Colours a matrix, whose first index runs along x, or a frame's gridded or scattered points. y points up.
---@param data tessera.Array|number[][]|tessera.Frame
---@param options? tessera.HeatmapOptions
function plot.heatmap(data, options) draw("heatmap", HEATMAP, data, options) end

---Counts values in bins.
---@param data tessera.PlotData|tessera.Frame
---@param options? tessera.HistogramOptions
function plot.histogram(data, options) draw("histogram", HISTOGRAM, data, options) end

---Draws each series' median, quartiles, whiskers and outliers.
---@param data tessera.PlotData|tessera.Frame
---@param options? tessera.BoxOptions
function plot.box(data, options) draw("box", BOX, data, options) end

return plot
