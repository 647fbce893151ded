/* What a device body may ask of its batch. */
#include <string.h>

#include "kernels/kernel_set.h"
#include "task/device_post.h"

typedef struct ts_note {
    struct ts_note *next; /* the bytes follow, aligned */
} ts_note;

ts_place ts_batch_place(const ts_batch *batch, int task, int use)
{
    const ts_copy *copy = ((const ts_flight *)batch)->errands[task]->copies[use];
    return copy ? copy->place : (ts_place){0};
}

int64_t ts_batch_pitch(const ts_batch *batch, int use)
{
    const ts_copy *copy = ((const ts_flight *)batch)->errands[0]->copies[use];
    return copy ? copy->pitch : 0;
}

ts_status ts_batch_room(ts_batch *batch, int64_t bytes, ts_place *out, ts_error *err)
{
    ts_flight *flight = (ts_flight *)batch;
    bytes = ts_round_up(bytes, TS_ROOM_ALIGNMENT);
    if (bytes > flight->room_bytes)
        return TS_FAIL(err, TS_INVALID, "a task '%s' outgrew its workspace on the device",
                       batch->tasks[0]->kind);
    *out = flight->room;
    flight->room.offset += bytes;
    flight->room_bytes -= bytes;
    return TS_OK;
}

static ts_status new_note(ts_batch *batch, int64_t bytes, void **out, ts_error *err)
{
    ts_flight *flight = (ts_flight *)batch;
    void *room;
    const ts_status status = ts_pinned_new(ts_stream_device(batch->stream),
                                           TS_ROOM_ALIGNMENT + (uint64_t)bytes, &room, err);
    if (status) return status;
    ts_note *note = room;
    note->next = flight->notes;
    flight->notes = note;
    *out = (char *)room + TS_ROOM_ALIGNMENT;
    return TS_OK;
}

void ts_flight_free_notes(ts_flight *flight)
{
    for (ts_note *note; (note = flight->notes);) {
        flight->notes = note->next;
        ts_pinned_free(ts_stream_device(flight->batch.stream), note);
    }
}

ts_status ts_batch_send(ts_batch *batch, const void *data, int64_t bytes, ts_place *out,
                        ts_error *err)
{
    void *note;
    ts_status status;
    if ((status = ts_batch_room(batch, bytes, out, err)) ||
        (status = new_note(batch, bytes, &note, err)))
        return status;
    memcpy(note, data, (size_t)bytes);
    return ts_upload(batch->stream, *out, note, ts_bytes_extent(bytes), err);
}

ts_status ts_batch_receive(ts_batch *batch, ts_place from, int64_t bytes, ts_error *err)
{
    void *note;
    const ts_status status = new_note(batch, bytes, &note, err);
    if (status) return status;
    batch->results = note;
    return ts_download(batch->stream, note, from, ts_bytes_extent(bytes), err);
}
