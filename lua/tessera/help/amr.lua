local SOD = [[
local sim = ts.amr.simulation {
  equations = ts.amr.euler(), domain = { 0, 1 }, cells = 128,
  initial = function(q, x) q[1], q[3] = x < 0.5 and 1 or 0.125, x < 0.5 and 2.5 or 0.25 end,
}
]]

return {
  title = "Adaptive meshes",
  page = "meshes.md",
  {
    usage = "ts.amr.simulation(options)",
    text = [[Sets up hyperbolic `equations` on a `domain` of `cells`, with `initial` values. Options: `levels` and
      `refine`, `scheme`, `boundary`, `limiter`, `dissipation`, `cfl`, `dt`, `regrid`, `margin`, `patch`, `device`,
      `enclaves` and `fuse`. A simulation has `time`, `dt`, `steps`, `cell_updates`, `device_updates`, `cell_count`,
      `patches` and `quantities`.]],
    example = SOD .. [[print(sim:run { to = 0.2 })]],
  },
  {
    usage = "sim:run(options)",
    text = [[Steps to the time `to`, or by `steps` steps of the coarsest level, and returns the simulation. With `every`
      (a time) or `every_steps`, it stops on the way to call `each(sim)` and to save the `checkpoint`.]],
    example = SOD .. [[sim:run { to = 0.1 }:run { steps = 10 }]],
  },
  {
    usage = { "sim:integral(name)", "sim:norm(name)", "sim:min(name)", "sim:max(name)" },
    text = [[Of an unknown or a derived quantity, over the domain. The norm is the root of the integral of the
      square.]],
    example = SOD .. [[print(sim:integral("energy"), sim:norm("density"), sim:min("pressure"), sim:max("pressure"))]],
  },
  {
    usage = "sim:sample(name, x, y, z)",
    text = [[A quantity at a point, or at the points in arrays, interpolated on the finest level there.]],
    example = SOD .. [[print(sim:run { to = 0.2 }:sample("pressure", 0.7))]],
  },
  {
    usage = "sim:toarray(name, options)",
    text = [[A quantity on the cells of the finest level, or of `level`. Coarser cells are repeated. `x`, `y` and `z`
      take a part: a pair the cells between, and a number one layer.]],
    example = SOD .. [[local density = sim:toarray("density")]],
  },
  {
    usage = { "ts.amr.advection(options)", "ts.amr.acoustics(options)" },
    text = [[Linear equations. Advection takes a `velocity`, as a list or a function of (dir, t, x, y, z); acoustics
      takes `density` and `speed`. Every library takes a `source`.]],
    example = [[
local wind = ts.amr.advection { velocity = { 1, 0.5 } }
local sound = ts.amr.acoustics { speed = 340 }]],
  },
  {
    usage = "ts.amr.euler(options)",
    text = [[An ideal gas: `density`, `momentum_x` and so on, and the total `energy`. Options: `gamma` (1.4), and
      `riemann`, "hllc" or "rusanov".]],
    example = [[local air = ts.amr.euler { gamma = 1.4 }]],
  },
  {
    usage = "ts.amr.shallow_water(options)",
    text = [[Shallow water: `depth`, `momentum_x` and so on, and the `bottom`'s height. Options: `gravity` (9.81) and
      `dry`.]],
    example = [[local sea = ts.amr.shallow_water { gravity = 9.81 }]],
  },
}
