-- ts.amr: hyperbolic equations on adaptive meshes.
local linear = require("tessera.amr.equations.linear")

return {
  simulation = require("tessera.amr.simulation").simulation,
  advection = linear.advection,
  acoustics = linear.acoustics,
  euler = require("tessera.amr.equations.gas").euler,
  ccz4 = require("tessera.amr.equations.relativity.second_order").ccz4,
  fo_ccz4 = require("tessera.amr.equations.relativity.first_order").fo_ccz4,
  punctures = require("tessera.amr.equations.relativity.punctures").punctures,
  psi4 = require("tessera.amr.equations.relativity.extraction").psi4,
  shallow_water = require("tessera.amr.equations.water").shallow_water,
}
