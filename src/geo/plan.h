/* How "auto" chooses precisions before a factorization.
 *
 * Independent errors d_ij in A give |E|_F^2 = sum of (A^-1)_ii (A^-1)_jj d_ij^2, and |E|_F bounds
 * the error of the log-likelihood (see linalg/audit.h). So a tile's weight is the root of the mean
 * of A^-1's diagonal over its rows, and a budget for |E|_F is shared equally among the updates. */
#ifndef TS_PLAN_H
#define TS_PLAN_H
#include "geo/field.h"
#include "tile/matrix.h"

/* Sets each tile's weight, from the inverses of small blocks on A's diagonal, and lists the
 * weight of each row of tiles. */
void ts_plan_weights(const ts_matrix *a, const ts_correlation_source *source, double *weights);

/* The sites of a matrix of correlations, and their field. */
typedef struct ts_plan {
    const ts_sites *rows, *columns;
    const ts_field *field;
    double allowance;
    const double *column_weights; /* of a symmetric matrix, else NULL */
} ts_plan;

/* Gives each tile the allowance and the narrowest type whose rounding is within it. */
ts_status ts_plan_storage(const ts_matrix *a, const ts_plan *plan, ts_error *err);
#endif
