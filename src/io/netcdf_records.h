/* Adds records to a NetCDF file of the CDF-5 format. That keeps its one count of records in the
 * header, and the library stores the count after the data, so a kill leaves whole records only. */
#ifndef TS_NETCDF_RECORDS_H
#define TS_NETCDF_RECORDS_H
#include <limits.h>

#include "io/netcdf_source.h"

/* A record's part of one variable. It is converted to the variable's type. */
typedef struct ts_netcdf_field {
    const char *name;
    ts_netcdf_source source;
} ts_netcdf_field;

typedef struct ts_netcdf_record {
    const ts_netcdf_field *fields;
    int64_t count;
} ts_netcdf_record;

/* Writes a record to an open file, without storing the count. `path` is for messages. */
ts_status ts_netcdf_put_record(int id, const char *path, int64_t index, ts_netcdf_record record,
                               ts_error *err);

/* The one writer of a file. A zeroed one is released. */
typedef struct ts_netcdf_appender {
    bool claimed, open;
    int descriptor, id;
    int64_t records;
    double synced;
    const char *path;
    char resolved[PATH_MAX];
} ts_netcdf_appender;

typedef enum ts_netcdf_finding {
    TS_NETCDF_ABSENT, /* no file, or an empty one */
    TS_NETCDF_PRESENT,
    TS_NETCDF_TAKEN /* by another writer */
} ts_netcdf_finding;

/* Claims the file at path, if there is one, and changes nothing in it. Borrows path. */
ts_status ts_netcdf_claim(const char *path, ts_netcdf_appender *out, ts_netcdf_finding *found,
                          ts_error *err);

/* After a failure the file is as it was, and another append may be tried. */
ts_status ts_netcdf_append(ts_netcdf_appender *a, ts_netcdf_record record, ts_error *err);

/* Keeps only the first records, of a file that has more. Comes before any append. */
ts_status ts_netcdf_rewind(ts_netcdf_appender *a, int64_t records, ts_error *err);

ts_status ts_netcdf_release(ts_netcdf_appender *a, ts_error *err);
#endif
