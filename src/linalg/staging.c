#include "linalg/staging.h"

#include "array/on_device.h"

static int64_t longer_side(int64_t rows, int64_t columns)
{
    const int64_t longer = rows > columns ? rows : columns;
    return longer ? longer : 1;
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
    const ts_status status =
        tiling->spread
            ? ts_matrix_init_on_ranks(out, rows, columns, tiling->order, lower, &tiling->how, err)
            : ts_matrix_init(out, rows, columns, tiling->order, lower, err);
    if (status) return status;
    if (tiling->spread) tiling->how.grid = out->grid;
    if (tiling->how.lookahead) out->lookahead = tiling->how.lookahead - 1;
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

ts_status ts_stage_in(const ts_tiling *tiling, const ts_dense *a, ts_intake *how, ts_dtype dtype,
                      const ts_matrix *to, ts_error *err)
{
    const ts_tiling moving = for_moving(tiling, a);
    const ts_status status =
        ts_dense_load(a, (ts_copy){.op = how->op}, &moving, to, how->what, &how->largest, err);
    if (status) return status;
    how->scale = ts_safe_scale(how->largest, dtype, how->squared);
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
    ts_status status =
        ts_dense_store(from, (ts_copy){out.op, part, .scale = 1 / scale}, &moving, out.to, err);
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

ts_status ts_stage_array(const ts_tiling *tiling, ts_dtype dtype, int64_t rows, int64_t columns,
                         ts_dense *out, ts_error *err)
{
    *out = (ts_dense){.rows = rows, .columns = columns};
    return ts_dense_agree(
        tiling, ts_array_new_on(NULL, dtype, 2, (int64_t[]){rows, columns}, &out->entries, err),
        err);
}
