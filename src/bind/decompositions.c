/* ts.linalg's QR, least squares, SVD and eigenproblem. No Lua stands between a script and these,
 * so that a small matrix costs little more than its arithmetic. */
#include <math.h>

#include "array/on_device.h"
#include "bind/dense.h"
#include "bind/objects.h"
#include "comm/comm.h"
#include "linalg/least_squares.h"
#include "linalg/spectrum.h"

int ts_open_decompositions(lua_State *L);

static const char QR[] = "QR factorization", MATRIX[] = "the matrix";
static const char RIGHT_SIDE[] = "the right-hand side";
static const ts_option COMMON_OPTIONS[] = {TS_DENSE_OPTIONS, {"overwrite", "boolean"}, {0}};

/* By default, refinement is for problems that lose two digits and cost next to nothing. */
static const double LEAST_REFINED_CONDITION = 100, MOST_REFINED_PRODUCTS = 1 << 16;

typedef struct factorization {
    ts_qr qr;
    ts_dense like; /* the matrix's kind, without its entries */
    ts_dtype stored;
    double condition; /* 0 until it is needed */
    uint64_t birth;
} factorization;

/* The results are made by then, so a second try after a collection needs only the workspace. */
#define RUN(L, function, call)                                                                     \
    do {                                                                                           \
        ts_error err;                                                                              \
        TS_RETRY(L, function, call, &err);                                                         \
    } while (0)

static ts_wishes check_wishes(lua_State *L, int options, const char *function,
                              const ts_dense_argument *a, const ts_dense_argument *b)
{
    const double m = (double)a->dense.rows, n = (double)a->dense.columns;
    ts_wishes wishes = {.tiling =
                            ts_check_tiling(L, options, function, a, b, 2 * m * n * fmin(m, n), 1)};
    if ((wishes.exact = ts_get_option(L, options, "tile"))) lua_pop(L, 1);
    if (!wishes.exact) wishes.tiling.order = a->dense.order;
    wishes.tiling.at_once = false;
    return wishes;
}

static ts_dense_argument check_matrix(lua_State *L, const char *function)
{
    lua_settop(L, 2);
    ts_check_options(L, 2, function, COMMON_OPTIONS);
    return ts_check_dense(L, 1, function, MATRIX, 0);
}

static ts_dense push_values(lua_State *L, const char *function, const ts_dense *a)
{
    return ts_push_dense(L, function, a, ts_real_dtype(a->entries.dtype),
                         ts_min(a->rows, a->columns), 1, true);
}

static int singular_values(lua_State *L, const char *function, bool vectors)
{
    const ts_dense_argument operand = check_matrix(L, function);
    const ts_wishes wishes = check_wishes(L, 2, function, &operand, NULL);
    const ts_dense *a = &operand.dense;
    const int64_t k = ts_min(a->rows, a->columns);
    ts_dense u, vt;
    if (vectors) u = ts_push_dense(L, function, a, a->entries.dtype, a->rows, k, false);
    const ts_dense values = push_values(L, function, a);
    if (vectors) vt = ts_push_dense(L, function, a, a->entries.dtype, k, a->columns, false);
    RUN(L, function, ts_svd(a, &wishes, &values, vectors ? &u : NULL, vectors ? &vt : NULL, &err));
    return vectors ? 3 : 1;
}

static int l_svd(lua_State *L)
{
    return singular_values(L, "svd", true);
}

static int l_svdvals(lua_State *L)
{
    return singular_values(L, "svdvals", false);
}

static int eigenvalues(lua_State *L, const char *function, bool vectors)
{
    const ts_dense_argument operand = check_matrix(L, function);
    const ts_wishes wishes = check_wishes(L, 2, function, &operand, NULL);
    const ts_dense *a = &operand.dense, values = push_values(L, function, a);
    ts_dense v;
    if (vectors) v = ts_push_dense(L, function, a, a->entries.dtype, a->rows, a->columns, false);
    RUN(L, function, ts_eigh(a, &wishes, &values, vectors ? &v : NULL, &err));
    return vectors ? 2 : 1;
}

static int l_eigh(lua_State *L)
{
    return eigenvalues(L, "eigh", true);
}

static int l_eigvalsh(lua_State *L)
{
    return eigenvalues(L, "eigvalsh", false);
}

