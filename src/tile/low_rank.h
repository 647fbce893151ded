/* Tiles held as U V^T, in a matrix marked `low_rank`. Such a tile is made once, when all the
 * updates that it needs are known: it is generated and updated in a worker's scratch, and then
 * compressed. So its error is measured, and no sum of low-rank terms is ever truncated. */
#ifndef TS_LOW_RANK_H
#define TS_LOW_RANK_H
#include "tile/matrix.h"

static inline ts_block ts_block_columns(const ts_block *a, int64_t first, int64_t count)
{
    return ts_block_part(a, 0, first, a->rows, count);
}

/* U has orthonormal columns, and V follows it in the tile's storage. */
static inline ts_block ts_left_factor(const ts_tile *a)
{
    return (ts_block){a->block.data, a->block.rows, a->rank, a->block.rows, a->block.dtype};
}

static inline ts_block ts_right_factor(const ts_tile *a)
{
    const ts_block u = ts_left_factor(a);
    return (ts_block){ts_block_at(&u, 0, a->rank), a->block.columns, a->rank, a->block.columns,
                      u.dtype};
}

/* C, then A_k and B_k for each k: C <- its entries in the source, which is the context, less the
 * sum of A_k B_k^T. On the diagonal each A_k stands for B_k too. */
ts_task_body ts_tile_assemble;

/* The parts of ts_tile_solve and ts_tile_update where B is of low rank. */
void ts_low_rank_solve(const ts_tile *l, ts_tile *b);
ts_status ts_low_rank_update(ts_worker *worker, const ts_tile *a, const ts_tile *b,
                             const ts_tile *c, ts_arithmetic arithmetic, ts_error *err);

/* Gives the tile storage for the f64 block `entries`, to within the tile's
 * `tolerance`. `room` has space for three such blocks. */
ts_status ts_compress(ts_tile *tile, const ts_block *entries, double *room, ts_error *err);

double ts_block_squares(const ts_block *a); /* of f64 or f32 entries */
#endif
