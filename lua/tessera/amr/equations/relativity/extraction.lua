-- Gravitational waves, as the modes of the Weyl scalar on a sphere.
local arrays = require("tessera.core.math")
local check = require("tessera.check")
local mirrors = require("tessera.amr.equations.relativity.mirrors")
local new = require("tessera.core.constructors")

local extraction = {}

local RINGS, HIGHEST_DEGREE = 32, 8

local function factorial(n) return n < 2 and 1.0 or n * factorial(n - 1) end

-- The harmonic of spin weight -2 on the meridian phi = 0, by Wigner's sum.
local function harmonic(l, m, theta)
  local scale = math.sqrt((2 * l + 1) / (4 * math.pi) * factorial(l + m) * factorial(l - m))
    * math.sqrt(factorial(l + 2) * factorial(l - 2))
  local sum = 0
  for k = math.max(0, m - 2), math.min(l + m, l - 2) do
    local weight = (-1) ^ k / (factorial(l + m - k) * factorial(l - 2 - k) * factorial(k) * factorial(k + 2 - m))
    sum = sum + weight * arrays.cos(theta / 2) ^ (2 * l + m - 2 - 2 * k) * arrays.sin(theta / 2) ^ (2 * k + 2 - m)
  end
  return scale * sum
end

-- Rings at equal steps of latitude, and the area that Fejer's rule gives each of their points.
local function quadrature()
  local theta = (new.linspace(1, RINGS, RINGS):reshape({ RINGS, 1 }) - 0.5) * (math.pi / RINGS)
  local phi = (new.linspace(1, 2 * RINGS, 2 * RINGS):reshape({ 1, 2 * RINGS }) - 0.5) * (math.pi / RINGS)
  local weight = 1
  for k = 1, RINGS // 2 do
    weight = weight - 2 * arrays.cos(2 * k * theta) / (4 * k * k - 1)
  end
  return theta, phi, weight * (2 * math.pi / RINGS ^ 2)
end

---The mode (l, m) of Psi4 on a sphere about the origin, as a complex number.
---@param sim tessera.amr.Simulation
---@param options { radius: number, l: integer?, m: integer? }
---@return tessera.Array
function extraction.psi4(sim, options)
  options = check.options("psi4", options, { radius = "number", l = "integer", m = "integer" })
  local radius = check.value("psi4", "option 'radius'", options.radius, "number")
  local l, m = options.l or 2, options.m or 0
  if not (radius > 0 and l >= 2 and l <= HIGHEST_DEGREE and math.abs(m) <= l) then
    check.raise("psi4: the radius must be positive, l from 2 to %d, and m from -l to l", HIGHEST_DEGREE)
  end
  local theta, phi, area = quadrature()
  local across, height = radius * arrays.sin(theta), radius * arrays.cos(theta) + 0 * phi
  local images, signs = mirrors.fold("psi4", sim, { across * arrays.cos(phi), across * arrays.sin(phi), height })
  local real = sim:sample("psi4_real", table.unpack(images))
  local imaginary = signs[1] * signs[2] * signs[3] * sim:sample("psi4_imaginary", table.unpack(images))
  local conjugate = area * harmonic(l, m, theta) * arrays.complex(arrays.cos(m * phi), -arrays.sin(m * phi))
  return arrays.sum(arrays.complex(real, imaginary) * conjugate)
end

return extraction
