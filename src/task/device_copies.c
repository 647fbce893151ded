#include "task/device_copies.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/integers.h"
#include "base/memory.h"
#include "base/trace.h"
#include "comm/comm.h"

enum { MOST_TRANSFERS = 64, MOST_MOVING_BYTES = 256 << 20, PITCH_GRAIN = 16 };

/* Outlives its handle until its transfers have ended. */
typedef struct ts_residence {
    ts_handle *handle;
    ts_region region;
    ts_data_copy host, *adopted; /* the devices' copies are the host's siblings */
    uint64_t version;
    int transfers;
    struct ts_residence *next_visitor, **visitor_link; /* of data that does not stay */
} ts_residence;

typedef struct transfer {
    struct transfer *next;
    ts_data_copy *from, *to;
    void *pinned;
    ts_event *event;
    uint64_t version;
    bool evicts;
    double started;
} transfer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ts_memory memories[TS_MOST_DEVICES];
static ts_residence *visitors;
static transfer *transfers;
static int64_t transfer_count, moving_bytes, loans;

void ts_copies_lock(void)
{
    pthread_mutex_lock(&lock);
}

void ts_copies_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

ts_status ts_memory_of(ts_device *device, ts_memory **out, ts_error *err)
{
    ts_memory *memory = *out = &memories[ts_device_facts_of(device)->index];
    memory->device = memory->arena.device = device;
    ts_status status = TS_OK;
    for (int i = 0; i < TS_STREAMS && !status; i++)
        if (!memory->streams[i])
            status = (i == TS_URGENT ? ts_urgent_stream_new
                                     : ts_stream_new)(device, &memory->streams[i], err);
    return status;
}

ts_device_work ts_device_work_of(ts_device *device)
{
    ts_copies_lock();
    const ts_device_work work = memories[ts_device_facts_of(device)->index].work;
    ts_copies_unlock();
    return work;
}

/* The host sees only when work was queued and when it had ended. */
void ts_memory_trace(const ts_memory *memory, int stream, const char *kind, double started)
{
    static const char *const names[TS_STREAMS] = {"bulk", "urgent", "inbound", "outbound"};
    static double ended[TS_MOST_DEVICES * TS_STREAMS];
    if (!ts_tracing) return;
    const ts_device_facts *facts = ts_device_facts_of(memory->device);
    const int number = facts->index * TS_STREAMS + stream;
    ts_tracing_on = &(ts_track){number, facts->name, names[stream]};
    ts_tracing(kind ? kind : "task", started > ended[number] ? started : ended[number]);
    ts_tracing_on = NULL;
    ended[number] = ts_seconds();
}

static int64_t size_of(const ts_residence *r)
{
    return r->region.width * r->region.runs;
}

static void pin(ts_data_copy *copy)
{
    if (copy->pins++ > 0 || !copy->room) return;
    *(copy->older ? &copy->older->newer : &copy->memory->oldest) = copy->newer;
    *(copy->newer ? &copy->newer->older : &copy->memory->newest) = copy->older;
}

void ts_copy_unpin(ts_data_copy *copy)
{
    if (--copy->pins > 0 || !copy->room) return;
    ts_memory *memory = copy->memory;
    if (copy->valid) {
        copy->newer = NULL;
        copy->older = memory->newest;
        *(copy->older ? &copy->older->newer : &memory->oldest) = copy;
        memory->newest = copy;
        return;
    }
    ts_data_copy **link = &copy->of->host.sibling;
    while (*link != copy) link = &(*link)->sibling;
    *link = copy->sibling;
    ts_arena_give(&memory->arena, copy->room);
    free(copy);
}

/* A copy that is not valid goes as soon as nothing pins it. */
static void invalidate(ts_data_copy *copy)
{
    pin(copy);
    copy->valid = false;
    ts_copy_unpin(copy);
}

void ts_copy_written(ts_data_copy *copy)
{
    copy->of->version++;
    copy->valid = true;
    for (ts_data_copy *other = &copy->of->host, *next; other; other = next) {
        next = other->sibling;
        if (other != copy) invalidate(other);
    }
}

static void free_if_unused(ts_residence *r)
{
    if (r->handle || r->transfers > 0) return;
    free(r->adopted);
    free(r);
}

static void detach(ts_residence *r)
{
    ts_copy_written(&r->host);
    if (r->visitor_link && (*r->visitor_link = r->next_visitor))
        r->next_visitor->visitor_link = r->visitor_link;
    r->handle->residence = NULL;
    r->handle = NULL;
    free_if_unused(r);
}

