/* A sparse matrix as a growing list of entries, in any order. */
#ifndef TS_SPARSE_ENTRIES_H
#define TS_SPARSE_ENTRIES_H
#include <stdbool.h>

#include "base/error.h"

typedef struct ts_entry {
    int32_t row, column; /* from 0 */
    double re, im;
} ts_entry;

typedef struct ts_entries {
    int64_t rows, columns; /* at most INT32_MAX */
    bool is_complex;
    ts_entry *items;
    int64_t count, room;
} ts_entries;

ts_status ts_entries_add(ts_entries *entries, ts_entry entry, ts_error *err);
void ts_entries_release(ts_entries *entries); /* accepts zeroed ones, and leaves those */
#endif
