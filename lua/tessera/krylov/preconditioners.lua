-- The preconditioners that go by name. The solvers apply those without `build` themselves.

---@class tessera.NamedPreconditioner
---@field options table<string, string> the kinds of the options that belong to it
---@field build? fun(A: any, options: table, caller: string): any an operator that applies it

local function from_entries(A, options, caller)
  return require("tessera.sparse").preconditioner(options.precond, A, options, caller)
end

---@type table<string, tessera.NamedPreconditioner>
return {
  none = { options = {} },
  jacobi = { options = { diagonal = "number|array" } },
  block_jacobi = { options = { block = "integer" }, build = from_entries },
  ic0 = { options = {}, build = from_entries },
  ilu0 = { options = {}, build = from_entries },
  chebyshev = { options = { diagonal = "number|array", degree = "integer", bounds = "table" } },
}
