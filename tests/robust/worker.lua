-- Usage: tessera-faulty worker.lua CAMPAIGN SEED SHARE FIRST GROUP...
-- Runs a campaign's cases in the current folder, from case FIRST of the first group, and notes each in
-- the file "current" before it starts. See tests/spec/campaign.lua.
assert(faults, "only tessera-faulty caps the memory and the files that these cases may take")

local root = arg[0]:match("^(.*)/tests/robust/")
package.path = ("%s/tests/robust/?.lua;%s/tests/spec/?.lua;%s"):format(root, root, package.path)

local campaign, seed, share, first = require(arg[1]), tonumber(arg[2]), tonumber(arg[3]), tonumber(arg[4])
local current, report = assert(io.open("current", "w")), assert(io.open("report", "a"))
local SECONDS = tonumber(os.getenv("CASE_SECONDS")) or 5 -- of CPU time

local function note(group, number, label)
  current:seek("set")
  current:write(("%s\t%d\t%s\n"):format(group, number, label)):flush()
end

local function run(group, number, case)
  note(group, number, case.label)
  faults.watch(SECONDS)
  local finished, failure = pcall(case.run)
  report:write(finished and "." or ("\n%s: %s: %s\n"):format(group, case.label, tostring(failure):gsub("\n", " ")))
  report:flush()
end

for position = 5, #arg do
  local group, cases, salt = arg[position], {}, 0
  for _, byte in ipairs({ group:byte(1, -1) }) do
    salt = 131 * salt + byte
  end
  note(group, 0, "setting up")
  faults.watch(10 * SECONDS)
  math.randomseed(seed, salt)
  campaign.cases(group, function(label, case)
    if math.random() < share then cases[#cases + 1] = { label = label, run = case } end
  end)
  for number = position == 5 and first or 1, #cases do
    run(group, number, cases[number])
  end
  note(group, 0, "collecting garbage")
  cases = nil -- luacheck: ignore
  collectgarbage()
end
note("", 0, "ending")
