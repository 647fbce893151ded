/* The device bodies of the tasks in tasks.h. */
#include "tile/device_tasks.h"

#include "base/embed.h"
#include "tile/tasks.h"

TS_EMBED(SWAP_TEXT, "kernels/device_swap.inc");

/* The libraries take operands of one type. */
static int64_t plan_alike(const ts_task *task, const ts_device *device)
{
    (void)device;
    const ts_dtype dtype = ts_task_block(task, 0)->dtype;
    for (int use = 1; use < task->use_count; use++)
        if (ts_task_block(task, use)->dtype != dtype) return TS_ON_THE_CPU;
    return dtype;
}

static int64_t plan_product(const ts_task *task, const ts_device *device)
{
    const ts_gemm_plan *plan = task->context;
    return plan->part || plan->absolute_a ? TS_ON_THE_CPU : plan_alike(task, device);
}

static ts_status queue_product(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_gemm_plan *plan = batch->tasks[0]->context;
    const ts_blocks a = ts_batch_tiles(batch, 0), b = ts_batch_tiles(batch, 1);
    const ts_blocks c = ts_batch_tiles(batch, 2);
    ts_blocks_gemm(batch, ts_op_letter(plan->op_a), ts_op_letter(plan->op_b), plan->alpha, &a, &b,
                   plan->beta, &c);
    return batch->status;
}

const ts_device_body ts_device_tile_product = {queue_product, .plan = plan_product};

void ts_blocks_triangular(ts_batch *batch, ts_triangle how, bool inverse, ts_number alpha,
                          const ts_blocks *a, const ts_blocks *b)
{
    for (int t = 0; t < batch->count && !batch->status; t++) {
        const ts_device_triangular call = {b->dtype,
                                           how.right ? 'R' : 'L',
                                           how.upper ? 'U' : 'L',
                                           ts_op_letter(how.op),
                                           how.unit ? 'U' : 'N',
                                           b->rows,
                                           b->columns,
                                           alpha,
                                           ts_blocks_at(a, t),
                                           ts_blocks_at(b, t)};
        batch->status =
            (inverse ? ts_device_trsm : ts_device_trmm)(batch->stream, &call, batch->err);
    }
}

static ts_status queue_triangle(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_triangular_plan *plan = batch->tasks[0]->context;
    const ts_blocks a = ts_batch_tiles(batch, 0), b = ts_batch_tiles(batch, 1);
    ts_blocks_triangular(batch, plan->how, plan->inverse, 1, &a, &b);
    return batch->status;
}

const ts_device_body ts_device_tile_triangle = {queue_triangle, plan_alike, .critical = true};

int64_t ts_row_moves_workspace(const ts_task *task)
{
    const ts_block *top = ts_task_block(task, 0);
    return ts_blocks_bytes(top->rows, top->columns, top->dtype) +
           ts_round_up(top->rows * (int64_t)sizeof(ts_row_move), TS_ROOM_ALIGNMENT);
}

void ts_queue_row_moves(ts_batch *batch, const ts_row_move *moves, int64_t count)
{
    const ts_blocks top = ts_batch_tiles(batch, 0);
    const ts_blocks saved = ts_blocks_new(batch, 1, top.rows, top.columns, top.dtype);
    const int64_t size = (int64_t)ts_dtype_size(top.dtype), words = size / 4;
    const ts_place table = ts_batch_send(batch, moves, count * (int64_t)sizeof *moves);
    const ts_place to = ts_blocks_at(&top, 0).place, kept = ts_blocks_at(&saved, 0).place;
    const ts_extent extent = {top.rows * size, top.columns, saved.leading * size,
                              top.leading * size};
    ts_device_kernel *kernel = NULL;
    if (!batch->status)
        batch->status = ts_device_compile(ts_stream_device(batch->stream), SWAP_TEXT, "move_rows",
                                          &kernel, batch->err);
    if (!batch->status) batch->status = ts_device_copy(batch->stream, kept, to, extent, batch->err);
    for (int64_t first = 0, end = 0; first < count && !batch->status; first = end) {
        while (end < count && moves[end].tile == moves[first].tile) end++;
        const ts_place other = ts_batch_place(batch, 0, moves[first].tile);
        const int64_t pitch = ts_batch_pitch(batch, moves[first].tile), rows = end - first;
        const int64_t list = table.offset + first * (int64_t)sizeof *moves;
        const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(to.buffer),
                                         TS_VALUE_ARGUMENT(to.offset),
                                         TS_VALUE_ARGUMENT(extent.from_pitch),
                                         TS_BUFFER_ARGUMENT(kept.buffer),
                                         TS_VALUE_ARGUMENT(kept.offset),
                                         TS_VALUE_ARGUMENT(extent.to_pitch),
                                         TS_BUFFER_ARGUMENT(other.buffer),
                                         TS_VALUE_ARGUMENT(other.offset),
                                         TS_VALUE_ARGUMENT(pitch),
                                         TS_BUFFER_ARGUMENT(table.buffer),
                                         TS_VALUE_ARGUMENT(list),
                                         TS_VALUE_ARGUMENT(rows),
                                         TS_VALUE_ARGUMENT(top.columns),
                                         TS_VALUE_ARGUMENT(words)};
        batch->status =
            ts_device_launch(batch->stream, kernel, ts_grid_for(kernel, rows * top.columns),
                             sizeof arguments / sizeof *arguments, arguments, batch->err);
    }
}
