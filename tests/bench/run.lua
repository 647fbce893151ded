-- `make bench`: each suite beside its peers, in one run. Choose one with ARGS="only=geo".
local ts = require("tessera")
package.path = "tests/bench/?.lua;" .. package.path
local harness = require("harness")

harness.options = ts.params({
  only = "all",
  kernels = "all",
  peers = true,
  long = false,
  sweep_runs = 10000,
  ranks_scale = 1.0,
  routines = "matmul,lu,trsm,trmm,cholesky,solve,matvec,lu:solve",
  decompositions = "qr,lstsq,svdvals,svd,eigvalsh,eigh",
  types = "f64,f32,c128,c64",
  sizes = "8,16,32,64,128,256,512,1024",
  headline = true,
  krylov_n = 128,
  everyday = "",
  avx2 = true,
})
local only = harness.options.kernels == "all" and harness.options.only or "kernels"
local suites = {
  "geo",
  "low_rank",
  "vecchia",
  "satellite",
  "linalg",
  "decompositions",
  "krylov",
  "eigs",
  "tasks",
  "everyday",
  "kernels",
  "sweep",
  "ranks",
  "split",
  "mesh",
  "mesh_output",
}
for _, suite in ipairs(suites) do
  if only == "all" or only == suite then require(suite) end
end
print(("%d targets missed"):format(harness.missed))
os.exit(harness.missed == 0)
