#include "bind/columns.h"

#include "base/memory.h"

const char *ts_check_c_string(lua_State *L, int index, const char *function, const char *what)
{
    if (lua_type(L, index) != LUA_TSTRING)
        ts_raise(L, "%s: %s must be a string, not %s", function, what, ts_describe(L, index));
    size_t length;
    const char *text = lua_tolstring(L, index, &length);
    if (strlen(text) != length) ts_raise(L, "%s: %s has a zero byte", function, what);
    return text;
}

ts_text *ts_push_texts_of(lua_State *L, int index, const char *function, int64_t *count)
{
    index = lua_absindex(L, index);
    luaL_checktype(L, index, LUA_TTABLE);
    *count = (int64_t)lua_rawlen(L, index);
    ts_error err;
    ts_check_status(L, function, ts_memory_require(48.0 * (double)*count, "the text", &err), &err);
    ts_text *texts = lua_newuserdatauv(L, (size_t)*count * sizeof *texts, 1);
    lua_newtable(L);
    for (int64_t i = 0; i < *count; i++) {
        if (lua_rawgeti(L, index, i + 1) != LUA_TSTRING)
            ts_raise(L, "%s: item %ld must be a string, not %s", function, i + 1,
                     ts_describe(L, -1));
        texts[i].text = lua_tolstring(L, -1, &texts[i].length);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setiuservalue(L, -2, 1);
    return texts;
}

void ts_push_text_list(lua_State *L, const ts_text *texts, int64_t count)
{
    lua_createtable(L, count < INT32_MAX ? (int)count : 0, 0);
    for (int64_t i = 0; i < count; i++) {
        lua_pushlstring(L, texts[i].text, texts[i].length);
        lua_rawseti(L, -2, i + 1);
    }
}

void *ts_push_owner(lua_State *L, const char *type, size_t size, lua_CFunction release)
{
    void *owner = memset(lua_newuserdatauv(L, size, 1), 0, size);
    luaL_newmetatable(L, type); /* filled each time, in case memory ran out the first time */
    luaL_setfuncs(L, (const luaL_Reg[]){{"__gc", release}, {"__close", release}, {0}}, 0);
    lua_setmetatable(L, -2);
    return owner;
}
