-- What every plot shares: some options, and the way to a file or the terminal.
local layout = require("tessera.plot.layout")
local merged = require("tessera.tables").merged
local ranks = require("tessera.ranks")

local show = {}

local COMMON = {
  file = "string",
  title = "string",
  xlabel = "string",
  ylabel = "string",
  ylim = "table",
  logy = "boolean",
  width = "integer",
  height = "integer",
  scale = "number",
  colour = "boolean",
  per_rank = "boolean",
}

---The options of a plot with a colour bar.
show.HEATMAP_OPTIONS =
  { clabel = "string", clim = "table", logc = "boolean", colours = { "sequential", "diverging" }, equal = "boolean" }

---The kinds of the shared options, with the caller's own.
function show.with_options(own) return merged(own, COMMON) end

---@param data any what must be the same on all ranks
function show.figure(caller, data, figure, options)
  figure.title, figure.equal = options.title ~= "" and options.title or nil, options.equal
  local canvas = require(options.file and "tessera.plot.file" or "tessera.plot.terminal").canvas(caller, options)
  layout.draw(canvas, figure) -- on every rank, since it may gather a distributed array
  ranks.write_once(caller, options.per_rank, { data, options }, function() canvas:finish() end)
end

return show
