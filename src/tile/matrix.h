/* A matrix cut into square tiles, smaller at the far edges. Each has its own storage type. */
#ifndef TS_MATRIX_H
#define TS_MATRIX_H
#include "array/array.h"
#include "kernels/kernel_set.h"
#include "task/graph.h"

typedef struct ts_tile {
    ts_handle handle;
    ts_block block;
    bool on_diagonal; /* of a symmetric matrix */

    /* What an update C <- C - A B^T may lose. A solve leaves the norms of A's groups of columns,
     * times its `weight`, in `reach`. If C is `adaptive`, the update takes the cheapest arithmetic
     * whose weighted error is within C's `allowance`. Otherwise the arithmetic follows C's storage,
     * and only an update that is itself within the allowance is skipped. */
    bool adaptive;
    double weight, allowance, reach[TS_COLUMN_GROUPS];
    int64_t updates[TS_ARITHMETICS + 1]; /* how many were made in each arithmetic, or skipped */
} ts_tile;

typedef struct ts_matrix {
    int64_t rows, columns, order, tile_rows, tile_columns;
    bool lower; /* symmetric or triangular: there are no tiles above the diagonal */
    ts_tile *tiles;
    ts_array storage;
} ts_matrix;

enum { TS_MOST_TILE_ORDER = 1 << 14 };

/* The tile order that suits a matrix of this size. It divides TS_LARGEST_DEFAULT_ORDER. */
enum { TS_LARGEST_DEFAULT_ORDER = 384 };
int64_t ts_default_tile_order(int64_t n);

/* Describes f64 tiles with no room yet. Set their types, then call ts_matrix_place. */
ts_status ts_matrix_init(ts_matrix *a, int64_t rows, int64_t columns, int64_t order, bool lower,
                         ts_error *err);

/* Gives every tile room for its type, in the room that the matrix had if that suffices. */
ts_status ts_matrix_place(ts_matrix *a, const char *what, ts_error *err);

/* Tiles over a contiguous floating-point matrix, sharing its storage. */
ts_status ts_matrix_view(ts_matrix *a, const ts_array *array, int64_t order, ts_error *err);

void ts_matrix_release(ts_matrix *a); /* accepts a zeroed matrix, and leaves one */

static inline int64_t ts_tile_count(const ts_matrix *a)
{
    return a->lower ? a->tile_rows * (a->tile_rows + 1) / 2 : a->tile_rows * a->tile_columns;
}

static inline ts_tile *ts_tile_at(const ts_matrix *a, int64_t i, int64_t j)
{
    return &a->tiles[(a->lower ? i * (i + 1) / 2 : i * a->tile_columns) + j];
}

/* Visits the tiles of a run of columns, column by column: for (w = ts_tiles(..); ts_next(&w);) */
typedef struct ts_walk {
    const ts_matrix *matrix;
    int64_t i, j, end_column;
    ts_tile *tile;
} ts_walk;

static inline ts_walk ts_tiles_of_columns(const ts_matrix *a, int64_t first, int64_t end)
{
    return (ts_walk){a, (a->lower ? first : 0) - 1, first, a->tile_rows ? end : first, NULL};
}

static inline ts_walk ts_tiles(const ts_matrix *a)
{
    return ts_tiles_of_columns(a, 0, a->tile_columns);
}

static inline bool ts_next(ts_walk *w)
{
    if (++w->i >= w->matrix->tile_rows) {
        w->j++;
        w->i = w->matrix->lower ? w->j : 0;
    }
    if (w->j >= w->end_column) return false;
    w->tile = ts_tile_at(w->matrix, w->i, w->j);
    return true;
}

/* Entries that are computed on demand, on any thread. `out` is f64, with room for a whole multiple
 * of TS_THIN rows, and its first entry is the matrix's (row, column). */
typedef struct ts_source {
    void (*fill)(const struct ts_source *source, int64_t row, int64_t column, const ts_block *out);
} ts_source;

/* Copies the entries from (row, column) on into the f64 block `out`. Missing tiles read as zero. */
void ts_matrix_read(const ts_matrix *a, int64_t row, int64_t column, const ts_block *out);
double ts_matrix_entry(const ts_matrix *a, int64_t row, int64_t column);

/* The fractions of the stored entries in each type, and of the updates in each arithmetic. */
typedef struct ts_shares {
    double storage[TS_FLOAT_TYPES], updates[TS_ARITHMETICS + 1];
} ts_shares;
ts_shares ts_matrix_shares(const ts_matrix *a);
#endif
