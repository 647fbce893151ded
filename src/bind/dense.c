#include "bind/dense.h"

#include "array/on_device.h"
#include "bind/distribution.h"
#include "bind/linalg.h"
#include "bind/mpi.h"
#include "comm/comm.h"

enum { LAYOUT_NUMBERS = 6 };

/* Leaves the entries on the stack. A script can change a tile matrix's fields, so nothing that
 * comes back is trusted. */
static void unwrap(lua_State *L, int arg, const char *function, const char *what,
                   ts_dense_argument *out)
{
    lua_pushstring(L, function);
    lua_pushstring(L, what);
    lua_pushvalue(L, arg);
    ts_call_lua(L, "tessera.tile", "unwrap", 3, 2 + LAYOUT_NUMBERS);
    out->birth = (uint64_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    const bool tiled = !lua_isnil(L, -1);
    int64_t n[LAYOUT_NUMBERS];
    for (int i = 0; i < LAYOUT_NUMBERS; i++) n[i] = lua_tointeger(L, i - LAYOUT_NUMBERS);
    lua_pop(L, LAYOUT_NUMBERS);
    if (!tiled) return;
    const int ranks = ts_rank_count();
    const ts_array *entries = ts_check_pending(L, lua_gettop(L));
    bool sound = entries->rank == 2 && n[2] >= 1 && n[2] <= TS_MOST_TILE_ORDER && n[3] >= 1 &&
                 ranks % n[3] == 0 && n[4] == ranks / n[3] && n[5] >= 0 && n[5] < 1000;
    ts_dense *a = &out->dense;
    *a = (ts_dense){.rows = n[0], n[1], n[2], .how.lookahead = (int)n[5]};
    if (sound && ranks > 1) a->how.grid = (ts_rank_grid){(int)n[3], (int)n[4]};
    int64_t own[2];
    ts_dense_own_shape(a, own);
    if (!sound || own[0] != entries->shape[0] || own[1] != entries->shape[1])
        ts_raise(L, "%s: %s is a tile matrix whose fields have been changed", function, what);
}

static bool has_adjacent_rows(const ts_array *a)
{
    return (a->shape[0] <= 1 || a->strides[0] == 1) &&
           (a->shape[1] <= 1 || a->strides[1] >= a->shape[0]);
}

static void see_as_matrix(ts_array *a)
{
    if (a->rank == 2) return;
    a->rank = 2;
    a->shape[1] = 1;
    a->strides[1] = a->shape[0];
}

ts_dense_argument ts_check_dense(lua_State *L, int arg, const char *function, const char *what,
                                 int flags)
{
    luaL_checkstack(L, 12, NULL);
    ts_dense_argument a = {.index = lua_gettop(L) + 1};
    if (ts_test_pending(L, arg))
        lua_pushvalue(L, arg);
    else
        unwrap(L, arg, function, what, &a);
    ts_array *entries = &a.dense.entries;
    *entries = *ts_check_readable(L, a.index);
    a.vector = entries->rank == 1;
    if (entries->rank != 2 && !(a.vector && flags & TS_OR_VECTOR))
        ts_raise(L, "%s: %s is needed, not %s", function,
                 flags & TS_OR_VECTOR ? "a vector or matrix" : "a matrix", ts_describe(L, a.index));
    see_as_matrix(entries);
    const bool whole_numbers = ts_wide_dtype(entries->dtype) == TS_I64;
    if (flags & TS_OR_TRANSPOSED && !whole_numbers && !a.dense.order &&
        !has_adjacent_rows(entries)) {
        ts_array_transpose(entries);
        a.transposed = !a.vector && has_adjacent_rows(entries);
        if (!a.transposed) ts_array_transpose(entries);
    }
    a.in_place = a.dense.order || ts_test_pending(L, arg);
    if (whole_numbers || !has_adjacent_rows(entries)) {
        ts_device *device = ts_array_device(entries);
        a.in_place = false;
        *entries = *ts_check_contiguous(L, a.index, whole_numbers ? TS_F64 : entries->dtype);
        ts_array_settle(entries, device);
        see_as_matrix(entries);
    }
    if (!a.dense.order) {
        a.dense.rows = entries->shape[0];
        a.dense.columns = entries->shape[1];
    }
    return a;
}

bool ts_option_flag(lua_State *L, int options, const char *name, bool otherwise)
{
    if (!ts_get_option(L, options, name)) return otherwise;
    const bool flag = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return flag;
}

static uint64_t digest_of(lua_State *L, const ts_dense_argument *a)
{
    if (!a) return 0;
    const ts_dense *d = &a->dense;
    const int64_t facts[] = {d->rows, d->columns, d->order, d->how.grid.rows, d->entries.dtype};
    uint64_t digest = a->birth || ts_is_distributed(d) ? a->birth : ts_digest(L, a->index);
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        digest = digest * 1000003 + (uint64_t)facts[i];
    return digest;
}

void ts_meet_on_operands(lua_State *L, int options, const char *function,
                         const ts_dense_argument *a, const ts_dense_argument *b)
{
    const uint64_t choices = lua_istable(L, options) ? ts_digest(L, options) : 0;
    ts_error err;
    ts_check_status(
        L, function,
        ts_meet(function, (digest_of(L, a) * 31 + digest_of(L, b)) * 31 + choices, &err), &err);
}

ts_tiling ts_check_tiling(lua_State *L, int options, const char *function,
                          const ts_dense_argument *a, const ts_dense_argument *b, double flops,
                          int64_t order)
{
    ts_tiling wanted = {0};
    bool may_spread = true;
    if (lua_istable(L, options)) {
        wanted.order = ts_option_tile(L, options, function);
        wanted.how = ts_option_distribution(L, options, function);
        wanted.spread = ts_option_flag(L, options, "distributed", false);
        may_spread = ts_option_flag(L, options, "distributed", true);
    }
    const ts_tiling tiling =
        ts_choose_tiling(&a->dense, b ? &b->dense : NULL, flops, order, &wanted, may_spread);
    if (tiling.spread) ts_meet_on_operands(L, options, function, a, b);
    return tiling;
}

static void wrap(lua_State *L, const ts_dense *a)
{
    const int64_t numbers[LAYOUT_NUMBERS] = {
        a->rows, a->columns, a->order, a->how.grid.rows, a->how.grid.columns, a->how.lookahead};
    for (int i = 0; i < LAYOUT_NUMBERS; i++) lua_pushinteger(L, numbers[i]);
    ts_call_lua(L, "tessera.tile", "wrap", 1 + LAYOUT_NUMBERS, 1);
}

ts_dense ts_push_dense(lua_State *L, const char *function, const ts_dense *like, ts_dtype dtype,
                       int64_t rows, int64_t columns, bool vector)
{
    luaL_checkstack(L, 12, NULL);
    ts_dense a = {.rows = rows, columns};
    if (!vector) {
        a.order = like->order;
        a.how = like->how;
    }
    const bool held = like->entries.storage && ts_array_has_device_side(&like->entries);
    ts_device *device = held ? ts_array_device(&like->entries) : like->held_on;
    ts_array *entries = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, function, &a.entries, ts_dense_new_on(device, &a, dtype, &err), &err);
    *entries = a.entries;
    if (like->entries.storage) ts_array_settle(entries, ts_array_device(&like->entries));
    if (vector) ts_array_reshape(entries, 1, (int64_t[]){rows * columns}, &err);
    if (a.order) wrap(L, &a);
    return a;
}
