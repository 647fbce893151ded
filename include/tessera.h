/* Tessera's C library: Gaussian random fields on plain arrays of doubles.
 *
 * A function that can fail returns 0 on success, and otherwise -1 with the cause in *err, which may
 * be NULL. None exits or keeps a pointer that it was given. Call from one thread at a time; each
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

#ifdef __cplusplus
}
#endif
#endif
