/* The methods that view, copy and rearrange an array. */
#include <inttypes.h>
#include <string.h>

#include "bind/device.h"
#include "bind/split.h"

int ts_check_shape(lua_State *L, int arg, const char *function, int64_t shape[TS_MAX_RANK])
{
    if (lua_type(L, arg) == LUA_TNUMBER) {
        shape[0] = ts_check_integer(L, arg, function, "the size");
        return 1;
    }
    const lua_Unsigned rank = lua_istable(L, arg) ? lua_rawlen(L, arg) : 0;
    if (rank < 1 || rank > TS_MAX_RANK)
        ts_raise(L, "%s: the shape must be a number or a list of 1 to %d numbers, not %s", function,
                 TS_MAX_RANK, ts_describe(L, arg));
    for (lua_pushnil(L); lua_next(L, arg); lua_pop(L, 1))
        if (!lua_isinteger(L, -2))
            ts_raise(L, "%s: the shape has %s as a key; options go in a table of their own",
                     function, ts_describe(L, -2));
    for (int axis = 0; axis < (int)rank; axis++) {
        lua_rawgeti(L, arg, axis + 1);
        shape[axis] = ts_check_integer(L, -1, function, "an extent");
        lua_pop(L, 1);
    }
    return (int)rank;
}

ts_device *ts_check_home(lua_State *L, int index, const char *function)
{
    const bool is_auto =
        lua_type(L, index) == LUA_TSTRING && strcmp(lua_tostring(L, index), "auto") == 0;
    return is_auto ? ts_default_device() : ts_check_device_name(L, index, function);
}

static void check_in_axis(lua_State *L, int axis, int64_t extent, int64_t reach, int64_t index)
{
    if (index < 1 - reach || index > extent + reach)
        ts_raise(L, "view: index %" PRId64 " is out of range %" PRId64 "..%" PRId64 " on axis %d",
                 index, 1 - reach, extent + reach, axis + 1);
}

/* An index; or {}, {first, last} or {first, last, step}, read as a numeric `for` reads them. */
ts_selection ts_check_selection(lua_State *L, int arg, int axis, int64_t extent, int64_t reach)
{
    if (lua_type(L, arg) == LUA_TNUMBER) {
        const int64_t index = ts_check_integer(L, arg, "view", "an index");
        check_in_axis(L, axis, extent, reach, index);
        return (ts_selection){index - 1, 1, 1, true};
    }
    int64_t range[3] = {1, extent, 1};
    const lua_Unsigned given = lua_istable(L, arg) ? lua_rawlen(L, arg) : 1;
    lua_Unsigned keys = 0;
    if (lua_istable(L, arg))
        for (lua_pushnil(L); lua_next(L, arg); lua_pop(L, 1)) keys++;
    if (given == 1 || given > 3 || keys != given)
        ts_raise(L, "view: axis %d needs an index, {}, {first, last} or {first, last, step}",
                 axis + 1);
    for (int i = 0; i < (int)given; i++) {
        lua_rawgeti(L, arg, i + 1);
        range[i] = ts_check_integer(L, -1, "view", i == 2 ? "a step" : "an index");
        lua_pop(L, 1);
    }
    const int64_t first = range[0], last = range[1], step = range[2];
    if (step == 0) ts_raise(L, "view: the step on axis %d is zero", axis + 1);
    if (step > 0 ? last < first : last > first) {
        if (last < 0) check_in_axis(L, axis, extent, reach, last); /* not counted from the end */
        return (ts_selection){0, 1, 0, false};
    }
    check_in_axis(L, axis, extent, reach, first);
    check_in_axis(L, axis, extent, reach, last);
    return (ts_selection){first - 1, step, (last - first) / step + 1, false};
}

static int l_view(lua_State *L)
{
    const ts_array *a = ts_check_viewable(L, 1);
    const int given = lua_gettop(L) - 1;
    if (given > a->rank) ts_raise(L, "view: %d ranges for an array of rank %d", given, a->rank);
    ts_array *view = ts_push_view(L, a);
    for (int axis = given - 1; axis >= 0; axis--) {
        const ts_selection s = ts_check_selection(L, axis + 2, axis, view->shape[axis], 0);
        if (s.dropped)
            ts_array_select(view, axis, s.first);
        else
            ts_array_slice(view, axis, s.first, s.count, s.step);
    }
    if (view->rank > 0) return 1;
    ts_array element = *view;
    element.rank = 1;
    element.shape[0] = 1;
    ts_check_readable(L, 1);
    ts_push_element(L, ts_check_host(L, &element, TS_READ), view->dtype);
    return 1;
}

