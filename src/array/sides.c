/* Keeps the host's and the device's side of a storage coherent. Every transfer is waited for, so
 * the host's side is never in use by a stream. */
#include <stdlib.h>
#include <string.h>

#include "array/ordering.h"
#include "array/storage.h"
#include "base/memory.h"

enum {
    BLOCK = 16 << 10,
    BLOCKS_PER_WAIT = 8 /* that could be moved in the time that a transfer takes to start */
};

/* Where a block's current values are. */
typedef enum holder { BOTH, HOST_ALONE, DEVICE_ALONE, HOLDERS } holder;

struct ts_sides {
    ts_buffer *buffer;
    ts_history history;
    int64_t blocks, held[HOLDERS];
    int64_t downloads; /* since the device last wrote */
    uint8_t holders[];
};

typedef struct blocks {
    int64_t first, end;
} blocks;

static ts_status (*check_after_wait)(ts_error *err);
static ts_status late_status;
static ts_error late_error;
static uint64_t bytes_moved;

void ts_array_after_waits(ts_status (*check)(ts_error *err))
{
    check_after_wait = check;
}

ts_status ts_array_late_failure(ts_error *err)
{
    const ts_status status = late_status;
    if (!status) return TS_OK;
    *err = late_error;
    late_status = TS_OK;
    return status;
}

uint64_t ts_array_bytes_moved(void)
{
    return bytes_moved;
}

ts_status ts_sides_new(ts_storage *storage, bool host_has_values, ts_error *err)
{
    const int64_t count = (int64_t)((storage->size + BLOCK - 1) / BLOCK);
    ts_buffer *buffer = NULL;
    ts_status status =
        ts_buffer_new(storage->device, storage->size ? storage->size : 1, &buffer, err);
    if (status) return status;
    ts_sides *s = malloc(sizeof *s + (size_t)count);
    if (s) *s = (ts_sides){.buffer = buffer, .blocks = count};
    /* The buffer's last owner may have work left on the main stream. */
    status = s ? ts_order_access(&s->history, ts_main_stream(storage->device), TS_WRITE, err)
               : TS_FAIL(err, TS_NO_MEMORY, "there is no memory left for an array");
    if (status) {
        ts_buffer_free(buffer);
        free(s);
        return status;
    }
    const holder first = host_has_values ? HOST_ALONE : BOTH;
    memset(s->holders, first, (size_t)count);
    s->held[first] = count;
    storage->sides = s;
    ts_storage_count(storage, false);
    return TS_OK;
}

void ts_sides_free(ts_storage *storage)
{
    ts_sides *s = storage->sides;
    ts_error unused; /* a device that has failed runs nothing more */
    ts_order_access(&s->history, ts_main_stream(storage->device), TS_WRITE, &unused);
    ts_buffer_free(s->buffer);
    free(s);
    storage->sides = NULL;
    ts_storage_count(storage, true);
}

/* Those from the lowest element of a view to its highest. */
static blocks blocks_of(const ts_array *a)
{
    int64_t low = a->offset, high = a->offset;
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] == 0) return (blocks){0, 0};
        *(a->strides[axis] < 0 ? &low : &high) += (a->shape[axis] - 1) * a->strides[axis];
    }
    const int64_t size = (int64_t)ts_dtype_size(a->dtype);
    /* A kernel sees a piece of a split array under the whole array's shape. */
    const int64_t end = (high + 1) * size, bytes = (int64_t)a->storage->size;
    return (blocks){low < 0 ? 0 : low * size / BLOCK,
                    ((end < bytes ? end : bytes) + BLOCK - 1) / BLOCK};
}

static void hand_to(holder next, ts_sides *s, blocks range)
{
    for (int64_t i = range.first; i < range.end && s->held[next] < s->blocks; i++) {
        s->held[s->holders[i]]--;
        s->held[next]++;
        s->holders[i] = (uint8_t)next;
    }
}

static bool holds_any(holder h, const ts_sides *s, blocks range)
{
    return s->held[h] && memchr(s->holders + range.first, h, (size_t)(range.end - range.first));
}

/* Copies to the other side each run of blocks that `from` holds. */
static ts_status transfer(holder from, const ts_storage *storage, blocks range, ts_stream *stream,
                          ts_error *err)
{
    ts_sides *s = storage->sides;
    ts_status status =
        ts_order_access(&s->history, stream, from == HOST_ALONE ? TS_WRITE : TS_READ, err);
    for (int64_t i = range.first; i < range.end && !status; i++) {
        if (s->holders[i] != from) continue;
        const ts_place place = {s->buffer, i * BLOCK};
        while (i < range.end && s->holders[i] == from) i++;
        const int64_t end = i == s->blocks ? (int64_t)storage->size : i * BLOCK;
        const ts_extent extent = ts_bytes_extent(end - place.offset);
        char *bytes = storage->bytes + place.offset;
        status = from == HOST_ALONE ? ts_upload(stream, place, bytes, extent, err)
                                    : ts_download(stream, bytes, place, extent, err);
        bytes_moved += (uint64_t)extent.width;
    }
    ts_error later;
    const ts_status waited = ts_stream_wait(stream, status ? &later : err);
    if (status || waited) return status ? status : waited;
    for (int64_t i = range.first; i < range.end; i++)
        if (s->holders[i] == from) hand_to(BOTH, s, (blocks){i, i + 1});
    return TS_OK;
}

