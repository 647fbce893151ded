/* Values to write, which may be too many for this process to hold at once. */
#ifndef TS_NETCDF_SOURCE_H
#define TS_NETCDF_SOURCE_H
#include "array/array.h"

/* Without `fetch`, `values` is an ordinary array. With it, that gives only the type and the shape.
 */
typedef struct ts_netcdf_source {
    const ts_array *values;

    /* Makes *out a copy of some indices of the last axis, counting from 0. */
    ts_status (*fetch)(const struct ts_netcdf_source *source, int64_t first, int64_t count,
                       ts_array *out, ts_error *err);
    void *context;
} ts_netcdf_source;

/* Some indices of the source's last axis, as a contiguous array of the type that was asked for. */
typedef struct ts_netcdf_part {
    int64_t first, count;
    ts_array values;
} ts_netcdf_part;

/* The indices of the last axis that a part has, but for the last part. */
int64_t ts_netcdf_part_length(const ts_netcdf_source *source);

/* Moves a part, which starts zeroed, to the next. At the end, and as soon as *status is a failure,
 * it releases the part and returns false. */
bool ts_netcdf_next_part(const ts_netcdf_source *source, ts_dtype dtype, ts_netcdf_part *part,
                         ts_status *status, ts_error *err);
#endif
