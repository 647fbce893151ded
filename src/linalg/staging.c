#include "linalg/staging.h"

#include <math.h>
#include <string.h>

#include "array/on_device.h"

static int64_t longer_side(int64_t rows, int64_t columns)
{
    return ts_max(ts_max(rows, columns), 1);
}

ts_tiling ts_grant(const ts_wishes *wishes, int64_t rows, int64_t columns, bool small,
                   int64_t order)
{
    ts_tiling tiling = wishes->tiling;
    if (rows == 0 || columns == 0 || (small && !tiling.order && !tiling.spread))
        return (ts_tiling){longer_side(rows, columns), .at_once = true};
    if (!tiling.order || (!wishes->exact && order < tiling.order)) tiling.order = order;
    tiling.order = ts_min(tiling.order, longer_side(rows, columns));
    return tiling;
}

ts_status ts_stage_new(ts_tiling *tiling, ts_dtype dtype, int64_t rows, int64_t columns, bool lower,
                       ts_matrix *out, ts_error *err)
{
    const ts_status status = ts_tiling_describe(tiling, rows, columns, lower, out, err);
    if (status) return status;
    if (tiling->spread) tiling->how.grid = out->grid;
    for (ts_walk w = ts_tiles(out); ts_next(&w);) w.tile->block.dtype = dtype;
    return ts_matrix_place(out, "the work", err);
}

ts_status ts_stage_beside(const ts_tiling *tiling, ts_dtype dtype, int64_t rows, int64_t columns,
                          int64_t order, ts_matrix *out, ts_error *err)
{
    ts_tiling own = *tiling;
    own.order = order;
    return ts_stage_new(&own, dtype, rows, columns, false, out, err);
}

static ts_status set_tile(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    ts_block_set(TS_WHOLE, 0, (double)task->row, ts_task_block(task, 0));
    return TS_OK;
}

typedef struct setting {
    const ts_matrix *a;
    int diagonal;
} setting;

static void set_loop(ts_graph *graph, void *context)
{
    const setting *s = context;
    for (ts_walk w = ts_tiles(s->a); ts_next(&w);)
        ts_issue(graph, &(ts_task){set_tile, .row = w.i == w.j ? s->diagonal : 0,
                                   TS_USES(ts_tile_use(s->a, w.i, w.j, TS_WRITE)), .kind = "set"});
}

ts_status ts_stage_set(const ts_tiling *tiling, const ts_matrix *a, int diagonal, ts_error *err)
{
    return ts_dense_run(tiling, set_loop, &(setting){a, diagonal}, err);
}

ts_matrix ts_stage_block(const ts_block *block, ts_tile *tile)
{
    *tile = (ts_tile){.handle.kind = &ts_tile_kind, .block = *block};
    return (ts_matrix){
        block->rows,     block->columns,     longer_side(block->rows, block->columns),
        block->rows > 0, block->columns > 0, .grid = {1, 1},
        .tiles = tile,   .own_tile_rows = 1};
}

/* A distributed operand needs the ranks, even if the work does not. */
static ts_tiling for_moving(const ts_tiling *tiling, const ts_dense *a)
{
    return ts_is_distributed(a) ? (ts_tiling){tiling->order, true, .how = tiling->how} : *tiling;
}

typedef struct loading {
    ts_block from;
    const ts_matrix *to;
    const ts_intake *how;
    ts_findings findings; /* the largest is infinite after a NaN */
} loading;

/* The tiles lie under each other, so the array is read in runs that the hardware fetches ahead. */
static ts_status load_run(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    loading *l = (loading *)task->context;
    const size_t size = ts_dtype_size(l->from.dtype);
    for (int64_t j = 0; j < ts_task_block(task, 0)->columns; j++) {
        const char *from = ts_block_at(&l->from, task->row, task->column + j);
        for (int i = 0; i < task->use_count; i++) {
            const ts_block *tile = ts_task_block(task, i);
            memcpy(ts_block_at(tile, 0, j), from, (size_t)tile->rows * size);
            from += (size_t)tile->rows * size;
        }
    }
    for (int i = 0; i < task->use_count; i++) {
        const double largest = ts_block_largest(ts_task_block(task, i));
        ts_note_largest(&l->findings, isnan(largest) ? INFINITY : largest);
    }
    return TS_OK;
}

static void load_loop(ts_graph *graph, void *context)
{
    enum { MOST_TILES = 32, RUN_ENTRIES = 1 << 16 };
    const loading *l = context;
    const ts_matrix *a = l->to;
    const int64_t run =
        ts_min(MOST_TILES, 1 + RUN_ENTRIES / (a->order * ts_min(a->order, a->columns)));
    ts_use uses[MOST_TILES];
    for (int64_t j = 0; j < a->tile_columns; j++)
        for (int64_t i = a->lower ? j : 0; i < a->tile_rows; i += run) {
            const int count = (int)ts_min(run, a->tile_rows - i);
            for (int k = 0; k < count; k++) uses[k] = ts_tile_use(a, i + k, j, TS_WRITE);
            ts_submit(graph, (ts_task){load_run, i, context, i * a->order, j * a->order, count,
                                       uses, .kind = "copy"});
        }
    if (l->how->sequel) l->how->sequel(graph, l->how->context);
}

