/* Least squares through QR, for matrices of full rank. R is gathered on every rank. */
#ifndef TS_LEAST_SQUARES_H
#define TS_LEAST_SQUARES_H
#include "linalg/qr.h"

/* Singular values under this fraction of the largest are taken for rounding errors. */
double ts_rank_tolerance(int64_t rows, int64_t columns, ts_dtype dtype);

/* Estimates the condition number of the factored matrix, which is not wide, once its columns have
 * one length; closely only where that bears on its rank. Infinite if it is singular. */
ts_status ts_qr_condition(ts_qr *f, double *out, ts_error *err);

/* The error for such a matrix that lacks full rank. */
ts_status ts_qr_explain_rank(const ts_qr *f, ts_error *err);

/* The x that minimises |A x - b|. If `refine` is not NULL it is A, and both are whole. */
ts_status ts_qr_solve(ts_qr *f, const ts_dense *b, const ts_dense *refine, const ts_dense *x,
                      ts_error *err);

/* The shortest x with A^H x = b. */
ts_status ts_qr_solve_adjoint(ts_qr *f, const ts_dense *b, const ts_dense *x, ts_error *err);
#endif
