-- Draws of a field at targets, given the observations.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local core = require("tessera.core.geo_statistics")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")
local new = require("tessera.core.constructors")
local parameters = require("tessera.geo.parameters")
local rows = require("tessera.geo.rows")
local targets = require("tessera.geo.targets")

---@class tessera.geo.DrawOptions: tessera.geo.Accuracy
---@field draws integer? how many; with it the result is a matrix
---@field seed integer?
---@field noise boolean? true draws new observations, and not the noise-free field
---@field value string? the one of two variables to return

local OPTIONS = models.with_accuracy({ draws = "integer", seed = "integer", noise = "boolean", value = "string" })

local function read_places(state, d, noisy)
  local places, complete = rows.places("simulate", d, state)
  if not (noisy and state.noise[1]) then return places, complete end
  places.noise = {}
  for which, name in ipairs(state.noise) do
    places.noise[which] = { name, targets.known_noise("simulate", state, d, which) or new.zeros(#d) }
  end
  return places, complete & columns.complete_rows(places.noise)
end

---@param model tessera.geo.Model
---@param params tessera.geo.Parameters
---@param where tessera.Frame|table
---@param options? tessera.geo.DrawOptions
---@return tessera.Array
---@return tessera.Array?
return function(model, params, where, options)
  local state = models.state_of("simulate", model)
  options = models.check_options("simulate", options, OPTIONS, #state.values)
  local count, wanted = options.draws or 1, targets.suffixes("simulate", state, options.value)
  if count < 1 then check.raise("simulate: option 'draws' must be at least 1, not %d", count) end
  parameters.complete("simulate", state.layout, params)
  local d = columns.as_frame("simulate", where)
  local places, complete = read_places(state, d, options.noise)
  local all, results = nil, {}
  if maths.sum(complete) > 0 then
    places = rows.for_core(state, rows.take(places, complete))
    all = models.evaluate("simulate", core.simulate, model, params, options, places, count, options.noise)
  end
  for which, suffix in ipairs(wanted) do
    if suffix then
      local own = all and rows.spread(rows.of_variable(state, all, which), complete) or new.full({ #d, count }, 0 / 0)
      results[#results + 1] = options.draws and own or own:reshape(#d)
    end
  end
  return results[1], results[2]
end
