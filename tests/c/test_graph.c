#include <string.h>

#include "base/interrupt.h"
#include "base/random.h"
#include "base/threads.h"
#include "check.h"
#include "task/graph.h"

enum { CELLS = 12, STEPS = 100000 }; /* more steps than may be in flight */

typedef struct cell {
    ts_handle handle;
    uint64_t value;
} cell;

static cell cells[CELLS];
static ts_error error;

static ts_status run(int threads, ts_graph_loop *loop)
{
    ts_graph *graph;
    ts_set_thread_count(threads);
    memset(cells, 0, sizeof cells);
    ts_status status = ts_graph_new(&graph, &error);
    if (!status) status = ts_graph_run(graph, loop, NULL, &error);
    ts_graph_free(graph);
    return status;
}

/* Any change in the order of conflicting steps changes the values for good. */
static ts_status scramble(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    uint64_t mixed = (uint64_t)task->row;
    for (int i = 0; i < task->use_count; i++)
        mixed = mixed * 0x9e3779b97f4a7c15U + ((cell *)ts_task_data(task, i))->value;
    for (int i = 0; i < task->use_count; i++)
        if (task->uses[i].access & TS_WRITE)
            ((cell *)ts_task_data(task, i))->value = mixed ^ mixed >> 29;
    return TS_OK;
}

/* Without a graph, runs the steps in order. */
static void random_steps(ts_graph *graph, void *context)
{
    (void)context;
    for (int64_t step = 0; step < STEPS; step++) {
        double u[CELLS + 1];
        ts_random_uniform((ts_random){7, TS_STREAM_RAND}, 16 * step, CELLS + 1, u);
        ts_use uses[CELLS];
        ts_task task = {scramble, (int64_t)(5 * u[CELLS]), .row = step, .uses = uses};
        for (int i = 0; i < CELLS; i++)
            if (u[i] < 0.25)
                uses[task.use_count++] =
                    (ts_use){&cells[i].handle, .access = u[i] < 0.06 ? TS_READ_WRITE : TS_READ};
        if (graph)
            ts_submit(graph, task);
        else
            scramble(&task, NULL, NULL);
    }
}

static void gives_the_sequential_result(void)
{
    memset(cells, 0, sizeof cells);
    random_steps(NULL, NULL);
    uint64_t expected[CELLS];
    for (int i = 0; i < CELLS; i++) expected[i] = cells[i].value;
    for (int threads = 1; threads <= 5; threads += 2) {
        CHECK(run(threads, random_steps) == TS_OK);
        for (int i = 0; i < CELLS; i++) CHECK(cells[i].value == expected[i]);
    }
}

static ts_status append_digit(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker;
    if (task->column == 1) return TS_FAIL(err, TS_INVALID, "digit %d failed", (int)task->row);
    if (task->column == 2) ts_set_interrupted(true);
    cells[0].value = 10 * cells[0].value + (uint64_t)task->row;
    return TS_OK;
}

static void independent_digits(ts_graph *graph, void *context)
{
    (void)context;
    const int64_t priorities[] = {5, -1, 5, 0};
    for (int i = 0; i < 4; i++)
        ts_submit(graph, (ts_task){append_digit, priorities[i], .row = i + 1});
}

static void runs_by_priority_then_by_submission(void)
{
    CHECK(run(1, independent_digits) == TS_OK);
    CHECK(cells[0].value == 2413);
}

enum { MANY = 5000 };

static ts_status follow_the_last(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker;
    const uint64_t place = (uint64_t)(task->priority * MANY + task->row);
    if (place <= cells[0].value) return TS_FAIL(err, TS_INVALID, "out of order");
    cells[0].value = place;
    cells[1].value++;
    return TS_OK;
}

/* Long stretches in order, with urgent tasks among them. */
static void many_independent(ts_graph *graph, void *context)
{
    (void)context;
    for (int i = 1; i < MANY; i++)
        ts_submit(graph, (ts_task){follow_the_last, i % 7 ? 9 + i / 2000 : i % 11, .row = i});
}

static void keeps_that_order_among_many(void)
{
    CHECK(run(1, many_independent) == TS_OK);
    CHECK(cells[1].value == MANY - 1);
}

static int64_t mishap;

static void chained_digits(ts_graph *graph, void *context)
{
    (void)context;
    for (int i = 1; i <= 5; i++)
        ts_submit(graph, (ts_task){append_digit, .row = i, .column = i >= 3 ? mishap : 0,
                                   TS_USES({&cells[0].handle, .access = TS_READ_WRITE})});
}

static void keeps_the_first_failure_and_skips_the_rest(void)
{
    mishap = 1;
    CHECK(run(3, chained_digits) == TS_INVALID);
    CHECK(strcmp(error.message, "digit 3 failed") == 0);
    CHECK(cells[0].value == 12);
}

static void stops_at_an_interrupt(void)
{
    mishap = 2;
    CHECK(run(3, chained_digits) == TS_INTERRUPTED);
    CHECK(cells[0].value == 123);
    ts_set_interrupted(false);
}

static atomic_int builds, stale_reads;

static void build_double(const ts_handle *handle, int form, void *out)
{
    (void)form;
    builds++;
    *(uint64_t *)out = 2 * ((const cell *)handle)->value;
}

static ts_status read_double(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const uint64_t *form =
        ts_form(worker, task->uses[0].handle, 1, sizeof *form, build_double, err);
    if (!form) return TS_NO_MEMORY;
    stale_reads += *form != 2 * (uint64_t)task->row;
    return TS_OK;
}

static void writes_and_reads(ts_graph *graph, void *context)
{
    (void)context;
    for (int version = 1, value = 1; version <= 3; value = 10 * value + ++version) {
        ts_submit(graph, (ts_task){append_digit, .row = version,
                                   TS_USES({&cells[0].handle, .access = TS_READ_WRITE})});
        for (int i = 0; i < 50; i++)
            ts_submit(graph, (ts_task){read_double, .row = value,
                                       TS_USES({&cells[0].handle, .access = TS_READ})});
    }
}

static void shares_a_form_among_the_readers_of_one_version(void)
{
    CHECK(run(1, writes_and_reads) == TS_OK);
    CHECK(builds == 3);
    CHECK(run(4, writes_and_reads) == TS_OK);
    CHECK(stale_reads == 0);
    CHECK(cells[0].handle.forms[1] == NULL);
}

int main(void)
{
    RUN(gives_the_sequential_result);
    RUN(runs_by_priority_then_by_submission);
    RUN(keeps_that_order_among_many);
    RUN(keeps_the_first_failure_and_skips_the_rest);
    RUN(stops_at_an_interrupt);
    RUN(shares_a_form_among_the_readers_of_one_version);
    return check_summary();
}
