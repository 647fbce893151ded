/* The array userdata: its lifetime, fields and indexing. */
#include "bind/array.h"

#include <inttypes.h>
#include <string.h>

#include "array/promise.h"
#include "bind/split.h"

/* a[i][j] makes a row for every element that it reads, and finalizers are slow. So a row has none:
 * it borrows its owner's reference, and keeps the owner alive as its user value. An owner's user
 * value is the list of its rows, while it is among the last few that loops have come back to. */
typedef struct boxed_array {
    ts_array array;
    const struct boxed_array *owner; /* itself, unless it is a row */
    const void *tag;                 /* quicker to test than a metatable */
    int64_t rows_made;
} boxed_array;

/* Their addresses are the registry's keys for the metatables, and for the owners that keep rows. */
static char owner_key, row_key, keepers_key;

static lua_CFunction ipairs_step; /* the iterator that ipairs returns */

static boxed_array *test_box(lua_State *L, int index)
{
    boxed_array *box = lua_touserdata(L, index);
    return box && lua_rawlen(L, index) == sizeof *box && box->tag == &owner_key ? box : NULL;
}

ts_array *ts_test_pending(lua_State *L, int index)
{
    boxed_array *box = test_box(L, index);
    if (box && !box->owner->array.storage) ts_raise(L, "the array has been freed");
    if (box) return &box->array;
    return ts_test_split(L, index) ? ts_gather_in_place(L, index) : NULL;
}

ts_array *ts_check_pending(lua_State *L, int arg)
{
    ts_array *a = ts_test_pending(L, arg);
    if (a) return a;
    lua_Debug frame;
    const bool named = lua_getstack(L, 0, &frame) && lua_getinfo(L, "n", &frame) && frame.name;
    const char *found = ts_describe(L, arg);
    ts_raise(L, "%s%sexpected an array, not %s", named ? frame.name : "", named ? ": " : "", found);
}

static ts_array *prepared(lua_State *L, ts_array *a, ts_access access)
{
    if (a && !ts_array_is_prepared(a, access)) ts_prepare(L, a, access);
    return a;
}

ts_array *ts_test_array(lua_State *L, int index)
{
    return prepared(L, ts_test_pending(L, index), TS_READ_WRITE);
}

ts_array *ts_check_array(lua_State *L, int arg)
{
    return prepared(L, ts_check_pending(L, arg), TS_READ_WRITE);
}

ts_array *ts_check_readable(lua_State *L, int arg)
{
    return prepared(L, ts_check_pending(L, arg), TS_READ);
}

static ts_array *viewable(lua_State *L, ts_array *a)
{
    return ts_array_is_promised(a) ? a : prepared(L, a, TS_READ);
}

ts_array *ts_check_viewable(lua_State *L, int arg)
{
    return viewable(L, ts_check_pending(L, arg));
}

ts_array *ts_push_array(lua_State *L)
{
    luaL_checkstack(L, 4, NULL);
    ts_pace_collector(L);
    boxed_array *box = lua_newuserdatauv(L, sizeof *box, 1);
    *box = (boxed_array){.owner = box, .tag = &owner_key};
    lua_rawgetp(L, LUA_REGISTRYINDEX, &owner_key);
    lua_setmetatable(L, -2);
    return &box->array;
}

ts_array *ts_push_view(lua_State *L, const ts_array *a)
{
    ts_array *view = ts_push_array(L);
    *view = ts_array_share(a);
    return view;
}

ts_array *ts_push_result_on(lua_State *L, const char *function, ts_device *device, ts_dtype dtype,
                            int rank, const int64_t *shape)
{
    ts_leave_room(L, device, dtype, rank, shape);
    ts_array *a = ts_push_array(L);
    ts_error err;
    const ts_status status =
        TS_TRY_TWICE(L, a, ts_array_new_on(device, dtype, rank, shape, a, &err));
    if (status && !function) ts_raise(L, "%s", err.message);
    ts_check_status(L, function, status, &err);
    return a;
}

ts_array *ts_push_result(lua_State *L, const char *function, ts_dtype dtype, int rank,
                         const int64_t *shape)
{
    ts_array *a = ts_push_result_on(L, function, NULL, dtype, rank, shape);
    if (rank) ts_array_settle(a, ts_default_device());
    return a;
}

void *ts_check_host(lua_State *L, const ts_array *a, ts_access access)
{
    ts_error err;
    if (ts_array_device(a) && ts_array_fetch(a, &err)) ts_raise(L, "%s", err.message);
    return ts_array_acquire(a, access);
}

