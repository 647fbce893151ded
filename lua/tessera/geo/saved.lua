-- A fit in a NetCDF file, with its model and data. Every later Tessera must read what versions 1 and 2 write.
local check = require("tessera.check")
local field = require("tessera.geo.field")
local fits = require("tessera.geo.fit")
local frame = require("tessera.frame")
local maths = require("tessera.core.math")
local models = require("tessera.geo.model")
local on_behalf = require("tessera.on_behalf")
local parameters = require("tessera.geo.parameters")
local rows = require("tessera.geo.rows")
local terms = require("tessera.geo.terms")

local saved = {}

local VERSION = 2
local COLUMNS = {
  coordinates = "coordinate",
  values = "value",
  covariates = "covariate",
  time = "time",
  replicate = "replicate",
  noise = "noise",
}
local LIMITS = { "start", "lower", "upper" }
local BOUNDS = { "lower", "upper" }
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
  for which in ipairs(state.values) do
    file.attributes["value" .. which].units = state.units[which]
  end
  file.add("replicate_label", "replicate", rows.label_column(state.labels or {}))
  file.add("kept", "input_row", state.complete)
  file.add("coords", "axis", state.space.names)
  file.add("trend_columns", "trend_column", state.covariates)
  local attributes = file.attributes
  attributes.transform, attributes.trend = state.transform, state.trend or "columns"
  attributes.distance, attributes.longitude_axis = state.space.distance, state.space.east
  attributes.range_unit = state.space.unit
end

-- The first term's attribute is "covariance", and the second's "covariance2".
local function term_stem(number) return "covariance" .. (number > 1 and number or "") end

local function probe(layout, all)
  for _, term in ipairs(layout.terms) do
    if term.parameters then return require("tessera.geo.functions").probe(layout, all) end
  end
  return {}
end

local function add_terms(file, list)
  for number, term in ipairs(list) do
    local stem, names = term_stem(number), check.sorted_keys(term.parameters or {})
    file.attributes[stem] = term.parameters and "function" or term[1]
    file.attributes[stem .. "_anisotropy"], file.attributes[stem .. "_time"] = term.anisotropy, term.time
    file.add(stem .. "_parameter", stem .. "_parameter", names)
    for _, limit in ipairs(LIMITS) do
      local values = {}
      for position, name in ipairs(names) do
        values[position] = (term.parameters[name][limit] or (0 / 0)) + 0.0
      end
      file.add(stem .. "_" .. limit, stem .. "_parameter", values)
    end
  end
end

local function add_estimates(file, fit, layout)
  local names, values, errors, standings = layout.names, {}, {}, {}
  local all = parameters.complete("save", layout, fit.params)
  file.add("function_probe", "probe", probe(layout, all))
  for position, name in ipairs(names) do
    values[position], errors[position] = all[layout.position[name]] + 0.0, fit.stderr[name] or (0 / 0)
    standings[position] = not fit.stderr[name] and "fixed" or fit.at_bound[name] or "estimated"
  end
  file.add("parameter", "parameter", names)
  file.add("estimate", "parameter", values)
  file.add("stderr", "parameter", errors)
  file.add("standing", "parameter", standings)
  file.add("term", "term", fit.model.terms)
  file.add("beta", "term", fit.beta)
  file.add("beta_stderr", "term", fit.beta_stderr)
  for _, name in ipairs({ "loglik", "converged", "reason", "evaluations", "approximate_evaluations", "reml" }) do
    file.attributes[name] = fit[name]
  end
end

-- A fit without bounds has no such variables.
local function add_bounds(file, fit, layout)
  for _, side in ipairs(BOUNDS) do
    local values = {}
    for position, name in ipairs(next(fit[side]) and layout.names or {}) do
      values[position] = (fit[side][name] or (0 / 0)) + 0.0
    end
    file.add(side .. "_bound", "parameter", values)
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
  add_terms(file, state.terms)
  add_estimates(file, fit, state.layout)
  add_bounds(file, fit, state.layout)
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

local function read_columns(f, stem, count, length, may_have_gaps)
  local list = {}
  for position = 1, count do
    local values = variable(f, stem .. position, "f64", length)
    local name = f.variables[stem .. position].attributes.long_name
    if not may_have_gaps and not maths.all(maths.isfinite(values)) then
      check.raise("%s: '%s' has missing values", damaged(f), name)
    end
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

local function read_function_parameters(f, stem)
  local count, all = f.dimensions[stem .. "_parameter"] or 0, {}
  for position, name in ipairs(variable(f, stem .. "_parameter", "text", count)) do
    all[name] = {}
    for _, limit in ipairs(LIMITS) do
      local value = variable(f, stem .. "_" .. limit, "f64", count)[position]
      all[name][limit] = value == value and value or nil
    end
  end
  return all
end

