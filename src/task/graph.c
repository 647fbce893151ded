/* Each handle queues the claims on it in the order of submission, and grants one write or a run of
 * reads at a time. A task is ready when it holds all its claims. One lock guards all of this. */
#include "task/graph.h"

#include <omp.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/threads.h"
#include "base/trace.h"
#include "task/pool.h"
#include "task/ready.h"

enum { MOST_IN_FLIGHT = 1 << 16, RESUME_IN_FLIGHT = MOST_IN_FLIGHT - MOST_IN_FLIGHT / 8 };

/* Waking a sleeper costs about as much as a small tile task. */
static const double SECONDS_BEFORE_SLEEP = 1e-3;

typedef struct ts_claim {
    struct ts_claim *next;
    struct ts_job *job;
    bool writes;
} ts_claim;

/* A submitted task. Its uses follow its claims in the same buffer. */
typedef struct ts_job {
    ts_task task;
    int64_t sequence;
    int claims_missing;
    ts_claim claims[];
} ts_job;

struct ts_worker {
    ts_graph *graph;
    void *scratch;
    size_t scratch_bytes;
    ts_progress *progress; /* the calling thread's alone */
};

struct ts_graph {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic uint64_t changes; /* lets an idle worker watch without the lock */
    int sleepers;
    ts_ready_entry *ready;
    int64_t ready_count, in_flight, submitted;
    bool submitting;
    _Atomic ts_status status;
    ts_error error;
    ts_pool pool;
    ts_worker *submitter;
    double expected;
};

