/* One device's share of a run. A ready job waits for room, then for its data, then for a stream,
 * and is finished when the device has done it. Everything here needs the lock on the copies. */
#ifndef TS_DEVICE_POST_H
#define TS_DEVICE_POST_H
#include "task/device_copies.h"
#include "task/job.h"

/* A job on its way through a device. */
typedef struct ts_errand {
    struct ts_errand *next;
    ts_job *job;
    int64_t variant;
    ts_data_copy *copies[]; /* pinned, for each use, once it has room */
} ts_errand;

/* A batch on its stream. */
typedef struct ts_flight {
    ts_batch batch;
    ts_errand *errands[TS_MOST_BATCHED];
    ts_place room;         /* the rest of the workspace */
    int64_t room_bytes;    /* of all of it */
    struct ts_note *notes; /* pinned memory that the stream may still use */
    ts_event *event;
    double started;
} ts_flight;

void ts_flight_free_notes(ts_flight *flight);

/* A second batch keeps a stream busy while the host deals with the first. */
enum { TS_LANES = TS_URGENT + 1, TS_FLIGHTS = 2 };

typedef struct ts_lane {
    ts_flight flights[TS_FLIGHTS];
    int first, count;
    ts_buffer *workspace; /* the flights take turns with it, in the stream's order */
    int64_t workspace_bytes;
} ts_lane;

typedef struct ts_post {
    ts_graph *graph;
    ts_memory *memory;
    ts_ready_entry *waiting, *runnable;
    int64_t waiting_count, runnable_count, fetching_count;
    ts_errand *fetching, **last_fetching;
    ts_lane lanes[TS_LANES];
    int64_t workspace_budget; /* for each lane */
    bool cleared;             /* all was evicted, and no job has found room since */
    ts_errand *done;          /* for the driver to finish */
} ts_post;

ts_status ts_post_open(ts_post *post, ts_graph *graph, ts_device *device, ts_error *err);
void ts_post_close(ts_post *post); /* accepts a zeroed one */
void ts_post_add(ts_post *post, ts_errand *errand);

/* Does what can be done without waiting, and says whether that was anything. */
bool ts_post_advance(ts_post *post);
#endif
