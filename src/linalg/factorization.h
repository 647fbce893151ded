/* The Cholesky or LU factorization of a user's matrix, and what is done with it. */
#ifndef TS_FACTORIZATION_H
#define TS_FACTORIZATION_H
#include "linalg/dense.h"
#include "linalg/precision.h"

/* Cholesky is A = D L L^H D, where the powers of two in D bring the diagonal near 1, so that any
 * scaling of A fits the narrow types. LU is P (scale A) = L U. */
typedef struct ts_factorization {
    ts_matrix factors;
    ts_tiling tiling;
    ts_dtype working;             /* the type that loses nothing of the factors */
    ts_number *diagonal;          /* of L or U, on every rank; NULL once released */
    int64_t *pivots;              /* NULL for Cholesky */
    double *scales, *reciprocals; /* D and its inverse; NULL for the identity */
    double scale;
    ts_shares shares; /* kept where counting them takes all ranks */
} ts_factorization;

/* With `overwrite`, the factors may take a's entries. On failure *out holds nothing. */

/* A must be square, finite and Hermitian to its type's rounding. With no bands, the precision is
 * A's working type. */
ts_status ts_factor_cholesky(const ts_dense *a, const ts_precision *bands, const ts_tiling *tiling,
                             bool overwrite, ts_factorization *out, ts_error *err);

/* A must be finite, and with `regular`, not singular. */
ts_status ts_factor_lu(const ts_dense *a, ts_dtype working, const ts_tiling *tiling, bool overwrite,
                       bool regular, ts_factorization *out, ts_error *err);

void ts_factorization_release(ts_factorization *f); /* accepts a zeroed one, and leaves one */

ts_shares ts_factorization_shares(const ts_factorization *f);

/* det A = the result * 2^exponent, which cannot overflow. */
ts_number ts_factorization_determinant(const ts_factorization *f, int64_t *exponent);

/* Writes the lower or the upper factor, with its scaling and its zeros. */
ts_status ts_factorization_part(const ts_factorization *f, ts_part part, const ts_dense *out,
                                ts_error *err);

/* Row i of L U is row rows[i] of A, counting from 1. */
void ts_factorization_permutation(const ts_factorization *f, int64_t *rows);

/* X <- a product or a solve with one triangle of the factors as they are held, unscaled. */
ts_status ts_factorization_sweep(const ts_factorization *f, ts_triangular_plan plan,
                                 const ts_dense *x, ts_error *err);

/* X <- A^-1 B, where X may be B. Collective if the factors or B are spread. */
ts_status ts_factorization_solve(const ts_factorization *f, const ts_dense *b, const ts_dense *x,
                                 ts_error *err);

ts_status ts_factorization_invert(const ts_factorization *f, const ts_dense *x, ts_error *err);
#endif
