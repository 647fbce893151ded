-- Seeded sites and fields for the geostatistics specs.
local ts = require("tessera")

local fields = {}

function fields.uniform(n, seed, dimension)
  local sites = ts.frame({})
  for axis = 1, dimension or 2 do
    sites[("xyz"):sub(axis, axis)] = ts.rand(n, { seed = 3 * seed + axis })
  end
  return sites
end

function fields.draw(n, params, seed)
  return ts.geo.simulate(ts.geo.locations(n, { seed = seed }), params, { seed = seed })
end

function fields.reversed(d)
  return ts.take(d, ts.fromfunction(#d, function(i) return #d + 1 - i end, { dtype = "i64" }))
end

function fields.with(base, changes)
  local merged = {}
  for _, source in ipairs({ base, changes }) do
    for name, value in pairs(source) do
      merged[name] = value
    end
  end
  return merged
end

-- A device that the CPU emulates is many times slower, so samples are smaller on any.
function fields.on_cpu() return ts.zeros(1).device == "cpu" end

return fields
