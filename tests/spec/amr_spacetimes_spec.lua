local refuses = require("refuses")
local spacetimes = require("spacetimes")
local ts = require("tessera")

describe("a gauge wave", function()
  local function error_at(form, axis, cells, options)
    options.cells = cells
    return spacetimes.gauge_wave_error(spacetimes.gauge_wave(form, axis, options):run({ to = 1 }), axis)
  end
  local cases = {
    ["in CCZ4"] = { "ccz4", 1, { patch = 25 } },
    ["in FO-CCZ4"] = { "fo_ccz4", 1, { patch = 25 } },
    ["along z in CCZ4 #slow"] = { "ccz4", 3, {} },
    ["along y in FO-CCZ4 #slow"] = { "fo_ccz4", 2, { dimension = 3 } },
    ["through a finer level in CCZ4 #slow"] = { "ccz4", 1, { patch = 10, levels = 2 } },
    ["through a finer level in FO-CCZ4 #slow"] = { "fo_ccz4", 1, { patch = 10, levels = 2 } },
  }
  for how, case in pairs(cases) do
    it("converges at fourth order " .. how, function()
      local coarse, fine = error_at(case[1], case[2], 50, case[3]), error_at(case[1], case[2], 100, case[3])
      assert.near(0, coarse, 1e-6)
      assert.is_true(math.log(coarse / fine, 2) > 3.8)
    end)
  end

  it("converges at second order in finite volumes #slow", function()
    local options = { patch = 25, scheme = "fv" }
    assert.is_true(math.log(error_at("fo_ccz4", 1, 100, options) / error_at("fo_ccz4", 1, 200, options), 2) > 1.5)
  end)
end)

describe("noise on flat space", function()
  it("stays small #slow", function() assert.near(0, spacetimes.noise_after(10), 2e-9) end)
end)

describe("black holes at rest", function()
  it("meet the constraints at fourth order", function()
    local holes = ts.amr.punctures({ { mass = 0.5, position = { 0, 0, 1 } }, { mass = 0.5, position = { 0, 0, -1 } } })
    for cells, wanted in pairs({ [16] = 2.00e-4, [32] = 1.45e-5, [64] = 9.38e-7 }) do
      local sim = spacetimes.octant(holes, 4, { cells = cells, boundary = spacetimes.exact_outside(holes) })
      local far = ts.fromfunction({ cells, cells, cells }, function(i, j, k)
        return (i - 0.5) ^ 2 + (j - 0.5) ^ 2 + (k - 0.5 - cells / 4) ^ 2 > (cells / 4) ^ 2 and 1 or 0
      end)
      assert.near(wanted, math.sqrt((far * sim:toarray("hamiltonian") ^ 2):sum() / far:sum()), 0.1 * wanted)
      assert.equal(0, sim:norm("momentum_x"))
    end
  end)

  it("have the tidal field of Schwarzschild's, seen from beside one #slow", function()
    local sim = spacetimes.octant(ts.amr.punctures({ { mass = 1, position = { 0, 0, -2 } } }), 4)
    local x, y, z = 1.2, 0.9, 1.0
    local r = math.sqrt(x * x + y * y + (z + 2) ^ 2)
    local sine = 2 * math.sqrt(x * x + y * y) / (math.sqrt(x * x + y * y + z * z) * r)
    assert.near(1.5 * sine ^ 2 / (r * (1 + 0.5 / r) ^ 2) ^ 3, sim:sample("psi4_real", x, y, z), 1e-7)
    assert.near(0, sim:sample("psi4_imaginary", x, y, z), 1e-7)
  end)
end)

describe("the Weyl scalar", function()
  local function plane_wave(plus, cross, direction)
    return ts.amr.simulation({
      equations = ts.amr.ccz4(),
      domain = { { -1, 1 }, { -1, 1 }, { -1, 1 } },
      cells = 32,
      initial = function(q, _, _, z)
        local h, K = 1e-6 * math.cos(z), -0.5e-6 * direction * math.sin(z)
        q[1], q[2], q[3], q[5], q[7], q[19] = 1, 1 + plus * h, cross * h, 1 - plus * h, 1, 1
        q[9], q[10], q[12] = plus * K, cross * K, -plus * K
      end,
    })
  end

  it("is the second time derivative of the outgoing part of a wave #slow", function()
    local x, z = 0.7, 0.6
    for _, direction in ipairs({ 1, -1 }) do
      local sim, h, tilt = plane_wave(1, 0.5, direction), 1e-6 * math.cos(z), direction * z / math.sqrt(x * x + z * z)
      -- A plane wave's Weyl tensor has one component, which turns with the tetrad as cos(theta / 2)^4.
      local along = ((1 + tilt) / 2) ^ 2
      assert.near(-h * along, sim:sample("psi4_real", x, 0, z), 1e-9)
      assert.near(direction * 0.5 * h * along, sim:sample("psi4_imaginary", x, 0, z), 1e-9)
    end
  end)

  it("has the modes of a plane wave #slow", function()
    local sim, radius = plane_wave(1, 0, 1), 0.8
    -- Psi4 = -h cos(theta / 2)^4 e^(2 i phi).
    local u = ts.linspace(-0.9999, 0.9999, 10000)
    local wanted = -1e-6 * math.sqrt(5 * math.pi) * 2 * (ts.cos(radius * u) * ((1 + u) / 2) ^ 4):mean()
    assert.near(wanted, ts.amr.psi4(sim, { radius = radius, m = 2 }).re, 0.01 * -wanted)
    assert.near(0, ts.abs(ts.amr.psi4(sim, { radius = radius, l = 3, m = 1 })), 1e-11)
  end)
end)

describe("relativity's functions", function()
  it("name what is wrong with their arguments", function()
    refuses("did you mean 'kappa1'", ts.amr.ccz4, { kapa1 = 1 })
    refuses("'eta' must be finite and at least 0", ts.amr.fo_ccz4, { eta = -1 })
    refuses("a list of 1 to 16 holes", ts.amr.punctures, { mass = 1 })
    refuses("call it with a colon", ts.amr.punctures({ { mass = 1 } }).refinement, { levels = 2, radius = 1 })
    refuses("a mass must be positive", ts.amr.punctures, { { mass = 0 } })
    refuses("coordinate 3 of a position", ts.amr.punctures, { { mass = 1, position = { 0, 0 } } })
    refuses("a simulation of CCZ4 in three dimensions", ts.amr.psi4, {}, { radius = 1 })
    refuses("m from -l to l", ts.amr.psi4, {}, { radius = 1, m = 3 })
  end)
end)
