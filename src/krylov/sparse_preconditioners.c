#include <math.h>
#include <stdlib.h>

#include "array/expression.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "comm/comm.h"
#include "krylov/sparse_operator.h"
#include "sparse/incomplete.h"
#include "tile/blas.h"

/* `block` and `inverse` are square. False if the first is singular. */
static bool invert_block(const ts_csr *a, int64_t first, const ts_block *block,
                         const ts_block *inverse)
{
    int64_t pivots[TS_LARGEST_JACOBI_BLOCK];
    const int64_t n = block->rows;
    ts_block_set(TS_WHOLE, 0, 0, block);
    for (int64_t i = first; i < first + n; i++)
        for (int64_t k = ts_csr_find(a, i, first), end = ts_csr_find(a, i, first + n); k < end; k++)
            ts_block_put(block, i - first, a->columns[k] - first, ts_csr_value(a, k));
    ts_getrf(block, pivots);
    for (int64_t i = 0; i < n; i++)
        if (ts_block_get(block, i, i) == 0) return false;
    ts_block_set(TS_WHOLE, 0, 1, inverse);
    ts_swap_rows(inverse, pivots, 0, n);
    ts_trsm((ts_triangle){.unit = true}, 1, block, inverse);
    ts_trsm((ts_triangle){.upper = true}, 1, block, inverse);
    return isfinite(ts_block_largest(inverse));
}

/* `rows` has the whole of every block that meets those of *out. */
static ts_status invert_blocks(const ts_csr *rows, int64_t order, const ts_csr *out, ts_error *err)
{
    const ts_dtype dtype = rows->is_complex ? TS_C128 : TS_F64;
    ts_number *room = ts_allocate(2 * order * order, sizeof *room, "block Jacobi", err);
    ts_status status = room ? TS_OK : TS_NO_MEMORY;
    for (int64_t first = rows->begin, count = 0; !status && first < rows->end; first += order) {
        const int64_t n = ts_min(order, rows->end - first);
        const ts_block block = {room, n, n, n, dtype}, inverse = {room + n * n, n, n, n, dtype};
        status =
            invert_block(rows, first, &block, &inverse)
                ? ts_poll_interrupt(err)
                : TS_FAIL(err, TS_INVALID, "the diagonal's block of rows %lld to %lld is singular",
                          (long long)first + 1, (long long)(first + n));
        for (int64_t i = first; !status && i < ts_min(first + n, out->end); i++) {
            if (i < out->begin) continue;
            for (int64_t j = 0; j < n; j++) {
                const ts_number value = ts_block_get(&inverse, i - first, j);
                if (value != 0) ts_csr_set(out, count++, first + j, value);
            }
            out->starts[i - out->begin + 1] = count;
        }
    }
    free(room);
    return status;
}

ts_status ts_block_jacobi(const ts_sparse *a, int64_t order, ts_sparse **out, ts_error *err)
{
    const int64_t begin = a->held.begin, end = a->held.end;
    ts_csr rows, inverse = {0};
    ts_status status = ts_sparse_rows(
        a, begin / order * order, ts_min((end + order - 1) / order * order, a->rows), &rows, err);
    if (status) return status;
    status = ts_csr_new(begin, end, (end - begin) * ts_min(order, a->rows), rows.is_complex,
                        &inverse, err);
    if (!status) status = invert_blocks(&rows, order, &inverse, err);
    ts_csr_release(&rows);
    return ts_sparse_adopt(status, a, &inverse, out, err);
}

struct ts_incomplete {
    ts_sparse *matrix;
    bool cholesky;
    int pieces; /* that have factors */
    int64_t cuts[TS_MOST_DEVICES + 1];
    ts_triangles factors[TS_MOST_DEVICES];
    ts_array staged[TS_MOST_DEVICES];
};

