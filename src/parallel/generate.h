/* Fills arrays with values that depend only on the element's position. */
#ifndef TS_GENERATE_H
#define TS_GENERATE_H
#include "array/array.h"

/* Uniform values are below 1 even after rounding to a narrow type. Complex elements get
 * independent parts: each uniform, or each normal with variance 1/2. The array gets the seed's
 * elements from position `first` on, counting from 0. */
ts_status ts_fill_uniform(const ts_array *a, uint64_t seed, int64_t first, ts_error *err);
ts_status ts_fill_normal(const ts_array *a, uint64_t seed, int64_t first, ts_error *err);

/* Evenly spaced values, with both ends exact. */
ts_status ts_fill_linear(const ts_array *a, double first, double last, ts_error *err);

/* On the host: those of `count` such values that follow the `skipped` ones. */
ts_status ts_fill_linear_part(const ts_array *a, double first, double last, int64_t count,
                              int64_t skipped, ts_error *err);
#endif
