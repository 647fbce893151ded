-- Runs many cases that might crash or hang, in a process that is started again after each that does.
--
-- A campaign is a module of tests/robust. `groups()` lists names, and `cases(group, add)` calls
-- `add(label, case)`, where `case` raises an error if it finds a fault. SEED changes the seed, and ONLY
-- is a pattern for the groups.
local scratch = require("scratch")
local shell = require("shell")

package.path = package.path .. ";tests/robust/?.lua"

local INTERRUPTED = 130
local CAUSES = { [99] = "ignored an interrupt", [INTERRUPTED] = "took too long" }

local function chosen_groups(campaign, is_wanted)
  local groups = {}
  for _, group in ipairs(campaign.groups()) do
    if group:find(os.getenv("ONLY") or "") and (not is_wanted or is_wanted(group)) then
      groups[#groups + 1] = group
    end
  end
  return groups
end

-- Runs a random share of the wanted groups' cases. Raises the faults, or returns how many passed.
return function(name, share, is_wanted)
  local root = scratch.run("pwd"):gsub("\n", "")
  local campaign, folder, first = require(name), scratch.path(name), 1
  local groups = chosen_groups(campaign, is_wanted)
  scratch.run("mkdir '%s' && touch '%s/report'", folder, folder)
  while groups[1] do
    local code, _, err = shell.run(
      ("cd %s && OMP_NUM_THREADS=2 %s-faulty --quiet %s %s %d %s %d %s </dev/null >/dev/null"):format(
        shell.quote(folder), shell.tessera, shell.quote(root .. "/tests/robust/worker.lua"),
        name, os.getenv("SEED") or 1, share, first, table.concat(groups, " ")
      )
    )
    if code == 0 then break end
    local group, number, label = scratch.read(folder .. "/current"):match("^([^\t]*)\t(%d+)\t([^\n]*)")
    assert(group, err)
    if code ~= INTERRUPTED or not (campaign.asks_for_long_work and campaign.asks_for_long_work(group, label)) then
      local report <close> = assert(io.open(folder .. "/report", "a"))
      report:write(("\n%s: %s: %s %s\n"):format(group, label, CAUSES[code] or "status " .. code, err:sub(1, 1500)))
    end
    while groups[1] and groups[1] ~= group do
      table.remove(groups, 1)
    end
    first = tonumber(number) + 1
    if first == 1 then table.remove(groups, 1) end
  end
  local faults, passed = {}, 0
  for line in io.lines(folder .. "/report") do
    if line:find("^%.*$") then passed = passed + #line else faults[#faults + 1] = line end
  end
  scratch.remove()
  assert(#faults == 0, table.concat(faults, "\n"))
  assert(passed > 0 or os.getenv("ONLY"), "no case ran")
  return passed
end
