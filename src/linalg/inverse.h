/* Parts of A^-1, from a tile Cholesky factor L. They are products of rows of L^-T, which are solved
 * for in the given type, f64 or f32. All of this is collective. */
#ifndef TS_INVERSE_H
#define TS_INVERSE_H
#include "tile/matrix.h"
#include "tile/thin.h"

/* Adds the squares of this rank's tiles in each row of B to the first column of `squares`. */
void ts_submit_row_squares(ts_graph *graph, const ts_matrix *b, const ts_thin *squares);

/* Enough rows of L^-T to repay packing the factor. */
int64_t ts_inverse_batch(const ts_matrix *l);

/* The diagonal, in the arithmetic of one factorization and the memory of a batch. */
ts_status ts_inverse_diagonal(ts_graph *graph, const ts_matrix *l, ts_dtype dtype, double *out,
                              ts_error *err);

typedef struct ts_selection {
    int64_t count;
    const int64_t *rows;   /* rising */
    const int64_t *groups; /* by row of A */
} ts_selection;

/* The Cholesky factor of A^-1's selected rows and columns, with zeros for entries between different
 * groups. Release *out after a failure too. */
ts_status ts_factor_inverse_part(ts_graph *graph, const ts_matrix *l, ts_dtype dtype,
                                 const ts_selection *selection, ts_matrix *out, ts_error *err);
#endif
