#include "linalg/factorization.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "array/on_device.h"
#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"
#include "linalg/cholesky.h"
#include "linalg/lu.h"
#include "linalg/product.h"
#include "linalg/singularity.h"
#include "tile/device.h"
#include "tile/routines.h"

/* Up to this many ranks each owns whole columns, so that swapping rows sends nothing. */
enum { MOST_RANKS_IN_ONE_ROW = 8 };

/* The diagonal, and room for twice as many numbers after it. */
static ts_status begin(ts_factorization *f, int64_t n, const ts_tiling *tiling, ts_error *err)
{
    *f = (ts_factorization){.tiling = *tiling, .scale = 1};
    const size_t each = sizeof(ts_number) + 2 * sizeof(double);
    f->diagonal = n < 4096 ? malloc((size_t)n * each + 1) : NULL;
    if (!f->diagonal) f->diagonal = ts_allocate(n, each, "the factors", err);
    return ts_dense_agree(tiling, f->diagonal ? TS_OK : TS_NO_MEMORY, err);
}

void ts_factorization_release(ts_factorization *f)
{
    ts_matrix_release(&f->factors);
    free(f->diagonal);
    *f = (ts_factorization){0};
}

typedef union double_bits {
    double value;
    uint64_t bits;
} double_bits;

/* For a normal result. This and the next are ldexp and ilogb, without a call for each row. */
static double power_of_two(int exponent)
{
    return (double_bits){.bits = (uint64_t)(1023 + exponent) << 52}.value;
}

static int octave_of(double positive)
{
    const int field = (int)((double_bits){positive}.bits >> 52);
    return field ? field - 1023 : ilogb(positive);
}

/* Sets D, and keeps it only if the factor's type needs it. */
static ts_status check_and_scale(const ts_dense *a, bool narrow, ts_factorization *f, ts_error *err)
{
    const ts_status status = ts_dense_diagonal(a, &f->tiling, f->diagonal, err);
    if (status) return status;
    double *scales = (double *)(f->diagonal + a->rows);
    const int safe = ts_real_dtype(f->working) == TS_F64 ? 200 : 16;
    for (int64_t i = 0; i < a->rows; i++) {
        const double entry = creal(f->diagonal[i]);
        const int exponent = entry > 0 && isfinite(entry) ? octave_of(entry) / 2 : 0;
        scales[i] = power_of_two(exponent);
        scales[a->rows + i] = power_of_two(-exponent);
        narrow |= abs(exponent) > safe;
    }
    f->scales = narrow ? scales : NULL;
    f->reciprocals = narrow ? scales + a->rows : NULL;
    return ts_dense_check_hermitian(a, &f->tiling, scales, 0, err);
}

static ts_status make_lower(int64_t n, const ts_precision *bands, ts_factorization *f,
                            ts_error *err)
{
    const ts_tiling *t = &f->tiling;
    ts_matrix *l = &f->factors;
    const ts_status status = ts_tiling_describe(t, n, n, true, l, err);
    if (status) return status;
    if (bands->band_count) ts_apply_bands(bands, l);
    for (ts_walk w = ts_tiles(l); !bands->band_count && ts_next(&w);)
        w.tile->block.dtype = f->working;
    if (t->resident) ts_matrix_keep_on_devices(l, t->device, t->placement);
    return ts_matrix_place(l, "the factor", err);
}

static ts_status view_lower(const ts_dense *a, ts_factorization *f, ts_error *err)
{
    ts_matrix *l = &f->factors;
    const ts_status status = ts_dense_view(a, &f->tiling, TS_READ_WRITE, l, err);
    l->lower = true;
    for (ts_walk w = ts_tiles(l); !status && ts_next(&w);) w.tile->on_diagonal = w.i == w.j;
    return status;
}

static void cholesky_loop(ts_graph *graph, void *context)
{
    const ts_matrix *l = context;
    if (graph)
        ts_submit_cholesky(graph, l);
    else if (l->rows)
        ts_issue(NULL, &(ts_task){ts_tile_factor, TS_USES(ts_modify(l, 0, 0))});
}

