/* New matrices from the entries of others. Zeros are left out, and a value that is not finite in
 * the new type is an error. */
#ifndef TS_SPARSE_ARITHMETIC_H
#define TS_SPARSE_ARITHMETIC_H
#include "sparse/matrix.h"

/* The values that this rank holds, as f64 or c128, with no reference of their own. */
ts_array ts_sparse_values(const ts_sparse *a);

/* a's pattern with other values: as many, in a contiguous array of the type's wide type. The matrix
 * shares both, so the values must never change. */
ts_status ts_sparse_with_values(const ts_sparse *a, const ts_array *values, ts_dtype dtype,
                                ts_sparse **out, ts_error *err);

/* a + sign * b, for two of one shape on the same ranks. */
ts_status ts_sparse_add(const ts_sparse *a, double sign, const ts_sparse *b, ts_dtype dtype,
                        ts_sparse **out, ts_error *err);
#endif
