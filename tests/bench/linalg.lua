-- Dense linear algebra from Lua arrays, against LAPACK on matrices that are ready for it.
-- ARGS="only=linalg routines=lu,solve types=f32 sizes=64,8192" chooses other cases.
local harness = require("harness")
local ts = require("tessera")

local linalg, options = ts.linalg, harness.options
local LETTERS = { f64 = "d", f32 = "s", c128 = "z", c64 = "c" }
local ALLOWANCE = 1e-6 -- a call from Lua, with its checks and its new result

local function random(shape, dtype)
  local a = ts.rand(shape) - 0.5
  return (dtype:find("c") and ts.complex(a, ts.rand(shape) - 0.5) or a):astype(dtype):copy()
end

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

local function seconds(n, f, a, b)
  local calls = n > 100 and 1 or 1 + 100000 // (n * n)
  local least, start, rounds = math.huge, ts.time(), 0
  while rounds < (n > 5000 and 2 or 3) or ts.time() < start + 0.04 do
    local time = harness.best_time(1, function()
      for _ = 1, calls do
        f(a, b)
      end
    end)
    least, rounds = math.min(least, time / calls), rounds + 1
    if n > 1000 then collectgarbage() end
  end
  return least
end

local peer = assert(os.getenv("TESSERA_LINALG_PEER"), "run this through `make bench`")
local described = false

local function compare(name, dtype, n)
  local routine = routines[name]
  local lines = harness.lines(peer, ("%s:%s:%d"):format(routine[1], LETTERS[dtype], n))
  if not described then print("LAPACK: " .. lines[1]) end
  described = true
  local ours, theirs = seconds(n, routine[3](random({ n, n }, dtype))), tonumber(lines[2])
  local detail = ("%.4g us; %s%s %.4g us"):format(ours * 1e6, LETTERS[dtype], routine[1], theirs * 1e6)
  local target = n == 4096 and dtype == "f64" and routine[2] or 0.9
  local ratio = theirs / math.max(ours - ALLOWANCE, math.min(ours, theirs))
  harness.report(("%s, %s, n = %d"):format(name, dtype, n), detail, ratio, "at least", target)
  collectgarbage()
end

local function each(list) return list:gmatch("[^,]+") end

for name in each(options.routines) do
  for dtype in each(options.types) do
    for n in each(options.sizes) do
      compare(name, dtype, math.tointeger(tonumber(n)))
    end
  end
  if options.headline then compare(name, "f64", 4096) end
end
