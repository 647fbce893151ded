-- Integers as affine forms, from which the launcher proves indices in range and writes apart.
--
-- A form is `constant` plus a list of `{ symbol, coefficient }`, in order of symbol, all uniform. A
-- symbol is a launch's index, a loop's variable, or a quotient, remainder, least or greatest of forms.
local values = require("tessera.kernel.values")

local forms = {}

local MOST_SYMBOLS, MOST_TERMS = 250, 8

---@return table? form nil for an integer that only the running kernel knows
function forms.of(v) return v.form or v.uniform and v.kind == "integer" and { constant = v } or nil end

local function add(P, a, b)
  if a.known and b.known then return values.constant(a.constant + b.constant) end
  if a.constant == 0 or b.constant == 0 then return a.constant == 0 and b or a end
  return P:compute("integer", "$1 + $2", a, b)
end

local function multiply(P, a, b)
  if a.known and b.known then return values.constant(a.constant * b.constant) end
  if a.constant == 0 or b.constant == 0 then return values.ZERO end
  if a.constant == 1 or b.constant == 1 then return a.constant == 1 and b or a end
  return P:compute("integer", "$1 * $2", a, b)
end

---a + factor b, where a may be left out.
function forms.combine(P, a, factor, b)
  a = a or { constant = values.ZERO }
  local by_symbol, sum = {}, { constant = add(P, a.constant, multiply(P, factor, b.constant)) }
  for _, term in ipairs(a) do
    by_symbol[term[1]] = term[2]
  end
  for _, term in ipairs(b) do
    by_symbol[term[1]] = add(P, by_symbol[term[1]] or values.ZERO, multiply(P, factor, term[2]))
  end
  for symbol, coefficient in pairs(by_symbol) do
    if coefficient.constant ~= 0 then sum[#sum + 1] = { symbol, coefficient } end
  end
  table.sort(sum, function(x, y) return x[1].id < y[1].id end)
  return #sum <= MOST_TERMS and sum or nil
end

---A text that is the same for equal forms.
function forms.key(form)
  if not form then return "?" end
  local parts = { form.constant.code }
  for i, term in ipairs(form) do
    parts[i + 1] = term[1].id .. "*" .. term[2].code
  end
  return table.concat(parts, "+")
end

local function key_of(symbol)
  return table.concat(
    { symbol.rounding or symbol.kind, forms.key(symbol.a), forms.key(symbol.b), symbol.m and symbol.m.code },
    " "
  )
end

---The symbol like this one, if there is one.
function forms.find(P, symbol)
  local key = key_of(symbol)
  for _, other in ipairs(P.unit.symbols) do
    if other.key == key then return other end
  end
end

-- Two symbols that are made from unknown integers need not be equal, however alike they look.
local function is_determined(symbol)
  if symbol.kind == "min" or symbol.kind == "max" then return symbol.a and symbol.b end
  return symbol.kind ~= "index" and symbol.kind ~= "loop" and symbol.a
end

---The form of a symbol: its `kind`, the forms `a` and `b`, and the uniform `m`.
function forms.symbol(P, symbol)
  local symbols = P.unit.symbols
  local shared = is_determined(symbol)
  local known = shared and forms.find(P, symbol)
  if not known then
    -- Those that only bound a value leave room for those that tell iterations apart.
    if #symbols >= ((symbol.a or symbol.b) and MOST_SYMBOLS or MOST_SYMBOLS // 2) then return nil end
    symbol.id, symbol.key = #symbols + 1, shared and key_of(symbol)
    symbols[symbol.id] = symbol
  end
  return { constant = values.ZERO, { known or symbol, values.ONE } }
end

---The form of math.floor or math.ceil of a / m. It is exact wherever the launcher can bound it.
function forms.rounded_ratio(P, rounding, a, m)
  local shift = { constant = rounding == "ceil" and values.ONE or values.ZERO }
  local lowered = forms.combine(P, a, values.constant(-1), shift)
  local quotient = forms.symbol(P, { kind = "quotient", rounding = rounding, a = lowered, m = m })
  return quotient and forms.combine(P, quotient, values.ONE, shift)
end

---The dimension whose index a == b leaves with one value, and that value.
function forms.solve(P, a, b)
  local difference = forms.of(a) and forms.of(b) and forms.combine(P, forms.of(a), values.constant(-1), forms.of(b))
  if not difference or #difference ~= 1 then return nil end
  local symbol, sign = difference[1][1], difference[1][2].constant
  if symbol.kind ~= "index" or sign ~= 1 and sign ~= -1 then return nil end
  return symbol.id, multiply(P, values.constant(-sign), difference.constant)
end

-- The one index of the launch in a form that has only that and loops' variables, and its sign.
local function lone_index(form)
  local index, sign
  for _, term in ipairs(form) do
    local symbol, coefficient = term[1], term[2].constant
    if symbol.kind == "index" and not index and (coefficient == 1 or coefficient == -1) then
      index, sign = symbol, coefficient
    elseif symbol.kind ~= "loop" then
      return nil
    end
  end
  return index, sign
end

local NEAR_EDGE = 16

-- Most tests of an index, and most wrapping, matter only at the range's edges. The fast version
-- guesses what happens inside, which leaves it straight code that vectorises.

---The sign that a - b has away from the edges, if the fast version should assume it.
function forms.guess_order(P, a, b)
  if not (P.fast and P.unit.guesses and forms.of(a) and forms.of(b)) then return nil end
  local difference = forms.combine(P, forms.of(a), values.constant(-1), forms.of(b))
  local index, sign = lone_index(difference or {})
  if not (difference and index) then return nil end
  local offset = difference.constant.constant
  if not offset or math.abs(offset) > NEAR_EDGE then sign = -sign end
  P:assume(difference, sign > 0 and values.ONE or nil, sign < 0 and values.constant(-1) or nil, true)
  P:assume(forms.of(a), values.constant(math.mininteger), nil, true) -- fails where a might wrap
  return sign
end

---The multiple of m that a % m takes away at the range's centre, if the fast version should assume it.
function forms.guess_wrap(P, a, m)
  if not (P.fast and P.unit.guesses and a.form and m.uniform) or m.known and m.constant <= NEAR_EDGE then return nil end
  local index, sign = lone_index(a.form)
  if not index or forms.find(P, { kind = "quotient", a = a.form, m = m }) then return nil end
  local centre = add(P, a.form.constant, multiply(P, values.constant(sign), index.centre))
  local multiple = P:compute("integer", "ts_floor_divide($1, $2) * $2", centre, m)
  P:assume(a.form, multiple, P:compute("integer", "$1 + $2 - 1", multiple, m), true)
  return multiple
end

return forms
