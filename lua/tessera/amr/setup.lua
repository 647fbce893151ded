-- Checks what a simulation is asked to be.
local append = require("tessera.tables").append
local check = require("tessera.check")

local setup = {}

local CALLER, MOST_UNKNOWNS, MOST_LEVELS, LEAST_RADIATING_CELLS = "simulation", 256, 16, 6

---@class tessera.amr.Equations
---@field unknowns string[]
---@field flux fun(f: number[], q: number[], dir: integer, t: number, ...: number)?
---@field max_speed fun(q: number[], dir: integer, t: number, ...: number): number
---@field source fun(s: number[], q: number[], t: number, ...: number)?
---@field nonconservative fun(out: number[], q: number[], dq: number[], dir: integer, t: number, ...: number)?
---@field riemann fun(f: number[], left: number[], right: number[], dir: integer, t: number, ...: number)?
---@field jump fun(out: number[], left: number[], right: number[], dir: integer, t: number, ...: number)?
---@field primitive fun(w: number[], q: number[])? the variables whose slopes are limited
---@field conserved fun(q: number[], w: number[])? the inverse of `primitive`
---@field rhs fun(out: number[], q: number[], dq: number[][], ddq: number[][][], t: number, ...: number)?
---@field drift (fun(q: number[], dir: integer, t: number, ...: number): number)? the wind of `dq.upwind`
---@field project fun(q: number[])? restores algebraic conditions after each step
---@field background fun(q: number[])? the values far away, for Sommerfeld's condition
---@field typical_speed number?
---@field diagnostics table<string, fun(q: number[], dq: number[][], ddq: number[][][], ...: number): number>?
---@field derived table<string, fun(q: number[]): number>?
---@field positive string[]?
---@field nonnegative string[]?
---@field odd table<string, string>? the axes, such as "xy", whose mirror changes an unknown's sign

local EQUATIONS = {
  unknowns = "table",
  flux = "function",
  max_speed = "function",
  source = "function",
  nonconservative = "function",
  riemann = "function",
  jump = "function",
  primitive = "function",
  conserved = "function",
  rhs = "function",
  drift = "function",
  project = "function",
  background = "function",
  typical_speed = "number",
  derived = "table",
  diagnostics = "table",
  positive = "table",
  nonnegative = "table",
  odd = "table",
  in_dimension = "function",
}

---@class tessera.amr.Options
---@field equations tessera.amr.Equations
---@field domain number[][] the two ends along each axis
---@field cells integer|integer[] on the coarsest level
---@field initial fun(q: number[], ...: number)
---@field levels integer?
---@field refine function|{ gradient: string, above: number }?
---@field scheme "fv"|"fd4"|function?
---@field boundary string|function|table?
---@field limiter "mc"|"minmod"|"constant"?
---@field dissipation number?
---@field cfl number?
---@field dt number?
---@field regrid integer?
---@field margin number?
---@field patch integer|integer[]?
---@field enclaves boolean?
---@field fuse boolean?
---@field device string?

local OPTIONS = {
  equations = "table",
  domain = "table",
  cells = "integer|table",
  initial = "function",
  levels = "integer",
  refine = "function|table",
  scheme = "string|function",
  boundary = "string|function|table",
  limiter = { "mc", "minmod", "constant" },
  dissipation = "number",
  cfl = "number",
  dt = "number",
  regrid = "integer",
  margin = "number",
  patch = "integer|table",
  enclaves = "boolean",
  fuse = "boolean",
  device = "string",
}

local function require_fields(what, given, names)
  for _, name in ipairs(names) do
    if given[name] == nil then check.raise("%s: %s '%s'", CALLER, what, name) end
  end
end

---The number of a quantity, by its name or number.
function setup.quantity(caller, s, name)
  if math.type(name) == "integer" and s.quantities[name] then return name end
  return s.numbers[check.value(caller, "the quantity", name, s.quantities)]
end

local function pointwise_quantity(s, name)
  local number = setup.quantity(CALLER, s, name)
  if number <= s.pointwise then return number end
  check.raise("%s: '%s' is a diagnostic, which only results can use", CALLER, s.quantities[number])
end

local function add_quantities(s, what, functions)
  for name, f in next, functions do
    check.value(CALLER, "the name of a " .. what, name, "string")
    check.value(CALLER, ("the %s '%s'"):format(what, name), f, "function")
  end
  local names = check.sorted_keys(functions)
  append(s.quantities, names)
end

