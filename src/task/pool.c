#include "task/pool.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/memory.h"

enum { SLAB_BYTES = 8 << 20, PAGE_BYTES = 4096 };

typedef struct ts_slab {
    alignas(TS_ALIGNMENT) struct ts_slab *next;
} ts_slab;

/* Lies just before each buffer. */
typedef struct buffer_header {
    alignas(TS_ALIGNMENT) struct ts_size_class *size_class;
    struct buffer_header *next_spare;
} buffer_header;

typedef struct ts_size_class {
    alignas(TS_ALIGNMENT) size_t bytes;
    buffer_header *spare;
    struct ts_size_class *next;
} ts_size_class;

void ts_pool_init(ts_pool *pool)
{
    *pool = (ts_pool){0};
    pthread_mutex_init(&pool->lock, NULL);
}

void ts_pool_destroy(ts_pool *pool)
{
    for (ts_slab *slab = pool->slabs, *next; slab; slab = next) {
        next = slab->next;
        free(slab);
    }
    pthread_mutex_destroy(&pool->lock);
}

static void *cut(ts_pool *pool, size_t bytes, ts_error *err)
{
    if (bytes > pool->unused_bytes) {
        const size_t room = bytes > SLAB_BYTES ? bytes : SLAB_BYTES;
        ts_slab *slab = ts_allocate(1, sizeof *slab + room, "the tasks' workspace", err);
        if (!slab) return NULL;
        slab->next = pool->slabs;
        pool->slabs = slab;
        pool->unused = (char *)(slab + 1);
        pool->unused_bytes = room;
        pool->bytes += room;
    }
    pool->unused += bytes;
    pool->unused_bytes -= bytes;
    return pool->unused - bytes;
}

static buffer_header *take_locked(ts_pool *pool, size_t bytes, ts_error *err)
{
    ts_size_class *size_class = pool->classes;
    while (size_class && size_class->bytes != bytes) size_class = size_class->next;
    if (!size_class) {
        if (!(size_class = cut(pool, sizeof *size_class, err))) return NULL;
        *size_class = (ts_size_class){.bytes = bytes, .next = pool->classes};
        pool->classes = size_class;
    }
    buffer_header *header = size_class->spare;
    if (header)
        size_class->spare = header->next_spare;
    else if ((header = cut(pool, sizeof *header + bytes, err)))
        header->size_class = size_class;
    return header;
}

void *ts_pool_take(ts_pool *pool, size_t bytes, ts_error *err)
{
    const size_t grain = bytes < PAGE_BYTES ? TS_ALIGNMENT : PAGE_BYTES;
    pthread_mutex_lock(&pool->lock);
    buffer_header *header = take_locked(pool, (bytes + grain - 1) / grain * grain, err);
    pthread_mutex_unlock(&pool->lock);
    return header ? header + 1 : NULL;
}

void ts_pool_give(ts_pool *pool, void *buffer)
{
    if (!buffer) return;
    buffer_header *header = (buffer_header *)buffer - 1;
    pthread_mutex_lock(&pool->lock);
    header->next_spare = header->size_class->spare;
    header->size_class->spare = header;
    pthread_mutex_unlock(&pool->lock);
}
