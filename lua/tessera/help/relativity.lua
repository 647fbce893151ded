local HOLE = [[
local holes = ts.amr.punctures { { mass = 1, position = { 0, 0, 0 } } }
local sim = ts.amr.simulation {
  equations = ts.amr.ccz4(), domain = { { 0, 4 }, { 0, 4 }, { 0, 4 } }, cells = 8, initial = holes.initial,
  boundary = { "reflect", "sommerfeld", "reflect", "sommerfeld", "reflect", "sommerfeld" },
}
]]

return {
  title = "Black holes",
  page = "relativity.md",
  {
    usage = { "ts.amr.ccz4(options)", "ts.amr.fo_ccz4(options)" },
    text = [[Einstein's equations in a vacuum, with 25 fields, or 58 in first-order form. Options: `slicing`, `shift`,
      `driver`, `eta`, `advect_shift`, `kappa1`, `kappa2`, `kappa3`, `c`, `e`, `floor` and `excise`; in first-order
      form also `mu` and `relaxation`.]],
    example = [[
local einstein = ts.amr.ccz4 { slicing = "harmonic", shift = "frozen" }
local first_order = ts.amr.fo_ccz4 { slicing = "harmonic" }]],
  },
  {
    usage = { "ts.amr.punctures(holes)", "holes:refinement(options)", "holes:track(sim)" },
    text = [[Black holes that start at rest. `holes.initial` is their `initial` function. `refinement` gives a `refine`
      function, for `levels` within a `radius` of each, and `track` moves their positions on after a step.]],
    example = HOLE .. [[
local refine = holes:refinement { levels = 3, radius = 1 }
print(holes:track(sim:run { steps = 1 })[1].position[3])]],
  },
  {
    usage = "ts.amr.psi4(sim, options)",
    text = [[The mode `l`, `m` (2, 0) of the Weyl scalar on a sphere of `radius` about the origin.]],
    example = HOLE .. [[print(ts.amr.psi4(sim, { radius = 3 }))]],
  },
}
