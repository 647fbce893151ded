/* The choice of device, and streams. Only the thread that runs Lua may use these. */
#ifndef TS_BIND_DEVICE_H
#define TS_BIND_DEVICE_H
#include <lua.h>
#include <stdbool.h>

#include "device/device.h"

/* Takes the command's choice, but opens nothing: no driver survives the forks of a sweep. False,
 * and nothing changes, if this is not a device's name. */
bool ts_name_device(const char *name);

/* Opens that device, or raises. */
void ts_open_named_device(lua_State *L);

bool ts_interprets_kernels(void);

/* Opens the device that the value at index names, or raises. NULL is the CPU. */
ts_device *ts_check_device_name(lua_State *L, int index, const char *function);

/* The stream at index, which lives as long as that value. NULL is a stream of the CPU. */
ts_stream *ts_check_stream(lua_State *L, int index, const char *function);
#endif
