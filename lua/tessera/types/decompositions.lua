---@meta
-- QR, least squares, the SVD and the Hermitian eigenproblem.

---@alias tessera.Decomposed tessera.Array|tessera.TileMatrix

---@class tessera.DecompositionOptions
---@field tile integer? the order of the tiles that the work is cut into
---@field grid integer[]? the rows and columns of ranks
---@field lookahead integer?
---@field distributed boolean? whether the ranks share the work on an array
---@field overwrite boolean? allowed, and changes nothing

---@class tessera.LeastSquaresOptions: tessera.DecompositionOptions
---@field rcond number? singular values up to this fraction of the largest count as zero
---@field refine boolean?

---@class tessera.QR
local QR = {}

---@param options? { full: boolean? }
---@return tessera.Decomposed
function QR:q(options) end

---@return tessera.Decomposed
function QR:r() end

---@param b tessera.Decomposed|table
---@param options? { side: ("left"|"right")?, transpose: boolean? }
---@return tessera.Decomposed
function QR:apply_q(b, options) end

---@param b tessera.Decomposed|table
---@return tessera.Decomposed
function QR:solve(b) end

---@class tessera.linalg
local linalg = {}

---@param a tessera.Decomposed|table
---@param options? tessera.DecompositionOptions
---@return tessera.QR
function linalg.qr(a, options) end

---@param a tessera.Decomposed|table
---@param b tessera.Decomposed|table
---@param options? tessera.LeastSquaresOptions
---@return tessera.Decomposed
function linalg.lstsq(a, b, options) end

---@param a tessera.Decomposed|table
---@param options? tessera.DecompositionOptions
---@return tessera.Decomposed u
---@return tessera.Array values
---@return tessera.Decomposed vt
function linalg.svd(a, options) end

---@param a tessera.Decomposed|table
---@param options? tessera.DecompositionOptions
---@return tessera.Array
function linalg.svdvals(a, options) end

---@param a tessera.Decomposed|table
---@param options? tessera.DecompositionOptions
---@return tessera.Array values
---@return tessera.Decomposed vectors
function linalg.eigh(a, options) end

---@param a tessera.Decomposed|table
---@param options? tessera.DecompositionOptions
---@return tessera.Array
function linalg.eigvalsh(a, options) end
