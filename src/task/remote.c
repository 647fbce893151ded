#include "task/remote.h"

#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/threads.h"
#include "comm/comm.h"
#include "task/courier.h"

enum { BUCKETS = 1 << 16, FIRST_READERS = 8, LEAD_TASKS = 128 };

/* Where a use and its data meet: whichever comes first waits here. */
typedef struct ts_appointment {
    struct ts_appointment *next;
    int origin, use;
    uint32_t number;
    ts_job *job;
    ts_replica *replica;
} ts_appointment;

void ts_remote_free(ts_remote *remote)
{
    if (!remote) return;
    free(remote->uses_by);
    free(remote->appointments);
    free(remote->ready);
    free(remote);
}

static ts_remote *new_remote(ts_error *err)
{
    const char *what = "a task graph";
    ts_remote *remote = ts_allocate_zeroed(1, sizeof *remote, what, err);
    if (remote &&
        (remote->uses_by =
             ts_allocate(2 * (int64_t)ts_rank_count(), sizeof(uint32_t), what, err)) &&
        (remote->appointments = ts_allocate_zeroed(BUCKETS, sizeof(void *), what, err)) &&
        (remote->ready = ts_allocate(TS_MOST_IN_FLIGHT, sizeof *remote->ready, what, err)))
        return remote;
    ts_remote_free(remote);
    return NULL;
}

/* A run that succeeds keeps every appointment, so it leaves their table empty. */
static ts_status renew(ts_graph *graph, ts_error *err)
{
    if (!graph->kept_remote && !(graph->kept_remote = new_remote(err))) return TS_NO_MEMORY;
    ts_remote *remote = graph->kept_remote;
    const int ranks = ts_rank_count();
    *remote =
        (ts_remote){.graph = graph,
                    .home = ts_rank() + 1,
                    .uses_by = memset(remote->uses_by, 0, 2 * (size_t)ranks * sizeof(uint32_t)),
                    .uses_of = remote->uses_by + ranks,
                    .appointments = remote->appointments,
                    .ready = remote->ready};
    return ts_courier_new(remote, &remote->courier, err);
}

/* A rank that lacks memory spoils the meeting for all, which spares a second collective. */
ts_status ts_remote_begin(ts_graph *graph, ts_error *err)
{
    const ts_status status = renew(graph, err);
    ts_error unmet;
    const ts_status met = ts_meet(status ? "a task graph, with no memory for it" : "a task graph",
                                  0, status ? &unmet : err);
    if (status) return status;
    if (met)
        ts_courier_free(graph->kept_remote->courier);
    else
        graph->remote = graph->kept_remote;
    return met;
}

ts_status ts_remote_end(ts_graph *graph, ts_error *err)
{
    ts_remote *remote = graph->remote;
    ts_remote_poll(remote, true);
    if (graph->status) *err = graph->error;
    const ts_status status = ts_agree(remote->failed_elsewhere ? TS_OK : graph->status, err);
    remote->abandoned = true;
    ts_courier_drain(remote->courier, status != TS_OK);
    ts_courier_free(remote->courier);
    graph->remote = NULL;
    if (!status) return TS_OK;
    ts_remote_free(remote);
    graph->kept_remote = NULL;
    return status;
}

static void *take(ts_remote *remote, size_t bytes)
{
    ts_error err;
    void *room = ts_pool_take(&remote->graph->pool, bytes, &err);
    if (!room) ts_graph_fail(remote->graph, TS_NO_MEMORY, &err);
    return room;
}

static bool add_reader(ts_remote *remote, ts_shipment *shipment, int rank, const ts_use *use)
{
    if (shipment->count == shipment->room) {
        const int64_t room = shipment->room ? 2 * shipment->room : FIRST_READERS;
        ts_reader *readers = take(remote, (size_t)room * sizeof *readers);
        if (!readers) return false;
        if (shipment->count)
            memcpy(readers, shipment->readers, (size_t)shipment->count * sizeof *readers);
        ts_pool_give(&remote->graph->pool, shipment->readers);
        shipment->readers = readers;
        shipment->room = room;
    }
    shipment->readers[shipment->count++] =
        (ts_reader){rank, remote->uses_by[rank]++, use->f32_suffices};
    return true;
}

static void add_readers(ts_remote *remote, ts_shipment *shipment, ts_home home, const ts_use *use)
{
    const int end = home == TS_EVERY_RANK ? ts_rank_count() : home;
    for (int rank = home == TS_EVERY_RANK ? 0 : home - 1; rank < end; rank++)
        if (rank + 1 != remote->home && !add_reader(remote, shipment, rank, use)) return;
}

