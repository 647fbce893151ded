local ranks = require("ranks")
local scratch = require("scratch")
local shell = require("shell")

local function run(example, rest)
  local status, out, err = shell.run(("%s examples/%s.lua %s"):format(shell.tessera, example, rest))
  assert.equal(0, status, err)
  return out
end

local function field(out, name) return tonumber(out:match(name .. "=(%S+)")) end

describe("the example", function()
  teardown(scratch.remove)

  it("multigrid finds the cube's hottest point, in iterations that do not grow with n", function()
    for _, n in ipairs({ 24, 64 }) do
      local out = run("multigrid", "n=" .. n)
      assert.near(0.056213, field(out, "hottest"), 0.3 / n ^ 2)
      assert.is_true(field(out, "iterations") <= 10)
    end
  end)

  it("finite_elements stays in f32, and its error is of second order", function()
    local coarse, fine = run("finite_elements", "elements=500"), run("finite_elements", "elements=1000")
    assert.near(4, field(coarse, "error") / field(fine, "error"), 0.05)
    assert.matches("precision=f32", fine)
  end)

  it("finite_elements and multigrid give the same on three ranks #slow", function()
    if not ranks.open_mpi then return pending("needs mpirun") end
    for _, case in ipairs({ { "finite_elements", "elements=500", "error" }, { "multigrid", "", "hottest" } }) do
      local example, arguments, name = table.unpack(case)
      local status, out, err = ranks.run(3, ("examples/%s.lua %s"):format(example, arguments))
      assert.equal(0, status, err)
      assert.near(field(run(example, arguments), name), field(out, name), 1e-8)
    end
  end)

  it("convergence reaches tol in all sixteen ways, and plots each method", function()
    local out, count = run("convergence", "n=24 pictures=" .. scratch.path("")), 0
    for residual in out:gmatch("residual=(%S+)") do
      assert.is_true(tonumber(residual) <= 1e-12)
      count = count + 1
    end
    assert.equal(16, count)
    assert.equal("\137PNG", scratch.read(scratch.path("gmres.png")):sub(1, 4))
  end)
end)
