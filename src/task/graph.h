/* The dataflow engine. An algorithm is its sequential loop, submitting tasks that name the data
 * they read and write; the result is the loop's, whatever the schedule. */
#ifndef TS_GRAPH_H
#define TS_GRAPH_H
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "array/array.h"
#include "base/error.h"

typedef struct ts_graph ts_graph;
typedef struct ts_worker ts_worker;

enum { TS_FORMS = 3 };

/* Stands for a piece of data, and is the first member of whatever describes that data. Zero it
 * once; after that its fields are the engine's. */
typedef struct ts_handle {
    struct ts_claim *first_waiting, *last_waiting;
    int32_t holders; /* one writer, or any number of readers */
    bool being_written;
    _Atomic(void *) forms[TS_FORMS];
} ts_handle;

typedef struct ts_use {
    ts_handle *handle;
    ts_access access;
} ts_use;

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
void ts_graph_free(ts_graph *graph); /* accepts NULL */

/* Calls loop on this thread while the team runs what it submits, and returns when all has run.
 * After the first failure or an interrupt, the remaining bodies are skipped. */
typedef void ts_graph_loop(ts_graph *graph, void *context);
ts_status ts_graph_run(ts_graph *graph, ts_graph_loop *loop, void *context, ts_error *err);

/* Only from a loop. While too many tasks are in flight, the caller runs some. */
void ts_submit(ts_graph *graph, ts_task task);

/* Only from a loop: it will submit this many tasks more than it has said so far. Without that,
 * progress is counted against the tasks submitted, which run only a bounded way ahead. */
void ts_graph_expect(ts_graph *graph, double tasks);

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
