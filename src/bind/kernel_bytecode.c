/* A kernel written inside a loop is a new closure at every launch, and dumping it would take longer
 * than a small launch does. So the bytecode is remembered by the closure's prototype. */
#include "bind/kernel_bytecode.h"

#include <string.h>

_Static_assert(LUA_VERSION_NUM == 504, "the closure's layout and the bytecode are Lua 5.4's");

/* The start of lobject.h's LClosure; Lua's API has no name for a prototype. */
typedef struct closure_head {
    const void *next;
    unsigned char type, marks, upvalue_count;
    const void *gray_list, *prototype;
} closure_head;

/* In the registry: prototype -> one of its closures, and closure -> bytecode. Both hold the closure
 * weakly. While it is there, the prototype lives, so its address cannot have been reused. */
static char closures_key, bytecodes_key;

static void push_weak_table(lua_State *L, const void *key, const char *mode)
{
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return;
    lua_pop(L, 1);
    lua_newtable(L);
    lua_newtable(L);
    lua_pushstring(L, mode);
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

/* The pieces are stored if there is room, and counted regardless. */
typedef struct dump {
    char *bytes;
    size_t size;
} dump;

static int collect(lua_State *L, const void *piece, size_t size, void *context)
{
    (void)L;
    dump *d = context;
    if (d->bytes) memcpy(d->bytes + d->size, piece, size);
    d->size += size;
    return 0;
}

static void push_dump(lua_State *L, int function)
{
    dump d = {0};
    lua_pushvalue(L, function);
    lua_dump(L, collect, &d, true);
    d = (dump){lua_newuserdatauv(L, d.size, 0), 0};
    lua_insert(L, -2);
    lua_dump(L, collect, &d, true);
    lua_pushlstring(L, d.bytes, d.size);
}

void ts_push_bytecode(lua_State *L, int function)
{
    const int top = lua_gettop(L), closures = top + 1, bytecodes = top + 2;
    if (lua_iscfunction(L, function)) {
        lua_pushnil(L);
        return;
    }
    function = lua_absindex(L, function);
    const void *prototype = ((const closure_head *)lua_topointer(L, function))->prototype;
    push_weak_table(L, &closures_key, "v");
    push_weak_table(L, &bytecodes_key, "k");
    lua_rawgetp(L, closures, prototype);
    if (lua_rawget(L, bytecodes) != LUA_TSTRING) {
        push_dump(L, function);
        lua_pushvalue(L, function);
        lua_pushvalue(L, -2);
        lua_rawset(L, bytecodes);
        lua_pushvalue(L, function);
        lua_rawsetp(L, closures, prototype);
    }
    lua_replace(L, top + 1);
    lua_settop(L, top + 1);
}
