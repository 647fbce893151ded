#include "linalg/lu.h"

#include <stdlib.h>

#include "base/memory.h"
#include "tile/device_tasks.h"

enum { USES_ON_STACK = 64 };

int64_t ts_lu_order(int64_t n)
{
    return n < 400 ? 64 : n < 1500 ? 96 : n < 3000 ? 192 : 288;
}

/* One step's pivots. */
typedef struct pivot_run {
    ts_handle handle;
    int64_t *rows, count;
} pivot_run;

static ts_region pivot_region(const ts_handle *handle)
{
    const pivot_run *run = (const pivot_run *)handle;
    const int64_t bytes = run->count * (int64_t)sizeof *run->rows;
    return (ts_region){run->rows, bytes, 1, bytes};
}

static void relocate_pivots(ts_handle *handle, void *data, int64_t pitch)
{
    (void)pitch;
    ((pivot_run *)handle)->rows = data;
}

static const ts_handle_kind pivot_kind = {
    .description_bytes = sizeof(pivot_run), .region = pivot_region, .relocate = relocate_pivots};

/* Copies the task's first `count` tiles into the block that stacks them, or back. */
static void restack(const ts_task *task, int count, const ts_block *column, bool back)
{
    for (int64_t i = 0, row = 0; i < count; row += ts_task_block(task, (int)i++)->rows) {
        const ts_block *tile = ts_task_block(task, (int)i);
        const ts_block part = ts_block_part(column, row, 0, tile->rows, tile->columns);
        if (part.data != tile->data)
            ts_block_copy(TS_PLAIN, back ? &part : tile, back ? tile : &part);
    }
}

/* Those tiles as one block: where they lie if they are adjacent, else in the worker's scratch. */
static ts_status stack(const ts_task *task, int count, ts_worker *worker, ts_block *column,
                       ts_error *err)
{
    *column = *ts_task_block(task, 0);
    bool adjacent = true;
    for (int i = 1; i < count; column->rows += ts_task_block(task, i++)->rows)
        adjacent &= ts_task_block(task, i)->data == ts_block_at(column, column->rows, 0) &&
                    ts_task_block(task, i)->leading == column->leading;
    if (adjacent) return TS_OK;
    column->leading = ts_round_up(column->rows, 16) | 16;
    column->data = ts_scratch(
        worker, (size_t)(column->leading * column->columns) * ts_dtype_size(column->dtype), err);
    if (!column->data) return TS_NO_MEMORY;
    restack(task, count, column, false);
    return TS_OK;
}

/* A column's tiles from the task's row down, then the pivots. */
static ts_status factor_panel(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const int tiles = task->use_count - 1;
    const pivot_run *run = ts_task_data(task, tiles);
    ts_block panel;
    if (stack(task, tiles, worker, &panel, err)) return TS_NO_MEMORY;
    ts_getrf(&panel, run->rows);
    for (int64_t i = 0; i < run->count; i++) run->rows[i] += task->row;
    restack(task, tiles, &panel, true);
    return TS_OK;
}

/* A column's tiles from the task's row down. With pivots after them, only their swaps are made;
 * else all from that row on. */
static ts_status swap_rows(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_row_swaps *swaps = task->context;
    const pivot_run *run = ts_task_data(task, task->use_count - 1);
    const bool one_step = run->handle.kind == &pivot_kind;
    const int tiles = task->use_count - one_step;
    ts_block column;
    if (stack(task, tiles, worker, &column, err)) return TS_NO_MEMORY;
    const ts_block from_top =
        ts_block_part(&column, -task->row, 0, task->row + column.rows, column.columns);
    ts_swap_rows(&from_top, swaps->pivots, task->row,
                 one_step ? task->row + run->count : swaps->count);
    restack(task, tiles, &column, true);
    return TS_OK;
}

static int by_tile(const void *a, const void *b)
{
    return ((const ts_row_move *)a)->tile - ((const ts_row_move *)b)->tile;
}

/* A row that leaves the first tile was there at the start, since one that arrives stays. `holds`
 * says which row is where, counting from the task's row. */
static int64_t list_moves(const int64_t *pivots, int64_t first, int64_t count, int64_t order,
                          int64_t rows, int64_t *holds, ts_row_move *moves)
{
    for (int64_t i = 0; i < rows; i++) holds[i] = i;
    const ts_block column = {holds - first, first + rows, 1, first + rows, TS_F64};
    ts_swap_rows(&column, pivots, first, first + count);
    const int64_t top = ts_min(order, rows);
    for (int64_t i = 0; i < top; i++)
        moves[i] = (ts_row_move){(int32_t)(holds[i] / order), (int32_t)i,
                                 (int32_t)(holds[i] % order), (int32_t)holds[holds[i]]};
    qsort(moves, (size_t)top, sizeof *moves, by_tile);
    return top;
}

/* The pivots are only ever written on the host. */
static ts_status queue_swaps(ts_batch *batch, ts_error *err)
{
    const ts_task *task = batch->tasks[0];
    const ts_row_swaps *swaps = task->context;
    const pivot_run *run = ts_task_data(task, task->use_count - 1);
    const int64_t order = ts_task_block(task, 0)->rows, rows = order * (task->use_count - 1);
    int64_t *holds = ts_allocate(rows + 2 * order, sizeof *holds, "the pivots", err);
    if (!holds) return TS_NO_MEMORY;
    ts_row_move *moves = (ts_row_move *)(holds + rows);
    ts_queue_row_moves(batch, moves,
                       list_moves(swaps->pivots, task->row, run->count, order, rows, holds, moves));
    free(holds);
    return batch->status;
}

