/* The product of a sparse matrix with vectors of one type and layout. It is collective if the
 * matrix or the vectors are distributed. */
#ifndef TS_SPARSE_PRODUCT_H
#define TS_SPARSE_PRODUCT_H
#include "array/split.h"
#include "sparse/matrix.h"

typedef struct ts_sparse_product ts_sparse_product;

/* x and y are split arrays of one home, or else both NULL for plain arrays on `device`. */
typedef struct ts_sparse_operands {
    const ts_split *x, *y;
    ts_device *device;
    ts_dtype dtype; /* of the arithmetic: f64, f32, c128 or c64; complex if the matrix is */
} ts_sparse_operands;

/* Finds one that the matrix has kept, or makes it. It lasts until the next call. */
ts_status ts_sparse_product_for(ts_sparse *a, const ts_sparse_operands *operands,
                                ts_sparse_product **out, ts_error *err);
void ts_sparse_product_release(ts_sparse_product *product); /* accepts NULL */

/* y <- A x, on this rank's pieces, which do not overlap. They have any shape and type, but are
 * copied unless they are contiguous and of the product's. Unless `dot` is NULL, it gets this rank's
 * share of x^H y; that is for pieces on the CPU, with the same cuts. `status` is how this rank has
 * fared so far. */
ts_status ts_sparse_apply(ts_status status, ts_sparse_product *product, const ts_array x[],
                          const ts_array y[], double complex *dot, ts_error *err);

/* The position of the first element of a's piece p, which may be one past the last piece. */
int64_t ts_piece_position(const ts_split *a, int p);
#endif