static int release_factorization(lua_State *L)
{
    ts_qr_release(&((factorization *)luaL_checkudata(L, 1, QR))->qr);
    return 0;
}

/* It leaves nothing behind if it fails. */
static ts_status factor(const ts_dense *a, ts_op op, ts_dtype dtype, const ts_wishes *wishes,
                        ts_qr *out, ts_error *err)
{
    const ts_status status = ts_qr_factor(a, op, ts_working_dtype(dtype), wishes, out, err);
    if (status) ts_qr_release(out);
    return status;
}

static int l_qr(lua_State *L)
{
    const ts_dense_argument operand = check_matrix(L, "qr");
    const ts_wishes wishes = check_wishes(L, 2, "qr", &operand, NULL);
    const ts_dense *a = &operand.dense;
    ts_pace_collector(L);
    factorization *f = ts_push_object(L, sizeof *f, 0, QR, release_factorization);
    f->like = (ts_dense){.order = a->order, .how = a->how};
    if (ts_array_has_device_side(&a->entries)) f->like.held_on = ts_array_device(&a->entries);
    f->stored = a->entries.dtype;
    RUN(L, "qr", factor(a, TS_PLAIN, f->stored, &wishes, &f->qr, &err));
    f->birth = ts_meeting_count();
    return 1;
}

static factorization *check_factorization(lua_State *L, const char *method, int arguments)
{
    factorization *f = luaL_testudata(L, 1, QR);
    if (!f) ts_raise(L, "%s: call it with a colon, as F:%s()", method, method);
    if (f->qr.scale == 0) ts_raise(L, "%s: the factorization has been collected", method);
    lua_settop(L, 1 + arguments);
    return f;
}

static void meet(lua_State *L, const char *method, const factorization *f,
                 const ts_dense_argument *b, int options)
{
    const ts_dense_argument shape = {
        .dense = {.rows = f->qr.rows, f->qr.columns, .how.grid = {1, 1}}, .birth = f->birth};
    if (f->qr.tiling.spread || ts_is_distributed(&f->like) || (b && ts_is_distributed(&b->dense)))
        ts_meet_on_operands(L, options, method, &shape, b);
}

static int l_q(lua_State *L)
{
    const factorization *f = check_factorization(L, "q", 1);
    ts_check_options(L, 2, "q", (const ts_option[]){{"full", "boolean"}, {0}});
    meet(L, "q", f, NULL, 2);
    const int64_t m = f->qr.rows;
    const int64_t n = ts_option_flag(L, 2, "full", false) ? m : ts_min(m, f->qr.columns);
    const ts_dense q = ts_push_dense(L, "q", &f->like, f->stored, m, n, false);
    RUN(L, "q",
        ts_qr_apply(&f->qr, (ts_application){0}, NULL, NULL, (ts_outlet){.to = &q}, NULL, &err));
    return 1;
}

static int l_r(lua_State *L)
{
    const factorization *f = check_factorization(L, "r", 1);
    ts_check_options(L, 2, "r", (const ts_option[]){{0}});
    meet(L, "r", f, NULL, 2);
    const ts_dense r = ts_push_dense(L, "r", &f->like, f->stored, ts_min(f->qr.rows, f->qr.columns),
                                     f->qr.columns, false);
    RUN(L, "r", ts_qr_r(&f->qr, f->qr.scale, (ts_outlet){&r, .what = "R"}, &err));
    return 1;
}

static void check_extent(lua_State *L, const char *function, const char *what, const char *axis,
                         int64_t extent, int64_t rows, int64_t columns)
{
    if (extent != rows)
        ts_raise(L, "%s: the matrix is %lld by %lld, so %s needs %lld %s, not %lld", function,
                 (long long)rows, (long long)columns, what, (long long)rows, axis,
                 (long long)extent);
}

/* The type of a method's result: b's, unless that would drop an imaginary part. */
static ts_dtype result_dtype(const factorization *f, const ts_dense_argument *b)
{
    const ts_dtype given = b->dense.entries.dtype;
    return ts_is_complex(f->stored) && !ts_is_complex(given) ? ts_joint_dtype(f->stored, given)
                                                             : given;
}

/* A real factorization takes a complex b in two parts. */
static bool needs_parts(const factorization *f, const ts_dense_argument *b)
{
    return ts_is_complex(b->dense.entries.dtype) && !ts_is_complex(f->stored);
}

