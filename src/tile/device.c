#include "tile/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/embed.h"

TS_EMBED(SHARED_TEXT, "kernels/device_tile.h");
TS_EMBED(TABLE_TEXT, "kernels/device_correlation.inc");
TS_EMBED(KERNEL_TEXT, "kernels/device_tile.inc");

_Static_assert(TS_THIN == 8 && TS_PIECE_TERMS == 8 && TS_COLUMN_GROUPS == 16 && TS_BF16 == 3,
               "the kernels have these constants");

enum { LEADING_GRAIN = 8 }; /* for tensor cores */

int64_t ts_tile_types(const ts_task *task, const ts_device *device)
{
    (void)device;
    int64_t types = 0;
    for (int i = 0; i < task->use_count; i++)
        if (task->uses[i].handle->kind == &ts_tile_kind)
            types =
                (types * 31 + ((const ts_tile *)ts_task_data(task, i))->block.dtype) % UINT32_MAX;
    return types;
}

static void index_blocks(ts_batch *batch, ts_blocks *a)
{
    bool even = true;
    for (int t = 2; t < a->count; t++)
        even &= a->offsets[t] - a->offsets[t - 1] == a->offsets[1] - a->offsets[0];
    a->table = even ? -1 : ts_batch_send(batch, a->offsets, a->count * sizeof *a->offsets).offset;
}

ts_blocks ts_batch_blocks(ts_batch *batch, int use, ts_dtype dtype)
{
    const ts_handle *handle = batch->tasks[0]->uses[use].handle;
    const ts_region region = handle->kind->region(handle);
    const int64_t size = (int64_t)ts_dtype_size(dtype);
    ts_blocks a = {ts_batch_place(batch, 0, use).buffer, batch->count,
                   .rows = region.width / size,          region.runs,
                   ts_batch_pitch(batch, use) / size,    dtype};
    for (int t = 0; t < a.count; t++) a.offsets[t] = ts_batch_place(batch, t, use).offset;
    index_blocks(batch, &a);
    return a;
}

ts_blocks ts_batch_tiles(ts_batch *batch, int use)
{
    const ts_tile *tile = ts_task_data(batch->tasks[0], use);
    return ts_batch_blocks(batch, use, tile->block.dtype);
}

int64_t ts_blocks_bytes(int64_t rows, int64_t columns, ts_dtype dtype)
{
    return ts_round_up(ts_round_up(rows, LEADING_GRAIN) * columns * (int64_t)ts_dtype_size(dtype),
                       TS_ROOM_ALIGNMENT);
}

ts_blocks ts_blocks_new(ts_batch *batch, int count, int64_t rows, int64_t columns, ts_dtype dtype)
{
    const int64_t bytes = ts_blocks_bytes(rows, columns, dtype);
    const ts_place room = ts_batch_room(batch, count * bytes);
    ts_blocks a = {room.buffer,  count,   room.offset,
                   .rows = rows, columns, ts_round_up(rows, LEADING_GRAIN),
                   dtype,        -1};
    for (int t = 0; t < count; t++) a.offsets[t] = t * bytes;
    return a;
}

ts_blocks ts_blocks_sent(ts_batch *batch, double *numbers, int count, int64_t each)
{
    const int64_t bytes = each * (int64_t)sizeof *numbers;
    if (!numbers) batch->status = TS_NO_MEMORY;
    const ts_place room = ts_batch_send(batch, numbers, count * bytes);
    free(numbers);
    ts_blocks a = {room.buffer, count, room.offset, .rows = each, 1, each, TS_F64, -1};
    for (int t = 0; t < count; t++) a.offsets[t] = t * bytes;
    return a;
}

ts_blocks ts_blocks_part(const ts_blocks *a, int64_t row, int64_t column, int64_t rows,
                         int64_t columns)
{
    ts_blocks part = *a;
    part.first += (row + column * a->leading) * (int64_t)ts_dtype_size(a->dtype);
    part.rows = rows;
    part.columns = columns;
    return part;
}

void ts_blocks_gemm(ts_batch *batch, char op_a, char op_b, double _Complex alpha,
                    const ts_blocks *a, const ts_blocks *b, double _Complex beta,
                    const ts_blocks *c)
{
    if (batch->status) return;
    const ts_device_product product = {a->dtype,
                                       op_a,
                                       op_b,
                                       c->rows,
                                       c->columns,
                                       op_a == 'N' ? a->columns : a->rows,
                                       alpha,
                                       beta,
                                       ts_blocks_at(a, 0),
                                       ts_blocks_at(b, 0),
                                       ts_blocks_at(c, 0)};
    ts_device_operands places[TS_MOST_BATCHED];
    for (int t = 0; t < c->count; t++)
        places[t] = (ts_device_operands){ts_blocks_at(a, t).place, ts_blocks_at(b, t).place,
                                         ts_blocks_at(c, t).place};
    batch->status = ts_device_gemm_batch(batch->stream, &product, c->count, places, batch->err);
}

