-- ts.linalg: dense linear algebra on tiles. The routines are C from the call on, so that small
-- matrices pay for no Lua.
local core = require("tessera.core.linalg")

---@class tessera.linalg
local linalg = {}
for name in ("matmul trsm trmm cholesky lu solve inv det"):gmatch("%S+") do
  linalg[name] = core[name]
end
for name, routine in pairs(require("tessera.core.decompositions")) do
  linalg[name] = routine
end

return linalg
