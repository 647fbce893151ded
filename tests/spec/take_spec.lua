local ts = require("tessera")

describe("take, across strips", function()
  local function views(dtype)
    local a = (ts.rand({ 74, 1403 }, { seed = 3 }) * 200):astype("i32"):astype(dtype)
    return { a, a:view({ 2, 74, 2 }), a:view({ 3, 39 }, { 1, 1403, 2 }), a:transpose() }
  end

  it("gives few or many rows of any view", function()
    for _, dtype in ipairs({ "f64", "f32", "u8", "c128" }) do
      for _, a in ipairs(views(dtype)) do
        for _, count in ipairs({ 1, 3, 15, 16, 41 }) do
          local rows = ts.fromfunction(count, function(k) return k * k % #a + 1 end):totable()
          local taken = a:take(rows)
          assert.same({ count, a.shape[2] }, taken.shape)
          for k, row in ipairs(rows) do
            assert.is_true(ts.eq(taken[k], a[row]):all())
          end
        end
      end
    end
  end)

  it("gives the elements of sparse and dense masks", function()
    for _, share in ipairs({ 0.01, 0.5, 0.99, 1 }) do
      local a, expected = ts.rand(3001, { seed = 4 }), {}
      for _, x in ipairs(a:totable()) do
        if x < share then expected[#expected + 1] = x end
      end
      assert.same(expected, a:take(ts.lt(a, share)):totable())
    end
  end)
end)
