local ranks = require("ranks")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

describe("the example waves", function()
  teardown(scratch.remove)

  it("follows the exact standing wave, and writes the same snapshots on three ranks", function()
    local function run(name, start)
      local code, out, err = start("examples/waves.lua n=128 steps=200 output=" .. scratch.path(name))
      assert.equal(0, code, err)
      local exact = math.cos(2 * math.pi * math.sqrt(5) * 200 * 0.5 / 128)
      assert.near(exact, tonumber(out:match("amplitude[%s=]+(%S+)")), 5e-3)
      local f <close> = ts.open_netcdf(scratch.path(name))
      return f:read("u")
    end
    local alone = run("one.nc", function(words) return shell.run(shell.tessera .. " " .. words) end)
    assert.same({ 128, 128, 2 }, alone.shape)
    if not ranks.open_mpi then return pending("needs mpirun") end
    assert.near(0, ts.abs(alone - run("three.nc", function(words) return ranks.run(3, words) end)):max(), 1e-12)
  end)
end)
