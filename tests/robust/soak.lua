-- Loops over fits, kernels and solves, and fails if the process grows. It never calls the collector,
-- as a user's script would not. It opens no NetCDF-4 file, of which NetCDF-C 4.9.0 itself keeps a little.
local ts = require("tessera")

local p = ts.params({ seconds = 3600, n = 400, slack_mib = 8 })
local TRUTH = { variance = 1, range = 0.1, smoothness = 0.5, nugget = 0.1 }

local function fits(n, seed, path)
  local d = ts.geo.simulate(ts.geo.locations(n, { seed = seed }), TRUTH, { seed = seed })
  ts.write_csv(path, d)
  local method = ({ "exact", "vecchia", "tlr" })[seed % 3 + 1]
  local fit = ts.geo.model({ data = ts.read_csv(path) }):fit({ method = method, fixed = { smoothness = 0.5 } })
  assert(fit:predict(d).variance:min() > -1e-9)
  assert(not pcall(fit.predict, fit, { x = { 0 } }))
end

local function kernels(n, seed)
  local x, y = ts.rand(100 * n, { seed = seed }), ts.zeros(100 * n)
  ts.parallel_for(#x, function(i) y[i] = seed * x[i] end)
  assert(ts.parallel_reduce(#x, function(i) return y[i] - seed * x[i] end) < 1e-6 * seed)
  assert(ts.sort(ts.sin(x) + y)[1] >= 0)
  assert(not pcall(ts.parallel_for, #x + 1, function(i) y[i] = 0 end))
  ts.tasks(function(spawn) spawn(ts.blas.potrf, ts.eye(8)) end)
end

local function solves(n, seed)
  local a, b = ts.randn({ n, n }, { seed = seed }), ts.ones(n)
  local spd = ts.linalg.matmul(a, a:transpose()) + n * ts.eye(n)
  local x = ts.linalg.cholesky(spd):solve(b)
  for _, other in ipairs({
    ts.linalg.solve(spd, b),
    ts.linalg.qr(spd):solve(b),
    (ts.krylov.gmres(spd, b)),
    (ts.krylov.cg(ts.sparse(spd), b, { precond = "jacobi" })),
  }) do
    assert((x - other):norm() < 1e-6 * x:norm())
  end
  assert(ts.linalg.eigvalsh(spd)[1] >= n - 1e-6)
  assert(not pcall(ts.linalg.cholesky, -spd))
end

local function resident_mib()
  local status <close> = assert(io.open("/proc/self/status"))
  return status:read("a"):match("VmRSS:%s*(%d+)") / 1024
end

local function open_files()
  local count <close> = assert(io.popen("ls /proc/$PPID/fd | wc -l"))
  return count:read("n")
end

local path, round, peaks, files = os.tmpname(), 0, {}, {}
for quarter = 1, 4 do
  local deadline, peak = ts.time() + p.seconds / 4, 0
  repeat
    round = round + 1
    local n = p.n + round % 7
    fits(n, round, path)
    kernels(n, round)
    solves(n, round)
    peak = math.max(peak, resident_mib())
  until ts.time() > deadline
  peaks[quarter], files[quarter] = peak, open_files()
  print(("round %d: at most %.1f MiB, and %d open files"):format(round, peak, files[quarter]))
end
os.remove(path)
-- The first quarter loads libraries and fills caches.
assert(peaks[4] <= peaks[2] + p.slack_mib, "the process has grown")
assert(files[4] <= files[2], "files are left open")
