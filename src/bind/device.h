/* The device that kernels run on. Only the thread that runs Lua may use these. */
#ifndef TS_DEVICE_H
#define TS_DEVICE_H
#include <stdbool.h>

/* False, and nothing changes, if no device has this name. */
bool ts_select_device(const char *name);

bool ts_interprets_kernels(void);
#endif
