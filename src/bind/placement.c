/* Where tiles go among the devices, and what the engine has done there. */
#include "bind/placement.h"

#include "bind/array.h"
#include "bind/device.h"
#include "bind/objects.h"

enum { MOST_PLACED_TILE_ROWS = 4096 };

/* A number past the last device starts again at the first, so a script suits any machine. */
static int8_t check_answer(lua_State *L, const char *function, int count, int64_t i, int64_t j)
{
    if (lua_isnil(L, -1)) return 0;
    const lua_Integer number = lua_type(L, -1) == LUA_TNUMBER ? lua_tointeger(L, -1) : 0;
    if (number < 1)
        ts_raise(L,
                 "%s: option 'placement' must return a device's number, from 1, or nil, but for "
                 "tile (%lld, %lld) it returned %s",
                 function, (long long)i + 1, (long long)j + 1, ts_describe(L, -1));
    return (int8_t)(1 + (number - 1) % count);
}

const ts_placement *ts_option_placement(lua_State *L, int arg, const char *function,
                                        int64_t tile_rows, ts_device *preferred)
{
    ts_device *devices[TS_MOST_DEVICES];
    const int count = ts_devices_with(preferred, devices);
    if (count == 0 || !ts_get_option(L, arg, "placement")) return NULL;
    if (tile_rows > MOST_PLACED_TILE_ROWS)
        ts_raise(L, "%s: option 'placement' takes up to %d rows of tiles, not %lld", function,
                 MOST_PLACED_TILE_ROWS, (long long)tile_rows);
    ts_placement *placement =
        lua_newuserdatauv(L, sizeof *placement + (size_t)(tile_rows * tile_rows), 0);
    placement->tile_rows = tile_rows;
    for (int64_t j = 0; j < tile_rows; j++) {
        for (int64_t i = j; i < tile_rows; i++) {
            lua_pushvalue(L, -2);
            lua_pushinteger(L, i + 1);
            lua_pushinteger(L, j + 1);
            lua_pushinteger(L, count);
            lua_call(L, 3, 1);
            placement->devices[i + j * tile_rows] = check_answer(L, function, count, i, j);
            lua_pop(L, 1);
        }
    }
    return placement;
}

void ts_collect_for_tiles(lua_State *L)
{
    ts_device *devices[TS_MOST_DEVICES];
    bool crowded = false;
    for (int i = ts_chosen_devices(devices) - 1; i >= 0; i--)
        crowded |= ts_device_available(devices[i]) < ts_device_facts_of(devices[i])->memory / 2;
    if (crowded) ts_reclaim(L);
}

int ts_lua_device_work(lua_State *L)
{
    ts_device *device =
        lua_isnoneornil(L, 1) ? ts_default_device() : ts_check_device_name(L, 1, "device_work");
    const ts_device_work work = device ? ts_device_work_of(device) : (ts_device_work){0};
    lua_newtable(L);
    ts_set_integer(L, "tasks", work.tasks);
    ts_set_integer(L, "batches", work.batches);
    ts_set_integer(L, "evictions", work.evictions);
    ts_set_integer(L, "bytes_in", work.bytes_in);
    ts_set_integer(L, "bytes_out", work.bytes_out);
    return 1;
}
