-- ts.linalg: dense linear algebra on tiles.
local check = require("tessera.check")
local core = require("tessera.core.linalg")
local unwrap = require("tessera.tile").unwrap

local linalg = {}

local FLOATS = { f64 = true, f32 = true, f16 = true, bf16 = true }

-- Integers and booleans become f64.
local function real_entries(caller, a)
  if a.dtype == "c128" or a.dtype == "c64" then check.raise("%s: a real type is needed, not %s", caller, a.dtype) end
  return FLOATS[a.dtype] and a or a:astype("f64")
end

local function as_type(a, dtype) return a.dtype == dtype and a or a:astype(dtype) end

---@class tessera.Cholesky
---@field share table<string, number> the fraction of the factor stored in each type
---@field updates table<string, number> the fraction of the updates made in each arithmetic
---@field package handle userdata
---@field package dtype string
---@field package wrap function
local Cholesky = { __name = "Cholesky factorization" }
Cholesky.__index = Cholesky

local function handle_of(caller, self)
  if getmetatable(self) ~= Cholesky then check.raise("%s: call it with a colon, as F:%s()", caller, caller) end
  return self.handle
end

---L, with zeros above the diagonal, in the kind and type of the matrix.
---@return tessera.Array|tessera.TileMatrix
function Cholesky:lower()
  local lower = core.lower(handle_of("lower", self))
  return (self.wrap(as_type(lower, self.dtype)))
end

---The x with A x = b, in the kind and type of b.
---@param b tessera.Array|tessera.TileMatrix a vector, or a matrix of columns
---@return tessera.Array|tessera.TileMatrix
function Cholesky:solve(b)
  local handle = handle_of("solve", self)
  local entries, _, wrap = unwrap("solve", "the right-hand side", b)
  entries = real_entries("solve", entries)
  return (wrap(as_type(core.solve(handle, entries), entries.dtype)))
end

---The logarithm of the matrix's determinant.
---@return number
function Cholesky:logdet() return (core.logdet(handle_of("logdet", self))) end

function Cholesky:__tostring() return ("Cholesky factorization, log determinant %.6g"):format(self:logdet()) end

---Factors a symmetric positive definite matrix as L L^T, and leaves it unchanged.
---@param a tessera.Array|tessera.TileMatrix
---@param options? { precision: string?, tile: integer? }
---@return tessera.Cholesky
function linalg.cholesky(a, options)
  options = check.options("cholesky", options, { precision = "string", tile = "integer" })
  local entries, order, wrap = unwrap("cholesky", "the matrix", a)
  if #entries.shape ~= 2 then check.raise("cholesky: a matrix is needed, not %s", check.describe(entries)) end
  entries = real_entries("cholesky", entries)
  order = core.tile_order("cholesky", #entries, { tile = options.tile or order })
  local handle, factor = core.cholesky(entries, { precision = options.precision, tile = order })
  factor.handle, factor.dtype, factor.wrap = handle, entries.dtype, wrap
  return setmetatable(factor, Cholesky)
end

return linalg
