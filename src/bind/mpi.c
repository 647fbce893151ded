/* The collectives under tessera.mpi and tessera.ranks. */
#include "bind/mpi.h"

#include <string.h>

#include "bind/array.h"
#include "comm/comm.h"

int ts_open_mpi(lua_State *L);

static int l_meet(lua_State *L) /* meet(function, ...) */
{
    ts_meet_on_values(L, luaL_checkstring(L, 1), 2, lua_gettop(L));
    return 0;
}

static int l_meeting_count(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)ts_meeting_count());
    return 1;
}

/* first_with(flag): the first rank that passes true, or nil. */
static int l_first_with(lua_State *L)
{
    int32_t first = lua_toboolean(L, 1) ? ts_rank() : ts_rank_count();
    ts_allreduce(&first, 1, TS_I32, TS_BY_MIN);
    lua_pushinteger(L, first);
    if (first == ts_rank_count()) lua_pushnil(L);
    return 1;
}

static ts_combination check_combination(lua_State *L, int arg)
{
    static const char *const names[] = {"+", "*", "min", "max", NULL};
    return (ts_combination)luaL_checkoption(L, arg, NULL, names);
}

static int check_rank(lua_State *L, int arg)
{
    const lua_Integer rank = luaL_checkinteger(L, arg);
    luaL_argcheck(L, rank >= 0 && rank < ts_rank_count(), arg, "no such rank");
    return (int)rank;
}

/* An integer only if every rank passes one, as in Lua's own arithmetic. */
static int l_combine_numbers(lua_State *L) /* combine_numbers(x, op) */
{
    const ts_combination how = check_combination(L, 2);
    double real = luaL_checknumber(L, 1);
    int32_t whole = lua_isinteger(L, 1);
    ts_allreduce(&whole, 1, TS_I32, TS_BY_MIN);
    if (whole) {
        int64_t integer = lua_tointeger(L, 1);
        ts_allreduce(&integer, 1, TS_I64, how);
        lua_pushinteger(L, integer);
    } else {
        ts_allreduce(&real, 1, TS_F64, how);
        lua_pushnumber(L, real);
    }
    return 1;
}

static const ts_array *check_packed(lua_State *L, int arg)
{
    const ts_array *a = ts_check_array(L, arg);
    luaL_argcheck(L, ts_array_is_contiguous(a), arg, "not contiguous");
    return a;
}

/* In place. A complex array is combined part by part. */
static int l_combine_array(lua_State *L) /* combine_array(a, op) */
{
    const ts_array *a = check_packed(L, 1);
    const ts_combination how = check_combination(L, 2);
    const ts_dtype part = ts_real_dtype(a->dtype);
    luaL_argcheck(L, part == TS_F64 || part == TS_F32 || part == TS_I64 || part == TS_I32, 1,
                  "narrow type");
    ts_allreduce(ts_array_acquire(a, TS_READ_WRITE), ts_array_count(a) * (part == a->dtype ? 1 : 2),
                 part, how);
    return 0;
}

static int l_broadcast_array(lua_State *L) /* broadcast_array(a, root), in place */
{
    const ts_array *a = check_packed(L, 1);
    const int root = check_rank(L, 2);
    ts_broadcast(ts_array_acquire(a, root == ts_rank() ? TS_READ : TS_WRITE),
                 ts_array_count(a) * (int64_t)ts_dtype_size(a->dtype), root);
    return 0;
}

static int l_broadcast_text(lua_State *L) /* broadcast_text(text or nil, root) */
{
    const int root = check_rank(L, 2);
    size_t size = 0;
    const char *text = root == ts_rank() ? luaL_checklstring(L, 1, &size) : NULL;
    ts_broadcast(&size, sizeof size, root);
    luaL_Buffer buffer;
    char *room = luaL_buffinitsize(L, &buffer, size);
    if (text) memcpy(room, text, size);
    ts_broadcast(room, (int64_t)size, root);
    luaL_pushresultsize(&buffer, size);
    return 1;
}

int ts_open_mpi(lua_State *L)
{
    static const luaL_Reg functions[] = {{"meet", l_meet},
                                         {"meeting_count", l_meeting_count},
                                         {"first_with", l_first_with},
                                         {"with_own_draws", ts_call_with_own_draws},
                                         {"combine_numbers", l_combine_numbers},
                                         {"combine_array", l_combine_array},
                                         {"broadcast_array", l_broadcast_array},
                                         {"broadcast_text", l_broadcast_text},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
