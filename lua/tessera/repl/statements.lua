-- Tells expressions from statements, and cuts typed or pasted lines into pieces that can run.
local statements = {}

-- The line end makes an unclosed quote an error, and not a reason to wait.
local function try(text)
  local chunk, problem = load(text .. "\n", "", "t")
  return chunk ~= nil, problem ~= nil and problem:sub(-#"<eof>") == "<eof>"
end

---@param text string
---@return "help"|"expression"|"statement"|"unfinished"|"wrong"
function statements.kind(text)
  if text:find("^%s*%?") then return "help" end
  local is_expression, might_be_expression = try("return " .. text)
  if is_expression then return "expression" end
  local is_statement, might_be_statement = try(text)
  if is_statement then return "statement" end
  return (might_be_expression or might_be_statement) and "unfinished" or "wrong"
end

local function indentation(line) return #line:match("^%s*") end

local function is_blank(line)
  return not line:find("%S") or line:find("^%s*%-%-") and not line:find("^%s*%-%-%[=*%[")
end

-- Whether the line carries on a statement that could have ended before it, as `.. "text"` does.
local function carries_on(line, margin)
  local word = line:match("^%s*([%a_][%w_]*)")
  if word then return word == "and" or word == "or" end
  if line:find("^%s*%-%-") or line:find("^%s*%.%d") or line:find("^%s*::") then return false end
  return line:find("^%s*[+*/%%^&|<>=.:,]")
    or line:find("^%s*~=")
    or indentation(line) > margin and line:find("^%s*[-~({]")
end

local function next_code(lines, after)
  for i = after + 1, #lines do
    if not is_blank(lines[i]) then return i end
  end
end

-- The piece that starts at lines[first]: its last line and its kind.
local function piece_from(lines, first)
  local margin, last = indentation(lines[first]), first
  while true do
    local kind, following = statements.kind(table.concat(lines, "\n", first, last)), next_code(lines, last)
    if kind == "unfinished" and last < #lines then
      -- An indented body is passed over unparsed, which keeps a long paste's cost linear.
      repeat
        last = last + 1
      until last == #lines or indentation(lines[last]) <= margin and lines[last]:find("%S")
    elseif kind ~= "help" and kind ~= "wrong" and following and carries_on(lines[following], margin) then
      last = following
    else
      return last, kind
    end
  end
end

---@param text string
---@return { text: string, line: integer, kind: string }[]
function statements.split(text)
  local lines, pieces = {}, {}
  for line in (text .. "\n"):gmatch("(.-)\r?\n") do
    lines[#lines + 1] = line
  end
  local first = next_code(lines, lines[1]:find("^#!") and 1 or 0)
  while first do
    local last, kind = piece_from(lines, first)
    pieces[#pieces + 1] = { text = table.concat(lines, "\n", first, last), line = first, kind = kind }
    first = next_code(lines, last)
  end
  return pieces
end

return statements
