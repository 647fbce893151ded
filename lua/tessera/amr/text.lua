-- A simulation's settings and terms, as the C text that goes before kernels/mesh*.inc.
local inline = require("tessera.kernel.inline")
local list_of = require("tessera.tables").list_of
local support = require("tessera.amr.equations.support")

local text = {}

local LIMITERS = { mc = 0, minmod = 1, constant = 2 }
local FINEST = 1000 -- beyond any mesh's last level

local Terms = {}
Terms.__index = Terms

-- A term that is not given does nothing; the schemes leave it out where that matters.
function Terms:add(name, f, parameters, results, what)
  local term =
    { name = "term_" .. name, f = f, parameters = parameters, results = results, what = what or ("'%s'"):format(name) }
  table.insert(f and self.list or self.absent, term)
  return term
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

-- What kernels/mesh_stencils.inc leaves for a term, as the parameters dq and ddq.
local function derivatives(s, with_upwind)
  local function of_kind(kind, ...)
    local function element(...)
      local field = select(-1, ...)
      return ("d[DERIVATIVE(%d, %d)]"):format(field - 1, kind(...))
    end
    return { "d", shape = { ... }, element = element }
  end
  local n = s.dimension
  local first = of_kind(function(axis) return axis - 1 end, n, s.fields)
  local second = of_kind(function(a, b) return a == b and 5 + a or 6 + a + b end, n, n, s.fields)
  first.fields = { upwind = with_upwind and of_kind(function(axis) return 2 + axis end, n, s.fields) or nil }
  second.c = false
  return first, second
end

-- The terms that a program uses: those of the schemes, or only those that a diagnostic needs.
local function equations_in_use(s, diagnostic)
  local e = s.equations
  if diagnostic then return { max_speed = e.max_speed } end
  local used = { max_speed = e.max_speed, project = e.project }
  if s.volumes then
    used.riemann, used.jump, used.primitive, used.conserved = e.riemann, e.jump, e.primitive, e.conserved
  end
  if s.differences then
    used.rhs, used.drift, used.background = e.rhs, e.drift, e.background
  end
  if s.volumes or not e.rhs then
    used.flux, used.source, used.nonconservative = e.flux, e.source, e.nonconservative
  end
  return used
end