ts_status ts_graph_new(ts_graph **out, ts_error *err)
{
    ts_graph *graph = *out = ts_allocate_zeroed(1, sizeof *graph, "a task graph", err);
    if (!graph) return TS_NO_MEMORY;
    pthread_mutexattr_t spins_first;
    pthread_mutexattr_init(&spins_first);
    pthread_mutexattr_settype(&spins_first, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(&graph->lock, &spins_first);
    pthread_mutexattr_destroy(&spins_first);
    pthread_cond_init(&graph->changed, NULL);
    ts_pool_init(&graph->pool);
    graph->ready = ts_allocate(MOST_IN_FLIGHT, sizeof *graph->ready, "a task graph", err);
    if (graph->ready) return TS_OK;
    ts_graph_free(graph);
    *out = NULL;
    return TS_NO_MEMORY;
}

void ts_graph_free(ts_graph *graph)
{
    if (!graph) return;
    ts_pool_destroy(&graph->pool);
    pthread_cond_destroy(&graph->changed);
    pthread_mutex_destroy(&graph->lock);
    free(graph->ready);
    free(graph);
}

static void announce_change(ts_graph *graph)
{
    atomic_fetch_add_explicit(&graph->changes, 1, memory_order_relaxed);
    if (graph->sleepers) pthread_cond_broadcast(&graph->changed);
}

static void await_change(ts_graph *graph)
{
    const uint64_t seen = graph->changes;
    pthread_mutex_unlock(&graph->lock);
    const double deadline = ts_seconds() + SECONDS_BEFORE_SLEEP;
    while (graph->changes == seen && ts_seconds() < deadline) sched_yield();
    pthread_mutex_lock(&graph->lock);
    graph->sleepers++;
    while (graph->changes == seen) pthread_cond_wait(&graph->changed, &graph->lock);
    graph->sleepers--;
}

static void make_ready(ts_graph *graph, ts_job *job)
{
    ts_ready_push(graph->ready, graph->ready_count++,
                  (ts_ready_entry){job->task.priority, job->sequence, job});
    announce_change(graph);
}

static void grant_waiting(ts_graph *graph, ts_handle *handle)
{
    for (const ts_claim *claim; (claim = handle->first_waiting);) {
        if (handle->holders > 0 && (claim->writes || handle->being_written)) return;
        handle->first_waiting = claim->next;
        handle->holders++;
        handle->being_written = claim->writes;
        if (--claim->job->claims_missing == 0) make_ready(graph, claim->job);
    }
}

static void release(ts_graph *graph, ts_handle *handle)
{
    if (--handle->holders > 0) return;
    for (int form = 0; form < TS_FORMS; form++)
        if (handle->forms[form])
            ts_pool_give(&graph->pool, atomic_exchange(&handle->forms[form], NULL));
    grant_waiting(graph, handle);
}

static void keep_first_failure(ts_graph *graph, ts_status status, const ts_error *err)
{
    ts_status none = TS_OK;
    if (status && atomic_compare_exchange_strong(&graph->status, &none, status))
        graph->error = *err;
}

static void execute(ts_worker *worker, const ts_job *job)
{
    if (worker->graph->status) return;
    ts_error err;
    ts_status status = ts_poll_interrupt(&err);
    const double started = ts_tracing ? ts_seconds() : 0;
    if (!status) status = job->task.body(&job->task, worker, &err);
    if (ts_tracing) ts_tracing(job->task.kind ? job->task.kind : "task", started);
    keep_first_failure(worker->graph, status, &err);
}

static void count_progress(const ts_worker *worker, int64_t unfinished)
{
    const ts_graph *graph = worker->graph;
    const double submitted = (double)graph->submitted;
    worker->progress->total = graph->expected > submitted ? graph->expected : submitted;
    ts_progress_reach(worker->progress, submitted - (double)unfinished);
}

/* Holds the lock on entry and on return. */
static void run_or_wait(ts_worker *worker)
{
    ts_graph *graph = worker->graph;
    if (graph->ready_count == 0) {
        await_change(graph);
        return;
    }
    ts_job *job = ts_ready_pop(graph->ready, graph->ready_count--);
    const int64_t unfinished = graph->in_flight - 1;
    pthread_mutex_unlock(&graph->lock);
    execute(worker, job);
    if (worker->progress && !graph->status) count_progress(worker, unfinished);
    pthread_mutex_lock(&graph->lock);
    for (int i = 0; i < job->task.use_count; i++) release(graph, job->task.uses[i].handle);
    ts_pool_give(&graph->pool, job);
    graph->in_flight--;
    if (graph->in_flight == 0 || graph->in_flight == RESUME_IN_FLIGHT) announce_change(graph);
}

static ts_job *new_job(ts_graph *graph, const ts_task *task)
{
    ts_error err;
    const size_t bytes =
        sizeof(ts_job) + (size_t)task->use_count * (sizeof(ts_claim) + sizeof(ts_use));
    ts_job *job = ts_pool_take(&graph->pool, bytes, &err);
    if (!job) {
        keep_first_failure(graph, TS_NO_MEMORY, &err);
        return NULL;
    }
    ts_use *uses = (ts_use *)(job->claims + task->use_count);
    *job = (ts_job){*task, graph->submitted++, task->use_count};
    job->task.uses = uses;
    for (int i = 0; i < task->use_count; i++) {
        uses[i] = task->uses[i];
        job->claims[i] = (ts_claim){.job = job, .writes = uses[i].access & TS_WRITE};
    }
    return job;
}

void ts_submit(ts_graph *graph, ts_task task)
{
    ts_job *job = graph->status ? NULL : new_job(graph, &task);
    if (!job) return;
    pthread_mutex_lock(&graph->lock);
    for (int i = 0; i < task.use_count; i++) {
        ts_handle *handle = task.uses[i].handle;
        *(handle->first_waiting ? &handle->last_waiting->next : &handle->first_waiting) =
            &job->claims[i];
        handle->last_waiting = &job->claims[i];
        grant_waiting(graph, handle);
    }
    if (task.use_count == 0) make_ready(graph, job);
    if (++graph->in_flight == MOST_IN_FLIGHT)
        while (graph->in_flight > RESUME_IN_FLIGHT) run_or_wait(graph->submitter);
    pthread_mutex_unlock(&graph->lock);
}

static void take_part(ts_graph *graph, ts_graph_loop *loop, void *context, ts_progress *progress)
{
    ts_worker worker = {.graph = graph};
    const bool submits = omp_get_thread_num() == 0;
    if (submits) {
        worker.progress = progress;
        graph->submitter = &worker;
        loop(graph, context);
        graph->submitter = NULL;
    }
    pthread_mutex_lock(&graph->lock);
    if (submits) {
        graph->submitting = false;
        announce_change(graph);
    }
    while (graph->submitting || graph->in_flight > 0) run_or_wait(&worker);
    pthread_mutex_unlock(&graph->lock);
    ts_pool_give(&graph->pool, worker.scratch);
}

ts_status ts_graph_run(ts_graph *graph, ts_graph_loop *loop, void *context, ts_error *err)
{
    graph->status = TS_OK;
    graph->submitting = true;
    graph->submitted = 0;
    graph->expected = 0;
    ts_progress progress;
    ts_progress_begin(&progress, NULL, 0);
#pragma omp parallel num_threads(ts_thread_count())
    take_part(graph, loop, context, &progress);
    ts_progress_end(&progress);
    if (graph->status) *err = graph->error;
    return graph->status;
}

void ts_graph_expect(ts_graph *graph, double tasks)
{
    graph->expected += tasks;
}

bool ts_graph_failed(const ts_graph *graph)
{
    return graph->status != TS_OK;
}

void *ts_scratch(ts_worker *worker, size_t bytes, ts_error *err)
{
    if (bytes > worker->scratch_bytes || !worker->scratch) {
        ts_pool_give(&worker->graph->pool, worker->scratch);
        worker->scratch = ts_pool_take(&worker->graph->pool, bytes, err);
        worker->scratch_bytes = bytes;
    }
    return worker->scratch;
}

const void *ts_form(ts_worker *worker, ts_handle *handle, int form, size_t bytes,
                    ts_form_builder *build, ts_error *err)
{
    void *const being_built = handle;
    for (;; sched_yield()) {
        void *copy = handle->forms[form];
        if (!copy && atomic_compare_exchange_strong(&handle->forms[form], &copy, being_built)) {
            if ((copy = ts_pool_take(&worker->graph->pool, bytes, err))) build(handle, form, copy);
            handle->forms[form] = copy;
            return copy;
        }
        if (copy != being_built) return copy;
    }
}