/* Data that no task here has yet to write could all leave at once, and fill its readers' memory.
 * It waits until this rank's own work has nearly reached that point of the loop. */
static void hold_back_if_unpaced(ts_remote *remote, ts_shipment *shipment, const ts_handle *handle)
{
    pthread_mutex_lock(&remote->graph->lock);
    const bool paced = handle->first_waiting || (handle->holders && handle->being_written);
    pthread_mutex_unlock(&remote->graph->lock);
    if (paced) return;
    shipment->job->claims_missing++;
    *(remote->first_held ? &remote->last_held->next : &remote->first_held) = shipment;
    remote->last_held = shipment;
}

static void release_held(ts_remote *remote)
{
    ts_graph *graph = remote->graph;
    if (!remote->first_held) return;
    const int64_t lead = LEAD_TASKS * (int64_t)ts_thread_count();
    pthread_mutex_lock(&graph->lock);
    const int64_t reached = graph->status ? INT64_MAX : graph->submitted - graph->in_flight + lead;
    for (; remote->first_held && remote->first_held->job->sequence <= reached;
         remote->first_held = remote->first_held->next)
        ts_job_grant(graph, remote->first_held->job);
    pthread_mutex_unlock(&graph->lock);
}

/* Readers join one shipment until it leaves, or a write is submitted. */
static void ship(ts_remote *remote, const ts_use *use, ts_home to, int64_t priority)
{
    const bool lends = use->access & TS_WRITE;
    if (!lends && use->handle->shipment) {
        add_readers(remote, use->handle->shipment, to, use);
        return;
    }
    ts_shipment *shipment = take(remote, sizeof *shipment);
    const ts_task task = {.priority = priority, .use_count = 1, use};
    ts_job *job = shipment ? ts_job_new(remote->graph, &task) : NULL;
    if (!job) {
        ts_pool_give(&remote->graph->pool, shipment);
        return;
    }
    *shipment = (ts_shipment){.job = job};
    job->shipment = shipment;
    use->handle->shipment = lends ? NULL : shipment;
    add_readers(remote, shipment, to, use);
    if (!lends) hold_back_if_unpaced(remote, shipment, use->handle);
    ts_job_enqueue(remote->graph, job);
}

static ts_home home_of(const ts_task *task)
{
    ts_home home = task->home;
    for (int i = 0; i < task->use_count && home == TS_EVERY_RANK; i++)
        if (task->uses[i].access & TS_WRITE) home = task->uses[i].home;
    return home;
}

bool ts_remote_offer(ts_remote *remote, const ts_task *task)
{
    const ts_home home = home_of(task);
    for (int i = 0; i < task->use_count; i++) {
        const ts_use *use = &task->uses[i];
        /* Such data travels in broadcasts, and the next must not join the last. */
        if (use->home == TS_EVERY_RANK && use->access & TS_WRITE) use->handle->shipment = NULL;
        if (use->home != remote->home) continue;
        if (home != remote->home)
            ship(remote, use, home, task->priority);
        else if (use->access & TS_WRITE)
            use->handle->shipment = NULL;
    }
    return home == remote->home || home == TS_EVERY_RANK;
}

/* With no replica, the use is given up: the job's body will not run. */
static void bind(ts_remote *remote, ts_job *job, int index, ts_replica *replica)
{
    ts_use *use = &ts_job_uses(job)[index];
    ts_handle *handle = replica ? ts_replica_handle(replica) : NULL;
    if (handle && !handle->kind) {
        handle->kind = use->handle->kind;
        handle->kind->relocate(handle, replica->bytes, replica->width);
    }
    use->handle = handle;
    pthread_mutex_lock(&remote->graph->lock);
    ts_job_grant(remote->graph, job);
    pthread_mutex_unlock(&remote->graph->lock);
}

static void give_up(ts_remote *remote, const ts_appointment *appointment)
{
    if (appointment->job) {
        bind(remote, appointment->job, appointment->use, NULL);
        return;
    }
    pthread_mutex_lock(&remote->graph->lock);
    ts_handle_release(remote->graph, ts_replica_handle(appointment->replica));
    pthread_mutex_unlock(&remote->graph->lock);
}

static void attend(ts_remote *remote, ts_appointment side)
{
    ts_appointment **link =
        &remote->appointments[(side.number + (uint32_t)side.origin * 0x9e3779b1U) % BUCKETS];
    while (*link && ((*link)->origin != side.origin || (*link)->number != side.number))
        link = &(*link)->next;
    ts_appointment *other = *link;
    if (other) {
        const ts_appointment *user = side.job ? &side : other;
        bind(remote, user->job, user->use, side.job ? other->replica : side.replica);
        *link = other->next;
        ts_pool_give(&remote->graph->pool, other);
    } else if (!remote->abandoned && (*link = take(remote, sizeof side))) {
        **link = side;
    } else {
        give_up(remote, &side);
    }
}

