local o = require("orthogonal")
local refuses = require("refuses")
local ts = require("tessera")
local lstsq, matmul = ts.linalg.lstsq, ts.linalg.matmul

-- A matrix of the given rank, right-hand sides, and the answer V S^-1 U^H b.
local function problem(m, n, rank, dtype)
  local values = ts.linspace(4, 1, math.max(rank, 2), { device = "cpu" }):view({ 1, rank })
  local a, u, v = o.with_values(values:totable(), m, n, dtype)
  local b = o.random(m, 3, dtype)
  return a:astype(dtype), b, matmul(v / values:transpose(), matmul(u:adjoint(), o.wide(b)))
end

describe("lstsq", function()
  for _, dtype in ipairs(o.TYPES) do
    local tolerance = 1000 * o.ROUNDOFF[dtype]

    it("gives the shortest best solution at any shape and rank in " .. dtype, function()
      local shapes = { { 1, 1, 1 }, { 9, 1, 1 }, { 1, 9, 1 }, { 30, 30, 30 }, { 47, 20, 20 }, { 20, 47, 20 } }
      table.move({ { 47, 20, 19 }, { 20, 47, 7 }, { 30, 30, 1 }, { 260, 200, 200 } }, 1, 4, #shapes + 1, shapes)
      for _, shape in ipairs(shapes) do
        local a, b, x = problem(shape[1], shape[2], shape[3], dtype)
        for _, options in ipairs({ {}, { tile = 8 } }) do
          local answer = lstsq(a, b, options)
          assert.equal(dtype, answer.dtype)
          o.assert_close(x, answer, tolerance)
          o.assert_close(x:view({}, 2), lstsq(a, b:view({}, 2), options), tolerance)
          if shape[3] == shape[2] then o.assert_close(x, ts.linalg.qr(a, options):solve(b), tolerance) end
        end
      end
    end)

    it("takes any scale in " .. dtype, function()
      for _, shape in ipairs({ { 12, 5, 5 }, { 5, 12, 5 }, { 12, 5, 3 } }) do
        local a, b, x = problem(shape[1], shape[2], shape[3], dtype)
        for _, scale in ipairs(o.scales(dtype)) do
          o.assert_close(x, lstsq(o.scaled(a, scale), o.scaled(b, scale)), tolerance)
          o.assert_close(x, o.wide(lstsq(o.scaled(a, scale), b)) * scale, tolerance)
        end
      end
    end)
  end

  it("gives zeros for an empty or zero matrix", function()
    assert.same({ 0, 0 }, lstsq(ts.zeros({ 0, 2 }), ts.zeros(0)):totable())
    assert.same({ 0 }, lstsq(ts.zeros({ 2, 0 }), ts.ones(2)).shape)
    assert.same({ 0, 0 }, lstsq(ts.zeros({ 3, 2 }), ts.ones(3)):totable())
    assert.same({ 2, 0 }, lstsq(ts.ones({ 3, 2 }), ts.ones({ 3, 0 })).shape)
  end)

  it("judges rank whatever the columns' units, unless given rcond", function()
    local a, b = { { 1, 0 }, { 0, 1e-20 }, { 0, 0 } }, { 1, 1, 1 }
    o.assert_close(ts.array({ 1, 1e20 }), lstsq(a, b), 1e-15)
    o.assert_close(ts.array({ 1, 0 }), lstsq(a, b, { rcond = 1e-10 }), 1e-15)
    local twins = { { 1e-12, 3, 4, 0 }, { 2e-12, 3, 4, 0 }, { 3e-12, 3, 4, 0 }, { 0, 3, 4, 0 } }
    local x = lstsq(twins, { 26, 27, 28, 25 })
    assert.near(1, x[1] / 1e12, 1e-13)
    o.assert_close(ts.array({ 3, 4, 0 }), x:view({ 2, 4 }), 1e-13)
  end)

  it("works in the wider of two types", function()
    local a, b, x = problem(12, 5, 5, "f64")
    o.assert_close(x * ts.complex(0, 1), lstsq(a, b * ts.complex(0, 1)), 1e-14)
    o.assert_close(x * ts.complex(0, 1), ts.linalg.qr(a):solve(b * ts.complex(0, 1)), 1e-14)
    assert.equal("f64", lstsq(a:astype("f32"), b).dtype)
    assert.equal("f16", lstsq(a:astype("f16"), b:astype("f16")).dtype)
  end)

  it("refines an ill-conditioned fit to the digits that its data have", function()
    for _, unit in ipairs({ 1, ts.complex(1, 2) }) do
      local a = ts.fromfunction({ 21, 8 }, function(i, j) return (i - 1) ^ (j - 1) end) * unit
      local x = ts.ones(8) * unit
      o.assert_close(x, lstsq(a, matmul(a, x)), 1e-10) -- whole numbers, so b is exact
    end
  end)

  it("has at least LAPACK's digits of NIST's certified coefficients", function()
    local folder = os.getenv("TESSERA_TEST_DATA")
    if not folder then return pending("TESSERA_TEST_DATA is unset") end
    for name, digits in pairs({ filip = 7, longley = 13, wampler1 = 12, wampler5 = 8 }) do
      local d = ts.read_csv(("%s/strd/%s.csv"):format(folder, name))
      local certified = ts.read_csv(("%s/strd/%s_certified.csv"):format(folder, name)).estimate
      local a = ts.ones({ #d, #certified })
      for j = 2, #certified do
        a:view({}, j):assign(d.x and d.x:astype("f64") ^ (j - 1) or d["x" .. j - 1])
      end
      o.below(10 ^ -digits, ts.abs(lstsq(a, d.y) / certified - 1):max(), name .. "'s error")
    end
  end)

  it("names what is wrong", function()
    local a, b = problem(12, 5, 5, "f64")
    refuses("the matrix is 12 by 5, so the right-hand side needs 12 rows, not 5", lstsq, a, ts.ones(5))
    refuses("option 'rcond' must be at least 0", lstsq, a, b, { rcond = -1 })
    refuses("the solution would overflow f64", lstsq, { { 1e-300 } }, { 1e300 })
    local wide = ts.linalg.qr(a:transpose())
    refuses("lstsq takes a wide one", wide.solve, wide, ts.ones(5))
    a:view({}, 4):assign(a:view({}, 1) - a:view({}, 2))
    local singular = ts.linalg.qr(a)
    refuses("column 4 is a combination of those before it", singular.solve, singular, b)
    b[7][2] = math.huge
    refuses("lstsq: entry (7, 2) of the right-hand side is infinite", lstsq, a, b)
  end)
end)

describe("lstsq on tiles #ranks", function()
  it("takes any shape and rank, and answers in b's kind", function()
    for _, shape in ipairs({ { 47, 20, 20 }, { 20, 47, 20 }, { 47, 20, 11 } }) do
      local a, b, x = problem(shape[1], shape[2], shape[3], "f64")
      local tiles = ts.tile.from(a, { tile = 8 })
      o.assert_close(x, lstsq(tiles, b), 1e-13)
      for _, matrix in ipairs({ a, tiles }) do
        local answer = lstsq(matrix, ts.tile.from(b, { tile = 5 }))
        assert.equal(5, answer.order)
        o.assert_close(x, answer, 1e-13)
      end
      if shape[3] == shape[2] then o.assert_close(x, ts.linalg.qr(a):solve(ts.tile.from(b, { tile = 5 })), 1e-13) end
    end
  end)
end)

describe("lstsq on a device #device", function()
  it("takes a tall or a wide matrix", function()
    for _, shape in ipairs({ { 70, 40 }, { 40, 70 } }) do
      local a, b = o.random(shape[1], shape[2], "f64"), o.random(shape[1], 3, "f64")
      local x = lstsq(a, b, { tile = 16 })
      assert.equal(a.device, x.device)
      o.assert_close(o.matmul(o.wide(a):adjoint(), o.wide(b)), o.matmul(o.wide(a):adjoint(), o.matmul(a, x)), 1e-13)
    end
  end)
end)
