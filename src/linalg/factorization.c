#include "linalg/factorization.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "linalg/cholesky.h"

enum { PATCH = 48, SOLVED_TOGETHER = 32 * TS_THIN };

typedef struct scaled_source {
    ts_source source;
    const ts_matrix *a;
    double *reciprocals;
} scaled_source;

static void fill_scaled(const ts_source *source, int64_t row, int64_t column, const ts_block *out)
{
    const scaled_source *s = (const scaled_source *)source;
    ts_matrix_read(s->a, row, column, out);
    for (int64_t j = 0; j < out->columns; j++) {
        double *entries = ts_block_at(out, 0, j);
        const double *by_row = s->reciprocals + row, by_column = s->reciprocals[column + j];
#pragma omp simd
        for (int64_t i = 0; i < out->rows; i++) entries[i] = entries[i] * by_row[i] * by_column;
    }
}

/* The first entry of a patch, in column-major order, that differs from its mirror image. */
static int64_t first_asymmetry(const scaled_source *s, int64_t row, int64_t column,
                               double tolerance)
{
    double below[PATCH * PATCH], above[PATCH * PATCH];
    const int64_t n = s->a->rows, rows = ts_min(PATCH, n - row),
                  columns = ts_min(PATCH, n - column);
    fill_scaled(&s->source, row, column, &(ts_block){below, rows, columns, PATCH, TS_F64});
    fill_scaled(&s->source, column, row, &(ts_block){above, columns, rows, PATCH, TS_F64});
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            if (!(fabs(below[i + j * PATCH] - above[j + i * PATCH]) <= tolerance))
                return row + i + (column + j) * n;
    return INT64_MAX;
}

static ts_status check_symmetry(const scaled_source *s, ts_error *err)
{
    static const double tolerances[TS_FLOAT_TYPES] = {1e-10, 1e-4, 1e-2, 4e-2};
    const int64_t n = s->a->rows;
    int64_t first = INT64_MAX;
#pragma omp parallel for schedule(dynamic) reduction(min : first) if (n > 200)
    for (int64_t column = 0; column < n; column += PATCH)
        for (int64_t row = column; row < n; row += PATCH)
            first = ts_min(first, first_asymmetry(s, row, column, tolerances[s->a->storage.dtype]));
    if (first == INT64_MAX) return TS_OK;
    const long long i = first % n + 1, j = first / n + 1;
    const double below = ts_matrix_entry(s->a, i - 1, j - 1);
    const double above = ts_matrix_entry(s->a, j - 1, i - 1);
    if (isfinite(below) && isfinite(above))
        return TS_FAIL(err, TS_INVALID,
                       "the matrix is not symmetric: entry (%lld, %lld) is %.12g, but (%lld, %lld) "
                       "is %.12g",
                       i, j, below, j, i, above);
    const bool in_lower = !isfinite(below);
    return TS_FAIL(err, TS_INVALID, "entry (%lld, %lld) of the matrix is %s", in_lower ? i : j,
                   in_lower ? j : i, isnan(in_lower ? below : above) ? "NaN" : "infinite");
}

static ts_status factor_scaled(const scaled_source *source, const ts_precision *bands, ts_matrix *l,
                               ts_error *err)
{
    const ts_matrix *a = source->a;
    ts_graph *graph = NULL;
    ts_status status;
    if ((status = check_symmetry(source, err)) ||
        (status = ts_matrix_init(l, a->rows, a->rows, a->order, true, err)))
        return status;
    ts_apply_bands(bands, l);
    if (!(status = ts_matrix_place(l, "the factor", err)) && !(status = ts_graph_new(&graph, err)))
        status = ts_cholesky(graph, l, &source->source, err);
    ts_graph_free(graph);
    return status;
}