void ts_remote_await(ts_remote *remote, ts_job *job)
{
    for (int i = 0; i < job->task.use_count; i++) {
        if (!ts_is_foreign(remote, &job->task.uses[i])) continue;
        const int origin = job->task.uses[i].home - 1;
        attend(remote, (ts_appointment){NULL, origin, i, remote->uses_of[origin]++, job, NULL});
    }
}

void ts_remote_deliver(ts_remote *remote, ts_replica *replica, const ts_reader *uses, int count)
{
    *ts_replica_handle(replica) = (ts_handle){.holders = count, .replica = replica};
    for (int i = 0; i < count; i++)
        attend(remote, (ts_appointment){.origin = replica->origin,
                                        .number = uses[i].number,
                                        .replica = replica});
}

void ts_remote_finish(ts_remote *remote, ts_shipment *shipment)
{
    ts_graph *graph = remote->graph;
    if (shipment->link && (*shipment->link = shipment->next)) shipment->next->link = shipment->link;
    pthread_mutex_lock(&graph->lock);
    ts_job_finish(graph, shipment->job);
    pthread_mutex_unlock(&graph->lock);
    ts_pool_give(&graph->pool, shipment->readers);
    ts_pool_give(&graph->pool, shipment);
}

static void bring_to_host(const ts_remote *remote, ts_handle *handle, ts_access access)
{
    ts_error err;
    if (!remote->graph->status)
        ts_graph_fail(remote->graph, ts_handle_to_host(handle, access, &err), &err);
}

static void dispatch(ts_remote *remote, ts_shipment *shipment)
{
    const ts_use *use = shipment->job->task.uses;
    if (use->handle->shipment == shipment) use->handle->shipment = NULL;
    if (use->access == TS_READ) shipment->from_device = ts_handle_lend_to_mpi(use->handle);
    if (!shipment->from_device.address) bring_to_host(remote, use->handle, use->access);
    if (remote->graph->status) {
        ts_device_loan_end(shipment->from_device);
        ts_remote_finish(remote, shipment);
        return;
    }
    if (use->access & TS_WRITE) {
        if ((shipment->next = remote->lent)) shipment->next->link = &shipment->next;
        *(shipment->link = &remote->lent) = shipment;
    }
    ts_courier_send(remote->courier, shipment);
}

/* After a failure no job waits for a message, since the other ranks stop sending. */
static void abandon(ts_remote *remote)
{
    remote->abandoned = true;
    ts_courier_abandon(remote->courier);
    while (remote->lent) ts_remote_finish(remote, remote->lent);
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        for (ts_appointment *waiting; (waiting = remote->appointments[bucket]);) {
            remote->appointments[bucket] = waiting->next;
            give_up(remote, waiting);
            ts_pool_give(&remote->graph->pool, waiting);
        }
    }
}

static ts_shipment *next_shipment(ts_remote *remote)
{
    pthread_mutex_lock(&remote->graph->lock);
    const ts_job *job =
        remote->ready_count ? ts_ready_pop(remote->ready, remote->ready_count--) : NULL;
    pthread_mutex_unlock(&remote->graph->lock);
    return job ? job->shipment : NULL;
}

void ts_remote_poll(ts_remote *remote, bool idle)
{
    ts_graph *graph = remote->graph;
    ts_error err;
    ts_graph_fail(graph, ts_poll_interrupt(&err), &err);
    release_held(remote);
    /* An idle rank always sends one more, so no limit can stall the job. */
    ts_shipment *shipment;
    for (bool owed = idle;
         (owed || ts_courier_has_room(remote->courier)) && (shipment = next_shipment(remote));
         owed = false)
        dispatch(remote, shipment);
    ts_courier_poll(remote->courier, idle);
    if (graph->status && !remote->abandoned) abandon(remote);

    pthread_mutex_lock(&graph->lock);
    ts_replica *spent = remote->spent;
    remote->spent = NULL;
    pthread_mutex_unlock(&graph->lock);
    for (ts_replica *next; spent; spent = next) {
        next = spent->next;
        if (spent->loan) bring_to_host(remote, ts_replica_handle(spent), TS_READ);
        ts_handle_forget(ts_replica_handle(spent));
        ts_courier_retire(remote->courier, spent);
    }
}
