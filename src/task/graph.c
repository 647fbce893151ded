/* Each handle queues the claims on it in the order of submission, and grants one write or a run of
 * reads at a time. A task is ready when it holds all its claims. One lock guards all of this.
 * While tasks are brief, they are queued, taken and finished in bundles, to take it less often. */
#include "task/graph.h"

#include <omp.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/spin.h"
#include "base/threads.h"
#include "base/trace.h"
#include "comm/comm.h"
#include "task/device_driver.h"
#include "task/remote.h"

enum { RESUME_IN_FLIGHT = TS_MOST_IN_FLIGHT - TS_MOST_IN_FLIGHT / 8 };

/* With more brief tasks in flight than this for each thread, their records leave the cache. */
enum { BUNDLE = 32, BRIEF_IN_FLIGHT = 64 };

enum { ORDERED_SLOTS = 1024 }; /* a power of two */

static const double BRIEF_SECONDS = 1e-6, WEIGHT_OF_LATEST = 1.0 / 8;

/* A task that is briefer than this gains nothing from moving to another core. */
static const double TINY_SECONDS = 7e-7, SECONDS_ASIDE = 1e-4;

/* Waking a sleeper costs about as much as a small tile task. */
static const double SECONDS_BEFORE_SLEEP = 1e-3;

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
    graph->ready =
        ts_allocate(ORDERED_SLOTS + TS_MOST_IN_FLIGHT, sizeof *graph->ready, "a task graph", err);
    if (graph->ready) return TS_OK;
    ts_graph_free(graph);
    *out = NULL;
    return TS_NO_MEMORY;
}

void ts_graph_free(ts_graph *graph)
{
    if (!graph) return;
    ts_remote_free(graph->kept_remote);
    ts_pool_destroy(&graph->pool);
    pthread_cond_destroy(&graph->changed);
    pthread_mutex_destroy(&graph->lock);
    free(graph->ready);
    free(graph);
}

void ts_graph_announce(ts_graph *graph)
{
    const uint64_t changes = atomic_load_explicit(&graph->changes, memory_order_relaxed);
    atomic_store_explicit(&graph->changes, changes + 1, memory_order_relaxed);
    if (graph->sleepers) pthread_cond_broadcast(&graph->changed);
}

static void await_change(ts_graph *graph)
{
    const uint64_t seen = graph->changes;
    pthread_mutex_unlock(&graph->lock);
    const double deadline = ts_seconds() + SECONDS_BEFORE_SLEEP;
    for (int turns = 0; graph->changes == seen && ts_seconds() < deadline;) ts_spin(&turns);
    pthread_mutex_lock(&graph->lock);
    graph->sleepers++;
    while (graph->changes == seen) pthread_cond_wait(&graph->changed, &graph->lock);
    graph->sleepers--;
}

/* Most tasks become ready in the order in which they should run. Those wait in a ring, which is
 * quicker than the heap that follows it and takes the rest. */
static ts_ready_entry *ordered(const ts_graph *graph, int position)
{
    return &graph->ready[(graph->first_ordered + position) & (ORDERED_SLOTS - 1)];
}

static void push_ready(ts_graph *graph, ts_ready_entry entry)
{
    const int count = graph->ordered_count;
    if (count == 0 || (count < ORDERED_SLOTS && ts_ready_before(*ordered(graph, count - 1), entry)))
        *ordered(graph, graph->ordered_count++) = entry;
    else
        ts_ready_push(graph->ready + ORDERED_SLOTS, graph->ready_count - count, entry);
    graph->ready_count++;
}

static ts_job *pop_ready(ts_graph *graph)
{
    ts_ready_entry *heap = graph->ready + ORDERED_SLOTS;
    const ts_ready_entry *first = ordered(graph, 0);
    const int64_t in_heap = graph->ready_count-- - graph->ordered_count;
    if (graph->ordered_count == 0 || (in_heap > 0 && ts_ready_before(*heap, *first)))
        return ts_ready_pop(heap, in_heap);
    graph->first_ordered = (graph->first_ordered + 1) & (ORDERED_SLOTS - 1);
    graph->ordered_count--;
    return first->job;
}

void ts_job_make_ready(ts_graph *graph, ts_job *job)
{
    const ts_ready_entry entry = {job->task.priority, job->sequence, job};
    if (job->shipment)
        ts_ready_push(graph->remote->ready, graph->remote->ready_count++, entry);
    else
        push_ready(graph, entry);
    /* A worker waits only once it has found no task, so the first is news enough. */
    if (job->shipment || graph->ready_count == 1) ts_graph_announce(graph);
}

