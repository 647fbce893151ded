-- What the launcher needs to know of a compiled kernel, packed as the rows of 64-bit integers that
-- src/parallel/plan.h and src/bind/kernel_guards.h declare. Rows are numbered from 0, and -1 is none.
local forms = require("tessera.kernel.forms")
local windows = require("tessera.kernel.windows")

local plan = {}

local function numbered(names)
  local numbers = {}
  for position, name in ipairs(names) do
    numbers[name] = position - 1
  end
  return numbers
end

local SYMBOLS = numbered({ "index", "loop", "quotient", "shifted", "remainder", "min", "max" })
local MODES = numbered({ "read", "write", "atomic", "sum" })
local STEPS = numbered({ "argument", "upvalue", "field", "length", "extent", "size" })
local CLASSES = numbered({ "constant", "integer", "float", "complex", "array", "function", "table" })
local KINDS = numbered({ "integer", "float", "boolean", "complex" })
local MOST_RANK, MOST_DIMENSIONS, SCALAR_SLOWNESS = 8, 6, 5

local Builder = {}
Builder.__index = Builder

-- Adds a row, or with a key finds the one that it has, and returns its number.
function Builder:row(list, key, ...)
  local rows = self.rows[list]
  if key and rows[key] then return rows[key], false end
  rows[#rows + 1] = string.pack(("=j"):rep(select("#", ...)), ...)
  if key then rows[key] = #rows - 1 end
  return #rows - 1, true
end

function Builder:number(v)
  if not v then return -1 end
  local number, is_new = self:row("numbers", v.code, v.constant == true and 1 or v.constant or 0)
  if is_new then self.numbers[number + 1] = v end
  return number
end

function Builder:form(form)
  if not form then return -1 end
  local number, is_new = self:row("forms", forms.key(form), self:number(form.constant), #self.rows.terms, #form)
  for _, term in ipairs(is_new and form or {}) do
    self:row("terms", nil, term[1].id - 1, self:number(term[2]))
  end
  return number
end

function Builder:keyed_row(list, ...) return self:row(list, table.concat({ ... }, " "), ...) end

function Builder:accesses(checked)
  local kept = {}
  windows.find_feeds(checked)
  for _, access in ipairs(checked.accesses) do
    local axes = {}
    for axis = 1, MOST_RANK do
      axes[axis] = self:form(access.forms[axis])
    end
    for d = 1, MOST_DIMENSIONS do
      axes[MOST_RANK + d] = self:number(access.fixed[d])
    end
    axes[#axes + 1] = self:number(access.reached)
    local fed = access.feeds
    axes[#axes + 1] = fed and fed.array.id - 1 or -1
    axes[#axes + 1] = self:form(fed and fed.forms[#fed.indices])
    local _, is_new = self:keyed_row("accesses", access.array.id - 1, MODES[access.mode], table.unpack(axes))
    kept[#kept + 1] = is_new and access or nil
  end
  return kept
end

-- Row 0 is the kernel's body, and the others its loops.
function Builder:costs(fast, vectorised)
  local costs = { [0] = 1 }
  for _, entry in ipairs(fast.costs) do
    local id = entry[1] and entry[1].id or 0
    costs[id] = (costs[id] or 0) + entry[2] * (vectorised and 1 or SCALAR_SLOWNESS)
  end
  self:row("loops", nil, -1, -1, costs[0])
  for id, loop in ipairs(fast.loops) do
    self:row(
      "loops",
      nil,
      loop.parent and loop.parent.id or 0,
      loop.symbol and loop.symbol.id - 1 or -1,
      costs[id] or 0
    )
  end
end

function Builder:guards(unit)
  local objects = {}
  for i, input in ipairs(unit.inputs) do
    local key = math.type(input.key) == "integer" and input.key or 0
    local parent = (input.parent.id or 0) - 1
    self:row("guards", nil, parent, STEPS[input.step], key, CLASSES[input.class], input.slot or -1, input.layout or 0)
    objects[2 * i - 1] = input.key
    if input.class == "constant" then objects[2 * i] = input.value end
    if input.class == "function" then objects[2 * i] = string.dump(input.value, true) end
  end
  return objects
end

-- Whether the first index steps along a later axis while the second steps along the first, as in a
-- transpose.
local function runs_crosswise(accesses)
  for _, access in ipairs(accesses) do
    local first, second = access.forms[1], access.forms[2]
    if first and second and #first == 1 and #second == 1 and first[1][1].id == 2 and second[1][1].id == 1 then
      return true
    end
  end
  return false
end

local LISTS =
  { "numbers", "terms", "forms", "symbols", "assumptions", "accesses", "loops", "arrays", "guards", "totals" }

---@return table plan
---@return table[] numbers the uniform values that the plan's numbers stand for
---@return table[] accesses the checked version's, as the plan numbers them
function plan.build(unit, checked, fast, vectorised)
  local b = setmetatable({ rows = {}, numbers = {} }, Builder)
  for _, list in ipairs(LISTS) do
    b.rows[list] = {}
  end
  for _, s in ipairs(unit.symbols) do
    b:row("symbols", nil, SYMBOLS[s.kind], b:form(s.a), b:form(s.b), b:number(s.m))
  end
  for _, a in ipairs(fast.assumptions) do
    b:keyed_row("assumptions", b:form(a.form), b:number(a.low), b:number(a.high), a.guessed and 1 or 0)
  end
  local accesses, modes = b:accesses(checked), {}
  for _, access in ipairs(accesses) do
    modes[access.array] = (modes[access.array] or 0) | 1 << MODES[access.mode]
  end
  for _, array in ipairs(unit.arrays) do
    b:row("arrays", nil, array.input.id - 1, array.input.slot, modes[array] or 0, array.split and 1 or 0)
  end
  for _, total in ipairs(unit.totals or {}) do
    b:row("totals", nil, KINDS[total.kind], total.op and total.op.extreme or 0)
  end
  b:costs(fast, vectorised)
  ---@type table<string, any>
  local out = { objects = b:guards(unit), slots = unit.slots, irregular = fast:has("irregular") }
  out.crosswise = runs_crosswise(accesses)
  out.by_function = unit.totals and not unit.totals[1].op
  out.in_sequence = unit.totals and unit.totals.in_sequence
  for _, list in ipairs(LISTS) do
    out[list] = table.concat(b.rows[list])
  end
  return out, b.numbers, accesses
end

return plan
