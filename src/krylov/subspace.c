/* Small matrices, and products with blocks of vectors. On the CPU those copy a few rows of every
 * vector side by side, for a matrix product in the cache. */
#include "krylov/subspace.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "array/expression.h"
#include "array/strips.h"
#include "base/lapack.h"
#include "base/memory.h"
#include "base/threads.h"
#include "comm/comm.h"

enum { STRIP_ROWS = 256, LEADING = STRIP_ROWS + 8, MOST_SHARES = 64, SHARES_BYTES = 1 << 26 };
enum { WORTH_THREADS = 256 };

ts_status ts_subspace_reserve(ts_subspace *s, int vectors, int widest, int order)
{
    const int spares = ts_space_is_on_host(s->space) ? 0 : widest;
    const char *what = "the eigensolver";
    s->order = order;
    s->vectors = ts_allocate_zeroed(vectors + spares, sizeof *s->vectors, what, s->err);
    s->values = ts_allocate_zeroed(order, 3 * sizeof *s->values, what, s->err);
    s->numbers = ts_allocate_zeroed((int64_t)order * (2 + TS_SMALL_MATRICES * order),
                                    sizeof *s->numbers, what, s->err);
    const bool made = s->vectors && s->values && s->numbers;
    ts_status status = ts_space_agree(s->space, made ? TS_OK : TS_NO_MEMORY, s->err);
    if (!status) s->vector_count = vectors, s->spare_count = spares;
    for (int j = 0; !status && j < vectors + spares; j++)
        status = ts_vector_new(s->space, s->dtype, &s->vectors[j], s->err);
    return status;
}

ts_block ts_small_matrix(const ts_subspace *s, int which, int rows, int columns)
{
    ts_number *start = s->numbers + (int64_t)s->order * (2 + which * s->order);
    return (ts_block){start, rows, columns, s->order, s->dtype};
}

static ts_status call_lapack(const ts_block *a, double *values, ts_error *err)
{
    static ts_lapack_routine routine = {.real_name = "syev", .complex_name = "heev"};
    const int n = (int)a->rows, leading = (int)a->leading, room = 34 * n;
    int info = 0;
    ts_number *work = ts_allocate(room + 2 * (int64_t)n, sizeof *work, "the eigensolver", err);
    if (!work) return TS_NO_MEMORY;
    /* OpenBLAS would start its threads for every column. It counts them as it is loaded. */
    const int threads = omp_get_max_threads();
    (void)ts_lapack_description();
    if (n < WORTH_THREADS) omp_set_num_threads(1);
    const ts_status status = a->dtype == TS_C128
                                 ? TS_LAPACK(&routine, a->dtype, err, "V", "U", &n, a->data,
                                             &leading, values, work, &room, work + room, &info)
                                 : TS_LAPACK(&routine, a->dtype, err, "V", "U", &n, a->data,
                                             &leading, values, work, &room, &info);
    omp_set_num_threads(threads);
    free(work);
    return status || !info ? status
                           : TS_FAIL(err, TS_INVALID, "a projected problem has not converged");
}

/* Ranks on unlike CPUs would round differently, so they all take the first one's result. */
ts_status ts_small_eigenvectors(const ts_subspace *s, const ts_block *a, double *values)
{
    if (a->rows == 0) return TS_OK;
    ts_block_keep(TS_UPPER, a);
    ts_status status =
        isfinite(ts_block_largest(a))
            ? call_lapack(a, values, s->err)
            : TS_FAIL(s->err, TS_INVALID, "A or the preconditioner has given NaN or an infinity");
    if ((status = ts_space_agree(s->space, status, s->err))) return status;
    if (ts_space_is_distributed(s->space)) {
        ts_broadcast(a->data, a->leading * a->columns * (int64_t)ts_dtype_size(a->dtype), 0);
        ts_broadcast(values, a->rows * (int64_t)sizeof *values, 0);
    }
    return TS_OK;
}

/* A product has a matrix whose rows go with the first vectors, and its columns with the second. */
typedef struct job {
    const ts_block *matrix;
    bool transforms;
    ts_elements *vectors;
    int64_t rows, shares;
    char *strips; /* a set for each thread */
    char *sums;   /* a matrix for each share */
} job;

static ts_block share_sum(const job *j, int64_t share)
{
    const ts_block *m = j->matrix;
    const ts_block all = {j->sums, m->rows, m->columns * j->shares, m->rows, m->dtype};
    return ts_block_part(&all, 0, share * m->columns, m->rows, m->columns);
}

static void read_strip(const ts_elements *vectors, ts_span span, const ts_block *to, ts_error *err)
{
    for (int64_t k = 0; k < to->columns; k++) {
        void *column = ts_block_at(to, 0, k);
        const void *found = ts_span_read(&vectors[k], span, to->dtype, column, err);
        if (found != column) memcpy(column, found, (size_t)span.count * ts_dtype_size(to->dtype));
    }
}

