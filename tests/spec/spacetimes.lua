-- Solutions of Einstein's equations, for the specs and the long runs.
local merged = require("tessera.tables").merged
local ts = require("tessera")

local spacetimes = {}

-- Flat space in waving coordinates along one axis, where the metric is w = 1 - amplitude sin(2 pi (x - t)).
function spacetimes.gauge_wave(form, axis, options)
  local amplitude, diagonal, dimension = options.amplitude or 0.01, { 0, 3, 5 }, options.dimension or axis
  local function initial(q, ...)
    local phase = 2 * math.pi * select(axis, ...)
    local w, slope = 1 - amplitude * math.sin(phase), -2 * math.pi * amplitude * math.cos(phase)
    local K, gradients = slope / (2 * w ^ 1.5), 26 + 11 * (axis - 1)
    q[1], q[8], q[15 + axis], q[19] = w ^ (-1 / 3), K, 2 / 3 * w ^ (-5 / 3) * slope, math.sqrt(w)
    for i = 1, 3 do
      local power = i == axis and 2 / 3 or -1 / 3
      q[2 + diagonal[i]], q[9 + diagonal[i]] = w ^ power, power * w ^ power * K
      if #q > 25 then q[gradients + 1 + diagonal[i]] = power * w ^ (power - 1) * slope / 2 end
    end
    if #q == 25 then return end
    q[1], q[19], q[gradients], q[gradients + 7] = -math.log(w) / 6, math.log(w) / 2, -slope / (6 * w), slope / (2 * w)
  end
  local domain, cells = {}, {}
  for other = 1, dimension do
    domain[other], cells[other] = { 0, 1 }, other == axis and options.cells or 1
  end
  return ts.amr.simulation({
    equations = ts.amr[form]({ slicing = "harmonic", shift = "frozen", kappa1 = 1, kappa3 = 1 }),
    domain = domain,
    cells = cells,
    patch = options.patch,
    boundary = "periodic",
    scheme = options.scheme,
    dt = 0.25 / options.cells,
    dissipation = 0.1,
    levels = options.levels,
    regrid = 0,
    refine = function(_, _, x) return math.abs(x - 0.5) < 0.2 and 2 or 1 end,
    initial = initial,
  })
end

-- The largest error of the metric along the wave, on the coarsest level.
function spacetimes.gauge_wave_error(sim, axis, amplitude)
  local h = sim:toarray(({ "h_xx", "h_yy", "h_zz" })[axis], { level = 1 })
  local count = h.shape[axis]
  local x = ts.linspace(0.5 / count, 1 - 0.5 / count, count)
  local exact = 1 - (amplitude or 0.01) * ts.sin(2 * math.pi * (x - sim.time))
  return ts.abs((h / sim:toarray("chi", { level = 1 })):reshape({ count }) - exact):max()
end

-- The largest distance of any field from flat space, which starts with noise of 1e-10.
function spacetimes.noise_after(time)
  local flat = { [1] = 1, [2] = 1, [5] = 1, [7] = 1, [19] = 1 }
  local sim = ts.amr.simulation({
    equations = ts.amr.ccz4(),
    domain = { { 0, 1 }, { 0, 0.08 }, { 0, 0.08 } },
    cells = { 50, 4, 4 },
    boundary = "periodic",
    dt = 0.005,
    initial = function(q, x, y, z)
      local cell = math.floor(50 * x) + 50 * math.floor(50 * y) + 200 * math.floor(50 * z)
      for n = 1, 25 do
        q[n] = (flat[n] or 0) + 2e-10 * (ts.random(n, cell) - 0.5)
      end
    end,
  })
  sim:run({ to = time })
  local largest = 0
  for n = 1, 25 do
    largest = math.max(largest, ts.abs(sim:toarray(n) - (flat[n] or 0)):max())
  end
  return largest
end

function spacetimes.exact_outside(holes)
  local initial = holes.initial
  return function(ghost, _, _, x, y, z) initial(ghost, x, y, z) end
end

-- An octant with mirrors, for holes that lie symmetrically about the origin.
function spacetimes.octant(holes, side, options)
  local usual = {
    equations = ts.amr.ccz4({ kappa1 = 1 }),
    domain = { { 0, side }, { 0, side }, { 0, side } },
    boundary = { "reflect", "sommerfeld", "reflect", "sommerfeld", "reflect", "sommerfeld" },
    cells = 32,
    initial = holes.initial,
  }
  return ts.amr.simulation(merged(usual, options))
end

-- The lapse and K at the horizon of a hole of mass 1, and the areal radius at `innermost`, along the diagonal.
function spacetimes.trumpet(sim, innermost)
  local x = ts.linspace(innermost, 1.5, 400)
  local function along(name) return sim:sample(name, x, x, x) end
  local across = (along("h_xx") + along("h_yy")) / 2 - along("h_xy")
  local radius = math.sqrt(3) * x * ts.sqrt(across / along("chi"))
  local horizon = ts.argmin(ts.abs(radius - 2))
  return along("alpha")[horizon], along("K")[horizon], radius[1]
end

return spacetimes
