local shell = require("shell")

describe("the arrays' loops", function()
  for _, set in ipairs({ "avx512", "avx2", "baseline" }) do
    it("agree with plain Lua, up to " .. set, function()
      local command = "TESSERA_KERNELS=%s %s --device cpu tests/spec/array_loops.lua"
      local _, out, errors = shell.run(command:format(set, shell.tessera))
      assert.equal("agrees\n", out .. errors)
    end)
  end
end)
