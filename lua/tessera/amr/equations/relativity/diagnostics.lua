-- The constraints and the Weyl scalar, from a state of geometry.lua.
local geometry = require("tessera.amr.equations.relativity.geometry")
local tensors = require("tessera.amr.equations.relativity.tensors")

local diagnostics = {}

local sum, vector, symmetric = tensors.sum, tensors.vector, tensors.symmetric
local dot, apply, contract = tensors.dot, tensors.apply, tensors.contract

local function hamiltonian(s)
  return s.u.chi * contract(s.up, geometry.ricci_of_metric(s)) + 2 / 3 * s.u.K ^ 2 - contract(s.u.A, s.A_up)
end

local function momentum(s, i)
  local divergence = sum(function(k)
    return dot(s.up[k], s.d[k].A[i]) - dot(s.second[k][i], s.A_mixed[k]) - s.contracted[k] * s.u.A[i][k]
  end)
  return divergence - 1.5 * s.over_chi * dot(s.u.A[i], s.d_chi_up) - 2 / 3 * s.d[i].K
end

-- Unit vectors along the radius, the meridian and the parallel, orthogonal in the physical metric.
local function triad(s, x, y, z)
  local function product(a, b) return s.over_chi * dot(a, apply(s.u.h, b)) end
  local function unit(v)
    local scale = 1 / math.sqrt(product(v, v))
    return vector(function(i) return scale * v[i] end)
  end
  local function without(v, e)
    local along = product(v, e)
    return vector(function(i) return v[i] - along * e[i] end)
  end
  x = x + (x == 0 and y == 0 and 1e-30 or 0.0)
  local radial = unit({ x, y, z })
  local parallel = unit(without({ -y, x, 0 }, radial))
  return radial, unit(without(without({ x * z, y * z, -x * x - y * y }, radial), parallel)), parallel
end

-- The extrinsic curvature, and its covariant derivative along each axis.
local function extrinsic_curvature(s)
  local u, d, over_chi = s.u, s.d, s.over_chi
  local K = symmetric(function(i, j) return over_chi * (u.A[i][j] + u.h[i][j] * u.K * (1 / 3)) end)
  local function christoffel(i, k)
    return vector(function(l)
      local conformal = (l == i and s.d_chi[k] or 0) + (l == k and s.d_chi[i] or 0) - u.h[i][k] * s.d_chi_up[l]
      return s.second[l][i][k] - 0.5 * over_chi * conformal
    end)
  end
  local connection = symmetric(christoffel)
  local function derivative(k)
    return symmetric(function(i, j)
      local partial = d[k].A[i][j] + (d[k].h[i][j] * u.K + u.h[i][j] * d[k].K) * (1 / 3) - K[i][j] * s.d_chi[k]
      return over_chi * partial - dot(connection[i][k], K[j]) - dot(connection[j][k], K[i])
    end)
  end
  return K, vector(derivative)
end

-- Gauss's and Codazzi's equations give the Weyl tensor in a vacuum. A weak outgoing wave has
-- psi4 = d^2/dt^2 (h_plus - i h_cross).
local function psi4(s, x, y, z)
  local radial, meridian, parallel = triad(s, x, y, z)
  local ricci, K, DK = geometry.ricci_of_metric(s), extrinsic_curvature(s)
  local W = symmetric(function(i, j)
    local electric = ricci[i][j] + s.u.K * K[i][j] - s.u.chi * dot(K[i], apply(s.up, K[j]))
    return sum(function(k) return radial[k] * (DK[k][i][j] - 0.5 * (DK[i][j][k] + DK[j][i][k])) end) - electric
  end)
  local along = apply(W, meridian)
  return 0.5 * (dot(meridian, along) - dot(parallel, apply(W, parallel))), -dot(parallel, along)
end

---The equations' `diagnostics`, where `state_of(q, dq, ddq)` gives a state.
function diagnostics.of(state_of, p)
  local function constraint(f, index)
    return function(q, dq, ddq)
      local s = state_of(q, dq, ddq)
      local value = f(s, index)
      return s.u.chi < p.excise and 0.0 or value
    end
  end
  local function weyl(part)
    return function(q, dq, ddq, _, x, y, z) return (select(part, psi4(state_of(q, dq, ddq), x, y or 0.0, z or 0.0))) end
  end
  return {
    hamiltonian = constraint(hamiltonian),
    momentum_x = constraint(momentum, 1),
    momentum_y = constraint(momentum, 2),
    momentum_z = constraint(momentum, 3),
    psi4_real = weyl(1),
    psi4_imaginary = weyl(2),
  }
end

return diagnostics
