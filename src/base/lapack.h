/* LAPACK's routines, from OpenBLAS, which is loaded on first use. It maps 128 MiB for each core and
 * each caller, and retries for ever if it cannot. So it is not loaded under a limit on address
 * space. Matrices are column-major. */
#ifndef TS_LAPACK_H
#define TS_LAPACK_H
#include <stdint.h>

#include "base/dtype.h"
#include "base/error.h"

/* Any routine, named without its type's letter: static ts_lapack_routine r = {"ormqr", "unmqr"}.
 * The complex name may be left out where it is the same. */
typedef struct ts_lapack_routine {
    const char *real_name, *complex_name;
    _Atomic(void *) found[TS_DTYPES];
} ts_lapack_routine;

/* Calls it for f64, f32, c128 or c64 with Fortran's arguments: all pointers, and integers as int.
 * Inside a parallel region it runs on one thread. Without OpenBLAS the
 * call fails, and says why. */
enum { TS_MOST_LAPACK_ARGUMENTS = 28 };
ts_status ts_lapack_call(ts_lapack_routine *routine, ts_dtype dtype, ts_error *err,
                         const void *const arguments[TS_MOST_LAPACK_ARGUMENTS]);
#define TS_LAPACK(routine, dtype, err, ...)                                                        \
    ts_lapack_call(routine, dtype, err, (const void *[TS_MOST_LAPACK_ARGUMENTS]){__VA_ARGS__})

/* What serves these routines, and its kernel for this CPU. */
const char *ts_lapack_description(void);
const char *ts_lapack_kernel(void);
#endif
