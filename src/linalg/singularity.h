/* Whether a factorization's matrix is singular: whether a pivot is zero, or is no larger than what
 * rounding can have made of zero. The sizes of rows and columns have no part in that. Collective.
 */
#ifndef TS_SINGULARITY_H
#define TS_SINGULARITY_H
#include "linalg/factorization.h"

/* No pivot of LU above this is examined. `largest` is A's largest entry. */
double ts_suspect_pivot(int64_t n, ts_dtype working, double largest);

/* Each gives an error that names the pivot. */
ts_status ts_check_lu_pivots(const ts_factorization *f, double largest, ts_error *err);

/* `roots` are near the square roots of A's diagonal. */
ts_status ts_check_cholesky_pivots(const ts_factorization *f, const double *roots, ts_error *err);
#endif