static int call_on_parts(lua_State *L, lua_CFunction method)
{
    lua_settop(L, 3);
    lua_pushcfunction(L, method);
    ts_call_lua(L, "tessera.least_squares", "on_parts", 4, 1);
    return 1;
}

static int l_apply_q(lua_State *L)
{
    static const char *const sides[] = {"left", "right", NULL};
    const factorization *f = check_factorization(L, "apply_q", 2);
    ts_check_options(L, 3, "apply_q",
                     (const ts_option[]){{"side", "string"}, {"transpose", "boolean"}, {0}});
    ts_application how = {.adjoint = ts_option_flag(L, 3, "transpose", false)};
    how.right =
        ts_get_option(L, 3, "side") && ts_check_choice(L, -1, "apply_q", "option 'side'", sides);
    ts_dense_argument b = ts_check_dense(L, 2, "apply_q", "b", TS_OR_VECTOR);
    if (needs_parts(f, &b)) return call_on_parts(L, l_apply_q);
    if (b.vector && how.right) { /* it is a row */
        ts_array_transpose(&b.dense.entries);
        b.dense = (ts_dense){b.dense.entries, .rows = 1, .columns = b.dense.rows};
    }
    check_extent(L, "apply_q", "b",
                 b.vector    ? "entries"
                 : how.right ? "columns"
                             : "rows",
                 how.right ? b.dense.columns : b.dense.rows, f->qr.rows, f->qr.columns);
    meet(L, "apply_q", f, &b, 3);
    const ts_dense c = ts_push_dense(L, "apply_q", &b.dense, result_dtype(f, &b), b.dense.rows,
                                     b.dense.columns, b.vector);
    RUN(L, "apply_q",
        ts_qr_apply(&f->qr, how, &b.dense, "b", (ts_outlet){&c, .what = "the product"}, NULL,
                    &err));
    return 1;
}

static bool may_lack_rank(const ts_qr *f, double condition)
{
    return 2 * condition * ts_rank_tolerance(f->rows, f->columns, f->dtype) > 1;
}

static ts_status solve_by_factors(factorization *f, const ts_dense *b, const ts_dense *x,
                                  ts_error *err)
{
    double condition = f->condition;
    const ts_status status = condition > 0 ? TS_OK : ts_qr_condition(&f->qr, &condition, err);
    if (status) return status;
    f->condition = condition;
    if (may_lack_rank(&f->qr, condition / 2)) return ts_qr_explain_rank(&f->qr, err);
    return ts_qr_solve(&f->qr, b, NULL, x, err);
}

static int l_solve(lua_State *L)
{
    factorization *f = check_factorization(L, "solve", 2);
    ts_check_options(L, 3, "solve", (const ts_option[]){{"overwrite", "boolean"}, {0}});
    const int64_t m = f->qr.rows, n = f->qr.columns;
    if (m < n)
        ts_raise(L, "solve: the matrix is %lld by %lld; ts.linalg.lstsq takes a wide one",
                 (long long)m, (long long)n);
    const ts_dense_argument b = ts_check_dense(L, 2, "solve", RIGHT_SIDE, TS_OR_VECTOR);
    if (needs_parts(f, &b)) return call_on_parts(L, l_solve);
    check_extent(L, "solve", RIGHT_SIDE, "rows", b.dense.rows, m, n);
    meet(L, "solve", f, &b, 3);
    const ts_dense x =
        ts_push_dense(L, "solve", &b.dense, result_dtype(f, &b), n, b.dense.columns, b.vector);
    RUN(L, "solve", solve_by_factors(f, &b.dense, &x, &err));
    return 1;
}

static int l_describe(lua_State *L)
{
    const factorization *f = luaL_checkudata(L, 1, QR);
    lua_pushfstring(L, "QR factorization of a %I x %I %s matrix", (lua_Integer)f->qr.rows,
                    (lua_Integer)f->qr.columns, ts_dtype_names[f->stored]);
    return 1;
}

typedef struct least_squares {
    const ts_dense *a, *b;
    ts_dense x;
    ts_wishes wishes;
    bool trusts_rank, may_refine, must_refine;
    bool solved; /* false if the rank is in doubt */
} least_squares;

