-- Sweeps in a scratch folder, as a user's shell would run them.
local assert = require("luassert")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local support = {}

-- Writes s.lua. Each run adds its arguments to the file `ran` before it does `body`.
function support.script(defaults, body)
  scratch.write("s.lua", ([[
local ts = require "tessera" local p = ts.params { %s }
local log = io.open("ran", "a") log:write(table.concat({ ... }, " "), "\n") log:close()
%s]]):format(defaults, body or ""))
end

-- Runs shell commands in the folder, with $T for the binary. `await TEST` waits for a condition.
function support.sh(commands)
  local await = 'await() { i=0; until eval "$1"; do i=$((i+1)); [ $i -lt 3000 ] || exit 99; sleep 0.01; done; }'
  local alive = [[alive() { grep -qs '^State:.[^Z]' /proc/$1/status; }]]
  return shell.run(("cd %s; T=%s; %s; %s\n%s"):format(shell.quote(scratch.path("")), shell.tessera, await, alive,
    commands))
end

-- Sweeps s.lua, asserts the exit code, and returns stderr and stdout.
function support.sweep(expected, arguments)
  local code, out, err = support.sh('"$T" sweep s.lua ' .. arguments)
  assert.equal(expected, code, err)
  return err, out
end

function support.read(name)
  local file <close> = io.open(scratch.path(name), "rb")
  return file and file:read("a")
end

-- The runs since the last call, in order of their text.
function support.ran()
  local runs = {}
  for line in (support.read("ran") or ""):gmatch("[^\n]+") do
    runs[#runs + 1] = line
  end
  os.remove(scratch.path("ran"))
  table.sort(runs)
  return runs
end

-- The results' text without the last column, which is the time.
function support.results(name)
  return (support.read(name or "results.csv"):gsub(",seconds\n", "\n"):gsub(",%d+%.%d%d%d%d\n", "\n"))
end

function support.column(name, file)
  return scratch.list(ts.read_csv(scratch.path(file or "results.csv"))[name])
end

return support
