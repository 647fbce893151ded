#include "task/device_arena.h"

#include <stdlib.h>

#include "base/integers.h"
#include "task/device.h"

enum { FIRST_ROOMS = 256, LARGEST_FIRST_BUFFER = 1 << 30 };

static void link_free(ts_arena *arena, ts_room *room)
{
    if ((room->next_free = arena->free)) room->next_free->free_link = &room->next_free;
    *(room->free_link = &arena->free) = room;
}

static void unlink_free(ts_room *room)
{
    if ((*room->free_link = room->next_free)) room->next_free->free_link = room->free_link;
    room->free_link = NULL;
}

/* Each buffer doubles the arena, if the device has that much. */
static ts_room *grow(ts_arena *arena, int64_t need)
{
    int64_t bytes = ts_min(FIRST_ROOMS * need, LARGEST_FIRST_BUFFER);
    if (bytes < arena->held) bytes = arena->held;
    if (bytes < need) bytes = need;
    bytes = ts_min(bytes, (int64_t)ts_device_facts_of(arena->device)->largest_buffer);
    bytes = ts_min(bytes, arena->limit - arena->held);
    ts_room *room = bytes >= need ? calloc(1, sizeof *room) : NULL;
    for (ts_error err; room && bytes >= need; bytes /= 2) {
        if (ts_buffer_new(arena->device, (uint64_t)bytes, &room->place.buffer, &err)) continue;
        arena->held += room->bytes = bytes;
        link_free(arena, room);
        return room;
    }
    free(room);
    return NULL;
}

ts_room *ts_arena_take(ts_arena *arena, int64_t bytes)
{
    bytes = ts_round_up(bytes, TS_ROOM_ALIGNMENT);
    ts_room *room = arena->free;
    while (room && room->bytes < bytes) room = room->next_free;
    if (!room && !(room = grow(arena, bytes))) return NULL;
    unlink_free(room);
    ts_room *rest = room->bytes > bytes ? malloc(sizeof *rest) : NULL;
    if (!rest) return room;
    *rest = (ts_room){{room->place.buffer, room->place.offset + bytes},
                      room->bytes - bytes,
                      .before = room,
                      room->after};
    if (rest->after) rest->after->before = rest;
    room->after = rest;
    room->bytes = bytes;
    link_free(arena, rest);
    return room;
}

static void absorb_next(ts_room *room)
{
    ts_room *next = room->after;
    unlink_free(next);
    room->bytes += next->bytes;
    if ((room->after = next->after)) room->after->before = room;
    free(next);
}

void ts_arena_give(ts_arena *arena, ts_room *room)
{
    link_free(arena, room);
    if (room->after && room->after->free_link) absorb_next(room);
    if (room->before && room->before->free_link) absorb_next(room->before);
}

void ts_arena_trim(ts_arena *arena)
{
    for (ts_room *room = arena->free, *next; room; room = next) {
        next = room->next_free;
        if (room->before || room->after) continue;
        unlink_free(room);
        arena->held -= room->bytes;
        ts_buffer_free(room->place.buffer);
        free(room);
    }
}