/* The usual cases: a whole array into one block, or unchanged into small tiles. The largest entry
 * is left infinite for any other, and if one is not finite. */
static ts_status load_quickly(const ts_tiling *tiling, const ts_dense *a, ts_intake *how,
                              ts_dtype dtype, const ts_matrix *to, ts_error *err)
{
    how->largest = INFINITY;
    if (tiling->spread || to->tile_rows * to->tile_columns == 0) return TS_OK;
    if (tiling->at_once) {
        const ts_block from = ts_dense_block(a, TS_READ);
        const ts_block part = ts_block_part(&to->tiles->block, 0, 0, how->op ? a->columns : a->rows,
                                            how->op ? a->rows : a->columns);
        ts_block_copy(how->op, &from, &part);
        how->largest = ts_block_largest(&from);
    } else if (!how->op && a->entries.dtype == dtype && a->rows == to->rows) {
        loading l = {ts_dense_block(a, TS_READ), .to = to, .how = how};
        const ts_status status = ts_dense_run(tiling, load_loop, &l, err);
        how->largest = l.findings.largest;
        if (isfinite(how->largest) && ts_safe_scale(how->largest, dtype, how->squared) == 1)
            how->sequel = NULL;
        return status;
    }
    return TS_OK;
}

ts_status ts_stage_in(const ts_tiling *tiling, const ts_dense *a, ts_intake *how, ts_dtype dtype,
                      const ts_matrix *to, ts_error *err)
{
    const ts_tiling moving = for_moving(tiling, a);
    ts_status status = load_quickly(&moving, a, how, dtype, to, err);
    if (!status && !isfinite(how->largest)) {
        how->largest = 0;
        status =
            ts_dense_load(a, (ts_copy){.op = how->op}, &moving, to, how->what, &how->largest, err);
    }
    if (status) return status;
    how->scale = how->what ? ts_safe_scale(how->largest, dtype, how->squared) : 1;
    if (how->scale == 1) return TS_OK;
    return ts_dense_load(a, (ts_copy){how->op, .scale = how->scale}, &moving, to, NULL, NULL, err);
}

ts_status ts_stage_check(const ts_dense *a, const char *what, ts_error *err)
{
    const ts_tiling moving =
        for_moving(&(ts_tiling){longer_side(a->rows, a->columns), .at_once = true}, a);
    return ts_dense_measure(a, (ts_copy){0}, &moving, what, NULL, err);
}

ts_status ts_stage_out(const ts_tiling *tiling, const ts_matrix *from, ts_part part, double scale,
                       ts_outlet out, ts_error *err)
{
    const ts_tiling moving = for_moving(tiling, out.to);
    const ts_dtype dtype = out.to->entries.dtype;
    ts_status status = TS_OK;
    if (moving.at_once && part == TS_WHOLE && scale == 1 && from->rows && from->columns) {
        const ts_block to = ts_dense_block(out.to, TS_WRITE);
        const ts_block corner = ts_part_of(out.op, &from->tiles->block, 0, 0, to.rows, to.columns);
        ts_block_copy(out.op, &corner, &to);
    } else {
        status =
            ts_dense_store(from, (ts_copy){out.op, part, .scale = 1 / scale}, &moving, out.to, err);
    }
    if (status || !out.what || (scale >= 1 && ts_working_dtype(dtype) == dtype)) return status;
    status = ts_stage_check(out.to, out.what, err);
    if (status != TS_INVALID) return status;
    return TS_FAIL(err, status, "%s would overflow %s", out.what, ts_dtype_names[dtype]);
}

ts_status ts_stage_block_out(const ts_block *from, double scale, ts_outlet out, ts_error *err)
{
    ts_tile tile;
    const ts_matrix whole = ts_stage_block(from, &tile);
    return ts_stage_out(&(ts_tiling){whole.order, .at_once = true}, &whole, TS_WHOLE, scale, out,
                        err);
}

void *ts_stage_room(int64_t count, ts_dtype dtype, ts_array *holder, ts_error *err)
{
    if (ts_array_new_on(NULL, dtype, 1, &count, holder, err)) return NULL;
    return ts_array_acquire(holder, TS_WRITE);
}

ts_status ts_stage_array(const ts_tiling *tiling, ts_dtype dtype, int64_t rows, int64_t columns,
                         ts_dense *out, ts_error *err)
{
    *out = (ts_dense){.rows = rows, .columns = columns};
    return ts_dense_agree(
        tiling, ts_array_new_on(NULL, dtype, 2, (int64_t[]){rows, columns}, &out->entries, err),
        err);
}