static ts_residence *residence_of(ts_handle *handle, ts_error *err)
{
    if (handle->residence) return handle->residence;
    ts_residence *r = ts_allocate(1, sizeof *r, "a task graph", err);
    if (!r) return NULL;
    *r = (ts_residence){handle, handle->kind->region(handle), .host = {r, .valid = true}};
    if (!handle->stays) {
        if ((r->next_visitor = visitors)) visitors->visitor_link = &r->next_visitor;
        *(r->visitor_link = &visitors) = r;
    }
    handle->residence = r;
    return r;
}

static ts_status queue_transfer(transfer *t, ts_error *err)
{
    const ts_data_copy *from = t->from, *to = t->to;
    const ts_region region = from->of->region;
    const ts_memory *memory = to->memory ? to->memory : from->memory;
    ts_stream *stream = memory->streams[to->memory ? TS_INBOUND : TS_OUTBOUND];
    const ts_extent extent = {region.width, region.runs, to->memory ? to->pitch : region.width,
                              from->memory ? from->pitch : region.width};
    ts_status status;
    if (from->memory && to->memory) {
        status = ts_device_copy(stream, to->place, from->place, extent, err);
    } else if ((status =
                    ts_pinned_new(memory->device, (uint64_t)size_of(to->of), &t->pinned, err))) {
        return status;
    } else if (from->memory) {
        status = ts_download(stream, t->pinned, from->place, extent, err);
    } else {
        ts_region_copy((ts_region){t->pinned, region.width, region.runs, region.width}, region);
        status = ts_upload(stream, to->place, t->pinned, extent, err);
    }
    if (!status && !(status = ts_event_record(stream, &t->event, err))) return TS_OK;
    ts_stream_wait(stream, &(ts_error){0});
    ts_pinned_free(memory->device, t->pinned);
    return status;
}

static ts_status start_transfer(ts_data_copy *from, ts_data_copy *to, bool evicts, ts_error *err)
{
    transfer *t = ts_allocate(1, sizeof *t, "a task graph", err);
    if (!t) return TS_NO_MEMORY;
    *t = (transfer){transfers, from, to, .version = to->of->version, evicts, ts_seconds()};
    const ts_status status = queue_transfer(t, err);
    if (status) {
        free(t);
        return status;
    }
    transfers = t;
    transfer_count++;
    moving_bytes += size_of(to->of);
    if (evicts) from->memory->leaving += size_of(to->of);
    to->of->transfers++;
    to->arriving = true;
    pin(from);
    pin(to);
    return TS_OK;
}

static void end_transfer(transfer *t, bool succeeded)
{
    ts_residence *r = t->to->of;
    const bool inbound = t->to->memory, current = succeeded && t->version == r->version;
    ts_memory *memory = inbound ? t->to->memory : t->from->memory;
    if (current && !inbound)
        ts_region_copy(r->region,
                       (ts_region){t->pinned, r->region.width, r->region.runs, r->region.width});
    t->to->valid |= current;
    t->to->arriving = false;
    if (t->evicts) memory->leaving -= size_of(r);
    if (t->evicts && current && t->from->pins == 1) {
        t->from->valid = false;
        memory->work.evictions++;
    }
    *(inbound ? &memory->work.bytes_in : &memory->work.bytes_out) += size_of(r);
    ts_memory_trace(memory, inbound ? TS_INBOUND : TS_OUTBOUND, "transfer", t->started);
    transfer_count--;
    moving_bytes -= size_of(r);
    ts_copy_unpin(t->from);
    ts_copy_unpin(t->to);
    ts_event_free(t->event);
    ts_pinned_free(memory->device, t->pinned);
    free(t);
    r->transfers--;
    free_if_unused(r);
}

ts_status ts_transfers_poll(int *ended, ts_error *err)
{
    *ended = 0;
    for (transfer **link = &transfers, *t; (t = *link);) {
        bool done = false;
        const ts_status status = ts_event_test(t->event, &done, err);
        if (!status && !done) {
            link = &t->next;
            continue;
        }
        *link = t->next;
        end_transfer(t, !status);
        ++*ended;
        if (status) return status;
    }
    return TS_OK;
}

bool ts_transfers_pending(void)
{
    return transfers || loans;
}

static ts_status await_transfers(ts_error *err)
{
    int ended;
    const ts_status status = ts_transfers_poll(&ended, err);
    if (ended || !transfers) return status;
    ts_copies_unlock();
    nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
    ts_copies_lock();
    return TS_OK;
}

