local o = require("orthogonal")
local refuses = require("refuses")
local ts = require("tessera")
local linalg, matmul = ts.linalg, o.matmul

local function check_products(a, options)
  local f, m, tolerance = linalg.qr(a, options), a.shape[1], 200 * o.ROUNDOFF[a.dtype]
  local q = o.wide(f:q({ full = true }))
  o.assert_close(ts.eye(m), matmul(q:adjoint(), q), tolerance)
  o.assert_close(q:view({}, { 1, math.min(m, a.shape[2]) }), f:q(), tolerance)
  for _, count in ipairs({ 1, 19 }) do
    local b = o.random(m, count, a.dtype)
    local c, wide = b:adjoint(), o.wide(b)
    o.assert_close(matmul(q, wide), f:apply_q(b), tolerance)
    o.assert_close(matmul(q:adjoint(), wide), f:apply_q(b, { transpose = true }), tolerance)
    o.assert_close(matmul(wide:adjoint(), q), f:apply_q(c, { side = "right" }), tolerance)
    o.assert_close(matmul(q, wide):adjoint(), f:apply_q(c, { side = "right", transpose = true }), tolerance)
  end
end

describe("qr", function()
  for _, dtype in ipairs(o.TYPES) do
    it("meets LAPACK's ratios at any shape and tile order in " .. dtype, function()
      for _, m in ipairs({ 0, 1, 2, 3, 9, 17, 50 }) do
        for _, n in ipairs({ 0, 1, 2, 5, 17, 50 }) do
          for _, tile in ipairs({ false, 1, 7, 16, 100 }) do
            if tile ~= 1 or m < 10 then o.check_qr(o.random(m, n, dtype), { tile = tile or nil }) end
          end
        end
      end
      o.check_qr(o.random(301, 290, dtype))
    end)

    it("factors tall matrices by a tree in " .. dtype, function()
      for _, shape in ipairs({ { 5003, 70 }, { 70001, 3 }, { 8201, 17, 16 }, { 2049, 40, 32 } }) do
        o.check_qr(o.random(shape[1], shape[2], dtype), { tile = shape[3] })
      end
    end)

    it("takes any conditioning, rank and scale in " .. dtype, function()
      for _, options in ipairs({ {}, { tile = 8 } }) do
        for _, values in ipairs(o.spectra(21, dtype)) do
          o.check_qr(o.with_values(values, 30, 21, dtype):astype(dtype), options)
        end
        o.check_qr(ts.zeros({ 30, 21 }, { dtype = dtype }), options)
        o.check_qr(ts.ones({ 90, 60 }, { dtype = dtype }), options)
        for _, scale in ipairs(o.scales(dtype)) do
          o.check_qr(o.scaled(o.random(30, 21, dtype), scale), options, scale)
        end
      end
    end)

    it("applies Q from either side in " .. dtype, function()
      for _, shape in ipairs({ { 37, 22 }, { 22, 37 } }) do
        check_products(o.random(shape[1], shape[2], dtype))
        check_products(o.random(shape[1], shape[2], dtype), { tile = 8 })
      end
    end)
  end

  it("starts a tall matrix again if it needs scaling, and finds its NaN", function()
    local a = o.random(9000, 40, "f64")
    o.check_qr(o.scaled(a, 2.0 ^ -1010), nil, 2.0 ^ -1010)
    a[8765][33] = 0 / 0
    refuses("entry (8765, 33) of the matrix is NaN", linalg.qr, a)
  end)

  it("is accurate in each column when their sizes differ hugely", function()
    local a, sizes = o.random(20, 4, "f64"), ts.array({ { 1e-280, 1e250, 1e-200, 1 } })
    o.assert_close(linalg.qr(a):r(), linalg.qr(a * sizes):r() / sizes, 1e-14)
  end)

  it("keeps 16-bit storage, and takes lists, integers and views", function()
    for _, dtype in ipairs({ "f16", "bf16" }) do
      o.check_qr(o.random(40, 25, dtype), { tile = 8 })
    end
    o.assert_close(ts.array({ { 5, 2.2 }, { 0, 0.4 } }), ts.abs(linalg.qr({ { 3, 1 }, { 4, 2 } }):r()), 1e-15)
    assert.equal("f64", linalg.qr(ts.eye(2, { dtype = "i32" })):r().dtype)
    local a = o.random(60, 50, "f64")
    local before = a:copy()
    for _, view in ipairs({ a:view({ 3, 40 }, { 2, 30 }), a:view({ 60, 1, -2 }, {}), a:transpose() }) do
      o.check_qr(view, { tile = 16 })
    end
    assert.same(before:totable(), a:totable())
  end)

  it("takes a vector on either side, and a complex b with a real Q", function()
    local f, b = linalg.qr(o.random(9, 4, "f64")), o.random(9, 1, "c128")
    local q = f:q({ full = true })
    o.assert_close(matmul(q, b):view({}, 1), f:apply_q(b:view({}, 1)), 1e-14)
    local row = ts.real(b):transpose()
    o.assert_close(matmul(row, q)[1], f:apply_q(row[1], { side = "right" }), 1e-14)
  end)

  it("names what is wrong", function()
    local a = o.random(30, 20, "f64")
    local f = linalg.qr(a)
    refuses("the matrix is 30 by 20, so b needs 30 rows, not 20", f.apply_q, f, ts.eye(20))
    refuses("b needs 30 columns, not 20", f.apply_q, f, a, { side = "right" })
    refuses("'right'", f.apply_q, f, a, { side = "rihgt" })
    refuses("call it with a colon", f.r)
    refuses("unknown option 'tiel'", linalg.qr, a, { tiel = 8 })
    refuses("a matrix is needed", linalg.qr, ts.ones(3))
    local huge = linalg.qr(ts.full({ 9, 1 }, 1e308))
    refuses("R would overflow f64", huge.r, huge)
    a[23][11] = 0 / 0
    refuses("qr: entry (23, 11) of the matrix is NaN", linalg.qr, a, { tile = 8 })
    refuses("entry (23, 11) of b is NaN", f.apply_q, f, a)
    debug.getmetatable(f).__gc(f)
    refuses("has been collected", f.q, f)
  end)
end)

describe("qr on tiles #ranks", function()
  it("answers in the kind that it was given", function()
    for _, dtype in ipairs({ "f64", "c64" }) do
      for _, shape in ipairs({ { 53, 53 }, { 90, 21 }, { 21, 60 }, { 5, 3 } }) do
        local a = ts.tile.from(o.random(shape[1], shape[2], dtype), { tile = 8 })
        assert.equal(8, o.check_qr(a):r().order)
      end
    end
  end)

  it("applies Q, on any grid", function()
    for _, grid in ipairs({ { ts.mpi.size, 1 }, { 1, ts.mpi.size } }) do
      check_products(o.random(45, 20, "c128"), { tile = 8, grid = grid })
    end
    o.check_qr(o.random(9001, 20, "f64"), { tile = 16, distributed = true })
  end)
end)

describe("qr on a device #device #evict", function()
  it("meets LAPACK's ratios", function()
    check_products(o.random(70, 50, "f64"), { tile = 16 })
    o.on_the_device(o.check_qr, o.random(2100, 80, "f64"), { tile = 64 })
  end)
end)
