/* Storage's memory. A page's first touch costs more than most arithmetic on it, so a few large
 * blocks are kept for the next array of their size. */
#include "array/storage.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    LEAST_BLOCK = 64 << 10, /* smaller storage shares an allocation with its header */
    MOST_SPARES = 16,
    FREELY_KEPT = 32 << 20
};

typedef struct block {
    char *bytes;
    uint64_t size;
} block;

static _Atomic uint64_t bytes_allocated, bytes_freed;
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static block spares[MOST_SPARES + 1]; /* oldest first */
static int spare_count;
static uint64_t spare_bytes;

uint64_t ts_array_bytes_allocated(void)
{
    return bytes_allocated;
}

uint64_t ts_array_bytes_freed(void)
{
    return bytes_freed;
}

static char *remove_spare(int index)
{
    const block taken = spares[index];
    memmove(spares + index, spares + index + 1, (size_t)(--spare_count - index) * sizeof *spares);
    spare_bytes -= taken.size;
    return taken.bytes;
}

/* No more is kept than is in use, and never enough to crowd out other work. */
static bool too_much_is_kept(void)
{
    static double ceiling = -1;
    if (spare_count > MOST_SPARES) return true;
    if (spare_bytes <= FREELY_KEPT) return false;
    if (ceiling < 0) ceiling = fmin(ts_memory_available() / 8, 0x1p30);
    return (double)spare_bytes > fmin(ceiling, (double)(bytes_allocated - bytes_freed));
}

static void give_block(block given)
{
    pthread_mutex_lock(&spare_lock);
    spares[spare_count++] = given;
    spare_bytes += given.size;
    while (too_much_is_kept()) free(remove_spare(0));
    pthread_mutex_unlock(&spare_lock);
}

static char *take_block(uint64_t size, ts_error *err)
{
    char *bytes = NULL;
    pthread_mutex_lock(&spare_lock);
    for (int i = spare_count - 1; i >= 0 && !bytes; i--)
        if (spares[i].size == size) bytes = remove_spare(i);
    if (!bytes) bytes = ts_allocate((int64_t)size, 1, "the array", err);
    if (!bytes && spare_count) {
        while (spare_count) free(remove_spare(0));
        bytes = ts_allocate((int64_t)size, 1, "the array", err);
    }
    pthread_mutex_unlock(&spare_lock);
    return bytes;
}

static ts_storage *new_header(uint64_t size, size_t room, ts_error *err)
{
    ts_storage *storage = malloc(sizeof *storage + room);
    if (storage)
        *storage = (ts_storage){.references = 1, .size = size};
    else
        ts_error_format(err, "there is no memory left for an array");
    return storage;
}

/* Even small storage that starts without bytes has room for them, so it is freed like any other. */
static size_t inline_room(uint64_t size)
{
    return size < LEAST_BLOCK ? size + TS_ALIGNMENT : 0;
}

static char *inline_bytes(ts_storage *storage)
{
    char *end = (char *)(storage + 1);
    return end + -(uintptr_t)end % TS_ALIGNMENT;
}

ts_storage *ts_storage_without_bytes(uint64_t size, ts_error *err)
{
    return new_header(size, inline_room(size), err);
}

ts_storage *ts_storage_new(uint64_t size, ts_error *err)
{
    ts_storage *storage = ts_storage_without_bytes(size, err);
    if (!storage) return NULL;
    storage->bytes = inline_room(size) ? inline_bytes(storage) : take_block(size, err);
    if (!storage->bytes) {
        free(storage);
        return NULL;
    }
    bytes_allocated += size;
    return storage;
}

void ts_storage_adopt(ts_storage *empty, ts_storage *full)
{
    empty->bytes = inline_room(full->size) ? memcpy(inline_bytes(empty), full->bytes, full->size)
                                           : full->bytes;
    free(full);
}

void ts_storage_release(ts_storage *storage)
{
    if (--storage->references > 0) return;
    if (storage->pending) ts_expression_discard(storage);
    if (storage->bytes) bytes_freed += storage->size;
    if (storage->bytes && !inline_room(storage->size))
        give_block((block){storage->bytes, storage->size});
    free(storage);
}