static bool may_transfer(const ts_data_copy *to)
{
    return !to->arriving && transfer_count < MOST_TRANSFERS && moving_bytes < MOST_MOVING_BYTES;
}

static bool can_reach(const ts_data_copy *from, const ts_data_copy *to)
{
    return !to->memory || ts_device_facts_of(from->memory->device)->backend ==
                              ts_device_facts_of(to->memory->device)->backend;
}

ts_status ts_copy_fetch(ts_data_copy *copy, ts_error *err)
{
    if (copy->valid || !may_transfer(copy)) return TS_OK;
    ts_data_copy *host = &copy->of->host;
    for (ts_data_copy *from = host->sibling; from; from = from->sibling)
        if (from->valid && can_reach(from, copy)) return start_transfer(from, copy, false, err);
    return host->valid ? start_transfer(host, copy, false, err) : ts_copy_fetch(host, err);
}

static ts_status await_valid(ts_data_copy *copy, ts_error *err)
{
    ts_status status = TS_OK;
    while (!status && !copy->valid)
        if (!(status = ts_copy_fetch(copy, err))) status = await_transfers(err);
    return status;
}

static bool is_only_valid(const ts_data_copy *copy)
{
    for (const ts_data_copy *other = &copy->of->host; other; other = other->sibling)
        if (other != copy && other->valid) return false;
    return true;
}

/* Drops the copy that has been unused the longest, or starts to write it back. */
static ts_status evict(ts_memory *memory, bool *possible, ts_error *err)
{
    ts_data_copy *copy = memory->oldest;
    *possible = copy && (!is_only_valid(copy) || may_transfer(&copy->of->host));
    if (!*possible) return TS_OK;
    if (is_only_valid(copy)) return start_transfer(copy, &copy->of->host, true, err);
    memory->work.evictions++;
    invalidate(copy);
    return TS_OK;
}

ts_status ts_memory_clear(ts_memory *memory, ts_error *err)
{
    ts_status status = TS_OK;
    for (bool possible; !status && (memory->oldest || transfers);)
        if (!(status = evict(memory, &possible, err)) && !possible) status = await_transfers(err);
    ts_arena_trim(&memory->arena);
    return status;
}

/* Leaves *out NULL if there is no room yet. */
static ts_status new_copy(ts_memory *memory, ts_residence *r, ts_data_copy **out, ts_error *err)
{
    enum { WRITTEN_AHEAD = 4 };
    const int64_t pitch = ts_round_up(r->region.width, PITCH_GRAIN), bytes = pitch * r->region.runs;
    ts_room *room;
    while (!(room = ts_arena_take(&memory->arena, bytes))) {
        bool possible = memory->leaving < WRITTEN_AHEAD * bytes;
        const ts_status status = possible ? evict(memory, &possible, err) : TS_OK;
        if (status || !possible) return status;
    }
    if (!(*out = ts_allocate(1, sizeof **out, "a task graph", err))) {
        ts_arena_give(&memory->arena, room);
        return TS_NO_MEMORY;
    }
    **out =
        (ts_data_copy){r, memory, room, room->place, pitch, .pins = 1, .sibling = r->host.sibling};
    r->host.sibling = *out;
    return TS_OK;
}

static ts_data_copy *pin_existing(const ts_memory *memory, const ts_residence *r)
{
    ts_data_copy *copy = r ? r->host.sibling : NULL;
    while (copy && copy->memory != memory) copy = copy->sibling;
    if (copy) pin(copy);
    return copy;
}

ts_status ts_copies_reserve(ts_memory *memory, const ts_task *task, ts_data_copy **out,
                            bool *reserved, ts_error *err)
{
    for (int i = 0; i < task->use_count; i++)
        out[i] = pin_existing(memory, task->uses[i].handle->residence);
    ts_status status = TS_OK;
    *reserved = true;
    for (int i = 0; i < task->use_count && *reserved; i++) {
        if (out[i] || ts_handle_bytes(task->uses[i].handle) == 0) continue;
        ts_residence *r = residence_of(task->uses[i].handle, err);
        /* Two uses of other ranks' data may share a replica. */
        if (!(out[i] = pin_existing(memory, r)))
            status = r ? new_copy(memory, r, &out[i], err) : TS_NO_MEMORY;
        *reserved = out[i];
    }
    for (int i = 0; i < task->use_count && !*reserved; i++) {
        if (out[i]) ts_copy_unpin(out[i]);
        out[i] = NULL;
    }
    return status;
}

