/* Dense and tile matrices, and the inverses that factorizations stand for, as operators. They
 * gather a split vector, so each rank must hold a plain matrix whole. */
#ifndef TS_KRYLOV_DENSE_OPERATOR_H
#define TS_KRYLOV_DENSE_OPERATOR_H
#include "krylov/operator.h"
#include "linalg/factorization.h"

/* Starts zeroed. */
typedef struct ts_dense_operator {
    ts_dense matrix;
    bool transposed;
    const ts_factorization *factors; /* borrowed */
    ts_array entries[TS_DTYPES];     /* the matrix's, in each type that has been asked for */
    ts_vector x, y;                  /* whole copies of split vectors */
} ts_dense_operator;

/* The matrix is square, and with `transposed` its transpose is meant. */
ts_linear_map ts_matrix_operator(ts_dense_operator *self, const ts_dense *matrix, bool transposed);
ts_linear_map ts_inverse_operator(ts_dense_operator *self, const ts_factorization *factors);
void ts_dense_operator_release(void *self);
#endif
