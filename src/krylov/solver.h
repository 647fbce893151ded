/* CG, flexible PCG, BiCGStab and GMRES. The method finds a correction in the working precision; the
 * solution and its true residual are f64 or c128. On a distributed space all is collective. */
#ifndef TS_KRYLOV_SOLVER_H
#define TS_KRYLOV_SOLVER_H
#include "krylov/operator.h"

typedef enum ts_krylov_method { TS_CG, TS_FPCG, TS_BICGSTAB, TS_GMRES } ts_krylov_method;
extern const char *const ts_krylov_method_names[]; /* ends with NULL */

#define TS_DEFAULT_TOL 1e-8
enum { TS_DEFAULT_ITERATIONS = 10000, TS_DEFAULT_RESTART = 30, TS_DEFAULT_DEGREE = 5 };

typedef struct ts_solver_plan {
    ts_krylov_method method;
    ts_dtype precision; /* f64, f32, f16 or bf16. Complex vectors have no halves, and take f32. */
    int64_t restart;
} ts_solver_plan;

typedef enum ts_preconditioner {
    TS_UNPRECONDITIONED,
    TS_JACOBI,
    TS_CHEBYSHEV, /* a polynomial in A, under Jacobi if there is a diagonal */
    TS_BY_OPERATOR
} ts_preconditioner;

/* Its vectors are any arrays of the space's shape. */
typedef struct ts_linear_problem {
    const ts_linear_map *a;
    const ts_vector *b, *x0; /* x0 may be NULL */
    double tol;
    int64_t max_iterations;

    ts_preconditioner preconditioner;
    const ts_linear_map *m;    /* for TS_BY_OPERATOR */
    const ts_vector *diagonal; /* may have no axes; NULL to ask A */
    int64_t degree;            /* Chebyshev's, and the interval that it damps; 0 to estimate that */
    double bounds[2];
} ts_linear_problem;

typedef enum ts_stop_reason {
    TS_STILL_GOING,
    TS_CONVERGED,
    TS_ITERATION_LIMIT,
    TS_STAGNATION,
    TS_BREAKDOWN,
    TS_DIVERGENCE,
    TS_NOT_A_NUMBER,
    TS_INDEFINITE_MATRIX,
    TS_INDEFINITE_PRECONDITIONER
} ts_stop_reason;
extern const char *const ts_stop_reason_names[];

/* What it points to is the solver's, until the next solve. */
typedef struct ts_solution {
    const ts_vector *x; /* the best that was measured */
    double residual;    /* its true |b - A x| / |b| */
    ts_stop_reason reason;
    int64_t iterations;
    const double *history; /* iterations + 1 relative residuals */
    ts_dtype precision;    /* in which the solve ended */
    const char *suspect;   /* after a failure, an operator that does not write all of y; or NULL */
} ts_solution;

typedef struct ts_solver ts_solver;

/* Takes the space over, even on failure. The caller owns *out, NULL on failure. */
ts_status ts_solver_new(ts_space *space, ts_solver_plan plan, ts_solver **out, ts_error *err);
void ts_solver_free(ts_solver *solver); /* accepts NULL */

/* A solve makes the vectors that it lacks, and keeps them. This makes all that one can need while
 * it stays in the plan's precision. */
ts_status ts_solver_reserve(ts_solver *solver, bool is_complex, ts_error *err);

/* A solve that stops short of tol succeeds, and gives its reason. */
ts_status ts_solver_run(ts_solver *solver, const ts_linear_problem *problem, ts_solution *out,
                        ts_error *err);

/* Writes why a solve did not converge, and what may help. */
void ts_explain_stop(const ts_solution *solution, double tol, ts_error *err);
#endif