static void trim_arenas(void)
{
    for (int i = 0; i < TS_MOST_DEVICES; i++) ts_arena_trim(&memories[i].arena);
}

ts_status ts_copies_settle(ts_error *err)
{
    ts_status status = TS_OK;
    while (visitors) {
        const ts_residence *last = visitors;
        for (int64_t ahead = 0; !status && last && ahead < MOST_TRANSFERS; ahead++) {
            status = ts_copy_fetch((ts_data_copy *)&last->host, err);
            last = last->next_visitor;
        }
        if (!status && !visitors->host.valid) status = await_transfers(err);
        while (visitors && (status || visitors->host.valid)) detach(visitors);
    }
    for (ts_error ignored; transfers;) await_transfers(&ignored);
    trim_arenas();
    return status;
}

ts_status ts_handle_bring_back(ts_handle *handle, ts_access access, ts_error *err)
{
    ts_copies_lock();
    ts_residence *r = handle->residence;
    const ts_status status = r ? await_valid(&r->host, err) : TS_OK;
    if (r && !status && (access & TS_WRITE)) {
        if (r->adopted)
            ts_copy_written(&r->host);
        else
            detach(r);
    }
    ts_copies_unlock();
    return status;
}

void ts_handle_forget(ts_handle *handle)
{
    if (!handle->residence) return;
    ts_copies_lock();
    if (handle->residence) detach(handle->residence);
    if (handle->stays) trim_arenas();
    ts_copies_unlock();
}

ts_status ts_handle_adopt(ts_handle *handle, ts_place place, int64_t pitch, ts_error *err)
{
    ts_handle_forget(handle);
    if (ts_handle_bytes(handle) == 0) return TS_OK;
    handle->stays = true;
    ts_copies_lock();
    ts_memory *memory;
    ts_status status = ts_memory_of(ts_buffer_device(place.buffer), &memory, err);
    ts_residence *r = status ? NULL : residence_of(handle, err);
    if (r && (r->adopted = ts_allocate(1, sizeof *r->adopted, "a task graph", err))) {
        *(r->host.sibling = r->adopted) = (ts_data_copy){r, memory, .place = place, pitch};
        ts_copy_written(r->adopted);
    } else if (!status) {
        status = TS_NO_MEMORY;
    }
    ts_copies_unlock();
    return status;
}

ts_status ts_handle_return(ts_handle *handle, ts_error *err)
{
    ts_copies_lock();
    const ts_residence *r = handle->residence;
    const ts_status status = r && r->adopted ? await_valid(r->adopted, err) : TS_OK;
    ts_copies_unlock();
    return status;
}

ts_status ts_handle_diagonal_to_host(ts_handle *handle, int64_t size, void *out, bool *fetched,
                                     ts_error *err)
{
    *fetched = false;
    if (!handle->residence) return TS_OK;
    ts_copies_lock();
    const ts_data_copy *copy = &handle->residence->host;
    while (!copy->valid) copy = copy->sibling;
    ts_status status = TS_OK;
    if ((*fetched = copy->memory)) {
        const ts_region *region = &copy->of->region;
        const ts_extent diagonal = {size, ts_min(region->width / size, region->runs), size,
                                    copy->pitch + size};
        ts_stream *stream = copy->memory->streams[TS_OUTBOUND];
        if (!(status = ts_download(stream, out, copy->place, diagonal, err)))
            status = ts_stream_wait(stream, err);
    }
    ts_copies_unlock();
    return status;
}

static bool mpi_can_read(const ts_data_copy *copy)
{
    const ts_backend backend = ts_device_facts_of(copy->memory->device)->backend;
    return copy->valid && copy->pitch == copy->of->region.width && backend != TS_OPENCL &&
           ts_mpi_reads_device_memory(ts_backend_names[backend]);
}

ts_device_loan ts_handle_lend_to_mpi(ts_handle *handle)
{
    if (!handle->stays || !handle->residence) return (ts_device_loan){0};
    ts_copies_lock();
    const ts_data_copy *host = &handle->residence->host;
    ts_data_copy *copy = host->valid ? NULL : host->sibling;
    while (copy && !mpi_can_read(copy)) copy = copy->sibling;
    if (copy) {
        pin(copy);
        loans++;
    }
    ts_copies_unlock();
    return (ts_device_loan){copy ? ts_device_address(copy->place) : NULL, copy};
}

void ts_device_loan_end(ts_device_loan loan)
{
    if (!loan.copy) return;
    ts_copies_lock();
    ts_copy_unpin(loan.copy);
    loans--;
    ts_copies_unlock();
}
