#include "tile/matrix.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tile/kernels.h"

int64_t ts_default_tile_order(int64_t n)
{
    return n < 1200 ? 96 : n < 6000 ? 192 : TS_LARGEST_DEFAULT_ORDER;
}

ts_status ts_matrix_init(ts_matrix *a, int64_t rows, int64_t columns, int64_t order, bool lower,
                         ts_error *err)
{
    *a = (ts_matrix){.rows = rows,
                     .columns = columns,
                     .order = order,
                     .tile_rows = (rows + order - 1) / order,
                     .tile_columns = (columns + order - 1) / order,
                     .lower = lower};
    const char *what = "the table of tiles";
    const double most = (double)a->tile_rows * (double)a->tile_columns / (lower ? 2 : 1);
    if (ts_memory_require(most * sizeof *a->tiles, what, err)) return TS_NO_MEMORY;
    if (!(a->tiles = ts_allocate(ts_tile_count(a), sizeof *a->tiles, what, err)))
        return TS_NO_MEMORY;
    for (ts_walk w = ts_tiles(a); ts_next(&w);)
        *w.tile = (ts_tile){.block = {.rows = ts_min(order, rows - w.i * order),
                                      .columns = ts_min(order, columns - w.j * order)},
                            .on_diagonal = lower && w.i == w.j,
                            .weight = 1};
    return TS_OK;
}

/* Columns of a large tile start on cache lines. */
static int64_t lay_out(ts_block *block)
{
    const int64_t size = (int64_t)ts_dtype_size(block->dtype);
    block->leading = block->rows < 32 ? block->rows : ts_round_up(block->rows, TS_ALIGNMENT / size);
    return ts_round_up(block->leading * block->columns * size, TS_ALIGNMENT);
}

ts_status ts_matrix_place(ts_matrix *a, const char *what, ts_error *err)
{
    int64_t bytes = 0;
    for (ts_walk w = ts_tiles(a); ts_next(&w);) bytes += lay_out(&w.tile->block);
    if (!a->storage.storage || a->storage.shape[0] < bytes) {
        ts_array_release(&a->storage);
        ts_status status;
        if ((status = ts_memory_require((double)bytes, what, err))) return status;
        if ((status = ts_array_new(TS_U8, 1, &bytes, &a->storage, err))) return status;
    }
    char *room = ts_array_acquire(&a->storage, TS_WRITE);
    for (ts_walk w = ts_tiles(a); ts_next(&w);) {
        w.tile->block.data = room;
        room += lay_out(&w.tile->block);
        memset(w.tile->updates, 0, sizeof w.tile->updates);
    }
    return TS_OK;
}

ts_status ts_matrix_view(ts_matrix *a, const ts_array *array, int64_t order, ts_error *err)
{
    ts_status status;
    if ((status = ts_matrix_init(a, array->shape[0], array->shape[1], order, false, err)) ||
        (status = ts_array_contiguous(array, array->dtype, &a->storage, err)))
        return status;
    const ts_block whole = {ts_array_acquire(&a->storage, TS_READ), a->rows, a->columns, a->rows,
                            array->dtype};
    for (ts_walk w = ts_tiles(a); ts_next(&w);)
        w.tile->block = ts_block_part(&whole, w.i * order, w.j * order, w.tile->block.rows,
                                      w.tile->block.columns);
    return TS_OK;
}

void ts_matrix_release(ts_matrix *a)
{
    free(a->tiles);
    ts_array_release(&a->storage);
    *a = (ts_matrix){0};
}

void ts_matrix_read(const ts_matrix *a, int64_t row, int64_t column, const ts_block *out)
{
    for (int64_t j = 0, columns; j < out->columns; j += columns) {
        const int64_t tile_j = (column + j) / a->order, left = (column + j) % a->order;
        columns = ts_min(a->order - left, out->columns - j);
        for (int64_t i = 0, rows; i < out->rows; i += rows) {
            const int64_t tile_i = (row + i) / a->order, top = (row + i) % a->order;
            rows = ts_min(a->order - top, out->rows - i);
            const ts_block to = ts_block_part(out, i, j, rows, columns);
            if (a->lower && tile_i < tile_j) {
                for (int64_t c = 0; c < columns; c++)
                    memset(ts_block_at(&to, 0, c), 0, (size_t)rows * sizeof(double));
                continue;
            }
            const ts_block from =
                ts_block_part(&ts_tile_at(a, tile_i, tile_j)->block, top, left, rows, columns);
            ts_kernels()->convert(&from, &to);
        }
    }
}

double ts_matrix_entry(const ts_matrix *a, int64_t row, int64_t column)
{
    double entry = 0;
    ts_matrix_read(a, row, column, &(ts_block){&entry, 1, 1, 1, TS_F64});
    return entry;
}

static void normalise(double *parts, int count)
{
    double total = 0;
    for (int i = 0; i < count; i++) total += parts[i];
    for (int i = 0; i < count && total > 0; i++) parts[i] /= total;
}

ts_shares ts_matrix_shares(const ts_matrix *a)
{
    ts_shares shares = {0};
    for (ts_walk w = ts_tiles(a); ts_next(&w);) {
        const double entries = (double)(w.tile->block.rows * w.tile->block.columns);
        shares.storage[w.tile->block.dtype] += entries;
        for (int kind = 0; kind <= TS_ARITHMETICS; kind++)
            shares.updates[kind] +=
                entries * (double)w.tile->updates[kind] / (w.tile->on_diagonal ? 2 : 1);
    }
    normalise(shares.storage, TS_FLOAT_TYPES);
    normalise(shares.updates, TS_ARITHMETICS + 1);
    return shares;
}
