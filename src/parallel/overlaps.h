/* Which views of one storage have elements in common. */
#ifndef TS_OVERLAPS_H
#define TS_OVERLAPS_H
#include "array/array.h"

/* False only where they certainly have none. */
bool ts_views_overlap(const ts_array *a, const ts_array *b);

typedef struct ts_used_view {
    const ts_array *view;
    bool written;
    void *owner;
} ts_used_view;

/* Takes the owners of two views, and returns whether to go on. */
typedef bool ts_overlap_visitor(void *a, void *b, void *context);

/* Visits, once each, the pairs that overlap and of which one is written. The views are of one
 * storage, and none is empty. It takes time n log n, so it gives up if the views have very many
 * neighbours each. True if it has visited all the pairs. */
bool ts_visit_overlaps(const ts_used_view *views, int64_t count, ts_overlap_visitor *visit,
                       void *context);
#endif
