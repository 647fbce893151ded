-- Inner loops that jump through memory while neighbouring iterations read neighbouring elements, as
-- `for j` does in a[i][j]. A strip of iterations then goes through each pass together: the loop moves
-- outside, and the stretches of code between such loops become vector loops over the strip. Each
-- iteration still does the same things in the same order.
local append = require("tessera.tables").append
local values = require("tessera.kernel.values")

local lockstep = {}

-- Several passes at a time keep the running values in registers, and several streams in flight.
local PASSES_AT_ONCE = 4
local NARROWEST, WIDTH = 4, 256
local FEWEST_PASSES, MOST_LINES, MOST_UNROLLED_LINES, MOST_KEPT = 16, 2000, 80, 32

local function coefficient(form, test)
  for _, term in ipairs(form or {}) do
    if test(term[1]) then return term[2] end
  end
end

local function is_unit(factor) return factor and (factor.constant == 1 or factor.constant == -1) end

local function is_first_index(symbol) return symbol.id == 1 end

local function is_loop(symbol) return symbol.kind == "loop" end

-- Whether the access steps to a neighbouring element with one symbol, and further with the other.
local function steps(access, near, far)
  local unit_axis, jumps = access.array.unit_axis, false
  if not is_unit(coefficient(access.forms[unit_axis], near)) then return false end
  for axis = 1, #access.array.extents do
    local factor = coefficient(access.forms[axis], far)
    jumps = jumps or factor and not (axis == unit_axis and is_unit(factor))
  end
  return jumps
end

---Whether the loop that has just been compiled reads better across iterations than along itself.
function lockstep.suits(P, loop)
  local function is_own(symbol) return symbol == loop.symbol end
  local suits = false
  for at = loop.trace.first_access, #P.accesses do
    local access, moves = P.accesses[at], false
    if steps(access, is_own, is_first_index) then return false end
    for axis = 1, #access.array.extents do
      moves = moves or coefficient(access.forms[axis], is_own)
    end
    suits = suits or moves and steps(access, is_first_index, is_loop)
  end
  return suits
end

---Marks the loop that has just been compiled, whose bounds are the same in every iteration, if it or
---one within it should move outside. The C compiler unrolls a short one.
function lockstep.mark(P, loop, counter, last)
  local trace, statements = loop.trace, P.statements
  local is_short = loop.passes and loop.passes < FEWEST_PASSES
  local wanted = not is_short and lockstep.suits(P, loop)
  for at = trace.first, trace.last do
    wanted = wanted or type(statements[at]) == "table" and statements[at].counter
  end
  if not wanted then return end
  local opening = loop.opening
  opening.counter, opening.last = counter.code, last.code
  opening.exit, opening.back = trace.exit.hole, trace.back.hole
  statements[trace.last] = { statements[trace.last], { ends_pass_of = opening } }
end

-- The lines at which the pass, and then the whole, of the loop that opens at `first` end.
local function ends_of(lines, first)
  local depth, pass_end = 0, nil
  for at = first, #lines do
    local mark = type(lines[at]) == "table" and lines[at] or {}
    depth = depth + (mark.opens_loop and 1 or mark.closes_loop and -1 or 0)
    pass_end = mark.ends_pass_of == lines[first] and at or pass_end
    if depth == 0 then return pass_end, at end
  end
end

-- Whether every iteration reaches the loop, and leaves it only after its last pass.
local function is_unavoidable(lines, first, last, opening, pass_end, closing)
  local zones, braces = {}, 0
  for at = first, last do
    local line, zone = lines[at], at < opening and 1 or at < pass_end and 2 or at > closing and 3
    if zone and type(line) == "string" then
      for label in line:gmatch("%f[%w_]L%d+") do
        if (zones[label] or zone) ~= zone then return false end
        zones[label] = zone
      end
      if zone == 1 then braces = braces + (line:sub(-1) == "{" and 1 or line:sub(1, 1) == "}" and -1 or 0) end
    end
  end
  local exit = lines[opening].exit
  return braces == 0 and #exit == 1 and lines[closing + 1] == exit[1]:gsub("^goto (L%d+);", "%1:;")
