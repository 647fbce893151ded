/* The last stage of the SVD and of the Hermitian eigenproblem, which is mostly LAPACK's. */
#ifndef TS_DIAGONALS_H
#define TS_DIAGONALS_H
#include "linalg/band.h"

/* Refuses an order that is beyond it. */
ts_status ts_check_diagonals(int64_t n, bool hermitian, bool vectors, ts_error *err);

/* The rising eigenvalues, or falling singular values, of a band that has been chased. They are
 * real, of the band's precision, and so are the square blocks that get U and V^T, or the
 * eigenvectors alone. `vectors` may be NULL. */
ts_status ts_solve_diagonals(const ts_band *band, void *values, const ts_block vectors[2],
                             ts_error *err);
#endif
