---@meta tessera.core.kernel

local kernel = {}

---Calls f(i, j, .., ...) for every index of the range, as native code where its arrays are.
---@param range tessera.LaunchRange
---@param f function
---@param ... any
function kernel.parallel_for(range, f, ...) end

---Combines what f(i, j, .., ...) returns for every index of the range.
---@param range tessera.LaunchRange
---@param f function
---@param ... any
---@return any ...
function kernel.parallel_reduce(range, f, ...) end

---The C code that the launch would run.
---@param range tessera.LaunchRange
---@param f function
---@param ... any
---@return string
function kernel.explain(range, f, ...) end

---The `dtype` for what f returns in this launch, and the words for that in `found`. It runs nothing.
---@param range tessera.LaunchRange
---@param f function
---@param ... any
---@return table
function kernel.typed(range, f, ...) end

return kernel
