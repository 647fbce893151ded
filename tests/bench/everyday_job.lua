-- Times the cases of everyday_cases.lua in turn with their peer, and prints a line of fields for each and each size.
local ts = require("tessera")
package.path = "tests/bench/?.lua;" .. package.path
local harness = require("harness")
local inputs_of = require("everyday_inputs")

local options = ts.params({ python = "python3", match = "", vectorised = false })
local SECONDS, SMALL = 0.03, 1009 -- each side spends that time on a case, in at least three rounds

-- A sum that depends on the values and on their order.
local function checksum(result)
  if getmetatable(result) == "frame" then
    local total = 0
    for _, column in pairs(result) do
      total = total + (type(column) == "table" and 0 or checksum(column))
    end
    return total
  end
  local function weights(count) return ts.linspace(0, count - 1, count) % 7 + 1 end
  if type(result) == "boolean" then return result and 1 or 0 end
  if type(result) == "table" and not result.nnz then result = ts.array(result) end
  if type(result) == "number" or #result.shape == 0 then return ts.abs(result) end
  if result.nnz then result = ts.linalg.matmul(result, weights(result.shape[2])) end
  local values = ts.abs(result:take(ts.ones({ like = result, dtype = "bool" })):astype("c128"))
  return ts.dot(ts.where(ts.isnan(values), 0, values), weights(#values))
end

local function best_time(work)
  local function timed(calls, rounds)
    return (harness.best_time(rounds, function()
      for _ = 1, calls do
        work()
      end
    end))
  end
  local calls, first = 1, timed(1, 1)
  while first < SECONDS / 20 do
    calls = 4 * calls
    first = timed(calls, 1)
  end
  return math.min(first, timed(calls, math.max(2, SECONDS // first))) / calls
end

-- A large result of arithmetic is pending until it is read, or a view of it is made.
local function compile(code, inputs)
  local work = assert(load("return " .. code, code, "t", inputs))
  local result = work()
  if getmetatable(result) ~= "array" or #result.shape == 0 or #result == 0 then return work, result end
  return assert(load(("return (%s)[1]"):format(code), code, "t", inputs)), result
end

local folder = harness.lines("mktemp", "-d")[1]
harness.lines("mkfifo", folder .. "/answers")
local command = "%s tests/bench/peers/everyday.py %s %g > %s/answers"
local quoted = harness.quote(folder)
local peer = assert(io.popen(command:format(harness.quote(options.python), quoted, SECONDS, quoted), "w"))
local answers = assert(io.open(folder .. "/answers"))

local function ask(n, code)
  peer:write(n, " ", code, "\n"):flush()
  return harness.fields(assert(answers:read(), "the peer failed: " .. code))
end

local function compare(case, inputs, differs)
  local work, result = compile(case[1], inputs)
  local seconds = best_time(work)
  local theirs = ask(inputs.n, case[2])
  local agrees = differs or math.abs(checksum(result) - theirs.checksum) <= 1e-4 * theirs.checksum
  assert(agrees, ("the results differ at n = %d: %s"):format(inputs.n, case[1]))
  return seconds, theirs.seconds
end

local function is_chosen(group, case)
  if options.vectorised and not group.vectorised then return false end
  for text in (options.match .. ";"):gmatch("(.-);") do
    if group.name == text or case[1]:find(text, 1, true) then return true end
  end
end

local function run_group(index, group)
  for size, n in ipairs({ group.small or SMALL, group.usual, 10 * group.usual + 1 }) do
    local inputs = inputs_of(n, folder)
    for position, case in ipairs(group) do
      if is_chosen(group, case) then
        local seconds, theirs = compare(case, inputs, group.differs or case.differs)
        print(("group=%d case=%d size=%d seconds=%g peer=%g"):format(index, position, size, seconds, theirs))
      end
    end
  end
end

local succeeded, problem = pcall(function()
  ask(SMALL, "a") -- so that nothing is timed beside the peer's imports
  for index, group in ipairs(require("everyday_cases")) do
    run_group(index, group)
  end
  if options.match == "" and not options.vectorised then
    print(("seconds=%g peer=%g"):format(compare(require("everyday_cases").fused, inputs_of(20000000, folder))))
  end
end)
peer:close()
harness.lines("rm", "-r", folder)
assert(succeeded, problem)
