-- The curvature of a slice. A state has the fields `u`, their derivatives `d[k]`, and the metric's
-- `dd[k][l]`. Its `lower`, 1 or 0, weighs every term that has none of the highest derivatives.
local tensors = require("tessera.amr.equations.relativity.tensors")

local geometry = {}

local sum, vector, symmetric = tensors.sum, tensors.vector, tensors.symmetric
local dot, apply, contract = tensors.dot, tensors.apply, tensors.contract

---Adds the conformal metric's inverse and Christoffel symbols, and A with indices raised.
function geometry.complete(s)
  local u, d = s.u, s.d
  local up, determinant = tensors.inverse(u.h)
  local first = vector(function(i)
    return symmetric(function(j, k) return 0.5 * (d[k].h[i][j] + d[j].h[i][k] - d[i].h[j][k]) end)
  end)
  local second = vector(function(i)
    return symmetric(function(j, k) return dot(up[i], { first[1][j][k], first[2][j][k], first[3][j][k] }) end)
  end)
  local mixed = vector(function(i) return apply(up, u.A[i]) end)
  s.up, s.determinant, s.first, s.second, s.A_mixed = up, determinant, first, second, mixed
  s.contracted = vector(function(i) return contract(up, second[i]) end)
  s.A_up = symmetric(function(i, j) return dot(up[i], { mixed[1][j], mixed[2][j], mixed[3][j] }) end)
  s.over_chi, s.d_chi = 1 / u.chi, vector(function(k) return d[k].chi end)
  s.d_chi_up = apply(up, s.d_chi)
  return s
end

---The second covariant derivative of a scalar field, in the conformal metric.
function geometry.hessian(s, name)
  return symmetric(function(i, j)
    return s.dd[i][j][name] - s.lower * sum(function(k) return s.second[k][i][j] * s.d[k][name] end)
  end)
end

---The physical Ricci tensor, for a contracted connection and its `gradient[j][k]`.
function geometry.ricci(s, connection, gradient)
  local h, up, second, d_chi, over_chi = s.u.h, s.up, s.second, s.d_chi, s.over_chi
  local raised = vector(function(i)
    return vector(function(j) return apply(up, s.first[i][j]) end)
  end)
  local X = geometry.hessian(s, "chi")
  local isotropic = 0.5 * contract(up, X) - s.lower * 0.75 * over_chi * dot(d_chi, s.d_chi_up)
  return symmetric(function(i, j)
    local wave = contract(up, symmetric(function(l, m) return s.dd[l][m].h[i][j] end))
    local squares = sum(function(k)
      local crossed = dot(second[k][i], raised[j][k]) + dot(second[k][j], raised[i][k])
      return 0.5 * connection[k] * s.d[k].h[i][j] + crossed + dot(second[k][i], raised[k][j])
    end)
    local conformal = 0.5 * X[i][j] + h[i][j] * isotropic - s.lower * 0.25 * over_chi * d_chi[i] * d_chi[j]
    return 0.5 * (dot(h[i], gradient[j]) + dot(h[j], gradient[i]) - wave) + s.lower * squares + over_chi * conformal
  end)
end

---The same from the metric alone, whose determinant is taken to be 1.
function geometry.ricci_of_metric(s)
  local up, d = s.up, s.d
  local divergence = vector(function(a)
    return sum(function(c) return dot(up[c], d[c].h[a]) end)
  end)
  local gradient = vector(function(j)
    local lowered = vector(function(b) return apply(up, d[j].h[b]) end)
    local d_up = symmetric(function(a, b) return -dot(up[a], { lowered[1][b], lowered[2][b], lowered[3][b] }) end)
    local d_divergence = vector(function(a)
      return sum(function(c) return dot(up[c], s.dd[j][c].h[a]) + dot(d_up[c], d[c].h[a]) end)
    end)
    return vector(function(i) return dot(up[i], d_divergence) + dot(d_up[i], divergence) end)
  end)
  return geometry.ricci(s, s.contracted, gradient)
end

return geometry
