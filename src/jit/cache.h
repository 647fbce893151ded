/* C text to native code, through the system's compiler and a cache on disk. */
#ifndef TS_CACHE_H
#define TS_CACHE_H
#include <stddef.h>

#include "base/error.h"

typedef struct ts_library ts_library;

/* The caller owns *out, NULL on failure. */
ts_status ts_library_load(const char *source, size_t length, ts_library **out, ts_error *err);
void ts_library_free(ts_library *library); /* accepts NULL */

void *ts_library_symbol(const ts_library *library, const char *name); /* NULL if absent */

/* The paths in use now. Either is empty if there is none. Creates nothing. */
typedef struct ts_cache_paths {
    char folder[4096], compiler[4096];
} ts_cache_paths;

void ts_cache_locate(ts_cache_paths *paths);
#endif
