-- The REPL. The command calls these functions from its loop, and hands their errors to `report`.
local pretty = require("tessera.repl.pretty")
local scope = require("tessera.repl.scope")
local show = require("tessera.show")
local statements = require("tessera.repl.statements")

local repl = {}

local INTERRUPTED = "Finished steps keep their effects. Only arrays that were being written may be partly changed."
local HINT = "Type ? for help, and Ctrl-D to leave."
local WORDS_OF_OTHER_REPLS = { help = true, exit = true, quit = true }
local RED, GREEN, PLAIN = "\27[31m", "\27[32m", "\27[0m"

-- Kept here, so that io.output or a global named `io` cannot take the prompt away.
local stdin, stdout, stderr = io.stdin, io.stdout, io.stderr

local globals = package.loaded._G -- the user's: this module sees a copy
local terminal, colours
local inputs = {} -- the text of each, for quoting in errors

local function size()
  local width, height = terminal.size()
  return width or 100, height or 26
end

---@param given table the terminal's functions and properties
function repl.start(given)
  terminal = given
  colours = (os.getenv("NO_COLOR") or "") == "" and (os.getenv("TERM") or "dumb") ~= "dumb"
  globals.ts = require("tessera")
  if terminal.typed then stderr:write(("Tessera %s. ? for help, Ctrl-D to leave.\n"):format(terminal.version)) end
end

---Runs the code of -e, or else the file, and keeps its variables.
---@param code string?
---@param path string
function repl.run_script(code, path, ...)
  show.fit_to(size())
  if code then
    scope.run(code, "=(command line)", 1, ...)
  else
    local file <close> = assert(io.open(path))
    local text = assert(file:read("a")):gsub("^\xEF\xBB\xBF", ""):gsub("^#[^\n]*", "")
    scope.run(text, "@" .. path, 1, ...)
  end
  if select("#", ...) > 0 then require("tessera.params").finish() end
end

-- A line without its end; false after Ctrl-C, and nil at the end of input.
local function read_line(prompt)
  stdout:flush()
  if not terminal.editing then
    if terminal.typed then stderr:write(prompt, " ") end
    return stdin:read("l")
  end
  local text = terminal.read(colours and ("\1%s\1%s\1%s\1 "):format(GREEN, prompt, PLAIN) or prompt .. " ")
  return text and (text:gsub("\n$", ""))
end

-- Reads lines until their last statement is whole.
local function read_input()
  local prompt = ("ts[%d]>"):format(#inputs + 1)
  local text = read_line(prompt)
  while text do
    local pieces = statements.split(text)
    if #pieces == 0 or pieces[#pieces].kind ~= "unfinished" then return text, pieces end
    local more = read_line((" "):rep(#prompt - 3) .. "..>")
    if more == nil then return text, pieces end -- running it says what is missing
    text = more and text .. "\n" .. more
  end
  return text
end

local function print_help(name)
  local owner = require("tessera.repl.complete").value_of(name:match("^[%w_]*"))
  local metatable = debug.getmetatable(owner)
  stdout:write(require("tessera.help").text(name, (size()), metatable and rawget(metatable, "__name")), "\n")
end

local function print_results(quiet, ...)
  if ... ~= nil then globals.ans = ... end
  if not quiet and select("#", ...) > 0 then stdout:write(pretty.values(table.pack(...), size()), "\n") end
end

local function run_piece(piece, chunk_name)
  if piece.kind == "help" then return print_help(piece.text:match("%?%s*(%S*)")) end
  local word = piece.text:match("^%s*(%a+)%s*%(?%)?%s*$")
  if WORDS_OF_OTHER_REPLS[word] and scope.run("return " .. word, chunk_name, piece.line) == nil then
    return stdout:write(HINT, "\n")
  end
  local text = (piece.kind == "expression" and "return " or "") .. piece.text
  print_results(piece.text:find(";%s*$"), scope.run(text, chunk_name, piece.line))
end

---Reads one input and runs it. Returns false at the end of input.
---@return boolean
function repl.interact()
  local text, pieces = read_input()
  if not pieces or #pieces == 0 then return text ~= nil end
  inputs[#inputs + 1] = text
  if terminal.editing then terminal.remember((text:gsub("\n+$", ""))) end
  show.fit_to(size())
  for _, piece in ipairs(pieces) do
    run_piece(piece, ("=ts[%d]"):format(#inputs))
  end
  return true
end

-- The line that a message starts by naming, unless that is all of what was just typed.
local function quoted_line(message)
  local input, wanted = message:match("^ts%[(%d+)%]:(%d+):")
  local text, number = inputs[tonumber(input)], 0
  if not text or tonumber(input) == #inputs and not text:find("\n.") then return "" end
  for line in (text .. "\n"):gmatch("(.-)\n") do
    number = number + 1
    if number == tonumber(wanted) then return ("\n  %d | %s"):format(number, line:match("^%s*(.*)")) end
  end
  return ""
end

---@param message string
---@param interrupted boolean
function repl.report(message, interrupted)
  message = type(message) == "string" and message or "an error that has no text"
  local first, rest = message:match("^([^\n]*)(.*)")
  if colours and terminal.shows_errors then first = RED .. first .. PLAIN end
  stdout:flush()
  if interrupted and terminal.typed then stderr:write("\n") end -- after the terminal's ^C
  stderr:write(first, quoted_line(message), rest, "\n", interrupted and INTERRUPTED .. "\n" or "")
end

---@param text string the input before the cursor
---@return string? insertion
---@return string? listing
function repl.complete(text)
  return require("tessera.repl.complete").at_end(text, terminal.glob, size())
end

repl.salvage, repl.finish = scope.salvage, scope.close

return repl
