#include "bind/modules.h"

#include "base/threads.h"
#include "bind/bind.h"

/* X(name) makes ts_open_<name>, a lua_CFunction, the loader of the module "tessera.core.<name>". */
/* clang-format off */
#define C_MODULES(X) \
    X(amr) \
    X(amr_output) \
    X(array) \
    X(blas) \
    X(constructors) \
    X(map) \
    X(math) \
    X(csv) \
    X(decompositions) \
    X(device) \
    X(eigs) \
    X(geo) \
    X(geo_statistics) \
    X(kernel) \
    X(krylov) \
    X(linalg) \
    X(lists) \
    X(mpi) \
    X(netcdf) \
    X(netcdf_write) \
    X(plot) \
    X(plot_picture) \
    X(random) \
    X(runtime) \
    X(tasks) \
    X(sparse) \
    X(split)
/* clang-format on */

#define DECLARE(name) int ts_open_##name(lua_State *L);
#define ENTRY(name) {"tessera.core." #name, ts_open_##name},
C_MODULES(DECLARE)
static const luaL_Reg c_modules[] = {C_MODULES(ENTRY){NULL, NULL}};

static const char require_key[] = "tessera.require", globals_key[] = "tessera.globals";

/* Our modules get a copy of the globals, so that `error = 0.1` in a script cannot break them. */
static void shield_modules(lua_State *L)
{
    lua_newtable(L);
    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, -2); lua_rawset(L, -5)) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
    }
    lua_pop(L, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "_G");
    lua_setfield(L, LUA_REGISTRYINDEX, globals_key);
}

static int load_embedded(lua_State *L)
{
    const ts_lua_source *source = lua_touserdata(L, lua_upvalueindex(1));
    const char *chunk = lua_pushfstring(L, TS_CHUNK_PREFIX "%s", source->module);
    if (luaL_loadbufferx(L, (const char *)source->text, source->size, chunk, "t"))
        return lua_error(L);
    lua_getfield(L, LUA_REGISTRYINDEX, globals_key);
    lua_setupvalue(L, -2, 1); /* _ENV */
    lua_pushstring(L, source->module);
    lua_call(L, 1, 1);
    return 1;
}

void ts_require(lua_State *L, const char *module)
{
    lua_getfield(L, LUA_REGISTRYINDEX, require_key);
    lua_pushstring(L, module);
    lua_call(L, 1, 1);
}

/* Another interpreter has set `arg` already; the command hands over its arguments later. */
static void adopt_arguments(lua_State *L)
{
    if (lua_getglobal(L, "arg") == LUA_TTABLE && lua_rawlen(L, -1) > 0) {
        lua_newtable(L);
        for (lua_Integer i = (lua_Integer)lua_rawlen(L, -2); i > 0; i--) {
            lua_rawgeti(L, -2, i);
            lua_rawseti(L, -2, i);
        }
        ts_call_lua(L, "tessera.params", "start", 1, 0);
    }
    lua_pop(L, 1);
}

int luaopen_tessera(lua_State *L)
{
    ts_thread_count(); /* settles the size of every OpenMP team */
    shield_modules(L);
    lua_getglobal(L, "require");
    lua_setfield(L, LUA_REGISTRYINDEX, require_key);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    luaL_setfuncs(L, c_modules, 0);
    for (const ts_lua_source *source = ts_lua_sources; source->module; source++) {
        lua_pushlightuserdata(L, (void *)source);
        lua_pushcclosure(L, load_embedded, 1);
        lua_setfield(L, -2, source->module);
    }
    ts_require(L, "tessera.core.array"); /* any binding may push an array */
    adopt_arguments(L);
    lua_getfield(L, -2, "tessera");
    lua_call(L, 0, 1);
    return 1;
}
