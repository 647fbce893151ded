/* A matrix cut into square tiles, smaller at the far edges. Each has its own storage type. */
#ifndef TS_MATRIX_H
#define TS_MATRIX_H
#include "array/array.h"
#include "device/device.h"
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
    int64_t updates[TS_UPDATE_KINDS]; /* how many were made in each arithmetic, or skipped */

    /* See low_rank.h. Compression may lose `tolerance`, in Frobenius norm. */
    bool factored;
    int64_t rank;
    double tolerance;

    /* A device that factors the tile leaves the sum of its diagonal's logarithms. */
    bool knows_pivots;
    double log_pivots;
} ts_tile;

extern const ts_handle_kind ts_tile_kind;

/* Tile (i, j) belongs to the rank at (i mod rows, j mod columns); ranks fill a row first. */
typedef struct ts_rank_grid {
    int rows, columns;
} ts_rank_grid;

ts_rank_grid ts_default_grid(int64_t m, int64_t n); /* for a matrix of that shape */

/* What a user may choose. A zero leaves that choice to the matrix. */
typedef struct ts_distribution {
    ts_rank_grid grid;
    int lookahead; /* one more than the steps by which a panel is factored early */
} ts_distribution;

typedef struct ts_matrix {
    int64_t rows, columns, order, tile_rows, tile_columns;
    bool lower;        /* symmetric or triangular: there are no tiles above the diagonal */
    int64_t band;      /* if not 0, tiles this far below the diagonal are zero, and absent */
    bool low_rank;     /* its tiles allocate their own storage as the factorization makes them */
    ts_rank_grid grid; /* 1 x 1 if every rank has a whole matrix of its own */
    int my_row, my_column;
    int lookahead;
    ts_tile *tiles; /* this rank's, column by column */
    int64_t own_tile_rows;
    bool *f32_diagonals; /* by |i - j|: every rank knows that updates there need no more */
    ts_array storage;
    ts_array mirror; /* the host's side of the tiles, if they view an array on its device */
} ts_matrix;

enum { TS_MOST_TILE_ORDER = 1 << 14 };

/* The tile order that suits a matrix of this size, on the chosen device or a given one. It is
 * TS_LARGEST_DEFAULT_ORDER times a power of two, and larger than that only on a GPU. */
enum { TS_LARGEST_DEFAULT_ORDER = 384 };
int64_t ts_default_tile_order(int64_t n);
int64_t ts_device_tile_order(const ts_device *device, int64_t n);

/* Describes f64 tiles with no room yet. Set their types, then call ts_matrix_place. */
ts_status ts_matrix_init(ts_matrix *a, int64_t rows, int64_t columns, int64_t order, bool lower,
                         ts_error *err);

/* The same, spread over all the ranks. Collective. `how` may be NULL. */
ts_status ts_matrix_init_on_ranks(ts_matrix *a, int64_t rows, int64_t columns, int64_t order,
                                  bool lower, const ts_distribution *how, ts_error *err);

/* The same for a symmetric matrix with a band, for ts_cholesky and the solves with its factor. */
ts_status ts_band_init_on_ranks(ts_matrix *a, int64_t n, int64_t order, int64_t band,
                                const ts_distribution *how, ts_error *err);

/* Gives this rank's tiles room for their types, in the room that the matrix had if that suffices.
 * Collective if the matrix is spread. */
ts_status ts_matrix_place(ts_matrix *a, const char *what, ts_error *err);

void ts_matrix_release(ts_matrix *a); /* accepts a zeroed matrix, and leaves one */

static inline bool ts_is_spread(const ts_matrix *a)
{
    return a->grid.rows > 1 || a->grid.columns > 1;
}

static inline ts_home ts_tile_home(const ts_matrix *a, int64_t i, int64_t j)
{
    if (!ts_is_spread(a)) return TS_EVERY_RANK;
    return (ts_home)(1 + i % a->grid.rows * a->grid.columns + j % a->grid.columns);
}

/* The row of tiles after the last of column j. */
static inline int64_t ts_band_end(const ts_matrix *a, int64_t j)
{
    return a->band ? ts_min(j + a->band, a->tile_rows) : a->tile_rows;
}

/* NULL if the tile is another rank's. */
static inline ts_tile *ts_tile_at(const ts_matrix *a, int64_t i, int64_t j)
{
    if (!ts_is_spread(a)) return &a->tiles[i + j * a->own_tile_rows];
    if (i % a->grid.rows != a->my_row || j % a->grid.columns != a->my_column) return NULL;
    return &a->tiles[i / a->grid.rows + j / a->grid.columns * a->own_tile_rows];
}

static inline ts_use ts_tile_use(const ts_matrix *a, int64_t i, int64_t j, ts_access access)
{
    static ts_handle elsewhere = {.kind = &ts_tile_kind};
    ts_tile *tile = ts_tile_at(a, i, j);
    return (ts_use){tile ? &tile->handle : &elsewhere, access, .home = ts_tile_home(a, i, j)};
}

static inline ts_use ts_read(const ts_matrix *a, int64_t i, int64_t j)
{
    return ts_tile_use(a, i, j, TS_READ);
}

static inline ts_use ts_modify(const ts_matrix *a, int64_t i, int64_t j)
{
    return ts_tile_use(a, i, j, TS_READ_WRITE);
}

/* The priority of work on column j in step k. Panels are factored `lookahead` steps early, so that
 * no step waits for its panel; each step more keeps another panel's copies alive. */
static inline int64_t ts_step_priority(const ts_matrix *a, int64_t k, int64_t j)
{
    return ts_min(2 * k + 1, 2 * (j - a->lookahead));
}

/* Entries that are computed on demand, on any thread. `out` is f64, with room for a whole multiple
 * of TS_THIN rows, and its first entry is the matrix's (row, column). */
typedef struct ts_source {
    void (*fill)(const struct ts_source *source, int64_t row, int64_t column, const ts_block *out);
    const struct ts_device_source *on_device; /* optional; see device.h */
} ts_source;

/* Copies the entries from (row, column) on into the f64 block `out`. Tiles that this rank lacks
 * read as zero. One on a device is fetched, and reads as NaN if the device has failed. */
void ts_matrix_read(const ts_matrix *a, int64_t row, int64_t column, const ts_block *out);
double ts_matrix_entry(const ts_matrix *a, int64_t row, int64_t column);

/* The fractions of the stored entries in each type, and of the updates in each arithmetic.
 * Collective if the matrix is spread. */
typedef struct ts_shares {
    double storage[TS_FLOAT_TYPES], updates[TS_UPDATE_KINDS];
    double stored, entries; /* the numbers that it holds, and that it stands for */
} ts_shares;
ts_shares ts_matrix_shares(const ts_matrix *a);
#endif