-- A file cannot hold a function, so the user gives each again, alone or within a covariance.
local function functions_in(given)
  local found = {}
  for _, term in ipairs(type(given) == "table" and given or { given }) do
    local family = type(term) == "table" and term[1] or term
    found[#found + 1] = type(family) == "function" and family or nil
  end
  return found
end

local function read_terms(f, given)
  local list, functions = {}, functions_in(given)
  repeat
    local stem = term_stem(#list + 1)
    local term = { attribute(f, stem, { "function", table.unpack(terms.FAMILIES) }) }
    term.anisotropy = attribute(f, stem .. "_anisotropy", terms.ANISOTROPIES, true)
    if attribute(f, stem .. "_time", { "false" }, true) then term.time = false end
    if term[1] == "function" then
      term[1], term.parameters = table.remove(functions, 1), read_function_parameters(f, stem)
    end
    list[#list + 1] = term[1] and term
      or check.raise("load: %s needs its covariance function: ts.geo.load(path, { covariance = f })", f.path)
  until not f.attributes[term_stem(#list + 1)]
  if functions[1] then check.raise("load: %s was fitted with fewer covariance functions than were given", f.path) end
  return terms.read(damaged(f), { covariance = list })
end

local function read_data(f, state)
  local length, axes = maths.sum(state.complete), #state.space.names
  if length == 0 then check.raise("%s: it has no rows", damaged(f)) end
  local values = f.variables.value2 and 2 or 1
  local counts = { coordinates = axes, values = values, noise = f.variables.noise1 and values or 0 }
  counts.covariates = state.trend == "linear" and axes or #state.covariates
  counts.time, counts.replicate = f.variables.time1 and 1 or 0, f.variables.replicate1 and 1 or 0
  local data, names = {}, {}
  for kind, stem in pairs(COLUMNS) do
    data[kind] = read_columns(f, stem, counts[kind], length, values == 2 and (kind == "values" or kind == "noise"))
    names[kind] = {}
    for position, column in ipairs(data[kind]) do
      names[kind][position] = column[1]
    end
  end
  state.data, state.values, state.noise = data, names.values, names.noise
  state.time, state.replicate = names.time[1], names.replicate[1]
  state.units = { f.variables.value1.attributes.units, f.variables.value2 and f.variables.value2.attributes.units }
  if not state.replicate then return end
  local stored = f.variables.replicate_label and f.variables.replicate_label.type
  local labels = variable(f, "replicate_label", (stored == "text" or stored == "i64") and stored or "f64")
  state.labels = stored == "text" and labels or labels:totable()
end

local function read_model(f, given)
  local trend = attribute(f, "trend", { "none", "constant", "linear", "columns" })
  local state = {
    terms = read_terms(f, given),
    transform = attribute(f, "transform", field.TRANSFORMS, true),
    space = read_space(f),
    trend = trend ~= "columns" and trend or nil,
    covariates = variable(f, "trend_columns", "text", f.dimensions.trend_column or 0),
    complete = maths.ne(variable(f, "kept", "u8"), 0),
    origin = frame.new({}, {}),
  }
  read_data(f, state)
  return models.assemble("load", state), state.layout
end

local function read_report(f)
  local report = {}
  for _, name in ipairs({ "error", "least_error", "tolerance", "factorizations", "tile" }) do
    report[name] = attribute(f, "report_" .. name, "number")
  end
  report.stored = attribute(f, "report_stored", "number", true)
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
local function read_estimates(f, model, layout)
  local names = layout.names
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
    result[layout.position[name]] = { value = values[position], stderr = errors[position], standing = standing }
  end
  for _, name in ipairs({ "beta", "beta_stderr" }) do
    result[name] = table.move(variable(f, name, "f64", #model.terms), 1, #model.terms, 1, {})
  end
  return result
end

local function read_bounds(f, side, names)
  local bounds, stored = {}, side .. "_bound"
  for position, value in ipairs(variable(f, stored, "f64", f.variables[stored] and #names or 0)) do
    bounds[names[position]] = value == value and value or nil
  end
  return bounds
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

local function check_functions(f, found)
  local saved_results = variable(f, "function_probe", "f64", #found)
  for position, result in ipairs(found) do
    local wanted = saved_results[position]
    local both_failed = result ~= result and wanted ~= wanted
    if not (result == wanted or both_failed or math.abs(result - wanted) <= 1e-9 * math.abs(wanted)) then
      local words = "load: %s was fitted with another covariance function: it gave %.10g where this one gives %.10g"
      check.raise(words, f.path, wanted, result)
    end
  end
end

local function read_fit(path, given)
  local f <close> = require("tessera.netcdf").open_netcdf(path)
  check_version(f)
  local model, layout = read_model(f, given)
  model.last = read_report(f)
  local method = attribute(f, "option_method", models.METHODS, true)
  local fit = fits.new(model, layout, read_estimates(f, model, layout), {
    precision = attribute(f, "option_precision", "string", true),
    tolerance = attribute(f, "option_tolerance", "number", true),
    tile = attribute(f, "option_tile", "integer", true),
    method = method,
    neighbours = attribute(f, "option_neighbours", "integer", method ~= "vecchia"),
    reml = attribute(f, "reml", { "true", "false" }, true) == "true",
    lower = read_bounds(f, "lower", layout.names),
    upper = read_bounds(f, "upper", layout.names),
  })
  fit.reason = attribute(f, "reason", "string", fit.converged)
  check_functions(f, probe(layout, parameters.complete(damaged(f), layout, fit.params)))
  return fit
end

---@param path string
---@param options table?
---@return tessera.geo.Fit
function saved.load(path, options)
  options = check.options("load", options, { covariance = "string|table|function" })
  return on_behalf("load", read_fit, check.value("load", "the path", path, "string"), options.covariance)
end

return saved
