-- Dense linear algebra from Lua arrays, against LAPACK on matrices that are ready for it.
-- ARGS="only=linalg routines=lu,solve types=f32 sizes=64,8192" chooses other cases.
local harness = require("harness")
local matrices = require("matrices")
local ts = require("tessera")

local linalg, options = ts.linalg, harness.options
local LETTERS, random = matrices.LETTERS, matrices.random

local function dominant(a) return (a + a:adjoint() + ts.eye(#a):astype(a.dtype) * (2 * #a)):copy() end

-- Each has its peer, its target at order 4,096 in f64, and makes the call's function and arguments.
local routines = {
  matmul = { "gemm", 1.1, function(a) return linalg.matmul, a, a:copy() end },
  lu = { "getrf", 1.1, function(a) return linalg.lu, a end },
  trsm = { "trsm", 1.1, function(a) return linalg.trsm, dominant(a), a end },
  trmm = { "trmm", 1.1, function(a) return linalg.trmm, dominant(a), a end },
  cholesky = { "potrf", 1.3, function(a) return linalg.cholesky, dominant(a) end },
  solve = { "gesv", 1.5, function(a) return linalg.solve, a, random(#a, a.dtype) end },
  matvec = { "gemv", 0.9, function(a) return linalg.matmul, a, random(#a, a.dtype) end },
  ["lu:solve"] = {
    "getrs",
    0.9,
    function(a)
      local F = linalg.lu(a)
      return F.solve, F, random(#a, a.dtype)
    end,
  },
}

local peer = assert(os.getenv("TESSERA_LINALG_PEER"), "run this through `make bench`")
local described = false

local function compare(name, dtype, n)
  local routine = routines[name]
  local lines = harness.lines(peer, ("%s:%s:%d"):format(routine[1], LETTERS[dtype], n))
  if not described then print("LAPACK: " .. lines[1]) end
  described = true
  local ours, theirs = matrices.seconds(n, routine[3](random({ n, n }, dtype))), tonumber(lines[2])
  local target = n == 4096 and dtype == "f64" and routine[2] or 0.9
  matrices.report(("%s, %s, n = %d"):format(name, dtype, n), ours, LETTERS[dtype] .. routine[1], theirs, target)
end

for name in options.routines:gmatch("[^,]+") do
  matrices.each_case(function(dtype, n) compare(name, dtype, n) end)
  if options.headline then compare(name, "f64", 4096) end
end