void ts_job_grant(ts_graph *graph, ts_job *job)
{
    if (--job->claims_missing > 0) return;
    if (graph->device_count && job->task.on_device && ts_driver_take(graph, job)) return;
    ts_job_make_ready(graph, job);
}

static void grant_waiting(ts_graph *graph, ts_handle *handle)
{
    for (const ts_claim *claim; (claim = handle->first_waiting);) {
        if (handle->holders > 0 && (claim->writes || handle->being_written)) return;
        handle->first_waiting = claim->next;
        handle->holders++;
        handle->being_written = claim->writes;
        ts_job_grant(graph, claim->job);
    }
}

void ts_handle_release(ts_graph *graph, ts_handle *handle)
{
    if (--handle->holders > 0) return;
    for (int form = 0; form < TS_FORMS; form++)
        if (handle->forms[form])
            ts_pool_give(&graph->pool, atomic_exchange(&handle->forms[form], NULL));
    if (handle->replica) {
        handle->replica->next = graph->remote->spent;
        graph->remote->spent = handle->replica;
    }
    grant_waiting(graph, handle);
}

void ts_job_finish(ts_graph *graph, ts_job *job)
{
    for (int i = 0; i < job->task.use_count; i++)
        if (job->task.uses[i].handle) ts_handle_release(graph, job->task.uses[i].handle);
    if (job->task.use_count > TS_MOST_USES_RECYCLED) {
        ts_pool_give(&graph->pool, job);
    } else {
        job->next = graph->finished[job->task.use_count];
        graph->finished[job->task.use_count] = job;
    }
    graph->in_flight--;
    if (graph->in_flight == 0 || graph->in_flight == graph->resume_at) ts_graph_announce(graph);
}

void ts_graph_fail(ts_graph *graph, ts_status status, const ts_error *err)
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
    for (int i = 0; i < job->task.use_count && !status; i++)
        status = ts_handle_to_host(job->task.uses[i].handle, job->task.uses[i].access, &err);
    const double started = ts_tracing ? ts_seconds() : 0;
    if (!status) status = job->task.body(&job->task, worker, &err);
    if (ts_tracing) ts_tracing(job->task.kind ? job->task.kind : "task", started);
    ts_graph_fail(worker->graph, status, &err);
}

static void count_progress(const ts_worker *worker, int64_t unfinished)
{
    const ts_graph *graph = worker->graph;
    const double submitted = (double)graph->submitted;
    worker->progress->total = graph->expected > submitted ? graph->expected : submitted;
    ts_progress_reach(worker->progress, submitted - (double)unfinished);
}

/* Holds the lock on entry and on return. */
static void follow_devices(const ts_worker *worker)
{
    ts_graph *graph = worker->graph;
    const int64_t unfinished = graph->in_flight;
    pthread_mutex_unlock(&graph->lock);
    if (!graph->status) count_progress(worker, unfinished);
    pthread_mutex_lock(&graph->lock);
}

/* The calling thread carries the messages between its tasks, so it never sleeps. */
static void communicate(ts_graph *graph)
{
    const bool idle = graph->ready_count == 0;
    const uint64_t seen = graph->changes;
    pthread_mutex_unlock(&graph->lock);
    ts_remote_poll(graph->remote, idle);
    if (idle && graph->changes == seen) ts_comm_idle();
    pthread_mutex_lock(&graph->lock);
}

/* Runs jobs until one proves long, and returns how many it ran. */
static int execute_bundle(ts_worker *worker, ts_job *const *jobs, int count)
{
    int done = 0;
    double before = ts_seconds();
    do {
        execute(worker, jobs[done++]);
        const double now = ts_seconds();
        /* The cap lets the mean recover soon from a thread that was merely descheduled. */
        const double taken =
            now - before < BUNDLE * BRIEF_SECONDS ? now - before : BUNDLE * BRIEF_SECONDS;
        worker->task_seconds += WEIGHT_OF_LATEST * (taken - worker->task_seconds);
        before = now;
    } while (done < count && worker->task_seconds < BRIEF_SECONDS);
    const bool brief = worker->task_seconds < BRIEF_SECONDS;
    if (worker->graph->brief != brief) worker->graph->brief = brief;
    return done;
}

