/* Which rank owns which tile, and loops over the tiles that concern this one. */
#ifndef TS_WALK_H
#define TS_WALK_H
#include "tile/matrix.h"

/* The indices that leave `phase` when divided by `period`; none if the period is 0. */
typedef struct ts_cycle {
    int64_t phase, period;
} ts_cycle;
#define TS_NONE ((ts_cycle){0, 0})
#define TS_ALL ((ts_cycle){0, 1})

/* The least of them from `from` on, or INT64_MAX. */
static inline int64_t ts_cycle_from(ts_cycle cycle, int64_t from)
{
    if (cycle.period <= 1) return cycle.period ? from : INT64_MAX;
    return from + (cycle.phase + cycle.period - from % cycle.period) % cycle.period;
}

/* The rows of this rank's tiles in column j, and the columns of those in row i. */
static inline ts_cycle ts_my_rows(const ts_matrix *a, int64_t j)
{
    return j % a->grid.columns == a->my_column ? (ts_cycle){a->my_row, a->grid.rows} : TS_NONE;
}

static inline ts_cycle ts_my_columns(const ts_matrix *a, int64_t i)
{
    return i % a->grid.rows == a->my_row ? (ts_cycle){a->my_column, a->grid.columns} : TS_NONE;
}

/* Every index if this rank owns the tile, else none. */
static inline ts_cycle ts_all_if_mine(const ts_matrix *a, int64_t i, int64_t j)
{
    return ts_tile_at(a, i, j) ? TS_ALL : TS_NONE;
}

/* The tiles of rows first_row .. end_row - 1, and likewise of columns. */
typedef struct ts_tile_box {
    int64_t first_row, end_row, first_column, end_column;
} ts_tile_box;

/* Goes column by column: for (ts_walk w = ts_tiles(a); ts_next(&w);) */
typedef struct ts_walk {
    const ts_matrix *matrix;
    ts_tile_box box;
    ts_cycle rows, columns; /* visited whole, whoever owns them */
    ts_cycle in_column;     /* the other rows that are visited in column j */
    int64_t i, j;
    ts_tile *tile; /* NULL if it is another rank's */
} ts_walk;

/* This rank's tiles in the box, and all those of the given rows and columns. For C_ij -= A_ik B_kj
 * these are ts_my_rows(a, k) and ts_my_columns(b, k): the tasks that touch this rank's tiles. */
static inline ts_walk ts_tiles_touched(const ts_matrix *a, ts_tile_box box, ts_cycle rows,
                                       ts_cycle columns)
{
    return (ts_walk){a, box, rows, columns, TS_NONE, box.end_row, box.first_column - 1, NULL};
}

static inline ts_walk ts_tiles_in(const ts_matrix *a, ts_tile_box box)
{
    return ts_tiles_touched(a, box, TS_NONE, TS_NONE);
}

static inline ts_walk ts_tiles_of_columns(const ts_matrix *a, int64_t first, int64_t end)
{
    return ts_tiles_in(a, (ts_tile_box){0, a->tile_rows, first, end});
}

static inline ts_walk ts_tiles(const ts_matrix *a)
{
    return ts_tiles_of_columns(a, 0, a->tile_columns);
}

/* All the tiles, whoever owns them. */
static inline ts_walk ts_every_tile(const ts_matrix *a)
{
    return ts_tiles_touched(a, (ts_tile_box){0, a->tile_rows, 0, a->tile_columns}, TS_ALL, TS_NONE);
}

bool ts_next(ts_walk *w);
#endif
