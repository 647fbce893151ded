/* Room on a device, cut from a few large buffers so that one launch can reach many tiles. */
#ifndef TS_DEVICE_ARENA_H
#define TS_DEVICE_ARENA_H
#include "device/device.h"

typedef struct ts_room {
    ts_place place;
    int64_t bytes;
    struct ts_room *before, *after;         /* its neighbours in the buffer */
    struct ts_room *next_free, **free_link; /* no link while it is taken */
} ts_room;

typedef struct ts_arena {
    ts_device *device;
    int64_t held, limit; /* bytes of buffers */
    ts_room *free;
} ts_arena;

ts_room *ts_arena_take(ts_arena *arena, int64_t bytes); /* NULL if it does not fit */
void ts_arena_give(ts_arena *arena, ts_room *room);
void ts_arena_trim(ts_arena *arena); /* frees the buffers that are not in use */
#endif
