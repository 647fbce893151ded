/* The tasks of a tile Cholesky factorization, on a device. */
#include <math.h>

#include "tile/device.h"
#include "tile/routines.h"

/* The part of a variant above the tiles' types. */
enum { DIAGONAL_SHIFT = 32, ARITHMETIC_SHIFT = 33 };

static ts_tile *tile_of(const ts_task *task, int use)
{
    return ts_task_data(task, use < 0 ? task->use_count + use : use);
}

static int64_t plan_real(const ts_task *task, const ts_device *device)
{
    const bool real = (int)tile_of(task, -1)->block.dtype < TS_FLOAT_TYPES;
    return real ? ts_tile_types(task, device) : TS_ON_THE_CPU;
}

static int64_t room_to_convert(const ts_tile *a, ts_dtype dtype)
{
    return a->block.dtype == dtype ? 0 : ts_blocks_bytes(a->block.rows, a->block.columns, dtype);
}

/* The results are a column for each task: LAPACK's `info`, in the room of a number, then L's
 * diagonal as it is stored. */
static ts_status queue_factor(ts_batch *batch, ts_error *err)
{
    const ts_blocks a = ts_batch_tiles(batch, 0), wide = ts_blocks_as(batch, &a, TS_F64);
    ts_blocks results = ts_blocks_new(batch, a.count, 1 + a.rows, 1, TS_F64);
    for (int t = 0; t < a.count && !batch->status; t++)
        batch->status = ts_device_potrf(batch->stream, TS_F64, a.rows, ts_blocks_at(&wide, t),
                                        ts_blocks_at(&results, t).place, err);
    ts_blocks_move(batch, 1, &wide, &a, TS_ZERO_ABOVE);
    ts_blocks diagonal = ts_blocks_part(&a, 0, 0, 1, a.rows);
    ts_blocks pivots = ts_blocks_part(&results, 1, 0, 1, a.rows);
    diagonal.leading++;
    pivots.leading = 1;
    ts_blocks_move(batch, 1, &diagonal, &pivots, 0);
    ts_batch_receive(batch, ts_blocks_at(&results, 0).place,
                     a.count * ts_blocks_bytes(1 + a.rows, 1, TS_F64));
    return batch->status;
}

static int64_t factor_workspace(const ts_task *task, int64_t variant, int count)
{
    (void)variant;
    const ts_tile *a = tile_of(task, 0);
    return count * (room_to_convert(a, TS_F64) + ts_blocks_bytes(1 + a->block.rows, 1, TS_F64));
}

static ts_status finish_factor(const ts_batch *batch, ts_error *err)
{
    for (int t = 0; t < batch->count; t++) {
        ts_tile *a = tile_of(batch->tasks[t], 0);
        const void *results =
            (const char *)batch->results + t * ts_blocks_bytes(1 + a->block.rows, 1, TS_F64);
        const int32_t info = *(const int32_t *)results;
        const double *pivots = (const double *)results + 1;
        long double sum = 0;
        for (int64_t j = 0; j < a->block.rows; j++) {
            if (j + 1 == info || !isfinite(pivots[j]))
                return ts_bad_pivot(batch->tasks[t]->row + j, err);
            sum += log(pivots[j]);
        }
        a->log_pivots = (double)sum;
        a->knows_pivots = true;
    }
    return TS_OK;
}

const ts_device_body ts_device_factor = {queue_factor, plan_real, .critical = true,
                                         factor_workspace, finish_factor};

/* Halving leaves nearly all the work to products of the whole panel. Unlike a product with L's
 * inverse, it is as stable as substitution. */
static void solve_blocks(ts_batch *batch, const ts_blocks *l, const ts_blocks *b)
{
    if (l->rows <= TS_LEAF) {
        const int64_t none = 0;
        ts_blocks_launch(batch,
                         (ts_tile_launch){TS_KERNEL_SUBSTITUTE,
                                          ts_divide_up(b->rows, TS_GROUP),
                                          1,
                                          {l, b},
                                          {TS_VALUE_ARGUMENT(b->rows), TS_VALUE_ARGUMENT(none),
                                           TS_VALUE_ARGUMENT(none)}});
        return;
    }
    const int64_t half = ts_round_up(l->rows / 2, TS_LEAF), rest = l->rows - half;
    const ts_blocks l11 = ts_blocks_part(l, 0, 0, half, half);
    const ts_blocks l21 = ts_blocks_part(l, half, 0, rest, half);
    const ts_blocks l22 = ts_blocks_part(l, half, half, rest, rest);
    const ts_blocks b1 = ts_blocks_part(b, 0, 0, b->rows, half);
    const ts_blocks b2 = ts_blocks_part(b, 0, half, b->rows, rest);
    solve_blocks(batch, &l11, &b1);
    ts_blocks_gemm(batch, 'N', 'T', -1, &b1, &l21, 1, &b2);
    solve_blocks(batch, &l22, &b2);
}

