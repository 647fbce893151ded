#include "tile/matrix.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "comm/comm.h"
#include "task/device.h"
#include "tile/kernels.h"
#include "tile/walk.h"

/* On a GPU an update must outlast its own memory traffic even in f16, and the diagonal tiles, which
 * are factored one after another, must be few. */
int64_t ts_device_tile_order(const ts_device *device, int64_t n)
{
    enum { TILES_THAT_FIT = 16, SMALLEST = 24 };
    const ts_device_facts *facts = device ? ts_device_facts_of(device) : NULL;
    int64_t order = n < 1200 ? 96 : n < 6000 ? 192 : TS_LARGEST_DEFAULT_ORDER;
    if (facts && !facts->is_cpu)
        order = TS_LARGEST_DEFAULT_ORDER * (n < 4000 ? 1 : n < 20000 ? 2 : 4);
    while (facts && order > SMALLEST &&
           (uint64_t)(TILES_THAT_FIT * order * order) * sizeof(double) > facts->memory)
        order /= 2;
    return order;
}

int64_t ts_default_tile_order(int64_t n)
{
    return ts_device_tile_order(ts_default_device(), n);
}

static int64_t stored_numbers(const ts_tile *tile)
{
    const ts_block *block = &tile->block;
    return tile->factored ? (block->rows + block->columns) * tile->rank
                          : block->rows * block->columns;
}

static ts_region tile_region(const ts_handle *handle)
{
    const ts_block *block = &((const ts_tile *)handle)->block;
    const int64_t size = (int64_t)ts_dtype_size(block->dtype);
    if (((const ts_tile *)handle)->factored) {
        const int64_t bytes = stored_numbers((const ts_tile *)handle) * size;
        return (ts_region){block->data, bytes, 1, bytes};
    }
    return (ts_region){block->data, block->rows * size, block->columns, block->leading * size};
}

static void relocate_tile(ts_handle *handle, void *data, int64_t pitch)
{
    ts_block *block = &((ts_tile *)handle)->block;
    block->data = data;
    block->leading = pitch / (int64_t)ts_dtype_size(block->dtype);
}

static bool narrow_tile(ts_handle *copy, void *bytes)
{
    ts_block *block = &((ts_tile *)copy)->block;
    if (block->dtype != TS_F64 || ((ts_tile *)copy)->factored) return false;
    const ts_block narrow = {bytes, block->rows, block->columns, block->rows, TS_F32};
    ts_kernels()->convert(block, &narrow);
    *block = narrow;
    return true;
}

const ts_handle_kind ts_tile_kind = {.description_bytes = sizeof(ts_tile),
                                     .region = tile_region,
                                     .relocate = relocate_tile,
                                     .narrow = narrow_tile};

static ts_matrix outline(int64_t rows, int64_t columns, int64_t order, bool lower)
{
    return (ts_matrix){.rows = rows,
                       .columns = columns,
                       .order = order,
                       .tile_rows = (rows + order - 1) / order,
                       .tile_columns = (columns + order - 1) / order,
                       .lower = lower,
                       .grid = {1, 1},
                       .lookahead = 1};
}

static ts_status describe_tiles(ts_matrix *a, ts_error *err)
{
    const char *what = "the table of tiles";
    a->own_tile_rows = (a->tile_rows + a->grid.rows - 1) / a->grid.rows;
    const int64_t own_columns = (a->tile_columns + a->grid.columns - 1) / a->grid.columns;
    const double bytes = (double)a->own_tile_rows * (double)own_columns * sizeof *a->tiles;
    /* Aligned room would cost a small matrix more than its arithmetic. */
    a->tiles = bytes == sizeof *a->tiles ? malloc(sizeof *a->tiles) : NULL;
    if (!a->tiles &&
        (ts_memory_require(bytes, what, err) ||
         !(a->tiles = ts_allocate(a->own_tile_rows * own_columns, sizeof *a->tiles, what, err))))
        return TS_NO_MEMORY;
    for (ts_walk w = ts_tiles(a); ts_next(&w);)
        *w.tile = (ts_tile){.handle.kind = &ts_tile_kind,
                            .block = {.rows = ts_min(a->order, a->rows - w.i * a->order),
                                      .columns = ts_min(a->order, a->columns - w.j * a->order)},
                            .on_diagonal = a->lower && w.i == w.j,
                            .weight = 1};
    return TS_OK;
}

ts_status ts_matrix_init(ts_matrix *a, int64_t rows, int64_t columns, int64_t order, bool lower,
                         ts_error *err)
{
    *a = outline(rows, columns, order, lower);
    return describe_tiles(a, err);
}

/* A rank receives a share of each row and column of tiles that it has a part of. Of two grids that
 * are alike in that, the taller shares out each panel. */
ts_rank_grid ts_default_grid(int64_t m, int64_t n)
{
    const int ranks = ts_rank_count();
    ts_rank_grid best = {1, ranks};
    for (int rows = 2; rows <= ranks; rows++) {
        const int columns = ranks / rows;
        if (rows * columns == ranks && m * columns + n * rows <= m * best.columns + n * best.rows)
            best = (ts_rank_grid){rows, columns};
    }
    return best;
}

