/* Launches on devices that have been queued, and what becomes of their totals and faults. */
#include <stdlib.h>
#include <string.h>

#include "array/on_device.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "parallel/launch_device.h"

/* Beyond these, the host waits for the oldest, which bounds their memory. */
enum { MOST_DEFERRED = 64 };

static ts_pending *deferred; /* oldest first */
static ts_status first_status;
static ts_error first_failure;

ts_pending *ts_pending_new(const ts_kernel *kernel, ts_device *device, ts_error *err)
{
    const int64_t bytes = kernel->on_devices->sites_bytes;
    ts_pending *p = ts_allocate((int64_t)sizeof *p + bytes, 1, "a launch", err);
    if (!p) return NULL;
    *p = (ts_pending){device, .kernel = kernel, .sites_bytes = bytes};
    memcpy(p->sites, kernel->on_devices->sites, (size_t)bytes);
    if (kernel->plan.totals.count)
        kernel->code.start(kernel->slots, p->totals, !kernel->range.without_init);
    return p;
}

void ts_pending_free(ts_pending *pending)
{
    if (!pending) return;
    ts_event_free(pending->event);
    ts_buffer_free(pending->record), ts_buffer_free(pending->scratch);
    ts_buffer_free(pending->values);
    ts_pinned_free(pending->device, pending->mirror);
    free(pending);
}

ts_fault ts_pending_fault(const ts_pending *pending)
{
    uint64_t parts[3] = {0};
    for (int piece = 0; pending->mirror && piece < TS_FAULT_PIECES; piece++)
        parts[piece / 4] |= ((uint64_t)pending->mirror[piece].i & 0xffff) << piece % 4 * 16;
    return (ts_fault){(int64_t)parts[0], {(int64_t)parts[1], (int64_t)parts[2]}};
}

static ts_status await(const ts_pending *p, ts_fault *fault, ts_error *err)
{
    const ts_status status = p->event ? ts_event_wait(p->event, err) : TS_OK;
    *fault = status ? (ts_fault){0} : ts_pending_fault(p);
    if (fault->site != TS_INTERRUPTED_SITE) return status;
    fault->site = 0;
    return TS_FAIL(err, TS_INTERRUPTED, "interrupted");
}

static void retire(ts_pending **link)
{
    ts_pending *p = *link;
    ts_fault fault;
    ts_error err;
    ts_status status = await(p, &fault, &err);
    if (fault.site)
        status =
            ts_describe_fault(p->sites, p->sites_bytes, fault, "an earlier launch failed: ", &err);
    if (status && !first_status) first_status = status, first_failure = err;
    *link = p->next;
    ts_pending_free(p);
}

static bool has_ended(const ts_pending *p)
{
    bool done = true;
    ts_error err;
    return !p->event || ts_event_test(p->event, &done, &err) || done;
}

ts_status ts_launches_check(bool wait, ts_error *err)
{
    for (ts_pending **link = &deferred; *link;) {
        if (wait || has_ended(*link))
            retire(link);
        else
            link = &(*link)->next;
    }
    const ts_status status = first_status;
    if (status) *err = first_failure;
    first_status = TS_OK;
    return status;
}

static ts_status check_ended(ts_error *err)
{
    return ts_launches_check(false, err);
}

void ts_pending_defer(ts_pending *pending)
{
    if (!pending) return;
    ts_array_after_waits(check_ended);
    while (deferred && has_ended(deferred)) retire(&deferred);
    int count = 0;
    ts_pending **link = &deferred;
    for (; *link; link = &(*link)->next) count++;
    *link = pending;
    if (count == MOST_DEFERRED) retire(&deferred);
}

static ts_status gather(ts_pending *p, ts_slot totals[TS_TOTAL_SLOTS], ts_fault *fault,
                        ts_error *err)
{
    ts_status status = await(p, fault, err);
    if (status || (status = ts_launches_check(false, err)) || fault->site) return status;
    const ts_kernel *k = p->kernel;
    const int64_t stride = ts_total_slots(&k->plan);
    for (int64_t i = 0; i < p->partials; i++)
        k->code.combine(k->slots, p->totals, p->mirror + TS_FAULT_WORDS + i * stride, fault,
                        ts_interrupt_flag());
    memcpy(totals, p->totals, (size_t)stride * sizeof *totals);
    return ts_poll_interrupt(err);
}

ts_status ts_pending_finish(ts_pending *pending, ts_slot totals[TS_TOTAL_SLOTS], ts_fault *fault,
                            ts_error *err)
{
    *fault = (ts_fault){0};
    const ts_status status = pending ? gather(pending, totals, fault, err) : TS_OK;
    ts_pending_free(pending);
    return status;
}

ts_status ts_pending_fetch(ts_pending *pending, ts_slot totals[TS_TOTAL_SLOTS], ts_error *err)
{
    ts_fault fault;
    ts_status status = gather(pending, totals, &fault, err);
    if (!status && fault.site)
        status = ts_describe_fault(pending->sites, pending->sites_bytes, fault, "", err);
    ts_pending_free(pending);
    return status;
}
