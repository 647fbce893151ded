/* A reduction by a function on a device. Each work item takes one stretch of the range, and the
 * host combines the stretches in order. Each then runs again from the totals of those before it,
 * and must come to the same; if not, the function is not associative, and one work item does it
 * all. */
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "parallel/launch_device.h"

enum { SHORTEST_STRETCH = 128, MOST_STRETCHES = 1 << 15 };

int64_t ts_ordered_stretches(const ts_kernel *kernel)
{
    if (kernel->schedule.chunks <= 1 || ts_reduces_in_sequence(&kernel->plan)) return 1;
    const int64_t stretches = (ts_iterations(&kernel->range) - 1) / SHORTEST_STRETCH + 1;
    return stretches < MOST_STRETCHES ? stretches : MOST_STRETCHES;
}

/* Takes each stretch's totals from the mirror, and leaves its new ones there. */
static ts_status run_stretches(ts_device_run *run, int64_t stretches, ts_error *err)
{
    const ts_pending *p = run->pending;
    const int64_t words = stretches * ts_total_slots(&run->kernel->plan), word = sizeof(ts_slot);
    run->layout.length = (ts_iterations(&run->kernel->range) - 1) / stretches + 1;
    run->grid.groups[0] = (stretches - 1) / run->grid.group[0] + 1;
    ts_status status = ts_upload(run->stream, (ts_place){p->record, TS_FAULT_WORDS * word},
                                 p->mirror + TS_FAULT_WORDS, ts_bytes_extent(words * word), err);
    if (status || (status = ts_queue_run(run, TS_FAULT_WORDS + words, err))) return status;
    return (status = ts_stream_wait(run->stream, err)) ? status : ts_poll_interrupt(err);
}

/* Makes sums[s] the totals before stretch s, and sums[stretches] those of all. */
static bool add_up(const ts_kernel *k, const ts_slot *partials, int64_t stretches, ts_slot *sums)
{
    const int64_t stride = ts_total_slots(&k->plan);
    ts_fault fault;
    for (int64_t s = 0; s < stretches; s++, sums += stride, partials += stride) {
        memcpy(sums + stride, s ? sums : partials, (size_t)stride * sizeof *sums);
        if (s && k->code.combine(k->slots, sums + stride, partials, &fault, ts_interrupt_flag()))
            return false;
    }
    return true;
}

/* A function may fail on partial totals that the sequential loop never sees, so a fault here only
 * leaves *agreed false. */
static ts_status try_in_parallel(ts_device_run *run, int64_t stretches, ts_slot *sums, bool *agreed,
                                 ts_error *err)
{
    const ts_kernel *k = run->kernel;
    ts_pending *p = run->pending;
    ts_slot *partials = p->mirror + TS_FAULT_WORDS;
    const int64_t stride = ts_total_slots(&k->plan);
    const size_t bytes = (size_t)stride * sizeof *sums;
    memcpy(sums, p->totals, bytes);
    memcpy(memset(partials, 0, (size_t)stretches * bytes), p->totals, bytes);
    ts_status status = run_stretches(run, stretches, err);
    if (status || ts_pending_fault(p).site || !add_up(k, partials, stretches, sums)) return status;
    memcpy(partials, sums, (size_t)stretches * bytes);
    if ((status = run_stretches(run, stretches, err)) || ts_pending_fault(p).site) return status;
    for (int64_t at = 0; at < stretches * stride; at += stride)
        if (!ts_totals_agree(&k->plan, partials + at, sums + at + stride, sums + at)) return TS_OK;
    memcpy(p->totals, sums + stretches * stride, bytes);
    *agreed = true;
    return TS_OK;
}

ts_status ts_reduce_in_order(ts_device_run *run, int64_t stretches, ts_error *err)
{
    ts_pending *p = run->pending;
    const int64_t stride = ts_total_slots(&run->kernel->plan),
                  count = ts_iterations(&run->kernel->range);
    stretches = (count - 1) / ((count - 1) / stretches + 1) + 1; /* none is empty */
    ts_status status;
    if (stretches > 1) {
        bool agreed = false;
        ts_slot *sums = ts_allocate((stretches + 1) * stride, sizeof *sums, "a reduction", err);
        if (!sums) return TS_NO_MEMORY;
        status = try_in_parallel(run, stretches, sums, &agreed, err);
        free(sums);
        if (status || agreed) return status;
    }
    memcpy(p->mirror + TS_FAULT_WORDS, p->totals, (size_t)stride * sizeof *p->totals);
    if ((status = run_stretches(run, 1, err))) return status;
    memcpy(p->totals, p->mirror + TS_FAULT_WORDS, (size_t)stride * sizeof *p->totals);
    return TS_OK;
}
