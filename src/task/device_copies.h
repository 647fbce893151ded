/* Which memories hold a handle's current bytes, and the transfers between them. One lock, for the
 * whole process, guards all of it; every function here but the first two needs it. */
#ifndef TS_DEVICE_COPIES_H
#define TS_DEVICE_COPIES_H
#include "task/device.h"
#include "task/device_arena.h"

typedef struct ts_data_copy {
    struct ts_residence *of;
    struct ts_memory *memory; /* NULL for the host's */
    ts_room *room;            /* NULL for the host's, and for an adopted one */
    ts_place place;
    int64_t pitch;
    int pins; /* the tasks and transfers that need it where it is */
    bool valid, arriving;
    struct ts_data_copy *sibling, *older, *newer;
} ts_data_copy;

enum { TS_BULK, TS_URGENT, TS_INBOUND, TS_OUTBOUND, TS_STREAMS };

/* A device's memory, and its streams. */
typedef struct ts_memory {
    ts_device *device;
    ts_stream *streams[TS_STREAMS];
    ts_arena arena;
    ts_data_copy *oldest, *newest; /* those that may be evicted, by their last use */
    int64_t leaving;               /* bytes being written back to make room */
    ts_device_work work;
} ts_memory;

void ts_copies_lock(void);
void ts_copies_unlock(void);

ts_status ts_memory_of(ts_device *device, ts_memory **out, ts_error *err);

/* Pins a copy of each of the task's regions, or none if there is no room yet; an empty region gets
 * NULL. It may start evictions, after which another try can succeed. */
ts_status ts_copies_reserve(ts_memory *memory, const ts_task *task, ts_data_copy **out,
                            bool *reserved, ts_error *err);
void ts_copy_unpin(ts_data_copy *copy);

/* Moves a pinned copy a step towards being valid, if transfers are not too many. */
ts_status ts_copy_fetch(ts_data_copy *copy, ts_error *err);
void ts_copy_written(ts_data_copy *copy); /* it is now the only valid one */

/* Completes the transfers that have ended, and returns how many through `ended`. */
ts_status ts_transfers_poll(int *ended, ts_error *err);
bool ts_transfers_pending(void);

/* These two wait, and let go of the lock meanwhile. */
ts_status ts_memory_clear(ts_memory *memory, ts_error *err); /* evicts all that is not pinned */
ts_status ts_copies_settle(ts_error *err); /* returns to the host the data that does not stay */

/* Records work on one of a device's streams in the trace. */
void ts_memory_trace(const ts_memory *memory, int stream, const char *kind, double started);
#endif
