local flows = require("flows")
local ts = require("tessera")

describe("Riemann problems", function()
  local problems = {
    sod = { left = { 1, 0, 1 }, right = { 0.125, 0, 0.1 }, t = 0.2, p = 0.3031302, u = 0.9274526, error = 4e-3 },
    vacuum = { left = { 1, -2, 0.4 }, right = { 1, 2, 0.4 }, t = 0.15, p = 0.001893873, u = 0, error = 6e-3 },
    left_blast = { left = { 1, 0, 1000 }, right = { 1, 0, 0.01 }, t = 0.012, p = 460.8938, u = 19.59745, error = 0.09 },
    mirrored = { left = { 1, 0, 0.01 }, right = { 1, 0, 100 }, t = 0.035, p = 46.09504, u = -6.196328, error = 0.09 },
    collision = {
      left = { 5.99924, 19.5975, 460.894 },
      right = { 5.99242, -6.19633, 46.095 },
      t = 0.035,
      p = 1691.647,
      u = 8.689774,
      error = 0.3,
    },
  }
  local meshes = {
    ["on a uniform mesh"] = { cells = 400 },
    ["on three levels"] = { cells = 100, patch = 10, levels = 3, refine = { gradient = "density", above = 0.005 } },
    ["with Rusanov's flux #slow"] = { cells = 400, riemann = "rusanov" },
  }
  for how, mesh in pairs(meshes) do
    it("have their exact solutions " .. how, function()
      for name, problem in pairs(problems) do
        local l, r = ts.array(problem.left), ts.array(problem.right)
        local sim = ts.amr.simulation({
          equations = ts.amr.euler({ riemann = mesh.riemann }),
          domain = { 0, 1 },
          cells = mesh.cells,
          patch = mesh.patch,
          levels = mesh.levels,
          refine = mesh.refine,
          initial = function(q, x)
            local side = x < 0.5 and l or r
            flows.set_gas(q, side[1], side[2], 0, side[3])
          end,
        })
        sim:run({ to = problem.t })
        local function exact(x) return flows.riemann_density(problem, (x - 0.5) / problem.t) end
        assert.near(0, flows.mean_error(sim, "density", { { 0, 1 } }, exact), problem.error, name)
        assert.equal(problem.t, sim.time)
      end
    end)
  end
end)

describe("a gas in two dimensions", function()
  local function vortex_error(cells, levels)
    local domain = { { 0, 10 }, { 0, 10 } }
    local sim = ts.amr.simulation({
      equations = ts.amr.euler(),
      domain = domain,
      cells = cells,
      patch = 16,
      levels = levels,
      boundary = "periodic",
      regrid = 0,
      refine = function(_, _, x, y) return math.abs(x - 5.5) < 2 and math.abs(y - 5.5) < 2 and 2 or 1 end,
      initial = function(q, x, y) flows.set_gas(q, flows.vortex_state(x - 5, y - 5)) end,
    })
    sim:run({ to = 2 })
    local x = ts.fromfunction({ cells, cells }, function(i) return (i - 0.5) * 10 / cells end)
    local exact = ts.fromfunction(
      { cells, cells },
      function(i, j) return (flows.vortex_state((x[i][1] - 2) % 10 - 5, (x[j][1] - 2) % 10 - 5)) end
    )
    return ts.abs(sim:toarray("density", { level = 1 }) - exact):mean()
  end

  it("carries a vortex at second order", function()
    local coarse, fine = vortex_error(64, 1), vortex_error(128, 1)
    assert.near(0, fine, 2e-4)
    assert.is_true(math.log(coarse / fine, 2) > 1.8)
  end)

  it("carries it out of a refined box at second order #slow", function()
    local coarse, fine = vortex_error(64, 2), vortex_error(128, 2)
    assert.near(0, fine, 2e-4)
    assert.is_true(math.log(coarse / fine, 2) > 1.8)
  end)

  for how, levels in pairs({ ["uniform mesh #slow"] = 1, ["refined mesh"] = 3 }) do
    it("has Sedov's blast on a " .. how, function()
      local corner = 2 * 1.2 / 96
      local sim = ts.amr.simulation({
        equations = ts.amr.euler(),
        domain = { { 0, 1.2 }, { 0, 1.2 } },
        cells = 96 >> levels - 1,
        patch = 8,
        levels = levels,
        boundary = "reflect",
        cfl = 0.6,
        refine = function(q, t, x, y) return (math.abs(q[1] - 1) > 0.01 or t == 0 and x + y < 0.1) and 3 or 1 end,
        initial = function(q, x, y)
          q[1], q[4] = 1, math.max(x, y) < corner and 0.984074 / 4 / corner ^ 2 or 2.5e-6
        end,
      })
      local energy = sim:integral("energy")
      sim:run({ to = 1 })
      local r = ts.linspace(0, 1.15, 1000)
      for _, ray in ipairs({ { r, 0 }, { r / 2 ^ 0.5, r / 2 ^ 0.5 } }) do
        assert.near(1, r[ts.argmax(sim:sample("density", ray[1], ray[2]))], 0.02)
      end
      assert.near(0.07769, sim:sample("pressure", 0, 0), 0.03 * 0.07769)
      assert.near(5, sim:max("density"), 1)
      assert.near(energy, sim:integral("energy"), 1e-12)
    end)
  end
end)

