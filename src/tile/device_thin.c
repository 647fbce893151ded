/* The tasks with thin matrices, on a device. A part is one block there: each column is a group of
 * TS_THIN right-hand sides, stored by rows. */
#include "tile/device.h"
#include "tile/thin.h"

static void add_product(ts_batch *batch, int64_t operation, double sign, const ts_blocks *a,
                        const ts_blocks *x, const ts_blocks *y)
{
    const int64_t groups = ts_divide_up(y->rows / TS_THIN, TS_THIN_OUTPUTS);
    ts_blocks_launch(batch,
                     (ts_tile_launch){TS_KERNEL_THIN_PRODUCT,
                                      groups,
                                      y->columns,
                                      {a, x, y},
                                      {TS_VALUE_ARGUMENT(sign), TS_VALUE_ARGUMENT(operation)}});
}

static ts_status queue_product(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_thin_operation *operation = batch->tasks[0]->context;
    const ts_blocks a = ts_batch_tiles(batch, 0), x = ts_batch_blocks(batch, 1, TS_F64),
                    y = ts_batch_blocks(batch, 2, TS_F64);
    add_product(batch, operation->transpose ? TS_THIN_TRANSPOSED : TS_THIN_PLAIN, operation->sign,
                &a, &x, &y);
    return batch->status;
}

const ts_device_body ts_device_thin_product = {queue_product, .plan = ts_tile_types};

static ts_status queue_row_squares(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_blocks a = ts_batch_tiles(batch, 0), y = ts_batch_blocks(batch, 1, TS_F64);
    add_product(batch, TS_THIN_SQUARES, 1, &a, &y, &y);
    return batch->status;
}

const ts_device_body ts_device_row_squares = {queue_row_squares, .plan = ts_tile_types};

static ts_blocks rows_of(const ts_blocks *x, int64_t first, int64_t count)
{
    return ts_blocks_part(x, first * TS_THIN, 0, count * TS_THIN, x->columns);
}

/* X^T is a matrix whose rows come in bands of TS_THIN. */
static void substitute(ts_batch *batch, const ts_blocks *l, int64_t backward, const ts_blocks *x)
{
    const int64_t band = TS_THIN;
    ts_blocks transposed = ts_blocks_part(x, 0, 0, TS_THIN * x->columns, l->rows);
    transposed.leading = TS_THIN;
    ts_blocks_launch(batch,
                     (ts_tile_launch){TS_KERNEL_SUBSTITUTE,
                                      ts_divide_up(transposed.rows, TS_GROUP),
                                      1,
                                      {l, &transposed},
                                      {TS_VALUE_ARGUMENT(band), TS_VALUE_ARGUMENT(x->leading),
                                       TS_VALUE_ARGUMENT(backward)}});
}

static ts_status queue_solve(ts_batch *batch, ts_error *err)
{
    (void)err;
    const bool backward = ((const ts_thin_operation *)batch->tasks[0]->context)->transpose;
    const ts_blocks l = ts_batch_tiles(batch, 0), x = ts_batch_blocks(batch, 1, TS_F64);
    for (int64_t done = 0; done < l.rows; done += TS_LEAF) {
        const int64_t width = ts_min(TS_LEAF, l.rows - done), left = l.rows - done - width;
        const int64_t first = backward ? left : done;
        const ts_blocks triangle = ts_blocks_part(&l, first, first, width, width);
        const ts_blocks solved = rows_of(&x, first, width);
        substitute(batch, &triangle, backward, &solved);
        if (left == 0) break;
        const ts_blocks beside = backward ? ts_blocks_part(&l, first, 0, width, left)
                                          : ts_blocks_part(&l, first + width, first, left, width);
        const ts_blocks unsolved = rows_of(&x, backward ? 0 : first + width, left);
        add_product(batch, backward ? TS_THIN_TRANSPOSED : TS_THIN_PLAIN, -1, &beside, &solved,
                    &unsolved);
    }
    return batch->status;
}

const ts_device_body ts_device_thin_solve = {queue_solve, ts_tile_types, .critical = true};

static ts_status queue_source_product(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_source *source = batch->tasks[0]->context;
    const ts_blocks x = ts_batch_blocks(batch, 0, TS_F64), y = ts_batch_blocks(batch, 1, TS_F64);
    const ts_blocks a = ts_blocks_new(batch, x.count, y.rows / TS_THIN, x.rows / TS_THIN, TS_F64);
    source->on_device->fill(source, batch, &a);
    add_product(batch, TS_THIN_PLAIN, 1, &a, &x, &y);
    if (batch->tasks[0]->use_count == 2) return batch->status;
    const ts_blocks mirrored_x = ts_batch_blocks(batch, 2, TS_F64);
    const ts_blocks mirrored_y = ts_batch_blocks(batch, 3, TS_F64);
    add_product(batch, TS_THIN_TRANSPOSED, 1, &a, &mirrored_x, &mirrored_y);
    return batch->status;
}

static int64_t source_product_workspace(const ts_task *task, int64_t variant, int count)
{
    (void)variant;
    const ts_source *source = task->context;
    const ts_thin_part *x = ts_task_data(task, 0), *y = ts_task_data(task, 1);
    return count * ts_blocks_bytes(y->rows, x->rows, TS_F64) +
           source->on_device->workspace(source, y->rows, x->rows, count);
}

const ts_device_body ts_device_source_product = {queue_source_product, ts_tile_types,
                                                 .any_position = true,
                                                 .workspace = source_product_workspace};
