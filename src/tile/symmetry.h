/* Checks that a tile matrix is its own adjoint. */
#ifndef TS_TILE_SYMMETRY_H
#define TS_TILE_SYMMETRY_H
#include "tile/copy.h"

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
