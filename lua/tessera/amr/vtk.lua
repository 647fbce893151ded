-- VTK's XML formats: the cells of all levels as one unstructured grid (.vtu), and a series of those (.pvd).
local check = require("tessera.check")
local clean = require("tessera.plot.text").clean
local core = require("tessera.core.amr_output")
local region = require("tessera.amr.region")
local series = require("tessera.amr.series")
local simulations = require("tessera.amr.simulation")

local vtk = {}

local CALLER = "write"
local OPTIONS = { quantities = "string|table", level = "integer", dtype = { "f64", "f32" } }
local WIDTHS = { Float64 = 8, Float32 = 4, Int64 = 8, Int32 = 4, UInt8 = 1 }
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }
local SIZE_WORD = "<i8" -- before each array
local HEAD = '<?xml version="1.0"?>\n<VTKFile type="%s" version="1.0" byte_order="LittleEndian" header_type="UInt64">\n'

local GRID = HEAD:format("UnstructuredGrid") .. [[
<UnstructuredGrid>
<FieldData>
<DataArray type="Float64" Name="TimeValue" NumberOfTuples="1" format="ascii">%s</DataArray>
</FieldData>
<Piece NumberOfPoints="%d" NumberOfCells="%d">
<Points>
%s</Points>
<Cells>
%s</Cells>
<CellData Scalars="%s">
%s</CellData>
</Piece>
</UnstructuredGrid>
<AppendedData encoding="raw">
_]]
local GRID_END = "\n</AppendedData>\n</VTKFile>\n"
local ARRAY = '<DataArray type="%s" Name="%s" NumberOfComponents="%d" format="appended" offset="%d"/>\n'

local function quoted(text) return (clean(text):gsub('[&<>"]', ENTITIES)) end

local function decimal(x) return (("%.17g"):format(x):gsub(",", ".")) end

-- The arrays in the order of the file, the XML of each section's, and the size of them all.
local function lay_out(s, cells, corners, quantities, dtype)
  local arrays, sections, size = {}, { points = "", cells = "", data = "" }, 0
  local function add(section, content, name, kind, count, quantity)
    local bytes, components = WIDTHS[kind] * count, content == "corners" and 3 or 1
    sections[section] = sections[section] .. ARRAY:format(kind, quoted(name), components, size)
    arrays[#arrays + 1] =
      { content = content, quantity = quantity or 1, width = WIDTHS[kind], at = size, bytes = bytes }
    size = size + SIZE_WORD:packsize() + bytes
  end
  local links = cells << s.dimension
  local index = links < 1 << 31 and "Int32" or "Int64"
  add("points", "corners", "Points", "Float64", 3 * corners)
  add("cells", "connectivity", "connectivity", index, links)
  add("cells", "offsets", "offsets", index, cells)
  add("cells", "types", "types", "UInt8", cells)
  for _, number in ipairs(quantities) do
    add("data", "values", s.quantities[number], dtype == "f32" and "Float32" or "Float64", cells, number)
  end
  if not s.numbers.mesh_level then add("data", "levels", "mesh_level", "UInt8", cells) end
  return arrays, sections, size
end

function vtk.grid(sim, path, options)
  options = check.options(CALLER, options, OPTIONS)
  local s = simulations.enter(CALLER, sim, false, path, options)
  local level, quantities = region.level(CALLER, s, options.level), region.quantities(CALLER, s, options.quantities)
  local cells, corners = core.tally(s.handle, level)
  local arrays, xml, size = lay_out(s, cells, corners, quantities, options.dtype)
  local shown = quoted(s.quantities[quantities[1]])
  local head = GRID:format(decimal(sim.time), corners, cells, xml.points, xml.cells, shown, xml.data)
  local texts = { [0] = head, [#head + size] = GRID_END }
  local file <close> = core.create(path, #head + size + #GRID_END, CALLER)
  for _, a in ipairs(arrays) do
    texts[#head + a.at] = SIZE_WORD:pack(a.bytes)
    simulations.enter(CALLER, sim, a.quantity)
    core.put_cells(s.handle, s, a.quantity, level, a.content, a.width, file, #head + a.at + SIZE_WORD:packsize())
  end
  core.finish(file, texts)
end

local function piece_path(path, number) return ("%s_%04d.vtu"):format(path:sub(1, -#".pvd" - 1), number - 1) end

local function collection(name, times)
  local lines, line = {}, '<DataSet timestep="%s" part="0" file="%s"/>\n'
  local escaped = quoted(name)
  for number, time in ipairs(times) do
    lines[number] = line:format(decimal(time), piece_path(escaped, number))
  end
  return HEAD:format("Collection") .. "<Collection>\n" .. table.concat(lines) .. "</Collection>\n</VTKFile>\n"
end

local function listed_times(path, name)
  if not series.exists(path) then return {} end
  local file <close>, reason = io.open(path, "rb")
  local text, times = file and file:read("a"), {}
  if not text then check.raise("%s: cannot continue '%s': %s", CALLER, path, reason or "it is not a file") end
  for time in text:gmatch('timestep="([^"]*)"') do
    times[#times + 1] = tonumber(time)
  end
  if collection(name, times) == text then return times end
  check.raise("%s: cannot continue '%s': it was changed or renamed, or another program made it", CALLER, path)
end

function vtk.series(sim, path, options)
  local s, name = simulations.state(CALLER, sim), path:match("[^/]*$")
  if clean(name) ~= name then check.raise("%s: XML cannot hold the file name '%s'", CALLER, clean(name)) end
  local own_until, times = series.own_until(s, path), {}
  if own_until then
    local listed = series.from_first_rank(CALLER, path, function() return listed_times(path, name) end)
    table.move(listed, 1, series.kept(listed, own_until, sim.time), 1, times)
  end
  times[#times + 1] = sim.time
  vtk.grid(sim, piece_path(path, #times), options)
  local text = collection(name, times)
  local file <close> = core.create(path, #text, CALLER)
  core.finish(file, { [0] = text })
  s.written[path] = sim.time
end

return vtk
