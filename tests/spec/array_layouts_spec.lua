-- Work on views of every kind, against the elements that plain indexing gives.
local ts = require("tessera")

local DTYPES = { "u8", "f16", "f32", "f64", "c128" } -- one of each size

-- Short and long axes on either side of a vector, a strip and a block.
local SHAPES = { { 700 }, { 3, 450 }, { 450, 3 }, { 37, 70 }, { 300, 9 },
  { 2, 2, 300 }, { 17, 5, 33 }, { 4, 9, 2, 18 } }

local function elements(a, list)
  list = list or {}
  local rank = #a.shape
  for k = 1, a.shape[rank] do
    if rank == 1 then
      list[#list + 1] = a[k]
    else
      local slices = {}
      for axis = 1, rank - 1 do
        slices[axis] = {}
      end
      slices[rank] = k
      elements(a:view(table.unpack(slices)), list)
    end
  end
  return list
end

local function assert_elements(expected, a, case)
  local actual = elements(a)
  assert.equal(#expected, #actual, case)
  for i, x in ipairs(expected) do
    if x ~= actual[i] then error(("%s: element %d is %s, not %s"):format(case, i, actual[i], x), 2) end
  end
end

local function numbers(shape, dtype)
  local whole = ts.floor(ts.rand(shape, { seed = math.random(1e6) }) * 100)
  return dtype == "c128" and ts.complex(whole, whole + 1) or whole:astype(dtype)
end

-- A view of the shape, with random steps and margins, and the array that holds it.
local function random_view(shape, dtype)
  local transposed, outer, slices = #shape > 1 and math.random(2) == 1, {}, {}
  for axis, extent in ipairs(shape) do
    local k = transposed and #shape + 1 - axis or axis
    local step, margin = ({ 1, 1, 1, -1, 2, 3, -5 })[math.random(k == 1 and 7 or 4)], math.random(0, 1)
    local last = margin + 1 + (extent - 1) * math.abs(step)
    outer[k], slices[k] = last + margin, step > 0 and { margin + 1, last, step } or { last, margin + 1, step }
  end
  local parent = numbers(outer, dtype)
  local view = parent:view(table.unpack(slices))
  return transposed and view:transpose() or view, parent
end

local function for_each_view(seed, check)
  math.randomseed(seed)
  for _, dtype in ipairs(DTYPES) do
    for _, shape in ipairs(SHAPES) do
      for _ = 1, 3 do
        check((random_view(shape, dtype)), ("%s %s"):format(dtype, table.concat(shape, " x ")))
      end
    end
  end
end

describe("a view of any layout", function()
  it("is copied, converted and read in expressions", function()
    for_each_view(1, function(view, case)
      local expected = elements(view)
      assert_elements(expected, view:copy(), case)
      assert_elements(expected, view * 1, case)
      assert_elements(expected, view:astype(view.dtype == "c128" and "c64" or "i32"), case)
    end)
  end)

  it("is assigned to, and leaves the rest of its parent alone", function()
    for_each_view(2, function(source, case)
      for _, dtype in ipairs({ source.dtype, "c64" }) do
        local target, parent = random_view(source.shape, dtype)
        local function rest() return parent:sum() - target:sum() end
        local before = rest()
        local expected = elements(source:astype(dtype))
        assert_elements(expected, target:assign(source), case)
        assert.is_true(ts.eq(target:assign(7), 7):all(), case)
        assert.is_true(ts.eq(target:assign(0), 0):all(), case)
        assert.equal(before, rest(), case)
      end
    end)
  end)

  it("is repeated along any axis", function()
    for_each_view(3, function(view, case)
      local shape, axis, slices = view.shape, math.random(#view.shape), {}
      local inner = 1
      for k = 1, #shape do
        slices[k], inner = k == axis and { 1, 1 } or {}, k < axis and inner * shape[k] or inner
      end
      local expected = elements(view)
      for i = 0, #expected - 1 do
        expected[i + 1] = expected[i - i // inner % shape[axis] * inner + 1]
      end
      local slab, zeros = view:view(table.unpack(slices)), ts.zeros(shape, { dtype = view.dtype })
      assert_elements(expected, zeros + slab, case)
      assert_elements(expected, zeros:assign(slab), case)
    end)
  end)

  it("gives the rows that are taken from it", function()
    for_each_view(4, function(view, case)
      local all, rows, expected = elements(view), {}, {}
      for i = 1, ({ 1, 2, 15, 40 })[math.random(4)] do
        rows[i] = math.random(#view)
      end
      for top = 0, #all - 1, #view do
        for _, row in ipairs(rows) do
          expected[#expected + 1] = all[top + row]
        end
      end
      assert_elements(expected, view:take(rows), case)
    end)
  end)
end)

describe("a large transposed array", function()
  it("is copied across many blocks", function()
    for _, dtype in ipairs(DTYPES) do
      for _, shape in ipairs({ { 1024, 300 }, { 515, 521 }, { 64, 70, 64 }, { 16, 33, 16, 32 }, { 3, 90001 } }) do
        local a = numbers(shape, dtype)
        local copy = a:transpose():copy()
        for _ = 1, 300 do
          local index, x, y = {}, a, copy
          for axis, extent in ipairs(shape) do
            index[axis] = ({ 1, extent, math.random(extent), math.random(extent) })[math.random(4)]
            x = x[index[axis]]
          end
          for axis = #shape, 1, -1 do
            y = y[index[axis]]
          end
          assert.equal(x, y)
        end
        assert.equal(0, ts.ne(copy:transpose():copy(), a):sum())
      end
    end
  end)
end)
