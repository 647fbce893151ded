/* The split array's userdata: its lifetime, fields, indexing and views. */
#include "bind/split.h"

#include <inttypes.h>
#include <string.h>

#include "bind/mpi.h"
#include "bind/objects.h"

typedef struct boxed_split {
    ts_split split;
    const void *tag;
} boxed_split;

static char metatable_key;
static bool any_made; /* spares other scripts the search among arguments */

static boxed_split *test_box(lua_State *L, int index)
{
    boxed_split *box = lua_touserdata(L, index);
    return box && lua_rawlen(L, index) == sizeof *box && box->tag == &metatable_key ? box : NULL;
}

ts_split *ts_test_split(lua_State *L, int index)
{
    boxed_split *box = test_box(L, index);
    if (box && !box->split.store) ts_raise(L, "the array has been freed");
    return box ? &box->split : NULL;
}

ts_split *ts_check_split(lua_State *L, int arg)
{
    ts_split *a = ts_test_split(L, arg);
    if (!a) ts_raise(L, "expected a split array, not %s", ts_describe(L, arg));
    return a;
}

bool ts_any_split(lua_State *L)
{
    for (int arg = any_made ? lua_gettop(L) : 0; arg > 0; arg--)
        if (test_box(L, arg)) return true;
    return false;
}

int ts_forward_split(lua_State *L, const char *module, const char *handler, const char *name)
{
    lua_Debug frame;
    lua_pushstring(L, name);
    lua_getstack(L, 0, &frame);
    lua_getinfo(L, "f", &frame);
    lua_rotate(L, 1, 2);
    ts_call_lua(L, module, handler, lua_gettop(L), 1);
    return 1;
}

static ts_array *push_gathered(lua_State *L, const ts_split *a)
{
    ts_array *whole = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, "gather", whole, ts_split_gather(a, true, whole, &err), &err);
    const ts_split_home *home = &ts_split_form_of(a)->home;
    ts_array_settle(whole, home->local > 1 ? ts_default_device() : home->devices[0]);
    return whole;
}

ts_array *ts_gather_in_place(lua_State *L, int index)
{
    index = lua_absindex(L, index);
    ts_array *whole = push_gathered(L, ts_check_split(L, index));
    lua_replace(L, index);
    return whole;
}

static int push_view(lua_State *L, const ts_split *view)
{
    if (view->whole.rank > 0) {
        ts_split *out = ts_push_split(L);
        *out = ts_split_share(view);
        return 1;
    }
    const ts_array *element = push_gathered(L, view);
    ts_push_element(L, ts_array_acquire(element, TS_READ), element->dtype);
    return 1;
}

/* The array at 1, with its first index fixed by the key at 2. */
static ts_split check_row(lua_State *L, ts_access access)
{
    ts_split row = *ts_check_split(L, 1);
    int whole = 0;
    const int64_t index = lua_type(L, 2) == LUA_TNUMBER ? lua_tointegerx(L, 2, &whole) : 0;
    if (!whole) ts_raise(L, "an array's index must be a whole number, not %s", ts_describe(L, 2));
    const int64_t n = row.whole.shape[0], reach = ts_split_reach(&row, 0, TS_READ);
    if (index < 1 - reach || index > n + reach)
        ts_raise(L, "index %" PRId64 " is out of range %" PRId64 "..%" PRId64, index, 1 - reach,
                 n + reach);
    if ((index < 1 || index > n) && !ts_split_reach(&row, 0, access))
        ts_raise(L, "index %" PRId64 " is in a periodic halo, which only mirrors the far side",
                 index);
    ts_split_select(&row, 0, index - 1);
    return row;
}

static void push_list(lua_State *L, int count, const int64_t *numbers, const bool *flags)
{
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        numbers ? lua_pushinteger(L, numbers[i]) : lua_pushboolean(L, flags[i]);
        lua_rawseti(L, -2, i + 1);
    }
}

static const char *device_name(const ts_split_home *home)
{
    if (home->local > 1) return "all";
    return home->devices[0] ? ts_device_facts_of(home->devices[0])->name : "cpu";
}

