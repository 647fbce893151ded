#include "base/lapack.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

typedef char *describer(void);

typedef struct library {
    const char *description, *kernel;
    void *handle;
} library;

static library loaded = {.kernel = "none"};

static const char *describe(void *handle, const char *function, const char *otherwise)
{
    describer *answer = (describer *)dlsym(handle, function);
    return answer ? answer() : otherwise;
}

static void load(void)
{
    loaded.description = "none, because the address space is limited";
    if (!isinf(ts_address_space_left())) return;
    loaded.description = "none, because OpenBLAS was not found";
    const char *chosen = getenv("TESSERA_BLAS_LIBRARY");
    const char *name = chosen && *chosen ? chosen : "libopenblas.so.0";
    void *handle = dlopen(name, RTLD_LAZY);
    if (!handle) return;
    const library found = {describe(handle, "openblas_get_config", name),
                           describe(handle, "openblas_get_corename", "unknown"), handle};
    if (dlsym(handle, "dsyev_")) loaded = found;
}

static const library *lapack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return &loaded;
}

static ts_status find(ts_lapack_routine *routine, ts_dtype dtype, ts_error *err)
{
    static const char letters[TS_DTYPES] = {
        [TS_F64] = 'd', [TS_F32] = 's', [TS_C128] = 'z', [TS_C64] = 'c'};
    const bool renamed = dtype >= TS_C128 && routine->complex_name;
    char name[32];
    const int length = snprintf(name, sizeof name, "%c%s_", letters[dtype],
                                renamed ? routine->complex_name : routine->real_name);
    void *found = lapack()->handle ? dlsym(lapack()->handle, name) : NULL;
    routine->found[dtype] = found;
    if (found) return TS_OK;
    const char *cause = lapack()->handle ? "the library lacks it"
                        : isinf(ts_address_space_left())
                            ? "OpenBLAS was not found; install libopenblas0-openmp"
                            : "OpenBLAS cannot run under ulimit -v or -d; lift that limit";
    return TS_FAIL(err, TS_INVALID, "this needs LAPACK's %.*s, but %s", length - 1, name, cause);
}

#define FOUR(x, i) x(i), x((i) + 1), x((i) + 2), x((i) + 3)
#define ALL_ARGUMENTS(x)                                                                           \
    FOUR(x, 0), FOUR(x, 4), FOUR(x, 8), FOUR(x, 12), FOUR(x, 16), FOUR(x, 20), FOUR(x, 24)
#define WORD(i) uintptr_t
/* The words after the last argument are 1: the lengths of any characters, else ignored. */
#define ARGUMENT(i) (arguments[i] ? (uintptr_t)arguments[i] : 1)

ts_status ts_lapack_call(ts_lapack_routine *routine, ts_dtype dtype, ts_error *err,
                         const void *const arguments[TS_MOST_LAPACK_ARGUMENTS])
{
    void *found = routine->found[dtype];
    const ts_status status = found ? TS_OK : find(routine, dtype, err);
    if (status) return status;
    found = routine->found[dtype];
    ((void (*)(ALL_ARGUMENTS(WORD)))found)(ALL_ARGUMENTS(ARGUMENT));
    return TS_OK;
}

const char *ts_lapack_description(void)
{
    return lapack()->description;
}

const char *ts_lapack_kernel(void)
{
    return lapack()->kernel;
}