/* Once small downloads have cost as much time as all that is left would, it all comes. */
static ts_status download(const ts_storage *storage, blocks range, ts_error *err)
{
    ts_sides *s = storage->sides;
    if (!holds_any(DEVICE_ALONE, s, range)) return TS_OK;
    if (s->downloads++ * BLOCKS_PER_WAIT >= s->held[DEVICE_ALONE] &&
        !ts_memory_require((double)storage->size, "the array", err))
        range = (blocks){0, s->blocks};
    ts_stream *stream = ts_last_writer(&s->history, ts_main_stream(storage->device));
    const ts_status status = transfer(DEVICE_ALONE, storage, range, stream, err);
    return status || !check_after_wait ? status : check_after_wait(err);
}

void ts_sides_acquire_host(const ts_array *a, ts_access access)
{
    const blocks range = blocks_of(a);
    ts_error err;
    const ts_status status = download(a->storage, range, &err);
    if (status && !late_status) {
        late_status = status;
        late_error = err;
    }
    if (access & TS_WRITE) hand_to(HOST_ALONE, a->storage->sides, range);
}

bool ts_array_is_on_host(const ts_array *a)
{
    const ts_sides *s = a->storage->sides;
    return a->storage->bytes && !(s && holds_any(DEVICE_ALONE, s, blocks_of(a)));
}

ts_status ts_array_fetch(const ts_array *a, ts_error *err)
{
    ts_status status = ts_array_prepare(a, TS_READ, err);
    if (status || ts_array_is_on_host(a)) return status;
    const blocks range = blocks_of(a);
    status = ts_memory_require((double)(range.end - range.first) * BLOCK,
                               "the host's copy of the array", err);
    return status ? status : download(a->storage, range, err);
}

ts_status ts_sides_withdraw(ts_storage *storage, ts_error *err)
{
    const ts_array whole = {storage, TS_U8, 1, 0, {(int64_t)storage->size}, {1}};
    const ts_status status = ts_array_fetch(&whole, err);
    if (!status && storage->sides) ts_sides_free(storage);
    return status;
}

ts_status ts_sides_acquire_device(const ts_array *a, ts_stream *stream, ts_access access,
                                  ts_place *out, ts_error *err)
{
    ts_storage *storage = a->storage;
    ts_status status = storage->sides ? TS_OK : ts_sides_new(storage, true, err);
    if (status) return status;
    ts_sides *s = storage->sides;
    const blocks range = blocks_of(a);
    const bool is_own = ts_stream_device(stream) == storage->device;
    if (holds_any(HOST_ALONE, s, range))
        status = transfer(HOST_ALONE, storage, range,
                          is_own ? stream : ts_main_stream(storage->device), err);
    if (status || (status = ts_order_access(&s->history, stream, access, err))) return status;
    if (access & TS_WRITE) {
        hand_to(DEVICE_ALONE, s, range);
        s->downloads = 0;
    }
    *out = (ts_place){s->buffer, a->offset * (int64_t)ts_dtype_size(a->dtype)};
    return TS_OK;
}

static ts_status move_run(const ts_array *a, void *to, const void *from, ts_error *err)
{
    ts_stream *stream = ts_main_stream(a->storage->device);
    const ts_extent extent = ts_bytes_extent(ts_array_count(a) * (int64_t)ts_dtype_size(a->dtype));
    ts_place place;
    ts_status status = ts_sides_acquire_device(a, stream, to ? TS_READ : TS_WRITE, &place, err);
    if (status) return status;
    bytes_moved += (uint64_t)extent.width;
    status = to ? ts_download(stream, to, place, extent, err)
                : ts_upload(stream, place, from, extent, err);
    return status ? status : ts_stream_wait(stream, err);
}

ts_status ts_sides_read(const ts_array *a, void *to, ts_error *err)
{
    if (ts_array_is_on_host(a)) {
        memcpy(to, ts_array_acquire(a, TS_READ),
               (size_t)ts_array_count(a) * ts_dtype_size(a->dtype));
        return TS_OK;
    }
    const ts_status status = move_run(a, to, NULL, err);
    return status || !check_after_wait ? status : check_after_wait(err);
}

ts_status ts_sides_write(const ts_array *a, const void *from, ts_error *err)
{
    return move_run(a, NULL, from, err);
}
