-- Local variables that outlive their line. Lua has no such thing, so an input is compiled as
--
--   local <earlier names>; return function(...) <input> ; keep { a = function() return a end } end
--
-- Its upvalues are joined to the earlier variables, and the closures hand back the new ones. They
-- are the very same variables, so functions and kernels that captured one see it change.
local scope = {}

local KEEP, NO_TAIL_CALL = "__tessera_keep", "__tessera_frame"
local FRAMES_BELOW_INPUT = 20
local NAME = "%f[%w_][%a_][%w_]*"

scope.keywords = {}
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat return then true
  until while]]):gmatch("%a+") do
  scope.keywords[word] = true
end

-- Each variable is the first upvalue of its `cell`.
---@type table<string, { cell: function, constant: boolean? }>
local variables = {}
local to_close = {}
---@type { chunk: function, text: string, skipped: integer, closes: table, constants: table }?
local running

local function cell_of(value)
  return function() return value end
end

---The names of the variables, with their values.
---@return table<string, { value: any }>
function scope.visible()
  local visible = {}
  for name, variable in pairs(variables) do
    visible[name] = { value = variable.cell() }
  end
  return visible
end

local function names_in(text)
  local names = {}
  for name in text:gmatch(NAME) do
    names[name] = not scope.keywords[name] and name ~= "_ENV" or nil
  end
  return names
end

-- Whether the text ends between two statements of the main chunk: not in a block, comment or string.
local function ends_at_top_level(text)
  return load(text, "", "t") and not load(text .. " ?", "", "t")
end

-- A <close> variable would be closed at the end of its line. It becomes a constant until the REPL ends.
local function postpone_closing(text)
  local closes = {}
  local changed = text:gsub("(" .. NAME .. ")()%s*<%s*close%s*>", function(name, after)
    if not ends_at_top_level(text:sub(1, after - 1)) then return nil end
    closes[name] = true
    return name .. " <const>"
  end)
  return changed, closes
end

-- The text before and from the main chunk's own `return`.
local function split_at_return(text)
  if load(text .. "\n;do end", "", "t") then return text, "" end
  local starts = {}
  for start in text:gmatch("()%f[%w_]return%f[^%w_]") do
    starts[#starts + 1] = start
  end
  for i = #starts, 1, -1 do
    local body = text:sub(1, starts[i] - 1)
    if ends_at_top_level(body) then return body, text:sub(starts[i]) end
  end
  return text, ""
end

local function constants_in(body)
  local constants = {}
  for name in body:gmatch("(" .. NAME .. ")%s*<%s*const%s*>") do
    constants[name] = not load(("%s\n;%s = nil"):format(body, name), "", "t")
  end
  return constants
end

local function declare(input, name, cell)
  variables[name] = { cell = cell, constant = input.constants[name] }
  if input.closes[name] and cell() then to_close[#to_close + 1] = cell() end
end

local function keep(cells)
  for name, cell in pairs(cells) do
    local upvalue, earlier = debug.getupvalue(cell, 1), variables[name]
    if upvalue == nil then -- a constant that the compiler folded
      declare(running, name, cell_of(cell()))
    elseif upvalue == name and not (earlier and debug.upvalueid(earlier.cell, 1) == debug.upvalueid(cell, 1)) then
      declare(running, name, cell)
    end
  end
  running = nil
end

local function wrapped(body, ending, names)
  local earlier, cells = {}, {}
  for name in pairs(names) do
    local variable = variables[name]
    earlier[#earlier + 1] = variable and ("local %s%s = ...;"):format(name, variable.constant and " <const>" or "")
    cells[#cells + 1] = ("%s = function() return %s end"):format(name, name)
  end
  local keeping = body:find("local") and (" ;%s { %s };"):format(KEEP, table.concat(cells, ",")) or ""
  -- All on the input's own lines, so that errors give the right ones.
  return ("local %s = ...; %s return function(...) local %s <close> = nil; %s%s%s%s\nend"):format(
    KEEP, table.concat(earlier), NO_TAIL_CALL, body, ending == "" and "\n" or "", keeping, ending)
end

local function join_earlier(chunk)
  for index = 1, debug.getinfo(chunk, "u").nups do
    local variable = variables[debug.getupvalue(chunk, index)]
    if variable then debug.upvaluejoin(chunk, index, variable.cell, 1) end
  end
end

---Runs source text among the variables so far, and returns what it returns.
---@param text string
---@param chunk_name string
---@param first_line integer
---@return any ...
function scope.run(text, chunk_name, first_line, ...)
  local above = ("\n"):rep(first_line - 1)
  if not load(text, chunk_name, "t") then error(select(2, load(above .. text, chunk_name, "t")), 0) end
  local changed, closes = postpone_closing(text)
  local body, ending = split_at_return(changed)
  local maker, refusal = load(above .. wrapped(body, ending, names_in(text)), chunk_name, "t")
  if not maker then error(refusal, 0) end
  local chunk = maker(keep)
  join_earlier(chunk)
  running = { chunk = chunk, text = text, skipped = #above, closes = closes, constants = constants_in(body) }
  return chunk(...)
end

-- The chunk's level, as the caller counts. It lies near the bottom of a stack that may have overflowed.
local function level_of(chunk)
  local depth, step = 1, 1 << 20
  while step > 0 do
    depth, step = debug.getinfo(depth + step, "") and depth + step or depth, step // 2
  end
  for level = depth, math.max(2, depth - FRAMES_BELOW_INPUT), -1 do
    if debug.getinfo(level, "f").func == chunk then return level - 1 end
  end
end

-- A variable of a block must not replace an outer one, and only the source tells them apart.
local function top_level_names(text, last_line)
  local names, line, counted = {}, 1, 1
  for start, declared in text:gmatch("()%f[%w_]local%s()") do
    line, counted = line + select(2, text:sub(counted, start):gsub("\n", "")), start
    if line > last_line then break end
    if ends_at_top_level(text:sub(1, start - 1)) then
      local list = text:match("^%s*function%s+([%w_]+)", declared) or text:match("^[%w_%s,<>]*", declared)
      for name in list:gmatch(NAME) do
        names[name] = (names[name] or 0) + 1
      end
    end
  end
  return names
end

---For a message handler: keeps the values of the variables that the failing input had declared.
function scope.salvage()
  local input = running
  running = nil
  local level = input and level_of(input.chunk)
  if not input or not level then return end
  local expected = top_level_names(input.text, debug.getinfo(level, "l").currentline - input.skipped)
  for index = 1, math.maxinteger do
    local name, value = debug.getlocal(level, index)
    if not name then return end
    if (expected[name] or 0) > 0 then
      expected[name] = expected[name] - 1
      declare(input, name, cell_of(value))
    end
  end
end

---Closes the <close> variables, the latest first.
function scope.close()
  local value = table.remove(to_close)
  if value == nil then return end
  local _ <close> = setmetatable({}, { __close = scope.close }) -- the rest, even if this one fails
  local _ <close> = value
end

return scope
