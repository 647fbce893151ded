/* The Cholesky factorization of a user's matrix. It is held as A = D L L^T D, where the powers of
 * two in D bring the diagonal near 1, so that any scaling of A fits the narrow types. */
#ifndef TS_FACTORIZATION_H
#define TS_FACTORIZATION_H
#include "linalg/precision.h"

typedef struct ts_factorization {
    ts_matrix l;
    double *scales;
} ts_factorization;

/* A must be square, finite and symmetric to its type's rounding; L takes its tile order. */
ts_status ts_factorize(const ts_matrix *a, const ts_precision *bands, ts_factorization *out,
                       ts_error *err);
void ts_factorization_release(ts_factorization *f); /* accepts a zeroed one, and leaves one */

double ts_factorization_logdet(const ts_factorization *f);

/* Writes D L, with zeros above, as n x n numbers. */
void ts_factorization_lower(const ts_factorization *f, double *out);

/* X <- A^-1 B, both n x columns. */
ts_status ts_factorization_solve(const ts_factorization *f, const double *b, int64_t columns,
                                 double *x, ts_error *err);
#endif
