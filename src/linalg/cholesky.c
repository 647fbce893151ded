#include "linalg/cholesky.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"
#include "tile/device.h"
#include "tile/low_rank.h"
#include "tile/routines.h"

/* A read for a task that changes tile (i, j) of `target`. */
static ts_use read_for(const ts_matrix *target, int64_t i, int64_t j, ts_use use)
{
    use.f32_suffices = target->f32_diagonals && target->f32_diagonals[llabs(i - j)];
    return use;
}

/* B_ik <- B_ik L_kk^-T, then B_ij <- B_ij - B_ik L_jk^T, in rows `first` to before `end`. */
static void submit_step(ts_graph *graph, const ts_matrix *l, const ts_matrix *b, int64_t k,
                        int64_t first, int64_t end)
{
    const ts_tile_box panel = {first, end, k, k + 1};
    for (ts_walk w = ts_tiles_touched(b, panel, ts_all_if_mine(l, k, k), TS_NONE); ts_next(&w);)
        ts_submit(graph,
                  (ts_task){ts_tile_solve, ts_step_priority(l, k, k),
                            TS_USES(read_for(b, w.i, k, ts_read(l, k, k)), ts_modify(b, w.i, k)),
                            .kind = "solve", .on_device = &ts_device_solve});
    if (b->low_rank) return;
    const ts_tile_box rest = {first, ts_min(end, ts_band_end(b, k)), k + 1,
                              ts_min(b->tile_columns, ts_band_end(l, k))};
    for (ts_walk w = ts_tiles_touched(b, rest, ts_my_rows(b, k), ts_my_rows(l, k)); ts_next(&w);) {
        const ts_use uses[] = {read_for(b, w.i, w.j, ts_read(b, w.i, k)),
                               read_for(b, w.i, w.j, ts_read(l, w.j, k)), ts_modify(b, w.i, w.j)};
        const int same = b == l && w.i == w.j;
        ts_submit(graph,
                  (ts_task){ts_tile_update, ts_step_priority(l, k, w.j), .use_count = 3 - same,
                            uses + same, .kind = "update", .on_device = &ts_device_update});
    }
}

/* A_ik <- the source's, less L_ij L_kj^T for every earlier step j. These tasks are large, so few
 * columns are in flight; and the factor's size is not known ahead, so memory is watched. */
static void submit_assembly(ts_graph *graph, const ts_matrix *a, int64_t k, const ts_source *source)
{
    enum { COLUMNS_IN_FLIGHT = 3, TASKS_A_TILE = 2, LEAST_WATCHED = 1 << 22 };
    ts_graph_catch_up(graph, a->tile_rows * TASKS_A_TILE * (COLUMNS_IN_FLIGHT - 1));
    const double column =
        (double)((ts_band_end(a, k) - k) * a->order * a->order) * sizeof(float) / a->grid.rows;
    ts_error err;
    ts_use *uses = ts_allocate(2 * k + 1, sizeof *uses, "a task", &err);
    if (!uses ||
        (column > LEAST_WATCHED && ts_memory_require(COLUMNS_IN_FLIGHT * column,
                                                     "the next part of the low-rank factor", &err)))
        ts_graph_fail(graph, TS_NO_MEMORY, &err);
    const ts_tile_box box = {k, a->tile_rows, k, k + 1};
    const bool reads_mine = ts_my_columns(a, k).period;
    const ts_cycle rows = reads_mine ? TS_ALL : (ts_cycle){a->my_row, a->grid.rows};
    for (ts_walk w = ts_tiles_touched(a, box, rows, TS_NONE); uses && ts_next(&w);) {
        int count = 0;
        uses[count++] = ts_tile_use(a, w.i, k, TS_WRITE);
        for (int64_t j = a->band && w.i >= a->band ? w.i - a->band + 1 : 0; j < k; j++) {
            uses[count++] = ts_read(a, w.i, j);
            if (w.i > k) uses[count++] = ts_read(a, k, j);
        }
        ts_submit(graph, (ts_task){ts_tile_assemble, ts_step_priority(a, k, k) - (w.i == k), source,
                                   w.i * a->order, k * a->order, count, uses, .kind = "assemble"});
    }
    free(uses);
}

double ts_cholesky_steps(const ts_matrix *a)
{
    const double band = (double)ts_band_end(a, 0), rest = (double)a->tile_rows - band;
    return band * (band + 1) * (band + 2 + 3 * rest) / 6;
}

/* A low-rank matrix takes its entries and its updates late, a column at a time. */
static void submit_steps(ts_graph *graph, const ts_matrix *a, const ts_source *source)
{
    const double nt = (double)a->tile_rows, band = (double)ts_band_end(a, 0);
    ts_graph_expect(graph, a->low_rank ? (band + 1) * (2 * nt - band) : ts_cholesky_steps(a));
    for (int64_t k = 0; k < a->tile_rows && !ts_graph_failed(graph); k++) {
        if (a->low_rank) submit_assembly(graph, a, k, source);
        ts_submit(graph, (ts_task){ts_tile_factor, ts_step_priority(a, k, k) - 1,
                                   .row = k * a->order, TS_USES(ts_modify(a, k, k)),
                                   .kind = "factor", .on_device = &ts_device_factor});
        submit_step(graph, a, a, k, k + 1, a->tile_rows);
    }
}

void ts_submit_cholesky(ts_graph *graph, const ts_matrix *a)
{
    submit_steps(graph, a, NULL);
}

