/* Tasks that follow one recipe on tiles of the same shapes run as one: each product is a batch. */
#include "device/blas.h"
#include "task/device.h"
#include "tile/products_private.h"

typedef struct on_device {
    ts_products products;
    ts_batch *batch;
    ts_place room; /* of the scratch blocks, task by task */
} on_device;

static int64_t scratch_bytes(const ts_block *shape)
{
    return ts_round_up((int64_t)ts_block_bytes(shape), TS_ROOM_ALIGNMENT);
}

static ts_device_matrix locate(const on_device *d, int task, int use)
{
    const ts_block *shape = &d->products.scratch[0];
    if (use >= 0)
        return (ts_device_matrix){ts_batch_place(d->batch, task, use),
                                  ts_batch_pitch(d->batch, use) /
                                      (int64_t)ts_dtype_size(shape->dtype)};
    const int64_t offset = (2 * task - 1 - use) * scratch_bytes(shape);
    return (ts_device_matrix){{d->room.buffer, d->room.offset + offset}, shape->leading};
}

static void multiply(ts_products *p, const ts_product_term *x)
{
    const on_device *d = (const on_device *)p;
    const ts_device_product product = {.dtype = p->scratch[0].dtype,
                                       .op_a = x->a.adjoint ? 'C' : 'N',
                                       .op_b = x->b.adjoint ? 'C' : 'N',
                                       .m = x->rows,
                                       .n = x->columns,
                                       .k = x->depth,
                                       .alpha = x->effect == TS_LOSES ? -1 : 1,
                                       .beta = x->effect != TS_GETS,
                                       .a = locate(d, 0, x->a.use),
                                       .b = locate(d, 0, x->b.use),
                                       .c = locate(d, 0, x->c)};
    ts_device_operands places[TS_MOST_BATCHED];
    for (int t = 0; t < d->batch->count; t++)
        places[t] = (ts_device_operands){locate(d, t, x->a.use).place, locate(d, t, x->b.use).place,
                                         locate(d, t, x->c).place};
    p->status = ts_device_gemm_batch(d->batch->stream, &product, d->batch->count, places, p->err);
}

static int64_t workspace(const ts_task *task, int64_t variant, int count)
{
    (void)variant;
    const ts_block shape = ts_scratch_shape(task);
    return 2 * scratch_bytes(&shape) * count;
}

static ts_status queue(ts_batch *batch, ts_error *err)
{
    const ts_task *task = batch->tasks[0];
    on_device d = {
        {task, multiply, err, .scratch = {ts_scratch_shape(task), ts_scratch_shape(task)}},
        batch,
        ts_batch_room(batch, workspace(task, 0, batch->count))};
    if (batch->status) return batch->status;
    ((const ts_recipe *)task->context)->follow(&d.products, task);
    return d.products.status;
}

/* A task needs all its tiles at once, so one that would crowd the device stays on the CPU. */
static int64_t plan(const ts_task *task, const ts_device *device)
{
    uint64_t bytes = (uint64_t)workspace(task, 0, 1);
    for (int i = 0; i < task->use_count; i++)
        bytes += (uint64_t)scratch_bytes(ts_task_block(task, i));
    if (bytes > ts_device_facts_of(device)->memory / 3) return TS_ON_THE_CPU;
    return (int64_t)task->use_count * TS_DTYPES + ts_task_block(task, 0)->dtype;
}

const ts_device_body ts_recipe_on_device = {queue, plan, .workspace = workspace};
