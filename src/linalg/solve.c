#include "linalg/solve.h"

#include <math.h>

#include "comm/comm.h"
#include "linalg/factorization.h"
#include "linalg/product.h"
#include "linalg/singularity.h"

enum { MOST_STEPS = 20, VECTORS = 5, TINY = 24 };

bool ts_refinement_pays(ts_dtype dtype, int64_t n, int64_t columns)
{
    return ts_real_dtype(dtype) == TS_F64 && columns > 0 && n >= 700 + 100 * columns;
}

/* The right-hand sides are few, so every rank has all of these. */
typedef struct refinement {
    const ts_dense *a;
    ts_tiling tiling;
    ts_factorization single;
    ts_dense b, x;
    ts_dense residual, correction;
    ts_dense terms; /* |A| |X| + |B|, by parts */
} refinement;

static ts_status make_vectors(refinement *r, const ts_dense *b, ts_dtype dtype, ts_error *err)
{
    ts_dense *const all[VECTORS] = {&r->b, &r->x, &r->residual, &r->terms, &r->correction};
    ts_status status = TS_OK;
    for (int i = 0; !status && i < VECTORS; i++) {
        *all[i] = (ts_dense){.rows = b->rows, b->columns};
        status = ts_dense_new(all[i], all[i] == &r->correction ? r->single.working : dtype, err);
    }
    return ts_dense_agree(&r->tiling, status, err);
}

static ts_status copy_dense(const ts_dense *from, const ts_dense *to, const ts_tiling *tiling,
                            const char *what, ts_error *err)
{
    ts_matrix view;
    ts_status status = ts_dense_view(to, tiling, TS_READ_WRITE, &view, err);
    if (!status) status = ts_dense_load(from, (ts_copy){0}, tiling, &view, what, NULL, err);
    ts_matrix_release(&view);
    return status;
}

/* X <- X + A^-1 R in single precision, with each column of R scaled to fit it. */
static ts_status correct(const refinement *r, ts_error *err)
{
    const ts_block residual = ts_dense_block(&r->residual, TS_READ_WRITE);
    const ts_block correction = ts_dense_block(&r->correction, TS_WRITE);
    const ts_block x = ts_dense_block(&r->x, TS_READ_WRITE);
    ts_factorization unscaled = r->single;
    unscaled.scale = 1;
    for (int64_t j = 0; j < x.columns; j++) {
        const ts_block from = ts_block_part(&residual, 0, j, x.rows, 1);
        const ts_block to = ts_block_part(&correction, 0, j, x.rows, 1);
        const double largest = ts_block_largest(&from), unit = largest > 0 ? largest : 1;
        ts_block_scale(1 / unit, &from);
        ts_block_copy(TS_PLAIN, &from, &to);
        ts_block_put(&from, 0, 0, unit);
    }
    const ts_status status = ts_factorization_solve(&unscaled, &r->correction, &r->correction, err);
    for (int64_t j = 0; !status && j < x.columns; j++) {
        const ts_block from = ts_block_part(&correction, 0, j, x.rows, 1);
        const ts_block to = ts_block_part(&x, 0, j, x.rows, 1);
        ts_block_add(ts_block_get(&residual, 0, j) * r->single.scale, &from, &to);
    }
    return status;
}

static ts_status find_residual(const refinement *r, ts_error *err)
{
    const ts_block b = ts_dense_block(&r->b, TS_READ);
    const ts_block residual = ts_dense_block(&r->residual, TS_WRITE);
    ts_block_copy(TS_PLAIN, &b, &residual);
    return ts_multiply(&(ts_gemm_plan){.alpha = -1, .beta = 1}, r->a, &r->x, &r->residual,
                       &r->tiling, err);
}

/* Uses `residual` for |X|. */
static ts_status find_terms(const refinement *r, ts_error *err)
{
    const ts_block b = ts_dense_block(&r->b, TS_READ), x = ts_dense_block(&r->x, TS_READ);
    const ts_block sizes = ts_dense_block(&r->residual, TS_WRITE);
    const ts_block terms = ts_dense_block(&r->terms, TS_WRITE);
    for (int64_t j = 0; j < x.columns; j++)
        for (int64_t i = 0; i < x.rows; i++) {
            ts_block_put(&sizes, i, j, ts_size_of(ts_block_get(&x, i, j)));
            ts_block_put(&terms, i, j, ts_size_of(ts_block_get(&b, i, j)));
        }
    return ts_multiply(&(ts_gemm_plan){.alpha = 1, .beta = 1, .absolute_a = true}, r->a,
                       &r->residual, &r->terms, &r->tiling, err);
}

/* The largest residual, against its equation's terms; infinite if one is not finite. */
static double backward_error(const refinement *r)
{
    const ts_block residual = ts_dense_block(&r->residual, TS_READ);
    const ts_block terms = ts_dense_block(&r->terms, TS_READ);
    double worst = 0;
    for (int64_t j = 0; j < terms.columns; j++)
        for (int64_t i = 0; i < terms.rows; i++) {
            const double size = ts_size_of(ts_block_get(&residual, i, j));
            const double bound = ts_size_of(ts_block_get(&terms, i, j));
            if (!isfinite(size + bound)) return INFINITY;
            if (size > worst * bound) worst = size / bound;
        }
    return worst;
}