/* The methods are the first upvalue. */
static int push_field(lua_State *L, const ts_split *a, const char *name)
{
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL) return 1;
    const ts_split_form form = ts_split_form_like(a);
    if (strcmp(name, "shape") == 0) push_list(L, form.rank, form.shape, NULL);
    if (strcmp(name, "halo") == 0) push_list(L, form.rank, form.halo, NULL);
    if (strcmp(name, "periodic") == 0) push_list(L, form.rank, NULL, form.periodic);
    if (strcmp(name, "dtype") == 0) lua_pushstring(L, ts_dtype_names[form.dtype]);
    if (strcmp(name, "device") == 0) lua_pushstring(L, device_name(&form.home));
    if (strcmp(name, "distributed") == 0) lua_pushboolean(L, form.home.ranks > 1);
    return 1;
}

static int l_index(lua_State *L)
{
    const ts_split *a = ts_check_split(L, 1);
    if (lua_type(L, 2) == LUA_TSTRING) return push_field(L, a, lua_tostring(L, 2));
    if (ts_is_ipairs_at_end(L, &a->whole)) return 0;
    const ts_split row = check_row(L, TS_READ);
    return push_view(L, &row);
}

static ts_status store_element(const ts_split *element, const void *bytes, ts_error *err)
{
    const ts_split_home *home = &ts_split_form_of(element)->home;
    ts_status status = TS_OK;
    for (int i = 0; !status && i < home->local; i++) {
        const ts_planes held = ts_split_planes(element, ts_first_piece(home) + i);
        ts_array piece;
        if ((status = ts_split_piece(element, i, &piece, err))) break;
        if (held.begin < held.end && !(status = ts_array_prepare(&piece, TS_WRITE, err)) &&
            !(status = ts_array_fetch(&piece, err)))
            memcpy(ts_array_acquire(&piece, TS_WRITE), bytes, ts_dtype_size(piece.dtype));
        ts_array_release(&piece);
    }
    ts_split_touch(element);
    return ts_split_agree(element, status, err);
}

static int l_newindex(lua_State *L)
{
    const ts_split row = check_row(L, TS_WRITE);
    if (row.whole.rank > 0) {
        push_view(L, &row);
        lua_pushvalue(L, 3);
        ts_call_lua(L, "tessera.split.pieces", "assign", 2, 0);
        return 0;
    }
    ts_scalar value, stored = {0};
    ts_error err;
    if (!ts_to_scalar(L, 3, &value))
        ts_raise(L, "an array's element must be a number, not %s", ts_describe(L, 3));
    const uint64_t digest = ts_split_form_of(&row)->home.ranks > 1 ? ts_digest(L, 3) : 0;
    ts_status status = ts_split_meet(&row, "assignment", digest, &err);
    if (!status)
        status =
            ts_split_agree(&row, ts_store_scalar(&stored.as, row.whole.dtype, value, &err), &err);
    if (!status) status = store_element(&row, &stored.as, &err);
    ts_check_status(L, "assignment", status, &err);
    return 0;
}

static int l_view(lua_State *L)
{
    ts_split view = *ts_check_split(L, 1);
    const int given = lua_gettop(L) - 1, rank = view.whole.rank;
    const int split_axis = ts_split_is_plane(&view) ? -1 : rank - 1;
    if (given > rank) ts_raise(L, "view: %d ranges for an array of rank %d", given, rank);
    for (int axis = given - 1; axis >= 0; axis--) {
        const ts_selection s = ts_check_selection(L, axis + 2, axis, view.whole.shape[axis],
                                                  ts_split_reach(&view, axis, TS_WRITE));
        if (axis == split_axis && s.step < 0 && s.count > 1)
            ts_raise(L, "view: a split array's last axis cannot be reversed; use a:gather() first");
        if (s.dropped)
            ts_split_select(&view, axis, s.first);
        else
            ts_split_slice(&view, axis, s.first, s.count, s.step);
    }
    return push_view(L, &view);
}

static int l_gather(lua_State *L)
{
    push_gathered(L, ts_check_split(L, 1));
    return 1;
}

static int l_exchange(lua_State *L)
{
    const ts_split *a = ts_check_split(L, 1);
    ts_error err;
    TS_RETRY(L, "exchange", ts_split_exchange(a, &err), &err);
    lua_settop(L, 1);
    return 1;
}

