#include "bind/objects.h"

#include <string.h>

void ts_set_number(lua_State *L, const char *field, double value)
{
    lua_pushnumber(L, value);
    lua_setfield(L, -2, field);
}

void ts_set_integer(lua_State *L, const char *field, int64_t value)
{
    lua_pushinteger(L, value);
    lua_setfield(L, -2, field);
}

void *ts_push_object(lua_State *L, size_t size, int user_values, const char *type,
                     lua_CFunction release)
{
    void *object = memset(lua_newuserdatauv(L, size, user_values), 0, size);
    if (luaL_newmetatable(L, type)) {
        lua_pushcfunction(L, release);
        lua_setfield(L, -2, "__gc");
        lua_pushstring(L, type);
        lua_setfield(L, -2, "__metatable");
    }
    lua_setmetatable(L, -2);
    return object;
}
