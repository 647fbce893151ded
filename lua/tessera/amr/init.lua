-- ts.amr: hyperbolic equations on adaptive meshes.
local linear = require("tessera.amr.equations.linear")

---The simulation that `sim:save` wrote, and its notes.
---@param path string
---@param setup tessera.amr.Options as it was first given
---@param options? { change: boolean?, or_start: boolean? }
---@return tessera.amr.Simulation
---@return table notes
local function load(path, setup, options) return require("tessera.amr.checkpoint").load(path, setup, options) end

return {
  load = load,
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
