/* A simulation code as a client of the solvers: it keeps its own arrays, and gives the operator as
 * a callback. CG works in f32, and still reaches 1e-10 in f64.
 *   cc solve.c $(pkg-config --cflags --libs tessera) -lm -o solve && ./solve */
#include <stdio.h>
#include <tessera.h>

enum { SIDE = 63, COUNT = SIDE * SIDE };

/* Five points of the Laplacian, with zero beyond the edges. */
#define DEFINE_LAPLACIAN(name, real)                                                               \
    static void name(const real x[], real y[])                                                     \
    {                                                                                              \
        for (int k = 0; k < COUNT; k++) {                                                          \
            const int i = k % SIDE, j = k / SIDE;                                                  \
            y[k] = 4 * x[k] - (i > 0 ? x[k - 1] : 0) - (i < SIDE - 1 ? x[k + 1] : 0) -             \
                   (j > 0 ? x[k - SIDE] : 0) - (j < SIDE - 1 ? x[k + SIDE] : 0);                   \
        }                                                                                          \
    }
DEFINE_LAPLACIAN(laplacian_f32, float)
DEFINE_LAPLACIAN(laplacian_f64, double)

static int apply(void *context, tessera_type type, const void *x, void *y)
{
    int *calls = context;
    calls[type]++;
    if (type == TESSERA_F32)
        laplacian_f32(x, y);
    else
        laplacian_f64(x, y);
    return 0;
}

int main(void)
{
    static double b[COUNT], u[COUNT];
    for (int k = 0; k < COUNT; k++) b[k] = 1.0 / ((SIDE + 1) * (SIDE + 1));

    int calls[2] = {0};
    const tessera_solver_options options = {.method = "cg", .precision = "f32"};
    const tessera_system system = {.apply = apply, .context = calls, .tol = 1e-10};
    tessera_solver *solver;
    tessera_convergence outcome;
    tessera_error err;
    const int failed = tessera_solver_new(COUNT, &options, &solver, &err) ||
                       tessera_solver_solve(solver, &system, b, u, &outcome, &err);
    tessera_solver_free(solver);
    if (failed) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    printf("residual %.1e after %d products in f32 and %d in f64\n", outcome.residual,
           calls[TESSERA_F32], calls[TESSERA_F64]);
    printf("centre %.5f; the exact equation gives 0.07367\n", u[COUNT / 2]);
    return 0;
}
