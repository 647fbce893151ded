/* Between arrays and nested Lua lists. The outermost list runs along the first axis. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "bind/array.h"

typedef struct reader {
    lua_State *L;
    const char *function;
    const ts_array *out;
    bool may_widen; /* the type was a guess from the first value */
    int64_t path[TS_MAX_RANK];
} reader;

static _Noreturn void refuse(const reader *r, int depth, const char *problem, const char *detail)
{
    char place[TS_MAX_RANK * 22 + 1] = "";
    for (int axis = 0, used = 0; axis < depth; axis++)
        used += snprintf(place + used, sizeof place - (size_t)used, "[%" PRId64 "]", r->path[axis]);
    ts_raise(r->L, "%s: %s%s%s%s", r->function, depth ? "item " : "the table", place, problem,
             detail);
}

/* Follows the first item of each list, and returns the type that the first value suggests. */
static ts_dtype measure(lua_State *L, int arg, const char *function, ts_array *layout)
{
    const int top = lua_gettop(L);
    for (lua_pushvalue(L, arg); lua_istable(L, -1); lua_rawgeti(L, -1, 1)) {
        if (layout->rank == TS_MAX_RANK)
            ts_raise(L, "%s: the lists are nested more than %d deep", function, TS_MAX_RANK);
        layout->shape[layout->rank++] = (int64_t)lua_rawlen(L, -1);
    }
    const ts_array *inner = ts_test_pending(L, -1);
    if (inner && layout->rank + inner->rank > TS_MAX_RANK)
        ts_raise(L, "%s: an array has at most %d axes", function, TS_MAX_RANK);
    for (int axis = 0; inner && axis < inner->rank; axis++)
        layout->shape[layout->rank++] = inner->shape[axis];
    const bool is_mask = lua_isboolean(L, -1) || (inner && inner->dtype == TS_BOOL);
    lua_settop(L, top);
    return is_mask ? TS_BOOL : TS_F64;
}

/* The functions that read return false if a guessed type must widen to complex. */
static bool read_value(const reader *r, void *element)
{
    const ts_dtype dtype = r->out->dtype;
    if (dtype == TS_F64 && lua_type(r->L, -1) == LUA_TNUMBER) {
        *(double *)element = lua_tonumber(r->L, -1);
        return true;
    }
    ts_scalar value;
    ts_error err;
    const bool mixed = r->may_widen && lua_isboolean(r->L, -1) != (dtype == TS_BOOL);
    if (mixed || !ts_to_scalar(r->L, -1, &value))
        refuse(r, r->out->rank,
               dtype == TS_BOOL ? " must be a boolean, not " : " must be a number, not ",
               ts_describe(r->L, -1));
    if (r->may_widen && value.dtype == TS_C128 && dtype != TS_C128) return false;
    if (ts_store_scalar(element, dtype, value, &err)) refuse(r, r->out->rank, ": ", err.message);
    return true;
}

static bool read_array(const reader *r, int depth, const ts_array *source)
{
    ts_array part = *r->out;
    for (int axis = 0; axis < depth; axis++) ts_array_select(&part, 0, r->path[axis] - 1);
    if (!ts_array_same_shape(source, &part))
        refuse(r, depth, " must have the shape ", ts_describe_shape(part.rank, part.shape).text);
    if (r->may_widen && ts_wide_dtype(source->dtype) == TS_C128 && part.dtype != TS_C128)
        return false;
    ts_error err;
    if (ts_array_initialize(&part, source, &err)) refuse(r, depth, ": ", err.message);
    return true;
}

