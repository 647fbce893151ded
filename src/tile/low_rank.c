#include "tile/low_rank.h"

#include <math.h>

#include "tile/blas.h"
#include "tile/routines.h"

static ts_block block_in(void *room, int64_t rows, int64_t columns, ts_dtype dtype)
{
    return (ts_block){room, rows, columns, ts_round_up(rows, 2 * (int64_t)TS_THIN), dtype};
}

static ts_dtype type_for(ts_arithmetic arithmetic)
{
    return arithmetic == TS_IN_F64 ? TS_F64 : TS_F32;
}

/* Thin products are slow one by one, so their factors wait side by side for one deep product. */
typedef struct pending_sum {
    ts_block total, x, y;
    int64_t depth;
    bool started;
} pending_sum;

static void subtract_product(pending_sum *sum, ts_part part, const ts_block *x, const ts_block *y)
{
    ts_gemm_part(part, TS_PLAIN, TS_TRANSPOSE, -1, x, y, sum->started, &sum->total);
    sum->started = true;
}

static void flush(pending_sum *sum, ts_part part)
{
    const ts_block x = ts_block_columns(&sum->x, 0, sum->depth),
                   y = ts_block_columns(&sum->y, 0, sum->depth);
    if (sum->depth) subtract_product(sum, part, &x, &y);
    sum->depth = 0;
}

/* A B^T as U_a (B V_a)^T, where A has the lower rank. If B has factors, `core` is V_b^T V_a. */
static void split_product(const ts_tile *a, const ts_tile *b, const ts_block *core,
                          const ts_block *x, const ts_block *y)
{
    const ts_block u = ts_left_factor(a), v = ts_right_factor(a), other = ts_left_factor(b);
    ts_block_copy(TS_PLAIN, &u, x);
    ts_gemm(TS_PLAIN, TS_PLAIN, 1, b->factored ? &other : &b->block, b->factored ? core : &v, 0, y);
}

static void add_update(pending_sum sums[2], void *room, const ts_tile *a, const ts_tile *b,
                       ts_tile *c)
{
    ts_arithmetic arithmetic = ts_choose_arithmetic(a, b, c, TS_IN_F32);
    const bool swapped = !a->factored || (b->factored && b->rank < a->rank);
    const ts_tile *narrow = swapped ? b : a, *wide = swapped ? a : b;
    const ts_block core = block_in(room, wide->rank, narrow->rank, type_for(arithmetic));
    if (arithmetic != TS_SKIPPED && wide->factored) {
        const ts_block v_wide = ts_right_factor(wide), v_narrow = ts_right_factor(narrow);
        ts_gemm(TS_TRANSPOSE, TS_PLAIN, 1, &v_wide, &v_narrow, 0, &core);
        if (ts_is_negligible(a->weight * b->weight * sqrt(ts_block_squares(&core)), c))
            arithmetic = TS_SKIPPED;
    }
    c->updates[arithmetic]++;
    if (arithmetic == TS_SKIPPED) return;
    pending_sum *sum = &sums[arithmetic != TS_IN_F64];
    const ts_part part = c->on_diagonal ? TS_LOWER : TS_WHOLE;
    if (!narrow->factored) {
        subtract_product(sum, part, &a->block, &b->block);
        return;
    }
    if (sum->depth + narrow->rank > sum->x.columns) flush(sum, part);
    const ts_block x = ts_block_columns(&sum->x, sum->depth, narrow->rank),
                   y = ts_block_columns(&sum->y, sum->depth, narrow->rank);
    split_product(narrow, wide, &core, swapped ? &y : &x, swapped ? &x : &y);
    sum->depth += narrow->rank;
}

ts_status ts_tile_assemble(const ts_task *task, ts_worker *worker, ts_error *err)
{
    ts_tile *c = ts_task_data(task, 0);
    const int64_t rows = c->block.rows, columns = c->block.columns;
    /* Only the last row and column of tiles are smaller than the operands are deep. */
    const int64_t order =
        task->use_count > 1 ? ((ts_tile *)ts_task_data(task, 1))->block.columns : columns;
    const int64_t size = ts_round_up(order, 2 * (int64_t)TS_THIN) * (order + 2 * (int64_t)TS_THIN);
    double *room = ts_scratch(worker, (size_t)(7 * size) * sizeof *room, err);
    if (!room) return TS_NO_MEMORY;
    pending_sum sums[2];
    for (int i = 0; i < 2; i++) {
        const ts_dtype dtype = i ? TS_F32 : TS_F64;
        double *own = room + 3 * size * i;
        sums[i] = (pending_sum){
            block_in(own, rows, columns, dtype), block_in(own + size, rows, order, dtype),
            block_in(own + 2 * size, columns, order, dtype), 0, dtype == TS_F64};
    }
    const ts_source *source = task->context;
    source->fill(source, task->row, task->column, &sums[0].total);
    const int step = c->on_diagonal ? 1 : 2;
    if (c->on_diagonal) ts_block_set(TS_WHOLE, 0, 0, &sums[1].total);
    for (int use = 1; use < task->use_count; use += step)
        add_update(sums, room + 6 * size, ts_task_data(task, use),
                   ts_task_data(task, use + step - 1), c);
    for (int i = 0; i < 2; i++) flush(&sums[i], c->on_diagonal ? TS_LOWER : TS_WHOLE);
    if (sums[1].started) ts_block_add(1, &sums[1].total, &sums[0].total);
    return ts_compress(c, &sums[0].total, room + size, err);
}

void ts_low_rank_solve(const ts_tile *l, ts_tile *b)
{
    const ts_block v = ts_right_factor(b);
    if (b->rank) ts_trsm((ts_triangle){0}, 1, &l->block, &v);
    double squares[TS_COLUMN_GROUPS] = {0};
    for (int64_t first = 0; b->rank && first < v.rows; first += TS_THIN) {
        const ts_block part = ts_block_part(&v, first, 0, ts_min(TS_THIN, v.rows - first), b->rank);
        squares[ts_column_group(first, v.rows)] += ts_block_squares(&part);
    }
    ts_set_reach(b, squares);
}

ts_status ts_low_rank_update(ts_worker *worker, const ts_tile *a, const ts_tile *b,
                             const ts_tile *c, ts_arithmetic arithmetic, ts_error *err)
{
    const int64_t rows = c->block.rows, leading = ts_round_up(rows, 2 * (int64_t)TS_THIN);
    double *room =
        ts_scratch(worker, (size_t)(leading * (b->rank + c->block.columns)) * sizeof *room, err);
    if (!room) return TS_NO_MEMORY;
    const ts_block u = ts_left_factor(b), v = ts_right_factor(b);
    const ts_block av = block_in(room, rows, b->rank, type_for(arithmetic));
    const bool in_place = ts_dtype_size(c->block.dtype) > 2;
    const ts_block sum =
        in_place ? c->block : block_in(room + leading * b->rank, rows, c->block.columns, TS_F32);
    ts_gemm(TS_PLAIN, TS_PLAIN, 1, &a->block, &v, 0, &av);
    if (!in_place) ts_block_copy(TS_PLAIN, &c->block, &sum);
    ts_gemm(TS_PLAIN, TS_TRANSPOSE, -1, &av, &u, 1, &sum);
    if (!in_place) ts_block_copy(TS_PLAIN, &sum, &c->block);
    return TS_OK;
}
