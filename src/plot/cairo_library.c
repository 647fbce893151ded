#include "plot/cairo_library.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

ts_cairo_library ts_cairo;

ts_status ts_cairo_load(ts_error *err)
{
    static bool complete;
    if (complete) return TS_OK;
    const char *chosen = getenv("TESSERA_CAIRO_LIBRARY");
    void *library = dlopen(chosen && *chosen ? chosen : "libcairo.so.2", RTLD_LAZY);
    complete = library;
#define FIND(result, name, ...)                                                                    \
    complete =                                                                                     \
        complete && (ts_cairo.name = (__typeof__(ts_cairo.name))dlsym(library, "cairo_" #name));
    TS_CAIRO_FUNCTIONS(FIND)
    if (complete) return TS_OK;
    return TS_FAIL(err, TS_IO,
                   "picture files need cairo and a font: install libcairo2 and fonts-dejavu-core "
                   "(apt) or cairo (conda-forge), or give its path in TESSERA_CAIRO_LIBRARY (%s)",
                   dlerror());
}
