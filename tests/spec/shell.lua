-- Runs the binary under test as a user's shell would.
local shell = {}

function shell.quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

shell.tessera = shell.quote(assert(os.getenv("TESSERA_BIN"), "TESSERA_BIN is not set"))

-- Returns the exit code, stdout and stderr of a shell command.
function shell.run_with_progress(command)
  local log = os.tmpname()
  local pipe = assert(io.popen(("{ %s\n} 2>%s"):format(command, shell.quote(log))))
  local out = pipe:read("a")
  local _, how, code = pipe:close()
  local file <close> = assert(io.open(log))
  os.remove(log)
  return how == "signal" and -code or code, out, file:read("a")
end

-- The same without the lines of progress, which a busy machine adds to any job's, and without
-- AddressSanitizer's remark on the coroutines of the GPU stand-in.
function shell.run(command)
  local code, out, err = shell.run_with_progress(command)
  local function drop_progress(line)
    if line:find("^[%w _]+: %d+%%.* in %d+ %a") or line:find("^[%w _]+: ended after %d") then return "" end
    if line:find("ASan doesn't fully support makecontext", 1, true) then return "" end
  end
  return code, out, (err:gsub("[^\n]*\n", drop_progress))
end

-- The same for `tessera -e code`, followed by more of the command line.
function shell.eval(code, rest)
  return shell.run(("%s -e %s %s"):format(shell.tessera, shell.quote(code), rest or ""))
end

return shell
