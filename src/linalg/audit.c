#include "linalg/audit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/random.h"
#include "linalg/cholesky.h"

enum { FEWEST_PROBES = 6, MOST_REFINEMENTS = 30, PRODUCT_IN_SOLVES = 4 };

/* Past this |E|_F the series I - E + E^2 may not approach (I + E)^-1. */
static const double CORRECTABLE = 0.5;

ts_status ts_audit_init(ts_audit *audit, const double *b, int64_t n, int64_t columns, int64_t order,
                        ts_error *err)
{
    *audit = (ts_audit){.b = b, .columns = columns};
    ts_status status;
    if ((status = ts_thin_init(&audit->whitened, n, columns + FEWEST_PROBES, order, err)) ||
        (status = ts_thin_init(&audit->solution, n, columns + FEWEST_PROBES, order, err)) ||
        (status = ts_thin_init(&audit->defect, n, columns + FEWEST_PROBES, order, err)))
        return status;
    const int64_t count = n * (audit->whitened.columns - columns);
    if (!(audit->probes = ts_allocate(count, sizeof(double), "the probes", err)))
        return TS_NO_MEMORY;
    ts_random_uniform((ts_random){0, TS_STREAM_PROBES}, 0, count, audit->probes);
    for (int64_t i = 0; i < count; i++) audit->probes[i] = copysign(1, audit->probes[i] - 0.5);
    return TS_OK;
}

void ts_audit_release(ts_audit *audit)
{
    ts_thin_release(&audit->whitened);
    ts_thin_release(&audit->solution);
    ts_thin_release(&audit->defect);
    free(audit->probes);
    audit->probes = NULL;
}

static double column_dot(const ts_thin *x, int64_t i, const ts_thin *y, int64_t j)
{
    const double *a = ts_thin_at(x, 0, i), *b = ts_thin_at(y, 0, j);
    long double sum = 0;
    for (int64_t at = 0; at < x->rows * TS_THIN; at += TS_THIN) sum += a[at] * b[at];
    return (double)sum;
}

typedef struct product {
    const ts_source *a;
    const ts_matrix *like;
    const ts_thin *x, *y;
} product;

static void product_loop(ts_graph *graph, void *context)
{
    const product *p = context;
    ts_submit_source_product(graph, p->a, p->like, p->x, p->y);
}

/* defect <- L^-1 (A solution - the first `columns` of B) */
static ts_status whiten_residual(ts_audit *audit, ts_graph *graph, const ts_matrix *l,
                                 const ts_source *a, int64_t columns, ts_error *err)
{
    const ts_thin *defect = &audit->defect;
    ts_thin_load(defect, audit->b, columns);
    for (int64_t i = 0; columns && i < defect->rows * defect->columns; i++) defect->data[i] *= -1;
    const ts_status status = ts_thin_accumulate(
        graph, product_loop, &(product){a, l, &audit->solution, defect}, l, defect, err);
    return status ? status : ts_solve_thin(graph, l, false, defect, err);
}

/* The sum of the eigenvalues' fourth powers, over |E|_F^4: near 1 if one eigenvalue dominates. */
static double concentration(const ts_audit *audit, double squares)
{
    double fourth_powers = 0;
    for (int64_t i = 1; squares > 0 && i < FEWEST_PROBES; i++)
        for (int64_t j = 0; j < i; j++)
            fourth_powers += pow(
                column_dot(&audit->defect, audit->columns + i, &audit->defect, audit->columns + j) /
                    squares,
                2);
    return fmin(2 * fourth_powers / (FEWEST_PROBES * (FEWEST_PROBES - 1)), 1);
}

static void read_probes(ts_audit *audit)
{
    const double count = (double)(audit->whitened.columns - audit->columns);
    double trace = 0, squares = 0;
    audit->inverse_trace = 0;
    for (int64_t j = audit->columns; j < audit->whitened.columns; j++) {
        trace += column_dot(&audit->whitened, j, &audit->defect, j) / count;
        squares += column_dot(&audit->defect, j, &audit->defect, j) / count;
        audit->inverse_trace += column_dot(&audit->solution, j, &audit->solution, j) / count;
    }
    audit->defect_norm = sqrt(squares);
    /* The estimate of the trace has a variance of at most 2 |E|_F^2 over the count. All
     * the probes may nearly miss a lone eigenvector, so that case takes a wider margin. */
    const double deviations = 3 + 4 * concentration(audit, squares);
    audit->logdet_error = fabs(trace) + deviations * sqrt(2 * squares / count) + squares;
}

