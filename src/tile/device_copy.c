/* The tasks of copy.h and symmetry.h on a device, for whole real tiles. The device only says
 * whether a tile has a fault; the CPU then finds its place. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tile/device.h"
#include "tile/symmetry.h"

enum { DIAGONAL_SHIFT = 32 };

/* As in the kernels. A factor of 0 reads nothing. */
typedef struct manner {
    int64_t transposed, part, unit, scaled;
    double factor;
} manner;

_Static_assert(TS_LOWER == 1 && TS_UPPER == 2, "the kernels have these constants");

static int64_t plan_tiles(const ts_task *task, const ts_device *device)
{
    for (int i = 0; i < task->use_count; i++)
        if ((int)ts_task_block(task, i)->dtype >= TS_FLOAT_TYPES) return TS_ON_THE_CPU;
    return ts_tile_types(task, device) | (int64_t)(task->row == task->column) << DIAGONAL_SHIFT;
}

/* Data that is only on the host is not worth sending for so little work. */
static int64_t plan_in_place(const ts_task *task, const ts_device *device)
{
    const ts_handle *first = task->uses[0].handle, *last = task->uses[task->use_count - 1].handle;
    const bool there = first->stays || first->residence || last->residence;
    return there ? plan_tiles(task, device) : TS_ON_THE_CPU;
}

static int64_t plan_copy(const ts_task *task, const ts_device *device)
{
    const ts_copy *copy = task->context;
    if (copy->from->order != copy->to->order || task->uses[0].access != TS_WRITE)
        return TS_ON_THE_CPU;
    const ts_block *b = ts_task_block(task, 0), *a = ts_task_block(task, task->use_count - 1);
    const bool whole = a == b || (copy->op ? a->rows == b->columns && a->columns == b->rows
                                           : a->rows == b->rows && a->columns == b->columns);
    return whole ? plan_in_place(task, device) : TS_ON_THE_CPU;
}

static int64_t workspace(const ts_task *task, int64_t variant, int count)
{
    (void)variant;
    const ts_block *a = ts_task_block(task, 0);
    return count * (a->rows + a->columns + TS_SURVEYS) * (int64_t)sizeof(double);
}

static double *append_scales(double *out, const double *scales, int64_t first, int64_t count,
                             bool inverse)
{
    for (int64_t i = first; i < first + count; i++)
        *out++ = !scales ? 1 : inverse ? 1 / scales[i] : scales[i];
    return out;
}

/* With no scales, any blocks will do. */
static ts_blocks send_scales(ts_batch *batch, const ts_blocks *a, const double *by_row,
                             const double *by_column, bool inverse)
{
    if (!by_row && !by_column) return *a;
    const int64_t each = a->rows + a->columns;
    double *numbers = ts_allocate(a->count * each, sizeof(double), "the scales", batch->err);
    for (int t = 0; numbers && t < a->count; t++) {
        const ts_task *task = batch->tasks[t];
        double *next = append_scales(numbers + t * each, by_row, task->row, a->rows, inverse);
        append_scales(next, by_column, task->column, a->columns, inverse);
    }
    return ts_blocks_sent(batch, numbers, a->count, each);
}

static void survey(ts_batch *batch, const ts_blocks *a, const ts_blocks *mirror,
                   const ts_blocks *scales, manner how)
{
    const int64_t bytes = a->count * TS_SURVEYS * (int64_t)sizeof(double);
    const ts_place results = ts_batch_room(batch, bytes);
    ts_blocks_launch(batch,
                     (ts_tile_launch){TS_KERNEL_SURVEY,
                                      TS_SURVEYS,
                                      1,
                                      {a, mirror, scales},
                                      {TS_VALUE_ARGUMENT(how), TS_VALUE_ARGUMENT(results.offset)}});
    ts_batch_receive(batch, results, bytes);
}

static double largest_found(const ts_batch *batch, int t)
{
    double largest = 0;
    for (int i = 0; i < TS_SURVEYS; i++)
        largest = fmax(largest, ((const double *)batch->results)[t * TS_SURVEYS + i]);
    return largest;
}

/* A copy writes on the host what the device has written already. */
static ts_status repeat_on_the_cpu(const ts_task *task, ts_error *err)
{
    ts_status status = TS_OK;
    for (int i = 0; i < task->use_count && !status; i++)
        status = ts_handle_to_host(task->uses[i].handle, TS_READ, err);
    return status ? status : task->body(task, NULL, err);
}

static manner manner_of(const ts_batch *batch, bool transposed)
{
    const ts_copy *copy = batch->tasks[0]->context;
    const ts_part part = batch->variant >> DIAGONAL_SHIFT ? copy->part : TS_WHOLE;
    return (manner){.part = part && transposed ? TS_LOWER + TS_UPPER - part : part,
                    .unit = part && copy->unit};
}

static ts_status queue_copy(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_copy *copy = batch->tasks[0]->context;
    const bool reads = batch->tasks[0]->use_count == 2;
    const ts_blocks b = ts_batch_tiles(batch, 0), a = reads ? ts_batch_tiles(batch, 1) : b;
    if (reads && copy->findings) survey(batch, &a, &a, &a, manner_of(batch, copy->op));
    const ts_blocks scales = send_scales(batch, &b, copy->row_scales, copy->column_scales, false);
    manner how = manner_of(batch, false);
    how.transposed = copy->op != TS_PLAIN;
    how.scaled = copy->row_scales || copy->column_scales;
    how.factor = !reads ? 0 : copy->scale == 0 ? 1 : copy->scale;
    ts_blocks_launch(
        batch,
        (ts_tile_launch){
            TS_KERNEL_COPY, ts_patches_of(&b), 1, {&a, &b, &scales}, {TS_VALUE_ARGUMENT(how)}});
    return batch->status;
}

static ts_status queue_measure(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_blocks a = ts_batch_tiles(batch, 0);
    survey(batch, &a, &a, &a, manner_of(batch, false));
    return batch->status;
}

static ts_status finish_measure(const ts_batch *batch, ts_error *err)
{
    ts_status status = TS_OK;
    for (int t = 0; batch->results && t < batch->count && !status; t++) {
        const ts_copy *copy = batch->tasks[t]->context;
        const double largest = largest_found(batch, t);
        if (isfinite(largest))
            ts_note_largest(copy->findings, largest);
        else
            status = repeat_on_the_cpu(batch->tasks[t], err);
    }
    return status;
}

static ts_status queue_compare(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_mirror_check *check = batch->tasks[0]->context;
    const ts_blocks below = ts_batch_tiles(batch, 0);
    const ts_blocks above = ts_batch_tiles(batch, batch->tasks[0]->use_count - 1);
    const ts_blocks scales = send_scales(batch, &below, check->scales, check->scales, true);
    survey(batch, &below, &above, &scales, (manner){true, .scaled = check->scales != NULL});
    return batch->status;
}

static ts_status finish_compare(const ts_batch *batch, ts_error *err)
{
    const ts_mirror_check *check = batch->tasks[0]->context;
    ts_status status = TS_OK;
    for (int t = 0; t < batch->count && !status; t++)
        if (largest_found(batch, t) > check->tolerance)
            status = repeat_on_the_cpu(batch->tasks[t], err);
    return status;
}

const ts_device_body ts_device_tile_copy = {queue_copy, plan_copy, .any_position = true,
                                            .workspace = workspace, finish_measure};
const ts_device_body ts_device_measure = {queue_measure, plan_in_place, .any_position = true,
                                          .workspace = workspace, finish_measure};
const ts_device_body ts_device_compare = {queue_compare, plan_in_place, .any_position = true,
                                          .workspace = workspace, finish_compare};
