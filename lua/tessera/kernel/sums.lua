-- Inner loops that only add things up. A C compiler may not reorder a floating-point sum, so it
-- cannot vectorise these unless it is told that they are reductions.
local lockstep = require("tessera.kernel.lockstep")

local sums = {}

local FEWEST_PASSES, STRIP = 16, 1 << 20

-- The loop's statements as text, if they are straight code that writes no array.
local function straight_text(statements, first, last)
  local lines = {}
  for at = first, last do
    local statement = statements[at]
    if type(statement) ~= "string" or not statement:match("^v%d+ = ") or statement:find("ts_atomic") then return nil end
    lines[#lines + 1] = statement
  end
  return table.concat(lines, "\n")
end

local function mentions(text, name) return select(2, text:gsub("%f[%w_]" .. name .. "%f[^%w_]", "")) end

-- Whether `last` is `total` plus terms, with nothing else using the total or a partial one.
local function is_sum(text, total, last, expected_mentions)
  if last == total then return mentions(text, total.code) == 1 end
  if mentions(text, last.code) ~= expected_mentions then return false end
  for _, addend in ipairs(last.addends or {}) do
    if is_sum(text, total, addend, 2) then return true end
  end
  return false
end

-- What goes before and after the passes. The checked version looks for Ctrl-C between strips.
local function enclosure(P, pragma, last)
  if P.fast then return { pragma, ("for (i64 pass = 0; pass <= %s; pass++) {"):format(last.code) }, "}" end
  return {
    ("for (i64 strip = 0; strip <= %s; strip += %d) {"):format(last.code, STRIP),
    "TS_POLL;",
    ("const i64 strip_last = ts_least(%s, strip + %d);"):format(last.code, STRIP - 1),
    pragma,
    "for (i64 pass = strip; pass <= strip_last; pass++) {",
  }, { "}", "}" }
end

---Rewrites the loop that has just been compiled as a vector loop, if it suits one. `loop.trace` has
---the places of its statements, and the edges that leave it and lead back.
function sums.vectorise(P, loop, counter, last)
  local trace, statements = loop.trace, P.statements
  if not (loop.symbol and trace.back) or loop.passes and loop.passes < FEWEST_PASSES then return end
  local text = straight_text(statements, trace.first, trace.last)
  if not text or #trace.back.moves == 0 or lockstep.suits(P, loop) then return end
  local totals, updates, results, temporaries, claimed = {}, {}, {}, {}, {}
  for i, move in ipairs(trace.back.moves) do
    local total, updated = move[1], move[2]
    -- Two totals that end as one value, as after `s = s + t; t = s`, feed each other.
    if total.kind == "boolean" or claimed[updated.code] or not is_sum(text, total, updated, 1) then return end
    totals[i], claimed[updated.code] = total.code, true
    updates[i], results[i] =
      ("%s = %s;"):format(total.code, updated.code), ("%s = %s;"):format(updated.code, total.code)
  end
  for name in ("\n" .. text):gmatch("\n(v%d+) = ") do
    temporaries[#temporaries + 1] = name
  end
  local pragma = "#pragma omp simd reduction(+ : %s) private(%s)"
  local label = statements[trace.first - 1]
  local opening, closing =
    enclosure(P, pragma:format(table.concat(totals, ", "), table.concat(temporaries, ", ")), last)
  statements[trace.first - 1] = { opening, ("const i64 %s = pass;"):format(counter.code) }
  -- What follows finds that this was the last pass, and leaves with the totals.
  local leave = ("%s = %s;"):format(counter.code, last.code)
  statements[trace.last] =
    { statements[trace.last], table.concat(updates, " "), closing, table.concat(results, " "), label, leave }
  P:add("traits", "vector_loops")
end

return sums
