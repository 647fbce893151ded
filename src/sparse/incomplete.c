#include "sparse/incomplete.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array/strips.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "sparse/levels.h"

#define SMALLEST_PIVOT 1e-10 /* as a fraction of its diagonal entry */
#define FIRST_SHIFT 1e-3
enum { MOST_SHIFTS = 40 };

#define SCALAR double
#define MAGNITUDE fabs
#define NAME(name) name##_real
#include "sparse/incomplete.inc"

#define SCALAR double complex
#define MAGNITUDE cabs
#define NAME(name) name##_complex
#include "sparse/incomplete.inc"

static ts_status check_for_cholesky(const ts_csr *a, ts_error *err)
{
    for (int64_t i = a->begin; i < a->end; i++) {
        const double diagonal = creal(ts_csr_at(a, i, i));
        if (diagonal <= 0)
            return TS_FAIL(err, TS_INVALID,
                           "ic0 needs a positive definite matrix, but entry (%lld, %lld) is %g",
                           (long long)i + 1, (long long)i + 1, diagonal);
        for (int64_t k = ts_csr_find(a, i, a->begin), end = ts_csr_find(a, i, a->end); k < end;
             k++) {
            const int64_t j = a->columns[k];
            const double complex value = ts_csr_value(a, k), gap = value - conj(ts_csr_at(a, j, i));
            if (gap != 0 && cabs(gap) > 1e-6 * cabs(value) + 1e-12 * diagonal)
                return TS_FAIL(err, TS_INVALID,
                               "ic0 needs a %s matrix, but entries (%lld, %lld) and (%lld, %lld) "
                               "do not match; try ilu0",
                               a->is_complex ? "Hermitian" : "symmetric", (long long)i + 1,
                               (long long)j + 1, (long long)j + 1, (long long)i + 1);
        }
    }
    return TS_OK;
}

/* Counts rows and columns from the block's corner, and gives every row a diagonal entry. */
static void copy_block(const ts_csr *a, const ts_csr *block, int64_t *middle)
{
    int64_t count = 0;
    for (int64_t i = a->begin; i < a->end; i++) {
        const int64_t bounds[] = {a->begin, i, i + 1, a->end};
        for (int side = 0; side < 4; side += 2) {
            const int64_t end = ts_csr_find(a, i, bounds[side + 1]);
            for (int64_t k = ts_csr_find(a, i, bounds[side]); k < end; k++)
                ts_csr_set(block, count++, a->columns[k] - a->begin, ts_csr_value(a, k));
            if (side > 0) continue;
            middle[i - a->begin] = count;
            ts_csr_set(block, count++, i - a->begin, ts_csr_at(a, i, i));
        }
        block->starts[i - a->begin + 1] = count;
    }
}

/* The shifts are Manteuffel's: a matrix that is dominated by its diagonal always has factors. */
static ts_status factor_shifted(const ts_csr *rows, bool cholesky, const ts_csr *block,
                                int64_t *middle, ts_error *err)
{
    int64_t *place = memset(middle + block->end, -1, (size_t)block->end * sizeof *place);
    for (int tries = 0; !ts_interrupted(); tries++) {
        copy_block(rows, block, middle);
        const int64_t failed = (rows->is_complex ? factor_complex : factor_real)(
            block, middle, place, tries ? ldexp(FIRST_SHIFT, tries - 1) : 0, cholesky);
        if (failed < 0) return TS_OK;
        const int64_t row = rows->begin + failed;
        const bool is_zero = ts_csr_at(rows, row, row) == 0;
        if (is_zero || tries == MOST_SHIFTS)
            return TS_FAIL(err, TS_INVALID, "%s breaks down at row %lld, %s",
                           cholesky ? "ic0" : "ilu0", (long long)row + 1,
                           is_zero
                               ? "whose diagonal entry is zero; reorder the rows, or use another "
                                 "preconditioner"
                               : "however much the diagonal is raised");
    }
    return ts_poll_interrupt(err);
}

