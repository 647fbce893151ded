-- The setup of a mesh with two levels, which is quick to compile and to run.
local ts = require("tessera")

return {
  equations = ts.amr.euler(), domain = { 0, 1 }, cells = 64, patch = 16,
  levels = 2, refine = { gradient = "density", above = 0.1 },
  initial = function(q, x) q[1], q[3] = x < 0.5 and 1 or 0.125, 2.5 end,
}
