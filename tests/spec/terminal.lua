-- The binary under test on a real pseudo-terminal, which script(1) provides.
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local PATIENCE = 60

local Terminal = {}
Terminal.__index = Terminal

local count = 0

-- Options: arguments, env, columns, rows, and `state`, a name that sessions with one history share.
local function open(options)
  options, count = options or {}, count + 1
  local self = setmetatable({ base = scratch.path("terminal" .. count), seen = 0 }, Terminal)
  self.state = scratch.path(options.state or "state" .. count)
  local command = ("stty cols %d rows %d; echo $$ $(tty) > %s.id; exec env TERM=xterm NO_COLOR=1 %s %s %s"):format(
    options.columns or 80, options.rows or 24, self.base,
    ("XDG_STATE_HOME=%s EDITRC=/dev/null %s"):format(self.state, options.env or ""), shell.tessera,
    options.arguments or "")
  scratch.write("terminal" .. count .. ".out", "")
  self.keys = assert(io.popen(("cd %s && SHELL=/bin/sh exec script -qefc %s /dev/null > %s.out"):format(
    scratch.path(""), shell.quote(command), self.base), "w"))
  self.opening = self:until_prompt()
  self.pid, self.device = scratch.read(self.base .. ".id"):match("(%d+) (%S+)")
  return self
end

function Terminal:raw()
  return scratch.read(self.base .. ".out")
end

function Terminal:send(keys)
  assert(self.keys:write(keys)):flush()
  return self
end

function Terminal:wait(what, condition)
  local deadline = ts.time() + PATIENCE
  while true do
    local result = condition()
    if result then return result end
    if ts.time() > deadline then error(("no %s after:\n%s"):format(what, self:raw():sub(-2000)), 2) end
    os.execute("sleep 0.005")
  end
end

-- Waits for new output that matches, and returns it all as plain text.
function Terminal:expect(pattern)
  return self:wait(pattern, function()
    local raw = self:raw()
    local text = raw:sub(self.seen + 1):gsub("\27%[[%d;?]*%a", ""):gsub("\r", "")
    if not text:find(pattern) then return nil end
    self.seen = #raw
    return text
  end)
end

function Terminal:until_prompt()
  return self:expect("\nts%[%d+%]> $")
end

-- Types a line, and returns what is printed between its echo and the next prompt.
function Terminal:run(line)
  return self:send(line .. "\r"):until_prompt():match("\n(.-)\n?ts%[%d+%]> $")
end

function Terminal:is_running()
  local file <close> = io.open(("/proc/%s/stat"):format(self.pid))
  return file ~= nil and not (file:read("a") or ") Z"):find("%) Z")
end

-- Waits for the end of the process, and returns its exit code.
function Terminal:exit_code()
  self:wait("exit", function() return not self:is_running() end)
  return select(3, self.keys:close())
end

function Terminal:__close()
  if io.type(self.keys) ~= "file" then return end
  shell.run("kill -KILL " .. self.pid)
  self.keys:close()
end

return open
