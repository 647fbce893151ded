#include "linalg/diagonals.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/lapack.h"
#include "base/threads.h"

enum { LEAST_BISECTED = 8, BISECTED_TOGETHER = 32, LEAST_SHARED = 128 };
enum { MOST_HALVED = 2048 };  /* beyond this, the halves' products need all the threads */
enum { MOST_UNDIVIDED = 25 }; /* up to this order, stedc only passes the work to steqr */

static ts_lapack_routine stedc = {.real_name = "stedc"};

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

static double diagonal_at(const ts_band *band, int64_t i)
{
    return real_part(band, ts_block_at(&band->entries, i, i));
}

static double off_at(const ts_band *band, int64_t i)
{
    return i >= 0 && i + 1 < band->entries.rows ? real_part(band, beside(band, i)) : 0;
}

/* A power of two above every eigenvalue, to which the errors of the two methods below are relative.
 * 0 if the matrix splits or is graded, since LAPACK's own errors are then smaller. */
static double even_scale(const ts_band *band)
{
    double bound = 0, least = INFINITY;
    for (int64_t i = 0; i < band->entries.rows; i++) {
        const double before = fabs(off_at(band, i - 1));
        bound = fmax(bound, before + fabs(diagonal_at(band, i)) + fabs(off_at(band, i)));
        if (i) least = fmin(least, before);
    }
    return least > 0x1p-20 * bound ? ldexp(1, ilogb(bound) + 1) : 0;
}

/* Bisection runs in every lane and on every thread. */
static void bisect(const ts_band *band, double unit, double *room, void *values)
{
    const int64_t n = band->entries.rows;
    const ts_dtype real = ts_real_dtype(band->entries.dtype);
    double *diagonal = room, *off = room + n, *found = room + 2 * n;
    for (int64_t i = 0; i < n; i++) {
        diagonal[i] = diagonal_at(band, i) / unit;
        off[i] = (off_at(band, i) / unit) * (off_at(band, i) / unit);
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
}

static ts_status check_convergence(ts_status status, int info, ts_error *err)
{
    return !status && info ? TS_FAIL(err, TS_INVALID, "LAPACK's iteration did not converge")
                           : status;
}

/* A tridiagonal problem in LAPACK's terms, with the room that stedc needs. */
typedef struct tridiagonal {
    ts_block values, off, vectors, work;
    int *integers;
} tridiagonal;

static ts_status solve_half(const tridiagonal *t, int first, int n, ts_error *err)
{
    const int leading = (int)t->vectors.leading, room = n * n + 4 * n + 1, integer_room = 5 * n + 3;
    int info = 0;
    const ts_status status =
        TS_LAPACK(&stedc, t->values.dtype, err, "I", &n, ts_block_at(&t->values, first, 0),
                  ts_block_at(&t->off, first, 0), ts_block_at(&t->vectors, first, first), &leading,
                  ts_block_at(&t->work, first ? t->work.rows - room : 0, 0), &room,
                  t->integers + 6 * first, &integer_room, &info);
    return check_convergence(status, info, err);
}

static ts_status merge_halves(const tridiagonal *t, int half, double coupling, ts_error *err)
{
    static ts_lapack_routine laed1 = {.real_name = "laed1"};
    const int n = (int)t->values.rows, leading = (int)t->vectors.leading;
    int info = 0, *order = t->integers;
    for (int i = 0; i < n; i++) order[i] = 1 + (i < half ? i : i - half);
    ts_block_put(&t->off, 0, 0, coupling);
    const ts_status status =
        TS_LAPACK(&laed1, t->values.dtype, err, &n, t->values.data, t->vectors.data, &leading,
                  order, t->off.data, &half, t->work.data, order + n, &info);
    if (status || info) return check_convergence(status, info, err);
    const ts_block unsorted = {t->work.data, n, n, n, t->work.dtype};
    ts_block_copy(TS_PLAIN, &t->vectors, &unsorted);
    ts_block_copy(TS_PLAIN, &t->values, &t->off);
    const size_t size = ts_dtype_size(unsorted.dtype);
    for (int j = 0; j < n; j++) {
        memcpy(ts_block_at(&t->values, j, 0), ts_block_at(&t->off, order[j] - 1, 0), size);
        memcpy(ts_block_at(&t->vectors, 0, j), ts_block_at(&unsorted, 0, order[j] - 1), n * size);
    }
    return TS_OK;
}

/* stedc divides and conquers on one thread, apart from its products. This makes its first division,
 * T = diag(T1, T2) + a matrix of rank one, so that the halves are solved side by side. */
static ts_status solve_by_halves(const ts_band *band, double unit, const tridiagonal *t,
                                 ts_error *err)
{
    const int n = (int)t->values.rows, half = n / 2;
    const double coupling = off_at(band, half - 1) / unit;
    for (int i = 0; i < n; i++) {
        const bool torn = i == half - 1 || i == half;
        ts_block_put(&t->values, i, 0, diagonal_at(band, i) / unit - torn * fabs(coupling));
        ts_block_put(&t->off, i, 0, off_at(band, i) / unit);
    }
    ts_block_set(TS_WHOLE, 0, 0, &t->vectors);
    ts_status statuses[2];
    ts_error errors[2];
#pragma omp parallel for num_threads(ts_thread_count())
    for (int second = 0; second < 2; second++)
        statuses[second] = solve_half(t, second * half, second ? n - half : half, &errors[second]);
    for (int i = 0; i < 2; i++)
        if (statuses[i]) return *err = errors[i], statuses[i];
    const ts_status status = merge_halves(t, half, coupling, err);
    ts_block_scale(unit, &t->values);
    return status;
}

/* `off` has room for n numbers, then `room` more, then 8 n integers. */
static ts_status call_lapack(const ts_band *band, void *values, const ts_block vectors[2],
                             char *off, int room, ts_error *err)
{
    static ts_lapack_routine sterf = {.real_name = "sterf"}, steqr = {.real_name = "steqr"},
                             lasq1 = {.real_name = "lasq1"}, bdsdc = {.real_name = "bdsdc"};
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
    return check_convergence(status, info, err);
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
    const bool suits = vectors ? n >= LEAST_SHARED && n <= MOST_HALVED : n >= LEAST_BISECTED;
    const double unit = band->hermitian && suits ? even_scale(band) : 0;
    if (unit == 0) {
        status = call_lapack(band, values, vectors, work, (int)room, err);
    } else if (!vectors) {
        bisect(band, unit, work, values);
    } else {
        const ts_block all = {work, n, 1, n, vectors->dtype};
        const tridiagonal t = {{values, n, 1, n, all.dtype},
                               all,
                               *vectors,
                               ts_block_part(&all, n, 0, room, 1),
                               ts_block_at(&all, n + room, 0)};
        status = solve_by_halves(band, unit, &t, err);
    }
    ts_array_release(&holder);
    return status;
}
