/* The engine's own state, for this folder alone. */
#ifndef TS_TASK_JOB_H
#define TS_TASK_JOB_H
#include <pthread.h>

#include "base/progress.h"
#include "task/device.h"
#include "task/pool.h"
#include "task/ready.h"

enum { TS_MOST_IN_FLIGHT = 1 << 16 };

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
    struct ts_errand *errand; /* while it is with the devices */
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
    int64_t resume_at; /* the count in flight that the calling thread waits for */
    bool submitting, avoids_devices;
    _Atomic ts_status status;
    ts_error error;
    ts_pool pool;
    ts_worker *submitter;
    double expected;
    struct ts_remote *remote; /* while a run spans several ranks */
    struct ts_driver *driver; /* once a task of this run has gone to a device */
    ts_device *preferred, *devices[TS_MOST_DEVICES];
    int device_count;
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
