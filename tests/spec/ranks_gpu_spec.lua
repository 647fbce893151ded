-- Tiles that lie on GPUs, between ranks. The stand-in's addresses crash an MPI that is not aware of them.
local ranks = require("ranks")

local stand_in = os.getenv("TESSERA_STAND_IN") or ""
local aware = stand_in .. "/libaware_mpi.so"

-- The exponential covariance at even steps along a line is AR(1)'s, whose determinant is known.
local SCRIPT = [[
  local n, rho = 200, math.exp(-0.5)
  local d = ts.frame { x = ts.linspace(1, n, n), value = ts.full(n, 1.0) }
  d.value[1] = 0
  local model = ts.geo.model { data = d, covariance = "exponential", trend = "none" }
  local expected = -(n * math.log(2 * math.pi) + (n - 1) * math.log(1 - rho ^ 2)
    + (1 + (n - 2) * (1 - rho) ^ 2) / (1 - rho ^ 2)) / 2
  print(model:loglik({ variance = 1, range = 2, nugget = 0 }, { precision = "f64", tile = 24 }) - expected)]]

describe("ranks with GPUs #slow", function()
  if not (ranks.open_mpi and io.open(aware)) then return pending("needs Open MPI and the stand-in for CUDA") end

  local function senders(library)
    local env = "TESSERA_DEVICE=cuda LD_LIBRARY_PATH=%s:$LD_LIBRARY_PATH TESSERA_MPI_LIBRARY=%s"
    local code, out, err = ranks.eval(3, SCRIPT, { env = env:format(stand_in, library) })
    assert.equal(0, code, err)
    assert.near(0, tonumber(out), 1e-9)
    return select(2, err:gsub("sent from a device", ""))
  end

  it("send tiles from the device where MPI can", function() assert.equal(3, senders(aware)) end)

  it("send them through the host where it cannot", function() assert.equal(0, senders("")) end)
end)
