/* The engine between ranks, for this folder alone. Only the calling thread uses it, except where
 * the graph's lock is named.
 *
 * A task that uses another rank's data is submitted on both ranks, so both can count such uses.
 * A message lists the uses that it serves by those numbers. Nothing else identifies data or its
 * version, and a rank needs to see no task that does not touch its own data. */
#ifndef TS_REMOTE_H
#define TS_REMOTE_H
#include "task/job.h"

typedef struct ts_reader {
    int32_t rank;
    uint32_t number; /* among that rank's uses of the owner's data */
    bool f32_suffices;
} ts_reader;

/* One version of this rank's data, on its way to its readers; or lent to one writer. */
typedef struct ts_shipment {
    ts_job *job;
    ts_reader *readers;
    int64_t count, room;
    struct ts_shipment *next, **link; /* among those that are held back, or lent */
    ts_device_loan from_device;       /* if MPI reads the data there */
} ts_shipment;

/* A copy of another rank's data. Its description follows it. */
typedef struct ts_replica {
    _Alignas(16) struct ts_replica *next; /* among those that are spent */
    struct ts_payload *payload;
    void *bytes;
    int64_t width;
    int origin;
    ts_shipment *loan; /* the lender's address of it, if this copy goes back */
} ts_replica;

static inline ts_handle *ts_replica_handle(ts_replica *replica)
{
    return (ts_handle *)(replica + 1);
}

typedef struct ts_remote {
    ts_graph *graph;
    struct ts_courier *courier;
    ts_home home;
    uint32_t *uses_by, *uses_of; /* for each rank: its uses of our data, and ours of its */
    struct ts_appointment **appointments;
    ts_shipment *lent, *first_held, *last_held;
    bool abandoned, failed_elsewhere;

    /* Under the graph's lock. */
    ts_ready_entry *ready;
    int64_t ready_count;
    ts_replica *spent;
} ts_remote;

/* Both are collective. The end gives every rank one outcome, and leaves no message behind. */
ts_status ts_remote_begin(ts_graph *graph, ts_error *err);
ts_status ts_remote_end(ts_graph *graph, ts_error *err);
void ts_remote_free(ts_remote *remote); /* between runs; accepts NULL */

static inline bool ts_is_foreign(const ts_remote *remote, const ts_use *use)
{
    return remote && use->home != TS_EVERY_RANK && use->home != remote->home;
}

/* Arranges for this rank's data to reach the task. True if the task runs here. */
bool ts_remote_offer(ts_remote *remote, const ts_task *task);

/* Grants each of the job's claims on other ranks' data when that has come. */
void ts_remote_await(ts_remote *remote, ts_job *job);

/* Moves messages along. `idle` says that no task is ready. Takes the graph's lock itself. */
void ts_remote_poll(ts_remote *remote, bool idle);

/* For the courier. */
void ts_remote_deliver(ts_remote *remote, ts_replica *replica, const ts_reader *uses, int count);
void ts_remote_finish(ts_remote *remote, ts_shipment *shipment);
#endif
