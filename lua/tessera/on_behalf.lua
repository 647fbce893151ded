---Calls f, which uses other public functions, and names `caller` in their errors.
---@param caller string
---@param f function
---@return any # f's first result
return function(caller, f, ...)
  local ok, result = pcall(f, ...)
  if ok then return result end
  if type(result) == "string" then
    result = result:gsub("%f[%w_]write_netcdf: ", caller .. ": ", 1):gsub("%f[%w_]open_netcdf: ", caller .. ": ", 1)
  end
  error(result, 0)
end
