---Calls f, which uses other public functions, and names `caller` in their errors.
---@param caller string
---@param f function
---@return any # f's first result
return function(caller, f, ...)
  local ok, result = pcall(f, ...)
  if ok then return result end
  if type(result) == "string" then
    for _, used in ipairs({ "write_netcdf", "open_netcdf", "create_netcdf", "append" }) do
      result = result:gsub("%f[%w_]" .. used .. ": ", caller .. ": ", 1)
    end
  end
  error(result, 0)
end
