-- CCZ4, with 25 fields and second derivatives in space.
local diagnostics = require("tessera.amr.equations.relativity.diagnostics")
local evolution = require("tessera.amr.equations.relativity.evolution")
local fields = require("tessera.amr.equations.relativity.fields")
local geometry = require("tessera.amr.equations.relativity.geometry")
local parameters = require("tessera.amr.equations.relativity.parameters")
local tensors = require("tessera.amr.equations.relativity.tensors")

local second_order = {}

local items = fields.items

---Einstein's equations in a vacuum, for scheme "fd4". Nothing varies along the axes that the domain lacks.
---@param options tessera.amr.Ccz4Options?
---@return tessera.amr.Equations
function second_order.ccz4(options)
  local p, e = parameters.read("ccz4", options), { typical_speed = 1, background = fields.set_flat }
  fields.name(e, false)

  local function values(q)
    local u = fields.all(items(q))
    u.chi, u.alpha = math.max(u.chi, p.floor), math.max(u.alpha, p.floor)
    return u
  end

  local function state_of(q, dq, ddq)
    return geometry.complete({
      u = values(q),
      d = tensors.vector(function(k) return fields.all(items(dq[k])) end),
      dd = tensors.symmetric(function(k, l) return fields.metric(items(ddq[k] and ddq[k][l])) end),
      lower = 1,
    })
  end

  function e.rhs(out, q, dq, ddq)
    local s = state_of(q, dq, ddq)
    s.carried = fields.all(fields.advected(s.u.beta, dq.upwind))
    fields.write(out, evolution.rates(s, p, { 0, 0, 0 }))
  end

  function e.project(q)
    local u = values(q)
    evolution.project(u)
    fields.write(q, u)
  end

  function e.max_speed(q, dir) return evolution.max_speed(values(q), p, dir) end
  e.drift, e.diagnostics = fields.drift, diagnostics.of(state_of, p)
  return e
end

return second_order