/* Leaves *steps 0 if it stalls above the floor, near which the residual's own rounding lies. */
static ts_status iterate(refinement *r, int *steps, ts_error *err)
{
    const double enough = 8 * ts_unit_roundoff(TS_F64), floor = 2 * enough;
    const ts_block x = ts_dense_block(&r->x, TS_WRITE), b = ts_dense_block(&r->b, TS_READ);
    const ts_block residual = ts_dense_block(&r->residual, TS_WRITE);
    ts_block_set(TS_WHOLE, 0, 0, &x);
    ts_block_copy(TS_PLAIN, &b, &residual);
    double before = INFINITY;
    for (int step = 1; step <= MOST_STEPS; step++) {
        ts_status status = correct(r, err);
        if (!status && step == 1) status = find_terms(r, err);
        if (!status) status = find_residual(r, err);
        if (status) return status;
        double error = backward_error(r);
        /* Ranks with other kernels round otherwise, and must still take the same steps. */
        if (r->single.tiling.spread) ts_allreduce(&error, 1, TS_F64, TS_BY_MAX);
        const bool stalled = !(error < before / 4);
        if (error <= (stalled ? floor : enough)) *steps = step;
        if (*steps || stalled) break;
        before = error;
    }
    return TS_OK;
}

static ts_status solve_refined(const ts_dense *a, const ts_dense *b, const ts_dense *x,
                               const ts_tiling *tiling, int *steps, ts_error *err)
{
    const ts_dtype dtype = x->entries.dtype;
    refinement r = {a, .tiling = *tiling};
    if (!a->order) {
        r.tiling.order = ts_product_order(b->rows, b->columns, b->rows);
        r.tiling.spread = ts_is_distributed(b);
    }
    ts_status status = ts_factor_lu(a, ts_is_complex(dtype) ? TS_C64 : TS_F32, tiling, false, true,
                                    &r.single, err);
    if (!status) status = ts_dense_agree(tiling, make_vectors(&r, b, dtype, err), err);
    if (!status) status = copy_dense(b, &r.b, &r.tiling, "the right-hand side", err);
    if (!status) status = iterate(&r, steps, err);
    if (!status && *steps) status = copy_dense(&r.x, x, &r.tiling, NULL, err);
    ts_factorization_release(&r.single);
    ts_dense *const all[VECTORS] = {&r.b, &r.x, &r.residual, &r.terms, &r.correction};
    for (int i = 0; i < VECTORS; i++) ts_array_release(&all[i]->entries);
    return status;
}

/* A system so small that a factorization's upkeep would cost more than its arithmetic. Anything
 * unusual returns false, and is left to the general way. */
static bool solve_tiny(const ts_dense *a, const ts_dense *b, const ts_dense *x)
{
    const ts_dtype dtype = x->entries.dtype;
    const int64_t n = a->rows;
    if (n > TINY || b->columns > TINY || dtype != ts_working_dtype(dtype) ||
        x->entries.storage == b->entries.storage)
        return false;
    _Alignas(64) ts_number room[TINY * TINY];
    int64_t pivots[TINY];
    const ts_block lu = {room, n, n, n, dtype}, matrix = ts_dense_block(a, TS_READ);
    const ts_block from = ts_dense_block(b, TS_READ), to = ts_dense_block(x, TS_WRITE);
    ts_block_copy(TS_PLAIN, &matrix, &lu);
    ts_block_copy(TS_PLAIN, &from, &to);
    const double largest = ts_block_largest(&lu), suspect = ts_suspect_pivot(n, dtype, largest);
    if (!isfinite(largest) || ts_safe_scale(largest, dtype, false) != 1) return false;
    ts_getrf(&lu, pivots);
    for (int64_t i = 0; i < n; i++)
        if (!(ts_size_of(ts_block_get(&lu, i, i)) > suspect)) return false;
    ts_swap_rows(&to, pivots, 0, n);
    ts_trsm((ts_triangle){.unit = true}, 1, &lu, &to);
    const double middle = ts_block_largest(&to);
    ts_trsm((ts_triangle){.upper = true}, 1, &lu, &to);
    return isfinite(ts_block_largest(&to)) && ts_safe_scale(middle, dtype, false) == 1;
}

ts_status ts_solve(const ts_dense *a, const ts_dense *b, const ts_dense *x, const ts_tiling *tiling,
                   bool refine, bool overwrite, int *steps, ts_error *err)
{
    const ts_dtype dtype = ts_working_dtype(x->entries.dtype);
    *steps = 0;
    if (tiling->at_once && !refine && solve_tiny(a, b, x)) return TS_OK;
    if (refine && ts_real_dtype(dtype) == TS_F64 && b->rows > 0) {
        /* What single precision finds invalid may be sound; if not, the plain way says why. */
        const ts_status status = solve_refined(a, b, x, tiling, steps, err);
        if (*steps || (status && status != TS_INVALID)) return status;
    }
    ts_factorization f;
    const ts_dtype working = ts_is_complex(a->entries.dtype) ? dtype : ts_real_dtype(dtype);
    ts_status status = ts_factor_lu(a, working, tiling, overwrite, true, &f, err);
    if (!status) status = ts_factorization_solve(&f, b, x, err);
    ts_factorization_release(&f);
    return status;
}
