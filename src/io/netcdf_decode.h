/* How the CF conventions turn a variable's stored numbers into values. */
#ifndef TS_NETCDF_DECODE_H
#define TS_NETCDF_DECODE_H
#include "io/netcdf_read.h"

enum { TS_MAX_MISSING_VALUES = 32 };

typedef struct ts_netcdf_coding {
    double wrap; /* added to a negative number of an _Unsigned variable; else 0 */
    double missing[TS_MAX_MISSING_VALUES + 1];
    int missing_count;
    double stored_range[2], value_range[2];
    bool packed;
    double scale, offset;
} ts_netcdf_coding;

ts_status ts_netcdf_find_coding(const ts_netcdf_variable *variable, ts_netcdf_coding *out,
                                ts_error *err);
void ts_netcdf_decode(const ts_netcdf_coding *coding, double *values, int64_t count);

bool ts_netcdf_is_unsigned(const ts_netcdf_variable *variable);
#endif
