/* Rounding adds to A an E whose entry (i, k) is about u sqrt(sum_l |l_il u_lk|^2). That changes
 * pivot j by the fraction y^H E x, where L^H y = U x = e_j. The terms with i = k = j are the
 * pivot's own cancellation, which is cheap; the whole is found for two pivots at most. */
#include "linalg/singularity.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "comm/comm.h"
#include "linalg/staging.h"

enum { PROBES = 16 };

/* How much cancellation a pivot may have and go unexamined. The null vectors of a singular matrix
 * spread its error over all n rows, so less of it may show in one. */
static double harmless_cancellation(int64_t n, ts_dtype working)
{
    const double roundoff = ts_unit_roundoff(working), order = (double)n;
    return fmin(1 / sqrt(roundoff), fmax(8, 1 / (64 * order * sqrt(order) * roundoff)));
}

double ts_suspect_pivot(int64_t n, ts_dtype working, double largest)
{
    return largest / harmless_cancellation(n, working);
}

/* Whether an error of this many roundings could be all of pivot j. Nearly all singular matrices
 * lie within these margins, and those of condition 0.1 / u outside. */
static bool is_noise(const ts_factorization *f, int64_t j, double roundings)
{
    const double margin = f->pivots ? 5 : fmin(4 + (double)j, 12);
    return roundings * ts_unit_roundoff(f->working) * margin >= 1;
}

