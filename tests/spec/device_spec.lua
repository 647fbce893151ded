local ts = require("tessera")
local shell = require("shell")

local function run(settings, options, code)
  local command = "env -u TESSERA_DEVICE -u TESSERA_DEVICE_MEMORY %s %s %s -e %s"
  return shell.run(command:format(settings, shell.tessera, options, shell.quote(code)))
end

local function assert_fails(code, words, actual, out, message)
  assert.same({ code, "" }, { actual, out })
  assert.matches(words, message)
end

describe("the choice of device", function()
  local NO_OPENCL = "OCL_ICD_VENDORS=/nonexistent"

  it("opens no GPU library by default", function()
    local _, maps = run("", "", "ts.zeros(9):sum() ts.synchronize() print(io.open('/proc/self/maps'):read('a'))")
    assert.matches("libc", maps)
    assert.is_nil(maps:match("libOpenCL") or maps:match("libcuda") or maps:match("libamdhip"))
  end)

  it("says what is missing, and runs nothing", function()
    assert_fails(1, "no opencl device: .*OpenCL", run(NO_OPENCL, "--device opencl", "print(1)"))
    assert_fails(1, "no cuda device: NVIDIA's driver", run("CUDA_VISIBLE_DEVICES= TESSERA_DEVICE=cuda", "", "print(1)"))
    assert_fails(1, "no hip device: HIP", run("HIP_VISIBLE_DEVICES=-1", "--device hip:1", "print(1)"))
    assert.matches("\nopencl +none: ", (select(2, shell.run(NO_OPENCL .. " " .. shell.tessera .. " info"))))
  end)

  it("refuses a malformed name", function()
    for _, name in ipairs({ "cuda:", "cuda:-1", "cuda:1x", "cuda0", "cpu:0", "opencl:99999999999999999999" }) do
      assert_fails(2, "unknown device", run("", "--device " .. name, ""))
      assert.error_matches(function() ts.set_device(name) end, "the device cannot be")
    end
  end)

  it("takes the CPU itself for auto, not OpenCL on the CPU", function()
    local _, info = shell.run(shell.tessera .. " info")
    local gpu = info:gsub("[^\n]*on the CPU\n", ""):match("\n(%a+:0) ")
    assert.same({ 0, gpu or "cpu", "" }, { run("", "--device auto", "io.write(ts.stream().device)") })
  end)
end)

describe("a stream #device", function()
  it("belongs to the chosen device, or the one named", function()
    assert.equal(ts.zeros(1).device, ts.stream().device)
    assert.equal("cpu", ts.stream("cpu").device)
  end)

  it("survives misuse", function()
    local stream = ts.stream()
    stream:synchronize()
    assert.error_matches(function() ts.synchronize({}) end, "must come from ts.stream")
    assert.error_matches(function() return stream.devise end, "did you mean 'device'")
    for _ = 1, 2 do
      debug.getmetatable(stream).__gc(stream)
    end
    assert.error_matches(function() ts.synchronize(stream) end, "closed")
  end)
end)

local device = ts.stream().device
if device ~= "cpu" then
  describe("a device #device", function()
    it("is listed, and stays chosen after an absent one is asked for", function()
      assert.matches(" " .. device, table.concat(ts.devices(), " "), 1, true)
      assert.error_matches(function() ts.set_device(device:gsub("%d+", "99")) end, "there is no device %a+:99")
      assert.equal(device, ts.stream().device)
    end)

    it("runs out of memory with a message, and goes on", function()
      local code = "print(pcall(function() return ts.rand(1e6):sum() end)) print(ts.ones(9):sum())"
      local status, out = run("TESSERA_DEVICE_MEMORY=1MiB", "--device " .. device, code)
      assert.equal(0, status)
      assert.matches("^false.*out of memory on " .. device .. ": 7.6 MiB is needed.* 1.0 MiB .*\n9.0\n$", out)
    end)

    it("refuses a cap that is no size", function()
      for _, cap in ipairs({ "lots", "-1G", "3X", "nan" }) do
        assert_fails(1, "MEMORY must be a size", run("TESSERA_DEVICE_MEMORY=" .. cap, "--device " .. device, ""))
      end
    end)

    it("serves each run of a sweep", function()
      local scratch = require("scratch")
      finally(scratch.remove)
      local script = scratch.write(
        "on_device.lua",
        "local ts = require('tessera') local a = ts.ones(ts.params({ n = 1 }).n) "
          .. "ts.record({ total = a:sum(), place = a.device })"
      )
      local results = scratch.path("on_device.csv")
      local command = "%s --device %s sweep %s n=2,3 -o %s"
      assert.equal(0, (shell.run(command:format(shell.tessera, device, shell.quote(script), shell.quote(results)))))
      local rows = ts.read_csv(results)
      assert.same({ 5, { device, device } }, { rows.total:sum(), rows.place })
    end)
  end)
end
