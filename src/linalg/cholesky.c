#include "linalg/cholesky.h"

#include <math.h>

#include "base/progress.h"
#include "tile/routines.h"

/* Panels are factored this many steps early, so that no step waits for its panel. Each step more
 * keeps another panel's packed copies alive. */
enum { LOOKAHEAD = 1 };

/* Work on column j in step k. */
static int64_t priority(int64_t k, int64_t j)
{
    return ts_min(2 * k + 1, 2 * (j - LOOKAHEAD));
}

static void submit_cholesky(ts_graph *graph, const ts_matrix *a)
{
    const double nt = (double)a->tile_rows;
    ts_graph_expect(graph, nt * (nt + 1) * (nt + 2) / 6);
    for (int64_t k = 0; k < a->tile_rows && !ts_graph_failed(graph); k++) {
        ts_submit(graph, (ts_task){ts_tile_factor, priority(k, k) - 1, .row = k * a->order,
                                   TS_USES(ts_modify(a, k, k)), .kind = "factor"});
        for (ts_walk w = ts_tiles_of_columns(a, k, k + 1); ts_next(&w);)
            if (w.i > k) /* A_ik <- A_ik L_kk^-T */
                ts_submit(graph, (ts_task){ts_tile_solve, priority(k, k),
                                           TS_USES(ts_read(a, k, k), ts_modify(a, w.i, k)),
                                           .kind = "solve"});
        for (ts_walk w = ts_tiles_of_columns(a, k + 1, a->tile_columns); ts_next(&w);) {
            /* A_ij <- A_ij - L_ik L_jk^T */
            const ts_use uses[] = {ts_read(a, w.i, k), ts_read(a, w.j, k), ts_modify(a, w.i, w.j)};
            const int same = w.i == w.j;
            ts_submit(graph, (ts_task){ts_tile_update, priority(k, w.j), .use_count = 3 - same,
                                       uses + same, .kind = "update"});
        }
    }
}

void ts_submit_solve_right(ts_graph *graph, const ts_matrix *l, const ts_matrix *b)
{
    const double nt = (double)l->tile_rows;
    ts_graph_expect(graph, (double)b->tile_rows * nt * (nt + 1) / 2);
    for (int64_t k = 0; k < l->tile_rows && !ts_graph_failed(graph); k++) {
        for (ts_walk w = ts_tiles_of_columns(b, k, k + 1); ts_next(&w);)
            ts_submit(graph,
                      (ts_task){ts_tile_solve, priority(k, k),
                                TS_USES(ts_read(l, k, k), ts_modify(b, w.i, k)), .kind = "solve"});
        for (ts_walk w = ts_tiles_of_columns(b, k + 1, b->tile_columns); ts_next(&w);)
            ts_submit(graph, (ts_task){ts_tile_update, priority(k, w.j),
                                       TS_USES(ts_read(b, w.i, k), ts_read(l, w.j, k),
                                               ts_modify(b, w.i, w.j)),
                                       .kind = "update"});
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
    ts_submit_fill(graph, o->matrix, o->source);
    submit_cholesky(graph, o->matrix);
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
    for (int64_t i = 0; i < l->rows; i++) sum += log(ts_matrix_entry(l, i, i));
    return (double)(2 * sum);
}

static void solve_loop(ts_graph *graph, void *context)
{
    const operands *o = context;
    const int64_t last = o->matrix->tile_rows - 1;
    const bool backward = o->operation.transpose;
    for (int64_t step = 0; step <= last; step++) {
        const int64_t k = backward ? last - step : step;
        ts_submit(graph,
                  (ts_task){ts_thin_solve, priority(step, step), &o->operation,
                            TS_USES(ts_read(o->matrix, k, k), ts_thin_use(o->x, k, TS_READ_WRITE)),
                            .kind = "thin solve"});
        for (int64_t later = step + 1; later <= last; later++) {
            const int64_t i = backward ? last - later : later;
            const ts_use tile = backward ? ts_read(o->matrix, k, i) : ts_read(o->matrix, i, k);
            ts_submit(graph, (ts_task){ts_thin_product, priority(step, later), &o->operation,
                                       TS_USES(tile, ts_thin_use(o->x, k, TS_READ),
                                               ts_thin_use(o->x, i, TS_READ_WRITE)),
                                       .kind = "thin product"});
        }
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
                            .kind = "thin product"});
}

ts_status ts_multiply_thin(ts_graph *graph, const ts_matrix *l, const ts_thin *x, const ts_thin *y,
                           ts_error *err)
{
    return ts_graph_run(graph, multiply_loop,
                        &(operands){l, .x = x, .y = y, .operation = {false, 1}}, err);
}
