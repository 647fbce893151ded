/* Recycles buffers of a few recurring sizes, cut from huge pages. Safe on any thread. */
#ifndef TS_POOL_H
#define TS_POOL_H
#include <pthread.h>
#include <stddef.h>

#include "base/error.h"

typedef struct ts_pool {
    pthread_mutex_t lock;
    struct ts_slab *slabs;
    struct ts_size_class *classes;
    char *unused; /* the rest of the newest slab */
    size_t unused_bytes, bytes;
} ts_pool;

void ts_pool_init(ts_pool *pool);
void ts_pool_destroy(ts_pool *pool); /* frees every buffer, given back or not */

void *ts_pool_take(ts_pool *pool, size_t bytes, ts_error *err); /* NULL without memory */
void ts_pool_give(ts_pool *pool, void *buffer);                 /* accepts NULL */
#endif
