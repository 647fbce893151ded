-- FO-CCZ4 (Dumbser, Guercilena, Koeppel, Rezzolla and Zanotti, 2018): 58 fields, of which 33 are the
-- metric's gradients. It is linear in their derivatives, so one function gives the source, the
-- products, or their sum.
local diagnostics = require("tessera.amr.equations.relativity.diagnostics")
local evolution = require("tessera.amr.equations.relativity.evolution")
local fields = require("tessera.amr.equations.relativity.fields")
local geometry = require("tessera.amr.equations.relativity.geometry")
local parameters = require("tessera.amr.equations.relativity.parameters")
local tensors = require("tessera.amr.equations.relativity.tensors")

local first_order = {}

local sum, vector, symmetric = tensors.sum, tensors.vector, tensors.symmetric
local dot, contract, items = tensors.dot, tensors.contract, fields.items

local function values(q)
  local u = fields.all(items(q))
  u.chi, u.alpha = math.exp(2 * u.chi), math.exp(u.alpha)
  return u
end

-- Adds the gradients `g[k]`, and `dg[l][k]`, their derivatives along l, to a state of geometry.lua.
local function state_of(q, dq, lower, moves)
  local u, g = values(q), vector(function(k) return fields.gradients(items(q), k) end)
  local dg = tensors.matrix(function(l, k) return fields.gradients(items(dq[l]), k) end)
  local d = vector(function(k)
    local h = symmetric(function(i, j) return 2 * g[k].D[i][j] end)
    return fields.all(items(dq[k]), { chi = 2 * u.chi * g[k].P, h = h, alpha = u.alpha * g[k].a, beta = g[k].B })
  end)
  local dd = symmetric(function(k, l)
    local a, b = dg[k][l], dg[l][k]
    return {
      chi = u.chi * (a.P + b.P + lower * 4 * g[k].P * g[l].P),
      h = symmetric(function(i, j) return a.D[i][j] + b.D[i][j] end),
      alpha = u.alpha * (0.5 * (a.a + b.a) + lower * g[k].a * g[l].a),
      beta = vector(function(i) return moves * 0.5 * (a.B[i] + b.B[i]) end),
    }
  end)
  return geometry.complete({ u = u, d = d, dd = dd, g = g, dg = dg, lower = lower, moves = moves })
end

local function metric_advection(s)
  local function along(f)
    return sum(function(k) return s.u.beta[k] * f(s.d[k]) end)
  end
  return {
    chi = along(function(d) return d.chi end),
    alpha = along(function(d) return d.alpha end),
    h = symmetric(function(i, j)
      return along(function(d) return d.h[i][j] end)
    end),
    beta = vector(function(i)
      return along(function(d) return d.beta[i] end)
    end),
  }
end

local function shift_gradient_rates(s, p, k, carried)
  local g, dg = s.g, s.dg
  local curl = vector(function(j)
    local of_metric = sum(function(l) return dot(s.up[l], dg[k][l].D[j]) - dot(s.up[l], dg[l][k].D[j]) end)
    return dg[k][j].P - dg[j][k].P - of_metric
  end)
  return vector(function(i)
    local advected = carried.B[i] + s.lower * dot(g[k].B, { g[1].B[i], g[2].B[i], g[3].B[i] })
    local driven = p.driver * s.d[k].b[i] + p.mu * s.u.alpha ^ 2 * dot(s.up[i], curl)
    return s.moves * ((p.advect_shift and advected or 0) + driven)
  end)
end

