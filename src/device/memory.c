/* Drivers are slow to allocate, and wait for the device to free, so freed buffers are kept. */
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#include "device/backend.h"

enum { GRAIN = 256, MOST_KEPT = 8192, ALWAYS_KEPT_BYTES = 16 << 20 };
enum { ALWAYS_PINNED_BYTES = 64 << 20, LARGEST_PINNED_CLASS = 8 << 20 };

static bool append(ts_buffer_list *list, ts_buffer *buffer)
{
    if (list->count == list->room) {
        const int room = 2 * list->room + 16;
        ts_buffer **items = realloc(list->items, room * sizeof(ts_buffer *));
        if (!items) return false;
        list->items = items;
        list->room = room;
    }
    list->items[list->count++] = buffer;
    list->bytes += buffer->bytes;
    return true;
}

static ts_buffer *take(ts_buffer_list *list, int i)
{
    ts_buffer *buffer = list->items[i];
    memmove(list->items + i, list->items + i + 1, (--list->count - i) * sizeof(ts_buffer *));
    list->bytes -= buffer->bytes;
    return buffer;
}

static void release(ts_buffer *buffer)
{
    buffer->device->operations->release(buffer);
    free(buffer);
}

/* A driver may hold a released buffer until its work is done. Waiting for that keeps a loop that
 * runs ahead of the device from filling it. */
static void keep_at_most(ts_device *device, ts_buffer_pool *pool, uint64_t bytes)
{
    while (pool->kept.bytes > bytes || pool->kept.count > MOST_KEPT) {
        ts_buffer *buffer = take(&pool->kept, 0);
        ts_error ignored;
        if (buffer->busy_until > device->main_stream->finished)
            ts_stream_wait(device->main_stream, &ignored);
        release(buffer);
    }
}

static uint64_t left_of(uint64_t whole, uint64_t taken)
{
    return whole > taken ? whole - taken : 0;
}

static ts_status allocate(ts_device *device, ts_buffer_pool *pool, uint64_t bytes, ts_buffer **out,
                          ts_error *err)
{
    const bool pinned = pool == &device->pinned_pool;
    const uint64_t least = pinned ? ALWAYS_PINNED_BYTES : ALWAYS_KEPT_BYTES;
    const uint64_t worth = pool->peak > least ? pool->peak : least;
    const uint64_t room = pinned ? worth : left_of(device->facts.memory, pool->used + bytes);
    keep_at_most(device, pool, room < worth ? room : worth);
    ts_buffer *buffer = ts_allocate(1, sizeof *buffer, "a buffer", err);
    if (!buffer) return TS_NO_MEMORY;
    *buffer = (ts_buffer){.device = device, .bytes = bytes};
    ts_status status = device->operations->allocate(buffer, pinned, err);
    if (status == TS_NO_MEMORY && pool->kept.count) {
        keep_at_most(device, pool, 0);
        status = device->operations->allocate(buffer, pinned, err);
    }
    if (status)
        free(buffer);
    else
        *out = buffer;
    return status;
}

static ts_status obtain(ts_device *device, ts_buffer_pool *pool, uint64_t bytes, ts_buffer **out,
                        ts_error *err)
{
    int i = pool->kept.count - 1;
    while (i >= 0 && pool->kept.items[i]->bytes != bytes) i--;
    if (i >= 0) *out = take(&pool->kept, i);
    const ts_status status = i >= 0 ? TS_OK : allocate(device, pool, bytes, out, err);
    if (!status) pool->used += bytes;
    if (pool->used > pool->peak) pool->peak = pool->used;
    return status;
}

static void give_back(ts_buffer_pool *pool, ts_buffer *buffer)
{
    ts_device *device = buffer->device;
    pool->used -= buffer->bytes;
    if (!append(&pool->kept, buffer)) release(buffer);
    keep_at_most(device, pool, UINT64_MAX);
}

static uint64_t rounded(uint64_t bytes)
{
    if (bytes > INT64_MAX) return bytes;
    return bytes ? (bytes + GRAIN - 1) / GRAIN * GRAIN : GRAIN;
}

static uint64_t available(ts_device *device, uint64_t whole)
{
    const uint64_t allowed = left_of(whole, device->pool.used);
    const uint64_t real = device->operations->free_memory(device) + device->pool.kept.bytes;
    return (allowed < real ? allowed : real) / GRAIN * GRAIN;
}

