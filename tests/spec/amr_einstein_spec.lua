-- The terms of CCZ4 at one point, run by the interpreter on a spinning black hole in Kerr and Schild's
-- coordinates. Nothing there changes in time, and every field but Theta and b varies along every axis.
local fields = require("tessera.amr.equations.relativity.fields")
local tensors = require("tessera.amr.equations.relativity.tensors")
local ts = require("tessera")

local vector, symmetric = tensors.vector, tensors.symmetric
local POINT, SPIN = { 1.9, -1.3, 1.1 }, 0.7

-- The derivatives along each axis of a function from a point to a list.
local function gradient(f, at)
  return vector(function(axis)
    local slopes, step = {}, 0.01
    for away, weight in pairs({ [-2] = 1, [-1] = -8, [1] = 8, [2] = -1 }) do
      for n, value in ipairs(f(vector(function(k) return at[k] + (k == axis and away * step or 0) end))) do
        slopes[n] = (slopes[n] or 0) + weight * value / (12 * step)
      end
    end
    return slopes
  end)
end

local function metric(at)
  local x, y, z = table.unpack(at)
  local half = (x * x + y * y + z * z - SPIN ^ 2) / 2
  local r = math.sqrt(half + math.sqrt(half ^ 2 + (SPIN * z) ^ 2))
  local H = 2 * r ^ 3 / (r ^ 4 + (SPIN * z) ^ 2)
  local l = { (r * x + SPIN * y) / (r * r + SPIN ^ 2), (r * y - SPIN * x) / (r * r + SPIN ^ 2), z / r }
  local list = { [10] = 1 / math.sqrt(1 + H), [11] = (1 + H) ^ (-1 / 3) }
  tensors.write_symmetric(list, 1, symmetric(function(i, j) return (i == j and 1 or 0) + H * l[i] * l[j] end))
  tensors.write_vector(list, 7, vector(function(i) return H * l[i] / (1 + H) end))
  return list
end

local function gamma_of(list) return tensors.read_symmetric(fields.items(list), 1) end

local function conformal_inverse(at)
  local m, list = metric(at), {}
  local up = tensors.inverse(gamma_of(m))
  tensors.write_symmetric(list, 1, symmetric(function(i, j) return up[i][j] / m[11] end))
  return list
end

local function second_order(at)
  local m, d, d_up, q = metric(at), gradient(metric, at), gradient(conformal_inverse, at), {}
  local gamma, beta, alpha, chi = gamma_of(m), { m[7], m[8], m[9] }, m[10], m[11]
  local K = symmetric(function(i, j)
    local function lie(k)
      return beta[k] * gamma_of(d[k])[i][j] + gamma[k][j] * d[i][6 + k] + gamma[i][k] * d[j][6 + k]
    end
    return tensors.sum(lie) / (2 * alpha)
  end)
  local trace = tensors.contract(tensors.inverse(gamma), K)
  fields.write(q, {
    chi = chi,
    h = symmetric(function(i, j) return chi * gamma[i][j] end),
    K = trace,
    A = symmetric(function(i, j) return chi * (K[i][j] - gamma[i][j] * trace / 3) end),
    Theta = 0,
    Gamma = vector(function(i)
      return -tensors.sum(function(j) return gamma_of(d_up[j])[i][j] end)
    end),
    alpha = alpha,
    beta = beta,
    b = { 0, 0, 0 },
  })
  return q
end

-- The same with the constraints broken.
local function disturbed(at)
  local q = second_order(at)
  for _, n in ipairs({ 8, 15, 16, 17, 18, 23, 24, 25 }) do
    q[n] = q[n] + 0.1 * math.sin(n + at[1] + 0.5 * at[2] - 0.1 * n * at[3] / 3)
  end
  return q
end

local function primary_of(f)
  return function(at)
    local q = f(at)
    q[1], q[19] = math.log(q[1]) / 2, math.log(q[19])
    return q
  end
end

local function with_gradients(primary)
  return function(at)
    local q = primary(at)
    for k, slopes in ipairs(gradient(primary, at)) do
      local d = fields.metric(fields.items(slopes))
      local D = symmetric(function(i, j) return d.h[i][j] / 2 end)
      fields.write_gradients(q, k, { P = d.chi, D = D, a = d.alpha, B = d.beta })
    end
    return q
  end
end

local function arguments(f, at)
  local dq = gradient(f, at)
  dq.upwind = dq
  return f(at), dq, #dq[1] == 25 and vector(function(k)
    return gradient(function(near) return gradient(f, near)[k] end, at)
  end)
end

local function rates(equations, f, at)
  local out = {}
  equations.rhs(out, arguments(f, at))
  return out
end

describe("CCZ4", function()
  it("leaves a spinning black hole as it is, with its constraints met", function()
    local equations = ts.amr.ccz4()
    local q, dq, ddq = arguments(second_order, POINT)
    local out = {}
    equations.rhs(out, q, dq, ddq)
    for n = 1, 18 do
      assert.near(0, out[n], 1e-7, equations.unknowns[n])
    end
    for _, name in ipairs({ "hamiltonian", "momentum_x", "momentum_y", "momentum_z" }) do
      assert.near(0, equations.diagnostics[name](q, dq, ddq), 1e-7, name)
    end
  end)

  local options = { kappa1 = 0.3, kappa2 = 0.2, kappa3 = 0.5, advect_shift = true }
  local first, first_order = ts.amr.fo_ccz4(options), with_gradients(primary_of(disturbed))

  it("has the same time derivatives in its first-order form, away from the constraints too", function()
    local second = ts.amr.ccz4(options)
    local function primary_rates(at)
      local out, q = rates(second, disturbed, at), disturbed(at)
      out[1], out[19] = out[1] / (2 * q[1]), out[19] / q[19]
      return out
    end
    local found = rates(first, first_order, POINT)
    for n, wanted in ipairs(with_gradients(primary_rates)(POINT)) do
      assert.near(wanted, found[n], 1e-6, first.unknowns[n])
    end
  end)

  it("splits that form into a source and products", function()
    local q, dq = arguments(first_order, POINT)
    local whole, parts = rates(first, first_order, POINT), {}
    first.source(parts, q)
    for dir = 1, 3 do
      local product = {}
      first.nonconservative(product, q, dq[dir], dir)
      for n, value in ipairs(product) do
        parts[n] = parts[n] - value
      end
    end
    for n = 1, 58 do
      assert.near(whole[n], parts[n], 1e-13, first.unknowns[n])
    end
  end)
end)