static int64_t swap_workspace(const ts_task *task, int64_t variant, int count)
{
    (void)variant, (void)count;
    return ts_row_moves_workspace(task);
}

static const ts_device_body swap_on_device = {queue_swaps, .workspace = swap_workspace};

static ts_status lack_memory(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)task, (void)worker;
    return TS_FAIL(err, TS_NO_MEMORY, "there is no memory left for a column of tiles");
}

/* The task on column j's tiles from row k down, and then on `pivots`, if that has a handle. */
static void submit_on_column(ts_graph *graph, ts_task task, const ts_matrix *a, int64_t k,
                             int64_t j, ts_use pivots)
{
    ts_use few[USES_ON_STACK];
    const int64_t tiles = a->tile_rows - k;
    ts_use *uses = tiles < USES_ON_STACK ? few : malloc((size_t)(tiles + 1) * sizeof *uses);
    if (!uses) {
        ts_issue(graph, &(ts_task){.body = lack_memory});
        return;
    }
    for (int64_t i = 0; i < tiles; i++) uses[i] = ts_modify(a, k + i, j);
    uses[tiles] = pivots;
    task.row = k * a->order;
    task.uses = uses;
    task.use_count = (int)tiles + (pivots.handle != NULL);
    ts_issue(graph, &task);
    if (uses != few) free(uses);
}

void ts_submit_swaps(ts_graph *graph, const ts_row_swaps *swaps, const ts_matrix *x)
{
    for (int64_t j = 0; swaps->count && j < x->tile_columns; j++)
        submit_on_column(graph, (ts_task){swap_rows, INT32_MIN, swaps, .kind = "swap"}, x, 0, j,
                         (ts_use){0});
}

typedef struct elimination {
    const ts_matrix *a;
    ts_row_swaps swaps;
    pivot_run *runs;
    int64_t steps;
} elimination;

static void submit_step(ts_graph *graph, const elimination *e, int64_t k)
{
    static const ts_triangular_plan by_l = {{.unit = true}, true};
    static const ts_gemm_plan update = {.alpha = -1, .beta = 1};
    const ts_matrix *a = e->a;
    const int64_t urgent = ts_step_priority(a, k, k) - 1;
    ts_use pivots = {&e->runs[k].handle, TS_WRITE, .home = ts_tile_home(a, k, k)};
    submit_on_column(graph, (ts_task){factor_panel, urgent, .kind = "panel"}, a, k, k, pivots);
    if (graph) ts_submit_broadcast(graph, pivots, urgent);
    pivots = (ts_use){pivots.handle, .access = TS_READ};
    for (int64_t j = k + 1; j < a->tile_columns; j++) {
        const int64_t priority = ts_step_priority(a, k, j);
        submit_on_column(
            graph,
            (ts_task){swap_rows, priority, &e->swaps, .kind = "swap", .on_device = &swap_on_device},
            a, k, j, pivots);
        ts_submit_triangular(graph, &by_l, ts_read(a, k, k), ts_modify(a, k, j), priority);
        for (int64_t i = k + 1; i < a->tile_rows; i++)
            ts_submit_gemm(graph, &update, ts_read(a, i, k), ts_read(a, k, j), ts_modify(a, i, j),
                           priority, 0);
    }
}

static void elimination_loop(ts_graph *graph, void *context)
{
    const elimination *e = context;
    for (int64_t k = 0; k < e->steps; k++)
        ts_expect(graph, (double)(e->a->tile_rows - k + 1) * (double)(e->a->tile_columns - k));
    for (int64_t k = 0; k < e->steps && !ts_stopped(graph); k++) submit_step(graph, e, k);
}

/* Each column of L takes all the later swaps in one visit. */
static void reorder_loop(ts_graph *graph, void *context)
{
    const elimination *e = context;
    for (int64_t j = 0; j + 1 < e->steps; j++)
        submit_on_column(graph, (ts_task){swap_rows, j, &e->swaps, .kind = "swap"}, e->a, j + 1, j,
                         (ts_use){0});
}

ts_status ts_lu(const ts_matrix *a, int64_t *pivots, const ts_tiling *tiling, ts_error *err)
{
    pivot_run one;
    const int64_t count = ts_min(a->rows, a->columns);
    elimination e = {a, {pivots, count}, &one, ts_min(a->tile_rows, a->tile_columns)};
    if (e.steps > 1) e.runs = ts_allocate(e.steps, sizeof one, "the pivots", err);
    ts_status status = ts_dense_agree(tiling, e.runs ? TS_OK : TS_NO_MEMORY, err);
    for (int64_t k = 0; !status && e.runs && k < e.steps; k++)
        e.runs[k] = (pivot_run){
            {.kind = &pivot_kind}, pivots + k * a->order, ts_min(a->order, count - k * a->order)};
    if (!status) status = ts_dense_work(tiling, "factorization", elimination_loop, &e, err);
    if (!status && e.steps > 1) status = ts_dense_run(tiling, reorder_loop, &e, err);
    if (e.runs != &one) free(e.runs);
    return status;
}
