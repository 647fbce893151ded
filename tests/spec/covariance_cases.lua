-- Each kind of covariance: its options, parameters, and formula. A site is a table of its row's columns.
local dense = require("dense")
local fields = require("fields")
local ts = require("tessera")

local matern = dense.matern

local function apart(a, b) return math.sqrt((a.x - b.x) ^ 2 + (a.y - b.y) ^ 2) end
local function chord(a, b) return dense.chord({ a.lon, a.lat }, { b.lon, b.lat }) end

local function turned(a, b, along, across, angle)
  local x, y, c, s = a.x - b.x, a.y - b.y, math.cos(math.rad(angle)), math.sin(math.rad(angle))
  return math.sqrt(((c * x + s * y) / along) ^ 2 + ((c * y - s * x) / across) ^ 2)
end

local function gneiting(distance, power)
  return function(a, b, p)
    local psi = 1 + math.abs((a.t - b.t) / p.time_range) ^ (2 * p.time_smoothness)
    return p.variance / psi ^ power * matern(p.smoothness, distance(a, b) / p.range / psi ^ (p.interaction / 2))
  end
end

local function isotropic(a, b, p) return p.variance * matern(p.smoothness, apart(a, b) / p.range) end

local function wave(d, p) return p.sill * math.exp(-d / p.range) * math.cos(p.ripple * d / p.range) end

local USUAL = { variance = 2, range = 0.2, smoothness = 1.5, nugget = 0.1 }
local IN_TIME = fields.with(USUAL, { time_range = 3, time_smoothness = 0.7, interaction = 0.6 })
local PLANE, GLOBE = { "x", "y" }, { "lon", "lat" }

local cases = {
  {
    name = "geometric anisotropy",
    options = { anisotropy = "geometric" },
    params = fields.with(USUAL, { range_across = 0.06, angle = 35 }),
    formula = function(a, b, p) return p.variance * matern(1.5, turned(a, b, p.range, p.range_across, p.angle)) end,
  },
  {
    name = "a range for each axis",
    options = { covariance = "exponential", anisotropy = "axes", coords = { "x", "y", "t" } },
    params = { variance = 2, range_x = 0.5, range_y = 0.1, range_t = 7, nugget = 0.1 },
    formula = function(a, b, p)
      local x, y, t = (a.x - b.x) / p.range_x, (a.y - b.y) / p.range_y, (a.t - b.t) / p.range_t
      return p.variance * math.exp(-math.sqrt(x * x + y * y + t * t))
    end,
  },
  {
    name = "the powered exponential",
    options = { covariance = "powered_exponential" },
    params = { variance = 2, range = 0.3, power = 1.3, nugget = 0.1 },
    formula = function(a, b, p) return p.variance * math.exp(-(apart(a, b) / p.range) ^ p.power) end,
  },
  {
    name = "Matérn's with a time on the sphere",
    options = { time = "t", coords = GLOBE },
    params = fields.with(USUAL, { range = 900, time_range = 4 }),
    formula = function(a, b, p)
      return p.variance * matern(1.5, math.sqrt((chord(a, b) / p.range) ^ 2 + ((a.t - b.t) / p.time_range) ^ 2))
    end,
  },
  {
    name = "Gneiting's",
    options = { covariance = "gneiting", time = "t" },
    params = IN_TIME,
    formula = gneiting(apart, 1),
  },
  {
    name = "Gneiting's on the sphere",
    options = { covariance = "gneiting", time = "t", coords = GLOBE },
    params = fields.with(IN_TIME, { range = 900 }),
    formula = gneiting(chord, 1.5),
  },
  {
    name = "a sum",
    options = { covariance = { "gaussian", { "exponential", anisotropy = "geometric", time = false } }, time = "t" },
    params = {
      variance = 2,
      range = 0.3,
      time_range = 5,
      variance2 = 0.7,
      range2 = 0.2,
      range2_across = 0.05,
      angle2 = -60,
      nugget = 0.1,
    },
    formula = function(a, b, p)
      return p.variance * math.exp(-(apart(a, b) / p.range) ^ 2 - ((a.t - b.t) / p.time_range) ^ 2)
        + p.variance2 * math.exp(-turned(a, b, p.range2, p.range2_across, p.angle2))
    end,
  },
  {
    name = "the bivariate Matérn",
    options = { value = { "u", "v" } },
    params = {
      variance_u = 2,
      variance_v = 300,
      correlation = -0.7,
      range = 0.15,
      smoothness_u = 0.5,
      smoothness_v = 2.5,
      nugget_u = 0.1,
      nugget_v = 20,
    },
    -- In the plane, the bound on the correlation is the smoothnesses' geometric mean over their arithmetic one.
    formula = function(a, b, p)
      local first, second = p["smoothness_" .. a.of], p["smoothness_" .. b.of]
      local correlation = a.of == b.of and 1 or p.correlation * math.sqrt(first * second) / ((first + second) / 2)
      local scale = math.sqrt(p["variance_" .. a.of] * p["variance_" .. b.of])
      return correlation * scale * matern((first + second) / 2, apart(a, b) / p.range)
    end,
  },
  {
    name = "two variables in a sum with Gneiting's, on the sphere, with known noise",
    is_costly = true,
    options = {
      value = { "u", "v" },
      noise = { "error", "error" },
      covariance = { "gneiting", { "powered_exponential", time = false } },
      time = "t",
      coords = GLOBE,
    },
    params = {
      variance_u = 2,
      variance_v = 5,
      correlation = 0.9,
      range = 700,
      smoothness_u = 2.5,
      smoothness_v = 0.5,
      time_range = 3,
      time_smoothness = 0.7,
      interaction = 0.6,
      variance2_u = 0.5,
      variance2_v = 3,
      correlation2 = -0.5,
      range2 = 400,
      power2 = 0.8,
      nugget_u = 0.1,
      nugget_v = 0,
    },
    -- Gamma(nu + 3/2) / Gamma(nu) is as 1, 4 and 8 at 1/2, 3/2 and 5/2, so the bound is sqrt(1 * 8) / 4.
    formula = function(a, b, p)
      local function amplitude(stem, correlation)
        return math.sqrt(p[stem .. a.of] * p[stem .. b.of]) * (a.of == b.of and 1 or correlation)
      end
      local smoothness = (p["smoothness_" .. a.of] + p["smoothness_" .. b.of]) / 2
      local first = { variance = amplitude("variance_", p.correlation * math.sqrt(8) / 4), smoothness = smoothness }
      return gneiting(chord, 1.5)(a, b, fields.with(p, first))
        + amplitude("variance2_", p.correlation2) * math.exp(-(chord(a, b) / p.range2) ^ p.power2)
    end,
  },
  {
    name = "known noise",
    options = { noise = "error" },
    params = USUAL,
    formula = isotropic,
  },
  {
    name = "replicates",
    options = { replicate = "day" },
    params = USUAL,
    formula = function(a, b, p) return a.day == b.day and isotropic(a, b, p) or 0 end,
  },
  {
    name = "a function",
    options = { covariance = wave, parameters = { "range", sill = 1, ripple = { lower = 0, upper = 1 } } },
    params = { sill = 2, range = 0.2, ripple = 0.6, nugget = 0.1 },
    formula = function(a, b, p) return wave(apart(a, b), p) end,
  },
  {
    name = "a function of the sites on the sphere, in a sum with replicates and known noise",
    options = {
      covariance = {
        "exponential",
        function(_, p, a, b)
          return p.variance * (a.lat * b.lat + a.lon * b.lon) / 1e3 * math.exp(-math.abs(a.t - b.t))
        end,
      },
      parameters = { "variance" },
      coords = { "lat", "lon" },
      time = "t",
      replicate = "day",
      noise = "error",
    },
    params = { variance = 2, range = 900, time_range = 6, variance2 = 0.5, nugget = 0.1 },
    formula = function(a, b, p)
      local near = math.exp(-math.sqrt((chord(a, b) / p.range) ^ 2 + ((a.t - b.t) / p.time_range) ^ 2))
      local far = (a.lat * b.lat + a.lon * b.lon) / 1e3 * math.exp(-math.abs(a.t - b.t))
      return a.day == b.day and p.variance * near + p.variance2 * far or 0
    end,
  },
}

