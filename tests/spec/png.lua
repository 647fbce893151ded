-- Reads an 8-bit RGB PNG: png(path) gives its width, its height and pixel(x, y), counted from 0.
local scratch = require("scratch")
local shell = require("shell")

-- gzip inflates the stream, and only then misses its checksum.
local function inflate(zlib)
  local path = scratch.write("pixels.gz", "\31\139\8\0\0\0\0\0\0\3" .. zlib:sub(3) .. "\0\0\0\0")
  return (select(2, shell.run("gzip -dc " .. shell.quote(path))))
end

local function crc32(bytes)
  local sum = 0xFFFFFFFF
  for i = 1, #bytes do
    sum = sum ~ bytes:byte(i)
    for _ = 1, 8 do
      sum = sum >> 1 ~ 0xEDB88320 * (sum & 1)
    end
  end
  return sum ~ 0xFFFFFFFF
end

local function paeth(left, up, corner)
  local a, b, c = math.abs(up - corner), math.abs(left - corner), math.abs(left + up - 2 * corner)
  return a <= b and a <= c and left or b <= c and up or corner
end

local predictors = {
  [0] = function() return 0 end,
  function(left) return left end,
  function(_, up) return up end,
  function(left, up) return (left + up) // 2 end,
  paeth,
}

return function(path)
  local bytes, chunks, at = scratch.read(path), {}, 9
  while at < #bytes do
    local length, kind = string.unpack(">I4c4", bytes, at)
    chunks[kind] = (chunks[kind] or "") .. bytes:sub(at + 8, at + 7 + length)
    assert(crc32(bytes:sub(at + 4, at + 7 + length)) == string.unpack(">I4", bytes, at + 8 + length))
    at = at + 12 + length
  end
  local width, height, depth, colour_type = string.unpack(">I4I4BB", chunks.IHDR)
  assert(depth == 8 and colour_type == 2)
  local raw, rows = inflate(chunks.IDAT), { [-1] = {} }
  for y = 0, height - 1 do
    local start, row, above = y * (3 * width + 1) + 1, {}, rows[y - 1]
    local predict = predictors[raw:byte(start)]
    for i = 1, 3 * width do
      row[i] = (raw:byte(start + i) + predict(row[i - 3] or 0, above[i] or 0, above[i - 3] or 0)) & 255
    end
    rows[y] = row
  end
  return width,
    height,
    function(x, y)
      local row = rows[y]
      return row[3 * x + 1] << 16 | row[3 * x + 2] << 8 | row[3 * x + 3]
    end
end
