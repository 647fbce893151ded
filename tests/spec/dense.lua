-- The textbook formulas in plain Lua, as a second opinion on small problems.
local vector = require("tessera.tables").list_of

local dense = {}

local CORRELATIONS = {
  [0.5] = function(d) return math.exp(-d) end,
  [1.5] = function(d) return (1 + d) * math.exp(-d) end,
  [2.5] = function(d) return (1 + d + d * d / 3) * math.exp(-d) end,
  gaussian = function(d) return math.exp(-d * d) end,
}

function dense.euclidean(a, b)
  local sum = 0
  for axis = 1, #a do
    sum = sum + (a[axis] - b[axis]) ^ 2
  end
  return math.sqrt(sum)
end

-- By the haversine formula, from {longitude, latitude}.
function dense.chord(a, b)
  local east, north = math.sin(math.rad(a[1] - b[1]) / 2), math.sin(math.rad(a[2] - b[2]) / 2)
  return 2 * 6371 * math.sqrt(north ^ 2 + math.cos(math.rad(a[2])) * math.cos(math.rad(b[2])) * east ^ 2)
end

-- A frame's rows as lists of the named columns.
function dense.rows(d, names)
  local rows = {}
  for i = 1, #d do
    rows[i] = {}
    for position, name in ipairs(names) do
      rows[i][position] = name == 1 and 1 or d[name][i]
    end
  end
  return rows
end

local function dot(a, b, n)
  local sum = 0
  for i = 1, n or #a do
    sum = sum + a[i] * b[i]
  end
  return sum
end

-- Returns b -> L^-1 b, and the log determinant.
local function whitener(n, entry)
  local l, logdet = {}, 0
  for i = 1, n do
    l[i] = {}
    for j = 1, i do
      local rest = entry(i, j) - dot(l[i], l[j], j - 1)
      l[i][j] = i == j and math.sqrt(rest) or rest / l[j][j]
    end
    logdet = logdet + 2 * math.log(l[i][i])
  end
  return function(b)
    local x = {}
    for i = 1, n do
      x[i] = (b[i] - dot(l[i], x, i - 1)) / l[i][i]
    end
    return x
  end,
    logdet
end

-- For covariance(a, b) of two sites, and noise(i) of one observation. Returns the log-likelihood, a function from a
-- site and its terms to the kriging mean and variance, the restricted log-likelihood, and two functions of such
-- targets: `covariance` of two targets' errors, and `weights` of the observations.
function dense.process(sites, terms, values, covariance, noise)
  local n, count = #sites, #terms[1]
  local whiten, logdet = whitener(
    n,
    function(i, j) return covariance(sites[i], sites[j]) + (i == j and noise(i) or 0) end
  )
  local z = whiten(values)
  local x = vector(count, function(j)
    return whiten(vector(n, function(i) return terms[i][j] end))
  end)
  local whiten_terms, information_logdet = whitener(count, function(i, j) return dot(x[i], x[j]) end)
  local projected = whiten_terms(vector(count, function(j) return dot(x[j], z) end))
  local loglik = -(n * math.log(2 * math.pi) + logdet + dot(z, z) - dot(projected, projected)) / 2
  local _, design_logdet = whitener(count, function(i, j)
    return dot(vector(n, function(k) return terms[k][i] end), vector(n, function(k) return terms[k][j] end))
  end)
  local function parts(site, site_terms)
    local k = whiten(vector(n, function(i) return covariance(sites[i], site) end))
    return k, whiten_terms(vector(count, function(j) return site_terms[j] - dot(x[j], k) end))
  end
  local function krige(site, site_terms)
    local k, u = parts(site, site_terms)
    return dot(k, z) + dot(u, projected), covariance(site, site) - dot(k, k) + dot(u, u)
  end
  local more = {}
  function more.covariance(a, a_terms, b, b_terms)
    local k, u = parts(a, a_terms)
    local l, v = parts(b, b_terms)
    return covariance(a, b) - dot(k, l) + dot(u, v)
  end
  function more.weights(site, site_terms)
    local k, u = parts(site, site_terms)
    return vector(n, function(i)
      local unit = whiten(vector(n, function(j) return i == j and 1 or 0 end))
      return dot(k, unit) + dot(u, whiten_terms(vector(count, function(j) return dot(x[j], unit) end)))
    end)
  end
  return loglik, krige, loglik + (count * math.log(2 * math.pi) - information_logdet + design_logdet) / 2, more
end

function dense.matern(smoothness, r) return CORRELATIONS[smoothness](r) end

-- The same for an isotropic field. A missing smoothness means the Gaussian covariance.
function dense.field(sites, terms, values, p, distance)
  local function covariance(a, b)
    return p.variance * CORRELATIONS[p.smoothness or "gaussian"]((distance or dense.euclidean)(a, b) / p.range)
  end
  return dense.process(sites, terms, values, covariance, function() return p.nugget or 0 end)
end

return dense
