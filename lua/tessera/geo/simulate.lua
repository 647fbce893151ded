-- Draws of a field.
local check = require("tessera.check")
local columns = require("tessera.geo.columns")
local core = require("tessera.core.geo")
local covariance = require("tessera.geo.covariance")
local field = require("tessera.geo.field")
local frame = require("tessera.frame")
local models = require("tessera.geo.model")
local parameters = require("tessera.geo.parameters")
local rows = require("tessera.geo.rows")

local OPTIONS = field.with_options({ seed = "integer", grid = "table", lookahead = "integer" })
OPTIONS.method, OPTIONS.neighbours = { "exact", "vecchia" }, "integer"

---@class tessera.geo.SimulateOptions: tessera.geo.FieldOptions
---@field seed integer?
---@field method "exact"|"vecchia"?
---@field neighbours integer?
---@field grid integer[]? the rows and columns of ranks
---@field lookahead integer?

---@param d tessera.Frame
---@param what string
---@param complete tessera.Array
local function refuse_gaps(d, what, complete)
  local gap = columns.first_marked(~complete)
  if gap then check.raise("simulate: %s is missing in %s", what, frame.describe_row(d, gap)) end
end

---A new frame: the locations' columns, and one draw of the field with zero mean and its noise.
---@param locations tessera.Frame|table
---@param params tessera.geo.Parameters
---@param options? tessera.geo.SimulateOptions
---@return tessera.Frame
local function simulate(locations, params, options)
  options = check.options("simulate", options, OPTIONS)
  local d = columns.as_frame("simulate", locations)
  local state = field.read("simulate", d, options, false)
  options = models.for_method("simulate", options, #state.values)
  local layout = covariance.lay_out("simulate", state, { variances = { 1, 1 } })
  local all = parameters.complete("simulate", layout, params)
  local places, complete = rows.places("simulate", d, state)
  refuse_gaps(d, state.replicate and "a coordinate or the replicate" or "a coordinate", complete)
  places.noise, state.trend = rows.noise("simulate", d, state.noise), "none"
  if places.noise[1] then refuse_gaps(d, "the noise", columns.complete_rows(places.noise)) end
  local handle = core.model("simulate", rows.for_core(state, places), layout, state.space.east ~= nil)
  local values, advice = core.simulate(handle, all, options)
  if not values then check.raise("simulate: the covariance matrix is not positive definite: %s", advice) end
  local out = frame.frame(d)
  for which, name in ipairs(state.values) do
    out[name] = rows.of_variable(state, values, which)
  end
  return out
end

return simulate
