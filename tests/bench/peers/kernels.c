/* Usage: kernels NAME...
 * The kernels of ../kernel_cases.lua in C with OpenMP, and the memory's bandwidth. */
#include <Random123/philox.h>
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { N = 20000000, SIDE = 4000, CUBE = 256, GRID = 3000, FEW = N / 4, ROWS = 1000000 };
enum { BODIES = 4096, PIXELS = 1024, MATRICES = 2000000, SMALL = 1000, LAUNCHES = 10000 };
enum { TILE = 32, PAGE = 4096, BINS = 256 };

/* One block, so that it can have huge pages as NumPy's and Tessera's arrays do. */
static _Alignas(PAGE) struct {
    double x[N], y[N], weights[N];
    float x_f32[N];
    int64_t places[FEW];
    int32_t keys[N], columns[8 * ROWS];
    uint8_t x_u8[N];
    union {
        double f64[N];
        float f32[N];
        int64_t i64[N];
        int32_t i32[N];
        uint8_t u8[N];
    } out;
    int32_t starts[ROWS + 1];
} data;

static double *const x = data.x, *const y = data.y, *const out = data.out.f64;
static double reduced;
static volatile int degree = 32; /* the other two do not know it when they compile */

static uint64_t mix(uint64_t z)
{
    z *= 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 32)) * 0xD6E8FEB86659FD93;
    return (z ^ (z >> 32)) >> 11;
}

static void make_inputs(void)
{
    madvise(&data, sizeof data, MADV_HUGEPAGE);
#pragma omp parallel for
    for (int64_t i = 0; i < N; i++) {
        x[i] = mix(i + 1) * 0x1p-53;
        y[i] = mix(i + 1 + N) * 0x1p-53;
        data.weights[i] = mix(i + 1 + 2 * N) * 0x1p-53;
        data.x_f32[i] = (float)x[i];
        data.x_u8[i] = (uint8_t)(x[i] * 256);
        data.keys[i] = (int32_t)(x[i] * 0x7FFFFFFF);
        if (i < FEW) data.places[i] = (int64_t)(y[i] * N);
        if (i <= ROWS) data.starts[i] = 8 * i + i % 5;
        if (i < 8 * ROWS) data.columns[i] = (i / 8 + (int64_t)(y[i] * 2000)) % ROWS;
    }
}

static void axpy_over(int64_t n)
{
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; i++) out[i] += 2.5 * x[i];
}

static void axpy(void)
{
    axpy_over(N);
}

static void launch(void)
{
    for (int i = 0; i < LAUNCHES; i++) axpy_over(SMALL);
}

static void dot(void)
{
    double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (int64_t i = 0; i < N; i++) sum += x[i] * y[i];
    reduced = sum;
}

static void stencil5(void)
{
#pragma omp parallel for
    for (int64_t j = 1; j < SIDE - 1; j++)
        for (int64_t k = j * SIDE + 1; k < (j + 1) * SIDE - 1; k++)
            out[k] = 0.2 * (x[k] + x[k - 1] + x[k + 1] + x[k - SIDE] + x[k + SIDE]);
}

static void stencil7(void)
{
    enum { PLANE = CUBE * CUBE };
#pragma omp parallel for
    for (int64_t k = 1; k < CUBE - 1; k++)
        for (int64_t j = 1; j < CUBE - 1; j++)
            for (int64_t i = 1; i < CUBE - 1; i++) {
                const int64_t at = i + j * CUBE + k * PLANE;
                out[at] = 0.4 * x[at] + 0.1 * (x[at - 1] + x[at + 1] + x[at - CUBE] + x[at + CUBE] +
                                               x[at - PLANE] + x[at + PLANE]);
            }
}

