#include "tile/thin.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "comm/comm.h"
#include "tile/device.h"
#include "tile/kernels.h"
#include "tile/low_rank.h"
#include "tile/routines.h"
#include "tile/tasks.h"

static ts_region part_region(const ts_handle *handle)
{
    const ts_thin_part *part = (const ts_thin_part *)handle;
    const int64_t size = sizeof *part->data;
    return (ts_region){part->data, part->rows * TS_THIN * size, part->groups,
                       part->group_stride * size};
}

static void relocate_part(ts_handle *handle, void *data, int64_t pitch)
{
    ts_thin_part *part = (ts_thin_part *)handle;
    part->data = data;
    part->group_stride = pitch / (int64_t)sizeof *part->data;
}

static const ts_handle_kind PART = {
    .description_bytes = sizeof(ts_thin_part), .region = part_region, .relocate = relocate_part};

ts_status ts_thin_init(ts_thin *x, int64_t rows, int64_t columns, int64_t order, ts_error *err)
{
    const char *what = "the right-hand sides";
    *x = (ts_thin){rows, ts_round_up(columns, TS_THIN), order, (rows + order - 1) / order, NULL,
                   NULL};
    if (!(x->data = ts_allocate_zeroed(rows * x->columns, sizeof *x->data, what, err)) ||
        !(x->parts = ts_allocate(x->part_count, sizeof *x->parts, what, err)))
        return TS_NO_MEMORY;
    for (int64_t i = 0; i < x->part_count; i++)
        x->parts[i] = (ts_thin_part){.handle.kind = &PART,
                                     .data = ts_thin_at(x, i * order, 0),
                                     .rows = ts_min(order, rows - i * order),
                                     .groups = x->columns / TS_THIN,
                                     .group_stride = rows * TS_THIN};
    return TS_OK;
}

void ts_thin_release(ts_thin *x)
{
    free(x->data);
    free(x->parts);
    *x = (ts_thin){0};
}

void ts_thin_load(const ts_thin *x, const double *array, int64_t columns)
{
    memset(x->data, 0, (size_t)(x->rows * x->columns) * sizeof *x->data);
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < x->rows; i++) *ts_thin_at(x, i, j) = array[i + j * x->rows];
}

void ts_thin_copy(const ts_thin *y, const ts_thin *x)
{
    memcpy(y->data, x->data, (size_t)(y->rows * y->columns) * sizeof *y->data);
}

void ts_thin_subtract(const ts_thin *y, const ts_thin *x)
{
    for (int64_t i = 0; i < y->rows * y->columns; i++) y->data[i] -= x->data[i];
}

/* The strip is a tile's columns from `first` on. */
static void add_strip(const ts_block *strip, int64_t first, ts_thin_operation operation,
                      const ts_thin_part *x, const ts_thin_part *y)
{
    const double *from = x->data + (operation.transpose ? 0 : first * TS_THIN);
    double *to = y->data + (operation.transpose ? first * TS_THIN : 0);
    for (int64_t group = 0; group < x->groups; group++)
        ts_kernels()->thin_product(strip, operation.transpose, operation.sign,
                                   from + group * x->group_stride, to + group * y->group_stride);
}

/* Y <- Y + sign U (V^T X), or the same with U and V exchanged. */
static ts_status factored_product(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_tile *a = ts_task_data(task, 0);
    const ts_thin_operation *operation = task->context;
    const ts_thin_part *x = ts_task_data(task, 1), *y = ts_task_data(task, 2);
    if (a->rank == 0) return TS_OK;
    const ts_block room =
        ts_scratch_block(worker, x->rows + y->rows + TS_THIN * (2 + x->groups), a->rank, err);
    if (!room.data) return TS_NO_MEMORY;
    const ts_thin_part middle = {
        .data = ts_block_at(&room, 0, 0), .groups = x->groups, .group_stride = a->rank * TS_THIN};
    double *widened =
        memset(middle.data, 0, (size_t)(x->groups * middle.group_stride) * sizeof(double));
    widened += x->groups * middle.group_stride;
    for (int last = 0; last < 2; last++) {
        const ts_block factor =
            last != operation->transpose ? ts_left_factor(a) : ts_right_factor(a);
        const ts_block wide = {widened, factor.rows, a->rank, ts_round_up(factor.rows, TS_THIN),
                               TS_F64};
        ts_kernels()->convert(&factor, &wide);
        add_strip(&wide, 0, (ts_thin_operation){!last, last ? operation->sign : 1},
                  last ? &middle : x, last ? y : &middle);
    }
    return TS_OK;
}

