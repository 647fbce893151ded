-- Complex numbers, as pairs of floats.
local scalars = require("tessera.kernel.scalars")
local values = require("tessera.kernel.values")

local complex = {}

function complex.new(P, re, im)
  local function part(v) return scalars.float(P, scalars.need_number(P, v, "make a complex number of")) end
  return { kind = "complex", re = part(re), im = part(im) }
end

function complex.from(P, v) return v.kind == "complex" and v or complex.new(P, v, values.ZERO) end

local function pair(P, re, im, a, b)
  local function part(template) return P:compute("float", template, a.re, a.im, b.re, b.im) end
  return { kind = "complex", re = part(re), im = part(im) }
end

local POWER = "TS_COMPLEX_POWER(ts_c128_of($1, $2), ts_c128_of($3, $4))"
local QUOTIENT = "TS_COMPLEX_QUOTIENT(ts_c128_of($1, $2), ts_c128_of($3, $4))"

---A function of C's <complex.h>, by its name without the leading c. Only "pow" takes two numbers.
function complex.call(P, name, a, b)
  local call = b and POWER or ("TS_COMPLEX(%s, ts_c128_of($1, $2))"):format(name)
  P:spend(300)
  return pair(P, call .. ".re", call .. ".im", a, b or a)
end

local PARTS = {
  add = { "$1 + $3", "$2 + $4" },
  sub = { "$1 - $3", "$2 - $4" },
  mul = { "$1 * $3 - $2 * $4", "$1 * $4 + $2 * $3" },
  div = { QUOTIENT .. ".re", QUOTIENT .. ".im" },
}

function complex.binary(P, name, a, b)
  for _, v in ipairs({ a, b }) do
    if v.kind ~= "complex" then scalars.need_number(P, v, "perform arithmetic on") end
  end
  if name == "pow" and b.constant == 2 then return complex.binary(P, "mul", a, a) end
  local x, y = complex.from(P, a), complex.from(P, b)
  if name == "pow" then return complex.call(P, "pow", x, y) end
  if not PARTS[name] then P:fail("complex numbers take only + - * / and ^; use their parts re and im") end
  if b.kind ~= "complex" and (name == "mul" or name == "div") then
    local operator = name == "mul" and "*" or "/"
    return pair(P, "$1 " .. operator .. " $3", "$2 " .. operator .. " $3", x, y)
  end
  return pair(P, PARTS[name][1], PARTS[name][2], x, y)
end

function complex.negate(P, a) return pair(P, "-$1", "-$2", a, a) end

function complex.conjugate(P, a) return pair(P, "$1", "-$2", a, a) end

function complex.equal(P, a, b) return P:compute("boolean", "$1 == $3 && $2 == $4", a.re, a.im, b.re, b.im) end

return complex
