/* The C half of ts.linalg and ts.tile. */
#include "bind/linalg.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#include "array/on_device.h"
#include "bind/distribution.h"
#include "bind/factorization.h"
#include "bind/placement.h"
#include "bind/sparse.h"
#include "linalg/lu.h"
#include "linalg/product.h"
#include "linalg/solve.h"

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

/* layout(function, rows, columns, options) -> order, rows and columns of ranks, lookahead */
static int l_layout(lua_State *L)
{
    const char *function = luaL_checkstring(L, 1);
    const int64_t rows = luaL_checkinteger(L, 2), columns = luaL_checkinteger(L, 3);
    const int64_t order = ts_option_tile(L, 4, function);
    const ts_distribution how = ts_option_distribution(L, 4, function);
    const ts_rank_grid grid = how.grid.rows ? how.grid : ts_default_grid(rows, columns);
    lua_pushinteger(L, order ? order : ts_default_tile_order(rows > columns ? rows : columns));
    lua_pushinteger(L, grid.rows);
    lua_pushinteger(L, grid.columns);
    lua_pushinteger(L, how.lookahead);
    return 4;
}

/* Runs a call again after a collection if memory ran out, unless that may have spoilt its input. */
#define RUN(L, function, overwrite, call, err)                                                     \
    do {                                                                                           \
        ts_status outcome = (call);                                                                \
        if (outcome == TS_NO_MEMORY && !(overwrite)) {                                             \
            ts_reclaim(L);                                                                         \
            outcome = (call);                                                                      \
        }                                                                                          \
        ts_check_status(L, function, outcome, err);                                                \
    } while (0)

/* A factorization's steps wait for each other, so it must be larger than a product before threads
 * or ranks pay. */
static double factoring_cost(ts_dtype working, double multiply_adds)
{
    return ts_dense_cost(working, multiply_adds, 0) / 5;
}

static ts_dtype dtype_of(const ts_dense_argument *a)
{
    return a->dense.entries.dtype;
}

/* Of the operand as the script sees it. */
static int64_t extent(const ts_dense_argument *a, int axis)
{
    return axis == a->transposed ? a->dense.rows : a->dense.columns;
}

static ts_shape_text shape_of(const ts_dense_argument *a)
{
    return ts_describe_shape(a->vector ? 1 : 2, (int64_t[]){extent(a, 0), extent(a, 1)});
}

static ts_tiling product_tiling(lua_State *L, const char *function, const ts_dense_argument *a,
                                const ts_dense_argument *b, int64_t m, int64_t n, int64_t k,
                                double share, int64_t order)
{
    const ts_dtype working = ts_working_dtype(ts_joint_dtype(dtype_of(a), dtype_of(b)));
    const double rows = (double)m, columns = (double)n, depth = (double)k;
    const double cost = ts_dense_cost(working, share * rows * columns * depth,
                                      share * (rows + columns) * depth + rows * columns);
    order = ts_order_in_type(order, ts_min(m, n), working);
    const ts_device *device = ts_array_device(&a->dense.entries);
    if (device && !ts_device_facts_of(device)->is_cpu)
        order = ts_device_tile_order(device, m > n ? m : n);
    return ts_resident(ts_check_tiling(L, 3, function, a, b, cost, order));
}

/* A matrix of one row, at argument 1, has a vector's quicker product unless tiles are involved. */
static bool take_as_vector(lua_State *L, ts_dense_argument *row, const ts_dense_argument *other)
{
    if (row->dense.order || other->dense.order || !ts_test_pending(L, 1)) return false;
    ts_array_select(ts_push_view(L, ts_check_readable(L, 1)), 0, 0);
    *row = ts_check_dense(L, lua_gettop(L), "matmul", "the first matrix", TS_OR_VECTOR);
    return true;
}

