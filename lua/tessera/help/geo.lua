local DATA = [[
local params = { variance = 1, range = 0.1, smoothness = 0.5, nugget = 0.1 }
local d = ts.geo.simulate(ts.geo.locations(64, { seed = 1 }), params, { seed = 1 })
]]
local MODEL = DATA .. "local model = ts.geo.model { data = d }\n"

return {
  title = "Geostatistics",
  page = "geostatistics.md",
  {
    usage = "ts.geo.model(options)",
    text = [[A model of observations as a trend, a Gaussian field and noise. Options: `data` (a frame), `value`
      (its observed column), `coords`, `trend` ("constant", "none", "linear" or a list of columns) and
      `distance` ("euclidean" or "sphere"). `covariance` is "matern", "exponential", "gaussian",
      "powered_exponential", "gneiting", a function with `parameters`, or a list of these to add up;
      `anisotropy` is "geometric" or "axes". `time`, `replicate` and `noise` (known variances) name columns,
      two columns in `value` make a bivariate field, and `transform = "tukey"` a skewed one. `model.parameters`
      lists the covariance's parameters; see covariances.md. Rows with a missing value are dropped.]],
    example = DATA .. [[
local model = ts.geo.model { data = d, coords = { "x", "y" }, value = "value" }
print(model:fit())]],
  },
  {
    usage = "ts.geo.locations(n, options)",
    text = [[A frame `x`, `y` of n sites: a jittered grid on the unit square. Option: `seed`.]],
    example = [[print(ts.geo.locations(9, { seed = 1 }))]],
  },
  {
    usage = "ts.geo.simulate(sites, params, options)",
    text = [[The sites with a column `value`: one draw of the field, with zero mean and its noise. Options:
      `seed`, `method`, `neighbours`, and those of `ts.geo.model` but `data` and `trend`.]],
    example = DATA .. [[print(d)]],
  },
  {
    usage = "ts.geo.score(predictions, truth)",
    text = [[Compares predictions with observations. Gives `mae`, `rmse`, `crps`, and the `interval` score and
      `coverage` of the central 95% intervals.]],
    example = DATA .. [[
local train, test = ts.split(d, 0.2, { seed = 1 })
print(ts.geo.score(ts.geo.model { data = train }:predict(params, test), test.value).rmse)]],
  },
  {
    usage = "model:loglik(params, options)",
    text = [[The log-likelihood of parameters such as `variance`, `range` and `nugget`. Options: `reml`,
      `precision` ("auto", a type or bands), `tolerance` (0.01), `tile`, `placement` and `method`: "exact",
      "tlr" (low-rank tiles, within the tolerance) or "vecchia" (approximate, for any size, with 30
      `neighbours` by default).]],
    example = MODEL .. [[print(model:loglik(params, { precision = "f64" }))]],
  },
  {
    usage = "model:fit(options)",
    text = [[The maximum-likelihood fit, with the fields `params`, `stderr`, `beta`, `loglik`, `aic` and
      `converged`. The options `fixed`, `start`, `lower` and `upper` each take any of the parameters;
      those of `model:loglik` apply too.]],
    example = MODEL .. [[print(model:fit { fixed = { smoothness = 0.5 } })]],
  },
  {
    usage = "model:predict(params, targets, options)",
    text = [[Universal kriging: a frame of the coordinates, `mean`, `variance` and `noise`. It takes the options
      of `model:loglik`, and `variance = false` to save time. With two variables, `value` picks one;
      without it each gets columns such as `mean_u`.]],
    example = MODEL .. [[print(model:predict(params, { x = { 0.5 }, y = { 0.5 } }))]],
  },
  {
    usage = "fit:predict(targets, options)",
    text = [[`model:predict` at the fit's estimates, and in its precision.]],
    example = DATA .. [[
local fit = ts.geo.model { data = d }:fit()
print(fit:predict { x = { 0.5 }, y = { 0.5 } })]],
  },
}