static ts_dtype solved_in(ts_dtype stored)
{
    return stored == TS_F64 ? TS_F64 : TS_F32;
}

static ts_status queue_solve(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_blocks stored_l = ts_batch_tiles(batch, 0), stored = ts_batch_tiles(batch, 1);
    const ts_blocks l = ts_blocks_as(batch, &stored_l, solved_in(stored.dtype));
    const ts_blocks b = ts_blocks_as(batch, &stored, l.dtype);
    solve_blocks(batch, &l, &b);
    if (b.dtype != stored.dtype) ts_blocks_move(batch, 1, &b, &stored, 0);
    const ts_blocks squares = ts_blocks_new(batch, b.count, TS_COLUMN_GROUPS, 1, TS_F64);
    ts_blocks_launch(batch, (ts_tile_launch){TS_KERNEL_COLUMN_SQUARES, TS_COLUMN_GROUPS,
                                             .blocks = {&b, &squares}});
    ts_batch_receive(batch, ts_blocks_at(&squares, 0).place,
                     b.count * ts_blocks_bytes(TS_COLUMN_GROUPS, 1, TS_F64));
    return batch->status;
}

static int64_t solve_workspace(const ts_task *task, int64_t variant, int count)
{
    (void)variant;
    const ts_dtype dtype = solved_in(tile_of(task, 1)->block.dtype);
    return count *
           (room_to_convert(tile_of(task, 0), dtype) + room_to_convert(tile_of(task, 1), dtype) +
            ts_blocks_bytes(TS_COLUMN_GROUPS, 1, TS_F64));
}

static ts_status finish_solve(const ts_batch *batch, ts_error *err)
{
    (void)err;
    const int64_t stride = ts_blocks_bytes(TS_COLUMN_GROUPS, 1, TS_F64) / (int64_t)sizeof(double);
    for (int t = 0; t < batch->count; t++)
        ts_set_reach(tile_of(batch->tasks[t], 1), (const double *)batch->results + t * stride);
    return TS_OK;
}

const ts_device_body ts_device_solve = {queue_solve, plan_real, .critical = true, solve_workspace,
                                        finish_solve};

/* PoCL and its like round as tensor cores do, so that a machine with no GPU can check the plan. */
static int64_t plan_update(const ts_task *task, const ts_device *device)
{
    const int64_t types = plan_real(task, device);
    if (types < 0) return types;
    const ts_device_facts *facts = ts_device_facts_of(device);
    ts_tile *c = tile_of(task, -1);
    const ts_arithmetic arithmetic =
        ts_choose_arithmetic(tile_of(task, 0), tile_of(task, -2), c,
                             facts->has_tensor_cores || facts->is_cpu ? TS_IN_F16 : TS_IN_F32);
    c->updates[arithmetic]++;
    if (arithmetic == TS_SKIPPED) return TS_NOTHING_TO_DO;
    return types | (int64_t)c->on_diagonal << DIAGONAL_SHIFT |
           (int64_t)arithmetic << ARITHMETIC_SHIFT;
}

static ts_arithmetic arithmetic_of(int64_t variant)
{
    return (ts_arithmetic)(variant >> ARITHMETIC_SHIFT);
}

/* With A = a + a' and B = b + b' in f16, A B^T is nearly [a' a a] [b b' b]^T. The small terms come
 * first, so that few sums are rounded at full size. */
static int terms_in(ts_arithmetic arithmetic)
{
    return arithmetic == TS_IN_F16X2 ? 3 : arithmetic == TS_IN_F16;
}

static ts_dtype sums_in(ts_arithmetic arithmetic)
{
    return arithmetic == TS_IN_F64 ? TS_F64 : TS_F32;
}

