---@meta
-- Products, solves and factorizations.

---@alias tessera.Matrix tessera.Array|tessera.TileMatrix|number[]|number[][]
---@alias tessera.Product tessera.Matrix|tessera.Scalar

---@class tessera.DenseOptions: tessera.TileOptions
---@field distributed boolean? whether the ranks share the work on arrays

---@class tessera.FactorOptions: tessera.DenseOptions
---@field overwrite boolean?
---@field placement tessera.Placement? for cholesky: the device of each tile

---@class tessera.CholeskyOptions: tessera.FactorOptions
---@field precision string?

---@class tessera.SolveOptions: tessera.FactorOptions
---@field refine boolean?

---@class tessera.TriangularOptions: tessera.FactorOptions
---@field side "left"|"right"|nil
---@field triangle "lower"|"upper"|nil
---@field transpose boolean?
---@field adjoint boolean?
---@field unit boolean?
---@field alpha number?

---@class tessera.Factorization
---@field lower fun(self: tessera.Factorization): tessera.Matrix
---@field upper fun(self: tessera.Factorization): tessera.Matrix
---@field solve fun(self: tessera.Factorization, b: tessera.Matrix, options: { overwrite: boolean? }?): tessera.Matrix

---@class tessera.Cholesky: tessera.Factorization
---@field share table<string, number> the fraction of the factor stored in each type
---@field updates table<string, number> the fraction of the updates made in each arithmetic
---@field logdet fun(self: tessera.Cholesky): number

---@class tessera.LU: tessera.Factorization
---@field permutation fun(self: tessera.LU): tessera.Array
---@field logdet fun(self: tessera.LU): number, tessera.Scalar

---@class tessera.linalg
---@field matmul fun(a: tessera.Matrix, b: tessera.Matrix, options: tessera.DenseOptions?): tessera.Product
---@field trsm fun(a: tessera.Matrix, b: tessera.Matrix, options: tessera.TriangularOptions?): tessera.Matrix
---@field trmm fun(a: tessera.Matrix, b: tessera.Matrix, options: tessera.TriangularOptions?): tessera.Matrix
---@field cholesky fun(a: tessera.Matrix, options: tessera.CholeskyOptions?): tessera.Cholesky
---@field lu fun(a: tessera.Matrix, options: tessera.FactorOptions?): tessera.LU
---@field solve fun(a: tessera.Matrix, b: tessera.Matrix, options: tessera.SolveOptions?): tessera.Matrix, integer?
---@field inv fun(a: tessera.Matrix, options: tessera.FactorOptions?): tessera.Matrix
---@field det fun(a: tessera.Matrix, options: tessera.FactorOptions?): tessera.Scalar
