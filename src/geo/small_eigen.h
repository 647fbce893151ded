#ifndef TS_SMALL_EIGEN_H
#define TS_SMALL_EIGEN_H

enum { TS_SMALL_ORDER = 24 };

/* Of a symmetric matrix up to that order: rising eigenvalues, and their vectors in the columns of
 * a. LAPACK's bits would vary with its threads, and a fit's path with them. */
void ts_small_eigen(int n, double *a, int leading, double *values);
#endif