static ts_status factor_lower(const ts_dense *a, const ts_precision *bands, bool overwrite,
                              ts_factorization *f, ts_error *err)
{
    const bool banded = bands->band_count > 0;
    ts_status status = check_and_scale(a, banded, f, err);
    if (status) return status;
    if (overwrite && !banded && ts_dense_fits(a, f->working, &f->tiling, TS_WRITE))
        status = view_lower(a, f, err);
    else if (f->tiling.at_once && !banded)
        status = ts_work_new(f->working, a->rows, a->rows, &f->tiling, &f->factors, err);
    else
        status = make_lower(a->rows, bands, f, err);
    const ts_copy scaled = {.row_scales = f->reciprocals, .column_scales = f->reciprocals};
    ts_progress progress;
    const bool reports = !f->tiling.at_once;
    if (reports) ts_progress_begin(&progress, "factorization", 1);
    if (!status) status = ts_dense_load(a, scaled, &f->tiling, &f->factors, NULL, NULL, err);
    progress.nested = 1;
    if (!status) status = ts_dense_run(&f->tiling, cholesky_loop, &f->factors, err);
    if (reports) ts_progress_end(&progress);
    if (status) return status;
    ts_matrix_diagonal(&f->factors, f->diagonal);
    if (f->tiling.spread) f->shares = ts_matrix_shares(&f->factors);
    return banded ? TS_OK : ts_check_cholesky_pivots(f, (double *)(f->diagonal + a->rows), err);
}

ts_status ts_factor_cholesky(const ts_dense *a, const ts_precision *bands, const ts_tiling *tiling,
                             bool overwrite, ts_factorization *out, ts_error *err)
{
    *out = (ts_factorization){0};
    ts_status status = ts_dense_check_square(a, err);
    if (!status) status = begin(out, a->rows, tiling, err);
    out->working = ts_working_dtype(a->entries.dtype);
    for (int i = 0; i < bands->band_count; i++)
        if (bands->bands[i].dtype == TS_F64) out->working = TS_F64;
    if (!status) status = factor_lower(a, bands, overwrite, out, err);
    out->tiling.placement = NULL;
    if (status) ts_factorization_release(out);
    return status;
}

/* Loads a, and again with the scale that it turns out to need. */
static ts_status load_in_range(const ts_dense *a, ts_copy how, const ts_tiling *tiling,
                               const ts_matrix *to, const char *what, double *largest,
                               double *scale, ts_error *err)
{
    const ts_status status = ts_dense_load(a, how, tiling, to, what, largest, err);
    *scale = how.scale = status ? 1 : ts_safe_scale(*largest, to->storage.dtype, false);
    if (*scale == 1) return status;
    *largest *= *scale;
    if (to->storage.storage == a->entries.storage) how.row_scales = NULL; /* applied already */
    return ts_dense_load(a, how, tiling, to, NULL, NULL, err);
}

ts_status ts_factor_lu(const ts_dense *a, ts_dtype working, const ts_tiling *tiling, bool overwrite,
                       bool regular, ts_factorization *out, ts_error *err)
{
    const int64_t n = ts_min(a->rows, a->columns);
    ts_status status = begin(out, n, tiling, err);
    ts_tiling *t = &out->tiling;
    ts_matrix *lu = &out->factors;
    if (t->spread && !t->how.grid.rows && ts_rank_count() <= MOST_RANKS_IN_ONE_ROW)
        t->how.grid = (ts_rank_grid){1, ts_rank_count()};
    out->working = working;
    double largest = 0;
    if (!status) {
        out->pivots = (int64_t *)(out->diagonal + n);
        status = overwrite ? ts_work_output(a, working, t, lu, err)
                           : ts_work_new(working, a->rows, a->columns, t, lu, err);
    }
    if (!status)
        status = load_in_range(a, (ts_copy){0}, t, lu, "the matrix", &largest, &out->scale, err);
    if (!status) status = ts_lu(lu, out->pivots, t, err);
    if (!status) ts_matrix_diagonal(lu, out->diagonal);
    if (!status && regular) status = ts_check_lu_pivots(out, largest, err);
    if (status) ts_factorization_release(out);
    return status;
}

ts_shares ts_factorization_shares(const ts_factorization *f)
{
    return f->tiling.spread ? f->shares : ts_matrix_shares(&f->factors);
}

