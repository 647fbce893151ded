/* Tessera's C library: Gaussian random fields and iterative solvers, on plain arrays.
 *
 * A function that can fail returns 0 on success, and otherwise -1 with the cause in *err, which may
 * be NULL. None exits, or keeps an array that it was given. Call from one thread at a time; each
 * call runs on Tessera's own threads. Messages count rows from 1. */
#ifndef TESSERA_H
#define TESSERA_H
#include <math.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { TESSERA_MESSAGE_SIZE = 1024, TESSERA_MOST_TERMS = 64 };

typedef struct tessera_error {
    char message[TESSERA_MESSAGE_SIZE];
} tessera_error;

const char *tessera_version(void);

int tessera_threads(void);
int tessera_set_threads(int count, tessera_error *err);

/* Each array has `count` numbers. NaN is a missing value. */
typedef struct tessera_sites {
    int64_t count;
    int dimension;                /* 1 to 3 */
    const double *coordinates[3]; /* on the sphere: longitude and latitude, in degrees */
    int covariate_count;          /* the trend's terms after the constant */
    const double *const *covariates;
} tessera_sites;

/* In every struct of options, NULL or 0 takes the default, as does NULL for the whole struct. */
typedef struct tessera_model_options {
    const char *covariance; /* "matern" (the default), "exponential" or "gaussian" */
    const char *distance;   /* "euclidean" (the default) or "sphere", in km */
    const char *trend;      /* without covariates: "constant" (the default), "linear" or "none" */
} tessera_model_options;

typedef struct tessera_accuracy {
    const char *precision; /* "auto" (the default), "f64", "f32", or bands such as "10D:30S:60H" */
    double tolerance;      /* in log-likelihood; 0.01 by default */
} tessera_accuracy;

/* NaN leaves a parameter out. So does a smoothness of 0, for the families that have none. */
typedef struct tessera_parameters {
    double variance, range, smoothness, nugget;
} tessera_parameters;

/* clang-format off */
#define TESSERA_NO_PARAMETERS {NAN, NAN, NAN, NAN}
/* clang-format on */

typedef struct tessera_fit_options {
    const tessera_parameters *fixed, *start, *lower, *upper;
    tessera_accuracy accuracy;
} tessera_fit_options;

typedef struct tessera_likelihood {
    double value;
    double error; /* a bound on the distance from the value in exact arithmetic */
} tessera_likelihood;

typedef struct tessera_fit {
    tessera_parameters estimates, standard_errors; /* NaN where there is none */
    tessera_likelihood loglik;
    int terms; /* of the trend: the constant, then the covariates or coordinates */
    double beta[TESSERA_MOST_TERMS], beta_errors[TESSERA_MOST_TERMS];
    int converged;
    char reason[TESSERA_MESSAGE_SIZE]; /* why it did not converge, or "" */
} tessera_fit;

typedef struct tessera_model tessera_model;

/* Copies the rows that have no missing value. The caller owns *out, NULL on failure. */
int tessera_model_new(const tessera_sites *sites, const double *values,
                      const tessera_model_options *options, tessera_model **out,
                      tessera_error *err);
void tessera_model_free(tessera_model *model); /* accepts NULL */

/* The log-likelihood, with the trend at its best for these parameters. */
int tessera_model_loglik(tessera_model *model, const tessera_parameters *parameters,
                         const tessera_accuracy *accuracy, tessera_likelihood *out,
                         tessera_error *err);

/* Maximum likelihood. A search that ends without converging succeeds, and says so in *out. */
int tessera_model_fit(tessera_model *model, const tessera_fit_options *options, tessera_fit *out,
                      tessera_error *err);

/* Kriging: fills targets->count means and, unless NULL, variances of the noise-free field. A target
 * with a missing value gets NaN. */
int tessera_model_predict(tessera_model *model, const tessera_parameters *parameters,
                          const tessera_sites *targets, const tessera_accuracy *accuracy,
                          double *means, double *variances, tessera_error *err);

/* A complex number is two real ones; f16 and bf16 are held in uint16_t. */
typedef enum tessera_type {
    TESSERA_F64,
    TESSERA_F32,
    TESSERA_F16,
    TESSERA_BF16,
    TESSERA_C128,
    TESSERA_C64
} tessera_type;

/* Writes all of y = A x, and returns 0; anything else ends the solve. The type is that of the
 * working precision or a higher one, and f64 or c128 for true residuals. */
typedef int tessera_operator(void *context, tessera_type type, const void *x, void *y);

/* Adds `count` values up, in place, over the processes that share the vectors, and returns 0. */
typedef int tessera_summation(void *context, double *values, int count);

typedef struct tessera_solver_options {
    const char *method;    /* "cg" (the default), "fpcg", "bicgstab" or "gmres" */
    const char *precision; /* of the working vectors: "f64" (the default), "f32", "f16" or "bf16" */
    int64_t restart;       /* of GMRES; 30 by default */
    int is_complex;
    tessera_summation *sum; /* kept, with its context. All calls are then collective. */
    void *sum_context;
} tessera_solver_options;

typedef struct tessera_system {
    tessera_operator *apply;
    tessera_operator *precondition; /* applies the inverse of A, roughly; or NULL */
    void *context;                  /* for both */
    const double *diagonal;         /* A's, for Jacobi in place of `precondition`; or NULL */
    const double *guess;            /* the first; NULL for zero. It may be x. */
    double tol;                     /* on the true |b - A x| / |b|; 1e-8 by default */
    int64_t max_iterations;         /* 10,000 by default */
} tessera_system;

typedef struct tessera_convergence {
    int converged;
    const char *reason; /* "converged", "iteration limit", "stagnation", ... */
    int64_t iterations;
    double residual;       /* the true one */
    const double *history; /* iterations + 1 residuals, until the solver is next used */
} tessera_convergence;

typedef struct tessera_solver tessera_solver;

/* For vectors of which this process holds `count` numbers. The caller owns *out, NULL on failure.
 */
int tessera_solver_new(int64_t count, const tessera_solver_options *options, tessera_solver **out,
                       tessera_error *err);
void tessera_solver_free(tessera_solver *solver); /* accepts NULL */

/* A solve that does not converge fails, but still gives its best x and, unless NULL, *out. After
 * any other failure x is as it was, and out->reason is NULL. */
int tessera_solver_solve(tessera_solver *solver, const tessera_system *system, const double *b,
                         double *x, tessera_convergence *out, tessera_error *err);

#ifdef __cplusplus
}
#endif
#endif
