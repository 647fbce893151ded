local png = require("png")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local NAN, WHITE, INK, BLUE, ORANGE = 0 / 0, 0xFFFFFF, 0x222222, 0x0072B2, 0xD55E00
local UNIT = { 0, 1 }

-- Draws a PNG, finds the frame, and returns the pixel at given fractions of it, with y up.
local function draw(kind, ...)
  local options = select(-1, ...)
  options.file, options.width, options.height = scratch.path("a.png"), 360, 240
  ts.plot[kind](...)
  local width, height, pixel = png(options.file)
  local function is_side(x, y, dx, dy)
    for step = 0, 100 do
      if pixel(x + step * dx, y + step * dy) ~= INK then return false end
    end
    return true
  end
  local columns, rows = {}, {}
  for x = 0, width - 1 do
    columns[#columns + 1] = is_side(x, 60, 0, 1) and x or nil
  end
  for y = 0, height - 1 do
    rows[#rows + 1] = is_side(columns[1] + 2, y, 1, 0) and y or nil
  end
  return function(x, y)
    local across, down = columns[2] - columns[1] - 1, rows[2] - rows[1] - 1
    return pixel(columns[1] + 1 + math.floor(x * across), rows[1] + 1 + math.floor((1 - y) * down))
  end
end

local function distance(a, b)
  return math.abs((a >> 16) - (b >> 16)) + math.abs((a >> 8 & 255) - (b >> 8 & 255)) + math.abs((a & 255) - (b & 255))
end

local function shows(colour, pixel) assert.is_true(distance(colour, pixel) < 120, ("%06X"):format(pixel)) end

local function blank(pixel) assert.is_true(distance(WHITE, pixel) < 75, ("%06X"):format(pixel)) end

-- CIE's L*, a measure apart from the one that the map is made with.
local function lightness(colour)
  local function linear(shift) return (((colour >> shift & 255) / 255 + 0.055) / 1.055) ^ 2.4 end
  return 116 * (0.2126 * linear(16) + 0.7152 * linear(8) + 0.0722 * linear(0)) ^ (1 / 3) - 16
end

local map = require("tessera.plot.colours").map("sequential")

describe("a plot in a file", function()
  teardown(scratch.remove)

  it("has its points where their values say, on linear, log and reversed axes", function()
    local at = draw("scatter", { 3, 8 }, { 10, 1000 }, { xlim = { 10, 0 }, ylim = { 1, 1e4 }, logy = true })
    shows(BLUE, at(0.7, 0.25))
    shows(BLUE, at(0.2, 0.75))
    blank(at(0.3, 0.25))
  end)

  it("breaks a line at a missing value, and clips it at the limits", function()
    local x, y = { -9, 0.3, 0.5, 0.7, 9 }, { -9, 0.3, NAN, 0.7, 9 }
    local at = draw("line", x, y, { xlim = UNIT, ylim = UNIT })
    shows(BLUE, at(0.15, 0.15))
    shows(BLUE, at(0.85, 0.85))
    blank(at(0.45, 0.45))
    blank(at(1.03, 1.03))
  end)

  it("gives each group of a frame its colour, and joins its rows in order of x", function()
    local d = ts.frame({ x = { 0, 1, 0.5, 0, 1 }, y = { 0.1, 0.1, 0.5, 0.9, 0.9 }, g = { "a", "a", "a", "b", "b" } })
    local at = draw("line", d, { x = "x", y = "y", by = "g", xlim = UNIT, ylim = UNIT })
    shows(BLUE, at(0.25, 0.3))
    blank(at(0.25, 0.1))
    shows(ORANGE, at(0.25, 0.9))
  end)

  it("has the same coordinates in an SVG", function()
    local file = scratch.path("a.svg")
    ts.plot.line({ 1, 4, 9 }, { 2, 7, 5 }, { xlim = { 0, 10 }, ylim = { 0, 10 }, file = file })
    local svg, pair = scratch.read(file), " ([%d.]+) ([%d.]+) "
    local left, top, right, _, _, bottom = svg:match('d="M' .. pair .. "L" .. pair .. "L" .. pair .. "L[^\"]*M")
    svg = svg:match('stroke%-width[:=]"?1%.6.*')
    local corners = { svg:match('d="M' .. pair .. "L" .. pair .. "L" .. pair) }
    for i, point in ipairs({ { 1, 2 }, { 4, 7 }, { 9, 5 } }) do
      assert.near(left + (right - left) * point[1] / 10, tonumber(corners[2 * i - 1]), 0.6)
      assert.near(bottom - (bottom - top) * point[2] / 10, tonumber(corners[2 * i]), 0.6)
    end
  end)

  it("lays a matrix's first index along x, with y up and missing cells blank", function()
    local at = draw("heatmap", { { 0, 5 }, { NAN, 10 } }, {})
    assert.same({ map[1], map[128], WHITE, map[255] }, { at(0.2, 0.2), at(0.2, 0.8), at(0.8, 0.2), at(0.8, 0.8) })
    at = draw("heatmap", { { 1, 10 }, { -1, 100 } }, { y = { 50, 40 }, logc = true })
    assert.same({ map[1], map[128], WHITE, map[255] }, { at(0.2, 0.8), at(0.2, 0.2), at(0.8, 0.8), at(0.8, 0.2) })
  end)

  it("shows a gridded frame's cells, and leaves an absent column blank", function()
    local d = ts.grid({ { "x", 1, 10, 1 }, { "y", 1, 3, 1 } })
    d.v = d.y
    local at = draw("heatmap", ts.take(d, ts.ne(d.x, 4)), { x = "x", y = "y", value = "v" })
    assert.same({ map[1], WHITE, map[128], map[255] }, { at(0.29, 0.1), at(0.35, 0.5), at(0.41, 0.5), at(0.9, 0.9) })
  end)

  it("colours the surroundings of scattered points, but not a region that has none", function()
    local d = ts.frame({ x = ts.rand(2000, { seed = 1 }), y = ts.rand(2000, { seed = 2 }) })
    d.v = ts.gt(d.x, 0.5)
    d = ts.take(d, ts.lt(d.x, 0.5) | ts.lt(d.y, 0.5))
    local at = draw("heatmap", d, { x = "x", y = "y", value = "v" })
    assert.same({ map[1], map[255], WHITE }, { at(0.25, 0.75), at(0.75, 0.25), at(0.75, 0.75) })
  end)

  it("averages the cells under a pixel", function()
    local stripes = (ts.linspace(1, 20000, 20000) % 2):reshape({ 20000, 1 })
    assert.is_true(distance(map[128], draw("heatmap", stripes, {})(0.5, 0.5)) < 10)
  end)

  it("uses a colour map that grows lighter at an even pace", function()
    for level = 1, 223, 16 do
      assert.near(9.5, lightness(map[level + 32]) - lightness(map[level]), 2.5)
    end
  end)

  it("raises a histogram's bars to their counts, with the last edge included", function()
    local at = draw("histogram", { 0, 1, 1.5, 1.9, 3, 4, NAN, 7 }, { bins = { 0, 1, 2, 3, 4 }, ylim = { 0, 4 } })
    for bin, count in ipairs({ 1, 3, 0, 2 }) do
      blank(at((bin - 0.4) / 4, count / 4 + 0.03))
      if count > 0 then shows(BLUE, at((bin - 0.4) / 4, count / 4 - 0.03)) end
    end
  end)

  it("draws a box's quartiles, whiskers and outliers", function()
    local at = draw("box", { 1, 2, 3, 4, 5, 6, 7, 8, 19 }, { ylim = { 0, 20 } })
    for _, place in ipairs({ { 0.3, 3 }, { 0.3, 5 }, { 0.3, 7 }, { 0.45, 1 }, { 0.45, 8 }, { 0.5, 19 } }) do
      shows(BLUE, at(place[1], place[2] / 20))
    end
    blank(at(0.5, 12 / 20))
    blank(at(0.3, 8 / 20))
  end)

  it("keeps one spike, or one stray point, among a million", function()
    local x, y = ts.linspace(0, 1, 1e6), ts.rand(1e6, { seed = 1 }) / 10
    y[300000] = 0.9
    shows(BLUE, draw("line", x, y, { xlim = UNIT, ylim = UNIT })(0.3, 0.7))
    local at = draw("scatter", x, y, { xlim = UNIT, ylim = UNIT })
    assert.is_true(distance(WHITE, at(0.3, 0.9)) > 90)
    shows(BLUE, at(0.7, 0.05))
    blank(at(0.7, 0.9))
  end)

  it("stays small with many points, in order or not", function()
    local x, y = ts.randn(2e5, { seed = 1 }), ts.randn(2e5, { seed = 2 })
    for format, start in pairs({ svg = "<?xm", PDF = "%PDF" }) do
      for _, call in ipairs({ { "line", ts.sort(x) }, { "line", x }, { "scatter", x } }) do
        local file = scratch.path("many." .. format)
        ts.plot[call[1]](call[2], y, { file = file })
        assert.equal(start, scratch.read(file):sub(1, 4))
        assert.is_true(#scratch.read(file) < 1e6)
      end
    end
  end)

  it("takes any bytes as text, and never as markup", function()
    local file, text = scratch.path("text.svg"), "</svg><script>\0\255\u{FFFF}\u{D800}&"
    ts.plot.line({ 1, 2 }, { title = text, ylabel = text:rep(1000), labels = { text }, file = file })
    assert.is_nil(scratch.read(file):find("script", 1, true))
  end)

  it("has the size asked for", function()
    ts.plot.line({ 1, 2 }, { file = scratch.path("a.png"), width = 210, height = 160, scale = 2 })
    assert.same({ 420, 320 }, { table.unpack({ png(scratch.path("a.png")) }, 1, 2) })
  end)

  it("leaves an older file alone on failure, and names the cause", function()
    local file = scratch.write("old.png", "old")
    refuses("must be from 200 to 8000", ts.plot.line, { 1 }, { file = file, width = 1e9 })
    refuses("100 million pixels", ts.plot.line, { 1 }, { file = file, width = 8000, height = 8000, scale = 4 })
    refuses("must end in .png, .svg or .pdf", ts.plot.line, { 1 }, { file = scratch.path("a.jpg") })
    refuses("No such file or directory", ts.plot.line, { 1 }, { file = scratch.path("absent/a.png") })
    refuses("zero byte", ts.plot.line, { 1 }, { file = file .. "\0.png" })
    local script = scratch.command(("ts.plot.line({ 1 }) ts.plot.line({ 1 }, { file = %q })"):format(file))
    local code, out, err = shell.run(("TESSERA_CAIRO_LIBRARY=%s %s"):format(scratch.path("absent.so"), script))
    assert.equal(1, code)
    assert.matches("•", out)
    assert.matches("script.lua:1: .*libcairo2", err)
    assert.equal("old", scratch.read(file))
  end)
end)
