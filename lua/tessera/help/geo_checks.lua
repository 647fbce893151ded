local DATA = [[
local params = { variance = 1, range = 0.1, smoothness = 0.5, nugget = 0.1 }
local d = ts.geo.simulate(ts.geo.locations(64, { seed = 1 }), params, { seed = 1 })
]]
local MODEL = DATA .. "local model = ts.geo.model { data = d }\n"
local FIT = DATA .. "local fit = ts.geo.model { data = d }:fit { fixed = { smoothness = 0.5 } }\n"

return {
  title = "Checking a fit, and its uncertainty",
  page = "model-checks.md",
  {
    usage = "model:variogram(options)",
    text = [[The empirical variogram, after least squares has removed the trend: a frame of `distance`,
      `semivariance` and `pairs`, and with the option `params` also `fitted`. Options: `bins` (15), `cutoff`,
      `angle` and `spread` in degrees, `lag` ({least, most} in time), `value` and `pairs`.]],
    example = MODEL .. [[print(model:variogram { bins = 5 })]],
  },
  {
    usage = "fit:variogram(options)",
    text = [[`model:variogram`, with `fitted` at the estimates.]],
    example = FIT .. [[print(fit:variogram { bins = 5 })]],
  },
  {
    usage = "ts.plot.variogram(bins, options)",
    text = [[Marks a variogram's semivariances, and draws its fitted curve. It takes the options that all
      plots share, such as `file` and `title`.]],
    example = FIT .. [[ts.plot.variogram(fit:variogram())]],
  },
  {
    usage = "model:cross_validate(params, options)",
    text = [[Predicts each row from the others: a frame of `fold`, `observed`, `mean`, `variance` and `noise`,
      with a row for each of the data's. `folds` is a number of random folds, with a `seed`, or a label for each
      row. `value` picks one of two variables, and `method` and `precision` are as for `model:loglik`.]],
    example = MODEL .. [[
local p = model:cross_validate(params, { folds = 8, seed = 1 })
print(ts.geo.score(p, p.observed).rmse)]],
  },
  {
    usage = "fit:cross_validate(options)",
    text = [[`model:cross_validate` at the estimates, by the fit's method.]],
    example = FIT .. [[print(ts.geo.score(fit:cross_validate(), d.value).coverage)]],
  },
  {
    usage = "fit:interval(name, options)",
    text = [[The two ends of a parameter's profile-likelihood interval. Option: `level` (0.95).]],
    example = FIT .. [[print(fit:interval("range"))]],
  },
  {
    usage = "model:simulate(params, targets, options)",
    text = [[A draw of the field at the targets, given the observations; with `draws`, a matrix with a column for
      each. `noise = true` draws new observations. Other options: `seed`, `value`, and `method` and `precision`
      as for `model:loglik`.]],
    example = MODEL .. [[
print(model:simulate(params, { x = { 0.5, 0.6 }, y = { 0.5, 0.5 } }, { draws = 3, seed = 1 }))]],
  },
  {
    usage = "fit:simulate(targets, options)",
    text = [[`model:simulate` at the estimates, by the fit's method.]],
    example = FIT .. [[
local map = ts.grid { { "x", 0, 1, 0.25 }, { "y", 0, 1, 0.25 } }
map.draw = fit:simulate(map, { seed = 1 })]],
  },
  {
    usage = "model:efficiency(params, truth, targets, options)",
    text = [[What kriging at `params` loses if the field has the parameters `truth`: `mloe`, the mean loss of
      efficiency, and `mmom`, the mean misjudgement of the mean square error; `loe` and `mom` have each target's.
      `covariance`, `anisotropy` and `parameters` describe a truth of another family. Other options: `method`,
      `precision`, `reference` and `value`.]],
    example = MODEL .. [[
local truth = { variance = 1, range = 0.05, smoothness = 1.5, nugget = 0.1 }
print(model:efficiency(params, truth, ts.geo.locations(9, { seed = 2 })).mloe)]],
  },
  {
    usage = "fit:efficiency(truth, targets, options)",
    text = [[`model:efficiency` of the estimates and the fit's method.]],
    example = FIT .. [[print(fit:efficiency(params, ts.geo.locations(9, { seed = 2 })).mmom)]],
  },
}
