/* A list that grows. It starts zeroed but for `size`, and free(items) releases it. */
#ifndef TS_SPARSE_LIST_H
#define TS_SPARSE_LIST_H
#include <stdbool.h>
#include <stddef.h>

#include "comm/comm.h"

typedef struct ts_list {
    size_t size; /* of an item */
    void *items;
    int64_t count, room;
} ts_list;

/* Makes room for `more` items after those that are there. */
ts_status ts_list_reserve(ts_list *list, int64_t more, ts_error *err);

/* The place of `count` new items, for which there is room. */
static inline void *ts_list_extend(ts_list *list, int64_t count)
{
    list->count += count;
    return (char *)list->items + (size_t)(list->count - count) * list->size;
}

/* Collective among `ranks`, which is 1 or all. The items lie in the order of the ranks that they
 * are for, and rank r gets counts[r] of them. *out gets those for this rank, in the order of their
 * senders. `status` is how this rank has fared so far. */
ts_status ts_list_trade(ts_status status, int ranks, const ts_list *list, const int64_t *counts,
                        ts_list *out, ts_error *err);

/* ts_agree, among the same. */
static inline ts_status ts_agree_among(int ranks, ts_status status, ts_error *err)
{
    const ts_status agreed = ranks > 1 ? ts_agree(status, err) : status;
    return agreed ? agreed : status;
}
#endif