static ts_number normalised(ts_number x, int64_t *exponent)
{
    const double size = fmax(fabs(creal(x)), fabs(cimag(x)));
    if (size == 0 || !isfinite(size)) return x;
    const int octave = ilogb(size);
    *exponent += octave;
    return __builtin_complex(ldexp(creal(x), -octave), ldexp(cimag(x), -octave));
}

ts_number ts_factorization_determinant(const ts_factorization *f, int64_t *exponent)
{
    const int64_t n = f->factors.rows;
    ts_number product = 1;
    *exponent = -n * ilogb(f->scale);
    for (int64_t i = 0; i < n; i++) {
        product = normalised(product * normalised(f->diagonal[i], exponent), exponent);
        if (f->pivots && f->pivots[i] != i) product = -product;
        if (f->scales) *exponent += ilogb(f->scales[i]);
    }
    if (f->pivots) return product;
    *exponent *= 2;
    return product * product;
}

ts_status ts_factorization_part(const ts_factorization *f, ts_part part, const ts_dense *out,
                                ts_error *err)
{
    ts_copy how = {.part = part};
    if (f->pivots && part == TS_LOWER)
        how.unit = true;
    else if (f->pivots)
        how.scale = 1 / f->scale;
    else if (part == TS_LOWER)
        how.row_scales = f->scales;
    else
        how = (ts_copy){TS_ADJOINT, part, .column_scales = f->scales};
    const ts_status status = ts_dense_store(&f->factors, how, &f->tiling, out, err);
    if (status || (how.scale <= 1 && out->entries.dtype != TS_F16)) return status;
    return ts_dense_measure(out, (ts_copy){0}, &f->tiling, "the factor", NULL, err);
}

void ts_factorization_permutation(const ts_factorization *f, int64_t *rows)
{
    for (int64_t i = 0; i < f->factors.rows; i++) rows[i] = i + 1;
    for (int64_t i = 0; f->pivots && i < ts_min(f->factors.rows, f->factors.columns); i++) {
        const int64_t row = rows[i];
        rows[i] = rows[f->pivots[i]];
        rows[f->pivots[i]] = row;
    }
}

typedef struct substitution {
    ts_row_swaps swaps;
    ts_sweep forward, backward;
    ts_copy result;
} substitution;

static void substitution_loop(ts_graph *graph, void *context)
{
    const substitution *s = context;
    ts_submit_swaps(graph, &s->swaps, s->forward.b);
    ts_submit_sweep(graph, &s->forward);
    ts_submit_sweep(graph, &s->backward);
    ts_submit_measure(graph, &s->result);
}

/* Factors that lie in one block on the host can be cut up anew, as suits the right-hand side. */
static bool is_one_block(const ts_factorization *f)
{
    const ts_matrix *a = &f->factors;
    return !f->tiling.spread && a->storage.rank == 2 && !a->lower && !ts_default_device() &&
           !ts_array_device(&a->storage);
}

static ts_tiling tiling_for(const ts_factorization *f, const ts_dense *b, ts_dtype dtype)
{
    /* With few columns the steps form a chain, and threads pay only where memory is the limit. */
    const double n = (double)b->rows, columns = (double)b->columns;
    const double cost = ts_dense_cost(dtype, n * n * columns, 0) / (b->columns < 4 ? 2 : 1);
    const ts_tiling wanted = {.spread = f->tiling.spread, .how = f->tiling.how, f->tiling.device};
    const int64_t order = ts_sweep_order(b->rows, b->columns);
    ts_tiling tiling = ts_choose_tiling(b, NULL, cost, order, &wanted, false);
    const bool one_tile = f->factors.tile_rows <= 1 && !f->tiling.spread && tiling.order >= b->rows;
    if (!one_tile && !is_one_block(f)) tiling.order = f->factors.order;
    tiling.at_once &= !f->tiling.resident;
    return f->tiling.resident ? ts_resident(tiling) : tiling;
}

