local shell = require("shell")

describe("the arrays' loops", function()
  for _, set in ipairs({ "avx512", "avx2", "baseline" }) do
    it("agree with plain Lua, up to " .. set, function()
      local _, out, errors = shell.run(("TESSERA_KERNELS=%s %s tests/spec/array_loops.lua"):format(set, shell.tessera))
      assert.equal("agrees\n", out .. errors)
    end)
  end
end)
