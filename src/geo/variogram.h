/* The empirical variogram of what least squares leaves of a model's values. */
#ifndef TS_VARIOGRAM_H
#define TS_VARIOGRAM_H
#include "geo/field.h"

enum { TS_MOST_BINS = 1000 };

/* In the user's units. Pairs are of one replicate and one variable. */
typedef struct ts_variogram_request {
    int64_t bins;         /* of equal width; each holds its upper edge, and the first holds zero */
    double cutoff;        /* 0 for a third of the sites' extent */
    double angle, spread; /* in degrees; a spread of 90 takes every direction */
    double least_lag, most_lag; /* in time */
    int64_t variable;
    double most_pairs; /* if more might lie within the cutoff, an even sample of about so many */
} ts_variogram_request;

/* Means over a bin's pairs. `fitted` is what the covariance expects of those same pairs. */
typedef struct ts_bin {
    double pairs, distance, semivariance, fitted;
} ts_bin;

/* The parameters may be NULL. With those of a Tukey field, this is of its Gaussian one. Collective;
 * the result does not depend on the threads or ranks. */
ts_status ts_model_variogram(const ts_model *model, const ts_parameters *parameters,
                             const ts_variogram_request *request, ts_bin *bins, ts_error *err);
#endif