/* A vector is a row on the left, and a column on the right. */
static int l_matmul(lua_State *L)
{
    lua_settop(L, 3);
    ts_check_options(L, 3, "matmul", (const ts_option[]){TS_DENSE_OPTIONS, {0}});
    if (ts_test_sparse(L, 1) || ts_test_sparse(L, 2)) return ts_sparse_matmul(L);
    const int kinds = TS_OR_VECTOR | TS_OR_TRANSPOSED;
    ts_dense_argument a = ts_check_dense(L, 1, "matmul", "the first matrix", kinds);
    const ts_dense_argument b = ts_check_dense(L, 2, "matmul", "the second matrix", kinds);
    const int64_t m = extent(&a, a.vector), k = extent(&a, !a.vector), n = extent(&b, 1);
    if (k != extent(&b, 0))
        ts_raise(L, "matmul: the shapes %s and %s do not match: %lld columns, but %lld rows",
                 shape_of(&a).text, shape_of(&b).text, (long long)k, (long long)extent(&b, 0));
    const ts_tiling tiling =
        product_tiling(L, "matmul", &a, &b, m, n, k, 1, ts_product_order(m, n, k));
    const ts_dtype dtype = ts_joint_dtype(dtype_of(&a), dtype_of(&b));
    const bool from_row = m == 1 && n > 1 && !a.vector && take_as_vector(L, &a, &b);
    /* x^T B is (B^T x)^T. */
    const ts_dense_argument *left = a.vector ? &b : &a, *right = a.vector ? &a : &b;
    const ts_gemm_plan plan = {left->transposed != a.vector, right->transposed, .alpha = 1};
    const ts_dense c =
        ts_push_dense(L, "matmul", b.dense.order && !a.dense.order ? &b.dense : &a.dense, dtype,
                      a.vector ? n : m, a.vector ? 1 : n, a.vector || b.vector);
    ts_error err;
    RUN(L, "matmul", false, ts_multiply(&plan, &left->dense, &right->dense, &c, &tiling, &err),
        &err);
    if (from_row) ts_array_reshape(ts_check_pending(L, -1), 2, (int64_t[]){1, n}, &err);
    if (a.vector && b.vector) ts_push_element(L, ts_array_acquire(&c.entries, TS_READ), dtype);
    return 1;
}

static int option_choice(lua_State *L, const char *function, const char *name, const char *what,
                         const char *const choices[])
{
    if (!ts_get_option(L, 3, name)) return 0;
    const int choice = ts_check_choice(L, -1, function, what, choices);
    lua_pop(L, 1);
    return choice;
}

static ts_triangle option_triangle(lua_State *L, const char *function)
{
    static const char *const sides[] = {"left", "right", NULL}, *const parts[] = {"lower", "upper",
                                                                                  NULL};
    const bool adjoint = ts_option_flag(L, 3, "adjoint", false);
    const bool transpose = ts_option_flag(L, 3, "transpose", false);
    if (adjoint && transpose)
        ts_raise(L, "%s: choose one of the options 'transpose' and 'adjoint'", function);
    return (ts_triangle){option_choice(L, function, "side", "option 'side'", sides),
                         option_choice(L, function, "triangle", "option 'triangle'", parts),
                         adjoint ? TS_ADJOINT : (ts_op)transpose,
                         ts_option_flag(L, 3, "unit", false)};
}

static double option_alpha(lua_State *L, const char *function)
{
    if (!ts_get_option(L, 3, "alpha")) return 1;
    const double alpha = lua_tonumber(L, -1);
    if (!isfinite(alpha)) ts_raise(L, "%s: option 'alpha' must be finite", function);
    lua_pop(L, 1);
    return alpha;
}

static void check_square(lua_State *L, const char *function, const ts_dense_argument *a)
{
    const ts_dense seen = {.rows = extent(a, 0), extent(a, 1)};
    ts_error err;
    ts_check_status(L, function, ts_dense_check_square(&seen, &err), &err);
}

