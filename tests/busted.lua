-- Runs one spec file under Busted, inside the tessera binary, and reports to tests/run in TAP.
-- Busted's own TAP handler breaks on a file that does not compile, and misses a failed set-up.
local count = 0

local function report(verdict, text)
  count = count + 1
  -- The leading newline ends any line that the spec left open.
  io.stdout:write("\n", verdict, " ", (text:gsub("\n", "\n# ")), "\n"):flush()
  return nil, true
end

-- A rank on which a test fails leaves it early. Its calls here fail the others' collective calls,
-- until all have left the test.
local function rejoin()
  repeat
  until pcall(require("tessera.ranks").meet, "the end of a test")
end

package.preload["busted.outputHandlers.tessera"] = function()
  return function()
    local busted = require("busted")
    local handler = require("busted.outputHandlers.base")()

    local function report_failure(element, _, message)
      return report("not ok", handler.getFullName(element) .. "\n" .. tostring(message))
    end
    busted.subscribe({ "failure" }, report_failure)
    busted.subscribe({ "error" }, report_failure)

    busted.subscribe({ "test", "end" }, function(element, _, status)
      local name = handler.getFullName(element)
      rejoin()
      if status == "success" then
        report("ok", name)
      elseif status == "pending" then
        report("ok # SKIP", name .. ": " .. (handler.pendings[#handler.pendings].message or "pending"))
      end
      return nil, true
    end)

    busted.subscribe({ "exit" }, function()
      io.stdout:write("\n1..", count, "\n"):flush()
      return nil, true
    end)
    return handler
  end
end

_G.arg = { [0] = "busted", "--output=tessera", "--lpath=tests/spec/?.lua", os.getenv("TESSERA_SPEC_FILE") }
if os.getenv("SLOW") ~= "1" then table.insert(arg, 1, "--exclude-tags=slow") end
if os.getenv("SANITIZE") then table.insert(arg, 1, "--exclude-tags=memory,unsanitized") end
local tag = os.getenv("TESSERA_SPEC_TAG")
if tag and tag ~= "" then table.insert(arg, 1, "--tags=" .. tag) end
require("busted.runner")({ standalone = false })
