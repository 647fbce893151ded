/* What a device body may ask of its batch. */
#include <string.h>

#include "base/integers.h"
#include "task/device_post.h"

typedef struct ts_note {
    struct ts_note *next; /* the bytes follow, aligned */
} ts_note;

ts_place ts_batch_place(const ts_batch *batch, int task, int use)
{
    const ts_data_copy *copy = ((const ts_flight *)batch)->errands[task]->copies[use];
    return copy ? copy->place : (ts_place){0};
}

int64_t ts_batch_pitch(const ts_batch *batch, int use)
{
    const ts_data_copy *copy = ((const ts_flight *)batch)->errands[0]->copies[use];
    return copy ? copy->pitch : 0;
}

ts_place ts_batch_room(ts_batch *batch, int64_t bytes)
{
    ts_flight *flight = (ts_flight *)batch;
    const ts_place room = flight->room;
    flight->room.offset += ts_round_up(bytes, TS_ROOM_ALIGNMENT);
    if (!batch->status && flight->room.offset > flight->room_bytes)
        batch->status = TS_FAIL(batch->err, TS_INVALID, "a task '%s' outgrew its workspace",
                                batch->tasks[0]->kind);
    return room;
}

static void *new_note(ts_batch *batch, int64_t bytes)
{
    ts_flight *flight = (ts_flight *)batch;
    void *room;
    if (batch->status ||
        (batch->status = ts_pinned_new(ts_stream_device(batch->stream),
                                       TS_ROOM_ALIGNMENT + (uint64_t)bytes, &room, batch->err)))
        return NULL;
    ts_note *note = room;
    note->next = flight->notes;
    flight->notes = note;
    return (char *)room + TS_ROOM_ALIGNMENT;
}

void ts_flight_free_notes(ts_flight *flight)
{
    for (ts_note *note; (note = flight->notes);) {
        flight->notes = note->next;
        ts_pinned_free(ts_stream_device(flight->batch.stream), note);
    }
}

ts_place ts_batch_send(ts_batch *batch, const void *data, int64_t bytes)
{
    const ts_place place = ts_batch_room(batch, bytes);
    void *note = new_note(batch, bytes);
    if (!note) return place;
    memcpy(note, data, (size_t)bytes);
    batch->status = ts_upload(batch->stream, place, note, ts_bytes_extent(bytes), batch->err);
    return place;
}

void ts_batch_receive(ts_batch *batch, ts_place from, int64_t bytes)
{
    void *note = new_note(batch, bytes);
    if (!note) return;
    batch->results = note;
    batch->status = ts_download(batch->stream, note, from, ts_bytes_extent(bytes), batch->err);
}
