local frame = require("tessera.frame")
local scratch = require("scratch")
local ts = require("tessera")

local function read(text, options)
  return ts.read_csv(scratch.write("data.csv", text), options)
end

local function columns(text, options)
  return scratch.columns(read(text, options))
end

local function first(text, options)
  return columns(text, options)[1][2]
end

local function refuses(text, options, ...)
  local ok, message = pcall(read, text, options)
  assert.is_false(ok)
  for _, part in ipairs({ ... }) do
    assert.matches(part, message, 1, true)
  end
end

describe("read_csv", function()
  it("takes dates, times and words for text, but not words for infinity or a missing value", function()
    for _, cell in ipairs({ "2020-03-01", "1/2", "12:30", "site", "Index", "nine" }) do
      assert.same({ cell, cell }, read(("x,y\n%s,1\n%s,2\n"):format(cell, cell)).x)
    end
    local values = read("x,y\n1,1\nInf ,2\nMissing,3\nNULL,4\n", { header = true }).x
    assert.same({ 1, math.huge, 2 }, { values[1], values[2], ts.isnan(values):sum() })
  end)

  it("does not take first rows that end in blank cells for titles", function()
    for _, options in ipairs({ {}, { header = false }, { names = { "site", "x", "y" } } }) do
      assert.same({ "a", "b", "c" }, first("a,1,\nb,2,\nc,3,4\n", options))
      assert.same({ "a", "b", "c" }, first("a,1,\n#note\nb,2,3\nc,3,4\n", options))
    end
    assert.same({ "a", "b" }, read("# site,x,y\na,1,\nb,2,3\n").site)
    assert.same({ "a", "c" }, first("a,b,\nc,d,e\n", { header = false }))
    assert.same({ "a", "b" }, first("Survey,,\n,,\na,1,2\nb,3,4\n", { header = false }))
    assert.same({ "b", "c" }, first("#version,2,\nb,2,3\nc,5,6\n"))
    refuses("Year,2020,\n\nb,1,2\nc,3,4\n", nil, "the header on line 1 has 2")
    assert.same({ 1, 4 }, first("Survey,2020,\n1,2,3\n4,5,6\n", { header = false }))
    refuses("site,x,\na,1,\nb,2,\nc,3,note\n", nil, "line 4 has 3 fields, but the header on line 1 has 2")
  end)

  it("does not take the first row for the units when they are all blank, or below a blank line", function()
    assert.same({ 1, 3 }, first("a,b\n,\n1,2\n3,4\n", { units = true }))
    assert.same({ 1, 3 }, first("a,b\n# note\n,\n1,2\n3,4\n", { units = true }))
    assert.same({ 1, 3 }, first("a,b\n\n,\n1,2\n3,4\n", { units = true }))
    assert.same({ 1, 3 }, first("a\n\n1\n3\n", { units = true }))
    assert.same({ a = "m", b = "s" }, frame.meta(read("a,b\n\nm,s\n1,2\n", { units = true })).units)
    assert.same({ 1, 3 }, read("Survey,May\n\na,b\nm,s\n1,2\n3,4\n", { units = true }).a:totable())
  end)

  it("does not make a column text for the sake of a code that is listed as missing", function()
    assert.same({ "NaN", 3 }, first("x,y\n-99999999999999999999,1\n3,2\n", { missing = -1e20 }))
    assert.same({ "NaN", 3 }, first("x,y\n099,1\n3,2\n", { missing = "099" }))
  end)

  it("reads a column of decimal commas with grouping, whole numbers and codes for missing values", function()
    local values = read("x;y\n1,5;1\n-1.234,25;2\n7;3\n 1 000,5;4\n,5;5\n-999,0;6\n", { missing = { "-999" } }).x
    assert.same({ 1.5, -1234.25, 7, 1000.5, 0.5 }, values:view({ 1, 5 }):totable())
    assert.is_true(ts.isnan(values[6]))
  end)

  teardown(scratch.remove)

  local clean = { { "x", { 1.5, -2, 30 } }, { "y", { 10, "NaN", 0.25 } }, { "site", { "a", "b c", "d" } } }
  local body = "1.5,10,a\n-2,NA,b c\n30,0.25,d\n"
  local forms = {
    { "a clean file", "x,y,site\n" .. body },
    { "a byte-order mark", "\u{feff}x,y,site\n" .. body },
    { "CRLF", (("x,y,site\n" .. body):gsub("\n", "\r\n")) },
    { "CR", (("x,y,site\n" .. body):gsub("\n", "\r")) },
    { "no last line end", "x,y,site\n" .. body:sub(1, -2) },
    { "semicolons and decimal commas", "x;y;site\n1,5;10;a\n-2;;b c\n30;0,25;d\n" },
    { "quoted decimal commas", 'x,y,site\n"1,5",10,a\n-2,,b c\n30,"0,25",d\n' },
    { "tabs", "x\ty\tsite\n1.5\t10\ta\n-2\t\tb c\n30\t0.25\td\n" },
    { "bars", "x|y|site\n1.5|10|a\n-2||b c\n30|0.25|d\n" },
    { "runs of spaces", '   x    y site\n 1.5   10 a  \n  -2\tnan "b c"\n  30 0.25 d\n' },
    { "spaces and decimal commas", 'x y site\n1,5 10 a\n-2 NA "b c"\n30 0,25 d\n' },
    { "a sep= line", "sep=:\nx:y:site\n1.5:10:a\n-2::b c\n30:0.25:d\n" },
    { "quotes everywhere", '"x","y","site"\n"1.5","10","a"\n"-2","","b c"\n"30","0.25","d"\n' },
    { "one quoted column", 'x,y,site\n"1.5",10,a\n"-2",,b c\n"30",0.25,d\n' },
    { "padding", ' x , y ,site\n 1.5\u{a0}, 10 , a \n-2 , , "b c" \n30,\t0.25,d\n' },
    { "R's row column", '"","x","y","site"\n"1",1.5,10,"a"\n"2",-2,NA,"b c"\n"3",30,0.25,"d"\n' },
    { "R's write.table", '"x" "y" "site"\n"1" 1.5 10 "a"\n"2" -2 NA "b c"\n"3" 30 0.25 "d"\n' },
    { "pandas' index", ",x,y,site\n0,1.5,10,a\n1,-2,,b c\n2,30,0.25,d\n" },
    { "empty rows", "\n,,\nx,y,site\n\n1.5,10,a\n,,\n  \n-2,NA,b c\n,,,,\n30,0.25,d\n\n" },
    { "trailing separators", (("x,y,site\n" .. body):gsub("\n", ",\n")) },
    { "trailing separators on the rows alone", "x,y,site\n" .. body:gsub("\n", ",,\n") },
    { "an empty first column", ",x,y,site\n,1.5,10,a\n,-2,NA,b c\n,30,0.25,d\n" },
    { "comments", '# a, "b, c\n#note\nx,y,site\n1.5,10,a\n# 9,9,z\n#skip\n-2,NA,b c\n30,0.25,d\n# end\n' },
    { "a commented header", "# made by hand\n# x,y,site\n" .. body },
    { "a header that starts with #", "#x,y,site\n" .. body },
    { "titles", '"Wind" survey\nJanuary, 2020\nx,y,site\n' .. body },
    { "padded titles", "Survey,,\nYear,2020,\n,,\nx,y,site\n" .. body },
    { "a title as wide as the table", "Wind, sea, land\n\nx,y,site\n" .. body },
    { "an underlined header", "x,y,site\n-,--,----\n" .. body },
    { "other spellings of numbers", "x,y,site\n+15E-1,1.0D+01,a\n\u{2212}2,null,b c\n30.,.25,d\n" },
  }
  for _, form in ipairs(forms) do
    it("reads " .. form[1], function() assert.same(clean, columns(form[2])) end)
  end

  it("gives f64 arrays and lists, with the source and each row's line", function()
    local d = read('title\r\n\r\nx,note\r\n1,"two\r\nlines ""quoted"""\r\n\r\n2,5" nail\r\n')
    assert.equal("f64", d.x.dtype)
    assert.same({ 'two\r\nlines "quoted"', '5" nail' }, d.note)
    assert.equal(scratch.path("data.csv"), frame.meta(d).source)
    assert.same({ 4, 7 }, frame.meta(d).lines:totable())
  end)

  it("names the columns of a file with no header", function()
    assert.same({ { "column1", { 1, 3 } }, { "column2", { 2, 4 } } }, columns("1,2\n3,4\n"))
    assert.same({ "a", "b" }, read("a,2\nb,4\n").column1)
    assert.same({ { "u", { 1 } }, { "v", { 2 } } }, columns("1 2\n", { names = { "u", "v" } }))
    assert.same({ "a", "c" }, first("a,b\nc,d\n", { header = false }))
  end)

  it("takes numbers for names where they head the columns", function()
    assert.same({ "depth", "10", "20" }, ts.names(read("depth,10,20\n1,2,3\n")))
    assert.same({ "land", "2019", "2020" }, ts.names(read("land,2019,2020\nChad,2.5,3\n")))
    assert.same({ "1", "2" }, ts.names(read("1,2\n3,4\n", { header = true })))
  end)

  it("reads one column, only text, or only a header", function()
    assert.same({ { "wind speed", { 1, 2 } } }, columns("wind speed\n1\n2\n"))
    assert.same({ { "x", { 1.5, 2.25 } } }, columns("x\n1,5\n2,25\n"))
    assert.same({ { "name", { "Ann Lee", "Bo Ek" } } }, columns("name\nAnn Lee\nBo Ek\n"))
    assert.same({ { "a", { "x y" } }, { "b", { "z" } } }, columns("a,b\nx y,z\n"))
    assert.same({ { "a", {} }, { "b", {} } }, columns("a,b\n"))
  end)

  it("keeps row names that do more than count, and rows that start with #", function()
    assert.same({ "column1", { 4, 9 } }, columns(",x\n4,1\n9,2\n")[1])
    assert.same({ "#ff0000", "#00ff00" }, first("colour,n\n#ff0000,1\n#00ff00,2\n"))
    assert.same({ 1, "NaN" }, first("x,y\n1,2\n#N/A,3\n"))
  end)

  it("reads the words for a missing number in any case, and those listed", function()
    for _, word in ipairs({ "", "NA", "n/A", "nan", "NULL", "None", "#N/A", "-", "." }) do
      assert.same({ 1, "NaN" }, first(("x,y\n1,1\n%s,2\n"):format(word)), word)
    end
    assert.same({ "NaN", "NaN", 3 }, first("x\n-999.0\nlost\n3\n", { missing = { -999, "lost" } }))
    assert.same({ "NaN", 2.5 }, first("x;y\n-9,5;1\n2,5;2\n", { missing = -9.5 }))
    assert.same({ "NA", "ZA", "BW" }, first("country\nNA\nZA\nBW\n"))
  end)

  it("keeps every digit of an identifier", function()
    assert.same({ "007", "12" }, first("id,x\n007,1\n12,2\n"))
    assert.same({ "12345678901234567890", "1" }, first("id,x\n12345678901234567890,1\n1,2\n"))
    assert.same({ "9007199254740993" }, first("id,x\n9007199254740993,1\n"))
    assert.same({ 7, 12 }, first("id,x\n007,1\n12,2\n", { types = { id = "number" } }))
    assert.same({ "1.50", "2" }, first("id,x\n1.50,1\n2,2\n", { types = { id = "text" } }))
  end)

  it("reads grouped thousands only where the file or an option settles them", function()
    refuses('x,y\n"1,234",1\n5,2\n', nil, "line 2, column 'x': '1,234' is ambiguous", "decimal =")
    refuses('x,y\n"1,234",1.5\n', nil, "ambiguous")
    refuses("x;y\n1.234;1\n", nil, "ambiguous")
    refuses("x;y\n1,234;1\n", nil, "ambiguous")
    refuses("x;y\n1.5;1\n2,5;1\n3.5;1\n", nil, "line 3", "decimal mark")
    assert.same({ 1234 }, first('x,y\n"1,234",1\n', { decimal = "." }))
    assert.same({ 1.234 }, first('x,y\n"1,234",1\n', { decimal = "," }))
    assert.same({ 1.234 }, first("x;y\n1,234;0,5\n"))
    assert.same({ 1234, 5678.5 }, first('x,y\n"1,234",1\n"5,678.5",2\n'))
    assert.same({ 1234, 5678.5 }, first("x;y\n1.234;1\n5.678,5;2\n"))
    assert.same({ 1234567.5 }, first("x;y\n1 234\u{202f}567,5;1\n"))
  end)

  it("refuses text among numbers, and each remedy works", function()
    local text = "x,y\n1,5\n2,6\n3,oops\n"
    refuses(text, nil, "csv_read_spec.lua:", "data.csv, line 4, column 'y': 'oops'", "types", "missing", "columns")
    assert.same({ "5", "6", "oops" }, read(text, { types = { y = "text" } }).y)
    assert.same({ 5, 6, "NaN" }, scratch.list(read(text, { missing = { "oops" } }).y))
    assert.same({ { "x", { 1, 2, 3 } } }, columns(text, { columns = { "x" } }))
    refuses("1,x,3\n4,5,6\n7,8,9\n", nil, "line 1, column 'column2'")
    refuses("x\n1\n2\n1e999\n", nil, "line 4")
    refuses("x\n1\n2\n0x10\n", nil, "line 4")
  end)

  it("takes a row of units on request", function()
    local text = "lon,wind\ndegrees_east,m/s\n1,2\n3,4\n"
    refuses(text, nil, "line 2", "units = true")
    assert.same({ lon = "degrees_east", wind = "m/s" }, frame.meta(read(text, { units = true })).units)
  end)

  it("refuses ragged rows, and never takes data for a title", function()
    refuses("a,b,c\n1,2,3\n4,5\n", nil, "line 3 has 2 fields, but the header on line 1 has 3")
    refuses("a,b\n1,2\n3,4,5\n", nil, "line 3 has 3 fields")
    refuses("a,b\n1,2,3\n4,5,6\n", nil, "line 2 has 3 fields")
    refuses("a,b,c\n1,2\n3,4\n", nil, "line 2 has 2 fields")
    refuses("a,b\nx,y,z\nu,v,w\n", nil, "line 2 has 3 fields")
    refuses("1,2\n3,4,5\n6,7,8\n", nil, "line 2 has 3 fields")
    refuses("a,b\n" .. ("1,2\n"):rep(1000) .. "3", nil, "line 1002 has 1 field,")
  end)

  it("skips lines and stops early on request", function()
    assert.same({ { "x", { 1 } }, { "y", { 2 } } }, columns("5,6\nx,y\n1,2\nEnd\n", { skip = 1, rows = 1 }))
    assert.same({ "y", "x" }, ts.names(read("x:y\n1:2\n", { separator = ":", columns = { "y", "x" } })))
  end)

  it("refuses a row of totals", function()
    refuses("site,n\na,1\nb,2\nTotal,3\n", nil, "totals", "rows = 2")
    assert.equal(3, #read("site,n\na,1\nb,2\nTotal,3\n", { rows = 3 }))
    assert.equal(3, #read("firm,n\nShell,1\nBP,2\nTotal,7\n"))
  end)

  it("refuses names that clash", function()
    refuses("x,y,x\n1,2,3\n", nil, "columns 1 and 3 are both named 'x'")
    assert.same({ { "y", { 2 } } }, columns("x,y,x\n1,2,3\n", { columns = { "y" } }))
    assert.equal(3, read("x,y,x\n1,2,3\n", { names = { "a", "b", "c" } }).c[1])
  end)

  it("names what is wrong with a file", function()
    refuses("", nil, "is empty")
    refuses('""\n', nil, "has no column with a name or a value")
    refuses("\xff\xfex\0,\0y\0", nil, "UTF-16")
    refuses('a,b\n1,"open\n2,x\n', nil, "line 2: field 2 opens a quote")
    refuses('a,b\n1,x\n2,"y"z\n', nil, "line 3: field 2 opens a quote")
    refuses((","):rep(1 << 21) .. "x", { separator = "," }, "more than 1048576 fields")
    assert.error_matches(function() ts.read_csv(scratch.path("absent.csv")) end, "absent.csv': No such file")
    assert.error_matches(function() ts.read_csv(scratch.path("")) end, "Is a directory")
  end)

  it("names what is wrong with an option", function()
    refuses("x\n1\n", { colums = {} }, "did you mean 'columns'")
    refuses("x,y\n1,2\n", { columns = { "z" } }, "no column 'z'; its columns are x, y")
    refuses("x,y\n1,2\n", { columns = { "x", "x" } }, "twice")
    refuses("x,y\n1,2\n", { types = { x = "txt" } }, "did you mean 'text'")
    refuses("x,y\n1,2\n", { names = { "a" } }, "has 2 columns")
    refuses("x\n1\n", { separator = '"' }, "separator")
    refuses("x\n1\n", { skip = -1 }, "at least 0")
    refuses("x\n1\n", { skip = math.maxinteger }, "is empty")
    assert.error_matches(function() ts.read_csv("a\0b") end, "zero byte")
  end)

  it("reads a pipe", function()
    local command = scratch.command("local d = ts.read_csv('/dev/stdin') print(#d, d.column1[#d])")
    assert.equal("50000\t50000.0\n", (scratch.run("seq 50000 | %s", command)))
  end)

  it("gives a frame or an error for any bytes", function()
    math.randomseed(1)
    local pieces = { ",", ",", ";", "\t", " ", '"', "\n", "\n", "\r", "#", "1", "2.5", "1,234", "a", "NA", "'", "-" }
    local frames = 0
    for _ = 1, 2000 do
      local text = {}
      for i = 1, math.random(12) do
        text[i] = pieces[math.random(#pieces)]
      end
      local ok, result = pcall(read, table.concat(text))
      if not ok then assert.matches("read_csv: .*data.csv", result) end
      frames = frames + (ok and 1 or 0)
    end
    assert.is_true(frames > 500)
  end)

  it("reads the Meuse soil samples", function()
    local folder = os.getenv("TESSERA_TEST_DATA")
    if not folder then return pending("TESSERA_TEST_DATA is unset") end
    local d = ts.read_csv(folder .. "/geo/meuse.csv")
    assert.same({ 155, 14, 1022, "Ah" }, { #d, #ts.names(d), d.zinc[1], d.landuse[1] })
    assert.same({ "NaN", "NaN" }, { table.unpack(scratch.list(d.om), 42, 43) })
  end)
end)
