local SOD = [[
local setup = {
  equations = ts.amr.euler(), domain = { 0, 1 }, cells = 128,
  initial = function(q, x) q[1], q[3] = x < 0.5 and 1 or 0.125, x < 0.5 and 2.5 or 0.25 end,
}
local sim = ts.amr.simulation(setup)
]]

return {
  title = "Adaptive meshes' output",
  page = "mesh-output.md",
  {
    usage = "sim:write(path, options)",
    text = [[Writes all levels for ParaView (`.vtu`), adds them to a series in time (`.pvd`), or writes one level as
      NetCDF (`.nc`). Options: `quantities`, `level` and `dtype`; and for NetCDF `x`, `y`, `z`, `series` and
      `attributes`.]],
    example = SOD .. [[sim:run { to = 0.2, every = 0.1, each = function() sim:write("sod.pvd") end }]],
  },
  {
    usage = "sim:plot(name, options)",
    text = [[Draws a quantity on a plane, with the patches' outlines, or on a line, coloured by level. Options: `x`,
      `y`, `z`, `level`, `mesh`, and those of a heatmap or a line.]],
    example = SOD .. [[sim:run { to = 0.2 }:plot("density", { x = { 0.2, 0.9 } })]],
  },
  {
    usage = { "sim:probes(options)", "probes:frame()", "probes:stop()" },
    text = [[Records `quantities` at the points `at`, now and after every step or `every_steps` steps, until stopped.
      The rows are in the frame, and in the CSV `file`.]],
    example = SOD .. [[
local probes = sim:probes { at = { gauge = 0.7 }, quantities = "pressure" }
sim:run { to = 0.2 }
probes:stop()
print(probes:frame())]],
  },
  {
    usage = { "sim:save(path, notes)", "ts.amr.load(path, setup, options)" },
    text = [[A checkpoint, which restarts with the same bits on any ranks and threads. `load` returns the simulation
      and the notes. Options: `or_start` begins anew if there is no file; `change` accepts other numerical settings.]],
    example = SOD .. [[
sim:run { to = 0.1 }:save("sod.checkpoint")
print(ts.amr.load("sod.checkpoint", setup):run { to = 0.2 })]],
  },
}
