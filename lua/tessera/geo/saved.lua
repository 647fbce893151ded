-- A fit in a NetCDF file, with its model and data. Every later Tessera must read what version 1 writes.
local check = require("tessera.check")
local fits = require("tessera.geo.fit")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")
local on_behalf = require("tessera.on_behalf")
local parameters = require("tessera.geo.parameters")

local saved = {}

local VERSION = 1
local COLUMNS = { coordinates = "coordinate", values = "value", covariates = "covariate" }
local STANDINGS = { "estimated", "fixed", "lower", "upper", "precision" }
local SHARES = { "share", "updates" }

-- Columns are numbered, because NetCDF does not allow every name.
local function add_data(file, state)
  for kind, stem in pairs(COLUMNS) do
    for position, column in ipairs(state.data[kind]) do
      file.add(stem .. position, "row", column[2])
      file.attributes[stem .. position] = { long_name = column[1] }
    end
  end
  file.attributes.value1.units = state.units
  file.add("kept", "input_row", state.complete)
  file.add("coords", "axis", state.space.names)
  file.add("trend_columns", "trend_column", state.covariates)
  local attributes = file.attributes
  attributes.covariance, attributes.trend = state.covariance, state.trend or "columns"
  attributes.distance, attributes.longitude_axis = state.space.distance, state.space.east
  attributes.range_unit = state.space.unit
end

local function add_estimates(file, fit, covariance)
  local names, values, errors, standings = parameters.names(covariance), {}, {}, {}
  local all = parameters.complete("save", covariance, fit.params)
  for position, name in ipairs(names) do
    values[position], errors[position] = all[name] + 0.0, fit.stderr[name] or (0 / 0)
    standings[position] = not fit.stderr[name] and "fixed" or fit.at_bound[name] or "estimated"
  end
  file.add("parameter", "parameter", names)
  file.add("estimate", "parameter", values)
  file.add("stderr", "parameter", errors)
  file.add("standing", "parameter", standings)
  file.add("term", "term", fit.model.terms)
  file.add("beta", "term", fit.beta)
  file.add("beta_stderr", "term", fit.beta_stderr)
  for _, name in ipairs({ "loglik", "converged", "reason", "evaluations", "approximate_evaluations" }) do
    file.attributes[name] = fit[name]
  end
end

local function add_accuracy(file, fit)
  for name, value in pairs(fit.accuracy) do
    file.attributes["option_" .. name] = value
  end
  for name, value in pairs(fit.report) do
    if type(value) == "number" then file.attributes["report_" .. name] = value end
  end
  for _, kind in ipairs(SHARES) do
    for name, value in pairs(fit.report[kind]) do
      file.attributes[("report_%s.%s"):format(kind, name)] = value
    end
  end
end

---@param fit tessera.geo.Fit
---@param path string
---@param per_rank boolean?
function saved.save(fit, path, per_rank)
  check.value("save", "the path", path, "string")
  local state, variables = models.state_of("save", fit.model), {}
  local file = { dimensions = {}, attributes = { title = "A fit made by Tessera", tessera_fit_version = VERSION } }
  function file.add(name, dimension, values)
    if #values == 0 then return end
    variables[name], file.dimensions[name] = values, { dimension }
  end
  add_data(file, state)
  add_estimates(file, fit, state.covariance)
  add_accuracy(file, fit)
  local options = { dimensions = file.dimensions, attributes = file.attributes, per_rank = per_rank }
  on_behalf("save", require("tessera.netcdf_write").write_netcdf, path, variables, options)
end

local function damaged(f)
  return ("load: %s is damaged"):format(f.path)
end

---@return any
local function attribute(f, name, kind, is_optional)
  local value = f.attributes[name]
  if value == nil and is_optional then return nil end
  return check.value(damaged(f), ("attribute '%s'"):format(name), value, kind)
end

-- A variable of one axis: an array, or a list if it is text. With a length of 0 it is absent.
local function variable(f, name, stored, length)
  if length == 0 then return {} end
  local found = f.variables[name] or check.raise("%s: it has no variable '%s'", damaged(f), name)
  if found.type ~= stored or #found.shape ~= 1 or found.shape[1] ~= (length or found.shape[1]) then
    check.raise("%s: variable '%s' has the wrong type or shape", damaged(f), name)
  end
  return f:read(name)
end

