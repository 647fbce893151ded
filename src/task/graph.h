/* The dataflow engine. An algorithm is its sequential loop, submitting tasks that name the data
 * they read and write; the result is the loop's, whatever the schedule.
 *
 * Every rank runs the loop. A task runs at the home of the first data that it writes, or on every
 * rank if none of that has a home; other ranks' data is fetched for it, and returned if written. A
 * loop may leave out a task on a rank that neither runs it nor owns any of its data. */
#ifndef TS_GRAPH_H
#define TS_GRAPH_H
#include "base/error.h"
#include "task/handle.h"

typedef struct ts_graph ts_graph;
typedef struct ts_worker ts_worker;

typedef struct ts_task ts_task;
typedef ts_status ts_task_body(const ts_task *task, ts_worker *worker, ts_error *err);

struct ts_task {
    ts_task_body *body;
    int64_t priority; /* of the ready tasks, the lowest runs first; then the earliest submitted */
    const void *context;
    int64_t row, column; /* for the body */
    int use_count;
    const ts_use *uses; /* copied at submission; a task names each handle once */
    const char *kind;   /* its name in a trace */
    ts_home home;       /* where it runs, if not by the rule above */
    const struct ts_device_body *on_device; /* optional; see device.h */
};

/* The designated initialisers of use_count and uses. */
#define TS_USES(...)                                                                               \
    .uses = (const ts_use[]){__VA_ARGS__},                                                         \
    .use_count = sizeof((const ts_use[]){__VA_ARGS__}) / sizeof(ts_use)

static inline void *ts_task_data(const ts_task *task, int use)
{
    return task->uses[use].handle;
}

/* A graph keeps its workspace from one run to the next. */
ts_status ts_graph_new(ts_graph **out, ts_error *err);
void ts_graph_free(ts_graph *graph);          /* accepts NULL */
size_t ts_graph_bytes(const ts_graph *graph); /* of that workspace */

/* Calls loop on this thread while the team runs what it submits, and returns when all has run.
 * After the first failure or an interrupt, the remaining bodies are skipped. Collective: every rank
 * gets the same outcome. */
typedef void ts_graph_loop(ts_graph *graph, void *context);
ts_status ts_graph_run(ts_graph *graph, ts_graph_loop *loop, void *context, ts_error *err);

/* The same on this rank alone, for data that has no home. */
ts_status ts_graph_run_alone(ts_graph *graph, ts_graph_loop *loop, void *context, ts_error *err);

/* Only from a loop. While too many tasks are in flight, the caller runs some. */
void ts_submit(ts_graph *graph, ts_task task);

/* Only from a loop: runs tasks until no more than this many are in flight. */
void ts_graph_catch_up(ts_graph *graph, int64_t most);

/* Copies data from its home into every other rank's own handle for it, which the use names. */
void ts_submit_broadcast(ts_graph *graph, ts_use use, int64_t priority);

/* Only from a loop: it will submit this many tasks more than it has said so far. Without that,
 * progress is counted against the tasks submitted, which run only a bounded way ahead. */
void ts_graph_expect(ts_graph *graph, double tasks);

/* Fails the run, unless it has failed already. Accepts TS_OK. */
void ts_graph_fail(ts_graph *graph, ts_status status, const ts_error *err);

/* Whether the run has failed, so that a long loop may stop submitting. */
bool ts_graph_failed(const ts_graph *graph);

/* Room that is this worker's until its body returns or asks again; NULL without memory. */
void *ts_scratch(ts_worker *worker, size_t bytes, ts_error *err);

/* A derived copy of data that the running task only reads. The first reader to ask builds it, and
 * it is dropped after the last reader of this version. NULL without memory. */
typedef void ts_form_builder(const ts_handle *handle, int form, void *out);
const void *ts_form(ts_worker *worker, ts_handle *handle, int form, size_t bytes,
                    ts_form_builder *build, ts_error *err);
#endif
