/* Usage: mpirun scalapack N GRID_ROWS L|U BLOCK...
 * Times ScaLAPACK's Cholesky at each block size, and prints a line of key=value pairs for each.
 * The matrix is rho^|i - j|, whose determinant is known. It shares no code with Tessera. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* ScaLAPACK has no header. */
void Cblacs_pinfo(int *rank, int *count);
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridinfo(int context, int *rows, int *columns, int *row, int *column);
void Cblacs_barrier(int context, const char *scope);
void Cblacs_exit(int goes_on);
void Cdgsum2d(int context, const char *scope, const char *topology, int m, int n, double *a,
              int leading, int row, int column);
int numroc_(const int *n, const int *block, const int *process, const int *first,
            const int *processes);
void pdpotrf_(const char *triangle, const int *n, double *a, const int *i, const int *j,
              const int *descriptor, int *info, size_t triangle_length);
char *openblas_get_config(void);
char *openblas_get_corename(void);

static const double RHO = 0.999;

typedef struct axis {
    int processes, process;
} axis;

static int global_index(axis along, int block, int local)
{
    return (local / block * along.processes + along.process) * block + local % block;
}

static double seconds_once_all_are_here(int context)
{
    struct timespec now;
    Cblacs_barrier(context, "All");
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double time_cholesky(int context, int n, const char *triangle, int block)
{
    const int zero = 0, one = 1;
    axis down, across;
    Cblacs_gridinfo(context, &down.processes, &across.processes, &down.process, &across.process);
    const int rows = numroc_(&n, &block, &down.process, &zero, &down.processes);
    const int columns = numroc_(&n, &block, &across.process, &zero, &across.processes);
    const int descriptor[] = {1, context, n, n, block, block, 0, 0, rows > 1 ? rows : 1};
    double *powers = calloc((size_t)n, sizeof *powers),
           *a = calloc((size_t)rows * columns + 1, sizeof *a);
    if (!powers || !a) errx(1, "not enough memory");
    for (int i = 0; i < n; i++) powers[i] = pow(RHO, i);
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++)
            a[i + (size_t)j * rows] =
                powers[abs(global_index(down, block, i) - global_index(across, block, j))];

    int info;
    const double start = seconds_once_all_are_here(context);
    pdpotrf_(triangle, &n, a, &one, &one, descriptor, &info, 1);
    const double seconds = seconds_once_all_are_here(context) - start;

    double logdet = 0;
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++)
            if (global_index(down, block, i) == global_index(across, block, j))
                logdet += 2 * log(a[i + (size_t)j * rows]);
    Cdgsum2d(context, "All", " ", 1, 1, &logdet, 1, -1, -1);
    if (info || !(fabs(logdet - (n - 1) * log(1 - RHO * RHO)) < 1e-6 * n))
        errx(1, "a wrong factor");
    free(powers);
    free(a);
    return seconds;
}

static int whole(const char *text)
{
    const long value = strtol(text, NULL, 10);
    if (value < 1 || value > 1000000) errx(2, "'%s' is not a size", text);
    return (int)value;
}

int main(int count, char **words)
{
    if (count < 5) errx(2, "usage: scalapack N GRID_ROWS L|U BLOCK...");
    int rank, ranks, context;
    Cblacs_pinfo(&rank, &ranks);
    Cblacs_get(-1, 0, &context);
    const int rows = whole(words[2]);
    if (ranks % rows) errx(2, "the grid's rows must divide the ranks");
    Cblacs_gridinit(&context, "Row", rows, ranks / rows);
    char version[32] = "";
    sscanf(openblas_get_config(), "OpenBLAS %31s", version);
    for (int i = 4; i < count; i++) {
        const double seconds = time_cholesky(context, whole(words[1]), words[3], whole(words[i]));
        if (rank == 0)
            printf("seconds=%.4f block=%s rows=%d triangle=%s openblas=v%s kernel=%s\n", seconds,
                   words[i], rows, words[3], version, openblas_get_corename());
    }
    Cblacs_exit(0);
    return 0;
}