void *ts_push_new_array(lua_State *L, ts_dtype dtype, int rank, const int64_t *shape)
{
    return ts_array_acquire(ts_push_result(L, NULL, dtype, rank, shape), TS_WRITE);
}

ts_array *ts_check_contiguous(lua_State *L, int arg, ts_dtype dtype)
{
    arg = lua_absindex(L, arg);
    ts_array *a = ts_check_readable(L, arg);
    if (a->dtype == dtype && ts_array_is_contiguous(a)) return a;
    ts_array *packed = ts_push_result_on(L, NULL, ts_array_device(a), dtype, a->rank, a->shape);
    ts_error err;
    if (TS_TRY_TWICE(L, &(ts_array){0}, ts_array_initialize(packed, a, &err)))
        ts_raise(L, "%s", err.message);
    lua_replace(L, arg);
    return packed;
}

void ts_push_element(lua_State *L, const void *element, ts_dtype dtype)
{
    const ts_scalar value = ts_load_scalar(element, dtype);
    if (dtype == TS_BOOL)
        lua_pushboolean(L, value.as.i64 != 0);
    else if (value.dtype == TS_I64)
        lua_pushinteger(L, value.as.i64);
    else if (value.dtype == TS_F64)
        lua_pushnumber(L, value.as.f64);
    else
        *(double _Complex *)ts_push_new_array(L, TS_C128, 0, NULL) = value.as.c128;
}

bool ts_to_scalar(lua_State *L, int index, ts_scalar *out)
{
    const int type = lua_type(L, index);
    const ts_array *a =
        type == LUA_TUSERDATA && test_box(L, index) ? ts_test_pending(L, index) : NULL;
    if (type == LUA_TNUMBER && lua_isinteger(L, index))
        *out = (ts_scalar){TS_I64, {.i64 = lua_tointeger(L, index)}};
    else if (type == LUA_TNUMBER)
        *out = (ts_scalar){TS_F64, {.f64 = lua_tonumber(L, index)}};
    else if (type == LUA_TBOOLEAN)
        *out = (ts_scalar){TS_I64, {.i64 = lua_toboolean(L, index)}};
    else if (a && a->rank == 0)
        *out = ts_load_scalar(ts_array_acquire(a, TS_READ), a->dtype);
    else
        return false;
    return true;
}

ts_array *ts_check_operand(lua_State *L, int arg, const char *function)
{
    ts_array *a = ts_test_pending(L, arg);
    ts_scalar value;
    ts_error err;
    if (a) {
        /* Tasks fail only once, so they run in the call that raises. It also tries harder. */
        if (ts_array_is_promised(a) || ts_array_reuse(a, &err)) ts_prepare(L, a, TS_READ);
        return a;
    }
    if (ts_to_scalar(L, arg, &value)) {
        a = ts_push_result(L, function, lua_isboolean(L, arg) ? TS_BOOL : value.dtype, 0, NULL);
        ts_store_scalar(ts_array_acquire(a, TS_WRITE), a->dtype, value, &err);
    } else if (lua_istable(L, arg)) {
        a = ts_push_nested(L, arg, function, NULL);
        ts_array_let_roam(a);
    } else {
        ts_raise(L, "%s: expected an array or a number, not %s", function, ts_describe(L, arg));
    }
    lua_replace(L, arg);
    return a;
}

/* The key at stack index 2 as an index of the first axis, counting from 0. */
static int64_t check_index(lua_State *L, const ts_array *a)
{
    int whole = 0;
    const int64_t index = lua_type(L, 2) == LUA_TNUMBER ? lua_tointegerx(L, 2, &whole) : 0;
    if (a->rank == 0) ts_raise(L, "a complex number has no elements, only the fields re and im");
    if (!whole)
        ts_raise(L, "an array's index must be a whole number, not %s%s", ts_describe(L, 2),
                 lua_istable(L, 2) || test_box(L, 2) ? "; use a:take or a:view" : "");
    if (index < 1 || index > a->shape[0])
        ts_raise(L, "index %" PRId64 " is out of range 1..%" PRId64, index, a->shape[0]);
    return index - 1;
}

static void *vector_element(lua_State *L, const ts_array *a, int64_t index, ts_access access)
{
    if (ts_array_device(a)) { /* so that only its block is moved */
        ts_array element = *a;
        ts_array_slice(&element, 0, index, 1, 1);
        return ts_check_host(L, &element, access);
    }
    const int64_t bytes = index * a->strides[0] * (int64_t)ts_dtype_size(a->dtype);
    return (char *)ts_array_acquire(a, access) + bytes;
}