static inline void react(int64_t at, int64_t west, int64_t east, int64_t south, int64_t north)
{
    const double u = x[at], v = y[at], reaction = u * v * v;
    const double spread_u = x[west] + x[east] + x[south] + x[north] - 4 * u;
    const double spread_v = y[west] + y[east] + y[south] + y[north] - 4 * v;
    out[at] = u + 0.16 * spread_u - reaction + 0.04 * (1 - u);
    out[GRID * GRID + at] = v + 0.08 * spread_v + reaction - 0.1 * v;
}

static void gray_scott(void)
{
#pragma omp parallel for
    for (int64_t j = 1; j < GRID - 1; j++)
#pragma omp simd
        for (int64_t k = j * GRID + 1; k < (j + 1) * GRID - 1; k++)
            react(k, k - 1, k + 1, k - GRID, k + GRID);
}

static void gray_scott_periodic(void)
{
#pragma omp parallel for
    for (int64_t j = 0; j < GRID; j++)
        for (int64_t i = 0; i < GRID; i++)
            react(i + j * GRID, (i + GRID - 1) % GRID + j * GRID, (i + 1) % GRID + j * GRID,
                  i + (j + GRID - 1) % GRID * GRID, i + (j + 1) % GRID * GRID);
}

static void exp_log_sin(void)
{
#pragma omp parallel for
    for (int64_t i = 0; i < N; i++) out[i] = exp(-x[i]) * log(1 + y[i]) + sin(x[i]);
}

static double normal(double d)
{
    return 0.5 + 0.5 * erf(d * M_SQRT1_2);
}

static void black_scholes(void)
{
    const double strike = 100, rate = 0.02, volatility = 0.3;
#pragma omp parallel for
    for (int64_t i = 0; i < FEW; i++) {
        const double price = 50 + 100 * x[i], years = 0.25 + 2 * y[i];
        const double spread = volatility * sqrt(years);
        const double d = (log(price / strike) + rate * years) / spread + 0.5 * spread;
        out[i] = price * normal(d) - strike * exp(-rate * years) * normal(d - spread);
    }
}

static void branches(void)
{
#pragma omp parallel for simd
    for (int64_t i = 0; i < N; i++)
        out[i] = x[i] < 0.3 ? x[i] * y[i] : x[i] < 0.7 && y[i] > 0.5 ? sqrt(y[i]) : 1 - x[i];
}

static void gather(void)
{
#pragma omp parallel for
    for (int64_t i = 0; i < FEW; i++) out[i] = x[data.places[i]];
}

static void csr(void)
{
#pragma omp parallel for
    for (int64_t row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int64_t k = data.starts[row]; k < data.starts[row + 1]; k++)
            sum += x[k] * y[data.columns[k]];
        out[row] = sum;
    }
}

static void matvec(void)
{
#pragma omp parallel for
    for (int64_t i = 0; i < SIDE; i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < SIDE; j++) sum += x[i * SIDE + j] * y[j];
        out[i] = sum;
    }
}

static void nbody(void)
{
#pragma omp parallel for
    for (int64_t i = 0; i < BODIES; i++) {
        double ax = 0, ay = 0, az = 0;
#pragma omp simd reduction(+ : ax, ay, az)
        for (int64_t j = 0; j < BODIES; j++) {
            const double dx = x[j] - x[i], dy = y[j] - y[i], dz = data.weights[j] - data.weights[i];
            const double squared = dx * dx + dy * dy + dz * dz + 0.01;
            const double pull = 1 / (squared * sqrt(squared));
            ax += pull * dx, ay += pull * dy, az += pull * dz;
        }
        out[i] = sqrt(ax * ax + ay * ay + az * az);
    }
}

static void polynomial(void)
{
    const int count = degree;
#pragma omp parallel for simd
    for (int64_t i = 0; i < FEW; i++) {
        double value = 0;
        for (int k = 0; k < count; k++) value = value * x[i] + y[k];
        out[i] = value;
    }
}