local function add_equations(terms, s, e, list, out, where)
  local q = list("q")
  local function along_axes(name, f, parameters, results)
    terms:add_choice(name, s.dimension, function(axis)
      local all = { table.unpack(parameters) }
      all[#all + 1], all[#all + 2] = { constant = axis }, where
      return f, all, results, ("'%s'"):format(name)
    end)
  end
  along_axes("flux", e.flux or support.nothing, { out, q })
  along_axes("max_speed", e.max_speed, { q }, 1)
  along_axes("drift", e.drift, { q }, 1)
  along_axes("nonconservative", e.nonconservative, { out, q, list("dq") })
  along_axes("riemann", e.riemann, { out, list("left"), list("right") })
  along_axes("jump", e.jump, { out, list("left"), list("right") })
  local dq, ddq = derivatives(s, e.drift)
  terms:add("rhs", e.rhs, { out, q, dq, ddq, where })
  terms:add("source", e.source, { out, q, where })
  terms:add("primitive", e.primitive, { out, q })
  terms:add("conserved", e.conserved, { out, q })
  terms:add("background", e.background, { out })
  terms:add("project", e.project, { { "q", shape = { s.fields }, written = true, read = true } })
  terms:add_choice("derived", s.pointwise - s.fields, function(n)
    local name = s.quantities[s.fields + n]
    return s.equations.derived[name], { q }, 1, ("'%s'"):format(name)
  end)
end

local function list_terms(s, used, diagnostic)
  local terms = setmetatable({ list = {}, absent = {}, lines = {} }, Terms)
  local function list(name) return { name, shape = { s.fields } } end
  local out = { "out", shape = { s.fields }, written = true }
  local where = { "where", shape = { 1 + s.dimension }, spread = true }
  add_equations(terms, s, used, list, out, where)
  terms:add_choice(
    "boundary",
    #s.sides,
    function(side)
      return type(s.sides[side]) == "function" and s.sides[side] or nil, { out, list("q"), where }, nil, "a boundary"
    end
  )
  local steps, criterion = not diagnostic or nil, s.refine
  terms:add("initial", steps and s.initial, { out, { "place", shape = { s.dimension }, spread = true } })
  terms:add("above", steps and s.gradient and support.reader(criterion, "above"), {}, 1)
  terms:add("refine", steps and not s.gradient and s.levels > 1 and criterion, { list("q"), where }, 1).truth = FINEST
  terms:add("constants", steps and s.differences and support.unpacker(s.constants), {}, #s.constants)
  local dq, ddq = derivatives(s)
  local what = ("'%s'"):format(diagnostic)
  terms:add("diagnostic", diagnostic and s.equations.diagnostics[diagnostic], { list("q"), dq, ddq, where }, 1, what)
  return terms
end

local function has_sign(s, sign)
  local tests = { "0" }
  for number = 1, s.pointwise do
    tests[#tests + 1] = s.signs[number] == sign and ("(n) == %d"):format(number - 1) or nil
  end
  return ("(%s)"):format(table.concat(tests, " || "))
end

-- For each field and then for any, the kinds of derivative that are read, as bits.
local function wanted_derivatives(s, e, compiled)
  local any = e.nonconservative and not e.rhs and (1 << s.dimension) - 1 or 0
  local kinds = list_of(s.fields, function() return any end)
  for field, kind in compiled.text:gmatch("DERIVATIVE%((%d+), (%d+)%)") do
    kinds[field + 1], any = kinds[field + 1] | 1 << kind + 0, any | 1 << kind + 0
  end
  return table.concat(kinds, ", "), any
end

local function settings(s, e, diagnostic, compiled)
  local wanted, any_wanted = wanted_derivatives(s, e, compiled)
  return {
    QUANTITIES = s.pointwise,
    HAS_VOLUMES = s.volumes and not diagnostic,
    HAS_DIFFERENCES = s.differences and not diagnostic,
    HAS_DIAGNOSTIC = diagnostic ~= nil,
    HAS_RHS = e.rhs ~= nil,
    HAS_TYPICAL_SPEED = s.equations.typical_speed ~= nil,
    FLUX_LISTS = e.flux and not e.rhs and s.dimension or 0,
    ["DERIVATIVE(field, kind)"] = "(((field) * 12 + (kind)) * ROW_CELLS)",
    ROW_CELLS = "(ON_DEVICE ? 1 : PATCH_X)",
    WANTED = wanted,
    ANY_WANTED = any_wanted,
    SOMMERFELD_SIDES = s.radiating_sides,
    RADIAL_AXES = s.radial_axes,
    LIMITER = LIMITERS[s.limiter],
    LANES = compiled.has_side_effects and 1 or 8,
    CAN_FAULT = (compiled.text:find("TS_STOP", 1, true) or compiled.text:find("TS_POLL", 1, true)) ~= nil,
    SUITS_DEVICES = compiled.suits_devices,
    HAS_FLUX = e.flux ~= nil,
    HAS_SOURCE = e.source ~= nil,
    HAS_NONCONSERVATIVE = e.nonconservative ~= nil,
    HAS_RIEMANN = e.riemann ~= nil,
    HAS_JUMP = e.jump ~= nil,
    HAS_NONNEGATIVE = #(s.equations.nonnegative or {}) > 0,
    HAS_PROJECT = e.project ~= nil,
    HAS_PRIMITIVE = e.primitive ~= nil,
    ["IS_POSITIVE(n)"] = has_sign(s, "positive"),
    ["IS_NONNEGATIVE(n)"] = has_sign(s, "nonnegative"),
    GRADIENT_OF = s.gradient and s.gradient - 1,
    GRADIENT_IS_RELATIVE = s.signs[s.gradient or 0] == "positive",
  }
end

---@param s table a checked setup
---@param diagnostic string? the one to evaluate, in a program that takes no steps
---@return string text
---@return table compiled for tessera.kernel.inline.bind
function text.of(s, diagnostic)
  local used = equations_in_use(s, diagnostic)
  local terms = list_terms(s, used, diagnostic)
  local compiled, lines = inline.compile(terms.list), {}
  local defined = settings(s, used, diagnostic, compiled)
  for name, value in pairs(defined) do
    lines[#lines + 1] = ("#define %s %s"):format(name, value == true and 1 or value or 0)
  end
  table.sort(lines)
  for _, term in ipairs(terms.absent) do
    lines[#lines + 1] = ("#define %s(...) 0"):format(term.name)
  end
  return ("%s\n%s\n%s\n"):format(table.concat(lines, "\n"), compiled.text, table.concat(terms.lines, "\n")), compiled
end

return text
