/* Usage: gpu DEVICE copy BYTES | gpu DEVICE potrf ORDER
 * Prints the best time of the vendor's own routine: a copy within the device, or its dense f64
 * Cholesky factorization, which on CUDA is one call of cuSOLVER's. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "device/blas.h"

enum { COPIES = 10, REPEATS = 3 };

static const char text[] =
    "TS_KERNEL fill(TS_GLOBAL double *a, i64 n) {\n"
    "    TS_FOR(at, n * n) a[at] = exp(-4 * fabs((double)(at % n - at / n)) / n);\n"
    "}\n";

static ts_error err;
static ts_device *device;
static ts_stream *stream;

static void must(ts_status status)
{
    if (status) fprintf(stderr, "%s\n", err.message), exit(1);
}

static ts_place room(int64_t bytes)
{
    ts_place place = {0};
    must(ts_buffer_new(device, bytes, &place.buffer, &err));
    return place;
}

static double settled_time(void)
{
    must(ts_stream_wait(stream, &err));
    return ts_seconds();
}

static double time_copy(int64_t bytes)
{
    const ts_place to = room(bytes), from = room(bytes);
    must(ts_device_zero(stream, from, bytes, &err));
    double best = INFINITY;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        const double start = settled_time();
        for (int i = 0; i < COPIES; i++)
            must(ts_device_copy(stream, to, from, ts_bytes_extent(bytes), &err));
        best = fmin(best, (settled_time() - start) / COPIES);
    }
    return best;
}

/* Of r^|i - j|, whose factor ends in sqrt(1 - r^2). */
static double time_potrf(int64_t n)
{
    const ts_place a = room(8 * n * n), info = room(4);
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(a.buffer), TS_VALUE_ARGUMENT(n)};
    ts_device_kernel *fill;
    must(ts_device_compile(device, text, "fill", &fill, &err));
    double best = INFINITY, last;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        must(ts_device_launch(stream, fill, ts_grid_for(fill, n * n), 2, arguments, &err));
        const double start = settled_time();
        must(ts_device_potrf(stream, TS_F64, n, (ts_device_matrix){a, n}, info, &err));
        best = fmin(best, settled_time() - start);
    }
    must(ts_download(stream, &last, (ts_place){a.buffer, 8 * (n * n - 1)}, ts_bytes_extent(8),
                     &err));
    settled_time();
    if (!(fabs(last / sqrt(-expm1(-8 / (double)n)) - 1) < 1e-6))
        must(TS_FAIL(&err, TS_DEVICE_FAILED, "the vendor's factor is wrong"));
    return best;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return fputs("usage: gpu DEVICE copy BYTES | gpu DEVICE potrf ORDER\n", stderr), 2;
    must(ts_device_find(argv[1], &device, &err));
    if (!device) must(TS_FAIL(&err, TS_INVALID, "%s is no GPU", argv[1]));
    stream = ts_main_stream(device);
    const int64_t size = strtoll(argv[3], NULL, 10);
    printf("seconds=%.9f\n", strcmp(argv[2], "copy") == 0 ? time_copy(size) : time_potrf(size));
    return 0;
}
