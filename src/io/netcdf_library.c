#include "io/netcdf_library.h"

#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

ts_netcdf_library ts_nc;

static void *open_library(void)
{
    static const char *const names[] = {"libnetcdf.so", "libnetcdf.so.22", "libnetcdf.so.19",
                                        "libnetcdf.so.18", "libnetcdf.so.15"};
    const char *chosen = getenv("TESSERA_NETCDF_LIBRARY");
    if (chosen && *chosen) return dlopen(chosen, RTLD_LAZY);
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof names / sizeof *names; i++)
        library = dlopen(names[i], RTLD_LAZY);
    return library;
}

ts_status ts_netcdf_load(ts_error *err)
{
    static bool loaded;
    if (loaded) return TS_OK;
    void *library = open_library();
    bool found = library;
#define FIND(name)                                                                                 \
    found = found && (ts_nc.name = (__typeof__(ts_nc.name))dlsym(library, "nc_" #name));
    TS_NETCDF_FUNCTIONS(FIND)
    if (!found)
        return TS_FAIL(err, TS_IO,
                       "NetCDF files need the NetCDF-C library: install libnetcdf-dev (apt) or "
                       "libnetcdf (conda-forge), or give its path in TESSERA_NETCDF_LIBRARY (%s)",
                       dlerror());
    /* HDF5's exit handler crashes on a file that it could not close, as when the disk was full. */
    int (*dont_atexit)(void) = (int (*)(void))dlsym(library, "H5dont_atexit");
    if (dont_atexit) dont_atexit();
    loaded = true;
    return TS_OK;
}

double ts_netcdf_default_fill(nc_type type)
{
    switch (type) {
    case NC_SHORT: return NC_FILL_SHORT;
    case NC_USHORT: return NC_FILL_USHORT;
    case NC_INT: return NC_FILL_INT;
    case NC_UINT: return NC_FILL_UINT;
    case NC_INT64: return (double)NC_FILL_INT64;
    case NC_UINT64: return (double)NC_FILL_UINT64;
    case NC_FLOAT: return NC_FILL_FLOAT;
    case NC_DOUBLE: return NC_FILL_DOUBLE;
    default: return NAN;
    }
}
