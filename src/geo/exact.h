/* The exact likelihood of a model, by a tile Cholesky factorization that is checked afterwards. */
#ifndef TS_EXACT_H
#define TS_EXACT_H
#include "base/progress.h"
#include "geo/model.h"
#include "linalg/audit.h"
#include "linalg/precision.h"

typedef enum ts_method { TS_EXACT, TS_LOW_RANK } ts_method;

typedef struct ts_accuracy {
    ts_precision precision;
    double tolerance; /* in log-likelihood */
    int64_t tile;     /* 0 for the default order */
    ts_distribution distribution;
    ts_method method;
    const struct ts_placement *placement; /* borrowed; may be NULL */
} ts_accuracy;

/* What an evaluation did, for users who ask. */
typedef struct ts_report {
    double error;
    double least_error; /* the part that f64 has in any order of the sites */
    int factorizations;
    int64_t tile;
    ts_shares shares;
} ts_report;

/* Room for any number of evaluations, and the state that the last one left. */
typedef struct ts_exact {
    const ts_model *model;
    ts_accuracy accuracy;
    double caution; /* "auto" scales its budget by this, after it has overspent */
    ts_graph *graph;
    ts_correlation_table table;
    ts_correlation_source source;
    ts_matrix factor;
    double *weights; /* for each row of tiles, while the factor is of mixed precision */
    bool mixed;
    ts_audit audit;
    ts_gls gls;
    double floor; /* the part of the error that f64 has too */
    ts_report report;
    ts_progress progress; /* of the evaluation under way */
} ts_exact;

/* Refuses a model too large for the memory. The caller owns *out, NULL on failure. */
ts_status ts_exact_new(const ts_model *model, const ts_accuracy *accuracy, ts_exact **out,
                       ts_error *err);
void ts_exact_free(ts_exact *exact); /* accepts NULL */

/* Factors A in the given bands, unchecked. On TS_NOT_POSITIVE_DEFINITE, err->index is the row of
 * the observations where that showed. */
ts_status ts_exact_factor(ts_exact *exact, const ts_shape *shape, const ts_precision *bands,
                          ts_error *err);

/* Under "auto", out->error is within the tolerance unless f64's own is not. */
ts_status ts_exact_evaluate(ts_exact *exact, const ts_shape *shape, ts_likelihood *out,
                            ts_error *err);

/* The work of an evaluation, in passes over the matrix; a factorization's grows with its order. */
double ts_exact_passes(const ts_model *model);

/* The error that rounding A's entries to f64 can cause, given tr A^-1 + |A^-1 z|^2 for
 * standardised values z. No check in f64 can see it. */
double ts_rounding_floor(double sensitivity);
#endif
