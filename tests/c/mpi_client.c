/* A program with its own MPI as a client of the solvers. install_spec.lua builds and runs it. The
 * second process holds nothing, and the others hold unequal parts. */
#include <mpi.h>
#include <string.h>
#include <tessera.h>

#include "check.h"

enum { N = 90, EMPTY_RANK = 1 };

static int rank, first, count, below = MPI_PROC_NULL, above = MPI_PROC_NULL;

static int sum(void *context, double *values, int length)
{
    (void)context;
    return MPI_Allreduce(MPI_IN_PLACE, values, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static double scale_of(int i)
{
    return 1 + (first + i) % 5;
}

/* A = S L S, for the second difference L and a diagonal S. */
static int apply(void *context, tessera_type type, const void *x, void *y)
{
    (void)context;
    double u[N + 2] = {0};
    for (int i = 0; i < count; i++)
        u[i + 1] =
            scale_of(i) * (type == TESSERA_F32 ? ((const float *)x)[i] : ((const double *)x)[i]);
    MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, below, 0, &u[count + 1], 1, MPI_DOUBLE, above, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[count], 1, MPI_DOUBLE, above, 0, &u[0], 1, MPI_DOUBLE, below, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        const double value = scale_of(i) * (2 * u[i + 1] - u[i] - u[i + 2]);
        if (type == TESSERA_F32)
            ((float *)y)[i] = (float)value;
        else
            ((double *)y)[i] = value;
    }
    return 0;
}

static tessera_error err;

static tessera_solver *new_solver(const char *method, const char *precision)
{
    const tessera_solver_options options = {method, precision, .restart = N, .sum = sum};
    tessera_solver *solver;
    if (!CHECK(!tessera_solver_new(count, &options, &solver, &err))) puts(err.message);
    return solver;
}

static double *held(double *values)
{
    return count ? values : NULL;
}

/* With b = S 1, the solution is a parabola divided by S. */
static void each_method_finds_the_parabola(void)
{
    static const char *const methods[] = {"cg", "fpcg", "bicgstab", "gmres"};
    double b[N] = {0}, x[N] = {0}, diagonal[N] = {0};
    for (int i = 0; i < count; i++) b[i] = scale_of(i), diagonal[i] = 2 * b[i] * b[i];
    for (int k = 0; k < 16; k++) {
        tessera_solver *solver = new_solver(methods[k / 4], k % 2 ? "f32" : "f64");
        tessera_system system = {apply, .diagonal = k % 4 < 2 ? held(diagonal) : NULL};
        tessera_convergence outcome;
        if (!CHECK(!tessera_solver_solve(solver, &system, held(b), held(x), &outcome, &err)))
            puts(err.message);
        for (int i = 0; i < count; i++)
            CHECK_NEAR((first + i + 1) * (N - first - i) / 2.0, x[i] * scale_of(i), 1e-3);
        system.guess = held(x);
        CHECK(!tessera_solver_solve(solver, &system, held(b), held(x), &outcome, &err));
        CHECK(outcome.iterations == 0);
        tessera_solver_free(solver);
    }
}

static void one_process_s_mistake_fails_on_all(void)
{
    double b[N] = {1}, x[N];
    tessera_solver *solver = new_solver("cg", "f64");
    tessera_system system = {.apply = apply};
    CHECK(tessera_solver_solve(solver, &system, rank ? b : NULL, x, NULL, &err) &&
          strstr(err.message, "cannot be NULL"));
    system.diagonal = rank ? NULL : b;
    CHECK(tessera_solver_solve(solver, &system, b, x, NULL, &err) &&
          strstr(err.message, "only some of the processes"));
    tessera_solver_free(solver);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) count = N / 3, above = EMPTY_RANK + 1;
    if (rank == EMPTY_RANK + 1) first = N / 3, count = N - first, below = 0;
    RUN(each_method_finds_the_parabola);
    RUN(one_process_s_mistake_fails_on_all);
    MPI_Finalize();
    return check_summary();
}
