/* What every way of computing a likelihood and predictions offers to fits and bindings. */
#ifndef TS_METHOD_H
#define TS_METHOD_H
#include "geo/field.h"
#include "linalg/precision.h"

typedef enum ts_method { TS_EXACT, TS_LOW_RANK, TS_VECCHIA } ts_method;

typedef struct ts_accuracy {
    ts_precision precision;
    double tolerance; /* in log-likelihood */
    int64_t tile;     /* 0 for the default order */
    ts_distribution distribution;
    ts_method method;
    const struct ts_placement *placement; /* borrowed; may be NULL */
    bool restricted;                      /* the likelihood is REML's */
    int neighbours;                       /* of Vecchia's method, else 0 */
} ts_accuracy;

/* What an evaluation did, for users who ask. */
typedef struct ts_report {
    double error;
    double least_error; /* the part that f64 has in any order of the sites */
    int factorizations;
    int64_t tile;
    ts_shares shares;
} ts_report;

typedef struct ts_targets {
    ts_coordinates coordinates;
    const ts_column *covariates; /* as the model's */
    double *means;
    double *variances; /* of the noise-free field, with the trend's; NULL if not wanted */
    double *noises;    /* what a new observation adds to that; NULL if not wanted */
} ts_targets;

/* A method's room for any number of evaluations begins with this: the state that the last left. */
typedef struct ts_engine {
    const struct ts_engine_kind *kind;
    const ts_model *model;
    ts_accuracy accuracy;
    ts_field field;
    ts_gls gls;
    ts_report report;
    double caution; /* carried from one evaluation to the next, and kept by checkpoints */
} ts_engine;

/* All but `release` are collective. A shape without a likelihood is TS_NOT_POSITIVE_DEFINITE, with
 * err->index the row of the observations where that showed, or -1. */
typedef struct ts_engine_kind {
    size_t size; /* of the struct that begins with the ts_engine, which comes zeroed */
    ts_status (*prepare)(ts_engine *engine, ts_error *err);
    void (*release)(ts_engine *engine); /* after a failure too */
    /* Sets the field, the least squares and the report. */
    ts_status (*evaluate)(ts_engine *engine, const ts_shape *shape, ts_likelihood *out,
                          ts_error *err);
    /* Kriges the Gaussian field: calls ts_finish_target for each target. */
    ts_status (*predict)(ts_engine *engine, const ts_shape *shape, const ts_targets *targets,
                         ts_error *err);
} ts_engine_kind;

/* Refuses a model too large for the memory. The caller owns *out, NULL on failure. */
ts_status ts_engine_new(const ts_model *model, const ts_accuracy *accuracy, ts_engine **out,
                        ts_error *err);
void ts_engine_free(ts_engine *engine); /* accepts NULL */
ts_status ts_engine_evaluate(ts_engine *engine, const ts_shape *shape, ts_likelihood *out,
                             ts_error *err);

/* Universal kriging, by any method. */
ts_status ts_model_predict(const ts_model *model, const ts_parameters *parameters,
                           const ts_accuracy *accuracy, const ts_targets *targets,
                           ts_report *report, ts_error *err);

/* A target, with k its correlations with the sites. */
typedef struct ts_kriged {
    int64_t row; /* of the targets */
    const ts_placed *placed;
    int64_t point;                      /* among those */
    double products[TS_MOST_TERMS + 1]; /* k^T A^-1 columns */
    double explained;                   /* k^T A^-1 k, if variances are wanted */
} ts_kriged;

/* Stores its mean and variance. Any thread may call it. */
void ts_finish_target(const ts_engine *engine, const ts_kriged *kriged, const ts_targets *targets);

/* Then sets the noises, and turns the moments of a Tukey field's Gaussian one into its own. */
void ts_finish_targets(const ts_field *field, const ts_targets *targets);

/* The error that rounding A's entries to f64 can cause, given tr A^-1 + |A^-1 z|^2 for
 * standardised values z. No check in f64 can see it. */
double ts_rounding_floor(double sensitivity);
#endif
