/* A sparse matrix as a growing list of entries, in any order. */
#ifndef TS_SPARSE_ENTRIES_H
#define TS_SPARSE_ENTRIES_H
#include "sparse/list.h"

typedef struct ts_entry {
    int32_t row, column; /* from 0 */
    double re, im;
} ts_entry;

typedef struct ts_entries {
    int64_t rows, columns; /* at most INT32_MAX */
    bool is_complex;
    ts_list list; /* of ts_entry */
} ts_entries;

ts_status ts_entries_reserve(ts_entries *entries, int64_t more, ts_error *err);
void ts_entries_release(ts_entries *entries); /* accepts zeroed ones, and leaves those */

static inline ts_status ts_entries_add(ts_entries *entries, ts_entry entry, ts_error *err)
{
    ts_list *list = &entries->list;
    const ts_status status = list->count < list->room ? TS_OK : ts_entries_reserve(entries, 1, err);
    if (!status) ((ts_entry *)list->items)[list->count++] = entry;
    return status;
}
#endif