static int l_local_range(lua_State *L)
{
    const ts_split *a = ts_check_split(L, 1);
    const ts_split_home *home = &ts_split_form_of(a)->home;
    lua_pushinteger(L, ts_split_planes(a, ts_first_piece(home)).begin + 1);
    lua_pushinteger(L, ts_split_planes(a, ts_first_piece(home) + home->local - 1).end);
    return 2;
}

static int l_len(lua_State *L)
{
    lua_pushinteger(L, ts_check_split(L, 1)->whole.shape[0]);
    return 1;
}

static int l_gc(lua_State *L)
{
    boxed_split *box = test_box(L, 1);
    if (box) ts_split_release(&box->split);
    return 0;
}

static int l_tostring(lua_State *L)
{
    lua_settop(L, 1);
    ts_call_lua(L, "tessera.split.pieces", "show", 1, 1);
    return 1;
}

/* A plain array's methods, under those that work piece by piece. */
static void push_methods(lua_State *L)
{
    static const luaL_Reg methods[] = {{"view", l_view},
                                       {"gather", l_gather},
                                       {"exchange", l_exchange},
                                       {"local_range", l_local_range},
                                       {NULL, NULL}};
    lua_newtable(L);
    luaL_setfuncs(L, ts_view_methods, 0);
    ts_add_math_methods(L);
    luaL_setfuncs(L, methods, 0);
    ts_call_lua(L, "tessera.split.pieces", "with_methods", 1, 1);
}

static void push_metatable(lua_State *L)
{
    static const luaL_Reg events[] = {
        {"__newindex", l_newindex}, {"__len", l_len}, {"__pairs", ts_array_pairs},
        {"__tostring", l_tostring}, {"__gc", l_gc},   {NULL, NULL}};
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &metatable_key) == LUA_TTABLE) return;
    lua_pop(L, 1);
    lua_newtable(L);
    push_methods(L);
    lua_pushcclosure(L, l_index, 1);
    lua_setfield(L, -2, "__index");
    luaL_setfuncs(L, events, 0);
    ts_add_operators(L);
    ts_set_text(L, "__name", "array");
    ts_set_text(L, "__metatable", "array");
    lua_pushvalue(L, -1), lua_rawsetp(L, LUA_REGISTRYINDEX, &metatable_key);
}

ts_split *ts_push_split(lua_State *L)
{
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    ts_pace_collector(L);
    any_made = true;
    boxed_split *box = lua_newuserdatauv(L, sizeof *box, 0);
    *box = (boxed_split){.tag = &metatable_key};
    push_metatable(L);
    lua_setmetatable(L, -2);
    return &box->split;
}

static bool is_text(lua_State *L, int index, const char *text)
{
    return lua_type(L, index) == LUA_TSTRING && strcmp(lua_tostring(L, index), text) == 0;
}

/* The options are the last argument. */
static bool asks_for_split(lua_State *L)
{
    const int options = lua_gettop(L);
    if (options == 0 || !lua_istable(L, options) || lua_rawlen(L, options) > 0) return false;
    bool asks = false;
    for (lua_pushnil(L); !asks && lua_next(L, options); lua_pop(L, 1))
        asks = is_text(L, -2, "halo") || is_text(L, -2, "periodic") ||
               is_text(L, -2, "distributed") || is_text(L, -1, "all") || test_box(L, -1);
    lua_settop(L, options);
    return asks;
}

static int l_construct(lua_State *L)
{
    const luaL_Reg *plain = lua_touserdata(L, lua_upvalueindex(1));
    const bool copies_split = any_made && test_box(L, 1) && strcmp(plain->name, "array") == 0;
    if (!copies_split && !asks_for_split(L)) return plain->func(L);
    lua_pushstring(L, plain->name);
    lua_pushcfunction(L, plain->func);
    lua_rotate(L, 1, 2);
    ts_call_lua(L, "tessera.split.construct", "construct", lua_gettop(L), 1);
    return 1;
}

void ts_offer_splits(lua_State *L, const luaL_Reg constructors[])
{
    for (; constructors->name; constructors++) {
        lua_pushlightuserdata(L, (void *)constructors);
        lua_pushcclosure(L, l_construct, 1);
        lua_setfield(L, -2, constructors->name);
    }
}
