-- The solvers wherever their vectors live.
local ranks = require("ranks")
local shell = require("shell")
local support = require("krylov_support")
local ts = require("tessera")

local krylov = ts.krylov

-- The sine mode of the five-point Laplacian, which it multiplies by the number returned.
local function mode(m, n, p, q)
  local a, b = p * math.pi / (m + 1), q * math.pi / (n + 1)
  return ts.fromfunction({ m, n }, function(i, j) return math.sin(a * i) * math.sin(b * j) end, { device = "cpu" }),
    4 - 2 * math.cos(a) - 2 * math.cos(b)
end

local function check_poisson(m, n, layout, method, options)
  local exact, sum = 0, 0
  for k = 1, 6 do
    local u, eigenvalue = mode(m, n, k, k % n + 1)
    exact, sum = exact + u, sum + eigenvalue * u
  end
  local b = ts.zeros({ m, n }, layout)
  b:assign(sum)
  options.tol = 1e-11
  local x, info = krylov[method](support.laplacian(), b, options)
  assert.same({ b.device, b.halo, b.distributed }, { x.device, x.halo, x.distributed })
  assert.near(0, ts.abs(x:gather():to("cpu") - exact):max(), 1e-8)
  return info
end

describe("the solvers #device #ranks", function()
  local SPLIT = { halo = 1, distributed = true, device = "all" }

  for _, method in ipairs(support.METHODS) do
    it("find sine modes by " .. method .. ", on one device and split over all", function()
      local d = ts.fromfunction({ 13, 11 }, function(i, j) return 4 + (i + j) % 3 end)
      assert.is_true(check_poisson(13, 11, SPLIT, method, {}).iterations <= 8)
      check_poisson(13, 11, { halo = 1 }, method, { precond = "jacobi", diagonal = d, precision = "f32" })
      check_poisson(13, 11, SPLIT, method, { precond = "chebyshev", diagonal = d })
    end)
  end

  it("do with pieces that are empty", function() check_poisson(9, 1, SPLIT, "cg", {}) end)

  it("take a dense matrix with a split vector #slow", function()
    local A, b = support.matrix(23, false, true), ts.rand(23, { seed = 1, distributed = true })
    local x = krylov.cg(A, b, { precond = "jacobi" })
    assert.is_true(support.residual(A, x:gather(), b:gather()) <= 1e-8)
  end)

  it("solve in complex and half precision #slow", function()
    local d = ts.complex(ts.linspace(2, 5, 3001), ts.linspace(-1, 1, 3001))
    local b = ts.ones(3001, { distributed = true })
    for _, method in ipairs({ "bicgstab", "gmres" }) do
      local x = krylov[method](support.diagonal(d), b:astype("c128"), { precision = "f32" })
      assert.near(0, ts.abs(x * d - 1):max(), 1e-6)
    end
    for _, precision in ipairs({ "f16", "bf16" }) do
      local x, info = krylov.cg(support.diagonal(ts.real(d)), b, { precision = precision })
      assert.equal(precision, info.precision)
      assert.near(0, ts.abs(x * ts.real(d) - 1):max(), 1e-6)
    end
  end)
end)

describe("a solve on a device #device", function()
  it("moves no vector to or from the host", function()
    local moved = require("tessera.core.array").bytes_moved
    local A, b = support.laplacian(2.0), ts.rand({ 50, 40 }, { halo = 1, seed = 1 })
    local solver = krylov.plan({ like = b })
    solver:solve(A, b)
    local before = moved()
    local x = solver:solve(A, b)
    assert.equal(before, moved())
    assert.is_true(ts.parallel_reduce({ 50, 40, op = "max" }, function(i, j)
      return math.abs(6 * x[i][j] - x[i - 1][j] - x[i + 1][j] - x[i][j - 1] - x[i][j + 1] - b[i][j])
    end) < 1e-6)
  end)
end)

describe("a solve over ranks #ranks", function()
  it("drops what a function adds into y's halos", function()
    local function element(e, x, y)
      ts.atomic_add(y, e - 1, x[e - 1] - x[e])
      ts.atomic_add(y, e, x[e] - x[e - 1])
    end
    local function A(x, y)
      y:assign(0)
      ts.parallel_for(12, element, x, y)
    end
    local function M(r, z)
      z:assign(r)
      z[0] = 5
    end
    for _, method in ipairs(support.METHODS) do
      for _, precond in ipairs({ "none", M }) do
        local x = krylov[method](A, ts.ones(11, { halo = 1, distributed = true }), { precond = precond })
        assert.near(4 * (12 - 4) / 2, x[4], 1e-6)
      end
    end
  end)

  it("takes a tile matrix and its factorization", function()
    local A, b = support.matrix(50, false, true), ts.ones(50)
    local rough = ts.linalg.cholesky(ts.tile.from(A + ts.eye(50), { tile = 16 }))
    local x, info = krylov.cg(ts.tile.from(A, { tile = 16 }), b, { precond = rough })
    assert.is_true(info.iterations < 10 and support.residual(A, x, b) <= 1e-8)
  end)

  it("fails on all if the function fails on one", function()
    local ok, message = pcall(krylov.cg, function(x, y)
      y:assign(x)
      if ts.mpi.rank == ts.mpi.size - 1 then error("the last one") end
    end, ts.ones(10, { distributed = true }))
    assert.is_false(ok)
    assert.matches("the last one", message)
  end)
end)

describe("ranks on the stand-in for CUDA #slow", function()
  it("sum through NCCL, or through MPI if so told", function()
    local folder = os.getenv("TESSERA_STAND_IN") or ""
    if not ranks.open_mpi or shell.run("test -e " .. shell.quote(folder .. "/libnccl.so.2")) ~= 0 then
      return pending("needs mpirun and the stand-in")
    end
    local function run(settings)
      return ranks.eval(2, [[
        local function A(x, y) ts.parallel_for(41, function(i) y[i] = 2 * x[i] - x[i - 1] - x[i + 1] end) end
        for _, method in ipairs { "cg", "bicgstab", "gmres" } do
          io.write(("%.3f "):format(ts.krylov[method](A, ts.ones(41, { halo = 1, distributed = true }))[21]))
        end]], { env = ("TESSERA_DEVICE=cuda LD_LIBRARY_PATH=%s %s"):format(shell.quote(folder), settings) })
    end
    for _, settings in ipairs({ "", "STAND_IN_NCCL_FAILS=1 TESSERA_NCCL=0" }) do
      local status, out, err = run(settings)
      assert.equal(0, status, err)
      assert.equal(6, select(2, out:gsub("220%.500", ""))) -- i (42 - i) / 2
    end
    assert.matches("failed in a sum over the ranks", (select(3, run("STAND_IN_NCCL_FAILS=1"))))
  end)
end)
