-- The help of the REPL, and the manual's reference. Both come from the other files in this folder,
-- which hold plain data and are found without being listed anywhere:
--
--   return {
--     title = "Frames", page = "frames.md",   -- a heading, and the page of docs/ that says more
--     {
--       usage = "ts.names(d)",                -- or a list of calls; a method is "fit:predict(targets)"
--       text = "The columns' names, in order.",
--       example = [[print(ts.names(ts.frame { x = { 1 } })[1])]],
--     },
--     { each = "sin cos", usage = "ts.NAME(x)", text = "...", example = "print(ts.NAME(1))" },
--   }
--
-- An entry is about the names that its usage calls. With `each`, NAME stands for each word in turn.
-- The word before a method's colon is part of the object's __name, in lower case.
--
-- The specs run every example alone, in an empty folder, with `ts` set. A method's example keeps
-- the object in a top-level local named as in the usage. After a change, run `make reference`.
local check = require("tessera.check")

local help = {}

local PAGE_WIDTH = 120

local function usages(entry) return type(entry.usage) == "table" and entry.usage or { entry.usage } end

---The files of entries, in the order of their titles.
---@return table[]
function help.sections()
  local sections = {}
  for module in pairs(package.preload) do
    if module:find("^tessera%.help%.") then sections[#sections + 1] = require(module) end
  end
  table.sort(sections, function(a, b) return a.title < b.title end)
  return sections
end

local function add_topics(topics, section, entry, word)
  local usage = table.concat(usages(entry), "\n"):gsub("NAME", word)
  local example = entry.example:gsub("NAME", word):gsub("%s+$", "")
  local topic = { usage = usage, text = entry.text, example = example, section = section }
  for line in usage:gmatch("[^\n]+") do
    topics[line:match("^[%w_.:]+"):gsub(":", ".")] = topic
  end
end

---Every documented name, such as "ts.geo.model" or "fit.predict", with its entry.
---@return table<string, { usage: string, text: string, example: string, section: table }>
function help.topics()
  local topics = {}
  for _, section in ipairs(help.sections()) do
    for _, entry in ipairs(section) do
      for word in (entry.each or "NAME"):gmatch("%S+") do
        add_topics(topics, section, entry, word)
      end
    end
  end
  return topics
end

local function wrap(text, width, indent)
  local lines = {}
  for word in text:gmatch("%S+") do
    local last = lines[#lines]
    if last and #last + 1 + #word <= width then
      lines[#lines] = last .. " " .. word
    else
      lines[#lines + 1] = indent .. word
    end
  end
  return table.concat(lines, "\n")
end

local function indented(text) return "  " .. text:gsub("\n", "\n  ") end

local function topic_text(topic, width)
  return ("%s\n\n%s\n\nExample:\n%s\n\nMore in the manual: %s"):format(
    topic.usage,
    wrap(topic.text, width, "  "),
    indented(topic.example),
    topic.section.page
  )
end

local function overview(topics, width)
  local parts = { wrap("?NAME explains a name, as in ?ts.geo.model or ?fit.predict.", width, "") }
  for _, section in ipairs(help.sections()) do
    local names = {}
    for _, name in ipairs(check.sorted_keys(topics)) do
      if topics[name].section == section then names[#names + 1] = name end
    end
    parts[#parts + 1] = section.title .. "\n" .. wrap(table.concat(names, " "), width, "  ")
  end
  return table.concat(parts, "\n\n")
end

local function filter(names, keep)
  local kept = {}
  for _, name in ipairs(names) do
    if keep(name) then kept[#kept + 1] = name end
  end
  return kept
end

-- "model" and "m.predict" find the names that end alike; `kind` then picks among the objects.
local function ending_alike(names, name, kind)
  local last = name:match("[^.]*$")
  local alike = filter(names, function(other) return other:match("[^.]*$") == last end)
  local own = filter(alike, function(other) return kind:lower():find(other:match("^[^.]*"), 1, true) end)
  return #own > 0 and own or alike
end

---Help on a name, a module or an object's methods; on "", an overview.
---@param name string
---@param width integer
---@param kind string? the __name of the variable that `name` starts with
---@return string
function help.text(name, width, kind)
  local topics = help.topics()
  name = name:gsub("[%s({].*", ""):gsub(":", "."):gsub("%.$", "")
  if name == "" or name == "ts" then return overview(topics, width) end
  local names = check.sorted_keys(topics)
  local members = filter(names, function(other)
    local owner = other:match("^(.*)%.") or other
    return owner == name
      or owner == "ts." .. name
      or (kind and not name:find("%.") and kind:lower():find(owner, 1, true))
  end)
  local parts = {}
  local is_module = #members > 0 and name:find("^ts%.")
  for i, found in ipairs(topics[name] and { name } or is_module and {} or ending_alike(names, name, kind or "")) do
    parts[i] = topic_text(topics[found], width)
  end
  if #members > 0 then parts[#parts + 1] = "Members:\n" .. wrap(table.concat(members, " "), width, "  ") end
  if #parts > 0 then return table.concat(parts, "\n\n") end
  return ("No help on '%s'; did you mean '%s'?"):format(name, check.nearest(name, names))
end

local function entry_markdown(entry)
  local calls, first = {}, entry.each and entry.each:match("%S+") or "NAME"
  for word in (entry.each or "NAME"):gmatch("%S+") do
    for _, usage in ipairs(usages(entry)) do
      calls[#calls + 1] = ("`%s`"):format(usage:gsub("NAME", word))
    end
  end
  local example = entry.example:gsub("NAME", first):gsub("%s+$", "")
  return ("### %s\n\n%s\n\n```lua\n%s\n```"):format(
    table.concat(calls, ", "),
    wrap(entry.text, PAGE_WIDTH, ""),
    example
  )
end

---The text of docs/reference.md.
---@return string
function help.reference()
  local parts = {
    "# Reference",
    "Every public name, as `?NAME` shows it in the [REPL](repl.md).",
    "`make reference` writes this page from the files in `lua/tessera/help/`.",
  }
  for _, section in ipairs(help.sections()) do
    parts[#parts + 1] = ("## %s\n\nMore in [%s](%s)."):format(section.title, section.page, section.page)
    for _, entry in ipairs(section) do
      parts[#parts + 1] = entry_markdown(entry)
    end
  end
  return table.concat(parts, "\n\n") .. "\n"
end

return help