local function sites(n, seed)
  local d, days = fields.uniform(n, seed), {}
  d.lon, d.lat = 50 * d.x - 20, 40 * d.y + 10
  d.t, d.error = ts.floor(10 * ts.rand(n, { seed = seed + 100 })), 0.3 * ts.rand(n, { seed = seed + 200 })
  for i = 1, n do
    days[i] = ({ "Tuesday", "Monday", "Friday" })[i % 3 + 1]
  end
  d.day = days
  return d
end

local function complete(case)
  case.options.coords = case.options.coords or PLANE
  case.values = case.options.value or { "value" }
  function case.draw(n, seed)
    return ts.geo.simulate(sites(n, seed), case.params, fields.with(case.options, { seed = seed }))
  end
  function case.model(d, more) return ts.geo.model(fields.with(fields.with(case.options, more or {}), { data = d })) end
  return case
end

local named = {}
for _, case in ipairs(cases) do
  named[case.name] = complete(case)
end

local function site_of(d, row, of)
  local site = { of = of }
  for name, column in pairs(d) do
    site[name] = column[row]
  end
  return site
end

-- Each variable has its own constant and slope.
local function terms_of(case, site)
  local terms = {}
  for _, name in ipairs(case.values) do
    terms[#terms + 1] = site.of == name and 1 or 0
    terms[#terms + 1] = site.of == name and site.x or 0
  end
  return terms
end

local function noise_of(case, site)
  return (case.params.nugget or case.params["nugget_" .. site.of]) + (case.options.noise and site.error or 0)
end

-- The values of a frame, one variable after the other: their sites, terms and values.
local function observations(case, d)
  local places, terms, values = {}, {}, {}
  for _, name in ipairs(case.values) do
    for row = 1, #d do
      if d[name][row] == d[name][row] then
        local site = site_of(d, row, name)
        places[#places + 1], terms[#terms + 1], values[#values + 1] = site, terms_of(case, site), site[name]
      end
    end
  end
  return places, terms, values
end

-- dense.process for a model with the trend { "x" }.
local function reference(case, d)
  local places, terms, values = observations(case, d)
  local function covariance(a, b) return case.formula(a, b, case.params) end
  return dense.process(places, terms, values, covariance, function(i) return noise_of(case, places[i]) end)
end

return {
  all = cases,
  named = named,
  sites = sites,
  complete = complete,
  site_of = site_of,
  terms_of = terms_of,
  noise_of = noise_of,
  observations = observations,
  reference = reference,
}
