#include "plot/cairo_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ts_cairo_library ts_cairo;

/* The archive of `make dist` has cairo in lib/tessera, and fonts that no system knows of. */
static void use_bundled_fonts(void *library)
{
    Dl_info cairo;
    if (!dladdr(dlsym(library, "cairo_create"), &cairo)) return;
    const char *slash = strrchr(cairo.dli_fname, '/');
    if (!slash) return;
    void *(*create)(void) = (void *(*)(void))dlsym(library, "FcConfigCreate");
    int (*add)(void *, const char *) =
        (int (*)(void *, const char *))dlsym(library, "FcConfigAppFontAddFile");
    int (*choose)(void *) = (int (*)(void *))dlsym(library, "FcConfigSetCurrent");
    if (!create || !add || !choose) return;
    void *configuration = NULL;
    for (int bold = 0; bold <= 1; bold++) { /* by file, since adding a folder wants a cache */
        char font[PATH_MAX];
        snprintf(font, sizeof font, "%.*s/../../share/tessera/fonts/DejaVuSans%s.ttf",
                 (int)(slash - cairo.dli_fname), cairo.dli_fname, bold ? "-Bold" : "");
        if (access(font, R_OK)) continue;
        if (!configuration) configuration = create();
        if (configuration) add(configuration, font);
    }
    if (configuration) choose(configuration);
}

ts_status ts_cairo_load(ts_error *err)
{
    static bool complete;
    if (complete) return TS_OK;
    const char *chosen = getenv("TESSERA_CAIRO_LIBRARY");
    void *library = dlopen(chosen && *chosen ? chosen : "libcairo.so.2", RTLD_LAZY);
    complete = library;
#define FIND(name, symbol)                                                                         \
    complete = complete && (ts_cairo.name = (__typeof__(ts_cairo.name))dlsym(library, symbol));
#define FIND_IN_CAIRO(result, name, ...) FIND(name, "cairo_" #name)
#define FIND_IN_ZLIB(result, name, ...) FIND(name, #name)
    TS_CAIRO_FUNCTIONS(FIND_IN_CAIRO)
    TS_ZLIB_FUNCTIONS(FIND_IN_ZLIB)
    if (complete) {
        use_bundled_fonts(library);
        return TS_OK;
    }
    return TS_FAIL(err, TS_IO,
                   "picture files need cairo and a font: install libcairo2 and fonts-dejavu-core "
                   "(apt) or cairo (conda-forge), or give its path in TESSERA_CAIRO_LIBRARY (%s)",
                   dlerror());
}