/* Of mean 0 and variance 1. */
static double probe_weight(int64_t row, int probe)
{
    uint64_t bits = (uint64_t)(row * PROBES + probe + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
    return sqrt(3) * ((double)(bits >> 11) * 0x1p-52 - 1);
}

/* With T x = e_j, multiplies sizes[l] by about sqrt(sum_k |t_lk x_k|^2): the root mean square of
 * T times x with random weights. */
static ts_status weigh_side(const ts_factorization *f, ts_triangle how, int64_t j, double *sizes,
                            ts_error *err)
{
    const int64_t n = f->factors.rows;
    const double unit = how.unit ? 1 : sqrt(ts_size_of(f->diagonal[j])); /* keeps x in range */
    ts_dense x = {0}, probes = {0};
    ts_status status;
    if ((status = ts_stage_array(&f->tiling, f->working, n, 1, &x, err)) ||
        (status = ts_stage_array(&f->tiling, f->working, n, PROBES, &probes, err)))
        goto done;
    ts_block column = ts_dense_block(&x, TS_WRITE), all = ts_dense_block(&probes, TS_WRITE);
    ts_block_set(TS_WHOLE, 0, 0, &column);
    ts_block_put(&column, j, 0, unit);
    if ((status = ts_factorization_sweep(f, (ts_triangular_plan){how, true}, &x, err))) goto done;
    column = ts_dense_block(&x, TS_READ);
    for (int p = 0; p < PROBES; p++)
        for (int64_t i = 0; i < n; i++)
            ts_block_put(&all, i, p, ts_block_get(&column, i, 0) * probe_weight(i, p));
    if ((status = ts_factorization_sweep(f, (ts_triangular_plan){how, false}, &probes, err)))
        goto done;
    all = ts_dense_block(&probes, TS_READ);
    for (int64_t i = 0; i <= j; i++) {
        long double squares = 0; /* for its range */
        for (int p = 0; p < PROBES; p++) {
            const ts_number entry = ts_block_get(&all, i, p);
            const long double real = creal(entry), imaginary = cimag(entry);
            squares += real * real + imaginary * imaginary;
        }
        sizes[i] *= (double)sqrtl(squares / PROBES) / unit;
    }
done:
    ts_array_release(&x.entries);
    ts_array_release(&probes.entries);
    return status;
}

/* *out <- pivot j's error over u times its size, or 0 if that is out of range. */
static ts_status count_roundings(const ts_factorization *f, int64_t j, double *out, ts_error *err)
{
    const bool lu = f->pivots;
    double *sizes = ts_allocate(j + 1, sizeof *sizes, "the pivots", err), sum = 0;
    ts_status status = ts_dense_agree(&f->tiling, sizes ? TS_OK : TS_NO_MEMORY, err);
    for (int64_t i = 0; sizes && i <= j; i++) sizes[i] = 1;
    if (!status && sizes)
        status = weigh_side(f, (ts_triangle){.op = TS_ADJOINT, .unit = lu}, j, sizes, err);
    if (!status && sizes && lu) status = weigh_side(f, (ts_triangle){.upper = true}, j, sizes, err);
    for (int64_t i = 0; !status && sizes && i <= j; i++)
        sum = hypot(sum, lu ? sizes[i] : sizes[i] * sizes[i]);
    free(sizes);
    *out = isfinite(sum) ? sum : 0;
    return status;
}

typedef struct suspect {
    int64_t index; /* 0 for none, since the first pivot is exact */
    double cancellation;
} suspect;

/* Keeps the first pivot that is plainly noise, or else the one with the most cancellation. */
static void consider(const ts_factorization *f, suspect next, suspect *worst)
{
    if (next.cancellation > worst->cancellation && !is_noise(f, worst->index, worst->cancellation))
        *worst = next;
}

static ts_status examine(const ts_factorization *f, suspect pivot, ts_error *err)
{
    const int64_t j = pivot.index;
    double roundings = pivot.cancellation;
    ts_status status = TS_OK;
    if (j > 0 && f->factors.rows == f->factors.columns && !is_noise(f, j, roundings))
        status = count_roundings(f, j, &roundings, err);
    if (status || !is_noise(f, j, roundings)) return status;
    return TS_FAIL(err, f->pivots ? TS_INVALID : TS_NOT_POSITIVE_DEFINITE,
                   "the matrix is singular to working precision: the pivot of %s %lld is only "
                   "rounding error",
                   f->pivots ? "column" : "row", (long long)j + 1);
}

/* A pivot may inherit its error and show little cancellation, so another is examined too. */
static ts_status examine_both(const ts_factorization *f, suspect worst, int64_t other,
                              ts_error *err)
{
    const ts_status status = examine(f, worst, err);
    return status || other == worst.index ? status : examine(f, (suspect){.index = other}, err);
}

ts_status ts_check_cholesky_pivots(const ts_factorization *f, const double *roots, ts_error *err)
{
    const int64_t n = f->factors.rows;
    suspect worst = {0, harmless_cancellation(n, f->working)};
    for (int64_t j = 1; j < n; j++) {
        const double fall = (f->scales ? 1 : roots[j]) / creal(f->diagonal[j]);
        consider(f, (suspect){j, fall * fall}, &worst);
    }
    return worst.index ? examine_both(f, worst, n - 1, err) : TS_OK;
}

/* For each small pivot u_jj, the sum of |l_jk u_kj / u_jj|^2 over k < j. */
typedef struct cancellation {
    const ts_matrix *lu;
    const ts_number *diagonal;
    double small;
    double *sums;      /* this rank's share */
    ts_handle *guards; /* of each tile row's sums */
} cancellation;

/* The guard, L's tile, and U's if it is another. */
static ts_status add_terms(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    const cancellation *c = task->context;
    const ts_block *l = ts_task_block(task, 1), *u = ts_task_block(task, task->use_count - 1);
    for (int64_t j = 0; j < ts_min(l->rows, u->columns); j++) {
        const double pivot = ts_size_of(c->diagonal[task->row + j]);
        if (pivot > c->small) continue;
        double sum = 0;
        for (int64_t k = 0; k < (l == u ? j : l->columns); k++) {
            const double term =
                ts_size_of(ts_block_get(l, j, k)) * ts_size_of(ts_block_get(u, k, j)) / pivot;
            sum += term * term;
        }
        c->sums[task->row + j] += sum;
    }
    return TS_OK;
}

static void cancellation_loop(ts_graph *graph, void *context)
{
    const cancellation *c = context;
    const ts_matrix *a = c->lu;
    for (int64_t j = 0; j < ts_min(a->tile_rows, a->tile_columns); j++)
        for (int64_t k = 0; k <= j; k++) {
            const ts_use uses[] = {
                {&c->guards[j], .access = TS_READ_WRITE}, ts_read(a, j, k), ts_read(a, k, j)};
            ts_issue(graph, &(ts_task){add_terms, j, c, j * a->order, 0, 2 + (k < j), uses,
                                       "check pivots", .home = ts_tile_home(a, j, k)});
        }
}

static ts_status check_cancellation(const ts_factorization *f, int64_t n, double small,
                                    int64_t least, ts_error *err)
{
    cancellation c = {&f->factors, f->diagonal, .small = small};
    c.sums = ts_allocate_zeroed(n, sizeof *c.sums, "the pivots", err);
    c.guards = ts_allocate_zeroed(c.lu->tile_rows, sizeof *c.guards, "the pivots", err);
    ts_status status = ts_dense_agree(&f->tiling, c.sums && c.guards ? TS_OK : TS_NO_MEMORY, err);
    if (!status) status = ts_dense_run(&f->tiling, cancellation_loop, &c, err);
    if (!status && ts_is_spread(c.lu)) ts_allreduce(c.sums, n, TS_F64, TS_BY_SUM);
    suspect worst = {0, harmless_cancellation(n, f->working) / 8};
    for (int64_t j = 1; !status && c.sums && j < n; j++)
        consider(f, (suspect){j, sqrt(c.sums[j])}, &worst);
    free(c.sums);
    free(c.guards);
    return status ? status : examine_both(f, worst, least, err);
}

ts_status ts_check_lu_pivots(const ts_factorization *f, double largest, ts_error *err)
{
    const int64_t n = ts_min(f->factors.rows, f->factors.columns);
    const double small = ts_suspect_pivot(n, f->working, largest);
    double least_size = small;
    int64_t least = 0;
    for (int64_t j = 0; j < n; j++) {
        const double pivot = ts_size_of(f->diagonal[j]);
        if (pivot == 0)
            return TS_FAIL(err, TS_INVALID,
                           "the matrix is singular: the pivot of column %lld is zero",
                           (long long)j + 1);
        if (!isfinite(pivot))
            return TS_FAIL(err, TS_INVALID, "the factors overflow in column %lld",
                           (long long)j + 1);
        if (j > 0 && pivot <= least_size) least = j, least_size = pivot;
    }
    return least ? check_cancellation(f, n, small, least, err) : TS_OK;
}
