-- refuses(text, f, ...) asserts that f(...) raises an error that holds the text and a spec's line.
local assert = require("luassert")

return function(text, f, ...)
  local ok, message = pcall(f, ...)
  assert.is_false(ok, "no error; expected: " .. text)
  assert.matches(text, message, 1, true)
  assert.matches("^[^:]*%.lua:%d+: ", message)
end
