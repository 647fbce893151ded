/* Streams, events and copies. */
#include <stdlib.h>

#include "base/memory.h"
#include "device/backend.h"

ts_stream *ts_main_stream(ts_device *device)
{
    return device->main_stream;
}

ts_device *ts_stream_device(const ts_stream *stream)
{
    return stream->device;
}

static ts_status new_stream(ts_device *device, bool urgent, ts_stream **out, ts_error *err)
{
    *out = NULL;
    ts_stream *stream = ts_allocate_zeroed(1, sizeof *stream, "a stream", err);
    if (!stream) return TS_NO_MEMORY;
    stream->device = device;
    stream->urgent = urgent;
    const ts_status status = device->operations->stream_new(stream, err);
    if (status) return free(stream), status;
    pthread_mutex_lock(&device->stream_lock);
    stream->next = device->streams;
    *out = device->streams = stream;
    pthread_mutex_unlock(&device->stream_lock);
    return TS_OK;
}

ts_status ts_stream_new(ts_device *device, ts_stream **out, ts_error *err)
{
    return new_stream(device, false, out, err);
}

ts_status ts_urgent_stream_new(ts_device *device, ts_stream **out, ts_error *err)
{
    return new_stream(device, true, out, err);
}

void ts_stream_free(ts_stream *stream)
{
    if (!stream || stream == stream->device->main_stream) return;
    ts_device *device = stream->device;
    ts_error ignored;
    ts_stream_wait(stream, &ignored);
    pthread_mutex_lock(&device->stream_lock);
    ts_stream **link = &device->streams;
    while (*link != stream) link = &(*link)->next;
    *link = stream->next;
    pthread_mutex_unlock(&device->stream_lock);
    device->operations->stream_free(stream);
    free(stream);
}

ts_status ts_stream_wait(ts_stream *stream, ts_error *err)
{
    const uint64_t queued = stream->queued;
    const ts_status status = stream->device->operations->stream_wait(stream, err);
    if (!status) stream->finished = queued;
    return status;
}

ts_status ts_devices_wait(ts_error *err)
{
    ts_device *devices[TS_MOST_DEVICES];
    ts_status first = TS_OK;
    ts_error later;
    for (int i = 0, count = ts_open_devices(devices); i < count; i++) {
        pthread_mutex_lock(&devices[i]->stream_lock);
        for (ts_stream *stream = devices[i]->streams; stream; stream = stream->next) {
            const ts_status status = ts_stream_wait(stream, first ? &later : err);
            if (!first) first = status;
        }
        pthread_mutex_unlock(&devices[i]->stream_lock);
    }
    return first;
}

void ts_devices_finish(void)
{
    ts_error ignored;
    ts_devices_wait(&ignored);
}

ts_status ts_event_record(ts_stream *stream, ts_event **out, ts_error *err)
{
    if (!(*out = ts_allocate(1, sizeof **out, "an event", err))) return TS_NO_MEMORY;
    (*out)->device = stream->device;
    const ts_status status = stream->device->operations->record(stream, *out, err);
    if (status) free(*out), *out = NULL;
    return status;
}

ts_status ts_event_test(ts_event *event, bool *done, ts_error *err)
{
    *done = false;
    return event->device->operations->test(event, done, err);
}

ts_status ts_event_wait(ts_event *event, ts_error *err)
{
    return event->device->operations->wait(event, err);
}

static ts_status refuse_mixture(const ts_device *a, const ts_device *b, ts_error *err)
{
    return TS_FAIL(err, TS_INVALID, "work on %s cannot use what is on %s", a->facts.name,
                   b->facts.name);
}

ts_status ts_stream_follow(ts_stream *stream, ts_event *event, ts_error *err)
{
    if (stream->device->facts.backend != event->device->facts.backend)
        return refuse_mixture(stream->device, event->device, err);
    return ts_queued(stream, stream->device->operations->follow(stream, event, err));
}

void ts_event_free(ts_event *event)
{
    if (event) event->device->operations->event_free(event);
    free(event);
}