static ts_blocks operand(ts_batch *batch, int use, int remainder_term)
{
    const ts_arithmetic arithmetic = arithmetic_of(batch->variant);
    const ts_blocks a = ts_batch_tiles(batch, use);
    const int terms = terms_in(arithmetic);
    if (terms == 0) return ts_blocks_as(batch, &a, sums_in(arithmetic));
    const ts_blocks distinct = ts_blocks_distinct(batch, &a);
    const ts_blocks halves =
        ts_blocks_new(batch, distinct.count, a.rows, terms * a.columns, TS_F16);
    for (int term = 0; term < terms; term++) {
        const ts_blocks part = ts_blocks_part(&halves, 0, term * a.columns, a.rows, a.columns);
        ts_blocks_move(batch, TS_F16_SCALE, &distinct, &part,
                       terms > 1 && term == remainder_term ? TS_PAST_F16 : 0);
    }
    return ts_blocks_repeat(batch, &halves, &distinct, &a);
}

static int64_t room_for_operand(const ts_tile *a, ts_arithmetic arithmetic)
{
    const int terms = terms_in(arithmetic);
    return terms ? ts_blocks_bytes(a->block.rows, terms * a->block.columns, TS_F16)
                 : room_to_convert(a, sums_in(arithmetic));
}

/* Of a lower triangle, strips of columns leave out most of what is above the diagonal. */
static void multiply(ts_batch *batch, double alpha, const ts_blocks *a, const ts_blocks *b,
                     double beta, const ts_blocks *c, bool lower)
{
    enum { STRIP = 384 };
    const int64_t width = lower ? STRIP : c->columns;
    for (int64_t j = 0; j < c->columns; j += width) {
        const int64_t columns = ts_min(width, c->columns - j);
        const ts_blocks rows = ts_blocks_part(a, j, 0, c->rows - j, a->columns);
        const ts_blocks across = ts_blocks_part(b, j, 0, columns, b->columns);
        const ts_blocks strip = ts_blocks_part(c, j, j, c->rows - j, columns);
        ts_blocks_gemm(batch, 'N', 'T', alpha, &rows, &across, beta, &strip);
    }
}

static ts_status queue_update(ts_batch *batch, ts_error *err)
{
    (void)err;
    const int uses = batch->tasks[0]->use_count;
    const ts_arithmetic arithmetic = arithmetic_of(batch->variant);
    const bool lower = batch->variant >> DIAGONAL_SHIFT & 1;
    const ts_blocks a = operand(batch, 0, 0), c = ts_batch_tiles(batch, uses - 1);
    const ts_blocks b = uses == 2 && terms_in(arithmetic) < 2 ? a : operand(batch, uses - 2, 1);
    const double alpha = terms_in(arithmetic) ? -1.0 / TS_F16_SCALE / TS_F16_SCALE : -1;
    if (c.dtype == sums_in(arithmetic)) {
        multiply(batch, alpha, &a, &b, 1, &c, lower);
        return batch->status;
    }
    const ts_blocks product = ts_blocks_new(batch, c.count, c.rows, c.columns, sums_in(arithmetic));
    multiply(batch, 1, &a, &b, 0, &product, lower);
    ts_blocks_move(batch, alpha, &product, &c, TS_ADDING | (lower ? TS_ZERO_ABOVE : 0));
    return batch->status;
}

static int64_t update_workspace(const ts_task *task, int64_t variant, int count)
{
    const ts_arithmetic arithmetic = arithmetic_of(variant);
    return count * (room_for_operand(tile_of(task, 0), arithmetic) +
                    room_for_operand(tile_of(task, -2), arithmetic) +
                    room_to_convert(tile_of(task, -1), sums_in(arithmetic)));
}

const ts_device_body ts_device_update = {queue_update, plan_update, .workspace = update_workspace};

static ts_status queue_fill(ts_batch *batch, ts_error *err)
{
    (void)err;
    const ts_source *source = batch->tasks[0]->context;
    const ts_blocks tiles = ts_batch_tiles(batch, 0);
    source->on_device->fill(source, batch, &tiles);
    return batch->status;
}

static int64_t fill_workspace(const ts_task *task, int64_t variant, int count)
{
    (void)variant;
    const ts_source *source = task->context;
    const ts_block *block = &tile_of(task, 0)->block;
    return source->on_device->workspace(source, block->rows, block->columns, count);
}

const ts_device_body ts_device_fill = {queue_fill, plan_real, .any_position = true,
                                       .workspace = fill_workspace};
