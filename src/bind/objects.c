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

void ts_set_flag(lua_State *L, const char *field, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, field);
}

void ts_set_text(lua_State *L, const char *field, const char *text)
{
    lua_pushstring(L, text);
    lua_setfield(L, -2, field);
}

double ts_number_field(lua_State *L, int table, const char *field, double otherwise)
{
    const double value =
        lua_getfield(L, table, field) == LUA_TNIL ? otherwise : lua_tonumber(L, -1);
    lua_pop(L, 1);
    return value;
}

int64_t ts_integer_field(lua_State *L, int table, const char *field, int64_t otherwise)
{
    const int64_t value =
        lua_getfield(L, table, field) == LUA_TNIL ? otherwise : lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

bool ts_flag_field(lua_State *L, int table, const char *field)
{
    lua_getfield(L, table, field);
    const bool flag = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return flag;
}

void ts_push_numbers(lua_State *L, int64_t count, const double *values)
{
    lua_createtable(L, count < INT_MAX ? (int)count : 0, 0);
    for (int64_t i = 0; i < count; i++) {
        lua_pushnumber(L, values[i]);
        lua_rawseti(L, -2, i + 1);
    }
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