/* Holds the lock on entry and on return. A bundle leaves most ready tasks to the other workers. */
static void run_ready(ts_worker *worker)
{
    ts_graph *graph = worker->graph;
    const bool bundles = worker->task_seconds < BRIEF_SECONDS && graph->threads > 1;
    const int64_t share = bundles ? graph->ready_count / graph->threads / 2 : 0;
    const int count = share > BUNDLE ? BUNDLE : share > 1 ? (int)share : 1;
    ts_job *jobs[BUNDLE];
    for (int i = 0; i < count; i++) jobs[i] = pop_ready(graph);
    const int64_t unfinished = graph->in_flight;
    pthread_mutex_unlock(&graph->lock);
    const int done = execute_bundle(worker, jobs, count);
    if (worker->progress && !graph->status) count_progress(worker, unfinished - done);
    pthread_mutex_lock(&graph->lock);
    for (int i = 0; i < count; i++) (i < done ? ts_job_finish : ts_job_make_ready)(graph, jobs[i]);
}

/* Leaves tiny tasks to the calling thread for a while, or until that finds a longer one. */
static void stand_aside(ts_graph *graph)
{
    pthread_mutex_unlock(&graph->lock);
    const double deadline = ts_seconds() + SECONDS_ASIDE;
    for (int turns = 0; graph->brief && ts_seconds() < deadline;) ts_spin(&turns);
    pthread_mutex_lock(&graph->lock);
}

/* Holds the lock on entry and on return. */
static void run_or_wait(ts_worker *worker)
{
    ts_graph *graph = worker->graph;
    const bool communicates = graph->remote && worker->progress;
    if (communicates) communicate(graph);
    if (graph->ready_count > 0) {
        run_ready(worker);
        const bool caller_helps = !graph->remote && !graph->device_count && graph->in_flight > 0;
        if (worker->task_seconds < TINY_SECONDS && !worker->progress && caller_helps)
            stand_aside(graph);
        return;
    }
    if (!communicates) await_change(graph);
    if (graph->driver && worker->progress) follow_devices(worker);
}

static void work_until(ts_graph *graph, int64_t in_flight)
{
    graph->resume_at = in_flight;
    while (graph->in_flight > in_flight) run_or_wait(graph->submitter);
}

static ts_job *take_job(ts_graph *graph, int use_count)
{
    if (use_count <= TS_MOST_USES_RECYCLED && graph->spare[use_count]) {
        ts_job *job = graph->spare[use_count];
        graph->spare[use_count] = job->next;
        return job;
    }
    ts_error err;
    const size_t bytes = sizeof(ts_job) + (size_t)use_count * (sizeof(ts_claim) + sizeof(ts_use));
    ts_job *job = ts_pool_take(&graph->pool, bytes, &err);
    if (!job) ts_graph_fail(graph, TS_NO_MEMORY, &err);
    return job;
}

ts_job *ts_job_new(ts_graph *graph, const ts_task *task)
{
    ts_job *job = take_job(graph, task->use_count);
    if (!job) return NULL;
    /* One claim more is granted last, when the job is in flight. */
    *job = (ts_job){*task, graph->submitted++, .claims_missing = task->use_count + 1};
    ts_use *uses = ts_job_uses(job);
    job->task.uses = uses;
    for (int i = 0; i < task->use_count; i++) {
        uses[i] = task->uses[i];
        job->claims[i] = (ts_claim){.job = job, .writes = uses[i].access & TS_WRITE};
    }
    return job;
}

/* Holds the lock on entry and on return. */
static void queue_claims(ts_graph *graph, ts_job *job)
{
    const int count = job->task.use_count;
    for (int i = 0; i < count; i++) {
        if (ts_is_foreign(graph->remote, &job->task.uses[i])) continue;
        ts_handle *handle = job->task.uses[i].handle;
        *(handle->first_waiting ? &handle->last_waiting->next : &handle->first_waiting) =
            &job->claims[i];
        handle->last_waiting = &job->claims[i];
        if (handle->first_waiting == &job->claims[i]) grant_waiting(graph, handle);
    }
    if (count <= TS_MOST_USES_RECYCLED && !graph->spare[count]) {
        graph->spare[count] = graph->finished[count];
        graph->finished[count] = NULL;
    }
    ts_job_grant(graph, job);
    if (++graph->in_flight == TS_MOST_IN_FLIGHT) work_until(graph, RESUME_IN_FLIGHT);
}

void ts_job_enqueue(ts_graph *graph, ts_job *job)
{
    pthread_mutex_lock(&graph->lock);
    queue_claims(graph, job);
    pthread_mutex_unlock(&graph->lock);
}

/* Takes the lock, and leaves it held. */
static void lock_and_queue_staged(ts_graph *graph)
{
    pthread_mutex_lock(&graph->lock);
    for (ts_job *job; (job = graph->first_staged);) {
        graph->first_staged = job->next;
        job->next = NULL;
        queue_claims(graph, job);
    }
    graph->staged_count = 0;
}

