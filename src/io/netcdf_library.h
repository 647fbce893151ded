/* NetCDF-C, opened on first use: it brings some fifty libraries, which would slow every start. */
#ifndef TS_NETCDF_LIBRARY_H
#define TS_NETCDF_LIBRARY_H
#include <netcdf.h>

#include "base/error.h"

/* clang-format off */
#define TS_NETCDF_FUNCTIONS(X) \
    X(open) X(create) X(close) X(strerror) X(free_string) \
    X(inq_grps) X(inq_grpname_full) X(inq_nvars) X(inq_var) X(inq_varid) X(inq_varnatts) \
    X(inq_format) X(inq_dim) X(inq_dimid) X(inq_att) X(inq_attname) X(inq_var_chunking) \
    X(get_att_text) X(get_att_string) X(get_att_double) X(get_att_longlong) \
    X(get_vars_text) X(get_vars_string) X(get_vars_double) X(get_vars_longlong) \
    X(def_dim) X(def_var) X(def_var_deflate) X(def_var_fletcher32) X(def_var_chunking) \
    X(put_att_text) X(put_att_double) X(put_att_longlong) \
    X(set_var_chunk_cache) X(put_vara) X(put_vara_double) \
    X(_open) X(abort) X(sync) X(set_fill) X(redef) X(enddef)
/* clang-format on */

/* ts_nc.open is nc_open, and so on, once ts_netcdf_load has succeeded. */
typedef struct ts_netcdf_library {
#define TS_MEMBER(name) __typeof__(nc_##name) *(name);
    TS_NETCDF_FUNCTIONS(TS_MEMBER)
#undef TS_MEMBER
} ts_netcdf_library;
extern ts_netcdf_library ts_nc;

ts_status ts_netcdf_load(ts_error *err);

/* The value that the library leaves in cells that were never written. NaN for bytes, all of whose
 * values count as data. */
double ts_netcdf_default_fill(nc_type type);
#endif
