#include "bind/kernel_results.h"

#include <math.h>

static const char FUTURE[] = "tessera.future";
enum { KEPT_INIT = 1, KEPT_KERNEL };

/* Leaves the better of init and the value at the top, as the sequential loop would. */
static void apply_init(lua_State *L, int init, int position, bool least)
{
    if (lua_istable(L, init))
        lua_geti(L, init, position);
    else
        lua_pushvalue(L, init);
    const bool beaten = lua_isnil(L, -1) || isnan(lua_tonumber(L, -2)) ||
                        lua_compare(L, least ? -2 : -1, least ? -1 : -2, LUA_OPLT);
    lua_remove(L, beaten ? -1 : -2);
}

int ts_push_totals(lua_State *L, const ts_kernel *kernel, const ts_slot *totals, int init,
                   bool empty)
{
    const ts_slot *slot = totals;
    const int count = (int)kernel->plan.totals.count;
    luaL_checkstack(L, count + LUA_MINSTACK, NULL);
    for (int i = 0; i < count; i++, slot++) {
        const ts_total *total = &kernel->plan.totals.rows[i];
        if (total->kind == TS_TOTAL_INTEGER) lua_pushinteger(L, slot->i);
        if (total->kind == TS_TOTAL_FLOAT) lua_pushnumber(L, slot->f);
        if (total->kind == TS_TOTAL_BOOLEAN) lua_pushboolean(L, slot->i != 0);
        if (total->kind == TS_TOTAL_COMPLEX) {
            double *parts = ts_push_new_array(L, TS_C128, 0, NULL);
            parts[0] = slot->f, parts[1] = (++slot)->f;
        }
        if (empty && !lua_isnil(L, init)) {
            lua_pop(L, 1);
            lua_pushvalue(L, init);
            if (lua_istable(L, -1)) lua_geti(L, -1, i + 1), lua_remove(L, -2);
        } else if (total->extreme) {
            apply_init(L, init, i + 1, total->extreme == 1);
        }
    }
    return count;
}

static int release_future(lua_State *L)
{
    ts_future *future = luaL_checkudata(L, 1, FUTURE);
    ts_pending_defer(future->pending);
    future->pending = NULL;
    future->status = TS_FAIL(&future->failure, TS_INVALID, "the future is closed");
    return 0;
}

static int l_fetch(lua_State *L)
{
    ts_future *future = luaL_testudata(L, 1, FUTURE);
    if (!future) ts_raise(L, "fetch: call it on a future, as in future:fetch()");
    if (future->pending)
        future->status = ts_pending_fetch(future->pending, future->totals, &future->failure);
    future->pending = NULL;
    ts_check_status(L, "fetch", future->status, &future->failure);
    lua_getiuservalue(L, 1, KEPT_INIT);
    return ts_push_totals(L, future->kernel, future->totals, lua_gettop(L), future->empty);
}

static int index_future(lua_State *L)
{
    ts_check_choice(L, 2, "future", "a field", (const char *const[]){"fetch", NULL});
    lua_pushcfunction(L, l_fetch);
    return 1;
}

ts_future *ts_push_future(lua_State *L)
{
    ts_future *future = ts_push_object(L, sizeof *future, 2, FUTURE, release_future);
    lua_getmetatable(L, -1);
    lua_pushcfunction(L, index_future), lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
    if (lua_istable(L, TS_ROOT_INIT)) {
        lua_newtable(L);
        for (int i = 1; lua_rawgeti(L, TS_ROOT_INIT, i) != LUA_TNIL; i++) lua_rawseti(L, -2, i);
        lua_pop(L, 1);
    } else {
        lua_pushvalue(L, TS_ROOT_INIT);
    }
    lua_setiuservalue(L, -2, KEPT_INIT);
    return future;
}

void ts_future_keep(lua_State *L, int index, const ts_kernel *kernel)
{
    ts_future *future = lua_touserdata(L, index);
    future->kernel = kernel;
    ts_push_compiled(L, kernel);
    lua_setiuservalue(L, index, KEPT_KERNEL);
}
