-- The time derivatives that both forms of CCZ4 share, for a state of geometry.lua that also has
-- `carried`, the shift's advection of each field. `p` holds the parameters.
local geometry = require("tessera.amr.equations.relativity.geometry")
local tensors = require("tessera.amr.equations.relativity.tensors")

local evolution = {}

local sum, vector, symmetric = tensors.sum, tensors.vector, tensors.symmetric
local dot, apply, contract = tensors.dot, tensors.apply, tensors.contract

local function divergence(d) return d[1].beta[1] + d[2].beta[2] + d[3].beta[3] end

---The Lie derivative of a conformal tensor along the shift, less its advection.
function evolution.dragged(t, d)
  local expansion = 2 / 3 * divergence(d)
  return symmetric(function(i, j) return dot(t[i], d[j].beta) + dot(t[j], d[i].beta) - expansion * t[i][j] end)
end

---alpha f(alpha), in the slicing condition.
function evolution.slicing(p, alpha) return p.slicing == "harmonic" and alpha or 2 end

function evolution.excess(p, u) return u.K - 2 * p.c * u.Theta end

local function metric_rates(s, p)
  local u, carried, w = s.u, s.carried, s.lower
  local dragged = evolution.dragged(u.h, s.d)
  return {
    chi = w * (carried.chi + 2 / 3 * u.chi * (u.alpha * u.K - divergence(s.d))),
    h = symmetric(function(i, j) return w * (carried.h[i][j] + dragged[i][j] - 2 * u.alpha * u.A[i][j]) end),
    alpha = w * (carried.alpha - u.alpha * evolution.slicing(p, u.alpha) * evolution.excess(p, u)),
    beta = vector(function(i)
      return p.shift == "frozen" and 0 or w * ((p.advect_shift and carried.beta[i] or 0) + p.driver * u.b[i])
    end),
  }
end

local function curvature_rates(s, p, z, d_alpha)
  local u, carried, w, h, d_chi = s.u, s.carried, s.lower, s.u.h, s.d_chi
  local ricci = geometry.ricci(s, u.Gamma, vector(function(j) return s.d[j].Gamma end))
  local hessian, z_down = geometry.hessian(s, "alpha"), apply(h, z)
  local function conformal(v, along, i, j)
    return w * s.over_chi * (v[i] * d_chi[j] + v[j] * d_chi[i] - h[i][j] * along)
  end
  local z_along, alpha_along = dot(z, d_chi), dot(d_alpha, s.d_chi_up)
  local S = symmetric(function(i, j) return ricci[i][j] + conformal(z_down, z_along, i, j) end)
  local force = symmetric(function(i, j)
    return u.chi * (u.alpha * S[i][j] - hessian[i][j] - 0.5 * conformal(d_alpha, alpha_along, i, j))
  end)
  local excess, damping = u.alpha * evolution.excess(p, u), p.kappa1 * u.Theta
  local K = carried.K + contract(s.up, force) + w * (excess * u.K - 3 * (1 + p.kappa2) * damping)
  local free, dragged = tensors.trace_free(force, h, s.up), evolution.dragged(u.A, s.d)
  local A = symmetric(function(i, j)
    local own = dragged[i][j] + excess * u.A[i][j] - 2 * u.alpha * dot(s.A_mixed[i], u.A[j])
    return carried.A[i][j] + free[i][j] + w * own
  end)
  local hamiltonian = u.chi * contract(s.up, S) + w * (2 / 3 * u.K ^ 2 - contract(u.A, s.A_up))
  local loss = p.c * u.alpha * u.Theta * u.K + u.chi * dot(z, d_alpha) + (2 + p.kappa2) * damping
  return K, A, carried.Theta + 0.5 * p.e ^ 2 * u.alpha * hamiltonian - w * loss
end

local function connection_rates(s, p, z, d_alpha, extra)
  local u, d, dd, w = s.u, s.d, s.dd, s.lower
  local W = vector(function(i) return s.contracted[i] + 2 * p.kappa3 * z[i] end)
  local gradient = vector(function(j)
    local expansion = sum(function(k) return dd[j][k].beta[k] end)
    return 2 * u.alpha * (d[j].Theta - 2 / 3 * d[j].K + extra[j]) + expansion * (1 / 3) - w * 2 * u.Theta * d_alpha[j]
  end)
  local slope = vector(function(j) return 3 * u.alpha * s.over_chi * s.d_chi[j] + 2 * d_alpha[j] end)
  return vector(function(i)
    local laplacian = contract(s.up, symmetric(function(j, k) return dd[j][k].beta[i] end))
    local curved = 2 * u.alpha * contract(s.second[i], s.A_up) - dot(s.A_up[i], slope)
    local dragged = 2 / 3 * W[i] * divergence(d) - sum(function(j) return W[j] * d[j].beta[i] end)
    local damped = (4 / 3 * u.alpha * u.K + 2 * p.kappa1) * z[i]
    return dot(s.up[i], gradient) + laplacian + w * (curved + dragged - damped)
  end)
end

---`extra` is added to the gradient of Theta in the connection's equation.
function evolution.rates(s, p, extra)
  local u, carried, rates = s.u, s.carried, metric_rates(s, p)
  local z = vector(function(i) return 0.5 * (u.Gamma[i] - s.contracted[i]) end)
  local d_alpha = vector(function(k) return s.d[k].alpha end)
  rates.K, rates.A, rates.Theta = curvature_rates(s, p, z, d_alpha)
  local connection = connection_rates(s, p, z, d_alpha, extra)
  rates.Gamma = vector(function(i) return connection[i] + carried.Gamma[i] end)
  rates.b = vector(function(i)
    if p.shift == "frozen" then return 0 end
    return (p.advect_shift and connection[i] + carried.b[i] or rates.Gamma[i]) - s.lower * p.eta * u.b[i]
  end)
  return rates
end

function evolution.max_speed(u, p, dir)
  local light = u.alpha * u.chi * math.max(evolution.slicing(p, u.alpha), u.alpha * math.max(p.e ^ 2, 1.0))
  local shift = p.shift == "frozen" and 0 or 4 / 3 * p.driver
  return math.abs(u.beta[dir]) + math.sqrt(tensors.inverse(u.h)[dir][dir] * math.max(light, shift))
end

---Gives the metric a determinant of 1, and removes A's trace. Returns the metric's inverse.
function evolution.project(u)
  local up, determinant = tensors.inverse(u.h)
  local scale, h = determinant ^ (-1 / 3), u.h
  u.A, u.h = tensors.trace_free(u.A, h, up), symmetric(function(i, j) return scale * h[i][j] end)
  return symmetric(function(i, j) return up[i][j] * (1 / scale) end)
end

return evolution