uint64_t ts_device_available(ts_device *device)
{
    pthread_mutex_lock(&device->memory_lock);
    const uint64_t bytes = available(device, device->facts.memory);
    pthread_mutex_unlock(&device->memory_lock);
    return bytes;
}

static void explain_shortage(ts_device *device, uint64_t bytes, ts_error *err)
{
    const ts_device_facts *facts = &device->facts;
    const uint64_t left = available(device, device->limit);
    if (bytes <= left && bytes > facts->largest_buffer)
        ts_error_format(err, "out of memory on %s: %s is needed in one piece, but its limit is %s",
                        facts->name, ts_describe_size((double)bytes).text,
                        ts_describe_size((double)facts->largest_buffer).text);
    else
        ts_error_format(err, "out of memory on %s: %s is needed, and %s of its %s is free",
                        facts->name, ts_describe_size((double)bytes).text,
                        ts_describe_size((double)left).text,
                        ts_describe_size((double)device->limit).text);
}

static ts_status try_buffer(ts_device *device, uint64_t bytes, ts_buffer **out, ts_error *err)
{
    *out = NULL;
    bytes = rounded(bytes);
    ts_status status = TS_NO_MEMORY;
    pthread_mutex_lock(&device->memory_lock);
    if (bytes <= device->facts.largest_buffer && bytes <= device->limit - device->pool.used)
        status = obtain(device, &device->pool, bytes, out, err);
    if (status == TS_NO_MEMORY) explain_shortage(device, bytes, err);
    pthread_mutex_unlock(&device->memory_lock);
    return status;
}

static bool (*_Atomic when_short)(ts_device *device);

void ts_device_when_short(bool (*make_way)(ts_device *device))
{
    when_short = make_way;
}

ts_status ts_buffer_new(ts_device *device, uint64_t bytes, ts_buffer **out, ts_error *err)
{
    const ts_status status = try_buffer(device, bytes, out, err);
    if (status != TS_NO_MEMORY || !when_short || !when_short(device)) return status;
    return try_buffer(device, bytes, out, err);
}

void ts_buffer_free(ts_buffer *buffer)
{
    if (!buffer) return;
    ts_device *device = buffer->device;
    pthread_mutex_lock(&device->memory_lock);
    buffer->busy_until = device->main_stream->queued;
    give_back(&device->pool, buffer);
    pthread_mutex_unlock(&device->memory_lock);
}

void ts_device_trim(ts_device *device)
{
    pthread_mutex_lock(&device->memory_lock);
    keep_at_most(device, &device->pool, 0);
    pthread_mutex_unlock(&device->memory_lock);
}

ts_device *ts_buffer_device(const ts_buffer *buffer)
{
    return buffer->device;
}

void *ts_device_address(ts_place place)
{
    if (place.buffer->device->facts.backend == TS_OPENCL) return NULL;
    return (char *)place.buffer->handle + place.offset;
}

/* Batches send tables of ever new sizes, and to pin memory or free it stalls the device. */
static uint64_t pinned_class(uint64_t bytes)
{
    uint64_t size = GRAIN;
    while (size < bytes && size < LARGEST_PINNED_CLASS) size *= 2;
    return size < bytes ? rounded(bytes) : size;
}

ts_status ts_pinned_new(ts_device *device, uint64_t bytes, void **out, ts_error *err)
{
    *out = NULL;
    ts_status status = ts_memory_require((double)bytes, "a transfer to a device", err);
    if (status) return status;
    ts_buffer *buffer = NULL;
    pthread_mutex_lock(&device->memory_lock);
    status = obtain(device, &device->pinned_pool, pinned_class(bytes), &buffer, err);
    if (!status && !append(&device->pinned, buffer)) {
        give_back(&device->pinned_pool, buffer);
        status = TS_FAIL(err, TS_NO_MEMORY, "out of memory");
    }
    if (!status) *out = buffer->host;
    pthread_mutex_unlock(&device->memory_lock);
    return status;
}

void ts_pinned_free(ts_device *device, void *bytes)
{
    if (!bytes) return;
    pthread_mutex_lock(&device->memory_lock);
    int i = device->pinned.count - 1;
    while (i >= 0 && device->pinned.items[i]->host != bytes) i--;
    if (i >= 0) give_back(&device->pinned_pool, take(&device->pinned, i));
    pthread_mutex_unlock(&device->memory_lock);
}
