#include "task/device_post.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/integers.h"
#include "base/memory.h"

/* Data is fetched ahead for as many jobs as a batch is chosen from. */
enum { MOST_STAGED = 4 * TS_MOST_BATCHED, TABLE_BYTES = 32 << 10 };

static const int64_t LARGEST_WORKSPACE = (int64_t)4 << 30;

/* Leaves a share of the free memory to the vendor's libraries. */
static void limit_arena(const ts_post *post, int64_t workspaces)
{
    ts_arena *arena = &post->memory->arena;
    const int64_t available = (int64_t)ts_device_available(arena->device);
    arena->limit = arena->held + available - (arena->held + available) / 16 - workspaces;
}

ts_status ts_post_open(ts_post *post, ts_graph *graph, ts_device *device, ts_error *err)
{
    *post = (ts_post){.graph = graph, .last_fetching = &post->fetching};
    post->waiting = ts_allocate(2 * TS_MOST_IN_FLIGHT, sizeof *post->waiting, "a task graph", err);
    if (!post->waiting) return TS_NO_MEMORY;
    post->runnable = post->waiting + TS_MOST_IN_FLIGHT;
    ts_status status;
    if ((status = ts_stream_wait(ts_main_stream(device), err)) ||
        (status = ts_memory_of(device, &post->memory, err)))
        return status;
    const int64_t total = post->memory->arena.held + (int64_t)ts_device_available(device);
    post->workspace_budget = ts_min(total / 8, LARGEST_WORKSPACE);
    limit_arena(post, TS_LANES * post->workspace_budget);
    return TS_OK;
}

static void free_workspaces(ts_post *post)
{
    for (ts_lane *lane = post->lanes; lane < post->lanes + TS_LANES; lane++) {
        ts_buffer_free(lane->workspace);
        lane->workspace = NULL;
        lane->workspace_bytes = 0;
    }
}

void ts_post_close(ts_post *post)
{
    free_workspaces(post);
    free(post->waiting);
}

static ts_ready_entry entry_of(ts_job *job)
{
    return (ts_ready_entry){job->task.priority, job->sequence, job};
}

void ts_post_add(ts_post *post, ts_errand *errand)
{
    ts_ready_push(post->waiting, post->waiting_count++, entry_of(errand->job));
}

static void retire(ts_post *post, ts_errand *errand)
{
    for (int i = 0; i < errand->job->task.use_count; i++)
        if (errand->copies[i]) ts_copy_unpin(errand->copies[i]);
    errand->next = post->done;
    post->done = errand;
}

static int64_t workspace_for(const ts_errand *errand, int count)
{
    const ts_task *task = &errand->job->task;
    const ts_device_body *body = task->on_device;
    return TABLE_BYTES + (body->workspace ? body->workspace(task, errand->variant, count) : 0);
}

/* Keeps the workspace that the lane has if a larger one is not to be had. */
static void widen_workspace(ts_post *post, int index, int64_t bytes)
{
    ts_lane *lane = &post->lanes[index];
    if (bytes <= lane->workspace_bytes) return;
    int64_t ample = TABLE_BYTES; /* the same few sizes in every run, so the pool has them */
    while (ample < bytes) ample *= 4;
    ample = ts_min(ample, post->workspace_budget);
    if (bytes < ample) bytes = ample;
    ts_buffer *wider;
    ts_error err;
    if (ts_buffer_new(post->memory->device, (uint64_t)bytes, &wider, &err)) return;
    ts_graph_fail(post->graph, ts_stream_wait(post->memory->streams[index], &err), &err);
    ts_buffer_free(lane->workspace);
    lane->workspace = wider;
    lane->workspace_bytes = bytes;
}

/* A job with room can always run, at least alone, on either lane. */
static ts_status reserve(ts_post *post, ts_errand *errand, bool *reserved, ts_error *err)
{
    const int64_t workspace = workspace_for(errand, 1);
    *reserved = false;
    for (int lane = 0; lane < TS_LANES; lane++) {
        widen_workspace(post, lane, workspace);
        if (post->lanes[lane].workspace_bytes < workspace) return TS_OK;
    }
    if (post->cleared) limit_arena(post, 0);
    return ts_copies_reserve(post->memory, &errand->job->task, errand->copies, reserved, err);
}

static bool is_idle(const ts_post *post)
{
    return !post->fetching && !post->runnable_count && !post->lanes[TS_BULK].count &&
           !post->lanes[TS_URGENT].count && !ts_transfers_pending();
}

