local fields = require("fields")
local refuses = require("refuses")
local ts = require("tessera")

local P = { variance = 2, range = 0.1, nugget = 0 }

-- On a line, the exponential covariance is a Markov chain, whose likelihood and kriging have closed forms.
local function chain(n)
  local x = ts.sort(ts.rand(n, { seed = 5 }))
  local d = ts.frame({ x = x, value = ts.sin(9 * x) + 0.1 * ts.randn(n, { seed = 6 }) })
  local loglik, z = 0, d.value:totable()
  x = x:totable()
  for i = 1, n do
    local rho = i > 1 and math.exp(-(x[i] - x[i - 1]) / P.range) or 0
    local variance = P.variance * (1 - rho ^ 2)
    loglik = loglik - (math.log(2 * math.pi * variance) + (z[i] - rho * (z[i - 1] or 0)) ^ 2 / variance) / 2
  end
  local function between(i)
    local rho = math.exp(-(x[i + 1] - x[i]) / 2 / P.range)
    return (x[i] + x[i + 1]) / 2, rho * (z[i] + z[i + 1]) / (1 + rho ^ 2), P.variance * (1 - rho ^ 2) / (1 + rho ^ 2)
  end
  return ts.geo.model({ data = d, covariance = "exponential", trend = "none" }), loglik, between
end

local function grids()
  local all = {}
  for rows = 1, ts.mpi.size do
    if ts.mpi.size % rows == 0 then all[#all + 1] = { rows, ts.mpi.size // rows } end
  end
  return all
end

describe("geostatistics on any number of ranks #ranks", function()
  local model, loglik, between = chain(301)

  it("gives the closed-form likelihood on every grid, and with more ranks than tiles", function()
    for _, grid in ipairs(grids()) do
      for lookahead, tile in pairs({ [0] = 16, [1] = 400, [3] = 50 }) do
        assert.near(
          loglik,
          model:loglik(P, { precision = "f64", tile = tile, grid = grid, lookahead = lookahead }),
          1e-6
        )
        assert.near(loglik, model:loglik(P, { tile = tile, grid = grid }), 0.01)
      end
    end
  end)

  it("gives the closed-form kriging, in several batches", function()
    local x, means, variances = {}, {}, {}
    for i = 1, 300 do
      x[i], means[i], variances[i] = between(i)
    end
    for _, grid in ipairs(grids()) do
      local p = model:predict(P, ts.frame({ x = x }), { tile = 8, grid = grid })
      assert.near(0, ts.abs(p.mean - ts.array(means)):max(), 2e-6)
      assert.near(0, ts.abs(p.variance - ts.array(variances)):max(), 2e-5)
    end
  end)

  it("draws one field on every grid, and fits it alike on every rank", function()
    local truth, sites = { variance = 1, range = 0.1, smoothness = 1, nugget = 0.1 }, fields.uniform(400, 1)
    local d = ts.geo.simulate(sites, truth, { seed = 3 })
    for _, grid in ipairs(grids()) do
      assert.near(0, ts.abs(ts.geo.simulate(sites, truth, { seed = 3, grid = grid }).value - d.value):max(), 1e-12)
    end
    local field = ts.geo.model({ data = d })
    local fit = field:fit({ tile = 48 })
    assert.is_true(fit.converged)
    assert.is_true(fit.loglik > field:loglik(truth))
    assert.equal(ts.mpi.allreduce(fit.params.range, "max"), ts.mpi.allreduce(fit.params.range, "min"))
  end)

  it("raises one error everywhere for a matrix that is not positive definite, and goes on", function()
    local smooth = ts.geo.model({
      data = ts.geo.simulate(fields.uniform(300, 2), { variance = 1, range = 0.1, smoothness = 1 }, { seed = 1 }),
      covariance = "gaussian",
    })
    local ok, message = pcall(smooth.loglik, smooth, { variance = 1, range = 2 }, { tile = 8 })
    assert.is_false(ok)
    assert.matches("not positive definite at row", message)
    assert.equal(ts.mpi.broadcast(message, 0), message)
    assert.near(loglik, model:loglik(P, { tile = 16 }), 0.01)
  end)

  it("refuses a grid that does not fit, and a negative lookahead", function()
    refuses("a grid of 7 by 5 does not fit", function() model:loglik(P, { grid = { 7, 5 } }) end)
    refuses("must list the rows and columns", function() model:loglik(P, { grid = { 1 } }) end)
    refuses("'lookahead' must be from 0 to 64", function() model:loglik(P, { lookahead = -1 }) end)
  end)

  it("refuses parameters or data that differ between ranks", function()
    if ts.mpi.size == 1 then return pending("needs several ranks") end
    refuses("different data", function() model:loglik(fields.with(P, { range = 1 + ts.mpi.rank })) end)
    local other = chain(40 + ts.mpi.rank)
    refuses("different data", function() other:loglik(P) end)
  end)
end)
