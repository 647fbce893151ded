-- A temporary folder for a spec's files, and the shell. Ranks share the folder: all make the first
-- call of `path` together, and every call of `write` and `remove`.
local core = require("tessera.core.mpi")
local ranks = require("tessera.ranks")

local scratch = {}

function scratch.run(format, ...)
  local pipe = assert(io.popen(format:format(...) .. " 2>&1"))
  local output = pipe:read("a")
  return output, select(3, pipe:close())
end

local folder

function scratch.path(name)
  if not folder then
    local made = ranks.write_once("scratch.path", false, nil, function() return scratch.run("mktemp -d") end)
    folder = core.broadcast_text(made, 0):gsub("\n", "")
  end
  return folder .. "/" .. name
end

function scratch.remove()
  if folder then ranks.write_once("scratch.remove", false, nil, function() scratch.run("rm -r '%s'", folder) end) end
  folder = nil
end

function scratch.write(name, bytes)
  local path = scratch.path(name)
  ranks.write_once("scratch.write", false, path, function()
    local file <close> = assert(io.open(path, "wb"))
    assert(file:write(bytes))
  end)
  return path
end

function scratch.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

-- The command that runs Lua code in a process of its own.
function scratch.command(code)
  return ("'%s' '%s'"):format(os.getenv("TESSERA_BIN"), scratch.write("script.lua", "ts = require 'tessera' " .. code))
end

-- An array or a list as a list, with "NaN" for NaN so that lists can be compared.
function scratch.list(values)
  local list = {}
  for i = 1, #values do
    local value = values[i]
    list[i] = type(value) == "userdata" and scratch.list(value) or value ~= value and "NaN" or value
  end
  return list
end

-- A frame as { {name, values}, ... }.
function scratch.columns(d)
  local columns = {}
  for name, values in pairs(d) do
    columns[#columns + 1] = { name, scratch.list(values) }
  end
  return columns
end

return scratch
