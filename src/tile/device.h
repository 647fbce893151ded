/* The material of device bodies on tiles: a block for each task of a batch. Each function only
 * queues work. After a failure they do nothing, so a body ends with `return batch->status`. */
#ifndef TS_TILE_DEVICE_H
#define TS_TILE_DEVICE_H
#include "device/blas.h"
#include "kernels/device_tile.h"
#include "task/device.h"
#include "tile/matrix.h"

/* Blocks of one shape and type, in one buffer. Block t starts at byte first + offsets[t]. */
typedef struct ts_blocks {
    ts_buffer *buffer;
    int count;
    int64_t first, offsets[TS_MOST_BATCHED];
    int64_t rows, columns, leading;
    ts_dtype dtype;
    int64_t table; /* where the workspace has the offsets, or -1 if they are evenly spaced */
} ts_blocks;

/* A `plan` for tasks whose uses are tiles: those of the same types may be fused. Below 2^32. */
int64_t ts_tile_types(const ts_task *task, const ts_device *device);

ts_blocks ts_batch_tiles(ts_batch *batch, int use);

/* The same for any data, whose runs are taken as columns. */
ts_blocks ts_batch_blocks(ts_batch *batch, int use, ts_dtype dtype);

/* New blocks in the workspace, and what one takes of it. */
ts_blocks ts_blocks_new(ts_batch *batch, int count, int64_t rows, int64_t columns, ts_dtype dtype);
int64_t ts_blocks_bytes(int64_t rows, int64_t columns, ts_dtype dtype);

/* Columns of f64 in the workspace, from `numbers`, which this frees; NULL fails the batch. */
ts_blocks ts_blocks_sent(ts_batch *batch, double *numbers, int count, int64_t each);

ts_blocks ts_blocks_part(const ts_blocks *a, int64_t row, int64_t column, int64_t rows,
                         int64_t columns);

/* Block t, for the routines of device/blas.h. */
static inline ts_device_matrix ts_blocks_at(const ts_blocks *a, int t)
{
    return (ts_device_matrix){{a->buffer, a->first + a->offsets[t]}, a->leading};
}

/* C <- alpha op(A) op(B) + beta C in one launch, for the types of ts_device_gemm. */
void ts_blocks_gemm(ts_batch *batch, char op_a, char op_b, double _Complex alpha,
                    const ts_blocks *a, const ts_blocks *b, double _Complex beta,
                    const ts_blocks *c);

/* The rest take the four real types, mixed at will. */

/* B <- factor A. `how` joins TS_ADDING, TS_ZERO_ABOVE and TS_PAST_F16. */
void ts_blocks_move(ts_batch *batch, double factor, const ts_blocks *a, const ts_blocks *b,
                    int how);

/* A itself if it has the type, else copies in the workspace. Blocks that are one stay one. */
ts_blocks ts_blocks_as(ts_batch *batch, const ts_blocks *a, ts_dtype dtype);

/* A's blocks without repeats; and blocks made from those, repeated as A's are. */
ts_blocks ts_blocks_distinct(ts_batch *batch, const ts_blocks *a);
ts_blocks ts_blocks_repeat(ts_batch *batch, const ts_blocks *made, const ts_blocks *distinct,
                           const ts_blocks *a);

typedef enum ts_tile_kernel {
    TS_KERNEL_MOVE,
    TS_KERNEL_SUBSTITUTE,
    TS_KERNEL_COLUMN_SQUARES,
    TS_KERNEL_THIN_PRODUCT,
    TS_KERNEL_CORRELATE,
    TS_KERNEL_COPY,
    TS_KERNEL_SURVEY,
    TS_TILE_KERNELS
} ts_tile_kernel;

/* A kernel of kernels/device_tile.inc. Each list ends at its first empty entry. */
typedef struct ts_tile_launch {
    ts_tile_kernel kernel;
    int64_t groups, layers; /* for each block, in the grid's first and third dimensions */
    const ts_blocks *blocks[3];
    ts_argument values[3];
} ts_tile_launch;

void ts_blocks_launch(ts_batch *batch, ts_tile_launch launch);

static inline int64_t ts_patches_of(const ts_blocks *a)
{
    return ts_divide_up(a->rows, TS_PATCH_ROWS) * ts_divide_up(a->columns, TS_PATCH_COLUMNS);
}

/* How a ts_source computes its entries on a device: block t starts at task t's row and column. */
typedef struct ts_device_source {
    void (*fill)(const ts_source *source, ts_batch *batch, const ts_blocks *out);
    int64_t (*workspace)(const ts_source *source, int64_t rows, int64_t columns, int count);
} ts_device_source;

/* The device bodies of the tasks in routines.h and thin.h. The update takes its operands' entries
 * to be below 16 in size, as those of a factor are when the matrix has a diagonal near 1. */
extern const ts_device_body ts_device_factor, ts_device_solve, ts_device_update, ts_device_fill,
    ts_device_thin_product, ts_device_thin_solve, ts_device_source_product, ts_device_row_squares;
extern const ts_device_body ts_device_tile_copy, ts_device_measure,
    ts_device_compare; /* of copy.h and symmetry.h */

/* A user's choice for each lower tile, by columns: a device's number from 1, or 0 for any. */
typedef struct ts_placement {
    int64_t tile_rows;
    int8_t devices[];
} ts_placement;

/* Lets a's tiles stay on devices from run to run, and deals them out by their types among
 * ts_devices_with(preferred). Host code outside a task then reaches them through ts_matrix_read or
 * ts_handle_to_host. `placement` may be NULL. */
void ts_matrix_keep_on_devices(const ts_matrix *a, ts_device *preferred,
                               const ts_placement *placement);

/* Makes the tiles, which lie over a host's mirror of `entries`, stand for that array on its device.
 * The results of tasks reach the array only by ts_matrix_return. */
ts_status ts_matrix_adopt(const ts_matrix *a, const ts_block *mirror, const ts_array *entries,
                          ts_access access, ts_error *err);
ts_status ts_matrix_return(const ts_matrix *a, ts_error *err);
#endif
