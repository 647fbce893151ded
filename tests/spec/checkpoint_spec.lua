local fields = require("fields")
local refuses = require("refuses")
local scratch = require("scratch")
local shell = require("shell")
local ts = require("tessera")

local TRUTH = { variance = 1, range = 0.1, smoothness = 0.8, nugget = 0.05 }
local OPENING, RECORD = #"tessera fit checkpoint 2\n" + 114 * 8, 34 * 8 -- with a constant trend

local function outcome(fit)
  local stderr = {}
  for name, value in pairs(fit.stderr) do
    stderr[name] = value == value and value or "NaN"
  end
  local counts = { fit.evaluations, fit.approximate_evaluations }
  return { fit.params, stderr, fit.beta, fit.beta_stderr, fit.loglik, fit.report, counts, tostring(fit) }
end

describe("a checkpoint", function()
  local d = fields.draw(300, TRUTH, 1)
  local model = ts.geo.model({ data = d })
  local smooth = ts.geo.model({ data = fields.draw(300, { variance = 1, range = 0.1, smoothness = 3 }, 1) })
  local function fit_with(path) return model:fit({ checkpoint = path }) end
  local whole
  setup(function()
    fit_with(scratch.path("whole"))
    whole = scratch.read(scratch.path("whole"))
  end)
  teardown(scratch.remove)

  for name, options in pairs({
    ["by default"] = {},
    ["with a bound that is met #slow"] = { upper = { variance = 0.3 }, fixed = { smoothness = 0.5 } },
    ["in mixed precision"] = { tile = 16, tolerance = 0.1 },
    ["in bands #slow"] = { tile = 32, precision = "50D:50S" },
  }) do
    it("resumes from any byte to the uninterrupted fit, " .. name, function()
      -- On the smooth field "auto" overspends, and is more careful in the evaluations that follow.
      local fitted = options.tolerance and smooth or model
      local function fit_from(path) return fitted:fit(fields.with(options, { checkpoint = path })) end
      local plain = fitted:fit(options)
      local path = scratch.write("cut", "")
      assert.same(outcome(plain), outcome(fit_from(path)))
      local bytes = scratch.read(path)
      for _, size in ipairs({ 5, OPENING - 1, OPENING + 7, #bytes // 2, #bytes - 9 * RECORD - 3, #bytes - 1 }) do
        local resumed = fit_from(scratch.write("cut", bytes:sub(1, size)))
        assert.same(outcome(plain), outcome(resumed))
        assert.is_true(scratch.read(path) == bytes)
        if size == #bytes - 1 then assert.equal(plain.evaluations - 1, resumed.replayed) end
        if size < OPENING then assert.equal(0, resumed.replayed) end
      end
    end)
  end

  it("evaluates nothing once the fit has finished #ranks #device", function()
    local fit = fit_with(scratch.write("done", whole))
    assert.same(outcome(model:fit()), outcome(fit))
    assert.equal(fit.evaluations, fit.replayed)
    assert.same(scratch.columns(model:fit():predict(d)), scratch.columns(fit:predict(d)))
  end)

  it("survives a last record of zeros, as a machine that failed leaves", function()
    local path = scratch.write("zeros", whole:sub(1, -3 * RECORD - 1) .. ("\0"):rep(RECORD))
    assert.same(outcome(model:fit()), outcome(fit_with(path)))
  end)

  it("uses what it can of another search's records", function()
    local without_one = whole:sub(1, OPENING + RECORD) .. whole:sub(OPENING + 2 * RECORD + 1, -RECORD - 1)
    local fit = fit_with(scratch.write("gap", without_one))
    assert.same(outcome(model:fit()), outcome(fit))
    assert.equal(fit.evaluations - 1, fit.replayed)
  end)

  for _, signal in ipairs({ "KILL", "TERM" }) do
    it("resumes after SIG" .. signal .. ", and is refused to a second process until then", function()
      local path = scratch.path(signal)
      local job = "OMP_NUM_THREADS=1 "
        .. scratch.command([[
        local sites = ts.geo.locations(1500, { seed = 2 })
        local d = ts.geo.simulate(sites, { variance = 1, range = 0.1, smoothness = 0.8, nugget = 0.05 }, { seed = 2 })
        local fit = ts.geo.model({ data = d }):fit({ checkpoint = os.getenv("CHECKPOINT") })
        print(("%a %a"):format(fit.loglik, fit.params.range), fit)]])
      local code, _, err = shell.run(([[
        export CHECKPOINT=%s; : >$CHECKPOINT; %s & job=$!
        while [ $(wc -c <$CHECKPOINT) -lt 3000 ] && kill -0 $job; do :; done
        kill -STOP $job; %s; kill -%s $job; kill -CONT $job; wait $job]]):format(path, job, job, signal))
      assert.equal(signal == "KILL" and 137 or 143, code)
      assert.matches("is in use by another process", err)
      local _, expected = shell.run(job)
      assert.matches("Converged", expected)
      assert.equal(expected, (select(2, shell.run(("CHECKPOINT=%s %s"):format(path, job)))))
    end)
  end

  local function assert_refused(cause, bytes, model_options, options)
    local path = scratch.write("other", bytes)
    local other = ts.geo.model(fields.with({ data = d }, model_options or {}))
    refuses(cause, other.fit, other, fields.with(options or {}, { checkpoint = path }))
    assert.is_true(scratch.read(path) == bytes)
  end

  it("is refused, and kept, for other data, another model or other options", function()
    local function changed(name)
      local copy = ts.frame(d)
      copy[name] = d[name]:copy()
      copy[name][7] = copy[name][7] + 1e-9
      return { data = copy }
    end
    assert_refused("the values differ", whole, changed("value"))
    assert_refused("the coordinates differ", whole, changed("y"))
    assert_refused("the number of rows differs", whole, { data = fields.draw(299, TRUTH, 1) })
    assert_refused("the distance differs", whole, { distance = "sphere" })
    assert_refused("the trend", whole, { trend = "linear" })
    assert_refused("the covariance", whole, { covariance = "gaussian" })
    assert_refused("'fixed'", whole, nil, { fixed = { nugget = 0 } })
    assert_refused("'start' differs", whole, nil, { start = { range = 1 } })
    assert_refused("'precision' differs", whole, nil, { precision = "f64" })
    assert_refused("'tolerance' differs", whole, nil, { tolerance = 0.1 })
    assert_refused("'tile' differs", whole, nil, { tile = 64 })
    assert_refused("'method' differs", whole, nil, { method = "tlr" })
    assert_refused("'reml' differs", whole, nil, { reml = true })
    assert_refused("the covariance differs", whole, { anisotropy = "axes" })
    local noisy = ts.frame(d)
    noisy.error = 0.01
    assert_refused("noise differ", whole, { data = noisy, noise = "error" })
  end)

  it("refuses, and keeps, a file that is something else, newer or damaged", function()
    local function flipped(at) return whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 1) .. whole:sub(at + 1) end
    assert_refused("is not a fit checkpoint", "x,y\n1,2\n")
    assert_refused("format version 12, from a newer Tessera", (whole:gsub("2\n", "12\n", 1)))
    assert_refused("damaged at its start", flipped(40))
    assert_refused("damaged in record 3 of", flipped(OPENING + 2 * RECORD + 20))
  end)

  it("names a path that it cannot use #ranks", function()
    refuses("No such file or directory", fit_with, scratch.path("absent/file"))
    refuses("not a regular file", fit_with, scratch.path(""))
    refuses("zero byte", fit_with, "a\0b")
    refuses("must be a string", fit_with, true)
  end)

  it("of format version 1 still gives its fit", function()
    local old = dofile("tests/spec/fixtures/version_1.lua")
    local bytes, old_model = scratch.read("tests/spec/fixtures/fit_1.checkpoint"), ts.geo.model(old.model)
    local function resumed(kept)
      return old_model:fit(fields.with(old.options, { checkpoint = scratch.write("old", kept) }))
    end
    local finished, saved = resumed(bytes), ts.geo.load("tests/spec/fixtures/fit_1.nc")
    assert.equal(finished.evaluations, finished.replayed)
    assert.same(outcome(saved), outcome(finished))
    assert.near(saved.loglik, resumed(bytes:sub(1, #bytes // 2)).loglik, 1e-3)
    local path = scratch.write("old", bytes)
    assert.equal(saved.loglik, old_model:fit(fields.with(old.options, { checkpoint = path, method = "tlr" })).loglik)
    refuses("other options", old_model.fit, old_model, fields.with(old.options, { checkpoint = path, reml = true }))
  end)
end)
