local refuses = require("refuses")
local scratch = require("scratch")
local support = require("sparse_support")
local ts = require("tessera")

local function read(form, body, options)
  return ts.read_mtx(scratch.write("a.mtx", ("%%%%MatrixMarket matrix %s\n%s"):format(form, body)), options)
end

describe("ts.read_mtx", function()
  teardown(scratch.remove)

  for _, case in ipairs({
    { "coordinate real general", "2 3 3\n1 3 1.5\n2 1 -2e0\n1 3 1\n", { { 0, 0, 2.5 }, { -2, 0, 0 } } },
    { "coordinate integer symmetric", "2 2 2\n1 1 3\n2 1 4\n", { { 3, 4 }, { 4, 0 } } },
    { "coordinate real symmetric", "2 2 1\n1 2 4D+0", { { 0, 4 }, { 4, 0 } } },
    { "coordinate real skew-symmetric", "2 2 1\n2 1 4\n", { { 0, -4 }, { 4, 0 } } },
    { "coordinate pattern symmetric", "2 2 2\n2 1\n2 2\n", { { 0, 1 }, { 1, 1 } } },
    { "coordinate complex hermitian", "2 2 2\n1 1 3 0\n2 1 1 2\n", { { 3, 1 }, { 1, 0 } }, { { 0, -2 }, { 2, 0 } } },
    { "coordinate complex symmetric", "2 2 1\n2 1 1 2\n", { { 0, 1 }, { 1, 0 } }, { { 0, 2 }, { 2, 0 } } },
    { "coordinate complex skew-symmetric", "2 2 1\n2 1 1 2\n", { { 0, -1 }, { 1, 0 } }, { { 0, -2 }, { 2, 0 } } },
    { "array real general", "2 3\n1\n2\n3\n0\n5\n6\n", { { 1, 3, 5 }, { 2, 0, 6 } } },
    { "array integer symmetric", "2 2\n1\n2\n3\n", { { 1, 2 }, { 2, 3 } } },
    { "array real skew-symmetric", "3 3\n1\n2\n3\n", { { 0, -1, -2 }, { 1, 0, -3 }, { 2, 3, 0 } } },
    { "array complex hermitian", "2 2\n1 0\n2 5\n3 0\n", { { 1, 2 }, { 2, 3 } }, { { 0, -5 }, { 5, 0 } } },
    { "COORDINATE Real General\r", "% a note\r\n\r\n 1\t2  1 \r\n% more\r1 2 +.5\r\n\r\n", { { 0, 0.5 } } },
  }) do
    it("reads " .. case[1]:gsub("\r", ""), function()
      local dense = read(case[1], case[2]):toarray()
      assert.same({ case[3], case[4] }, { ts.real(dense):totable(), case[4] and ts.imag(dense):totable() })
    end)
  end

  it("gives the line of any damage", function()
    local GENERAL, SYMMETRIC = "coordinate real general", "coordinate real symmetric"
    for _, case in ipairs({
      { "coordinate rael general", "", ":1: the header has 'rael'" },
      { "coordinate real", "", ":1: a Matrix Market file starts like" },
      { "array pattern general", "", ":1: a pattern cannot be an array" },
      { GENERAL, "%\n2 2\n", ":3: expected the numbers of rows, columns and entries" },
      { GENERAL, "2 -2 1\n", ":2: the number of columns must be a whole number" },
      { GENERAL, "2 2 2\n1 1 1\n", ":3: the file ends after 1 of its 2 entries" },
      { GENERAL, "2 2 1\n1 1 1\n2 2 1\n", ":4: there are more than the 1 entries" },
      { GENERAL, "2 2 1\n0 1 1\n", ":3: the row must be a whole number from 1 to 2, not 0" },
      { GENERAL, "2 2 1\n1 3 1\n", ":3: the column must be" },
      { GENERAL, "2 2 1\n1 1\n", ":3: an entry of this matrix is 3 numbers" },
      { GENERAL, "2 2 1\n1 1 1 2\n", ":3: an entry of this matrix is 3 numbers" },
      { GENERAL, "2 2 1\n1 1 1,5\n", ":3: '1,5' is not a finite number; the format has" },
      { GENERAL, "2 2 1\n1 1 nan\n", ":3: 'nan' is not a finite number" },
      { GENERAL, "2 2 1\n1 1 1e999\n", ":3: '1e999' is not a finite number" },
      { GENERAL, "2 2 1\n1 1 \0", ":3: this is not text" },
      { GENERAL, "2 2 1\n1 1 " .. ("1"):rep(5000), ":3: the line is longer than" },
      { SYMMETRIC, "2 3 1\n", ":2: a matrix of 2 by 3 cannot have a symmetry" },
      { SYMMETRIC, "2 2 2\n2 1 1\n1 2 1\n", ":4: there are entries on both sides" },
      { "coordinate real skew-symmetric", "2 2 1\n1 1 1\n", ":3: a skew-symmetric matrix has zeros" },
      { "coordinate complex hermitian", "2 2 1\n1 1 1 1\n", ":3: a Hermitian matrix has a real diagonal" },
    }) do
      refuses("a.mtx" .. case[3], read, case[1], case[2])
    end
    local CLEAN = "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 1\n"
    for line, word in ipairs({ "Market", "2 2", "1 1" }) do
      local pasted = scratch.write("a.mtx", (CLEAN:gsub(word .. " ", word .. "\u{a0}", 1)))
      assert.error_matches(function() ts.read_mtx(pasted) end, ("a.mtx:%d: .*no%%-break space"):format(line))
    end
    refuses("cannot open", ts.read_mtx, scratch.path("absent.mtx"))
    refuses("a Matrix Market file starts like", ts.read_mtx, scratch.write("empty.mtx", ""))
  end)

  it("counts lines through comments of any length", function()
    for _, length in ipairs({ 4096, 2 ^ 20 - 49, 2 ^ 20 - 48, 2 ^ 20 - 47, 2 ^ 21 }) do
      local body = ("%%%s\r\n1 1 2\r\n1 1 1\r\n1 1 x"):format(("-"):rep(length))
      refuses("a.mtx:5: 'x'", read, "coordinate real general", body)
    end
  end)

  it("reads a long file on all threads, and still finds the first line at fault", function()
    local n, lines = 150000, {}
    for i = 1, n do
      lines[i] = ("%d 1 %d"):format(i, i)
    end
    local function with(count, line, text)
      local kept = lines[line]
      lines[line] = text
      local body = ("%d %d %d\n%s\n"):format(n, n, count, table.concat(lines, "\n"))
      lines[line] = kept
      return read("coordinate integer symmetric", body)
    end
    local y = ts.linalg.matmul(with(n, 9000, "% a note\n\n9000 1 9000\r"), ts.ones(n))
    assert.same({ n * (n + 1) / 2, 0 }, { y[1], ts.norm((y - ts.linspace(1, n, n)):view({ 2, n })) })
    refuses(":120002: 'x'", with, n, 120000, "1 1 x")
    refuses(":120002: there are entries on both sides", with, n, 120000, "1 2 1")
    refuses(":100003: there are more than the 100000", with, 100000, 1, "1 1 1")
  end)

  it("allocates for the entries that are there, and not for those that the header claims", function()
    refuses("ends after 1 of its", read, "coordinate real general", "2000000000 2000000000 4000000000000000\n1 1 1\n")
    refuses("ends after 1 of its", read, "array real general", "2000000000 2000000000\n1\n")
    refuses(":2: 2000000000 rows or columns are too many", read, "coordinate real general", "2000000000 5 1\n1 1 1\n")
  end)

  it("gets the lines of a long matrix from ts.write_mtx in order, past empty rows and through a long one", function()
    local rows, columns, values, lines = {}, {}, {}, { "%%MatrixMarket matrix coordinate real general", "" }
    for row = 3, 30000, 3 do
      for column = 1, row == 9000 and 20011 or row % 5 do
        local k = #rows + 1
        rows[k], columns[k], values[k], lines[k + 2] = row, column, k + 0.5, ("%d %d %d.5"):format(row, column, k)
      end
    end
    lines[2] = "30007 30007 " .. #rows
    ts.write_mtx(scratch.path("long.mtx"), ts.sparse(rows, columns, values, 30007))
    local file <close> = assert(io.open(scratch.path("long.mtx")))
    assert.is_true(table.concat(lines, "\n") .. "\n" == file:read("a"))
  end)

  it("reads back every bit of what ts.write_mtx wrote #ranks", function()
    local path = scratch.path("written.mtx")
    for _, dtype in ipairs({ "f64", "c128" }) do
      local dense = support.patchwork(31, 17, 1, dtype) * ts.exp(50 * ts.randn({ 31, 17 }, { seed = 2 }))
      ts.write_mtx(path, ts.sparse(dense, { distributed = true }))
      assert.equal(0, ts.ne(dense, ts.read_mtx(path):toarray()):sum())
      ts.write_mtx(path, dense)
      assert.equal(0, ts.ne(dense, ts.read_mtx(path, { distributed = true }):toarray()):sum())
    end
  end)
end)