static int apply_triangle(lua_State *L, const char *function, bool inverse)
{
    static const ts_option known[] = {
        {"side", "string"},       {"triangle", "string"}, {"transpose", "boolean"},
        {"adjoint", "boolean"},   {"unit", "boolean"},    {"alpha", "number"},
        {"overwrite", "boolean"}, TS_DENSE_OPTIONS,       {0}};
    lua_settop(L, 3);
    ts_check_options(L, 3, function, known);
    ts_triangular_plan plan = {option_triangle(L, function), inverse};
    const double alpha = option_alpha(L, function);
    const ts_dense_argument a = ts_check_dense(L, 1, function, "the matrix", 0);
    const ts_dense_argument b = ts_check_dense(L, 2, function, "B", TS_OR_VECTOR);
    check_square(L, function, &a);
    if (b.vector && plan.how.right && plan.how.op == TS_ADJOINT && ts_is_complex(dtype_of(&a)))
        ts_raise(L, "%s: with an adjoint on the right, B must be a matrix; reshape it to one row",
                 function);
    if (b.vector && plan.how.right)
        plan.how = (ts_triangle){false, plan.how.upper, !plan.how.op, plan.how.unit};
    const int64_t n = a.dense.rows;
    if (extent(&b, plan.how.right) != n)
        ts_raise(L, "%s: the shapes %s and %s do not match: B must have %lld %s", function,
                 shape_of(&a).text, shape_of(&b).text, (long long)n,
                 plan.how.right ? "columns" : "rows");
    ts_tiling tiling = product_tiling(L, function, &a, &b, b.dense.rows, b.dense.columns, n, 0.5,
                                      ts_sweep_order(n, extent(&b, !plan.how.right)));
    const bool overwrite = ts_option_flag(L, 3, "overwrite", false) &&
                           a.dense.entries.storage != b.dense.entries.storage;
    const ts_dense x =
        ts_push_solution(L, function, 2, &b, ts_joint_dtype(dtype_of(&a), dtype_of(&b)), overwrite);
    ts_error err;
    RUN(L, function, overwrite,
        ts_apply_triangle(plan, alpha, &a.dense, &b.dense, &x, &tiling, &err), &err);
    return 1;
}

static int l_trsm(lua_State *L)
{
    return apply_triangle(L, "trsm", true);
}

static int l_trmm(lua_State *L)
{
    return apply_triangle(L, "trmm", false);
}

/* The option "overwrite", if it can apply to a. */
static bool may_overwrite(lua_State *L, int options, const ts_dense_argument *a)
{
    if (!ts_option_flag(L, options, "overwrite", false)) return false;
    ts_prepare(L, &a->dense.entries, TS_READ_WRITE);
    return true;
}

static int l_cholesky(lua_State *L)
{
    static const ts_option known[] = {{"precision", "string"},
                                      {"overwrite", "boolean"},
                                      {"placement", "function"},
                                      TS_DENSE_OPTIONS,
                                      {0}};
    lua_settop(L, 2);
    ts_check_options(L, 2, "cholesky", known);
    const ts_precision bands = ts_option_precision(L, 2, "cholesky");
    const ts_dense_argument a = ts_check_dense(L, 1, "cholesky", "the matrix", 0);
    const ts_dtype working = ts_working_dtype(dtype_of(&a));
    if (bands.band_count && ts_is_complex(working))
        ts_raise(L,
                 "cholesky: option 'precision' needs a real matrix; convert this one with astype");
    const double n = (double)a.dense.rows;
    /* Bands need tiles, however small the matrix. */
    const double cost = fmax(factoring_cost(working, n * n * n / 6), bands.band_count ? 1e8 : 0);
    const int64_t order = ts_device_tile_order(ts_array_device(&a.dense.entries), a.dense.rows);
    ts_tiling tiling = ts_check_tiling(L, 2, "cholesky", &a, NULL, cost, order);
    const bool overwrite = may_overwrite(L, 2, &a);
    /* A factor that overwrites its matrix outlives any hold on the array's device side. */
    if (!overwrite) tiling = ts_resident(tiling);
    if (tiling.device)
        tiling.placement = ts_option_placement(
            L, 2, "cholesky", ts_divide_up(a.dense.rows, tiling.order), tiling.device);
    ts_factorization *f = ts_push_factorization(L, false, &a.dense);
    ts_error err;
    ts_status status = ts_factor_cholesky(&a.dense, &bands, &tiling, overwrite, f, &err);
    if (status == TS_NO_MEMORY && !overwrite) {
        ts_reclaim(L);
        status = ts_factor_cholesky(&a.dense, &bands, &tiling, overwrite, f, &err);
    }
    const bool low = bands.band_count ? ts_has_low_bands(&bands) : ts_real_dtype(working) != TS_F64;
    if (status == TS_NOT_POSITIVE_DEFINITE && low)
        ts_raise(L, "cholesky: %s; it may be in a higher precision", err.message);
    ts_check_status(L, "cholesky", status, &err);
    return 1;
}

static ts_tiling lu_tiling(lua_State *L, int options, const char *function,
                           const ts_dense_argument *a, const ts_dense_argument *b)
{
    const int64_t least = ts_min(a->dense.rows, a->dense.columns);
    const double entries = (double)a->dense.rows * (double)a->dense.columns;
    const double n = (double)least;
    const double cost =
        factoring_cost(ts_working_dtype(dtype_of(a)), (entries - n * n / 3) * n / 2);
    return ts_check_tiling(L, options, function, a, b, cost, ts_lu_order(least));
}

