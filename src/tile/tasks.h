/* Level-3 tasks on tiles of f64, f32, c128 and c64. A plan must last until its tasks have run.
 *
 * Work that is too small to share has no graph: its loop is given NULL, and each task runs as it is
 * submitted, with no worker. */
#ifndef TS_TASKS_H
#define TS_TASKS_H
#include "tile/blas.h"
#include "tile/walk.h"

ts_status ts_run_at_once(ts_graph_loop *loop, void *context, ts_error *err);

/* ts_submit, ts_graph_expect and ts_graph_failed, for a graph or NULL. */
void ts_issue(ts_graph *graph, const ts_task *task);
void ts_expect(ts_graph *graph, double tasks);
bool ts_stopped(const ts_graph *graph);

static inline const ts_block *ts_task_block(const ts_task *task, int use)
{
    return &((const ts_tile *)ts_task_data(task, use))->block;
}

/* The work of the task below, with the packed operands kept as the tiles' forms. A may be B. */
ts_status ts_multiply_tiles(const ts_gemm_plan *plan, ts_tile *left, ts_tile *right,
                            ts_tile *result, ts_worker *worker, ts_error *err);

/* C <- alpha op(A) op(B) + beta C, where all three differ. It runs at `home`, or if that is 0, at
 * C's. */
void ts_submit_gemm(ts_graph *graph, const ts_gemm_plan *plan, ts_use a, ts_use b, ts_use c,
                    int64_t priority, ts_home home);

typedef struct ts_triangular_plan {
    ts_triangle how;
    bool inverse; /* ts_trsm, or else ts_trmm */
} ts_triangular_plan;

void ts_submit_triangular(ts_graph *graph, const ts_triangular_plan *plan, ts_use a, ts_use b,
                          int64_t priority);
#endif
