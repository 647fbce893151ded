/* What is worked out along an axis of an array, which may be pending. Sums run in f64, c128 or i64,
 * and a NaN among the values gives NaN. *out holds nothing at first, and the caller releases it
 * after a failure too. */
#ifndef TS_REDUCE_H
#define TS_REDUCE_H
#include "parallel/axis.h"

/* Makes *out an array of a wide type or a mask, with extent 1 on the axis. */
typedef ts_status ts_reduction(const ts_array *a, int axis, ts_array *out, ts_error *err);

ts_reduction ts_sum, ts_product, ts_least, ts_greatest, ts_mean;
ts_reduction ts_std;               /* divides by n - 1 */
ts_reduction ts_norm;              /* Euclidean; neither overflows nor underflows on the way */
ts_reduction ts_any, ts_all;       /* of the values being nonzero */
ts_reduction ts_argmin, ts_argmax; /* the first such position, from 1, or that of the first NaN */

/* Runs one of those, and reads a transposed view in the order of its memory. */
ts_status ts_reduce_as_stored(ts_reduction *reduce, const ts_array *a, int axis, ts_array *out,
                              ts_error *err);

/* sum conj(a_i) b_i, for arrays of one shape. */
ts_status ts_dot(const ts_array *a, const ts_array *b, ts_array *out, ts_error *err);

/* The running results of TS_ADD, TS_MULTIPLY, TS_MINIMUM or TS_MAXIMUM. */
ts_status ts_accumulate(ts_operator op, const ts_array *a, int axis, ts_array *out, ts_error *err);

ts_status ts_softmax(const ts_array *a, int axis, ts_array *out, ts_error *err);

/* The quantiles at `count` probabilities, interpolated linearly between the sorted values. */
ts_status ts_quantiles(const ts_array *a, int64_t count, const double *probabilities, double *out,
                       ts_error *err);

ts_status ts_check_ordered(const ts_array *a, ts_error *err); /* refuses complex numbers */
#endif
