local fields = require("fields")
local flows = require("flows")
local refuses = require("refuses")
local ts = require("tessera")

local TURN = 2 * math.pi

local wave = {
  unknowns = { "u", "v" },
  odd = {},
  max_speed = function() return 1 end,
  rhs = function(out, q, _, ddq)
    out[1] = q[2]
    for axis = 1, #ddq do
      out[2] = out[2] + ddq[axis][axis][1]
    end
  end,
}

local function order_of(error_at, cells) return math.log(error_at(cells) / error_at(2 * cells), 2) end

describe("fourth-order differences", function()
  it("carry a second-order wave through a finer level at fourth order #ranks", function()
    local function error_at(cells)
      local sim = ts.amr.simulation({
        equations = wave,
        domain = { { 0, 1 }, { 0, 1 } },
        cells = cells,
        patch = 8,
        levels = 2,
        regrid = 0,
        boundary = "periodic",
        refine = function(_, _, x, y) return math.abs(x - 0.5) < 0.24 and math.abs(y - 0.375) < 0.12 and 2 or 1 end,
        initial = function(q, x, y)
          q[1], q[2] = math.sin(TURN * (x + y)), -TURN * math.sqrt(2) * math.cos(TURN * (x + y))
        end,
      })
      sim:run({ to = 0.5 })
      local x = ts.linspace(0, 1, 200)
      return ts.abs(sim:sample("u", x, 0.4) - ts.sin(TURN * (x + 0.4 - math.sqrt(0.5)))):max()
    end
    assert.near(0, error_at(64), 3e-5)
    assert.near(4.3, order_of(error_at, 32), 0.6)
  end)

  local first_order = {
    unknowns = { "u", "v" },
    max_speed = function() return 2 end,
    flux = function(f, q) f[1] = 2 * q[1] end,
    nonconservative = function(out, _, dq) out[2] = -dq[2] end,
    source = function(s, q, t) s[2] = -2 * t * q[2] end,
  }
  local function first_order_error(options)
    local sim = ts.amr.simulation(fields.with({
      equations = first_order,
      domain = { 0, 1 },
      boundary = "periodic",
      patch = 8,
      initial = function(q, x) q[1], q[2] = math.sin(TURN * x), math.cos(TURN * x) end,
    }, options))
    sim:run({ to = 0.7 })
    return flows.mean_error(sim, "u", { { 0, 1 } }, function(x) return math.sin(TURN * (x - 1.4)) end)
      + flows.mean_error(sim, "v", { { 0, 1 } }, function(x) return math.cos(TURN * (x + 0.7)) * math.exp(-0.49) end)
  end

  it("solve a first-order system with a flux, a product and a source", function()
    assert.near(4.2, order_of(function(n) return first_order_error({ cells = n, scheme = "fd4" }) end, 32), 0.4)
  end)

  it("keep noise from growing at a level's border, with little dissipation", function()
    local sim = ts.amr.simulation({
      equations = ts.amr.acoustics(),
      domain = { 0, 1 },
      cells = 48,
      patch = 8,
      levels = 2,
      regrid = 0,
      scheme = "fd4",
      dissipation = 0.03,
      boundary = "periodic",
      refine = function(_, _, x) return math.abs(x - 0.5) < 0.2 and 2 or 1 end,
      initial = function(q, x) q[1] = ts.random(1, math.floor(1e6 * x)) - 0.5 end,
    })
    assert.is_true(sim:norm("pressure") > sim:run({ to = 20 }):norm("pressure"))
  end)

  it("are coupled to finite volumes by region, at second order #ranks", function()
    local function scheme(x) return x < 0.25 and "fv" or "fd4" end
    local function error_at(n) return first_order_error({ cells = n, scheme = scheme }) end
    assert.near(2, order_of(error_at, 128), 0.3)
    assert.is_true(error_at(128) < first_order_error({ cells = 128 }))
  end)

  it("let a spherical wave out by Sommerfeld's condition, and give its diagnostics", function()
    local function energy(q, dq) return q[2] ^ 2 + dq[1][1] ^ 2 + dq[2][1] ^ 2 + dq[3][1] ^ 2 end
    local sim = ts.amr.simulation({
      equations = fields.with(wave, { diagnostics = { energy = energy } }),
      domain = { { 0, 4 }, { -4, 0 }, { -4, 4 } },
      cells = { 24, 24, 48 },
      boundary = { "reflect", "sommerfeld", "sommerfeld", "reflect", "sommerfeld", "sommerfeld" },
      initial = function(q, x, y, z) q[1] = math.exp(-x * x - y * y - z * z) end,
    })
    local exact = 3 * (math.pi / 2) ^ 1.5 / 4
    assert.near(exact, sim:integral("energy"), 2e-3 * exact)
    assert.near(4 * 0.5 * math.exp(-1), sim:sample("energy", 0.5, 0, -0.5), 5e-3)
    assert.near(exact, sim:run({ to = 1 }):integral("energy"), 4e-3 * exact)
    assert.near(0, sim:run({ to = 10 }):integral("energy"), 1e-3 * exact)
  end)

  it("give diagnostics up to an open side", function()
    local sim = ts.amr.simulation({
      equations = fields.with(wave, { diagnostics = { bend = function(_, _, ddq) return ddq[1][1][1] end } }),
      domain = { 0, 1 },
      cells = 16,
      initial = function(q, x) q[1] = x ^ 3 end,
    })
    assert.near(0, ts.abs(sim:toarray("bend") - 6 * ts.linspace(1 / 32, 31 / 32, 16)):max(), 1e-10)
  end)

  it("are refused with the cause where they cannot work", function()
    local options = { equations = wave, domain = { 0, 1 }, cells = 16, initial = function() end }
    local function refused(text, changes) refuses(text, ts.amr.simulation, fields.with(options, changes)) end
    refused("only 'rhs' need scheme = 'fd4'", { scheme = "fv" })
    refused("'dissipation' must be finite and not negative", { dissipation = -1 })
    refused("Sommerfeld's condition needs 6 cells", { boundary = "sommerfeld", cells = 4 })
    refused("'slope' is a diagnostic", {
      equations = fields.with(wave, { diagnostics = { slope = function(_, dq) return dq[1][1] end } }),
      levels = 2,
      refine = { gradient = "slope", above = 1 },
    })
  end)
end)
