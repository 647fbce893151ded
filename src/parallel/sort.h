#ifndef TS_SORT_H
#define TS_SORT_H
#include "array/array.h"

typedef struct ts_sort_options {
    int axis;
    bool descending;
    bool indices; /* gives the values' positions, from 1; equal values keep their order */
} ts_sort_options;

/* Makes *out the sorted copy of an array, which may be pending. NaN comes last in either order. */
ts_status ts_sort(const ts_array *a, ts_sort_options options, ts_array *out, ts_error *err);
#endif