describe("shallow water", function()
  local g, t, domain = 9.81, 0.5, { { -5, 5 } }
  local function dam_error(left, right, levels, exact)
    local sim = ts.amr.simulation({
      equations = ts.amr.shallow_water(),
      domain = domain,
      cells = 400 // levels,
      patch = 20,
      levels = levels,
      refine = { gradient = "depth", above = 1e-4 },
      initial = function(q, x) q[1] = x < 0 and left or right end,
    })
    sim:run({ to = t })
    assert.is_true(sim:min("depth") >= 0)
    return flows.mean_error(sim, "depth", domain, exact)
  end
  local function fan(depth, x) return math.min(depth, math.max(2 * math.sqrt(g * depth) - x / t, 0) ^ 2 / (9 * g)) end

  for how, levels in pairs({ ["on a uniform mesh #slow"] = 1, ["on a refined mesh"] = 2 }) do
    it("breaks a dam onto a wet and a dry bed " .. how, function()
      local function wet(x) return x / t > 4.18312792 and 1 or math.max(fan(2, x), 1.45384089) end
      assert.near(0, dam_error(2.0, 1.0, levels, wet), 3e-3)
      assert.near(0, dam_error(1.0, 0.0, levels, function(x) return fan(1, x) end), 2.5e-3)
    end)
  end

  it("keeps a lake at rest while the mesh changes", function()
    local sim = ts.amr.simulation({
      equations = ts.amr.shallow_water(),
      domain = { { 0, 2 }, { 0, 1 } },
      cells = { 50, 30 },
      patch = 10,
      levels = 3,
      boundary = "reflect",
      refine = function(_, time, x, y) return (x - 0.6 - time) ^ 2 + (y - 0.4) ^ 2 < 0.01 and 3 or 1 end,
      initial = function(q, x, y)
        q[4] = 0.8 * math.exp(-5 * (x - 0.9) ^ 2 - 50 * (y - 0.5) ^ 2)
        q[1] = 1 - q[4]
      end,
    })
    sim:run({ to = 1 })
    for name, wanted in pairs({ surface = 1, momentum_x = 0, momentum_y = 0 }) do
      assert.near(wanted, sim:min(name), 1e-12)
      assert.near(wanted, sim:max(name), 1e-12)
    end
  end)
end)

describe("linear equations", function()
  it("give a standing sound wave between walls in three dimensions", function()
    local k = math.pi
    local sim = ts.amr.simulation({
      equations = ts.amr.acoustics({ speed = 2 }),
      domain = { { 0, 1 }, { 0, 1 }, { 0, 1 } },
      cells = 24,
      patch = 8,
      levels = 2,
      boundary = "reflect",
      refine = function(_, _, x, y, z) return x + y + z < 0.6 and 2 or 1 end,
      initial = function(q, x, y, z) q[1] = math.cos(k * x) * math.cos(k * y) * math.cos(k * z) end,
    })
    sim:run({ to = 0.25 })
    for _, at in ipairs({ 0.1, 0.3, 0.85 }) do
      assert.near(
        math.cos(2 * k * math.sqrt(3) * 0.25) * math.cos(k * at) ^ 3,
        sim:sample("pressure", at, at, at),
        0.01
      )
    end
  end)

  it("take a source, a varying velocity and an inflow", function()
    local sim = ts.amr.simulation({
      equations = ts.amr.advection({
        velocity = function(_, time) return 1 + time end,
        source = function(s, q) s[1] = -q[1] end,
      }),
      domain = { 0, 1 },
      cells = 200,
      boundary = {
        function(ghost, _, time, x) ghost[1] = math.exp(-time) * math.sin(5 * (x - time - time ^ 2 / 2)) end,
        "outflow",
      },
      initial = function(q, x) q[1] = math.sin(5 * x) end,
    })
    sim:run({ to = 1 })
    assert.near(
      0,
      flows.mean_error(sim, "u", { { 0, 1 } }, function(x) return math.sin(5 * (x - 1.5)) / math.exp(1) end),
      1e-4
    )
  end)
end)
