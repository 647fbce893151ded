#include "tile/routines.h"

#include <math.h>
#include <string.h>

#include "tile/device.h"
#include "tile/kernels.h"
#include "tile/low_rank.h"
#include "tile/tasks.h"

_Static_assert((int)TS_ARITHMETICS <= (int)TS_FORMS, "each arithmetic has a packed form");

/* What an update costs in each arithmetic, over the product of its operands' norms. The figures are
 * measured on covariances, where smooth errors do less harm than their size suggests. */
static const double RELATIVE_ERROR[] = {[TS_IN_F32] = 1.5e-7,
                                        [TS_IN_I16] = 2e-6,
                                        [TS_SKIPPED] = 0.3,
                                        [TS_IN_F16] = 5e-5,
                                        [TS_IN_F16X2] = 2e-7};

ts_block ts_scratch_block(ts_worker *worker, int64_t rows, int64_t columns, ts_error *err)
{
    const int64_t leading = ts_round_up(rows, TS_THIN);
    void *room = ts_scratch(worker, (size_t)(leading * columns) * sizeof(double), err);
    return (ts_block){room, rows, columns, leading, TS_F64};
}

ts_block ts_widen(ts_worker *worker, const ts_block *a, ts_error *err)
{
    if (a->dtype == TS_F64) return *a;
    const ts_block wide = ts_scratch_block(worker, a->rows, a->columns, err);
    if (wide.data) ts_kernels()->convert(a, &wide);
    return wide;
}

int64_t ts_factor_block(const ts_block *a)
{
    ts_block_keep(TS_LOWER, a);
    return ts_potrf(a);
}

ts_status ts_bad_pivot(int64_t row, ts_error *err)
{
    err->index = row;
    return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE,
                   "the matrix is not positive definite: the pivot of row %lld is not positive",
                   (long long)row + 1);
}

ts_status ts_tile_factor(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_tile *a = ts_task_data(task, 0);
    const bool as_it_is = !worker || ts_is_complex(a->block.dtype);
    const ts_block wide = as_it_is ? a->block : ts_widen(worker, &a->block, err);
    if (!wide.data) return TS_NO_MEMORY;
    const int64_t failed = ts_factor_block(&wide);
    if (failed >= 0) return ts_bad_pivot(task->row + failed, err);
    if (wide.data != a->block.data) ts_kernels()->convert(&wide, &a->block);
    return TS_OK;
}

static void pack_tile(const ts_handle *handle, int arithmetic, void *out)
{
    ts_kernels()->packed[arithmetic].pack(&((const ts_tile *)handle)->block, out);
}

static const void *packed(ts_worker *worker, ts_tile *a, ts_arithmetic arithmetic, ts_error *err)
{
    const size_t bytes = ts_kernels()->packed[arithmetic].bytes(a->block.rows, a->block.columns);
    return ts_form(worker, &a->handle, arithmetic, bytes, pack_tile, err);
}

void ts_set_reach(ts_tile *b, const double *squares)
{
    for (int group = 0; group < TS_COLUMN_GROUPS; group++)
        b->reach[group] = b->weight * sqrt(squares[group]);
}

ts_status ts_tile_solve(const ts_task *task, ts_worker *worker, ts_error *err)
{
    ts_tile *b = ts_task_data(task, 1);
    if (ts_is_complex(b->block.dtype)) {
        ts_trsm((ts_triangle){.right = true, .op = TS_ADJOINT}, 1, ts_task_block(task, 0),
                &b->block);
        return TS_OK;
    }
    if (b->factored) {
        ts_low_rank_solve(ts_task_data(task, 0), b);
        return TS_OK;
    }
    const ts_arithmetic arithmetic = b->block.dtype == TS_F64 ? TS_IN_F64 : TS_IN_F32;
    const ts_packed_kernels *kernels = &ts_kernels()->packed[arithmetic];
    const void *l = packed(worker, ts_task_data(task, 0), arithmetic, err);
    void *scratch = l ? ts_scratch(worker, kernels->bytes(1, b->block.columns), err) : NULL;
    if (!scratch) return TS_NO_MEMORY;
    kernels->solve(&b->block, l, scratch, b->reach);
    ts_set_reach(b, b->reach);
    return TS_OK;
}

/* Tensor cores cut off their sums, once for 16 terms, and always towards zero. Scaled entries that
 * are subnormal in f16 are rounded by a fixed amount. */
static double f16_floor(const ts_tile *a, const ts_tile *b, double size, double a_norm,
                        double b_norm)
{
    const double cutting = (double)a->block.columns / 16 * 0x1p-24 * RELATIVE_ERROR[TS_SKIPPED];
    const double spacing = 0x1p-24 / TS_F16_SCALE / sqrt(12);
    return size * cutting + spacing * (a->weight * sqrt((double)a->block.rows) * b_norm +
                                       b->weight * sqrt((double)b->block.rows) * a_norm);
}

