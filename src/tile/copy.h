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

/* Entry (i, j) is a fault if it differs from the conjugate of (j, i) by more than
 * tolerance * scales[i] * scales[j], or if either is not finite. */
typedef struct ts_mirror_check {
    const ts_matrix *a;
    double tolerance;
    const double *scales; /* NULL for ones */
    double least_scale;
    ts_findings *findings;
} ts_mirror_check;

void ts_submit_mirror_check(ts_graph *graph, const ts_mirror_check *check);

/* The same with no messages. A tile whose mirror image is another rank's only adds to the findings'
 * fingerprint, whose sum over the ranks is zero if all such pairs are finite and match exactly. */
void ts_submit_local_mirror_check(ts_graph *graph, const ts_mirror_check *check);

/* Whether a square block is so near its adjoint that the check could find nothing. */
bool ts_is_plainly_hermitian(const ts_mirror_check *check, const ts_block *a);
#endif