/* Refuses a table with values that reading it as a list would lose. */
static void check_list(const reader *r, int depth)
{
    lua_State *L = r->L;
    const lua_Integer extent = r->out->shape[depth];
    if (!lua_istable(L, -1)) refuse(r, depth, " must be a list, not ", ts_describe(L, -1));
    const lua_Integer length = (lua_Integer)lua_rawlen(L, -1);
    if (length != extent)
        refuse(r, depth, " has ",
               lua_pushfstring(L, "%I items, but the first has %I", length, extent));
    if (length == 0 && lua_getmetatable(L, -1)) refuse(r, depth, " is not a list", "");
    /* Lua keeps a list's other keys after its items, so only those need a look. */
    if (length > 0)
        lua_pushinteger(L, length);
    else
        lua_pushnil(L);
    for (; lua_next(L, -2); lua_pop(L, 1))
        if (!lua_isinteger(L, -2) || lua_tointeger(L, -2) < 1 || lua_tointeger(L, -2) > length)
            refuse(r, depth, " is not a plain list: one of its keys is ", ts_describe(L, -2));
}

static bool read_list(reader *r, int depth, char *data)
{
    const ts_array *out = r->out, *source = ts_test_pending(r->L, -1);
    if (source) return read_array(r, depth, ts_check_readable(r->L, -1));
    check_list(r, depth);
    if (ts_interrupted()) ts_raise(r->L, "interrupted");
    const int64_t step = out->strides[depth] * (int64_t)ts_dtype_size(out->dtype);
    const bool empty = ts_array_count(out) == 0;
    bool fits = true;
    for (int64_t i = 0; i < out->shape[depth] && fits; i++) {
        char *item = empty ? data : data + i * step;
        r->path[depth] = i + 1;
        lua_rawgeti(r->L, -1, i + 1);
        fits = depth + 1 == out->rank ? read_value(r, item) : read_list(r, depth + 1, item);
        lua_pop(r->L, 1);
    }
    return fits;
}

ts_array *ts_push_nested(lua_State *L, int arg, const char *function, const ts_dtype *dtype)
{
    luaL_checkstack(L, TS_MAX_RANK + LUA_MINSTACK, NULL);
    ts_array layout = {0};
    const ts_dtype guess = measure(L, arg, function, &layout);
    for (ts_dtype type = dtype ? *dtype : guess;; type = TS_C128) {
        ts_array *out = ts_push_result_on(L, function, NULL, type, layout.rank, layout.shape);
        reader r = {L, function, out, !dtype, {0}};
        lua_pushvalue(L, arg);
        const bool fits = read_list(&r, 0, ts_array_acquire(out, TS_WRITE));
        lua_pop(L, fits ? 1 : 2);
        if (!fits) continue;
        if (out->rank) ts_array_settle(out, ts_default_device());
        return out;
    }
}

static void push_list(lua_State *L, const ts_array *a, int axis, const char *data)
{
    if (axis == a->rank) {
        ts_push_element(L, data, a->dtype);
        return;
    }
    if (ts_interrupted()) ts_raise(L, "interrupted");
    const int64_t size = ts_array_count(a) ? (int64_t)ts_dtype_size(a->dtype) : 0;
    lua_createtable(L, (int)a->shape[axis], 0);
    for (int64_t i = 0; i < a->shape[axis]; i++) {
        const char *item = data + i * a->strides[axis] * size;
        if (axis + 1 == a->rank)
            ts_push_element(L, item, a->dtype);
        else
            push_list(L, a, axis + 1, item);
        lua_rawseti(L, -2, i + 1);
    }
}

void ts_push_lists(lua_State *L, const ts_array *a)
{
    enum { SLOT_BYTES = 16, TABLE_BYTES = 80, COMPLEX_BYTES = 400 };
    double items = 1, bytes = 0;
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] > INT_MAX) ts_raise(L, "totable: an axis is too long for a Lua list");
        bytes += items * (TABLE_BYTES + SLOT_BYTES * (double)a->shape[axis]);
        items *= (double)a->shape[axis];
    }
    if (ts_wide_dtype(a->dtype) == TS_C128) bytes += items * COMPLEX_BYTES;
    ts_error err;
    ts_check_status(L, "totable", ts_memory_require(bytes, "the table", &err), &err);
    luaL_checkstack(L, TS_MAX_RANK + LUA_MINSTACK, NULL);
    push_list(L, a, 0, ts_check_host(L, a, TS_READ));
}
