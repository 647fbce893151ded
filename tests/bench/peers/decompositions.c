/* Times LAPACK's routines for one job, and prints the best, without the copy of its input.
 *     decompositions qr|lstsq|svdvals|svd|eigvalsh|eigh s|d|c|z ROWS COLUMNS */
#include <dlfcn.h>
#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* OpenBLAS's own; calling it keeps the library linked. */
char *openblas_get_corename(void);

enum { MOST_ARGUMENTS = 17 };
typedef void routine(void *, void *, void *, void *, void *, void *, void *, void *, void *, void *,
                     void *, void *, void *, void *, void *, void *, void *);

static char type, name[32];
static bool is_complex;
static int m, n, block, room, info, one = 1;
static void *a, *b, *values, *u, *vt, *work, *reals, *integers;
static routine *current;

static void call(void *const *x)
{
    current(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13],
            x[14], x[15], x[16]);
}
#define CALL(...) call((void *[MOST_ARGUMENTS]){__VA_ARGS__, &info})

static void run(const char *kind, char *job)
{
    int k = m < n ? m : n, tall = m > n ? m : n;
    if (kind[0] == 'e' && is_complex)
        CALL(job, "L", &n, a, &n, values, work, &room, reals, &room, integers, &room);
    else if (kind[0] == 'e')
        CALL(job, "L", &n, a, &n, values, work, &room, integers, &room);
    else if (kind[0] == 's' && is_complex)
        CALL(job, &m, &n, a, &m, values, u, &m, vt, &k, work, &room, reals, integers);
    else if (kind[0] == 's')
        CALL(job, &m, &n, a, &m, values, u, &m, vt, &k, work, &room, integers);
    else if (kind[0] == 'l')
        CALL("N", &m, &n, &one, a, &m, b, &tall, work, &room);
    else if (block)
        CALL(&m, &n, &block, a, &m, u, &block, work);
    else
        CALL(&m, &n, a, &m, values, work, &room);
}

/* The least of several rounds, each long enough for the clock. */
static double best_time(const char *kind, char *job, const void *input, size_t bytes)
{
    double best = INFINITY;
    const int repeats = 1 + 20000 / (m * n);
    const double start = omp_get_wtime();
    for (int round = 0; omp_get_wtime() - start < (round < 2 ? 1.5 : 0.04); round++) {
        const double first = omp_get_wtime();
        for (int i = 0; i < repeats; i++) memcpy(a, input, bytes);
        const double second = omp_get_wtime();
        for (int i = 0; i < repeats; i++) {
            if (repeats > 1) memcpy(a, input, bytes);
            memcpy(b, input, bytes / (size_t)n);
            run(kind, job);
        }
        best = fmin(best, (omp_get_wtime() - second - (repeats > 1) * (second - first)) / repeats);
    }
    return info ? INFINITY : best;
}

typedef struct candidate {
    const char *kind, *real_name, *complex_name;
    char *job;
    int block, least_columns, most_columns;
} candidate;

static const candidate candidates[] = {
    {"qr", "geqrf", "geqrf", "", 0, 0, 64},
    {"qr", "geqrt", "geqrt", "", 8, 8, 128},
    {"qr", "geqrt", "geqrt", "", 32, 32, 2048},
    {"qr", "geqrt", "geqrt", "", 64, 64, 1 << 30},
    {"qr", "geqrt", "geqrt", "", 128, 512, 1 << 30},
    {"lstsq", "gels", "gels", "", 0, 0, 1 << 30},
    {"svdvals", "gesdd", "gesdd", "N", 0, 0, 1 << 30},
    {"svd", "gesdd", "gesdd", "S", 0, 0, 1 << 30},
    {"eigvalsh", "syevd", "heevd", "N", 0, 0, 1 << 30},
    {"eigvalsh", "syevd_2stage", "heevd_2stage", "N", 0, 512, 1 << 30},
    {"eigh", "syevd", "heevd", "V", 0, 0, 1 << 30}};

int main(int count, char **words)
{
    if (count != 5) return 2;
    type = words[2][0];
    is_complex = type == 'c' || type == 'z';
    m = (int)strtol(words[3], NULL, 10);
    n = (int)strtol(words[4], NULL, 10);
    const size_t real = type == 's' || type == 'c' ? 4 : 8, size = real << is_complex;
    const size_t k = (size_t)(m < n ? m : n), bytes = (size_t)m * (size_t)n * size;
    room = (int)(7 * k * k + 300 * (size_t)(m + n) + 8192);
    void **buffers[] = {&a, &b, &values, &u, &vt, &work, &reals, &integers};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        if (!(*buffers[i] = malloc(bytes + (size_t)room * size))) return 1;
    void *input = malloc(bytes);
    if (!input) return 1;
    for (size_t i = 0; i < bytes / real; i++) {
        if (real == 4)
            ((float *)input)[i] = (float)(drand48() - 0.5);
        else
            ((double *)input)[i] = drand48() - 0.5;
    }
    double best = INFINITY;
    for (const candidate *c = candidates; c < candidates + sizeof candidates / sizeof *c; c++) {
        if (strcmp(c->kind, words[1]) != 0 || n < c->least_columns || n > c->most_columns) continue;
        char symbol[32];
        snprintf(symbol, sizeof symbol, "%c%s_", type, is_complex ? c->complex_name : c->real_name);
        if (!(current = (routine *)dlsym(RTLD_DEFAULT, symbol))) continue;
        block = c->block;
        const double seconds = best_time(c->kind, c->job, input, bytes);
        if (seconds < best) snprintf(name, sizeof name, "%.*s", (int)strlen(symbol) - 1, symbol);
        best = fmin(best, seconds);
    }
    free(input);
    printf("routine=%s seconds=%.4g kernel=%s\n", name, best, openblas_get_corename());
    return 0;
}