ts_window ts_factor_window(const ts_matrix *l, int64_t first, int64_t last)
{
    if (!l->band) return (ts_window){*l, 0};
    int64_t corner = first / l->order;
    while (corner % l->grid.rows || corner % l->grid.columns) corner--; /* tiles keep their ranks */
    ts_window w = {*l, corner * l->order};
    w.l.tiles += corner / l->grid.rows + corner / l->grid.columns * l->own_tile_rows;
    w.l.tile_rows = w.l.tile_columns = ts_min(last / l->order + 1, l->tile_rows) - corner;
    w.l.rows = w.l.columns = ts_min(w.l.tile_rows * l->order, l->rows - w.first);
    return w;
}

void ts_submit_solve_right(ts_graph *graph, const ts_matrix *l, const ts_matrix *b,
                           const int64_t *starts)
{
    for (int64_t i = 0; i < b->tile_rows; i++) {
        const double nt = (double)(l->tile_rows - (starts ? starts[i] : 0));
        const double band = fmin((double)ts_band_end(l, 0), nt);
        ts_graph_expect(graph, band * (2 * nt - band + 1) / 2);
    }
    for (int64_t k = 0, end = 0; k < l->tile_rows && !ts_graph_failed(graph); k++) {
        while (end < b->tile_rows && (!starts || starts[end] <= k)) end++;
        if (end) submit_step(graph, l, b, k, 0, end);
    }
}

typedef struct operands {
    const ts_matrix *matrix;
    const ts_source *source;
    const ts_thin *x, *y;
    ts_thin_operation operation;
} operands;

static void cholesky_loop(ts_graph *graph, void *context)
{
    const operands *o = context;
    if (!o->matrix->low_rank) ts_submit_fill(graph, o->matrix, o->source);
    submit_steps(graph, o->matrix, o->source);
}

ts_status ts_cholesky(ts_graph *graph, const ts_matrix *a, const ts_source *source, ts_error *err)
{
    ts_progress progress;
    ts_progress_begin(&progress, "factorization", 1);
    progress.nested = 1;
    const ts_status status =
        ts_graph_run(graph, cholesky_loop, &(operands){a, .source = source}, err);
    ts_progress_end(&progress);
    return status;
}

double ts_cholesky_logdet(const ts_matrix *l)
{
    long double sum = 0;
    for (int64_t k = 0; k < l->tile_rows; k++) {
        const ts_tile *tile = ts_tile_at(l, k, k);
        if (tile && tile->knows_pivots) sum += tile->log_pivots;
        if (!tile || tile->knows_pivots) continue;
        for (int64_t i = k * l->order; i < k * l->order + tile->block.rows; i++)
            sum += log(ts_matrix_entry(l, i, i));
    }
    double logdet = (double)(2 * sum);
    if (ts_is_spread(l)) ts_allreduce(&logdet, 1, TS_F64, TS_BY_SUM);
    return logdet;
}

/* While a solve runs, each part of X is at home beside its diagonal tile. */
static ts_use part_beside(const ts_matrix *l, const ts_thin *x, int64_t part, ts_access access)
{
    ts_use use = ts_thin_use(x, part, access);
    use.home = ts_tile_home(l, part, part);
    return use;
}

static void solve_loop(ts_graph *graph, void *context)
{
    const operands *o = context;
    const ts_matrix *l = o->matrix;
    const int64_t last = l->tile_rows - 1;
    const bool backward = o->operation.transpose;
    for (int64_t step = 0; step <= last; step++) {
        const int64_t k = backward ? last - step : step;
        ts_submit(graph,
                  (ts_task){ts_thin_solve, ts_step_priority(l, step, step), &o->operation,
                            TS_USES(ts_read(l, k, k), part_beside(l, o->x, k, TS_READ_WRITE)),
                            .kind = "thin solve", .on_device = &ts_device_thin_solve});
        for (int64_t later = step + 1; later < ts_band_end(l, step); later++) {
            const int64_t i = backward ? last - later : later;
            const ts_use tile = backward ? ts_read(l, k, i) : ts_read(l, i, k);
            ts_submit(graph,
                      (ts_task){ts_thin_product, ts_step_priority(l, step, later), &o->operation,
                                TS_USES(tile, part_beside(l, o->x, k, TS_READ),
                                        part_beside(l, o->x, i, TS_READ_WRITE)),
                                .kind = "thin product", .on_device = &ts_device_thin_product,
                                .home = tile.home});
        }
        ts_submit_broadcast(graph, part_beside(l, o->x, k, TS_READ), 2 * last + 2);
    }
}

ts_status ts_solve_thin(ts_graph *graph, const ts_matrix *l, bool transpose, const ts_thin *x,
                        ts_error *err)
{
    return ts_graph_run(graph, solve_loop, &(operands){l, .x = x, .operation = {transpose, -1}},
                        err);
}

static void multiply_loop(ts_graph *graph, void *context)
{
    const operands *o = context;
    for (ts_walk w = ts_tiles(o->matrix); ts_next(&w);)
        ts_submit(graph,
                  (ts_task){ts_thin_product, .context = &o->operation,
                            TS_USES(ts_read(o->matrix, w.i, w.j), ts_thin_use(o->x, w.j, TS_READ),
                                    ts_thin_use(o->y, w.i, TS_READ_WRITE)),
                            .kind = "thin product", .on_device = &ts_device_thin_product,
                            .home = ts_tile_home(o->matrix, w.i, w.j)});
}

ts_status ts_multiply_thin(ts_graph *graph, const ts_matrix *l, const ts_thin *x, const ts_thin *y,
                           ts_error *err)
{
    return ts_thin_accumulate(graph, multiply_loop,
                              &(operands){l, .x = x, .y = y, .operation = {false, 1}}, l, y, err);
}
