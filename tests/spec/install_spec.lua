-- Installs the build under test, moves it, and uses it from another folder.
local scratch = require("scratch")
local shell = require("shell")

if not io.open("Makefile") then
  return it("installing", function() pending("needs the source tree") end)
end

local quote = shell.quote
local BUILD = os.getenv("TESSERA_BIN"):match("^(.*)/bin/tessera$")

-- A program that loads a sanitized library must start with the sanitizer's own.
local HOST = os.getenv("SANITIZER_LIBRARY") and "env LD_PRELOAD=$SANITIZER_LIBRARY" or ""

local function run(format, ...)
  local status, out, err = shell.run(format:format(...))
  assert.equal(0, status, out .. err)
  return out
end

-- The name that the build's dependency files have for it.
local build = quote(run("realpath --relative-base=. %s", quote(BUILD)):sub(1, -2))

local function make(arguments) return run("make -s BUILD=%s %s", build, arguments) end

local function program(...)
  local found = select(2, shell.run("for name in " .. table.concat({ ... }, " ") .. "; do command -v $name; done"))
  return found:match("[^\n]+") or pending("needs " .. ...)
end

describe("a staged and moved installation", function()
  local prefix, version

  local function inside(format, ...) return run("cd %s && " .. format, quote(scratch.path("")), ...) end

  local function stock_lua(code, arguments)
    local script = scratch.write("script.lua", 'local ts = require "tessera" ' .. code)
    local command = "OMP_NUM_THREADS=3 LUA_CPATH_5_4=%s/'lib/lua/5.4/?.so' %s %s %s %s"
    return inside(command, prefix, HOST, program("lua5.4", "lua"), script, arguments or "")
  end

  setup(function()
    make(("install DESTDIR=%s PREFIX='/opt/my tools'"):format(scratch.path("stage")))
    prefix = scratch.path("moved")
    run("mv %s %s", quote(scratch.path("stage/opt/my tools")), prefix)
    version = run("%s --version", shell.tessera):match("[%d.]+")
  end)
  teardown(scratch.remove)

  it("runs an example", function()
    assert.matches("Converged", inside("%s/bin/tessera %s/share/tessera/examples/wind.lua", prefix, prefix))
  end)

  it("depends on neither the checkout nor the first prefix", function()
    local checkout = run("pwd -P"):sub(1, -2)
    local needs = run("cd %s && readelf -d bin/tessera lib/libtessera.so lib/lua/5.4/tessera.so", prefix)
    local texts = run("cd %s && cat lib/pkgconfig/* share/modulefiles/tessera/* share/man/man1/*", prefix)
    for _, path in ipairs({ checkout .. "/", "my tools" }) do
      assert.is_nil((needs .. texts):find(path, 1, true))
    end
  end)

  it("exports what the header declares, and nothing else", function()
    local function exports(file) return run("nm -D --defined-only %s/%s | cut -d' ' -f3 | sort", prefix, file) end
    local declared = run("grep -v typedef include/tessera.h | grep -o 'tessera_[a-z_]*(' | tr -d '(' | sort")
    assert.equal(declared, exports("lib/libtessera.so"))
    assert.equal("luaopen_tessera\n", exports("lib/lua/5.4/tessera.so"))
    assert.not_matches("liblua", run("readelf -d %s/lib/lua/5.4/tessera.so", prefix))
  end)

  it("builds the C examples with pkg-config", function()
    local config = ("PKG_CONFIG_PATH=%s/lib/pkgconfig %s tessera"):format(prefix, program("pkg-config"))
    assert.equal(version .. "\n", run("%s --modversion", config))
    local function example(name)
      local command = "cc %s/share/tessera/examples/%s $(%s --cflags --libs) -lm && %s ./a.out"
      return inside(command, prefix, name, config, HOST)
    end
    local out = example("fit.c")
    assert.near(math.sin(1.8) * math.cos(0.4), tonumber(out:match("predicted (%S+)")), 0.05)
    out = example("solve.c")
    assert.near(0.07367, tonumber(out:match("centre ([%d.]+)")), 5e-5)
  end)

  it("solves for a C program that has its own MPI #slow", function()
    local flags = run("PKG_CONFIG_PATH=%s/lib/pkgconfig %s --cflags --libs tessera", prefix, program("pkg-config"))
    local client, launcher = scratch.path("client"), require("ranks").open_mpi or pending("needs mpirun")
    run("%s tests/c/mpi_client.c %s -lm -o %s", program("mpicc.openmpi", "mpicc"), flags:sub(1, -2), client)
    assert.matches("ok each_method", run("timeout 60 %s -n 3 --bind-to none %s %s </dev/null", launcher, HOST, client))
  end)

  it("gives a stock Lua kernels, files and geostatistics, and lets it close", function()
    local out = stock_lua([[
      local a = ts.zeros(100000)
      ts.parallel_for(#a, function(i) a[i] = i end)
      ts.write_csv("two.csv", ts.frame { x = { 0, 1 }, value = { 1, -1 } })
      local model = ts.geo.model { data = ts.read_csv("two.csv"), covariance = "exponential", trend = "none" }
      print(a:sum(), model:loglik { variance = 1, range = 1 })]])
    local sum, loglik = out:match("(%S+)%s+(%S+)")
    local rho = math.exp(-1)
    assert.equal(5000050000, tonumber(sum))
    assert.near(-math.log(2 * math.pi) - math.log(1 - rho ^ 2) / 2 - 1 / (1 - rho), tonumber(loglik), 0.01)
    assert.matches("NODELETE", run("readelf -d %s/lib/lua/5.4/tessera.so", prefix))
  end)

  it("gives ts.params a stock Lua's arguments", function()
    assert.equal("7\tn=7\n", stock_lua("print(ts.params({ n = 1 }).n, arg[1])", "n=7"))
  end)

  it("has a man page with the command's options", function()
    local page = run("%s -man -Tascii -P-cbou -ww %s/share/man/man1/tessera.1 2>&1", program("groff"), prefix)
    assert.not_matches("warning:", page)
    for option in run("%s --help", shell.tessera):gmatch("%-%-%a+") do
      assert.matches(option, page, 1, true)
    end
  end)

  it("has a modulefile that finds its prefix, even through a link", function()
    local modulecmd = program("modulecmd")
    inside("mkdir -p site/tessera && ln -s %s/share/modulefiles/tessera/* site/tessera", prefix)
    for _, path in ipairs({ prefix .. "/share/modulefiles", scratch.path("site") }) do
      local found = run('eval "$(MODULEPATH=%s %s sh load tessera)" && command -v tessera', path, modulecmd)
      assert.equal(prefix .. "/bin/tessera\n", found)
    end
  end)

  it("is removed without the user's own files", function()
    run("cd %s && touch bin/other share/tessera/examples/mine.lua", prefix)
    make("uninstall PREFIX=" .. prefix)
    assert.equal("./bin/other\n./share/tessera/examples/mine.lua\n", run("cd %s && find . ! -type d | sort", prefix))
  end)
end)

describe("packaging", function()
  teardown(scratch.remove)

  it("knows a stand-in without root for everything that building and testing need", function()
    local known = "\n" .. scratch.read("third_party/without-root.txt")
    for package in run("cat third_party/apt-build.txt third_party/apt-test.txt"):gmatch("\n(%a%S*)") do
      assert.is_truthy(known:find("\n" .. package .. " ", 1, true), package .. " is not in without-root.txt")
    end
  end)

  it("makes a rock #slow", function()
    local luarocks, tree = program("luarocks"), scratch.path("rocks")
    run("mkdir %s && cp -Rp Makefile *.rockspec include kernels lua packaging scripts src third_party %s", tree, tree)
    run("cd %s && env -u MAKEFLAGS -u BUILD %s --lua-version 5.4 --tree tree make", tree, luarocks)
    local code = quote('print(require("tessera").ones(5):sum())')
    assert.equal("5.0\n", run("cd %s/tree/lib/lua/5.4 && %s -e %s", tree, program("lua5.4", "lua"), code))
  end)

  it("makes an archive that takes only glibc from the system, and runs specs #slow #unsanitized", function()
    local archive, root = make("dist"):match("(%S+%.tar%.gz):"), scratch.path("unpacked")
    run("mkdir %s && tar -xf %s -C %s --strip-components=1", root, archive, root)
    local glibc = { libc = true, libm = true, libmvec = true, libresolv = true, libutil = true }
    for name, path in run("cd %s && ldd bin/* libexec/* lib/tessera/*", root):gmatch("(%S+)%.so%S* => (%S+)") do
      assert.is_true(glibc[name] or path:sub(1, #root) == root, path)
    end
    local command = "env -u VARIANTS -u TESSERA_TEXT_COMPILER %s/share/tessera/run-specs netcdf_write"
    assert.matches("%d+ passed, 0 failed", run(command, root))
  end)
end)
