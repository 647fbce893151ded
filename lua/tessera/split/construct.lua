-- The constructors, where their options ask for halos, for ranks or for all devices.
local check = require("tessera.check")
local core = require("tessera.core.split")
local is_array = require("tessera.core.array").is_array
local merged = require("tessera.tables").merged
local new = require("tessera.core.constructors")
local pieces = require("tessera.split.pieces")
local ranks = require("tessera.ranks")

local construct = {}

local TYPED =
  { dtype = "string", device = "string", distributed = "boolean", halo = "integer|table", periodic = "boolean|table" }
local SHAPED = merged(TYPED, { like = "array" })
local RANDOM = merged(SHAPED, { seed = "integer" })

-- One value for each axis. An array of another rank passes on its last axis's.
local function by_axis(caller, name, given, inherited, rank, kind)
  if given == nil then given = #inherited == rank and inherited or inherited[#inherited] end
  if type(given) == "table" and #given ~= rank then
    check.raise("%s: option '%s' needs one value, or one for each of the %d axes", caller, name, rank)
  end
  local list = {}
  for axis = 1, rank do
    list[axis] = given
    if type(given) == "table" then list[axis] = given[axis] end
    check.value(caller, ("each value of '%s'"):format(name), list[axis], kind)
  end
  return list
end

local function form_of(caller, shape, options, dtype)
  local like, rank = options.like, type(shape) == "table" and #shape or 1
  local form = { dtype = options.dtype or like and like.dtype or dtype, device = options.device, like = like }
  local model = core.is_split(like) and like or { halo = { 0 }, periodic = { false } }
  if like and model ~= like and #like.shape > 0 then form.device = form.device or like.device end
  form.halo = by_axis(caller, "halo", options.halo, model.halo, rank, "integer")
  form.periodic = by_axis(caller, "periodic", options.periodic, model.periodic, rank, "boolean")
  form.distributed = options.distributed
  if form.distributed == nil then form.distributed = model.distributed end
  form.is_split = form.distributed or form.device == "all" or model == like and options.distributed == nil
  for _, width in ipairs(form.halo) do
    form.is_split = form.is_split or width ~= 0
  end
  if not form.is_split and model == like then form.device = form.device or like.device end
  return form
end

---An array as the options describe it, with zero halos. Its other elements are for the caller to set.
function construct.blank(caller, shape, options, dtype)
  local form = form_of(caller, shape, options, dtype or "f64")
  if form.is_split or form.device == "all" then return core.new(caller, shape, form) end
  return new.zeros(shape, { dtype = form.dtype, device = form.device })
end

local function shaped(caller, shape, options, known, dtype)
  local only_options = type(shape) == "table" and #shape == 0 and options == nil
  options = check.options(caller, only_options and shape or options, known)
  if only_options and options.like then shape = options.like.shape end
  return construct.blank(caller, shape, options, dtype), options
end

-- Calls f(piece, its first plane) for each of this rank's pieces.
local function fill(caller, a, f)
  if not core.is_split(a) then
    f(a, 1)
    return a
  end
  pieces.together(a, caller, function()
    local own, firsts = core.pieces(a)
    for i, piece in ipairs(own) do
      f(piece, firsts[i])
    end
  end)
  return a
end

local makers = {}

function makers.zeros(_, shape, options) return (shaped("zeros", shape, options, SHAPED):assign(0)) end

function makers.ones(_, shape, options) return (shaped("ones", shape, options, SHAPED):assign(1)) end

function makers.full(full, shape, value, options)
  return (shaped("full", shape, options, SHAPED, full(0, value).dtype):assign(value))
end

for _, name in ipairs({ "rand", "randn" }) do
  makers[name] = function(_, shape, given)
    local a, options = shaped(name, shape, given, RANDOM)
    local seed, plane = core.seed(options), 1
    if core.is_split(a) then core.meet(a, name, seed) end
    for axis = 1, #a.shape - 1 do
      plane = plane * a.shape[axis]
    end
    return fill(name, a, function(piece, first) core.randomize(name, piece, seed, (first - 1) * plane) end)
  end
end

function makers.fromfunction(fromfunction, shape, f, options)
  fromfunction(0, f) -- checks f
  local function compute(piece, first)
    piece:assign(new.piece_from_function(piece.shape, f, { dtype = piece.dtype, device = "cpu" }, first - 1))
  end
  local a = shaped("fromfunction", shape, options, SHAPED)
  if a.distributed then return ranks.with_own_draws(fill, "fromfunction", a, compute) end
  return fill("fromfunction", a, compute)
end

function makers.eye(eye, n, options)
  check.value("eye", "the order", n, "integer")
  return fill("eye", shaped("eye", { n, n }, options, TYPED):assign(0), function(piece, first)
    local count = piece.shape[2]
    piece:view({ first, first + count - 1 }):assign(eye(count, { dtype = piece.dtype, device = piece.device }))
  end)
end

function makers.linspace(linspace, first, last, n, options)
  linspace(first, last, 0) -- checks the ends
  check.value("linspace", "the count", n, "integer")
  local a = shaped("linspace", n, options, TYPED)
  if core.is_split(a) then core.meet(a, "linspace", first, last) end
  return fill("linspace", a, function(piece, from)
    core.space_evenly(piece, first, last, n, from - 1)
  end)
end

function makers.array(array, values, given)
  local options = merged(check.options("array", given, TYPED))
  if not is_array(values) or #values.shape == 0 then values = array(values, { dtype = options.dtype }) end
  return pieces.copy("array", values, options)
end

---Does the work of the constructor `name`, whose version for plain arrays is given.
function construct.construct(name, plain, ...) return makers[name](plain, ...) end

return construct
