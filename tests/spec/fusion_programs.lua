-- Random programs of expressions, views and writes, each run on arrays and on plain Lua lists.
-- A model is a view of a list: element i is cells[first + (i - 1) * step].
local ts = require("tessera")

local N = 33000 -- enough for an expression to be left pending

local function values_of(model)
  local values, cells, first, step = {}, model.cells, model.first - model.step, model.step
  for i = 1, N do
    values[i] = cells[first + i * step]
  end
  return values
end

local function tame(x, minimum, maximum)
  return minimum(maximum(x, -9.0), 9.0)
end

-- Each is exact in both worlds, and bounded, so that no program reaches NaN.
local function operations(abs, minimum, maximum, if_less)
  return {
    function(x, y) return (x + y) / 2 end,
    function(x, y) return x * 0.25 - y * 0.75 end,
    function(x, y) return tame(x * y + x, minimum, maximum) end,
    function(x, y) return x / (1 + abs(y)) end,
    function(x, y) return if_less(x, y, -x, y) end,
    function(x) return 0.5 - x end,
  }
end

local on_numbers = operations(math.abs, math.min, math.max, function(x, y, a, b) return x < y and a or b end)
local on_arrays = operations(ts.abs, ts.minimum, ts.maximum, function(x, y, a, b)
  return ts.where(ts.lt(x, y), a, b)
end)

local function expression(x, y)
  local choice = math.random(#on_arrays)
  local cells, ys, operation = values_of(x), values_of(y), on_numbers[choice]
  for i = 1, N do
    cells[i] = operation(cells[i], ys[i])
  end
  return { array = on_arrays[choice](x.array, y.array), cells = cells, first = 1, step = 1 }
end

local function assign(target, values)
  for i = 1, N do
    target.cells[target.first + (i - 1) * target.step] = values[i]
  end
end

local function verify(variable)
  local actual = variable.array:totable()
  for i, expected in ipairs(values_of(variable)) do
    if actual[i] ~= expected then error(("element %d is %a, not %a"):format(i, actual[i], expected)) end
  end
end

-- Each takes two variables and the parent of the shifted views, and may return a new variable.
local statements = {
  expression,
  expression,
  function(x, y) return expression(expression(x, y), x) end,
  function(x, y)
    for _ = 1, 9 do
      x = expression(x, y)
    end
    return x
  end,
  function(_, _, parent)
    local first = math.random(3)
    return { array = parent.array:view({ first, first + N - 1 }), cells = parent.cells, first = first, step = 1 }
  end,
  function(x)
    return { array = x.array:view({ N, 1, -1 }), cells = x.cells, first = x.first + (N - 1) * x.step, step = -x.step }
  end,
  function(x)
    local i, value = math.random(N), math.random()
    x.array[i], x.cells[x.first + (i - 1) * x.step] = value, value
  end,
  function(x, y)
    assign(x, values_of(y))
    x.array:assign(y.array)
  end,
  function(x, y) -- the source is dropped
    local source = expression(x, y)
    local function give_away()
      local array = source.array
      source.array = nil
      return array
    end
    assign(x, source.cells)
    x.array:assign(give_away())
  end,
  function(x, y) -- the source is kept
    local source = expression(y, x)
    assign(x, source.cells)
    x.array:assign(source.array)
    return source
  end,
  function(x, y) -- a pass, then a write to what it read
    local made, i = expression(x, y), math.random(N)
    assert(made.array:max() == math.max(table.unpack(made.cells)), "max differs")
    y.array[i], y.cells[y.first + (i - 1) * y.step] = 0.5, 0.5
    return made
  end,
  function(x)
    local top, where = -math.huge, nil
    for i, value in ipairs(values_of(x)) do
      if value > top then
        top, where = value, i
      end
    end
    assert(x.array:argmax() == where, "argmax differs")
  end,
  function() collectgarbage() end,
  verify,
}

local function random_variable(count)
  local array = ts.rand(count, { seed = math.random(1 << 30) })
  return { array = array, cells = array:totable(), first = 1, step = 1 }
end

-- Raises at the first difference. Returns the number of arrays compared at the end.
return function(seed, length)
  math.randomseed(seed)
  local parent, variables = random_variable(N + 2), {}
  for position = 1, 5 do
    variables[position] = random_variable(N)
  end
  for _ = 1, length do
    local statement = statements[math.random(#statements)]
    local made = statement(variables[math.random(#variables)], variables[math.random(#variables)], parent)
    if type(made) == "table" then
      local replaced = math.random(#variables)
      if math.random(2) == 1 then verify(variables[replaced]) end
      variables[replaced] = made
    end
  end
  for _, variable in ipairs(variables) do
    verify(variable)
  end
  return #variables
end