end

-- A list of stretches, which are lists of lines, with loops between them. A loop's last stretch has the
-- `moves` that prepare the next pass: all of the edge that leads back but its jump.
local function parse(lines, first, last, stretches)
  local parts, at = {}, first
  local function begin_stretch()
    parts[#parts + 1] = {}
    stretches[#stretches + 1] = parts[#parts]
  end
  begin_stretch()
  while at <= last do
    local mark, pass_end, closing = type(lines[at]) == "table" and lines[at] or {}, nil, at
    if mark.opens_loop then
      pass_end, closing = ends_of(lines, at)
    end
    if pass_end and is_unavoidable(lines, first, last, at, pass_end, closing) then
      local body = parse(lines, at + 2, pass_end - 1, stretches)
      body[#body].moves = table.move(mark.back, 1, #mark.back - 1, 1, {})
      parts[#parts + 1] = { body = body, counter = mark.counter, last = mark.last }
      table.insert(stretches.counters, mark.counter)
      begin_stretch()
    else
      parts[#parts].has_loops = parts[#parts].has_loops or mark.opens_loop
      for k = at, closing do
        parts[#parts][#parts[#parts] + 1] = type(lines[k]) == "string" and lines[k] or nil
      end
    end
    at = closing + 1
  end
  return parts
end

local function names_in(text) return text:gmatch("%f[%w_]v%d+") end

local function text_of(stretch) return table.concat(append(append({}, stretch), stretch.moves or {}), "\n") end

-- Integers that follow from the indices and the counters are worked out again in each stretch, so that
-- the C compiler still sees neighbouring addresses. Each has the list of lines that does so.
local function find_recipes(P, lines, counters)
  local is_pure, recipes = {}, {}
  for _, v in ipairs(P.variables) do
    is_pure[v.code] = v.template and v.kind == "integer"
  end
  for _, name in ipairs(counters) do
    recipes[name] = { is_counter = true, line = ("%s = pass_%s;"):format(name, name) }
  end
  for _, line in ipairs(lines) do
    local name, expression = (type(line) == "string" and line or ""):match("^(v%d+) = (.*)")
    local recipe = is_pure[name] and { line = line } or nil
    for operand in names_in(recipe and expression or "") do
      recipe = recipe and recipes[operand] and append(recipe, { operand })
    end
    if recipe then recipes[name] = recipe end
  end
  return recipes
end

---The plan for running the fast version's flattened lines in lockstep, or nil if no loop would move.
function lockstep.plan(P, lines)
  if #lines > MOST_LINES then return nil end
  local stretches = { counters = {} }
  local parts = parse(lines, 1, #lines, stretches)
  if #parts == 1 then return nil end
  local recipes, first_user, is_kept, kept = find_recipes(P, lines, stretches.counters), {}, {}, {}
  for _, stretch in ipairs(stretches) do
    for name in names_in(text_of(stretch)) do
      first_user[name] = first_user[name] or stretch
      is_kept[name] = first_user[name] ~= stretch and not recipes[name]
    end
  end
  for _, v in ipairs(P.variables) do
    kept[#kept + 1] = is_kept[v.code] and v or nil
  end
  if #kept > MOST_KEPT then return nil end
  return { parts = parts, counters = stretches.counters, recipes = recipes, first_user = first_user, kept = kept }
end

local function recomputed(plan, stretch)
  local lines, seen = {}, {}
  local function add(name)
    local recipe = plan.recipes[name]
    if not recipe or seen[name] or plan.first_user[name] == stretch and not recipe.is_counter then return end
    seen[name] = true
    for _, operand in ipairs(recipe) do
      add(operand)
    end
    lines[#lines + 1] = recipe.line
  end
  for name in names_in(text_of(stretch)) do
    add(name)
  end
  return lines
end

-- The vector loop around a stretch's `work`, which saves the kept variables that `outputs` assigns.
local function over_strip(plan, stretch, work, outputs)
  local pragma = stretch == plan.parts[#plan.parts] and plan.last_pragma or plan.pragma
  local lines, saves = { pragma, "for (i64 item = 0; item < width; item++) {", "const i64 t1 = first + item;" }, {}
  append(lines, plan.declarations)
  for _, v in ipairs(plan.kept) do
    local name = "%f[%w_]" .. v.code
    if plan.first_user[v.code] ~= stretch and text_of(stretch):find(name .. "%f[^%w_]") then
      lines[#lines + 1] = ("%s = kept_%s[item];"):format(v.code, v.code)
    end
    saves[#saves + 1] = outputs:find(name .. " = ") and ("kept_%s[item] = %s;"):format(v.code, v.code) or nil
  end
  return append(append(append(lines, work), saves), { "}" })
end

-- All but the last few passes of a loop whose body is one stretch.
local function several_passes(plan, loop, pass)
  local stretch = loop.body[1]
  local work = { "TS_UNROLL", ("for (i64 ahead = 0; ahead < %d; ahead++) {"):format(PASSES_AT_ONCE) }
  for _, line in ipairs(append(append(recomputed(plan, stretch), stretch), stretch.moves)) do
    work[#work + 1] = line:gsub("%f[%w_]L%d+", "%0_ahead"):gsub(pass .. ";", pass .. " + ahead;")
  end
  local lines = { ("for (; %s - %s >= %d; %s += %d) {"):format(loop.last, pass, PASSES_AT_ONCE, pass, PASSES_AT_ONCE) }
  return append(append(lines, over_strip(plan, stretch, append(work, { "}" }), table.concat(stretch.moves))), { "}" })
end

-- What follows a loop may use the values that its last pass began with, so that one moves nothing.
local function write(plan, parts, goes_on, lines)
  for _, part in ipairs(parts) do
    if part.body then
      local pass, first = "pass_" .. part.counter, part.body[1]
      lines[#lines + 1] = pass .. " = 0;"
      if #part.body == 1 and not first.has_loops and #first <= MOST_UNROLLED_LINES then
        append(lines, several_passes(plan, part, pass))
      end
      lines[#lines + 1] = ("for (;; %s++) {"):format(pass)
      write(plan, part.body, ("%s != %s"):format(pass, part.last), lines)
      append(lines, { ("if (%s == %s) break;"):format(pass, part.last), "}" })
    else
      local work = append(recomputed(plan, part), part)
      if part.moves then append(append(append(work, { ("if (%s) {"):format(goes_on) }), part.moves), { "}" }) end
      append(lines, over_strip(plan, part, work, text_of(part)))
    end
  end
  return lines
end

---The loop along the launch's first dimension. Only the last stretch adds to a reduction's totals.
---`alone` is the plain loop, for too few iterations to fill a vector.
function lockstep.loop(plan, declarations, pragma, last_pragma, alone)
  plan.declarations, plan.pragma, plan.last_pragma = declarations, pragma, last_pragma
  local lines = { ("if (end1 - box[0] < %d) {"):format(NARROWEST) }
  for _, line in ipairs(alone) do
    lines[#lines + 1] = line:gsub("%f[%w_]L%d+", "%0_alone")
  end
  append(lines, {
    ("} else for (i64 first = box[0]; first < end1; first += %d) {"):format(WIDTH),
    ("const i64 width = ts_least(%d, end1 - first);"):format(WIDTH),
  })
  for _, v in ipairs(plan.kept) do
    lines[#lines + 1] = ("_Alignas(64) %s kept_%s[%d];"):format(values.C_TYPES[v.kind], v.code, WIDTH)
  end
  for _, counter in ipairs(plan.counters) do
    lines[#lines + 1] = ("i64 pass_%s = 0;"):format(counter)
  end
  return append(write(plan, plan.parts, nil, lines), { "}" })
end

return lockstep
