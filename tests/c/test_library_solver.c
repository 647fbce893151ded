/* The solvers, as a client of the shared library sees them. */
#include <complex.h>
#include <string.h>
#include <tessera.h>

#include "check.h"

enum { N = 100 };
static const char *const METHODS[] = {"cg", "fpcg", "bicgstab", "gmres"};
static double b[N], x[N];
static tessera_error err;
static tessera_convergence outcome;

#define REFUSES(text, call) CHECK((call) == -1 && strstr(err.message, text))

static double entry(tessera_type type, const void *v, int i)
{
    return i < 0 || i >= N       ? 0
           : type == TESSERA_F32 ? ((const float *)v)[i]
                                 : ((const double *)v)[i];
}

static void set_entry(tessera_type type, void *v, int i, double value)
{
    if (type == TESSERA_F32)
        ((float *)v)[i] = (float)value;
    else
        ((double *)v)[i] = value;
}

/* With b = 1 the solution is (i + 1)(N - i) / 2. A context counts down the calls that succeed. */
static int second_difference(void *context, tessera_type type, const void *from, void *to)
{
    for (int i = 0; i < N; i++)
        set_entry(type, to, i,
                  2 * entry(type, from, i) - entry(type, from, i - 1) - entry(type, from, i + 1));
    return context && --*(int *)context < 0 ? 7 : 0;
}

/* Its Green's function. */
static int inverse(void *context, tessera_type type, const void *from, void *to)
{
    (void)context;
    for (int i = 0; i < N; i++) {
        double sum = 0;
        for (int j = 0; j < N; j++)
            sum += (fmin(i, j) + 1) * (N - fmax(i, j)) * entry(type, from, j);
        set_entry(type, to, i, sum / (N + 1));
    }
    return 0;
}

static tessera_solver *new_solver(tessera_solver_options options)
{
    tessera_solver *solver;
    if (!CHECK(!tessera_solver_new(N, &options, &solver, &err))) puts(err.message);
    return solver;
}

static void check_solution(tessera_solver *solver, tessera_system system)
{
    system.apply = second_difference;
    if (!CHECK(!tessera_solver_solve(solver, &system, b, x, &outcome, &err))) puts(err.message);
    for (int i = 0; i < N; i++) CHECK_NEAR((i + 1) * (N - i) / 2.0, x[i], 1e-3);
    CHECK(outcome.converged && outcome.residual <= 1e-8 &&
          outcome.history[outcome.iterations] == outcome.residual);
}

static void each_method_finds_the_parabola(void)
{
    for (int k = 0; k < 8; k++) {
        tessera_solver *solver = new_solver((tessera_solver_options){
            .method = METHODS[k / 2], .precision = k % 2 ? "f32" : NULL, .restart = N});
        check_solution(solver, (tessera_system){.precondition = inverse});
        CHECK(outcome.iterations <= 6);
        check_solution(solver, (tessera_system){0});
        check_solution(solver, (tessera_system){.guess = x});
        CHECK(outcome.iterations == 0);
        tessera_solver_free(solver);
    }
}

static int scale_complex(void *context, tessera_type type, const void *from, void *to)
{
    for (int i = 0; i < N; i++)
        ((double complex *)to)[i] =
            ((double complex *)context)[i] * ((const double complex *)from)[i];
    return type != TESSERA_C128;
}

static void jacobi_solves_a_complex_diagonal_at_once(void)
{
    double complex d[N], ones[N], z[N];
    for (int i = 0; i < N; i++) d[i] = i + 1 + 3 * I, ones[i] = 1;
    tessera_solver *solver =
        new_solver((tessera_solver_options){.method = "gmres", .is_complex = 1});
    const tessera_system system = {.apply = scale_complex, .context = d, .diagonal = (double *)d};
    CHECK(!tessera_solver_solve(solver, &system, (double *)ones, (double *)z, &outcome, &err));
    CHECK(outcome.iterations == 1);
    for (int i = 0; i < N; i++) CHECK_NEAR(0, cabs(z[i] * d[i] - 1), 1e-12);
    tessera_solver_free(solver);
}

/* Stands for two processes that hold the same values. */
static int sum_with_twin(void *context, double *values, int count)
{
    for (int k = 0; k < count; k++) values[k] *= 2;
    return --*(int *)context < 0 ? 3 : 0;
}

static void every_sum_goes_through_the_callback(void)
{
    for (int k = 0; k < 4; k++) {
        int allowed = 100000;
        tessera_solver *solver = new_solver((tessera_solver_options){
            .method = METHODS[k], .restart = N, .sum = sum_with_twin, .sum_context = &allowed});
        check_solution(solver, (tessera_system){0});
        CHECK(outcome.iterations < N);
        allowed = 5;
        REFUSES("'sum' returned 3",
                tessera_solver_solve(solver, &(tessera_system){.apply = second_difference}, b, x,
                                     NULL, &err));
        tessera_solver_free(solver);
    }
}

static void failures_name_their_cause(void)
{
    tessera_solver *solver;
    REFUSES("not 'qmr'",
            tessera_solver_new(N, &(tessera_solver_options){.method = "qmr"}, &solver, &err));
    REFUSES("negative", tessera_solver_new(-1, NULL, &solver, &err));
    CHECK(!solver);
    solver = new_solver((tessera_solver_options){0});
    int allowed = 3;
    tessera_system system = {.apply = second_difference, .context = &allowed};
    x[0] = 42;
    REFUSES("'apply' returned 7", tessera_solver_solve(solver, &system, b, x, &outcome, &err));
    CHECK(x[0] == 42 && !outcome.reason);
    system = (tessera_system){.apply = second_difference, .max_iterations = 4};
    REFUSES("iteration limit", tessera_solver_solve(solver, &system, b, x, &outcome, &err));
    CHECK(!outcome.converged && outcome.iterations == 4);
    REFUSES("cannot be NULL", tessera_solver_solve(solver, &system, NULL, x, NULL, &err));
    check_solution(solver, (tessera_system){0});
    tessera_solver_free(solver);
}

int main(void)
{
    for (int i = 0; i < N; i++) b[i] = 1;
    RUN(each_method_finds_the_parabola);
    RUN(jacobi_solves_a_complex_diagonal_at_once);
    RUN(every_sum_goes_through_the_callback);
    RUN(failures_name_their_cause);
    return check_summary();
}