ts_status ts_incomplete_new(ts_sparse *a, bool cholesky, ts_incomplete **out, ts_error *err)
{
    if (!(*out = ts_allocate_zeroed(1, sizeof **out, "a preconditioner", err))) return TS_NO_MEMORY;
    (*out)->matrix = ts_sparse_share(a), (*out)->cholesky = cholesky;
    return TS_OK;
}

static void forget_factors(ts_incomplete *f)
{
    for (int i = 0; i < TS_MOST_DEVICES; i++)
        ts_triangles_release(&f->factors[i]), ts_array_release(&f->staged[i]);
    f->pieces = 0;
}

void ts_incomplete_free(ts_incomplete *f)
{
    if (!f) return;
    forget_factors(f);
    ts_sparse_release(f->matrix);
    free(f);
}

static ts_status factor_for(ts_incomplete *f, const ts_vector *x, ts_error *err)
{
    const int pieces = ts_vector_pieces(x);
    int64_t stale = pieces != f->pieces;
    for (int i = 0; i <= pieces; i++) {
        stale |= f->cuts[i] != ts_vector_piece_start(x, i);
        f->cuts[i] = ts_vector_piece_start(x, i);
    }
    if (f->matrix->ranks > 1) ts_allreduce(&stale, 1, TS_I64, TS_BY_MAX);
    if (!stale) return TS_OK;
    forget_factors(f);
    ts_csr rows;
    ts_status status = ts_sparse_rows(f->matrix, f->cuts[0], f->cuts[pieces], &rows, err);
    for (int i = 0; !status && i < pieces; i++) {
        ts_csr part = ts_csr_part(&rows, f->cuts[i], f->cuts[i + 1]);
        status = ts_triangles_new(&part, f->cholesky, &f->factors[i], err);
        ts_csr_release(&part);
    }
    ts_csr_release(&rows);
    status = ts_agree_among(f->matrix->ranks, status, err);
    if (!status) f->pieces = pieces;
    return status;
}

static ts_status solve_piece(ts_incomplete *f, int i, const ts_array *x, const ts_array *y,
                             ts_error *err)
{
    const ts_dtype wide = ts_wide_dtype(y->dtype);
    ts_array *staged = &f->staged[i];
    ts_status status = ts_array_prepare(y, TS_WRITE, err);
    if (status || ts_array_count(y) == 0) return status;
    if (y->dtype == wide && !ts_array_device(y) && ts_array_is_contiguous(y))
        return ts_triangles_solve(&f->factors[i], wide == TS_C128, ts_array_acquire(x, TS_READ),
                                  ts_array_acquire(y, TS_WRITE), err);
    if (!staged->storage || staged->dtype != wide || !ts_array_same_shape(staged, x)) {
        ts_array_release(staged);
        status = ts_array_new_on(NULL, wide, x->rank, x->shape, staged, err);
    }
    if (status || (status = ts_array_initialize(staged, x, err))) return status;
    void *values = ts_array_acquire(staged, TS_READ_WRITE);
    return ts_triangles_solve(&f->factors[i], wide == TS_C128, values, values, err)
               ?: ts_array_initialize(y, staged, err);
}

static ts_status solve(void *self, const ts_vector *x, const ts_vector *y, ts_error *err)
{
    ts_status status = factor_for(self, x, err);
    for (int i = 0; !status && i < ts_vector_pieces(x); i++) {
        ts_array from, to = {0};
        status = ts_vector_piece(x, i, &from, err);
        if (!status) status = ts_vector_piece(y, i, &to, err);
        if (!status) status = solve_piece(self, i, &from, &to, err);
        ts_array_release(&from);
        ts_array_release(&to);
    }
    ts_vector_touch(y);
    return ts_vector_agree(y, status, err);
}

ts_linear_map ts_incomplete_operator(ts_incomplete *f)
{
    return (ts_linear_map){.self = f,
                           .apply = solve,
                           .order = f->matrix->rows,
                           .is_complex = ts_is_complex(f->matrix->dtype)};
}
