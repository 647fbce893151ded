#include "parallel/launch.h"

#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/threads.h"

enum { CHUNKS_PER_TRIAL = 64 };

/* What one thread runs with. */
typedef struct runner {
    const ts_kernel *kernel;
    ts_slot *slots;
    void *scratch;
    ts_fault fault;
} runner;

static bool run_box(runner *r, ts_kernel_run *version, const ts_range_box *box, ts_slot *totals)
{
    return ts_box_size(box, r->kernel->range.rank) == 0 ||
           !version(r->slots, box, totals, &r->fault, r->scratch, ts_interrupt_flag());
}

/* Runs the slab before the interior, what lies within it, and the slab after, from dimension d
 * down. In the last dimension that keeps the iterations in order. */
static bool run_layers(runner *r, ts_range_box box, int d, ts_slot *totals)
{
    const ts_kernel *k = r->kernel;
    if (d < 0) return run_box(r, k->code.fast, &box, totals);
    const int64_t begin = box.of[d].begin, end = box.of[d].end;
    const int64_t low = k->schedule.interior.of[d].begin, high = k->schedule.interior.of[d].end;
    if (low <= begin && end <= high) return run_layers(r, box, d - 1, totals);
    const bool would_reorder = k->plan.by_function && d < k->range.rank - 1;
    if (end <= low || high <= begin || high <= low || would_reorder)
        return run_box(r, k->code.checked, &box, totals);
    ts_range_box before = box, after = box;
    before.of[d].end = box.of[d].begin = begin > low ? begin : low;
    after.of[d].begin = box.of[d].end = end < high ? end : high;
    return run_box(r, k->code.checked, &before, totals) && run_layers(r, box, d - 1, totals) &&
           run_box(r, k->code.checked, &after, totals);
}

static ts_range_box chunk_box(const ts_kernel *k, int64_t chunk)
{
    ts_range_box box = ts_whole_range(&k->range);
    for (int d = 0; d < k->range.rank && k->schedule.chunks > 1; d++) {
        const int64_t tile = k->schedule.tile[d], begin = chunk % k->schedule.tiles[d] * tile;
        box.of[d].begin = begin;
        if (begin + tile < box.of[d].end) box.of[d].end = begin + tile;
        chunk /= k->schedule.tiles[d];
    }
    return box;
}

static bool run_chunk(runner *r, int64_t chunk, ts_slot *totals)
{
    const ts_kernel *k = r->kernel;
    ts_range_box box = chunk_box(k, chunk);
    for (const int64_t end = box.of[0].end; box.of[0].begin < end;
         box.of[0].begin = box.of[0].end) {
        box.of[0].end =
            end - box.of[0].begin > k->schedule.strip ? box.of[0].begin + k->schedule.strip : end;
        if (ts_interrupted() || !run_layers(r, box, k->range.rank - 1, totals)) return false;
    }
    return true;
}

int64_t ts_total_slots(const ts_kernel_plan *plan)
{
    int64_t count = plan->totals.count > 0;
    for (int64_t i = 0; i < plan->totals.count; i++)
        count += plan->totals.rows[i].kind == TS_TOTAL_COMPLEX ? 2 : 1;
    return count;
}

static void set_exclusive(const ts_kernel *k, bool exclusive)
{
    for (int64_t i = 0; i < k->plan.arrays.count; i++)
        k->slots[k->plan.arrays.rows[i].slot + 1].i = exclusive;
}

/* A small array that is only added to gets a copy on each thread, which spares the atomics. */
static int64_t copied_bytes(const ts_kernel *k, int64_t input, int threads)
{
    const ts_array *a = k->arrays[input];
    if (k->plan.arrays.rows[input].modes != 1 << TS_MODE_SUM || k->plan.arrays.rows[input].split ||
        !ts_array_is_contiguous(a) || ts_inputs_share_storage(&k->plan, k->arrays) ||
        ts_array_count(a) > 1 << 22 || ts_array_count(a) > ts_iterations(&k->range) / threads)
        return 0;
    return (ts_array_count(a) * (int64_t)ts_dtype_size(a->dtype) / TS_ALIGNMENT + 1) * TS_ALIGNMENT;
}

#define ADD_ALL(type)                                                                              \
    for (int64_t i = 0; i < count; i++) ((type *)sum)[i] += ((const type *)part)[i]

static void add_copy(ts_dtype dtype, int64_t count, void *sum, const void *part)
{
    if (dtype == TS_F64) ADD_ALL(double);
    if (dtype == TS_F32) ADD_ALL(float);
    if (dtype == TS_I64) ADD_ALL(uint64_t);
    if (dtype == TS_I32) ADD_ALL(uint32_t);
}