static ts_status spread(ts_matrix *a, const ts_distribution *how, ts_error *err)
{
    const ts_rank_grid grid =
        how && how->grid.rows ? how->grid : ts_default_grid(a->rows, a->columns);
    if (grid.rows < 1 || (int64_t)grid.rows * grid.columns != ts_rank_count())
        return TS_FAIL(err, TS_INVALID, "a grid of %d by %d does not fit the job's %d rank%s",
                       grid.rows, grid.columns, ts_rank_count(), ts_rank_count() == 1 ? "" : "s");
    a->grid = grid;
    a->my_row = ts_rank() / grid.columns;
    a->my_column = ts_rank() % grid.columns;
    if (how && how->lookahead) a->lookahead = how->lookahead - 1;
    a->f32_diagonals =
        ts_allocate_zeroed(a->tile_rows + a->tile_columns, sizeof(bool), "the matrix", err);
    return ts_agree(a->f32_diagonals ? describe_tiles(a, err) : TS_NO_MEMORY, err);
}

ts_status ts_matrix_init_on_ranks(ts_matrix *a, int64_t rows, int64_t columns, int64_t order,
                                  bool lower, const ts_distribution *how, ts_error *err)
{
    *a = outline(rows, columns, order, lower);
    return spread(a, how, err);
}

ts_status ts_band_init_on_ranks(ts_matrix *a, int64_t n, int64_t order, int64_t band,
                                const ts_distribution *how, ts_error *err)
{
    *a = outline(n, n, order, true);
    a->band = band;
    return spread(a, how, err);
}

/* Columns of a large tile start on cache lines. */
static int64_t lay_out(ts_block *block)
{
    const int64_t size = (int64_t)ts_dtype_size(block->dtype);
    block->leading = block->rows < 32 ? block->rows : ts_round_up(block->rows, TS_ALIGNMENT / size);
    return ts_round_up(block->leading * block->columns * size, TS_ALIGNMENT);
}

static void empty_tiles(const ts_matrix *a)
{
    for (ts_walk w = ts_tiles(a); ts_next(&w);) {
        ts_handle_forget(&w.tile->handle);
        if (a->low_rank) free(w.tile->block.data);
        w.tile->block.data = NULL;
        memset(w.tile->updates, 0, sizeof w.tile->updates);
        w.tile->knows_pivots = w.tile->factored = false;
    }
}

ts_status ts_matrix_place(ts_matrix *a, const char *what, ts_error *err)
{
    empty_tiles(a);
    if (a->low_rank) return TS_OK;
    int64_t bytes = 0;
    for (ts_walk w = ts_tiles(a); ts_next(&w);) bytes += lay_out(&w.tile->block);
    ts_status status = TS_OK;
    if (!a->storage.storage || a->storage.shape[0] < bytes) {
        ts_array_release(&a->storage);
        if (!(status = ts_memory_require((double)bytes, what, err)))
            status = ts_array_new(TS_U8, 1, &bytes, &a->storage, err);
    }
    if (ts_is_spread(a)) status = ts_agree(status, err);
    if (status) return status;
    char *room = ts_array_acquire(&a->storage, TS_WRITE);
    for (ts_walk w = ts_tiles(a); ts_next(&w);) {
        w.tile->block.data = room;
        room += lay_out(&w.tile->block);
    }
    return TS_OK;
}

void ts_matrix_release(ts_matrix *a)
{
    if (a->tiles) empty_tiles(a);
    free(a->tiles);
    ts_array_release(&a->mirror);
    free(a->f32_diagonals);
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
            ts_tile *tile = a->lower && tile_i < tile_j ? NULL : ts_tile_at(a, tile_i, tile_j);
            ts_error lost;
            if (!tile || ts_handle_to_host(&tile->handle, TS_READ, &lost)) {
                for (int64_t c = 0; c < columns; c++) /* ones make a NaN */
                    memset(ts_block_at(&to, 0, c), tile ? 0xff : 0, (size_t)rows * sizeof(double));
                continue;
            }
            const ts_block from = ts_block_part(&tile->block, top, left, rows, columns);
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
        const ts_dtype dtype = w.tile->block.dtype;
        shares.storage[ts_real_dtype(dtype)] += (double)stored_numbers(w.tile);
        shares.stored += (double)stored_numbers(w.tile);
        shares.entries += entries;
        for (int kind = 0; kind < TS_UPDATE_KINDS; kind++)
            shares.updates[kind] +=
                entries * (double)w.tile->updates[kind] / (w.tile->on_diagonal ? 2 : 1);
    }
    if (ts_is_spread(a)) ts_allreduce(&shares, sizeof shares / sizeof(double), TS_F64, TS_BY_SUM);
    normalise(shares.storage, TS_FLOAT_TYPES);
    normalise(shares.updates, TS_UPDATE_KINDS);
    return shares;
}
