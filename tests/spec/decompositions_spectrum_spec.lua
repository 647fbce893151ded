local o = require("orthogonal")
local refuses = require("refuses")
local shell = require("shell")
local ts = require("tessera")
local linalg = ts.linalg

local BOTH_PATHS = { {}, { tile = 8 } }

describe("svd", function()
  for _, dtype in ipairs(o.TYPES) do
    it("meets LAPACK's ratios at any shape and tile order in " .. dtype, function()
      for _, m in ipairs({ 0, 1, 2, 3, 16, 33, 45 }) do
        for _, n in ipairs({ 0, 1, 2, 13, 33 }) do
          for _, tile in ipairs({ false, 1, 5, 16, 100 }) do
            if tile ~= 1 or m < 20 then o.check_svd(o.random(m, n, dtype), { tile = tile or nil }) end
          end
        end
      end
      o.check_svd(o.random(350, 301, dtype))
      o.check_svd(o.random(40, 3001, dtype))
    end)

    it("finds known values at any conditioning, rank and scale in " .. dtype, function()
      for _, options in ipairs(BOTH_PATHS) do
        for _, values in ipairs(o.spectra(35, dtype)) do
          o.check_svd(o.with_values(values, 41, 35, dtype):astype(dtype), options, 1, ts.array(values))
        end
        o.check_svd(ts.zeros({ 30, 21 }, { dtype = dtype }), options)
        o.check_svd(ts.ones({ 60, 60 }, { dtype = dtype }), options)
        o.check_svd(ts.eye(30, { dtype = dtype }), options, 1, ts.ones(30))
        for _, scale in ipairs(o.scales(dtype)) do
          o.check_svd(o.scaled(o.random(21, 21, dtype), scale), options, scale)
          o.check_svd(o.scaled(o.random(11, 30, dtype), scale), options, scale)
        end
      end
    end)
  end

  it("keeps 16-bit storage, and takes views", function()
    o.check_svd(o.random(40, 31, "f16"), { tile = 8 })
    o.check_svd(o.random(20, 31, "bf16"))
    o.check_svd(o.random(60, 50, "c128"):view({ 59, 1, -2 }, { 3, 40 }):transpose(), { tile = 8 })
  end)

  it("names what is wrong", function()
    local a = o.random(20, 30, "f64")
    a[11][23] = 0 / 0
    for _, options in ipairs(BOTH_PATHS) do
      refuses("svdvals: entry (11, 23) of the matrix is NaN", linalg.svdvals, a, options)
    end
    refuses("svd: a matrix is needed", linalg.svd, ts.ones({ 2, 2, 2 }))
    refuses("the singular values would overflow f16", linalg.svdvals, ts.full({ 9, 9 }, 6e4, { dtype = "f16" }))
  end)
end)

describe("eigh", function()
  for _, dtype in ipairs(o.TYPES) do
    it("meets LAPACK's ratios at any size and tile order in " .. dtype, function()
      for _, n in ipairs({ 0, 1, 2, 3, 13, 14, 16, 33, 70 }) do
        for _, tile in ipairs({ false, 1, 5, 16, 100 }) do
          if tile ~= 1 or n < 20 then o.check_eigh(o.hermitian(n, dtype), { tile = tile or nil }) end
        end
      end
      o.check_eigh(o.hermitian(128, dtype))
      o.check_eigh(o.hermitian(389, dtype))
    end)

    it("finds known values at any conditioning, rank and scale in " .. dtype, function()
      for _, options in ipairs(BOTH_PATHS) do
        for _, values in ipairs(o.spectra(35, dtype)) do
          for i = 1, #values, 3 do
            values[i] = -values[i]
          end
          o.check_eigh(o.with_values(values, 35, nil, dtype):astype(dtype), options, 1, ts.sort(ts.array(values)))
        end
        o.check_eigh(ts.zeros({ 21, 21 }, { dtype = dtype }), options)
        o.check_eigh(ts.ones({ 60, 60 }, { dtype = dtype }), options)
        for _, scale in ipairs(o.scales(dtype)) do
          o.check_eigh(o.scaled(o.hermitian(21, dtype), scale), options, scale)
        end
      end
    end)
  end

  it("keeps 16-bit storage", function()
    o.check_eigh(o.hermitian(31, "f16"), { tile = 8 })
    o.check_eigh(o.hermitian(31, "bf16"))
  end)

  it("finds the closed form of a second difference's values, and Wilkinson's close pair", function()
    local function tridiagonal(n, diagonal)
      return ts.fromfunction(
        { n, n },
        function(i, j) return i == j and diagonal(i) or math.abs(i - j) == 1 and 1 or 0 end
      )
    end
    for _, n in ipairs({ 8, 9, 33, 301 }) do
      local exact = -2 * ts.cos(ts.linspace(1, n, n) * (math.pi / (n + 1)))
      o.below(2e-15, ts.abs(linalg.eigvalsh(tridiagonal(n, function() return 0 end)) - exact):max(), "the error")
    end
    o.check_eigh(tridiagonal(201, function(i) return math.abs(i - 101) end))
    local w = linalg.eigvalsh(tridiagonal(21, function(i) return math.abs(i - 11) end))
    assert.near(10.746194182903322, w[20], 1e-14)
    assert.near(10.746194182903393, w[21], 1e-14)
  end)

  it("keeps the small values of a diagonal matrix", function()
    local values = 10 ^ ts.linspace(-40, 0, 11)
    assert.same(values:totable(), linalg.eigvalsh(ts.eye(11) * values):totable())
  end)

  it("uses the lower triangle where the upper differs by rounding", function()
    local a = o.hermitian(30, "f64")
    local nudged = a:copy()
    nudged[2][3] = a[2][3] + 1e-11
    for _, options in ipairs(BOTH_PATHS) do
      assert.same(linalg.eigvalsh(a, options):totable(), linalg.eigvalsh(nudged, options):totable())
    end
  end)
end)

