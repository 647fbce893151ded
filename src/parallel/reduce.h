/* Reductions of a whole array. Their order follows its shape alone, so every number of threads
 * gives the same bits. Sums run in f64, c128 or i64, and a NaN among the values gives NaN. */
#ifndef TS_REDUCE_H
#define TS_REDUCE_H
#include "array/array.h"
#include "array/convert.h"

typedef ts_status ts_reduction(const ts_array *a, ts_scalar *out, ts_error *err);

ts_reduction ts_sum, ts_min, ts_max, ts_mean;
ts_reduction ts_std;  /* divides by n - 1 */
ts_reduction ts_norm; /* Euclidean; neither overflows nor underflows on the way */

/* sum conj(a_i) b_i, for arrays of one shape. */
ts_status ts_dot(const ts_array *a, const ts_array *b, ts_scalar *out, ts_error *err);

/* The quantiles at `count` probabilities, interpolated linearly between the sorted values. */
ts_status ts_quantiles(const ts_array *a, int64_t count, const double *probabilities, double *out,
                       ts_error *err);
#endif