void ts_graph_catch_up(ts_graph *graph, int64_t most)
{
    lock_and_queue_staged(graph);
    work_until(graph, most);
    pthread_mutex_unlock(&graph->lock);
}

/* Only ranks and devices gain from a long view ahead of brief tasks. */
static void stage(ts_graph *graph, ts_job *job)
{
    *(graph->first_staged ? &graph->last_staged->next : &graph->first_staged) = job;
    graph->last_staged = job;
    if (++graph->staged_count < BUNDLE && graph->brief) return;
    lock_and_queue_staged(graph);
    const int64_t enough = BRIEF_IN_FLIGHT * (int64_t)graph->threads;
    while (graph->brief && graph->in_flight > enough && graph->ready_count > 0)
        run_ready(graph->submitter);
    pthread_mutex_unlock(&graph->lock);
}

static void submit_here(ts_graph *graph, const ts_task *task)
{
    ts_job *job = ts_job_new(graph, task);
    if (!job) return;
    if (graph->remote) ts_remote_await(graph->remote, job);
    (graph->remote || graph->device_count ? ts_job_enqueue : stage)(graph, job);
}

void ts_submit(ts_graph *graph, ts_task task)
{
    if (graph->status) return;
    if (!graph->remote || ts_remote_offer(graph->remote, &task)) submit_here(graph, &task);
}

static ts_status copy_replica(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    ts_handle_assign(ts_task_data(task, 1), ts_task_data(task, 0));
    return TS_OK;
}

void ts_submit_broadcast(ts_graph *graph, ts_use use, int64_t priority)
{
    if (graph->status || !graph->remote || use.home == TS_EVERY_RANK) return;
    const ts_task task = {
        copy_replica, priority,
        TS_USES({use.handle, TS_READ, .home = use.home}, {use.handle, .access = TS_WRITE}),
        .kind = "broadcast"};
    if (ts_is_foreign(graph->remote, &use))
        submit_here(graph, &task);
    else
        ts_remote_offer(graph->remote, &task);
}

static void take_part(ts_graph *graph, ts_graph_loop *loop, void *context, ts_progress *progress)
{
    ts_worker worker = {.graph = graph, .task_seconds = 2 * BRIEF_SECONDS};
    const bool submits = omp_get_thread_num() == 0;
    if (submits) {
        worker.progress = progress;
        graph->submitter = &worker;
        loop(graph, context);
        lock_and_queue_staged(graph);
        graph->submitter = NULL;
        graph->submitting = false;
        ts_graph_announce(graph);
    } else {
        pthread_mutex_lock(&graph->lock);
    }
    while (graph->submitting || graph->in_flight > 0) run_or_wait(&worker);
    graph->brief = false; /* nobody stands aside any longer */
    pthread_mutex_unlock(&graph->lock);
    ts_pool_give(&graph->pool, worker.scratch);
}

ts_status ts_graph_run_alone(ts_graph *graph, ts_graph_loop *loop, void *context, ts_error *err)
{
    graph->status = TS_OK;
    graph->submitting = true;
    graph->submitted = 0;
    graph->expected = 0;
    graph->brief = false;
    graph->threads = ts_thread_count();
    graph->device_count =
        graph->avoids_devices ? 0 : ts_devices_with(graph->preferred, graph->devices);
    ts_progress progress;
    ts_progress_begin(&progress, NULL, 0);
#pragma omp parallel num_threads(graph->threads)
    take_part(graph, loop, context, &progress);
    ts_driver_end(graph);
    ts_progress_end(&progress);
    if (graph->status) *err = graph->error;
    return graph->status;
}

ts_status ts_graph_run(ts_graph *graph, ts_graph_loop *loop, void *context, ts_error *err)
{
    if (ts_rank_count() == 1) return ts_graph_run_alone(graph, loop, context, err);
    const ts_status status = ts_remote_begin(graph, err);
    if (status) return status;
    ts_graph_run_alone(graph, loop, context, err);
    return ts_remote_end(graph, err);
}

void ts_graph_expect(ts_graph *graph, double tasks)
{
    graph->expected += graph->remote ? tasks / ts_rank_count() : tasks;
}

size_t ts_graph_bytes(const ts_graph *graph)
{
    return graph->pool.bytes;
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
    for (int turns = 0;; ts_spin(&turns)) {
        void *copy = handle->forms[form];
        if (!copy && atomic_compare_exchange_strong(&handle->forms[form], &copy, being_built)) {
            if ((copy = ts_pool_take(&worker->graph->pool, bytes, err))) build(handle, form, copy);
            handle->forms[form] = copy;
            return copy;
        }
        if (copy != being_built) return copy;
    }
}
