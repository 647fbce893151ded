-- Reads an unstructured grid with raw appended data, as VTK's description of its XML formats has it.
local assert = require("luassert")
local scratch = require("scratch")

local FORMATS = { Float64 = "<d", Float32 = "<f", Int64 = "<i8", Int32 = "<i4", UInt8 = "B" }
local ENTITIES = { amp = "&", lt = "<", gt = ">", quot = '"' }

-- Gives the `time`, the `arrays` by name, and `cells`, each a list of its corners' coordinates.
return function(path)
  local bytes = scratch.read(path)
  local xml, start = bytes:match('^(.-)<AppendedData encoding="raw">%s*_()')
  local grid = { xml = xml, time = tonumber(xml:match('"TimeValue"[^>]*>([^<]*)')), arrays = {}, cells = {} }
  local last = start
  for kind, name, offset in xml:gmatch('<DataArray type="(%w+)" Name="([^"<]*)"[^>]* offset="(%d+)"/>') do
    local values, size, at = {}, string.unpack("<i8", bytes, start + tonumber(offset))
    for i = 1, size // FORMATS[kind]:packsize() do
      values[i], at = FORMATS[kind]:unpack(bytes, at)
    end
    grid.arrays[name:gsub("&(%a+);", ENTITIES)], last = values, at
  end
  assert.matches("^%s*</AppendedData>%s*</VTKFile>%s*$", bytes:sub(last))
  local a = grid.arrays
  assert.equal(3 * tonumber(xml:match('NumberOfPoints="(%d+)"')), #a.Points)
  assert.equal(tonumber(xml:match('NumberOfCells="(%d+)"')), #a.offsets)
  for i, ending in ipairs(a.offsets) do
    grid.cells[i] = {}
    for link = (a.offsets[i - 1] or 0) + 1, ending do
      local before = 3 * a.connectivity[link]
      table.insert(grid.cells[i], { table.unpack(a.Points, before + 1, before + 3) })
    end
  end
  return grid
end