/* On the diagonal, what is skipped always has one sign, and adds up. */
bool ts_is_negligible(double size, const ts_tile *c)
{
    return size * RELATIVE_ERROR[TS_SKIPPED] * (c->on_diagonal ? 20 : 1) <= c->allowance;
}

ts_arithmetic ts_choose_arithmetic(const ts_tile *a, const ts_tile *b, const ts_tile *c,
                                   ts_arithmetic fastest)
{
    double size = 0, a_squares = 0, b_squares = 0;
    for (int group = 0; group < TS_COLUMN_GROUPS; group++) {
        size += a->reach[group] * b->reach[group];
        a_squares += a->reach[group] * a->reach[group];
        b_squares += b->reach[group] * b->reach[group];
    }
    if (ts_is_negligible(size, c)) return TS_SKIPPED;
    if (!c->adaptive) {
        if (ts_dtype_size(c->block.dtype) == 2) return fastest;
        return c->block.dtype == TS_F64 ? TS_IN_F64 : TS_IN_F32;
    }
    /* Fixed point loses in proportion to whole rows, even where A's and B's do not overlap. */
    if (fastest == TS_IN_I16 &&
        sqrt(a_squares * b_squares) * RELATIVE_ERROR[TS_IN_I16] <= c->allowance)
        return TS_IN_I16;
    if (fastest == TS_IN_F16) {
        const double left = c->allowance - f16_floor(a, b, size, sqrt(a_squares), sqrt(b_squares));
        if (size * RELATIVE_ERROR[TS_IN_F16] <= left) return TS_IN_F16;
        if (size * RELATIVE_ERROR[TS_IN_F16X2] <= left) return TS_IN_F16X2;
    }
    return size * RELATIVE_ERROR[TS_IN_F32] <= c->allowance ? TS_IN_F32 : TS_IN_F64;
}

ts_status ts_tile_update(const ts_task *task, ts_worker *worker, ts_error *err)
{
    ts_tile *a = ts_task_data(task, 0), *b = ts_task_data(task, task->use_count - 2);
    ts_tile *c = ts_task_data(task, task->use_count - 1);
    if (ts_is_complex(c->block.dtype)) {
        const ts_gemm_plan plan = {TS_PLAIN, TS_ADJOINT, -1, 1,
                                   .part = c->on_diagonal ? TS_LOWER : TS_WHOLE};
        c->updates[c->block.dtype == TS_C128 ? TS_IN_F64 : TS_IN_F32]++;
        return ts_multiply_tiles(&plan, a, b, c, worker, err);
    }
    const ts_arithmetic arithmetic =
        ts_choose_arithmetic(a, b, c, ts_kernels()->i16_is_faster ? TS_IN_I16 : TS_IN_F32);
    c->updates[arithmetic]++;
    if (arithmetic == TS_SKIPPED) return TS_OK;
    if (b->factored) return ts_low_rank_update(worker, a, b, c, arithmetic, err);
    const void *packed_a = packed(worker, a, arithmetic, err);
    const void *packed_b = packed_a ? packed(worker, b, arithmetic, err) : NULL;
    if (!packed_b) return TS_NO_MEMORY;
    ts_kernels()->packed[arithmetic].update(&c->block, packed_a, packed_b, a->block.columns,
                                            c->on_diagonal);
    return TS_OK;
}

static ts_status fill_tile(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_source *source = task->context;
    const ts_block *tile = ts_task_block(task, 0);
    ts_block strip = ts_scratch_block(worker, tile->rows, TS_THIN, err);
    if (!strip.data) return TS_NO_MEMORY;
    for (int64_t j = 0; j < tile->columns; j += TS_THIN) {
        strip.columns = ts_min(TS_THIN, tile->columns - j);
        source->fill(source, task->row, task->column + j, &strip);
        const ts_block part = ts_block_part(tile, 0, j, strip.rows, strip.columns);
        ts_kernels()->convert(&strip, &part);
    }
    return TS_OK;
}

void ts_submit_fill(ts_graph *graph, const ts_matrix *a, const ts_source *source)
{
    const double columns = (double)a->tile_columns;
    ts_graph_expect(graph, (double)a->tile_rows * (a->lower ? (columns + 1) / 2 : columns));
    for (ts_walk w = ts_tiles(a); ts_next(&w);)
        ts_submit(graph, (ts_task){fill_tile, .context = source, .row = w.i * a->order,
                                   .column = w.j * a->order,
                                   TS_USES(ts_tile_use(a, w.i, w.j, TS_WRITE)), .kind = "generate",
                                   .on_device = source->on_device ? &ts_device_fill : NULL});
}