static ts_status lack_of_memory(const ts_post *post, const ts_errand *errand, ts_error *err)
{
    const ts_task *task = &errand->job->task;
    int64_t bytes = TS_LANES * workspace_for(errand, 1);
    for (int i = 0; i < task->use_count; i++) bytes += ts_handle_bytes(task->uses[i].handle);
    return TS_FAIL(err, TS_NO_MEMORY,
                   "out of memory on %s: one task needs %.3g MiB there; free some arrays "
                   "on that device, or use a smaller '%s'",
                   ts_device_facts_of(post->memory->device)->name, (double)bytes / 0x1p20,
                   task->on_device->unit ? task->on_device->unit : "tile");
}

/* With nothing left to wait for, the memory is in pieces that are too small, or is too little. */
static ts_status start_afresh(ts_post *post, const ts_errand *errand, ts_error *err)
{
    if (post->cleared) return lack_of_memory(post, errand, err);
    post->cleared = true;
    free_workspaces(post);
    return ts_memory_clear(post->memory, err);
}

static bool wants_more(const ts_post *post)
{
    if (post->waiting_count == 0) return false;
    return post->fetching_count + post->runnable_count < MOST_STAGED ||
           (post->runnable_count && post->waiting->priority < post->runnable->priority);
}

static ts_status stage(ts_post *post, bool *advanced, ts_error *err)
{
    while (wants_more(post)) {
        ts_errand *errand = post->waiting->job->errand;
        bool reserved;
        ts_status status = reserve(post, errand, &reserved, err);
        if (status || (!reserved && !is_idle(post))) return status;
        *advanced = true;
        if (!reserved) return start_afresh(post, errand, err);
        ts_ready_pop(post->waiting, post->waiting_count--);
        post->cleared = false;
        errand->next = NULL;
        *post->last_fetching = errand;
        post->last_fetching = &errand->next;
        post->fetching_count++;
    }
    return TS_OK;
}

/* Even a copy that is only written must wait for a stale transfer into it. */
static bool has_its_data(ts_post *post, const ts_errand *errand)
{
    const ts_task *task = &errand->job->task;
    bool all = true;
    for (int i = 0; i < task->use_count; i++) {
        ts_data_copy *copy = errand->copies[i];
        if (!copy) continue;
        const bool reads = task->uses[i].access & TS_READ;
        ts_error err;
        if (reads) ts_graph_fail(post->graph, ts_copy_fetch(copy, &err), &err);
        all &= reads ? copy->valid : !copy->arriving;
    }
    return all;
}

static void fetch(ts_post *post)
{
    ts_errand **link = &post->fetching;
    for (ts_errand *errand; (errand = *link);) {
        if (!post->graph->status && !has_its_data(post, errand)) {
            link = &errand->next;
            continue;
        }
        *link = errand->next;
        post->fetching_count--;
        ts_ready_push(post->runnable, post->runnable_count++, entry_of(errand->job));
    }
    post->last_fetching = link;
}

static bool lie_alike(const ts_handle *a, const ts_data_copy *a_copy, const ts_handle *b,
                      const ts_data_copy *b_copy)
{
    if (!a_copy || !b_copy) return a_copy == b_copy;
    const ts_region first = a->kind->region(a), second = b->kind->region(b);
    return a_copy->place.buffer == b_copy->place.buffer && a_copy->pitch == b_copy->pitch &&
           first.width == second.width && first.runs == second.runs;
}

static bool can_fuse(const ts_errand *first, const ts_errand *second)
{
    const ts_task *a = &first->job->task, *b = &second->job->task;
    if (a->on_device != b->on_device || first->variant != second->variant ||
        a->context != b->context || a->use_count != b->use_count ||
        (!a->on_device->any_position && (a->row != b->row || a->column != b->column)))
        return false;
    for (int i = 0; i < a->use_count; i++)
        if (!lie_alike(a->uses[i].handle, first->copies[i], b->uses[i].handle, second->copies[i]))
            return false;
    return true;
}

/* The most urgent job and those like it, in the order of their submission. */
static int gather(ts_post *post, ts_errand **batch)
{
    ts_job *others[MOST_STAGED];
    int count = 1, other_count = 0;
    batch[0] = ts_ready_pop(post->runnable, post->runnable_count--)->errand;
    const ts_task *first = &batch[0]->job->task;
    while (first->on_device->plan && count < TS_MOST_BATCHED && other_count < MOST_STAGED &&
           post->runnable_count && post->runnable->priority == first->priority) {
        ts_job *job = ts_ready_pop(post->runnable, post->runnable_count--);
        if (can_fuse(batch[0], job->errand))
            batch[count++] = job->errand;
        else
            others[other_count++] = job;
    }
    while (other_count > 0)
        ts_ready_push(post->runnable, post->runnable_count++, entry_of(others[--other_count]));
    return count;
}