/* Only the thread that drives the devices comes here. */
static ts_device_kernel *find_kernel(ts_batch *batch, ts_tile_kernel which)
{
    static const char *const names[TS_TILE_KERNELS] = {
        "ts_move",      "ts_substitute", "ts_column_squares", "ts_thin_product",
        "ts_correlate", "ts_copy",       "ts_survey"};
    static ts_device_kernel *found[TS_MOST_DEVICES][TS_TILE_KERNELS];
    ts_device *device = ts_stream_device(batch->stream);
    ts_device_kernel **kernel = &found[ts_device_facts_of(device)->index][which];
    if (*kernel) return *kernel;
    char *text;
    if (asprintf(&text, "%s%s%s", SHARED_TEXT, TABLE_TEXT, KERNEL_TEXT) < 0) {
        batch->status = TS_FAIL(batch->err, TS_NO_MEMORY, "no memory for the tile kernels' text");
        return NULL;
    }
    batch->status = ts_device_compile(device, text, names[which], kernel, batch->err);
    free(text);
    return batch->status ? NULL : *kernel;
}

/* As in the kernels. */
typedef struct layout {
    int64_t first, stride, table, rows, columns, leading, dtype;
} layout;

static layout layout_of(const ts_blocks *a)
{
    return (layout){a->first + (a->table < 0 ? a->offsets[0] : 0),
                    a->offsets[1] - a->offsets[0],
                    a->table,
                    a->rows,
                    a->columns,
                    a->leading,
                    a->dtype};
}

void ts_blocks_launch(ts_batch *batch, ts_tile_launch launch)
{
    ts_device_kernel *kernel = batch->status ? NULL : find_kernel(batch, launch.kernel);
    if (!kernel) return;
    layout layouts[3];
    ts_argument arguments[1 + 2 * 3 + 3] = {TS_BUFFER_ARGUMENT(ts_batch_room(batch, 0).buffer)};
    int count = 1;
    for (int i = 0; i < 3 && launch.blocks[i]; i++) {
        layouts[i] = layout_of(launch.blocks[i]);
        arguments[count++] = TS_BUFFER_ARGUMENT(launch.blocks[i]->buffer);
        arguments[count++] = TS_VALUE_ARGUMENT(layouts[i]);
    }
    for (int i = 0; i < 3 && launch.values[i].value; i++) arguments[count++] = launch.values[i];
    const ts_grid grid = {{launch.groups, launch.blocks[0]->count, launch.layers}, {TS_GROUP}};
    batch->status = ts_device_launch(batch->stream, kernel, grid, count, arguments, batch->err);
}

void ts_blocks_move(ts_batch *batch, double factor, const ts_blocks *a, const ts_blocks *b, int how)
{
    const int64_t flags = how;
    ts_blocks_launch(batch,
                     (ts_tile_launch){TS_KERNEL_MOVE,
                                      ts_patches_of(b),
                                      1,
                                      {a, b},
                                      {TS_VALUE_ARGUMENT(factor), TS_VALUE_ARGUMENT(flags)}});
}

static int position_in(const ts_blocks *a, int64_t offset)
{
    int t = 0;
    while (t < a->count && a->offsets[t] != offset) t++;
    return t;
}

ts_blocks ts_blocks_distinct(ts_batch *batch, const ts_blocks *a)
{
    ts_blocks distinct = *a;
    distinct.count = 0;
    for (int t = 0; t < a->count; t++)
        if (position_in(&distinct, a->offsets[t]) == distinct.count)
            distinct.offsets[distinct.count++] = a->offsets[t];
    if (distinct.count < a->count) index_blocks(batch, &distinct);
    return distinct;
}

ts_blocks ts_blocks_repeat(ts_batch *batch, const ts_blocks *made, const ts_blocks *distinct,
                           const ts_blocks *a)
{
    ts_blocks repeated = *made;
    repeated.count = a->count;
    for (int t = 0; t < a->count; t++)
        repeated.offsets[t] = made->offsets[position_in(distinct, a->offsets[t])];
    index_blocks(batch, &repeated);
    return repeated;
}

ts_blocks ts_blocks_as(ts_batch *batch, const ts_blocks *a, ts_dtype dtype)
{
    if (a->dtype == dtype) return *a;
    const ts_blocks distinct = ts_blocks_distinct(batch, a);
    const ts_blocks copies = ts_blocks_new(batch, distinct.count, a->rows, a->columns, dtype);
    ts_blocks_move(batch, 1, &distinct, &copies, 0);
    return ts_blocks_repeat(batch, &copies, &distinct, a);
}
