/* The passes of axis.h and sort.h on a device, for arrays that are not empty. */
#ifndef TS_AXIS_DEVICE_H
#define TS_AXIS_DEVICE_H
#include "array/common.h"
#include "parallel/axis.h"

/* The lines along an axis, with only their extents filled in. */
ts_lines ts_lines_along(const ts_array *a, int axis);

/* Writes into a contiguous array of a wide type. With `finds`, it works as ts_axis_find does. */
ts_status ts_fold_on_device(ts_operator op, bool finds, const ts_array *a, int axis,
                            const ts_array *out, ts_error *err);

ts_status ts_scan_on_device(ts_operator op, const ts_array *a, int axis, const ts_array *out,
                            ts_error *err);

/* Sorts the columns of keys[0], of a wide type, into it or with positions into positions[0]. The
 * second of each pair is spare room, and may change places with the first. */
ts_status ts_sort_on_device(ts_keying keying, ts_array keys[2], ts_array positions[2],
                            ts_error *err);
#endif
