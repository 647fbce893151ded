-- Plain Lua lists every element that each iteration uses. A launch that runs must have had no race
-- and no index out of range.
local ts = require("tessera")

local random = math.random
local LENGTH = 60

local KERNELS = {
  ["tests of the index"] = function(i, j, v, c)
    if i == c[1] then
      v[c[2] + c[3] * j + 9] = 1
    elseif c[4] - j == 0 then
      v[c[5] * i + c[6] + 20] = v[c[2] + 9]
    else
      v[c[7] * i + c[8] * j + 20] = 1
    end
  end,
  ["a running counter"] = function(i, j, v, c)
    local k = c[1] * c[2] * i + c[3] * j + 20
    for _ = c[4], c[5] do
      k = k + c[6]
      v[k] = 1
      k = k - c[7]
    end
  end,
  ["rounded ratios"] = function(i, j, v, c)
    local m = c[1] * 2 + 1
    v[c[2] * math.floor((i + c[3]) / m) + c[4] * ((i + c[3]) % m) + c[5] * math.ceil((i + c[6]) / m) + 7 * j + 9] = 1
  end,
}

local function is_sound(kernel, range, c)
  local writers, users, sound, iteration = {}, {}, true, 0
  local function use(k, writes)
    local rival = writes and users[k] or writers[k]
    sound = sound and k >= 1 and k <= LENGTH and (rival or iteration) == iteration
    users[k], writers[k] = users[k] or iteration, writers[k] or writes and iteration or nil
    return 0
  end
  local v = setmetatable(
    {},
    { __index = function(_, k) return use(k) end, __newindex = function(_, k) use(k, true) end }
  )
  for j = 1, range[2] do
    for i = range[1][1], range[1][2], range[1][3] do
      iteration = iteration + 1
      kernel(i, j, v, c)
    end
  end
  return sound
end

describe("a launch never passes a race or a stray index, with", function()
  for name, kernel in pairs(KERNELS) do
    it(name, function()
      math.randomseed(1)
      local v, accepted, unsound = ts.zeros(LENGTH), 0, 0
      for trial = 1, 600 do
        local c, first, step = {}, random(-1, 3), ({ 1, 1, -1, 2 })[random(4)]
        for k = 1, 8 do
          c[k] = random(-2, 4)
        end
        local range = { { first, first + random(1, 4) * step, step }, random(2) }
        local sound, ran = is_sound(kernel, range, c), pcall(ts.parallel_for, range, kernel, v, c)
        assert(sound or not ran, "trial " .. trial)
        accepted, unsound = accepted + (ran and 1 or 0), unsound + (sound and 0 or 1)
      end
      assert.is_true(accepted > 50 and unsound > 50)
    end)
  end
end)