/* A thread's room holds its scratch, its copies of arrays, and its slots. */
typedef struct team {
    const ts_kernel *kernel;
    int threads;
    char *rooms;
    int64_t room_bytes, stride;
    ts_slot *partials; /* each chunk's totals, `stride` apart */
    _Atomic int64_t next_chunk, failed_chunk;
    ts_fault fault;
    ts_progress *progress; /* the first thread's share stands for all */
} team;

static runner furnish(const team *t, int thread)
{
    const ts_kernel *k = t->kernel;
    char *room = t->rooms + thread * t->room_bytes, *unused = room + k->code.scratch_bytes;
    runner r = {k, (ts_slot *)(room + t->room_bytes) - k->slot_count, room, {0}};
    memcpy(r.slots, k->slots, (size_t)k->slot_count * sizeof *r.slots);
    for (int64_t i = 0; i < k->plan.arrays.count; i++) {
        const int64_t bytes = copied_bytes(k, i, t->threads), slot = k->plan.arrays.rows[i].slot;
        if (bytes == 0) continue;
        r.slots[slot].p = memset(unused, 0, (size_t)bytes);
        r.slots[slot + 1].i = true;
        unused += bytes;
    }
    return r;
}

static void return_copies(const runner *r)
{
    const ts_kernel *k = r->kernel;
    for (int64_t i = 0; i < k->plan.arrays.count; i++) {
        void *sum = k->slots[k->plan.arrays.rows[i].slot].p,
             *part = r->slots[k->plan.arrays.rows[i].slot].p;
        if (part == sum) continue;
#pragma omp critical(ts_launch)
        add_copy(k->arrays[i]->dtype, ts_array_count(k->arrays[i]), sum, part);
    }
}

/* Chunks before a failed one still run, so that the fault reported is the same in every run. */
static void take_part(team *t)
{
    const ts_kernel *k = t->kernel;
    const int64_t chunks = k->schedule.chunks, thread = omp_get_thread_num(),
                  threads = omp_get_num_threads();
    const int64_t end = k->plan.irregular ? chunks : chunks * (thread + 1) / threads;
    runner r = furnish(t, (int)thread);
    for (int64_t chunk = chunks * thread / threads;; chunk++) {
        if (k->plan.irregular) chunk = t->next_chunk++;
        if (chunk >= end || chunk > t->failed_chunk) break;
        if (thread == 0) ts_progress_reach(t->progress, (double)chunk / (double)end);
        ts_slot *totals = t->partials + chunk * t->stride;
        if (t->stride) k->code.start(r.slots, totals, chunk == 0 && !k->range.without_init);
        if (run_chunk(&r, chunk, totals)) continue;
#pragma omp critical(ts_launch)
        if (chunk < t->failed_chunk) {
            t->failed_chunk = chunk;
            t->fault = r.fault;
        }
        break;
    }
    return_copies(&r);
}

bool ts_totals_agree(const ts_kernel_plan *plan, const ts_slot *a, const ts_slot *b,
                     const ts_slot *scale)
{
    for (int64_t i = 0; i < plan->totals.count; i++) {
        const int64_t kind = plan->totals.rows[i].kind;
        for (int part = kind == TS_TOTAL_COMPLEX; part >= 0; part--, a++, b++, scale++) {
            const bool inexact = kind == TS_TOTAL_FLOAT || kind == TS_TOTAL_COMPLEX;
            const bool near = fabs(a->f - b->f) <=
                                  1e-11 * fmax(fabs(a->f), isinf(scale->f) ? 0 : fabs(scale->f)) ||
                              (isnan(a->f) && isnan(b->f));
            if (a->i != b->i && !(inexact && near)) return false;
        }
    }
    return true;
}

/* Combines a chunk's partial totals into `totals`. On trial, the chunk also runs again from those
 * totals, and must come to the same. */
static bool combine_chunk(const team *t, int64_t chunk, bool on_trial, ts_slot *totals)
{
    const ts_kernel *k = t->kernel;
    runner r = {k, k->slots, NULL, {0}};
    ts_slot stepwise[TS_TOTAL_SLOTS];
    if (on_trial && !run_chunk(&r, chunk, memcpy(stepwise, totals, sizeof stepwise))) return false;
    return !k->code.combine(k->slots, totals, t->partials + chunk * t->stride, &r.fault,
                            ts_interrupt_flag()) &&
           (!on_trial || ts_totals_agree(&k->plan, stepwise, totals, stepwise));
}

