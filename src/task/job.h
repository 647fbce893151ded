/* The engine's own state, for this folder alone. */
#ifndef TS_TASK_JOB_H
#define TS_TASK_JOB_H
#include <pthread.h>

#include "base/progress.h"
#include "task/device.h"
#include "task/pool.h"
#include "task/ready.h"

enum { TS_MOST_IN_FLIGHT = 1 << 16, TS_MOST_USES_RECYCLED = 8, TS_CACHE_LINE = 64 };

typedef struct ts_claim {
    struct ts_claim *next;
    struct ts_job *job;
    bool writes;
} ts_claim;

/* A submitted task, or a shipment to other ranks. Its uses follow its claims in the same buffer. */
typedef struct ts_job {
    ts_task task;
    int64_t sequence;
    int claims_missing;
    struct ts_shipment *shipment;
    union {
        struct ts_errand *errand; /* while it is with the devices */
        struct ts_job *next;      /* while it is staged or spare */
    };
    ts_claim claims[];
} ts_job;

struct ts_worker {
    ts_graph *graph;
    void *scratch;
    size_t scratch_bytes;
    ts_progress *progress; /* the calling thread's alone */
    double task_seconds;   /* a running mean of its tasks' times */
};

/* Its parts lie on cache lines of their own, by who writes them. */
struct ts_graph { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    pthread_mutex_t lock;
    int64_t ready_count, in_flight;
    int64_t resume_at;                /* the count in flight that the calling thread waits for */
    int first_ordered, ordered_count; /* the ready tasks in the ring */
    int sleepers;
    bool submitting;
    ts_job *finished[TS_MOST_USES_RECYCLED + 1]; /* by their number of uses */

    _Alignas(
        TS_CACHE_LINE) _Atomic uint64_t changes; /* lets an idle worker watch without the lock */

    /* The calling thread's. */
    _Alignas(TS_CACHE_LINE) int64_t submitted;
    ts_job *spare[TS_MOST_USES_RECYCLED + 1];
    ts_job *first_staged, *last_staged; /* submitted, but their claims are not yet queued */
    int staged_count;
    double expected;

    /* Seldom written. */
    _Alignas(TS_CACHE_LINE) _Atomic ts_status status;
    _Atomic bool brief; /* the latest tasks took less time than passing the lock around does */
    bool avoids_devices;
    int threads, device_count;
    ts_ready_entry *ready;
    ts_worker *submitter;
    struct ts_remote *remote;      /* while a run spans several ranks */
    struct ts_remote *kept_remote; /* its tables, from one such run to the next */
    struct ts_driver *driver;      /* once a task of this run has gone to a device */
    ts_device *preferred, *devices[TS_MOST_DEVICES];
    ts_error error;
    pthread_cond_t changed;
    ts_pool pool;
};

static inline ts_use *ts_job_uses(ts_job *job)
{
    return (ts_use *)(job->claims + job->task.use_count);
}

/* NULL, and the run has failed, without memory. */
ts_job *ts_job_new(ts_graph *graph, const ts_task *task);

/* Queues the claims on this rank's data. While too much is in flight, the caller works. */
void ts_job_enqueue(ts_graph *graph, ts_job *job);

/* These need the graph's lock. */
void ts_job_grant(ts_graph *graph, ts_job *job);      /* one more of its claims */
void ts_job_make_ready(ts_graph *graph, ts_job *job); /* for the CPU, or to be sent */
void ts_graph_announce(ts_graph *graph);              /* wakes the idle workers */
void ts_job_finish(ts_graph *graph, ts_job *job);
void ts_handle_release(ts_graph *graph, ts_handle *handle);

#endif
