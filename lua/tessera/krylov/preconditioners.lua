-- The preconditioners that go by name. The solvers apply those without `build` themselves.

---@class tessera.NamedPreconditioner
---@field options table<string, string> the kinds of the options that belong to it
---@field build? fun(A: any, options: table, caller: string): any an operator that applies it

---@type table<string, tessera.NamedPreconditioner>
return {
  none = { options = {} },
  jacobi = { options = { diagonal = "number|array" } },
  chebyshev = { options = { diagonal = "number|array", degree = "integer", bounds = "table" } },
}
