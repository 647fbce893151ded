-- The ways in which a sweep gives up, and whole files.
local core = require("tessera.core.sweep")
local runtime = require("tessera.core.runtime")

local support = {}

---Ends the sweep with the exit code for a wrong command line.
---@param format string
---@return any # never returns
function support.refuse(format, ...)
  return runtime.raise(format:format(...), true)
end

---Like assert, for Lua's file functions; `action` is what they were to do.
---@generic T
---@param action string
---@param result T?
---@param reason any
---@return T
function support.must(action, result, reason)
  if result == nil then runtime.raise(("cannot %s: %s"):format(action, reason)) end
  return result
end

---For long loops: gives up if a signal has come.
function support.poll()
  if core.stopped() then runtime.raise("interrupted") end
end

---The file's bytes from `offset`, at most `length` of them; nil and the reason if it cannot be read.
---@param path string
---@param offset? integer
---@return string?
---@return string? reason
function support.read(path, offset)
  local file <close>, reason = io.open(path, "rb")
  if not file then return nil, reason end
  file:seek("set", offset or 0)
  local text, failure = file:read("a")
  if failure then return nil, path .. ": " .. failure end
  return text
end

---@param path string
---@param mode "ab"|"r+b"
---@param text string
function support.write(path, mode, text)
  local file <close> = support.must("write", io.open(path, mode))
  support.must("write " .. path, file:write(text))
  support.must("write " .. path, file:flush())
end

---"1 run", "2 runs".
---@param count integer
---@return string
function support.runs(count)
  return count == 1 and "1 run" or count .. " runs"
end

return support
