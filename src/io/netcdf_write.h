/* Writes a NetCDF file, piece by piece. Axes are listed fastest first. */
#ifndef TS_NETCDF_WRITE_H
#define TS_NETCDF_WRITE_H
#include "io/column.h"
#include "io/netcdf_records.h"
#include "io/output.h"

/* A zeroed one is finished. */
typedef struct ts_netcdf_writer {
    bool open, growing;
    int id;
    ts_output output;
} ts_netcdf_writer;

typedef struct ts_netcdf_definition {
    const char *name;
    int rank;
    const char *dimensions[TS_MAX_RANK];
    bool compress;
    bool pack;            /* into integers, by scale and offset */
    double scale, offset; /* a NaN scale has both chosen, to span i16 */
    double fill;          /* stands for NaN; if it is NaN too, one is chosen where needed */
    double valid[2];      /* bounds that the attributes will state */
} ts_netcdf_definition;

/* A NetCDF-4 file; or one that can grow, in CDF-5, which has no texts and no compression. Its
 * dimension of length 0 is that of the records. Borrows path. */
ts_status ts_netcdf_create(const char *path, bool growing, ts_netcdf_writer *out, ts_error *err);

/* Puts the file in place if status is TS_OK, else discards it and returns status. */
ts_status ts_netcdf_finish(ts_netcdf_writer *w, ts_status status, ts_error *err);

ts_status ts_netcdf_put_dimension(ts_netcdf_writer *w, const char *name, int64_t length,
                                  ts_error *err);
ts_status ts_netcdf_put_numbers(ts_netcdf_writer *w, const ts_netcdf_definition *definition,
                                const ts_netcdf_source *source, ts_error *err);

/* Comes after everything else in a file that can grow. */
ts_status ts_netcdf_put_first_record(ts_netcdf_writer *w, ts_netcdf_record record, ts_error *err);

/* Each text is followed by a zero byte. */
ts_status ts_netcdf_put_texts(ts_netcdf_writer *w, const ts_netcdf_definition *definition,
                              const ts_text *texts, int64_t count, ts_error *err);

/* An attribute of a variable, or with NULL of the file: the text, or else the numbers. Those that
 * CF compares with stored values take the variable's type. */
ts_status ts_netcdf_put_attribute(ts_netcdf_writer *w, const char *variable_name, const char *name,
                                  ts_text text, const ts_array *numbers, ts_error *err);
#endif