local function name_quantities(s, equations)
  s.fields, s.quantities, s.numbers = #equations.unknowns, {}, {}
  if s.fields < 1 or s.fields > MOST_UNKNOWNS then
    check.raise("%s: 'unknowns' must list 1 to %d names, not %d", CALLER, MOST_UNKNOWNS, s.fields)
  end
  table.move(equations.unknowns, 1, s.fields, 1, s.quantities)
  add_quantities(s, "derived quantity", equations.derived or {})
  s.pointwise = #s.quantities
  add_quantities(s, "diagnostic", equations.diagnostics or {})
  for number, name in ipairs(s.quantities) do
    check.value(CALLER, "the name of an unknown", name, "string")
    if s.numbers[name] then check.raise("%s: two quantities are called '%s'", CALLER, name) end
    s.numbers[name] = number
  end
end

local COMPANIONS =
  { { "primitive", "conserved" }, { "conserved", "primitive" }, { "riemann", "flux" }, { "jump", "nonconservative" } }

-- Fields that stand beside `in_dimension` replace those that it gives, or add to its tables by name.
local function overlaid(under, over)
  local all = {}
  for _, fields in ipairs({ under, over }) do
    for name, value in next, fields do
      local by_name = name == "derived" or name == "diagnostics" or name == "odd"
      all[name] = by_name and type(all[name]) == "table" and overlaid(all[name], value) or value
    end
  end
  return all
end

local function read_equations(s, given)
  local equations = check.options(CALLER, given, EQUATIONS)
  if equations.in_dimension then
    equations = overlaid(check.options(CALLER, equations.in_dimension(s.dimension), EQUATIONS), equations)
  end
  require_fields("the equations need", equations, { "unknowns", "max_speed" })
  for _, pair in ipairs(COMPANIONS) do
    if equations[pair[1]] and not equations[pair[2]] then
      check.raise("%s: equations that have '%s' need '%s' too", CALLER, pair[1], pair[2])
    end
  end
  if equations.rhs and equations.source and not (equations.flux or equations.nonconservative) then
    check.raise("%s: 'rhs' is the whole of dQ/dt, so 'source' would go unused; add it in 'rhs'", CALLER)
  end
  s.equations = equations
  name_quantities(s, equations)
  s.signs, s.odd_axes = {}, {}
  for _, sign in ipairs({ "nonnegative", "positive" }) do
    for _, name in ipairs(equations[sign] or {}) do
      s.signs[pointwise_quantity(s, name)] = sign
    end
  end
  for name, axes in next, equations.odd or {} do
    if not check.value(CALLER, "an entry of 'odd'", axes, "string"):match("^[xyz]*$") then
      check.raise("%s: an entry of 'odd' names axes, as 'x' or 'xy' do, not '%s'", CALLER, axes)
    end
    local number = setup.quantity(CALLER, s, name)
    if number > s.fields then check.raise("%s: 'odd' lists unknowns, and '%s' is not one", CALLER, name) end
    s.odd_axes[number] = (axes:find("x") and 1 or 0) + (axes:find("y") and 2 or 0) + (axes:find("z") and 4 or 0)
  end
end

local function for_each_axis(s, name, given)
  if type(given) == "table" and #given ~= s.dimension then
    check.raise(
      "%s: '%s' must have a number for each of the domain's %d axes, not %d",
      CALLER,
      name,
      s.dimension,
      #given
    )
  end
  local list = {}
  for axis = 1, s.dimension do
    list[axis] = check.value(CALLER, ("'%s'"):format(name), type(given) ~= "table" and given or given[axis], "integer")
    if list[axis] < 1 then check.raise("%s: '%s' must be at least 1, not %s", CALLER, name, list[axis]) end
  end
  return list
end

local function read_domain(s, domain)
  if type(domain[1]) == "number" then domain = { domain } end
  s.dimension, s.low, s.high = #domain, {}, {}
  if #domain < 1 or #domain > 3 then check.raise("%s: the domain has 1 to 3 axes, not %d", CALLER, #domain) end
  for axis = 1, #domain do
    local ends = domain[axis]
    if type(ends) ~= "table" or #ends ~= 2 then
      check.raise("%s: each axis of the domain is a pair, such as {0, 1}", CALLER)
    end
    s.low[axis] = check.value(CALLER, "an end of the domain", ends[1], "number")
    s.high[axis] = check.value(CALLER, "an end of the domain", ends[2], "number")
  end
end

local BOUNDARIES = { outflow = 0, sommerfeld = 0, periodic = 1, reflect = 2 }
local BY_FUNCTION = 3

