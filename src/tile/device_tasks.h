#ifndef TS_DEVICE_TASKS_H
#define TS_DEVICE_TASKS_H
#include "kernels/dense_set.h"
#include "tile/device.h"

static inline char ts_op_letter(ts_op op)
{
    return "NTC"[op];
}

/* ts_trsm, or without `inverse` ts_trmm, on each pair of blocks. */
void ts_blocks_triangular(ts_batch *batch, ts_triangle how, bool inverse, ts_number alpha,
                          const ts_blocks *a, const ts_blocks *b);

extern const ts_device_body ts_device_tile_product, ts_device_tile_triangle;

/* What swaps of the first tile's rows come to. Row `to` of that tile takes row `from` of the use
 * `tile`; and if that is another tile, its row takes the first tile's old row `back`. */
typedef struct ts_row_move {
    int32_t tile, to, from, back;
} ts_row_move;

/* For a batch of one task. Moves of one tile are adjacent in the list. */
void ts_queue_row_moves(ts_batch *batch, const ts_row_move *moves, int64_t count);
int64_t ts_row_moves_workspace(const ts_task *task);
#endif
