-- Where CCZ4's fields lie in a list of unknowns. The first-order form adds the gradients a, P, B and D.
local tensors = require("tessera.amr.equations.relativity.tensors")

local fields = {}

local CHI <const> = 1
local METRIC <const> = 2
local TRACE <const> = 8
local CURVATURE <const> = 9
local THETA <const> = 15
local CONNECTION <const> = 16
local LAPSE <const> = 19
local SHIFT <const> = 20
local DRIVER <const> = 23
local GRADIENTS <const> = 26 -- 11 along each axis

local read_vector, read_symmetric = tensors.read_vector, tensors.read_symmetric
local write_vector, write_symmetric = tensors.write_vector, tensors.write_symmetric

local AXES, PAIRS = { "x", "y", "z" }, { "xx", "xy", "xz", "yy", "yz", "zz" }

---Sets `unknowns` and `odd`: a mirror turns a component round once for each index along its axis.
function fields.name(equations, first_order)
  equations.unknowns, equations.odd = {}, {}
  local function add(name, components, prefix)
    for _, component in ipairs(components or { "" }) do
      local indices, odd = (prefix or "") .. component, ""
      for _, axis in ipairs(AXES) do
        odd = odd .. axis:rep(select(2, indices:gsub(axis, "")) % 2)
      end
      local full = indices == "" and name or name .. "_" .. indices
      equations.unknowns[#equations.unknowns + 1], equations.odd[full] = full, odd
    end
  end
  add(first_order and "log_phi" or "chi")
  add("h", PAIRS)
  add("K")
  add("A", PAIRS)
  add("Theta")
  add("Gamma", AXES)
  add(first_order and "log_alpha" or "alpha")
  add("beta", AXES)
  add("b", AXES)
  for _, axis in ipairs(first_order and AXES or {}) do
    add("P", nil, axis)
    add("D", PAIRS, axis)
    add("a", nil, axis)
    add("B", AXES, axis)
  end
end

---A function that gives a list's items; zeros, if there is no list.
function fields.items(list)
  return function(number) return list and list[number] or 0 end
end

---The same for the shift's advection, with the derivatives `slopes[axis]`.
function fields.advected(beta, slopes)
  return function(number)
    return tensors.sum(function(k) return slopes[k] and beta[k] * slopes[k][number] or 0 end)
  end
end

function fields.drift(q, dir) return -q[SHIFT + dir - 1] end

---The metric's fields, from `item(number)`.
function fields.metric(item)
  return { chi = item(CHI), h = read_symmetric(item, METRIC), alpha = item(LAPSE), beta = read_vector(item, SHIFT) }
end

---Adds the other fields to those.
function fields.all(item, metric)
  local u = metric or fields.metric(item)
  u.K, u.A, u.Theta = item(TRACE), read_symmetric(item, CURVATURE), item(THETA)
  u.Gamma, u.b = read_vector(item, CONNECTION), read_vector(item, DRIVER)
  return u
end

function fields.write(list, u)
  list[CHI], list[TRACE], list[THETA], list[LAPSE] = u.chi, u.K, u.Theta, u.alpha
  write_symmetric(list, METRIC, u.h)
  write_symmetric(list, CURVATURE, u.A)
  write_vector(list, CONNECTION, u.Gamma)
  write_vector(list, SHIFT, u.beta)
  write_vector(list, DRIVER, u.b)
end

function fields.gradients(item, k)
  local at = GRADIENTS + 11 * (k - 1)
  return { P = item(at), D = read_symmetric(item, at + 1), a = item(at + 7), B = read_vector(item, at + 8) }
end

function fields.write_gradients(list, k, g)
  local at = GRADIENTS + 11 * (k - 1)
  list[at], list[at + 7] = g.P, g.a
  write_symmetric(list, at + 1, g.D)
  write_vector(list, at + 8, g.B)
end

---Writes a conformally flat metric psi^4 at rest, with the lapse psi^-2, into a list of zeros of either form.
function fields.set_conformally_flat(q, psi, gradient)
  q[METRIC], q[METRIC + 3], q[METRIC + 5] = 1, 1, 1
  if #q < GRADIENTS then
    q[CHI], q[LAPSE] = (1 / psi) ^ 4, (1 / psi) ^ 2
    return
  end
  q[CHI], q[LAPSE] = -2 * math.log(psi), -2 * math.log(psi)
  for k = 1, 3 do
    local at = GRADIENTS + 11 * (k - 1)
    q[at], q[at + 7] = -2 * gradient[k] / psi, -2 * gradient[k] / psi
  end
end

function fields.set_flat(q) fields.set_conformally_flat(q, 1.0, { 0, 0, 0 }) end

return fields
