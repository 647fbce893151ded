/* Vendors' libraries are opened at run time and declared by lists in the *_api.h files, so that the
 * build needs none of them. */
#ifndef TS_DEVICE_SYMBOLS_H
#define TS_DEVICE_SYMBOLS_H
#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

typedef struct ts_vendor_library {
    const char *what;         /* for a message: "cuBLAS, of the CUDA toolkit" */
    const char *files[6];     /* the first that opens is taken */
    const char *home, *usual; /* a variable that names the toolkit's folder, and its default */
    const char *const *names; /* of the functions; an empty one is skipped, and NULL ends them */
    const char *newer_suffix; /* if a name exists with this too, that is taken */
    void *functions;          /* a struct of pointers, in the same order */
    const char *const *why_older; /* where this points at a reason, the first file is passed over */
    _Atomic int state;
    ts_error failure;
} ts_vendor_library;

/* Fills in the functions on the first call, and gives the same answer ever after. */
ts_status ts_vendor_load(ts_vendor_library *library, ts_error *err);
#endif