static ts_status solve_full_rank(least_squares *p, ts_error *err)
{
    const ts_dense *a = p->a, *b = p->b;
    const bool wide = a->rows < a->columns;
    ts_qr f;
    double condition;
    ts_status status =
        factor(a, wide ? TS_ADJOINT : TS_PLAIN, p->x.entries.dtype, &p->wishes, &f, err);
    if (!status) status = ts_qr_condition(&f, &condition, err);
    if (!status &&
        (p->solved = p->trusts_rank ? isfinite(condition) : !may_lack_rank(&f, condition))) {
        const bool cheap =
            (double)a->rows * (double)a->columns * (double)b->columns <= MOST_REFINED_PRODUCTS;
        const bool pays = cheap && a->rows > a->columns && condition > LEAST_REFINED_CONDITION;
        const bool refine = p->must_refine || (p->may_refine && pays);
        status = wide ? ts_qr_solve_adjoint(&f, b, &p->x, err)
                      : ts_qr_solve(&f, b, refine ? a : NULL, &p->x, err);
    }
    ts_qr_release(&f);
    return status;
}

/* The option "rcond", or -1. */
static double check_rcond(lua_State *L)
{
    if (!ts_get_option(L, 3, "rcond")) return -1;
    const double rcond = lua_tonumber(L, -1);
    if (!(rcond >= 0 && rcond < 1))
        ts_raise(L, "lstsq: option 'rcond' must be at least 0 and under 1, not %g", rcond);
    return rcond;
}

static int l_lstsq(lua_State *L)
{
    static const ts_option known[] = {TS_DENSE_OPTIONS,
                                      {"overwrite", "boolean"},
                                      {"rcond", "number"},
                                      {"refine", "boolean"},
                                      {0}};
    lua_settop(L, 3);
    ts_check_options(L, 3, "lstsq", known);
    const double rcond = check_rcond(L);
    const ts_dense_argument a = ts_check_dense(L, 1, "lstsq", MATRIX, 0);
    const ts_dense_argument b = ts_check_dense(L, 2, "lstsq", RIGHT_SIDE, TS_OR_VECTOR);
    const int64_t m = a.dense.rows, n = a.dense.columns;
    check_extent(L, "lstsq", RIGHT_SIDE, "rows", b.dense.rows, m, n);
    least_squares p = {&a.dense, &b.dense, .wishes = check_wishes(L, 3, "lstsq", &a, &b),
                       .trusts_rank = rcond == 0};
    const bool whole = !ts_is_distributed(p.a) && !ts_is_distributed(p.b);
    p.may_refine = whole && ts_option_flag(L, 3, "refine", true);
    p.must_refine = ts_option_flag(L, 3, "refine", false);
    if (p.must_refine && !whole) ts_raise(L, "lstsq: under ranks, option 'refine' needs arrays");
    const ts_dtype dtype = ts_joint_dtype(a.dense.entries.dtype, b.dense.entries.dtype);
    p.x = ts_push_dense(L, "lstsq", p.b, dtype, n, b.dense.columns, b.vector);
    if (rcond <= 0) RUN(L, "lstsq", solve_full_rank(&p, &err));
    if (p.solved) return 1;
    RUN(L, "lstsq", ts_stage_check(p.a, MATRIX, &err));
    RUN(L, "lstsq", ts_stage_check(p.b, RIGHT_SIDE, &err));
    for (int arg = 1; arg <= 3; arg++) lua_pushvalue(L, arg);
    lua_pushstring(L, ts_dtype_names[dtype]);
    lua_pushnumber(L, ts_rank_tolerance(m, n, ts_working_dtype(dtype)));
    ts_call_lua(L, "tessera.least_squares", "by_singular_values", 5, 1);
    return 1;
}

int ts_open_decompositions(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"q", l_q}, {"r", l_r}, {"apply_q", l_apply_q}, {"solve", l_solve}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"qr", l_qr},     {"lstsq", l_lstsq},       {"svd", l_svd}, {"svdvals", l_svdvals},
        {"eigh", l_eigh}, {"eigvalsh", l_eigvalsh}, {NULL, NULL}};
    luaL_newmetatable(L, QR);
    luaL_setfuncs(L,
                  (const luaL_Reg[]){
                      {"__gc", release_factorization}, {"__tostring", l_describe}, {NULL, NULL}},
                  0);
    ts_set_text(L, "__metatable", QR);
    luaL_newlib(L, methods);
    lua_setfield(L, -2, "__index");
    luaL_newlib(L, functions);
    return 1;
}
