-- What only CUDA's driver and toolkit can get wrong.
local scratch = require("scratch")
local shell = require("shell")

local function run(settings, code)
  return shell.run(("%s %s -e %s"):format(settings, shell.tessera, shell.quote(code)))
end

if os.getenv("TESSERA_VARIANT") == "cuda" then
  describe("CUDA's back end #cuda", function()
    it("takes CUDA 12's libraries for a driver or a GPU that 13 does not serve", function()
      local function sought(settings)
        return select(3, run("LD_DEBUG=libs " .. settings, "")):match("find library=libnvrtc%.so%.(%d+)")
      end
      assert.same({ "12", "12" }, { sought("STAND_IN_DRIVER=12080"), sought("STAND_IN_SM=70") })
      assert.equal("13", sought("STAND_IN_DRIVER=13000 STAND_IN_SM=75"))
      assert.matches("driver is too old: it is for CUDA 11.4", (select(3, run("STAND_IN_DRIVER=11040", ""))))
    end)

    it("gives freed memory back when the driver needs it for a kernel", function()
      local code = "local a = ts.zeros(120000) a = nil collectgarbage() print(ts.ones(1000)[1000])"
      assert.same({ 0, "1.0\n", "" }, { run("STAND_IN_MEMORY=1048576", code) })
    end)
  end)
end

describe("NVRTC", function()
  it("compiles where only CUDA_HOME leads to it", function()
    local compiler = os.getenv("TESSERA_TEXT_COMPILER")
    if not compiler or shell.run('ls "$CUDA_HOME"/lib*/libnvrtc.so.*') ~= 0 then
      return pending("CUDA's toolkit is not installed")
    end
    finally(scratch.remove)
    local folder = scratch.write("empty.txt", "TS_KERNEL f() {}"):match("(.*)/")
    local maps <close> = assert(io.open("/proc/self/maps"))
    local loader = maps:read("a"):match("%S+/ld%-[^\n/]+")
    local command = "LD_LIBRARY_PATH= TESSERA_VARIANT=sm_90 TESSERA_DEVICE_TEXTS=%s %s --inhibit-cache %s"
    assert.matches("\nok every text", (select(2, shell.run(command:format(shell.quote(folder), loader, compiler)))))
  end)
end)
