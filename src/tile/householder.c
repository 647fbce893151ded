#include "tile/householder.h"

#include <string.h>

/* Copies between a tile and the rows of the stack from `row` on, and returns the next row. */
static int64_t exchange(const ts_block *tile, bool across, const ts_block *stack, int64_t row,
                        bool into_stack)
{
    const int64_t rows = across ? tile->columns : tile->rows;
    const ts_block part = ts_block_part(stack, row, 0, rows, stack->columns);
    ts_block_copy(across ? TS_ADJOINT : TS_PLAIN, into_stack ? tile : &part,
                  into_stack ? &part : tile);
    return row + rows;
}

static ts_block corner(const ts_block *tile, bool across, int64_t rows, int64_t columns)
{
    return ts_block_part(tile, 0, 0, across ? columns : rows, across ? rows : columns);
}

/* The tiles are factored in one stack, in which a triangle's zeros stay exactly zero. */
ts_status ts_factor_panel(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const bool across = task->row & TS_ACROSS, has_head = task->row & TS_HAS_HEAD;
    const int tiles = task->use_count - 1 - has_head;
    const ts_block *pivot = ts_task_block(task, 0), *t = ts_task_block(task, tiles);
    const int64_t width = t->columns, pivot_rows = across ? pivot->columns : pivot->rows;
    const int64_t top_rows = task->row & TS_TRIANGULAR ? width : pivot_rows;
    int64_t rows = top_rows;
    for (int i = 1; i < tiles; i++)
        rows += across ? ts_task_block(task, i)->columns : ts_task_block(task, i)->rows;

    ts_block stack = ts_padded_block(rows, width, t->dtype);
    ts_block r = ts_padded_block(width, width, t->dtype);
    stack.data = ts_scratch(worker, ts_block_bytes(&stack) + 3 * ts_block_bytes(&r), err);
    if (!stack.data) return TS_NO_MEMORY;
    r.data = memset(ts_block_at(&stack, 0, width), 0, ts_block_bytes(&r));
    ts_block_set(TS_WHOLE, 0, 0, t);

    const ts_block top = corner(pivot, across, top_rows, width);
    int64_t row = exchange(&top, across, &stack, 0, true);
    for (int i = 1; i < tiles; i++)
        row = exchange(ts_task_block(task, i), across, &stack, row, true);
    ts_reflect_kernels_for(t->dtype)->factor(&stack, &r, t, ts_block_at(&r, 0, width));
    row = top_rows;
    for (int i = 1; i < tiles; i++)
        row = exchange(ts_task_block(task, i), across, &stack, row, false);

    const ts_block triangle = corner(pivot, across, ts_min(top_rows, width), width);
    if (top_rows > width) ts_block_set(TS_WHOLE, 0, 0, pivot);
    exchange(&triangle, across, &r, 0, false);
    if (!has_head) return TS_OK;
    const ts_block *head = ts_task_block(task, tiles + 1);
    const ts_block head_top = corner(head, across, top_rows, width);
    if (top_rows < head->rows) ts_block_set(TS_WHOLE, 0, 0, head);
    exchange(&head_top, across, &stack, 0, false);
    return TS_OK;
}

/* C <- C - V op(T) (V^H C), or C - (C V) op(T) V^H. The second pass runs backwards, since the last
 * tiles are still in the cache. */
static void apply_panel(ts_products *p, const ts_task *task)
{
    const bool across = task->row & TS_ACROSS, right = task->row & TS_FROM_RIGHT;
    const int tiles = (int)task->column, first = !(task->row & TS_HAS_HEAD), v = tiles + 1 - first;
    const ts_factor t = {tiles, task->row & TS_BY_ADJOINT};
    const ts_factor w = {.use = TS_FIRST_SCRATCH}, tw = {.use = TS_SECOND_SCRATCH};
    if (first) ts_transfer(p, w.use, TS_GETS, 0);
    for (int i = first; i < tiles; i++) {
        const ts_factor part = {v + i, right == across}, tile = {.use = i};
        ts_combine(p, w.use, i ? TS_GAINS : TS_GETS, right ? tile : part, right ? part : tile);
    }
    ts_combine(p, tw.use, TS_GETS, right ? w : t, right ? t : w);
    for (int i = tiles - 1; i >= first; i--) {
        const ts_factor part = {v + i, right != across};
        ts_combine(p, i, TS_LOSES, right ? tw : part, right ? part : tw);
    }
    if (first) ts_transfer(p, 0, TS_LOSES, tw.use);
}

static ts_block overlap_shape(const ts_task *task)
{
    const ts_block *c = ts_task_block(task, 0), *t = ts_task_block(task, (int)task->column);
    return task->row & TS_FROM_RIGHT ? ts_padded_block(c->rows, t->columns, c->dtype)
                                     : ts_padded_block(t->columns, c->columns, c->dtype);
}

const ts_recipe ts_apply_panel = {"reflect", apply_panel, overlap_shape, false},
                ts_apply_headless_panel = {"reflect", apply_panel, overlap_shape, true};
