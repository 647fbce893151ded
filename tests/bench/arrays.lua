-- Array operations beside NumPy's. Both sides keep each result in memory, and must agree on it.
local ts = require("tessera")
local harness = require("harness")

local SECONDS = 0.2 -- spent on each case by each side, in at least three rounds

-- a, b and c are vectors of n values; f is a in f32; m is a as a square matrix.
local cases = {
  { "a + 2*b - ts.sin(c)", "a + 2*b - np.sin(c)", target = 5 },
  { "a + b", "a + b" },
  { "ts.exp(-f * f)", "np.exp(-f * f)" },
  { "a ^ b", "a ** b" },
  { "ts.where(ts.gt(a, b), a, 0)", "np.where(a > b, a, 0)" },
  { "out:assign(a * b + c)", "np.add(a * b, c, out=out)" },
  { "m + m:transpose()", "m + m.T" },
  { "m - m:mean(2)", "m - m.mean(1, keepdims=True)" },
  { "a:sum()", "a.sum()" },
  { "((a - b) ^ 2):mean()", "((a - b) ** 2).mean()" },
  { "ts.dot(a, b)", "np.dot(a, b)" },
  { "a:std()", "a.std(ddof=1)" },
  { "a:argmax()", "a.argmax() + 1" },
  { "m:sum(1)", "m.sum(0)" },
  { "m:max(2)", "m.max(1)" },
  { "a:take(ts.gt(b, 0.5))", "a[b > 0.5]" },
  { "ts.accumulate('+', a)", "np.cumsum(a)" },
  { "ts.softmax(m)", "softmax(m)" },
  { "ts.sort(a)", "np.sort(a)" },
  { "ts.argsort(a)", "np.argsort(a) + 1", largest = 2e6 },
  { "ts.fft(a)", "np.fft.fft(a)", largest = 2e6 },
}

-- Values that look random, and that the peer can make too.
local function operands(n)
  local function scattered(seed)
    local i = ts.linspace(1, n, n, { dtype = "i64" })
    return ((i * i % 2147483647 * seed + i) % 2147483647 / 2147483647):copy()
  end
  local a, side = scattered(48271), math.floor(math.sqrt(n))
  return { ts = ts, a = a, b = scattered(69621), c = scattered(16807), f = a:astype("f32"), out = ts.zeros(n),
    m = a:view({ 1, side * side }):reshape({ side, side }) }
end

local function time_case(code, environment, calls)
  local work = assert(load("return " .. code, code, "t", environment))
  local function round()
    local result
    for _ = 1, calls do
      result = work()
      local _ = type(result) == "number" or result[1] -- reading an element evaluates them all
    end
    return result
  end
  local first = harness.best_time(1, round)
  local best, result = harness.best_time(math.max(3, SECONDS // first), round)
  return best / calls, ts.norm(result)
end

local function duration(seconds)
  return seconds < 1e-3 and ("%.3g us"):format(seconds * 1e6) or ("%.3g ms"):format(seconds * 1e3)
end

for _, n in ipairs({ 1000, 100000, 2000000, 20000000 }) do
  local environment, calls = operands(n), math.max(1, 1000000 // n)
  local chosen, expressions = {}, {}
  for _, case in ipairs(cases) do
    if n <= 1e5 or n == (case.largest or 2e7) then
      table.insert(chosen, case)
      table.insert(expressions, case[2])
    end
  end
  local python = os.getenv("TESSERA_PYTHON") or "python3"
  local peers = harness.lines(python, "tests/bench/peers/arrays.py", n, calls, SECONDS, table.unpack(expressions))
  for position, case in ipairs(chosen) do
    local peer = harness.fields(peers[position])
    local seconds, norm = time_case(case[1], environment, calls)
    assert(math.abs(norm / peer.norm - 1) < 1e-5, "the results differ: " .. case[1])
    local target = n == 2e7 and case.target or nil
    local detail = ("%s, NumPy %s"):format(duration(seconds), duration(peer.seconds))
    harness.report(("%s, n = %g"):format(case[1], n), detail, peer.seconds / seconds, target and "at least", target)
  end
end
