-- A plot of a quantity that shows the mesh: a plane with its patches' outlines, or a line coloured by level.
local arrays = require("tessera.core.math")
local check = require("tessera.check")
local core = require("tessera.core.amr_output")
local figures = require("tessera.plot.figures")
local merged = require("tessera.tables").merged
local new = require("tessera.core.constructors")
local region = require("tessera.amr.region")
local setup = require("tessera.amr.setup")
local show = require("tessera.plot.show")
local simulations = require("tessera.amr.simulation")

local picture = {}

local CALLER = "plot"
local MOST_CELLS = { 1 << 16, 1 << 11 } -- along each axis of a line, and of a plane
local OUTLINE_COLOURS = { 0x999999, 0xFFFFFF, 0xFF4D4D, 0x00E5FF, 0xFF9F1C, 0xFF66FF } -- none is in a colour map
local OUTLINE_WIDTH = 0.7

local OWN_OPTIONS = { mesh = { "patches", "levels", "none" }, logx = "boolean", legend = "boolean" }
local OPTIONS = region.with_options(show.with_options(merged(show.HEATMAP_OPTIONS, OWN_OPTIONS)))
OPTIONS.per_rank = nil

-- The finest level that has patches, or else the finest of which a picture can show the cells.
local function choose_region(sim, s, options)
  local chosen = { x = options.x, y = options.y, z = options.z, level = options.level or #sim.patches }
  local r = region.read(CALLER, s, chosen)
  if #r.axes == 3 then
    local z = options.z or { s.low[3], s.high[3] }
    chosen.z = (math.max(z[1], s.low[3]) + math.min(z[2], s.high[3])) / 2
    r = region.read(CALLER, s, chosen)
  end
  while not options.level and r.level > 1 and math.max(table.unpack(r.shape)) > MOST_CELLS[#r.axes] do
    chosen.level = r.level - 1
    r = region.read(CALLER, s, chosen)
  end
  local title = { ("t = %.6g"):format(sim.time) }
  for _, name in ipairs(region.AXES) do
    if type(chosen[name]) == "number" then title[#title + 1] = ("%s = %.6g"):format(name, chosen[name]) end
  end
  return r, table.concat(title, ", "), chosen
end

local function line(sim, s, r, values, style)
  local x, curves = region.centres(s, r, r.axes[1]), { values }
  if style.mesh ~= "none" and r.level > 1 then
    local levels = region.values(CALLER, sim, r, false)
    local previous = levels:copy() -- a curve starts at the cell before its own, to leave no gap
    if #levels > 1 then previous:view({ 1, #levels - 1 }):assign(levels:view({ 2, #levels })) end
    style.labels = {}
    for level = 1, r.level do
      curves[level] = arrays.where(arrays.eq(levels, level) | arrays.eq(previous, level), values, new.full(1, 0 / 0))
      style.labels[level] = "level " .. level
    end
  end
  return figures.curves(CALLER, x, curves, style, true)
end

local function plane(sim, s, r, values, style, chosen)
  local across, up = table.unpack(r.axes)
  style.x, style.y = region.centres(s, r, across), region.centres(s, r, up)
  if style.equal == nil then
    local aspect = r.shape[1] * r.spacing[across] / (r.shape[2] * r.spacing[up])
    style.equal = aspect <= 8 and aspect >= 1 / 4 and not (style.logx or style.logy)
  end
  local figure, outlines = figures.heatmap(CALLER, values, style), {}
  local mesh = style.mesh or style.file and "patches" or "levels"
  local depth = mesh == "none" and 0 or math.min(#sim.patches, style.level or math.maxinteger)
  for level = 1, depth do
    chosen.level = level
    local box = region.read(CALLER, s, chosen)
    outlines[level] = { core.outline(s.handle, level, across, up, box.low, box.high, mesh == "levels") }
  end
  local draw_field = figure.draw
  function figure.draw(canvas, view)
    draw_field(canvas, view)
    for level, edges in ipairs(outlines) do
      local colour = OUTLINE_COLOURS[(level - 1) % #OUTLINE_COLOURS + 1]
      if #edges[1] > 0 then
        canvas:series(view, edges[1], edges[2], { colour = colour, joined = true, width = OUTLINE_WIDTH })
      end
    end
  end
  return figure
end

function picture.draw(sim, name, options)
  options = check.options(CALLER, options, OPTIONS)
  local s = simulations.state(CALLER, sim)
  local quantity = setup.quantity(CALLER, s, name)
  local r, title, chosen = choose_region(sim, s, options)
  local is_line = #r.axes == 1
  local style = { title = title, xlabel = region.AXES[r.axes[1]], clabel = s.quantities[quantity] }
  style.ylabel = is_line and style.clabel or region.AXES[r.axes[2]]
  style = merged(style, options)
  style.x, style.y = nil, nil
  local figure = (is_line and line or plane)(sim, s, r, region.values(CALLER, sim, r, quantity), style, chosen)
  show.figure(CALLER, quantity, figure, style)
end

return picture
