-- QR, least squares, the SVD and eigenvalues from Lua arrays, against the best of LAPACK's routines.
-- ARGS="only=decompositions decompositions=svd,eigh types=f32 sizes=64,2048" chooses other cases.
local harness = require("harness")
local matrices = require("matrices")
local ts = require("tessera")

local peer = assert(os.getenv("TESSERA_DECOMPOSITIONS_PEER"), "run this through `make bench`")
local HEADLINES = {
  qr = { { 4096, 4096, 1.3 }, { 400000, 128, 2 } },
  svdvals = { { 4096, 4096, 4 } },
  eigvalsh = { { 4096, 4096, 2 } },
}

local function compare(name, dtype, m, n, target)
  local theirs = harness.fields(harness.lines(peer, name, matrices.LETTERS[dtype], m, n)[1])
  local a = matrices.random({ m, n }, dtype)
  if name:find("^eig") then a = (a + a:adjoint()):copy() end
  local ours =
    matrices.seconds(math.min(m, 4096), ts.linalg[name], a, name == "lstsq" and matrices.random(m, dtype) or nil)
  matrices.report(("%s, %s, %d x %d"):format(name, dtype, m, n), ours, theirs.routine, theirs.seconds, target)
end

for name in harness.options.decompositions:gmatch("[^,]+") do
  matrices.each_case(function(dtype, n) compare(name, dtype, n, n, 0.9) end)
  for _, case in ipairs(harness.options.headline and HEADLINES[name] or {}) do
    compare(name, "f64", table.unpack(case))
  end
end
