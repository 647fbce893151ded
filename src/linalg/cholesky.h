/* Tile Cholesky, and work with its factor L. The matrices have lower tiles only, and should be
 * scaled to a diagonal near 1: subnormal numbers are taken as zero. All of this is
 * collective; thin matrices are the same on every rank, before and after. */
#ifndef TS_CHOLESKY_H
#define TS_CHOLESKY_H
#include "tile/matrix.h"
#include "tile/thin.h"

void ts_submit_cholesky(ts_graph *graph, const ts_matrix *a); /* A <- L */

/* Fills a from the source and overwrites it with L, where A = L L^T. */
ts_status ts_cholesky(ts_graph *graph, const ts_matrix *a, const ts_source *source, ts_error *err);

double ts_cholesky_logdet(const ts_matrix *l); /* of A */

/* X <- L^-1 X, or L^-T X. */
ts_status ts_solve_thin(ts_graph *graph, const ts_matrix *l, bool transpose, const ts_thin *x,
                        ts_error *err);

/* Y <- Y + L X. */
ts_status ts_multiply_thin(ts_graph *graph, const ts_matrix *l, const ts_thin *x, const ts_thin *y,
                           ts_error *err);

/* B <- B L^-T, for many rows at the speed of the factorization. If there are `starts`, which never
 * fall, row i of B's tiles is zero before column starts[i]. */
void ts_submit_solve_right(ts_graph *graph, const ts_matrix *l, const ts_matrix *b,
                           const int64_t *starts);

/* A block on the diagonal of a factor, which borrows its tiles. */
typedef struct ts_window {
    ts_matrix l;
    int64_t first; /* the factor's row and column at which it begins */
} ts_window;

/* A band comes from a block-diagonal A, so a solve for some blocks needs only their part of L. The
 * window holds at least the rows from `first` to `last`; without a band it is all of L. */
ts_window ts_factor_window(const ts_matrix *l, int64_t first, int64_t last);

/* The tasks of a dense factorization: one for each tile in each step that changes it. */
double ts_cholesky_steps(const ts_matrix *a);
#endif