static ts_status run_share(const void *context, int64_t share, ts_error *err)
{
    const job *j = context;
    const ts_block *m = j->matrix, sum = share_sum(j, j->transforms ? 0 : share);
    const ts_block strips = {j->strips, .leading = LEADING, .dtype = m->dtype};
    const int64_t first = omp_get_thread_num() * (m->rows + m->columns);
    const int64_t end = j->rows * (share + 1) / j->shares;
    ts_status status = TS_OK;
    for (int64_t row = j->rows * share / j->shares; !status && row < end; row += STRIP_ROWS) {
        const ts_span span = {row, end - row < STRIP_ROWS ? end - row : STRIP_ROWS};
        const ts_block left = ts_block_part(&strips, 0, first, span.count, m->rows);
        const ts_block right = ts_block_part(&strips, 0, first + m->rows, span.count, m->columns);
        read_strip(j->vectors, span, &left, err);
        if (!j->transforms) {
            read_strip(j->vectors + m->rows, span, &right, err);
            ts_gemm(TS_ADJOINT, TS_PLAIN, 1, &left, &right, 1, &sum);
            continue;
        }
        ts_gemm(TS_PLAIN, TS_PLAIN, 1, &left, m, 0, &right);
        for (int64_t k = 0; !status && k < m->columns; k++)
            status = ts_span_write(&j->vectors[m->rows + k], span, m->dtype,
                                   ts_block_at(&right, 0, k), err);
    }
    return status;
}

static ts_status open_vectors(job *j, const ts_vector left[], const ts_vector right[],
                              ts_error *err)
{
    const ts_block *m = j->matrix;
    ts_status status = TS_OK;
    for (int64_t k = 0; !status && k < m->rows + m->columns; k++) {
        const ts_vector *v = k < m->rows ? &left[k] : &right[k - m->rows];
        const ts_access access = j->transforms && k >= m->rows ? TS_READ_WRITE : TS_READ;
        ts_array piece;
        status = ts_vector_piece(v, 0, &piece, err);
        if (!status) status = ts_array_prepare(&piece, access, err);
        if (!status)
            j->vectors[k] = ts_elements_of(&piece, access), j->rows = ts_array_count(&piece);
        if (access != TS_READ) ts_vector_touch(v);
        ts_array_release(&piece);
    }
    return status;
}

/* The shares follow the sizes alone, so that sums do not depend on the threads. */
static ts_status run_on_host(ts_subspace *s, const ts_vector left[], const ts_vector right[],
                             const ts_block *m, bool transforms)
{
    const int64_t count = m->rows + m->columns, entries = m->rows * m->columns;
    const size_t size = ts_dtype_size(m->dtype);
    const char *what = "the eigensolver";
    job j = {m, transforms, .vectors = ts_allocate(count, sizeof *j.vectors, what, s->err)};
    ts_status status = j.vectors ? open_vectors(&j, left, right, s->err) : TS_NO_MEMORY;
    j.shares = 1 + (int64_t)fmin(fmin((double)j.rows / (4 * STRIP_ROWS), MOST_SHARES - 1),
                                 SHARES_BYTES / ((double)entries * (double)size));
    j.strips = ts_allocate(count * LEADING * ts_thread_count(), size, what, s->err);
    j.sums = ts_allocate_zeroed(transforms ? 1 : entries * j.shares, size, what, s->err);
    if (!status && !(j.strips && j.sums)) status = TS_NO_MEMORY;
    if (!status) status = ts_for_pieces(j.shares, j.rows * count, run_share, &j, s->err);
    if (!(status = ts_space_agree(s->space, status, s->err)) && !transforms) {
        const ts_block total = share_sum(&j, 0);
        for (int64_t share = 1; share < j.shares; share++) {
            const ts_block part = share_sum(&j, share);
            ts_block_add(1, &part, &total);
        }
        if (ts_space_is_distributed(s->space))
            ts_allreduce(j.sums, entries << ts_is_complex(m->dtype), TS_F64, TS_BY_SUM);
        ts_block_copy(TS_PLAIN, &total, m);
    }
    free(j.vectors), free(j.strips), free(j.sums);
    return status;
}

ts_status ts_subspace_inner(ts_subspace *s, const ts_vector left[], const ts_vector right[],
                            const ts_block *g)
{
    if (g->columns == 0) return TS_OK;
    if (ts_space_is_on_host(s->space)) return run_on_host(s, left, right, g, false);
    ts_status status = TS_OK;
    for (int j = 0; !status && j < g->columns; j++) {
        status = ts_vector_dots(s->space, (int)g->rows, left, &right[j], s->numbers, s->err);
        for (int i = 0; i < g->rows; i++) ts_block_put(g, i, j, s->numbers[i]);
    }
    return status;
}

ts_status ts_subspace_transform(ts_subspace *s, const ts_vector from[], const ts_block *c,
                                ts_vector to[])
{
    if (c->columns == 0) return TS_OK;
    if (ts_space_is_on_host(s->space)) return run_on_host(s, from, to, c, true);
    ts_vector *spares = s->vectors + s->vector_count;
    ts_status status = TS_OK;
    for (int j = 0; !status && j < c->columns; j++) {
        for (int i = 0; i < c->rows; i++) s->numbers[i] = ts_block_get(c, i, j);
        status = ts_vector_combine(s->space, (int)c->rows, from, s->numbers, 0, &spares[j], NULL,
                                   NULL, s->err);
    }
    for (int j = 0; j < c->columns; j++) ts_swap_vectors(&to[j], &spares[j]);
    return status;
}