/* The factors in tiles of the tiling's order. Only what `made` holds is to be released. */
static ts_status retile(const ts_factorization *f, const ts_tiling *tiling, ts_matrix *out,
                        ts_matrix *made, ts_error *err)
{
    *out = f->factors;
    if (tiling->order == out->order || (out->tile_rows <= 1 && tiling->order >= out->rows)) {
        out->order = tiling->order;
        return TS_OK;
    }
    ts_dense block = {out->storage, out->rows, .columns = out->columns};
    block.entries.shape[0] = out->rows;
    const ts_status status = ts_dense_view(&block, tiling, TS_READ, made, err);
    *out = *made;
    return status;
}

static void sweep_loop(ts_graph *graph, void *context)
{
    ts_submit_sweep(graph, context);
}

ts_status ts_factorization_sweep(const ts_factorization *f, ts_triangular_plan plan,
                                 const ts_dense *x, ts_error *err)
{
    const ts_tiling tiling = tiling_for(f, x, f->working);
    ts_matrix factors, made = {0}, work = {0};
    ts_sweep sweep = ts_plan_sweep(plan.how, plan.inverse, &factors, &work);
    ts_status status = retile(f, &tiling, &factors, &made, err);
    if (!status) status = ts_work_output(x, f->working, &tiling, &work, err);
    if (!status) status = ts_dense_load(x, (ts_copy){0}, &tiling, &work, NULL, NULL, err);
    if (!status) status = ts_dense_run(&tiling, sweep_loop, &sweep, err);
    if (!status) status = ts_dense_store(&work, (ts_copy){0}, &tiling, x, err);
    ts_matrix_release(&work);
    if (made.tiles) ts_matrix_release(&made);
    return status;
}

ts_status ts_factorization_solve(const ts_factorization *f, const ts_dense *b, const ts_dense *x,
                                 ts_error *err)
{
    const ts_dtype dtype = ts_joint_dtype(f->working, x->entries.dtype);
    const ts_tiling tiling = tiling_for(f, b, dtype);
    const bool lu = f->pivots;
    ts_matrix factors, made = {0}, work = {0};
    ts_status status = retile(f, &tiling, &factors, &made, err);
    ts_findings findings = {0};
    const ts_triangle back = {.upper = lu, .op = lu ? TS_PLAIN : TS_ADJOINT};
    substitution s = {{f->pivots, lu ? factors.rows : 0},
                      ts_plan_sweep((ts_triangle){.unit = lu}, true, &factors, &work),
                      ts_plan_sweep(back, true, &factors, &work),
                      {.from = &work, .findings = &findings}};
    s.backward.first_priority = 2 * factors.tile_rows;
    ts_copy scaled = {.row_scales = f->reciprocals};
    double largest = 0, scale = 1;
    if (!status) status = ts_work_output(x, dtype, &tiling, &work, err);
    if (!status)
        status =
            load_in_range(b, scaled, &tiling, &work, "the right-hand side", &largest, &scale, err);
    if (!status) status = ts_dense_work(&tiling, "solution", substitution_loop, &s, err);
    if (!status) status = ts_dense_check_result(&findings, &tiling, &work, err);
    const bool in_one_step = isnormal(f->scale / scale);
    scaled.scale = in_one_step ? f->scale / scale : f->scale;
    if (!status) status = ts_dense_store(&work, scaled, &tiling, x, err);
    if (!status && !in_one_step) ts_dense_divide(x, scale);
    const bool may_overflow = f->scale > scale || f->scales || dtype != x->entries.dtype;
    if (!status && may_overflow)
        status = ts_dense_measure(x, (ts_copy){0}, &tiling, "the result", NULL, err);
    ts_matrix_release(&work);
    if (made.tiles) ts_matrix_release(&made);
    return status;
}

ts_status ts_factorization_invert(const ts_factorization *f, const ts_dense *x, ts_error *err)
{
    ts_matrix identity;
    ts_tiling on_host = f->tiling;
    on_host.resident = false;
    const ts_status status = ts_dense_view(x, &on_host, TS_WRITE, &identity, err);
    for (ts_walk w = ts_tiles(&identity); !status && ts_next(&w);)
        ts_block_set(TS_WHOLE, 0, w.i == w.j, &w.tile->block);
    ts_matrix_release(&identity);
    return status ? status : ts_factorization_solve(f, x, x, err);
}
