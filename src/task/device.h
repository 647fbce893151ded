/* Tasks on devices. A task may name a body for devices beside its own. The engine then runs it
 * where its data lives, and moves data between the host and the devices for any task that needs it.
 * When a run ends, the host has every result, unless the data's handle says that it `stays`. */
#ifndef TS_TASK_DEVICE_H
#define TS_TASK_DEVICE_H
#include "device/device.h"
#include "task/graph.h"

enum { TS_MOST_BATCHED = 64, TS_ROOM_ALIGNMENT = 256 };

/* Tasks that run as one. They have the same body, variant, priority and context, and for each use,
 * regions of one size and pitch in one buffer. */
typedef struct ts_batch {
    ts_stream *stream;
    int count;
    int64_t variant;
    const ts_task *tasks[TS_MOST_BATCHED];
    const void *results; /* for `finish`: what ts_batch_receive asked for */

    /* While it is queued: the first failure, after which the functions below do nothing. */
    ts_status status;
    ts_error *err;
} ts_batch;

enum { TS_ON_THE_CPU = -1, TS_NOTHING_TO_DO = -2 };

/* The functions run on a thread of the engine's. They may read and change descriptions, but never a
 * region's size, nor its bytes on the host. A TS_WRITE use must be written whole. */
typedef struct ts_device_body {
    /* Queues the work on the batch's stream, and does not wait for it. */
    ts_status (*queue)(ts_batch *batch, ts_error *err);

    /* The rest are optional. This is called once, when the task is ready and before any data moves.
     * It gives a variant, from 0 up, or one of the two answers above. Without it, tasks run one by
     * one. */
    int64_t (*plan)(const ts_task *task, const ts_device *device);
    bool any_position; /* a batch's tasks may differ in `row` and `column` */
    bool critical;     /* small, and much waits for it: it takes the urgent stream */

    /* The room that `count` tasks like this one take, apart from 32 KiB for tables and padding. */
    int64_t (*workspace)(const ts_task *task, int64_t variant, int count);

    /* Called once the work is done. It may use ts_handle_to_host on the tasks' data. */
    ts_status (*finish)(const ts_batch *batch, ts_error *err);

    /* The option to make smaller if a task does not fit; "tile" if NULL. */
    const char *unit;
} ts_device_body;

/* Where a use's region lies on the device, and the bytes from one of its runs to the next. */
ts_place ts_batch_place(const ts_batch *batch, int task, int use);
int64_t ts_batch_pitch(const ts_batch *batch, int use);

/* These take room from the workspace, until the batch is done. */
ts_place ts_batch_room(ts_batch *batch, int64_t bytes);
ts_place ts_batch_send(ts_batch *batch, const void *data, int64_t bytes);

/* Queues the copy that becomes the batch's `results`. */
void ts_batch_receive(ts_batch *batch, ts_place from, int64_t bytes);

/* The chosen devices; or `preferred` alone, if it is not NULL and not among them. */
int ts_devices_with(ts_device *preferred, ts_device *out[TS_MOST_DEVICES]);
void ts_graph_prefer(ts_graph *graph, ts_device *device); /* for its later runs */
void ts_graph_avoid_devices(ts_graph *graph);             /* for data that they cannot hold */

/* Makes the host's bytes current; a write also drops the devices' copies. Safe on any thread. */
ts_status ts_handle_bring_back(ts_handle *handle, ts_access access, ts_error *err);

static inline ts_status ts_handle_to_host(ts_handle *handle, ts_access access, ts_error *err)
{
    return handle->residence ? ts_handle_bring_back(handle, access, err) : TS_OK;
}

/* If the host's bytes are out of date, fetches only the region's diagonal, into `out`. */
ts_status ts_handle_diagonal_to_host(ts_handle *handle, int64_t size, void *out, bool *fetched,
                                     ts_error *err);

/* Drops the devices' copies, current or not. Data that stays needs this before it is freed, moved
 * or changed on the host outside a run. */
void ts_handle_forget(ts_handle *handle);

/* The data's current bytes are these on a device, which the caller keeps until it forgets the
 * handle; the host's region is only a mirror. ts_handle_return puts later results back there. */
ts_status ts_handle_adopt(ts_handle *handle, ts_place place, int64_t pitch, ts_error *err);
ts_status ts_handle_return(ts_handle *handle, ts_error *err);

/* For data that stays, and that only a device has: its address there, if MPI can read that and the
 * bytes have no gaps. They stay in place until the loan ends, which must be before they are
 * forgotten. Otherwise there is no address, and nothing to end. */
typedef struct ts_device_loan {
    void *address;
    struct ts_data_copy *copy;
} ts_device_loan;

ts_device_loan ts_handle_lend_to_mpi(ts_handle *handle);
void ts_device_loan_end(ts_device_loan loan);

/* What the engine has done on a device since the process began. */
typedef struct ts_device_work {
    int64_t tasks, batches, evictions;
    int64_t bytes_in, bytes_out; /* from the host or another device, and to the host */
} ts_device_work;

ts_device_work ts_device_work_of(ts_device *device);
#endif
