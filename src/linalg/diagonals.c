#include "linalg/diagonals.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/lapack.h"
#include "base/threads.h"

enum { LEAST_BISECTED = 8, BISECTED_TOGETHER = 32, LEAST_SHARED = 128 };
enum { MOST_UNDIVIDED = 25 }; /* up to this order, stedc only passes the work to steqr */

/* The entry beside row i's diagonal one, on the side that the band is held. */
static const void *beside(const ts_band *band, int64_t i)
{
    return ts_block_at(&band->entries, i + band->hermitian, i + !band->hermitian);
}

static double real_part(const ts_band *band, const void *entry)
{
    return ts_real_dtype(band->entries.dtype) == TS_F64 ? *(const double *)entry
                                                        : *(const float *)entry;
}

/* Bisection runs in every lane and on every thread, but its errors are relative to the largest
 * eigenvalue. Where the matrix splits or is graded, LAPACK's are smaller, and this returns false.
 */
static bool bisect(const ts_band *band, double *room, void *values)
{
    const int64_t n = band->entries.rows;
    const ts_dtype real = ts_real_dtype(band->entries.dtype);
    double *diagonal = room, *off = room + n, *found = room + 2 * n, bound = 0, least = INFINITY;
    for (int64_t i = 0; i < n; i++) {
        diagonal[i] = real_part(band, ts_block_at(&band->entries, i, i));
        off[i] = i + 1 < n ? fabs(real_part(band, beside(band, i))) : 0;
        if (i + 1 < n) least = fmin(least, off[i]);
    }
    for (int64_t i = 0; i < n; i++)
        bound = fmax(bound, fabs(diagonal[i]) + off[i] + (i ? off[i - 1] : 0));
    if (!(least > 0x1p-20 * bound)) return false;
    const double unit = ldexp(1, ilogb(bound) + 1);
    for (int64_t i = 0; i < n; i++) {
        diagonal[i] /= unit;
        off[i] = (off[i] / unit) * (off[i] / unit);
    }
    const ts_reflect_kernels *kernels = ts_reflect_kernels_for(real);
    const ts_tridiagonal t = {n, diagonal, off};
    const int bits = real == TS_F64 ? 56 : 27;
    if (n < LEAST_SHARED) {
        kernels->bisect(&t, bits, 0, n, found);
    } else {
#pragma omp parallel for num_threads(ts_thread_count()) schedule(dynamic)
        for (int64_t first = 0; first < n; first += BISECTED_TOGETHER)
            kernels->bisect(&t, bits, first, ts_min(first + BISECTED_TOGETHER, n), found);
    }
    const ts_block wide = {found, n, 1, n, TS_F64};
    ts_block_scale(unit, &wide);
    ts_block_copy(TS_PLAIN, &wide, &(ts_block){values, n, 1, n, real});
    return true;
}

/* `off` has room for n numbers, then `room` more, then 8 n integers. */
static ts_status call_lapack(const ts_band *band, void *values, const ts_block vectors[2],
                             char *off, int room, ts_error *err)
{
    static ts_lapack_routine sterf = {.real_name = "sterf"}, stedc = {.real_name = "stedc"},
                             lasq1 = {.real_name = "lasq1"}, bdsdc = {.real_name = "bdsdc"};
    static ts_lapack_routine steqr = {.real_name = "steqr"};
    const ts_dtype real = ts_real_dtype(band->entries.dtype);
    const size_t size = ts_dtype_size(real);
    const int n = (int)band->entries.rows, integer_room = 8 * n;
    char *work = off + n * size, *integers = work + room * size;
    for (int64_t i = 0; i < n; i++) { /* a real part comes first */
        memcpy((char *)values + i * size, ts_block_at(&band->entries, i, i), size);
        if (i + 1 < n) memcpy(off + i * size, beside(band, i), size);
    }
    int info = 0;
    const int leading = vectors ? (int)vectors[0].leading : 1;
    ts_status status;
    if (!vectors)
        status = band->hermitian ? TS_LAPACK(&sterf, real, err, &n, values, off, &info)
                                 : TS_LAPACK(&lasq1, real, err, &n, values, off, work, &info);
    else if (band->hermitian && n <= MOST_UNDIVIDED)
        status = TS_LAPACK(&steqr, real, err, "I", &n, values, off, vectors[0].data, &leading, work,
                           &info);
    else if (band->hermitian)
        status = TS_LAPACK(&stedc, real, err, "I", &n, values, off, vectors[0].data, &leading, work,
                           &room, integers, &integer_room, &info);
    else
        status = TS_LAPACK(&bdsdc, real, err, "U", "I", &n, values, off, vectors[0].data, &leading,
                           vectors[1].data, &leading, work, integers, work, integers, &info);
    if (!status && info) return TS_FAIL(err, TS_INVALID, "LAPACK's iteration did not converge");
    return status;
}

static int64_t lapack_room(int64_t n, bool hermitian, bool vectors)
{
    return (vectors ? (hermitian ? 1 : 3) * n * n : 0) + 4 * n + 1;
}

ts_status ts_check_diagonals(int64_t n, bool hermitian, bool vectors, ts_error *err)
{
    if (n <= INT_MAX / 8 && lapack_room(n, hermitian, vectors) <= INT_MAX) return TS_OK;
    return TS_FAIL(err, TS_INVALID,
                   "LAPACK's 32-bit indices cannot reach the vectors of order %lld", (long long)n);
}

ts_status ts_solve_diagonals(const ts_band *band, void *values, const ts_block vectors[2],
                             ts_error *err)
{
    const int64_t n = band->entries.rows, room = lapack_room(n, band->hermitian, vectors);
    ts_array holder;
    void *work = ts_stage_room(9 * n + room, ts_real_dtype(band->entries.dtype), &holder, err);
    if (!work) return TS_NO_MEMORY;
    ts_status status = TS_OK;
    if (vectors || !band->hermitian || n < LEAST_BISECTED || !bisect(band, work, values))
        status = call_lapack(band, values, vectors, work, (int)room, err);
    ts_array_release(&holder);
    return status;
}
