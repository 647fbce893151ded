/* The data that tasks name. */
#ifndef TS_HANDLE_H
#define TS_HANDLE_H
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "array/array.h"

enum { TS_FORMS = 9 };

/* Stands for a piece of data, and is the first member of whatever describes that data. Zero it
 * once, and give it a kind if it may travel; the other fields are the engine's. */
typedef struct ts_handle {
    const struct ts_handle_kind *kind;
    struct ts_claim *first_waiting, *last_waiting;
    int32_t holders; /* one writer, or any number of readers */
    bool being_written;
    _Atomic(void *) forms[TS_FORMS];
    struct ts_shipment *shipment; /* the one that further readers on other ranks may join */
    struct ts_replica *replica;   /* set in a copy of another rank's data */

    /* See device.h. The data's owner may set the last three, between runs. */
    _Atomic(struct ts_residence *) residence; /* while any device has a copy */
    int8_t device; /* of a graph's devices, from 1; 0 leaves the choice to the engine */
    bool placed;   /* by the user: every task that writes it runs there */
    bool stays;    /* on devices when a run ends */
} ts_handle;

/* `runs` runs of `width` bytes, which start `pitch` bytes apart. */
typedef struct ts_region {
    void *data;
    int64_t width, runs, pitch;
} ts_region;

/* How data travels: as a copy of its description, and the bytes of one region. A write may change
 * the region's size only on the rank that owns it. */
typedef struct ts_handle_kind {
    size_t description_bytes; /* the handle included */
    ts_region (*region)(const ts_handle *handle);
    void (*relocate)(ts_handle *handle, void *data, int64_t pitch);

    /* Optional. Writes the region's numbers, rounded to f32, without gaps into `bytes`, and makes
     * the copied description say so. False, and nothing changes, if that would save nothing. */
    bool (*narrow)(ts_handle *copy, void *bytes);
} ts_handle_kind;

/* A rank, counted from 1 so that a zeroed use is of data of which every rank has its own copy. */
typedef int32_t ts_home;
enum { TS_EVERY_RANK = 0 };

/* For another rank's data, any handle of the same kind will do. */
typedef struct ts_use {
    ts_handle *handle;
    ts_access access;
    ts_home home;
    bool f32_suffices; /* for a read from another rank */
} ts_use;

/* Of its region; none if it has no kind. */
int64_t ts_handle_bytes(const ts_handle *handle);

void ts_region_copy(ts_region to, ts_region from); /* both of one width and number of runs */

/* Gives `to` the description and the bytes of `from`, in its own region, which is as large. */
void ts_handle_assign(ts_handle *to, const ts_handle *from);
#endif
