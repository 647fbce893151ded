/* From the matrices that users hold to the tile matrices that algorithms work on, and back. All of
 * this belongs to the calling thread, and is collective where a tiling is spread. */
#ifndef TS_DENSE_H
#define TS_DENSE_H
#include "tile/copy.h"

/* An array, or a tile matrix. Its entries are floating-point, with two axes and adjacent rows.
 * Under ranks a tile matrix's entries are only this rank's tiles, side by side in their order. */
typedef struct ts_dense {
    ts_array entries; /* borrowed, unless ts_dense_new made it */
    int64_t rows, columns;
    int64_t order;       /* 0 for an array */
    ts_distribution how; /* a grid of zeros, unless the entries are only this rank's */
    ts_device *held_on;  /* for a description without entries: where those were */
} ts_dense;

static inline bool ts_is_distributed(const ts_dense *a)
{
    return a->how.grid.rows > 0;
}

/* How a piece of work is cut up, and who does it. */
typedef struct ts_tiling {
    int64_t order;
    bool spread;  /* over the ranks, as `how` says; else each does all of it */
    bool at_once; /* on this thread, with no graph; see tile/tasks.h */
    ts_distribution how;
    ts_device *device; /* of the operands */
    bool open;         /* it is on the host, and no tiles or ranks were asked for */

    /* Views work on their arrays' device side, and working matrices stay on the devices. Only for
     * code that reaches tiles through tasks and the functions here. */
    bool resident;
    const struct ts_placement *placement; /* of a Cholesky factor's tiles; borrowed, or NULL */
} ts_tiling;

static inline ts_tiling ts_resident(ts_tiling tiling)
{
    tiling.resident = tiling.device && !tiling.at_once;
    return tiling;
}

/* For `flops` of work on a and b, which may be NULL. It takes after a tile matrix among them,
 * unless `wanted` says otherwise; a zero there leaves the choice open, and then the order is
 * `order`. Arrays are spread only if `may_spread` and the work is large. With small work, one tile
 * holds everything. */
ts_tiling ts_choose_tiling(const ts_dense *a, const ts_dense *b, double flops, int64_t order,
                           const ts_tiling *wanted, bool may_spread);

/* The type of the arithmetic on stored numbers, and the type of a result of two. */
ts_dtype ts_working_dtype(ts_dtype stored);
ts_dtype ts_joint_dtype(ts_dtype a, ts_dtype b);

/* Its rounding error: 2^-53 or 2^-24. */
double ts_unit_roundoff(ts_dtype working);

/* A power of two that takes the largest entry away from overflow and underflow, or 1. With
 * `squared`, its square is kept away too. */
double ts_safe_scale(double largest, ts_dtype working, bool squared);

/* The extents of this rank's entries of a matrix with a's shape, order and grid. */
void ts_dense_own_shape(const ts_dense *a, int64_t shape[2]);

/* Gives `a`, whose other fields are set, entries of its own. */
ts_status ts_dense_new(ts_dense *a, ts_dtype dtype, ts_error *err);

/* The same, but in the device's memory, if that is not NULL and has room. */
ts_status ts_dense_new_on(ts_device *device, ts_dense *a, ts_dtype dtype, ts_error *err);

/* All the entries that this rank holds. */
ts_block ts_dense_block(const ts_dense *a, ts_access access);

/* Divides those, for a result whose whole scaling is out of a double's range. */
void ts_dense_divide(const ts_dense *a, double divisor);

/* Runs a loop on a graph that is kept from call to call. */
ts_status ts_dense_run(const ts_tiling *tiling, ts_graph_loop *loop, void *context, ts_error *err);

/* The same, for a loop that is long enough to report its progress under this name. */
ts_status ts_dense_work(const ts_tiling *tiling, const char *name, ts_graph_loop *loop,
                        void *context, ts_error *err);

/* Gives every rank that shares the work the first failure. */
ts_status ts_dense_agree(const ts_tiling *tiling, ts_status status, ts_error *err);

/* The functions that make *out leave it fit for ts_matrix_release, even on failure. */

/* Tiles with no room yet, as ts_matrix_init leaves them, on the tiling's ranks. */
ts_status ts_tiling_describe(const ts_tiling *tiling, int64_t rows, int64_t columns, bool lower,
                             ts_matrix *out, ts_error *err);

/* Tiles over a's own entries: a distributed matrix's own tiles, or else the tiling's order. */
ts_status ts_dense_view(const ts_dense *a, const ts_tiling *tiling, ts_access access,
                        ts_matrix *out, ts_error *err);

/* A working matrix, not initialised. Each column of tiles that a rank owns whole is one block. */
ts_status ts_work_new(ts_dtype dtype, int64_t rows, int64_t columns, const ts_tiling *tiling,
                      ts_matrix *out, ts_error *err);

/* Whether a view of a would be a working matrix of this type. */
bool ts_dense_fits(const ts_dense *a, ts_dtype dtype, const ts_tiling *tiling, ts_access access);

/* To read: a view if it fits, else a working copy. */
ts_status ts_work_input(const ts_dense *a, ts_dtype dtype, const ts_tiling *tiling, ts_matrix *out,
                        ts_error *err);

/* To write, and then give to ts_dense_store: a view if it fits, else a new working matrix. */
ts_status ts_work_output(const ts_dense *a, ts_dtype dtype, const ts_tiling *tiling, ts_matrix *out,
                         ts_error *err);

/* Copies a into any tile matrix that has room. If `what` ("the matrix") is not NULL, NaN or
 * infinity is an error that names its place, and *largest is set, before any scaling. */
ts_status ts_dense_load(const ts_dense *a, ts_copy how, const ts_tiling *tiling,
                        const ts_matrix *to, const char *what, double *largest, ts_error *err);

/* Copies any tile matrix, or its leading rows and columns, into `out`. */
ts_status ts_dense_store(const ts_matrix *from, ts_copy how, const ts_tiling *tiling,
                         const ts_dense *out, ts_error *err);

/* The checks of ts_dense_load alone, on the part of a that `how` gives. */
ts_status ts_dense_measure(const ts_dense *a, ts_copy how, const ts_tiling *tiling,
                           const char *what, double *largest, ts_error *err);

/* An error if a measure of the result x has found a fault. */
ts_status ts_dense_check_result(const ts_findings *findings, const ts_tiling *tiling,
                                const ts_matrix *x, ts_error *err);

/* An error, with its place, unless a is square, finite, and Hermitian to its type's rounding.
 * Entry (i, j) is judged against scales[i] * scales[j]; or with no scales, against `largest`. */
ts_status ts_dense_check_hermitian(const ts_dense *a, const ts_tiling *tiling, const double *scales,
                                   double largest, ts_error *err);
ts_status ts_dense_check_square(const ts_dense *a, ts_error *err);

/* The whole diagonal, on every rank. */
void ts_matrix_diagonal(const ts_matrix *a, ts_number *out);
ts_status ts_dense_diagonal(const ts_dense *a, const ts_tiling *tiling, ts_number *out,
                            ts_error *err);
#endif