local function read_columns(f, stem, count, rows)
  local list = {}
  for position = 1, count do
    local values = variable(f, stem .. position, "f64", rows)
    local name = f.variables[stem .. position].attributes.long_name
    if not maths.all(maths.isfinite(values)) then check.raise("%s: '%s' has missing values", damaged(f), name) end
    list[position] = { check.value(damaged(f), "a column's name", name, "string"), values }
  end
  return list
end

local function read_space(f)
  local space = { names = variable(f, "coords", "text"), unit = attribute(f, "range_unit", "string") }
  space.distance = attribute(f, "distance", { "euclidean", "sphere" })
  if space.distance == "sphere" then space.east = attribute(f, "longitude_axis", "integer") == 1 and 1 or 2 end
  if #space.names < 1 or #space.names > 3 or (space.east and #space.names ~= 2) then
    check.raise("%s: it has %d coordinates", damaged(f), #space.names)
  end
  return space
end

local function read_model(f)
  local trend = attribute(f, "trend", { "none", "constant", "linear", "columns" })
  local state = {
    covariance = attribute(f, "covariance", parameters.COVARIANCES),
    space = read_space(f),
    trend = trend ~= "columns" and trend or nil,
    covariates = variable(f, "trend_columns", "text", f.dimensions.trend_column or 0),
    complete = maths.ne(variable(f, "kept", "u8"), 0),
    origin = frame.new({}, {}),
  }
  local rows, axes = maths.sum(state.complete), #state.space.names
  if rows == 0 then check.raise("%s: it has no rows", damaged(f)) end
  local counts = { coordinates = axes, values = 1, covariates = trend == "linear" and axes or #state.covariates }
  state.data = {}
  for kind, stem in pairs(COLUMNS) do
    state.data[kind] = read_columns(f, stem, counts[kind], rows)
  end
  state.units = f.variables.value1.attributes.units
  return models.assemble("load", state)
end

local function read_report(f)
  local report = {}
  for _, name in ipairs({ "error", "least_error", "tolerance", "factorizations", "tile" }) do
    report[name] = attribute(f, "report_" .. name, "number")
  end
  for _, kind in ipairs(SHARES) do
    report[kind] = kind == "updates" and { f16 = 0.0, f16x2 = 0.0 } or {} -- a file may be from before these
    for key in pairs(f.attributes) do
      local name = key:match("^report_" .. kind .. "%.(.+)")
      if name then report[kind][name] = attribute(f, key, "number") end
    end
  end
  return report
end

-- In the form of the core's result.
local function read_estimates(f, model)
  local names = parameters.names(model.covariance)
  local values, errors = variable(f, "estimate", "f64", #names), variable(f, "stderr", "f64", #names)
  local standings = variable(f, "standing", "text", #names)
  local result = {
    loglik = attribute(f, "loglik", "number"),
    evaluations = attribute(f, "evaluations", "integer"),
    approximate_evaluations = attribute(f, "approximate_evaluations", "integer"),
    replayed = 0,
    outcome = attribute(f, "converged", { "true", "false" }) == "true" and "converged" or nil,
  }
  for position, name in ipairs(names) do
    local standing = check.value(damaged(f), "a standing", standings[position], STANDINGS)
    result[name] = { value = values[position], stderr = errors[position], standing = standing }
  end
  for _, name in ipairs({ "beta", "beta_stderr" }) do
    result[name] = table.move(variable(f, name, "f64", #model.terms), 1, #model.terms, 1, {})
  end
  return result
end

local function check_version(f)
  local version = f.attributes.tessera_fit_version
  if math.type(version) == nil or version < 1 then
    check.raise("load: %s is not a saved fit: it has no format version (attribute 'tessera_fit_version')", f.path)
  elseif version > VERSION then
    local known = ("this one reads up to version %d"):format(VERSION)
    check.raise("load: %s has format version %s, from a newer Tessera; %s", f.path, version, known)
  end
end

local function read_fit(path)
  local f <close> = require("tessera.netcdf").open_netcdf(path)
  check_version(f)
  local model = read_model(f)
  model.last = read_report(f)
  local fit = fits.new(model, attribute(f, "range_unit", "string"), read_estimates(f, model), {
    precision = attribute(f, "option_precision", "string", true),
    tolerance = attribute(f, "option_tolerance", "number", true),
    tile = attribute(f, "option_tile", "integer", true),
  })
  fit.reason = attribute(f, "reason", "string", fit.converged)
  parameters.complete(damaged(f), model.covariance, fit.params)
  return fit
end

---@param path string
---@return tessera.geo.Fit
function saved.load(path)
  return on_behalf("load", read_fit, check.value("load", "the path", path, "string"))
end

return saved