static ts_status separate(const ts_csr *block, const int64_t *middle, ts_triangles *out,
                          ts_error *err)
{
    const int64_t n = block->end;
    int64_t below = 0, above = 0;
    for (int64_t i = 0; i < n; i++) below += middle[i] - block->starts[i];
    ts_status status = ts_csr_new(0, n, below, block->is_complex, &out->lower, err);
    if (!status)
        status = ts_csr_new(0, n, block->starts[n] - below, block->is_complex, &out->upper, err);
    if (status) return status;
    below = 0;
    for (int64_t i = 0; i < n; i++) {
        const double complex pivot = ts_csr_value(block, middle[i]);
        const double complex inverse = cimag(pivot) == 0 ? 1 / creal(pivot) : 1 / pivot;
        for (int64_t k = block->starts[i]; k < middle[i]; k++)
            ts_csr_set(&out->lower, below++, block->columns[k], ts_csr_value(block, k));
        ts_csr_set(&out->upper, above++, i, inverse);
        for (int64_t k = middle[i] + 1; k < block->starts[i + 1]; k++)
            ts_csr_set(&out->upper, above++, block->columns[k], ts_csr_value(block, k) * inverse);
        out->lower.starts[i + 1] = below, out->upper.starts[i + 1] = above;
    }
    return TS_OK;
}

ts_status ts_triangles_new(const ts_csr *rows, bool cholesky, ts_triangles *out, ts_error *err)
{
    *out = (ts_triangles){0};
    const int64_t n = rows->end - rows->begin;
    ts_csr block = {0};
    int64_t *middle = ts_allocate(2 * n + 1, sizeof *middle, "the incomplete factors", err);
    ts_status status = !middle ? TS_NO_MEMORY : cholesky ? check_for_cholesky(rows, err) : TS_OK;
    if (!status) status = ts_csr_new(0, n, ts_csr_count(rows) + n, rows->is_complex, &block, err);
    if (!status) status = factor_shifted(rows, cholesky, &block, middle, err);
    if (!status) status = separate(&block, middle, out, err);
    if (!status) status = ts_find_levels(&out->lower, false, &out->orders[0], err);
    if (!status) status = ts_find_levels(&out->upper, true, &out->orders[1], err);
    if (status) ts_triangles_release(out);
    ts_csr_release(&block);
    free(middle);
    return status;
}

void ts_triangles_release(ts_triangles *f)
{
    ts_csr_release(&f->lower);
    ts_csr_release(&f->upper);
    free(f->orders[0].items), free(f->orders[1].items);
    *f = (ts_triangles){0};
}

typedef struct job {
    const ts_triangles *factors;
    bool backward, is_complex;
    const ts_stretch *level;
    const double *x;
    double *y;
} job;

static ts_status solve_stretch(const void *context, int64_t index, ts_error *err)
{
    (void)err;
    const job *j = context;
    const ts_csr *l = &j->factors->lower, *u = &j->factors->upper;
    const ts_stretch rows = j->level[index];
    if (l->is_complex && j->backward) backward_complex(u, rows, (void *)j->y, 1);
    if (l->is_complex && !j->backward)
        forward_complex(l, rows, (const void *)j->x, (void *)j->y, 1);
    for (int part = 0, parts = 1 + j->is_complex; !l->is_complex && part < parts; part++) {
        if (j->backward)
            backward_real(u, rows, j->y + part, parts);
        else
            forward_real(l, rows, j->x + part, j->y + part, parts);
    }
    return TS_OK;
}

ts_status ts_triangles_solve(const ts_triangles *f, bool is_complex, const void *x, void *y,
                             ts_error *err)
{
    ts_status status = TS_OK;
    for (int sweep = 0; sweep < 2; sweep++) {
        job j = {f, sweep, is_complex, f->orders[sweep].items, x, y};
        const ts_stretch *end = j.level + f->orders[sweep].count;
        for (int64_t count; !status && j.level < end; j.level += count) {
            for (count = 1; j.level + count < end && j.level[count].level == j.level->level;)
                count++;
            status = ts_for_pieces(count, INT64_MAX, solve_stretch, &j, err);
        }
    }
    return status;
}
