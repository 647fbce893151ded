#include "device/symbols.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNTRIED, LOADED, MISSING };

/* The loader's own search comes first, then the toolkit's folders. */
static void *open_file(const ts_vendor_library *library, const char *const *files)
{
    const char *home = library->home ? getenv(library->home) : NULL;
    if (!home || !*home) home = library->usual;
    static const char *const forms[] = {"%.0s%s", "%s/lib64/%s", "%s/lib/%s"};
    for (int form = 0; form < (home ? 3 : 1); form++)
        for (const char *const *file = files; *file; file++) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, forms[form], home ? home : "", *file);
            void *handle = dlopen(path, RTLD_LAZY);
            if (handle) return handle;
        }
    return NULL;
}

static ts_status load(const ts_vendor_library *library, ts_error *err)
{
    const char *why_older = library->why_older ? *library->why_older : NULL;
    const char *const *files = library->files + (why_older != NULL);
    void *handle = open_file(library, files);
    if (!handle)
        return TS_FAIL(err, TS_DEVICE_FAILED, "%s is missing: %s cannot be loaded%s%s%s",
                       library->what, files[0], why_older ? why_older : "",
                       library->home ? "; if it is installed, set " : "",
                       library->home ? library->home : "");
    for (size_t i = 0; library->names[i]; i++) {
        if (!*library->names[i]) continue;
        char newer[128];
        snprintf(newer, sizeof newer, "%s%s", library->names[i],
                 library->newer_suffix ? library->newer_suffix : "");
        const void *function = dlsym(handle, newer);
        if (!function) function = dlsym(handle, library->names[i]);
        if (!function)
            return TS_FAIL(err, TS_DEVICE_FAILED, "%s is too old: it lacks %s", library->what,
                           library->names[i]);
        memcpy((char *)library->functions + i * sizeof function, &function, sizeof function);
    }
    return TS_OK;
}

ts_status ts_vendor_load(ts_vendor_library *library, ts_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (library->state == LOADED) return TS_OK;
    pthread_mutex_lock(&lock);
    if (library->state == UNTRIED)
        library->state = load(library, &library->failure) ? MISSING : LOADED;
    pthread_mutex_unlock(&lock);
    if (library->state == LOADED) return TS_OK;
    *err = library->failure;
    return TS_DEVICE_FAILED;
}
