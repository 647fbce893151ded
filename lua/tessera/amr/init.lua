-- ts.amr: hyperbolic equations on adaptive meshes.
local linear = require("tessera.amr.equations.linear")

return {
  simulation = require("tessera.amr.simulation").simulation,
  advection = linear.advection,
  acoustics = linear.acoustics,
  euler = require("tessera.amr.equations.gas").euler,
  shallow_water = require("tessera.amr.equations.water").shallow_water,
}
