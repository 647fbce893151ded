-- mutate(text, words) makes a few random edits, some of which put in one of the format's own words.
local random = math.random

local NUMBERS = {
  "0", "-1", "1", "2", "7", "0.5", "1e999", "1e-999", "NaN", "-Inf", "2147483648", "4294967297", "9223372036854775807",
  "-9223372036854775808", "18446744073709551617", ("9"):rep(400), "0." .. ("0"):rep(400) .. "1", "1e", "0x10",
}

local function pick(list) return list[random(#list)] end

local function span(text, pattern)
  local spans = {}
  for first, after in text:gmatch("()" .. pattern .. "()") do
    spans[#spans + 1] = { first, after }
  end
  return table.unpack(spans[1] and pick(spans) or { 1, 1 })
end

local function anywhere(text, length)
  local first = random(#text + 1)
  return first, first + length
end

-- Each returns the new text, and the first position that it replaces and the one after the last.
local EDITS = {
  function(text) return string.char(random(0, 255)), anywhere(text, 1) end,
  function(text) return pick({ "\0\0\0\0", "\xff\xff\xff\xff", "\x7f\xff\xff\xff" }), anywhere(text, 4) end,
  function(text) return "", anywhere(text, random(8)) end,
  function(text) return "", anywhere(text, #text) end,
  function(text) return text:sub(anywhere(text, random(20))):rep(pick({ 1, 2, 300 })), anywhere(text, 0) end,
  function(text, words) return pick(words), anywhere(text, 0) end,
  function(text) return pick(NUMBERS), span(text, "%d[%d.]*") end,
  function(text, words) return pick(words), span(text, "[%w_]+") end,
  function(text) return text:sub(span(text, "[%w_]+")):match("[%w_]*"), span(text, "[%w_]+") end,
  function(text) return "", span(text, "[^\n]*\n") end,
  function(text) return text:match("[^\n]*\n?", (span(text, "[^\n]*\n"))), span(text, "%f[^\n]") end,
}
local FIRST_BY_WORDS = 7

-- With `by_words`, there is a fair chance that the text still parses.
return function(text, words, by_words)
  for _ = 1, pick({ 1, 1, 1, 2, 3, by_words and 1 or 6 }) do
    local new, first, after = EDITS[random(by_words and FIRST_BY_WORDS or 1, #EDITS)](text, words)
    text = text:sub(1, first - 1) .. new .. text:sub(after)
  end
  return text
end
