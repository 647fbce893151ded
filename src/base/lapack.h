/* LAPACK's routines, from OpenBLAS, which is loaded on first use. It maps 128 MiB for each core and
 * each caller, and retries for ever if it cannot. So under a limit on address space, and where it
 * is not installed, plain loops stand in. Matrices are column-major. */
#ifndef TS_LAPACK_H
#define TS_LAPACK_H
#include <stdint.h>

enum { TS_SMALL_ORDER = 8 };

/* dpotrf on the lower triangle. Returns 0, or the row, from 1, whose pivot is not positive. */
int64_t ts_lapack_cholesky(int64_t n, double *a, int64_t leading);

/* dsyev up to TS_SMALL_ORDER: rising eigenvalues, and their vectors in the columns of a. */
void ts_lapack_small_eigen(int n, double *a, int leading, double *values);

/* What serves these routines, and its kernel for this CPU. */
const char *ts_lapack_description(void);
const char *ts_lapack_kernel(void);
#endif
