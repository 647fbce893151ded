/* Prints one core's best rate of f64 multiply-adds, for scaling a figure from another machine. */
#include <omp.h>
#include <stdio.h>

typedef double vector __attribute__((vector_size(64)));
enum { CHAINS = 12, STEPS = 10000000, TRIES = 10 };

int main(void)
{
    vector chains[CHAINS];
    for (int c = 0; c < CHAINS; c++) chains[c] = (vector){0} + omp_get_wtime() + c;
    double best = 0, sum = 0;
    for (int try = 0; try < TRIES; try++) {
        const double start = omp_get_wtime();
        for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
            for (int c = 0; c < CHAINS; c++) chains[c] = chains[c] * 0.999 + 0.5;
        }
        const double rate = 2.0 * 8 * CHAINS * STEPS / (omp_get_wtime() - start);
        best = rate > best ? rate : best;
    }
    for (int lane = 0; lane < 8 * CHAINS; lane++) sum += chains[lane / 8][lane % 8];
    printf("gflops=%g checksum=%g\n", best / 1e9, sum);
    return 0;
}
