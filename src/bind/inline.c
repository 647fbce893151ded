#include "bind/inline.h"

#include <string.h>

#include "base/interrupt.h"
#include "bind/array.h"
#include "parallel/launch.h"

static ts_captured_array span_of(const ts_array *a, int64_t slot)
{
    if (ts_array_count(a) == 0) return (ts_captured_array){slot, 0, 0};
    const int64_t size = (int64_t)ts_dtype_size(a->dtype);
    ts_captured_array span = {slot, 0, size};
    for (int axis = 0; axis < a->rank; axis++) {
        const int64_t reach = (a->shape[axis] - 1) * a->strides[axis] * size;
        if (reach < 0) span.before -= reach;
        span.bytes += reach < 0 ? -reach : reach;
    }
    return span;
}

/* An array's slots are its address, whether one thread has it, and each axis's extent and stride.
 */
static const ts_array *fill_array(lua_State *L, ts_slot *slots, int64_t room, ts_access access)
{
    const ts_array *a = ts_check_array(L, -1);
    if (room < 2 + 2 * (int64_t)a->rank)
        ts_raise(L, "a compiled function's slots do not hold its array");
    ts_prepare(L, a, access);
    void *elements = ts_array_acquire(a, access);
    if (a->rank == 0) {
        memcpy(slots, elements, 2 * sizeof(double));
        return a;
    }
    slots[0].p = elements;
    for (int axis = 0; axis < a->rank; axis++) {
        slots[2 + 2 * axis].i = a->shape[axis];
        slots[3 + 2 * axis].i = a->strides[axis];
    }
    return a;
}

/* Returns how many arrays it listed. */
static int64_t fill_slots(lua_State *L, int arg, ts_slot *slots, int64_t count,
                          ts_captured_array *arrays)
{
    int64_t array_count = 0;
    slots[0].p = (void *)ts_interrupt_flag();
    lua_getfield(L, arg, "written");
    lua_getfield(L, arg, "values");
    for (int64_t slot = 1; slot < count; slot++, lua_pop(L, 2)) {
        const ts_access access = lua_geti(L, -2, slot) == LUA_TNIL ? TS_READ : TS_READ_WRITE;
        const int type = lua_geti(L, -2, slot);
        if (lua_isinteger(L, -1))
            slots[slot].i = lua_tointeger(L, -1);
        else if (type == LUA_TNUMBER)
            slots[slot].f = lua_tonumber(L, -1);
        else if (type != LUA_TNIL && fill_array(L, slots + slot, count - slot, access)->rank > 0)
            arrays[array_count++] = span_of(ts_check_array(L, -1), slot);
    }
    lua_pop(L, 2);
    return array_count;
}

ts_inline ts_check_inline(lua_State *L, int arg)
{
    arg = lua_absindex(L, arg);
    luaL_checktype(L, arg, LUA_TTABLE);
    lua_getfield(L, arg, "count");
    const int64_t count = luaL_checkinteger(L, -1);
    lua_getfield(L, arg, "sites");
    const int64_t site_count = luaL_len(L, -1);
    luaL_argcheck(L, count > 0 && count < INT32_MAX && site_count >= 0 && site_count < INT32_MAX,
                  arg, "compiled functions are needed");
    const size_t bytes = (size_t)count * (sizeof(ts_slot) + sizeof(ts_captured_array)) +
                         (size_t)site_count * sizeof(ts_site);
    ts_slot *slots = memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
    ts_site *sites = (ts_site *)(slots + count);
    for (int64_t i = 0; i < site_count; i++, lua_pop(L, 3)) {
        lua_geti(L, -2, i + 1);
        lua_geti(L, -1, 1);
        lua_geti(L, -2, 2);
        sites[i] = (ts_site){luaL_checkstring(L, -2), lua_toboolean(L, -1)};
    }
    lua_replace(L, -3);
    lua_pop(L, 1);
    ts_captured_array *arrays = (ts_captured_array *)(sites + site_count);
    const int64_t array_count = fill_slots(L, arg, slots, count, arrays);
    return (ts_inline){slots, sites, count, site_count, arrays, array_count};
}
