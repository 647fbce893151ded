-- The options of both forms of CCZ4.
local check = require("tessera.check")

local parameters = {}

---@class tessera.amr.Ccz4Options
---@field slicing "1+log"|"harmonic"?
---@field shift "gamma-driver"|"frozen"?
---@field advect_shift boolean?
---@field kappa1 number?
---@field kappa2 number?
---@field kappa3 number?
---@field eta number?
---@field driver number?
---@field c number?
---@field e number?
---@field floor number? of chi and the lapse
---@field excise number? the constraints count as 0 where chi is less
---@field mu number? first order only
---@field relaxation number? first order only

local NUMBERS = { kappa1 = 0.1, kappa2 = 0, kappa3 = 1, eta = 1, driver = 0.75, c = 1, e = 1, floor = 1e-4, excise = 0 }

---`more` has further numbers, or other defaults.
function parameters.read(caller, given, more)
  ---@type table<string, string|string[]>
  local kinds = { slicing = { "1+log", "harmonic" }, shift = { "gamma-driver", "frozen" }, advect_shift = "boolean" }
  ---@type table<string, any>
  local p = { slicing = "1+log", shift = "gamma-driver", advect_shift = false }
  for _, numbers in ipairs({ NUMBERS, more }) do
    for name, default in pairs(numbers) do
      kinds[name], p[name] = "number", default + 0.0
    end
  end
  for name, value in next, check.options(caller, given, kinds) do
    local is_number, least = kinds[name] == "number", name == "kappa2" and -1 or 0
    if is_number and not (value >= least and value < math.huge) then
      check.raise("%s: option '%s' must be finite and at least %d, not %s", caller, name, least, value)
    end
    p[name] = is_number and value + 0.0 or value
  end
  return p
end

return parameters