-- One for all sides; or a list with one for each side, or one or a pair for each axis.
local function boundary_of_side(s, given, side)
  if type(given) ~= "table" then return given end
  if #given == 2 * s.dimension then return given[side] end
  if #given ~= s.dimension then
    check.raise(
      "%s: 'boundary' lists one entry for each of %d axes or %d sides, not %d",
      CALLER,
      s.dimension,
      2 * s.dimension,
      #given
    )
  end
  local of_axis = given[(side + 1) // 2]
  if type(of_axis) ~= "table" then return of_axis end
  return of_axis[2 - side % 2]
end

local function read_boundaries(s, given)
  s.sides, s.boundaries = {}, {}
  for side = 1, 2 * s.dimension do
    local boundary = check.value(CALLER, "a boundary", boundary_of_side(s, given, side), "string|function")
    if type(boundary) == "string" then check.value(CALLER, "a boundary", boundary, check.sorted_keys(BOUNDARIES)) end
    if boundary == "reflect" and not s.equations.odd then
      check.raise(
        "%s: to reflect, the equations must say in 'odd' which unknowns change sign, as in { momentum_x = 'x' }",
        CALLER
      )
    end
    s.sides[side], s.boundaries[side] = boundary, BOUNDARIES[boundary] or BY_FUNCTION
  end
end

local function not_negative(options, name, default)
  local value = options[name] or default
  if value >= 0 and value < math.huge then return value end
  check.raise("%s: '%s' must be finite and not negative, but is %s", CALLER, name, value)
end

local function read_refinement(s, options)
  s.levels, s.refine = options.levels or 1, options.refine
  if s.levels < 1 or s.levels > MOST_LEVELS then
    check.raise("%s: 'levels' must be from 1 to %d, not %s", CALLER, MOST_LEVELS, s.levels)
  end
  if s.levels > 1 and not s.refine then check.raise("%s: with several levels, 'refine' must say where", CALLER) end
  if type(s.refine) == "table" then
    check.options(CALLER, s.refine, { gradient = "string|integer", above = "number" })
    require_fields("'refine' needs", s.refine, { "gradient", "above" })
    s.gradient = pointwise_quantity(s, s.refine.gradient)
  end
  s.regrid, s.margin = not_negative(options, "regrid", 1), not_negative(options, "margin", 1)
end

-- Waves leave from the domain's middle, or from a mirror.
local function read_radiation(s, dissipation)
  s.constants = { dissipation + 0.0, (s.equations.typical_speed or 0) + 0.0, 0.0, 0.0, 0.0 }
  s.radiating_sides, s.radial_axes = 0, 0
  for axis = 1, s.dimension do
    local low, high = s.sides[2 * axis - 1], s.sides[2 * axis]
    local bits = (low == "sommerfeld" and 1 or 0) + (high == "sommerfeld" and 2 or 0)
    if bits > 0 and s.cells[axis] < LEAST_RADIATING_CELLS then
      check.raise("%s: Sommerfeld's condition needs %d cells along its axis", CALLER, LEAST_RADIATING_CELLS)
    end
    s.radiating_sides = s.radiating_sides | bits << 2 * axis - 2
    s.radial_axes = s.radial_axes | math.min(bits, 1) << axis - 1
    local middle = (s.low[axis] + s.high[axis]) / 2
    s.constants[2 + axis] = (low == "reflect" and s.low[axis] or high == "reflect" and s.high[axis] or middle) + 0.0
  end
end

local SCHEMES = { "fv", "fd4" }

local function read_scheme(s, options)
  local scheme = options.scheme or s.equations.rhs and "fd4" or "fv"
  if type(scheme) == "string" then check.value(CALLER, "option 'scheme'", scheme, SCHEMES) end
  s.volumes, s.differences = scheme ~= "fd4", scheme ~= "fv"
  local e = s.equations
  if s.volumes and e.rhs and not (e.flux or e.nonconservative) then
    check.raise("%s: equations that have only 'rhs' need scheme = 'fd4'", CALLER)
  end
  read_radiation(s, not_negative(options, "dissipation", 0.3))
  s.costs = { s.volumes and 1 or 0, s.differences and 2 or 0 }
  function s.uses_differences(...)
    return check.value(CALLER, "what 'scheme' returns", scheme(table.unpack({ ... }, 1, s.dimension)), SCHEMES) == "fd4"
  end
  s.limiter, s.cfl, s.dt = options.limiter or "mc", options.cfl or 0.8, options.dt
  for _, name in ipairs({ "cfl", "dt" }) do
    if s[name] and not (s[name] > 0 and s[name] < math.huge) then
      check.raise("%s: '%s' must be positive and finite, not %s", CALLER, name, s[name])
    end
  end
end

---The checked options, with what src/bind/amr.c reads.
---@param options tessera.amr.Options
---@return table
function setup.read(options)
  options = check.options(CALLER, options, OPTIONS)
  require_fields("the options must include", options, { "equations", "domain", "cells", "initial" })
  local s = { initial = options.initial, unordered = options.enclaves == false, unfused = options.fuse == false }
  s.device = options.device
  read_domain(s, options.domain)
  s.cells, s.patch =
    for_each_axis(s, "cells", options.cells), options.patch and for_each_axis(s, "patch", options.patch) or {}
  read_equations(s, options.equations)
  read_boundaries(s, options.boundary or "outflow")
  read_refinement(s, options)
  read_scheme(s, options)
  return s
end

return setup