static void mandelbrot(void)
{
#pragma omp parallel for schedule(dynamic)
    for (int j = 0; j < PIXELS; j++)
        for (int i = 0; i < PIXELS; i++) {
            const double cr = 3.0 * (i + 1) / PIXELS - 2, ci = 3.0 * (j + 1) / PIXELS - 1.5;
            double re = 0, im = 0;
            int steps = 0;
            for (; steps < 100 && re * re + im * im <= 4; steps++) {
                const double next = re * re - im * im + cr;
                im = 2 * re * im + ci;
                re = next;
            }
            data.out.i32[i + j * PIXELS] = steps;
        }
}

static void reduce_2d(void)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t j = 0; j < SIDE - 1; j++)
#pragma omp simd reduction(+ : sum)
        for (int64_t k = j * SIDE; k < (j + 1) * SIDE - 1; k++) {
            const double down = x[k + 1] - x[k], across = x[k + SIDE] - x[k];
            sum += down * down + across * across;
        }
    reduced = sum;
}

static void argmax(void)
{
    int64_t best = 0;
#pragma omp parallel
    {
        double most = -INFINITY;
        int64_t at = 0;
#pragma omp for nowait
        for (int64_t i = 0; i < N; i++)
            if (x[i] > most) most = x[i], at = i;
#pragma omp critical
        if (most > x[best]) best = at;
    }
    reduced = best + 1;
}

static void moments(void)
{
    double sum = 0, squares = 0, least = INFINITY, most = -INFINITY;
#pragma omp parallel for simd reduction(+ : sum, squares) reduction(min : least) reduction(max : most)
    for (int64_t i = 0; i < N; i++) {
        sum += x[i];
        squares += x[i] * x[i];
        least = x[i] < least ? x[i] : least;
        most = x[i] > most ? x[i] : most;
    }
    reduced = (sum + squares) / N + least + most;
}

static void axpy_f32(void)
{
#pragma omp parallel for simd
    for (int64_t i = 0; i < N; i++) data.out.f32[i] += 2.5F * data.x_f32[i];
}

static void hash_i32(void)
{
#pragma omp parallel for simd
    for (int64_t i = 0; i < N; i++) {
        uint32_t h = data.keys[i];
        h = (h ^ (h >> 16)) * 0x45D9F3B & 0x7FFFFFFF;
        h = (h ^ (h >> 16)) * 0x45D9F3B & 0x7FFFFFFF;
        data.out.i32[i] = h ^ (h >> 16);
    }
}

static void hash_i64(void)
{
#pragma omp parallel for simd
    for (int64_t i = 0; i < N; i++) data.out.i64[i] = mix(mix(i + 1));
}

static void blur_u8(void)
{
#pragma omp parallel for simd
    for (int64_t i = 1; i < N - 1; i++)
        data.out.u8[i] = (data.x_u8[i - 1] + 2 * data.x_u8[i] + data.x_u8[i + 1]) / 4;
}

static void histogram(void)
{
#pragma omp parallel for
    for (int64_t i = 0; i < FEW; i++) {
#pragma omp atomic
        data.out.i64[(int)(x[i] * BINS)]++;
    }
}

static void transpose(void)
{
#pragma omp parallel for
    for (int64_t j = 0; j < SIDE; j++)
        for (int64_t i = 0; i < SIDE; i++) out[i + j * SIDE] = x[j + i * SIDE];
}

static void transpose_tiled(void)
{
#pragma omp parallel for
    for (int64_t across = 0; across < SIDE; across += TILE)
        for (int64_t down = 0; down < SIDE; down += TILE)
            for (int64_t j = across; j < across + TILE; j++)
                for (int64_t i = down; i < down + TILE; i++) out[i + j * SIDE] = x[j + i * SIDE];
}

static void matrices_3x3(void)
{
#pragma omp parallel for
    for (int64_t n = 0; n < MATRICES; n++) {
        double m[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++)
                for (int k = 0; k < 3; k++) m[i][j] += x[9 * n + 3 * i + k] * x[9 * n + 3 * j + k];
        out[n] = m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
                 m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
                 m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
    }
}