static void push_new_row(lua_State *L, const boxed_array *parent, int64_t index)
{
    boxed_array *row = lua_newuserdatauv(L, sizeof *row, 1);
    *row = *parent;
    ts_array_select(&row->array, 0, index);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &row_key);
    lua_setmetatable(L, -2);
}

/* Rows can be many times the size of their matrix, so a new list takes the place of the oldest. */
static void push_new_rows(lua_State *L, int64_t rows)
{
    enum { MOST_KEEPERS = 16 };
    static int place;
    place = place % MOST_KEEPERS + 1;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &keepers_key);
    if (lua_rawgeti(L, -1, place) != LUA_TNIL) {
        ((boxed_array *)lua_touserdata(L, -1))->rows_made = 0;
        lua_pushnil(L), lua_setiuservalue(L, -2, 1);
    }
    lua_pushvalue(L, 1), lua_rawseti(L, -3, place);
    lua_createtable(L, (int)rows, 0);
    lua_pushvalue(L, -1), lua_setiuservalue(L, 1, 1);
}

static void push_row(lua_State *L, boxed_array *parent, int64_t index)
{
    enum { MOST_KEPT = 4096, FEW = 64 };
    const int64_t rows = parent->array.shape[0];
    if (parent->owner != parent || rows > MOST_KEPT || parent->rows_made++ < 2 * rows + FEW) {
        push_new_row(L, parent, index);
        return;
    }
    if (lua_getiuservalue(L, 1, 1) != LUA_TTABLE) push_new_rows(L, rows);
    if (lua_rawgeti(L, -1, index + 1) != LUA_TNIL) return;
    push_new_row(L, parent, index);
    lua_pushvalue(L, -1), lua_rawseti(L, -4, index + 1);
}

static void push_shape(lua_State *L, const ts_array *a)
{
    lua_createtable(L, a->rank, 0);
    for (int axis = 0; axis < a->rank; axis++) {
        lua_pushinteger(L, a->shape[axis]);
        lua_rawseti(L, -2, axis + 1);
    }
}

/* The methods are the first upvalue. Like a table, an array answers nil to any other name. */
static void push_field(lua_State *L, const ts_array *a, const char *name)
{
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL) return;
    if (strcmp(name, "shape") == 0)
        push_shape(L, a);
    else if (strcmp(name, "dtype") == 0)
        lua_pushstring(L, ts_dtype_names[a->dtype]);
    else if (strcmp(name, "device") == 0)
        lua_pushstring(L, ts_array_device_name(a));
    else if (a->rank == 0 && (strcmp(name, "re") == 0 || strcmp(name, "im") == 0))
        lua_pushnumber(
            L, ts_load_scalar(ts_array_acquire(a, TS_READ), a->dtype).as.parts[name[0] == 'i']);
}

/* ipairs reads until it gets nil, so it alone may look past the end. */
bool ts_is_ipairs_at_end(lua_State *L, const ts_array *a)
{
    lua_Debug caller;
    if (a->rank == 0 || lua_tointeger(L, 2) != a->shape[0] + 1) return false;
    return lua_getstack(L, 1, &caller) && lua_getinfo(L, "f", &caller) &&
           lua_tocfunction(L, -1) == ipairs_step;
}

static int l_index(lua_State *L)
{
    ts_array *a = ts_check_pending(L, 1);
    int64_t index = lua_isinteger(L, 2) ? lua_tointeger(L, 2) : 0;
    if (a->rank && index >= 1 && index <= a->shape[0]) {
        index--;
    } else if (lua_type(L, 2) == LUA_TSTRING) {
        push_field(L, a, lua_tostring(L, 2));
        return 1;
    } else if (ts_is_ipairs_at_end(L, a)) {
        return 0;
    } else {
        index = check_index(L, a);
    }
    if (a->rank == 1)
        ts_push_element(L, vector_element(L, prepared(L, a, TS_READ), index, TS_READ), a->dtype);
    else
        push_row(L, (boxed_array *)viewable(L, a), index);
    return 1;
}

