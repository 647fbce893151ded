/* What the Lua half needs from C, apart from arrays. */
#include "base/clock.h"
#include "base/memory.h"
#include "bind/bind.h"
#include "bind/modules.h"
#include "comm/comm.h"

int ts_open_runtime(lua_State *L);

static int l_time(lua_State *L)
{
    lua_pushnumber(L, ts_seconds());
    return 1;
}

static int l_raise(lua_State *L) /* raise(message, is_usage_error) */
{
    const bool is_usage_error = lua_toboolean(L, 2);
    ts_push_user_position(L);
    lua_pushvalue(L, 1);
    lua_concat(L, 2);
    if (is_usage_error) {
        lua_pushvalue(L, -1);
        lua_setfield(L, LUA_REGISTRYINDEX, TS_USAGE_ERROR);
    }
    return lua_error(L);
}

static int l_require_memory(lua_State *L) /* require_memory(function, bytes, what) */
{
    ts_error err;
    const ts_status status =
        ts_memory_require(luaL_checknumber(L, 2), luaL_checkstring(L, 3), &err);
    ts_check_status(L, luaL_checkstring(L, 1), status, &err);
    return 0;
}

int ts_open_runtime(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"time", l_time}, {"raise", l_raise}, {"require_memory", l_require_memory}, {NULL, NULL}};
    luaL_newlib(L, functions);
    lua_pushinteger(L, ts_rank());
    lua_setfield(L, -2, "rank");
    lua_pushinteger(L, ts_rank_count());
    lua_setfield(L, -2, "rank_count");
    return 1;
}
