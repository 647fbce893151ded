/* A Gaussian random field: its sites, and what was observed at them. */
#ifndef TS_MODEL_H
#define TS_MODEL_H
#include "geo/correlation.h"
#include "geo/sites.h"
#include "geo/trend.h"

typedef enum ts_parameter { TS_VARIANCE, TS_RANGE, TS_SMOOTHNESS, TS_NUGGET } ts_parameter;
enum { TS_PARAMETERS = TS_NUGGET + 1 };

/* In the user's units. An infinite smoothness stands for the Gaussian covariance. */
typedef struct ts_parameters {
    double of[TS_PARAMETERS];
} ts_parameters;

/* Finite numbers, one row for each site. */
typedef struct ts_observations {
    ts_coordinates coordinates;
    ts_column values; /* none for a model that only simulates */
    int terms;        /* of the trend: 0, or the constant and terms - 1 covariates */
    const ts_column *covariates;
    /* Puts a few sites from all over first. Given those, distant sites are nearly independent, so
     * "auto" can skip most updates; bands need the plain spatial order. */
    bool coarse_first;
} ts_observations;

/* Hashes of the observations as they were given, which are the same on any machine. */
typedef struct ts_fingerprint {
    uint64_t places, values, covariates;
    bool sphere;
} ts_fingerprint;

typedef struct ts_model {
    int64_t n, coarse; /* the sites, and the coarse ones among them */
    ts_sites sites;
    ts_trend trend;
    /* In the sites' unit: the least distance above zero, the median distance from a site to the
     * nearest other place, and the diagonal of the box around all. */
    double closest, spacing, extent;
    int64_t repeated[2]; /* two rows at one place, or -1 */
    int64_t copies;      /* if the repeats agree: the rows that add nothing to an earlier one */
    bool repeats_agree;  /* there are such rows, and each place has one value */
    ts_fingerprint fingerprint;
} ts_model;

/* Keeps copies of what it needs. The caller owns *out, NULL on failure. */
ts_status ts_model_new(const ts_observations *observations, ts_model **out, ts_error *err);
void ts_model_free(ts_model *model); /* accepts NULL */

/* The covariance matrix is variance (1 + ratio) A, where A has a unit diagonal and depends on the
 * shape alone. The variance is the likeliest one between the two limits. */
typedef struct ts_shape {
    double range, smoothness, ratio; /* the ratio is the nugget over the variance */
    double least_variance, most_variance;
} ts_shape;

ts_shape ts_shape_of(const ts_parameters *parameters);

/* Tabulates A's entries, for the squared distances between sites and those from least to most. */
ts_status ts_model_tabulate(const ts_model *model, const ts_shape *shape, double least, double most,
                            ts_correlation_table *table, ts_error *err);

typedef struct ts_likelihood {
    double value;
    double error; /* a bound on the distance from the value in exact arithmetic */
    double variance;
    double scale; /* the covariance of the trend's scaled residual, over A */
} ts_likelihood;

/* From log det A and the residual's quadratic form in A^-1. Leaves the error at zero. */
ts_likelihood ts_model_likelihood(const ts_model *model, const ts_shape *shape, double logdet,
                                  double quadratic);
#endif