static ts_status follow_last_owner(ts_stream *stream, const ts_buffer *buffer, ts_error *err)
{
    ts_stream *main_stream = buffer->device->main_stream;
    uint64_t *followed = &stream->followed[buffer->device->facts.index];
    if (stream == main_stream || buffer->busy_until <= main_stream->finished ||
        buffer->busy_until <= *followed)
        return TS_OK;
    const uint64_t queued = main_stream->queued;
    ts_event *event;
    ts_status status = ts_event_record(main_stream, &event, err);
    if (!status) status = ts_stream_follow(stream, event, err);
    if (!status) *followed = queued;
    ts_event_free(event);
    return status;
}

ts_status ts_stream_use(ts_stream *stream, ts_place place, double bytes, bool anywhere,
                        ts_error *err)
{
    const ts_buffer *buffer = place.buffer;
    if (!buffer || place.offset < 0 || (double)place.offset + bytes > (double)buffer->bytes)
        return TS_FAIL(err, TS_INVALID, "work on %s reaches outside its buffer",
                       stream->device->facts.name);
    if (anywhere ? buffer->device->facts.backend != stream->device->facts.backend
                 : buffer->device != stream->device)
        return refuse_mixture(stream->device, buffer->device, err);
    return follow_last_owner(stream, buffer, err);
}

static ts_status use_end(ts_stream *stream, ts_end end, ts_extent extent, int64_t pitch,
                         ts_error *err)
{
    if (pitch < 0 || extent.width < 0 || extent.runs < 0)
        return TS_FAIL(err, TS_INVALID, "a copy has a negative size");
    if (end.host) return TS_OK;
    const double bytes = (double)(extent.runs - 1) * (double)pitch + (double)extent.width;
    return ts_stream_use(stream, (ts_place){end.buffer, end.offset}, bytes, true, err);
}

static ts_status copy(ts_stream *stream, ts_end to, ts_end from, ts_extent extent, ts_error *err)
{
    if (extent.width == 0 || extent.runs == 0) return TS_OK;
    ts_status status = use_end(stream, to, extent, extent.to_pitch, err);
    if (!status) status = use_end(stream, from, extent, extent.from_pitch, err);
    if (status) return status;
    if (extent.to_pitch == extent.width && extent.from_pitch == extent.width)
        extent = ts_bytes_extent(extent.width * extent.runs);
    const ts_operations *operations = stream->device->operations;
    if (extent.runs > 1 && extent.to_pitch >= extent.width && extent.from_pitch >= extent.width &&
        !operations->copy(stream, to, from, extent, err))
        return ts_queued(stream, TS_OK);
    for (int64_t run = 0; run < extent.runs && !status; run++) {
        status = operations->copy(stream, to, from, ts_bytes_extent(extent.width), err);
        to.offset += extent.to_pitch;
        from.offset += extent.from_pitch;
    }
    return ts_queued(stream, status);
}

static ts_end end_at(ts_place place)
{
    return (ts_end){.buffer = place.buffer, .offset = place.offset};
}

ts_status ts_upload(ts_stream *stream, ts_place to, const void *from, ts_extent extent,
                    ts_error *err)
{
    return copy(stream, end_at(to), (ts_end){.host = (char *)from}, extent, err);
}

ts_status ts_download(ts_stream *stream, void *to, ts_place from, ts_extent extent, ts_error *err)
{
    return copy(stream, (ts_end){.host = to}, end_at(from), extent, err);
}

ts_status ts_device_copy(ts_stream *stream, ts_place to, ts_place from, ts_extent extent,
                         ts_error *err)
{
    return copy(stream, end_at(to), end_at(from), extent, err);
}

ts_status ts_device_zero(ts_stream *stream, ts_place to, int64_t bytes, ts_error *err)
{
    if (bytes <= 0) return TS_OK;
    const ts_status status = ts_stream_use(stream, to, (double)bytes, false, err);
    if (status) return status;
    return ts_queued(stream, stream->device->operations->zero(stream, to, bytes, err));
}