describe("the decompositions", function()
  local SCRIPT = [[
    package.path = "tests/spec/?.lua;" .. package.path
    local random, linalg, options = require("ratios").random, ts.linalg, { tile = 12 }
    for _, dtype in ipairs { "f64", "f32", "c128", "c64" } do
      local a = random({ 231, 231 }, dtype)
      local r = linalg.qr(random({ 9001, 21 }, dtype), options):r()
      for _, x in ipairs { linalg.svdvals(a, options), linalg.eigvalsh(a + a:adjoint(), options), ts.abs(r) } do
        print(("%a"):format(ts.norm(ts.sin(x:astype("f64") / 30))))
      end
    end]]
  local function results(settings)
    local code, out, err = shell.run(("%s %s -e %s"):format(settings, shell.tessera, shell.quote(SCRIPT)))
    assert.equal(0, code, err)
    return out
  end

  it("give the same bits on any number of threads, and agree on every instruction set", function()
    local expected = results("OMP_NUM_THREADS=1")
    assert.equal(expected, results("OMP_NUM_THREADS=3"))
    for _, kernels in ipairs({ "baseline", "avx2" }) do
      local found, count = results("TESSERA_KERNELS=" .. kernels):gmatch("%S+"), 0
      for number in expected:gmatch("%S+") do
        count = count + 1
        assert.near(1, tonumber(found()) / tonumber(number), (count - 1) // 3 % 2 == 0 and 1e-13 or 1e-5)
      end
      assert.equal(12, count)
    end
  end)
end)

describe("the spectra of tile matrices #ranks", function()
  it("meet LAPACK's ratios, in the kind that was given", function()
    for _, dtype in ipairs({ "f64", "c64" }) do
      for _, shape in ipairs({ { 53, 53 }, { 60, 45 }, { 21, 70 }, { 5, 3 } }) do
        o.check_svd(ts.tile.from(o.random(shape[1], shape[2], dtype), { tile = 8 }))
      end
      for _, n in ipairs({ 5, 9, 53 }) do
        o.check_eigh(ts.tile.from(o.hermitian(n, dtype), { tile = 8 }))
      end
    end
    assert.equal(8, select(2, linalg.eigh(ts.tile.from(ts.eye(20), { tile = 8 }))).order)
  end)

  it("are right on any grid", function()
    for _, grid in ipairs({ { ts.mpi.size, 1 }, { 1, ts.mpi.size } }) do
      o.check_svd(o.random(45, 41, "c128"), { tile = 8, grid = grid })
      o.check_eigh(o.hermitian(41, "c128"), { tile = 8, grid = grid })
    end
  end)

  it("name the entry at fault", function()
    local a = o.hermitian(30, "f64")
    refuses("must be square, not 30 by 29", linalg.eigh, a:view({}, { 1, 29 }))
    a[4][21], a[21][4] = 1, 2
    for _, matrix in ipairs({ a, ts.tile.from(a, { tile = 8 }) }) do
      refuses("eigh: the matrix is not symmetric: entry (21, 4) is 2, but (4, 21) is 1", linalg.eigh, matrix)
    end
    a[4][21] = 0 / 0
    refuses("entry (4, 21) of the matrix is NaN", linalg.eigvalsh, ts.tile.from(a, { tile = 8 }))
    refuses("not Hermitian", linalg.eigvalsh, ts.eye(3) * ts.complex(1, 1))
  end)
end)

describe("spectra on a device #device #evict", function()
  it("meet LAPACK's ratios", function()
    o.on_the_device(o.check_svd, o.random(70, 60, "f64"), { tile = 16 })
    o.on_the_device(o.check_eigh, o.hermitian(70, "f64"), { tile = 16 })
  end)
end)

describe("matrices from applications", function()
  it("have LAPACK's extreme singular values", function()
    local folder = os.getenv("TESSERA_TEST_DATA")
    if not folder then return pending("TESSERA_TEST_DATA is unset") end
    local reference, seen = ts.read_csv(folder .. "/mtx/reference.tsv"), {}
    for row, name in ipairs(reference.matrix) do
      local a, hermitian
      if not seen[name] then
        a = ts.read_mtx(("%s/mtx/%s.mtx"):format(folder, name)):toarray()
        hermitian = reference.format[row]:find(" symmetric") or reference.format[row]:find("hermitian")
      end
      seen[name] = true
      local largest = reference.sigma_max[row]
      for _, values in ipairs(a and { linalg.svdvals(a), hermitian and ts.abs(linalg.eigvalsh(a)) or nil } or {}) do
        assert.near(largest, values:max(), 2e-14 * largest, name)
        assert.near(reference.sigma_min[row], values:min(), 2e-15 * largest, name)
      end
    end
  end)
end)
