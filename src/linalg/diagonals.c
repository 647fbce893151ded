#include "linalg/diagonals.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/lapack.h"
#include "base/memory.h"

ts_status ts_solve_diagonals(const ts_band *band, void *values, const ts_block vectors[2],
                             ts_error *err)
{
    static ts_lapack_routine sterf = {.real_name = "sterf"}, stedc = {.real_name = "stedc"},
                             lasq1 = {.real_name = "lasq1"}, bdsdc = {.real_name = "bdsdc"};
    const ts_block *b = &band->entries;
    const ts_dtype real = ts_real_dtype(b->dtype);
    const int64_t size = (int64_t)ts_dtype_size(real), order = b->rows;
    const int64_t wanted =
        (vectors ? (band->hermitian ? 1 : 3) * order * order : 0) + 4 * order + 1;
    if (wanted > INT_MAX)
        return TS_FAIL(err, TS_INVALID,
                       "LAPACK's 32-bit indices cannot reach the vectors of order %lld",
                       (long long)order);
    const int n = (int)order, room = (int)wanted, integer_room = 8 * n;
    char *off = ts_allocate(n + wanted + integer_room, (size_t)size, "the vectors", err);
    if (!off) return TS_NO_MEMORY;
    char *work = off + n * size, *integers = work + wanted * size;
    for (int64_t i = 0; i < n; i++) { /* a real part comes first */
        memcpy((char *)values + i * size, ts_block_at(b, i, i), (size_t)size);
        if (i + 1 == n) break;
        memcpy(off + i * size, ts_block_at(b, i + band->hermitian, i + !band->hermitian),
               (size_t)size);
    }
    int info = 0;
    const int leading = vectors ? (int)vectors[0].leading : 1;
    ts_status status;
    if (!vectors)
        status = band->hermitian ? TS_LAPACK(&sterf, real, err, &n, values, off, &info)
                                 : TS_LAPACK(&lasq1, real, err, &n, values, off, work, &info);
    else if (band->hermitian)
        status = TS_LAPACK(&stedc, real, err, "I", &n, values, off, vectors[0].data, &leading, work,
                           &room, integers, &integer_room, &info);
    else
        status = TS_LAPACK(&bdsdc, real, err, "U", "I", &n, values, off, vectors[0].data, &leading,
                           vectors[1].data, &leading, work, integers, work, integers, &info);
    free(off);
    if (!status && info) return TS_FAIL(err, TS_INVALID, "LAPACK's iteration did not converge");
    return status;
}
