/* What the files that launch on devices share. */
#ifndef TS_LAUNCH_DEVICE_H
#define TS_LAUNCH_DEVICE_H
#include "kernels/launch_layout.h"
#include "parallel/launch.h"

struct ts_pending {
    ts_device *device;
    ts_event *event; /* after the record's last transfer */
    ts_buffer *record, *scratch, *values;
    ts_slot *mirror, *far_values; /* pinned: the record, then values that fit no argument */
    const ts_kernel *kernel;      /* to combine the partial totals */
    int64_t partials;             /* those in the record that are yet to be combined */
    ts_slot totals[TS_TOTAL_SLOTS];
    ts_pending *next;
    int64_t sites_bytes;
    char sites[];
};

/* A launch that is ready to be queued. */
typedef struct ts_device_run {
    ts_kernel *kernel;
    ts_stream *stream;
    const ts_device_facts *facts;
    bool guarded, watched; /* as in kernels/device_launch.h */
    ts_device_kernel *compiled;
    ts_layout layout;
    ts_grid grid;
    ts_pending *pending; /* NULL if it needs no record and no scratch memory */
} ts_device_run;

ts_pending *ts_pending_new(const ts_kernel *kernel, ts_device *device, ts_error *err);
void ts_pending_free(ts_pending *pending); /* once its work is done; accepts NULL */

/* The fault in the mirror, once it has arrived. */
ts_fault ts_pending_fault(const ts_pending *pending);

/* Queues the kernel, and the transfer of the record's first words to the mirror. */
ts_status ts_queue_run(const ts_device_run *run, int64_t record_words, ts_error *err);

/* A reduction by a function, which has ended when this returns. The record has room for the totals
 * of ts_ordered_stretches. */
int64_t ts_ordered_stretches(const ts_kernel *kernel);
ts_status ts_reduce_in_order(ts_device_run *run, int64_t stretches, ts_error *err);

/* The search for one kernel's best size of group, at one size of range on one model of device. */
typedef struct ts_tuning ts_tuning;

ts_tuning *ts_tuning_for(const ts_kernel *kernel, const ts_device_facts *facts);
int64_t ts_tuning_group(const ts_tuning *tuning); /* the next to try, or the best */
bool ts_tuning_is_done(const ts_tuning *tuning);
void ts_tuning_note(ts_tuning *tuning, double seconds);
#endif
