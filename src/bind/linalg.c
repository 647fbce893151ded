/* The C half of ts.linalg and ts.tile. */
#include "bind/linalg.h"

#include "linalg/factorization.h"

static const char FACTOR[] = "tessera.cholesky";

ts_precision ts_option_precision(lua_State *L, int arg, const char *function)
{
    ts_precision precision = {0};
    if (!ts_get_option(L, arg, "precision")) return precision;
    ts_error err;
    ts_check_status(L, function, ts_parse_precision(luaL_checkstring(L, -1), &precision, &err),
                    &err);
    lua_pop(L, 1);
    return precision;
}

int64_t ts_option_tile(lua_State *L, int arg, const char *function)
{
    if (!ts_get_option(L, arg, "tile")) return 0;
    const int64_t order = ts_check_integer(L, -1, function, "option 'tile'");
    if (order < 1 || order > TS_MOST_TILE_ORDER)
        ts_raise(L, "%s: option 'tile' must be from 1 to %d, not %lld", function,
                 TS_MOST_TILE_ORDER, (long long)order);
    lua_pop(L, 1);
    return order;
}

void ts_set_shares(lua_State *L, const ts_shares *shares)
{
    static const char *const arithmetics[TS_UPDATE_KINDS] = {"f64",     "f32", "i16",
                                                             "skipped", "f16", "f16x2"};
    lua_newtable(L);
    for (int i = 0; i < TS_FLOAT_TYPES; i++)
        ts_set_number(L, ts_dtype_names[i], shares->storage[i]);
    lua_setfield(L, -2, "share");
    lua_newtable(L);
    for (int i = 0; i < TS_UPDATE_KINDS; i++) ts_set_number(L, arithmetics[i], shares->updates[i]);
    lua_setfield(L, -2, "updates");
}

static int l_tile_order(lua_State *L) /* tile_order(function, n, options) */
{
    const int64_t order = ts_option_tile(L, 3, luaL_checkstring(L, 1));
    lua_pushinteger(L, order ? order : ts_default_tile_order(luaL_checkinteger(L, 2)));
    return 1;
}

static int release_factor(lua_State *L)
{
    ts_factorization_release(luaL_checkudata(L, 1, FACTOR));
    return 0;
}

static const ts_factorization *check_factor(lua_State *L)
{
    const ts_factorization *f = luaL_checkudata(L, 1, FACTOR);
    luaL_argcheck(L, f->scales, 1, "the factorization has been collected");
    return f;
}

static int l_cholesky(lua_State *L) /* cholesky(a, {tile =, precision =}) -> factor, shares */
{
    const ts_array *array = ts_check_array(L, 1);
    ts_precision bands = ts_option_precision(L, 2, "cholesky");
    const int64_t order = ts_option_tile(L, 2, "cholesky");
    luaL_argcheck(L, array->rank == 2 && (int)array->dtype < TS_FLOAT_TYPES && order > 0, 1,
                  "a real floating-point matrix and its tile order are needed");
    if (!bands.band_count) bands = ts_uniform_precision(array->dtype == TS_F64 ? TS_F64 : TS_F32);
    ts_factorization *f = ts_push_object(L, sizeof *f, 0, FACTOR, release_factor);
    ts_matrix a;
    ts_error err;
    ts_status status = ts_matrix_view(&a, array, order, &err);
    if (!status) status = ts_factorize(&a, &bands, f, &err);
    ts_matrix_release(&a);
    if (status == TS_NOT_POSITIVE_DEFINITE && ts_has_low_bands(&bands))
        ts_raise(L, "cholesky: %s; it may be in a higher precision", err.message);
    ts_check_status(L, "cholesky", status, &err);
    const ts_shares shares = ts_matrix_shares(&f->l);
    lua_newtable(L);
    ts_set_shares(L, &shares);
    ts_push_array(L); /* lets the collector see the factor's storage */
    lua_pop(L, 1);
    return 2;
}

static int l_logdet(lua_State *L)
{
    lua_pushnumber(L, ts_factorization_logdet(check_factor(L)));
    return 1;
}

static int l_lower(lua_State *L)
{
    const ts_factorization *f = check_factor(L);
    ts_factorization_lower(f, ts_push_new_array(L, TS_F64, 2, (int64_t[]){f->l.rows, f->l.rows}));
    return 1;
}

static int l_solve(lua_State *L) /* solve(factor, b) */
{
    const ts_factorization *f = check_factor(L);
    const ts_array *b = ts_check_contiguous(L, 2, TS_F64);
    if (b->rank < 1 || b->rank > 2 || b->shape[0] != f->l.rows)
        ts_raise(L, "solve: the right-hand side must be a vector or matrix of %lld rows, not %s",
                 (long long)f->l.rows, ts_describe(L, 2));
    double *x = ts_push_new_array(L, TS_F64, b->rank, b->shape);
    ts_error err;
    const ts_status status = ts_factorization_solve(f, ts_array_acquire(b, TS_READ),
                                                    b->rank == 2 ? b->shape[1] : 1, x, &err);
    ts_check_status(L, "solve", status, &err);
    return 1;
}

int ts_open_linalg(lua_State *L)
{
    static const luaL_Reg functions[] = {{"tile_order", l_tile_order}, {"cholesky", l_cholesky},
                                         {"logdet", l_logdet},         {"lower", l_lower},
                                         {"solve", l_solve},           {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
