/* Copies between tile matrices of any orders, types and owners, and the checks that ride on them.
 */
#ifndef TS_TILE_COPY_H
#define TS_TILE_COPY_H
#include "tile/tasks.h"

/* What this rank's tasks have seen. Zero it first. */
typedef struct ts_findings {
    _Atomic double largest; /* of the real and imaginary parts */
    _Atomic int64_t fault;  /* 0, or INT64_MAX less the place of the first, column by column */
    _Atomic uint64_t fingerprint;
} ts_findings;

void ts_note_largest(ts_findings *findings, double largest);
void ts_note_fault(ts_findings *findings, const ts_matrix *a, int64_t row, int64_t column);

/* B <- op(A), where both have entries. All zeros are a plain copy. */
typedef struct ts_copy {
    ts_op op;
    ts_part part;                             /* of B; the rest becomes zero */
    bool unit;                                /* the diagonal becomes 1 */
    double scale;                             /* 0 stands for 1 */
    const double *row_scales, *column_scales; /* of B; either may be NULL */
    const ts_matrix *from, *to;
    ts_findings *findings; /* if not NULL, measures A's entries; NaN and infinity are faults */
} ts_copy;

static inline bool ts_copy_is_plain(const ts_copy *copy)
{
    return !copy->op && !copy->part && !copy->row_scales && !copy->column_scales &&
           (copy->scale == 0 || copy->scale == 1);
}

/* Tiles that a lower A lacks count as zero. */
void ts_submit_copy(ts_graph *graph, const ts_copy *copy);

/* Only measures that part of `from`, less a unit diagonal. */
void ts_submit_measure(ts_graph *graph, const ts_copy *copy);

#endif
