-- ts.tasks: graphs of tasks that a script spawns.
local check = require("tessera.check")
local core = require("tessera.core.tasks")
local tile = require("tessera.tile")

local tasks = { input = core.input, output = core.output, inout = core.inout, blas = require("tessera.core.blas") }

---@class tessera.Task
---@field fetch fun(self: tessera.Task): ... waits for the task, and gives what its function returned

local function leave(outer, done, ...)
  tile.remember_in(outer)
  if done then return ... end
  if ... == "attempt to yield across a C-call boundary" then
    check.raise("tasks: a block cannot yield; end it first, or put the coroutine inside it")
  end
  error(..., 0)
end

---Calls body, and returns what it does once all the tasks that it has spawned have run.
---@param body fun(spawn: fun(task: function, ...: any): tessera.Task): ...
---@return any ...
function tasks.tasks(body)
  check.value("tasks", "the block", body, "function")
  local outer = tile.remember_in(setmetatable({}, { __mode = "k" }))
  return leave(outer, pcall(core.block, body))
end

return tasks
