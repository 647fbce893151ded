#include "base/lapack.h"

#include <dlfcn.h>
#include <lapack.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum { JACOBI_SWEEPS = 12 }; /* convergence is quadratic: six reach rounding at these orders */

typedef char *describer(void);

typedef struct library {
    __typeof__(LAPACK_GLOBAL(dsyev, DSYEV)) *dsyev;
    const char *description, *kernel;
    void *handle;
} library;

/* The lengths that Fortran passes after the arguments, for headers that declare them. */
#ifdef LAPACK_FORTRAN_STRLEN_END
#define ONE_CHARACTER , 1
#else
#define ONE_CHARACTER
#endif

static library loaded = {.kernel = "none"};

static const char *describe(void *handle, const char *function, const char *otherwise)
{
    describer *answer = (describer *)dlsym(handle, function);
    return answer ? answer() : otherwise;
}

static void load(void)
{
    loaded.description = "built-in loops, because the address space is limited";
    if (!isinf(ts_address_space_left())) return;
    loaded.description = "built-in loops, because OpenBLAS was not found";
    const char *chosen = getenv("TESSERA_BLAS_LIBRARY");
    const char *name = chosen && *chosen ? chosen : "libopenblas.so.0";
    void *handle = dlopen(name, RTLD_LAZY);
    if (!handle) return;
    const library found = {(__typeof__(found.dsyev))dlsym(handle, "dsyev_"),
                           describe(handle, "openblas_get_config", name),
                           describe(handle, "openblas_get_corename", "unknown"), handle};
    if (found.dsyev) loaded = found;
}

static const library *lapack(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return &loaded;
}

/* (x, y) <- (c x - s y, s x + c y) */
static void rotate(int n, double *x, double *y, int64_t step, double c, double s)
{
    for (int i = 0; i < n; i++, x += step, y += step) {
        const double old = *x;
        *x = c * old - s * *y;
        *y = s * old + c * *y;
    }
}

static void sort_eigenpairs(int n, double *vectors, int leading, double *values)
{
    for (int i = 0; i < n; i++)
        for (int j = i + 1; j < n; j++) {
            if (values[i] <= values[j]) continue;
            const double larger = values[i];
            values[i] = values[j];
            values[j] = larger;
            rotate(n, vectors + i * leading, vectors + j * leading, 1, 0, 1);
        }
}

/* Jacobi's method: each rotation zeroes the entry (p, q). */
static void plain_eigen(int n, double *a, int leading, double *values)
{
    double m[TS_SMALL_ORDER][TS_SMALL_ORDER];
    for (int j = 0; j < n; j++)
        for (int i = j; i < n; i++) {
            m[i][j] = m[j][i] = a[i + j * leading];
            a[i + j * leading] = a[j + i * leading] = i == j;
        }
    for (int sweep = 0; sweep < JACOBI_SWEEPS; sweep++)
        for (int p = 0; p < n; p++)
            for (int q = p + 1; q < n; q++) {
                if (m[p][q] == 0) continue;
                const double angle = atan(2 * m[p][q] / (m[q][q] - m[p][p])) / 2;
                const double c = cos(angle), s = sin(angle);
                rotate(n, m[p], m[q], 1, c, s);
                for (int i = 0; i < n; i++) rotate(1, &m[i][p], &m[i][q], 1, c, s);
                rotate(n, a + p * leading, a + q * leading, 1, c, s);
                m[p][q] = m[q][p] = 0;
            }
    for (int i = 0; i < n; i++) values[i] = m[i][i];
    sort_eigenpairs(n, a, leading, values);
}

void ts_lapack_small_eigen(int n, double *a, int leading, double *values)
{
    if (!lapack()->dsyev) {
        plain_eigen(n, a, leading, values);
        return;
    }
    double work[8 * TS_SMALL_ORDER];
    const lapack_int order = n, step = leading, room = 8 * TS_SMALL_ORDER;
    lapack_int info;
    lapack()->dsyev("V", "L", &order, a, &step, values, work, &room,
                    &info ONE_CHARACTER ONE_CHARACTER);
}

static ts_status find(ts_lapack_routine *routine, ts_dtype dtype, ts_error *err)
{
    static const char letters[TS_DTYPES] = {
        [TS_F64] = 'd', [TS_F32] = 's', [TS_C128] = 'z', [TS_C64] = 'c'};
    const bool renamed = dtype >= TS_C128 && routine->complex_name;
    char name[32];
    const int length = snprintf(name, sizeof name, "%c%s_", letters[dtype],
                                renamed ? routine->complex_name : routine->real_name);
    if (lapack()->handle && (routine->found[dtype] = dlsym(lapack()->handle, name))) return TS_OK;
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
    const ts_status status = routine->found[dtype] ? TS_OK : find(routine, dtype, err);
    if (status) return status;
    ((void (*)(ALL_ARGUMENTS(WORD)))routine->found[dtype])(ALL_ARGUMENTS(ARGUMENT));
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
