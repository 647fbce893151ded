/* The mean of a field, as a combination of known terms.
 *
 * The terms are made orthonormal and the values are replaced by their scaled least-squares
 * residual. That changes no result, and makes the rest indifferent to units and offsets. */
#ifndef TS_TREND_H
#define TS_TREND_H
#include <stdbool.h>

#include "base/error.h"

enum { TS_MOST_TERMS = 64 };

typedef struct ts_column {
    const char *name;
    const double *values;
} ts_column;

typedef struct ts_trend {
    int terms;     /* 0, or the constant and then the covariates */
    double *basis; /* n x (terms + 1), of mean square 1: the terms, then the residual */
    /* The first covariate marks the rows of a second variable. The constant is then the first's
     * alone and nothing is centred, so that no term mixes the two, whose units may be far apart. */
    bool paired;
    double centres[TS_MOST_TERMS + 1];
    /* Upper triangular, indexed [column][row]: centred terms and values = basis * triangle. */
    double triangle[TS_MOST_TERMS + 1][TS_MOST_TERMS + 1];
} ts_trend;

/* Row i of the basis comes from row rows[i] of the columns. There are terms - 1 covariates. */
ts_status ts_trend_init(ts_trend *trend, int terms, bool paired, const ts_column *covariates,
                        ts_column values, int64_t n, const int64_t *rows, ts_error *err);
void ts_trend_release(ts_trend *trend);

/* What one unit of the residual is, in the values' unit. */
static inline double ts_trend_scale(const ts_trend *trend)
{
    return trend->triangle[trend->terms][trend->terms];
}

/* Generalised least squares of the residual on the terms. */
typedef struct ts_gls {
    double weights[TS_MOST_TERMS + 1]; /* basis * weights is what the fit leaves; the last is 1 */
    double quadratic;                  /* of that */
    double factor[(TS_MOST_TERMS + 1) * (TS_MOST_TERMS + 1)];
} ts_gls;

/* gls->factor holds basis^T A^-1 basis on entry. False if that is not positive definite. */
bool ts_gls_solve(const ts_trend *trend, ts_gls *gls);

/* u^T (terms^T A^-1 terms)^-1 u: the variance of a combination of the estimates. Spends u. */
double ts_gls_variance(const ts_trend *trend, const ts_gls *gls, double *u);

/* The basis's terms at a new place, from row `row` of the covariates. */
void ts_trend_terms(const ts_trend *trend, const ts_column *covariates, int64_t row, double *terms);

/* The estimated mean where the basis's terms are `terms`, in the values' unit. */
double ts_trend_mean(const ts_trend *trend, const ts_gls *gls, const double *terms);

/* The user's coefficients and their standard errors, where `variance` A is the covariance. */
void ts_trend_coefficients(const ts_trend *trend, const ts_gls *gls, double variance, double *beta,
                           double *errors);
#endif