static inline double draw(uint32_t seed, uint32_t counter)
{
    const philox4x32_ctr_t bits =
        philox4x32((philox4x32_ctr_t){{counter}}, (philox4x32_key_t){{seed}});
    return ((double)(((uint64_t)bits.v[0] << 32 | bits.v[1]) >> 12) + 0.5) * 0x1p-52;
}

static void monte_carlo(void)
{
    int64_t hits = 0;
#pragma omp parallel for reduction(+ : hits)
    for (int64_t i = 1; i <= FEW; i++) {
        const double a = draw(7, 2 * i), b = draw(7, 2 * i + 1);
        hits += a * a + b * b < 1;
    }
    reduced = hits;
}

typedef enum result { REDUCED, F64, F32, I64, I32, U8 } result;

#define CASE(work, type)                                                                           \
    {                                                                                              \
#work, work, type                                                                          \
    }
static const struct {
    const char *name;
    void (*work)(void);
    result type;
} CASES[] = {
    CASE(axpy, F64),
    CASE(launch, F64),
    CASE(dot, REDUCED),
    CASE(stencil5, F64),
    CASE(stencil7, F64),
    CASE(gray_scott, F64),
    CASE(gray_scott_periodic, F64),
    CASE(exp_log_sin, F64),
    CASE(black_scholes, F64),
    CASE(branches, F64),
    CASE(gather, F64),
    CASE(csr, F64),
    CASE(matvec, F64),
    CASE(nbody, F64),
    CASE(polynomial, F64),
    CASE(mandelbrot, I32),
    CASE(reduce_2d, REDUCED),
    CASE(argmax, REDUCED),
    CASE(moments, REDUCED),
    CASE(axpy_f32, F32),
    CASE(hash_i32, I32),
    CASE(hash_i64, I64),
    CASE(blur_u8, U8),
    CASE(histogram, I64),
    CASE(transpose, F64),
    CASE(transpose_tiled, F64),
    CASE(matrices_3x3, F64),
    CASE(monte_carlo, REDUCED),
};

static double checksum(result type)
{
    if (type == REDUCED) return reduced;
    double sum = 0;
    for (int64_t i = 0; i < N; i++)
        sum += data.weights[i] * (type == F64   ? out[i]
                                  : type == F32 ? data.out.f32[i]
                                  : type == I64 ? (double)data.out.i64[i]
                                  : type == I32 ? (double)data.out.i32[i]
                                                : (double)data.out.u8[i]);
    return sum;
}

static double best_time(void (*work)(void))
{
    double best = INFINITY;
    const double first = omp_get_wtime();
    for (int runs = 0; runs < 3 || omp_get_wtime() - first < 0.3; runs++) {
        const double start = omp_get_wtime();
        work();
        best = fmin(best, omp_get_wtime() - start);
    }
    return best;
}

static void triad(void)
{
#pragma omp parallel for simd
    for (int64_t i = 0; i < N; i++) out[i] = x[i] + 2.5 * y[i];
}

/* Bytes a second: the best of reading, of updating in place, and of STREAM's triad. */
static double bandwidth(void)
{
    return N * fmax(16 / best_time(dot), 24 / fmin(best_time(axpy), best_time(triad)));
}

int main(int argc, char **argv)
{
    enum { COUNT = sizeof CASES / sizeof *CASES };
    make_inputs();
    printf("name=setup threads=%d bandwidth=%.6g\n", omp_get_max_threads(), bandwidth());
    for (int word = 1; word < argc; word++) {
        int k = 0;
        while (k < COUNT && strcmp(CASES[k].name, argv[word])) k++;
        if (k == COUNT) {
            fprintf(stderr, "no kernel '%s'\n", argv[word]);
            return 2;
        }
        memset(&data.out, 0, sizeof data.out);
        CASES[k].work();
        CASES[k].work();
        const double sum = checksum(CASES[k].type);
        printf("name=%s seconds=%.9g checksum=%.17g\n", argv[word], best_time(CASES[k].work), sum);
    }
    return 0;
}
