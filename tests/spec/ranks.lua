-- Starts jobs of several ranks from a plain spec, with the launchers that tests/run has found.
local shell = require("shell")

local ranks = {}

local function launcher(variable)
  local path = os.getenv(variable)
  return path ~= "" and path or nil
end

-- Each is nil where that MPI is not installed.
ranks.open_mpi, ranks.mpich = launcher("MPIRUN"), launcher("MPIRUN_MPICH")

-- The command that runs `tessera arguments` on `count` ranks, for a minute at most. The options are
-- `launcher`, its `flags`, and `env`, words such as "A=1 B=2".
function ranks.command(count, arguments, options)
  options = options or {}
  local program = assert(options.launcher or ranks.open_mpi, "mpirun is not installed")
  local start = ("env %s timeout --foreground -k 5 60 %s"):format(options.env or "", program)
  return ("%s -n %d %s %s %s"):format(start, count, options.flags or "--bind-to none", shell.tessera, arguments)
end

-- Returns the job's exit code, stdout and stderr.
function ranks.run(count, arguments, options)
  return shell.run(ranks.command(count, arguments, options) .. " </dev/null")
end

-- The same for Lua code, in which `ts` is there already.
function ranks.eval(count, code, options) return ranks.run(count, "-e " .. shell.quote(code), options) end

return ranks
