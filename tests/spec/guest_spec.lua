-- Sharing a node: thread counts, and tight limits.
local scratch = require("scratch")
local shell = require("shell")

local CLEAN = "env -u OMP_NUM_THREADS -u SLURM_CPUS_PER_TASK -u SLURM_CPUS_ON_NODE -u OMP_WAIT_POLICY -u GOMP_SPINCOUNT"

local function threads(prefix, options)
  local _, out = shell.run(("%s %s %s %s info"):format(CLEAN, prefix, shell.tessera, options or ""))
  return tonumber(out:match("threads +(%d+)"))
end

-- Prints log det of an AR(1) matrix, a fit, and the sum of a large array.
local WORK = [[
local a = ts.fromfunction({ 301, 301 }, function(i, j) return 0.6 ^ math.abs(i - j) end)
local d = ts.geo.simulate(ts.geo.locations(100, { seed = 1 }),
  { variance = 1, range = 0.1, smoothness = 0.8, nugget = 0.05 }, { seed = 1 })
local fit = ts.geo.model { data = d }:fit()
print(ts.linalg.cholesky(a):logdet(), ts.ones(1e6):sum(), fit.loglik, fit.stderr.range)]]

local function work(prefix, binary)
  local command = ("%s %s --device cpu --threads 8 -e %s"):format(prefix, binary or shell.tessera, shell.quote(WORK))
  local code, out, err = shell.run("timeout 60 " .. command)
  assert.equal(0, code, err)
  local logdet, sum, loglik, stderr = out:match("(%S+)%s+(%S+)%s+(%S+)%s+(%S+)")
  assert.near(300 * math.log(1 - 0.36), tonumber(logdet), 1e-9)
  assert.equal(1e6, tonumber(sum))
  return tonumber(loglik), tonumber(stderr)
end

describe("the thread count", function()
  it("follows affinity and Slurm", function()
    local _, core = shell.run([[sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status]])
    assert.equal(1, threads("taskset -c " .. tonumber(core)))
    assert.equal(1, threads("SLURM_CPUS_PER_TASK=1"))
    assert.equal(1, threads("SLURM_CPUS_ON_NODE=1"))
    assert.equal(threads(""), threads("SLURM_CPUS_PER_TASK=5000"))
    assert.equal(threads(""), threads("SLURM_CPUS_PER_TASK=many"))
  end)

  it("puts OMP_NUM_THREADS before those, and --threads before that", function()
    assert.equal(5, threads("SLURM_CPUS_PER_TASK=1 OMP_NUM_THREADS=5"))
    assert.equal(3, threads("OMP_NUM_THREADS=5", "--threads 3"))
  end)

  it("leaves most of a limited address space to arrays #memory", function()
    assert.equal(3, threads("OMP_STACKSIZE=100M prlimit --as=1000000000", "--threads 64"))
  end)
end)

describe("under tight limits, Tessera", function()
  teardown(scratch.remove)

  it("gets OpenBLAS's results in 150 MB of address space #memory", function()
    local loglik, stderr = work("")
    local tight_loglik, tight_stderr = work("prlimit --as=150000000")
    assert.near(loglik, tight_loglik, 1e-4)
    assert.near(stderr, tight_stderr, 1e-2 * stderr)
  end)

  it("names the row that is not positive definite #memory", function()
    local code = shell.quote("ts.linalg.cholesky(ts.array { { 1, 2 }, { 2, 1 } })")
    local command = ("prlimit --as=150000000 %s --device cpu -e %s"):format(shell.tessera, code)
    assert.matches("row 2", select(3, shell.run(command)))
  end)

  it("computes when it can start few threads, or none", function()
    -- The limit does not bind root, who therefore runs a copy as an unprivileged user.
    local is_root = select(2, shell.run("id -u")) == "0\n"
    local user, binary = is_root and "setpriv --reuid=65534 --regid=65534 --clear-groups " or "", shell.tessera
    if is_root then
      binary = scratch.path("tessera")
      shell.run(("chmod 755 %s && cp %s %s"):format(scratch.path(""), shell.tessera, binary))
      if shell.run(user .. binary .. " --version") ~= 0 then return pending("no unprivileged user can run it") end
    end
    for _, limit in ipairs({ 1, 4, 10 }) do
      work(("%sprlimit --nproc=%d"):format(user, limit), binary)
    end
  end)
end)

describe("a waiting thread", function()
  local function spins(setting)
    local _, _, err = shell.run(("%s %s OMP_DISPLAY_ENV=verbose %s -e ''"):format(CLEAN, setting, shell.tessera))
    return tonumber(err:match("GOMP_SPINCOUNT = '(%d+)'"))
  end

  it("spins briefly, unless the user says otherwise #unsanitized", function()
    assert.equal(2000, spins(""))
    assert.equal(7, spins("GOMP_SPINCOUNT=7"))
    assert.equal(0, spins("OMP_WAIT_POLICY=passive"))
  end)
end)
