/* An order in which threads can solve a sparse triangle. Consecutive rows form a stretch, and the
 * stretches of one level need only those of earlier levels. */
#ifndef TS_SPARSE_LEVELS_H
#define TS_SPARSE_LEVELS_H
#include "sparse/csr.h"

/* Counts rows in the order of the solve: from the last, if that goes backward. */
typedef struct ts_stretch {
    int32_t begin, end, level;
} ts_stretch;

/* Lists the stretches by level; only one if threads would not pay. The triangle starts at row 0.
 * The caller frees the list, even on failure. */
ts_status ts_find_levels(const ts_csr *triangle, bool backward, ts_list *out, ts_error *err);
#endif
