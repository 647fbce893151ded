-- Values that a function may not expect. Each is Lua source, which is also its label.
local calls = require("calls")
local ts = require("tessera")

local awkward = {}

local function lines(text)
  local list = {}
  for source in text:gmatch("[^;\n]+") do
    list[#list + 1] = source:match("^%s*(.-)%s*$")
  end
  return list
end

awkward.values = lines([[
nil; true; false; 0; 1; -1; 2; 3; 9; 0.5; 1e-320; nan; inf; -inf; 1e308; 1 << 31; 1 << 40; 1 << 61; max; min
""; "x"; "3"; "a\0b"; "%s%n\xff"; ("long"):rep(2000)
{}; { {} }; { 0 }; { -1 }; { nan }; { inf }; { "x" }; { true }; { 0, 0 }; { 3, 0 }; { 2, 1 }; { 1, 1 }; { 1, 2, 0 }
{ nan, nan }; { -inf, inf }; { -1e308, 1e308 }; { 0, 1e-320 }; { min, max }; { max, max }
{ 1, 2, min }; { 1, max, max }
{ 1 << 40 }; { 1 << 32, 1 << 32 }; { 0, max, max }; { 1, 1, 1, 1, 1, 1, 1, 1, 1 }; { 1, nil, 3 }; { { 1, 2 }, { 3 } }
{ { min, max } }; { { "x", {} } }; { x = 1 }; { x = {} }; { [print] = 1 }; cycle(); nested(1000); lying(max); lying(-1)
setmetatable({}, { __index = refuse, __len = refuse, __pairs = refuse, __tostring = refuse })
print; error; function() end; function() return nan end; function(...) return ... end; coroutine.yield
coroutine.create(print); closed(io.tmpfile())
ts.zeros(0); ts.zeros({ 0, 0 }); ts.zeros({ 0, 2 }); ts.zeros({ 2, 0 }); ts.zeros({ 0, 1 << 40 }); ts.ones(1)
ts.ones({ 1, 1 }); ts.ones({ 3, 2 }); ts.ones({ 2, 3 }); ts.ones({ 2, 1, 2, 1, 2, 1, 2, 1 }); ts.complex(1, nan)
ts.full(2, nan); ts.full({ 2, 2 }, nan); ts.full(2, max, { dtype = "i64" }); ts.ones(2, { dtype = "bool" })
ts.ones(40000) + 1; orphan(ts.eye(2)); ts.ones({ 2, 2 }, { halo = 1 }); ts.ones(2, { distributed = true })
ts.input(ts.ones(2)); ts.stream(); ts.frame({ x = {}, y = {}, value = {} }); ts.frame({ x = { nan }, y = { "a" } })
ts.sparse({}, {}, {}, { 2, 2 }); ts.sparse({}, {}, {}, { 0, 0 }); ts.sparse({ 1, 2 }, { 1, 2 }, { 1e308, 1e-320 })
ts.tile.from(ts.eye(2)); ts.linalg.lu(ts.eye(2)); ts.linalg.qr(ts.eye(2)); ts.amr.euler(); escaped_task()
closed(object("solver.solve")); closed(object("netcdf.read")); closed(object("snapshots.append"))]])

-- These keep the shape of the array `a`, and so pass the first checks.
awkward.likenesses = lines([[
a * nan; a * 0 + inf; a * 0; -a; a * 1e308; a * 1e-320; orphan(a); reversed(a); a:transpose(); a
a:astype("f32"); a:astype("f16"); a:astype("c64"); a:astype("c128"); a:astype("i32"); a:astype("u8"); ts.ne(a, 0)
ts.full(a.shape, max, { dtype = "i64" }); ts.full(a.shape, min, { dtype = "i64" })
ts.ones(a.shape, { halo = 2 }); ts.ones(a.shape, { distributed = true })]])

local words = setmetatable({ ts = ts, nan = 0 / 0, inf = math.huge, max = math.maxinteger, min = math.mininteger },
  { __index = _G })

function words.refuse() error("refused", 0) end

function words.cycle()
  local list = {}
  list[1], list.x = list, list
  return list
end

function words.nested(depth) return depth == 0 and 1 or { words.nested(depth - 1) } end

function words.lying(length) return setmetatable({ 1 }, { __len = function() return length end }) end

function words.object(method) return calls.example(method).arguments[1] end

function words.closed(object)
  object:close()
  return object
end

function words.escaped_task()
  return ts.tasks(function(spawn) return spawn(ts.blas.potrf, ts.eye(2)) end)
end

function words.reversed(a) return a:view({ a.shape[1], 1, -1 }) end

-- A strided view with the values of `a`, whose parent has been collected.
function words.orphan(a)
  local shape = { 2 * a.shape[1], table.unpack(a.shape, 2) }
  local view = ts.zeros(shape, { dtype = a.dtype }):view({ 1, shape[1], 2 })
  view:assign(a)
  collectgarbage()
  return view
end

local makers = {}

-- Raises where `a` has no such likeness.
function awkward.make(source, a)
  makers[source] = makers[source] or assert(load("local a = ... return " .. source, "=awkward", "t", words))
  return (makers[source](a))
end

return awkward
