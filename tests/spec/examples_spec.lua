local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local function run(example, rest, variables)
  local command = ("%s %s examples/%s.lua %s"):format(variables or "", shell.tessera, example, rest or "")
  local status, out, err = shell.run(command)
  assert.equal(0, status, err)
  return out
end

local function numbers(line)
  local list = {}
  for word in line:gmatch("%s(%S+)") do
    list[#list + 1] = tonumber(word)
  end
  return list
end

describe("the example", function()
  teardown(scratch.remove)

  it("wind predicts far better than the mean, and writes its map", function()
    local out = run("wind", "output=" .. scratch.path("wind.nc") .. " pictures=" .. scratch.path(""))
    assert.matches("Converged.*predicted.*█.*wind_mean.png.*Standard error.*█.*wind_stderr.png", out)
    assert.equal("\137PNG", scratch.read(scratch.path("wind_stderr.png")):sub(1, 4))
    local spread = ts.read_csv("examples/data/coads_wind.csv").wspd:std()
    assert.is_true(tonumber(out:match("RMSE (%S+)")) < spread / 3)
    assert.same({ 161, 81 }, ts.open_netcdf(scratch.path("wind.nc")):read("mean").shape)
  end)

  it("wind finishes without cairo", function()
    local out = run("wind", "pictures=" .. scratch.path(""), "TESSERA_CAIRO_LIBRARY=" .. scratch.path("absent.so"))
    assert.matches("libcairo2.*Standard error.*█", out)
  end)

  it("black_holes starts two holes falling toward each other #slow", function()
    local out = run("black_holes", "levels=3 to=4")
    local height = tonumber(out:match("z = (%S+)[^\n]*\n$"))
    assert.is_true(height > 0.5 and height < 0.99)
  end)

  it("precisions finds the same likelihood and error in f64, auto and f32", function()
    local out = run("precisions")
    local exact = numbers(out:match("\n(f64[^\n]*)"))
    for _, precision in ipairs({ "auto", "f32" }) do
      local row = numbers(out:match("\n(" .. precision .. "[^\n]*)"))
      assert.near(exact[5], row[5], 0.02)
      assert.near(exact[7], row[7], 1e-3)
    end
  end)

  it("monte_carlo recovers the parameters in f64 and auto", function()
    local studies = 0
    for study in run("monte_carlo", "n=400 replicates=7 precisions=f64,auto"):gmatch("truth.-\n\n") do
      local truth = numbers(study:match("[^\n]*"))
      for line in study:gmatch("\n([^\n]+)") do
        local estimate = numbers(line)
        assert.matches("7/7", line)
        assert.near(0, math.log(estimate[1] / truth[1]), 0.6)
        assert.near(0, math.log(estimate[2] / truth[2]), 0.6)
        assert.near(0, math.log(estimate[3] / truth[3]), 0.6)
      end
      studies = studies + 1
    end
    assert.equal(6, studies)
  end)
end)
