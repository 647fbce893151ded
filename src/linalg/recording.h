/* The tasks that a script spawns. They are recorded, and run together as one graph when their
 * results are needed. So the script never runs beside a task, and all the views that the tasks use
 * are known when their order is worked out. There is one recording, the calling thread's. */
#ifndef TS_RECORDING_H
#define TS_RECORDING_H
#include "tile/matrix.h"

/* A view that a task uses. With a home, it is a tile of a matrix that is spread over the ranks.
 * Another rank's tile is a view of the matrix's entries here with that tile's shape, and with a
 * negative offset that no other tile has. */
typedef struct ts_task_operand {
    const ts_array *view;
    ts_access access;
    ts_home home;
} ts_task_operand;

/* Where the script spawned a task. */
typedef struct ts_origin {
    const char *file;
    int line;
} ts_origin;

/* Describes a view as a block with no data, if its elements are those of one. */
bool ts_view_as_block(const ts_array *view, ts_block *out);

/* Room that lasts until the recorded tasks have run; NULL without memory. */
void *ts_recording_room(size_t bytes, ts_error *err);

/* Makes the origin's file last as long. */
ts_status ts_recording_keep_origin(ts_origin *origin, ts_error *err);

/* Records a task, and leaves its other fields to the caller. Each use's data is a ts_tile, whose
 * block starts at the view's first element. Operand i is use number use_of[i]. */
ts_status ts_record(const ts_task_operand *operands, int count, int *use_of, ts_task **out,
                    ts_error *err);

/* The tasks are numbered from 0 as they are recorded. After a failure, those from `finished` on
 * may not have run, and no more may be recorded. */
typedef struct ts_recording_state {
    int64_t recorded, finished;
    int64_t runs; /* each ends the life of the room */
    ts_status status;
    ts_error error;
} ts_recording_state;

const ts_recording_state *ts_recording(void);

/* Whether the recording holds so much that it should run. The same on every rank. */
bool ts_recording_is_full(void);

/* Runs what is recorded, and gives the failure that stands. Collective if a task has a home. */
ts_status ts_recording_run(ts_error *err);
void ts_recording_clear_failure(void);
#endif
