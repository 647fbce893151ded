local scratch = require("scratch")
local ts = require("tessera")

local mpi = ts.mpi
local rank, size = mpi.rank, mpi.size
local last = size - 1

-- The message of a call that must fail, which must be the same on every rank.
local function shared_error(f, ...)
  local done, message = pcall(f, ...)
  assert.is_false(done)
  local cause = message:gsub("^[^:]*:%d+: [%w_.]+: ", "")
  assert.equal(mpi.broadcast(cause), cause)
  return message
end

local function same_everywhere(value) assert.same(mpi.broadcast(value, last), value) end

describe("ts.mpi #ranks", function()
  it("has the size that the launcher was given", function()
    assert.equal(tonumber(os.getenv("TESSERA_VARIANT"):match("%d+") or 1), size)
    assert.equal((1 << size) - 1, mpi.allreduce(1 << rank))
  end)

  it("combines numbers, and keeps integers exact", function()
    assert.equal(2 ^ size, mpi.allreduce(2.0, "*"))
    assert.equal(-last, mpi.allreduce(-rank, "min"))
    assert.equal(math.maxinteger, mpi.allreduce(math.maxinteger - rank, "max"))
    assert.equal(last + 0.5, mpi.allreduce(rank == last and 0.5 or 1))
    for _, op in ipairs({ "+", "*", "min", "max" }) do
      for holder = 0, last do
        local result = mpi.allreduce(rank == holder and 0 / 0 or 1.0, op)
        assert.is_true(result ~= result)
      end
    end
  end)

  it("combines arrays of every type and layout, and leaves them alone", function()
    for _, dtype in ipairs({ "f64", "f32", "f16", "bf16", "i64", "i32", "u8" }) do
      local a = ts.array({ { rank, 1 }, { 2, 3 } }, { dtype = dtype }):transpose()
      assert.same({ { size * last / 2, 2 * size }, { size, 3 * size } }, mpi.allreduce(a):totable())
      assert.same({ { last, 2 }, { 1, 3 } }, mpi.allreduce(a, "max"):totable())
      assert.equal(dtype, mpi.allreduce(a, "min").dtype)
      assert.equal(rank, a[1][1])
    end
    assert.equal(200 * size, mpi.allreduce(ts.full(1, 200, { dtype = "u8" }))[1])
    assert.same({ true, false }, mpi.allreduce(ts.array({ rank == last, false }), "max"):totable())
    assert.equal(2 * size, ts.imag(mpi.allreduce(ts.complex(1, 2))))
    assert.equal(0, #mpi.allreduce(ts.zeros(0)))
  end)

  it("combines an array of several pieces to the same bits on all", function()
    local n = 2200000
    local sum = mpi.allreduce(ts.linspace(1, n, n) * (rank + 1) / 3)
    for _, i in ipairs({ 1, 2097152, 2097153, n }) do
      assert.near(i * size * (size + 1) / 6, sum[i], 1e-6)
    end
    assert.is_true(ts.eq(mpi.broadcast(sum, last), sum):all())
  end)

  it("broadcasts plain values, arrays and frames from any rank", function()
    local given
    if rank == last then
      local d = ts.frame({ { "site", { "a", "b\0" } }, { "n", ts.array({ 1, 2 }, { dtype = "i32" }) } })
      given = { 1, 1.0, false, text = "a\0b", [false] = { -math.huge }, d = d, z = ts.complex(1, 2) }
      given.view, given.self, given.again = ts.array({ { 1, 2 }, { 3, 4 } }):transpose(), given, d
    end
    local got = mpi.broadcast(given, last)
    assert.same({ "integer", "float", false }, { math.type(got[1]), math.type(got[2]), got[3] })
    assert.same({ "a\0b", { -math.huge }, 2 }, { got.text, got[false], ts.imag(got.z) })
    assert.same({ { 1, 3 }, { 2, 4 } }, got.view:totable())
    assert.same({ { "site", { "a", "b\0" } }, { "n", { 1, 2 } } }, scratch.columns(got.d))
    assert.equal("i32", got.d.n.dtype)
    assert.is_true(rawequal(got, got.self) and rawequal(got.d, got.again))
    assert.is_nil(mpi.broadcast(rank > 0 and 1 or nil))
  end)

  it("broadcasts a deep nest", function()
    local nest, depth = {}, 0
    for _ = 1, 20000 do
      nest = { nest }
    end
    nest = mpi.broadcast(nest)
    while nest[1] do
      nest, depth = nest[1], depth + 1
    end
    assert.equal(20000, depth)
  end)

  it("takes an array with a halo, and does not broadcast a distributed one", function()
    assert.same({ size, size }, mpi.allreduce(ts.ones(2, { halo = 1 })):totable())
    assert.same({ last, last }, mpi.broadcast(ts.full(2, rank, { halo = 1 }), last):totable())
    local distributed = ts.ones(8, { distributed = true })
    assert.equal(8 * size, mpi.allreduce(distributed):sum())
    if size > 1 then assert.matches("on every rank already", shared_error(mpi.broadcast, { distributed })) end
  end)

  it("raises one rank's bad argument on all", function()
    assert.matches("must be a number or an array", shared_error(mpi.allreduce, rank == last and "x" or 1))
    assert.matches("did you mean 'max'", shared_error(mpi.allreduce, 1, rank == 0 and "mx" or "max"))
    assert.matches("complex values", shared_error(mpi.allreduce, ts.complex(1, 1), "*"))
    assert.matches("cannot send a function", shared_error(mpi.broadcast, { { print } }, last))
    assert.matches("must be a rank, from 0", shared_error(mpi.broadcast, 1, size))
  end)

  it("gives all ranks the same unseeded numbers, and the same order of pairs", function()
    same_everywhere({ math.random(0), ts.rand(3):totable(), ts.randn(2):totable() })
    math.randomseed()
    same_everywhere(math.random(0))
    local fields, order = { 10, 20, [0.5] = 1, [true] = 1 }, {}
    for i = 1, 50 do
      fields["name" .. i] = i
    end
    for key in pairs(fields) do
      order[#order + 1], fields[key] = key, nil
    end
    assert.equal(54, #order)
    same_everywhere(order)
  end)

  it("gives each rank's part of an array or a tile matrix draws of its own, and shares them again", function()
    for _, make in ipairs({
      function(f) return ts.fromfunction({ 5, 5 }, f, { distributed = true }):gather() end,
      function(f) return ts.tile.fromfunction({ 5, 5 }, f, { tile = 2 }):toarray() end,
    }) do
      for _, draw in ipairs({ function() return math.random() end, function() return ts.rand(1)[1] end }) do
        local sorted = ts.sort(ts.array({ make(draw), make(draw) }):reshape(50))
        assert.is_true(ts.gt(sorted:view({ 2, 50 }), sorted:view({ 1, 49 })):all())
        same_everywhere({ math.random(0), ts.rand(1)[1] })
      end
      local function fails_in_corner(i, j) return i + j < 10 and math.random() or error("corner") end
      assert.matches("corner", shared_error(make, fails_in_corner))
      same_everywhere(math.random(0))
      math.randomseed(7)
      local first = math.random(0)
      math.randomseed(7)
      make(math.max)
      assert.equal(first, math.random(0))
    end
    math.randomseed()
  end)

  if size == 1 then return end

  it("names each rank's line when they reach different calls, and can go on", function()
    local line = debug.getinfo(1, "l").currentline
    local message = shared_error(function()
      if rank == 0 then mpi.barrier() end
      mpi.allreduce(1)
    end)
    assert.matches("rank 0: mpi.barrier at tests/spec/ranks_spec.lua:" .. line + 2, message, 1, true)
    assert.matches(": mpi.allreduce at tests/spec/ranks_spec.lua:" .. line + 3, message, 1, true)
    assert.equal(size, mpi.allreduce(1))
  end)

  it("refuses different tile matrices or factorizations of one shape", function()
    local function either(make) return ({ make(4), make(9) })[rank == 0 and 1 or 2] end
    local function diagonal(value) return ts.tile.from(value * ts.eye(6), { tile = 2 }) end
    local T = either(diagonal)
    assert.matches("different data", shared_error(ts.linalg.cholesky, T))
    assert.matches("different data", shared_error(T.toarray, T))
    assert.matches("different data", shared_error(T.tile, T, 1, 1))
    for _, factor in ipairs({ ts.linalg.cholesky, ts.linalg.lu, ts.linalg.qr }) do
      local F = either(function(value) return factor(diagonal(value)) end)
      assert.matches("different data", shared_error(F.solve, F, ts.ones(6)))
    end
  end)

  it("refuses different shapes, operations and roots", function()
    assert.matches("different data", shared_error(mpi.allreduce, ts.zeros(rank + 1)))
    assert.matches("different data", shared_error(mpi.allreduce, 1, rank == 0 and "min" or "max"))
    assert.matches("different data", shared_error(mpi.broadcast, 1, rank))
  end)
end)

describe("a writer #ranks", function()
  teardown(scratch.remove)

  it("leaves a file that every rank can read at once", function()
    for round = 1, 5 do
      ts.write_csv(scratch.path("a.csv"), { x = { round } })
      assert.equal(round, ts.read_csv(scratch.path("a.csv")).x[1])
    end
    ts.plot.line({ 1, 2, 4 }, { file = scratch.path("a.svg") })
    assert.matches("</svg>", scratch.read(scratch.path("a.svg")))
  end)

  it("takes distributed arrays", function()
    local line, field = ts.full(7, 3, { distributed = true }), ts.ones({ 5, 7 }, { distributed = true, halo = 1 })
    ts.write_csv(scratch.path("d.csv"), { x = line })
    assert.equal(21, ts.read_csv(scratch.path("d.csv")).x:sum())
    for kind, data in pairs({ heatmap = field, line = line, scatter = line, histogram = line, box = line }) do
      ts.plot[kind](data, { file = scratch.path("split.png") })
      ts.plot[kind](data:gather(), { file = scratch.path("whole.png") })
      assert.is_true(scratch.read(scratch.path("split.png")) == scratch.read(scratch.path("whole.png")), kind)
    end
  end)

  it("fails alike on every rank", function()
    assert.matches("absent/a.csv", shared_error(ts.write_csv, scratch.path("absent/a.csv"), { x = { 1 } }), 1, true)
    assert.matches("absent/a.png", shared_error(ts.plot.line, { 1, 2 }, { file = scratch.path("absent/a.png") }))
  end)

  it("writes each rank's own data with per_rank", function()
    local function path(of, suffix) return scratch.path(of .. suffix) end
    ts.write_csv(path(rank, ".csv"), { x = { rank } }, { per_rank = true })
    if rank == last then ts.plot.histogram({ 1, 2 }, { file = path(rank, ".svg"), per_rank = true }) end
    mpi.barrier()
    for other = 0, last do
      assert.equal(other, ts.read_csv(path(other, ".csv")).x[1])
    end
    assert.matches("</svg>", scratch.read(path(last, ".svg")))
  end)

  it("keeps one checkpoint, from which every rank resumes", function()
    local data = ts.geo.simulate(
      ts.geo.locations(40, { seed = 1 }),
      { variance = 1, range = 0.2, smoothness = 0.5, nugget = 0.1 },
      { seed = 2 }
    )
    local model = ts.geo.model({ data = data, coords = { "x", "y" }, value = "value", covariance = "exponential" })
    local first = model:fit({ checkpoint = scratch.path("fit.checkpoint") })
    local whole = scratch.read(scratch.path("fit.checkpoint"))
    local resumed = model:fit({ checkpoint = scratch.write("cut.checkpoint", whole:sub(1, #whole * 3 // 4)) })
    assert.is_true(resumed.replayed > 0)
    assert.same(first.params, resumed.params)
    assert.matches("not a fit checkpoint", shared_error(model.fit, model, { checkpoint = scratch.write("b", "b") }))
  end)

  if size == 1 then return end

  it("refuses data that differ between ranks, and writes nothing", function()
    local path = scratch.path("b.csv")
    assert.matches("different data.*per_rank", shared_error(ts.write_csv, path, { x = { rank // last } }))
    assert.matches("different data", shared_error(ts.write_csv, path, { x = { tostring(rank) } }))
    assert.matches("different data", shared_error(ts.plot.line, { 5, 1, 0, 2 + rank, 9 }))
    assert.matches("different data", shared_error(ts.plot.heatmap, { { 0, 1 + rank }, { 9, 2 } }))
    assert.matches("different data", shared_error(ts.plot.box, ts.frame({ x = { 1, rank } }), { value = "x" }))
    assert.is_nil(io.open(path))
  end)
end)