-- `trace` is the derivative of A's trace along k.
local function gradient_rates(s, p, k, carried, trace)
  local u, g, d, w = s.u, s.g, s.d[k], s.lower
  local function turned(f)
    return w * sum(function(l) return g[k].B[l] * f(g[l]) end)
  end
  local bent = vector(function(j) return s.dd[k][j].beta end)
  local expansion, dragged = bent[1][1] + bent[2][2] + bent[3][3], evolution.dragged(g[k].D, s.d)
  local steepening = p.slicing == "harmonic" and w * u.alpha * g[k].a * evolution.excess(p, u) or 0
  local slicing = evolution.slicing(p, u.alpha) * (evolution.excess(p, d) + s.moves * trace) + steepening
  local focusing = u.alpha * (d.K + w * u.K * g[k].a + s.moves * trace) - expansion
  return {
    a = carried.a + turned(function(other) return other.a end) - slicing,
    P = carried.P + turned(function(other) return other.P end) + focusing * (1 / 3),
    B = shift_gradient_rates(s, p, k, carried),
    D = symmetric(function(i, j)
      local moved = carried.D[i][j] + turned(function(other) return other.D[i][j] end) + w * dragged[i][j]
      local sheared = 0.5 * (dot(u.h[i], bent[j]) + dot(u.h[j], bent[i]))
      local isotropic = (u.alpha * trace - expansion) * (1 / 3)
      return moved + sheared + isotropic * u.h[i][j] - u.alpha * (d.A[i][j] + w * g[k].a * u.A[i][j])
    end),
  }
end

local function write_rates(out, s, p, slopes)
  local u, advected = s.u, fields.advected(s.u.beta, slopes)
  s.carried = fields.all(advected, metric_advection(s))
  local trace = vector(function(k) return contract(s.up, s.d[k].A) - s.lower * 2 * contract(s.g[k].D, s.A_up) end)
  local rates = evolution.rates(s, p, vector(function(k) return s.moves * trace[k] end))
  local h, relaxed = rates.h, s.lower * p.relaxation * (s.determinant - 1)
  rates.h = symmetric(function(i, j) return h[i][j] - relaxed * u.h[i][j] end)
  rates.chi, rates.alpha = rates.chi * (0.5 * s.over_chi), rates.alpha * (1 / u.alpha)
  fields.write(out, rates)
  for k = 1, 3 do
    fields.write_gradients(out, k, gradient_rates(s, p, k, fields.gradients(advected, k), trace[k]))
  end
end

-- How far the gradients are from the derivatives that they stand for.
local function ordering(q, dq)
  return math.sqrt(sum(function(k)
    local g, d = fields.gradients(items(q), k), fields.metric(items(dq[k]))
    local D = symmetric(function(i, j) return g.D[i][j] - 0.5 * d.h[i][j] end)
    local B = vector(function(i) return g.B[i] - d.beta[i] end)
    return (g.a - d.alpha) ^ 2 + (g.P - d.chi) ^ 2 + contract(D, D) + dot(B, B)
  end))
end

---Einstein's equations in a vacuum, for either scheme or both.
---@param options tessera.amr.Ccz4Options?
---@return tessera.amr.Equations
function first_order.fo_ccz4(options)
  local p = parameters.read("fo_ccz4", options, { kappa3 = 0.5, mu = 0.2, relaxation = 1 })
  local e = { typical_speed = 1, background = fields.set_flat, drift = fields.drift }
  fields.name(e, true)

  local function state(q, dq, lower) return state_of(q, dq, lower, p.shift == "frozen" and 0 or 1) end
  function e.rhs(out, q, dq) write_rates(out, state(q, dq, 1), p, dq.upwind) end
  function e.source(out, q) write_rates(out, state(q, {}, 1), p, {}) end

  function e.nonconservative(out, q, dq, dir)
    local reversed = {}
    for n = 1, #dq do
      reversed[n] = -dq[n]
    end
    write_rates(out, state(q, { [dir] = reversed }, 0), p, { [dir] = reversed })
  end

  function e.project(q)
    local u = fields.all(items(q))
    local up = evolution.project(u)
    u.chi, u.alpha = math.max(u.chi, 0.5 * math.log(p.floor)), math.max(u.alpha, math.log(p.floor))
    fields.write(q, u)
    for k = 1, 3 do
      local g = fields.gradients(items(q), k)
      g.D = tensors.trace_free(g.D, u.h, up)
      fields.write_gradients(q, k, g)
    end
  end

  function e.max_speed(q, dir) return evolution.max_speed(values(q), p, dir) end
  e.derived = { alpha = function(q) return values(q).alpha end, chi = function(q) return values(q).chi end }
  e.diagnostics = diagnostics.of(function(q, dq) return state(q, dq, 1) end, p)
  e.diagnostics.ordering = ordering
  return e
end

return first_order
