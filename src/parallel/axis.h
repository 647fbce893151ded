/* Passes along one axis of an array, which may be pending. Their order follows its layout alone,
 * so every number of threads gives the same bits. The caller releases *out after a failure too. */
#ifndef TS_AXIS_H
#define TS_AXIS_H
#include "parallel/operations.h"

enum { TS_ALL_AXES = -1 };   /* as an axis: all the elements, in column-major order */
#define TS_NOWHERE INT64_MAX /* as a position: after every other */

/* The number of values that are combined into each result. */
int64_t ts_axis_length(const ts_array *a, int axis);

/* a's shape with extent 1 on the axis, and a new array of that shape. */
void ts_axis_result_shape(const ts_array *a, int axis, int64_t shape[TS_MAX_RANK]);
ts_status ts_axis_new_result(const ts_array *a, int axis, ts_dtype dtype, ts_array *out,
                             ts_error *err);

/* Makes *out such an array of the values combined by op, in a wide type that holds them. An axis
 * that is empty gives 1 for a product and 0 for anything else. */
ts_status ts_axis_fold(ts_operator op, ts_dtype dtype, const ts_array *a, int axis, ts_array *out,
                       ts_error *err);

/* The same for the position, from 1, of a mask's first value that is `sought`, or TS_NOWHERE. A
 * device seeks only true. */
ts_status ts_axis_find(const ts_array *mask, bool sought, int axis, ts_array *out, ts_error *err);

/* The same for the position of the first extreme or NaN among real numbers, in one pass. */
bool ts_axis_can_locate(const ts_array *a, int axis);
ts_status ts_axis_locate(ts_operator op, const ts_array *a, int axis, ts_array *out, ts_error *err);

/* The same for sum conj(a_i) b_i over all the axes, in f64 or c128. */
ts_status ts_dot_on_host(ts_dtype dtype, const ts_array *a, const ts_array *b, ts_array *out,
                         ts_error *err);

/* Writes the running results, worked out in sequence, into a new array of a's shape. */
ts_status ts_axis_scan(ts_operator op, const ts_array *a, int axis, const ts_array *out,
                       ts_error *err);

/* Makes *lines a new array of a's values in which the axis has changed places with the first. */
ts_status ts_axis_gather(const ts_array *a, int axis, ts_dtype dtype, ts_array *lines,
                         ts_error *err);

/* Undoes that: makes *out a contiguous array, sharing the storage of `lines` if it can. */
ts_status ts_axis_restore(const ts_array *lines, int axis, ts_dtype dtype, ts_array *out,
                          ts_error *err);
#endif
