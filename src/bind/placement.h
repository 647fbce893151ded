#ifndef TS_BIND_PLACEMENT_H
#define TS_BIND_PLACEMENT_H
#include "bind/bind.h"
#include "tile/device.h"

/* Calls the option `placement` of the table at `arg` for each lower tile, since tasks never call
 * Lua. The answers lie in a value that is left on the stack. NULL without the option or a device.
 */
const ts_placement *ts_option_placement(lua_State *L, int arg, const char *function,
                                        int64_t tile_rows, ts_device *preferred);

/* Before long work on the chosen devices: frees the room that unreachable arrays hold there. */
void ts_collect_for_tiles(lua_State *L);

int ts_lua_device_work(lua_State *L); /* ts.device_work */
#endif
