/* The SVD and the Hermitian eigenproblem, in two stages: dense to a band on tiles, then the band to
 * two diagonals. A small matrix is its own band. Collective where the work is spread. */
#ifndef TS_SPECTRUM_H
#define TS_SPECTRUM_H
#include "linalg/staging.h"

/* A = U diag(values) Vt, with as many falling values as A's shorter side. U and Vt may both be
 * NULL. */
ts_status ts_svd(const ts_dense *a, const ts_wishes *wishes, const ts_dense *values,
                 const ts_dense *u, const ts_dense *vt, ts_error *err);

/* A = V diag(values) V^H, with rising values. V may be NULL. */
ts_status ts_eigh(const ts_dense *a, const ts_wishes *wishes, const ts_dense *values,
                  const ts_dense *v, ts_error *err);
#endif
