-- Random affine reads and writes on views of one array. Brute force over the addresses says which
-- launches hold a conflict.
local ts = require("tessera")
local support = require("kernel_support")

local random = math.random
local SIDE = 16

local function pick(list) return list[random(#list)] end

local function random_axis(extent)
  local step = pick { 1, 1, 1, 2, 3, -1, -2 }
  local low, high = random(extent // 4), extent + 1 - random(extent // 4)
  if random(3) == 1 then low, high = table.unpack(pick { { 1, extent // 2 }, { extent // 2 + 1, extent } }) end
  return step > 0 and { low, high, step } or { high, low, step }
end

-- Returns a function that takes the same view of any SIDE x SIDE matrix.
local function random_view(rank)
  local transposed, flat = random(3) == 1, rank == 1 and random(3) > 1
  local down, across = random_axis(flat and SIDE * SIDE or SIDE), rank == 2 and random_axis(SIDE) or random(SIDE)
  return function(matrix)
    if flat then return matrix:reshape(SIDE * SIDE):view(down) end
    return (transposed and matrix:transpose() or matrix):view(down, across)
  end
end

-- A subscript is c[1] i + c[2] j + c[3] k + c[4], where k counts an inner loop. `loops` holds the three
-- ranges. One that is `like` another has the same slopes, and an offset that is near.
local function random_subscript(loops, extent, like)
  for attempt = 1, math.huge do
    local c, low, high = {}, 0, 0
    for d, loop in ipairs(loops) do
      local slope = pick { 0, 0, 1, 1, 1, -1, 2, -2, 3, 4, 5, 8, 12 }
      c[d] = like and attempt == 1 and like[d] or slope
      low = low + math.min(c[d] * loop[1], c[d] * loop[2])
      high = high + math.max(c[d] * loop[1], c[d] * loop[2])
    end
    if high - low < extent then
      local wanted = like and like[4] + pick { 0, 0, 0, 1, -1, 2 } or random(1 - low, extent - high)
      c[4] = math.max(1 - low, math.min(wanted, extent - high))
      return c
    end
  end
end

local function random_loop()
  local first, step = random(-1, 3), pick { 1, 1, 1, 2, -1 }
  return { first, first + step * random(0, 3), step }
end

-- The first access is a write, the second a read, and the third, if any, another write.
local function random_case(form)
  local case = { loops = { random_loop(), form.launch_rank == 2 and random_loop() or { 0, 0, 1 },
    { 1, form.inner and random(3) or 1, 1 } } }
  local matrix = ts.zeros { SIDE, SIDE }
  for a = 1, form.accesses do
    local model = a > 1 and random(3) > 1 and case[1] or {}
    local access = { view = model.view or random_view(form.rank) }
    for axis, extent in ipairs(access.view(matrix).shape) do
      access[axis] = random_subscript(case.loops, extent, model[axis])
    end
    case[a] = access
  end
  return case
end

-- The kernel's text. Its coefficients are written in if a case is given, and else read from `c`.
local function source(form, case)
  local elements = {}
  for a = 1, form.accesses do
    elements[a] = ("v[%d]"):format(a)
    for axis = 1, form.rank do
      local c = case and case[a][axis] or support.list(4, function(d) return ("c[%d][%d][%d]"):format(a, axis, d) end)
      elements[a] = ("%s[%s * i + %s * j + %s * k + %s]"):format(elements[a], table.unpack(c))
    end
  end
  local body = ("%s = %s + 1000 * i + 10000 * j + 0.5"):format(elements[1], elements[2])
  if elements[3] then body = ("%s %s = -i - 100 * j"):format(body, elements[3]) end
  body = (form.inner and "for k = 1, steps do %s end" or "local k = 1 %s"):format(body)
  return (form.launch_rank == 2 and "return function(i, j, v, c, steps) %s end"
    or "return function(i, v, c, steps) local j = 0 %s end"):format(body)
end

local function numbered() return support.iota(SIDE * SIDE):reshape { SIDE, SIDE } end

-- Calls visit(address, iteration, writes) for every access.
local function each_access(case, visit)
  local addresses, loops = numbered(), case.loops
  for a, access in ipairs(case) do
    for i = loops[1][1], loops[1][2], loops[1][3] do
      for j = loops[2][1], loops[2][2], loops[2][3] do
        for k = 1, loops[3][2] do
          local element = access.view(addresses)
          for _, c in ipairs(access) do
            element = element[c[1] * i + c[2] * j + c[3] * k + c[4]]
          end
          visit(element, i .. " " .. j, a ~= 2)
        end
      end
    end
  end
end

local function has_conflict(case)
  local writer, conflict = {}, false
  each_access(case, function(address, iteration, writes)
    if writes then writer[address] = iteration end
  end)
  each_access(case, function(address, iteration)
    conflict = conflict or (writer[address] or iteration) ~= iteration
  end)
  return conflict
end

local function launch(device, form, case, kernel)
  local matrix = numbered()
  local views = support.list(#case, function(a) return case[a].view(matrix) end)
  local coefficients = support.list(#case, function(a) return { table.unpack(case[a]) } end)
  local range = { table.unpack(case.loops, 1, form.launch_rank) }
  local ok, message = pcall(support.on_device, device, ts.parallel_for, range, kernel, views, coefficients,
    case.loops[3][2])
  return matrix:totable(), not ok and message
end

local FORMS = {
  { launch_rank = 1, rank = 1, accesses = 2 },
  { launch_rank = 1, rank = 1, accesses = 3, inner = true },
  { launch_rank = 2, rank = 1, accesses = 2 },
  { launch_rank = 2, rank = 2, accesses = 2 },
  { launch_rank = 1, rank = 2, accesses = 2, inner = true },
}

local function check_patterns(first, last, written_in)
  local conflicts, safe, accepted = 0, 0, 0
  for seed = first, last do
    math.randomseed(seed)
    local form = FORMS[seed % #FORMS + 1]
    local case = random_case(form)
    form.kernel = form.kernel or load(source(form))()
    local kernel = written_in and load(source(form, case))() or form.kernel
    local context = ("seed %d: %s"):format(seed, source(form, case))
    local expected, failure = launch("interpreter", form, case, kernel)
    assert.is_false(failure, context)
    local actual, refusal = launch(support.compiled, form, case, kernel)
    if refusal then assert.matches("independent", refusal, 1, true, context) end
    assert.same(refusal and numbered():totable() or expected, actual, context)
    if has_conflict(case) then
      assert(refusal, "a conflict was not refused; " .. context)
      conflicts = conflicts + 1
    else
      safe, accepted = safe + 1, accepted + (refusal and 0 or 1)
    end
  end
  -- Neither refusing everything nor drawing no conflicts may pass.
  assert(conflicts > safe / 5 and accepted > safe / 2, ("%d conflicts; %d of %d ran"):format(conflicts, accepted, safe))
end

describe("a launch over overlapping views is refused, or gives the loop's result,", function()
  it("with coefficients that are known at the launch", function() check_patterns(1, 1500, false) end)
  it("with coefficients in the code", function() check_patterns(2001, 2030, true) end)
  it("in many more cases #slow", function()
    check_patterns(10001, support.compiled == "cpu" and 40000 or 13000, false)
    check_patterns(3001, support.compiled == "cpu" and 3300 or 3040, true)
  end)
end)