ts_status ts_factorize(const ts_matrix *a, const ts_precision *bands, ts_factorization *out,
                       ts_error *err)
{
    const int64_t n = a->rows;
    *out = (ts_factorization){0};
    if (a->columns != n)
        return TS_FAIL(err, TS_INVALID, "the matrix must be square, not %lld by %lld", (long long)n,
                       (long long)a->columns);
    if (!(out->scales = ts_allocate(2 * n, sizeof(double), "the factor", err))) return TS_NO_MEMORY;
    const scaled_source source = {{.fill = fill_scaled}, a, out->scales + n};
    for (int64_t i = 0; i < n; i++) {
        const double diagonal = ts_matrix_entry(a, i, i);
        out->scales[i] = diagonal > 0 && isfinite(diagonal) ? ldexp(1, ilogb(diagonal) / 2) : 1;
        source.reciprocals[i] = 1 / out->scales[i];
    }
    const ts_status status = factor_scaled(&source, bands, &out->l, err);
    if (status) ts_factorization_release(out);
    return status;
}

void ts_factorization_release(ts_factorization *f)
{
    ts_matrix_release(&f->l);
    free(f->scales);
    f->scales = NULL;
}

double ts_factorization_logdet(const ts_factorization *f)
{
    int64_t octaves = 0;
    for (int64_t i = 0; i < f->l.rows; i++) octaves += ilogb(f->scales[i]);
    return ts_cholesky_logdet(&f->l) + 2 * M_LN2 * (double)octaves;
}

void ts_factorization_lower(const ts_factorization *f, double *out)
{
    const int64_t n = f->l.rows;
#pragma omp parallel for if (n > 200)
    for (int64_t j = 0; j < n; j++) {
        ts_matrix_read(&f->l, 0, j, &(ts_block){out + j * n, n, 1, n, TS_F64});
        for (int64_t i = j; i < n; i++) out[i + j * n] *= f->scales[i];
    }
}

/* The kernels take subnormals as zero, so each column is scaled to a largest entry near 1. */
static ts_status solve_columns(ts_graph *graph, const ts_factorization *f, const double *b,
                               int64_t columns, double *x, ts_progress *progress, ts_error *err)
{
    const int64_t n = f->l.rows;
    double units[SOLVED_TOGETHER];
    ts_thin work;
    ts_status status = ts_thin_init(&work, n, columns, f->l.order, err);
    for (int64_t j = 0; !status && j < columns; j++) {
        double largest = 0;
        for (int64_t i = 0; i < n; i++) largest = fmax(largest, fabs(b[i + j * n] / f->scales[i]));
        units[j] = largest > 0 && isfinite(largest) ? ldexp(1, ilogb(largest)) : 1;
        for (int64_t i = 0; i < n; i++)
            *ts_thin_at(&work, i, j) = b[i + j * n] / f->scales[i] / units[j];
    }
    for (int transpose = 0; !status && transpose < 2; transpose++) {
        progress->nested = (double)columns / 2;
        status = ts_solve_thin(graph, &f->l, transpose, &work, err);
    }
    for (int64_t j = 0; !status && j < columns; j++)
        for (int64_t i = 0; i < n; i++)
            x[i + j * n] = *ts_thin_at(&work, i, j) * units[j] / f->scales[i];
    ts_thin_release(&work);
    return status;
}

ts_status ts_factorization_solve(const ts_factorization *f, const double *b, int64_t columns,
                                 double *x, ts_error *err)
{
    const int64_t n = f->l.rows;
    ts_graph *graph;
    ts_progress progress;
    ts_progress_begin(&progress, "solution", (double)columns);
    ts_status status = ts_graph_new(&graph, err);
    for (int64_t j = 0; !status && n > 0 && j < columns; j += SOLVED_TOGETHER)
        status = solve_columns(graph, f, b + j * n, ts_min(SOLVED_TOGETHER, columns - j), x + j * n,
                               &progress, err);
    ts_progress_end(&progress);
    ts_graph_free(graph);
    return status;
}
