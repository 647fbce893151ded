-- A simulation's settings and terms, as the C text that goes before kernels/mesh*.inc.
local inline = require("tessera.kernel.inline")

local text = {}

local LIMITERS = { mc = 0, minmod = 1, constant = 2 }

local Terms = {}
Terms.__index = Terms

-- A term that is not given does nothing; the schemes leave it out where that matters.
function Terms:add(name, f, parameters, results, what)
  self.list[#self.list + 1] =
    { name = "term_" .. name, f = f, parameters = parameters, results = results, what = what or ("'%s'"):format(name) }
  if not f then self.absent[#self.absent + 1] = table.remove(self.list).name end
end

-- A term whose first argument in C chooses among versions: `version(n)` gives add's later arguments.
function Terms:add_choice(name, count, version)
  local branches = {}
  for n = 1, count do
    self:add(("%s_%d"):format(name, n), version(n))
    branches[n] = ("(n) == %d ? term_%s_%d(slots, fault, __VA_ARGS__) : "):format(n - 1, name, n)
  end
  self.lines[#self.lines + 1] = ("#define term_%s(slots, fault, n, ...) (%s0)"):format(name, table.concat(branches))
end

local function nothing() end

local function add_equations(terms, s, list, out, where)
  local e, q = s.equations, list("q")
  local function along_axes(name, f, parameters, results)
    terms:add_choice(name, s.dimension, function(axis)
      local all = { table.unpack(parameters) }
      all[#all + 1], all[#all + 2] = { constant = axis }, where
      return f, all, results, ("'%s'"):format(name)
    end)
  end
  along_axes("flux", e.flux or nothing, { out, q })
  along_axes("max_speed", e.max_speed, { q }, 1)
  along_axes("nonconservative", e.nonconservative, { out, q, list("dq") })
  along_axes("riemann", s.volumes and e.riemann or nil, { out, list("left"), list("right") })
  terms:add("source", e.source, { out, q, where })
  terms:add("primitive", s.volumes and e.primitive or nil, { out, q })
  terms:add("conserved", s.volumes and e.conserved or nil, { out, q })
  terms:add_choice("derived", #s.quantities - s.fields, function(n)
    local name = s.quantities[s.fields + n]
    return e.derived[name], { q }, 1, ("'%s'"):format(name)
  end)
end

local function list_terms(s)
  local terms = setmetatable({ list = {}, absent = {}, lines = {} }, Terms)
  local function list(name) return { name, shape = { s.fields } } end
  local out = { "out", shape = { s.fields }, written = true }
  local where = { "where", shape = { 1 + s.dimension }, spread = true }
  add_equations(terms, s, list, out, where)
  terms:add("initial", s.initial, { out, { "place", shape = { s.dimension }, spread = true } })
  terms:add_choice(
    "boundary",
    #s.sides,
    function(side)
      return type(s.sides[side]) == "function" and s.sides[side] or nil, { out, list("q"), where }, nil, "a boundary"
    end
  )
  local criterion = s.refine
  if s.gradient then
    terms:add("above", require("tessera.amr.equations.support").reader(criterion, "above"), {}, 1)
  elseif s.levels > 1 then
    terms:add("refine", criterion, { list("q"), where }, 1)
  end
  return terms
end

local function has_sign(s, sign)
  local tests = { "0" }
  for number = 1, #s.quantities do
    tests[#tests + 1] = s.signs[number] == sign and ("(n) == %d"):format(number - 1) or nil
  end
  return ("(%s)"):format(table.concat(tests, " || "))
end

local function settings(s, compiled)
  local e = s.equations
  return {
    QUANTITIES = #s.quantities,
    LIMITER = LIMITERS[s.limiter],
    LANES = compiled.has_side_effects and 1 or 8,
    CAN_FAULT = compiled.text:find("TS_STOP", 1, true) or compiled.text:find("TS_POLL", 1, true) or false,
    HAS_FLUX = e.flux ~= nil,
    HAS_SOURCE = e.source ~= nil,
    HAS_NONCONSERVATIVE = e.nonconservative ~= nil,
    HAS_RIEMANN = e.riemann ~= nil,
    HAS_PRIMITIVE = e.primitive ~= nil,
    ["IS_POSITIVE(n)"] = has_sign(s, "positive"),
    ["IS_NONNEGATIVE(n)"] = has_sign(s, "nonnegative"),
    GRADIENT_OF = s.gradient and s.gradient - 1,
    GRADIENT_IS_RELATIVE = s.signs[s.gradient or 0] == "positive",
  }
end

---@param s table a checked setup
---@return string text
---@return table compiled for tessera.kernel.inline.bind
function text.of(s)
  local terms = list_terms(s)
  local compiled, lines = inline.compile(terms.list), {}
  local defined = settings(s, compiled)
  defined.CAN_FAULT = defined.CAN_FAULT and true
  for name, value in pairs(defined) do
    lines[#lines + 1] = ("#define %s %s"):format(name, value == true and 1 or value or 0)
  end
  table.sort(lines)
  for _, name in ipairs(terms.absent) do
    lines[#lines + 1] = ("#define %s(...) 0"):format(name)
  end
  return ("%s\n%s\n%s\n"):format(table.concat(lines, "\n"), compiled.text, table.concat(terms.lines, "\n")), compiled
end

return text
