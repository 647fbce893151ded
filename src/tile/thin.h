/* An f64 matrix of a few columns, cut into parts to match a tile matrix, and its task bodies. */
#ifndef TS_THIN_H
#define TS_THIN_H
#include "tile/matrix.h"

typedef struct ts_thin_part {
    ts_handle handle;
    double *data;
    int64_t rows, groups, group_stride;
} ts_thin_part;

/* Columns come in groups of TS_THIN, each group stored by rows. */
typedef struct ts_thin {
    int64_t rows, columns, order, part_count;
    double *data;
    ts_thin_part *parts;
} ts_thin;

/* A matrix of zeros, with the columns rounded up to a whole group. */
ts_status ts_thin_init(ts_thin *x, int64_t rows, int64_t columns, int64_t order, ts_error *err);
void ts_thin_release(ts_thin *x); /* accepts a zeroed one, and leaves one */

static inline double *ts_thin_at(const ts_thin *x, int64_t row, int64_t column)
{
    return x->data + (column / TS_THIN * x->rows + row) * TS_THIN + column % TS_THIN;
}

static inline ts_use ts_thin_use(const ts_thin *x, int64_t part, ts_access access)
{
    return (ts_use){&x->parts[part].handle, .access = access};
}

/* X <- the leading `columns` of the column-major array, then zeros. */
void ts_thin_load(const ts_thin *x, const double *array, int64_t columns);

/* Y <- X, and Y <- Y - X, for two of one shape. */
void ts_thin_copy(const ts_thin *y, const ts_thin *x);
void ts_thin_subtract(const ts_thin *y, const ts_thin *x);

/* The task's context for the bodies below: op(A), and the sign of a product. */
typedef struct ts_thin_operation {
    bool transpose;
    double sign;
} ts_thin_operation;

ts_task_body ts_thin_product; /* A, X, Y: Y <- Y + sign op(A) X */
ts_task_body ts_thin_solve;   /* L, X: X <- op(L)^-1 X */

/* Y <- Y + A X, where A is computed strip by strip and never stored. If `like` is lower, A is
 * symmetric, and only the lower tiles are computed. Each rank adds the products of the tiles that
 * it would own in `like`. */
void ts_submit_source_product(ts_graph *graph, const ts_source *a, const ts_matrix *like,
                              const ts_thin *x, const ts_thin *y);

/* Runs a loop in which each rank adds its own tiles' terms of `a` to Y, and sums Y over the ranks.
 */
ts_status ts_thin_accumulate(ts_graph *graph, ts_graph_loop *loop, void *context,
                             const ts_matrix *a, const ts_thin *y, ts_error *err);
void ts_thin_sum_over_ranks(const ts_matrix *a, const ts_thin *y);
#endif