/* False if the partial totals cannot stand for the sequential loop's. A function is tried on the
 * second chunk, on the last, on a few between, and once from `init`, which is unlike any partial.
 */
static bool combine_partials(const team *t, ts_slot *totals)
{
    const ts_kernel *k = t->kernel;
    const int64_t last = k->schedule.chunks - 1;
    k->code.start(k->slots, totals, true);
    if (k->plan.by_function && !combine_chunk(t, last, true, totals)) return false;
    memcpy(totals, t->partials, (size_t)t->stride * sizeof *totals);
    for (int64_t chunk = 1; chunk <= last; chunk++) {
        const bool on_trial =
            k->plan.by_function && (chunk % CHUNKS_PER_TRIAL == 1 || chunk == last);
        if (!combine_chunk(t, chunk, on_trial, totals)) return false;
    }
    return true;
}

static void run_in_sequence(runner *r, ts_slot *totals)
{
    const int64_t chunks = r->kernel->schedule.chunks;
    ts_progress progress;
    ts_progress_begin(&progress, "kernel", (double)chunks);
    for (int64_t chunk = 0; chunk < chunks && run_chunk(r, chunk, totals); chunk++)
        ts_progress_reach(&progress, (double)chunk + 1);
    ts_progress_end(&progress);
}

static ts_status run_alone(const ts_kernel *k, ts_slot *totals, ts_fault *fault, ts_error *err)
{
    runner r = {k, k->slots, NULL, {0}};
    if (k->code.scratch_bytes &&
        !(r.scratch = ts_allocate(k->code.scratch_bytes, 1, "a work group", err)))
        return TS_NO_MEMORY;
    set_exclusive(k, true);
    if (k->plan.totals.count) k->code.start(k->slots, totals, !k->range.without_init);
    if (k->schedule.at_once && !ts_interrupted())
        k->code.fast(k->slots, &k->schedule.interior, totals, &r.fault, r.scratch,
                     ts_interrupt_flag());
    else if (k->schedule.chunks == 1)
        run_chunk(&r, 0, totals);
    else if (k->schedule.chunks > 1)
        run_in_sequence(&r, totals);
    *fault = r.fault;
    free(r.scratch);
    return ts_poll_interrupt(err);
}

bool ts_reduces_in_sequence(const ts_kernel_plan *plan)
{
    bool writes = false;
    for (int64_t i = 0; i < plan->arrays.count; i++)
        writes |= plan->arrays.rows[i].modes > 1 << TS_MODE_READ;
    return plan->by_function && (plan->in_sequence || writes); /* a trial would repeat the writes */
}

ts_status ts_kernel_launch(ts_kernel *kernel, ts_slot totals[TS_TOTAL_SLOTS], ts_fault *fault,
                           ts_error *err)
{
    const int64_t chunks = kernel->schedule.chunks;
    if (chunks <= 1 || ts_reduces_in_sequence(&kernel->plan))
        return run_alone(kernel, totals, fault, err);
    team t = {kernel, chunks < ts_thread_count() ? (int)chunks : ts_thread_count(),
              .stride = ts_total_slots(&kernel->plan), .failed_chunk = chunks};
    set_exclusive(kernel, t.threads == 1);
    t.room_bytes = kernel->code.scratch_bytes + (kernel->slot_count / 8 + 1) * TS_ALIGNMENT;
    for (int64_t i = 0; i < kernel->plan.arrays.count; i++)
        t.room_bytes += copied_bytes(kernel, i, t.threads);
    t.room_bytes = (t.room_bytes / TS_ALIGNMENT + 1) * TS_ALIGNMENT;
    const int64_t rooms = t.threads * t.room_bytes;
    if (!(t.rooms = ts_allocate(rooms + chunks * t.stride * (int64_t)sizeof(ts_slot), 1, "a launch",
                                err)))
        return TS_NO_MEMORY;
    t.partials = (ts_slot *)(t.rooms + rooms);
    ts_progress progress;
    ts_progress_begin(t.progress = &progress, "kernel", 1);
#pragma omp parallel num_threads(t.threads)
    take_part(&t);
    ts_progress_end(&progress);
    *fault = t.fault;
    /* A function may fail on partial totals that the sequential loop never sees. */
    const bool failed = t.failed_chunk < chunks;
    const bool redo =
        t.stride && (failed ? kernel->plan.by_function : !combine_partials(&t, totals));
    free(t.rooms);
    return redo ? run_alone(kernel, totals, fault, err) : ts_poll_interrupt(err);
}
