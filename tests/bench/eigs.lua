-- Eigenvalues beside SciPy's eigsh, and the reading of each matrix and its product beside SciPy's.
local ts = require("tessera")
local harness = require("harness")

local TOL = 1e-8

local function joined(parts)
  local count = 0
  for _, part in ipairs(parts) do
    count = count + #part
  end
  local all, last = ts.zeros(count, { dtype = parts[#parts].dtype }), 0
  for _, part in ipairs(parts) do
    all:view({ last + 1, last + #part }):assign(part)
    last = last + #part
  end
  return all
end

-- The Hermitian matrix with this diagonal, and entries at (i, j) and their mirrors.
local function hermitian(diagonal, i, j, values)
  local rows = ts.linspace(1, #diagonal, #diagonal)
  return ts.sparse(joined({ rows, i, j }), joined({ rows, j, i }), joined({ diagonal, values, ts.conj(values) }))
end

-- The Laplacian of a grid. `couple(count)` gives the weights of its edges.
local function grid(shape, potential, couple)
  local n, stride, from, to = 1, 1, {}, {}
  for _, extent in ipairs(shape) do
    n = n * extent
  end
  local places = ts.linspace(0, n - 1, n)
  for axis, extent in ipairs(shape) do
    from[axis] = places:take(ts.lt(places // stride % extent, extent - 1)) + 1
    to[axis], stride = from[axis] + stride, stride * extent
  end
  local i = joined(from)
  return hermitian(2 * #shape + potential * ts.rand(n, { seed = 1 }), i, joined(to), -(couple or ts.ones)(#i))
end

local function phases(count)
  local angle = ts.rand(count, { seed = 2 })
  return ts.complex(ts.cos(angle), ts.sin(angle))
end

local function graph(n, edges)
  local function ends(seed) return ts.floor(n * ts.rand(edges, { seed = seed }) ^ 1.3) + 1 end
  return hermitian(ts.zeros(n), ends(1), ends(2), ts.rand(edges, { seed = 3 }))
end

-- SciPy may also invert where its factors are small enough for that to pay.
local cases = {
  { "Poisson 37 x 40 x 43", grid({ 37, 40, 43 }, 0), k = 5, which = "smallest" },
  { "Poisson 150 x 170", grid({ 150, 170 }, 0), k = 5, which = "smallest", invert = true },
  { "Poisson 29 x 35", grid({ 29, 35 }, 0), k = 5, which = "smallest", invert = true },
  { "Anderson 28^3", grid({ 28, 28, 28 }, 4), k = 20, which = "smallest" },
  { "magnetic 100 x 100, complex", grid({ 100, 100 }, 1, phases), k = 4, which = "largest" },
  { "graph of 100,000", graph(100000, 500000), k = 10, which = "largest" },
}

local function report(work, seconds, peer, setting, target)
  local detail = ("%.4g ms, SciPy %.4g ms"):format(1e3 * seconds, 1e3 * peer)
  if setting then detail = ("%s (%s)"):format(detail, setting) end
  harness.report(work, detail, peer / seconds, target and "at least", target)
end

local python = os.getenv("TESSERA_SCIPY") or harness.lines("scripts/conda-prefix", "scipy")[1] .. "/bin/python"
local path = os.tmpname()
for _, case in ipairs(cases) do
  local name, A = case[1], case[2]
  ts.write_mtx(path, A)
  local options, invert = { k = case.k, which = case.which, tol = TOL }, case.invert and "invert" or ""
  local lines = harness.lines(python, "tests/bench/peers/eigs.py", path, case.k, case.which, TOL, invert)
  local peer = harness.fields(lines[1])
  -- A new matrix each time, so that laying it out for products is counted.
  local seconds, reading, values = math.huge, math.huge, nil
  for _ = 1, peer.seconds < 0.05 and 20 or 3 do
    local read, fresh = harness.best_time(1, function() return ts.read_mtx(path) end)
    local solved
    solved, values = harness.best_time(1, function() return (ts.krylov.eigs(fresh, options)) end)
    seconds, reading = math.min(seconds, solved), math.min(reading, read)
  end
  for j = 1, case.k do
    assert(math.abs(values[j] / tonumber(lines[j + 1]) - 1) < TOL, "the eigenvalues differ: " .. name)
  end
  report(("eigs, %d %s: %s"):format(case.k, case.which, name), seconds, peer.seconds, peer.setting, 1.5)
  local x = ts.rand(#A, { seed = 4 }):astype(A.dtype)
  local product = harness.best_time(100, function() return ts.linalg.matmul(A, x) end)
  report("  a product", product, peer.product)
  report("  read_mtx", reading, peer.reading)
end
os.remove(path)