/* Pushes the factorization of the matrix at index 1. */
static ts_factorization *push_lu(lua_State *L, const char *function, bool square, bool regular,
                                 ts_dense_argument *a)
{
    lua_settop(L, 2);
    ts_check_options(L, 2, function,
                     (const ts_option[]){{"overwrite", "boolean"}, TS_DENSE_OPTIONS, {0}});
    *a = ts_check_dense(L, 1, function, "the matrix", 0);
    if (square) check_square(L, function, a);
    const ts_tiling tiling = lu_tiling(L, 2, function, a, NULL);
    const bool overwrite = may_overwrite(L, 2, a);
    ts_factorization *f = ts_push_factorization(L, true, &a->dense);
    const ts_dtype working = ts_working_dtype(dtype_of(a));
    ts_error err;
    RUN(L, function, overwrite,
        ts_factor_lu(&a->dense, working, &tiling, overwrite, regular, f, &err), &err);
    return f;
}

static int l_lu(lua_State *L)
{
    ts_dense_argument a;
    push_lu(L, "lu", false, true, &a);
    return 1;
}

static int l_det(lua_State *L)
{
    ts_dense_argument a;
    ts_factorization *f = push_lu(L, "det", true, false, &a);
    int64_t exponent;
    const ts_number mantissa = ts_factorization_determinant(f, &exponent);
    ts_factorization_release(f);
    const ts_number value =
        __builtin_complex(scalbln(creal(mantissa), exponent), scalbln(cimag(mantissa), exponent));
    ts_push_number_of(L, mantissa == 0 ? 0 : value, dtype_of(&a));
    return 1;
}

static int l_inv(lua_State *L)
{
    ts_dense_argument a;
    ts_factorization *f = push_lu(L, "inv", true, true, &a);
    const ts_dense x =
        ts_push_dense(L, "inv", &a.dense, dtype_of(&a), a.dense.rows, a.dense.rows, false);
    ts_error err;
    const ts_status status = ts_factorization_invert(f, &x, &err);
    ts_factorization_release(f);
    ts_check_status(L, "inv", status, &err);
    return 1;
}

static int l_solve(lua_State *L)
{
    static const ts_option known[] = {
        {"refine", "boolean"}, {"overwrite", "boolean"}, TS_DENSE_OPTIONS, {0}};
    lua_settop(L, 3);
    ts_check_options(L, 3, "solve", known);
    const ts_dense_argument a = ts_check_dense(L, 1, "solve", "the matrix", 0);
    const ts_dense_argument b = ts_check_dense(L, 2, "solve", "the right-hand side", TS_OR_VECTOR);
    if (a.dense.rows != a.dense.columns)
        ts_raise(L, "solve: the matrix must be square, not %lld by %lld; lstsq takes any shape",
                 (long long)a.dense.rows, (long long)a.dense.columns);
    ts_check_right_side(L, "solve", &b, a.dense.rows);
    const ts_tiling tiling = lu_tiling(L, 3, "solve", &a, &b);
    const ts_dtype dtype = ts_joint_dtype(dtype_of(&a), dtype_of(&b));
    const bool overwrite =
        a.dense.entries.storage != b.dense.entries.storage && may_overwrite(L, 3, &a);
    const bool pays = !overwrite && ts_refinement_pays(dtype, a.dense.rows, b.dense.columns);
    const bool refine = ts_option_flag(L, 3, "refine", pays);
    const ts_dense x = ts_push_solution(L, "solve", 2, &b, dtype, overwrite);
    int steps;
    ts_error err;
    RUN(L, "solve", overwrite,
        ts_solve(&a.dense, &b.dense, &x, &tiling, refine, overwrite, &steps, &err), &err);
    if (!ts_get_option(L, 3, "refine")) return 1;
    lua_pop(L, 1);
    lua_pushinteger(L, steps);
    return 2;
}

int ts_open_linalg(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"layout", l_layout},     {"matmul", l_matmul}, {"trsm", l_trsm}, {"trmm", l_trmm},
        {"cholesky", l_cholesky}, {"lu", l_lu},         {"det", l_det},   {"inv", l_inv},
        {"solve", l_solve},       {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
