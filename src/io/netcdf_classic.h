#ifndef TS_NETCDF_CLASSIC_H
#define TS_NETCDF_CLASSIC_H
#include <stdio.h>

#include "base/error.h"

/* Refuses a file in one of the classic formats that is shorter than its header says, or whose
 * header is damaged. NetCDF-C reads zeros past the end, and does not tell where variables lie.
 * Any other file passes. */
ts_status ts_netcdf_check_classic(FILE *file, int64_t size, const char *path, ts_error *err);
#endif
