/* A X = B for a square A, by LU. */
#ifndef TS_SOLVE_H
#define TS_SOLVE_H
#include "linalg/dense.h"

/* Whether factoring in single precision and refining is likely to be the faster way. */
bool ts_refinement_pays(ts_dtype dtype, int64_t n, int64_t columns);

/* With `refine`, a double-precision A is factored in single precision, and X is improved until each
 * equation holds to the rounding of its own terms. If that stalls, A is factored as it is. *steps
 * is the number of single-precision solves behind X: 0 if it came the plain way.
 *
 * With `overwrite`, A's entries may be lost, and X may be B. */
ts_status ts_solve(const ts_dense *a, const ts_dense *b, const ts_dense *x, const ts_tiling *tiling,
                   bool refine, bool overwrite, int *steps, ts_error *err);
#endif
