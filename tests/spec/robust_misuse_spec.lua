-- Apart from robust_spec.lua, since it takes minutes.
if os.getenv("TESSERA_DEVICE") then return end

describe("the runtime", function()
  it("survives wrong arguments to every function #slow", function() require("campaign")("misuse", 1) end)
end)
