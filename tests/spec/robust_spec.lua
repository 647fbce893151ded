local survives = require("campaign")

-- The others fit a model, or wait for the C compiler.
local function is_quick(group)
  for word in ("amr mesh sim probes holes geo model fit bytecode sweep"):gmatch("%S+") do
    if group:find("%f[%a]" .. word .. "%f[%A]") then return false end
  end
  return true
end

-- A device compiles for most calls, which would take hours.
if os.getenv("TESSERA_DEVICE") then return end

describe("the runtime", function()
  it("survives a sample of wrong arguments", function() survives("misuse", 0.03, is_quick) end)
  it("survives a sample of damaged input", function() survives("fuzz", 0.05, is_quick) end)
  it("keeps the old file in a sample of failed writes", function() survives("writes", 0.04, is_quick) end)

  it("survives failing allocations in every function #slow", function() survives("starvation", 1) end)
  it("survives damaged input #slow", function() survives("fuzz", 1) end)
  it("keeps the old file when a write fails or is killed #slow", function() survives("writes", 1) end)
end)
