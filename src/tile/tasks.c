#include "tile/tasks.h"

#include "tile/device_tasks.h"

/* The forms after the mixed-precision ones: a left operand for each ts_op, then a right one. */
enum { LEFT_FORM = TS_ARITHMETICS, RIGHT_FORM = LEFT_FORM + 3 };
_Static_assert((int)RIGHT_FORM < (int)TS_FORMS, "each packing has a form");

/* Beyond this depth ts_gemm's own blocking is faster, and below this width packing never pays. */
enum { MOST_PACKED_DEPTH = 768, LEAST_PACKED_WIDTH = 24 };

static _Thread_local struct {
    ts_status status;
    ts_error *err;
} at_once;

ts_status ts_run_at_once(ts_graph_loop *loop, void *context, ts_error *err)
{
    at_once.status = TS_OK;
    at_once.err = err;
    loop(NULL, context);
    return at_once.status;
}

void ts_issue(ts_graph *graph, const ts_task *task)
{
    if (graph)
        ts_submit(graph, *task);
    else if (!at_once.status)
        at_once.status = task->body(task, NULL, at_once.err);
}

void ts_expect(ts_graph *graph, double tasks)
{
    if (graph) ts_graph_expect(graph, tasks);
}

bool ts_stopped(const ts_graph *graph)
{
    return graph ? ts_graph_failed(graph) : at_once.status != TS_OK;
}

static void pack_form(const ts_handle *handle, int form, void *out)
{
    const ts_block *block = &((const ts_tile *)handle)->block;
    if (form == RIGHT_FORM)
        ts_pack_right(block, out);
    else
        ts_pack_left((ts_op)(form - LEFT_FORM), block, out);
}

ts_status ts_multiply_tiles(const ts_gemm_plan *plan, ts_tile *left, ts_tile *right,
                            ts_tile *result, ts_worker *worker, ts_error *err)
{
    const ts_block *a = &left->block, *b = &right->block, *c = &result->block;
    const int64_t depth = plan->op_a ? a->rows : a->columns;
    if (!worker || plan->absolute_a || a->dtype != c->dtype || b->dtype != c->dtype ||
        depth > MOST_PACKED_DEPTH || c->columns < LEAST_PACKED_WIDTH) {
        ts_gemm_as(plan, a, b, c);
        return TS_OK;
    }
    const void *packed_a =
        ts_form(worker, &left->handle, LEFT_FORM + (int)plan->op_a,
                ts_packed_bytes(c->dtype, false, c->rows, depth), pack_form, err);
    const void *packed_b = b->data;
    if (packed_a && plan->op_b)
        packed_b = ts_form(worker, &right->handle, RIGHT_FORM,
                           ts_packed_bytes(c->dtype, true, c->columns, depth), pack_form, err);
    if (!packed_a || !packed_b) return TS_NO_MEMORY;
    ts_gemm_packed(plan, packed_a, b, packed_b, c);
    return TS_OK;
}

static ts_status multiply_tiles(const ts_task *task, ts_worker *worker, ts_error *err)
{
    return ts_multiply_tiles(task->context, ts_task_data(task, 0), ts_task_data(task, 1),
                             ts_task_data(task, 2), worker, err);
}

void ts_submit_gemm(ts_graph *graph, const ts_gemm_plan *plan, ts_use a, ts_use b, ts_use c,
                    int64_t priority, ts_home home)
{
    c.access = plan->beta == 0 && !plan->part ? TS_WRITE : TS_READ_WRITE;
    ts_issue(graph, &(ts_task){multiply_tiles, priority, plan, TS_USES(a, b, c), .kind = "product",
                               .home = home, .on_device = &ts_device_tile_product});
}

static ts_status apply_triangle(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    const ts_triangular_plan *plan = task->context;
    (plan->inverse ? ts_trsm : ts_trmm)(plan->how, 1, ts_task_block(task, 0),
                                        ts_task_block(task, 1));
    return TS_OK;
}

void ts_submit_triangular(ts_graph *graph, const ts_triangular_plan *plan, ts_use a, ts_use b,
                          int64_t priority)
{
    ts_issue(graph, &(ts_task){apply_triangle, priority, plan, TS_USES(a, b),
                               .kind = plan->inverse ? "solve" : "triangular product",
                               .on_device = &ts_device_tile_triangle});
}
