-- The iterative solvers on two threads, beside PETSc on two ranks. Both must reach a true 1e-8, and the same answer.
local harness = require("harness")

local tessera = assert(os.getenv("TESSERA_BIN"), "TESSERA_BIN is not set")
local python = os.getenv("TESSERA_PETSC_PYTHON")
  or harness.lines("scripts/conda-prefix", "petsc4py")[1] .. "/bin/python"
local N = harness.options.krylov_n
local N_ROUGH = N * 3 // 4

local function checked(line)
  local result = harness.fields(line)
  assert(result.residual <= 1.001e-8, "not solved: " .. line)
  return result
end

local function petsc(rank_count, n, case)
  return checked(harness.mpirun(rank_count, python, "tests/bench/peers/petsc.py", n, case)[1])
end

local function ours(script, ...) return checked(harness.lines(tessera, "--quiet", "--threads", 2, script, ...)[1]) end

local function case(name, n, repeats)
  return ours("tests/bench/krylov_case.lua", "cases=" .. name, "n=" .. n, "repeats=" .. (repeats or 2))
end

local function faster(a, b) return a.seconds <= b.seconds and a or b end

local function compare(work, result, peer, target)
  assert(math.abs(result.hottest / peer.hottest - 1) < 1e-6, work .. ": the solutions differ")
  local detail = "%.3g s, %d steps; PETSc %.3g s, %d"
  detail = detail:format(result.seconds, result.iterations, peer.seconds, peer.iterations)
  harness.report(work, detail, peer.seconds / result.seconds, target and "at least", target)
end

local jacobi = petsc(2, N, "cg")
compare(("CG %d^3, sparse matrix"):format(N), case("cg", N), jacobi, 1.5)
compare(("CG %d^3, stencil in Lua"):format(N), case("stencil", N), jacobi, 3)
compare(("CG %d^3, stencil in Lua, f32 inside"):format(N), case("f32", N), jacobi, 4)

-- The algebraic preconditioners are several times slower than geometric multigrid.
local fastest = faster(jacobi, petsc(2, N, "mg"))
for _, name in ipairs(harness.options.long and { "icc", "gamg", "boomeramg" } or {}) do
  local other = petsc(2, N, name)
  harness.report("PETSc's CG under " .. name, "seconds, with set-up", other.seconds)
  fastest = faster(fastest, other)
end
local multigrid = { seconds = math.huge }
for _ = 1, 4 do
  multigrid = faster(multigrid, ours("examples/multigrid.lua", "n=" .. N))
end
multigrid.hottest = multigrid.hottest * (N + 1) ^ 2
compare(("multigrid %d^3, beside PETSc's %s"):format(N, fastest.case), multigrid, fastest, 5)

local small = faster(petsc(1, 1000, "line"), petsc(2, 1000, "line"))
compare("CG at n = 1,000, sparse matrix", case("line", 1000, 100), small, 1)
compare("CG at n = 1,000, stencil in Lua", case("line_stencil", 1000, 100), small, 1)

-- The entries of these matrices differ, so none can be stored once for many rows.
compare(("CG %d^3, varying coefficients"):format(N_ROUGH), case("rough", N_ROUGH), petsc(2, N_ROUGH, "rough"), 1.5)
for _, method in ipairs({ "gmres", "bicgstab" }) do
  local result = case(method, N_ROUGH, method == "gmres" and 1 or 2)
  compare(("%s %d^3, convection-diffusion"):format(method, N_ROUGH), result, petsc(2, N_ROUGH, method), 1.5)
end