static void fill_flight(ts_post *post, int index, ts_flight *flight)
{
    const ts_lane *lane = &post->lanes[index];
    int count = gather(post, flight->errands);
    const ts_errand *first = flight->errands[0];
    widen_workspace(post, index, ts_min(workspace_for(first, count), post->workspace_budget));
    while (count > 1 && workspace_for(first, count) > lane->workspace_bytes)
        ts_ready_push(post->runnable, post->runnable_count++,
                      entry_of(flight->errands[--count]->job));
    flight->batch = (ts_batch){post->memory->streams[index], count, .variant = first->variant};
    flight->room = (ts_place){lane->workspace, 0};
    flight->room_bytes = lane->workspace_bytes;
    flight->event = NULL;
    for (int t = 0; t < count; t++) {
        const ts_task *task = flight->batch.tasks[t] = &flight->errands[t]->job->task;
        for (int i = 0; i < task->use_count; i++)
            if (flight->errands[t]->copies[i] && (task->uses[i].access & TS_WRITE))
                ts_copy_written(flight->errands[t]->copies[i]);
    }
}

static void launch(ts_post *post, int index)
{
    ts_lane *lane = &post->lanes[index];
    ts_flight *flight = &lane->flights[(lane->first + lane->count++) % TS_FLIGHTS];
    fill_flight(post, index, flight);
    ts_batch *batch = &flight->batch;
    post->memory->work.tasks += batch->count;
    post->memory->work.batches++;
    flight->started = ts_seconds();
    ts_copies_unlock();
    ts_error err;
    batch->err = &err;
    ts_status status = batch->tasks[0]->on_device->queue(batch, &err);
    if (!status) status = ts_event_record(batch->stream, &flight->event, &err);
    ts_graph_fail(post->graph, status, &err);
    if (status) ts_stream_wait(batch->stream, &err);
    batch->err = NULL;
    ts_copies_lock();
}

/* Work that is more urgent than what the bulk stream has must not queue behind it. */
static int lane_for(const ts_post *post, const ts_task *task)
{
    const ts_lane *bulk = &post->lanes[TS_BULK];
    for (int i = 0; i < bulk->count; i++)
        if (task->priority < bulk->flights[(bulk->first + i) % TS_FLIGHTS].batch.tasks[0]->priority)
            return TS_URGENT;
    return task->on_device->critical ? TS_URGENT : TS_BULK;
}

static bool launch_runnable(ts_post *post)
{
    bool any = false;
    while (post->runnable_count && !post->graph->status) {
        const int index = lane_for(post, &post->runnable->job->task);
        if (post->lanes[index].count == TS_FLIGHTS) break;
        launch(post, index);
        any = true;
    }
    return any;
}

static bool land(ts_post *post, int index)
{
    ts_lane *lane = &post->lanes[index];
    if (lane->count == 0) return false;
    ts_flight *flight = &lane->flights[lane->first];
    const ts_task *task = flight->batch.tasks[0];
    ts_error err;
    bool done = true;
    ts_status status = flight->event ? ts_event_test(flight->event, &done, &err) : TS_OK;
    if (!status && !done) return false;
    if (!status && flight->event && task->on_device->finish) {
        ts_copies_unlock();
        status = task->on_device->finish(&flight->batch, &err);
        ts_copies_lock();
    }
    ts_graph_fail(post->graph, status, &err);
    ts_memory_trace(post->memory, index, task->kind, flight->started);
    ts_event_free(flight->event);
    ts_flight_free_notes(flight);
    for (int t = 0; t < flight->batch.count; t++) retire(post, flight->errands[t]);
    lane->first = (lane->first + 1) % TS_FLIGHTS;
    lane->count--;
    return true;
}

static void give_up(ts_post *post)
{
    fetch(post);
    while (post->waiting_count) retire(post, post->waiting[--post->waiting_count].job->errand);
    while (post->runnable_count) retire(post, post->runnable[--post->runnable_count].job->errand);
}

bool ts_post_advance(ts_post *post)
{
    bool advanced = false;
    for (int index = 0; index < TS_LANES; index++)
        while (land(post, index)) advanced = true;
    /* What has just ended may release more urgent work than any that is here. */
    if (advanced) return true;
    if (!post->graph->status) {
        ts_error err;
        ts_graph_fail(post->graph, stage(post, &advanced, &err), &err);
        fetch(post);
        advanced |= launch_runnable(post);
    }
    if (post->graph->status) give_up(post);
    return advanced;
}
