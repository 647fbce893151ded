/* Times LAPACK and BLAS: linalg ROUTINE:TYPE:ORDER ... prints the least seconds a call for each.
 * Restoring a matrix that a routine overwrites is not counted. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

char *openblas_get_config(void);

/* Fortran takes pointers, and then the lengths of its characters. */
typedef const void *word;
typedef void routine(word, word, word, word, word, word, word, word, word, word, word, word, word,
                     size_t, size_t, size_t, size_t);

typedef struct problem {
    char name[8], type;
    routine *call;
    int n, *pivots;
    size_t bytes;
    char *a, *b, *work, *x;
    double one[2], zero[2];
} problem;

static int is(const problem *p, const char *name)
{
    return strcmp(p->name, name) == 0;
}

static void put(const problem *p, void *numbers, size_t index, double value)
{
    if (strchr("dz", p->type))
        ((double *)numbers)[index] = value;
    else
        ((float *)numbers)[index] = (float)value;
}

static void prepare(problem *p)
{
    const size_t n = (size_t)p->n, parts = strchr("zc", p->type) ? 2 : 1;
    p->bytes = n * n * parts * (strchr("dz", p->type) ? 8 : 4);
    char **all[] = {&p->a, &p->b, &p->work, &p->x};
    for (int i = 0; i < 4; i++) *all[i] = aligned_alloc(4096, (p->bytes + 4095) / 4096 * 4096);
    p->pivots = calloc(n, sizeof(int));
    for (size_t i = 0; i < n * n * parts; i++) {
        put(p, p->a, i, drand48() - 0.5);
        put(p, p->b, i, drand48() - 0.5);
    }
    for (size_t i = 0; i < n && !is(p, "getrf") && !is(p, "gesv"); i++)
        put(p, p->a, i * (n + 1) * parts, (double)n);
    for (int i = 0; i < p->n; i++) p->pivots[i] = i + 1;
    put(p, p->one, 0, 1);
}

static void restore(const problem *p)
{
    if (is(p, "trsm") || is(p, "trmm")) memcpy(p->work, p->b, p->bytes);
    if (is(p, "getrf") || is(p, "potrf") || is(p, "gesv")) memcpy(p->work, p->a, p->bytes);
    if (is(p, "gesv") || is(p, "getrs")) memcpy(p->x, p->b, p->bytes / (size_t)p->n);
}

static void run(const problem *p)
{
    const int *n = &p->n, one = 1;
    int info = 0;
    word w[13] = {0};
#define ARGUMENTS(...) memcpy(w, (word[]){__VA_ARGS__}, sizeof((word[]){__VA_ARGS__}))
    if (is(p, "gemm"))
        ARGUMENTS("N", "N", n, n, n, p->one, p->a, n, p->b, n, p->zero, p->work, n);
    else if (is(p, "gemv"))
        ARGUMENTS("N", n, n, p->one, p->a, n, p->b, &one, p->zero, p->x, &one);
    else if (is(p, "getrf"))
        ARGUMENTS(n, n, p->work, n, p->pivots, &info);
    else if (is(p, "potrf"))
        ARGUMENTS("L", n, p->work, n, &info);
    else if (is(p, "gesv"))
        ARGUMENTS(n, &one, p->work, n, p->pivots, p->x, n, &info);
    else if (is(p, "getrs"))
        ARGUMENTS("N", n, &one, p->a, n, p->pivots, p->x, n, &info);
    else
        ARGUMENTS("L", "L", "N", "N", n, n, p->one, p->a, n, p->work, n);
    p->call(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], 1, 1,
            1, 1);
    if (info) exit(1);
}

/* Some runtimes' omp_get_wtime counts whole microseconds. */
static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double least_seconds(const problem *p)
{
    const int calls = p->n > 100 ? 1 : 1 + 100000 / (p->n * p->n);
    double least[2] = {INFINITY, INFINITY};
    const double start = seconds();
    for (int round = 0; round < (p->n > 5000 ? 2 : 3) || seconds() < start + 0.04; round++)
        for (int with_call = 0; with_call < 2; with_call++) {
            const double before = seconds();
            for (int i = 0; i < calls; i++) {
                if (calls > 1 || !with_call) restore(p);
                if (with_call) run(p);
            }
            least[with_call] = fmin(least[with_call], seconds() - before);
        }
    return calls > 1 ? (least[1] - least[0]) / calls : least[1];
}

int main(int count, char **words)
{
    printf("%s\n", openblas_get_config());
    for (int i = 1; i < count; i++) {
        problem p = {0};
        char symbol[16];
        int used = 0;
        if (sscanf(words[i], "%7[a-z]:%c:%n", p.name, &p.type, &used) != 2 || !used) return 2;
        p.n = (int)strtol(words[i] + used, NULL, 10);
        snprintf(symbol, sizeof symbol, "%c%s_", p.type, p.name);
        if (p.n < 1 || !(p.call = (routine *)dlsym(RTLD_DEFAULT, symbol))) return 2;
        prepare(&p);
        printf("%g\n", least_seconds(&p));
        void *all[] = {p.a, p.b, p.work, p.x, p.pivots};
        for (int k = 0; k < 5; k++) free(all[k]);
    }
    return 0;
}