static int l_newindex(lua_State *L)
{
    ts_array *a = ts_check_pending(L, 1);
    const int64_t index = check_index(L, a);
    ts_scalar value;
    ts_error err;
    ts_status status = TS_OK;
    prepared(L, a, a->rank > 1 ? TS_READ : TS_WRITE);
    if (a->rank > 1) {
        ts_check_operand(L, 3, "assignment");
        ts_array row = *a;
        ts_array_select(&row, 0, index);
        ts_assign(L, "assignment", &row, 3);
    } else if (a->dtype == TS_F64 && lua_type(L, 3) == LUA_TNUMBER) {
        *(double *)vector_element(L, a, index, TS_WRITE) = lua_tonumber(L, 3);
    } else if (ts_to_scalar(L, 3, &value)) {
        status = ts_store_scalar(vector_element(L, a, index, TS_WRITE), a->dtype, value, &err);
    } else {
        ts_raise(L, "an array's element must be a number, not %s", ts_describe(L, 3));
    }
    ts_check_status(L, "assignment", status, &err);
    return 0;
}

static int l_len(lua_State *L)
{
    ts_array *a = ts_check_pending(L, 1);
    if (a->rank == 0) ts_raise(L, "a complex number has no length");
    lua_pushinteger(L, a->shape[0]);
    return 1;
}

int ts_array_pairs(lua_State *L)
{
    lua_pushcfunction(L, ipairs_step);
    lua_pushvalue(L, 1);
    lua_pushinteger(L, 0);
    return 3;
}

/* Complex numbers are equal by value; arrays, like tables, only to themselves. */
static int l_eq(lua_State *L)
{
    ts_scalar x, y;
    lua_pushboolean(L, ts_to_scalar(L, 1, &x) && ts_to_scalar(L, 2, &y) && x.as.c128 == y.as.c128);
    return 1;
}

static int l_tostring(lua_State *L)
{
    lua_settop(L, 1);
    ts_call_lua(L, "tessera.show", "array", 1, 1);
    return 1;
}

static int l_gc(lua_State *L)
{
    boxed_array *box = test_box(L, 1);
    if (box && box->owner == box) ts_array_release(&box->array);
    return 0;
}

static int l_is_array(lua_State *L)
{
    lua_pushboolean(L, test_box(L, 1) || ts_test_split(L, 1));
    return 1;
}

static int l_row_indices(lua_State *L) /* row_indices(indices_or_mask, row_count) */
{
    const ts_array *rows = ts_check_rows(L, 1);
    const int64_t extent = luaL_checkinteger(L, 2);
    ts_array *out = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, "take", out, ts_array_row_indices(rows, extent, out, &err), &err);
    return 1;
}

static int l_bytes_allocated(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)ts_array_bytes_allocated());
    return 1;
}

static int l_bytes_moved(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)ts_array_bytes_moved());
    return 1;
}

/* Takes the methods from the top of the stack, and leaves them there. */
static void register_metatable(lua_State *L, const void *key)
{
    static const luaL_Reg events[] = {{"__newindex", l_newindex},  {"__len", l_len},
                                      {"__pairs", ts_array_pairs}, {"__eq", l_eq},
                                      {"__tostring", l_tostring},  {NULL, NULL}};
    lua_createtable(L, 0, 32);
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, l_index, 1);
    lua_setfield(L, -2, "__index");
    luaL_setfuncs(L, events, 0);
    ts_add_operators(L);
    lua_pushliteral(L, "array");
    lua_setfield(L, -2, "__name");
    lua_pushliteral(L, "array");
    lua_setfield(L, -2, "__metatable"); /* keeps __gc out of a script's reach */
    if (key == &owner_key) {
        lua_pushcfunction(L, l_gc);
        lua_setfield(L, -2, "__gc");
    }
    lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

int ts_open_array(lua_State *L)
{
    static const luaL_Reg functions[] = {{"is_array", l_is_array},
                                         {"row_indices", l_row_indices},
                                         {"bytes_allocated", l_bytes_allocated},
                                         {"bytes_moved", l_bytes_moved},
                                         {NULL, NULL}};
    lua_getglobal(L, "ipairs");
    lua_newtable(L);
    lua_call(L, 1, 1);
    ipairs_step = lua_tocfunction(L, -1);
    lua_newtable(L);
    lua_newtable(L);
    lua_pushliteral(L, "v"), lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &keepers_key);
    lua_newtable(L);
    luaL_setfuncs(L, ts_view_methods, 0);
    ts_add_math_methods(L);
    register_metatable(L, &owner_key);
    register_metatable(L, &row_key);
    luaL_newlib(L, functions);
    return 1;
}
