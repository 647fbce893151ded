local scratch = require("scratch")
local ts = require("tessera")

local formats = {
  write_csv = function(path) return ts.read_csv(path).v[1] end,
  write_netcdf = function(path) return ts.open_netcdf(path):read("v")[1] end,
}

for writer, first_value in pairs(formats) do
  describe(writer .. "'s file", function()
    after_each(scratch.remove)

    local function in_folder(command)
      return scratch.run("(cd '%s' && %s)", scratch.path(""), command)
    end

    local function writing(path, values)
      return scratch.command(("ts.%s('%s', { v = %s })"):format(writer, path, values or "{ 7 }"))
    end

    it("follows the umask when new, and keeps an old file's permissions", function()
      assert.equal("640\n", (in_folder("umask 027 && " .. writing("out") .. " && stat -c %a out")))
      assert.equal("604\n", (in_folder("chmod 604 out && " .. writing("out") .. " && stat -c %a out")))
    end)

    it("is written through symbolic links, dangling ones too", function()
      in_folder("mkdir sub && ln -s sub/middle link && ln -s real sub/middle")
      for value = 1, 2 do
        ts[writer](scratch.path("link"), { v = { value } })
        assert.equal(value, first_value(scratch.path("sub/real")))
      end
      assert.equal("sub/middle\n", (in_folder("readlink link")))
    end)

    it("may be standard output or a named pipe", function()
      in_folder(writing("/dev/stdout") .. " | cat > piped")
      in_folder(writing("/dev/stdout") .. " > redirected")
      in_folder("mkfifo fifo && { timeout 20 cat fifo > received & " .. writing("fifo") .. "; wait; }")
      for _, name in ipairs({ "piped", "redirected", "received" }) do
        assert.equal(7, first_value(scratch.path(name)))
      end
    end)

    it("stays whole when a write fails", function()
      ts[writer](scratch.path("out"), { v = { 1 } })
      local values = "ts.rand(1e5, { device = 'cpu' })" -- a device's compiler would meet the limit first
      local output, status = in_folder("trap '' XFSZ; ulimit -f 64; " .. writing("out", values))
      assert.matches("cannot write .*'out'", output)
      assert.same({ 1, 1 }, { status, first_value(scratch.path("out")) })
      assert.equal("out\nscript.lua\n", (in_folder("ls -A")))
    end)

    it("is refused where it cannot be made", function()
      in_folder("ln -s loop loop")
      for name, cause in pairs({ ["no/out"] = "No such file", [""] = "Is a directory", loop = "symbolic links" }) do
        assert.error_matches(function() ts[writer](scratch.path(name), { v = { 1 } }) end, cause)
      end
    end)
  end)
end

describe("write_csv to standard output", function()
  teardown(scratch.remove)

  it("keeps its place among what the script prints", function()
    local command = scratch.command("io.write('before\\n') ts.write_csv('/dev/stdout', { v = { 1 } }) print('after')")
    scratch.run("%s > '%s'", command, scratch.path("log"))
    assert.equal("before\nv\n1\nafter\n", scratch.read(scratch.path("log")))
  end)
end)
