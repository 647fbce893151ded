#include "bind/bind.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "array/on_device.h"
#include "bind/modules.h"

bool ts_is_user_frame(lua_State *L, lua_Debug *frame)
{
    lua_getinfo(L, "Sl", frame);
    return frame->currentline > 0 &&
           strncmp(frame->source, TS_CHUNK_PREFIX, strlen(TS_CHUNK_PREFIX)) != 0;
}

void ts_push_user_position(lua_State *L)
{
    lua_Debug frame;
    for (int level = 0; lua_getstack(L, level, &frame); level++) {
        if (!ts_is_user_frame(L, &frame)) continue;
        /* short_src would cut a long path. */
        const char *file = frame.source[0] == '@' ? frame.source + 1 : frame.short_src;
        lua_pushfstring(L, "%s:%d: ", file, frame.currentline);
        return;
    }
    lua_pushliteral(L, "");
}

void ts_raise(lua_State *L, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    luaL_checkstack(L, 2, NULL);
    ts_push_user_position(L);
    lua_pushstring(L, message);
    lua_concat(L, 2);
    lua_error(L);
    abort(); /* lua_error does not return, but is not declared so */
}

void ts_check_status(lua_State *L, const char *function, ts_status status, const ts_error *err)
{
    ts_error late;
    if (ts_array_late_failure(&late)) ts_raise(L, "%s", late.message);
    if (status) ts_raise(L, "%s: %s", function, err->message);
}

void ts_call_lua(lua_State *L, const char *module, const char *function, int arguments, int results)
{
    luaL_checkstack(L, 4, NULL);
    ts_require(L, module);
    lua_getfield(L, -1, function);
    lua_remove(L, -2);
    lua_insert(L, -1 - arguments);
    lua_call(L, arguments, results);
}

static void push_value_or_nil(lua_State *L, int index)
{
    if (lua_isnone(L, index))
        lua_pushnil(L);
    else
        lua_pushvalue(L, index);
}

const char *ts_describe(lua_State *L, int index)
{
    push_value_or_nil(L, index);
    ts_call_lua(L, "tessera.check", "describe", 1, 1);
    return lua_tostring(L, -1);
}

int64_t ts_check_integer(lua_State *L, int index, const char *function, const char *what)
{
    int whole = 0;
    const int64_t value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
    if (!whole)
        ts_raise(L, "%s: %s must be a whole number, not %s", function, what, ts_describe(L, index));
    return value;
}

/* Pushes function, what (unless NULL) and the value, as tessera.check takes them. */
static void push_subject(lua_State *L, int index, const char *function, const char *what)
{
    luaL_checkstack(L, 6, NULL);
    push_value_or_nil(L, index);
    lua_pushstring(L, function);
    if (what) lua_pushstring(L, what);
    lua_rotate(L, what ? -3 : -2, -1);
}

int ts_check_choice(lua_State *L, int index, const char *function, const char *what,
                    const char *const choices[])
{
    for (int i = 0; choices[i] && lua_type(L, index) == LUA_TSTRING; i++)
        if (strcmp(choices[i], lua_tostring(L, index)) == 0) return i;
    push_subject(L, index, function, what);
    lua_newtable(L);
    for (int i = 0; choices[i]; i++) {
        lua_pushstring(L, choices[i]);
        lua_rawseti(L, -2, i + 1);
    }
    ts_call_lua(L, "tessera.check", "value", 4, 0);
    ts_raise(L, "%s: %s is not valid", function, what);
}

/* Whether the key and the value on top of the stack are plainly right. */
static bool is_plain_option(lua_State *L, const ts_option known[])
{
    if (lua_type(L, -2) != LUA_TSTRING) return false;
    const char *name = lua_tostring(L, -2);
    while (known->name && (known->name[0] != name[0] || strcmp(known->name, name) != 0)) known++;
    if (!known->name || strlen(name) != lua_rawlen(L, -2)) return false;
    const int type = lua_type(L, -1);
    if (lua_isinteger(L, -1) && !strcmp(known->kind, "integer")) return true;
    if (type == LUA_TNUMBER)
        return isfinite(lua_tonumber(L, -1)) &&
               (!strcmp(known->kind, "number") || !strcmp(known->kind, "number|array"));
    return (type == LUA_TBOOLEAN || type == LUA_TSTRING) &&
           !strcmp(known->kind, lua_typename(L, type));
}

/* Spares the usual call a trip through Lua, which would cost more than a small routine. */
static bool are_plain_options(lua_State *L, int arg, const ts_option known[])
{
    const int top = lua_gettop(L);
    bool plain = lua_istable(L, arg) && !lua_getmetatable(L, arg);
    for (lua_pushnil(L); plain && lua_next(L, arg); lua_pop(L, 1))
        plain = is_plain_option(L, known);
    lua_settop(L, top);
    return plain;
}

void ts_check_options(lua_State *L, int arg, const char *function, const ts_option known[])
{
    if (lua_isnoneornil(L, arg) || are_plain_options(L, lua_absindex(L, arg), known)) return;
    push_subject(L, arg, function, NULL);
    lua_newtable(L);
    for (; known->name; known++) {
        lua_pushstring(L, known->kind);
        lua_setfield(L, -2, known->name);
    }
    ts_call_lua(L, "tessera.check", "options", 3, 0);
}

bool ts_get_option(lua_State *L, int arg, const char *name)
{
    if (!lua_istable(L, arg)) return false;
    arg = lua_absindex(L, arg);
    lua_pushstring(L, name);
    if (lua_rawget(L, arg) != LUA_TNIL) return true;
    lua_pop(L, 1);
    return false;
}

static uint64_t next_seed;

void ts_set_next_seed(uint64_t seed)
{
    next_seed = seed;
}

uint64_t ts_option_seed(lua_State *L, int arg)
{
    if (ts_get_option(L, arg, "seed")) {
        const uint64_t seed = (uint64_t)lua_tointeger(L, -1);
        lua_pop(L, 1);
        return seed;
    }
    if (!next_seed && getentropy(&next_seed, sizeof next_seed))
        ts_raise(L, "the system has no source of randomness; give the option 'seed'");
    return next_seed++;
}
