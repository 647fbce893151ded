/* tessera.core.lists: the loops over a frame's columns of text, which are Lua lists. */
#include "base/memory.h"
#include "bind/array.h"

int ts_open_lists(lua_State *L);

static void push_list_for(lua_State *L, const char *function, int64_t count)
{
    ts_error err;
    ts_check_status(L, function, ts_memory_require(16 * (double)count, "the column", &err), &err);
    lua_createtable(L, count < INT32_MAX ? (int)count : 0, 0);
}

static int l_copy_texts(lua_State *L) /* (list) -> a copy, or nil and the row that is not text */
{
    const int64_t count = luaL_len(L, 1);
    push_list_for(L, "frame", count);
    for (int64_t row = 1; row <= count; row++) {
        if (lua_geti(L, 1, row) != LUA_TSTRING) return lua_pushnil(L), lua_pushinteger(L, row), 2;
        lua_rawseti(L, -2, row);
    }
    return 1;
}

static int l_take(lua_State *L) /* (list, indices) */
{
    const ts_array *chosen = ts_check_contiguous(L, 2, TS_I64);
    const int64_t count = ts_array_count(chosen), *indices = ts_check_host(L, chosen, TS_READ);
    push_list_for(L, "take", count);
    for (int64_t i = 0; i < count; i++) {
        lua_geti(L, 1, indices[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

/* (list, a list or a string, equal) -> a mask, or nil and the row whose types differ */
static int l_compare(lua_State *L)
{
    const int64_t count = luaL_len(L, 1);
    const bool paired = lua_istable(L, 2), equal = lua_toboolean(L, 3);
    uint8_t *mask = ts_push_new_array(L, TS_BOOL, 1, &count);
    const int top = lua_gettop(L);
    for (int64_t row = 1; row <= count; row++, lua_settop(L, top)) {
        if (lua_geti(L, 1, row) != (paired ? lua_geti(L, 2, row) : LUA_TSTRING))
            return lua_pushnil(L), lua_pushinteger(L, row), 2;
        mask[row - 1] = lua_compare(L, top + 1, paired ? top + 2 : 2, LUA_OPEQ) == equal;
    }
    return 1;
}

/* (list) -> each row's code, and the code of each distinct item, which count from 1 */
static int l_encode(lua_State *L)
{
    const int64_t count = luaL_len(L, 1);
    int64_t *codes = ts_push_new_array(L, TS_I64, 1, &count), distinct = 0;
    lua_newtable(L);
    const int known = lua_gettop(L);
    for (int64_t row = 1; row <= count; row++, lua_settop(L, known)) {
        lua_geti(L, 1, row);
        if (lua_rawget(L, known) == LUA_TNUMBER) {
            codes[row - 1] = lua_tointeger(L, -1);
            continue;
        }
        lua_geti(L, 1, row);
        lua_pushinteger(L, codes[row - 1] = ++distinct);
        lua_rawset(L, known);
    }
    return 2;
}

int ts_open_lists(lua_State *L)
{
    static const luaL_Reg functions[] = {{"copy_texts", l_copy_texts},
                                         {"take", l_take},
                                         {"compare", l_compare},
                                         {"encode", l_encode},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