static int l_reshape(lua_State *L)
{
    const ts_array *a = ts_check_viewable(L, 1);
    if (lua_gettop(L) > 2) ts_raise(L, "reshape: give the shape as one list, as in {2, 3}");
    int64_t shape[TS_MAX_RANK];
    const int rank = ts_check_shape(L, 2, "reshape", shape);
    ts_array *view =
        ts_push_view(L, ts_array_is_contiguous(a) ? a : ts_check_contiguous(L, 1, a->dtype));
    ts_error err;
    ts_check_status(L, "reshape", ts_array_reshape(view, rank, shape, &err), &err);
    return 1;
}

static int l_transpose(lua_State *L)
{
    const ts_array *a = ts_check_viewable(L, 1);
    if (lua_gettop(L) > 1) ts_raise(L, "transpose: it reverses all axes, and takes no arguments");
    ts_array *view = ts_push_view(L, a);
    if (view->rank == 1) { /* a vector is a column */
        view->rank = 2;
        view->shape[1] = view->strides[1] = 1;
    }
    ts_array_transpose(view);
    return 1;
}

static int push_copy(lua_State *L, const char *function, ts_device *device)
{
    const ts_array *a = ts_check_operand(L, 1, function);
    const ts_array *copy = ts_push_result_on(L, function, device, a->dtype, a->rank, a->shape);
    ts_error err;
    TS_RETRY(L, function, ts_array_initialize(copy, a, &err), &err);
    return 1;
}

static int l_copy(lua_State *L)
{
    return push_copy(L, "copy", ts_array_device(ts_check_pending(L, 1)));
}

static int l_to(lua_State *L)
{
    const ts_array *a = ts_check_pending(L, 1);
    if (a->rank && lua_type(L, 2) == LUA_TSTRING && strcmp(lua_tostring(L, 2), "all") == 0) {
        lua_settop(L, 1);
        ts_call_lua(L, "tessera.split.pieces", "spread", 1, 1);
        return 1;
    }
    ts_device *device = ts_check_home(L, 2, "to");
    lua_settop(L, 1);
    if (a->rank == 0 || device == ts_array_device(a)) return 1;
    push_copy(L, "to", device);
    ts_array_pin(ts_check_pending(L, -1));
    return 1;
}

static int l_totable(lua_State *L)
{
    ts_push_lists(L, ts_check_readable(L, 1));
    return 1;
}

static int l_assign(lua_State *L)
{
    const ts_array *a = ts_check_readable(L, 1);
    if (a->rank == 0) ts_raise(L, "assign: a complex number cannot be changed");
    /* Lists are read in the target's type, or large integers would be rounded on the way. */
    lua_settop(L, 2);
    if (lua_istable(L, 2))
        ts_push_nested(L, 2, "assign", &a->dtype);
    else
        ts_check_operand(L, 2, "assign");
    ts_assign(L, "assign", a, lua_gettop(L));
    lua_settop(L, 1);
    return 1;
}

const ts_array *ts_check_rows(lua_State *L, int arg)
{
    if (!lua_istable(L, arg) && !ts_test_pending(L, arg))
        ts_raise(L, "take: expected a list of indices or a mask, not %s", ts_describe(L, arg));
    ts_check_operand(L, arg, "take");
    return ts_check_readable(L, arg);
}

static int l_take(lua_State *L)
{
    const ts_array *a = ts_check_readable(L, 1), *rows = ts_check_rows(L, 2);
    ts_array *out = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, "take", out, ts_array_take(a, rows, out, &err), &err);
    return 1;
}

/* These two and `gather` let a script for split arrays run on plain ones. */
static int l_exchange(lua_State *L)
{
    ts_check_pending(L, 1);
    lua_settop(L, 1);
    return 1;
}

static int l_local_range(lua_State *L)
{
    const ts_array *a = ts_check_pending(L, 1);
    lua_pushinteger(L, 1);
    lua_pushinteger(L, a->rank ? a->shape[a->rank - 1] : 0);
    return 2;
}

const luaL_Reg ts_view_methods[] = {{"gather", l_copy},
                                    {"exchange", l_exchange},
                                    {"local_range", l_local_range},
                                    {"view", l_view},
                                    {"reshape", l_reshape},
                                    {"transpose", l_transpose},
                                    {"copy", l_copy},
                                    {"to", l_to},
                                    {"totable", l_totable},
                                    {"assign", l_assign},
                                    {"take", l_take},
                                    {NULL, NULL}};
