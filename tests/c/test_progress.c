#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/progress.h"
#include "base/threads.h"
#include "check.h"
#include "task/graph.h"

static ts_progress_report latest;
static int reports;

static void keep(const ts_progress_report *report)
{
    latest = *report;
    reports++;
}

static void await_report(ts_progress *work, double done)
{
    for (const int before = reports; reports == before; usleep(1000)) ts_progress_reach(work, done);
}

static void nested_work_fills_its_share_of_the_outermost(void)
{
    ts_progress outer, inner;
    ts_set_progress_reporter(keep);
    ts_progress_begin(&outer, "outer", 10);
    outer.done = 2;
    outer.nested = 4;
    ts_progress_begin(&inner, "inner", 8);
    await_report(&inner, 2);
    CHECK(latest.work == &outer && latest.seconds >= 1 && !latest.ended);
    CHECK_NEAR(0.3, latest.fraction, 1e-12);
    CHECK_NEAR(latest.seconds * 7 / 3, latest.seconds_left, 1e-9);
    ts_progress_end(&inner);
    CHECK(outer.done == 6 && !latest.ended);
    ts_progress_begin(&inner, "with no share", 1);
    await_report(&inner, 1);
    CHECK_NEAR(0.6, latest.fraction, 1e-12);
    ts_progress_end(&inner);
    ts_progress_end(&outer);
    CHECK(latest.ended);
}

static void a_sliver_of_progress_gives_no_estimate_at_first(void)
{
    ts_progress work;
    ts_progress_begin(&work, "slow to start", 1000);
    await_report(&work, 1);
    CHECK(isnan(latest.seconds_left) || latest.seconds >= 20);
    work.started -= 20;
    await_report(&work, 1);
    CHECK_NEAR(latest.seconds * 999, latest.seconds_left, 1e-6);
    ts_progress_end(&work);
}

static void short_work_is_not_reported(void)
{
    ts_progress work;
    reports = 0;
    ts_progress_begin(&work, "short", 1000);
    for (int i = 1; i <= 1000; i++) ts_progress_reach(&work, i);
    ts_progress_end(&work);
    CHECK(reports == 0 || ts_seconds() >= work.started + 1);
}

static ts_status wait_a_little(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)task, (void)worker, (void)err;
    usleep(60000);
    return TS_OK;
}

static void submit_a_tenth(ts_graph *graph, void *context)
{
    (void)context;
    ts_graph_expect(graph, 200);
    for (int i = 0; i < 20; i++) ts_submit(graph, (ts_task){.body = wait_a_little});
}

static void a_graph_counts_against_the_tasks_expected(void)
{
    ts_graph *graph;
    ts_error err;
    reports = 0;
    ts_set_thread_count(1);
    if (!CHECK(!ts_graph_new(&graph, &err))) return;
    CHECK(!ts_graph_run(graph, submit_a_tenth, NULL, &err));
    CHECK(reports >= 2 && latest.ended);
    CHECK_NEAR(0.1, latest.fraction, 1e-12);
    ts_graph_free(graph);
}

int main(void)
{
    RUN(nested_work_fills_its_share_of_the_outermost);
    RUN(a_sliver_of_progress_gives_no_estimate_at_first);
    RUN(short_work_is_not_reported);
    RUN(a_graph_counts_against_the_tasks_expected);
    return check_summary();
}