static ts_status measure_defect(ts_audit *audit, ts_graph *graph, const ts_matrix *l,
                                const ts_source *a, ts_progress *progress, ts_error *err)
{
    const ts_thin *y = &audit->whitened;
    ts_status status;
    ts_thin_load(y, audit->b, audit->columns);
    progress->nested = 1;
    if ((status = ts_solve_thin(graph, l, false, y, err))) return status;
    const double *probe = audit->probes;
    for (int64_t j = audit->columns; j < y->columns; j++)
        for (int64_t i = 0; i < y->rows; i++) *ts_thin_at(y, i, j) = *probe++;
    ts_thin_copy(&audit->solution, y);
    progress->nested = 1;
    if ((status = ts_solve_thin(graph, l, true, &audit->solution, err))) return status;
    progress->nested = PRODUCT_IN_SOLVES;
    if ((status = whiten_residual(audit, graph, l, a, 0, err))) return status;
    ts_thin_subtract(&audit->defect, y);
    read_probes(audit);
    return TS_OK;
}

ts_status ts_audit_run(ts_audit *audit, ts_graph *graph, const ts_matrix *l, const ts_source *a,
                       ts_error *err)
{
    ts_progress progress;
    ts_progress_begin(&progress, "check", 3 + PRODUCT_IN_SOLVES);
    const ts_status status = measure_defect(audit, graph, l, a, &progress, err);
    ts_progress_end(&progress);
    return status;
}

void ts_audit_gram(const ts_audit *audit, double *gram)
{
    const ts_thin *y = &audit->whitened, *ey = &audit->defect;
    for (int64_t j = 0; j < audit->columns; j++) {
        for (int64_t i = 0; i <= j; i++) {
            double entry = column_dot(y, i, y, j);
            if (audit->defect_norm < CORRECTABLE)
                entry += column_dot(ey, i, ey, j) - column_dot(y, i, ey, j);
            gram[i + j * audit->columns] = gram[j + i * audit->columns] = entry;
        }
    }
}

static double combined(const ts_audit *audit, const ts_thin *x, int64_t row, const double *c)
{
    double sum = 0;
    for (int64_t j = 0; j < audit->columns; j++) sum += c[j] * *ts_thin_at(x, row, j);
    return sum;
}

/* E is symmetric, so for a probe u, u^T (E y) - y^T (E u) is the check's own rounding. That goes as
 * |L^-T u| |L^-T y|, and is large where neighbours' terms cancel far apart in A's product. Returns
 * its root mean square, for |L^-T u| = 1. */
static double asymmetry(const ts_audit *audit, const double *c)
{
    double differences[FEWEST_PROBES] = {0}, squares = 0;
    for (int64_t i = 0; i < audit->whitened.rows; i++) {
        const double y = combined(audit, &audit->whitened, i, c);
        const double ey = combined(audit, &audit->defect, i, c);
        for (int k = 0; k < FEWEST_PROBES; k++)
            differences[k] += *ts_thin_at(&audit->whitened, i, audit->columns + k) * ey -
                              *ts_thin_at(&audit->defect, i, audit->columns + k) * y;
    }
    for (int k = 0; k < FEWEST_PROBES; k++) squares += differences[k] * differences[k];
    return sqrt(squares / FEWEST_PROBES / audit->inverse_trace);
}

ts_form_errors ts_audit_combination(const ts_audit *audit, const double *c)
{
    double first_order = 0, second_order = 0, solution_squares = 0;
    for (int64_t i = 0; i < audit->whitened.rows; i++) {
        const double ey = combined(audit, &audit->defect, i, c);
        const double x = combined(audit, &audit->solution, i, c);
        first_order += combined(audit, &audit->whitened, i, c) * ey;
        second_order += ey * ey;
        solution_squares += x * x;
    }
    /* The series leaves out (E y)^T E (I + E)^-1 (E y). */
    const double norm = audit->defect_norm;
    return (ts_form_errors){.series = norm < CORRECTABLE ? second_order * norm / (1 - norm)
                                                         : fabs(first_order) + 2 * second_order,
                            .rounding = 4 * asymmetry(audit, c) * sqrt(solution_squares),
                            .solution_squares = solution_squares};
}

static double largest_residual(const ts_audit *audit)
{
    double largest = 0;
    for (int64_t j = 0; j < audit->columns; j++)
        largest = fmax(largest, column_dot(&audit->defect, j, &audit->defect, j));
    return sqrt(largest);
}

ts_status ts_audit_refine(ts_audit *audit, ts_graph *graph, const ts_matrix *l, const ts_source *a,
                          double tolerance, ts_error *err)
{
    const ts_thin *x = &audit->solution, *previous = &audit->whitened;
    double residual = largest_residual(audit);
    for (int round = 0; round < MOST_REFINEMENTS && residual > tolerance; round++) {
        ts_status status;
        ts_thin_copy(previous, x);
        if ((status = ts_solve_thin(graph, l, true, &audit->defect, err))) return status;
        ts_thin_subtract(x, &audit->defect);
        /* A round divides the residual by at least 1/|E|_F, so the last needs no check. */
        if (2 * residual * audit->defect_norm <= tolerance) break;
        if ((status = whiten_residual(audit, graph, l, a, audit->columns, err))) return status;
        const double before = residual;
        residual = largest_residual(audit);
        if (!(residual < before)) ts_thin_copy(x, previous);
        if (!(residual < 0.9 * before)) break;
    }
    return TS_OK;
}
