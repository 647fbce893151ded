/* A sparse matrix, and the preconditioners that are made from its entries, as operators. */
#ifndef TS_KRYLOV_SPARSE_OPERATOR_H
#define TS_KRYLOV_SPARSE_OPERATOR_H
#include "krylov/operator.h"
#include "sparse/matrix.h"

/* y <- A x in the arithmetic of y's type, or f32 for a narrower one. They are both plain, or split
 * over one home. */
ts_status ts_sparse_times(ts_sparse *a, const ts_vector *x, const ts_vector *y, ts_error *err);

/* Fills a vector with the first entries of A's diagonal. */
ts_status ts_sparse_write_diagonal(const ts_sparse *a, const ts_vector *out, ts_error *err);

/* Borrows a, which is square. */
ts_linear_map ts_sparse_operator(ts_sparse *a);

enum { TS_LARGEST_JACOBI_BLOCK = 1024 };

/* The inverse of the blocks of this order on A's diagonal. Collective if A is distributed. */
ts_status ts_block_jacobi(const ts_sparse *a, int64_t order, ts_sparse **out, ts_error *err);

/* IC(0) or ILU(0) of the block on the diagonal beside each piece of a vector. It is factored when
 * it first meets vectors with these cuts, and works on the host. */
typedef struct ts_incomplete ts_incomplete;

ts_status ts_incomplete_new(ts_sparse *a, bool cholesky, ts_incomplete **out, ts_error *err);
void ts_incomplete_free(ts_incomplete *f);              /* accepts NULL */
ts_linear_map ts_incomplete_operator(ts_incomplete *f); /* borrows f */
#endif