ts_status ts_thin_product(const ts_task *task, ts_worker *worker, ts_error *err)
{
    if (((const ts_tile *)ts_task_data(task, 0))->factored)
        return factored_product(task, worker, err);
    const ts_block *a = ts_task_block(task, 0);
    const ts_thin_part *x = ts_task_data(task, 1);
    /* One group wants the strip in the first cache; many want fewer passes over themselves. */
    const int64_t width = x->groups == 1 ? TS_THIN : 12 * TS_THIN;
    for (int64_t j = 0; j < a->columns; j += width) {
        const ts_block part = ts_block_part(a, 0, j, a->rows, ts_min(width, a->columns - j));
        const ts_block strip = ts_widen(worker, &part, err);
        if (!strip.data) return TS_NO_MEMORY;
        add_strip(&strip, j, *(const ts_thin_operation *)task->context, x, ts_task_data(task, 2));
    }
    return TS_OK;
}

ts_status ts_thin_solve(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_thin_operation *operation = task->context;
    const ts_thin_part *x = ts_task_data(task, 1);
    const ts_block l = ts_widen(worker, ts_task_block(task, 0), err);
    if (!l.data) return TS_NO_MEMORY;
    for (int64_t group = 0; group < x->groups; group++)
        ts_kernels()->thin_solve(&l, operation->transpose, x->data + group * x->group_stride);
    return TS_OK;
}

/* X_j, Y_i; and for a tile that also stands for its mirror image, X_i, Y_j. */
static ts_status source_product(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_source *source = task->context;
    const ts_thin_part *x = ts_task_data(task, 0), *y = ts_task_data(task, 1);
    ts_block strip = ts_scratch_block(worker, y->rows, TS_THIN, err);
    if (!strip.data) return TS_NO_MEMORY;
    for (int64_t j = 0; j < x->rows; j += TS_THIN) {
        strip.columns = ts_min(TS_THIN, x->rows - j);
        source->fill(source, task->row, task->column + j, &strip);
        add_strip(&strip, j, (ts_thin_operation){false, 1}, x, y);
        if (task->use_count == 4)
            add_strip(&strip, j, (ts_thin_operation){true, 1}, ts_task_data(task, 2),
                      ts_task_data(task, 3));
    }
    return TS_OK;
}

static void submit_source_tile(ts_graph *graph, const ts_source *a, bool mirrored, const ts_thin *x,
                               const ts_thin *y, int64_t i, int64_t j)
{
    ts_use uses[4] = {ts_thin_use(x, j, TS_READ), ts_thin_use(y, i, TS_READ_WRITE)};
    if (mirrored) {
        uses[2] = ts_thin_use(x, i, TS_READ);
        uses[3] = ts_thin_use(y, j, TS_READ_WRITE);
    }
    ts_submit(graph,
              (ts_task){source_product, .context = a, .row = i * y->order, .column = j * x->order,
                        .use_count = mirrored ? 4 : 2, uses, .kind = "generate and multiply",
                        .on_device = a->on_device ? &ts_device_source_product : NULL});
}

void ts_submit_source_product(ts_graph *graph, const ts_source *a, const ts_matrix *like,
                              const ts_thin *x, const ts_thin *y)
{
    const bool symmetric = like->lower;
    const double parts = (double)x->part_count;
    ts_graph_expect(graph, (double)y->part_count * (symmetric ? (parts + 1) / 2 : parts));
    /* In a round, part j meets part (round - j) mod the count, so no two tasks share a part. */
    for (int64_t round = 0; round < y->part_count; round++) {
        for (int64_t j = 0; j < x->part_count; j++) {
            const int64_t i = (round + y->part_count - j % y->part_count) % y->part_count;
            if ((!symmetric || (i >= j && i < ts_band_end(like, j))) && ts_tile_at(like, i, j))
                submit_source_tile(graph, a, symmetric && i > j, x, y, i, j);
        }
    }
}

void ts_thin_sum_over_ranks(const ts_matrix *a, const ts_thin *y)
{
    if (ts_is_spread(a)) ts_allreduce(y->data, y->rows * y->columns, TS_F64, TS_BY_SUM);
}

ts_status ts_thin_accumulate(ts_graph *graph, ts_graph_loop *loop, void *context,
                             const ts_matrix *a, const ts_thin *y, ts_error *err)
{
    if (ts_is_spread(a) && ts_rank() > 0) ts_thin_load(y, NULL, 0);
    const ts_status status = ts_graph_run(graph, loop, context, err);
    if (!status) ts_thin_sum_over_ranks(a, y);
    return status;
}
