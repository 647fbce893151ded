/* IC(0) and ILU(0) of a square block on a matrix's diagonal. IC(0) is held as L and D L^H. */
#ifndef TS_SPARSE_INCOMPLETE_H
#define TS_SPARSE_INCOMPLETE_H
#include "sparse/csr.h"

/* L has a unit diagonal, which is left out. A row of `upper` has the inverse of U's pivot, and then
 * U's other entries times that. A zeroed one may be released. */
typedef struct ts_triangles {
    ts_csr lower, upper;
    ts_list orders[2]; /* of their stretches; see levels.h */
} ts_triangles;

/* The block is that of these rows and the same columns. After a pivot that is too small, it starts
 * again with a larger diagonal. Where that cannot help, the error names the row. */
ts_status ts_triangles_new(const ts_csr *rows, bool cholesky, ts_triangles *out, ts_error *err);
void ts_triangles_release(ts_triangles *f);

/* y <- U^-1 L^-1 x, on f64 or c128; complex factors need c128. y may be x. */
ts_status ts_triangles_solve(const ts_triangles *f, bool is_complex, const void *x, void *y,
                             ts_error *err);
#endif
