/* A Gaussian random field: its sites, and what was observed at them. */
#ifndef TS_MODEL_H
#define TS_MODEL_H
#include "geo/covariance.h"
#include "geo/sites.h"
#include "geo/trend.h"

/* Finite numbers, one row for each site. */
typedef struct ts_observations {
    ts_coordinates coordinates;
    ts_column values; /* none for a model that only simulates */
    int terms;        /* of the trend: 0, or the constant and terms - 1 covariates */
    const ts_column *covariates;
    /* Puts a few sites from all over first. Given those, distant sites are nearly independent, so
     * "auto" can skip most updates; bands need the plain spatial order. */
    bool coarse_first;
    const ts_covariance *covariance; /* NULL for the isotropic Matérn */
    const double *noise;             /* known variances, beside the nugget; may be NULL */
} ts_observations;

/* Hashes of the observations as they were given, which are the same on any machine. */
typedef struct ts_fingerprint {
    uint64_t places, values, covariates;
    bool sphere;
    uint64_t rest; /* of times, replicates, variables and known noise; 0 without any */
} ts_fingerprint;

/* The least squared lag above zero and the greatest, in the sites' units. */
typedef struct ts_lags {
    double least, most;
} ts_lags;

typedef struct ts_reach {
    ts_lags space, time;
} ts_reach;

typedef struct ts_model {
    int64_t n, coarse; /* the sites, and the coarse ones among them */
    ts_sites sites;
    ts_sites in_space, in_time; /* the sites by these axes alone, where they have others too */
    ts_box box;
    ts_reach reach;
    ts_covariance covariance;
    double *noise; /* by site; may be NULL */
    ts_trend trend;
    /* In space, in the sites' unit: the least distance above zero, the median distance from a site
     * to the nearest other place, and the diagonal of the box around all. */
    double closest, spacing, extent;
    int64_t repeated[2]; /* two rows at one place, or -1 */
    int64_t copies;      /* if the repeats agree: the rows that add nothing to an earlier one */
    bool repeats_agree;  /* there are such rows, and each place has one value */
    ts_fingerprint fingerprint;
    bool has_own_metric; /* Vecchia's neighbours follow this shape, and not that of each call */
    ts_shape metric_shape;
    struct ts_neighbourhood *neighbourhood; /* a cache, which evaluations change */
} ts_model;

/* Keeps copies of what it needs. The caller owns *out, NULL on failure. */
ts_status ts_model_new(const ts_observations *observations, ts_model **out, ts_error *err);
void ts_model_free(ts_model *model); /* accepts NULL */

/* Embeds and orders other places as the model's. Release *out after a failure too. */
ts_status ts_model_arrange(const ts_model *model, const ts_coordinates *targets, ts_sites *out,
                           ts_error *err);

/* The lags between the model's sites and arranged targets. */
ts_status ts_model_reach(const ts_model *model, const ts_sites *targets, ts_reach *out,
                         ts_error *err);
#endif
