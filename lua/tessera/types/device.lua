---@meta
-- Devices, launch ranges and the kernels' random numbers.

---@alias tessera.Device "auto"|"cpu"|"cuda"|"hip"|"opencl"|"interpreter"|string
---@alias tessera.Op "+"|"*"|"min"|"max"|"and"|"or"
---@alias tessera.LaunchRange integer|tessera.LaunchList

---@class tessera.LaunchList
---@field [integer] integer|integer[] a count, {first, last} or {first, last, step}
---@field op tessera.Op|tessera.Op[]|function|nil
---@field init tessera.Scalar|tessera.Scalar[]|nil
---@field group integer|integer[]|nil
---@field independent boolean?
---@field stream tessera.Stream?
---@field sync boolean?
---@field future boolean? of a reduction, which then returns a tessera.Future
---@field tune boolean?

---@class tessera.Future
---@field fetch fun(future: tessera.Future): any ...

---@class tessera.Stream
---@field device tessera.Device
---@field synchronize fun(stream: tessera.Stream)

---@class tessera.DeviceWork
---@field tasks integer
---@field batches integer the tasks were fused into these
---@field evictions integer
---@field bytes_in integer from the host or another device
---@field bytes_out integer to the host

---@alias tessera.Placement fun(i: integer, j: integer, devices: integer): integer?

---@class tessera
---@field device_work fun(device: tessera.Device?): tessera.DeviceWork
---@field stream fun(device: tessera.Device?): tessera.Stream
---@field synchronize fun(stream: tessera.Stream?)
---@field devices fun(): tessera.Device[]
---@field set_device fun(name: tessera.Device): tessera.Device returns the previous one
---@field random fun(seed: integer, counter: integer): number uniform, strictly between 0 and 1
